// Joins the page's parts to viewer_node. The requests are defined in ../requests.py, and the view in ../console.py.

import { PromptBox } from "./box.mjs";
import { ClipPanel } from "./clip.mjs";
import { byId, setText } from "./dom.mjs";
import { HistoryPanel } from "./history.mjs";
import { Link } from "./link.mjs";
import { setUpMessages, showNote } from "./messages.mjs";
import { Pad } from "./pad.mjs";
import { PoseSliders, setUpTabs, showControls, showReference, showTasks } from "./panels.mjs";
import { drawPlot } from "./plot.mjs";
import { Stage } from "./stage.mjs";
import { LOST_ADVICE, LOST_TASK, showAdvice, showTask } from "./status.mjs";

const PLOT_PERIOD = 0.5; // s

const box = new PromptBox((text) => send({ type: "prompt", text }));
const pad = new Pad((velocity) => link.send({ type: "drive", velocity }));
const sliders = new PoseSliders(box);
const history = new HistoryPanel(box, (tasks, share) => send({ type: "blend", tasks, share }));
const clips = new ClipPanel((name, data, fps) => send({ type: "clip", name, data, fps }));
const stage = new Stage(
  (place) => send({ type: "place", place }),
  (side, point) => send({ type: "hand", side, point }),
);
let shownCatalog = "";
let plotTime = -Infinity; // s, on the server's clock
let online = false;
let canWalk = false;

function send(request) {
  // While the server is silent, nothing but a stop is worth leaving in its queue.
  const sent = (online || request.type === "stop") && link.send(request);
  showNote(sent ? null : { level: "ERROR", text: "Not sent: there is no connection." });
}

const press = (button) => send({ type: "press", button });

function stop(emergency) {
  send({ type: "stop", emergency });
  clips.stop();
  pad.release();
  stage.release();
}

function setOnline(value, canStop) {
  online = value;
  document.body.classList.toggle("offline", !online);
  byId("stop").disabled = !canStop;
  byId("emergency-stop").disabled = !canStop;
}

function showRobot(picture, canPrompt, time) {
  document.body.classList.toggle("no-state", !picture);
  document.body.classList.toggle("no-prompts", !canPrompt);
  pad.setEnabled(canPrompt && canWalk);
  stage.show(picture, canPrompt, time);
}

function onCatalog(catalog) {
  if (JSON.stringify(catalog) === shownCatalog) return; // the same server is back, so the controls keep their values
  shownCatalog = JSON.stringify(catalog);
  canWalk = catalog.controls.walk;
  showControls({ ...catalog.controls, hands: catalog.figure.hands.length > 0 });
  byId("prompt").placeholder = catalog.example;
  stage.setFigure(catalog.figure, canWalk);
  clips.setLimit(catalog.controls.clips ? catalog.max_clip_bytes : 0);
  sliders.show(catalog.joints);
  showTasks(catalog.tasks, box);
  showReference(catalog.reference, box);
}

function onView(view, changes) {
  const fresh = online ? changes : view;
  setOnline(true, true);
  if ("advice" in fresh) showAdvice(view.advice, press);
  if ("task" in fresh) showTask(view.task);
  if ("note" in fresh) showNote(view.note, view.note?.suggestions.map((text) => box.snippet(text)));
  if ("rest" in fresh) sliders.showRest(view.rest);
  for (const line of ["working", "limits", "load"]) setText(`bfm-${line}`, view[line]);
  if ("obstacles" in fresh) stage.setObstacles(view.obstacles);
  clips.show(view.clip);
  if ("history" in fresh) history.show(view.history);
  if ("plot" in fresh || view.time - plotTime > PLOT_PERIOD) {
    drawPlot(view.plot, view.time);
    plotTime = view.time;
  }
  showRobot(view.picture, view.can_prompt, view.time);
}

function onLost(canStillSend) {
  if (online) showNote(null);
  setOnline(false, canStillSend);
  showAdvice(LOST_ADVICE, press);
  showTask(LOST_TASK);
  history.showLost();
  clips.show(null);
  for (const line of ["limits", "load"]) setText(`bfm-${line}`, "unknown");
  setText("bfm-working", "");
  showRobot(null, false);
}

const link = new Link({
  connect: () => new WebSocket(new URL("socket", location.href.replace(/^http/, "ws"))),
  question: () => ({ pose: sliders.draft }),
  onCatalog,
  onView,
  onLost,
});

setUpMessages();
setUpTabs(() => pad.release());
byId("stop").onclick = byId("stop-clip").onclick = () => stop(false);
byId("emergency-stop").onclick = () => stop(true);
byId("release").onclick = () => send({ type: "prompt", text: "hold:" });
byId("hold-task").onclick = (event) => box.submit(`hold: ${event.target.value}`);
