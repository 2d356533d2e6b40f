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

use super::{Record, Timestamp, asc};
use crate::{clock_mode::ClockMode, failsafe::Failsafe, frame::Frame, protection::Protectors};
use hardloop_core::input::{Error, Result};

/// Frames on their way to the file: a second of a full 1 Mbit/s bus.
const QUEUE_CAPACITY: usize = 8192;
/// The writer looks for frames this often, so that nobody has to wake it.
const POLL_PERIOD: Duration = Duration::from_millis(5);
/// How long a writer that is stuck may hold up the end of a run.
const FINISH_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
struct QueuedFrame {
    time_ns: u64,
    frame: Frame,
    sent: bool,
}

#[derive(Default)]
struct WriterStatus {
    has_begun: AtomicBool,
    offered: AtomicU64,
    written: AtomicU64,
    failure: OnceLock<io::Error>,
}

/// Where frames enter a log. Dropping it ends the log.
pub struct LogSink {
    queue: rtrb::Producer<QueuedFrame>,
    status: Arc<WriterStatus>,
    clock_mode: ClockMode,
}

impl LogSink {
    /// Whether every frame so far is in the file, or never will be.
    pub fn is_written(&self) -> bool {
        let WriterStatus {
            offered, written, ..
        } = &*self.status;
        written.load(Relaxed) >= offered.load(Relaxed) || self.queue.is_abandoned()
    }

    /// `sent` tells the rig's own frames from those that it receives.
    pub fn record(&mut self, time_ns: u64, frame: &Frame, sent: bool) {
        while self.clock_mode == ClockMode::Free
            && self.queue.is_full()
            && !self.queue.is_abandoned()
        {
            thread::sleep(POLL_PERIOD / 10);
        }
        self.status.offered.fetch_add(1, Relaxed);
        // A frame that finds no room is counted by never being written.
        let _ = self.queue.push(QueuedFrame {
            time_ns,
            frame: *frame,
            sent,
        });
    }
}

/// The thread that writes a log.
pub struct LogWriter {
    path: PathBuf,
    status: Arc<WriterStatus>,
    thread: Option<JoinHandle<()>>,
}

struct WriterThread {
    file: File,
    is_asc: bool,
    channel: String,
    /// The time of the log's start on the frames' clock, and since 1970.
    origin_ns: u64,
    start: Timestamp,
    failsafe: Failsafe,
    protectors: Protectors,
    /// The time of the last frame.
    last_ns: u64,
}

impl LogWriter {
    /// Starts a log: an ASC file if the path ends in `.asc`, and else a candump log.
    ///
    /// `origin_ns` is the present time on the clock that stamps the frames, if that is a real one.
    /// Without it the log has simulated times, and does not depend on the date. `failsafe` is for
    /// an in-process bus, which has no CAN thread to send its safe frames.
    pub fn start(
        path: &Path,
        channel: &str,
        origin_ns: Option<u64>,
        clock_mode: ClockMode,
        (failsafe, protectors): (Failsafe, Protectors),
    ) -> Result<(Self, LogSink)> {
        let failed = |cause| {
            Error::new(format!(
                "cannot write the log `{}`: {cause}",
                path.display()
            ))
        };
        let since_1970 = SystemTime::UNIX_EPOCH
            .elapsed()
            .map_or(0, |time| time.as_nanos() as u64);
        let mut writer = WriterThread {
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
            start: Timestamp::after(origin_ns.map_or(0, |_| since_1970)),
            failsafe,
            protectors,
            last_ns: 0,
        };
        let (queue, mut entries) = rtrb::RingBuffer::new(QUEUE_CAPACITY);
        let status = Arc::new(WriterStatus::default());
        let shared = Arc::clone(&status);
        let thread = thread::Builder::new()
            .name("hardloop-canlog".into())
            .stack_size(128 * 1024)
            .spawn(move || {
                hardloop_core::sys::fatal::block_crash_signals();
                if let Err(cause) = writer.run(&mut entries, &shared) {
                    shared.failure.get_or_init(|| cause);
                }
            });
        let log_writer = Self {
            path: path.to_owned(),
            status: Arc::clone(&status),
            thread: Some(thread.map_err(failed)?),
        };
        Ok((
            log_writer,
            LogSink {
                queue,
                status,
                clock_mode,
            },
        ))
    }

    /// Lets the log replace what the file held. A run that is refused never calls this.
    pub fn begin(&self) {
        self.status.has_begun.store(true, Relaxed);
    }

    /// Whether writing has failed.
    pub fn has_failed(&self) -> bool {
        self.status.failure.get().is_some()
    }

    /// Waits for the last frames to be written. The sink is gone by now.
    pub fn finish(&mut self) {
        let (Some(thread), since) = (self.thread.take(), Instant::now()) else {
            return;
        };
        while !thread.is_finished() && since.elapsed() < FINISH_TIMEOUT {
            thread::sleep(POLL_PERIOD / 5);
        }
    }

    /// How many frames a finished or failed log lacks, and a line that says why.
    pub fn losses(&self) -> Option<(u64, String)> {
        let WriterStatus {
            offered,
            written,
            failure,
            ..
        } = &*self.status;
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

impl WriterThread {
    /// Each batch is whole lines in one write, so a process that dies leaves a readable log.
    fn run(
        &mut self,
        entries: &mut rtrb::Consumer<QueuedFrame>,
        status: &WriterStatus,
    ) -> io::Result<()> {
        while !status.has_begun.load(Relaxed) && !entries.is_abandoned() {
            thread::sleep(POLL_PERIOD / 5);
        }
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        if !status.has_begun.load(Relaxed) {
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
            // Whatever was pushed before the sink was dropped must be seen after it.
            std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
            let has_ended = self.failsafe.has_taken_over();
            let takes_over = self.failsafe.takes_over();
            let count = entries.slots();
            for entry in std::iter::from_fn(|| entries.pop().ok()).take(count) {
                if !has_ended {
                    self.failsafe
                        .track_protected(&entry.frame, &mut self.protectors);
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
            self.failsafe.confirm_all_sent();
            status.written.fetch_add(count as u64, Relaxed);
            if is_last {
                return Ok(());
            }
            if count < QUEUE_CAPACITY / 4 {
                thread::sleep(POLL_PERIOD);
            }
        }
    }

    /// The safe frames take the time of the last frame, since the simulated time has stopped.
    fn format_safe_frames(&mut self, text: &mut Vec<u8>) -> io::Result<()> {
        for (mut outgoing, sent) in self.failsafe.safe_frames() {
            let (time_ns, frame) = (self.last_ns, self.protectors.protect(&outgoing));
            self.protectors.advance(&mut outgoing);
            self.format(
                text,
                &QueuedFrame {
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
        QueuedFrame {
            time_ns,
            frame,
            sent,
        }: &QueuedFrame,
    ) -> io::Result<()> {
        let elapsed_ns = time_ns.saturating_sub(self.origin_ns);
        if self.is_asc {
            return asc::write(text, Timestamp::after(elapsed_ns), frame, *sent);
        }
        let record = Record {
            time: Some(Timestamp::after(
                self.start.since(Timestamp(0)) + elapsed_ns,
            )),
            channel: &self.channel,
            frame: *frame,
        };
        writeln!(text, "{record}")
    }
}
