//! Recording, replaying and exporting a run. See `docs/recordings.md`.

mod csv;
mod encoder;
mod export;
mod format;
mod mcap;
mod mdf;
mod merge;
#[cfg(feature = "console")]
mod overview;
#[cfg(feature = "console")]
mod playback;
mod reader;
mod recorder;
mod replay;
mod segments;

pub(crate) use self::csv::{CsvWriter, csv_header, write_csv_row};
pub(crate) use export::{ExportFiles, export};
#[cfg(feature = "console")]
pub(crate) use playback::{Playback, PreparedPlayback};
pub use reader::Recording;
pub(crate) use recorder::{PreparedRecorder, Recorder, prepare};
pub use replay::{Difference, Replay, ReplayOutcome};
pub(crate) use segments::{Destination, Rotation};
