//! What a line of a log holds.

use std::fmt;

use super::Timestamp;
use crate::frame::Frame;

/// A frame in a log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// Its time, as the log has it. candump prints none unless it is asked to.
    pub time: Option<Timestamp>,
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
pub(super) enum Line<'a> {
    Frame(Record<'a>),
    /// An error frame, with its channel and its time.
    ErrorFrame(&'a str, Option<Timestamp>),
    /// A header, or an event that is no CAN frame.
    Event,
    /// The logger's note that it lost this many frames.
    Dropped(u64),
    /// What may be a frame, but of CAN XL or in an unknown layout.
    Unsupported,
    /// Not a line of this format.
    Unrecognised,
}

/// A parsed line, or why its frame is invalid.
pub(super) type ParseResult<'a> = Result<Line<'a>, &'static str>;
