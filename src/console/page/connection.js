// The connection to the server. It reconnects by itself, and knows when its data is stale.

import { hideToast, toast } from "./dom.js";
import { forgetSamples, takeSamples } from "./series.js";
import { describe, emit, isConnected, state, takeValues } from "./store.js";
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
let lastMessageAt = 0;
let opened = 0;
/** What takes the server's clock to the page's. It errs towards older data. */
let clockOffset = NaN;

/** @param {ConnectionState} connection */
function setConnection(connection, problem = "") {
  [state.connection, state.problem] = [connection, problem];
  document.body.dataset.connection = connection;
  emit("connection");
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
export async function sendCommand(command, fields = {}) {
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
function acknowledgeBurst() {
  socket?.send(JSON.stringify({ ready_ms: performance.now() }));
}

function isFresh() {
  return performance.now() - state.surveyedAt <= STALE_MS + SURVEY_STEPS * 1000 * (state.rig?.step_s ?? 0);
}

/** @param {Pose} pose */
function takePose(pose) {
  if (JSON.stringify(state.pose) === JSON.stringify(pose)) return;
  state.pose = pose;
  emit("pose");
}

/** @param {{ survey?: Survey, pose: Pose, values: Reply["values"] }} last How the run stood at its end. */
function end({ survey, pose, values }) {
  if (!survey) return setConnection("lost", "the rig has gone, and did not say how its run ended");
  state.survey = survey;
  setConnection("ended");
  emit("survey");
  // A model that has failed has no pose.
  if (survey.ending !== "fault") takePose(pose);
  takeValues(values);
  emit("values");
}

/** @param {string} text */
function handleMessage(text) {
  const message = JSON.parse(text);
  switch (message.event) {
    case "burst":
      clockOffset = message.page_ms - message.server_ms;
      return acknowledgeBurst();
    case "rig":
      if (!isConnected()) forgetSamples();
      return describe(message);
    case "survey": {
      [state.survey, state.surveyedAt] = [message, message.read_ms + clockOffset || opened];
      const connection = isFresh() ? "live" : "stale";
      if (state.connection !== connection) setConnection(connection);
      return emit("survey");
    }
    case "pose":
      return takePose(message);
    case "beat":
      return;
    case "stalled":
      return setConnection("stale");
    case "lost":
    case "refused":
      // How a run ended stays on show until there is another.
      return state.connection === "ended" ? undefined : setConnection("lost", message.error);
    case "ended":
      return end(message);
  }
  const request = pending.get(message.id);
  pending.delete(message.id);
  if (message.ok) request?.resolve(message);
  else request?.reject(new Error(message.error));
}

function disconnect() {
  if (!socket) return;
  [socket.onmessage, socket.onclose] = [null, null];
  socket.close();
  socket = null;
  for (const { reject } of pending.values()) reject(new Error("The connection was lost."));
  pending.clear();
  if (state.connection !== "lost")
    setConnection(state.connection === "ended" ? "ended" : "lost", "the server does not answer");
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
  if (response?.status !== 401 || state.connection === "live") return;
  const advice = (await response.text()).replace(/^.*?: /, "").trim();
  setConnection("lost", `the console has another token now, so ${advice}`);
}

function connect() {
  const url = socketUrl();
  url.protocol = url.protocol.replace("http", "ws");
  socket = new WebSocket(url);
  socket.binaryType = "arraybuffer";
  [lastMessageAt, opened, clockOffset] = [performance.now(), performance.now(), NaN];
  socket.onopen = acknowledgeBurst;
  socket.onclose = () => {
    disconnect();
    askWhyRefused();
  };
  socket.onmessage = ({ data }) => {
    lastMessageAt = performance.now();
    if (typeof data === "string") handleMessage(data);
    else takeSamples(new Float64Array(data));
  };
}

export function startConnection() {
  connect();
  setInterval(() => {
    if (performance.now() - lastMessageAt > SILENT_MS) disconnect();
    if (state.connection === "live" && !isFresh()) setConnection("stale");
    else if (state.connection !== "live") emit("connection");
  }, 250);
}
