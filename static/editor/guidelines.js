// Tells someone who has the editor open that the guidelines have changed. Opening it again shows them first.
const CHECK_MS = 10_000;
const notice = /** @type {HTMLElement} */ (document.getElementById("new-guidelines"));

async function check() {
  if (document.hidden) return;
  try {
    const reply = await fetch(notice.dataset.url ?? "");
    if (reply.ok) notice.hidden = !(await reply.json()).is_unread;
  } catch {
    // The editor itself says when the server is out of reach.
  }
}

setInterval(check, CHECK_MS);
document.addEventListener("visibilitychange", check);
