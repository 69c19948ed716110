// The least sure phrases of the suggestion in the box: their underlines, and the keys and buttons that mend them.
import { element } from "../site/dom.js";
import { HAS_PARAGRAPHS, isComposing } from "./keys.js";

/**
 * @typedef {{ start: number, end: number, alternatives: string[], clause?: [number, number] | null }} Doubt
 * @typedef {{ text: string, doubts?: Doubt[] }} Suggestion
 * @typedef {{ start: number, end: number }} Range
 * @typedef {Range & { phrase: string, alternatives: string[], clause: Range | null }} Mark
 */

/**
 * Returns where a phrase stands in a text as whole words.
 * @param {string} text
 * @param {string} phrase
 */
function occurrences(text, phrase) {
  const escaped = phrase.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const whole = new RegExp(`(?<![\\p{L}\\d])${escaped}(?![\\p{L}\\d])`, "gu");
  return [...text.matchAll(whole)].map((found) => found.index);
}

/**
 * Finds a suggestion's doubt in the text as it is now. A phrase that was changed is no longer in doubt.
 * @param {string} text
 * @param {string} suggested
 * @param {Doubt} doubt
 * @returns {Mark | null}
 */
function locate(text, suggested, doubt) {
  const characters = [...suggested]; // The server counts code points, and JavaScript does not.
  /** @type {(start: number, end: number) => string} */
  const slice = (start, end) => characters.slice(start, end).join("");
  const phrase = slice(doubt.start, doubt.end);
  const before = occurrences(suggested, phrase);
  const now = occurrences(text, phrase);
  const start = now[before.indexOf(slice(0, doubt.start).length)];
  if (start === undefined || now.length < before.length) return null;

  let clause = null;
  if (doubt.clause) {
    const words = slice(...doubt.clause);
    const clauseStart = start - slice(0, doubt.start).length + slice(0, doubt.clause[0]).length;
    if (clauseStart >= 0 && text.startsWith(words, clauseStart)) {
      clause = { start: clauseStart, end: clauseStart + words.length };
    }
  }
  return { start, end: start + phrase.length, phrase, alternatives: doubt.alternatives, clause };
}

/**
 * Returns what an alternative changes in a phrase. Whole phrases would crowd the picture off a phone.
 * @param {string} alternative
 * @param {string} phrase
 */
function newWords(alternative, phrase) {
  const old = phrase.split(" ");
  const changed = alternative.split(" ").filter((word, index) => word !== old[index]);
  return changed.join(" ") || alternative;
}

/**
 * Returns the start of a whole sentence, and a phrase as it is.
 * @param {string} text
 */
function shortened(text) {
  const characters = [...text];
  return HAS_PARAGRAPHS && characters.length > 24 ? `${characters.slice(0, 22).join("")}…` : text;
}

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

export class Doubts {
  /** @type {Mark[]} */
  #marks = [];
  #shown = "";

  /** @param {HTMLTextAreaElement} box */
  constructor(box) {
    this.box = box;
    box.addEventListener("keydown", (event) => this.#pressed(event));
    box.addEventListener("scroll", () => this.#scroll());
    document.addEventListener("selectionchange", () => this.#showChoices());
    // A button must not take the focus, or the selection that it acts on would go.
    byId("doubts").addEventListener("mousedown", (event) => event.preventDefault());
  }

  /**
   * Underlines what is left in the box of a suggestion's doubts.
   * @param {Suggestion | undefined} suggestion
   */
  show(suggestion) {
    const text = this.box.value;
    const found = suggestion?.doubts?.map((doubt) => locate(text, suggestion.text, doubt)) ?? [];
    this.#marks = found.filter((mark) => mark !== null).sort((one, other) => one.start - other.start);

    const pieces = [];
    let done = 0;
    for (const mark of this.#marks) {
      pieces.push(text.slice(done, mark.start), element("mark", { class: "doubt" }, mark.phrase));
      done = mark.end;
    }
    byId("marks").replaceChildren(...pieces, text.slice(done));
    this.#scroll();
    this.#showChoices();
  }

  get #selected() {
    const { selectionStart, selectionEnd } = this.box;
    return this.#marks.find((mark) => mark.start === selectionStart && mark.end === selectionEnd);
  }

  #scroll() {
    // Reading the position lays the page out, which the next image would wait for.
    if (this.#marks.length) byId("marks").scrollTop = this.box.scrollTop;
  }

  /** @param {KeyboardEvent} event */
  #pressed(event) {
    const hasModifier = event.altKey || event.ctrlKey || event.metaKey;
    const action = hasModifier || isComposing(event) ? null : this.#actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  }

  /** @param {KeyboardEvent} event */
  #actionFor({ key, shiftKey }) {
    const mark = this.#selected;
    // Inside a paragraph, the key has to move the caret.
    const isFree = !HAS_PARAGRAPHS || mark || this.box.selectionStart === this.box.value.length;
    if (key === "ArrowDown" && !shiftKey && isFree && this.#marks.length) return () => this.#selectNext();
    if (!mark) return null;
    const { clause } = mark;
    const alternative = /^[1-9]$/.test(key) && mark.alternatives[Number(key) - 1];
    if (alternative) return () => this.#replace(mark, alternative);
    if (clause && (key === "Delete" || key === "0")) return () => this.#replace(clause, "");
    if (key === "Escape") return () => this.#goToEnd();
    return null;
  }

  #selectNext() {
    const next = this.#marks.find((mark) => mark.start >= this.box.selectionEnd);
    if (next) this.#select(next);
    else if (this.#selected) this.#goToEnd();
    else this.#select(this.#marks[0]);
  }

  /** @param {Range} range */
  #select({ start, end }) {
    this.box.focus();
    this.box.setSelectionRange(start, end);
    this.#showChoices();
  }

  #goToEnd() {
    this.#select({ start: this.box.value.length, end: this.box.value.length });
  }

  /**
   * Edits through the browser, so that Ctrl+Z undoes it.
   * @param {Range} range
   * @param {string} text
   */
  #replace(range, text) {
    this.#select(range);
    document.execCommand(text ? "insertText" : "delete", false, text);
    this.#goToEnd();
  }

  #showChoices() {
    const selected = this.#selected;
    // Screen readers would read an unchanged list again.
    const state = JSON.stringify([this.#marks, selected?.start]);
    if (state === this.#shown) return;
    this.#shown = state;
    byId("doubts").replaceChildren(...(selected ? this.#mends(selected) : this.#overview()));
  }

  #overview() {
    if (!this.#marks.length) return [];
    const buttons = this.#marks.map((mark) => button("", shortened(mark.phrase), () => this.#select(mark)));
    return [element("span", {}, element("kbd", {}, "↓"), " Look at:"), ...buttons];
  }

  /** @param {Mark} mark */
  #mends(mark) {
    const { clause } = mark;
    const buttons = mark.alternatives.map((text, index) => {
      const choice = button(`${index + 1}`, newWords(text, mark.phrase), () => this.#replace(mark, text));
      choice.setAttribute("aria-label", `${index + 1} ${text}`);
      return choice;
    });
    if (clause) {
      const words = this.box.value.slice(clause.start, clause.end).replace(/^[, ]+/, "");
      buttons.push(button("Delete", `Drop “${shortened(words)}”`, () => this.#replace(clause, "")));
    }
    const [first] = mark.alternatives;
    const swap = first ? `, or change “${newWords(mark.phrase, first)}” to:` : ".";
    return [element("span", {}, `Type over the phrase${swap}`), ...buttons];
  }
}

/**
 * @param {string} key
 * @param {string} label
 * @param {() => void} onclick
 */
function button(key, label, onclick) {
  const hint = key && element("kbd", {}, key);
  return element("button", { class: "btn small", onclick }, hint, key && " ", element("bdi", {}, label));
}
