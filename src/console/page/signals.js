// The list of signals: search them, plot them, force them.

import { button, byId, fill, h, setText } from "./dom.js";
import { count, number, unit } from "./format.js";
import { addTrace, isPlotted } from "./layout.js";
import { sendCommand } from "./connection.js";
import { reveal } from "./plots.js";
import { canChange, isForced, markOf, on, signalOf, state } from "./store.js";
import { poll } from "./subscriptions.js";

const MAX_LISTED = 120;

const search = h("input", {
  id: "search",
  type: "search",
  placeholder: "Search signals",
  ariaLabel: "Search signals",
});
const list = h("div", { id: "list" });
/** @type {{ name: string, row: HTMLElement, value: HTMLElement, edit: HTMLButtonElement }[]} */
let rows = [];
/** @type {HTMLElement | null} */
let editor = null;

/** @param {string} name @param {HTMLElement} row */
function openEditor(name, row) {
  const signal = signalOf(name);
  const now = state.values.get(signal) ?? 0;
  const input = h("input", {
    className: "grow",
    type: "number",
    step: "any",
    required: true,
    ariaLabel: "Value",
  });
  input.value = String(Number(now.toPrecision(6)));
  const send = async (/** @type {string} */ command, fields = {}) => {
    if (await sendCommand(command, { signal, ...fields })) form.remove();
  };
  const set = () => form.reportValidity() && send("set", { value: input.valueAsNumber });
  const form = h(
    "form",
    "editor row",
    input,
    h("button", "primary", "Force"),
    isForced(name)
      ? button("Release", () => send("unforce"))
      : !!state.signals.get(name)?.settable && button("Set", set, "Change this constant"),
    button("×", () => form.remove(), "Cancel"),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    send("force", { value: input.valueAsNumber });
  };
  editor?.remove();
  row.after((editor = form));
  input.select();
}

/** @param {string} name */
function makeRow(name) {
  const title = `${signalOf(name)}\nClick to plot it. Shift-click or drag it to join a plot.`;
  const plot = h("button", { className: "plain grow cut", title }, name);
  plot.onclick = (event) => {
    if (event.shiftKey || !isPlotted(name)) addTrace(name, event.shiftKey ? 0 : -1);
    reveal(name);
  };
  const value = h("span", "number");
  const edit = h("button", { className: "edit", onclick: () => openEditor(name, row) }, "Force");
  const units = h("span", "unit dim cut", unit(state.signals.get(name)?.unit ?? ""));
  const row = h("div", { className: "signal row", draggable: true }, plot, value, units, edit);
  row.dataset.name = name;
  row.ondragstart = (event) => event.dataTransfer?.setData("text/plain", name);
  return { name, row, value, edit };
}

function showList() {
  const words = search.value.toLowerCase().split(/\s+/);
  const matches = (/** @type {string} */ name) =>
    words.every((word) => `${name} ${signalOf(name)}`.toLowerCase().includes(word));
  const columns = new Set(state.rig?.column_order);
  const names = [...new Set([...columns, ...state.signals.keys()])].filter((it) => it !== "t" && matches(it));
  rows = names.slice(0, MAX_LISTED).map(makeRow);
  const group = (/** @type {string} */ title, /** @type {boolean} */ isColumn) => {
    const members = rows.filter(({ name }) => columns.has(name) === isColumn).map(({ row }) => row);
    return members.length > 0 ? [h("h2", {}, title), ...members] : [];
  };
  const more = names.length - rows.length;
  fill(
    list,
    ...group("Outputs", true),
    ...group("Signals", false),
    more > 0 && h("p", "empty", `Search to find the other ${count(more)}.`),
    names.length === 0 &&
      h("p", "empty", "No signal matches. A model computes only the outputs that the rig or --signal names."),
  );
  showValues();
}

function showValues() {
  for (const { name, row, value, edit } of rows) {
    setText(value, number(state.values.get(signalOf(name))));
    row.classList.toggle("plotted", isPlotted(name));
    row.classList.toggle("is-forced", markOf(name) !== "");
    edit.disabled = !canChange();
  }
}

export function startSignals() {
  search.oninput = showList;
  fill(byId("signals"), search, list);
  poll(() => rows.map(({ name }) => name));
  on(["rig"], showList);
  on(["values", "survey", "layout", "connection"], showValues);
}
