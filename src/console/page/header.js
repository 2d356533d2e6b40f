// The rig's name, its state and its clock, and the buttons that pause, step and reset it.

import { button, byId, fill, h, setText } from "./dom.js";
import { count, duration, moment } from "./format.js";
import { sendCommand } from "./connection.js";
import { canOperate, on, state } from "./store.js";

const SPEEDS = [0.01, 0.1, 0.25, 0.5, 1, 2, 5, 10];
/** @type {Record<string, string>} */
const TONES = { running: "good", live: "good", safe: "bad", stale: "bad", lost: "bad", failed: "bad" };

const name = h("h1", "cut", "hardloop");
const description = h("p", "dim cut");
const badges = h("div", "row");
const clock = h("span", { id: "clock", className: "number" });
const pace = h("span", "dim");
const isRunning = () => state.survey?.state === "running";
const toggle = button("Pause", () => sendCommand(isRunning() ? "pause" : "resume"));
const seek = h("input", { id: "seek", type: "range", ariaLabel: "Position in the recording" });
const speed = h("select", { ariaLabel: "Speed" }, ...SPEEDS.map((it) => new Option(`${it}×`, String(it))));
const transport = h(
  "fieldset",
  "row",
  seek,
  speed,
  Object.assign(toggle, { id: "toggle" }),
  button("Step", () => sendCommand("step"), "One step, and then pause"),
  button("Reset", () => sendCommand("reset"), "Back to the start"),
);
let isDragged = false;
/** @type {number | null} Where the slider has been put, until the server has been told. */
let seekTarget = null;
/** When the server last took a position. A survey from before then would pull the slider back. */
let seekedAt = 0;

/** Sends the slider's newest position, one request at a time. */
async function sendSeeks() {
  if (seekedAt === Infinity) return;
  seekedAt = Infinity;
  while (seekTarget !== null) {
    const step = seekTarget;
    seekTarget = null;
    await sendCommand("seek", { step });
  }
  seekedAt = performance.now();
}

function stateName() {
  const { connection, survey } = state;
  if (connection === "ended" && survey?.failures?.length) return "failed";
  if (connection !== "live" || !survey) return connection;
  return survey.recording?.is_seeking ? "seeking" : survey.state;
}

/** @param {string} id @param {string} text */
function badge(id, text) {
  return h("span", { id, className: `badge ${TONES[text] ?? "dim"}` }, text);
}

function show() {
  const { rig, pose } = state;
  const status = state.survey ?? rig;
  const recording = status?.recording;
  transport.disabled = !canOperate();
  seek.hidden = speed.hidden = !recording;
  fill(
    badges,
    !!rig?.read_only && badge("read-only", "read-only"),
    !!recording && badge("recording", "recording"),
    badge("state", stateName()),
  );
  if (!rig || !status) return;
  document.title = `${rig.rig} · hardloop`;
  setText(name, rig.rig);
  setText(description, rig.description);
  setText(toggle, isRunning() ? "Pause" : recording ? "Play" : "Resume");
  // During a jump the 3D view is at its goal already, and the other views are on their way.
  document.body.classList.toggle("seeking", !!recording?.is_seeking);
  setText(clock, moment(recording?.is_seeking && pose ? pose.t : status.t, rig.step_s));
  const overruns = rig.clock === "free" ? "free clock" : `${count(status.overruns)} overruns`;
  setText(pace, `${duration(rig.step_s * 1e9)} step · ${overruns}`);
  if (recording && !isDragged && (state.surveyedAt >= seekedAt || !state.survey)) {
    [seek.min, seek.max] = recording.steps.map(String);
    seek.value = String(recording.goal ?? status.step);
    if (document.activeElement !== speed) speed.value = String(recording.speed);
  }
}

export function startHeader() {
  seek.oninput = () => {
    seekTarget = Number(seek.value);
    sendSeeks();
  };
  seek.onpointerdown = () => (isDragged = true);
  for (const type of ["pointerup", "pointercancel", "blur"])
    addEventListener(type, () => (isDragged = false));
  speed.onchange = () => sendCommand("speed", { factor: Number(speed.value) });
  const title = h("div", "title grow", name, description);
  fill(byId("header"), h("img", { src: "icon.svg", alt: "" }), title, pace, clock, badges, transport);
  on(["tuning", "survey", "connection"], show);
  on(["pose"], () => state.survey?.recording?.is_seeking && show());
  show();
}
