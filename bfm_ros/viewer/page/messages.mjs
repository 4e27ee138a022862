// The warning and the note. They lie beside the picture, and each can be closed.

import { byId, element, setText } from "./dom.mjs";

const gist = (text) => text.replace(/[-\d.]+/g, ""); // a warning's numbers change every second

let closedWarning = "";

export function setUpMessages() {
  byId("close-note").onclick = () => showNote(null);
  byId("close-warning").onclick = () => {
    closedWarning = gist(byId("bfm-warning").textContent);
    byId("warning").hidden = true;
  };
}

/** A warning that was closed stays so until it says something else. */
export function showWarning(warning) {
  const text = warning && `Warning: ${warning}`;
  setText("bfm-warning", text);
  if (gist(text) !== closedWarning) closedWarning = "";
  byId("warning").hidden = gist(text) === closedWarning;
}

/** A note has `level` and `text`, or is null. `offers` are elements to show with it. */
export function showNote(note, offers = []) {
  setText("bfm-note", note?.text ?? "");
  byId("note").hidden = !note;
  byId("note").dataset.level = note?.level ?? "";
  byId("suggestions").replaceChildren(...offers.map((offer) => element("li", {}, offer)));
}
