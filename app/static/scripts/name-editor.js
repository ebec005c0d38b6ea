// The name editor: select words, then mark them as a mention or remove their mention.

import { enqueueAction, submitChange } from "./actions.js";
import { showToast } from "./toast.js";

const editor = document.getElementById("name-editor");
const wordList = editor.querySelector("[role=listbox]");

const getWords = () => [...wordList.querySelectorAll("[data-word]")];
const getWordIndex = (word) => Number(word.dataset.word);
const getMentionKey = (word) => word.closest("[data-name]")?.dataset.name;
let anchor, head;
/** Identifies the words at `anchor` and `head`, whose indexes change when another user edits a line. */
let selectionEnds = [];

function getSelectedWords() {
  return getWords().filter((word) => (getWordIndex(word) - anchor) * (getWordIndex(word) - head) <= 0);
}

function selectRange(from, to) {
  [anchor, head] = [from, to];
  selectionEnds = [from, to].map((index) => {
    const word = document.getElementById(`word-${index}`);
    return word && { ...word.dataset, text: word.textContent };
  });
  const selection = new Set(getSelectedWords());
  for (const word of getWords()) word.ariaSelected = selection.has(word);
  if (selection.size) wordList.setAttribute("aria-activedescendant", `word-${head}`);
  else wordList.removeAttribute("aria-activedescendant");
}

/** Return the current index of a word in `selectionEnds`, or `undefined` if it no longer exists. */
function findWordIndex(end) {
  const lineWords = getWords().filter((word) => word.dataset.lineId === end?.lineId);
  const [sameBox, sameText] = [
    lineWords.filter((word) => word.dataset.box === end.box),
    lineWords.filter((word) => word.textContent === end.text),
  ];
  const word = sameBox.find((other) => sameText.includes(other)) ?? (sameText.length === 1 ? sameText[0] : sameBox[0]);
  return word && getWordIndex(word);
}

function restoreSelection() {
  const indexes = selectionEnds.map(findWordIndex);
  selectRange(...(indexes.includes(undefined) ? [] : indexes));
}

/** Select the whole mention that contains `word`, or only `word` if it is in none. */
function selectMention(word) {
  const mentionKey = getMentionKey(word);
  const mentionWords = mentionKey ? getWords().filter((other) => getMentionKey(other) === mentionKey) : [word];
  selectRange(getWordIndex(mentionWords[0]), getWordIndex(mentionWords.at(-1)));
}

wordList.addEventListener("pointerdown", ({ target, shiftKey, pointerType }) => {
  if (!target.dataset.word) return;
  const index = getWordIndex(target);
  // A touch drag scrolls the page, so touch users extend a selection by tapping the next word.
  const isExtending = shiftKey || (pointerType === "touch" && index === head + 1);
  if (isExtending && anchor !== undefined) return selectRange(anchor, index);
  selectMention(target);
  wordList.onpointerover = (event) => {
    if (!event.buttons) wordList.onpointerover = null;
    else if (event.target.dataset.word) selectRange(index, getWordIndex(event.target));
  };
});

wordList.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!step || event.altKey) return;
  event.preventDefault();
  const isHorizontal = ["ArrowLeft", "ArrowRight"].includes(event.key);
  const isForward = step > 0 !== (isHorizontal && wordList.matches(":dir(rtl)"));
  const isPastSelection = (word) => head === undefined || (isForward ? getWordIndex(word) > head : getWordIndex(word) < head);
  const candidates = (isForward ? getWords() : getWords().reverse()).filter(isPastSelection);
  const selection = getSelectedWords();
  const word = isHorizontal ? candidates[0] : candidates.find((other) => getMentionKey(other) && !selection.includes(other));
  if (!word) return;
  if (isHorizontal) selectRange((event.shiftKey ? anchor : undefined) ?? getWordIndex(word), getWordIndex(word));
  else selectMention(word);
  word.scrollIntoView({ block: "nearest" });
});

editor.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-entity-type]");
  if (!button) return;
  const selection = getSelectedWords();
  const type = button.dataset.entityType;
  const mentionsPath = `${editor.dataset.page}/names`;
  const mentionKey = selection.map(getMentionKey).find(Boolean);
  const etags = [...new Set(selection.map((word) => word.dataset.etag))].join(", ");
  wordList.focus({ preventScroll: true });
  if (type && selection.length) {
    const start = Number(selection[0].dataset.lineIndex);
    const mention = { type, line: Number(selection[0].dataset.lineId), start, end: start + selection.length };
    enqueueAction(button, () => submitChange(button, `POST ${mentionsPath}`, mention, "Marked the name.", etags));
  } else if (mentionKey) {
    enqueueAction(button, () => submitChange(button, `DELETE ${mentionsPath}/${mentionKey}`, undefined, "Removed the name.", etags));
  } else {
    showToast(type ? "Select some words first." : "Select a name first.", { isError: true });
  }
});

document.addEventListener("page-refreshed", restoreSelection);
