// The connection to the server. It reconnects by itself, and knows when its data is stale.

import { toast } from "./dom.js";
import { forgetSamples, takeSamples } from "./series.js";
import { describe, emit, state } from "./store.js";
import { token } from "./token.js";

const STALE_MS = 1500;
/** A connection that is silent for this long is given up, as after a pulled cable. */
const SILENT_MS = 12000;
const RETRY_MS = 1000;

/** @type {WebSocket | null} */
let socket = null;
/** @type {Map<number, { resolve: (reply: Reply) => void, reject: (error: Error) => void }>} */
const pending = new Map();
let lastId = 0;
let lastWord = 0;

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

/** Sends a command, shows any refusal, and tells whether it was obeyed. @param {string} command */
export async function order(command, fields = {}) {
  try {
    await ask(command, fields);
    return true;
  } catch (error) {
    toast(error instanceof Error ? error.message : String(error));
    return false;
  }
}

/** @param {string} text */
function hear(text) {
  const message = JSON.parse(text);
  switch (message.event) {
    case "rig":
      if (state.link !== "live" && state.link !== "stale") forgetSamples();
      return describe(message);
    case "survey":
      [state.survey, state.heard] = [message, performance.now()];
      if (state.link !== "live") setLink("live");
      return emit("survey");
    case "pose":
      if (JSON.stringify(state.pose) === JSON.stringify(message)) return;
      state.pose = message;
      return emit("pose");
    case "beat":
      return;
    case "stalled":
      return setLink("stale");
    case "lost":
    case "refused":
      return setLink("lost", message.error);
    case "ended":
      return setLink("ended");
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
  if (state.link !== "ended" && state.link !== "lost") setLink("lost", "the server does not answer");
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
  setLink("lost", "the console has another token now, so open the address that hardloop printed");
}

function connect() {
  const url = socketUrl();
  url.protocol = url.protocol.replace("http", "ws");
  socket = new WebSocket(url);
  socket.binaryType = "arraybuffer";
  lastWord = performance.now();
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
    const now = performance.now();
    if (now - lastWord > SILENT_MS) hangUp();
    if (state.link === "live" && now - state.heard > STALE_MS) setLink("stale");
    else if (state.link !== "live") emit("link");
  }, 500);
}
