//! What a built-in device did in a run.

use std::{collections::BTreeMap, fmt};

use serde::Serialize;

/// What a device did in a run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DeviceReport {
    /// The name of its section.
    pub name: String,
    /// Whether its thread panicked, after which its signals had their safe values.
    pub panicked: bool,
    /// Its figures.
    #[serde(flatten)]
    pub counters: BTreeMap<&'static str, u64>,
}

impl fmt::Display for DeviceReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counters = self.counters.iter();
        let counters = counters.map(|(name, count)| format!("{count} {name}"));
        let failure = self.panicked.then(|| "its thread panicked".to_owned());
        let facts: Vec<String> = failure.into_iter().chain(counters).collect();
        write!(f, "device {}: {}", self.name, facts.join(", "))
    }
}
