// Building the page. Text is only ever set as text, so nothing from a user's file becomes markup.

/** @typedef {Node | string | null | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties Or only its classes.
 * @param {Child[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== null && child !== false));
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** @param {string} label @param {() => void} onclick */
export function button(label, onclick, title = "") {
  return h("button", { type: "button", onclick, title }, label);
}

/** Changes nothing if the text is the same. @param {Element} element @param {string} text */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Makes `old` look like `fresh`, and keeps the nodes that it can, so that a table which is drawn
 * again keeps its selection and its tooltips. It is for nodes without listeners.
 * @param {Node} old
 * @param {Node} fresh
 */
export function morph(old, fresh) {
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  olds.slice(freshes.length).forEach((child) => child.remove());
  freshes.forEach((child, index) => {
    const twin = olds[index];
    if (!twin) old.appendChild(child);
    else if (twin.cloneNode().isEqualNode(child.cloneNode())) morph(twin, child);
    else twin.replaceWith(child);
  });
}

/** A heading that ends in `>` is set to the right. @param {string[]} headings @param {Child[][]} rows */
export function table(headings, rows) {
  const side = (/** @type {number} */ column) => (headings[column].endsWith(">") ? "right" : "");
  const head = headings.map((text, column) => h("th", side(column), text.replace(/>$/, "")));
  const body = rows.map((row) => h("tr", {}, ...row.map((cell, column) => h("td", side(column), cell))));
  return h("table", {}, h("thead", {}, h("tr", {}, ...head)), h("tbody", {}, ...body));
}

/** @param {number} share From 0 to 1. */
export function bar(share) {
  const filled = h("div");
  filled.style.width = `${(100 * Math.min(share, 1)).toFixed(1)}%`;
  return h("div", "bar", filled);
}

/** @param {Element} element */
export function isShown(element) {
  return !document.hidden && element.getClientRects().length > 0;
}

let toastTimer = 0;

export function hideToast() {
  byId("toast").hidden = true;
}

/** Shows an error for a while. @param {unknown} error */
export function toast(error) {
  Object.assign(byId("toast"), { textContent: messageOf(error), hidden: false, onclick: hideToast });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(hideToast, 10000);
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
