// Whether the text in the box may be submitted. A suggestion counts only for an image that its person has seen.
import * as viewer from "./viewer.js";

const GLANCE_MS = 400; // longer than the gap in a double press, and shorter than reading a caption
const REASONS = {
  failed: "The image has not loaded, so it cannot be captioned yet.",
  loading: "The image is still loading.",
  blurred: "Show the image first.",
  visible: "This is the next image. Press Enter again if its caption is right.",
};

export class Readiness {
  #task = null;
  #isTouched = false;
  #isSeen = false;
  #timer = null;

  constructor() {
    viewer.events.addEventListener("change", () => this.#update());
  }

  show(task) {
    clearTimeout(this.#timer);
    [this.#task, this.#isTouched, this.#isSeen, this.#timer] = [task, false, false, null];
    this.#update();
  }

  // Someone who has changed the text is no longer pressing a key that was meant for the last image.
  touch() {
    this.#isTouched = true;
    this.#update();
  }

  // Why the caption cannot be submitted now, or "" if it can.
  get obstacle() {
    const state = viewer.state();
    return state !== "failed" && (this.#isTouched || this.#isSeen) ? "" : REASONS[state];
  }

  #update() {
    if (viewer.state() === "visible") this.#timer ??= setTimeout(() => this.#seen(), GLANCE_MS);
    document.getElementById("submit").setAttribute("aria-disabled", Boolean(this.obstacle));
    document.getElementById("no-image").hidden = !this.#task || viewer.state() !== "failed";
  }

  #seen() {
    this.#isSeen = true;
    this.#update();
  }
}
