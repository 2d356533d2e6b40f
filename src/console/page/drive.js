// Taking control of the rig's levers. The server decides who has it, and lets go if this page falls silent.

import { button, byId, fill, h, setText, wordsOf } from "./dom.js";
import { LeverControl } from "./lever.js";
import { ask } from "./link.js";
import { canChange, isInTouch, on, signalOf, state } from "./store.js";
import { poll } from "./watching.js";

const EVERY_MS = 40;
/** While a reply is awaited, the server still hears this often that the page is there. */
const REMIND_MS = 250;
const LONGEST_WAIT_MS = 5000;

/** @type {LeverControl[]} */
let controls = [];
/** @type {Set<string>} */
const pressed = new Set();
const fields = h("fieldset", "row");
const engage = button("Take control", () => (drive ? letGo() : takeControl()), "Escape gives it back");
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
const values = () => Object.fromEntries(controls.map(({ lever, value }) => [lever.signal, value]));

function show() {
  const isEngaged = !!drive?.timer;
  const isOthers = !drive && isInTouch() && state.survey?.is_driven && state.heard > endedAt;
  setText(engage, isEngaged ? "Let go" : "Take control");
  byId("drive").classList.toggle("engaged", isEngaged);
  fields.disabled = !canChange();
  const typing = takesKeys(document.activeElement) && "A text box has the keys. Click elsewhere to drive.";
  setText(notice, (isEngaged ? typing : refusal || (isOthers && "Someone else has control.")) || "");
}

function letGo(why = "") {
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
    const now = await ask("get", { signals: controls.map(({ lever }) => lever.signal) });
    if (drive !== own) return;
    for (const control of controls) control.takeOver(now.values[control.lever.signal] ?? NaN);
    await ask("drive", { values: values() });
    if (drive !== own) return;
    [own.timer, own.moved, refusal] = [setInterval(send, EVERY_MS), performance.now(), ""];
    engage.blur();
    show();
  } catch (error) {
    if (drive === own) letGo(wordsOf(error));
  }
}

async function send() {
  const [own, now] = [drive, performance.now()];
  if (!own) return;
  for (const control of controls) control.move(pressed, Math.min(0.25, (now - own.moved) / 1000));
  own.moved = now;
  if (now - own.awaited[0] > LONGEST_WAIT_MS) return letGo("the rig does not answer");
  if (own.awaited.length > 0 && now - own.sent < REMIND_MS) return;
  own.awaited.push((own.sent = now));
  try {
    await ask("drive", { values: values(), continues: true });
    own.awaited.shift();
  } catch (error) {
    if (drive === own) letGo(wordsOf(error));
  }
}

/** @param {KeyboardEvent} event */
function press(event) {
  if (event.code === "Escape") letGo();
  const isOurs = controls.some(({ lever }) => lever.keys.includes(event.code));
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
  document.addEventListener("visibilitychange", () => letGo("it was hidden"));
  poll(() => controls.map(({ lever }) => lever.signal));
  on(["rig"], () => {
    letGo("this is another rig");
    controls = (state.rig?.layout.drive ?? []).map((lever) => new LeverControl(lever));
    fill(fields, engage, ...controls.map(({ element }) => element), notice);
    card.hidden = controls.length === 0 || !!state.rig?.recording;
  });
  on(["values"], () => {
    if (drive) return;
    for (const control of controls) control.takeOver(state.values.get(signalOf(control.lever.signal)) ?? NaN);
  });
  on(["link", "survey"], () => {
    if (!isInTouch()) letGo(state.link === "ended" ? "the run is over" : "there is no connection");
    show();
  });
}
