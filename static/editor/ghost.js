// The grey text after the caret. Tab takes a word of it, → all of it, and a tap goes up to the tapped word.
import { element } from "../site/dom.js";
import { continuation, localPhrases, Phrases, splitTyped } from "./completion.js";
import { isComposing } from "./keys.js";
import { LiveWords } from "./live.js";
import { request } from "./server.js";

const FULL_STOP = /[ .]+$/;
const LEARN_MS = 30_000;
const UNREAD_MS = 250; // For this long after a key, nobody has yet read the grey text and decided to take it.

export class Ghost {
  #shared = new Phrases();
  #lastCaption = 0;
  #claim = null;
  #local = null;
  #pieces = [];
  #composing = false;
  #shownFor = null;
  #shownAt = 0;

  constructor(box, { phrasesUrl, wordsUrl }) {
    Object.assign(this, { box, phrasesUrl, mirror: document.getElementById("mirror") });
    this.live = new LiveWords(wordsUrl, () => this.#improve());
    box.addEventListener("keydown", (event) => this.#pressed(event));
    this.mirror.addEventListener("mousedown", (event) => event.preventDefault()); // the caret stays in the text
    box.addEventListener("compositionstart", () => (this.#composing = true));
    box.addEventListener("compositionend", () => (this.#composing = false));
    box.addEventListener("scroll", () => (this.mirror.scrollTop = box.scrollTop));
    for (const name of ["input", "compositionend", "focus", "blur"]) box.addEventListener(name, () => this.update());
    document.addEventListener("selectionchange", () => this.update());
    this.#learn();
    setInterval(() => this.#learn(), LEARN_MS);
  }

  setClaim(claim) {
    [this.#claim, this.#local, this.#pieces, this.#shownFor] = [claim, null, [], null];
    this.live.setClaim(claim);
    this.mirror.replaceChildren();
    // After the next paint, so that the new image never waits for it.
    requestAnimationFrame(() => setTimeout(() => this.update()));
  }

  update() {
    const { value, selectionStart } = this.box;
    const isOn = this.#claim && !this.#claim.blind && !this.#composing && document.activeElement === this.box;
    const typed = isOn && selectionStart === value.length ? value : null;
    // Grey text stays as it is until the text changes, so a key takes what the person saw.
    if (typed !== null && typed === this.#shownFor && this.#pieces.length) return;
    if (typed !== this.#shownFor) [this.#shownFor, this.#shownAt] = [typed, performance.now()];
    this.#pieces = typed === null ? [] : (this.#ending(typed) ?? continuation(typed, this.#sources(), this.live.predicted));
    if (typed !== null) this.live.ask(splitTyped(typed)[0].join(" "));
    if (!this.#pieces.join("").trim()) this.#pieces = [];
    const words = this.#pieces.map((piece, index) => element("i", { onclick: () => this.#take(index + 1) }, piece));
    this.mirror.replaceChildren(value, element("span", {}, ...words));
    this.mirror.scrollTop = this.box.scrollTop;
    this.box.placeholder = this.#pieces.length ? "" : "Describe the image";
  }

  #improve() {
    if (performance.now() - this.#shownAt > UNREAD_MS) return; // The answer serves from the next key on.
    this.#pieces = [];
    this.update();
  }

  // The less sure words that were cut from the suggestion in the box.
  #ending(typed) {
    return this.#claim.suggestions.find(({ text }) => text === typed)?.ending?.match(/\s*\S+\s*/g) ?? null;
  }

  #sources() {
    const whole = this.#claim.suggestions.map(({ text, ending }) => (ending ? text.replace(FULL_STOP, "") + ending : text));
    this.#local ??= localPhrases(this.#claim.similar_captions ?? [], whole);
    return [this.#local, this.#shared];
  }

  #pressed(event) {
    const count = { Tab: 1, ArrowRight: Infinity }[event.key];
    if (!count || isComposing(event) || event.shiftKey || event.altKey || event.ctrlKey || event.metaKey) return;
    this.update();
    // Tab never leaves the box: the next space would press Submit.
    if (this.#pieces.length || event.key === "Tab") event.preventDefault();
    if (this.#pieces.length) this.#take(count);
  }

  #take(count) {
    const { value } = this.box;
    if (this.#ending(value)) this.box.setSelectionRange(value.replace(FULL_STOP, "").length, value.length);
    document.execCommand("insertText", false, this.#pieces.slice(0, count).join(""));
  }

  async #learn() {
    // What it has keeps working while the server is out of reach.
    const news = await request("GET", `${this.phrasesUrl}?after=${this.#lastCaption}`).catch(() => null);
    if (!news || news.last <= this.#lastCaption) return;
    this.#lastCaption = news.last;
    this.#shared.add(news.sentences);
    this.update();
  }
}
