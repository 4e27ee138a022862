// The prompt box. Its draft and its earlier prompts belong to this tab alone, and outlast a reload.

import { byId, element } from "./dom.mjs";
import { showNote } from "./messages.mjs";

const REMEMBERED = 100; // prompts
const MAX_LENGTH = 20000; // characters. That many of each fit in the tab's storage

export class PromptBox {
  #input = byId("prompt");
  #earlier = JSON.parse(sessionStorage.getItem("earlier") ?? "[]"); // newest first
  #index = -1; // into those, or -1 for the draft
  #draft = "";

  /** `send(text)` takes each prompt. */
  constructor(send) {
    this.send = send;
    this.fill(sessionStorage.getItem("draft") ?? "");
    this.#input.oninput = () => this.#keepDraft();
    this.#input.onkeydown = (event) => {
      const step = { ArrowUp: 1, ArrowDown: -1 }[event.key];
      if (!step) return;
      event.preventDefault();
      this.#recall(step);
    };
    byId("prompt-form").onsubmit = (event) => {
      event.preventDefault();
      this.fill(this.#input.value);
      if (this.#draft.trim()) this.submit(this.#draft);
      else this.fill(this.#input.placeholder);
    };
  }

  fill(text) {
    this.#input.value = text;
    this.#keepDraft();
  }

  /** A button that puts a prompt in the box, for the user to change or send. The up arrow brings back the draft. */
  snippet(text) {
    const onclick = () => {
      if (this.#hasUnsentDraft) this.#remember(this.#draft);
      this.fill(text);
      this.#input.focus();
    };
    return element("button", { class: "snippet", title: "Put it in the prompt box", onclick }, element("code", {}, text));
  }

  /** Sends a prompt. Unless that would lose a draft it stays in the box, to be read, or mended if it is refused. */
  submit(text) {
    if (!this.#hasUnsentDraft) this.fill(text);
    if (text.length > MAX_LENGTH) {
      showNote({ level: "ERROR", text: `Not sent: the page takes up to ${MAX_LENGTH} characters. Use bfm send.` });
      return;
    }
    this.#remember(text);
    this.send(text);
  }

  get #hasUnsentDraft() {
    return this.#draft.trim() !== "" && !this.#earlier.includes(this.#draft);
  }

  #remember(text) {
    if (text.length > MAX_LENGTH) return;
    this.#earlier = [text, ...this.#earlier.filter((other) => other !== text)].slice(0, REMEMBERED);
    sessionStorage.setItem("earlier", JSON.stringify(this.#earlier));
  }

  #keepDraft() {
    this.#draft = this.#input.value;
    this.#index = -1;
    sessionStorage.setItem("draft", this.#draft.length <= MAX_LENGTH ? this.#draft : "");
  }

  #recall(step) {
    const choices = this.#earlier.filter((text) => text !== this.#draft);
    this.#index = Math.min(choices.length - 1, Math.max(-1, this.#index + step));
    this.#input.value = choices[this.#index] ?? this.#draft;
  }
}
