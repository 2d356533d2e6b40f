//! Running rigs as tests, and their verdicts. See `docs/ecu-tests.md`.

mod bench_lock;
mod case;
mod classify;
mod discover;
mod judge;
mod traces;

use std::{
    path::PathBuf,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
};

pub(crate) use discover::{TestCase, discover, refuse_shared_logs};
pub(crate) use judge::judge_run;

use crate::report::suite::{TestOutcome, Verdict};

/// How to run a suite.
#[derive(Debug)]
pub(crate) struct SuiteOptions {
    /// How many tests run at once on the free clock.
    pub(crate) jobs: usize,
    /// How often an invalid test is run again.
    pub(crate) retries: u32,
    /// The folder for a recording of each test that does not pass.
    pub(crate) recordings: Option<PathBuf>,
    /// Whether a bus log that exists is replaced. If not, a numbered one is written beside it.
    pub(crate) replaces_logs: bool,
    /// Once this is set, running tests end and no others start.
    pub(crate) is_cancelled: AtomicBool,
}

impl Default for SuiteOptions {
    fn default() -> Self {
        Self {
            jobs: thread::available_parallelism().map_or(1, usize::from),
            retries: 0,
            recordings: None,
            replaces_logs: false,
            is_cancelled: AtomicBool::new(false),
        }
    }
}

/// Runs the cases: those on the free clock in parallel, then those in real time one by one, so
/// that they do not disturb each other. `on_outcome` is called as each ends.
pub(crate) fn run(
    cases: &[TestCase],
    options: &SuiteOptions,
    on_outcome: impl Fn(&TestOutcome) + Sync,
) -> Vec<TestOutcome> {
    let outcomes = Mutex::new(Vec::new());
    let run_all = |is_real_time: bool, jobs: usize| {
        let chosen = cases
            .iter()
            .enumerate()
            .filter(|(_, case)| case.is_real_time == is_real_time);
        let waiting = Mutex::new(chosen);
        let next = || {
            waiting
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .next()
        };
        let work = || {
            while let Some((index, case)) = next() {
                let outcome = run_with_retries(case, options);
                let mut outcomes = outcomes.lock().unwrap_or_else(PoisonError::into_inner);
                on_outcome(&outcome);
                outcomes.push((index, outcome));
            }
        };
        thread::scope(|scope| {
            (0..jobs.clamp(1, cases.len().max(1))).for_each(|_| _ = scope.spawn(work))
        });
    };
    run_all(false, options.jobs);
    run_all(true, 1);
    let mut outcomes = outcomes
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner);
    outcomes.sort_by_key(|(index, _)| *index);
    outcomes.into_iter().map(|(_, outcome)| outcome).collect()
}

fn run_with_retries(case: &TestCase, options: &SuiteOptions) -> TestOutcome {
    let mut outcome = case::run(case, options);
    while outcome.verdict == Verdict::Invalid
        && outcome.attempts <= options.retries
        && !options.is_cancelled.load(Relaxed)
    {
        outcome = TestOutcome {
            attempts: outcome.attempts + 1,
            ..case::run(case, options)
        };
    }
    outcome
}
