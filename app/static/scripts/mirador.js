// Mirador, opened at a page and a search.

const { manifest, canvas, search, q } = JSON.parse(document.getElementById("viewer").dataset.config);
const windowId = "reader";
const primaryColor = { main: "#a3261b" };

const { store } = Mirador.viewer({
  id: "viewer",
  language: "en",
  windows: [{ id: windowId, manifestId: manifest, canvasId: canvas }],
  window: {
    allowClose: false,
    allowMaximize: false,
    allowFullscreen: true,
    sideBarOpen: matchMedia("(min-width: 50rem)").matches,
    sideBarPanel: q ? "search" : "info",
    defaultSidebarPanelWidth: 300,
    switchCanvasOnSearch: !(q && canvas),
  },
  workspace: { type: "single", allowNewWindows: false },
  workspaceControlPanel: { enabled: false },
  theme: {
    palette: { primary: primaryColor, secondary: primaryColor },
    typography: { fontFamily: getComputedStyle(document.body).fontFamily },
  },
});

const { dispatch } = store;
store.dispatch = (action) => {
  if (action.type !== "mirador/REQUEST_SEARCH") return dispatch(action);
  const previousSearch = store.getState().searches[windowId]?.[action.companionWindowId];
  const cachedResults = previousSearch?.data[action.searchId];
  // The search panel repeats its search whenever it appears, which crashes a list of hits.
  if (cachedResults && !cachedResults.error) return action;
  // Mirador keeps the previous search's selected hit, and then does not open the first new hit.
  if (previousSearch && previousSearch.query !== action.query) dispatch(Mirador.removeSearch(windowId, action.companionWindowId));
  return dispatch(action);
};

if (q) await runSearch();

/**
 * Mirador's own `defaultSearchQuery` does not encode the query, goes to the volume's first hit,
 * and loads only the first results, which may end before the requested page.
 */
async function runSearch() {
  await waitForState((state) => state.windows[windowId]?.visibleCanvases?.length);
  const { windows, companionWindows } = store.getState();
  const panel = windows[windowId].companionWindowIds.find((id) => companionWindows[id].position === "left");
  let [url, hit] = [`${search}?${new URLSearchParams({ q })}`, undefined];
  while (url && !hit) {
    store.dispatch(Mirador.fetchSearch(windowId, panel, url, q));
    const { json } = await waitForState((state) => {
      const results = state.searches[windowId]?.[panel]?.data[url] ?? {};
      return !results.isFetching && results;
    });
    if (!canvas) return;
    hit = json?.resources.find(({ on }) => on.startsWith(`${canvas}#`));
    url = json?.next;
  }
  if (hit) store.dispatch(Mirador.selectAnnotation(windowId, hit["@id"]));
  store.dispatch(Mirador.updateConfig({ window: { switchCanvasOnSearch: true } }));
}

/** Resolve with the first truthy result of `selector` on the store state. */
function waitForState(selector) {
  return new Promise((resolve) => {
    const checkState = () => {
      const value = selector(store.getState());
      if (!value) return;
      unsubscribe();
      resolve(value);
    };
    const unsubscribe = store.subscribe(checkState);
    checkState();
  });
}
