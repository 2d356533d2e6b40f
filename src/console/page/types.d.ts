// What the server sends: the replies of `src/control/views.rs`, and what the console adds to them.

type ConnectionState = "connecting" | "live" | "stale" | "lost" | "ended";
type Vector = [number, number, number];
type Quaternion = [number, number, number, number];

interface Solid {
  mass: number;
  centre: Vector;
  edges: [Vector, Vector, Vector];
}
interface Link {
  kind: string;
  bodies: [number, number];
  points: [Vector, Vector];
  axis: Vector;
}
interface Wheel {
  body: number;
  hub: Vector;
  radius: number;
  axle: Vector | null;
}
interface Mechanism {
  kind: "mechanism";
  name: string;
  planar: boolean;
  bodies: Solid[];
  links: Link[];
  wheels: Wheel[];
}
interface Aircraft {
  kind: "aircraft";
  name: string;
  readings: [string, string][];
}

interface DriveInput {
  name: string;
  signal: string;
  range: [number, number];
  keys: string[];
  axis: number | null;
  button: number | null;
  sweep_s: number;
  stays: boolean;
}

interface Signal {
  name: string;
  unit: string;
  settable: boolean;
}

interface Status {
  rig: string;
  state: string;
  clock: string;
  step: number;
  t: number;
  step_s: number;
  duration_s: number | null;
  turns: number;
  overruns: number;
  frames_dropped: number;
  last_fault: { block: string; cause: string; t: number } | null;
  recording?: {
    steps: [number, number];
    goal: number | null;
    is_seeking: boolean;
    speed: number;
    notes: string[];
  };
}

interface Rig extends Status {
  description: string;
  read_only: boolean;
  has_unjudged_checks: boolean;
  signals: Signal[];
  columns: Record<string, string>;
  column_order: string[];
  params: Record<string, number | boolean | string>;
  layout: { plots: string[][]; drive: DriveInput[] };
  plants: (Mechanism | Aircraft)[];
  links: string[];
}

/** Each bin is its two edges in nanoseconds, and its count. */
interface Times {
  bins: [number, number, number][];
  sum: number;
  max: number;
}

interface CanMessage {
  id: string;
  name: string | null;
  comment: string | null;
  from: string | null;
  was_flooded: boolean;
  count: number;
  rate_hz: number;
  age_s: number | null;
  data: number[] | null;
  signals: { name: string; value: number | null; unit: string; label: string | null; comment: string }[];
  errors: Record<string, number>;
}

interface Bus {
  name: string;
  interface: string;
  bitrate: number;
  state: string;
  error_frames: number;
  load: number;
  messages: CanMessage[];
}
interface Check {
  name: string;
  words: string;
  verdict: string;
  failed_at: number | null;
  measure: string | null;
  measured: number | null;
}

interface Survey extends Status {
  wake_latency_ns: Times;
  step_time_ns: Times;
  blocks: { name: string; thread: string | null; total_ns: number; max_ns: number }[];
  buses: Bus[];
  frames_not_listed: number;
  forced: string[];
  is_driven: boolean;
  injected: { id: number; fault: Record<string, string>; until_step: number | null }[];
  checks: Check[];
  links: { name: string; is_up: boolean; age_s: number; samples: number }[];
  samples_dropped: number;
  /** Only in the last one of a run. */
  ending?: string;
  failures?: string[];
}

interface Pose {
  step: number;
  t: number;
  poses: Record<string, (number | null)[]>;
}

/** The fields of the replies that the page reads. */
interface Reply {
  values: Record<string, number | null>;
  heights: number[];
  frictions: number[];
  /** Each row is the step, `t` and three coordinates. */
  tracks: Record<string, [number, number, number | null, number, number][]>;
  is_complete: boolean;
  injected: Survey["injected"];
}
