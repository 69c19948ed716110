// Keys for the worklist. Each presses a button of the finding that has the focus.
const STOPS = ".finding, #more";
let lastDecided = null;

function focusOn(finding) {
  finding?.focus({ preventScroll: true });
  finding?.scrollIntoView({ block: "nearest" });
}

function move(from, step) {
  const stops = [...document.querySelectorAll(STOPS)];
  focusOn(stops[from ? stops.indexOf(from) + step : 0]);
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
  const finding = event.target.closest(STOPS);
  const key = event.key.toLowerCase();
  if (key === "j" || key === "k") return move(finding, key === "j" ? 1 : -1);
  if (event.repeat || !["f", "d", "u"].includes(key)) return;
  const button = `[data-key="${key}"]`;
  // The focus has moved on from the finding that was just decided, which is the one to undo.
  (finding?.querySelector(button) ?? (key === "u" ? document.getElementById(lastDecided)?.querySelector(button) : null))?.click();
});

// Moving on at once, not when the answer comes, lets a quick reviewer keep pressing keys.
document.addEventListener("htmx:beforeRequest", ({ detail: { target } }) => {
  if (!target.matches(".finding")) return;
  lastDecided = target.id;
  if (target.matches(".open")) move(target, 1);
});

document.addEventListener("htmx:afterSettle", ({ target }) => {
  if (!target.matches(".finding")) return;
  if (target.matches(".open") || document.activeElement === document.body) focusOn(target);
});

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.target.matches(".finding")) document.querySelector("#unsaved").hidden = Boolean(detail.successful);
});

document.querySelector(".finding")?.focus({ preventScroll: true });
