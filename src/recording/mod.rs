//! Recording a run, computing it again, and exporting it. See `docs/recordings.md`.

mod csv;
mod export;
mod format;
pub(crate) mod mcap;
mod mdf;
#[cfg(feature = "console")]
mod overview;
#[cfg(feature = "console")]
mod playback;
mod reader;
mod recorder;
mod replay;
mod scribe;
mod segments;

use std::path::Path;

use hardloop_core::input::{Error, Result};

pub use csv::CsvOutcome;
pub(crate) use csv::{CsvWriter, csv_header, write_csv_row};
pub use export::{Exports, export};
#[cfg(feature = "console")]
pub(crate) use playback::{Playback, Player};
pub use reader::Recording;
pub use recorder::{Pending, Recorder, prepare};
pub use replay::{Difference, Replay, Replayed};
pub use segments::{Destination, Rotation};

/// Refuses to write to a file that is a recording.
pub(crate) fn spare_recording(path: &Path) -> Result<()> {
    if !path.is_file() || mcap::Reader::open(path).is_err() {
        return Ok(());
    }
    let name = path.display();
    Err(Error::new(format!(
        "`{name}` is a recording, which is never overwritten unasked"
    ))
    .with_help("choose another name, or delete it first"))
}
