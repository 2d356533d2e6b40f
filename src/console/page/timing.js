// The jitter histograms, the overruns, and where the time of a step goes.

import { bar, byId, fill, h, isShown, morph, table } from "./dom.js";
import { count, duration } from "./format.js";
import { on, state } from "./store.js";
import { COLOURS, label, line, Surface } from "./surface.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [44, 22, 16, 20];
const EVERY_PERIOD = ["(runtime)", "(receive)", "(send)"];

/** @param {Times} times */
function total(times) {
  return times.bins.reduce((sum, bin) => sum + bin[2], 0);
}

/** The upper edge of the bin that holds this share of the times. @param {Times} times @param {number} share */
function quantile(times, share) {
  let left = share * total(times);
  return Math.min(times.max, times.bins.find((bin) => (left -= bin[2]) <= 0)?.[1] ?? NaN);
}

/**
 * Both axes are logarithmic, so that one late step in a million shows.
 * @param {import("./surface.js").Context2D} ctx @param {number} width @param {number} height
 * @param {Times} times @param {number} period
 */
function drawHistogram(ctx, width, height, times, period) {
  const runsFree = state.survey?.clock === "free" && state.survey.step > 0;
  const emptyText = runsFree ? "The free clock never sleeps." : "Nothing has been measured.";
  if (times.bins.length === 0) return label(ctx, emptyText, width / 2, height / 2);
  const first = Math.floor(Math.log10(Math.max(1, Math.min(times.bins[0][0], period / 10))));
  const last = Math.ceil(Math.log10(Math.max(times.max, period) * 1.1));
  const tallest = Math.ceil(Math.log10(Math.max(10, ...times.bins.map((bin) => bin[2]))));
  const floor = height - BOTTOM;
  const x = (/** @type {number} */ ns) =>
    LEFT + ((Math.log10(Math.max(1, ns)) - first) / (last - first)) * (width - LEFT - RIGHT);
  const y = (/** @type {number} */ steps) =>
    floor - ((Math.log10(steps) + 0.3) / (tallest + 0.3)) * (floor - TOP);
  for (let power = 0; power <= tallest; power++) {
    const level = Math.round(y(10 ** power)) + 0.5;
    line(ctx, COLOURS.grid, 1, [LEFT, level], [width - RIGHT, level]);
    label(ctx, `${10 ** (power % 3)}${["", "k", "M", "G"][Math.floor(power / 3)]}`, LEFT - 6, level, "right");
  }
  for (let power = first; power <= last; power++) {
    const place = Math.round(x(10 ** power)) + 0.5;
    line(ctx, COLOURS.grid, 1, [place, TOP], [place, floor]);
    label(ctx, duration(10 ** power), place, height - 8);
  }
  for (const [low, high, steps] of times.bins) {
    ctx.fillStyle = low >= period ? COLOURS.bad : COLOURS.accent;
    ctx.fillRect(x(low), y(steps), Math.max(1, x(high) - x(low)) + 0.3, floor - y(steps));
  }
  ctx.setLineDash([4, 3]);
  line(ctx, COLOURS.bad, 1, [x(period), TOP], [x(period), floor]);
  label(ctx, "period", x(period), 7, "center", COLOURS.bad);
}

/** @param {string} title @param {"wake_latency_ns" | "step_time_ns"} key */
function histogram(title, key) {
  const figures = h("div", "quantiles row");
  const surface = new Surface((ctx, width, height) => {
    if (state.survey) drawHistogram(ctx, width, height, state.survey[key], state.survey.step_s * 1e9);
  });
  const show = (/** @type {Survey} */ survey) => {
    const shares = Object.entries({ median: 0.5, "99%": 0.99, "99.9%": 0.999, max: 1 });
    const figure = (/** @type {[string, number]} */ [name, share]) =>
      h("span", {}, h("span", "dim", `${name} `), duration(quantile(survey[key], share)));
    fill(figures, ...shares.map(figure));
    surface.refresh();
  };
  return { card: h("section", "card", h("h2", {}, title), figures, surface.box), show };
}

/** @param {Survey} survey */
function tiles(survey) {
  const tile = (/** @type {string} */ title, /** @type {string} */ text, isBad = false) =>
    h("section", "card", h("h2", {}, title), h("p", isBad ? "bad" : "", text));
  const mean = survey.step_time_ns.sum / total(survey.step_time_ns);
  return [
    tile("Steps", count(survey.step)),
    tile("Overruns", count(survey.overruns), survey.overruns > 0),
    tile("Mean step", duration(mean)),
    tile("Share of the period", mean > 0 ? `${(mean / survey.step_s / 1e7).toFixed(1)}%` : "–"),
    tile("Frames dropped", count(survey.frames_dropped), survey.frames_dropped > 0),
  ];
}

/** @param {Survey} survey */
function costs(survey) {
  if (survey.recording) return h("p", "empty", "A recording does not hold the cost of each block.");
  // In real time the buses and the commands go on through a pause, and the blocks do not.
  const periods = (/** @type {string} */ name) =>
    survey.clock !== "free" && EVERY_PERIOD.includes(name) ? survey.turns : survey.step;
  const blocks = survey.blocks.map((it) => ({ ...it, mean: it.total_ns / Math.max(1, periods(it.name)) }));
  blocks.sort((a, b) => b.mean - a.mean);
  const sum = blocks.reduce((sum, block) => sum + block.mean, 0) || 1;
  const rows = blocks.map(({ name, thread, mean, max_ns }) => [
    h("span", name.startsWith("(") ? "dim" : "", thread ? `${name}, on ${thread}` : name),
    bar(mean / sum),
    h("span", "number", `${((100 * mean) / sum).toFixed(1)}%`),
    h("span", "number", duration(mean)),
    h("span", "number", duration(max_ns)),
  ]);
  return table(["Block", "", "Share>", "Mean>", "Longest>"], rows);
}

export function startTiming() {
  const histograms = [
    histogram("Wake-up latency", "wake_latency_ns"),
    histogram("Step time", "step_time_ns"),
  ];
  const [page, top, bottom] = [byId("timing"), h("div", "tiles"), h("section", "card")];
  fill(page, top, h("div", "histograms", ...histograms.map(({ card }) => card)), bottom);
  on(["survey", "view"], () => {
    const { survey } = state;
    if (!survey || !isShown(page)) return;
    morph(top, h("div", {}, ...tiles(survey)));
    morph(bottom, h("div", {}, h("h2", {}, "Where the time goes"), costs(survey)));
    for (const { show } of histograms) show(survey);
  });
}
