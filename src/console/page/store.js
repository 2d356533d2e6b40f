// The page's state, and the events that announce its changes.

export const state = {
  /** @type {Rig | null} */
  rig: null,
  /** @type {Survey | null} */
  survey: null,
  /** @type {Pose | null} */
  pose: null,
  /** @type {Map<string, Signal>} Every signal, and every column under its own name. */
  signals: new Map(),
  /** @type {Map<string, number>} The last value read of some signals. */
  values: new Map(),
  /** @type {ConnectionState} */
  connection: "connecting",
  /** Why the connection is not live. */
  problem: "",
  /** When the last survey was read from the rig, at the earliest, on the page's clock. */
  surveyedAt: 0,
};

/**
 * `rig` is another rig, or one with other signals. `tuning` is the same rig, described again.
 * @typedef {"rig" | "tuning" | "survey" | "pose" | "samples" | "values" | "connection" | "view" | "layout"} Topic
 */

const bus = new EventTarget();

/** @param {Topic[]} topics @param {() => void} listener */
export function on(topics, listener) {
  for (const topic of topics) bus.addEventListener(topic, listener);
}

/** @param {Topic} topic */
export function emit(topic) {
  bus.dispatchEvent(new Event(topic));
}

/** The signal that a name stands for, which may be a column's. @param {string} name */
export function signalOf(name) {
  return state.signals.get(name)?.name ?? name;
}

/** Whether the last survey can still be true. Forces end with the console that made them. */
export function isConnected() {
  return state.connection === "live" || state.connection === "stale";
}

/** @param {string} name */
export function isForced(name) {
  return state.connection !== "lost" && (state.survey?.forced.includes(signalOf(name)) ?? false);
}

/** The signals that an injected fault is on. */
export function faulted() {
  return (state.survey?.injected ?? []).flatMap(({ fault }) =>
    fault.signal ? [signalOf(fault.signal)] : [],
  );
}

/** Why a signal does not have its writer's value, or nothing. @param {string} name */
export function markOf(name) {
  if (isForced(name)) return "Forced";
  return state.connection !== "lost" && faulted().includes(signalOf(name)) ? "Injected" : "";
}

/** Whether the rig can be paused and stepped from here. Playing a recording changes nothing. */
export function canOperate() {
  return state.rig?.recording ? isConnected() : canChange();
}

/** Whether it can be forced, tuned and given faults. Stale data must not keep anyone from releasing it. */
export function canChange() {
  return isConnected() && state.rig?.read_only === false && !state.rig.recording;
}

/** @param {Record<string, number | null>} values */
export function takeValues(values) {
  state.values = new Map(Object.entries(values).map(([name, value]) => [name, value ?? NaN]));
}

/** @param {Rig} rig */
export function describe(rig) {
  const identity = (/** @type {Rig | null} */ it) =>
    JSON.stringify([it?.rig, it?.signals.map((signal) => signal.name), it?.columns, it?.layout]);
  const isNew = identity(rig) !== identity(state.rig);
  state.rig = rig;
  state.signals = new Map(rig.signals.map((signal) => [signal.name, signal]));
  for (const [column, name] of Object.entries(rig.columns)) {
    const signal = state.signals.get(name);
    if (signal && !state.signals.has(column)) state.signals.set(column, signal);
  }
  if (isNew) {
    [state.survey, state.pose] = [null, null];
    emit("rig");
  }
  emit("tuning");
}
