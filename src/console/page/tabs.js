// Choosing a view. The address remembers the choice.

import { button, byId, fill, h, setText } from "./dom.js";
import { emit, on, state } from "./store.js";

const VIEWS = ["Overview", "Plots", "Timing", "CAN", "Control"];
/** In a narrower window the list of signals starts folded. */
const WIDE_PIXELS = 1100;

function foldButton() {
  const list = byId("signals");
  const fold = (/** @type {boolean} */ isFolded) => {
    [list.hidden, toggle.ariaExpanded] = [isFolded, String(!isFolded)];
    setText(toggle, isFolded ? "Signals ›" : "‹ Signals");
  };
  const toggle = button("", () => fold(!list.hidden), "Show or hide the list of signals");
  fold(innerWidth < WIDE_PIXELS);
  return Object.assign(toggle, { id: "fold" });
}

export function startTabs() {
  const tabs = VIEWS.map((name) => {
    const view = name.toLowerCase();
    return h("button", { role: "tab", value: view, onclick: () => (location.hash = `view=${view}`) }, name);
  });
  const failed = h("span", { className: "badge bad", title: "Checks that fail", hidden: true });
  tabs.at(-1)?.append(failed);
  fill(byId("tabs"), foldButton(), h("div", { role: "tablist", className: "row" }, ...tabs));

  const choose = () => {
    const chosen = tabs.find((tab) => location.hash === `#view=${tab.value}`) ?? tabs[0];
    for (const tab of tabs) tab.ariaSelected = String(tab === chosen);
    document.querySelector("main")?.setAttribute("data-view", chosen.value);
    emit("view");
  };
  addEventListener("hashchange", choose);
  choose();
  on(["survey"], () => {
    const count = state.survey?.checks.filter((check) => check.verdict === "failed").length ?? 0;
    setText(failed, String(count));
    failed.hidden = count === 0;
  });
}
