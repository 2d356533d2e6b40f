//! Commands to a console that shows a recording.

use serde::Deserialize;
use serde_json::{Value, json};

use super::request::parse;
use crate::{
    control::{Request, RequestHandler},
    recording::Playback,
};
use hardloop_core::input::{Error, Result};

pub(super) const RECORDING_IS_READ_ONLY: &str = "a recording cannot be changed";

const SPEEDS: std::ops::RangeInclusive<f64> = 0.001..=1000.0;

/// A command that controls the playback of a recording.
#[derive(Deserialize)]
#[serde(tag = "command", rename_all = "lowercase", deny_unknown_fields)]
pub(super) enum PlaybackCommand {
    Pause {},
    Resume {},
    Reset {},
    Step { count: Option<u64> },
    Seek { step: u64 },
    Speed { factor: f64 },
}

pub(super) fn ask_recording(
    operator: &RequestHandler,
    playback: &Playback,
    request: Value,
) -> Result<Value> {
    if let Ok(movement) = PlaybackCommand::deserialize(&request) {
        let state = &mut *playback.state();
        let (first, last) = state.steps;
        let here = state.goal.unwrap_or(state.step);
        match movement {
            PlaybackCommand::Pause {} => state.is_playing = false,
            PlaybackCommand::Resume {} => {
                state.is_playing = true;
                state.goal = state.goal.or((here >= last).then_some(first));
            }
            PlaybackCommand::Reset {} => state.goal = Some(first),
            PlaybackCommand::Step { count } => {
                state.is_playing = false;
                state.goal = Some(here.saturating_add(count.unwrap_or(1)).min(last));
            }
            PlaybackCommand::Seek { step } => state.goal = Some(step.clamp(first, last)),
            PlaybackCommand::Speed { factor } if SPEEDS.contains(&factor) => state.speed = factor,
            PlaybackCommand::Speed { .. } => {
                return Err(Error::new("a speed must be from 0.001 to 1000"));
            }
        }
        return Ok(json!({}));
    }
    if request["command"] == "track" {
        let from = request["from"].as_u64().unwrap_or_default();
        return Ok(playback.overview().tracks(from as usize));
    }
    match parse(request)? {
        // A jump can take long, and the views must follow the slider meanwhile.
        Request::Pose {} if let Some((moment, poses)) = playback.poses_at_goal() => {
            Ok(operator.describe_poses(moment, poses))
        }
        request @ (Request::Status {} | Request::Describe {} | Request::Survey {}) => {
            let was_seeking = playback.state().goal.is_some();
            let (mut reply, state) = (operator.answer(&request)?, playback.state());
            reply["state"] = json!(if state.is_playing {
                "running"
            } else {
                "paused"
            });
            // These would be the costs of computing it again.
            reply["blocks"] = json!([]);
            reply["recording"] = json!({
                "steps": state.steps,
                "goal": state.goal,
                "is_seeking": was_seeking || state.goal.is_some(),
                "speed": state.speed,
                "notes": state.notes,
            });
            Ok(reply)
        }
        request @ (Request::List {}
        | Request::Get { .. }
        | Request::Pose {}
        | Request::Terrain { .. }) => operator.answer(&request),
        _ => Err(Error::new(RECORDING_IS_READ_ONLY)),
    }
}
