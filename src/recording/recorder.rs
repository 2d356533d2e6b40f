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
    format::{Build, Manifest, Signal, VERSION},
    scribe::{Encoder, utc_now_ns},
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

/// With the time that the disk takes, a crash loses less than a second.
const COMMIT_EVERY: Duration = Duration::from_millis(250);
const MAX_PENDING_BYTES: usize = 4 << 20;
const IDLE_PAUSE: Duration = Duration::from_millis(5);
/// How long a disk may take over the end of a recording.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Progress {
    is_last_call: AtomicBool,
    error: OnceLock<String>,
}

/// A recording that is being written.
pub struct Recorder {
    thread: JoinHandle<(PathBuf, u64)>,
    progress: Arc<Progress>,
    dropped: Box<dyn Fn() -> u64 + Send>,
}

/// A recording that has touched no file yet. Start it once the run is sure to, and before it does.
pub struct Pending {
    destination: Destination,
    manifest: Manifest,
    reader: JournalReader,
    leave_realtime_cores: Box<dyn FnOnce() + Send>,
}

/// [`Run::prepare`], with a recording if there is a `destination`.
pub fn prepare(
    mut machine: Machine,
    settings: Settings,
    tuning: &Tuning,
    rows: Option<RowProducer>,
    destination: Option<Destination>,
) -> Result<(Run, Option<Pending>)> {
    let Some(destination) = destination else {
        return Ok((Run::prepare(machine, settings, rows)?, None));
    };
    let manifest = describe(&machine, &settings, tuning);
    let (journal, reader) = journal(&mut machine);
    let run = Run::prepare_with(machine, settings, rows, Some(journal))?;
    let leave_realtime_cores = Box::new(run.thread_setup());
    Ok((
        run,
        Some(Pending {
            destination,
            manifest,
            reader,
            leave_realtime_cores,
        }),
    ))
}

impl Pending {
    /// Makes the file, and starts the thread that writes it.
    pub fn start(self) -> Result<Recorder> {
        let Self {
            destination,
            mut manifest,
            reader,
            leave_realtime_cores,
        } = self;
        manifest.start_utc_ns = utc_now_ns();
        let segments = Segments::new(destination, &manifest.name, manifest.start_utc_ns);
        let scribe = Encoder::new(segments, manifest)?;

        let (progress, dropped) = (Arc::new(Progress::default()), Box::new(reader.dropped()));
        let shared = Arc::clone(&progress);
        let thread = thread::Builder::new()
            .name("recorder".into())
            .spawn(move || {
                leave_realtime_cores();
                record(scribe, reader, &shared)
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
        build: Build::own(),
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
fn record(mut scribe: Encoder, mut journal: JournalReader, progress: &Progress) -> (PathBuf, u64) {
    let copied = copy(&mut scribe, &mut journal, progress);
    let files = (scribe.path.clone(), scribe.segments());
    if let Err(error) = copied.and_then(|()| scribe.close()) {
        _ = progress.error.set(error.to_string());
    }
    files
}

fn copy(scribe: &mut Encoder, journal: &mut JournalReader, progress: &Progress) -> Result<()> {
    let (mut payload, mut committed) = (Vec::new(), Instant::now());
    loop {
        let is_last_call = progress.is_last_call.load(SeqCst) || journal.is_abandoned();
        match journal.pop(&mut payload) {
            Some((when, entry)) => scribe.write(when, entry, &payload, journal)?,
            None if is_last_call => return Ok(()),
            None => thread::park_timeout(IDLE_PAUSE),
        }
        if scribe.pending() >= MAX_PENDING_BYTES || committed.elapsed() >= COMMIT_EVERY {
            committed = Instant::now();
            scribe.commit()?;
        }
    }
}

impl Recorder {
    /// Why writing has failed, if it has.
    pub fn error(&self) -> Option<&str> {
        self.progress.error.get().map(String::as_str)
    }

    /// Writes what is queued, once the run has ended, and closes the file.
    pub fn finish(self) -> RecordingOutcome {
        self.progress.is_last_call.store(true, SeqCst);
        self.thread.thread().unpark();
        let asked = Instant::now();
        while !self.thread.is_finished() && asked.elapsed() < PATIENCE {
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
