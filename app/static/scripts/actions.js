// Declarative buttons and forms that call the API and then refresh the page:
//   data-request="PUT /api/x/{name}"   method and path; {name} is replaced by a form value
//   data-body='{"public": true}'       JSON values to send in addition to the form's
//   data-confirm="Delete it?"          confirmation prompt shown before the request
//   data-pending-message="Working."    toast shown during the request
//   data-success-message="Saved."      toast shown after the request
//   data-redirect="/x/{id}"            path to open instead of refreshing; {id} is from the response
// Inside a data-if-match element, requests send that If-Match header, and fail after a concurrent edit.

import { readFormValues, root, sendRequest } from "./api.js";
import { refreshPage } from "./refresh.js";
import { showToast } from "./toast.js";

const busyScopes = new WeakSet();
let actionQueue = Promise.resolve();

/** Run `action` for `control` after all previously queued actions, and show any error. */
export function enqueueAction(control, action) {
  // Lock the whole shortcut scope: a second key press would label the page that is being replaced.
  const scope = control.closest("[data-shortcut-scope]") ?? control;
  if (busyScopes.has(scope)) return;
  busyScopes.add(scope);
  control.setAttribute("aria-busy", "true");
  actionQueue = actionQueue
    .then(action)
    .catch(async (error) => {
      showToast(error.message, { isError: true });
      if (error.status === 412) await refreshPage().catch(() => {});
    })
    .finally(() => {
      busyScopes.delete(scope);
      control.removeAttribute("aria-busy");
    });
}

/** Send a change, then redirect, or refresh the page and offer to undo the change. */
export async function submitChange(control, request, body, successMessage, ifMatch) {
  ifMatch ??= control.closest("[data-if-match]")?.dataset.ifMatch;
  const response = await sendRequest(request, body, ifMatch ? { "If-Match": ifMatch } : {});
  if (control.dataset.redirect) {
    location.assign(root + fillUrlTemplate(control.dataset.redirect, response));
  } else {
    await refreshPage();
    showToast(successMessage ?? "", { changeId: response.change });
    // If the focus stayed on a review button, Enter would activate it again for the next page.
    if (document.activeElement === document.body || control.closest("[data-shortcut-scope]")) restoreFocus();
  }
  return response;
}

async function activateControl(control) {
  const isForm = control instanceof HTMLFormElement;
  // Read the attributes now: a refresh may patch them before the queued action runs.
  const { request, body, confirm: question, pendingMessage, successMessage } = control.dataset;
  const values = { ...JSON.parse(body ?? "{}"), ...(isForm && readFormValues(control)) };
  if (Object.values(values).some((value) => Array.isArray(value) && !value.length)) {
    return showToast("Select at least one item first.", { isError: true });
  }
  if (question && !(await requestConfirmation(question, control.querySelector("button") ?? control))) return;
  enqueueAction(control, async () => {
    if (pendingMessage) showToast(pendingMessage, { isPersistent: true });
    const payload = control.querySelector("[type=file]") ? new FormData(control) : values;
    const response = await submitChange(control, fillUrlTemplate(request, values), payload, successMessage);
    if (isForm && isFormUnchanged(control, values)) control.reset();
    control.dispatchEvent(new CustomEvent("request-completed", { detail: response, bubbles: true }));
  });
}

function isFormUnchanged(form, sentValues) {
  const isUnchanged = ([name, value]) => JSON.stringify(value) === JSON.stringify(sentValues[name]);
  return Object.entries(readFormValues(form)).every(isUnchanged);
}

function fillUrlTemplate(template, values) {
  return template.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(values[name]));
}

function requestConfirmation(question, button) {
  const dialog = document.getElementById("confirmation");
  dialog.querySelector("#question").textContent = question;
  dialog.querySelector("[value=yes]").textContent = button.textContent;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

function restoreFocus() {
  const element = document.querySelector("[data-shortcut-scope] [autofocus]") ?? document.querySelector("main");
  element.focus({ preventScroll: true });
}

// The first click may have finished, and put another item under the pointer, before the second.
function ignoreDoubleClick(event) {
  if (event.detail < 2 || !event.target.closest("button:is([data-request], [data-request] *, [data-action])")) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}
document.addEventListener("click", ignoreDoubleClick, true);

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button[data-request]");
  if (button) activateControl(button);
});

document.addEventListener("submit", (event) => {
  if (!event.target.dataset.request) return;
  event.preventDefault();
  activateControl(event.target);
});
