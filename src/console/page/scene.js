// The 3D view: which plant it shows, and the camera.

import { drawAircraft } from "./aircraft.js";
import { button, byId, fill, h } from "./dom.js";
import { aircraft, flight, positionOf } from "./flight.js";
import { clamp } from "./format.js";
import { add, mix, norm, radians, sub } from "./geometry.js";
import { drawGrid, drawShadow, Road } from "./ground.js";
import { MechanismFigure } from "./mechanism.js";
import { Renderer } from "./renderer.js";
import { emit, on, state } from "./store.js";
import { Surface } from "./surface.js";
import { track } from "./track.js";

const surface = new Surface(draw);
const choice = h("select", { ariaLabel: "Plant" });
const follow = button("Follow", () => setFollowing(!isFollowing), "Move and turn with it");

/** @type {MechanismFigure | null} Without one, the aircraft is shown. */
let figure = null;
/** @type {Road | null} */
let road = null;
let isFollowing = false;
/** The user's part of the camera. */
let orbit = { yaw: 0, pitch: 0, zoom: 1 };
/** @type {{ position: Vector, heading: number, radius: number } | null} What the camera is about. */
let anchor = null;
/** @type {[Vector, Vector] | null} The corners of all that the mechanism has swept. */
let swept = null;

function poseOfFigure() {
  const pose = figure && state.pose?.poses[figure.model.name];
  return pose?.every((it) => it !== null) ? pose : null;
}

/** @param {boolean} follows */
function setFollowing(follows) {
  isFollowing = follows;
  follow.ariaPressed = String(follows);
  move();
}

/** @param {MechanismFigure} figure @param {number[]} pose */
function frameMechanism(figure, pose) {
  const points = figure.extent(pose);
  if (swept && !isFollowing && !figure.rolls) points.push(...swept);
  /** @type {(pick: (a: number, b: number) => number) => Vector} */
  const corner = (pick) => points.reduce((a, b) => [pick(a[0], b[0]), pick(a[1], b[1]), pick(a[2], b[2])]);
  swept = [corner(Math.min), corner(Math.max)];
  const radius = Math.max(norm(sub(...swept)) / 2, 10 * figure.size);
  if (!isFollowing && !figure.rolls) return { position: mix(...swept, 0.5), heading: 0, radius };
  const course = figure.course(pose);
  return { ...course, heading: figure.rolls ? course.heading : 0, radius: anchor?.radius ?? radius };
}

function move() {
  const [pose, t] = [poseOfFigure(), state.pose?.t ?? 0];
  if (figure && pose) {
    const framed = frameMechanism(figure, pose);
    if (figure.rolls) track.add(t, framed.position, framed.heading, 0.5);
    if (isFollowing || !figure.rolls || !anchor) anchor = framed;
  } else if (!figure && flight) {
    const heading = -radians(flight.readings.yaw);
    track.add(flight.t, flight.position, heading, 20);
    // A camera that stood still would lose it in a second, so this one only stops turning.
    anchor = {
      position: flight.position,
      heading: isFollowing || !anchor ? heading : anchor.heading,
      radius: 6.5,
    };
  }
  surface.refresh();
}

/** @param {import("./surface.js").Context2D} ctx @param {number} width @param {number} height */
function draw(ctx, width, height) {
  if (!anchor) return;
  const { position: target, heading, radius } = anchor;
  const camera = {
    target,
    yaw: heading + orbit.yaw,
    pitch: orbit.pitch,
    distance: 3.3 * radius * orbit.zoom,
  };
  const [renderer, pose] = [new Renderer(ctx, width, height, camera), poseOfFigure()];
  if (!figure && flight) drawAircraft(renderer, flight, track.points);
  if (!figure || !pose || !swept) return;
  if (road) {
    road.draw(renderer, [figure.course(pose).position, ...(isFollowing ? [] : [target])]);
    const [place, { wheels }] = [figure.bodyTransform(pose), figure.model];
    wheels.forEach(({ body, hub, radius }, index) => {
      const [x, y] = place(body, hub);
      drawShadow(renderer, [x, y, pose[pose.length - wheels.length + index]], 0.75 * radius);
    });
  } else {
    drawGrid(renderer, add([target[0], target[1], swept[0][2]], [0, 0, -0.25 * radius]), 2.2 * radius);
  }
  figure.draw(renderer, pose);
  renderer.flush();
}

function resetCamera() {
  const flat = figure?.model.planar;
  const [yaw, pitch] = !figure
    ? [3.6, 0.27]
    : figure.rolls
      ? [2.35, 0.36]
      : flat
        ? [-1.4, 0.14]
        : [-0.5, 0.3];
  [orbit, anchor, swept] = [{ yaw, pitch, zoom: 1 }, null, null];
  setFollowing(!figure || figure.rolls);
}

function loadFigure() {
  const plant = state.rig?.plants.find((it) => it.name === choice.value);
  figure = plant?.kind === "mechanism" && plant.bodies.length > 1 ? new MechanismFigure(plant) : null;
  road = figure?.rolls ? new Road(figure.model.name, () => surface.refresh()) : null;
}

function choose() {
  loadFigure();
  const isPlanar = figure?.model.planar;
  track.begin(choice.value, figure ? ([x, y, z]) => (isPlanar ? [x, -z, y] : [x, y, z]) : positionOf);
  resetCamera();
}

export function startScene() {
  const card = byId("scene");
  const tools = h(
    "div",
    "tools row",
    choice,
    follow,
    button("Reset view", resetCamera, "Drag to orbit, and scroll to zoom"),
  );
  fill(card, surface.box, tools);
  card.hidden = true;
  choice.onchange = choose;
  surface.onDrag((dx, dy) => {
    orbit.yaw -= dx / 150;
    orbit.pitch = clamp(orbit.pitch + dy / 150, -1.5, 1.5);
    surface.refresh();
  });
  surface.onZoom((factor) => {
    orbit.zoom = clamp(orbit.zoom * factor, 0.1, 100);
    surface.refresh();
  });
  on(["rig"], () => {
    const mechanisms = state.rig?.plants.filter((plant) => plant.kind === "mechanism") ?? [];
    const names = [...(aircraft ? [aircraft] : []), ...mechanisms].map((it) => it.name);
    fill(choice, ...names.map((name) => new Option(name)));
    [card.hidden, choice.hidden] = [names.length === 0, names.length < 2];
    choose();
  });
  on(["tuning"], () => {
    loadFigure();
    move();
  });
  on(["pose"], move);
  on(["survey"], async () => (await track.recorded?.fetch()) && emit("pose"));
}
