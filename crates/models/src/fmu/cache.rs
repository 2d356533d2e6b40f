//! The folder where FMUs are unpacked and compiled. An entry appears whole, or not at all.

use std::{
    env,
    fs::{self, DirBuilder, File},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
};

use hardloop_core::input::{Error, Result};
use tempfile::TempDir;

const HELP: &str = "set HARDLOOP_CACHE to a folder of your own";

/// The cache, which is made if need be. Code is run from it, so nobody else may write to it.
pub(super) fn root() -> Result<PathBuf> {
    let places = [
        ("HARDLOOP_CACHE", "fmu"),
        // systemd's.
        ("CACHE_DIRECTORY", "fmu"),
        ("XDG_CACHE_HOME", "hardloop/fmu"),
        ("HOME", ".cache/hardloop/fmu"),
    ];
    let found = places.into_iter().find_map(|(variable, below)| {
        let base = env::var_os(variable).filter(|base| !base.is_empty())?;
        Some(Path::new(&base).join(below))
    });
    let path = found
        .ok_or_else(|| Error::new("there is no folder to unpack an FMU in").with_help(HELP))?;
    let failure = |cause| Error::unwritable(&path, &cause).with_help(HELP);
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&path)
        .map_err(failure)?;
    let real = fs::canonicalize(&path).map_err(failure)?;
    let folder = fs::metadata(&real).map_err(failure)?;
    if folder.uid() != nix::unistd::geteuid().as_raw() || folder.mode() & 0o022 != 0 {
        let message = format!(
            "others can write to `{}`, so no FMU is run from it",
            path.display()
        );
        return Err(Error::new(message).with_help(HELP));
    }
    Ok(real)
}

/// Makes the folder `path` unless it exists. `fill` writes into an empty one, and names its files.
pub(super) fn entry(path: &Path, fill: impl FnOnce(&Path) -> Result<Vec<PathBuf>>) -> Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    let draft = temporary_beside(path)?;
    // After a power cut, a file that was not synced would stay empty for good.
    for file in fill(draft.path())? {
        let synced = File::open(&file).and_then(|file| file.sync_all());
        synced.map_err(|cause| Error::unwritable(&file, &cause))?;
    }
    match fs::rename(draft.path(), path) {
        // Otherwise another process was quicker, with the same result.
        Err(cause) if !path.is_dir() => Err(Error::unwritable(path, &cause)),
        _ => Ok(()),
    }
}

/// A new folder beside `path`, which is deleted when it is dropped.
pub(super) fn temporary_beside(path: &Path) -> Result<TempDir> {
    let parent = path.parent().unwrap_or(path);
    TempDir::with_prefix_in("temporary-", parent)
        .map_err(|cause| Error::unwritable(parent, &cause).with_help(HELP))
}
