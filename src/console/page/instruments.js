// The primary flight display: attitude, slip, speed, altitude, climb and heading.

import { byId, fill } from "./dom.js";
import { aircraft, flight, hasNoData } from "./flight.js";
import { clamp, multiples } from "./format.js";
import { radians } from "./geometry.js";
import { on } from "./store.js";
import { clipped, COLOURS, font, label, line, polygon, Surface } from "./surface.js";

/** It is drawn this high, and at least this wide, and then scaled to fit. */
const [HEIGHT, WIDTH] = [280, 380];
const [WHITE, YELLOW, SHADE] = ["#ffffff", "#ffd84a", "#0a101899"];
const PIXELS_PER_DEGREE = 4.4;
const TAPE = 92;
const BANK_RADIUS = 108;

/** @typedef {import("./surface.js").Context2D} Context2D */

/** @param {Context2D} ctx @param {Record<string, number>} readings */
function drawAttitude(ctx, readings) {
  const { roll, pitch, beta } = readings;
  ctx.save();
  ctx.rotate(-radians(roll));
  const horizon = pitch * PIXELS_PER_DEGREE;
  polygon(ctx, "#2f7ac6", [-900, -900], [900, -900], [900, horizon], [-900, horizon]);
  polygon(ctx, "#7a5230", [-900, 900], [900, 900], [900, horizon], [-900, horizon]);
  line(ctx, WHITE, 1.5, [-900, horizon], [900, horizon]);
  for (const rung of multiples(Math.max(-90, pitch - 19), Math.min(90, pitch + 19), 5).filter(
    (it) => it !== 0,
  )) {
    const [y, half] = [horizon - rung * PIXELS_PER_DEGREE, rung % 10 === 0 ? 30 : 14];
    line(ctx, WHITE, 1.2, [-half, y], [half, y]);
    if (rung % 10 === 0) for (const x of [-43, 43]) label(ctx, String(Math.abs(rung)), x, y, "center", WHITE);
  }
  polygon(ctx, YELLOW, [0, -BANK_RADIUS], [7, 11 - BANK_RADIUS], [-7, 11 - BANK_RADIUS]);
  // The ball goes where the sideways force leaves it. Without an accelerometer, side-slip stands in.
  const [side, down] = [readings["specific_force.y"], readings["specific_force.z"]];
  const ball = side === undefined ? beta : (-Math.atan2(side, Math.abs(down)) * 180) / Math.PI;
  const slip = clamp(3 * ball, -30, 30);
  if (!Number.isNaN(slip)) line(ctx, YELLOW, 4, [slip - 8, 15 - BANK_RADIUS], [slip + 8, 15 - BANK_RADIUS]);
  ctx.restore();
  for (const bank of [-60, -45, -30, -20, -10, 0, 10, 20, 30, 45, 60]) {
    const at = (/** @type {number} */ radius) => [
      radius * Math.sin(radians(bank)),
      -radius * Math.cos(radians(bank)),
    ];
    line(ctx, WHITE, 1.5, at(BANK_RADIUS), at(BANK_RADIUS + (bank % 30 === 0 ? 11 : 6)));
  }
  for (const [colour, width] of /** @type {const} */ ([
    ["#000000", 6],
    [YELLOW, 3.5],
  ])) {
    for (const side of [-1, 1]) line(ctx, colour, width, [side * 70, 0], [side * 24, 0], [side * 24, 9]);
    line(ctx, colour, width, [-width / 2, 0], [width / 2, 0]);
  }
}

/** @param {Context2D} ctx @param {string} text @param {number} x @param {number} y @param {number} half Of its width. */
function drawReadout(ctx, text, x, y, half) {
  const corners = [
    [x - half, y - 11],
    [x + half, y - 11],
    [x + half, y + 11],
    [x - half, y + 11],
  ];
  polygon(ctx, "#000000", ...corners);
  line(ctx, WHITE, 1, ...corners, corners[0]);
  ctx.font = font(15, 600);
  label(ctx, text, x, y + 1, "center", WHITE);
  ctx.font = font(11);
}

/**
 * A scale that slides past its readout. Its ticks are on the `side` of 1, the right, or of −1.
 * @param {Context2D} ctx @param {number} x @param {number} side @param {number} value @param {number} step @param {string} unit
 */
function drawTape(ctx, x, side, value, step, unit) {
  polygon(ctx, SHADE, [x - 28, -TAPE], [x + 28, -TAPE], [x + 28, TAPE], [x - 28, TAPE]);
  clipped(ctx, [x - 28, -TAPE, 56, 2 * TAPE], () => {
    for (const mark of multiples(value - 7 * step, value + 7 * step, step)) {
      const y = ((value - mark) / step) * 16;
      line(ctx, WHITE, 1, [x + side * 28, y], [x + side * 21, y]);
      if (mark % (2 * step) === 0) label(ctx, String(mark), x - side * 3, y, "center", WHITE);
    }
  });
  drawReadout(ctx, value.toFixed(0), x, 0, 28);
  label(ctx, unit, x, -TAPE - 10, "center", WHITE);
}

/** @param {Context2D} ctx @param {number} x @param {number} climb In each second. @param {string} unit Of length. */
function drawClimb(ctx, x, climb, unit) {
  const [reach, full] = [TAPE - 14, unit === "ft" ? 200 : 60];
  // The scale is finest about zero.
  const y = (/** @type {number} */ rate) =>
    -Math.sign(rate) * Math.sqrt(Math.min(1, Math.abs(rate) / full)) * reach;
  polygon(ctx, SHADE, [x - 8, -reach - 6], [x + 8, -reach - 6], [x + 8, reach + 6], [x - 8, reach + 6]);
  for (const share of [-1, -0.5, -0.1, 0, 0.1, 0.5, 1])
    line(ctx, WHITE, 1, [x - 8, y(share * full)], [x - 2, y(share * full)]);
  line(ctx, "#5ef0a0", 5, [x + 3, 0], [x + 3, y(climb)]);
  label(
    ctx,
    `${climb < 0 ? "↓" : "↑"} ${Math.abs(60 * climb).toFixed(0)} ${unit}/min`,
    x + 8,
    TAPE + 12,
    "right",
    WHITE,
  );
}

/** @param {Context2D} ctx @param {number} y @param {number} yaw */
function drawHeading(ctx, y, yaw) {
  const wrapped = (/** @type {number} */ degrees) => ((Math.round(degrees) % 360) + 360) % 360;
  polygon(ctx, SHADE, [-100, y - 13], [100, y - 13], [100, y + 13], [-100, y + 13]);
  clipped(ctx, [-100, y - 13, 200, 26], () => {
    for (const mark of multiples(yaw - 35, yaw + 35, 5)) {
      const x = 3.4 * (mark - yaw);
      line(ctx, WHITE, 1, [x, y - 13], [x, y - (mark % 10 === 0 ? 6 : 9)]);
      if (mark % 10 === 0)
        label(
          ctx,
          ["N", "E", "S", "W"][wrapped(mark) / 90] ?? String(wrapped(mark)),
          x,
          y + 4,
          "center",
          WHITE,
        );
    }
  });
  drawReadout(ctx, `${String(wrapped(yaw)).padStart(3, "0")}°`, 0, y + 1, 23);
}

/** @param {Context2D} ctx @param {number} width @param {number} height */
function drawFlag(ctx, width, height) {
  line(ctx, COLOURS.bad, 2, [0, 0], [width, height]);
  line(ctx, COLOURS.bad, 2, [0, height], [width, 0]);
  drawReadout(ctx, "NO DATA", width / 2, height / 2, 48);
}

/** @param {Context2D} ctx @param {number} width @param {number} height */
function draw(ctx, width, height) {
  if (hasNoData) return drawFlag(ctx, width, height);
  if (!flight) return;
  const { readings, units } = flight;
  const factor = Math.min(height / HEIGHT, width / WIDTH);
  const edge = Math.min(width / factor / 2, 230);
  ctx.translate(width / 2, height / 2 - 6 * factor);
  ctx.scale(factor, factor);
  drawAttitude(ctx, readings);
  drawTape(ctx, 38 - edge, 1, readings.speed, 10, units.speed);
  drawTape(ctx, edge - 56, -1, readings.altitude, 100, units.altitude);
  if (Number.isFinite(readings.climb_rate)) drawClimb(ctx, edge - 17, readings.climb_rate, units.altitude);
  drawHeading(ctx, HEIGHT / 2 - 13, readings.yaw);
  /** @type {[number, (value: number) => string][]} */
  const extras = [
    [readings.mach, (it) => `M ${it.toFixed(2)}`],
    [readings.alpha, (it) => `α ${it.toFixed(1)}°`],
    [readings.load_factor, (it) => `${it.toFixed(1)} g`],
  ];
  extras
    .filter(([value]) => Number.isFinite(value))
    .forEach(([value, words], row) =>
      label(ctx, words(value), 12 - edge, TAPE + 12 + 14 * row, "left", WHITE),
    );
}

export function startInstruments() {
  const [card, surface] = [byId("instruments"), new Surface(draw)];
  fill(card, surface.box);
  card.hidden = true;
  on(["rig"], () => (card.hidden = !aircraft));
  on(["rig", "pose"], () => {
    byId("stage").classList.toggle("blind", hasNoData);
    surface.refresh();
  });
}
