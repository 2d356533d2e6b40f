// A small 3D renderer: perspective, flat shading, and the farthest shape first. It needs no GPU.

import { add, cross, dot, mix, norm, scale, sub, unit } from "./geometry.js";
import { line, path } from "./surface.js";

/**
 * It looks at `target` from `distance`, turned by `yaw` about z and raised by `pitch`.
 * @typedef {{ target: Vector, yaw: number, pitch: number, distance: number }} Camera
 */

const LIGHT = unit([0.35, -0.45, 0.82]);

/** @param {Vector} colour Red, green and blue, to 255. */
export function css(colour, brightness = 1, opacity = 1) {
  const [red, green, blue] = colour.map((part) => Math.round(part * brightness));
  return `rgba(${red},${green},${blue},${opacity})`;
}

export class Renderer {
  /** @type {{ depth: number, draw: () => void }[]} */
  shapes = [];

  /** @param {import("./surface.js").Context2D} ctx @param {number} width @param {number} height @param {Camera} camera */
  constructor(ctx, width, height, { target, yaw, pitch, distance }) {
    this.ctx = ctx;
    this.width = width;
    this.height = height;
    this.focal = 1.5 * Math.min(height, 0.8 * width);
    this.near = distance / 50;
    this.ahead = scale(
      [Math.cos(pitch) * Math.cos(yaw), Math.cos(pitch) * Math.sin(yaw), Math.sin(pitch)],
      -1,
    );
    this.right = unit(cross(this.ahead, [0, 0, 1]));
    this.up = cross(this.right, this.ahead);
    this.eye = sub(target, scale(this.ahead, distance));
    this.horizon = height / 2 - this.focal * Math.tan(pitch);
    ctx.lineCap = "round";
  }

  /** A point in the camera's axes: right, up and depth. @param {Vector} point @returns {Vector} */
  see(point) {
    const ray = sub(point, this.eye);
    return [dot(ray, this.right), dot(ray, this.up), dot(ray, this.ahead)];
  }

  /** @param {Vector} seen */
  project([x, y, depth]) {
    return [this.width / 2 + (this.focal * x) / depth, this.height / 2 - (this.focal * y) / depth];
  }

  /** The part of a polygon that is in front of the camera, and its depth. @param {Vector[]} corners */
  outline(corners) {
    const seen = corners.map((corner) => this.see(corner));
    const kept = seen.flatMap((point, index) => {
      const next = seen[(index + 1) % seen.length];
      const [here, there] = [point[2] - this.near, next[2] - this.near];
      const cut = here * there < 0 ? [mix(point, next, here / (here - there))] : [];
      return here >= 0 ? [point, ...cut] : cut;
    });
    const points = kept.map((point) => this.project(point));
    const isOff = (/** @type {number} */ axis, /** @type {number} */ size) =>
      points.every((it) => it[axis] < -50) || points.every((it) => it[axis] > size + 50);
    if (isOff(0, this.width) || isOff(1, this.height)) return null;
    return { points, depth: kept.reduce((sum, point) => sum + point[2], 0) / kept.length };
  }

  /** How brightly the side that the camera sees is lit. @param {Vector[]} corners */
  brightness(corners) {
    const normal = unit(cross(sub(corners[2], corners[0]), sub(corners[corners.length - 1], corners[1])));
    const side = Math.sign(dot(normal, sub(this.eye, corners[0])));
    return 0.68 + 0.34 * side * dot(normal, LIGHT) + 0.08 * Math.abs(dot(normal, this.ahead));
  }

  /** @param {Vector[]} corners @param {Vector} colour */
  face(corners, colour, opacity = 1) {
    const seen = this.outline(corners);
    if (!seen) return;
    const [{ ctx }, fill] = [this, css(colour, this.brightness(corners), opacity)];
    const draw = () => {
      // The stroke closes the seams between opaque faces, and shows the edges of clear ones.
      Object.assign(ctx, {
        fillStyle: fill,
        strokeStyle: opacity < 1 ? css(colour, 1, 0.55) : fill,
        lineWidth: 1,
      });
      path(ctx, seen.points);
      ctx.closePath();
      ctx.fill();
      ctx.stroke();
    };
    this.shapes.push({ depth: seen.depth, draw });
  }

  /** A round bar. @param {Vector} from @param {Vector} to @param {number} radius @param {Vector} colour */
  rod(from, to, radius, colour, opacity = 1) {
    const seen = this.outline([from, to]);
    if (!seen) return;
    const width = Math.min(200, Math.max(1, (2 * radius * this.focal) / seen.depth));
    const draw = () => {
      const ends = seen.points;
      line(this.ctx, css(colour, width > 3 ? 0.62 : 1, opacity), width, ...ends);
      if (width <= 3) return;
      const lit = ends.map(([x, y]) => [x - 0.1 * width, y - 0.12 * width]);
      line(this.ctx, css(colour, 1, opacity), 0.55 * width, ...lit);
    };
    this.shapes.push({ depth: seen.depth, draw });
  }

  /** A ball, which hides the bars that meet in it. @param {Vector} centre @param {number} radius @param {Vector} colour */
  ball(centre, radius, colour) {
    const toward = sub(this.eye, centre);
    const pull = Math.min(0.5, (5 * radius) / norm(toward));
    const nearer = mix(centre, this.eye, pull);
    this.rod(nearer, add(nearer, scale(this.right, radius / 100)), radius * (1 - pull), colour);
  }

  /** Draws what `add` adds now, under all that is still to be drawn. @param {() => void} add */
  beneath(add) {
    const waiting = this.shapes.splice(0);
    add();
    this.flush();
    this.shapes = waiting;
  }

  /** Draws what has been added. Whatever is added later covers it. */
  flush() {
    for (const { draw } of this.shapes.sort((a, b) => b.depth - a.depth)) draw();
    this.shapes = [];
  }
}
