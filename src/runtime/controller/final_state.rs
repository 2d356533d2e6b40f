//! A run's final state, for clients that were watching it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Controller, Moment};
use crate::runtime::{catalogue::Poses, command::Command, engine::Engine, report::Report};
use hardloop_core::input::{Error, Result};

pub(in crate::runtime) struct FinalState {
    moment: Moment,
    values: Vec<f64>,
    poses: Poses,
    /// With why the run ended.
    pub(super) telemetry: Value,
}

impl FinalState {
    pub(super) fn answer(&self, mut command: Command) -> Result<(Moment, Command)> {
        match &mut command {
            Command::Get(readings) => {
                for (slot, value) in readings {
                    *value = self.values[*slot];
                }
            }
            Command::Pose(poses) => poses.clone_from(&self.poses),
            _ => return Err(Error::new("the run has ended")),
        }
        Ok((self.moment, command))
    }
}

impl Controller {
    /// Keeps what can be seen of an engine that has ended, if any other handle could ask.
    pub(in crate::runtime) fn keep_final_state(&self, engine: &mut Engine, report: &Report) {
        if Arc::strong_count(&self.channel) == 1 {
            return;
        }
        let (mut buffer, mut poses) = (self.empty_telemetry(), self.catalogue.empty_poses());
        engine.telemetry(&mut buffer);
        engine.read_poses(&mut poses);
        let mut telemetry = self.describe_telemetry(*buffer, engine.steps, report.step_s);
        telemetry["ending"] = json!(report.ending);
        let mut failures = report.failures();
        failures.extend(self.stop_cause.get().cloned());
        telemetry["failures"] = json!(failures);
        _ = self.final_state.set(FinalState {
            moment: Moment {
                step: engine.steps,
                t: engine.machine.time(),
            },
            values: engine.machine.values().to_vec(),
            poses,
            telemetry,
        });
    }

    /// Once the run has been finished, a handle that reads its last values, poses and telemetry.
    pub(crate) fn after_the_end(&self) -> Option<Self> {
        self.final_state.get().map(|_| Self {
            is_finished: true,
            ..self.clone()
        })
    }

    /// What answers this handle in place of the loop, if anything does.
    pub(super) fn final_state_if_finished(&self) -> Option<&FinalState> {
        self.final_state.get().filter(|_| self.is_finished)
    }
}
