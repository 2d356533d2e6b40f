//! Choosing the file that a bus's log goes to.

use std::path::Path;

use hardloop_core::{
    input::Result,
    output_file::{LockedFile, refuse_source_file},
};

/// What becomes of a log that is there already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExistingLog {
    /// It is kept, and a numbered file is written beside it. One that is being written is an error.
    Keep,
    /// The same, but one that is being written is kept too, as when a suite's tests share a name.
    KeepEvenIfInUse,
    /// It is replaced. One that is being written is an error.
    Replace,
}

/// The file of a log, which no other run can take while this lasts. If it is dropped while it
/// is new and empty, as when the run is refused, it is removed.
pub(crate) struct LogFile {
    locked: LockedFile,
    /// The earlier log stays locked, so that a second run with the same name is refused.
    _kept: Option<LockedFile>,
}

impl LogFile {
    pub fn take(path: &Path, existing: ExistingLog) -> Result<Self> {
        refuse_source_file(path)?;
        let named = match existing {
            // A write-protected capture cannot be opened for writing, and no run is writing it.
            _ if existing != ExistingLog::Replace && is_protected(path) => None,
            ExistingLog::KeepEvenIfInUse => LockedFile::try_open(path)?,
            ExistingLog::Keep | ExistingLog::Replace => Some(LockedFile::open(path)?),
        };
        Ok(match named {
            Some(locked) if existing == ExistingLog::Replace || !locked.has_data() => Self {
                locked,
                _kept: None,
            },
            kept => Self {
                locked: LockedFile::create_numbered(path)?,
                _kept: kept,
            },
        })
    }

    pub fn path(&self) -> &Path {
        self.locked.path()
    }

    /// Releases the file after a run, and keeps it even if it is empty.
    pub fn close(mut self) {
        self.locked.keep();
    }
}

fn is_protected(path: &Path) -> bool {
    (path.metadata()).is_ok_and(|file| file.is_file() && file.permissions().readonly())
}
