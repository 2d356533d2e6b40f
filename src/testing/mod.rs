//! Running rigs as tests, and their verdicts. See `docs/ecu-tests.md`.

mod bench_lock;
mod case;
mod discover;
mod evidence;
mod judge;
mod junit;
mod look;
mod outcome;
mod page;

use std::{
    path::PathBuf,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
};

pub use discover::{Case, Remarks, discover, refuse_shared_logs};
pub(crate) use judge::judge_run;
pub use junit::to_junit;
pub use outcome::{CheckOutcome, Outcome, Verdict};
pub use page::to_page;

/// How to run a suite.
#[derive(Debug)]
#[non_exhaustive]
pub struct Options {
    /// How many tests run at once on the free clock.
    pub jobs: usize,
    /// How often an invalid test is run again.
    pub retries: u32,
    /// The folder for a recording of each test that does not pass.
    pub recordings: Option<PathBuf>,
    /// Whether a bus log that exists is replaced. If not, a numbered one is written beside it.
    pub replaces_logs: bool,
    /// Once this is set, running tests end and no others start.
    pub is_cancelled: AtomicBool,
}

impl Default for Options {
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
/// that nothing of ours disturbs them. `tell` hears of each as it ends.
pub fn run(cases: &[Case], options: &Options, tell: impl Fn(&Outcome) + Sync) -> Vec<Outcome> {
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
                tell(&outcome);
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

fn run_with_retries(case: &Case, options: &Options) -> Outcome {
    let mut outcome = case::run(case, options);
    while outcome.verdict == Verdict::Invalid
        && outcome.attempts <= options.retries
        && !options.is_cancelled.load(Relaxed)
    {
        outcome = Outcome {
            attempts: outcome.attempts + 1,
            ..case::run(case, options)
        };
    }
    outcome
}
