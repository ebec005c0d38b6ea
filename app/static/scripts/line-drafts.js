// Saving in the line editor. A draft is unsaved typing, with the ETag of the text that it replaces.
// A line without a draft always shows the server's text, so it can never overwrite a newer one.

import { enqueueAction } from "./actions.js";
import { sendRequest } from "./api.js";
import { refreshPage, retainedNodes } from "./refresh.js";
import { showToast } from "./toast.js";

const linesPath = document.getElementById("line-list").dataset.path;
const drafts = new Map();

export const getLineFields = () => [...document.querySelectorAll("[data-line]")];
const getText = (field) => field.value.trim().split(/\s+/).join(" ");
const getItem = (field) => field.closest("li");
const isRemoved = (field) => "removed" in getItem(field).dataset;
const isChanged = (field) => isRemoved(field) || getText(field) !== field.defaultValue;
const hasConflict = (field) => drafts.has(field) && (isRemoved(field) || drafts.get(field).etag !== field.dataset.etag);

export function discardDraft(field) {
  drafts.delete(field);
  renderLine(field);
}

/** Show the line's draft and its conflict, or else the server's text. */
function renderLine(field) {
  const item = getItem(field);
  if (!isChanged(field)) drafts.delete(field);
  const hasDraft = drafts.has(field);
  if (!hasDraft && isRemoved(field)) return item.remove();
  if (!hasDraft && isChanged(field)) field.value = field.defaultValue;
  field.classList.toggle("unsaved", hasDraft);
  retainedNodes[hasDraft ? "add" : "delete"](item);
  const panel = item.querySelector(".conflict");
  if (!hasConflict(field)) panel?.remove();
  else renderConflict(field, panel ?? createConflictPanel(item));
}

function createConflictPanel(item) {
  const panel = document.getElementById("conflict-template").content.firstElementChild.cloneNode(true);
  retainedNodes.add(panel);
  return item.appendChild(panel);
}

function renderConflict(field, panel) {
  for (const part of panel.querySelectorAll("[data-when]")) {
    part.hidden = (part.dataset.when === "removed") !== isRemoved(field);
  }
  panel.querySelector("[data-their-text]").textContent = field.defaultValue;
  panel.querySelector("[data-their-name]").textContent = field.dataset.creator || "Reprocessing or an undo";
}

async function finishChange(message, response) {
  await refreshPage();
  showToast(message, { changeId: response.change });
}

function saveDraft(field) {
  enqueueAction(field.form, async () => {
    let sentText;
    // The user may have edited and left the line again during the request.
    while (drafts.has(field) && !hasConflict(field) && getText(field) && getText(field) !== sentText) {
      const draft = drafts.get(field);
      const typedValue = field.value;
      sentText = getText(field);
      const response = await sendRequest(`PUT ${linesPath}/${field.dataset.line}`, { text: sentText }, { "If-Match": draft.etag });
      const saved = response.lines.find((line) => line.id === Number(field.dataset.line));
      draft.etag = field.dataset.etag = saved.etag;
      field.defaultValue = saved.text;
      if (field.value === typedValue) discardDraft(field);
      else drafts.set(field, draft);
      await finishChange("Saved.", response);
      if (document.activeElement === field) return;
    }
  });
}

function keepDraft(field) {
  field.focus();
  if (!isRemoved(field)) {
    drafts.get(field).etag = field.dataset.etag;
    renderLine(field);
    return saveDraft(field);
  }
  enqueueAction(field.form, async () => {
    const response = await sendRequest(`POST ${linesPath}`, { text: getText(field), box: JSON.parse(field.dataset.box) });
    discardDraft(field);
    await finishChange("Added the line again.", response);
  });
}

function dismissConflict(field) {
  discardDraft(field);
  showToast("Discarded your version.");
  field.focus();
}

function removeLine(field, button) {
  if (isRemoved(field)) return discardDraft(field);
  // A queued save of this line updates its draft's ETag before the removal is sent.
  const version = drafts.get(field) ?? { etag: field.dataset.etag };
  enqueueAction(button, async () => {
    const response = await sendRequest(`DELETE ${linesPath}/${field.dataset.line}`, undefined, { "If-Match": version.etag });
    discardDraft(field);
    await finishChange("Removed the line.", response);
  });
}

document.addEventListener("input", ({ target }) => {
  if (!target.dataset.line) return;
  if (!drafts.has(target)) drafts.set(target, { etag: target.dataset.etag });
  renderLine(target);
});

document.addEventListener("focusout", ({ target }) => {
  if (!drafts.has(target) || hasConflict(target)) return;
  // An emptied line is usually a mistake, so reset it. Removing a line has its own button.
  if (getText(target)) saveDraft(target);
  else discardDraft(target);
});

document.addEventListener("click", ({ target }) => {
  const action = { keep: keepDraft, discard: dismissConflict, remove: removeLine }[target.dataset.action];
  action?.(getItem(target).querySelector("[data-line]"), target);
});

document.addEventListener("page-refreshed", () => getLineFields().forEach(renderLine));
addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());

// Text may have been typed before this module loaded.
for (const field of getLineFields().filter(isChanged)) field.dispatchEvent(new Event("input", { bubbles: true }));
