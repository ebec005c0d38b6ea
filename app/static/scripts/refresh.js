// Pages are rendered on the server. After a change, fetch the page again and patch the DOM,
// which preserves the focus, the scroll position and unsaved input.

let latestRequestId = 0;

/** Elements that stay, with a `data-removed` attribute, when the new page lacks them. */
export const retainedNodes = new WeakSet();

export async function refreshPage() {
  const requestId = ++latestRequestId;
  const response = await fetch(location.href, { headers: { Accept: "text/html" } });
  const html = await response.text();
  if (requestId !== latestRequestId) return;
  if (response.redirected) return location.reload();
  const main = new DOMParser().parseFromString(html, "text/html").querySelector("main");
  if (!main || response.status >= 500) throw new Error("The page could not be reloaded.");
  patchNode(document.querySelector("main"), main);
  document.dispatchEvent(new Event("page-refreshed"));
}

function patchNode(current, updated) {
  if (!(current instanceof Element)) {
    if (current.nodeValue !== updated.nodeValue) current.nodeValue = updated.nodeValue;
  } else if (!current.hasAttribute("data-preserve") && !current.isEqualNode(updated)) {
    patchAttributes(current, updated);
    patchChildren(current, updated);
  }
}

function patchAttributes(current, updated) {
  for (const name of new Set([...current.getAttributeNames(), ...updated.getAttributeNames()])) {
    const value = updated.getAttribute(name);
    if (name === "open" || value === current.getAttribute(name)) continue;
    if (value === null) current.removeAttribute(name);
    else current.setAttribute(name, value);
  }
}

/** Children are matched by id, or else by their order among those of the same tag. */
function patchChildren(current, updated) {
  const getNodeKey = (node) => node.getAttribute?.("id") ?? node.nodeName;
  const unmatchedNodes = Map.groupBy(current.childNodes, getNodeKey);
  const children = [...updated.childNodes].map((child) => {
    const match = unmatchedNodes.get(getNodeKey(child))?.shift();
    if (match) patchNode(match, child);
    return match ?? child;
  });
  const removedNodes = new Set([...unmatchedNodes.values()].flat());
  for (const node of [...current.childNodes].filter((child) => removedNodes.has(child))) {
    if (retainedNodes.has(node)) {
      node.dataset.removed = "";
      children.splice(children.indexOf(node.previousSibling) + 1, 0, node);
    } else {
      node.remove();
    }
  }
  // Moving a node blurs it, so insert the other nodes around the focused one.
  const focusedIndex = children.findIndex((node) => node.contains(document.activeElement));
  let next = current.firstChild;
  children.forEach((node, index) => {
    if (node === next || index === focusedIndex) next = node.nextSibling;
    else current.insertBefore(node, next);
  });
}
