//! The rigs at the other ends of a machine's links, where they are to run in this process.

use std::path::{Path, PathBuf};

use super::Machine;
use crate::runtime::settings::Settings;
use hardloop_can::log::ExistingLog;
use hardloop_core::input::Result;

/// A rig at the other end of a link, which is to run in this process.
pub(crate) struct LocalPeer {
    pub(crate) link: String,
    pub(crate) machine: Machine,
    pub(crate) settings: Settings,
}

impl Machine {
    /// Whether an `Io` of its own, or of a local peer, follows the wall clock.
    pub(crate) fn needs_real_time(&self) -> bool {
        self.io.needs_real_time()
            || self
                .local_peers
                .iter()
                .any(|it| it.machine.needs_real_time())
    }

    /// What its `Io`s and those of its local peers cannot share.
    pub(crate) fn exclusive_resources(&self) -> Vec<String> {
        let theirs = self
            .local_peers
            .iter()
            .flat_map(|it| it.machine.exclusive_resources());
        theirs.chain(self.io.exclusive_resources()).collect()
    }

    /// The captures that its buses and those of its local peers play, and the logs that they write.
    pub(crate) fn bus_files(&self) -> Vec<PathBuf> {
        let theirs = self
            .local_peers
            .iter()
            .flat_map(|it| it.machine.bus_files());
        let own = self.network().files().map(Path::to_owned);
        own.chain(theirs).collect()
    }

    /// Takes the file of each log that has none yet. Returns a line for each that is numbered.
    pub(crate) fn claim_logs(&mut self, existing: ExistingLog) -> Result<Vec<String>> {
        let mut notes = self.network_mut().claim_logs(existing)?;
        for local_peer in &mut self.local_peers {
            notes.extend(local_peer.machine.claim_logs(existing)?);
        }
        Ok(notes)
    }
}
