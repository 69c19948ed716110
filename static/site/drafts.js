// Keeps what is typed in any form that changes something, while the tab lives, until the server has taken it.
// A form opts out with `data-no-draft`. A button that sends the form without saving it has `data-keeps-draft`.
import { element } from "./dom.js";

/** @typedef {HTMLInputElement | HTMLTextAreaElement} Box */
/** @typedef {{ text: string | null, sentWith?: string }} Draft `text` is null for a password, which is never kept. */

const PREFIX = `moco:draft:${document.body.dataset.user}:`;
const FORMS = "form:is([method=post], [hx-post]):not([data-no-draft])";
const TYPES = ["textarea", "text", "number", "search", "url", "email", "password"];
const RECEIPT_LENGTH = 16; // as in moco_site/repeated_forms.py
let hasEditedForm = false;

/**
 * @param {unknown} target
 * @returns {target is Box}
 */
function isKeptBox(target) {
  if (!(target instanceof HTMLInputElement || target instanceof HTMLTextAreaElement)) return false;
  return Boolean(
    document.body.dataset.user && target.name && TYPES.includes(target.type) && target.form?.matches(FORMS),
  );
}

/** @param {ParentNode} root */
function boxesIn(root) {
  return [...root.querySelectorAll("input, textarea")].filter(isKeptBox);
}

/** @param {Box} box */
function keyOf(box) {
  const form = /** @type {HTMLFormElement} */ (box.form);
  const ownAddress = form.matches("[method=post]")
    ? location.pathname + location.search
    : form.getAttribute("hx-post");
  return (
    PREFIX + JSON.stringify([form.getAttribute("action") ?? ownAddress, box.name, box.id || box.ariaLabel])
  );
}

/**
 * @param {string} key
 * @returns {Draft | null}
 */
function read(key) {
  return JSON.parse(sessionStorage.getItem(key) ?? "null");
}

/** @param {ParentNode} root a form, or something that holds forms */
export function forgetDrafts(root) {
  for (const box of boxesIn(root)) sessionStorage.removeItem(keyOf(box));
  for (const note of root.querySelectorAll(".draft-note")) note.remove();
}

// The server answers a form that it has carried out with a cookie that names it.
function forgetSaved() {
  const receipt = document.cookie.match(/(?:^|; )moco_saved=(\w+)/)?.[1];
  for (const key of Object.keys(sessionStorage)) {
    if (receipt && key.startsWith(PREFIX) && read(key)?.sentWith === receipt) sessionStorage.removeItem(key);
  }
}

/**
 * Returns the key for the draft of a form that a script saves, and that keeps its draft itself.
 * @param {HTMLFormElement} form
 */
export function draftKey(form) {
  return PREFIX + form.getAttribute("action");
}

/** @param {(string | HTMLElement)[]} content */
function draftNote(...content) {
  return element("p", { class: "small text-warn draft-note", role: "status" }, ...content);
}

/**
 * Returns the note that stands beside a restored draft.
 * @param {() => void} discard
 */
export function unsavedNote(discard) {
  const onclick = () => {
    discard();
    note.remove();
  };
  const button = element("button", { type: "button", class: "btn small", onclick }, "Discard");
  const note = draftNote("You typed this earlier, and it is not saved yet. ", button);
  return note;
}

/**
 * @param {Box} box
 * @param {Draft} draft
 */
function restore(box, { text }) {
  const discard = () => {
    sessionStorage.removeItem(keyOf(box));
    box.value = box.defaultValue;
  };
  const note = text === null ? draftNote("What you typed here earlier was not kept.") : unsavedNote(discard);
  box.value = text ?? "";
  box.after(note);
  box.form?.removeAttribute("hidden");
  box.closest("details")?.setAttribute("open", "");
}

export function restoreDrafts() {
  forgetSaved();
  for (const box of boxesIn(document)) {
    const draft = read(keyOf(box));
    if (!draft) continue;
    const isMissing = draft.text === null ? !box.value : draft.text !== box.value;
    if (isMissing) restore(box, draft);
    if (draft.text === null) sessionStorage.removeItem(keyOf(box));
  }
}

document.addEventListener("input", ({ target }) => {
  hasEditedForm ||= target instanceof Element && Boolean(target.closest("form[method=post]"));
  if (!isKeptBox(target)) return;
  const draft = { text: target.type === "password" ? null : target.value };
  if (target.value === target.defaultValue) sessionStorage.removeItem(keyOf(target));
  else sessionStorage.setItem(keyOf(target), JSON.stringify(draft));
});

// On the window, so that it comes after the handlers that may stop the form.
window.addEventListener("submit", ({ target: form, submitter, defaultPrevented }) => {
  if (defaultPrevented || !(form instanceof HTMLFormElement) || submitter?.matches("[data-keeps-draft]"))
    return;
  const sentWith = String(new FormData(form).get("csrfmiddlewaretoken")).slice(0, RECEIPT_LENGTH);
  for (const key of boxesIn(form).map(keyOf)) {
    const draft = read(key);
    if (draft) sessionStorage.setItem(key, JSON.stringify({ ...draft, sentWith }));
  }
});

// htmx has saved a form if the answer replaced it and holds no refusal.
document.addEventListener("htmx:beforeRequest", (event) => {
  const { elt: form, xhr } = /** @type {CustomEvent<{ elt: Element, xhr: XMLHttpRequest }>} */ (event).detail;
  if (!form.matches(FORMS)) return;
  xhr.addEventListener("loadend", () => {
    if (!form.isConnected && !xhr.responseText.includes('role="alert"')) forgetDrafts(form);
  });
});

// A page reloads when its job ends. That would drop a chosen file, and interrupt someone who is typing.
document.addEventListener("htmx:beforeOnLoad", (event) => {
  const { elt: progress, xhr } = /** @type {CustomEvent<{ elt: Element, xhr: XMLHttpRequest }>} */ (event)
    .detail;
  if (!hasEditedForm || !xhr.getResponseHeader("HX-Refresh")) return;
  event.preventDefault();
  const reload = element(
    "button",
    { type: "button", class: "btn small", onclick: () => location.reload() },
    "Reload",
  );
  progress.replaceWith(
    element(
      "p",
      { class: "notice", role: "status" },
      "This job has ended. Reload to see its result. ",
      reload,
    ),
  );
});
