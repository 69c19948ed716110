// Keys for the review queues. Each presses a button of the decision that has the focus.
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

document.addEventListener("click", ({ target }) => {
  if (target.dataset.opens) openForm(target.closest(".decision"), target.dataset.opens);
});

document.addEventListener("keydown", (event) => {
  if (event.isComposing || event.keyCode === 229 || event.ctrlKey || event.metaKey || event.altKey) return;
  const decision = event.target.closest(".decision");
  const key = event.key.toLowerCase();
  if (event.target.matches("textarea")) {
    if (key === "enter") event.target.form.requestSubmit();
    else if (key === "escape") {
      openForm(decision, null);
      decision.focus();
    } else return;
  } else if (key === "j" || key === "k") move(decision, key === "j" ? 1 : -1);
  else if (event.repeat) return;
  else if (key === "a" && event.shiftKey) document.querySelector("#approve-page")?.requestSubmit();
  else if (key === "v") decision?.closest(".review-image").querySelector("img").classList.toggle("revealed");
  else if (/^[a-z]$/.test(key)) decision?.querySelector(`[data-key="${key}"]`)?.click();
  else return;
  event.preventDefault();
});

// Moving on at once, not when the answer comes, lets a quick reviewer keep pressing keys.
document.addEventListener("htmx:beforeRequest", ({ detail }) => {
  currentId = detail.target.id;
  move(detail.target, 1);
});

document.addEventListener("htmx:afterSettle", ({ target }) => {
  if (target.querySelector("[role=alert]")) focusOn(target);
  else if (!document.querySelector(".decision:not(.decided)")) location.reload();
  else if (target.id === currentId && document.activeElement === document.body) focusOn(target);
});

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  document.querySelector("#unsaved").hidden = Boolean(detail.successful);
});

decisions()[0]?.focus({ preventScroll: true });
