// The path of the aircraft or the vehicle: since this page began to watch, or in a whole recording.

import { norm, sub } from "./geometry.js";
import { ask } from "./connection.js";
import { generation } from "./series.js";
import { state } from "./store.js";

const MAX_POINTS = 4000;

/** @typedef {{ step: number, t: number, position: Vector }} Point */

/** A recording's track, which the server computes ahead. */
class RecordedTrack {
  /** @type {Point[][]} A reset, or a link that is down, ends a leg. */
  legs = [[]];
  rows = 0;
  isComplete = false;
  isPending = false;

  /** @param {string} name @param {(coordinates: Vector) => Vector} place */
  constructor(name, place) {
    this.name = name;
    this.place = place;
  }

  /** Fetches what is new, and tells whether there was anything. */
  async fetch() {
    if (this.isComplete || this.isPending) return false;
    this.isPending = true;
    const reply = await ask("track", { from: this.rows }).catch(() => null);
    this.isPending = false;
    for (const [step, t, a, b, c] of reply?.tracks[this.name] ?? []) {
      const last = this.legs.at(-1)?.at(-1);
      if (last && (a === null || t < last.t)) this.legs.push([]);
      if (a !== null) this.legs.at(-1)?.push({ step, t, position: this.place([a, b, c]) });
      this.rows++;
    }
    this.isComplete = reply?.is_complete ?? false;
    return reply !== null;
  }

  /** The part of a leg that leads to this step. @param {number} step */
  upTo(step) {
    const leg = this.legs.findLast((it) => it[0]?.step <= step) ?? [];
    return leg.filter((point) => point.step <= step).map((point) => point.position);
  }
}

export const track = {
  /** @type {RecordedTrack | null} */
  recorded: null,
  generation,
  /** @type {Vector[]} */
  points: [],
  /** @type {{ t: number, position: Vector, heading: number } | null} The heading is from x towards y. */
  now: null,

  /** @param {number} t @param {Vector} position @param {number} heading @param {number} stride Between two points. */
  add(t, position, heading, stride) {
    if ((this.now && t < this.now.t) || this.generation !== generation) this.points = [];
    [this.now, this.generation] = [{ t, position, heading }, generation];
    if (this.recorded) {
      this.points = this.recorded.upTo(state.pose?.step ?? state.survey?.step ?? 0);
      return;
    }
    const last = this.points.at(-1);
    if (!last || norm(sub(position, last)) > stride) this.points.push(position);
    // The older half is thinned, so a long track keeps its start.
    if (this.points.length > MAX_POINTS) {
      this.points = this.points.filter((_, index) => index % 2 === 0 || index > MAX_POINTS / 2);
    }
  },

  /** Begins the track of another plant. @param {string} name @param {RecordedTrack["place"]} place */
  begin(name, place) {
    this.recorded = state.rig?.recording ? new RecordedTrack(name, place) : null;
    [this.points, this.now] = [[], null];
  },
};
