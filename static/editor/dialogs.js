// The editor's dialogs: help, skip or flag, my last captions, and the tray.
import { element } from "../site/dom.js";
import { keyList } from "./keys.js";
import { connection } from "./server.js";

const byId = (id) => document.getElementById(id);
const thumbnail = (claim) => element("img", { class: "thumb", src: claim.image.url, alt: "" });
const button = (label, onclick) => element("button", { class: "btn small", onclick }, label);

for (const closer of document.querySelectorAll("[data-close]")) {
  closer.addEventListener("click", () => closer.closest("dialog").close());
}

export function showHelp() {
  byId("key-list").replaceChildren(...keyList());
  byId("help").showModal();
}

export function askReason(flag, claim, onReason) {
  const [dialog, reason] = [byId("pass"), byId("reason")];
  byId("pass-title").textContent = byId("pass-confirm").textContent = flag ? "Flag this image" : "Skip this image";
  byId("pass-help").textContent = flag
    ? "Nobody gets it until a reviewer has looked."
    : "Optional. Others can still caption it; you will not get it again.";
  if (!flag && claim.caption) {
    byId("pass-title").textContent = byId("pass-confirm").textContent = "Skip, and delete my caption";
    byId("pass-help").textContent = "Skipping deletes your returned caption, so that someone else can take its slot.";
  }
  Object.assign(reason, { value: "", required: flag });
  reason.form.onsubmit = (event) => {
    event.preventDefault();
    dialog.close();
    onReason(reason.value);
  };
  dialog.showModal();
}

export function askWords(onWords) {
  const [dialog, words] = [byId("steering"), byId("steer-words")];
  words.value = "";
  words.form.onsubmit = (event) => {
    event.preventDefault();
    dialog.close();
    onWords(words.value);
  };
  dialog.showModal();
}

export function showWithdrawn({ reason, hasText }) {
  byId("withdrawn-reason").textContent = hasText ? `${reason} Your text is kept in the tray.` : reason;
  for (const dialog of document.querySelectorAll("#pass, #steering")) dialog.close();
  byId("withdrawn").showModal();
}

export function showFailedCheck({ claim, body, reason }) {
  byId("check-shown").replaceChildren(thumbnail(claim), element("bdi", { class: "grow" }, body.text));
  byId("check-reason").textContent = reason;
  byId("failed-check").showModal();
}

// It opens before its list has come, or the Enter that was meant for the list would submit the caption.
export async function showRecent(getClaims, onChoose) {
  byId("recent-list").replaceChildren("Loading…");
  byId("recent").showModal();
  const claims = await getClaims();
  const choose = (claim) => {
    byId("recent").close();
    onChoose(claim);
  };
  const choices = claims.map((claim) =>
    element("button", { class: "choice", onclick: () => choose(claim) }, thumbnail(claim), element("bdi", {}, claim.caption.text)),
  );
  const none = connection.state === "online" ? "You have submitted none here yet." : "They need the server, which is out of reach.";
  byId("recent-list").replaceChildren(...(choices.length ? choices : [none]));
  if (document.activeElement === byId("recent-title")) choices[0]?.focus();
}

byId("recent").addEventListener("keydown", ({ key, target }) => {
  if (key === "ArrowDown") target.nextElementSibling?.focus();
  if (key === "ArrowUp") target.previousElementSibling?.focus();
});

export function showTray(entries, { edit, sendAnyway, keepMine, discard }) {
  const act = (action, entry) => () => {
    byId("tray").close();
    action(entry);
  };
  const items = entries.map((entry) => {
    const { reason, current, isWithdrawn } = entry.refusal;
    const isText = entry.action !== "skip";
    return element("li", { class: "stack tight" },
      element("div", { class: "row" }, !isWithdrawn && thumbnail(entry.claim), element("p", { class: "grow text-warn" }, reason)),
      current && element("p", {}, element("strong", {}, "Saved: "), element("bdi", {}, current)),
      element("p", {}, element("strong", {}, "Yours: "), element("bdi", {}, entry.body.text ?? entry.body.reason)),
      element("div", { class: "row" },
        isText && (isWithdrawn ? button("Send anyway", act(sendAnyway, entry)) : button("Edit", act(edit, entry))),
        current && button("Keep mine", act(keepMine, entry)),
        button(current ? "Keep the saved one" : "Discard", act(discard, entry)),
      ),
    );
  });
  byId("tray-list").replaceChildren(...(items.length ? items : [element("li", {}, "The server has refused nothing.")]));
  byId("tray").showModal();
}
