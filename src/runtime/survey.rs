//! A look at the loop's timing, buses and plants while it runs.
//!
//! The loop copies numbers into room that the asker has made. They become words on the asker's
//! thread.

mod last_state;

use serde_json::{Value, json};

pub(super) use last_state::LastState;

use super::{
    Controller, Moment,
    bins::Bins,
    command::Action,
    controller::lock,
    costs::Account,
    engine::{Engine, Mode},
    program::MAX_FORCES,
    script::{MAX_INJECTED, is_operators_fault},
    statistics::Durations,
};
use hardloop_can::Traffic;
use hardloop_core::input::Result;

/// The index of each block that has a scene, and its pose.
pub(crate) type Poses = Vec<(usize, Vec<f64>)>;

type Keys = Vec<(String, String)>;

/// The keys of the fault that an operator last put in each place. The loop knows if it still acts.
#[derive(Default)]
pub(super) struct Injected {
    /// Each with an id, which counts from 1.
    places: [(u64, Keys); MAX_INJECTED],
    last_id: u64,
}

impl Injected {
    pub(super) fn note(&mut self, place: usize, keys: Keys) {
        self.last_id += 1;
        self.places[place] = (self.last_id, keys);
    }

    pub(super) fn place_of(&self, id: u64) -> Option<usize> {
        self.places.iter().position(|it| id > 0 && it.0 == id)
    }

    fn describe(&self, now: u64, steps_left: &[u64]) -> Value {
        let places = self.places.iter().zip(steps_left);
        let mut lasting = Vec::from_iter(places.filter(|(_, left)| **left > 0));
        lasting.sort_by_key(|((id, _), _)| *id);
        let describe = |((id, keys), &left): (&(u64, Keys), &u64)| {
            // One without an end counts down from the greatest number.
            let until = (left < u64::MAX / 2).then(|| now + left);
            json!({ "id": id, "fault": keys.iter().cloned().collect::<Value>(), "until_step": until })
        };
        lasting.into_iter().map(describe).collect()
    }
}

struct Times {
    bins: Bins,
    total: u64,
    most: u64,
}

impl Times {
    const NONE: Self = Self {
        bins: Bins::EMPTY,
        total: 0,
        most: u64::MAX,
    };

    fn copy(&mut self, durations: &Durations) {
        (self.bins, self.total, self.most) = (durations.bins, durations.total, durations.most);
    }

    fn describe(&self) -> Value {
        json!({ "bins": self.bins.describe(), "sum": self.total, "max": self.most })
    }
}

pub(crate) struct Survey {
    wake: Times,
    work: Times,
    frame: Times,
    accounts: Vec<Account>,
    traffic: Traffic,
    /// The forced slots, but for those that only an operator's fault is on.
    forced: Vec<usize>,
    /// The steps left of each of the operator's faults.
    injected: [u64; MAX_INJECTED],
}

impl Engine {
    pub(super) fn survey(&mut self, survey: &mut Survey) {
        survey.wake.copy(&self.statistics.wake);
        survey.work.copy(&self.statistics.work);
        survey.frame.copy(&self.statistics.frame);
        self.machine.program.read_accounts(&mut survey.accounts);
        self.monitor.copy_to(&mut survey.traffic, self.turns);
        self.machine.network().add_mishaps(&mut survey.traffic);
        let forces = self.machine.program.signals.owners();
        let forces = forces.filter(|&(_, owner)| !is_operators_fault(owner));
        survey.forced.extend(forces.map(|(slot, _)| slot));
        survey.injected = std::array::from_fn(|place| self.machine.steps_left(place));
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
    pub(crate) fn survey(&self, period: f64) -> Result<Value> {
        if let Some(last) = self.stand_in() {
            return Ok(last.survey.clone());
        }
        let room = Action::Survey(self.room_for_survey());
        let (moment, Action::Survey(survey)) = self.call(room)? else {
            unreachable!("a reply is its own request")
        };
        Ok(self.describe_survey(*survey, moment.step, period))
    }

    fn room_for_survey(&self) -> Box<Survey> {
        let unread = Account {
            total_ns: 0,
            longest_ns: u64::MAX,
        };
        let mut forced = vec![usize::MAX; MAX_FORCES];
        forced.clear();
        Box::new(Survey {
            wake: Times::NONE,
            work: Times::NONE,
            frame: Times::NONE,
            accounts: vec![unread; self.catalogue.accounts.len()],
            traffic: Traffic::room_for(&self.charts),
            forced,
            injected: [0; MAX_INJECTED],
        })
    }

    fn describe_survey(&self, mut survey: Survey, step: u64, period: f64) -> Value {
        survey.forced.sort_unstable();
        survey.forced.dedup();
        let forced = survey.forced.iter();
        let forced = forced.map(|&slot| &self.catalogue.signals[slot].name);
        let accounts = self.catalogue.accounts.iter().zip(&survey.accounts);
        let blocks =
            accounts
                .filter(|(_, account)| account.longest_ns > 0)
                .map(|(name, account)| {
                    let block = self.catalogue.blocks.iter().find(|it| it.name == *name);
                    json!({
                        "name": name,
                        "thread": block.and_then(|block| block.thread.as_ref()),
                        "total_ns": account.total_ns,
                        "max_ns": account.longest_ns,
                    })
                });
        json!({
            "wake_latency_ns": survey.wake.describe(),
            "step_time_ns": survey.work.describe(),
            "frame_latency_ns": survey.frame.describe(),
            "blocks": blocks.collect::<Value>(),
            "buses": survey.traffic.describe(&self.charts, period),
            "frames_not_listed": survey.traffic.unfollowed(),
            "forced": forced.collect::<Vec<_>>(),
            "injected": lock(&self.injected).describe(step, &survey.injected),
        })
    }

    /// The pose of each block that has a scene. One that cannot be read is NaN.
    pub(crate) fn poses(&self) -> Result<(Moment, Poses)> {
        match self.call(Action::Pose(self.catalogue.room_for_poses()))? {
            (moment, Action::Pose(poses)) => Ok((moment, poses)),
            _ => unreachable!("a reply is its own request"),
        }
    }
}
