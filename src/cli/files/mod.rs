//! The files that a command writes.
//!
//! Each is opened before a run, so that a bad path costs no run, and emptied only once the run
//! is sure to start, so that a refused run costs no earlier result.

mod own_results;

use std::{
    fmt::Display,
    fs::{self, File},
    io::{self, Write},
    os::fd::AsFd,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::recording::spare_recording;
use hardloop_core::{
    input::{Error, Origin, Result, Source},
    output::{Claim, is_same_file, spare_source},
};

use own_results::is_own_result;

/// Opens outputs, and keeps them from being an input, each other or somebody's data.
pub(super) struct Opener {
    /// Files that this command reads or writes, which may not exist yet.
    taken: Vec<PathBuf>,
    overwrites: bool,
    has_given_standard_output: bool,
}

impl Opener {
    /// With `overwrites`, the user has asked to replace files that are not our own results.
    pub(super) fn new(inputs: &[Arc<Source>], overwrites: bool) -> Self {
        let taken = inputs.iter().filter_map(|input| match input.origin() {
            Origin::File(path) => Some(path.clone()),
            _ => None,
        });
        Self {
            taken: taken.collect(),
            overwrites,
            has_given_standard_output: false,
        }
    }

    pub(super) fn reserve<'a>(&mut self, paths: impl Iterator<Item = &'a Path>) {
        self.taken.extend(paths.map(Path::to_owned));
    }

    pub(super) fn open(&mut self, path: Option<&Path>) -> Result<Option<OutputFile>> {
        let Some(path) = path else {
            return Ok(None);
        };
        let name = path.display();
        let taken = || {
            Error::new(format!(
                "`{name}` is already an input or an output of this run"
            ))
            .with_help("choose another name")
        };
        if path == "-" || path == "/dev/stdout" {
            if std::mem::replace(&mut self.has_given_standard_output, true) {
                return Err(taken());
            }
            let copy = io::stdout().as_fd().try_clone_to_owned();
            let copy = copy.map_err(|cause| Error::unwritable(path, &cause))?;
            return Ok(Some(OutputFile(Claim::of_stream(path, copy.into()))));
        }
        let is_device = fs::metadata(path).is_ok_and(|file| !file.is_file());
        if !is_device && self.taken.iter().any(|other| is_same_file(path, other)) {
            return Err(taken());
        }
        let claim = Claim::take(path)?;
        if claim.holds_data() && !is_own_result(path) {
            spare_recording(path)?;
            spare_source(path)?;
            if !self.overwrites {
                return Err(Error::new(format!(
                    "`{name}` exists, and only hardloop's own CSV files and reports are replaced unasked"
                ))
                .with_help("choose another name, or add `--overwrite`"));
            }
        }
        self.taken.push(path.to_owned());
        Ok(Some(OutputFile(claim)))
    }

    /// Prints whole lines for the user: to standard error, if standard output is one of the files.
    pub(super) fn print(&self, lines: impl Display) -> Result<()> {
        if !self.has_given_standard_output {
            return super::print(lines);
        }
        super::tell(lines.to_string().trim_end());
        Ok(())
    }
}

/// An output that is open and still untouched.
pub(super) struct OutputFile(Claim);

impl OutputFile {
    /// Empties the file, and gives it for writing.
    pub(super) fn begin(&mut self) -> Result<File> {
        (self.0.begin()).map_err(|cause| Error::unwritable(self.0.path(), &cause))
    }

    /// Makes `bytes` the whole file.
    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let written = self.begin()?.write_all(bytes).and_then(|()| self.0.sync());
        written.map_err(|cause| Error::unwritable(self.0.path(), &cause))
    }
}

/// [`OutputFile::begin`], for a file that may not have been asked for.
pub(super) fn begin(file: Option<OutputFile>) -> Result<Option<File>> {
    file.map(|mut file| file.begin()).transpose()
}
