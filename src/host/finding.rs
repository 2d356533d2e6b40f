//! The result of one check.

use serde::Serialize;

/// The remedy for everything that can be changed without a reboot.
pub(super) const TUNE_REMEDY: &str =
    "sudo hardloop-tune apply (hardloop-tune.service does so at every boot)";

/// How a check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// As it should be.
    Ok,
    /// The host does not say.
    Unknown,
    /// Can add latency, but may be beyond remedy on this machine.
    Warning,
    /// The host is not tuned until this is mended.
    Fault,
}

/// The result of one check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// The check's permanent name.
    pub check: &'static str,
    /// How it came out.
    pub verdict: Verdict,
    /// What was found.
    pub found: String,
    /// What to do about a warning or a fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

/// A check's name, with constructors for its finding.
#[derive(Clone, Copy)]
pub(super) struct Check(pub &'static str);

impl Check {
    pub fn ok(self, found: impl Into<String>) -> Finding {
        self.finding(Verdict::Ok, found.into(), None)
    }

    pub fn unknown(self, why: impl Into<String>) -> Finding {
        self.finding(Verdict::Unknown, why.into(), None)
    }

    pub fn warning(self, found: impl Into<String>, remedy: impl Into<String>) -> Finding {
        self.finding(Verdict::Warning, found.into(), Some(remedy.into()))
    }

    pub fn fault(self, found: impl Into<String>, remedy: impl Into<String>) -> Finding {
        self.finding(Verdict::Fault, found.into(), Some(remedy.into()))
    }

    fn finding(self, verdict: Verdict, found: String, remedy: Option<String>) -> Finding {
        Finding {
            check: self.0,
            verdict,
            found,
            remedy,
        }
    }
}
