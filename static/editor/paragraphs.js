// What the box does for a paragraph beyond what it does for a sentence.

// A full stop ends a sentence only before a space, so that 3.5 stays whole.
const SENTENCE = /\s*(?:[^.!?؟।۔።။។。！？\n]|[.!?؟](?![\s"”’)]|$))+[.!?؟।۔።။។。！？]*["”’)]*/gu;

/**
 * Deletes the sentence that the caret is in, or else the one before it. Ctrl+Z brings it back.
 * @param {HTMLTextAreaElement} box
 */
export function dropSentence(box) {
  const sentences = [...box.value.matchAll(SENTENCE)];
  // A selected sentence can start where the one before it ends.
  const place = Math.min(box.selectionStart + 1, box.selectionEnd);
  const found = sentences.find((each) => each.index + each[0].length >= place) ?? sentences.at(-1);
  if (!found) return;
  const end = found.index + found[0].length;
  const gap = found.index === 0 ? box.value.slice(end).search(/\S|$/) : 0;
  box.focus();
  box.setSelectionRange(found.index, end + gap);
  document.execCommand("delete");
}
