// The samples of the signals that are watched.

import { emit, state } from "./store.js";

/** When a series has this many samples, its oldest quarter is forgotten. */
const MAX_SAMPLES = 1 << 17;

export class Series {
  t = new Float64Array(1024);
  values = new Float64Array(1024);
  length = 0;

  /** Takes a sample, unless it is no later than the last. @param {number} t @param {number} value */
  add(t, value) {
    if (t <= this.end) return;
    if (this.length === this.t.length) this.makeRoom();
    this.t[this.length] = t;
    this.values[this.length++] = value;
  }

  makeRoom() {
    let forgotten = this.length < MAX_SAMPLES ? 0 : this.length / 4;
    if (this.spansSteps(forgotten - 1)) forgotten++;
    for (const key of /** @type {const} */ (["t", "values"])) {
      const room = new Float64Array(Math.min(2 * this.length, MAX_SAMPLES));
      room.set(this[key].subarray(forgotten));
      this[key] = room;
    }
    this.length -= forgotten;
  }

  get end() {
    return this.length > 0 ? this.t[this.length - 1] : -Infinity;
  }

  /** How many samples are at or before `t`. @param {number} t */
  countTo(t) {
    let [low, high] = [0, this.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.t[middle] <= t) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** The value that held at `t`. @param {number} t */
  at(t) {
    return this.values[this.countTo(t) - 1] ?? NaN;
  }

  /** Whether a sample and the next are the least and the greatest of more steps. @param {number} index */
  spansSteps(index) {
    const { t, values, length } = this;
    const isWide = t[index + 1] - t[index] > 1.5 * (state.rig?.step_s ?? Infinity);
    return index + 1 < length && isWide && !Number.isNaN(values[index] + values[index + 1]);
  }

  /**
   * The bounds of the value in the step that ends at `t`. They are equal unless the server has
   * thinned the samples there, and there are none where it has sent no sample.
   * @param {number} t @returns {[number, number] | null}
   */
  read(t) {
    const slack = (state.rig?.step_s ?? 0) / 4;
    const index = this.countTo(t + slack) - 1;
    const isOnSample = t - this.t[index] <= slack;
    const pair = (isOnSample ? [index, index - 1] : [index]).find((it) => this.spansSteps(it));
    if (pair === undefined) return isOnSample ? [this.values[index], this.values[index]] : null;
    const ends = this.values.subarray(pair, pair + 2);
    return [Math.min(...ends), Math.max(...ends)];
  }

  copy() {
    const { t, values, length } = this;
    return Object.assign(new Series(), { t: t.slice(), values: values.slice(), length });
  }
}

/** @type {Map<string, Series>} */
export const series = new Map();
let watchId = 0;
let epoch = NaN;
/** How often the samples have been forgotten: at a reset, a jump back, or another run. */
export let generation = 0;

/** Keeps the series of these signals only. @param {string[]} names @returns The list's id. */
export function keepSeries(names) {
  const kept = new Map(series);
  series.clear();
  for (const name of names) series.set(name, kept.get(name) ?? new Series());
  return ++watchId;
}

export function forgetSamples() {
  generation++;
  for (const each of series.values()) each.length = 0;
}

/** The list's id, the epoch, and then rows of `t` and the values. @param {Float64Array} numbers */
export function takeSamples(numbers) {
  if (numbers[0] !== watchId) return;
  if (numbers[1] !== epoch) forgetSamples();
  epoch = numbers[1];
  let column = 0;
  for (const each of series.values()) {
    column++;
    for (let row = 2; row < numbers.length; row += 1 + series.size) {
      each.add(numbers[row], numbers[row + column]);
    }
  }
  emit("samples");
}
