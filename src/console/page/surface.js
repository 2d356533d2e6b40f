// A canvas that fills its box, and is drawn only when it is shown and has something new.

import { h } from "./dom.js";

/** @typedef {CanvasRenderingContext2D} Context2D */

export const COLOURS = {
  card: "#151b24",
  grid: "#222b38",
  text: "#e4eaf2",
  dim: "#8d9aad",
  accent: "#4cc2ff",
  bad: "#ff6b6b",
  traces: ["#4cc2ff", "#ff7eb6", "#4fd18b", "#b69cff", "#f2e266", "#5ee6d8", "#ff8a65", "#c9d3e0"],
};

/** @param {number} size */
export function font(size, weight = 400) {
  return `${weight} ${size}px Inter, "Segoe UI", Roboto, "Liberation Sans", system-ui, sans-serif`;
}

/** A drag begins this many pixels from where the pointer went down, so that a tap is none. */
const DRAG_PIXELS = 4;
const MAX_PAUSE_MS = 500;

/** @type {Set<Surface>} */
const due = new Set();
let isDrawing = false;

/** Draws all that is due, and rests for as long as that took: a slow browser drops frames, and stays current. */
function drawDue() {
  if (isDrawing || due.size === 0) return;
  isDrawing = true;
  requestAnimationFrame(() => {
    const began = performance.now();
    const goOn = () => {
      isDrawing = false;
      drawDue();
    };
    // This runs once the browser has painted the frame too.
    setTimeout(() => setTimeout(goOn, Math.min(performance.now() - began, MAX_PAUSE_MS)));
    for (const surface of [...due]) {
      due.delete(surface);
      surface.paint();
    }
  });
}

export class Surface {
  canvas = h("canvas");
  box = h("div", "surface", this.canvas);
  width = 0;
  height = 0;
  /** @type {Map<number, { x: number, y: number, isDragged: boolean }>} The pointers that are down. */
  pointers = new Map();
  /** @type {(dx: number, dy: number, event: PointerEvent) => void} */
  drag = () => {};
  /** @type {(factor: number, x: number) => void} */
  zoom = () => {};

  /** @param {(ctx: Context2D, width: number, height: number) => void} draw */
  constructor(draw) {
    this.draw = draw;
    new ResizeObserver(([{ contentRect }]) => {
      [this.width, this.height] = [contentRect.width, contentRect.height];
      this.refresh();
    }).observe(this.box);
    this.canvas.addEventListener("pointerdown", (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      this.pointers.set(event.pointerId, { x: this.xOf(event), y: event.clientY, isDragged: false });
    });
    this.canvas.addEventListener("pointermove", (event) => this.follow(event));
    for (const type of /** @type {const} */ (["pointerup", "pointercancel"])) {
      this.canvas.addEventListener(type, (event) => this.pointers.delete(event.pointerId));
    }
  }

  refresh() {
    if (this.width === 0) return;
    due.add(this);
    drawDue();
  }

  paint() {
    const { canvas, width, height } = this;
    const ctx = canvas.getContext("2d", { alpha: false });
    if (!ctx || width < 40 || height < 40) return;
    const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== across || canvas.height !== down) {
      [canvas.width, canvas.height] = [across, down];
    }
    ctx.save();
    ctx.scale(across / width, down / height);
    Object.assign(ctx, {
      fillStyle: COLOURS.card,
      font: font(11),
      textBaseline: "middle",
      lineJoin: "round",
    });
    ctx.fillRect(0, 0, width, height);
    this.draw(ctx, width, height);
    ctx.restore();
  }

  /** @param {MouseEvent} event */
  xOf(event) {
    return event.clientX - this.canvas.getBoundingClientRect().left;
  }

  /** One pointer drags, and two pinch. @param {PointerEvent} event */
  follow(event) {
    const own = this.pointers.get(event.pointerId);
    if (!own) return;
    const other = [...this.pointers.values()].find((it) => it !== own);
    const [x, y] = [this.xOf(event), event.clientY];
    if (other) {
      const [before, after] = [
        Math.hypot(own.x - other.x, own.y - other.y),
        Math.hypot(x - other.x, y - other.y),
      ];
      // About the finger that stood still, so that each keeps the point that it is on.
      if (before > 0 && after > 0) this.zoom(before / after, other.x);
    } else {
      if (!own.isDragged && Math.hypot(x - own.x, y - own.y) < DRAG_PIXELS) return;
      this.drag(x - own.x, y - own.y, event);
    }
    Object.assign(own, { x, y, isDragged: true });
  }

  /** @param {Surface["drag"]} drag */
  onDrag(drag) {
    this.drag = drag;
  }

  /** By the wheel or by two fingers. @param {Surface["zoom"]} zoom A factor above 1 shows more. */
  onZoom(zoom) {
    this.zoom = zoom;
    const turn = (/** @type {WheelEvent} */ event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 33);
      zoom(Math.exp(pixels / 500), this.xOf(event));
    };
    this.canvas.addEventListener("wheel", turn, { passive: false });
  }
}

/** Begins a path through these points. @param {Context2D} ctx @param {number[][]} points */
export function path(ctx, points) {
  ctx.beginPath();
  for (const [x, y] of points) ctx.lineTo(x, y);
}

/** @param {Context2D} ctx @param {string} colour @param {number} width @param {number[][]} points */
export function line(ctx, colour, width, ...points) {
  [ctx.strokeStyle, ctx.lineWidth] = [colour, width];
  path(ctx, points);
  ctx.stroke();
}

/** @param {Context2D} ctx @param {string} colour @param {number[][]} points */
export function polygon(ctx, colour, ...points) {
  ctx.fillStyle = colour;
  path(ctx, points);
  ctx.fill();
}

/** @param {Context2D} ctx @param {string} text @param {number} x @param {number} y @param {CanvasTextAlign} align */
export function label(ctx, text, x, y, align = "center", colour = COLOURS.dim) {
  [ctx.fillStyle, ctx.textAlign] = [colour, align];
  ctx.fillText(text, x, y);
}

/** Draws within a rectangle only. @param {Context2D} ctx @param {number[]} box @param {() => void} draw */
export function clipped(ctx, [x, y, width, height], draw) {
  ctx.save();
  ctx.beginPath();
  ctx.rect(x, y, width, height);
  ctx.clip();
  draw();
  ctx.restore();
}
