// Checks while typing. Each is { message }, with `fixed` (the corrected text) or `blocking` where that applies.
import { csrfToken } from "../site/dom.js";

const CLOSE_SHARE = 0.8;
const BRIEF_SHARE = 0.65; // of the usual length
const segmenter = Intl.Segmenter && new Intl.Segmenter(undefined, { granularity: "word" });
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/gu;
const corrections = new Map();

// Chinese, Japanese and Thai put no spaces between words.
export function words(text) {
  const isUnspaced = segmenter && /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Thai}]/u.test(text);
  if (isUnspaced) return [...segmenter.segment(text)].filter((part) => part.isWordLike).map((part) => part.segment);
  return text.split(/\s+/).map((word) => word.replace(/^\p{P}+|\p{P}+$/gu, "")).filter(Boolean);
}

// As count_words in moco_common/languages.py, so that the limits mean the same here and in the audit.
export function countWords(text) {
  const spaced = text.replace(UNSPACED, " ").split(/\s+/).filter((word) => /[\p{L}\p{N}]/u.test(word));
  return spaced.length + Math.ceil((text.match(UNSPACED)?.length ?? 0) / 2);
}

// As dedupe_key in datasets/core/captions.py.
const repeatKey = (text) => text.normalize("NFC").toLowerCase().trim().replace(/\s+/g, " ").replace(/[ .。!]+$/, "");

function sharedWords(text, other) {
  const [ours, theirs] = [text, other].map((each) => new Set(words(each.toLowerCase())));
  const shared = [...ours].filter((word) => theirs.has(word)).length;
  return shared / (ours.size + theirs.size - shared);
}

function replaced(text, word, replacement) {
  const escaped = word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const whole = new RegExp(`(?<![\\p{sc=Latin}\\p{sc=Cyrillic}\\d])${escaped}(?![\\p{sc=Latin}\\p{sc=Cyrillic}\\d])`, "giu");
  return text.replace(whole, (found, place) => {
    const startsSentence = place === 0 && found[0] !== found[0].toLowerCase();
    return startsSentence ? replacement[0].toUpperCase() + replacement.slice(1) : replacement;
  });
}

export function check(text, claim, config) {
  const found = [];
  const [count, length] = [countWords(text), [...text.trim()].length];
  if (length > config.maxLength) found.push({ message: `Over the limit of ${config.maxLength} characters.`, blocking: true });
  const isUnchanged = claim.caption && repeatKey(claim.caption.text) === repeatKey(text);
  const close = claim.other_captions.find((other) => sharedWords(text, other) >= CLOSE_SHARE);
  if (!isUnchanged && claim.other_captions.some((other) => repeatKey(other) === repeatKey(text))) {
    found.push({ message: "This image already has that caption.", blocking: true });
  } else if (close) found.push({ message: `Close to a caption it has: “${close}”` });
  for (const [term, avoided] of Object.entries(config.glossary)) {
    for (const word of avoided) {
      // A term may hold the word that it replaces, as "pickup truck" holds "truck".
      const fixed = text.split(term).map((part) => replaced(part, word, term)).join(term);
      if (fixed !== text) found.push({ message: `Write “${term}”, not “${word}”.`, fixed });
    }
  }
  for (const phrase of config.avoidedPhrases) {
    if (replaced(text, phrase, "\0") === text) continue;
    // Only an opening can be cut and leave a sentence.
    const rest = text.toLowerCase().startsWith(`${phrase.toLowerCase()} `) && text.slice(phrase.length).trim();
    found.push({ message: `Avoid “${phrase}”.`, fixed: rest && rest[0].toUpperCase() + rest.slice(1) });
  }
  for (const word of new Set(words(text.toLowerCase()))) {
    if (!corrections.has(word)) continue;
    const better = corrections.get(word);
    const message = better ? `Spelling: “${word}” may be “${better}”.` : `Spelling: “${word}” is not in the dictionary.`;
    found.push({ message, fixed: better && replaced(text, word, better) });
  }
  if (count && count < config.minWords) found.push({ message: `Short: aim for ${config.minWords} words or more.` });
  else if (count && count < BRIEF_SHARE * config.usualWords) {
    found.push({ message: `This team's captions usually have about ${config.usualWords} words. Is there more to say?` });
  }
  if (count > config.maxWords) found.push({ message: `Long: aim for ${config.maxWords} words or fewer.` });
  return found;
}

// The dictionary is too large to send, so spelling is the one check that pauses while offline.
export async function learnSpelling(text, url) {
  try {
    const options = { method: "POST", headers: { "X-CSRFToken": csrfToken() }, redirect: "error" };
    const response = await fetch(url, { ...options, body: new URLSearchParams({ text }) });
    for (const [word, better] of Object.entries(await response.json())) corrections.set(word, better);
  } catch {
    // The status already says that the server is out of reach.
  }
}
