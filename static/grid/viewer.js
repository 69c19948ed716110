// The grid's viewer, which shows one image large with its captions, and steps on through the pages.
import { afterClose, element } from "../site/dom.js";

const viewer = document.querySelector("#viewer");
const part = (name) => document.getElementById(`viewer-${name}`);
const links = [...document.querySelectorAll("[data-view]")];
const pageLink = (step) => document.querySelector(`.pager [rel=${step > 0 ? "next" : "prev"}]`);
const tickBox = () => links[current].parentElement.querySelector("[name=image]");
let current = 0;

function show(index) {
  const link = links[(current = index)];
  const name = link.querySelector("img").alt;
  // A new element, so that the last image never stands beside this one's captions, and a blurred one starts hidden.
  part("image").replaceWith(element("img", { id: "viewer-image", class: "photo", src: link.dataset.view, alt: name }));
  part("name").textContent = name;
  part("facts").textContent = link.parentElement.querySelector(".badge").textContent;
  part("open").href = link.href;
  for (const [button, step] of [["previous", -1], ["next", 1]]) {
    part(button).ariaDisabled = !links[index + step] && !pageLink(step);
  }
  if (tickBox()) part("selected").checked = tickBox().checked;
  if (!viewer.open) viewer.showModal();
  if (links[index + 1]) new Image().src = links[index + 1].dataset.view;
  showCaptions(link);
}

async function showCaptions(link) {
  const note = (text) => [element("li", { class: "muted" }, text)];
  part("captions").replaceChildren();
  let items;
  try {
    const { captions } = await (await fetch(link.dataset.details)).json();
    items = captions.length ? captions.map(({ text }) => element("li", { class: "text" }, text)) : note("No captions to show.");
  } catch {
    items = note("The captions did not load. Check the connection, or sign in again.");
  }
  if (link === links[current]) part("captions").replaceChildren(...items);
}

function move(step) {
  if (links[current + step]) return show(current + step);
  if (!pageLink(step)) return;
  if (document.querySelector("[name=image]:checked") && !confirm("Going to another page clears your selection. Go on?")) return;
  location.assign(`${pageLink(step).href}#${step > 0 ? "first" : "last"}`);
}

if (viewer) {
  document.addEventListener("click", (event) => {
    const index = links.indexOf(event.target.closest("a"));
    if (index < 0 || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    show(index);
  });
  const actions = {
    arrowright: () => move(1),
    arrowleft: () => move(-1),
    j: () => move(1),
    k: () => move(-1),
    o: () => part("open").click(),
    x: () => part("selected")?.click(),
    v: () => part("image").classList.toggle("revealed"),
  };
  document.addEventListener("keydown", (event) => {
    const action = viewer.open && !(event.ctrlKey || event.metaKey || event.altKey) && actions[event.key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    action();
  });
  // These buttons act on the press, because the site takes a quick second click for a slip.
  for (const [button, step] of [["previous", -1], ["next", 1]]) {
    part(button).addEventListener("pointerup", (event) => event.button === 0 && move(step));
    part(button).addEventListener("click", (event) => event.detail === 0 && move(step));
  }
  part("close").addEventListener("click", () => viewer.close());
  part("selected")?.addEventListener("change", () => tickBox().click());
  afterClose(viewer, () => links[current].focus());
  if (["#first", "#last"].includes(location.hash)) {
    show(location.hash === "#first" ? 0 : links.length - 1);
    history.replaceState(null, "", location.pathname + location.search);
  }
}
