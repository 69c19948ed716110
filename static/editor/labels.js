// The image's labels, beside the box. Pressing one types its name.
import { element } from "../site/dom.js";

/**
 * @param {{ name: string }[]} labels one for each box
 * @param {Record<string, string>} spellings how captions write each class
 * @param {HTMLTextAreaElement} box
 */
export function showLabels(labels, spellings, box) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const { name } of labels) {
    const spelled = Object.hasOwn(spellings, name) ? spellings[name] : name;
    counts.set(spelled, (counts.get(spelled) ?? 0) + 1);
  }
  const buttons = [...counts].map(([name, count]) => {
    const onclick = () => {
      box.focus();
      const needsSpace = /\S$/.test(box.value.slice(0, box.selectionStart));
      document.execCommand("insertText", false, needsSpace ? ` ${name}` : name);
    };
    const attributes = { class: "btn small", title: "Type this name", onclick };
    return element("button", attributes, element("bdi", {}, name), count > 1 && ` × ${count}`);
  });
  const row = /** @type {HTMLElement} */ (document.getElementById("labels"));
  row.replaceChildren(element("span", { class: "muted" }, "Labels:"), ...buttons);
  row.hidden = !buttons.length;
}
