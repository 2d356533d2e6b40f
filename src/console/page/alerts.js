// What nobody may overlook, above every view: stale data, a failed block, forces and faults.

import { button, byId, fill, h, setText } from "./dom.js";
import { count, duration, moment, number } from "./format.js";
import { ask, order } from "./link.js";
import { canChange, faulted, isInTouch, on, state } from "./store.js";
import { poll } from "./watching.js";

const warnings = h("div");
const forces = h("fieldset", { id: "forced", className: "alert forced", hidden: true });
const faults = h("fieldset", { id: "injected", className: "alert forced", hidden: true });
/** @type {Map<string, HTMLElement>} */
let chips = new Map();
let shownFaults = "";

/** @type {Record<string, string>} */
const ENDINGS = { finished: "has ended", stopped: "was stopped" };

function linkWarning() {
  const age = `${Math.round((performance.now() - state.heard) / 1000)} s old`;
  const shown = state.heard > 0 ? ` What is shown is ${age}.` : "";
  return {
    connecting: "",
    live: "",
    stale: `The data is stale: the rig does not answer, or this browser cannot keep up.${shown}`,
    lost: `No connection: ${state.problem}. Trying again.${shown}`,
    ended: "",
  }[state.link];
}

/** How the run ended, each line with its tone. @param {Survey} last */
function endingLines({ ending = "", failures = [], checks, t, step_s }) {
  const isOrderly = ending in ENDINGS && failures.length === 0;
  const how = isOrderly ? ENDINGS[ending] : "has failed";
  const cause = isOrderly
    ? ""
    : `: ${failures.join("; ").replaceAll("`", "") || ending.replaceAll("-", " ")}`;
  const failed = checks.filter((check) => check.verdict === "failed").map((check) => check.name);
  return [
    [
      isOrderly ? "dim" : "bad",
      `The run ${how} at t = ${moment(t, step_s)}${cause}. This is its last state.`,
    ],
    ["bad", failed.length > 0 ? `Checks that failed: ${failed.join(", ")}.` : ""],
  ];
}

/** @param {Survey["links"][0]} link */
function peerWarning({ name, age_s, samples }) {
  const cause =
    samples > 0
      ? `is down, and its last sample is ${duration(age_s * 1e9)} old`
      : "has brought no sample yet";
  return `The link ${name} ${cause}. What it receives holds its safe values.`;
}

function showWarnings() {
  const { survey } = state;
  const fault = survey?.state === "safe" ? survey.last_fault : null;
  const lost = survey?.samples_dropped ?? 0;
  const lines = [
    ["bad", linkWarning()],
    ...(survey && state.link === "ended" ? endingLines(survey) : []),
    [
      "bad",
      fault
        ? `${fault.block} failed at t = ${number(fault.t)} s: ${fault.cause}. The buses carry safe values until a reset.`
        : "",
    ],
    ...(survey?.links ?? [])
      .filter((link) => isInTouch() && !link.is_up)
      .map((link) => ["bad", peerWarning(link)]),
    ["dim", lost > 0 ? `The console fell behind, and its plots lack ${count(lost)} rows.` : ""],
    ...(survey?.recording?.notes ?? []).map((note) => ["dim", `Note: ${note}.`]),
  ];
  const said = lines.filter(([, text]) => text);
  if (warnings.textContent === said.map(([, text]) => text).join("")) return;
  fill(warnings, ...said.map(([tone, text]) => h("div", `alert ${tone}`, text)));
}

/** The bar also lists what the scenario forces, which `release` leaves. */
async function releaseAll() {
  const listed = [...chips.keys()];
  if (!(await order("release"))) return;
  // Each that has gone already is refused.
  for (const signal of listed) await ask("unforce", { signal }).catch(() => {});
}

function showForces() {
  const forced = (isInTouch() && state.survey?.forced) || [];
  if (forced.join() !== [...chips.keys()].join()) {
    const chip = (/** @type {string} */ signal) =>
      button("", () => order("unforce", { signal }), "Release it");
    chips = new Map(forced.map((signal) => [signal, chip(signal)]));
    const all = button("Release all", releaseAll);
    fill(forces, h("span", "badge forced", "Forced"), ...chips.values(), h("span", "grow"), all);
  }
  for (const [signal, chip] of chips) setText(chip, `${signal} = ${number(state.values.get(signal))}  ×`);
  forces.hidden = forced.length === 0;
}

/** @param {Survey["injected"][0]} injected */
function faultChip({ id, fault: { kind = "a fault from before this recording", ...keys } }) {
  const rest = Object.entries(keys).map(([key, value]) => `${key} ${value}`);
  return button(
    `${kind}: ${rest.join(", ")}  ×`,
    () => order("withdraw-fault", { fault: id }),
    "Withdraw it",
  );
}

function showFaults() {
  const injected = (isInTouch() && state.survey?.injected) || [];
  faults.hidden = injected.length === 0;
  if (JSON.stringify(injected) === shownFaults) return;
  shownFaults = JSON.stringify(injected);
  const all = button("Withdraw all", () => order("withdraw"));
  fill(faults, h("span", "badge forced", "Injected"), ...injected.map(faultChip), h("span", "grow"), all);
}

export function startAlerts() {
  fill(byId("alerts"), warnings, forces, faults);
  poll(() => [...(state.survey?.forced ?? []), ...faulted()]);
  on(["survey", "values", "link"], () => {
    forces.disabled = faults.disabled = !canChange();
    showWarnings();
    showForces();
    showFaults();
  });
}
