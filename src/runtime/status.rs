//! What other threads can see of the loop at any moment, without disturbing it.

use std::sync::atomic::{
    AtomicBool, AtomicU8, AtomicU64,
    Ordering::{Acquire, Relaxed, Release},
};

use serde::Serialize;

use hardloop_can::BusFaults;

/// What the loop is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum State {
    /// Computing steps.
    Running,
    /// Only the buses go on.
    Paused,
    /// A block has failed, and the buses carry safe values.
    Safe,
    /// The run is over.
    Ended,
    /// Only the buses go on, until a test's ready condition holds.
    Waiting,
}

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Ending {
    /// It reached its duration, or an action stopped it.
    Finished,
    /// A signal or a command stopped it.
    Stopped,
    /// A block or an `Io` failed.
    Fault,
    /// It had more overruns than its policy allows.
    TooManyOverruns,
    /// It had more overruns in a row than its policy allows.
    TooManyConsecutiveOverruns,
    /// A file could not be written.
    WriteError,
    /// A test's ready condition never held.
    NeverReady,
    /// A program in lockstep ended, hung or broke the protocol.
    ProgramFailed,
    /// A link's peer could not go on in lockstep.
    LinkBroken,
    /// The loop stood still for longer than its policy allows.
    Frozen,
    /// The process used up its limit on CPU time.
    CpuLimit,
}

/// The loop's counters. Each is exact, but they can be a step apart.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// What the loop is doing.
    pub state: State,
    /// The steps computed so far.
    pub step: u64,
    /// The simulated time, in seconds.
    pub t: f64,
    /// The loop's cycles, paused or not. It stands still only if the loop does.
    #[serde(rename = "turns")]
    pub cycles: u64,
    /// Steps that ended after their deadline.
    pub overruns: u64,
    /// Faults in blocks.
    pub faults: u64,
    /// The longest wake-up latency.
    pub max_wake_latency_ns: u64,
    /// The longest step.
    pub max_step_time_ns: u64,
    /// Frames sent.
    pub frames_sent: u64,
    /// Frames received.
    pub frames_received: u64,
    /// Frames dropped.
    pub frames_dropped: u64,
    /// What is wrong on the buses now.
    #[serde(flatten)]
    pub bus_faults: BusFaults,
}

const STATES: [State; 5] = [
    State::Running,
    State::Paused,
    State::Safe,
    State::Ended,
    State::Waiting,
];

#[derive(Debug, Default)]
pub(super) struct SharedStatus {
    counters: [AtomicU64; 13],
    state: AtomicU8,
    pub(super) is_stop_requested: AtomicBool,
    /// Whether the watchdog has had the safe values sent.
    pub(super) is_frozen: AtomicBool,
    /// Whether the loop has sent them, at its end.
    pub(super) has_gone_safe_at_end: AtomicBool,
    /// How often the loop has polled during a wait that has its own time-out.
    pub(super) waits: AtomicU64,
}

impl SharedStatus {
    /// A count that stands still only while the loop is frozen.
    pub(super) fn heartbeats(&self) -> u64 {
        self.read().cycles + self.waits.load(Relaxed)
    }

    #[inline]
    pub(super) fn must_stop(&self) -> bool {
        self.is_stop_requested.load(Relaxed) || self.is_frozen.load(Relaxed)
    }

    #[inline]
    pub(super) fn publish(&self, status: &Status) {
        let values = [
            status.step,
            status.t.to_bits(),
            status.cycles,
            status.overruns,
            status.faults,
            status.max_wake_latency_ns,
            status.max_step_time_ns,
            status.frames_sent,
            status.frames_received,
            status.frames_dropped,
            status.bus_faults.buses_down,
            status.bus_faults.id_conflicts,
            status.bus_faults.failed_logs,
        ];
        for (counter, value) in self.counters.iter().zip(values) {
            counter.store(value, Relaxed);
        }
        self.set_state(status.state);
    }

    #[inline]
    pub(super) fn set_state(&self, state: State) {
        self.state.store(state as u8, Release);
    }

    pub(super) fn read(&self) -> Status {
        let state = STATES[usize::from(self.state.load(Acquire))];
        let counter = |index: usize| self.counters[index].load(Relaxed);
        Status {
            state,
            step: counter(0),
            t: f64::from_bits(counter(1)),
            cycles: counter(2),
            overruns: counter(3),
            faults: counter(4),
            max_wake_latency_ns: counter(5),
            max_step_time_ns: counter(6),
            frames_sent: counter(7),
            frames_received: counter(8),
            frames_dropped: counter(9),
            bus_faults: BusFaults {
                buses_down: counter(10),
                id_conflicts: counter(11),
                failed_logs: counter(12),
            },
        }
    }
}
