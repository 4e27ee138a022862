// What the page says about the robot and its task. viewer_node words it all, except its own absence.

import { byId, element, setText } from "./dom.mjs";
import { showWarning } from "./messages.mjs";

// A new set of buttons ignores clicks for this long, in ms, so that a double click cannot land on the next step.
const SETTLING_TIME = 600;

export const LOST_ADVICE = {
  mode: "unknown",
  robot: "",
  level: "ERROR",
  headline: "No connection to viewer_node",
  reason: "The robot may still be moving, and this page may not be able to stop it.",
  next: "Stop it with its remote or from a terminal. The page reconnects by itself.",
  warnings: [],
  buttons: [],
};

export const LOST_TASK = { prompts: ["unknown"], inference: "", predicted: null, achieved: null, warning: "", held: null };

let shownButtons = "";

/** `press(name)` is called for a button of the advice. */
export function showAdvice(advice, press) {
  const alarm = advice.level === "ERROR" ? `${advice.headline} – ` : "";
  document.title = `${alarm}bfm_ros`;
  byId("bfm-mode").dataset.mode = advice.mode;
  if (alarm && byId("advice").dataset.level !== "ERROR") document.querySelector("main").scrollTo(0, 0);
  byId("advice").dataset.level = advice.level;
  for (const field of ["mode", "robot", "headline", "reason", "next"]) setText(`bfm-${field}`, advice[field]);
  byId("bfm-warnings").replaceChildren(...advice.warnings.map((warning) => element("li", {}, warning)));
  if (JSON.stringify(advice.buttons) === shownButtons) return;
  shownButtons = JSON.stringify(advice.buttons);
  byId("actions").replaceChildren(...advice.buttons.map((button) => createButton(button, press)));
}

function createButton({ name, label, hint, suggested }, press) {
  const button = element("button", { title: hint, class: suggested ? "suggested" : "" }, label);
  const settle = () => {
    button.disabled = true;
    setTimeout(() => (button.disabled = false), SETTLING_TIME);
  };
  button.onclick = () => {
    settle();
    press(name);
  };
  settle();
  return button;
}

export function showTask({ prompts, inference, predicted, achieved, warning, held, holdable }) {
  if (byId("bfm-task").textContent !== prompts.join("")) {
    byId("bfm-task").replaceChildren(...prompts.map((prompt) => element("code", { title: prompt }, prompt)));
  }
  setText("bfm-inference", inference);
  setText("bfm-predicted", predicted?.toFixed(2) ?? "–");
  setText("bfm-achieved", achieved?.toFixed(2) ?? "–");
  showWarning(warning);
  setText("bfm-held", held === null ? "unknown" : held || "nothing");
  byId("release").hidden = !held;
  byId("hold-task").hidden = !holdable || holdable === held;
  byId("hold-task").value = holdable ?? "";
}
