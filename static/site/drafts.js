// Keeps what is typed in a box with `data-draft` while the tab lives, so that signing in again loses nothing.
// The attribute holds the box's name, and `data-saved` the text that the server has.
import { element } from "./dom.js";

const keyOf = (box) => `moco:draft:${box.dataset.draft}`;
const oneLine = (text) => text.normalize("NFC").trim().replace(/\s+/g, " ");
const isSaved = (box, text) => oneLine(text) === oneLine(box.dataset.saved ?? "");

export function forgetDraft(box) {
  sessionStorage.removeItem(keyOf(box));
}

export function restoreDrafts() {
  for (const box of document.querySelectorAll("[data-draft]")) {
    const text = sessionStorage.getItem(keyOf(box));
    if (text !== null && isSaved(box, text)) forgetDraft(box);
    if (text === null || text === box.value || isSaved(box, text)) continue;
    box.value = text;
    box.form.hidden = false;
    box.after(element("p", { class: "small text-warn draft-note", role: "status" }, "You typed this earlier, and it is not saved yet."));
  }
}

document.addEventListener("input", ({ target: box }) => {
  if (box.dataset.draft) sessionStorage.setItem(keyOf(box), box.value);
});
