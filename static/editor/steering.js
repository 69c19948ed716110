// New suggestions from a few words. A worker makes them, so the page asks until they are there.
import { request } from "./server.js";

const POLL_MS = 100;
const PATIENCE_MS = 60_000;
const WARM_MS = 60_000;
let warmedAt = 0;

export async function steer(url, claim, text) {
  let job = await request("POST", url, { claim: claim.id, text });
  for (const began = Date.now(); ["queued", "running"].includes(job.status); ) {
    if (Date.now() - began > PATIENCE_MS) throw new Error("The worker has not answered. Try again in a while.");
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    job = await request("GET", `/api/v1/jobs/${job.id}/`);
  }
  if (job.status !== "done") throw new Error(job.error);
  return job.result.suggestions;
}

// Has the worker load its models while the person is still typing. If that fails, steering will say why.
export function warmUp(url, claim) {
  if (Date.now() - warmedAt < WARM_MS) return;
  warmedAt = Date.now();
  request("POST", url, { claim: claim.id, text: "" }).catch(() => {});
}
