// The banners above every view: stale data, a failed block, forces and faults.

import { button, byId, fill, h, setText } from "./dom.js";
import { count, duration, moment, number } from "./format.js";
import { ask, sendCommand } from "./connection.js";
import { canChange, faulted, isConnected, on, signalOf, state } from "./store.js";
import { poll } from "./subscriptions.js";

const warnings = h("div");
const forces = h("fieldset", { id: "forced", className: "alert forced", hidden: true });
const faults = h("fieldset", { id: "injected", className: "alert forced", hidden: true });
/** @type {Map<string, HTMLElement>} */
let chips = new Map();
let shownFaults = "";

/** @type {Record<string, string>} */
const ENDINGS = { finished: "has ended", stopped: "was stopped" };

function connectionWarning() {
  const age = `${Math.round((performance.now() - state.surveyedAt) / 1000)} s old`;
  const shown = state.surveyedAt > 0 ? ` What is shown is ${age}.` : "";
  return {
    connecting: "",
    live: "",
    stale: `The data is stale: the rig does not answer, or this browser cannot keep up.${shown}`,
    lost: `No connection: ${state.problem}. Trying again.${shown}`,
    ended: "",
  }[state.connection];
}

/** How the run ended, each line with its tone. @param {Survey} last */
function endingLines({ ending = "", failures = [], checks, t, step_s }) {
  const causes = failures.join("; ").replaceAll("`", "");
  const isOrderly = ending in ENDINGS;
  const how = isOrderly ? ENDINGS[ending] : "has failed";
  const cause = isOrderly ? "" : `: ${causes || ending.replaceAll("-", " ")}`;
  const failed = checks.filter((check) => check.verdict === "failed").map((check) => check.name);
  const posed = state.pose && Object.keys(state.pose.poses).length > 0 ? state.pose.t : t;
  const but =
    posed === t
      ? ""
      : `, but for the 3D view, the map and the instruments, which show ${moment(posed, step_s)}`;
  const gone = state.problem && " There is no connection to its console any more.";
  return [
    [
      isOrderly ? "dim" : "bad",
      `The run ${how} at t = ${moment(t, step_s)}${cause}. This is its last state${but}.${gone}`,
    ],
    ["bad", isOrderly && causes ? `Before that, ${causes}.` : ""],
    ["bad", failed.length > 0 ? `Checks that failed: ${failed.join(", ")}.` : ""],
  ];
}

/** @param {Survey["links"][0]} link */
function linkWarning({ name, age_s, samples }) {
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
    ["bad", connectionWarning()],
    ...(survey && state.connection === "ended" ? endingLines(survey) : []),
    [
      "bad",
      fault
        ? `${fault.block} failed at t = ${number(fault.t)} s: ${fault.cause}. The buses carry safe values until a reset.`
        : "",
    ],
    ...(survey?.links ?? [])
      .filter((link) => isConnected() && !link.is_up)
      .map((link) => ["bad", linkWarning(link)]),
    ["dim", lost > 0 ? `The console fell behind, and its plots lack ${count(lost)} rows.` : ""],
    ...(survey?.recording?.notes ?? []).map((note) =>
      note.startsWith("as recorded") ? ["bad", `A${note.slice(1)}.`] : ["dim", `Note: ${note}.`],
    ),
  ];
  const said = lines.filter(([, text]) => text);
  if (warnings.textContent === said.map(([, text]) => text).join("")) return;
  fill(warnings, ...said.map(([tone, text]) => h("div", `alert ${tone}`, text)));
}

/** The bar also lists what the scenario forces, which `release` leaves. */
async function releaseAll() {
  const listed = [...chips.keys()];
  if (!(await sendCommand("release"))) return;
  // Each that has gone already is refused.
  for (const signal of listed) await ask("unforce", { signal }).catch(() => {});
}

/**
 * The next chip slides under the pointer, so a double click's second half must not count.
 * @param {string} text @param {() => unknown} act @param {string} title
 */
function chipButton(text, act, title) {
  const chip = button(text, () => {}, title);
  chip.onclick = (event) => event.detail > 1 || act();
  return chip;
}

function showForces() {
  const forced = (isConnected() && state.survey?.forced) || [];
  if (forced.join() !== [...chips.keys()].join()) {
    const chip = (/** @type {string} */ signal) =>
      chipButton("", () => sendCommand("unforce", { signal }), "Release it");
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
  const isOverridden = state.survey?.forced.includes(signalOf(String(keys.signal)));
  return chipButton(
    `${kind}: ${rest.join(", ")}${isOverridden ? " (overridden by a force)" : ""}  ×`,
    () => sendCommand("withdraw-fault", { fault: id }),
    "Withdraw it",
  );
}

function showFaults() {
  const injected = (isConnected() && state.survey?.injected) || [];
  faults.hidden = injected.length === 0;
  const shown = JSON.stringify([injected, state.survey?.forced]);
  if (shown === shownFaults) return;
  shownFaults = shown;
  const all = button("Withdraw all", () => sendCommand("withdraw"));
  fill(faults, h("span", "badge forced", "Injected"), ...injected.map(faultChip), h("span", "grow"), all);
}

export function startAlerts() {
  fill(byId("alerts"), warnings, forces, faults);
  poll(() => [...(state.survey?.forced ?? []), ...faulted()]);
  on(["survey", "values", "connection"], () => {
    forces.disabled = faults.disabled = !canChange();
    showWarnings();
    showForces();
    showFaults();
  });
}
