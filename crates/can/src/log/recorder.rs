//! Writing a bus's frames to a log, on a thread of its own so that a slow disk delays no frame.

use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant, SystemTime},
};

use super::{Record, Stamp, asc};
use crate::{frame::Frame, link::Pace, protection::Sealers, standby::Standby};
use hardloop_core::input::{Error, Result};

/// Frames on their way to the file: a second of a full 1 Mbit/s bus.
const QUEUE: usize = 8192;
/// The writer looks for frames this often, so that nobody has to wake it.
const LOOK_EVERY: Duration = Duration::from_millis(5);
/// How long a writer that is stuck may hold up the end of a run.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
struct Entry {
    time_ns: u64,
    frame: Frame,
    sent: bool,
}

#[derive(Default)]
struct Progress {
    has_begun: AtomicBool,
    offered: AtomicU64,
    written: AtomicU64,
    failure: OnceLock<io::Error>,
}

/// Where frames enter a log. Dropping it ends the log.
pub struct Tap {
    queue: rtrb::Producer<Entry>,
    progress: Arc<Progress>,
    pace: Pace,
}

impl Tap {
    /// Whether every frame so far is in the file, or never will be.
    pub fn is_written(&self) -> bool {
        let Progress {
            offered, written, ..
        } = &*self.progress;
        written.load(Relaxed) >= offered.load(Relaxed) || self.queue.is_abandoned()
    }

    /// `sent` tells the rig's own frames from those that it hears.
    pub fn record(&mut self, time_ns: u64, frame: &Frame, sent: bool) {
        while self.pace == Pace::Free && self.queue.is_full() && !self.queue.is_abandoned() {
            thread::sleep(LOOK_EVERY / 10);
        }
        self.progress.offered.fetch_add(1, Relaxed);
        // A frame that finds no room is counted by never being written.
        let _ = self.queue.push(Entry {
            time_ns,
            frame: *frame,
            sent,
        });
    }
}

/// The thread that writes a log.
pub struct Recorder {
    path: PathBuf,
    progress: Arc<Progress>,
    thread: Option<JoinHandle<()>>,
}

struct Writer {
    file: File,
    is_asc: bool,
    channel: String,
    /// The time of the log's start on the frames' clock, and since 1970.
    origin_ns: u64,
    start: Stamp,
    standby: Standby,
    sealers: Sealers,
    /// The time of the last frame.
    last_ns: u64,
}

impl Recorder {
    /// Starts a log: an ASC file if the path ends in `.asc`, and else a candump log.
    ///
    /// `origin_ns` is the present time on the clock that stamps the frames, if that is a real one.
    /// Without it the log's times are the run's own, and no bit of it depends on the date.
    /// The `standby` is that of an in-process bus, which has no CAN thread to send its safe frames.
    pub fn start(
        path: &Path,
        channel: &str,
        origin_ns: Option<u64>,
        pace: Pace,
        (standby, sealers): (Standby, Sealers),
    ) -> Result<(Self, Tap)> {
        let failed = |cause| {
            Error::new(format!(
                "cannot write the log `{}`: {cause}",
                path.display()
            ))
        };
        let since_1970 = SystemTime::UNIX_EPOCH
            .elapsed()
            .map_or(0, |time| time.as_nanos() as u64);
        let mut writer = Writer {
            file: File::options()
                .write(true)
                .create(true)
                .truncate(false)
                .open(path)
                .map_err(failed)?,
            is_asc: path
                .extension()
                .is_some_and(|ending| ending.eq_ignore_ascii_case("asc")),
            channel: channel.replace(char::is_whitespace, "_"),
            origin_ns: origin_ns.unwrap_or(0),
            start: Stamp::after(origin_ns.map_or(0, |_| since_1970)),
            standby,
            sealers,
            last_ns: 0,
        };
        let (queue, mut entries) = rtrb::RingBuffer::new(QUEUE);
        let progress = Arc::new(Progress::default());
        let shared = Arc::clone(&progress);
        let thread = thread::Builder::new()
            .name("hardloop-canlog".into())
            .stack_size(128 * 1024)
            .spawn(move || {
                hardloop_core::sys::fatal::block_crash_signals();
                if let Err(cause) = writer.run(&mut entries, &shared) {
                    shared.failure.get_or_init(|| cause);
                }
            });
        let recorder = Self {
            path: path.to_owned(),
            progress: Arc::clone(&progress),
            thread: Some(thread.map_err(failed)?),
        };
        Ok((
            recorder,
            Tap {
                queue,
                progress,
                pace,
            },
        ))
    }

    /// Lets the log replace what the file held. A run that is refused never calls this.
    pub fn begin(&self) {
        self.progress.has_begun.store(true, Relaxed);
    }

    /// Whether writing has failed.
    pub fn has_failed(&self) -> bool {
        self.progress.failure.get().is_some()
    }

    /// Waits for the last frames to be written. The tap is gone by now.
    pub fn finish(&mut self) {
        let (Some(thread), since) = (self.thread.take(), Instant::now()) else {
            return;
        };
        while !thread.is_finished() && since.elapsed() < PATIENCE {
            thread::sleep(LOOK_EVERY / 5);
        }
    }

    /// How many frames a finished or failed log lacks, and a line that says why.
    pub fn losses(&self) -> Option<(u64, String)> {
        let Progress {
            offered,
            written,
            failure,
            ..
        } = &*self.progress;
        let missing = offered.load(Relaxed).saturating_sub(written.load(Relaxed));
        let cause = match failure.get() {
            Some(cause) => cause.to_string(),
            None if missing > 0 && self.thread.is_none() => "the disk was too slow".to_owned(),
            None => return None,
        };
        Some((
            missing,
            format!(
                "the log `{}` lacks {missing} frames: {cause}",
                self.path.display()
            ),
        ))
    }
}

impl Writer {
    /// Each batch is whole lines in one write, so a process that dies leaves a readable log.
    fn run(&mut self, entries: &mut rtrb::Consumer<Entry>, progress: &Progress) -> io::Result<()> {
        while !progress.has_begun.load(Relaxed) && !entries.is_abandoned() {
            thread::sleep(LOOK_EVERY / 5);
        }
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        if !progress.has_begun.load(Relaxed) {
            return Ok(());
        }
        if self.file.metadata()?.is_file() {
            self.file.set_len(0)?;
        }
        let mut text = Vec::new();
        if self.is_asc {
            asc::write_header(&mut text, self.start)?;
        }
        loop {
            let is_last = entries.is_abandoned();
            // Whatever was pushed before the tap was dropped must be seen after it.
            std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
            let has_ended = self.standby.has_taken_over();
            let takes_over = self.standby.takes_over();
            let count = entries.slots();
            for entry in std::iter::from_fn(|| entries.pop().ok()).take(count) {
                if !has_ended {
                    self.standby.follow_sealed(&entry.frame, &mut self.sealers);
                    self.last_ns = entry.time_ns;
                    self.format(&mut text, &entry)?;
                }
            }
            if takes_over {
                self.format_safe_frames(&mut text)?;
            }
            if is_last && self.is_asc {
                asc::write_footer(&mut text)?;
            }
            self.file.write_all(&text)?;
            text.clear();
            self.standby.note_all_sent();
            progress.written.fetch_add(count as u64, Relaxed);
            if is_last {
                return Ok(());
            }
            if count < QUEUE / 4 {
                thread::sleep(LOOK_EVERY);
            }
        }
    }

    /// The bus's time has stood still since its last frame.
    fn format_safe_frames(&mut self, text: &mut Vec<u8>) -> io::Result<()> {
        for (mut outgoing, sent) in self.standby.safe_frames() {
            let (time_ns, frame) = (self.last_ns, self.sealers.seal(&outgoing));
            self.sealers.advance(&mut outgoing);
            self.format(
                text,
                &Entry {
                    time_ns,
                    frame,
                    sent,
                },
            )?;
        }
        Ok(())
    }

    fn format(
        &self,
        text: &mut Vec<u8>,
        Entry {
            time_ns,
            frame,
            sent,
        }: &Entry,
    ) -> io::Result<()> {
        let elapsed_ns = time_ns.saturating_sub(self.origin_ns);
        if self.is_asc {
            return asc::write(text, Stamp::after(elapsed_ns), frame, *sent);
        }
        let record = Record {
            time: Some(Stamp::after(self.start.since(Stamp(0)) + elapsed_ns)),
            channel: &self.channel,
            frame: *frame,
        };
        writeln!(text, "{record}")
    }
}
