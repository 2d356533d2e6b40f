//! Recording a run, computing it again, and exporting it. See `docs/recordings.md`.

mod export;
mod format;
#[cfg(feature = "console")]
mod overview;
#[cfg(feature = "console")]
mod playback;
mod reader;
mod recorder;
mod replay;
mod scribe;
mod segments;

pub use export::{Exports, export};
#[cfg(feature = "console")]
pub(crate) use playback::{Playback, Player};
pub use reader::Recording;
pub use recorder::{Pending, Recorder, prepare};
pub use replay::{Difference, Replay, Replayed};
pub use segments::{Destination, Rotation};
