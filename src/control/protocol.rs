//! The requests of the control protocol.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The version of the protocol. Later releases add commands and fields, and change none.
pub const PROTOCOL: u32 = 1;

/// One request. In JSON, `command` holds the variant's name, as in `step-until`.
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
