//! One test, from its setup to its teardown.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use super::{SuiteOptions, TestCase, bench_lock::BenchLock, judge::judge, traces::Traces};
use crate::{
    recording::{self, Destination, PreparedRecorder, Recorder},
    report::suite::{TestOutcome, Verdict},
    rig::{Rig, TestProcedure},
    runtime::{Clock, State},
};
use hardloop_can::log::ExistingLog;
use hardloop_core::shell::ShellCommand;
use hardloop_core::{
    input::{Error, Result},
    shell::{OutputMode, Process, variable_name},
};

const POLL_INTERVAL: Duration = Duration::from_millis(2);
/// An ECU runs for this long at least, so that its failure to start is seen even in a short test.
const MIN_ECU_RUN_TIME: Duration = Duration::from_millis(500);

type Environment = Vec<(String, String)>;

pub(super) fn run(case: &TestCase, options: &SuiteOptions) -> TestOutcome {
    let (began, mut outcome) = (Instant::now(), TestOutcome::new(&case.name));
    if let Err(error) = set_up_and_run(case, options, &mut outcome) {
        outcome.add_reason(Verdict::Error, error);
    }
    if let Some(path) = outcome
        .recording
        .take_if(|_| outcome.verdict == Verdict::Passed)
    {
        _ = fs::remove_file(path);
    }
    outcome.wall_s = began.elapsed().as_secs_f64();
    outcome
}

fn cancelled() -> Error {
    Error::new("the suite was cancelled")
}

fn set_up_and_run(
    case: &TestCase,
    options: &SuiteOptions,
    outcome: &mut TestOutcome,
) -> Result<()> {
    if options.is_cancelled.load(Relaxed) {
        return Err(cancelled());
    }
    let mut rig = case.recipe.clone().load()?;
    outcome.warnings = rig.warnings().iter().map(ToString::to_string).collect();
    rig.settings.clock = if case.is_real_time {
        Clock::Realtime
    } else {
        Clock::Free
    };
    let _lock = BenchLock::take(rig.machine.exclusive_resources(), &options.is_cancelled)?;

    let (procedure, environment) = (rig.procedure.clone(), environment_of(case, &rig));
    rig.machine
        .io
        .can_mut()
        .lockstep
        .set_test_environment(&environment);
    let set_up = procedure.setup.iter().try_for_each(|command| {
        let is_active = || !options.is_cancelled.load(Relaxed);
        run_command(command, &procedure, &environment, is_active, outcome)
    });
    let ran = set_up.and_then(|()| run_rig(rig, environment.clone(), options, outcome));
    for command in &procedure.teardown {
        if let Err(error) = run_command(command, &procedure, &environment, || true, outcome) {
            outcome.add_reason(Verdict::Error, error);
        }
    }
    ran
}

fn environment_of(case: &TestCase, rig: &Rig) -> Environment {
    let params = rig
        .tuning
        .params()
        .iter()
        .map(|(name, value)| (variable_name("PARAM", name), value.clone()));
    params
        .chain([("HARDLOOP_TEST".to_owned(), case.name.clone())])
        .collect()
}

fn run_command(
    command: &ShellCommand,
    procedure: &TestProcedure,
    environment: &Environment,
    is_active: impl Fn() -> bool,
    outcome: &mut TestOutcome,
) -> Result<()> {
    let (began, limit) = (Instant::now(), procedure.command_timeout);
    let mut process = Process::start(command, environment, OutputMode::Captured)?;
    let status =
        process.wait_while(|| is_active() && began.elapsed() < Duration::from_nanos(limit.nanos()));
    outcome.output += &if status.is_some() {
        process.detach()
    } else {
        process.terminate()
    };
    match status {
        Some(status) if status.success() => Ok(()),
        Some(status) => Err(Error::new(format!(
            "`{}` failed, with {status}",
            command.line
        ))),
        None if is_active() => Err(Error::new(format!(
            "`{}` did not end within {limit}",
            command.line
        ))),
        None => Err(cancelled()),
    }
}

fn run_rig(
    mut rig: Rig,
    mut environment: Environment,
    options: &SuiteOptions,
    outcome: &mut TestOutcome,
) -> Result<()> {
    outcome
        .notes
        .extend(rig.machine.claim_logs(match options.replaces_logs {
            true => ExistingLog::Replace,
            false => ExistingLog::KeepEvenIfInUse,
        })?);
    let catalogue = Arc::clone(rig.machine.catalogue());
    let mut traces = Traces::new(&catalogue);
    let (producer, mut rows) = hardloop_core::row_queue::channel(traces.slots.clone(), 1);
    let path = options
        .recordings
        .as_ref()
        .map(|folder| recording_path(folder, &outcome.name))
        .transpose()?;
    let destination = path.clone().map(Destination::File);
    let (mut run, recorder) = recording::prepare(
        rig.machine,
        rig.settings,
        &rig.tuning,
        Some(producer),
        destination,
    )?;
    let recorder = recorder.map(PreparedRecorder::start).transpose()?;
    outcome.recording = path;
    environment.extend(
        run.interfaces()
            .iter()
            .map(|(bus, interface)| (variable_name("BUS", bus), interface.clone())),
    );
    run.leave_realtime_cores();
    run.start();

    let mut ecus = Vec::new();
    let mut started = rig.procedure.ecus.iter().try_for_each(|command| {
        Process::start(command, &environment, OutputMode::Captured)
            .map(|process| ecus.push(process))
    });
    let began = Instant::now();
    loop {
        let has_ended = run.controller().status().state == State::Ended
            && (ecus.is_empty() || began.elapsed() > MIN_ECU_RUN_TIME);
        while let Some((_, row)) = rows.pop() {
            traces.push(row);
        }
        if options.is_cancelled.load(Relaxed) {
            started = Err(cancelled());
        }
        if let Some((status, line)) = ecus
            .iter_mut()
            .find_map(|ecu| Some((ecu.status()?, &ecu.line)))
        {
            let t = run.controller().status().t;
            outcome.add_reason(
                Verdict::Failed,
                format!("the ECU `{line}` ended at t = {t} s, with {status}"),
            );
        }
        if has_ended || started.is_err() || outcome.verdict != Verdict::Passed {
            break;
        }
        thread::sleep(POLL_INTERVAL);
    }
    run.controller().request_stop();
    // The ECUs go before the buses do, or they would fail on a bus that has gone.
    outcome
        .output
        .extend(ecus.into_iter().map(Process::terminate));
    let mut report = run.finish()?;
    let programs = report.lockstep.iter();
    outcome.output.extend(programs.map(|it| it.output.as_str()));
    if let Some(fpga) = &report.fpga {
        let lines = fpga.notice.iter().cloned().chain([fpga.to_string()]);
        outcome.output.extend(lines.map(|line| line + "\n"));
    }
    report.recording = recorder.map(Recorder::finish);
    started?;
    judge(&report, &rig.procedure, &traces, outcome);
    Ok(())
}

/// A new name in `folder`. Its hash tells apart cases whose names differ only in what is left out.
fn recording_path(folder: &Path, case: &str) -> Result<PathBuf> {
    let failure = |cause| Error::new(format!("cannot make `{}`: {cause}", folder.display()));
    fs::create_dir_all(folder).map_err(failure)?;
    let words = case
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    let stem = words.collect::<Vec<_>>().join("-");
    let stem = &stem[stem.ceil_char_boundary(stem.len().saturating_sub(100))..];
    let hash = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(case.as_bytes());
    let mut paths =
        (1_u32..).map(|attempt| folder.join(format!("{stem}-{hash:08x}-{attempt}.mcap")));
    Ok(paths.find(|path| !path.exists()).unwrap_or_default())
}
