// What lies under a mechanism: a grid, or the model's own road with its bumps and its friction.

import { clamp, multiples, roundUp } from "./format.js";
import { mix, ring } from "./geometry.js";
import { ask } from "./connection.js";
import { css } from "./renderer.js";
import { polygon } from "./surface.js";

/** The road is read in a patch that reaches this far along x and along y, in metres. */
const [LENGTH, WIDTH] = [20, 10];
const SAMPLES_PER_METRE = 8;
/** The patch moves in strides of this many metres, which is also the size of its tiles. */
const TILE = 2;
/** @type {Record<string, Vector>} */
const PALETTE = {
  backdrop: [21, 27, 36],
  grid: [120, 140, 170],
  asphalt: [62, 70, 84],
  ice: [130, 190, 230],
};

/** @typedef {import("./renderer.js").Renderer} Renderer */

/** @param {Renderer} renderer @param {Vector} centre @param {number} reach */
export function drawGrid(renderer, [x, y, z], reach) {
  const step = roundUp(reach / 7);
  const [xs, ys] = [x, y].map((middle) => multiples(middle - reach, middle + reach, step));
  for (const a of xs) {
    for (const b of ys) {
      const fade = (/** @type {number} */ da, /** @type {number} */ db) =>
        0.4 * Math.max(0, 1 - Math.hypot(a + da - x, b + db - y) / (reach - step / 2));
      renderer.rod([a, b, z], [a + step, b, z], 0, PALETTE.grid, fade(step / 2, 0));
      renderer.rod([a, b, z], [a, b + step, z], 0, PALETTE.grid, fade(0, step / 2));
    }
  }
  renderer.flush();
}

/** The road about one point. */
class Patch {
  /** @type {{ corners: Vector[], colour: Vector }[]} */
  tiles = [];
  place = "";
  isPending = false;

  /** @param {string} plant @param {() => void} changed */
  constructor(plant, changed) {
    this.plant = plant;
    this.changed = changed;
  }

  /** Asks for the patch about a point, unless it has it. @param {Vector} point */
  async fetch(point) {
    const [x0, y0] = point.map((it) => TILE * Math.round(it / TILE));
    if (this.isPending || this.place === `${x0} ${y0}`) return;
    this.isPending = true;
    const x = Array.from(
      { length: 2 * LENGTH * SAMPLES_PER_METRE + 1 },
      (_, k) => x0 - LENGTH + k / SAMPLES_PER_METRE,
    );
    const y = Array.from({ length: 2 * WIDTH + 1 }, (_, k) => y0 - WIDTH + k);
    const reply = await ask("terrain", { plant: this.plant, x, y }).catch(() => null);
    this.isPending = false;
    if (!reply) return;
    this.place = `${x0} ${y0}`;
    this.tiles = y.slice(1).flatMap((_, row) => this.strip(x, y, row, reply));
    this.changed();
  }

  /** One metre of the road's width, cut only where it bends. @param {number[]} x @param {number[]} y @param {number} row @param {Reply} reply */
  strip(x, y, row, { heights, frictions }) {
    /** @type {(k: number, side: number) => Vector} */
    const corner = (k, side) => [x[k], y[row + side], heights[k * y.length + row + side]];
    // The edge that is farther from y = 0, where two frictions often meet.
    const friction = (/** @type {number} */ k) => frictions[k * y.length + row + Number(y[row] >= 0)];
    const bends = (/** @type {number} */ k) =>
      [0, 1].some(
        (side) => Math.abs(corner(k - 1, side)[2] - 2 * corner(k, side)[2] + corner(k + 1, side)[2]) > 2e-3,
      );
    const tiles = [];
    for (let [from, to] = [0, 1]; to < x.length; to++) {
      if (x[to] % TILE !== 0 && !bends(to) && Math.abs(friction(to) - friction(from)) < 0.05) continue;
      const isDark = (Math.floor(x[from] / TILE) + Math.floor(y[row] / TILE)) % 2 === 0;
      const paint = mix(PALETTE.asphalt, PALETTE.ice, clamp(1 - friction(from), 0, 1));
      const corners = [corner(from, 0), corner(to, 0), corner(to, 1), corner(from, 1)];
      tiles.push({ corners, colour: mix(paint, PALETTE.backdrop, isDark ? 0.14 : 0) });
      from = to;
    }
    return tiles;
  }
}

export class Road {
  /** @param {string} plant @param {() => void} changed */
  constructor(plant, changed) {
    this.patches = [new Patch(plant, changed), new Patch(plant, changed)];
  }

  /** @param {Renderer} renderer @param {Vector[]} foci The vehicle, and what a camera that stands still looks at. */
  draw(renderer, foci) {
    foci.forEach((focus, index) => this.patches[index].fetch(focus));
    for (const { corners, colour } of this.patches.slice(0, foci.length).flatMap((patch) => patch.tiles)) {
      const [x, y] = mix(corners[0], corners[2], 0.5);
      const away = Math.min(
        ...foci.map((it) => Math.hypot((x - it[0]) / (LENGTH - TILE), (y - it[1]) / (WIDTH - 1))),
      );
      if (away < 1) renderer.face(corners, mix(colour, PALETTE.backdrop, away ** 2));
    }
    renderer.flush();
  }
}

/** @param {Renderer} renderer @param {Vector} centre @param {number} radius */
export function drawShadow(renderer, centre, radius) {
  const seen = renderer.outline(ring(centre, [0, 0, 1], radius, 16));
  if (seen) polygon(renderer.ctx, css([0, 0, 0], 1, 0.3), ...seen.points);
}
