// The form that injects a fault.

import { byId, fill, h, toast } from "./dom.js";
import { ask, sendCommand } from "./connection.js";
import { canChange, on, state } from "./store.js";

/**
 * Each kind's keys, the first of which is what it acts on, each with a hint. A hint that ends in
 * `?` is of a key that can be left out.
 * @type {Record<string, Record<string, string>>}
 */
const KINDS = {
  stuck: { signal: "", value: "the value that it has?" },
  offset: { signal: "", by: "0.1" },
  gain: { signal: "", by: "1.5" },
  noise: { signal: "", sigma: "0.1" },
  "drop-out": { signal: "", value: "0?" },
  drop: { message: "" },
  delay: { message: "", by: "20ms" },
  repeat: { message: "", count: "1?" },
  corrupt: { message: "", byte: "0", mask: "255?" },
  "wrong-length": { message: "", length: "4" },
  "frozen-counter": { message: "" },
  "wrong-checksum": { message: "" },
  "silent-node": { bus: "", node: "a DBC node, or a virtual ECU" },
  flood: { bus: "", id: "0?", load: "1?" },
};

const kind = h("select", { name: "kind" });
const fields = h("fieldset", "form");
const targets = h("datalist", { id: "targets" });
const submit = h("button", "primary", "Inject");
let isPending = false;

/** @param {string} key */
function choices(key) {
  const buses = state.survey?.buses ?? [];
  if (key === "signal") return [...state.signals.keys()].slice(1, 2000);
  if (key === "bus") return buses.map((bus) => bus.name);
  return buses.flatMap((bus) => bus.messages.filter((it) => it.name).map((it) => `${bus.name}.${it.name}`));
}

function build() {
  const keys = KINDS[kind.value];
  const [target] = Object.keys(keys);
  const chance = kind.value === "flood" ? {} : { probability: "1?" };
  const frames = target === "signal" ? {} : { frames: "all, or how many end it?" };
  const inputs = Object.entries({
    ...keys,
    ...chance,
    ...frames,
    for: "until it is withdrawn, or such as 500ms?",
  }).map(([name, hint]) => {
    const input = h("input", {
      name,
      placeholder: hint.replace(/\?$/, ""),
      required: !hint.endsWith("?"),
      autocomplete: "off",
    });
    if (name === target) {
      input.setAttribute("list", targets.id);
      input.onfocus = () => fill(targets, ...choices(target).map((it) => new Option(it)));
    }
    return h("label", {}, h("span", {}, name), input);
  });
  fill(fields, h("label", {}, h("span", {}, "kind"), kind), ...inputs, submit);
}

/** Injects a fault, unless the same one is on already. @param {Record<string, unknown>} fault */
async function inject(fault) {
  if (isPending) return;
  isPending = true;
  const identity = (/** @type {Record<string, unknown>} */ keys) =>
    JSON.stringify(
      Object.entries(keys)
        .filter(([key]) => key !== "for")
        .sort(),
    );
  // The last survey may be from before the last click.
  const { injected } = await ask("survey").catch(() => ({ injected: [] }));
  if (injected.some((it) => identity(it.fault) === identity(fault))) toast("This fault is injected already.");
  else await sendCommand("inject", { fault });
  isPending = false;
}

export function startFaults() {
  for (const target of ["signal", "message", "bus"]) {
    const names = Object.keys(KINDS).filter((name) => target in KINDS[name]);
    kind.append(h("optgroup", { label: `On a ${target}` }, ...names.map((name) => new Option(name))));
  }
  kind.onchange = () => {
    build();
    kind.focus();
  };
  const form = h("form", {}, fields, targets);
  form.onsubmit = (event) => {
    event.preventDefault();
    const given = [...new FormData(form)].filter(([, value]) => value !== "");
    inject(Object.fromEntries(given));
  };
  submit.addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
  fill(byId("faults"), h("h2", {}, "Inject a fault"), form);
  build();
  on(["connection", "tuning"], () => (fields.disabled = !canChange()));
}
