//! Choosing the file that a bus's log goes to.

use std::path::Path;

use hardloop_core::{
    input::Result,
    output::{Claim, spare_source},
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
    claim: Claim,
    /// The earlier log stays locked, so that a second run with the same name is refused.
    _kept: Option<Claim>,
}

impl LogFile {
    pub fn take(path: &Path, existing: ExistingLog) -> Result<Self> {
        spare_source(path)?;
        let named = match existing {
            // A write-protected capture cannot be opened for writing, and no run is writing it.
            _ if existing != ExistingLog::Replace && is_protected(path) => None,
            ExistingLog::KeepEvenIfInUse => Claim::try_take(path)?,
            ExistingLog::Keep | ExistingLog::Replace => Some(Claim::take(path)?),
        };
        Ok(match named {
            Some(claim) if existing == ExistingLog::Replace || !claim.holds_data() => {
                Self { claim, _kept: None }
            }
            kept => Self {
                claim: Claim::take_numbered(path)?,
                _kept: kept,
            },
        })
    }

    pub fn path(&self) -> &Path {
        self.claim.path()
    }

    /// Lets it go after a run, which has written it even if there was no frame.
    pub fn close(mut self) {
        self.claim.keep();
    }
}

fn is_protected(path: &Path) -> bool {
    (path.metadata()).is_ok_and(|file| file.is_file() && file.permissions().readonly())
}
