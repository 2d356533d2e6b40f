//! What came of a test.

use std::{fmt, path::PathBuf};

use crate::report::html::Chart;

/// A test's verdict. The worse one is the greater, and decides a suite's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Verdict {
    /// Every check was put to the test, and held.
    Passed,
    /// The bench lost its timing or its frames, so the run says nothing of the ECU.
    Invalid,
    /// A check did not hold, the scenario did not happen, or the ECU crashed or never got ready.
    Failed,
    /// The rig failed, or could not be set up.
    Broken,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Passed => "pass",
            Self::Invalid => "INVALID",
            Self::Failed => "FAIL",
            Self::Broken => "ERROR",
        })
    }
}

/// What came of one check.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckOutcome {
    /// Its name.
    pub name: String,
    /// Whether it was put to the test and held.
    pub has_passed: bool,
    /// The simulated time at which it failed.
    pub failed_at: Option<f64>,
    /// What happened, and what was demanded.
    pub words: String,
    /// Its signals around the failure.
    pub charts: Vec<Chart>,
}

/// What came of one case. It displays as the lines that `hardloop test` prints, and with `#` has the
/// checks that held too.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The case's name.
    pub name: String,
    /// Its verdict.
    pub verdict: Verdict,
    /// The causes of the verdict that are no check's.
    pub reasons: Vec<String>,
    /// Its checks. They count only if the verdict is a pass or a failure.
    pub checks: Vec<CheckOutcome>,
    /// What is suspect in its files.
    pub warnings: Vec<String>,
    /// What went wrong in its run, and did not decide the verdict.
    pub notes: Vec<String>,
    /// What its commands and its ECU printed.
    pub output: String,
    /// The simulated time, in seconds.
    pub simulated_s: f64,
    /// The wall-clock time, in seconds.
    pub wall_s: f64,
    /// How often it was run.
    pub attempts: u32,
    /// Its recording.
    pub recording: Option<PathBuf>,
}

impl Outcome {
    pub(super) fn new(name: &str) -> Self {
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

    /// Notes a cause, and takes its verdict if that is worse.
    pub(super) fn blame(&mut self, verdict: Verdict, reason: impl fmt::Display) {
        self.verdict = self.verdict.max(verdict);
        self.reasons.push(reason.to_string());
    }

    /// All that a reader should know beside the verdict.
    pub(super) fn remarks(&self) -> impl Iterator<Item = String> {
        let all = self.warnings.iter().chain(&self.notes);
        all.map(|remark| format!("warning: {remark}"))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:7} {} ({:.2} s", self.verdict, self.name, self.wall_s)?;
        if self.attempts > 1 {
            write!(f, ", attempt {}", self.attempts)?;
        }
        writeln!(f, ")")?;
        let is_verbose = f.alternate();
        let checks = self.checks.iter().filter(|it| is_verbose || !it.has_passed);
        let checks = checks.map(|check| format!("check `{}` {}", check.name, check.words));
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
