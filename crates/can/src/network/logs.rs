//! The files that a network's buses read and write.

use std::path::Path;

use super::Network;
use crate::log::{ExistingLog, LogFile};
use hardloop_core::{
    input::{Error, Loader, Origin, Place, Result},
    output_file::is_same_file,
};

impl Network {
    /// The logs that the buses read and write.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.logs().map(|(path, _)| path).chain(self.captures())
    }

    /// The logs that the buses write, and where each is named.
    pub fn logs(&self) -> impl Iterator<Item = (&Path, &Place)> {
        let logs = self.buses.iter().flat_map(|bus| &bus.settings.log);
        logs.map(|(path, place)| (path.as_path(), place))
    }

    fn captures(&self) -> impl Iterator<Item = &Path> {
        let captures = self.buses.iter().flat_map(|bus| &bus.settings.capture);
        captures.map(|capture| capture.path.as_path())
    }

    /// Takes the file of each log that has none yet. Returns a line for each that is numbered.
    pub fn claim_logs(&mut self, existing: ExistingLog) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for bus in &mut self.buses {
            let (Some((path, place)), None) = (&mut bus.settings.log, &bus.settings.log_file)
            else {
                continue;
            };
            let file = LogFile::take(path, existing).map_err(|error| error.or_at(place))?;
            if file.path() != path {
                notes.push(format!(
                    "`{}` is kept, so the log of bus `{}` is `{}`; `--overwrite` replaces it",
                    path.display(),
                    bus.name,
                    file.path().display()
                ));
                *path = file.path().to_owned();
            }
            bus.settings.log_file = Some(file);
        }
        Ok(notes)
    }

    /// Lets other runs have the logs, which are finished.
    pub(super) fn release_logs(&mut self) {
        let files = self
            .buses
            .iter_mut()
            .map(|bus| bus.settings.log_file.take());
        files.flatten().for_each(LogFile::close);
    }

    /// Refuses a log at the path of a recording.
    pub fn check_recording_path(&self, recording: &Path) -> Result<()> {
        let Some((log, place)) = self.logs().find(|(log, _)| is_same_file(log, recording)) else {
            return Ok(());
        };
        let text = format!("the log and the recording are both `{}`", log.display());
        Err(Error::at(place, text).with_help("give each its own file"))
    }

    /// Refuses a log that is an input of the rig, or another bus's. `loader` has read them all.
    pub fn check_logs(&self, loader: &Loader) -> Result<()> {
        let mut earlier: Vec<(&str, &Path)> = Vec::new();
        for bus in &self.buses {
            let Some((log, place)) = &bus.settings.log else {
                continue;
            };
            let is_log = |path: &Path| is_same_file(log, path);
            let loaded = loader
                .files()
                .iter()
                .filter_map(|source| match source.origin() {
                    Origin::File(path) => Some(path.as_path()),
                    Origin::BuiltIn | Origin::Argument => None,
                });
            if loaded.chain(self.captures()).any(is_log) {
                let log = log.display();
                let text = format!("the log would overwrite `{log}`, which the rig reads");
                return Err(Error::at(place, text));
            }
            if let Some((other, _)) = earlier.iter().find(|(_, path)| is_log(path)) {
                let text = format!("the buses `{other}` and `{}` use one log file", bus.name);
                return Err(Error::at(place, text).with_help("give each its own"));
            }
            earlier.push((&bus.name, log));
        }
        Ok(())
    }
}
