// Numbers as text, and round numbers for axes.

/** Five digits, and no fewer than three of a small number. @param {number | null | undefined} value */
export function number(value) {
  if (typeof value !== "number" || !Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  if (Number.isInteger(value) && size < 1e9) return String(value);
  if (size < 1e-3 || size >= 1e9) return value.toExponential(2);
  if (size < 1e-2) return value.toFixed(5);
  return value.toFixed(Math.max(0, 4 - Math.max(0, Math.floor(Math.log10(size)))));
}

/** @param {number} value */
export function count(value) {
  return value.toLocaleString("en");
}

/** @param {number} nanoseconds */
export function duration(nanoseconds) {
  if (!Number.isFinite(nanoseconds)) return "–";
  const power = Math.min(3, Math.floor(Math.log10(Math.max(1, nanoseconds)) / 3));
  return `${Number((nanoseconds / 1000 ** power).toPrecision(3))} ${["ns", "µs", "ms", "s"][power]}`;
}

/** @param {string} text Such as `m/s^2`. */
export function unit(text) {
  if (text === "1") return "";
  return text.replaceAll("^2", "²").replaceAll("^3", "³").replaceAll("*", "·");
}

/** The least of 1, 2, 5, 10, … that is no less than `size`. @param {number} size */
export function roundUp(size) {
  const decade = 10 ** Math.floor(Math.log10(size));
  return decade * ([1, 2, 5].find((factor) => factor * decade >= size) ?? 10);
}

/** The multiples of `step` in a range. @param {number} low @param {number} high @param {number} step */
export function multiples(low, high, step) {
  const first = Math.ceil(low / step);
  const length = Math.min(200, Math.floor(high / step) - first + 1);
  return Array.from({ length: Math.max(0, length || 0) }, (_, index) => (first + index) * step);
}

/** A tick's label, with just the digits that tell it from the next. @param {number} value @param {number} step */
export function tick(value, step) {
  if (Math.abs(value) < step / 2) return "0";
  if (step >= 1e-5 && Math.abs(value) < 1e7) {
    return value.toFixed(Math.max(0, -Math.floor(Math.log10(step) + 1e-9)));
  }
  const digits = Math.floor(Math.log10(Math.abs(value) / step));
  return value.toExponential(Math.max(0, Math.min(digits, 2)));
}

/**
 * The labels of an axis. Where they would be too long to differ, they count from `origin`.
 * @param {number[]} marks @param {number} step
 */
export function scaleOf(marks, step) {
  const plain = marks.map((mark) => tick(mark, step));
  const fits = new Set(plain).size === plain.length && plain.every((text) => text.length <= 8);
  if (fits || Math.abs(marks[0]) < 100 * step) return { labels: plain, origin: "" };
  const digits = Math.floor(Math.log10(Math.abs(marks[0]))) - Math.floor(Math.log10(step)) + 1;
  const labels = marks.map((_, index) => `+${tick(index * step, step)}`);
  return { labels, origin: marks[0].toPrecision(clamp(digits, 1, 17)) };
}

/** A time of the run, with the digits that tell one step from the next. @param {number} t @param {number} step */
export function moment(t, step) {
  const least = clamp(Math.ceil(-Math.log10(step) - 1e-9), 1, 9);
  const isEnough = (/** @type {number} */ digits) =>
    Math.abs(Number(step.toFixed(digits)) - step) < 1e-6 * step;
  return `${t.toFixed([least, least + 1].find(isEnough) ?? least + 2)} s`;
}

/** @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
  return Math.min(high, Math.max(low, value));
}
