//! The outcomes of tests, as text, as JUnit XML and as an HTML page.

mod junit;
mod page;

use std::{fmt, path::PathBuf};

pub(crate) use junit::to_junit;
pub(crate) use page::to_html;

use super::html::Chart;

/// A test's verdict. The worse one is the greater, and decides a suite's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    /// Every check was exercised, and held.
    Passed,
    /// The bench lost its timing or its frames, so the run says nothing of the ECU.
    Invalid,
    /// A check did not hold, the scenario did not happen, or the ECU crashed or never got ready.
    Failed,
    /// The rig failed, or could not be set up.
    Error,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Passed => "pass",
            Self::Invalid => "INVALID",
            Self::Failed => "FAIL",
            Self::Error => "ERROR",
        })
    }
}

/// The outcome of one check.
#[derive(Clone, Debug)]
pub(crate) struct CheckOutcome {
    /// Its name.
    pub(crate) name: String,
    /// Whether it was exercised and held.
    pub(crate) has_passed: bool,
    /// What happened, and what was required.
    pub(crate) description: String,
    /// Its signals around the failure.
    pub(crate) charts: Vec<Chart>,
}

/// The outcome of one test. It displays as the lines that `hardloop test` prints, and with `#` has the
/// checks that held too.
#[derive(Clone, Debug)]
pub(crate) struct TestOutcome {
    /// The case's name.
    pub(crate) name: String,
    /// Its verdict.
    pub(crate) verdict: Verdict,
    /// The reasons for the verdict, other than failed checks.
    pub(crate) reasons: Vec<String>,
    /// Its checks. They count only if the verdict is a pass or a failure.
    pub(crate) checks: Vec<CheckOutcome>,
    /// The warnings about its files.
    pub(crate) warnings: Vec<String>,
    /// What went wrong in its run, and did not decide the verdict.
    pub(crate) notes: Vec<String>,
    /// What its commands and its ECU printed.
    pub(crate) output: String,
    /// The simulated time, in seconds.
    pub(crate) simulated_s: f64,
    /// The wall-clock time, in seconds.
    pub(crate) wall_s: f64,
    /// How often it was run.
    pub(crate) attempts: u32,
    /// Its recording.
    pub(crate) recording: Option<PathBuf>,
}

/// The message for a rig that is skipped.
pub(crate) fn skip_message(name: &str) -> String {
    format!("`{name}` has no check that is enabled, so it is not run")
}

impl TestOutcome {
    pub(crate) fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            verdict: Verdict::Passed,
            reasons: Vec::new(),
            checks: Vec::new(),
            warnings: Vec::new(),
            notes: Vec::new(),
            output: String::new(),
            simulated_s: 0.0,
            wall_s: 0.0,
            attempts: 1,
            recording: None,
        }
    }

    /// Adds a reason, and takes its verdict if that is worse.
    pub(crate) fn add_reason(&mut self, verdict: Verdict, reason: impl fmt::Display) {
        self.verdict = self.verdict.max(verdict);
        self.reasons.push(reason.to_string());
    }

    /// The warnings and the notes.
    pub(crate) fn remarks(&self) -> impl Iterator<Item = String> {
        let all = self.warnings.iter().chain(&self.notes);
        all.map(|remark| format!("warning: {remark}"))
    }
}

impl fmt::Display for TestOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:7} {} ({:.2} s", self.verdict, self.name, self.wall_s)?;
        if self.attempts > 1 {
            write!(f, ", attempt {}", self.attempts)?;
        }
        writeln!(f, ")")?;
        let is_verbose = f.alternate();
        let checks = self.checks.iter().filter(|it| is_verbose || !it.has_passed);
        let checks = checks.map(|check| format!("check `{}` {}", check.name, check.description));
        let notes = self.notes.iter().map(|note| format!("warning: {note}"));
        let shown = if self.verdict == Verdict::Passed {
            0
        } else {
            10
        };
        let mut last_lines: Vec<&str> = self.output.lines().rev().take(shown).collect();
        last_lines.reverse();
        let output = last_lines.into_iter().map(|line| format!("| {line}"));
        let recording = self
            .recording
            .iter()
            .map(|path| format!("recorded in {}", path.display()));
        for line in self
            .reasons
            .iter()
            .cloned()
            .chain(checks)
            .chain(notes)
            .chain(output)
            .chain(recording)
        {
            writeln!(f, "        {}", line.replace('\n', "\n        "))?;
        }
        Ok(())
    }
}
