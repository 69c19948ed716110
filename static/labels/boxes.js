// Shows an image's boxes with their classes, and lets reviewers edit them. A label is [class, left, top, right, bottom].
// A form whose `data-noun` is "region" edits regions to hide, whose class stays empty.
import { csrfToken, element, shape } from "../site/dom.js";
import { draftKey, unsavedNote } from "../site/drafts.js";

const SIDES = ["Left", "Top", "Right", "Bottom"];
const CORNERS = [[1, 2], [3, 2], [1, 4], [3, 4]]; // the places in a label of each corner's x and y

const surface = document.querySelector(".boxes");
const form = document.querySelector("#labels");
const noun = form?.dataset.noun ?? "label";
const { width, height } = surface.viewBox.baseVal;
let stored = JSON.parse(document.querySelector("#stored-labels").textContent);
const labels = structuredClone(stored);
let chosen = null;
let drag = null;

const hasBox = (label) => label[1] !== null;
const area = (label) => (label[3] - label[1]) * (label[4] - label[2]);
const isChanged = () => JSON.stringify(labels) !== JSON.stringify(stored);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

function drawBoxes() {
  const pixel = width / (surface.clientWidth || width);
  // Small boxes go on top, so that each can be reached.
  const boxes = labels.filter(hasBox).sort((one, other) => area(other) - area(one)).map((label) => {
    const [name, x, y, right, bottom] = label;
    const handles = CORNERS.map((corner) =>
      shape("circle", { cx: label[corner[0]], cy: label[corner[1]], r: 6 * pixel, onpointerdown: (event) => startDrag(event, label, corner) }));
    return shape("g", { class: label === chosen && "chosen" },
      shape("rect", { x, y, width: Math.max(0, right - x), height: Math.max(0, bottom - y), onpointerdown: (event) => startDrag(event, label) }),
      shape("text", { x: x + 8 * pixel, y: Math.max(y - 5 * pixel, 15 * pixel), "font-size": 14 * pixel }, name),
      form ? handles : []);
  });
  surface.replaceChildren(...boxes);
  if (!form) return;
  form.elements["save-labels"].disabled = !isChanged();
  keepDraft();
}

function keepDraft() {
  if (isChanged()) sessionStorage.setItem(draftKey(form), JSON.stringify({ stored, labels }));
  else sessionStorage.removeItem(draftKey(form));
}

function restoreDraft() {
  const draft = JSON.parse(sessionStorage.getItem(draftKey(form)));
  const current = stored;
  if (!draft || JSON.stringify(draft.labels) === JSON.stringify(current)) return;
  const show = (version) => {
    stored = version.stored;
    labels.splice(0, labels.length, ...structuredClone(version.labels));
    drawRows();
  };
  // The draft keeps the labels that it began from, so that saving it notices another person's change.
  show(draft);
  document.querySelector("#label-rows").after(unsavedNote(() => show({ stored: current, labels: current })));
}

function drawRows() {
  const input = (label, place, attributes) => element("input", {
    ...attributes,
    value: label[place],
    required: "",
    onfocus: () => { chosen = label; drawBoxes(); },
    oninput: ({ target }) => { label[place] = place ? Number(target.value) : target.value; drawBoxes(); },
  });
  const remove = (label) => { labels.splice(labels.indexOf(label), 1); drawRows(); (form.elements["add-class"] ?? form.elements["add-box"]).focus(); };
  document.querySelector("#label-rows").replaceChildren(...labels.map((label, at) => element("li", {},
    noun === "label"
      ? input(label, 0, { "aria-label": `Class of label ${at + 1}`, list: "known-classes", dir: "auto" })
      : element("span", {}, `Region ${at + 1}`),
    element("button", { type: "button", class: "btn small", "aria-label": `Delete ${noun} ${at + 1}`, onclick: () => remove(label) }, "Delete"),
    hasBox(label) ? SIDES.map((side, place) => input(label, place + 1, { type: "number", step: "any", "aria-label": `${side} of ${noun} ${at + 1}` })) : [])));
  drawBoxes();
}

const focusClass = (label) => document.querySelector("#label-rows").children[labels.indexOf(label)].querySelector("input").select();

function place(event) {
  const frame = surface.getBoundingClientRect();
  const [x, y] = [(event.clientX - frame.left) / frame.width, (event.clientY - frame.top) / frame.height];
  return [Math.round(clamp(x, 0, 1) * width), Math.round(clamp(y, 0, 1) * height)];
}

function setDrawing(isOn) {
  surface.classList.toggle("drawing", isOn);
  form.elements["add-box"].setAttribute("aria-pressed", isOn);
}

function startDrag(event, label, corner = null) {
  if (event.button !== 0 || surface.classList.contains("drawing")) return;
  event.preventDefault();
  surface.setPointerCapture(event.pointerId);
  drag = { label, corner, start: place(event), before: [...label] };
  chosen = label;
}

function moveDrag(event) {
  if (!drag) return;
  const { label, corner, start, before } = drag;
  const [x, y] = place(event);
  const moved = [...before];
  if (corner) [moved[corner[0]], moved[corner[1]]] = [x, y];
  else {
    const shift = [clamp(x - start[0], -before[1], width - before[3]), clamp(y - start[1], -before[2], height - before[4])];
    for (const at of [1, 2, 3, 4]) moved[at] = Number((before[at] + shift[(at + 1) % 2]).toFixed(2));
  }
  const [, x1, y1, x2, y2] = moved;
  label.splice(1, 4, Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2));
  drawBoxes();
}

function endDrag() {
  if (!drag) return;
  const { label, before } = drag;
  drag = null;
  if (!area(label)) label.splice(0, 5, ...before);
  if (!area(label)) labels.splice(labels.indexOf(label), 1); // a click that drew nothing
  drawRows();
  if (area(label)) focusClass(label);
}

function addLabel(...corners) {
  labels.push([corners[0] === null ? "" : labels.at(-1)?.[0] ?? "", ...corners]);
  drawRows();
  return labels.at(-1);
}

async function save(event) {
  event.preventDefault();
  const body = new URLSearchParams({ shown: JSON.stringify(stored), labels: JSON.stringify(labels) });
  const notice = document.querySelector("#label-error");
  try {
    const reply = await fetch(form.action, { method: "POST", body, headers: { "X-CSRFToken": csrfToken() } });
    const answer = await reply.json();
    stored = reply.ok ? labels : answer.labels ?? stored;
    keepDraft();
    if (reply.ok) return location.reload();
    notice.textContent = answer.detail;
  } catch {
    notice.textContent = `The ${noun}s were not saved. Check the connection and that you are signed in, then save again.`;
  }
  notice.hidden = false;
}

if (form) {
  surface.classList.add("editable");
  surface.addEventListener("pointerdown", (event) => {
    if (!surface.classList.contains("drawing")) return;
    setDrawing(false);
    startDrag(event, addLabel(...place(event), ...place(event)), CORNERS[3]);
  });
  surface.addEventListener("pointermove", moveDrag);
  surface.addEventListener("lostpointercapture", endDrag);
  form.elements["add-class"]?.addEventListener("click", () => focusClass(addLabel(null, null, null, null)));
  form.elements["add-box"].addEventListener("click", (event) => {
    document.querySelector("#show-boxes").checked = true;
    // From the keyboard, a box appears in the middle and its numbers are typed.
    if (event.detail === 0) focusClass(addLabel(...[width / 4, height / 4, width * 0.75, height * 0.75].map(Math.round)));
    else setDrawing(!surface.classList.contains("drawing"));
  });
  form.addEventListener("submit", save);
  window.addEventListener("beforeunload", (event) => isChanged() && event.preventDefault());
  restoreDraft();
  drawRows();
}
new ResizeObserver(drawBoxes).observe(surface);
