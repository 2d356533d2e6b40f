// Taking control of the rig's inputs. The server decides who has it, and releases it if this page falls silent.

import { button, byId, fill, h, setText, messageOf } from "./dom.js";
import { DriveControl } from "./drive-input.js";
import { ask } from "./connection.js";
import { canChange, isConnected, on, signalOf, state } from "./store.js";
import { poll } from "./subscriptions.js";

const SEND_PERIOD_MS = 40;
/** While a reply is awaited, the server still hears this often that the page is there. */
const KEEP_ALIVE_MS = 250;
const REPLY_TIMEOUT_MS = 5000;

/** @type {DriveControl[]} */
let controls = [];
/** @type {Set<string>} */
const pressed = new Set();
const fields = h("fieldset", "row");
const engage = button(
  "Take control",
  () => (drive ? releaseControl() : takeControl()),
  "Escape gives it back",
);
const notice = h("span", { id: "drive-notice", role: "status" });
/**
 * It lasts from one press of the button to the next, or until the server refuses a request of it.
 * @type {{ timer: number, moved: number, sent: number, awaited: number[] } | null}
 */
let drive = null;
/** Why the last drive ended, if the operator did not end it. */
let refusal = "";
/** When this page last let go. A survey from before then may still count it as the driver. */
let endedAt = 0;

/** @param {EventTarget | null} element */
const takesKeys = (element) => element instanceof Element && element.matches("input, select");
const values = () => Object.fromEntries(controls.map(({ input, value }) => [input.signal, value]));

function show() {
  const isEngaged = !!drive?.timer;
  const isOthers = !drive && isConnected() && state.survey?.is_driven && state.surveyedAt > endedAt;
  setText(engage, isEngaged ? "Let go" : "Take control");
  byId("drive").classList.toggle("engaged", isEngaged);
  fields.disabled = !canChange();
  const typing = takesKeys(document.activeElement) && "A text box has the keys. Click elsewhere to drive.";
  setText(notice, (isEngaged ? typing : refusal || (isOthers && "Someone else has control.")) || "");
}

function releaseControl(why = "") {
  if (!drive) return;
  clearInterval(drive.timer);
  pressed.clear();
  [drive, refusal, endedAt] = [null, why && `This page does not have control: ${why}.`, Infinity];
  // Without a connection the server lets go by itself.
  ask("drive", { values: {} })
    .catch(() => {})
    .then(() => (endedAt = performance.now()));
  engage.blur();
  show();
}

async function takeControl() {
  const own = (drive = { timer: 0, moved: 0, sent: 0, awaited: [] });
  try {
    const now = await ask("get", { signals: controls.map(({ input }) => input.signal) });
    if (drive !== own) return;
    for (const control of controls) control.takeOver(now.values[control.input.signal] ?? NaN);
    await ask("drive", { values: values() });
    if (drive !== own) return;
    [own.timer, own.moved, refusal] = [setInterval(send, SEND_PERIOD_MS), performance.now(), ""];
    engage.blur();
    show();
  } catch (error) {
    if (drive === own) releaseControl(messageOf(error));
  }
}

async function send() {
  const [own, now] = [drive, performance.now()];
  if (!own) return;
  for (const control of controls) control.move(pressed, Math.min(0.25, (now - own.moved) / 1000));
  own.moved = now;
  if (now - own.awaited[0] > REPLY_TIMEOUT_MS) return releaseControl("the rig does not answer");
  if (own.awaited.length > 0 && now - own.sent < KEEP_ALIVE_MS) return;
  own.awaited.push((own.sent = now));
  try {
    await ask("drive", { values: values(), continues: true });
    own.awaited.shift();
  } catch (error) {
    if (drive === own) releaseControl(messageOf(error));
  }
}

/** @param {KeyboardEvent} event */
function press(event) {
  if (event.code === "Escape") releaseControl();
  const isOurs = controls.some(({ input }) => input.keys.includes(event.code));
  if (!drive || takesKeys(event.target) || !isOurs || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  pressed.add(event.code);
}

export function startDrive() {
  const card = byId("drive");
  fill(card, fields);
  card.hidden = true;
  addEventListener("keydown", press);
  addEventListener("keyup", (event) => pressed.delete(event.code));
  addEventListener("blur", () => pressed.clear());
  addEventListener("focusin", show);
  addEventListener("focusout", show);
  document.addEventListener("visibilitychange", () => releaseControl("it was hidden"));
  poll(() => controls.map(({ input }) => input.signal));
  on(["rig"], () => {
    releaseControl("this is another rig");
    controls = (state.rig?.layout.drive ?? []).map((input) => new DriveControl(input));
    fill(fields, engage, ...controls.map(({ element }) => element), notice);
    card.hidden = controls.length === 0 || !!state.rig?.recording;
  });
  on(["values"], () => {
    if (drive) return;
    for (const control of controls) control.takeOver(state.values.get(signalOf(control.input.signal)) ?? NaN);
  });
  on(["connection", "survey"], () => {
    if (!isConnected())
      releaseControl(state.connection === "ended" ? "the run is over" : "there is no connection");
    show();
  });
}
