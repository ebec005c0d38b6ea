// Upload a set of reference texts.

import { enqueueAction, submitChange } from "./actions.js";

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.id !== "reference-upload") return;
  event.preventDefault();
  const body = new FormData(form);
  const request = `PUT /api/references/${encodeURIComponent(body.get("name").trim())}`;
  enqueueAction(form, async () => {
    await submitChange(form, request, body, "Added. The volumes’ contents are being updated.");
    form.reset();
  });
});
