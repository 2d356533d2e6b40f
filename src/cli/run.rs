//! `hardloop run`.

use std::{path::PathBuf, sync::Arc, time::Duration};

use super::{
    Exit,
    arguments::{self, RigArguments},
    files::{OutputFile, OutputOpener},
    monitor::{StopCause, monitor},
    record::RecordArguments,
    service,
    signals::StopSignals,
};
use crate::{
    control::{RequestHandler, Server},
    recording::{self, CsvWriter, PreparedRecorder, Recorder},
    rig::Rig,
    runtime::{
        BlockInfo, Clock, Report, Run, TIME_SLOT,
        report::{Ending, RecordingOutcome},
    },
    testing,
};
use hardloop_can::log::ExistingLog;
use hardloop_core::{
    input::{Error, Result},
    sys::memory,
};

#[derive(Clone, Copy, clap::ValueEnum)]
enum ClockName {
    /// One step in each period of the wall clock
    Realtime,
    /// As fast as it goes, with the same results every time
    Free,
}

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    rig: RigArguments,
    /// How long to simulate, such as 10s, 5min or forever [default: the rig's duration]
    #[arg(long = "for", value_name = "TIME")]
    duration: Option<String>,
    /// What paces the steps
    #[arg(long, default_value = "realtime")]
    clock: ClockName,
    /// Write the rig's output columns, at t = 0 and after each step
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Add an output column for a signal or an expression
    #[arg(long = "signal", value_name = "NAME")]
    signals: Vec<String>,
    /// Write the run's figures as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Write them as one HTML page, with plots
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the histograms as an HdrHistogram log
    #[arg(long, value_name = "FILE")]
    hdr_log: Option<PathBuf>,
    #[command(flatten)]
    recording: RecordArguments,
    /// Replace a recording, a bus log or another program's file that exists
    #[arg(long)]
    overwrite: bool,
    /// Take commands on a Unix socket at this path
    #[arg(long, value_name = "PATH")]
    control: Option<PathBuf>,
    #[cfg(feature = "console")]
    #[command(flatten)]
    console: super::console::RunArguments,
    /// Compute the checks and the 3σ bands, for a console that attaches later
    #[arg(long)]
    for_console: bool,
    /// Judge the checks and the scenario when the run ends, and exit as a test does
    #[arg(long)]
    checks: bool,
    /// Wait at t = 0 for a command
    #[arg(long)]
    paused: bool,
}

impl Arguments {
    fn has_console(&self) -> bool {
        #[cfg(feature = "console")]
        return self.console.is_given();
        #[cfg(not(feature = "console"))]
        false
    }

    fn load(&self) -> Result<Rig> {
        let mut recipe = self.rig.recipe();
        if self.checks {
            recipe = recipe.with_checks();
        } else if self.for_console || self.has_console() {
            recipe = recipe.for_console();
        }
        if let Some(duration) = &self.duration {
            recipe = recipe.set_as("duration", duration, format!("--for {duration}"));
        }
        let recipe = self
            .signals
            .iter()
            .fold(recipe, |recipe, name| recipe.signal(name));
        let mut rig = arguments::load(recipe)?;
        if let ClockName::Free = self.clock {
            rig.settings.clock = Clock::Free;
            let is_controlled = self.control.is_some() || self.has_console();
            if rig.settings.duration.is_none() && self.duration.is_none() && !is_controlled {
                return Err(Error::new(
                    "this rig has no duration, so the free clock would never stop",
                )
                .with_help("add `--for 10s`, or `--for forever`"));
            }
        }
        Ok(rig)
    }
}

pub(super) fn run(arguments: Arguments) -> Result<Exit> {
    memory::use_single_arena();
    let mut rig = arguments.load()?;
    rig.settings.supervision = service::supervision();
    let mut outputs = OutputOpener::new(rig.files(), arguments.overwrite);
    outputs.reserve(rig.machine.bus_files().iter().map(PathBuf::as_path));
    if let Some(recording) = arguments.recording.record.as_deref() {
        rig.machine.network().check_recording_path(recording)?;
        outputs.reserve(std::iter::once(recording));
    }
    let mut csv_file = outputs.open(arguments.csv.as_deref())?;
    let reports = [
        (outputs.open(arguments.report.as_deref())?, json as Render),
        (outputs.open(arguments.html.as_deref())?, html),
        (
            outputs.open(arguments.hdr_log.as_deref())?,
            Report::to_hdr_log,
        ),
    ];
    let numbered_logs = rig.machine.claim_logs(match arguments.overwrite {
        true => ExistingLog::Replace,
        false => ExistingLog::Keep,
    })?;
    let socket = arguments.control.clone().or_else(service::control_socket);
    if arguments.paused && socket.is_none() && !arguments.has_console() {
        return Err(
            Error::new("nothing could resume a paused rig").with_help("add `--control PATH`")
        );
    }
    #[cfg(feature = "console")]
    let listener = arguments.console.open()?;
    let has_external_io = rig.machine.needs_real_time()
        || rig.machine.network().outside_interfaces().next().is_some();
    let signals = StopSignals::install(has_external_io || rig.settings.clock == Clock::Realtime)?;

    let catalogue = Arc::clone(rig.machine.catalogue());
    let is_check = |block: &BlockInfo| matches!(&*block.kind, "check" | "diagnose");
    let evaluates_checks = arguments.checks && catalogue.blocks.iter().any(is_check);
    let columns = rig.machine.catalogue().columns.iter().cloned();
    let (names, slots): (Vec<String>, Vec<usize>) = std::iter::once(("t".to_owned(), TIME_SLOT))
        .chain(columns)
        .unzip();
    let (recorder, rows) = csv_file
        .is_some()
        .then(|| hardloop_core::row_queue::channel(slots, 1))
        .unzip();
    let destination = arguments.recording.destination(arguments.overwrite)?;
    if let (Some(recording::Destination::Segments(..)), Some(name)) =
        (&destination, rig.machine.unrestorable_block())
    {
        super::warn(format_args!(
            "`{name}` cannot save its state, so only the first segment will replay"
        ));
    }
    let (mut run, recording) = recording::prepare(
        rig.machine,
        rig.settings.clone(),
        &rig.tuning,
        recorder,
        destination,
    )?;
    run.leave_realtime_cores();
    let operator = RequestHandler::new(run.controller().clone(), rig.settings.clone(), rig.tuning);
    let server = socket
        .map(|path| Server::start(&path, operator.clone()))
        .transpose()?;
    let recording = recording.map(PreparedRecorder::start).transpose()?;
    print_startup(&run);
    numbered_logs.iter().for_each(super::warn);
    let csv = csv_file.as_mut().zip(rows).map(|(file, rows)| {
        let started = CsvWriter::start(file.begin()?, &names, rows);
        started.map_err(|cause| Error::new(format!("cannot start the CSV writer: {cause}")))
    });
    let csv = csv.transpose()?;

    if arguments.paused {
        run.start_paused();
    } else {
        run.start();
    }
    #[cfg(feature = "console")]
    let console =
        listener.map(|listener| super::console::serve_run(listener, operator, &rig.settings));
    #[cfg(feature = "console")]
    let console = console.transpose()?;
    let write_error = || {
        csv.as_ref()
            .and_then(CsvWriter::error)
            .or_else(|| recording.as_ref()?.error())
    };
    let stop_cause = monitor(run.controller(), &rig.settings, write_error, &signals);
    if let Some(signal) = signals.unexpected_signal() {
        super::print_stderr(format_args!("{signal} has stopped the run"));
    }
    let mut report = match run.finish() {
        Ok(report) => report,
        Err(error) => {
            super::print_stderr(format_args!("error: {error}"));
            return Ok(Exit::Fault);
        }
    };
    report.control = server.map(Server::close);
    #[cfg(feature = "console")]
    {
        report.console = console.map(crate::console::Console::close);
    }
    report.recording = recording.map(Recorder::finish);
    // A free-clock run drops no rows, so it waits for a slow reader until a signal arrives.
    let waits = report.clock == Clock::Free && report.ending != Ending::Stopped;
    let keep_waiting = || waits && !signals.arrives_within(Duration::ZERO);
    report.csv = csv.map(|writer| writer.finish(report.rows, keep_waiting));
    if stop_cause == StopCause::WriteError && report.ending == Ending::Stopped {
        report.ending = Ending::WriteError;
    }
    if signals.hit_cpu_limit() && report.ending == Ending::Stopped {
        report.ending = Ending::CpuLimit;
    }
    let exit = write_reports(&report, reports, &outputs);
    if !evaluates_checks || exit != Exit::Success {
        return Ok(exit);
    }
    let outcome = testing::judge_run(&report, &rig.procedure, &catalogue);
    super::print_stderr(outcome.to_string().trim_end());
    Ok(super::test::exit_status(outcome.verdict))
}

fn print_startup(run: &Run) {
    run.describe_io().iter().for_each(super::print_stderr);
    let missing = &run.granted().missing;
    if !missing.is_empty() {
        let list = missing.join("\n  - ");
        super::warn(format_args!(
            "running without all that real time needs:\n  - {list}"
        ));
    }
}

type Render = fn(&Report) -> Result<Vec<u8>>;

fn json(report: &Report) -> Result<Vec<u8>> {
    Ok(report.to_json().into_bytes())
}

fn html(report: &Report) -> Result<Vec<u8>> {
    Ok(report.to_html().into_bytes())
}

/// Writes the reports, and says what went wrong.
fn write_reports(
    report: &Report,
    files: impl IntoIterator<Item = (Option<OutputFile>, Render)>,
    outputs: &OutputOpener,
) -> Exit {
    let mut failures = report.failures();
    let files = files
        .into_iter()
        .filter_map(|(file, render)| Some((file?, render)));
    let mut written: Vec<_> = files
        .map(|(mut file, render)| file.write(&render(report)?))
        .collect();
    written.push(outputs.print(report));
    failures.extend(
        written
            .into_iter()
            .filter_map(Result::err)
            .map(|error| error.to_string()),
    );
    if let Some(csv) = report
        .csv
        .as_ref()
        .filter(|csv| csv.rows_dropped > 0 && csv.error.is_none())
    {
        let rows = csv.rows_dropped;
        failures.push(format!("the CSV file fell behind, and lacks {rows} row(s)"));
    }
    let has_gaps = |it: &RecordingOutcome| it.entries_dropped > 0 && it.error.is_none();
    if report.recording.as_ref().is_some_and(has_gaps) {
        failures.push("the recording fell behind, and has gaps".to_owned());
    }
    for failure in &failures {
        super::print_stderr(format_args!("error: {failure}"));
    }
    if failures.is_empty() {
        Exit::Success
    } else {
        Exit::Fault
    }
}
