//! What a program in lockstep did in a run.

use std::fmt;

use serde::Serialize;

/// What a program in lockstep did.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ProgramReport {
    /// The name of its section.
    pub name: String,
    /// The ticks that it answered.
    pub ticks: u64,
    /// The frames that it was given in ticks.
    pub frames_received: u64,
    /// The frames in its answers.
    pub frames_sent: u64,
    /// How long the loop waited for its answers, in nanoseconds.
    pub waited_ns: u64,
    /// What it did wrong, in words.
    pub failure: Option<String>,
    /// What it printed, if that was kept.
    #[serde(skip)]
    pub(crate) output: String,
}

impl fmt::Display for ProgramReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, ticks, waited_s) = (&self.name, self.ticks, self.waited_ns as f64 / 1e9);
        write!(
            f,
            "lockstep {name}: {ticks} ticks, waited for {waited_s:.3} s"
        )?;
        match (self.frames_sent, self.frames_received) {
            (0, 0) => Ok(()),
            (sent, received) => write!(f, "; it sent {sent} frames, and received {received}"),
        }
    }
}
