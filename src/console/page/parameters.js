// The form that changes the rig's parameters.

import { byId, fill, h } from "./dom.js";
import { sendCommand } from "./connection.js";
import { canChange, on, state } from "./store.js";

const fields = h("fieldset", "form");
const apply = h("button", "primary", "Apply");

const inputs = () => [...fields.querySelectorAll("input")];
const isEdited = (/** @type {HTMLInputElement} */ input) => input.value !== input.defaultValue;

function markEdits() {
  for (const input of inputs()) input.classList.toggle("changed", isEdited(input));
  apply.disabled = !inputs().some(isEdited);
}

/** Takes the rig's values, but for those that are being edited. */
function update() {
  const params = state.rig?.params ?? {};
  if (
    Object.keys(params).join() !==
    inputs()
      .map(({ name }) => name)
      .join()
  )
    build();
  for (const input of inputs()) {
    const [typed, value] = [isEdited(input) ? input.value : null, String(params[input.name])];
    input.defaultValue = value;
    if (input.value !== (typed ?? value)) input.value = typed ?? value;
  }
  markEdits();
}

async function send() {
  const values = Object.fromEntries(
    inputs()
      .filter(isEdited)
      .map(({ name, value }) => [name, value]),
  );
  if (!(await sendCommand("param", { values }))) return;
  for (const input of inputs()) input.defaultValue = values[input.name] ?? input.defaultValue;
  markEdits();
}

function build() {
  const labels = Object.keys(state.rig?.params ?? {}).map((name) => {
    const input = h("input", { name, className: "number", autocomplete: "off", oninput: markEdits });
    return h("label", {}, h("span", "cut", name), input);
  });
  const note =
    labels.length > 0 ? "The state is kept. A starting value shows at the next reset." : "This rig has none.";
  fill(fields, ...labels, labels.length > 0 && apply, h("p", "dim", note));
}

export function startParameters() {
  const form = h("form", {}, fields);
  form.onsubmit = (event) => {
    event.preventDefault();
    send();
  };
  fill(byId("parameters"), h("h2", {}, "Parameters"), form);
  on(["rig"], build);
  on(["tuning"], update);
  on(["connection", "tuning"], () => (fields.disabled = !canChange()));
}
