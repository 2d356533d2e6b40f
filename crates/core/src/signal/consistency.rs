//! What an observer reports of its own run.

use serde::Serialize;

/// How well an observer's filter agreed with its sensors and its priors.
#[derive(Clone, Debug, Serialize)]
pub struct Consistency {
    /// The seconds for which `valid` was 0.
    pub not_valid_s: f64,
    /// That time as a fraction of the run.
    pub not_valid_share: f64,
    /// Each cause of a restart, with its count.
    pub restarts: Vec<RestartCause>,
    /// One for each channel of its sensors.
    pub innovations: Vec<InnovationSummary>,
}

/// Why an observer restarted.
#[derive(Clone, Debug, Serialize)]
pub struct RestartCause {
    /// The cause, in words.
    pub cause: String,
    /// How many restarts it caused.
    pub count: u64,
}

/// A channel's innovations over a run, in the standard deviations that the filter expected.
#[derive(Clone, Debug, Serialize)]
pub struct InnovationSummary {
    /// The sensor and its channel.
    pub channel: String,
    /// How many samples were compared with a prediction.
    pub samples: u64,
    /// Near 0 in a consistent filter.
    pub mean: f64,
    /// Near 1 in a consistent filter.
    pub rms: f64,
    /// The share of samples beyond ±3.
    pub beyond_3_sigma: f64,
}
