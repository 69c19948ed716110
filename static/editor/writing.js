// The text box with its suggestions and checks, for one task at a time.
import { element, isDialogOpen } from "../site/dom.js";
import { check, countWords, learnSpelling } from "./checks.js";
import { Doubts } from "./doubts.js";
import { Ghost } from "./ghost.js";
import { MODIFIER, SUBMIT_KEY } from "./keys.js";
import { showKnowledge } from "./knowledge.js";
import { showLabels } from "./labels.js";
import { showSourceCaptions } from "./source.js";

const SPELLING_PAUSE_MS = 400;
const IDLE_SECONDS = 60; // a longer pause is a break, not work
const byId = (id) => document.getElementById(id);

export class Writing {
  box = byId("text");
  task = null;
  hasTyped = false;
  #activeAt = 0;
  #spellingTimer = 0;
  #selection = [0, 0]; // as it was when the box last lost the focus

  constructor(config, onEdit) {
    Object.assign(this, { config, onEdit, ghost: new Ghost(this.box, config), doubts: new Doubts(this.box) });
    this.box.addEventListener("beforeinput", (event) => {
      const replacesAll = this.box.selectionEnd - this.box.selectionStart === this.box.value.length;
      if (this.task && replacesAll && !event.inputType.startsWith("history")) this.task.startedFrom = "";
    });
    this.box.addEventListener("input", () => this.#edited());
    this.box.addEventListener("blur", () => {
      this.#selection = [this.box.selectionStart, this.box.selectionEnd, this.box.selectionDirection];
    });
    document.addEventListener("visibilitychange", () => {
      if (document.hidden) this.countTime();
      else this.#activeAt = performance.now();
    });
  }

  show(task) {
    Object.assign(this, { task, hasTyped: Boolean(task?.editedAt) });
    this.#activeAt = performance.now();
    byId("writing").disabled = !task;
    this.box.value = task?.text ?? "";
    this.box.parentNode.insertBefore(this.box, this.box.nextSibling); // This empties its undo history.
    this.#selection = [this.box.value.length, this.box.value.length];
    const { caption } = task?.claim ?? {};
    const returned = caption?.status === "returned" && `Returned to you: ${caption.note}`;
    byId("context").textContent = returned || (task?.previous ? `Amending your caption. ${SUBMIT_KEY} saves it and goes on.` : "");
    byId("context").hidden = !byId("context").textContent;
    this.showSuggestions();
    this.#showChecks();
    this.#checkSpellingSoon();
    this.focus();
    this.ghost.setClaim(task?.claim);
    showLabels(task?.claim.image.labels ?? [], this.config.classNames, this.box);
    showSourceCaptions(task?.claim.source_captions ?? []);
    showKnowledge(this.config.knowledgeUrl, task?.claim);
    byId("steer").disabled = Boolean(task?.claim.blind);
  }

  focus() {
    if (!isDialogOpen()) this.box.focus();
  }

  // A dialog that closes gives the focus back, but not the caret if it was clicked or the text changed behind it.
  takeFocusBack() {
    if (isDialogOpen()) return;
    const [start, end, direction] = this.#selection;
    this.box.blur();
    this.box.focus();
    this.box.setSelectionRange(start, end, direction);
  }

  // Through the browser's own editing, so that Ctrl+Z undoes it.
  replace(text, startedFrom = this.task.startedFrom) {
    this.box.focus();
    this.box.select();
    if (text || this.box.value) document.execCommand(text ? "insertText" : "delete", false, text);
    if (this.box.value !== text) this.box.value = text;
    this.task.startedFrom = startedFrom;
    this.#edited();
  }

  take(index) {
    const suggestion = this.task.claim.suggestions[index];
    if (suggestion) this.replace(suggestion.text, suggestion.text);
  }

  offer(suggestions) {
    this.task.claim.suggestions = suggestions;
    this.onEdit(this.task);
    this.showLateSuggestions();
  }

  showLateSuggestions() {
    this.showSuggestions();
    this.ghost.setClaim(this.task?.claim);
  }

  fix() {
    const fixable = this.checks.find((each) => each.fixed);
    if (fixable) this.replace(fixable.fixed);
  }

  get checks() {
    return this.task ? check(this.task.text, this.task.claim, this.config) : [];
  }

  countTime() {
    const now = performance.now();
    if (this.task) this.task.seconds += Math.min(IDLE_SECONDS, (now - this.#activeAt) / 1000);
    this.#activeAt = now;
  }

  showSuggestions() {
    const { suggestions = [], blind = false } = this.task?.claim ?? {};
    const items = suggestions.slice(0, 5).map(({ text, source, verdict, taken, source_url: sourceUrl }, index) => {
      const details = [taken && "used by another slot", verdict, source];
      return element("button", { class: "choice", onclick: () => this.take(index) },
        element("kbd", {}, `${MODIFIER}+${index + 1}`),
        element("span", {}, element("bdi", {}, text), " ", element("small", {}, details.filter(Boolean).join(" · "))),
        sourceUrl && element("img", { class: "thumb origin", src: sourceUrl, alt: "", title: "The image that this caption was written for" }),
      );
    });
    const none = blind ? "This image is captioned blind: no suggestions." : "No suggestions for this image yet.";
    if (this.task && !items.length && !this.task.claim.caption) items.push(element("span", { class: "muted small" }, none));
    byId("suggestions").replaceChildren(...items.map((item) => element("li", {}, item)));
    this.#markSource();
  }

  #markSource() {
    byId("suggestions").querySelectorAll("button").forEach((button, index) => {
      button.setAttribute("aria-current", this.task.claim.suggestions[index].text === this.task.startedFrom);
    });
    this.doubts.show(this.task?.claim.suggestions.find(({ text }) => text === this.task.startedFrom));
  }

  #edited() {
    if (!this.task) return;
    this.task.text = this.box.value;
    this.hasTyped = Boolean(this.task.text);
    if (!this.task.text) this.task.startedFrom = "";
    this.countTime();
    this.onEdit(this.task);
    this.#markSource();
    this.#showChecks();
    this.#checkSpellingSoon();
  }

  #showChecks() {
    const count = countWords(this.box.value);
    byId("words").textContent = this.task ? `${count} word${count === 1 ? "" : "s"}` : "";
    const items = this.checks.map(({ message, fixed, blocking }) =>
      element("li", { class: blocking && "blocking" }, message,
        fixed && element("button", { class: "btn small", onclick: () => this.replace(fixed) }, "Fix")),
    );
    // Screen readers would read an unchanged list again.
    const [before, now] = [byId("checks").textContent, items.map((item) => item.textContent).join("")];
    if (before !== now || this.checks.some((each) => each.fixed)) byId("checks").replaceChildren(...items);
  }

  #checkSpellingSoon() {
    clearTimeout(this.#spellingTimer);
    if (!this.config.spellingUrl || !this.box.value) return;
    this.#spellingTimer = setTimeout(async () => {
      await learnSpelling(this.box.value, this.config.spellingUrl);
      this.#showChecks();
    }, SPELLING_PAUSE_MS);
  }
}
