// The second half of a double press that opens or closes a dialog was not meant for what is there now.
import { isDialogOpen } from "../site/dom.js";

const DOUBLE_PRESS_MS = 400;
const CLOSING_KEYS = ["Enter", "Escape"]; // In the box, they submit and clear the caption.

let wasOpenAtFirstClick = false;
/** @type {KeyboardEvent | null} */
let closingKey = null;

/** @param {Event} event */
function ignore(event) {
  event.preventDefault();
  event.stopPropagation();
}

/** @param {MouseEvent} event */
function ignoreSecondClick(event) {
  if (event.detail < 2) wasOpenAtFirstClick = isDialogOpen();
  else if (wasOpenAtFirstClick !== isDialogOpen()) ignore(event);
}

/** @param {KeyboardEvent} event */
function ignoreSecondKey(event) {
  if (isDialogOpen()) {
    closingKey = CLOSING_KEYS.includes(event.key) ? event : null;
    return;
  }
  const isSoon = closingKey && (event.repeat || event.timeStamp - closingKey.timeStamp < DOUBLE_PRESS_MS);
  if (isSoon && event.key === closingKey?.key) ignore(event);
  else closingKey = null;
}

document.addEventListener("mousedown", ignoreSecondClick, true);
document.addEventListener("click", ignoreSecondClick, true);
document.addEventListener("keydown", ignoreSecondKey, true);
