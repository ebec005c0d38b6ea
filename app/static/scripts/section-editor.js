// Offer the lines of the page that is selected as a section's first or last.

import { sendRequest } from "./api.js";
import { showToast } from "./toast.js";

async function loadLines(pageField) {
  const lineField = document.getElementById(pageField.dataset.lineField);
  const page = pageField.value;
  const path = `${pageField.closest("[data-pages]").dataset.pages}/${page}/text`;
  const { lines } = await sendRequest(`GET ${path}`);
  if (pageField.value !== page) return;
  const selectedId = lineField.value;
  const options = lines.map(({ id, text }, index) => new Option(`${index + 1}. ${text.slice(0, 60)}`, id));
  lineField.replaceChildren(lineField.options[0], ...options);
  lineField.value = lines.some(({ id }) => `${id}` === selectedId) ? selectedId : "";
}

function updateLineField(pageField) {
  if (pageField.value) loadLines(pageField).catch((error) => showToast(error.message, { isError: true }));
}

function updateLineFields() {
  document.querySelectorAll("[data-line-field]").forEach(updateLineField);
}

document.addEventListener("change", ({ target }) => {
  if (!target.dataset.lineField) return;
  document.getElementById(target.dataset.lineField).options.length = 1;
  updateLineField(target);
});
document.addEventListener("request-completed", updateLineFields);
updateLineFields();
