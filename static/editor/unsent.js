// Sends the captions that an editor left in this browser, from whichever page is opened next.
import { element } from "../site/dom.js";
import { Outbox } from "./outbox.js";
import { connection, request, unlessUnreachable } from "./server.js";

/** @typedef {{ storageKey: string, name: string, url: string }} Editor */

/**
 * @param {string} userId
 * @param {(notice: HTMLElement) => void} show
 * @param {string} [ownKey] the storage key of the editor on this page, which sends for itself
 */
export async function sendUnsent(userId, show, ownKey) {
  const isUnsent = (/** @type {string} */ key) =>
    key.includes(`:${userId}:outbox:`) &&
    !key.startsWith(`${ownKey}:`) &&
    !JSON.parse(localStorage[key]).refusal;
  if (!Object.keys(localStorage).some(isUnsent)) return;
  connection.userId = userId;
  // Only the server knows which keys belong to its own datasets, and not to an earlier database's.
  /** @type {{ editors: Editor[] } | undefined} */
  const answer = await request("GET", "/editors/", undefined).catch(unlessUnreachable);
  for (const editor of answer?.editors ?? []) {
    if (editor.storageKey !== ownKey) await send(editor, show);
  }
}

/**
 * @param {Editor} editor
 * @param {(notice: HTMLElement) => void} show
 */
async function send({ storageKey, name, url }, show) {
  const outbox = new Outbox(storageKey);
  if (!outbox.waiting.length) return;
  const say = (/** @type {string} */ tone, /** @type {(string | HTMLElement)[]} */ ...words) =>
    show(element("p", { class: `notice ${tone}`, role: "status" }, ...words));
  outbox.addEventListener("failedCheck", (event) =>
    say("warn", /** @type {CustomEvent} */ (event).detail.reason),
  );
  await outbox.send();
  if (outbox.waiting.length || outbox.refused.length) {
    say(
      "warn",
      `Some of your work in ${name} is not saved yet. `,
      element("a", { href: url }, "Open the editor"),
    );
  } else {
    say("ok", `Your work in ${name}, which this browser had kept, has now been sent.`);
  }
}
