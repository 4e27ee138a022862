// The History tab: every sender's prompts, and a slider that blends two of them.

import { byId, element, setText } from "./dom.mjs";

export class HistoryPanel {
  #box;
  #entries = [];
  #choices = "";
  #selects = [byId("blend-from"), byId("blend-to")];

  /** `onBlend([key, key], share)` takes two tasks, and the second's share from 0 to 1. */
  constructor(box, onBlend) {
    this.#box = box;
    const slider = byId("blend-share");
    slider.oninput = () => setText("blend-value", `${100 - slider.valueAsNumber} : ${slider.valueAsNumber}`);
    slider.onchange = () => onBlend(this.#selects.map((select) => select.value), slider.valueAsNumber / 100);
    slider.oninput();
  }

  show(entries) {
    this.#entries = entries;
    const item = ({ prompt, whole, result, level }) => {
      const text = whole ? this.#box.snippet(prompt) : element("code", {}, prompt);
      return element("li", {}, text, element("small", { "data-level": level }, result));
    };
    byId("prompts").replaceChildren(...entries.map(item));
    this.#showChoices(entries.filter((entry) => entry.blendable));
  }

  /** Without viewer_node, nothing is known of the prompts that had not ended. */
  showLost() {
    this.show(this.#entries.map((entry) => (entry.live ? { ...entry, result: "unknown" } : entry)));
  }

  /** The newest two, unless the user has chosen others that are still there. */
  #showChoices(tasks) {
    const choices = JSON.stringify(tasks.map(({ key }) => key));
    if (choices === this.#choices) return;
    this.#choices = choices;
    byId("blend").disabled = tasks.length < 2;
    this.#selects.forEach((select, index) => {
      const kept = tasks.find(({ key }) => key === select.dataset.chosen);
      select.replaceChildren(...tasks.map(({ key, prompt }) => element("option", { value: key }, prompt)));
      select.value = (kept ?? tasks[1 - index])?.key ?? "";
      select.onchange = () => (select.dataset.chosen = select.value);
    });
  }
}
