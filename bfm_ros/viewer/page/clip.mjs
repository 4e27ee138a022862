// Playing a clip from a file, and the bar that shows how far any sender's clip has got.

import { byId, setText } from "./dom.mjs";
import { showNote } from "./messages.mjs";
import { readNumber } from "./numbers.mjs";

const TABLE = /\.csv(\.gz)?$/i; // the only kind of file that does not give its rate

export class ClipPanel {
  #file = null;
  #maxBytes = 0;
  #stops = 0; // so far. One that comes while a file is being read ends that too

  /** `onPlay(name, data, fps)` takes a file's bytes in base64. */
  constructor(onPlay) {
    this.onPlay = onPlay;
    byId("clip-file").onchange = (event) => this.#choose(event.target.files[0]);
    byId("clip").onsubmit = (event) => {
      event.preventDefault();
      this.#play();
    };
    // Left to itself, the browser would open the file in place of this page and its stop buttons.
    const hasFiles = (event) => event.dataTransfer.types.includes("Files");
    document.ondragover = (event) => hasFiles(event) && event.preventDefault();
    document.ondrop = (event) => {
      if (!hasFiles(event)) return;
      event.preventDefault();
      this.#drop(event.dataTransfer.files);
    };
  }

  /** `maxBytes` is 0 for a model that follows no clips. */
  setLimit(maxBytes) {
    this.#maxBytes = maxBytes;
  }

  stop() {
    this.#stops++;
  }

  /** `progress` is the seconds played and the clip's length, or null. */
  show(progress) {
    byId("clip-bar").hidden = !progress;
    if (!progress) return;
    const [played, length] = progress;
    Object.assign(byId("clip-progress"), { max: length, value: played });
    setText("bfm-clip", `${played.toFixed(1)} of ${length.toFixed(1)} s`);
  }

  #drop(files) {
    if (!this.#maxBytes) return refuse("this model does not follow clips");
    if (files.length !== 1) return refuse("drop one file at a time");
    document.querySelector("[aria-controls=clip]").click();
    byId("clip-file").files = files;
    this.#choose(files[0]);
    this.#play();
  }

  #choose(file) {
    this.#file = file;
    byId("clip-fps").value = ""; // the last file's rate says nothing of this one's
    byId("clip-rate").hidden = !TABLE.test(file?.name ?? "");
  }

  #play() {
    const file = this.#file;
    if (!file) return refuse("choose a file first");
    if (file.size > this.#maxBytes) return refuse(`the page takes files of up to ${this.#maxBytes / 1e6} MB; use bfm send`);
    const fps = TABLE.test(file.name) ? readNumber(byId("clip-fps").value) : undefined;
    if (fps === null) {
      byId("clip-fps").focus();
      return refuse("a CSV does not give its rate. Type its frames a second, such as 30 or 60, and press Play");
    }
    const stops = this.#stops;
    const reader = new FileReader();
    reader.onload = () => stops === this.#stops && this.onPlay(file.name, reader.result.split(",")[1] ?? "", fps);
    reader.onerror = () => refuse("the browser cannot read that file; choose it again");
    reader.readAsDataURL(file);
  }
}

function refuse(reason) {
  showNote({ level: "WARN", text: `Not played: ${reason}.` });
}
