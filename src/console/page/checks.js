// Each check's verdict so far.

import { byId, h, isShown, morph, table } from "./dom.js";
import { number } from "./format.js";
import { on, state } from "./store.js";

/** @type {Record<string, string>} */
const TONES = { held: "good", failed: "bad" };

/** Without quotes, and without the endless digits of a time such as 1/600 s. @param {string} words */
function plain(words) {
  return words.replaceAll("`", "").replace(/\d+\.\d{10,}(?= s)/g, (t) => Number(t).toFixed(5));
}

/** @param {Check} check */
function row({ name, words, verdict, failed_at, measure, measured }) {
  return [
    h("span", `badge ${TONES[verdict] ?? "dim"}`, verdict),
    h("div", {}, h("div", {}, name), h("div", "dim", plain(words))),
    h(
      "div",
      {},
      failed_at !== null && h("div", "bad", `at ${number(failed_at)} s`),
      measured !== null && h("div", "dim", `${measure}: ${number(measured)}`),
    ),
  ];
}

export function startChecks() {
  const card = byId("checks");
  on(["survey", "view"], () => {
    if (!isShown(card)) return;
    const checks = state.survey?.checks ?? [];
    const emptyText = state.rig?.has_unjudged_checks
      ? "The rig was started without its checks. Start it with --for-console to see them."
      : "This rig has no checks.";
    const body =
      checks.length > 0
        ? table([state.connection === "ended" ? "Verdict" : "So far", "Check", "Found>"], checks.map(row))
        : h("p", "empty", emptyText);
    morph(card, h("div", {}, h("h2", {}, "Checks"), body));
  });
}
