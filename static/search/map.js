// Draws the map's dots, and turns a dragged loop into a selection for the grid.
import { element } from "../site/dom.js";

const MAX_CORNERS = 120; // keeps a long loop quick to test
const SAMPLE = 18;
const REACH = 12; // pixels within which the pointer picks a dot

const data = document.querySelector("#points");
if (data) showMap(JSON.parse(data.textContent));

function showMap({ side, series, clusters }) {
  const [canvas, surface, peek, open, sample] = ["dots", "lasso", "peek", "open", "sample"].map((id) => document.getElementById(id));
  const dots = series.flatMap(({ id, x, y }, colour) => id.map((each, at) => ({ id: each, x: x[at], y: y[at], colour })));
  dots.sort((one, other) => one.id - other.id);
  const address = (kind, dot) => sample.dataset[kind].replace("/0/", `/${dot.id}/`);
  let corners = null;

  function draw() {
    const { width, height } = surface.getBoundingClientRect();
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = canvas.getContext("2d");
    const colours = [...document.querySelectorAll(".legend i")].map((key) => getComputedStyle(key).color);
    const radius = Math.max(1, Math.min(5, 120 / Math.sqrt(dots.length)));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.globalAlpha = 0.75;
    for (const dot of dots) {
      pen.fillStyle = colours[dot.colour];
      pen.beginPath();
      pen.arc((dot.x / side) * width, (dot.y / side) * height, radius, 0, 2 * Math.PI);
      pen.fill();
    }
  }

  function place(event) {
    const box = surface.getBoundingClientRect();
    const scaled = (share) => Math.round(Math.max(0, Math.min(side, share * side)));
    return [scaled((event.clientX - box.left) / box.width), scaled((event.clientY - box.top) / box.height)];
  }

  function dotAt(event) {
    const [x, y] = place(event);
    const distance = (dot) => Math.hypot(dot.x - x, dot.y - y);
    const nearest = dots.reduce((best, dot) => (distance(dot) < distance(best) ? dot : best));
    return distance(nearest) < (REACH * side) / surface.getBoundingClientRect().width ? nearest : null;
  }

  function showPeek(event) {
    const dot = dotAt(event);
    peek.hidden = !dot;
    if (!dot) return;
    if (peek.getAttribute("src") !== address("thumbnail", dot)) peek.src = address("thumbnail", dot);
    peek.style.left = `${event.offsetX + 14}px`;
    peek.style.top = `${event.offsetY - (dot.y > side / 2 ? 149 : -14)}px`;
  }

  function select(outline) {
    surface.firstElementChild.setAttribute("points", outline.join(" "));
    show(dots.filter((dot) => isInside(dot, outline)));
  }

  // A cluster is the dots that lie nearer to its name than to any other.
  function selectCluster(cluster) {
    const distance = (dot, { x, y }) => Math.hypot(dot.x - x, dot.y - y);
    surface.firstElementChild.removeAttribute("points");
    show(dots.filter((dot) => clusters.every((other) => distance(dot, cluster) <= distance(dot, other))));
  }

  function show(chosen) {
    const count = `${chosen.length.toLocaleString("en")} image${chosen.length === 1 ? "" : "s"}`;
    document.querySelector("#chosen").textContent = chosen.length ? count : "Nothing selected";
    open.hidden = !chosen.length;
    open.elements.images.value = chosen.map((dot) => dot.id).join(",");
    const picture = (dot) => element("img", { src: address("thumbnail", dot), alt: `Image ${dot.id}` });
    sample.replaceChildren(...thinned(chosen, SAMPLE).map((dot) => element("a", { href: address("page", dot) }, picture(dot))));
  }

  for (const cluster of clusters.filter(({ name }) => name)) {
    const label = element("button", { class: "cluster", type: "button", dir: "auto", onclick: () => selectCluster(cluster) }, cluster.name);
    label.style.left = `${(100 * cluster.x) / side}%`;
    label.style.top = `${(100 * cluster.y) / side}%`;
    peek.before(label);
  }
  document.querySelector("#show-names")?.addEventListener("change", ({ target }) => {
    for (const label of document.querySelectorAll(".cluster")) label.hidden = !target.checked;
  });

  surface.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    surface.setPointerCapture(event.pointerId);
    corners = [place(event)];
    peek.hidden = true;
  });
  surface.addEventListener("pointermove", (event) => {
    if (!corners) return showPeek(event);
    corners.push(place(event));
    surface.firstElementChild.setAttribute("points", corners.join(" "));
  });
  surface.addEventListener("pointerup", (event) => {
    if (!corners) return;
    const isClick = corners.every(([x, y]) => Math.hypot(x - corners[0][0], y - corners[0][1]) < 5);
    const clicked = isClick && dotAt(event);
    if (clicked) location.assign(address("page", clicked));
    else select(thinned(corners, MAX_CORNERS));
    corners = null;
  });
  surface.addEventListener("pointerleave", () => (peek.hidden = true));
  new ResizeObserver(draw).observe(canvas.parentElement);
}

const thinned = (items, most) => items.filter((_, at) => at % Math.ceil(items.length / most) === 0);

// By the even-odd rule.
function isInside({ x, y }, corners) {
  const crossings = corners.filter(([x1, y1], at) => {
    const [x2, y2] = corners[(at + 1) % corners.length];
    return y1 > y !== y2 > y && x < x1 + ((y - y1) * (x2 - x1)) / (y2 - y1);
  });
  return crossings.length % 2 === 1;
}
