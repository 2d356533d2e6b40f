// Which signals are in which plot: as the rig says, as its columns suggest, or as the user left it.

import { emit, on, signalOf, state } from "./store.js";
import { stream } from "./subscriptions.js";

const DERIVED_PLOTS = 6;
const DERIVED_TRACES = 4;

/** @type {string[][]} */
export let plots = [];

/** The signal that holds an estimate's standard deviation, if there is one. @param {string} name */
export function sigmaOf(name) {
  const names = [name.replace(/_est$/, "_sigma"), `${signalOf(name)}.sigma`];
  return names.find((sigma) => sigma !== name && state.signals.has(sigma));
}

/** A name, and its estimate if there is one. @param {string} name */
function withEstimate(name) {
  return [name, `${name}_est`].filter((it) => state.signals.has(it));
}

/** Estimates join their truths and come first. Neighbours with one unit and first word share a plot. @param {Rig} rig */
function derive(rig) {
  const isCompanion = (/** @type {string} */ name) => {
    const truth = name.replace(/_(est|sigma)$/, "");
    return name.endsWith("_sigma") || (truth !== name && truth in rig.columns);
  };
  const groupKey = (/** @type {string} */ name) => `${name.split("_")[0]} ${state.signals.get(name)?.unit}`;
  /** @type {string[][]} */
  const estimated = [];
  /** @type {string[][]} */
  const others = [];
  for (const name of rig.column_order.filter((it) => !isCompanion(it) && it !== "valid")) {
    const [pair, last] = [withEstimate(name), others.at(-1)];
    if (pair.length > 1) estimated.push(pair);
    else if (last && last.length < DERIVED_TRACES && groupKey(last[0]) === groupKey(name)) last.push(name);
    else others.push(pair);
  }
  return [...estimated, ...others].slice(0, DERIVED_PLOTS);
}

const storageKey = () => `plots of ${state.rig?.rig}`;

/** @returns {string[][] | null} */
function remembered() {
  try {
    const known = (/** @type {string[]} */ plot) => plot.filter((name) => state.signals.has(name));
    return JSON.parse(localStorage.getItem(storageKey()) ?? "null")?.map(known) ?? null;
  } catch {
    return null;
  }
}

/** @param {string[][] | null} chosen `null` is the rig's own layout. */
function use(chosen) {
  const { rig } = state;
  const own = rig?.layout.plots.length ? rig.layout.plots : rig && derive(rig);
  plots = (chosen ?? own ?? []).filter((plot) => plot.length > 0);
}

/** @param {string[][] | null} chosen `null` is the rig's own layout. */
export function arrange(chosen) {
  use(chosen);
  try {
    localStorage.setItem(storageKey(), JSON.stringify(chosen));
  } catch {
    // A browser that keeps nothing opens on the rig's layout next time.
  }
  emit("layout");
}

/** @param {string} name */
export function isPlotted(name) {
  return plots.some((plot) => plot.includes(name));
}

/** Adds a signal to the plot of this index, or else gives it a new one at the top. @param {string} name */
export function addTrace(name, index = -1) {
  if (!plots[index]) return arrange([withEstimate(name), ...plots]);
  arrange(plots.map((plot, at) => (at === index ? [...new Set([...plot, name])] : plot)));
}

/** Takes a signal from the plot of this index. @param {string} name @param {number} index */
export function removeTrace(name, index) {
  arrange(plots.map((plot, at) => (at === index ? plot.filter((it) => it !== name) : plot)));
}

export function startLayout() {
  on(["rig"], () => use(remembered()));
  stream(() => plots.flat().flatMap((name) => [name, sigmaOf(name) ?? name]));
}
