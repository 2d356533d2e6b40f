//! The thread that writes a recording.

use std::{
    path::PathBuf,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use super::{
    Destination,
    encoder::{Encoder, utc_now_ns},
    format::{Build, Manifest, Signal, VERSION},
    segments::Segments,
};
use crate::{
    rig::{StoredRecipe, Tuning},
    runtime::{Clock, JournalReader, Machine, Run, Settings, journal, report::RecordingOutcome},
};
use hardloop_core::{
    input::{Error, Result},
    row_queue::RowProducer,
};

/// Short enough that a crash loses less than a second, with the time that the disk takes.
const COMMIT_INTERVAL: Duration = Duration::from_millis(250);
const MAX_UNCOMMITTED_BYTES: usize = 4 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// How long the disk may take to store the end of a recording.
const FINISH_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Progress {
    is_finishing: AtomicBool,
    error: OnceLock<String>,
}

/// A recording that is being written.
pub(crate) struct Recorder {
    thread: JoinHandle<(PathBuf, u64)>,
    progress: Arc<Progress>,
    dropped: Box<dyn Fn() -> u64 + Send>,
}

/// A recorder that has not created its file yet. Start it just before the run, when nothing else
/// can fail.
pub(crate) struct PreparedRecorder {
    destination: Destination,
    manifest: Manifest,
    reader: JournalReader,
    leave_realtime_cores: Box<dyn FnOnce() + Send>,
}

/// [`Run::prepare`], with a recording if there is a `destination`.
pub(crate) fn prepare(
    mut machine: Machine,
    settings: Settings,
    tuning: &Tuning,
    rows: Option<RowProducer>,
    destination: Option<Destination>,
) -> Result<(Run, Option<PreparedRecorder>)> {
    let Some(destination) = destination else {
        return Ok((Run::prepare(machine, settings, rows)?, None));
    };
    let manifest = describe(&machine, &settings, tuning);
    let (journal, reader) = journal(&mut machine);
    let run = Run::prepare_with(machine, settings, rows, Some(journal))?;
    let leave_realtime_cores = Box::new(run.thread_setup());
    Ok((
        run,
        Some(PreparedRecorder {
            destination,
            manifest,
            reader,
            leave_realtime_cores,
        }),
    ))
}

impl PreparedRecorder {
    /// Makes the file, and starts the thread that writes it.
    pub(crate) fn start(self) -> Result<Recorder> {
        let Self {
            destination,
            mut manifest,
            reader,
            leave_realtime_cores,
        } = self;
        manifest.start_utc_ns = utc_now_ns();
        let segments = Segments::new(destination, &manifest.name, manifest.start_utc_ns);
        let encoder = Encoder::new(segments, manifest)?;

        let (progress, dropped) = (Arc::new(Progress::default()), Box::new(reader.dropped()));
        let shared = Arc::clone(&progress);
        let thread = thread::Builder::new()
            .name("recorder".into())
            .spawn(move || {
                leave_realtime_cores();
                record(encoder, reader, &shared)
            });
        let thread =
            thread.map_err(|cause| Error::new(format!("cannot start a thread: {cause}")))?;
        Ok(Recorder {
            thread,
            progress,
            dropped,
        })
    }
}

fn describe(machine: &Machine, settings: &Settings, tuning: &Tuning) -> Manifest {
    let catalogue = machine.catalogue();
    let signals = catalogue.signals.iter().map(|signal| Signal {
        name: signal.name.clone(),
        unit: signal.unit.clone(),
    });
    Manifest {
        format: VERSION,
        build: Build::current(),
        name: settings.name.clone(),
        is_real_time: settings.clock == Clock::Realtime,
        step_s: settings.step.seconds(),
        start_utc_ns: 0,
        segment: 0,
        signals: signals.collect(),
        columns: catalogue.columns.clone(),
        buses: machine
            .network()
            .interfaces()
            .map(|(bus, _)| bus.to_owned())
            .collect(),
        rig: StoredRecipe::of(tuning),
    }
}

/// Returns the last file, and how many there are.
fn record(mut encoder: Encoder, mut journal: JournalReader, progress: &Progress) -> (PathBuf, u64) {
    let copied = copy(&mut encoder, &mut journal, progress);
    let files = (encoder.path.clone(), encoder.segment_count());
    if let Err(error) = copied.and_then(|()| encoder.close()) {
        _ = progress.error.set(error.to_string());
    }
    files
}

fn copy(encoder: &mut Encoder, journal: &mut JournalReader, progress: &Progress) -> Result<()> {
    let (mut payload, mut committed) = (Vec::new(), Instant::now());
    loop {
        let is_finishing = progress.is_finishing.load(SeqCst) || journal.is_abandoned();
        match journal.pop(&mut payload) {
            Some((when, entry)) => encoder.write(when, entry, &payload, journal)?,
            None if is_finishing => return Ok(()),
            None => thread::park_timeout(POLL_INTERVAL),
        }
        if encoder.uncommitted_bytes() >= MAX_UNCOMMITTED_BYTES
            || committed.elapsed() >= COMMIT_INTERVAL
        {
            committed = Instant::now();
            encoder.commit()?;
        }
    }
}

impl Recorder {
    /// Why writing has failed, if it has.
    pub(crate) fn error(&self) -> Option<&str> {
        self.progress.error.get().map(String::as_str)
    }

    /// Writes what is queued, once the run has ended, and closes the file.
    pub(crate) fn finish(self) -> RecordingOutcome {
        self.progress.is_finishing.store(true, SeqCst);
        self.thread.thread().unpark();
        let asked = Instant::now();
        while !self.thread.is_finished() && asked.elapsed() < FINISH_TIMEOUT {
            thread::sleep(Duration::from_millis(1));
        }
        let files = self
            .thread
            .is_finished()
            .then(|| self.thread.join().ok())
            .flatten();
        if files.is_none() {
            _ = self
                .progress
                .error
                .set("the recording could not be finished".to_owned());
        }
        let (path, segments) = files.unwrap_or_default();
        RecordingOutcome {
            path: path.display().to_string(),
            segments,
            entries_dropped: (self.dropped)(),
            error: self.progress.error.get().cloned(),
        }
    }
}
