// The aircraft that the instruments show: a plant, or else signals that are named as a plant's are.

import { series } from "./series.js";
import { emit, on, state } from "./store.js";
import { stream } from "./subscriptions.js";

const REQUIRED = ["roll", "pitch", "yaw", "altitude", "speed"];
const OPTIONAL = ["north", "east", "climb_rate", "alpha", "beta", "mach", "load_factor"];
const FOOT = 0.3048;

/**
 * `position` is in metres: north, west and up.
 * @typedef {{ t: number, position: Vector, readings: Record<string, number>, units: Record<string, string> }} Flight
 */

/** @type {Flight | null} */
export let flight = null;
/** @type {{ name: string, isPlant: boolean, units: Record<string, string> } | null} */
export let aircraft = null;
/** Whether its signals come over a link that is down. Their safe values would pass for level flight. */
export let hasNoData = false;

function find() {
  const plant = state.rig?.plants.find((it) => it.kind === "aircraft");
  if (plant) return { name: plant.name, isPlant: true, units: Object.fromEntries(plant.readings) };
  const prefixes = [...state.signals.keys()]
    .filter((it) => it.endsWith(".altitude"))
    .map((it) => it.replace(/\.\w+$/, ""));
  const name = prefixes.find((prefix) => REQUIRED.every((it) => state.signals.has(`${prefix}.${it}`)));
  if (name === undefined) return null;
  const present = [...REQUIRED, ...OPTIONAL].filter((it) => state.signals.has(`${name}.${it}`));
  const units = present.map((it) => [it, state.signals.get(`${name}.${it}`)?.unit ?? ""]);
  return { name, isPlant: false, units: Object.fromEntries(units) };
}

/** @param {number[]} place North, east and altitude, in the aircraft's units. @returns {Vector} */
export function positionOf(place) {
  const [north, east, up] = ["north", "east", "altitude"].map(
    (name, index) => (place[index] || 0) * (aircraft?.units[name] === "ft" ? FOOT : 1),
  );
  return [north, -east, up];
}

/** @param {number} t @param {(name: string, index: number) => number | null | undefined} read */
function update(t, read) {
  const units = aircraft?.units ?? {};
  const readings = Object.fromEntries(
    Object.keys(units).map((name, index) => [name, read(name, index) ?? NaN]),
  );
  if (!REQUIRED.every((name) => Number.isFinite(readings[name]))) return;
  flight = { t, position: positionOf([readings.north, readings.east, readings.altitude]), readings, units };
}

/** The signal that tells of the link which brings the aircraft's signals, if one does. */
function timeOuts() {
  const links = state.rig?.links.filter((link) => `${aircraft?.name}.`.startsWith(`${link}.`)) ?? [];
  return links.map((link) => `${link}.timed_out`);
}

function signals() {
  if (aircraft?.isPlant !== false) return [];
  return [...Object.keys(aircraft.units).map((it) => `${aircraft?.name}.${it}`), ...timeOuts()];
}

/** @param {number} t @param {(signal: string) => number | undefined} read */
function updateFromSignals(t, read) {
  if (aircraft?.isPlant !== false) return;
  hasNoData = timeOuts().some((signal) => read(signal) === 1);
  if (!hasNoData) update(t, (name) => read(`${aircraft?.name}.${name}`));
  emit("pose");
}

export function startFlight() {
  on(["rig"], () => ([aircraft, flight, hasNoData] = [find(), null, false]));
  stream(signals);
  on(["pose"], () => {
    const pose = aircraft?.isPlant && state.pose?.poses[aircraft.name];
    if (pose) update(state.pose?.t ?? 0, (_, index) => pose[index]);
  });
  // A rig that does not run sends no samples.
  const isRunning = () => state.survey?.state === "running";
  on(["samples"], () => {
    const end = series.get(`${aircraft?.name}.roll`)?.end ?? 0;
    if (isRunning()) updateFromSignals(end, (signal) => series.get(signal)?.at(end));
  });
  on(["values"], () => {
    if (!isRunning()) updateFromSignals(state.survey?.t ?? 0, (signal) => state.values.get(signal));
  });
}
