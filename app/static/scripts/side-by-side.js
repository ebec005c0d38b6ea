// Mirador with one window for each volume, opened at the same passage.

const primaryColor = { main: "#a3261b" };

Mirador.viewer({
  id: "viewer",
  language: "en",
  windows: JSON.parse(document.getElementById("viewer").dataset.windows),
  window: { allowClose: false, sideBarPanel: "canvas" },
  workspace: { type: "mosaic", allowNewWindows: false },
  workspaceControlPanel: { enabled: false },
  theme: {
    palette: { primary: primaryColor, secondary: primaryColor },
    typography: { fontFamily: getComputedStyle(document.body).fontFamily },
  },
});
