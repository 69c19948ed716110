// Ties the editor together: what each action does, and keeping in step with the server.
import { afterClose, isDialogOpen } from "../site/dom.js";
import * as dialogs from "./dialogs.js";
import "./double_presses.js";
import { actionFor, isComposing } from "./keys.js";
import { Outbox } from "./outbox.js";
import { dropSentence } from "./paragraphs.js";
import { answerFor, Queue } from "./queue.js";
import { Readiness } from "./readiness.js";
import { claimUrl, connection, Refused, request, unlessUnreachable } from "./server.js";
import { steer, warmUp } from "./steering.js";
import { Store } from "./store.js";
import { sendUnsent } from "./unsent.js";
import * as viewer from "./viewer.js";
import { Writing } from "./writing.js";

const SYNC_MS = 2000;
const byId = (id) => document.getElementById(id);
const config = JSON.parse(byId("config").textContent);
connection.userId = config.userId;

// The newest tab takes over, and reads from storage whatever the older one left there.
const tabs = new Store(`${config.storageKey}:tab`);
tabs.set("newest", Math.random());
let isRetired = false;

const outbox = new Outbox(config.storageKey);
const queue = new Queue(config, outbox);
const readiness = new Readiness();
const writing = new Writing(config, (task) => {
  queue.saveDraft(task);
  readiness.touch();
  showStatus();
});
const submitted = new Map(); // by claim id, for going back to while offline

function showTask() {
  const task = queue.current;
  if (task !== writing.task) {
    viewer.show(task?.claim.image, config.blur);
    writing.show(task);
    readiness.show(task);
    byId("image-name").textContent = task?.claim.image.name ?? "";
  }
  viewer.preload(queue.tasks.map(({ claim }) => claim.image));
  showStatus();
}

function showStatus() {
  const [waiting, refused] = [outbox.waiting.length, outbox.refused.length];
  const kept = waiting ? `: ${waiting} kept on this device` : "";
  let [label, tone] = waiting ? ["Saving…", "info"] : refused ? ["Not all saved", "warn"] : ["Saved", "ok"];
  if (connection.state === "offline") [label, tone] = [`Offline${kept}`, "warn"];
  if (connection.state === "signed out") [label, tone] = [`Signed out${kept}`, "bad"];
  if (connection.signedIn) [label, tone] = [`${connection.signedIn} has signed in instead${kept}`, "bad"];
  if (isStorageFailing()) [label, tone] = [`${label}. This browser keeps nothing: do not close the tab`, "bad"];
  if (byId("status").textContent !== label) Object.assign(byId("status"), { textContent: label, className: `badge ${tone}` });
  byId("sign-in").hidden = connection.state !== "signed out";
  Object.assign(byId("open-tray"), { hidden: !refused, textContent: `${refused} refused` });
  byId("tally").textContent = submitted.size ? `${submitted.size} done` : "";
  byId("cover").hidden = Boolean(queue.current);
  byId("cover-text").textContent =
    connection.state === "online" ? queue.reason || "Getting the next image…" : "The next image comes when the server is back in reach.";
}

const isStorageFailing = () => tabs.isFailing || outbox.store.isFailing || queue.drafts.isFailing;

let syncing = false;
async function sync() {
  if (syncing || isRetired) return;
  syncing = true;
  try {
    do {
      await outbox.send();
      if (!outbox.waiting.length) await queue.refresh();
    } while (outbox.waiting.length && connection.state === "online");
  } catch (error) {
    if (error instanceof Refused) queue.reason = error.message;
    else unlessUnreachable(error);
  } finally {
    syncing = false;
    showTask();
  }
}

function answer(task, action, body) {
  outbox.add(action, task.claim, body);
  queue.reason = byId("toast").textContent = "";
  queue.finish(task);
  sync();
}

function submit(task) {
  const text = task.text.trim();
  const problem = text ? writing.checks.find((each) => each.blocking)?.message : "Write a caption first, or skip the image.";
  if (readiness.obstacle || problem) return (byId("toast").textContent = readiness.obstacle || problem);
  writing.countTime();
  submitted.delete(task.claim.id);
  submitted.set(task.claim.id, { ...task.claim, caption: { text } });
  answer(task, ...answerFor(task));
}

function pass(task, flag) {
  if (!task.previous) return dialogs.askReason(flag, task.claim, (reason) => answer(task, "skip", { reason, flag }));
  if (flag) byId("toast").textContent = "You have captioned this image, so it cannot be flagged here.";
  else queue.finish(task);
}

function askToSteer(task) {
  if (task.claim.blind) return;
  warmUp(config.steerUrl, task.claim);
  dialogs.askWords((words) => steerFrom(task, words));
}

async function steerFrom(task, words) {
  const say = (message) => task === queue.current && (byId("toast").textContent = message);
  say("Finding suggestions for your words…");
  try {
    const suggestions = await steer(config.steerUrl, task.claim, words);
    say(suggestions.length ? "" : "Nothing new came of those words.");
    if (suggestions.length && task === queue.current) writing.offer(suggestions);
  } catch (error) {
    say(error.message || "Steering needs the server, which is out of reach.");
  }
}

async function recentClaims() {
  const isUnsent = (claim) => outbox.waiting.some((entry) => entry.claim.id === claim.id);
  const local = [...submitted.values()].reverse();
  const unsent = local.filter(isUnsent);
  const isOnline = connection.state === "online";
  const stored = isOnline && (await request("GET", `${config.claimsUrl}?state=submitted`).catch(unlessUnreachable));
  if (!stored) return local.slice(0, 10);
  return [...unsent, ...stored.filter((claim) => !unsent.some((other) => other.id === claim.id))];
}

function amend(claim) {
  const begun = queue.tasks.find((task) => task.claim.id === claim.id);
  queue.putFirst(begun ?? { claim, text: claim.caption.text, previous: claim.caption.text, startedFrom: "", seconds: 0 });
}

const trayActions = {
  edit(entry) {
    const { text, previous, started_from: startedFrom = "", seconds = 0 } = entry.body;
    const task = { claim: entry.claim, text, previous: entry.refusal.current ?? previous, startedFrom, seconds };
    queue.saveDraft(task);
    outbox.remove(entry);
    queue.putFirst(task);
  },
  sendAnyway(entry) {
    outbox.add(entry.action, entry.claim, entry.body);
    outbox.remove(entry);
    sync();
  },
  keepMine(entry) {
    outbox.add("amend", entry.claim, { text: entry.body.text, previous: entry.refusal.current });
    outbox.remove(entry);
    sync();
  },
  discard(entry) {
    outbox.remove(entry);
    request("DELETE", claimUrl(entry.claim)).catch(() => {}); // if this fails, the claim runs out by itself
  },
};

const onTask = (action) => (...details) => queue.current && action(queue.current, ...details);
const actions = {
  submit: onTask(submit),
  skip: onTask((task) => pass(task, false)),
  flag: onTask((task) => pass(task, true)),
  take: onTask((_, index) => writing.take(index)),
  clear: onTask(() => writing.replace("")),
  steer: onTask(askToSteer),
  dropSentence: onTask(() => dropSentence(writing.box)),
  fix: () => writing.fix(),
  recent: () => dialogs.showRecent(recentClaims, amend),
  tray: () => dialogs.showTray(outbox.refused, trayActions),
  help: dialogs.showHelp,
  zoomIn: () => viewer.zoomBy(1.5),
  zoomOut: () => viewer.zoomBy(1 / 1.5),
  fit: viewer.fit,
  pan: viewer.panBy,
  nudge: viewer.nudge,
  boxes: viewer.toggleBoxes,
  reveal: viewer.reveal,
  nothing() {},
};

document.addEventListener("keydown", (event) => {
  if (isComposing(event) || event.defaultPrevented || isDialogOpen()) return;
  const [name, ...details] = actionFor(event, { inText: event.target === writing.box, hasTyped: writing.hasTyped }) ?? [];
  if (!name) return;
  event.preventDefault();
  actions[name](...details);
  writing.focus();
});

document.addEventListener("click", ({ target, detail: clicks }) => {
  const name = target.closest("[data-action]")?.dataset.action;
  const isRepeat = clicks > 1 && ["submit", "skip", "flag"].includes(name); // It would hit the next image.
  if (name && !isRepeat) actions[name]();
  if (name && clicks) writing.focus();
});

for (const dialog of document.querySelectorAll("dialog")) {
  afterClose(dialog, () => (isRetired ? byId("elsewhere").showModal() : writing.takeFocusBack()));
}
// The next image came up behind these, so it has not been looked at yet.
for (const id of ["withdrawn", "failed-check"]) afterClose(byId(id), () => readiness.show(queue.current));
byId("leave").addEventListener("click", () => queue.giveBackUnedited());
outbox.addEventListener("change", showStatus);
outbox.addEventListener("late", () => (byId("toast").textContent = "That slot had gone. Your caption is kept for a reviewer."));
outbox.addEventListener("failedCheck", ({ detail }) => {
  submitted.delete(detail.claim.id);
  showStatus();
  dialogs.showFailedCheck(detail);
});
queue.addEventListener("change", showTask);
queue.addEventListener("withdrawn", ({ detail }) => dialogs.showWithdrawn(detail));
queue.addEventListener("suggestions", () => writing.showLateSuggestions());
connection.addEventListener("change", () => {
  if (connection.state !== "online") queue.resumeAgain();
  showStatus();
});
window.addEventListener("online", sync);
window.addEventListener("pageshow", ({ persisted }) => persisted && location.reload()); // its memory is out of date
window.addEventListener("storage", ({ key }) => {
  if (key !== `${tabs.prefix}newest`) return;
  isRetired = true;
  byId("elsewhere").showModal();
});
window.addEventListener("beforeunload", (event) => {
  if (isStorageFailing() && (outbox.store.records.size || queue.drafts.records.size)) event.preventDefault();
});

showTask();
sync();
setInterval(sync, SYNC_MS);
if (!isStorageFailing()) sendUnsent(config.userId, (notice) => byId("reference").prepend(notice), config.storageKey);
