// Behaviour shared by all pages.

import "./actions.js";
import { sendRequest } from "./api.js";
import { showToast } from "./toast.js";

const baseUrl = new URL(document.documentElement.dataset.base);
document.getElementById("base-url-warning").hidden = baseUrl.origin === location.origin;

document.addEventListener("click", async ({ target }) => {
  if (target.dataset.copy) {
    const field = document.getElementById(target.dataset.copy);
    field.select();
    try {
      await navigator.clipboard.writeText(field.value);
      showToast("Copied.");
    } catch {
      showToast("The text is selected. Copy it with your keyboard."); // The Clipboard API needs HTTPS.
    }
  } else if (target.dataset.select) {
    for (const checkbox of target.form.querySelectorAll("[type=checkbox]")) {
      checkbox.checked = target.dataset.select === "all";
    }
  }
});

// A key activates the control with that data-shortcut, while the focus is in a data-shortcut-scope.
document.addEventListener("keydown", (event) => {
  const scope = event.target.closest("[data-shortcut-scope]");
  const isTyping = event.target.matches("input, textarea, select");
  const isActivating = event.key === "Enter" && event.target.matches("a, button, summary");
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (!scope || isTyping || isActivating || hasModifier || event.repeat) return;
  const selector = `[data-shortcut="${CSS.escape(event.key)}" i]:not([hidden])`;
  const control = scope.querySelector(selector) ?? document.querySelector(`#toast ${selector}`);
  if (!control) return;
  event.preventDefault();
  control.click();
});

// If an image server is unavailable, show an empty frame instead of a broken image icon.
const markIfBroken = (image) => image.classList.toggle("broken", !image.naturalWidth);
document.addEventListener("error", ({ target }) => target.matches("img") && markIfBroken(target), true);
const markBrokenImages = () => [...document.images].filter((image) => image.complete).forEach(markIfBroken);
document.addEventListener("page-refreshed", markBrokenImages);
markBrokenImages();

let debounceTimer;
document.querySelector("[data-autocomplete]")?.addEventListener("input", ({ target }) => {
  clearTimeout(debounceTimer);
  debounceTimer = setTimeout(updateCompletions, 150, target);
});

async function updateCompletions(input) {
  const prefix = input.value;
  if (!/\p{L}{2}$/u.test(prefix)) return input.list.replaceChildren();
  const request = `GET /api/search/autocomplete?q=${encodeURIComponent(prefix)}`;
  const { terms } = await sendRequest(request).catch(() => ({ terms: [] }));
  if (input.value === prefix) input.list.replaceChildren(...terms.map(({ value }) => new Option("", value)));
}
