// The image: loaded ahead, fitted to the window, with zoom, pan, brightness, contrast and label boxes.
import { element, shape } from "../site/dom.js";

const MAX_ZOOM = 32;
const TONE_DELAY = 150; // milliseconds for which a slider must rest
const [stage, canvas, zoomButton, boxesButton, brightness, contrast] = [
  "stage", "canvas", "zoom", "boxes", "brightness", "contrast",
].map((id) => document.getElementById(id));

const pictures = new Map();
// Sends "change" when the image on screen may have loaded, failed or been revealed.
export const events = new EventTarget();
const changed = () => events.dispatchEvent(new Event("change"));
let shown = null;
let toneTimer;
let zoom = 1;
let offset = { x: 0, y: 0 };

function picture(image) {
  const known = pictures.get(image.url);
  if (known && !known.dataset.failed) return known;
  const node = element("img", { src: image.url, alt: `The image to caption, ${image.name}` });
  if (known) node.dataset.isRetry = "true";
  node.decode().then(() => (node.dataset.loaded = "true"), () => (node.dataset.failed = "true")).then(changed);
  pictures.set(image.url, node);
  return node;
}

// Keeps these images decoded, and tries again for any that failed.
export function preload(images) {
  for (const url of pictures.keys()) if (!images.some((image) => image.url === url)) pictures.delete(url);
  images.forEach(picture);
  const node = canvas.querySelector("img");
  if (shown && node.dataset.failed) node.replaceWith(picture(shown));
  adjust();
}

export function show(image, blurred) {
  shown = image;
  stage.classList.toggle("blurred", blurred);
  canvas.replaceChildren(...(image ? [picture(image), boxes(image)] : []));
  boxesButton.disabled = !image?.labels.some((label) => label.box);
  adjust();
  fit();
}

// Says how the image on screen is: "loading", "failed", "blurred" or "visible".
export function state() {
  const { loaded, failed, isRetry } = canvas.querySelector("img")?.dataset ?? {};
  if (!loaded) return failed || isRetry ? "failed" : "loading";
  return stage.classList.contains("blurred") ? "blurred" : "visible";
}

function boxes({ labels, width, height }) {
  const percent = (value, whole) => `${(100 * value) / whole}%`;
  const marks = labels.filter((label) => label.box).flatMap(({ name, box: [left, top, right, bottom] }) => {
    const corner = { x: percent(left, width), y: percent(top, height) };
    const size = { width: percent(right - left, width), height: percent(bottom - top, height) };
    return [shape("rect", { ...corner, ...size }), shape("text", { ...corner, dy: -4 }, name)];
  });
  return shape("svg", { "aria-hidden": "true" }, marks);
}

function place() {
  if (!shown) return;
  const room = stage.getBoundingClientRect();
  const scale = Math.min(room.width / shown.width, room.height / shown.height) * zoom;
  const [width, height] = [shown.width * scale, shown.height * scale];
  const within = (value, spare) => Math.max(-spare, Math.min(spare, value));
  offset = {
    x: within(offset.x, Math.max(0, (width - room.width) / 2)),
    y: within(offset.y, Math.max(0, (height - room.height) / 2)),
  };
  Object.assign(canvas.style, {
    width: `${width}px`,
    height: `${height}px`,
    left: `${(room.width - width) / 2 + offset.x}px`,
    top: `${(room.height - height) / 2 + offset.y}px`,
  });
  zoomButton.textContent = zoom === 1 ? "Fit" : `${zoom.toFixed(1)}×`;
  if (zoom > 1) sharpen(width);
}

// The image loaded ahead is at most screen-sized. Zooming past it fetches the full one.
function sharpen(width) {
  const node = canvas.querySelector("img");
  const hasMore = node.naturalWidth && node.naturalWidth < Math.min(shown.width, width * devicePixelRatio);
  if (!hasMore || node.dataset.sharpened) return;
  node.dataset.sharpened = "true";
  const full = element("img", { src: shown.full_url });
  const useFull = () => {
    node.dataset.isFull = "true";
    adjust();
  };
  full.decode().then(useFull, () => delete node.dataset.sharpened);
}

export function fit() {
  zoom = 1;
  place();
}

// `around` is measured from the middle of the stage, and stays where it is.
export function zoomBy(factor, around = { x: 0, y: 0 }) {
  const change = Math.max(1, Math.min(MAX_ZOOM, zoom * factor)) / zoom;
  zoom = Math.max(1, zoom * change);
  offset = { x: around.x + (offset.x - around.x) * change, y: around.y + (offset.y - around.y) * change };
  place();
}

export function panBy(x, y) {
  offset = { x: offset.x + x, y: offset.y + y };
  place();
}

export function toggleBoxes() {
  boxesButton.setAttribute("aria-pressed", canvas.classList.toggle("with-boxes"));
}

export function reveal() {
  stage.classList.remove("blurred");
  changed();
}

export function nudge(name, steps) {
  ({ brightness, contrast })[name].stepUp(steps);
  adjust();
}

// CSS filters answer at once. For a deep image the server then makes the same change from all of its bits.
function adjust() {
  clearTimeout(toneTimer);
  const node = canvas.querySelector("img");
  if (!node) return;
  const isPlain = brightness.value === "1" && contrast.value === "1";
  const address = node.dataset.isFull ? shown.full_url : shown.url;
  const wanted = isPlain ? address : `${address}&brightness=${brightness.value}&contrast=${contrast.value}`;
  node.dataset.wanted = wanted;
  if (isPlain || !node.dataset.isToned) filter(node, address);
  if (!isPlain && !node.dataset.isShallow) toneTimer = setTimeout(tone, TONE_DELAY, node, wanted, address);
}

function filter(node, address) {
  if (node.getAttribute("src") !== address) node.src = address;
  delete node.dataset.isToned;
  const isPlain = node.dataset.wanted === address;
  node.style.filter = isPlain ? "" : `brightness(${brightness.value}) contrast(${contrast.value})`;
}

async function tone(node, wanted, address) {
  try {
    const reply = await fetch(wanted);
    await reply.blob(); // The image below then comes from the browser's cache.
    if (reply.status === 204) {
      node.dataset.isShallow = "true";
      return;
    }
    await element("img", { src: wanted }).decode();
    if (node.dataset.wanted !== wanted) return;
    node.src = wanted;
    node.style.filter = "";
    node.dataset.isToned = "true";
  } catch {
    if (node.dataset.wanted === wanted) filter(node, address); // The sliders also work offline.
  }
}

function fromMiddle({ clientX, clientY }) {
  const room = stage.getBoundingClientRect();
  return { x: clientX - room.left - room.width / 2, y: clientY - room.top - room.height / 2 };
}

const pointers = new Map();
stage.addEventListener("mousedown", (event) => event.preventDefault()); // the caret stays in the text
stage.addEventListener("pointerdown", (event) => {
  stage.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, fromMiddle(event));
});
stage.addEventListener("lostpointercapture", (event) => pointers.delete(event.pointerId));
stage.addEventListener("pointermove", (event) => {
  const [before, now] = [pointers.get(event.pointerId), fromMiddle(event)];
  if (!before) return;
  const other = [...pointers.values()].find((point) => point !== before);
  const distance = (point) => Math.hypot(point.x - other.x, point.y - other.y) || 1;
  if (other) zoomBy(distance(now) / distance(before), other);
  else panBy(now.x - before.x, now.y - before.y);
  pointers.set(event.pointerId, now);
});
stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoomBy(Math.exp(-event.deltaY / (event.deltaMode ? 15 : 400)), fromMiddle(event));
}, { passive: false });
stage.addEventListener("click", reveal);
stage.addEventListener("dblclick", (event) => (zoom === 1 ? zoomBy(3, fromMiddle(event)) : fit()));
brightness.addEventListener("input", adjust);
contrast.addEventListener("input", adjust);
new ResizeObserver(place).observe(stage);
