//! How a run stood when it ended, for those who were watching it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Poses;
use crate::runtime::{Controller, Moment, Report, command::Action, engine::Engine};
use hardloop_core::input::{Error, Result};

pub(in crate::runtime) struct LastState {
    moment: Moment,
    values: Vec<f64>,
    poses: Poses,
    /// With why the run ended.
    pub(super) survey: Value,
}

impl LastState {
    pub(in crate::runtime) fn answer(&self, mut action: Action) -> Result<(Moment, Action)> {
        match &mut action {
            Action::Get(readings) => {
                for (slot, value) in readings {
                    *value = self.values[*slot];
                }
            }
            Action::Pose(poses) => poses.clone_from(&self.poses),
            _ => return Err(Error::new("the run has ended")),
        }
        Ok((self.moment, action))
    }
}

impl Controller {
    /// Keeps what can be seen of an engine that has ended, if any other handle could ask.
    pub(in crate::runtime) fn keep_last_state(&self, engine: &mut Engine, report: &Report) {
        if Arc::strong_count(&self.channel) == 1 {
            return;
        }
        let (mut room, mut poses) = (self.room_for_survey(), self.catalogue.room_for_poses());
        engine.survey(&mut room);
        engine.read_poses(&mut poses);
        let mut survey = self.describe_survey(*room, engine.steps, report.step_s);
        survey["ending"] = json!(report.ending);
        let mut failures = report.failures();
        failures.extend(self.stop_cause.get().cloned());
        survey["failures"] = json!(failures);
        _ = self.last_state.set(LastState {
            moment: Moment {
                step: engine.steps,
                t: engine.machine.time(),
            },
            values: engine.machine.values().to_vec(),
            poses,
            survey,
        });
    }

    /// Once the run has been finished, a handle that reads its last values, poses and survey.
    pub(crate) fn after_the_end(&self) -> Option<Self> {
        self.last_state.get().map(|_| Self {
            is_after_the_end: true,
            ..self.clone()
        })
    }

    /// What answers this handle in place of the loop, if anything does.
    pub(in crate::runtime) fn stand_in(&self) -> Option<&LastState> {
        self.last_state.get().filter(|_| self.is_after_the_end)
    }
}
