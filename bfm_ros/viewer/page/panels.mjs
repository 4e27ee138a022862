// The tabs that teach the prompts: named tasks, the pose's sliders and the reference.

import { byId, element } from "./dom.mjs";
import { showNote } from "./messages.mjs";
import { readNumber } from "./numbers.mjs";

/** Calls `onChange()` when the user opens another tab. */
export function setUpTabs(onChange) {
  const tabs = [...document.querySelectorAll("[role=tab]")];
  for (const chosen of tabs) {
    chosen.onclick = () => {
      for (const tab of tabs) {
        tab.setAttribute("aria-selected", tab === chosen);
        byId(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
      }
      onChange();
    };
  }
}

export function showTasks(groups, box) {
  const parts = groups.flatMap(({ title, prefix, tasks }, index) => [
    ...(index ? [element("h2", {}, title)] : []),
    ...tasks.map((task) => taskForm(task, prefix, box)),
  ]);
  byId("tasks").replaceChildren(...parts);
}

function taskForm({ name, doc, parameters }, prefix, box) {
  const controls = Object.entries(parameters).map(([parameter, value]) => parameterControl(parameter, value));
  const onsubmit = (event) => {
    event.preventDefault();
    const wrong = controls.find((control) => writtenValue(control) === null);
    if (wrong) {
      showNote({ level: "ERROR", text: `Not sent: ${wrong.name} must be a number such as 0.5, not “${wrong.value}”.` });
      wrong.focus();
      return;
    }
    const written = controls.map((control) => `${control.name}=${writtenValue(control)}`);
    box.submit(prefix + (written.length ? `${name}(${written.join(", ")})` : name));
  };
  const labels = controls.map((control) => element("label", {}, `${control.name} `, control));
  const details = element("div", {}, element("p", {}, doc), ...labels);
  return element("form", { class: "task", onsubmit }, element("button", { class: "sends" }, name), details);
}

/** `value` is a default number, or the allowed words. A box that is left empty goes back to the default. */
function parameterControl(name, value) {
  if (Array.isArray(value)) return element("select", { name }, ...value.map((word) => element("option", {}, word)));
  // A browser's own number box drops a comma, so that 0,1 is 1.
  const input = element("input", { name, value, autocomplete: "off" });
  const step = Math.abs(value) >= 10 ? 5 : 0.05;
  input.onchange = () => (input.value ||= value);
  input.onkeydown = (event) => {
    const sign = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (!sign) return;
    event.preventDefault();
    input.value = Number(((readNumber(input.value) ?? value) + sign * step).toFixed(6));
  };
  return input;
}

function writtenValue(control) {
  return control.tagName === "SELECT" ? `"${control.value}"` : readNumber(control.value);
}

export class PoseSliders {
  #changed = {}; // rad by joint, for the sliders that the user has moved
  #joints = [];
  #rest = {}; // rad by joint, where the others are: in the hold, or else the default pose

  constructor(box) {
    byId("send-pose").onclick = () => box.submit(this.#text());
    byId("hold-pose").onclick = () => box.submit(`hold: ${this.#text()}`);
    byId("default-pose").onclick = () => this.show(this.#joints);
  }

  /** The pose to show as a ghost, or null while its tab is closed. */
  get draft() {
    return byId("pose").hidden ? null : this.#changed;
  }

  show(joints) {
    this.#joints = joints;
    this.#changed = {};
    this.showRest(this.#rest);
  }

  showRest(rest) {
    this.#rest = rest;
    byId("joints").replaceChildren(...this.#joints.map((joint) => this.#createSlider(joint)));
  }

  #angle(joint) {
    return this.#changed[joint.name] ?? this.#rest[joint.name] ?? joint.default;
  }

  #createSlider(joint) {
    const { name, lower, upper } = joint;
    const angle = this.#angle(joint);
    // The limits round inward, so that every step is a round number that the joint can reach.
    const range = { min: Math.ceil(lower * 100) / 100, max: Math.floor(upper * 100) / 100, step: 0.01 };
    const input = element("input", { type: "range", name, ...range, value: angle });
    const output = element("output", {}, `${angle.toFixed(2)} rad`);
    input.oninput = () => {
      this.#changed[name] = input.valueAsNumber;
      output.textContent = `${input.valueAsNumber.toFixed(2)} rad`;
    };
    return element("label", { class: "slider" }, name, input, output);
  }

  /** A goal must name a joint, so the default pose names the first. */
  #text() {
    const moved = Object.entries(this.#changed);
    const angles = moved.length ? moved : [[this.#joints[0].name, this.#angle(this.#joints[0])]];
    return `goal: ${angles.map(([name, angle]) => `${name}=${angle}`).join(" ")}`;
  }
}

export function showReference(sections, box) {
  const parts = sections.flatMap(({ title, examples, rows }) => {
    const term = (text) => (examples ? box.snippet(text) : element("code", {}, text));
    const items = rows.flatMap(([text, meaning]) => [element("dt", {}, term(text)), element("dd", {}, meaning)]);
    return [element("h2", {}, title), element("dl", {}, ...items)];
  });
  byId("reference").replaceChildren(...parts);
}

/** Leaves out the controls that the model cannot serve. Each element says in `data-needs` what it needs. */
export function showControls(controls) {
  for (const part of document.querySelectorAll("[data-needs]")) {
    part.classList.toggle("unserved", !part.dataset.needs.split(" ").some((need) => controls[need]));
  }
}
