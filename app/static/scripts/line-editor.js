// The line editor: a line is saved on blur, and the image zooms to the focused line.

import { discardDraft, getLineFields } from "./line-drafts.js";

const image = document.getElementById("page-image");
const resetZoomButton = document.getElementById("reset-zoom");
const drawnBox = document.getElementById("drawn-box");
const addLinePanel = document.getElementById("add-line");
const BOX_ATTRIBUTES = ["x", "y", "width", "height"];
const [width, height] = ["width", "height"].map((attribute) => Number(image.firstElementChild.getAttribute(attribute)));

const getBoxFields = () => [...addLinePanel.querySelectorAll("[type=number]")];
let currentLineId;

function zoomToCurrentLine() {
  const box = document.getElementById(`box-${currentLineId}`);
  image.querySelector(".current")?.classList.remove("current");
  box?.classList.add("current");
  resetZoomButton.hidden = !box;
  if (!box) return image.setAttribute("viewBox", `0 0 ${width} ${height}`);
  const line = box.getBBox();
  const viewport = image.getBoundingClientRect();
  const viewWidth = Math.max(line.width + 2 * line.height, Math.min(width, 24 * line.height));
  const viewHeight = (viewWidth * viewport.height) / viewport.width;
  const centerRange = (start, length, viewLength, imageLength) =>
    viewLength > imageLength
      ? (imageLength - viewLength) / 2
      : Math.max(0, Math.min(start + (length - viewLength) / 2, imageLength - viewLength));
  const left = centerRange(line.x, line.width, viewWidth, width);
  const top = centerRange(line.y, line.height, viewHeight, height);
  image.setAttribute("viewBox", `${left} ${top} ${viewWidth} ${viewHeight}`);
}

function selectLine(lineId) {
  currentLineId = lineId;
  zoomToCurrentLine();
}

document.addEventListener("page-refreshed", zoomToCurrentLine);
addEventListener("resize", zoomToCurrentLine);
resetZoomButton.addEventListener("click", () => selectLine());
addLinePanel.addEventListener("toggle", () => selectLine());
document.addEventListener("focusin", ({ target }) => target.dataset.line && selectLine(target.dataset.line));

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (!target.dataset.line || event.isComposing) return;
  if (key === "Escape") return discardDraft(target);
  const step = { Enter: 1, ArrowDown: 1, ArrowUp: -1 }[key];
  if (!step) return;
  event.preventDefault();
  const lineFields = getLineFields();
  target.blur();
  (lineFields[lineFields.indexOf(target) + step] ?? target).focus();
});

image.addEventListener("click", ({ target }) => {
  if (!addLinePanel.open) document.querySelector(`[data-line="${target.id.replace("box-", "")}"]`)?.focus();
});

function toImagePoint({ clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(image.getScreenCTM().inverse());
  const clampCoordinate = (value, maximum) => Math.round(Math.max(0, Math.min(value, maximum)));
  return [clampCoordinate(x, width), clampCoordinate(y, height)];
}

function updateDrawnBox() {
  getBoxFields().forEach((field, index) => drawnBox.setAttribute(BOX_ATTRIBUTES[index], Math.max(0, field.valueAsNumber || 0)));
}

image.addEventListener("pointerdown", (event) => {
  if (!addLinePanel.open) return;
  event.preventDefault();
  image.setPointerCapture(event.pointerId);
  const [x, y] = toImagePoint(event);
  image.onpointermove = (moveEvent) => {
    const [toX, toY] = toImagePoint(moveEvent);
    const box = [Math.min(x, toX), Math.min(y, toY), Math.abs(toX - x), Math.abs(toY - y)];
    getBoxFields().forEach((field, index) => (field.value = box[index]));
    updateDrawnBox();
  };
  image.onlostpointercapture = () => {
    image.onpointermove = null;
    addLinePanel.querySelector("[name=text]").focus();
  };
});
addLinePanel.addEventListener("input", updateDrawnBox);
addLinePanel.addEventListener("request-completed", updateDrawnBox);
