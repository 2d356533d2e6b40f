// Each bus: its load, and its messages with their rates, ages, errors and decoded signals.

import { bar, byId, fill, h, isShown, morph, table } from "./dom.js";
import { count, duration, number, unit } from "./format.js";
import { isConnected, markOf, on, state } from "./store.js";

const MAX_MESSAGES = 150;
/** @type {Record<string, string>} */
const SENDERS = { rig: "rig", ecu: "ECU", outside: "outside", flood: "flood" };

const filter = h("input", {
  type: "search",
  placeholder: "Filter messages and signals",
  ariaLabel: "Filter messages",
});

/** @param {Bus} bus @param {CanMessage} message */
function decoded(bus, message) {
  const signals = message.signals.map(({ name, value, unit: units, label, comment }) => {
    const signal = `${bus.name}.${message.name}.${name}`;
    const why = markOf(signal);
    // A force on a received signal changes what the rig reads, and not the frame.
    const mark = !!why && h("span", "badge forced", `${why} to ${number(state.values.get(signal))}`);
    const text = label ?? number(value === null ? null : Number(value.toPrecision(12)));
    const title = comment || name;
    const parts = [
      h("span", "dim grow cut", name),
      !!why && h("span", "dim", "on the bus"),
      h("span", "number", text),
      h("span", "unit dim", unit(units)),
      mark,
    ];
    return h("div", { className: why ? "row marked" : "row", title }, ...parts);
  });
  const bytes = message.data?.map((byte) => byte.toString(16).toUpperCase().padStart(2, "0")).join(" ");
  return h(
    "div",
    {},
    h("div", "decoded", ...signals),
    h("div", "bytes number dim", bytes ?? "No frame has been seen."),
  );
}

/** @param {Bus} bus @param {CanMessage} message */
function row(bus, message) {
  const errors = Object.entries(message.errors).map(
    ([kind, times]) => `${kind.replaceAll("_", " ")} ${count(times)}`,
  );
  const isFlood = message.from === "flood" || (message.was_flooded && message.from === "ecu");
  const isSilent = isConnected() && message.rate_hz === 0 && message.count !== 1 && !isFlood;
  const isInjected =
    isFlood || state.survey?.injected.some(({ fault }) => fault.message === `${bus.name}.${message.name}`);
  const name = h("div", { title: message.comment ?? "" }, message.name ?? h("span", "dim", "not in the DBC"));
  return [
    h("span", "number", message.id),
    h("div", {}, name, !!isInjected && h("span", "badge forced", "Injected")),
    h("span", "dim", SENDERS[message.from ?? ""] ?? "–"),
    h(
      "span",
      isSilent ? "bad" : "number",
      isSilent ? "silent" : isConnected() ? `${Number(message.rate_hz.toPrecision(3))} Hz` : "–",
    ),
    h(
      "span",
      isSilent ? "number bad" : "number",
      !isConnected() ? "–" : message.age_s === 0 ? "0 ms" : duration((message.age_s ?? NaN) * 1e9),
    ),
    h("span", "number", count(message.count)),
    h(
      "div",
      errors.length > 0 ? "bad" : "dim",
      ...(errors.length > 0 ? errors : ["none"]).map((it) => h("div", {}, it)),
    ),
    decoded(bus, message),
  ];
}

/** @param {Bus} bus */
function card(bus) {
  const wanted = filter.value.trim().toLowerCase();
  const messages = bus.messages.filter(({ id, name, signals }) =>
    [id, name, ...signals.map((signal) => signal.name)].join(" ").toLowerCase().includes(wanted),
  );
  const head = h(
    "div",
    "row",
    h("strong", {}, bus.name),
    isConnected()
      ? h("span", `badge ${bus.state === "active" ? "good" : "bad"}`, bus.state.replace("_", "-"))
      : h("span", "badge dim", state.connection === "ended" ? "ended" : "unknown"),
    h(
      "span",
      "dim grow",
      `${bus.interface} · ${bus.bitrate / 1000} kbit/s · ${count(bus.error_frames)} error frames`,
    ),
    h("span", "dim", "Load"),
    bar(isConnected() ? bus.load : 0),
    h("span", "number load", isConnected() ? `${(100 * bus.load).toFixed(1)}%` : "–"),
  );
  const headings = ["ID", "Message", "From", "Rate>", "Age>", "Frames>", "Errors", "Signals"];
  const rows = messages.slice(0, MAX_MESSAGES).map((message) => row(bus, message));
  const more = messages.length - rows.length;
  return h(
    "section",
    "card",
    head,
    table(headings, rows),
    more > 0 && h("p", "empty", `Filter to find the other ${more}.`),
  );
}

export function startCan() {
  const [page, cards] = [byId("can"), h("div", "cards")];
  const show = () => {
    const { survey } = state;
    if (!survey || !isShown(page)) return;
    const unlisted = survey.frames_not_listed;
    const fresh = h(
      "div",
      {},
      ...survey.buses.map(card),
      survey.buses.length === 0 && h("p", "empty", "This rig has no bus."),
      unlisted > 0 &&
        h("p", "empty", `${count(unlisted)} frames are of identifiers that found no room in this list.`),
    );
    filter.hidden = survey.buses.length === 0;
    morph(cards, fresh);
  };
  filter.oninput = show;
  fill(page, filter, cards);
  on(["survey", "view"], show);
  on(["connection"], () => isConnected() || show());
  on(["values"], () => state.connection === "ended" && show());
}
