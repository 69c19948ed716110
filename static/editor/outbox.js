// Answers on their way to the server: stored first, sent in order, and removed only once the server has them.
// An entry is { id, action, claim, body }. One that the server refuses gains `refusal` and stays, for the tray.
import { claimUrl, Refused, request, unlessUnreachable } from "./server.js";
import { Store } from "./store.js";

export class Outbox extends EventTarget {
  #sending = null;

  constructor(storageKey) {
    super();
    this.store = new Store(`${storageKey}:outbox`);
  }

  get waiting() {
    return this.store.values().filter((entry) => !entry.refusal);
  }

  get refused() {
    return this.store.values().filter((entry) => entry.refusal);
  }

  add(action, claim, body, refusal) {
    const id = Math.max(Date.now(), ...this.store.values().map((entry) => entry.id + 1));
    this.store.set(id, { id, action, claim: { ...claim, similar_captions: [] }, body, refusal }); // without its bulkiest part
    this.#changed();
  }

  // The tray then shows only the text of what was refused for this claim.
  hideImage(claimId) {
    for (const entry of this.refused.filter(({ claim }) => claim.id === claimId)) {
      this.store.set(entry.id, { ...entry, refusal: { ...entry.refusal, isWithdrawn: true } });
    }
  }

  remove(entry) {
    this.store.delete(entry.id);
    this.#changed();
  }

  send() {
    this.#sending ??= this.#sendAll().catch(unlessUnreachable).finally(() => (this.#sending = null));
    return this.#sending;
  }

  async #sendAll() {
    for (let entry; (entry = this.waiting[0]); ) {
      try {
        const caption = await request("POST", claimUrl(entry.claim, entry.action), entry.body);
        this.remove(entry);
        if (caption.status === "late") this.dispatchEvent(new Event("late"));
      } catch (error) {
        if (!(error instanceof Refused)) throw error;
        if (error.isFailedCheck) {
          this.remove(entry);
          this.dispatchEvent(new CustomEvent("failedCheck", { detail: { ...entry, reason: error.message } }));
          continue;
        }
        this.store.set(entry.id, { ...entry, refusal: { reason: error.message, current: error.current } });
        this.#changed();
      }
    }
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}
