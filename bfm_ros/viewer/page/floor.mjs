// The marks on the floor, as lists of segments. A segment is a pair of [x, y, z] points in m.

const GRID_SPACING = 0.5; // m
export const GRID_RADIUS = 5; // m
const RING_RADIUS = 0.2; // m
const RING_SIDES = 24;

/** Grid lines that are fixed in the world, within a circle around (x, y). */
export function grid(x, y) {
  const across = chords(x).map(([at, half]) => [[at, y - half, 0], [at, y + half, 0]]);
  const along = chords(y).map(([at, half]) => [[x - half, at, 0], [x + half, at, 0]]);
  return [...across, ...along];
}

function chords(centre) {
  const found = [];
  for (let line = Math.ceil((centre - GRID_RADIUS) / GRID_SPACING); ; line++) {
    const offset = line * GRID_SPACING - centre;
    if (offset >= GRID_RADIUS) return found;
    found.push([line * GRID_SPACING, Math.sqrt(Math.max(0, GRID_RADIUS ** 2 - offset ** 2))]);
  }
}

/** A ring at a place, with an arrow along its heading. */
export function placeMark([x, y, yaw]) {
  const at = (angle, radius) => [x + radius * Math.cos(yaw + angle), y + radius * Math.sin(yaw + angle), 0];
  const step = (2 * Math.PI) / RING_SIDES;
  const ring = Array.from({ length: RING_SIDES }, (_, side) => [
    at(side * step, RING_RADIUS),
    at((side + 1) * step, RING_RADIUS),
  ]);
  const tip = at(0, 2 * RING_RADIUS);
  const tails = [at(0, RING_RADIUS), at(0.2, 1.6 * RING_RADIUS), at(-0.2, 1.6 * RING_RADIUS)];
  return [...ring, ...tails.map((tail) => [tail, tip])];
}

/** The [x, y, yaw] that a click on the floor at `point` asks for, or null if that is off the grid. */
export function placeAt(point, base) {
  const [dx, dy] = [point[0] - base[0], point[1] - base[1]];
  return Math.hypot(dx, dy) <= GRID_RADIUS ? [point[0], point[1], Math.atan2(dy, dx)] : null;
}

/** A point that is given from a footprint [x, y, yaw], in the picture's frame. */
export function fromFootprint([x, y, yaw], [ahead, left, up]) {
  const [cos, sin] = [Math.cos(yaw), Math.sin(yaw)];
  return [x + cos * ahead - sin * left, y + sin * ahead + cos * left, up];
}

/** The reverse. */
export function toFootprint([x, y, yaw], point) {
  return fromFootprint([0, 0, -yaw], [point[0] - x, point[1] - y, point[2]]);
}
