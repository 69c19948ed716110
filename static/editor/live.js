// The tuned model's next words, from a worker. Typing never waits for them.
import { request } from "./server.js";

const SLOW_MS = 700;
const REST_MS = 20_000; // after a slow answer or none: the worker is busy, or there is no model

export class LiveWords {
  predicted = new Map(); // the words typed so far, to the model's [word, chance] pairs
  #claim = null;
  #wanted = null;
  #isAsking = false;
  #restUntil = 0;

  constructor(url, onAnswer) {
    Object.assign(this, { url, onAnswer });
  }

  setClaim(claim) {
    [this.#claim, this.predicted, this.#wanted] = [claim, new Map(), null];
  }

  // One request at a time. When it is back, the latest text is asked for.
  async ask(text) {
    this.#wanted = text;
    if (this.#isAsking || this.predicted.has(text) || Date.now() < this.#restUntil) return;
    const [claim, predicted, began] = [this.#claim, this.predicted, Date.now()];
    this.#isAsking = true;
    const answer = await request("POST", this.url, { claim: claim.id, text }).catch(() => null);
    this.#isAsking = false;
    if (!answer?.words || Date.now() - began > SLOW_MS) this.#restUntil = Date.now() + REST_MS;
    if (answer?.words) predicted.set(text, answer.words);
    if (answer?.words && claim === this.#claim) this.onAnswer();
    if (this.#wanted !== null) this.ask(this.#wanted);
  }
}
