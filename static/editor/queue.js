// The tasks in hand: the one on screen and those claimed ahead.
// A task is { claim, text, startedFrom, seconds }, and has `previous` when it amends a caption.
import { claimUrl, request, unlessUnreachable } from "./server.js";
import { Store } from "./store.js";

const CLAIMS_AHEAD = 2;
const CHECK_MS = 3000; // how soon an image that was flagged or excluded leaves the screen
const ASK_AGAIN_MS = 10_000;
const SUGGESTIONS_MS = 3000;

export function taskFor(claim) {
  const suggestion = claim.prefill ?? "";
  return { claim, text: claim.caption?.text ?? suggestion, startedFrom: claim.caption ? "" : suggestion, seconds: 0 };
}

// The action and the body that send a task's text.
export function answerFor({ text, previous, startedFrom, seconds }) {
  return previous ? ["amend", { text: text.trim(), previous }] : ["submit", { text: text.trim(), started_from: startedFrom, seconds }];
}

export class Queue extends EventTarget {
  reason = ""; // why the server has no more to give
  #answered;
  #hasResumed = false;
  #renewedAt = 0;
  #checkedAt = 0;
  #refusedAt = 0;
  #askedForSuggestionsAt = Date.now();

  constructor(config, outbox) {
    super();
    Object.assign(this, { config, outbox, drafts: new Store(`${config.storageKey}:draft`) });
    this.tasks = this.drafts.values().sort((one, other) => other.editedAt - one.editedAt);
    this.#answered = new Set(outbox.store.values().map((entry) => entry.claim.id));
  }

  get current() {
    return this.tasks[0];
  }

  get #claimsUrl() {
    return `${this.config.claimsUrl}?completion=true`;
  }

  get #renewUrl() {
    return `${this.config.claimsUrl}renew/`;
  }

  isEdited(task) {
    return this.drafts.records.has(String(task.claim.id));
  }

  saveDraft(task) {
    this.drafts.set(task.claim.id, Object.assign(task, { editedAt: Date.now() }));
  }

  putFirst(task) {
    this.tasks = [task, ...this.tasks.filter((other) => other.claim.id !== task.claim.id)];
    this.#changed();
  }

  // Call it after the answer is in the outbox, so that the text is always stored somewhere.
  finish(task) {
    this.#answered.add(task.claim.id);
    this.drafts.delete(task.claim.id);
    this.tasks = this.tasks.filter((other) => other !== task);
    this.#refusedAt = 0;
    this.#changed();
  }

  async refresh() {
    // Someone who still holds images from last time would ask for no more, and meet returned work only later.
    if (this.config.hasReturnedWork) {
      await request("POST", this.config.claimsUrl);
      this.config.hasReturnedWork = false;
    }
    if (!this.#hasResumed) {
      (await request("GET", this.#claimsUrl)).forEach((claim) => this.#add(claim));
      this.#hasResumed = true;
    }
    if (Date.now() - this.#renewedAt > this.config.renewSeconds * 1000) await this.#renew();
    else if (Date.now() - this.#checkedAt > CHECK_MS) await this.#check();
    while (this.tasks.length <= CLAIMS_AHEAD && Date.now() - this.#refusedAt > ASK_AGAIN_MS) {
      const claim = await request("POST", this.#claimsUrl);
      if (claim.id) this.#add(claim);
      else if (this.outbox.waiting.length) return; // the reason would be out of date
      else {
        [this.reason, this.#refusedAt] = [claim.reason, Date.now()];
        this.#changed();
      }
    }
    if (Date.now() - this.#askedForSuggestionsAt > SUGGESTIONS_MS) await this.#fetchLateSuggestions();
  }

  // An image that was claimed before a model reached it gets its suggestions when they are there.
  async #fetchLateSuggestions() {
    const isBare = ({ claim }) => !(claim.suggestions.length || claim.blind || claim.caption);
    if (!this.tasks.some(isBare)) return;
    this.#askedForSuggestionsAt = Date.now();
    for (const claim of await request("GET", this.#claimsUrl)) {
      const task = this.tasks.find((each) => each.claim.id === claim.id);
      if (!task || !isBare(task) || !claim.suggestions.length) continue;
      // The box on screen is left alone: its person may be about to type.
      Object.assign(task, task === this.current || this.isEdited(task) ? { claim } : taskFor(claim));
      this.dispatchEvent(new Event("suggestions"));
    }
  }

  // A claim whose answer was lost on the way is still open on the server, and only a fresh list shows it.
  resumeAgain() {
    this.#hasResumed = false;
    this.#renewedAt = 0;
  }

  giveBackUnedited() {
    for (const task of this.tasks.filter((each) => !this.isEdited(each))) {
      request("DELETE", claimUrl(task.claim)).catch(unlessUnreachable);
    }
  }

  // Asking what is still held writes nothing, so it can be done far more often than renewing.
  async #check() {
    this.#checkedAt = Date.now();
    const asked = this.tasks.map(({ claim }) => claim.id);
    const held = asked.length ? (await request("GET", this.#renewUrl)).claim_ids : [];
    if (asked.some((id) => !held.includes(id))) await this.#renew();
  }

  async #renew() {
    const asked = [...this.tasks, ...this.outbox.refused].map(({ claim }) => claim.id).slice(0, 100);
    const { claim_ids: held = [], withdrawn = [] } = asked.length ? await request("POST", this.#renewUrl, { claim_ids: asked }) : {};
    this.#renewedAt = this.#checkedAt = Date.now();
    withdrawn.forEach(({ id, reason }) => this.#withdraw(id, reason));
    const isLost = ({ claim, previous }) => asked.includes(claim.id) && !held.includes(claim.id) && !previous;
    this.tasks = this.tasks.filter((task) => !isLost(task) || this.isEdited(task));
    this.#changed();
  }

  // The image goes, and any text that was typed for it waits in the tray.
  #withdraw(id, reason) {
    this.outbox.hideImage(id);
    const task = this.tasks.find(({ claim }) => claim.id === id);
    if (!task) return;
    const [wasOnScreen, hasText] = [task === this.current, this.isEdited(task) && Boolean(task.text.trim())];
    const [action, body] = answerFor(task);
    if (hasText) this.outbox.add(action, task.claim, body, { reason, isWithdrawn: true });
    this.drafts.delete(id);
    this.tasks = this.tasks.filter((other) => other !== task);
    this.#refusedAt = 0;
    if (wasOnScreen) this.dispatchEvent(new CustomEvent("withdrawn", { detail: { reason, hasText } }));
  }

  #add(claim) {
    if (this.#answered.has(claim.id) || this.tasks.some((task) => task.claim.id === claim.id)) return;
    // Returned work comes first, but never pushes aside text that is being written.
    const place = !claim.caption ? this.tasks.length : this.#hasResumed || this.drafts.records.size ? 1 : 0;
    this.tasks.splice(place, 0, taskFor(claim));
    this.reason = "";
    this.#changed();
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}
