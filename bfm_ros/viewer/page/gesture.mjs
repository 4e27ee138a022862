// What the pointers on the picture mean: one that stays put clicks, one that moves looks around, and two zoom.

import { length, subtract } from "./camera.mjs";

const CLICK_SLOP = 5; // pixels that the pointer may move in a click

export class Gesture {
  #pointers = new Map(); // each one's latest pixel, by its id
  #start = null; // the pixel of what may still become a click
  #camera;

  constructor(camera) {
    this.#camera = camera;
  }

  /** Whether the camera is being moved. */
  get steering() {
    return this.#pointers.size > 0 && !this.#start;
  }

  down(id, pixel) {
    this.#pointers.set(id, pixel);
    this.#start = this.#pointers.size === 1 ? pixel : null;
  }

  move(id, pixel) {
    const last = this.#pointers.get(id);
    if (!last) return;
    const other = [...this.#pointers].find(([key]) => key !== id)?.[1];
    const spread = (point) => Math.max(1, length(subtract(point, other)));
    if (this.#start && length(subtract(pixel, this.#start)) > CLICK_SLOP) this.#start = null;
    if (other) this.#camera.zoom(spread(pixel) / spread(last));
    else if (!this.#start) this.#camera.orbit(...subtract(pixel, last));
    this.#pointers.set(id, pixel);
  }

  /** Returns whether that was a click. */
  up(id) {
    const clicked = this.#pointers.delete(id) && this.#start !== null;
    this.#start = null;
    return clicked;
  }
}
