//! Logs of frames, in the formats of candump and of Vector's ASC.

mod asc;
mod candump;
mod capture;
mod file;
mod player;
mod reader;
mod record;
mod timestamp;
mod writer;

pub use candump::parse_frame;
pub use record::Record;
use record::{Line, ParseResult};

pub use capture::Capture;
pub use file::ExistingLog;
pub(super) use file::LogFile;
pub(super) use player::Player;
pub use reader::{LogReader, MissingFrames};
pub use timestamp::Timestamp;
pub(super) use writer::{LogSink, LogWriter};
