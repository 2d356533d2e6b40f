// Drawing any mechanism from its bodies' inertias, its joints, its springs and its wheels.

import { add, block, dot, loft, mix, norm, ring, rotate, scale, sub, unit } from "./geometry.js";

/** @type {Vector[]} */
const BODIES = [
  [92, 178, 240],
  [104, 214, 190],
  [160, 150, 245],
  [236, 150, 190],
];
/** @type {Record<string, Vector>} */
const PALETTE = {
  steel: [205, 214, 226],
  fixed: [110, 122, 140],
  spring: [255, 122, 102],
  tyre: [74, 80, 92],
  rim: [190, 199, 212],
};
const WHEEL_CORNERS = 20;
const COIL_TURNS = 7;

/** @typedef {import("./renderer.js").Renderer} Renderer */
/** @typedef {(body: number, drawn: Vector) => Vector} BodyTransform Where a point of a body is now. */

/** @param {Renderer} renderer @param {Vector} from @param {Vector} to @param {number} size */
function drawSpring(renderer, from, to, size) {
  const axis = sub(to, from);
  const turns = ring([0, 0, 0], axis, 2.4 * size, 8);
  const length = COIL_TURNS * turns.length;
  const coil = Array.from({ length }, (_, k) =>
    add(mix(from, to, 0.1 + (0.8 * k) / length), turns[k % turns.length]),
  );
  [...coil, to].reduce((last, point) => {
    renderer.rod(last, point, 0.38 * size, PALETTE.spring);
    return point;
  }, from);
}

export class MechanismFigure {
  /** @param {Mechanism} model */
  constructor(model) {
    this.model = model;
    const { bodies, links, wheels } = model;
    /** @type {Vector[][]} The points at which each body is held. */
    this.anchors = bodies.map(() => []);
    for (const { kind, bodies: pair, points } of links) {
      if (kind !== "slider" && kind !== "fixed")
        pair.forEach((body, end) => this.anchors[body].push(points[end]));
      if (kind === "fixed")
        pair.forEach(
          (body, end) => body > 0 && this.anchors[body].push(bodies[pair[1 - end] || body].centre),
        );
    }
    const reach = (/** @type {Solid} */ body, /** @type {number} */ index) =>
      Math.max(norm(body.edges[0]), ...this.anchors[index].map((point) => norm(sub(point, body.centre))));
    const reaches = bodies
      .map(reach)
      .slice(1)
      .filter((it) => it > 0)
      .sort((a, b) => a - b);
    /** The radius of a bar, from the size of a typical body. */
    this.size = (reaches[reaches.length >> 1] ?? 1) / 26;
    this.heaviest = bodies.reduce((best, body, index) => (body.mass > bodies[best].mass ? index : best), 0);
    this.rolls = wheels.some((wheel) => wheel.axle);
  }

  /** @param {number[]} pose @returns {BodyTransform} */
  bodyTransform(pose) {
    const { bodies, planar } = this.model;
    return (body, drawn) => {
      let point = drawn;
      if (body > 0) {
        const [x, y, z, w, i, j, k] = pose.slice(7 * body - 7, 7 * body);
        point = add([x, y, z], rotate([w, i, j, k], sub(drawn, bodies[body].centre)));
      }
      return planar ? [point[0], -point[2], point[1]] : point;
    };
  }

  /** The points that a view of it must hold. @param {number[]} pose */
  extent(pose) {
    const place = this.bodyTransform(pose);
    const { bodies, wheels } = this.model;
    const ends = (/** @type {Solid} */ { centre, edges }) =>
      [-0.5, 0.5].map((it) => add(centre, scale(edges[0], it)));
    return [
      ...bodies.flatMap((body, index) =>
        [...this.anchors[index], ...(index > 0 ? ends(body) : [])].map((it) => place(index, it)),
      ),
      ...wheels.flatMap(({ body, hub, radius }) =>
        [-radius, radius].map((it) => add(place(body, hub), [it, 0, it])),
      ),
    ];
  }

  /** Where its heaviest body is, and the direction of that body's x axis. @param {number[]} pose */
  course(pose) {
    const [place, { centre }] = [this.bodyTransform(pose), this.model.bodies[this.heaviest]];
    const position = place(this.heaviest, centre);
    const [x, y] = sub(place(this.heaviest, add(centre, [1, 0, 0])), position);
    return { position, heading: Math.atan2(y, x) };
  }

  /** @param {Renderer} renderer @param {number[]} pose */
  draw(renderer, pose) {
    const place = this.bodyTransform(pose);
    const { bodies, links, wheels } = this.model;
    for (let index = 1; index < bodies.length; index++) {
      if (!wheels.some((wheel) => wheel.body === index)) this.drawBody(renderer, index, place);
    }
    for (const link of links) this.drawLink(renderer, link, place);
    wheels.forEach((wheel, index) =>
      this.drawWheel(renderer, wheel, place, pose[7 * (bodies.length - 1) + index]),
    );
  }

  /** @param {Renderer} renderer @param {number} index @param {BodyTransform} place */
  drawBody(renderer, index, place) {
    const { size, model } = this;
    const { centre, edges } = model.bodies[index];
    const [length, width] = edges.map(norm);
    const anchors = this.anchors[index];
    const colour = BODIES[index === this.heaviest || model.bodies.length > 24 ? 0 : index % BODIES.length];
    const strut = (/** @type {Vector} */ a, /** @type {Vector} */ b, radius = size) =>
      renderer.rod(place(index, a), place(index, b), radius, colour);
    if (length === 0) {
      renderer.ball(place(index, centre), 3.5 * size, colour);
      for (const anchor of anchors) strut(centre, anchor, 0.6 * size);
    } else if (width < 1e-3 * length) {
      // A bar reaches to its own ends, and to whatever holds it beyond them.
      const along = anchors.map((anchor) => dot(sub(anchor, centre), edges[0]) / length ** 2);
      const at = (/** @type {number} */ share) => add(centre, scale(edges[0], share));
      strut(at(Math.min(-0.5, ...along)), at(Math.max(0.5, ...along)));
      anchors.forEach(
        (anchor, k) => norm(sub(anchor, at(along[k]))) > size && strut(at(along[k]), anchor, 0.6 * size),
      );
    } else if (anchors.length < 2 || anchors.length > 8) {
      // A hull is clear, and a little smaller than its inertia says, so that what it carries shows.
      const isHull = anchors.length > 8;
      const shrunk = edges.map((edge, k) => scale(edge, isHull ? [0.95, 0.6, 0.5][k] : 1));
      const middle = isHull && this.rolls ? add(centre, [0, 0, 0.1 * norm(edges[2])]) : centre;
      for (const face of block(middle, shrunk))
        renderer.face(
          face.map((it) => place(index, it)),
          colour,
          isHull ? 0.22 : 0.6,
        );
      if (!isHull) for (const anchor of anchors) strut(centre, anchor, 0.6 * size);
    } else {
      for (const anchor of anchors) strut(centre, anchor);
    }
  }

  /** @param {Renderer} renderer @param {Link} link @param {BodyTransform} place */
  drawLink(renderer, { kind, bodies, points, axis }, place) {
    const { size } = this;
    const [from, to] = [place(bodies[0], points[0]), place(bodies[1], points[1])];
    if (kind === "spring") {
      drawSpring(renderer, from, to, size);
    } else if (kind === "damper" || kind === "actuator") {
      renderer.rod(from, mix(from, to, 0.55), 1.2 * size, PALETTE.fixed);
      renderer.rod(mix(from, to, 0.55), to, 0.5 * size, PALETTE.steel);
    } else if (kind === "rod") {
      renderer.rod(from, to, 0.55 * size, PALETTE.steel);
    } else if (kind === "slider") {
      const half = sub(place(bodies[0], add(points[0], scale(axis, 14 * size))), from);
      const middle = place(bodies[1], this.model.bodies[bodies[1]].centre);
      renderer.rod(sub(middle, half), add(middle, half), 0.45 * size, PALETTE.fixed);
    } else if (kind === "plane") {
      const pad = ring(points[0], axis, 8 * size, 4).map((it) => add(sub(place(bodies[0], it), from), to));
      renderer.face(pad, PALETTE.fixed);
      renderer.ball(to, size, PALETTE.steel);
    } else if (kind === "bushing") {
      renderer.ball(to, 1.7 * size, PALETTE.spring);
    } else if (kind !== "fixed") {
      renderer.ball(to, 1.45 * size, PALETTE.steel);
    }
    const grounded = bodies.indexOf(0);
    if (grounded >= 0 && kind !== "slider" && kind !== "plane") {
      const edges = /** @type {Vector[]} */ ([
        [4, 0, 0],
        [0, 4, 0],
        [0, 0, 4],
      ]).map((edge) => scale(edge, size));
      for (const face of block([from, to][grounded], edges)) renderer.face(face, PALETTE.fixed);
    }
  }

  /** @param {Renderer} renderer @param {Wheel} wheel @param {BodyTransform} place @param {number} roadHeight */
  drawWheel(renderer, { body, hub, radius, axle }, place, roadHeight) {
    const axis = unit(axle ?? (this.model.planar ? [0, 0, 1] : [0, 1, 0]));
    const circle = (/** @type {number} */ offset, /** @type {number} */ share) =>
      ring(add(hub, scale(axis, offset * radius)), axis, share * radius, WHEEL_CORNERS).map((it) =>
        place(body, it),
      );
    const profile = [
      [-0.2, 0.6],
      [-0.26, 0.86],
      [-0.19, 1],
      [0.19, 1],
      [0.26, 0.86],
      [0.2, 0.6],
      [-0.2, 0.6],
    ];
    const faces = loft(profile.map(([offset, share]) => circle(offset, share)));
    faces.forEach((face, index) =>
      renderer.face(face, index < faces.length - WHEEL_CORNERS ? PALETTE.tyre : PALETTE.rim),
    );
    const centre = place(body, hub);
    circle(0, 0.58).forEach(
      (point, k) => k % 4 === 0 && renderer.rod(centre, point, 0.05 * radius, PALETTE.rim),
    );
    if (axle) return;
    // A wheel that does not roll stands on a post, as on a test rig.
    const [x, y, slab] = [centre[0], centre[1], 0.1 * radius];
    renderer.beneath(() => {
      renderer.rod([x, y, roadHeight - radius], [x, y, roadHeight - 3 * slab], 0.15 * radius, PALETTE.steel);
      const faces = block(
        [x, y, roadHeight - slab / 2],
        [
          [1.6 * radius, 0, 0],
          [0, radius, 0],
          [0, 0, slab],
        ],
      );
      for (const face of faces) renderer.face(face, PALETTE.fixed);
    });
  }
}
