// Sends the chosen files in batches, then submits the form, which starts the preview.

const BATCH_FILES = 100;
const BATCH_BYTES = 32_000_000;

const form = document.getElementById("upload");
const [choosers, bar, status, resume] = ["choosers", "sent", "status", "resume"].map((id) =>
  document.getElementById(id),
);
let batches = [];
let total = 0;
let sentFiles = 0;
let sentBytes = 0;

const bytesOf = (items) => items.reduce((sum, { file }) => sum + file.size + 1, 0);
const warnOfLeaving = (event) => event.preventDefault();

function start(chosen) {
  if (batches.length) return;
  const items = chosen.filter(({ name }) => !name.split("/").some((part) => part.startsWith(".")));
  if (!items.length) {
    status.textContent = "There are no files in what you chose.";
    return;
  }
  for (const item of items) {
    const last = batches.at(-1);
    if (last && last.length < BATCH_FILES && bytesOf(last) + item.file.size < BATCH_BYTES) last.push(item);
    else batches.push([item]);
  }
  total = items.length;
  bar.max = bytesOf(items);
  bar.hidden = false;
  choosers.hidden = true;
  addEventListener("beforeunload", warnOfLeaving);
  sendAll();
}

async function sendAll() {
  resume.hidden = true;
  while (batches.length) {
    status.textContent = `Uploading: ${sentFiles.toLocaleString()} of ${total.toLocaleString()} files`;
    try {
      await send(batches[0]);
    } catch (error) {
      status.textContent = `The upload stopped at ${batches[0][0].name}: ${error.message} What was sent is kept.`;
      resume.hidden = false;
      return;
    }
    const batch = batches.shift();
    sentFiles += batch.length;
    sentBytes += bytesOf(batch);
  }
  removeEventListener("beforeunload", warnOfLeaving);
  form.submit();
}

// XMLHttpRequest, because fetch does not report an upload's progress.
function send(batch) {
  const body = new FormData();
  body.append("csrfmiddlewaretoken", form.elements.csrfmiddlewaretoken.value);
  for (const { name, file } of batch) {
    body.append("names", name);
    body.append("files", file, "file");
  }
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", form.dataset.url);
    request.responseType = "json";
    request.upload.onprogress = ({ loaded }) => (bar.value = sentBytes + Math.min(loaded, bytesOf(batch)));
    request.onerror = () => reject(new Error("the server cannot be reached, or a file cannot be read."));
    request.onload = () => {
      if (request.response?.received) resolve();
      else if (request.status === 413) reject(new Error("the server’s proxy refuses a file this large."));
      else if (request.status === 507) reject(new Error("the server’s disk is full. Free some space and go on."));
      else if (request.status === 200) reject(new Error("you are signed out. Sign in on another tab."));
      else reject(new Error(request.response?.detail ?? `the server answered with error ${request.status}.`));
    };
    request.send(body);
  });
}

async function* filesIn(entry) {
  if (entry.isFile) {
    yield { name: entry.fullPath.slice(1), file: await new Promise((ok, fail) => entry.file(ok, fail)) };
    return;
  }
  const reader = entry.createReader();
  // A folder gives its children a hundred at a time.
  for (;;) {
    const children = await new Promise((ok, fail) => reader.readEntries(ok, fail));
    if (!children.length) return;
    for (const child of children) yield* filesIn(child);
  }
}

for (const input of choosers.querySelectorAll("input")) {
  input.addEventListener("change", () =>
    start([...input.files].map((file) => ({ name: file.webkitRelativePath || file.name, file }))),
  );
}
resume.addEventListener("click", sendAll);
// Back from the preview can bring the page back as it was left, in the middle of an upload that is over.
addEventListener("pageshow", ({ persisted }) => persisted && total && location.reload());
form.addEventListener("dragover", (event) => {
  event.preventDefault();
  form.classList.add("over");
});
form.addEventListener("dragleave", () => form.classList.remove("over"));
form.addEventListener("drop", async (event) => {
  event.preventDefault();
  form.classList.remove("over");
  const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  const items = [];
  status.textContent = "Listing the files";
  try {
    for (const entry of entries) for await (const item of filesIn(entry)) items.push(item);
    start(items);
  } catch (error) {
    status.textContent = `The browser cannot read what you dropped: ${error.message}`;
  }
});
