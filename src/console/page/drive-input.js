// One input that the operator drives: its keys, its game pad axis and its knob, and the value that they give it.

import { h, setText } from "./dom.js";
import { clamp, number } from "./format.js";

const DEAD_ZONE = 0.08;
/** @type {Record<string, string>} */
const KEY_LABELS = {
  ArrowUp: "↑",
  ArrowDown: "↓",
  ArrowLeft: "←",
  ArrowRight: "→",
  PageUp: "PgUp",
  PageDown: "PgDn",
};

/** How far a game pad pushes an input, from −1 to 1. @param {DriveInput} input */
function gamepadInput({ axis, button }) {
  // Browsers offer game pads only to pages from loopback or over HTTPS.
  const pad = navigator.getGamepads?.().find((it) => it?.connected);
  const push = (pad?.axes[axis ?? -1] ?? 0) || (pad?.buttons[button ?? -1]?.value ?? 0);
  return (Math.sign(push) * Math.max(0, Math.abs(push) - DEAD_ZONE)) / (1 - DEAD_ZONE);
}

export class DriveControl {
  /** The signal's value, which may lie outside the input's range. */
  value = NaN;
  /** Until it is first moved, it stays where it was taken over. */
  isTouched = false;
  /** Whether it has caught up with the game pad, which it then follows at once. */
  followsPad = false;
  /** @type {number | null} Where a finger or the mouse holds it. */
  pointer = null;
  knob = h("div");
  readout = h("span", "number dim grow");

  /** @param {DriveInput} input */
  constructor(input) {
    this.input = input;
    this.rest = input.keys.length === 2 ? 0.5 : 0;
    const caps = input.keys.map((key) => h("kbd", {}, KEY_LABELS[key] ?? key.replace(/^(Key|Digit)/, "")));
    const head = h("div", "row", h("span", "cut", input.name), this.readout, ...caps);
    const travel = h("div", "travel", this.knob);
    this.element = h("div", { className: "drive-input", title: input.signal }, head, travel);
    const hold = (/** @type {PointerEvent} */ event) => {
      const { left, width } = travel.getBoundingClientRect();
      this.pointer = clamp((event.clientX - left) / width, 0, 1);
    };
    this.element.onpointerdown = (event) => {
      this.element.setPointerCapture(event.pointerId);
      hold(event);
    };
    this.element.onpointermove = (event) => {
      if (this.pointer !== null) hold(event);
    };
    this.element.onlostpointercapture = () => (this.pointer = null);
    this.show();
  }

  /** From 0 at the first end of its range to 1 at the second. */
  get position() {
    const [from, to] = this.input.range;
    return (this.value - from) / (to - from);
  }

  /** Goes to the value that the rig has. @param {number} value */
  takeOver(value) {
    [this.value, this.isTouched, this.followsPad] = [value, false, false];
    this.show();
  }

  /** @param {Set<string>} pressed @param {number} seconds Since the last call. */
  move(pressed, seconds) {
    const { input, position, pointer, rest } = this;
    const [first, second] = input.keys.map((key) => Number(pressed.has(key)));
    const [keys, pad] = [second === undefined ? first : second - first, gamepadInput(input)];
    const push = keys || pad;
    this.isTouched ||= push !== 0 || pointer !== null;
    if (!this.isTouched || (input.stays && push === 0 && pointer === null)) return;
    const stride = ((1 - rest) * seconds) / Math.max(input.sweep_s, 1e-3);
    const goal = pointer ?? clamp(input.stays ? position + push * stride : rest + push * (1 - rest), 0, 1);
    const isFromPad = !input.stays && pointer === null && keys === 0 && pad !== 0;
    const next = isFromPad && this.followsPad ? goal : clamp(goal, position - stride, position + stride);
    this.followsPad = next === goal && keys === 0 && pointer === null;
    const [from, to] = input.range;
    this.value = from + next * (to - from);
    this.show();
  }

  show() {
    this.knob.style.left = `${100 * (Number.isNaN(this.position) ? this.rest : clamp(this.position, 0, 1))}%`;
    setText(this.readout, number(this.value));
  }
}
