//! Writing rows as CSV, on a thread of its own.

use std::{
    fs::File,
    io::{self, Seek, Write},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use crate::runtime::report::CsvOutcome;
use hardloop_core::{input::printable, row_queue::RowConsumer};

const BATCH_BYTES: usize = 64 << 10;
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// How long a writer may make no progress at the end of a run before it is given up.
const STALL_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a busy disk may then take to store what it has been given.
const SYNC_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
struct Progress {
    rows_written: AtomicU64,
    is_finishing: AtomicBool,
    is_syncing: AtomicBool,
    error: OnceLock<String>,
}

/// A thread that writes rows to a file.
#[derive(Debug)]
pub(crate) struct CsvWriter {
    thread: JoinHandle<()>,
    progress: Arc<Progress>,
}

impl CsvWriter {
    /// Starts writing the header, then `rows`.
    pub(crate) fn start(file: File, columns: &[String], rows: RowConsumer) -> io::Result<Self> {
        let progress = Arc::new(Progress::default());
        let header = csv_header(columns);
        let shared = Arc::clone(&progress);
        let thread = thread::Builder::new().name("csv".into()).spawn(move || {
            if let Err(cause) = write_rows(file, &header, rows, &shared) {
                _ = shared.error.set(cause.to_string());
            }
        })?;
        Ok(Self { thread, progress })
    }

    /// Why writing has failed, if it has.
    pub(crate) fn error(&self) -> Option<&str> {
        self.progress.error.get().map(String::as_str)
    }

    /// Writes what is queued, and accounts for the `offered` rows. It gives up on a file that
    /// takes nothing for 3 s, unless `keep_waiting` says to go on waiting.
    pub(crate) fn finish(self, offered: u64, mut keep_waiting: impl FnMut() -> bool) -> CsvOutcome {
        self.progress.is_finishing.store(true, SeqCst);
        self.thread.thread().unpark();
        let written = || self.progress.rows_written.load(SeqCst);
        let mut last_progress = (written(), Instant::now());
        while !self.thread.is_finished() {
            let timeout = match self.progress.is_syncing.load(SeqCst) {
                true => SYNC_TIMEOUT,
                false => STALL_TIMEOUT,
            };
            if last_progress.0 != written() {
                last_progress = (written(), Instant::now());
            } else if last_progress.1.elapsed() > timeout && !keep_waiting() {
                let cause = format!("it took no data for {} s", timeout.as_secs());
                _ = self.progress.error.set(cause);
                break;
            }
            thread::sleep(Duration::from_millis(1));
        }
        let rows_written = written();
        CsvOutcome {
            rows_written,
            rows_dropped: offered.saturating_sub(rows_written),
            error: self.error().map(str::to_owned),
        }
    }
}

/// The first line of a CSV file of these columns.
pub(crate) fn csv_header(columns: &[String]) -> String {
    let names: Vec<String> = columns.iter().map(|name| quoted(name)).collect();
    format!("{}\n", names.join(","))
}

/// Writes one line, with the shortest text that reads back as the same bits. Numbers need no quoting.
pub(crate) fn write_csv_row(
    out: &mut impl Write,
    values: impl IntoIterator<Item = f64>,
) -> io::Result<()> {
    let separators = std::iter::once("").chain(std::iter::repeat(","));
    separators
        .zip(values)
        .try_for_each(|(separator, value)| write!(out, "{separator}{value:?}"))?;
    out.write_all(b"\n")
}

fn quoted(name: &str) -> String {
    // A spreadsheet would run such a name as a formula.
    let is_formula = name.trim_start().starts_with(['=', '+', '-', '@']);
    let name = format!("{}{}", if is_formula { "'" } else { "" }, printable(name));
    // Other programs take these two for separators as well.
    let style = match name.contains([';', '\t']) {
        true => csv::QuoteStyle::Always,
        false => csv::QuoteStyle::Necessary,
    };
    let mut writer = csv::WriterBuilder::new()
        .quote_style(style)
        .from_writer(Vec::new());
    // Writing to memory cannot fail.
    _ = writer.write_record([name]);
    let line = String::from_utf8(writer.into_inner().unwrap_or_default()).unwrap_or_default();
    line.strip_suffix('\n').unwrap_or_default().to_owned()
}

fn write_rows(
    mut file: File,
    header: &str,
    mut rows: RowConsumer,
    progress: &Progress,
) -> io::Result<()> {
    file.write_all(header.as_bytes())?;
    let mut batch = Vec::with_capacity(2 * BATCH_BYTES);
    loop {
        let is_finishing = progress.is_finishing.load(SeqCst);
        batch.clear();
        while batch.len() < BATCH_BYTES
            && let Some((_, values)) = rows.pop()
        {
            write_csv_row(&mut batch, values.iter().copied())?;
        }
        write_batch(&mut file, &batch, &progress.rows_written)?;
        if batch.len() < BATCH_BYTES {
            if is_finishing {
                progress.is_syncing.store(true, SeqCst);
                return sync(&file);
            }
            thread::park_timeout(POLL_INTERVAL);
        }
    }
}

/// Writes whole rows only: a row cut short by a full disk would read as a wrong number.
fn write_batch(file: &mut File, batch: &[u8], rows_written: &AtomicU64) -> io::Result<()> {
    let mut done = 0;
    while done < batch.len() {
        // A pipe takes this much whole or not at all, so the count holds if its reader stalls.
        let piece = &batch[done..batch.len().min(done + libc::PIPE_BUF)];
        let whole_rows = piece.iter().rposition(|&byte| byte == b'\n');
        let piece = whole_rows.map_or(piece, |end| &piece[..=end]);
        match file.write(piece) {
            Ok(length @ 1..) => {
                let rows = piece[..length].iter().filter(|&&byte| byte == b'\n');
                rows_written.fetch_add(rows.count() as u64, SeqCst);
                done += length;
            }
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            failed => {
                let cut = batch[..done]
                    .iter()
                    .rev()
                    .take_while(|&&byte| byte != b'\n');
                if let Ok(end) = file.stream_position() {
                    _ = file.set_len(end.saturating_sub(cut.count() as u64));
                }
                return Err(failed.err().unwrap_or(io::ErrorKind::WriteZero.into()));
            }
        }
    }
    Ok(())
}

/// Some file systems report a full disk only when asked to sync.
fn sync(file: &File) -> io::Result<()> {
    if file.metadata()?.is_file() {
        file.sync_data()
    } else {
        Ok(())
    }
}
