// An aircraft over a patchwork of fields. A model file has no outline, so the shape is a stand-in.

import { multiples, roundUp } from "./format.js";
import { add, loft, mix, radians, sub, turn } from "./geometry.js";
import { css } from "./renderer.js";
import { polygon } from "./surface.js";

/** @typedef {import("./renderer.js").Renderer} Renderer */

/** @type {Record<string, Vector>} */
const PALETTE = {
  skin: [196, 205, 216],
  wing: [176, 187, 201],
  canopy: [226, 176, 88],
  dark: [96, 102, 114],
  haze: [176, 200, 220],
};
/** @type {Vector[]} */
const FIELDS = [
  [86, 118, 78],
  [104, 130, 82],
  [128, 136, 90],
  [74, 104, 76],
  [142, 134, 98],
];

/** Sections along x, each with its half width, its half height and its centre's height. @param {number[][]} sections */
function tube(sections) {
  const angles = Array.from({ length: 10 }, (_, k) => (Math.PI * k) / 5);
  /** @type {(section: number[]) => Vector[]} */
  const oval = ([x, width, height, z]) =>
    angles.map((it) => [x, width * Math.cos(it), z + height * Math.sin(it)]);
  return loft(sections.map(oval));
}

/** A flat panel and its mirror image, cut up so that each piece has one depth. @param {Vector[]} corners */
function panels([rootFront, tipFront, tipBack, rootBack]) {
  /** @type {(span: number, chord: number) => Vector} */
  const at = (span, chord) =>
    mix(mix(rootFront, tipFront, span / 3), mix(rootBack, tipBack, span / 3), chord / 3);
  const pieces = [0, 1, 2].flatMap((i) =>
    [0, 1, 2].map((j) => [at(i, j), at(i + 1, j), at(i + 1, j + 1), at(i, j + 1)]),
  );
  const mirrored = pieces.map((piece) => piece.map(([x, y, z]) => /** @type {Vector} */ ([x, -y, z])));
  return rootFront[1] === 0 ? pieces : [...pieces, ...mirrored];
}

/** @type {[Vector[][], Vector][]} In metres: forward, left and up. */
const PARTS = [
  [
    tube([
      [8, 0.02, 0.02, -0.15],
      [7, 0.34, 0.28, -0.08],
      [6, 0.52, 0.46, 0],
    ]),
    PALETTE.dark,
  ],
  [
    tube([
      [6, 0.52, 0.46, 0],
      [4.5, 0.62, 0.56, 0.04],
      [3, 0.72, 0.68, 0],
      [1.5, 0.85, 0.85, -0.08],
      [0, 0.9, 0.86, -0.08],
      [-1.5, 0.9, 0.82, -0.06],
      [-3, 0.85, 0.76, -0.03],
      [-4.5, 0.75, 0.68, 0],
      [-5.8, 0.62, 0.6, 0],
    ]),
    PALETTE.skin,
  ],
  [
    tube([
      [-5.8, 0.62, 0.6, 0],
      [-6.7, 0.46, 0.46, 0],
      [-6.5, 0.02, 0.02, 0],
    ]),
    PALETTE.dark,
  ],
  [
    tube([
      [5.7, 0.03, 0.03, 0.5],
      [4.8, 0.32, 0.3, 0.7],
      [3.8, 0.36, 0.36, 0.8],
      [2.8, 0.28, 0.24, 0.8],
      [1.8, 0.03, 0.03, 0.76],
    ]),
    PALETTE.canopy,
  ],
  [
    panels([
      [4.6, 0.6, 0],
      [0.9, 1.35, 0],
      [-5.9, 1.25, 0],
      [-5.9, 0.65, 0],
    ]),
    PALETTE.skin,
  ],
  [
    panels([
      [0.9, 1.35, 0],
      [-1.9, 4.6, 0],
      [-3, 4.6, 0],
      [-3, 1.3, 0],
    ]),
    PALETTE.wing,
  ],
  [
    panels([
      [-4.3, 1.27, 0],
      [-5.8, 2.8, -0.25],
      [-6.7, 2.8, -0.25],
      [-6.6, 1.25, 0],
    ]),
    PALETTE.wing,
  ],
  [
    panels([
      [-2.6, 0, 0.75],
      [-5.7, 0, 3.4],
      [-6.8, 0, 3.4],
      [-5.8, 0, 0.6],
    ]),
    PALETTE.wing,
  ],
];

/** @param {Renderer} renderer */
function drawLandscape(renderer) {
  const { ctx, width, height, horizon, eye } = renderer;
  const sky = ctx.createLinearGradient(0, horizon - height, 0, horizon);
  sky.addColorStop(0, "#1d4f91");
  sky.addColorStop(0.7, "#5f97cf");
  sky.addColorStop(1, css(PALETTE.haze));
  ctx.fillStyle = sky;
  ctx.fillRect(0, 0, width, height);
  if (eye[2] <= 0) return;
  const size = roundUp(Math.max(100, eye[2] / 2.5));
  const reach = 16 * size;
  for (const x of multiples(eye[0] - reach, eye[0] + reach, size)) {
    for (const y of multiples(eye[1] - reach, eye[1] + reach, size)) {
      const away = Math.hypot(x + size / 2 - eye[0], y + size / 2 - eye[1]) / reach;
      const seen =
        away < 1 &&
        renderer.outline([
          [x, y, 0],
          [x + size, y, 0],
          [x + size, y + size, 0],
          [x, y + size, 0],
        ]);
      if (!seen) continue;
      const chance = Math.abs(Math.sin((12.9898 * x + 78.233 * y) / size) * 43758.5) % 1;
      const colour = mix(FIELDS[Math.floor(chance * FIELDS.length)], PALETTE.haze, away ** 1.2);
      polygon(ctx, css(colour), ...seen.points);
    }
  }
}

/** @param {Renderer} renderer @param {import("./flight.js").Flight} flight @param {Vector[]} trail */
export function drawAircraft(renderer, { position, readings }, trail) {
  drawLandscape(renderer);
  const [roll, pitch, yaw] = [readings.roll, readings.pitch, readings.yaw].map(radians);
  const place = (/** @type {Vector} */ point) =>
    add(position, turn([0, 0, -1], yaw, turn([0, -1, 0], pitch, turn([1, 0, 0], roll, point))));
  // The trail begins well behind the tail, where a camera that follows does not run into it.
  const behind = trail.slice(-400).filter((point) => Math.hypot(...sub(point, position)) > 60);
  behind.slice(1).forEach((point, k) => renderer.rod(behind[k], point, 0, [255, 255, 255], 0.6));
  for (const [faces, colour] of PARTS) {
    for (const face of faces) renderer.face(face.map(place), colour);
  }
  for (const side of [-4.65, 4.65])
    renderer.rod(place([-0.6, side, 0]), place([-3.2, side, 0]), 0.06, PALETTE.skin);
  renderer.flush();
}
