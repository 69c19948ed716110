// Draws every <div class="chart" data-chart="JSON">. docs/architecture.md gives the JSON's form.
import { element, shape } from "./dom.js";

const MARGIN = { top: 10, right: 14, bottom: 42, left: 58 };
const LETTER_WIDTH = 6.6;
const notation = (value) => (value && Math.abs(value) < 1e-4 ? "scientific" : "standard");
const format = (value) => value.toLocaleString("en", { notation: notation(value), maximumSignificantDigits: Math.abs(value) < 1000 ? 3 : 9 });
const colour = (index) => `series-${index % 6}`;

export function drawCharts() {
  for (const holder of document.querySelectorAll("[data-chart]")) {
    const chart = JSON.parse(holder.dataset.chart);
    const width = holder.clientWidth || 600;
    const [height, parts] = (chart.type === "bar" ? bars : plot)(chart, width);
    const linked = chart.series.some((series) => series.points.some((point) => point.url));
    const frame = { viewBox: `0 0 ${width} ${height}`, role: linked ? "group" : "img", "aria-label": chart.title };
    const keys = chart.series.map(({ name }, index) => element("span", {}, element("i", { class: colour(index) }), name));
    holder.replaceChildren(shape("svg", frame, parts), keys.length > 1 ? element("div", { class: "legend" }, keys) : "");
  }
}

function scale(values, start, end) {
  let low = values.reduce((least, value) => Math.min(least, value), values[0] ?? 0);
  let high = values.reduce((most, value) => Math.max(most, value), values[0] ?? 1);
  if (low === high) high = low + (Number.isInteger(low) ? 1 : Math.abs(low) / 10);
  const rough = Math.max((high - low) / 5, values.every(Number.isInteger) ? 1 : 0);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= rough);
  [low, high] = [Math.floor(low / step) * step, Math.ceil(high / step) * step];
  const place = (value) => start + ((value - low) / (high - low)) * (end - start);
  place.ticks = Array.from({ length: Math.round((high - low) / step) + 1 }, (_, index) => low + index * step);
  return place;
}

const extents = (points) => points.flatMap(({ y, low, high }) => [y, low ?? y, high ?? y]);
const label = (x, y, text, anchor = "middle") => shape("text", { x, y, "text-anchor": anchor }, text);

function described(mark, point, series) {
  const place = typeof point.x === "number" ? format(point.x) : point.x;
  const text = point.label ?? `${series.name ?? ""} ${place}: ${format(point.y)}`.trim();
  mark.append(shape("title", {}, text));
  return point.url ? shape("a", { href: point.url, "aria-label": text }, mark) : mark;
}

// Bars lie on their side, so that long names fit.
function bars(chart, width) {
  const points = chart.series.flatMap((series) => series.points);
  const names = [...new Set(points.map((point) => String(point.x)))];
  const left = Math.min(width * 0.45, 12 + LETTER_WIDTH * Math.max(2, ...names.map((name) => name.length)));
  const fits = Math.floor((left - 11) / LETTER_WIDTH);
  const thickness = chart.series.length > 1 ? 11 : 16;
  const band = thickness * chart.series.length + 7;
  const bottom = MARGIN.top + band * names.length;
  const x = scale([0, ...extents(points)], left, width - MARGIN.right);
  const parts = x.ticks.flatMap((tick) => [
    shape("line", { class: "rule", x1: x(tick), x2: x(tick), y1: MARGIN.top, y2: bottom }),
    label(x(tick), bottom + 16, format(tick)),
  ]);
  names.forEach((name, row) => {
    const shown = name.length > fits ? `${name.slice(0, fits - 1)}…` : name;
    parts.push(label(left - 8, MARGIN.top + band * (row + 0.5) + 4, shown, "end"));
  });
  chart.series.forEach((series, index) => {
    for (const point of series.points) {
      const y = MARGIN.top + band * names.indexOf(String(point.x)) + 3.5 + thickness * index;
      const box = { x: Math.min(x(0), x(point.y)), y, width: Math.abs(x(point.y) - x(0)), height: thickness - 1, rx: 2 };
      parts.push(described(shape("rect", { class: `mark ${colour(index)}`, ...box }), point, series));
      if (point.low == null) continue;
      const middle = y + thickness / 2;
      parts.push(shape("line", { class: "whisker", x1: x(point.low), x2: x(point.high), y1: middle, y2: middle }));
    }
  });
  parts.push(label((left + width) / 2, bottom + 36, chart.y));
  return [bottom + MARGIN.bottom, parts];
}

// Lines, scatter plots and columns. The x values are numbers, or names that keep their order.
function plot(chart, width) {
  const height = chart.height ?? 260;
  const [left, right, bottom] = [MARGIN.left, width - MARGIN.right, height - MARGIN.bottom];
  const points = chart.series.flatMap((series) => series.points);
  const isColumns = chart.type === "column";
  const origin = isColumns || points[0]?.radius ? [0] : [];
  const y = scale([...origin, ...extents(points)], bottom, MARGIN.top);
  const names = [...new Set(points.map((point) => point.x))];
  const band = (right - left) / Math.max(names.length, 1);
  let x;
  if (isColumns || typeof names[0] === "string") {
    x = (name) => left + band * (names.indexOf(name) + 0.5);
    const room = 14 + LETTER_WIDTH * Math.max(...names.map((name) => String(name).length));
    x.ticks = names.filter((_, index) => index % Math.ceil(room / band) === 0);
  } else x = scale([...origin, ...names], left, right);
  const parts = [
    ...y.ticks.flatMap((tick) => [
      shape("line", { class: "rule", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      label(left - 8, y(tick) + 4, format(tick), "end"),
    ]),
    ...x.ticks.map((tick) => label(x(tick), bottom + 17, typeof tick === "number" ? format(tick) : tick)),
    label((left + right) / 2, height - 4, chart.x),
    shape("text", { transform: `translate(11 ${bottom / 2}) rotate(-90)`, "text-anchor": "middle" }, chart.y),
  ];
  chart.series.forEach((series, index) => {
    const mark = `mark ${colour(index)}`;
    if (chart.type === "line") {
      const path = series.points.map((point) => `${x(point.x)},${y(point.y)}`).join(" ");
      parts.push(shape("polyline", { class: `line ${colour(index)}`, points: path }));
      if (series.points.length > 40) return;
    }
    const thickness = Math.min(48, band * 0.8) / chart.series.length;
    for (const point of series.points) {
      const middle = x(point.x) + (isColumns ? thickness * (index + 0.5 - chart.series.length / 2) : 0);
      const column = { x: middle - thickness / 2, width: thickness, y: Math.min(y(0), y(point.y)), height: Math.abs(y(0) - y(point.y)) };
      const dot = { cx: middle, cy: y(point.y), r: point.radius ?? 3, "fill-opacity": chart.type === "scatter" ? 0.6 : 1 };
      parts.push(described(shape(isColumns ? "rect" : "circle", { class: mark, ...(isColumns ? column : dot) }), point, series));
      if (point.low != null) parts.push(shape("line", { class: "whisker", x1: middle, x2: middle, y1: y(point.low), y2: y(point.high) }));
    }
  });
  return [height, parts];
}
