// Keys for the review queues. Each presses a button of the decision that has the focus.
import { forgetDrafts } from "../site/drafts.js";

const DOUBLE_PRESS_MS = 400;
// Deciding a flag or approving a page loads the next page, whose clock then began with that key.
const followsDecision = performance.getEntriesByType("navigation")[0]?.redirectCount > 0;
const approvePage = document.querySelector("#approve-page");
const underWay = new Set(); // the decisions that the server has not answered yet
let approvesWhenAnswered = false;
const decisions = () => [...document.querySelectorAll(".decision")];
let currentId = null;

function focusOn(decision) {
  if (!decision) return;
  decision.focus({ preventScroll: true });
  decision.closest(".review-image").scrollIntoView({ block: "nearest" });
  decision.scrollIntoView({ block: "nearest" });
}

function move(from, step) {
  const all = decisions();
  focusOn(all[from ? all.indexOf(from) + step : 0]);
}

function openForm(decision, name) {
  for (const form of decision.querySelectorAll("[data-form]")) form.hidden = form.dataset.form !== name;
  const box = decision.querySelector(`[data-form="${name}"] textarea`);
  box?.focus();
  box?.setSelectionRange(box.value.length, box.value.length);
}

function cancel(decision) {
  decision.querySelectorAll("[data-form]:not([hidden])").forEach(forgetDrafts);
  openForm(decision, null);
  markFailed(decision, false);
  decision.focus();
}

function markFailed(decision, hasFailed) {
  decision.classList.toggle("failed", hasFailed);
  document.querySelector("#unsaved").hidden = !document.querySelector(".decision.failed");
}

// Approving the page must not overrule a fix that is being typed, or a decision that has not reached the server.
approvePage?.addEventListener("submit", (event) => {
  approvesWhenAnswered = underWay.size > 0;
  const begun = !approvesWhenAnswered && document.querySelector(".decision.failed, .decision:has([data-form]:not([hidden]))");
  document.querySelector("#unfinished").hidden = !begun;
  if (approvesWhenAnswered || begun) event.preventDefault();
  focusOn(begun);
});

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-cancel]")) cancel(target.closest(".decision"));
  if (target.dataset.opens) openForm(target.closest(".decision"), target.dataset.opens);
});

document.addEventListener("keydown", (event) => {
  if (event.isComposing || event.keyCode === 229 || event.ctrlKey || event.metaKey || event.altKey) return;
  const decision = event.target.closest(".decision");
  const key = event.key.toLowerCase();
  if (event.target.matches("select, input")) return;
  if (event.target.matches("textarea")) {
    if (key === "enter") event.target.form.requestSubmit(event.target.form.querySelector("[data-default]"));
    else if (key === "escape" && decision.matches("[hx-target]")) cancel(decision);
    else if (key === "escape") decision.focus(); // A flag's answer stays, and the keys work again.
    else return;
  } else if (key === "escape" && decision?.matches("[hx-target]")) cancel(decision);
  else if (key === "j" || key === "k") move(decision, key === "j" ? 1 : -1);
  else if (event.repeat || (followsDecision && event.timeStamp < DOUBLE_PRESS_MS)) return;
  else if (key === "a" && event.shiftKey) approvePage?.requestSubmit();
  else if (key === "z") decision?.closest(".review-image").classList.toggle("enlarged");
  else if (key === "v") decision?.closest(".review-image").querySelector("img").classList.toggle("revealed");
  else if (key === "e" && decision?.elements?.answer) decision.elements.answer.focus();
  else if (/^[a-z]$/.test(key)) decision?.querySelector(`[data-key="${key}"]`)?.click();
  else return;
  event.preventDefault();
});

// Moving on at once, not when the answer comes, lets a quick reviewer keep pressing keys.
document.addEventListener("htmx:beforeRequest", ({ detail }) => {
  currentId = detail.target.id;
  underWay.add(detail.target);
  detail.xhr.addEventListener("loadend", () => answered(detail.target));
  move(detail.target, 1);
});

document.addEventListener("htmx:afterSettle", ({ target }) => {
  if (target.querySelector("[role=alert]")) focusOn(target);
  else if (!document.querySelector(".decision:not(.decided)")) location.reload();
  else if (target.id === currentId && document.activeElement === document.body) focusOn(target);
});

function answered(decision) {
  underWay.delete(decision);
  markFailed(decision, decision.isConnected); // An answer would have replaced it.
  const isDecided = !decision.isConnected && document.getElementById(decision.id).matches(".decided");
  if (isDecided) forgetDrafts(decision);
  if (approvesWhenAnswered) approvePage.requestSubmit();
}

decisions()[0]?.focus({ preventScroll: true });
