// Small behaviours that any page asks for with a data attribute.
import { sendUnsent } from "../editor/unsent.js";
import { drawCharts } from "./charts.js";
import { restoreDrafts } from "./drafts.js";

drawCharts();
document.addEventListener("htmx:afterSwap", drawCharts);
window.addEventListener("resize", drawCharts);

// This makes a reload ask for the page, instead of sending its form again.
if (document.querySelector("[data-shown-once]")) history.replaceState(null, "", location.href);

// On a narrow screen the sidebar is a strip that scrolls sideways.
const tab = document.querySelector(".sidebar [aria-current]");
if (tab) tab.parentElement.scrollLeft = tab.offsetLeft - innerWidth / 2;

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("change", (event) => {
  if (event.target.closest("[data-autosubmit]")) event.target.form.requestSubmit();
});

document.addEventListener("change", ({ target: names }) => {
  if (!names.dataset.mentions || !names.value) return;
  const box = document.getElementById(names.dataset.mentions);
  const gap = /\S$/.test(box.value.slice(0, box.selectionStart)) ? " " : "";
  box.setRangeText(`${gap}@${names.value} `, box.selectionStart, box.selectionEnd, "end");
  names.value = "";
  box.focus();
});

document.addEventListener("focusin", (event) => {
  if (event.target.matches("[data-select]")) event.target.select();
});

document.addEventListener("click", (event) => {
  if (!event.target.matches(":is(.blur-images main, main .blur-images) img:not(.revealed)")) return;
  event.preventDefault();
  event.target.classList.add("revealed");
});

// After Back, a control that leads to another page must show this page's choice again.
window.addEventListener("pageshow", ({ persisted }) => {
  if (persisted) document.querySelectorAll("form[data-autosubmit]").forEach((form) => form.reset());
});

// Last, because a browser with storage switched off refuses these.
restoreDrafts();
if (document.body.dataset.user) sendUnsent(document.body.dataset.user, (notice) => document.querySelector("main").prepend(notice));
