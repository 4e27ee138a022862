// The picture of the robot, and what the pointer does in it: look around, choose a place, and drag a hand.

import { Camera, add, length, subtract } from "./camera.mjs";
import { byId, element, pathData, setText } from "./dom.mjs";
import { GRID_RADIUS, fromFootprint, grid, placeAt, placeMark, toFootprint } from "./floor.mjs";
import { Gesture } from "./gesture.mjs";
import { showNote } from "./messages.mjs";
import { Renderer } from "./renderer.mjs";

const BODY_RADIUS = 0.15; // m around a link. A click there is on the robot, and not on the floor behind it
const AXIS_LENGTH = 0.5; // m
const HAND_PERIOD = 100; // ms between the goals of a dragged hand
const ZOOM_STEP = 1.25;

const positionOf = (pose) => pose.slice(12, 15);

export class Stage {
  #camera = new Camera();
  #gesture = new Gesture(this.#camera);
  #figure = null; // the catalog's shapes and parents
  #obstacles = []; // shapes in the world
  #renderer = null;
  #picture = null; // the view's
  #canPrompt = false;
  #canWalk = false;
  #time = -Infinity; // s, of the latest picture
  #cursor = null; // the pixel under the pointer
  #drag = null; // of a hand. Its point is given from the robot's footprint, so that it comes along on a walk
  #drawing = false;

  /** `onPlace([x, y, yaw])` takes a place in the picture's frame, and `onHand(side, [x, y, z])` a goal in the robot's. */
  constructor(onPlace, onHand) {
    this.onPlace = onPlace;
    this.onHand = onHand;
    const canvas = byId("figure");
    canvas.onpointerdown = (event) => this.#onDown(event);
    canvas.onpointermove = (event) => this.#onMove(event);
    canvas.onpointerup = (event) => this.#onUp(event);
    canvas.onpointercancel = canvas.onpointerleave = (event) => this.#onLeave(event);
    canvas.addEventListener("wheel", (event) => this.#zoom(ZOOM_STEP ** (-event.deltaY / 200)), { passive: true });
    canvas.addEventListener("webglcontextlost", (event) => event.preventDefault()); // asks for it back
    canvas.addEventListener("webglcontextrestored", () => this.setFigure(this.#figure, this.#canWalk));
    byId("zoom-in").onclick = () => this.#zoom(ZOOM_STEP);
    byId("zoom-out").onclick = () => this.#zoom(1 / ZOOM_STEP);
    new ResizeObserver(() => this.#resize()).observe(canvas);
  }

  setFigure(figure, canWalk) {
    const gl = byId("figure").getContext("webgl2");
    if (figure !== this.#figure) this.#camera.fit(figure.scale);
    this.#figure = figure;
    this.#canWalk = canWalk;
    this.#renderer = gl && new Renderer(gl, figure.shapes);
    this.#picture = null;
    byId("handles").replaceChildren(...figure.hands.map((side) => this.#createHandle(side)));
  }

  setObstacles(shapes) {
    this.#obstacles = shapes;
    this.#redraw();
  }

  /** A null `picture` leaves the last one up. `time` is the view's, in s. */
  show(picture, canPrompt, time) {
    let changed = (picture && picture !== this.#picture) || canPrompt !== this.#canPrompt;
    if (picture) {
      const seconds = this.#picture && time >= this.#time ? time - this.#time : Infinity;
      changed = this.#camera.follow(positionOf(picture.links[0]), seconds) || changed;
      this.#picture = picture;
      this.#time = time;
    }
    this.#canPrompt = canPrompt;
    if (!canPrompt) this.release();
    setText("bfm-position", picture ? describePosition(picture) : "");
    if (changed) this.#redraw();
  }

  /** Lets go of a dragged hand, without a last goal. */
  release() {
    if (!this.#drag) return;
    clearInterval(this.#drag.timer);
    this.#drag = null;
    this.#redraw();
  }

  #resize() {
    const canvas = byId("figure");
    this.#camera.width = canvas.clientWidth;
    this.#camera.height = canvas.clientHeight;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    this.#redraw();
  }

  #zoom(factor) {
    this.#camera.zoom(factor);
    this.#redraw();
  }

  #onDown(event) {
    if (event.button !== 0) return;
    event.target.setPointerCapture(event.pointerId);
    this.#gesture.down(event.pointerId, pixelOf(event));
  }

  #onMove(event) {
    this.#gesture.move(event.pointerId, pixelOf(event));
    this.#cursor = this.#gesture.steering ? null : pixelOf(event);
    this.#redraw();
  }

  #onUp(event) {
    const pixel = pixelOf(event);
    if (!this.#gesture.up(event.pointerId) || !this.#picture || !this.#canWalk || this.#isOnRobot(pixel)) return;
    const place = this.#placeUnder(pixel);
    if (place) this.onPlace(place);
    else showNote({ level: "WARN", text: `Not sent: click on the grid, within ${GRID_RADIUS} m of the robot.` });
  }

  #onLeave(event) {
    this.#gesture.up(event.pointerId);
    this.#cursor = null;
    this.#redraw();
  }

  #isOnRobot(pixel) {
    return this.#picture.links.map(positionOf).some((link) => {
      const beside = this.#camera.pick(pixel, link, this.#camera.frame.forward);
      return beside && length(subtract(beside, link)) < BODY_RADIUS * this.#figure.scale;
    });
  }

  #placeUnder(pixel) {
    const point = this.#camera.pick(pixel, [0, 0, 0], [0, 0, 1]);
    return point && !this.#isOnRobot(pixel) ? placeAt(point, this.#picture.footprint) : null;
  }

  #createHandle(side) {
    const label = `Drag to move the ${side} hand`;
    const handle = element("button", { id: `${side}-hand`, "aria-label": label, title: label, tabindex: -1 });
    handle.hidden = true;
    handle.onpointerdown = (event) => {
      if (event.button !== 0 || this.#drag) return;
      handle.setPointerCapture(event.pointerId);
      const timer = setInterval(() => this.#sendHand(), HAND_PERIOD);
      const point = toFootprint(this.#picture.footprint, this.#handPoint(side));
      this.#drag = { side, point, pixel: pixelOf(event), unsent: false, timer };
    };
    handle.onpointermove = (event) => {
      const drag = this.#drag;
      if (drag?.side !== side) return;
      const point = this.#handPoint(side);
      const ring = this.#camera.project(point);
      if (!ring) return;
      const pixel = add(ring, subtract(pixelOf(event), drag.pixel));
      drag.point = toFootprint(this.#picture.footprint, this.#camera.pick(pixel, point, this.#camera.frame.forward));
      drag.pixel = pixelOf(event);
      drag.unsent = true;
      this.#redraw();
    };
    handle.onlostpointercapture = () => {
      this.#sendHand();
      this.release();
    };
    return handle;
  }

  #sendHand() {
    if (!this.#drag?.unsent) return;
    this.#drag.unsent = false;
    this.onHand(this.#drag.side, this.#drag.point);
  }

  #handPoint(side) {
    if (this.#drag?.side === side) return fromFootprint(this.#picture.footprint, this.#drag.point);
    return this.#picture.hand_goals[side] ?? this.#picture.palms[side];
  }

  #redraw() {
    if (this.#drawing) return;
    this.#drawing = true;
    requestAnimationFrame(() => {
      this.#drawing = false;
      if (!this.#picture) return;
      this.#drawFloor();
      this.#drawRobot();
      this.#figure.hands.forEach((side) => this.#drawHandle(side));
    });
  }

  #drawFloor() {
    const { has_odometry: located, place } = this.#picture;
    const cursor = located && this.#canWalk && this.#canPrompt && this.#cursor && this.#placeUnder(this.#cursor);
    this.#drawSegments("grid", grid(...this.#camera.target));
    this.#drawSegments("origin-x", located ? [[[0, 0, 0], [AXIS_LENGTH, 0, 0]]] : []);
    this.#drawSegments("origin-y", located ? [[[0, 0, 0], [0, AXIS_LENGTH, 0]]] : []);
    this.#drawSegments("cursor", cursor ? placeMark(cursor) : []);
    this.#drawSegments("place", place ? placeMark(place) : []);
    this.#drawLabel("origin-label", located && [0, 0, 0]);
    this.#drawLabel("place-label", place && [place[0], place[1], 0]);
  }

  /** A browser without WebGL gets a stick figure. */
  #drawRobot() {
    const { links, ghost } = this.#picture;
    if (this.#renderer) {
      this.#renderer.draw(this.#camera, links, ghost, this.#obstacles);
      return;
    }
    const bones = (poses) => this.#figure.parents.map((parent, link) => [poses[parent], poses[link]].map(positionOf));
    this.#drawSegments("skeleton", bones(links));
    this.#drawSegments("ghost-skeleton", ghost ? bones(ghost) : []);
  }

  #drawHandle(side) {
    const handle = byId(`${side}-hand`);
    const pixel = this.#canPrompt && this.#camera.project(this.#handPoint(side));
    handle.hidden = !pixel;
    if (!pixel) return;
    handle.classList.toggle("target", this.#drag?.side === side || side in this.#picture.hand_goals);
    handle.style.left = `${pixel[0]}px`;
    handle.style.top = `${pixel[1]}px`;
  }

  #drawSegments(id, segments) {
    const visible = segments.map((segment) => this.#camera.projectSegment(...segment)).filter(Boolean);
    byId(id).setAttribute("d", pathData(visible));
  }

  #drawLabel(id, point) {
    const pixel = point && this.#camera.project(point);
    byId(id).setAttribute("visibility", pixel ? "visible" : "hidden");
    if (pixel) byId(id).setAttribute("transform", `translate(${pixel[0]} ${pixel[1] + 4})`);
  }
}

function pixelOf(event) {
  const { left, top } = byId("stage").getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

function describePosition({ footprint, has_odometry }) {
  if (!has_odometry) return "No odometry, so the robot is drawn on the spot.";
  const [x, y, yaw] = footprint.map((value) => value.toFixed(2));
  return `x ${x} m, y ${y} m, heading ${yaw} rad`;
}
