//! Commands by name: as the control protocol carries them, and as a recording keeps them.
//!
//! The loop takes them by slot, as a `Command`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// One request of the control protocol. In JSON, `command` holds the variant's name, as in `step-until`.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(tag = "command", rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants' own lines name their fields")]
pub enum Request {
    /// The state and the counters.
    Status {},
    /// Every signal and parameter.
    List {},
    /// The values of `signals`, at one moment.
    Get { signals: Vec<String> },
    /// Gives `value` to a `signal` that nothing writes.
    Set { signal: String, value: f64 },
    /// Holds `signal` at `value`.
    Force { signal: String, value: f64 },
    /// Makes this connection's forces end when it closes, or sends no request for 3 s.
    Lease {},
    /// Ends the force on `signal`, or on all.
    Release { signal: Option<String> },
    /// Ends the force on `signal`, and leaves any fault that `inject` has put on it.
    Unforce { signal: String },
    /// Holds these signals at their `values` under a lease, for one client at a time. With no
    /// values it lets go, and the forces from before come back.
    Drive { values: BTreeMap<String, f64> },
    /// Gives these `values` to parameters or dotted keys, at one moment.
    Param { values: Map<String, Value> },
    /// Begins a `fault`, given by the keys of `[inject.NAME]`. Of the timing it takes only `for`.
    Inject { fault: Map<String, Value> },
    /// Ends every fault that `inject` began.
    Withdraw {},
    /// Ends the `fault` that `survey` lists with this id.
    WithdrawFault { fault: u64 },
    /// Has a `tester` send a diagnostic `request`, perhaps a `functional` one, and waits for its end.
    Uds {
        tester: Option<String>,
        request: String,
        #[serde(default)]
        functional: bool,
    },
    /// Computes steps until `condition` holds, but for no longer than `within`, and pauses.
    StepUntil { condition: String, within: String },
    /// Holds simulated time.
    Pause {},
    /// Computes `count` steps, or one, and pauses.
    Step { count: Option<u64> },
    /// Ends a pause.
    Resume {},
    /// Goes back to t = 0.
    Reset {},
    /// Ends the run.
    Stop {},
    /// Ends it once no check waits for an answer.
    Finish {},
    /// How each check and each `[diagnose.NAME]` stands.
    Checks {},
    /// Streams `signals` after each step, or after `every` so many.
    Subscribe {
        signals: Vec<String>,
        every: Option<u64>,
    },
    /// Ends a `subscription`.
    Unsubscribe { subscription: u64 },
    /// The lists, the console's layout, and the shape of each plant.
    Describe {},
    /// The status, the timing, the buses, the forces, the injected faults and the checks.
    Survey {},
    /// Where the parts of each plant are.
    Pose {},
    /// The road of `plant`, at each `x` and each `y`.
    Terrain {
        plant: String,
        x: Vec<f64>,
        y: Vec<f64>,
    },
}

/// The keys of a parameter change or a fault, each with its text as written after `--set KEY=`.
pub(crate) fn key_texts(object: &Map<String, Value>) -> Vec<(String, String)> {
    let text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    let pairs = object.iter().map(|(key, value)| (key.clone(), text(value)));
    pairs.collect()
}

/// The reverse of [`key_texts`].
pub(super) fn text_object(pairs: &[(String, String)]) -> Map<String, Value> {
    let pairs = pairs.iter().map(|(key, text)| (key.clone(), json!(text)));
    pairs.collect()
}

/// A request that changed the run, with what a replay cannot work out from it.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(into = "Value", try_from = "Value")]
pub(crate) struct RecordedRequest {
    pub(crate) request: Request,
    /// For `inject`, the steps that the fault lasts, if it ends by itself.
    pub(crate) steps: Option<u64>,
    /// For `withdraw-fault`, the index of the fault. Unlike its id, that is in a saved state.
    pub(crate) fault_index: usize,
}

impl From<Request> for RecordedRequest {
    fn from(request: Request) -> Self {
        Self {
            request,
            steps: None,
            fault_index: 0,
        }
    }
}

/// A recording has keys and their texts as a list of pairs.
impl From<RecordedRequest> for Value {
    fn from(recorded: RecordedRequest) -> Self {
        match &recorded.request {
            Request::Param { values } => json!({ "command": "param", "values": key_texts(values) }),
            Request::Inject { fault } => {
                json!({ "command": "inject", "fault": key_texts(fault), "steps": recorded.steps })
            }
            Request::WithdrawFault { .. } => {
                json!({ "command": "withdraw-fault", "place": recorded.fault_index })
            }
            request => json!(request),
        }
    }
}

impl TryFrom<Value> for RecordedRequest {
    type Error = serde_json::Error;

    fn try_from(message: Value) -> Result<Self, Self::Error> {
        let object = |key| Vec::deserialize(&message[key]).map(|pairs| text_object(&pairs));
        Ok(match message["command"].as_str() {
            Some("param") => Request::Param {
                values: object("values")?,
            }
            .into(),
            Some("inject") => Self {
                steps: Option::deserialize(&message["steps"])?,
                ..Request::Inject {
                    fault: object("fault")?,
                }
                .into()
            },
            Some("withdraw-fault") => Self {
                fault_index: usize::deserialize(&message["place"])?,
                ..Request::WithdrawFault { fault: 0 }.into()
            },
            _ => Request::deserialize(&message)?.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_recorded_command_is_read_and_written_as_earlier_releases_wrote_it() {
        for message in [
            json!({ "command": "set", "signal": "a", "value": 1.5 }),
            json!({ "command": "force", "signal": "a", "value": -0.1 }),
            json!({ "command": "release", "signal": null }),
            json!({ "command": "unforce", "signal": "a" }),
            json!({ "command": "param", "values": [["a", "1"], ["b.c", "x"]] }),
            json!({ "command": "inject", "fault": [["kind", "stuck"]], "steps": 7 }),
            json!({ "command": "inject", "fault": [], "steps": null }),
            json!({ "command": "withdraw" }),
            json!({ "command": "withdraw-fault", "place": 3 }),
            json!({ "command": "uds", "tester": "t", "request": "3E 00", "functional": true }),
            json!({ "command": "step", "count": 0 }),
            json!({ "command": "resume" }),
            json!({ "command": "reset" }),
            json!({ "command": "stop" }),
            json!({ "command": "finish" }),
        ] {
            let recorded = RecordedRequest::deserialize(&message).unwrap();
            assert_eq!(json!(recorded), message);
        }
    }
}
