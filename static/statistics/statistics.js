// Lays out the word cloud, and saves any figure as an SVG file that stands alone.
import { element, shape } from "../site/dom.js";

const FONT = "Helvetica, Arial, sans-serif";
const STYLES = ["fill", "fill-opacity", "stroke", "stroke-width", "font-size", "font-weight"];
const ON_PAPER = { "--text": "#1b2029", "--muted": "#444", "--line": "#ddd", "--series-0": "#2f66d8", "--series-1": "#d9701a", "--series-2": "#1d8f62", "--series-3": "#9a4bc9" };

// Each word goes to the first free place on a spiral from the middle, the commonest first.
function drawCloud(cloud, words) {
  const pen = element("canvas").getContext("2d");
  const placed = [];
  const overlap = (one, other) => Math.abs(one.x - other.x) < one.across + other.across && Math.abs(one.y - other.y) < one.up + other.up;
  for (const [rank, { word, uses, url }] of words.entries()) {
    const size = Math.round(11 + 55 * Math.sqrt(uses / words[0].uses));
    pen.font = `${size}px ${FONT}`;
    const box = { x: 0, y: 0, across: pen.measureText(word).width / 2 + 3, up: size * 0.52 };
    for (let turn = 0; placed.some((other) => overlap(box, other)); turn += 0.15) {
      [box.x, box.y] = [2.6 * turn * Math.cos(turn + rank), turn * Math.sin(turn + rank)];
    }
    placed.push(box);
    const text = { x: box.x, y: box.y + size * 0.3, class: `series-${rank % 4}`, "font-size": size, "font-family": FONT, "text-anchor": "middle" };
    cloud.append(shape("a", { href: url, "aria-label": word }, shape("title", {}, `Uses: ${uses}`), shape("text", text, word)));
  }
  const across = Math.max(300, ...placed.map((box) => Math.abs(box.x) + box.across));
  const up = Math.max(...placed.map((box) => Math.abs(box.y) + box.up));
  cloud.setAttribute("viewBox", `${-across} ${-up} ${2 * across} ${2 * up}`);
}

function standalone(section) {
  for (const [name, colour] of Object.entries(ON_PAPER)) section.style.setProperty(name, colour);
  const figure = section.querySelector("svg");
  const copy = figure.cloneNode(true);
  const copies = copy.querySelectorAll("*");
  figure.querySelectorAll("*").forEach((part, at) => {
    const style = getComputedStyle(part);
    for (const name of STYLES) copies[at].setAttribute(name, style.getPropertyValue(name).replace(/currentcolor/i, style.color));
  });
  for (const link of copy.querySelectorAll("a")) link.replaceWith(...link.querySelectorAll(":scope > :not(title)"));
  const { x, y, width, height } = figure.viewBox.baseVal;
  const keys = [...section.querySelectorAll(".legend i")].map((key, at) =>
    shape("text", { x: 58 + 110 * at, y: height + 18, "font-size": 12, fill: getComputedStyle(key).color }, `■ ${key.parentElement.textContent}`));
  copy.append(...keys);
  copy.setAttribute("viewBox", [x, y, width, height + (keys.length && 26)].join(" "));
  copy.setAttribute("font-family", FONT);
  for (const name of Object.keys(ON_PAPER)) section.style.removeProperty(name);
  return new XMLSerializer().serializeToString(copy);
}

const words = document.querySelector("#cloud-words");
if (words) drawCloud(document.querySelector(".cloud"), JSON.parse(words.textContent));

for (const button of document.querySelectorAll("[data-svg]")) {
  button.addEventListener("click", () => {
    const href = URL.createObjectURL(new Blob([standalone(button.closest("section"))], { type: "image/svg+xml" }));
    element("a", { href, download: `${button.dataset.svg}.svg` }).click();
  });
}
