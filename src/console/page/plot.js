// One plot: its legend, its axes, its traces and their 3σ bands.

import { button, h, setText } from "./dom.js";
import { envelope } from "./envelope.js";
import { clamp, multiples, number, roundUp, scaleOf, tick, unit } from "./format.js";
import { addTrace, removeTrace, sigmaOf } from "./layout.js";
import { markOf, signalOf, state } from "./store.js";
import { clipped, COLOURS, label, line, polygon, Surface } from "./surface.js";
import { timebase } from "./timebase.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [58, 12, 6, 18];
/** Values that all lie below this are the rounding errors of a zero, and get no axis of their own. */
const ROUNDING = 1e-12;

/** @typedef {import("./envelope.js").Column} Column */

/** @param {string} name @param {number} order @param {number} plot */
function makeTrace(name, order, plot) {
  const colour = COLOURS.traces[order % COLOURS.traces.length];
  const [swatch, value, mark] = [h("i"), h("span", "number"), h("span", "badge forced")];
  const title = "Only the least and the greatest value of these steps have reached this page";
  const thinned = h("span", { className: "dim thinned", title }, "thinned");
  swatch.style.background = colour;
  const units = h("span", "dim", unit(state.signals.get(name)?.unit ?? ""));
  const remove = Object.assign(
    button("×", () => removeTrace(name, plot), "Remove"),
    { className: "plain" },
  );
  const band = h("span", "dim");
  const legend = h(
    "span",
    "trace row",
    swatch,
    h("span", "cut", name),
    value,
    units,
    band,
    thinned,
    mark,
    remove,
  );
  legend.dataset.name = name;
  return { name, sigma: sigmaOf(name), colour, legend, value, band, thinned, mark };
}

/** The least and the greatest value, with a margin. @param {{ low: number, high: number }[]} columns */
function extent(columns) {
  const low = columns.reduce((least, column) => Math.min(least, column.low), Infinity);
  const high = columns.reduce((most, column) => Math.max(most, column.high), -Infinity);
  const size = Math.max(Math.abs(low), Math.abs(high));
  if (low > high || size < ROUNDING) return [-1, 1];
  const margin = high - low > 1e-9 * size ? 0.08 * (high - low) : 0.05 * size;
  return [low - margin, high + margin];
}

export class Plot {
  /** @param {string[]} names @param {number} index */
  constructor(names, index) {
    this.traces = names.map((name, order) => makeTrace(name, order, index));
    this.surface = new Surface((ctx, width, height) => this.draw(ctx, width, height));
    const legend = h("div", "legend row", ...this.traces.map((trace) => trace.legend));
    this.element = h("div", "plot", legend, this.surface.box);
    this.element.ondragover = (event) => event.preventDefault();
    this.element.ondrop = (event) => {
      event.preventDefault();
      const name = event.dataTransfer?.getData("text/plain") ?? "";
      if (state.signals.has(name)) addTrace(name, index);
    };
    this.listen();
  }

  listen() {
    const { surface } = this;
    const share = (/** @type {number} */ pixels) => pixels / (surface.width - LEFT - RIGHT);
    const point = (/** @type {number | null} */ cursor) => {
      timebase.cursor = cursor;
      timebase.changed();
    };
    const pointAt = (/** @type {number} */ x) => point(clamp(share(x - LEFT), 0, 1));
    surface.onZoom((factor, x) => {
      // Plots that went on would carry the point away.
      timebase.hold();
      pointAt(x);
      timebase.zoom(factor, clamp(share(x - LEFT), 0, 1));
    });
    surface.onDrag((dx) => dx !== 0 && (timebase.hold().end -= share(dx) * timebase.span));
    for (const type of /** @type {const} */ (["pointerdown", "pointermove"])) {
      surface.canvas.addEventListener(
        type,
        (event) => surface.pointers.size < 2 && pointAt(surface.xOf(event)),
      );
    }
    // A finger leaves the cursor where it was lifted, or nobody could read it.
    surface.canvas.onpointerleave = (event) => {
      if (event.pointerType !== "touch") point(null);
    };
    surface.canvas.onpointercancel = () => point(null);
    surface.canvas.ondblclick = () => {
      timebase.held = null;
      timebase.changed();
    };
  }

  showLegend() {
    const { cursorTime, end, held } = timebase;
    /** @type {(name: string | undefined) => number[]} */
    const read = (name) => {
      const series = timebase.seriesOf(name);
      if (!series || name === undefined) return [NaN, NaN];
      if (cursorTime !== null) return series.read(cursorTime) ?? [NaN, NaN];
      // A paused rig has no new sample to show a force by.
      const present = !held && state.survey?.state !== "running" && state.values.get(signalOf(name));
      if (typeof present === "number") return [present, present];
      const step = state.rig?.step_s ?? 1;
      return series.read(Math.min(series.end, Math.round(end / step) * step)) ?? [NaN, NaN];
    };
    for (const { name, sigma, value, band, thinned, mark } of this.traces) {
      const [low, high] = read(name);
      thinned.hidden = !(low < high);
      setText(value, low < high ? `${number(low)} to ${number(high)}` : number(low));
      const reach = Number((3 * read(sigma)[1]).toPrecision(2));
      setText(band, `3σ ${number(reach).replace(/(\.\d*[1-9])0+$/, "$1")}`);
      band.hidden = !sigma;
      // A present force says nothing of a value from the past.
      setText(mark, held || cursorTime !== null ? "" : markOf(name));
      mark.hidden = !mark.textContent;
    }
  }

  /** @param {import("./surface.js").Context2D} ctx @param {number} width @param {number} height */
  draw(ctx, width, height) {
    const { end, span, cursorTime } = timebase;
    const [start, across, down] = [end - span, width - LEFT - RIGHT, height - TOP - BOTTOM];
    const read = (/** @type {string | undefined} */ name) =>
      envelope(timebase.seriesOf(name), start, end, across);
    const traces = this.traces.map(({ name, sigma, colour }) => {
      const [stretches, sigmas] = [read(name), timebase.seriesOf(sigma)];
      const widen = (/** @type {Column} */ column) => {
        const reach = 3 * (sigmas?.at(column.t) ?? NaN);
        return { t: column.t, low: column.low - reach, high: column.high + reach };
      };
      const bands = sigmas
        ? stretches.map((it) => it.map(widen).filter(({ low }) => !Number.isNaN(low)))
        : [];
      return { colour, stretches, bands };
    });
    // A filter starts with a very wide band, which must not flatten the traces.
    const values = traces.flatMap((trace) => trace.stretches.flat());
    const [least, most] = extent(values);
    const isNear = (/** @type {{ low: number, high: number }} */ it) => it.high - it.low < 3 * (most - least);
    const [low, high] = extent([...values, ...traces.flatMap((trace) => trace.bands.flat().filter(isNear))]);
    const x = (/** @type {number} */ t) => LEFT + ((t - start) / span) * across;
    const y = (/** @type {number} */ value) => clamp(TOP + ((high - value) / (high - low)) * down, -1e4, 1e4);

    const rise = roundUp((high - low) / Math.max(4.5, down / 26));
    const marks = multiples(low, high, rise);
    const { labels, origin } = scaleOf(marks, rise);
    for (const [index, value] of marks.entries()) {
      const level = Math.round(y(value)) + 0.5;
      line(ctx, COLOURS.grid, 1, [LEFT, level], [LEFT + across, level]);
      label(ctx, labels[index], LEFT - 6, level, "right");
    }
    const stride = roundUp(span / Math.max(2, across / 70));
    for (const t of multiples(start, end, stride)) {
      const place = Math.round(x(t)) + 0.5;
      line(ctx, COLOURS.grid, 1, [place, TOP], [place, TOP + down]);
      label(ctx, `${tick(t, stride)} s`, Math.min(place, width - 18), height - 8);
    }
    clipped(ctx, [LEFT, TOP, across, down], () => {
      for (const { colour, bands } of traces) {
        for (const band of bands) {
          const below = band.map((it) => [x(it.t), y(it.low)]).reverse();
          polygon(ctx, `${colour}38`, ...band.map((it) => [x(it.t), y(it.high)]), ...below);
        }
      }
      // The first trace is the truth, and lies on top.
      for (const { colour, stretches } of traces.reverse()) {
        for (const stretch of stretches) {
          const corners = (/** @type {Column} */ it) =>
            (it.first <= it.last ? [it.low, it.high] : [it.high, it.low]).map((value) => [x(it.t), y(value)]);
          line(ctx, colour, 1.25, ...stretch.flatMap(corners));
        }
      }
    });
    if (origin) label(ctx, `the axis counts from ${origin}`, LEFT + across - 4, TOP + 7, "right");
    if (cursorTime !== null) line(ctx, COLOURS.dim, 1, [x(cursorTime), TOP], [x(cursorTime), TOP + down]);
  }
}
