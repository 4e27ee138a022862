// A camera that orbits a point. Points are [x, y, z] in m, with z up; pixels are [right, down] from the stage's corner.

const FOCAL_LENGTH = 2.9; // in half heights of the stage: a vertical field of view of 38 degrees
const NEAR = 0.1; // m
const FAR = 100; // m
const TURN_PER_PIXEL = 0.008; // rad
const ELEVATION_RANGE = [0.02, 1.45]; // rad
const DISTANCE_RANGE = [0.6, 15]; // m
const FOLLOW_TIME = 0.15; // s by which it trails the robot
const FOLLOW_SLACK = 0.02; // m within which it stays put, so that a still robot needs no drawing
const [TARGET_HEIGHT, DISTANCE] = [0.65, 3.2]; // m, for a robot at a scale of 1

export const add = (a, b) => a.map((value, axis) => value + b[axis]);
export const subtract = (a, b) => a.map((value, axis) => value - b[axis]);
export const scale = (vector, factor) => vector.map((value) => value * factor);
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const length = (vector) => Math.hypot(...vector);
const clamp = (value, [low, high]) => Math.min(high, Math.max(low, value));

export class Camera {
  target = [0, 0, TARGET_HEIGHT];
  azimuth = 0.6; // rad about z, from the x axis to the eye
  elevation = 0.33; // rad
  distance = DISTANCE; // m
  width = 1; // pixels
  height = 1;

  /** The camera's unit axes, and its position. */
  get frame() {
    const [cos, sin] = [Math.cos(this.azimuth), Math.sin(this.azimuth)];
    const [level, rise] = [Math.cos(this.elevation), Math.sin(this.elevation)];
    const forward = [-level * cos, -level * sin, -rise];
    return {
      forward,
      right: [-sin, cos, 0],
      up: [-rise * cos, -rise * sin, level],
      eye: subtract(this.target, scale(forward, this.distance)),
    };
  }

  /** World to clip coordinates, in column-major order. */
  get matrix() {
    const { forward, right, up, eye } = this.frame;
    const row = (axis, factor, offset = 0) => [...scale(axis, factor), offset - factor * dot(axis, eye)];
    const rows = [
      row(right, (FOCAL_LENGTH * this.height) / this.width),
      row(up, FOCAL_LENGTH),
      row(forward, (FAR + NEAR) / (FAR - NEAR), (2 * FAR * NEAR) / (NEAR - FAR)),
      row(forward, 1),
    ];
    return [0, 1, 2, 3].flatMap((column) => rows.map((values) => values[column]));
  }

  /** Frames a robot of that scale, which is its manifest's. */
  fit(factor) {
    this.target[2] = TARGET_HEIGHT * factor;
    this.distance = clamp(DISTANCE * factor, DISTANCE_RANGE);
  }

  /** Moves toward a point for so many seconds, however few views they held. Returns whether it moved. */
  follow(point, seconds) {
    const [dx, dy] = subtract(point, this.target);
    if (Math.hypot(dx, dy) < FOLLOW_SLACK) return false;
    const share = 1 - Math.exp(-seconds / FOLLOW_TIME);
    this.target[0] += share * dx;
    this.target[1] += share * dy;
    return true;
  }

  orbit(pixelsRight, pixelsDown) {
    this.azimuth -= pixelsRight * TURN_PER_PIXEL;
    this.elevation = clamp(this.elevation + pixelsDown * TURN_PER_PIXEL, ELEVATION_RANGE);
  }

  zoom(factor) {
    this.distance = clamp(this.distance / factor, DISTANCE_RANGE);
  }

  /** The pixel of a point, or null if it is behind the camera. */
  project(point) {
    const { forward, right, up, eye } = this.frame;
    const offset = subtract(point, eye);
    const depth = dot(offset, forward);
    if (depth < NEAR / 2) return null;
    const pixelsPerMetre = (FOCAL_LENGTH * this.height) / 2 / depth;
    return [this.width / 2 + dot(offset, right) * pixelsPerMetre, this.height / 2 - dot(offset, up) * pixelsPerMetre];
  }

  /** The pixels at the ends of the part of a segment that is before the camera, or null if no part is. */
  projectSegment(start, end) {
    const { forward, eye } = this.frame;
    const [startDepth, endDepth] = [start, end].map((point) => dot(subtract(point, eye), forward));
    if (startDepth < NEAR && endDepth < NEAR) return null;
    const cut = () => add(start, scale(subtract(end, start), (NEAR - startDepth) / (endDepth - startDepth)));
    return [this.project(startDepth < NEAR ? cut() : start), this.project(endDepth < NEAR ? cut() : end)];
  }

  /** The point under a pixel on the plane through `origin` with this normal, or null if the ray misses the plane. */
  pick([x, y], origin, normal) {
    const { forward, right, up, eye } = this.frame;
    const focalPixels = (FOCAL_LENGTH * this.height) / 2;
    const across = add(scale(right, x - this.width / 2), scale(up, this.height / 2 - y));
    const ray = add(forward, scale(across, 1 / focalPixels));
    const depth = dot(subtract(origin, eye), normal) / dot(ray, normal);
    return depth > 0 && Number.isFinite(depth) ? add(eye, scale(ray, depth)) : null;
  }
}
