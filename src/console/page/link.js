// The connection to the server. It reconnects by itself, and knows when its data is stale.

import { hideToast, toast } from "./dom.js";
import { forgetSamples, takeSamples } from "./series.js";
import { describe, emit, isInTouch, state, takeValues } from "./store.js";
import { token } from "./token.js";

const STALE_MS = 1500;
/** The loop answers one request in a step, so a rig with a long step needs this many for a survey. */
const SURVEY_STEPS = 8;
/** A connection that is silent for this long is given up, as after a pulled cable. */
const SILENT_MS = 12000;
const RETRY_MS = 1000;

/** @type {WebSocket | null} */
let socket = null;
/** @type {Map<number, { resolve: (reply: Reply) => void, reject: (error: Error) => void }>} */
const pending = new Map();
let lastId = 0;
let lastWord = 0;
let opened = 0;
/** What takes the server's clock to the page's. It errs towards older data. */
let clockOffset = NaN;

/** @param {Health} link */
function setLink(link, problem = "") {
  [state.link, state.problem] = [link, problem];
  document.body.dataset.link = link;
  emit("link");
}

/** Sends a request. A refusal rejects. @param {string} command @returns {Promise<Reply>} */
export function ask(command, fields = {}) {
  return new Promise((resolve, reject) => {
    if (socket?.readyState !== WebSocket.OPEN) throw new Error("There is no connection.");
    pending.set(++lastId, { resolve, reject });
    socket.send(JSON.stringify({ command, ...fields, id: lastId }));
  });
}

/** Sends the operator's command, shows any refusal, and tells whether it was obeyed. @param {string} command */
export async function order(command, fields = {}) {
  try {
    await ask(command, fields);
    hideToast();
    return true;
  } catch (error) {
    toast(error);
    return false;
  }
}

/** The server sends one burst for each of these, and skips what is outdated by then. */
function sayReady() {
  socket?.send(JSON.stringify({ ready_ms: performance.now() }));
}

function isFresh() {
  return performance.now() - state.heard <= STALE_MS + SURVEY_STEPS * 1000 * (state.rig?.step_s ?? 0);
}

/** @param {Pose} pose */
function takePose(pose) {
  if (JSON.stringify(state.pose) === JSON.stringify(pose)) return;
  state.pose = pose;
  emit("pose");
}

/** @param {{ survey?: Survey, pose: Pose, values: Reply["values"] }} last How the run stood at its end. */
function end({ survey, pose, values }) {
  if (!survey) return setLink("lost", "the rig has gone, and did not say how its run ended");
  state.survey = survey;
  setLink("ended");
  emit("survey");
  // A model that has failed has no pose.
  if (survey.ending !== "fault") takePose(pose);
  takeValues(values);
  emit("values");
}

/** @param {string} text */
function hear(text) {
  const message = JSON.parse(text);
  switch (message.event) {
    case "burst":
      clockOffset = message.page_ms - message.server_ms;
      return sayReady();
    case "rig":
      if (!isInTouch()) forgetSamples();
      return describe(message);
    case "survey": {
      [state.survey, state.heard] = [message, message.read_ms + clockOffset || opened];
      const link = isFresh() ? "live" : "stale";
      if (state.link !== link) setLink(link);
      return emit("survey");
    }
    case "pose":
      return takePose(message);
    case "beat":
      return;
    case "stalled":
      return setLink("stale");
    case "lost":
    case "refused":
      // How a run ended stays on show until there is another.
      return state.link === "ended" ? undefined : setLink("lost", message.error);
    case "ended":
      return end(message);
  }
  const asker = pending.get(message.id);
  pending.delete(message.id);
  if (message.ok) asker?.resolve(message);
  else asker?.reject(new Error(message.error));
}

function hangUp() {
  if (!socket) return;
  [socket.onmessage, socket.onclose] = [null, null];
  socket.close();
  socket = null;
  for (const { reject } of pending.values()) reject(new Error("The connection was lost."));
  pending.clear();
  if (state.link !== "lost") setLink(state.link === "ended" ? "ended" : "lost", "the server does not answer");
  setTimeout(connect, RETRY_MS);
}

function socketUrl() {
  const url = new URL("socket", location.href);
  url.searchParams.set("token", token());
  return url;
}

/** A WebSocket hides why it was refused, and a plain request does not. */
async function askWhyRefused() {
  // With its token, this gets as far as being told that it is no WebSocket.
  const response = await fetch(socketUrl()).catch(() => null);
  if (response?.status !== 401 || state.link === "live") return;
  const advice = (await response.text()).replace(/^.*?: /, "").trim();
  setLink("lost", `the console has another token now, so ${advice}`);
}

function connect() {
  const url = socketUrl();
  url.protocol = url.protocol.replace("http", "ws");
  socket = new WebSocket(url);
  socket.binaryType = "arraybuffer";
  [lastWord, opened, clockOffset] = [performance.now(), performance.now(), NaN];
  socket.onopen = sayReady;
  socket.onclose = () => {
    hangUp();
    askWhyRefused();
  };
  socket.onmessage = ({ data }) => {
    lastWord = performance.now();
    if (typeof data === "string") hear(data);
    else takeSamples(new Float64Array(data));
  };
}

export function startLink() {
  connect();
  setInterval(() => {
    if (performance.now() - lastWord > SILENT_MS) hangUp();
    if (state.link === "live" && !isFresh()) setLink("stale");
    else if (state.link !== "live") emit("link");
  }, 250);
}
