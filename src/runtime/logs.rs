//! The bus logs of a rig, and of those that run in its process.

use std::path::{Path, PathBuf};

use super::Machine;
use hardloop_can::log::ExistingLog;
use hardloop_core::input::Result;

impl Machine {
    /// The captures that its buses play, and the logs that they write.
    pub(crate) fn bus_files(&self) -> Vec<PathBuf> {
        let theirs = self.companions.iter().flat_map(|it| it.machine.bus_files());
        let own = self.network.files().map(Path::to_owned);
        own.chain(theirs).collect()
    }

    /// Takes the file of each log that has none yet. Returns a line for each that is numbered.
    pub(crate) fn claim_logs(&mut self, existing: ExistingLog) -> Result<Vec<String>> {
        let mut notes = self.network.claim_logs(existing)?;
        for companion in &mut self.companions {
            notes.extend(companion.machine.claim_logs(existing)?);
        }
        Ok(notes)
    }
}
