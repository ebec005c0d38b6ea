// The notification at the bottom of the window.

const toast = document.getElementById("toast");
const [message, undoButton, dismissButton] = toast.children;
let hideTimer;

/** Errors and undoable changes (`changeId`) persist until dismissed or replaced. Other toasts hide after 6 s. */
export function showToast(text, { isError = false, changeId, isPersistent = isError || changeId } = {}) {
  clearTimeout(hideTimer);
  message.textContent = text;
  toast.className = text ? (isError ? "shown failed" : "shown") : "";
  dismissButton.hidden = !text;
  undoButton.hidden = !changeId;
  undoButton.dataset.request = `POST /api/changes/${changeId}/undo`;
  if (text && !isPersistent) hideTimer = setTimeout(showToast, 6000, "");
}

dismissButton.addEventListener("click", () => showToast(""));
