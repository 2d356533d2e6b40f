// The stack of plots, and its tools.

import { button, byId, fill, h, setText } from "./dom.js";
import { aircraft } from "./flight.js";
import { duration, moment } from "./format.js";
import { arrange, plots } from "./layout.js";
import { Plot } from "./plot.js";
import { on, state } from "./store.js";
import { timebase } from "./timebase.js";

const stack = h("div", { id: "stack" });
const readout = h("span", { id: "readout", className: "dim grow cut" });
const notice = h("div", { id: "held", className: "alert forced", hidden: true });
const pause = button(
  "Pause plots",
  () => {
    [timebase.held, timebase.cursor] = [timebase.held ? null : timebase.hold(), null];
    refresh();
  },
  "The rig goes on. Drag a plot to look back, and scroll to zoom.",
);
/** @type {Plot[]} */
let shown = [];

function showTexts() {
  const { cursorTime, span, held, isOutdated } = timebase;
  const at = cursorTime === null ? "" : ` · cursor at ${moment(cursorTime, state.rig?.step_s ?? 1)}`;
  const past = state.rig?.recording ? "the jump back" : "the reset, or an earlier run";
  const shows = isOutdated ? `the time before ${past}` : "an earlier time than the other views";
  setText(notice, `These plots are paused, and show ${shows}.`);
  const newest = Math.max(...[...(held?.series.values() ?? [])].map((it) => it.end));
  const isBehind = held !== null && (state.survey?.t ?? 0) > newest + (state.rig?.step_s ?? 0) / 2;
  notice.hidden = !isOutdated && !isBehind;
  stack.classList.toggle("outdated", isOutdated);
  setText(pause, held ? "Resume plots" : "Pause plots");
  setText(readout, `${duration(span * 1e9)}${at}`);
  pause.ariaPressed = String(held !== null);
  for (const plot of shown) plot.showLegend();
}

function redraw() {
  for (const plot of shown) plot.surface.refresh();
}

function refresh() {
  showTexts();
  redraw();
}

function build() {
  shown = plots.map((names, index) => new Plot(names, index));
  const hint = shown.length === 0 && h("p", "empty", "Click a signal in the list to plot it.");
  fill(stack, ...shown.map((plot) => plot.element), hint);
  showTexts();
}

/** Brings the plot of this signal into view, and draws the eye to it. @param {string} name */
export function reveal(name) {
  const plot = shown.find(({ traces }) => traces.some((trace) => trace.name === name));
  plot?.element.scrollIntoView({ block: "nearest" });
  plot?.element.animate({ background: ["#4cc2ff55", "transparent"] }, 900);
}

export function startPlots() {
  const tools = h(
    "div",
    "row",
    h("h2", {}, "Plots"),
    readout,
    button("−", () => timebase.zoom(2), "Zoom out"),
    button("+", () => timebase.zoom(0.5), "Zoom in"),
    pause,
    button("Default", () => arrange(null), "Go back to the rig's own plots"),
  );
  fill(byId("plots"), tools, notice, stack);
  timebase.changed = refresh;
  on(["rig"], () => {
    const usual = Math.min(aircraft ? 30 : 10, 20000 * (state.rig?.step_s ?? 1));
    [timebase.span, timebase.held] = [Math.min(usual, state.rig?.duration_s ?? usual), null];
  });
  on(["rig", "layout"], build);
  // The time under a cursor that stands still moves with the plots.
  on(["samples"], () => timebase.held ?? (timebase.cursor === null ? redraw() : refresh()));
  on(["values", "survey", "connection"], showTexts);
}
