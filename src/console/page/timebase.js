// The stretch of time that all plots show, and their cursor.

import { clamp } from "./format.js";
import { generation, series } from "./series.js";
import { signalOf, state } from "./store.js";

const MAX_SPAN_S = 3600;

export const timebase = {
  span: 10,
  /** @type {{ end: number, series: typeof series, generation: number } | null} What is shown while the plots are paused. */
  held: null,
  /** @type {number | null} From 0 at the left to 1 at the right. */
  cursor: null,
  changed: () => {},

  get end() {
    return this.held?.end ?? Math.max(this.span, ...[...series.values()].map((it) => it.end));
  },

  /** The time of the step that is nearest to the cursor. */
  get cursorTime() {
    if (this.cursor === null) return null;
    const step = state.rig?.step_s ?? 1;
    return Math.round((this.end - this.span * (1 - this.cursor)) / step) * step;
  },

  /** Whether the paused plots show a run that time has since gone back from. */
  get isOutdated() {
    return this.held !== null && this.held.generation !== generation;
  },

  /** @param {string | undefined} name */
  seriesOf(name) {
    if (name === undefined) return undefined;
    return (
      this.held?.series.get(signalOf(name)) ?? (this.isOutdated ? undefined : series.get(signalOf(name)))
    );
  },

  hold() {
    this.held ??= {
      end: this.end,
      generation,
      series: new Map([...series].map(([name, it]) => [name, it.copy()])),
    };
    return this.held;
  },

  /** @param {number} factor @param {number} about Where the time stays put, if the plots are paused. */
  zoom(factor, about = 0.5) {
    const span = clamp(this.span * factor, 10 * (state.rig?.step_s ?? 1e-3), MAX_SPAN_S);
    if (this.held) this.held.end += (span - this.span) * (1 - about);
    this.span = span;
    this.changed();
  },
};
