// The image's captions in the dataset that this one is derived from, as for translating.
import { element } from "../site/dom.js";

/** @param {string[]} captions */
export function showSourceCaptions(captions) {
  const list = /** @type {HTMLElement} */ (document.getElementById("source-captions"));
  list.replaceChildren(...captions.map((text) => element("li", { class: "text" }, text)));
  list.hidden = !captions.length;
}
