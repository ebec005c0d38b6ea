// Authority lookup. It runs only on a click, because it sends the entity's name to the authority.

import { enqueueAction } from "./actions.js";
import { sendRequest } from "./api.js";
import { showToast } from "./toast.js";

document.getElementById("suggest")?.addEventListener("click", ({ target: button }) =>
  enqueueAction(button, async () => {
    const entityPath = `/api/entities/${button.dataset.entity}`;
    const { candidates } = await sendRequest(`GET ${entityPath}/candidates`);
    const items = candidates.map((candidate) => renderCandidate(entityPath, candidate));
    document.getElementById("candidates").replaceChildren(...items);
    showToast(items.length ? `Records found: ${items.length}.` : "The authority has no record of this name.");
  }),
);

function renderCandidate(entityPath, { uri, name, description }) {
  const createElement = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  const [item, record, button] = [createElement("li"), createElement("div", name), createElement("button", "Link")];
  record.append(createElement("small", description), createElement("small", uri));
  Object.assign(button, { className: "small", ariaLabel: `Link to ${name}` });
  Object.assign(button.dataset, {
    request: `PATCH ${entityPath}`,
    body: JSON.stringify({ authority: uri }),
    successMessage: "Linked.",
  });
  item.append(record, button);
  return item;
}
