// The ingest form, and polling for the progress of running ingests.

import { enqueueAction } from "./actions.js";
import { readFormValues, sendRequest } from "./api.js";
import { refreshPage } from "./refresh.js";
import { showToast } from "./toast.js";

const POLL_INTERVAL_MILLISECONDS = 1500;

const form = document.getElementById("new-ingest");
// Browsers would restore that value after a reload or Back.
form?.elements.public.setAttribute("autocomplete", "off");
form?.addEventListener("submit", (event) => {
  event.preventDefault();
  enqueueAction(form, startIngest);
});

async function startIngest() {
  const { sources, ...options } = readFormValues(form);
  const [file] = form.elements.file.files;
  if (!sources && !file) throw new Error("Paste a URL, or choose a file.");
  if (sources) {
    const lines = sources.split(/\s*\n\s*|\s+(?=https?:)/);
    await sendRequest("POST /api/ingests", { sources: lines, ...options });
    form.elements.sources.value = "";
  }
  if (file) {
    const upload = new FormData();
    upload.set("file", file);
    upload.set("options", JSON.stringify(options));
    await sendRequest("POST /api/ingests/upload", upload).finally(refreshPage);
    form.elements.file.value = "";
  }
  // The options are collapsed, so a leftover "Public" would publish the next ingest unnoticed.
  if (form.elements.public.value === "true") form.elements.public.value = "";
  await refreshPage();
  showToast("The ingest has started.");
}

async function pollIngests() {
  if (!document.hidden && document.querySelector("[data-running]")) {
    // Keep polling after an error: a restarted server resumes its ingests.
    await refreshPage().catch(() => {});
    if (!document.querySelector("[data-running]")) showToast("No ingest is running now.");
  }
  setTimeout(pollIngests, POLL_INTERVAL_MILLISECONDS);
}

setTimeout(pollIngests, POLL_INTERVAL_MILLISECONDS);
