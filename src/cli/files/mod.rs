//! The files that a command writes.
//!
//! Each is opened before a run, so that a bad path fails early. It is truncated only once the run
//! is sure to start, so that a refused run leaves an earlier result intact.

mod own_results;

use std::{
    fmt::Display,
    fs::{self, File},
    io::{self, Write},
    os::fd::AsFd,
    path::{Path, PathBuf},
    sync::Arc,
};

use hardloop_core::output_file::refuse_if_recording;
use hardloop_core::{
    input::{Error, Origin, Result, Source},
    output_file::{LockedFile, is_same_file, refuse_source_file},
};

use own_results::is_own_result;

/// Opens output files. Refuses one that is an input, another output, or another program's file.
pub(super) struct OutputOpener {
    /// Files that this command reads or writes, which may not exist yet.
    reserved: Vec<PathBuf>,
    overwrite: bool,
    stdout_is_taken: bool,
}

impl OutputOpener {
    /// With `overwrite`, the user has asked to replace files that are not our own results.
    pub(super) fn new(inputs: &[Arc<Source>], overwrite: bool) -> Self {
        let reserved = inputs.iter().filter_map(|input| match input.origin() {
            Origin::File(path) => Some(path.clone()),
            _ => None,
        });
        Self {
            reserved: reserved.collect(),
            overwrite,
            stdout_is_taken: false,
        }
    }

    pub(super) fn reserve<'a>(&mut self, paths: impl Iterator<Item = &'a Path>) {
        self.reserved.extend(paths.map(Path::to_owned));
    }

    pub(super) fn open(&mut self, path: Option<&Path>) -> Result<Option<OutputFile>> {
        let Some(path) = path else {
            return Ok(None);
        };
        let name = path.display();
        let in_use = || {
            Error::new(format!(
                "`{name}` is already an input or an output of this run"
            ))
            .with_help("choose another name")
        };
        if path == "-" || path == "/dev/stdout" {
            if std::mem::replace(&mut self.stdout_is_taken, true) {
                return Err(in_use());
            }
            let copy = io::stdout().as_fd().try_clone_to_owned();
            let copy = copy.map_err(|cause| Error::unwritable(path, &cause))?;
            return Ok(Some(OutputFile(LockedFile::from_stream(path, copy.into()))));
        }
        let is_device = fs::metadata(path).is_ok_and(|file| !file.is_file());
        if !is_device && self.reserved.iter().any(|other| is_same_file(path, other)) {
            return Err(in_use());
        }
        let locked = LockedFile::open(path)?;
        if locked.has_data() && !is_own_result(path) {
            refuse_if_recording(path)?;
            refuse_source_file(path)?;
            if !self.overwrite {
                return Err(Error::new(format!(
                    "`{name}` exists, and only hardloop's own CSV files and reports are replaced unasked"
                ))
                .with_help("choose another name, or add `--overwrite`"));
            }
        }
        self.reserved.push(path.to_owned());
        Ok(Some(OutputFile(locked)))
    }

    /// Prints whole lines for the user: to standard error, if standard output is one of the files.
    pub(super) fn print(&self, lines: impl Display) -> Result<()> {
        if !self.stdout_is_taken {
            return super::print(lines);
        }
        super::print_stderr(lines.to_string().trim_end());
        Ok(())
    }
}

/// An output that is open and still untouched.
pub(super) struct OutputFile(LockedFile);

impl OutputFile {
    /// Empties the file, and gives it for writing.
    pub(super) fn begin(&mut self) -> Result<File> {
        (self.0.truncate()).map_err(|cause| Error::unwritable(self.0.path(), &cause))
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
