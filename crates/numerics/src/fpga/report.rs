//! Counts of the core's work and of fallbacks to software.

use std::{array, fmt};

use serde::Serialize;

/// Why software did a factorisation or a solve that was the core's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FallbackCause {
    Timeout,
    Stale,
    Residual,
    Refused,
    Busy,
    OutOfService,
}

pub(super) const FALLBACK_CAUSES: usize = FallbackCause::OutOfService as usize + 1;

/// The factorisations and solves that fell back to software, by cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Fallbacks {
    /// The answer or its interrupt did not come in time.
    pub timeout: u64,
    /// The answer was to another request, or the core had been reset.
    pub stale: u64,
    /// The answer did not solve the system.
    pub residual: u64,
    /// The core reported a bad pivot, or a value that is not finite.
    pub refused: u64,
    /// Another thread was using the core.
    pub busy: u64,
    /// An earlier request was still unanswered, or the core had been disabled.
    pub out_of_service: u64,
}

impl Fallbacks {
    pub(super) fn new(counts: [u64; FALLBACK_CAUSES]) -> Self {
        let [timeout, stale, residual, refused, busy, out_of_service] = counts;
        Self {
            timeout,
            stale,
            residual,
            refused,
            busy,
            out_of_service,
        }
    }

    fn counts(self) -> [u64; FALLBACK_CAUSES] {
        [
            self.timeout,
            self.stale,
            self.residual,
            self.refused,
            self.busy,
            self.out_of_service,
        ]
    }
}

impl fmt::Display for Fallbacks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let causes = [
            (self.timeout, "timed out"),
            (self.stale, "stale"),
            (self.residual, "with a bad residual"),
            (self.refused, "refused"),
            (self.busy, "while it was busy"),
            (self.out_of_service, "while it was out of service"),
        ];
        let causes = causes.iter().filter(|(count, _)| *count > 0);
        let words: Vec<_> = causes
            .map(|(count, what)| format!("{count} {what}"))
            .collect();
        f.write_str(&words.join(", "))
    }
}

/// The use of `solver = "fpga"` since the rig was loaded.
#[derive(Clone, Debug, Serialize)]
pub struct FpgaReport {
    /// The core's file, or `model`, if there was one to use.
    pub device: Option<String>,
    /// Whether the device is a simulation or the software model.
    pub simulated: bool,
    /// Why some mechanism was given to software from the start.
    pub notice: Option<String>,
    /// The factorisations that the core did.
    pub factorisations: u64,
    /// The solves that it did.
    pub solves: u64,
    /// The clock cycles that they took in the core.
    pub cycles: u64,
    /// How many more fell back to software.
    pub fallbacks: u64,
    /// Why they did.
    pub fallback_causes: Fallbacks,
    /// Whether the core failed so often in a row that it was disabled.
    pub given_up: bool,
}

impl FpgaReport {
    /// Adds this report of a linked rig to its host's, whose device and notice come first.
    pub fn added_to(self, host: Option<Self>) -> Self {
        let Some(host) = host else {
            return self;
        };
        let causes = [host.fallback_causes, self.fallback_causes].map(Fallbacks::counts);
        Self {
            device: host.device.or(self.device),
            simulated: host.simulated || self.simulated,
            notice: host.notice.or(self.notice),
            factorisations: host.factorisations + self.factorisations,
            solves: host.solves + self.solves,
            cycles: host.cycles + self.cycles,
            fallbacks: host.fallbacks + self.fallbacks,
            fallback_causes: Fallbacks::new(array::from_fn(|i| causes[0][i] + causes[1][i])),
            given_up: host.given_up || self.given_up,
        }
    }
}

impl fmt::Display for FpgaReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(device) = &self.device else {
            return write!(f, "fpga: not used");
        };
        let kind = if self.simulated { " (simulated)" } else { "" };
        write!(
            f,
            "fpga {device}{kind}: {} factorisations and {} solves, {} fallback(s)",
            self.factorisations, self.solves, self.fallbacks
        )?;
        if self.fallbacks > 0 {
            write!(f, " to software: {}", self.fallback_causes)?;
        }
        Ok(())
    }
}
