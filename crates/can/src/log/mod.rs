//! Logs of frames, in the formats of candump and of Vector's ASC.

mod asc;
mod candump;
mod capture;
mod file;
mod player;
mod reader;
mod recorder;
mod stamp;

use std::fmt;

use super::frame::Frame;
pub use capture::Capture;
pub use file::ExistingLog;
pub(super) use file::LogFile;
pub(super) use player::Player;
pub use reader::{Omissions, Reader};
pub(super) use recorder::{Recorder, Tap};
pub use stamp::Stamp;

/// A frame in a log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// Its time, as the log has it. candump prints none unless it is asked to.
    pub time: Option<Stamp>,
    /// The interface's name in a candump log, or the channel's number in an ASC file.
    pub channel: &'a str,
    /// The frame.
    pub frame: Frame,
}

/// The record's line in a candump log.
impl fmt::Display for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(time) = self.time {
            write!(f, "({}) ", time.in_microseconds())?;
        }
        write!(f, "{} {}", self.channel, self.frame)
    }
}

/// What a line holds.
enum Line<'a> {
    Frame(Record<'a>),
    /// An error frame, with its channel and its time.
    ErrorFrame(&'a str, Option<Stamp>),
    /// A header, or an event that is no CAN frame.
    Event,
    /// The logger's note that it lost this many frames.
    Dropped(u64),
    /// What may be a frame, but of CAN XL or in an unknown layout.
    Unread,
    /// Nothing of the format in question.
    Foreign,
}

/// A line, or the flaw of a frame in it.
type Parsed<'a> = Result<Line<'a>, &'static str>;

/// A frame as it displays, which is as `candump -L` writes it.
pub fn parse_frame(text: &str) -> Option<Frame> {
    match candump::Parser::default().parse(&format!("(0) bus {text}")) {
        Ok(Line::Frame(record)) => Some(record.frame),
        _ => None,
    }
}
