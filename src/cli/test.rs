//! `hardloop test`.

use std::{
    path::PathBuf,
    sync::atomic::Ordering::Relaxed,
    thread,
    time::{Duration, Instant},
};

use super::{Exit, arguments::parse_assignment, files::OutputOpener, signals::StopSignals};
use crate::{
    report::suite::{self, TestOutcome, Verdict},
    testing::{self, SuiteOptions},
};
use hardloop_core::input::{Error, Result};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Rig files, folders of them, or built-in rigs
    #[arg(required = true, value_name = "RIG")]
    rigs: Vec<PathBuf>,
    /// Change a parameter or a dotted key in every test
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = parse_assignment)]
    changes: Vec<(String, String)>,
    /// Write the verdicts as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write them as one HTML page, with the signals around each failure
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Keep a recording of each test that does not pass in this folder
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
    /// Replace a bus log, or another program's file, that exists
    #[arg(long)]
    overwrite: bool,
    /// How many tests run at once on the free clock [default: the number of cores]
    #[arg(long, short, value_name = "N")]
    jobs: Option<std::num::NonZeroUsize>,
    /// Run an invalid test again, up to this many times
    #[arg(long, value_name = "N", default_value_t = 0)]
    retries: u32,
    /// Print the checks that held too, with the span and the triggers that each judged
    #[arg(long, short)]
    verbose: bool,
}

pub(super) fn test(arguments: &Arguments) -> Result<Exit> {
    let began = Instant::now();
    let (cases, remarks) = testing::discover(&arguments.rigs, &arguments.changes)?;
    remarks.warnings.iter().for_each(super::warn);
    let inputs: Vec<_> = cases.iter().flat_map(|case| case.files.clone()).collect();
    let mut outputs = OutputOpener::new(&inputs, arguments.overwrite);
    let bus_files = cases.iter().flat_map(|case| &case.bus_files);
    outputs.reserve(bus_files.map(PathBuf::as_path));
    if arguments.overwrite {
        testing::refuse_shared_logs(&cases)?;
    }
    let (junit, html) = (
        outputs.open(arguments.junit.as_deref())?,
        outputs.open(arguments.html.as_deref())?,
    );
    let mut options = SuiteOptions {
        retries: arguments.retries,
        replaces_logs: arguments.overwrite,
        recordings: arguments.record.clone(),
        ..SuiteOptions::default()
    };
    options.jobs = arguments.jobs.map_or(options.jobs, usize::from);

    let signals = StopSignals::install(cases.iter().any(|case| case.is_real_time))?;
    let outcomes = thread::scope(|scope| {
        let print_outcome = |outcome: &TestOutcome| match arguments.verbose {
            true => _ = outputs.print(format_args!("{outcome:#}")),
            false => _ = outputs.print(outcome),
        };
        let (cases, options) = (&cases, &options);
        let running = scope.spawn(move || testing::run(cases, options, print_outcome));
        while !running.is_finished() {
            options
                .is_cancelled
                .fetch_or(signals.arrives_within(Duration::from_millis(10)), Relaxed);
        }
        running
            .join()
            .map_err(|_| Error::new("a test's thread panicked"))
    })?;
    let written = [
        junit.map_or(Ok(()), |mut file| {
            file.write(suite::to_junit(&outcomes, &remarks.skipped)?.as_bytes())
        }),
        html.map_or(Ok(()), |mut file| {
            file.write(suite::to_html(&outcomes, &remarks.skipped).as_bytes())
        }),
        outputs.print(summarise(&outcomes, began.elapsed())),
    ];
    let mut worst = outcomes.iter().map(|outcome| outcome.verdict).max();
    for error in written.into_iter().filter_map(Result::err) {
        super::print_stderr(format_args!("error: {error}"));
        worst = Some(Verdict::Error);
    }
    Ok(worst.map_or(Exit::Fault, exit_status))
}

pub(super) fn exit_status(verdict: Verdict) -> Exit {
    match verdict {
        Verdict::Passed => Exit::Success,
        Verdict::Invalid => Exit::Invalid,
        Verdict::Failed => Exit::CheckFailed,
        Verdict::Error => Exit::Fault,
    }
}

fn summarise(outcomes: &[TestOutcome], took: Duration) -> String {
    let count = |verdict| {
        outcomes
            .iter()
            .filter(|outcome| outcome.verdict == verdict)
            .count()
    };
    let simulated: f64 = outcomes.iter().map(|outcome| outcome.simulated_s).sum();
    format!(
        "\n{} passed, {} failed, {} invalid, {} in error; {simulated:.1} s simulated in {:.2} s\n",
        count(Verdict::Passed),
        count(Verdict::Failed),
        count(Verdict::Invalid),
        count(Verdict::Error),
        took.as_secs_f64()
    )
}
