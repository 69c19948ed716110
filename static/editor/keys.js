// Every key of the editor, which is also what the help lists. They go by position, so any layout has them.
import { element } from "../site/dom.js";

// On a Mac, Option types characters.
const IS_MAC = /Mac|iPad|iPhone/.test(navigator.platform);
export const MODIFIER = IS_MAC ? "Ctrl" : "Alt";

export const HAS_PARAGRAPHS = Boolean(document.querySelector("#editor.paragraphs"));
export const SUBMIT_KEY = HAS_PARAGRAPHS ? "Ctrl+Enter" : "Enter";

const PLAIN_KEYS = [
  [SUBMIT_KEY, `Submit, and go to the next image${HAS_PARAGRAPHS ? ". Enter starts a new line" : ""}`],
  ["Tab", "Take the next word of the grey text. Shift+Tab leaves the box"],
  ["→", "Take all of the grey text"],
  ["↓", "Select the next underlined phrase, which the model is least sure of"],
  ["1 to 5", "With that phrase selected, take one of its alternatives"],
  ["Delete or 0", "With that phrase selected, drop its clause"],
  ["Esc", "Clear the text (Ctrl+Z brings it back)"],
  ["?", `These keys. Once you have typed, ${MODIFIER}+/`],
];
const CHORDS = [
  ["1 to 5", "Take that suggestion", Object.fromEntries([1, 2, 3, 4, 5].map((n) => [`Digit${n}`, ["take", n - 1]]))],
  ["G", "Get new suggestions from a few words", { KeyG: ["steer"] }],
  ["A", "Apply the first fix of spelling or wording", { KeyA: ["fix"] }],
  ["O", "Drop the sentence that the caret is in", { KeyO: ["dropSentence"] }],
  ["S", "Skip the image", { KeyS: ["skip"] }],
  ["F", "Flag the image for a reviewer", { KeyF: ["flag"] }],
  ["B", "Go back to my last captions", { KeyB: ["recent"] }],
  ["T", "Open the tray of refused captions", { KeyT: ["tray"] }],
  ["= - 0", "Zoom in, out, and to fit", { Equal: ["zoomIn"], Minus: ["zoomOut"], Digit0: ["fit"] }],
  ["I J K L", "Pan up, left, down and right", { KeyI: ["pan", 0, 90], KeyJ: ["pan", 90, 0], KeyK: ["pan", 0, -90], KeyL: ["pan", -90, 0] }],
  [", .", "Darker, brighter", { Comma: ["nudge", "brightness", -1], Period: ["nudge", "brightness", 1] }],
  ["[ ]", "Less contrast, more", { BracketLeft: ["nudge", "contrast", -1], BracketRight: ["nudge", "contrast", 1] }],
  ["X", "Show or hide label boxes", { KeyX: ["boxes"] }],
  ["R", "Show a blurred image", { KeyR: ["reveal"] }],
];
const BY_CODE = Object.assign({ Slash: ["help"] }, ...CHORDS.map(([, , bindings]) => bindings));

// Safari ends the composition before this event, and marks it by the key code alone.
export const isComposing = (event) => event.isComposing || event.keyCode === 229;

// The action's name followed by its arguments, if the key has one.
export function actionFor(event, { inText, hasTyped }) {
  // AltGr arrives as Ctrl and Alt together, and types characters.
  const isChord = IS_MAC ? event.ctrlKey && !event.altKey : event.altKey && !event.ctrlKey;
  if (isChord && !event.metaKey) return BY_CODE[event.code];
  if (event.key === "?" && !(inText && hasTyped)) return ["help"];
  const submits = HAS_PARAGRAPHS ? event.ctrlKey || event.metaKey : !event.target.matches("button, a");
  if (event.key === "Enter" && submits) return [event.repeat ? "nothing" : "submit"];
  if (event.key === "Escape") return [inText ? "clear" : "nothing"];
}

export function keyList() {
  const chords = CHORDS.map(([keys, meaning]) => [`${MODIFIER} + ${keys}`, meaning]);
  return [...PLAIN_KEYS, ...chords].flatMap(([keys, meaning]) => [
    element("dt", {}, element("kbd", {}, keys)),
    element("dd", {}, meaning),
  ]);
}
