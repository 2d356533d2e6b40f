//! A look at the loop's timing, buses and plants while it runs.
//!
//! The loop copies numbers into room that the asker has made. They become words on the asker's
//! thread.

mod final_state;

use serde_json::{Value, json};

pub(super) use final_state::FinalState;

use super::{
    Controller, Moment,
    coarse_histogram::CoarseHistogram,
    command::Command,
    controller::lock,
    costs::CostAccount,
    engine::{Engine, Mode},
    program::MAX_FORCES,
    scenario::{MAX_INJECTED, is_operators_fault},
    statistics::Durations,
};
use hardloop_can::TrafficSnapshot;
use hardloop_core::input::Result;

/// The index of each block that has a scene, and its pose.
pub(crate) type Poses = Vec<(usize, Vec<f64>)>;

type Keys = Vec<(String, String)>;

/// The keys of the fault that an operator last put in each place. The loop knows if it still acts.
#[derive(Default)]
pub(super) struct InjectedFaultKeys {
    /// Each with an id, which counts from 1.
    entries: [(u64, Keys); MAX_INJECTED],
    last_id: u64,
}

impl InjectedFaultKeys {
    pub(super) fn note(&mut self, index: usize, keys: Keys) {
        self.last_id += 1;
        self.entries[index] = (self.last_id, keys);
    }

    pub(super) fn index_of(&self, id: u64) -> Option<usize> {
        self.entries.iter().position(|it| id > 0 && it.0 == id)
    }

    fn describe(&self, now: u64, steps_left: &[u64]) -> Value {
        let entries = self.entries.iter().zip(steps_left);
        let mut lasting = Vec::from_iter(entries.filter(|(_, left)| **left > 0));
        lasting.sort_by_key(|((id, _), _)| *id);
        let describe = |((id, keys), &left): (&(u64, Keys), &u64)| {
            // One without an end counts down from the greatest number.
            let until = (left < u64::MAX / 2).then(|| now + left);
            json!({ "id": id, "fault": keys.iter().cloned().collect::<Value>(), "until_step": until })
        };
        lasting.into_iter().map(describe).collect()
    }
}

struct DurationSummary {
    bins: CoarseHistogram,
    total: u64,
    max: u64,
}

impl DurationSummary {
    const NONE: Self = Self {
        bins: CoarseHistogram::EMPTY,
        total: 0,
        max: u64::MAX,
    };

    fn copy(&mut self, durations: &Durations) {
        (self.bins, self.total, self.max) = (durations.bins, durations.total, durations.max);
    }

    fn describe(&self) -> Value {
        json!({ "bins": self.bins.describe(), "sum": self.total, "max": self.max })
    }
}

pub(crate) struct Telemetry {
    wake: DurationSummary,
    work: DurationSummary,
    frame: DurationSummary,
    accounts: Vec<CostAccount>,
    traffic: TrafficSnapshot,
    /// The forced slots, but for those that only an operator's fault is on.
    forced: Vec<usize>,
    /// The steps left of each of the operator's faults.
    injected: [u64; MAX_INJECTED],
}

impl Engine {
    pub(super) fn telemetry(&mut self, telemetry: &mut Telemetry) {
        telemetry.wake.copy(&self.statistics.wake);
        telemetry.work.copy(&self.statistics.work);
        telemetry.frame.copy(&self.statistics.frame);
        self.machine.program.read_accounts(&mut telemetry.accounts);
        self.monitor.copy_to(&mut telemetry.traffic, self.cycles);
        self.machine
            .network()
            .add_error_counts(&mut telemetry.traffic);
        let forces = self.machine.program.signals.owners();
        let forces = forces.filter(|&(_, owner)| !is_operators_fault(owner));
        telemetry.forced.extend(forces.map(|(slot, _)| slot));
        telemetry.injected = std::array::from_fn(|index| self.machine.steps_left(index));
    }

    pub(super) fn read_poses(&mut self, poses: &mut Poses) {
        // A model that has failed may be in any state.
        if self.mode != Mode::Safe {
            let is_paused = self.mode == Mode::PauseAfter(0);
            self.machine.program.read_poses(poses, is_paused);
        }
    }
}

impl Controller {
    /// The timing, the cost of each block, the buses, the forces and the injected faults.
    /// `period` is the loop's, in seconds.
    pub(crate) fn telemetry(&self, period: f64) -> Result<Value> {
        if let Some(last) = self.final_state_if_finished() {
            return Ok(last.telemetry.clone());
        }
        let room = Command::Telemetry(self.empty_telemetry());
        let (moment, Command::Telemetry(telemetry)) = self.call(room)? else {
            unreachable!("a reply is its own request")
        };
        Ok(self.describe_telemetry(*telemetry, moment.step, period))
    }

    fn empty_telemetry(&self) -> Box<Telemetry> {
        let unread = CostAccount {
            total_ns: 0,
            max_ns: u64::MAX,
        };
        let mut forced = vec![usize::MAX; MAX_FORCES];
        forced.clear();
        Box::new(Telemetry {
            wake: DurationSummary::NONE,
            work: DurationSummary::NONE,
            frame: DurationSummary::NONE,
            accounts: vec![unread; self.catalogue.accounts.len()],
            traffic: TrafficSnapshot::for_buses(&self.charts),
            forced,
            injected: [0; MAX_INJECTED],
        })
    }

    fn describe_telemetry(&self, mut telemetry: Telemetry, step: u64, period: f64) -> Value {
        telemetry.forced.sort_unstable();
        telemetry.forced.dedup();
        let forced = telemetry.forced.iter();
        let forced = forced.map(|&slot| &self.catalogue.signals[slot].name);
        let accounts = self.catalogue.accounts.iter().zip(&telemetry.accounts);
        let blocks = accounts
            .filter(|(_, account)| account.max_ns > 0)
            .map(|(name, account)| {
                let block = self.catalogue.blocks.iter().find(|it| it.name == *name);
                json!({
                    "name": name,
                    "thread": block.and_then(|block| block.thread.as_ref()),
                    "total_ns": account.total_ns,
                    "max_ns": account.max_ns,
                })
            });
        json!({
            "wake_latency_ns": telemetry.wake.describe(),
            "step_time_ns": telemetry.work.describe(),
            "frame_latency_ns": telemetry.frame.describe(),
            "blocks": blocks.collect::<Value>(),
            "buses": telemetry.traffic.describe(&self.charts, period),
            "frames_not_listed": telemetry.traffic.untracked_frames(),
            "forced": forced.collect::<Vec<_>>(),
            "injected": lock(&self.injected).describe(step, &telemetry.injected),
        })
    }

    /// The pose of each block that has a scene. One that cannot be read is NaN.
    pub(crate) fn poses(&self) -> Result<(Moment, Poses)> {
        match self.call(Command::Pose(self.catalogue.empty_poses()))? {
            (moment, Command::Pose(poses)) => Ok((moment, poses)),
            _ => unreachable!("a reply is its own request"),
        }
    }
}
