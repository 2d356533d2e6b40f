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

use std::path::Path;

use hardloop_core::input::{Error, Result};

pub(crate) use self::csv::{CsvWriter, csv_header, write_csv_row};
pub(crate) use export::{ExportFiles, export};
#[cfg(feature = "console")]
pub(crate) use playback::{Playback, PreparedPlayback};
pub use reader::Recording;
pub(crate) use recorder::{PreparedRecorder, Recorder, prepare};
pub use replay::{Difference, Replay, ReplayOutcome};
pub(crate) use segments::{Destination, Rotation};

/// Refuses to write to a file that is a recording.
pub(crate) fn refuse_if_recording(path: &Path) -> Result<()> {
    if !path.is_file() || mcap::Reader::open(path, Vec::new()).is_err() {
        return Ok(());
    }
    let name = path.display();
    Err(Error::new(format!(
        "`{name}` is a recording, which is never overwritten unasked"
    ))
    .with_help("choose another name, or delete it first"))
}
