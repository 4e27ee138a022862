// The prompt box. Its draft and its earlier prompts belong to this tab alone, and outlast a reload.

import { byId } from "./dom.mjs";
import { showNote } from "./status.mjs";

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
      if (this.#input.value.trim()) this.submit(this.#input.value);
      else this.fill(this.#input.placeholder);
    };
  }

  fill(text) {
    this.#input.value = text;
    this.#keepDraft();
  }

  /** Puts a prompt in the box for the user to change or send. */
  offer(text) {
    this.fill(text);
    this.#input.focus();
  }

  /** Sends a prompt. It stays in the box, so that the user sees its text form, and can mend a refused one. */
  submit(text) {
    this.fill(text);
    if (text.length > MAX_LENGTH) {
      showNote({ level: "ERROR", text: `Not sent: the page takes up to ${MAX_LENGTH} characters. Use bfm send.` });
      return;
    }
    this.#earlier = [text, ...this.#earlier.filter((other) => other !== text)].slice(0, REMEMBERED);
    sessionStorage.setItem("earlier", JSON.stringify(this.#earlier));
    this.send(text);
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
