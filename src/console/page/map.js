// The moving map. For an aircraft north is up, and for a vehicle x is.

import { byId, fill, h } from "./dom.js";
import { aircraft } from "./flight.js";
import { clamp, multiples, roundUp } from "./format.js";
import { on } from "./store.js";
import { COLOURS, label, line, polygon, Surface } from "./surface.js";
import { track } from "./track.js";

const surface = new Surface(draw);
let zoom = 1;

/** @param {import("./surface.js").Context2D} ctx @param {number} width @param {number} height */
function draw(ctx, width, height) {
  if (!track.now) return;
  const { position, heading } = track.now;
  const legs = track.recorded?.legs.map((leg) => leg.map((point) => point.position)) ?? [];
  const points = [...legs.flat(), ...track.points, position];
  const middle = (/** @type {number} */ axis) => {
    const values = points.map((point) => point[axis]);
    return (Math.min(...values) + Math.max(...values)) / 2;
  };
  // A recording's whole track stands still, unless the map is too close to hold it.
  const [x, y] = track.recorded && zoom >= 1 ? [middle(0), middle(1)] : position;
  const room = (/** @type {Vector} */ point) =>
    Math.max(Math.abs(point[0] - x) / height, Math.abs(point[1] - y) / width);
  const needed = points.reduce((most, point) => Math.max(most, 2.3 * room(point)), aircraft ? 5 : 0.2);
  const metresPerPixel = zoom * 1.25 ** Math.ceil(Math.log(needed) / Math.log(1.25));
  const place = (/** @type {number[]} */ [up, left]) => [
    width / 2 - (left - y) / metresPerPixel,
    height / 2 - (up - x) / metresPerPixel,
  ];

  const step = roundUp(45 * metresPerPixel);
  const reach = Math.max(width, height) * metresPerPixel;
  for (const up of multiples(x - reach, x + reach, step))
    line(ctx, COLOURS.grid, 1, place([up, y - reach]), place([up, y + reach]));
  for (const left of multiples(y - reach, y + reach, step))
    line(ctx, COLOURS.grid, 1, place([x - reach, left]), place([x + reach, left]));
  for (const leg of legs) line(ctx, COLOURS.dim, 1.5, ...leg.map(place));
  line(ctx, COLOURS.accent, 2, ...track.points.map(place), place(position));
  if (track.recorded?.isComplete === false) label(ctx, "Computing the rest…", 12, 34, "left");

  const [right, bottom] = [12 + step / metresPerPixel, height - 12];
  line(ctx, COLOURS.dim, 1.5, [12, bottom - 4], [12, bottom], [right, bottom], [right, bottom - 4]);
  label(
    ctx,
    step < 1000 ? `${Number(step.toPrecision(1))} m` : `${step / 1000} km`,
    right + 6,
    bottom - 2,
    "left",
  );
  label(ctx, aircraft ? "N ↑" : "x ↑", width - 12, 17, "right");
  const [across, down] = place(position);
  ctx.translate(across, down);
  ctx.rotate(-heading);
  polygon(ctx, COLOURS.text, [0, -10], [7, 8], [0, 4], [-7, 8]);
}

export function startMap() {
  const card = byId("map");
  fill(card, surface.box, h("h2", "caption", "Map"));
  card.hidden = true;
  surface.onZoom((factor) => {
    zoom = clamp(zoom * factor, 0.01, 100);
    surface.refresh();
  });
  on(["rig", "pose"], () => {
    card.hidden = !track.now || (!!aircraft && !("north" in aircraft.units));
    surface.refresh();
  });
}
