// Strings become text nodes, so nothing that a person wrote is ever parsed as markup.
function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export function element(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

export function shape(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function csrfToken() {
  return document.cookie.match(/(?:^|; )moco_csrf=([^;]+)/)?.[1] ?? "";
}

export const isDialogOpen = () => Boolean(document.querySelector("dialog[open]"));

// Calls back as soon as a dialog has closed. Its "close" event waits for the next frame, and a key can come first.
export function afterClose(dialog, callback) {
  new MutationObserver(() => dialog.open || callback()).observe(dialog, { attributeFilter: ["open"] });
}
