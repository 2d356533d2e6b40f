//! Asking the loop for its telemetry and its poses, and writing them as JSON.

use serde_json::{Value, json};

use super::{Controller, Moment};
use crate::runtime::{
    catalogue::Poses,
    command::Command,
    costs::CostAccount,
    lock,
    scenario::MAX_INJECTED,
    signals::MAX_FORCES,
    telemetry::{DurationSummary, Telemetry},
};
use hardloop_can::TrafficSnapshot;
use hardloop_core::input::Result;

impl Controller {
    /// The timing, the cost of each block, the buses, the forces and the injected faults.
    /// `period` is the loop's, in seconds.
    pub(crate) fn telemetry(&self, period: f64) -> Result<Value> {
        if let Some(last) = self.final_state_if_finished() {
            return Ok(last.telemetry.clone());
        }
        let room = Command::Telemetry(self.empty_telemetry());
        let (moment, Command::Telemetry(telemetry)) = self.call(room)? else {
            unreachable!("the loop returns the command that it was given")
        };
        Ok(self.describe_telemetry(*telemetry, moment.step, period))
    }

    pub(super) fn empty_telemetry(&self) -> Box<Telemetry> {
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
            traffic: TrafficSnapshot::for_buses(&self.buses),
            forced,
            injected: [0; MAX_INJECTED],
        })
    }

    pub(super) fn describe_telemetry(
        &self,
        mut telemetry: Telemetry,
        step: u64,
        period: f64,
    ) -> Value {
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
            "buses": telemetry.traffic.describe(&self.buses, period),
            "frames_not_listed": telemetry.traffic.untracked_frames(),
            "forced": forced.collect::<Vec<_>>(),
            "injected": lock(&self.injected).describe(step, &telemetry.injected),
        })
    }

    /// The pose of each block that has a scene. One that cannot be read is NaN.
    pub(crate) fn poses(&self) -> Result<(Moment, Poses)> {
        match self.call(Command::Pose(self.catalogue.empty_poses()))? {
            (moment, Command::Pose(poses)) => Ok((moment, poses)),
            _ => unreachable!("the loop returns the command that it was given"),
        }
    }
}
