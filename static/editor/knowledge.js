// What the knowledge store says about the image's labels. It is a help only, so a failed request shows nothing.
import { element } from "../site/dom.js";
import { request } from "./server.js";

const MAX_LABELS = 20;
const asked = new Map();
let current = null;

export async function showKnowledge(url, claim) {
  const box = document.getElementById("knowledge");
  const names = [...new Set(claim?.image.labels.map((label) => label.name))].sort().slice(0, MAX_LABELS);
  const query = new URLSearchParams(names.map((name) => ["label", name])).toString();
  current = query;
  box.replaceChildren();
  if (!query) return;
  if (!asked.has(query)) asked.set(query, request("GET", `${url}?${query}`).catch(() => asked.delete(query)));
  const { entries = [] } = await asked.get(query);
  if (current !== query) return;
  box.replaceChildren(...entries.map(({ label, sentences, source, licence }) =>
    element("section", {},
      element("h2", {}, "About ", element("bdi", {}, label)),
      element("p", { class: "text" }, sentences.join(" ")),
      element("p", { class: "muted small text" }, [source, licence].filter(Boolean).join(" · ")),
    ),
  ));
}
