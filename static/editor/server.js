// Requests to the server. Unreachable means "try again later"; Refused means that trying again will not help.
import { csrfToken } from "../site/dom.js";

const TIME_LIMIT_MS = 20_000;
const RETRY_STATUSES = [408, 429];

export class Unreachable extends Error {}

export class Refused extends Error {
  constructor(answer) {
    super(answer.detail ?? Object.values(answer).flat().join(" "));
    this.current = answer.current;
    this.isFailedCheck = Boolean(answer.failed_check);
  }
}

// `state` is "online", "offline" or "signed out". It sends "change" events.
// `userId` is who opened the page, and `signedIn` names someone else who has signed in since.
export const connection = Object.assign(new EventTarget(), { state: "online", userId: "", signedIn: "" });

function setState(state) {
  if (state === connection.state) return;
  connection.state = state;
  connection.dispatchEvent(new Event("change"));
}

export async function request(method, url, body) {
  let response, answer;
  try {
    response = await fetch(url, {
      method,
      headers: { "Content-Type": "application/json", "X-CSRFToken": csrfToken(), "X-Expected-User": connection.userId },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(TIME_LIMIT_MS),
      keepalive: method === "DELETE",
    });
    // A page from a proxy or a hotspot is not JSON, so it is never taken for "saved".
    answer = response.status === 204 ? {} : await response.json();
  } catch {
    setState("offline");
    throw new Unreachable();
  }
  connection.signedIn = answer.signed_in ?? "";
  const isSignedOut = response.status === 401 || response.status === 403;
  if (isSignedOut || response.status >= 500 || RETRY_STATUSES.includes(response.status)) {
    setState(isSignedOut ? "signed out" : "offline");
    throw new Unreachable();
  }
  setState("online");
  if (!response.ok) throw new Refused(answer);
  return answer;
}

export const claimUrl = (claim, action) => `/api/v1/claims/${claim.id}/${action ? `${action}/` : ""}`;

// For requests that can wait for the next try: the connection's state already tells the person.
export function unlessUnreachable(error) {
  if (!(error instanceof Unreachable)) throw error;
}
