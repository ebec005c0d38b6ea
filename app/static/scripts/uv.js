// Universal Viewer, opened at a page and a search.

const { manifest, position, q } = JSON.parse(document.getElementById("viewer").dataset.config);

// UV prefixes the data URL of its blank button image with /images/, which requests a missing file.
const srcDescriptor = Object.getOwnPropertyDescriptor(HTMLImageElement.prototype, "src");
Object.defineProperty(HTMLImageElement.prototype, "src", {
  ...srcDescriptor,
  set(url) {
    srcDescriptor.set.call(this, String(url).replace(/^\/images\/(?=data:)/, ""));
  },
});

const viewer = UV.init("viewer", {
  manifest,
  canvasIndex: position ?? 0,
  // UV inserts the search terms into the page as unescaped HTML.
  highlight: q?.replace(/[<>]/g, " ").trim(),
});

viewer.on("configure", ({ cb }) =>
  cb({
    options: { dropEnabled: false, zoomToSearchResultEnabled: false },
    // UV's embed code links to a page that this server does not provide.
    modules: { shareDialogue: { options: { embedEnabled: false } } },
  }),
);
