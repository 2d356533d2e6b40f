//! Reading a log of either format and any size, a line at a time.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
};

use super::{Line, Record, Timestamp, asc, candump};
use hardloop_core::input::{
    Error, Result,
    encoding::{self, Encoding},
};

/// Far longer than a frame's line, and short enough to refuse a file of another kind at once.
const MAX_LINE: usize = 16 * 1024;
/// The most lines of other text, such as a shell's, before the first of a log.
const MAX_PREAMBLE: u64 = 1000;
const FORMATS: &str =
    "a log is text from `candump -L`, such as `(1.000000) can0 123#AABB`, or a Vector ASC file";

/// The frames that a log is known to lack, and those that may be in it but were not read.
#[derive(Debug, Default)]
pub struct MissingFrames {
    name: String,
    dropped: u64,
    unsupported: u64,
    first_unsupported: Option<(u64, String)>,
    first_nul_line: Option<u64>,
}

impl MissingFrames {
    /// What the user must know of them, if there are any.
    pub fn warning(&self) -> Option<Error> {
        let Self {
            name,
            dropped,
            unsupported,
            ..
        } = self;
        let warnings = [
            (*dropped > 0).then(|| format!("`{name}` says that its logger lost {dropped} frame(s)")),
            self.first_unsupported.as_ref().map(|(line, text)| {
                format!(
                    "{name}:{line}: {unsupported} line(s) from here on may hold a frame of CAN XL or in an unknown layout, and are left out: `{text}`"
                )
            }),
            self.first_nul_line.map(|line| {
                format!("{name}:{line}: NUL bytes stand in place of lines, as after a power cut")
            }),
        ];
        let parts = warnings.into_iter().flatten();
        parts
            .reduce(|all, part| format!("{all}; {part}"))
            .map(Error::new)
    }
}

/// A candump log or an ASC file. Each line tells which.
pub struct LogReader<'a> {
    name: String,
    input: Box<dyn BufRead + 'a>,
    line: Vec<u8>,
    line_number: u64,
    after_carriage_return: bool,
    /// The first line that NUL bytes stand in place of.
    first_nul_line: Option<u64>,
    pub(super) candump: candump::Parser,
    /// The times of each channel's error frames, if they are wanted.
    pub(super) error_frames: Option<BTreeMap<String, Vec<Timestamp>>>,
}

impl<'a> LogReader<'a> {
    /// The log at `path`. Its encoding is guessed unless one is given.
    pub fn open(path: &Path, encoding: Option<&'static Encoding>) -> Result<Self> {
        let name = path.display().to_string();
        let file = File::open(path).map_err(|cause| unreadable(&name, &cause))?;
        Self::new(&name, BufReader::with_capacity(1 << 16, file), encoding)
    }

    /// The log that `input` gives. `name` is what errors call it.
    pub fn new(
        name: &str,
        input: impl BufRead + 'a,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self> {
        let input =
            encoding::decode_stream(input, encoding).map_err(|cause| unreadable(name, &cause))?;
        Ok(Self {
            name: name.to_owned(),
            input: Box::new(input),
            line: Vec::new(),
            line_number: 0,
            after_carriage_return: false,
            first_nul_line: None,
            error_frames: None,
            candump: candump::Parser::default(),
        })
    }

    /// Gives `take` each data and remote frame, until it fails or the log ends.
    pub fn for_each(
        mut self,
        take: impl FnMut(&Record<'_>) -> Result<()>,
    ) -> Result<MissingFrames> {
        self.read_all(take)
    }

    pub(super) fn read_all(
        &mut self,
        mut take: impl FnMut(&Record<'_>) -> Result<()>,
    ) -> Result<MissingFrames> {
        let (mut asc, mut missing) = (asc::Parser::default(), MissingFrames::default());
        let (mut is_log, mut first_unrecognised) = (false, None);
        while self.next_line(is_log)? {
            let line =
                str::from_utf8(&self.line).map_err(|cause| self.error(&cause.to_string()))?;
            let line = without_colours(line);
            let line =
                line.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\x1a'));
            if line.is_empty() || line.starts_with('#') || line.starts_with("//") {
                continue;
            }
            let parsed = match self.candump.parse(line) {
                Ok(Line::Unrecognised) => asc.parse(line),
                parsed => parsed,
            };
            let shown = || line.chars().take(100).collect::<String>();
            let parsed = parsed.map_err(|cause| self.error(&format!("{cause}: `{}`", shown())))?;
            is_log |= !matches!(parsed, Line::Unrecognised | Line::Unsupported);
            match parsed {
                Line::Frame(record) => take(&record)?,
                Line::ErrorFrame(channel, time) => {
                    if let Some(times) = &mut self.error_frames {
                        times.entry(channel.to_owned()).or_default().extend(time);
                    }
                }
                Line::Dropped(count) => missing.dropped = missing.dropped.saturating_add(count),
                Line::Unsupported => {
                    missing.unsupported += 1;
                    (missing.first_unsupported).get_or_insert_with(|| (self.line_number, shown()));
                }
                Line::Event | Line::Unrecognised => {}
            }
            if !is_log
                && self.line_number - *first_unrecognised.get_or_insert(self.line_number)
                    > MAX_PREAMBLE
            {
                break;
            }
        }
        if let Some(first) = first_unrecognised.filter(|_| !is_log) {
            self.line_number = first;
            return Err(self.error("this is not a CAN log").with_help(FORMATS));
        }
        Ok(MissingFrames {
            name: self.name.clone(),
            first_nul_line: self.first_nul_line,
            ..missing
        })
    }

    fn error(&self, message: &str) -> Error {
        Error::new(format!("{}:{}: {message}", self.name, self.line_number))
    }

    /// Reads up to a line ending of any kind, and returns whether there was a line.
    fn next_line(&mut self, is_log: bool) -> Result<bool> {
        self.line.clear();
        self.line_number += 1;
        loop {
            let buffer = match self.input.fill_buf() {
                Ok([]) => return Ok(!self.line.is_empty()),
                Ok(buffer) => buffer,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
                Err(cause) => return Err(unreadable(&self.name, &cause)),
            };
            if std::mem::take(&mut self.after_carriage_return) && buffer[0] == b'\n' {
                self.input.consume(1);
                continue;
            }
            let end = buffer
                .iter()
                .position(|byte| matches!(byte, b'\n' | b'\r' | 0));
            let (length, ending) = (end.unwrap_or(buffer.len()), end.map(|end| buffer[end]));
            self.line.extend_from_slice(&buffer[..length]);
            self.input.consume(length + usize::from(end.is_some()));
            if ending == Some(0) && is_log {
                // What came before them on this line may be cut anywhere.
                self.first_nul_line.get_or_insert(self.line_number);
                self.line.clear();
                continue;
            } else if ending == Some(0) {
                return Err(self.error("this is not text").with_help(format!(
                    "{FORMATS}; if it is UTF-16 without a byte-order mark, save it as UTF-8, or give \
                     utf-16le or utf-16be as the bus's `log_encoding` or as `--log-encoding`"
                )));
            }
            if self.line.len() > MAX_LINE {
                let message = format!(
                    "this is not text of a log: the line is over {} KiB",
                    MAX_LINE >> 10
                );
                return Err(self.error(&message).with_help(FORMATS));
            }
            if ending.is_some() {
                self.after_carriage_return = ending == Some(b'\r');
                return Ok(true);
            }
        }
    }
}

/// `candump -c` colours its lines.
fn without_colours(line: &str) -> Cow<'_, str> {
    let Some((plain, rest)) = line.split_once('\x1b') else {
        return line.into();
    };
    let coloured = (rest.split('\x1b')).map(|part| part.split_once('m').map_or(part, |it| it.1));
    std::iter::once(plain).chain(coloured).collect()
}

fn unreadable(name: &str, cause: &io::Error) -> Error {
    Error::new(format!("cannot read `{name}`: {cause}"))
}
