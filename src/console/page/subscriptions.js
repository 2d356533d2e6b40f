// Asking the server for the signals that the views need.

import { toast } from "./dom.js";
import { ask } from "./connection.js";
import { keepSeries } from "./series.js";
import { emit, on, signalOf, state, takeValues } from "./store.js";

/** @type {(() => string[])[]} */
const streamed = [];
/** @type {(() => string[])[]} */
const polled = [];
let isPolling = false;
let isUnwatched = false;
/** @type {string[]} */
let lastForced = [];

/** Streams the signals that `names` gives, whenever the layout changes. @param {() => string[]} names */
export function stream(names) {
  streamed.push(names);
}

/** Reads the signals that `names` gives into `state.values`, with each survey. @param {() => string[]} names */
export function poll(names) {
  polled.push(names);
}

/** @param {(() => string[])[]} lists */
function gather(lists) {
  const names = lists.flatMap((list) => list()).filter((name) => state.signals.has(name));
  return [...new Set(names.map(signalOf))];
}

/** A value from before a force must not be shown as the forced one. @param {string[]} before */
function forgetNewlyForced(before) {
  for (const signal of state.survey?.forced ?? []) {
    if (!before.includes(signal)) state.values.delete(signal);
  }
}

async function readValues() {
  if (isPolling || document.hidden) return;
  isPolling = true;
  const forced = state.survey?.forced ?? [];
  const reply = await ask("get", { signals: gather([...polled, ...streamed]) }).catch(() => null);
  isPolling = false;
  if (!reply || state.connection === "ended") return;
  takeValues(reply.values);
  forgetNewlyForced(forced);
  emit("values");
}

async function watch() {
  isUnwatched = state.connection === "ended";
  if (isUnwatched) return;
  const signals = gather(streamed);
  isUnwatched = !(await ask("watch", { watch: keepSeries(signals), signals }).catch(toast));
}

export function startSubscriptions() {
  on(["tuning", "layout"], watch);
  // A rig that stands still refuses the list.
  on(["connection"], () => isUnwatched && state.connection === "live" && watch());
  on(["survey"], () => {
    forgetNewlyForced(lastForced);
    lastForced = state.survey?.forced ?? [];
    readValues();
  });
}
