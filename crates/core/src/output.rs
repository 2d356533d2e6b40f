//! Taking a file to write it, so that nothing is lost and no other run writes it too.

use std::{
    ffi::OsStr,
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::MetadataExt,
    path::{self, Path, PathBuf},
};

use crate::input::{Error, Result};

/// The endings of rigs, models and databases.
const SOURCE_ENDINGS: [&str; 6] = ["toml", "dbc", "arxml", "urdf", "fmu", "dml"];

/// A file that is open for writing and still as it was. A regular one is locked until this and
/// all clones of its handle are dropped.
#[derive(Debug)]
pub struct Claim {
    path: PathBuf,
    file: File,
    is_regular: bool,
    /// We made it and have not used it, so dropping it removes it.
    is_unused: bool,
}

impl Claim {
    /// Takes the file at `path`, or makes it. It is an error if another run has it.
    pub fn take(path: &Path) -> Result<Self> {
        Self::try_take(path)?.ok_or_else(|| {
            Error::new(format!("another run is writing `{}`", path.display()))
                .with_help("give each run its own file")
        })
    }

    /// `None` if another run has the file.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        let unwritable = |cause| Error::unwritable(path, &cause);
        let is_new = fs::symlink_metadata(path).is_err();
        let mut options = File::options();
        let file = options.write(true).create(true).truncate(false).open(path);
        let file = file.map_err(unwritable)?;
        let opened = file.metadata().map_err(unwritable)?;
        // A run that held it until a moment ago may have removed it.
        let is_there = || identity(path) == Some((opened.dev(), opened.ino(), None));
        if opened.is_file() && (is_held(&file) || !is_there()) {
            return Ok(None);
        }
        Ok(Some(Self {
            path: path.to_owned(),
            is_regular: opened.is_file(),
            is_unused: is_new && is_empty(&file),
            file,
        }))
    }

    /// Takes the first of `bus.1.log`, `bus.2.log` and so on, for `bus.log`, that does not exist.
    pub fn take_numbered(path: &Path) -> Result<Self> {
        for number in 1..u32::MAX {
            let numbered = match path.extension() {
                Some(ending) => path.with_extension(format!("{number}.{}", ending.display())),
                None => path.with_extension(number.to_string()),
            };
            if fs::symlink_metadata(&numbered).is_err()
                && let Some(claim) = Self::try_take(&numbered)?.filter(|it| !it.holds_data())
            {
                return Ok(claim);
            }
        }
        Err(Error::unwritable(path, &io::ErrorKind::StorageFull.into()))
    }

    /// A stream that is open already, such as standard output. Errors call it `path`.
    pub fn of_stream(path: &Path, file: File) -> Self {
        Self {
            path: path.to_owned(),
            file,
            is_regular: false,
            is_unused: false,
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether to begin it would lose anything.
    pub fn holds_data(&self) -> bool {
        self.is_regular && !is_empty(&self.file)
    }

    /// Lets the file stay, though it may be new and empty.
    pub fn keep(&mut self) {
        self.is_unused = false;
    }

    /// Empties the file, and gives it for writing.
    pub fn begin(&mut self) -> io::Result<File> {
        self.keep();
        if self.is_regular {
            self.file.set_len(0)?;
        }
        self.file.try_clone()
    }

    /// Waits until a regular file is on its disk.
    pub fn sync(&self) -> io::Result<()> {
        match self.is_regular {
            true => self.file.sync_data(),
            false => Ok(()),
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.is_unused && is_empty(&self.file) {
            _ = fs::remove_file(&self.path);
        }
    }
}

fn is_empty(file: &File) -> bool {
    file.metadata().is_ok_and(|file| file.len() == 0)
}

/// Whether another run has locked `file`. If none has, this handle locks it, where the file
/// system has locks.
pub fn is_held(file: &File) -> bool {
    matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}

pub fn is_same_file(a: &Path, b: &Path) -> bool {
    a == b || identity(a).is_some_and(|a| identity(b) == Some(a))
}

/// A file's device and inode. One that does not exist yet has its folder's, and its name.
pub fn identity(path: &Path) -> Option<(u64, u64, Option<&OsStr>)> {
    if let Ok(file) = path.metadata() {
        return Some((file.dev(), file.ino(), None));
    }
    let folder = path::absolute(path).ok()?.parent()?.metadata().ok()?;
    Some((folder.dev(), folder.ino(), path.file_name()))
}

/// Refuses to write to a rig, a model or a database. No output is one, so that is always a slip.
pub fn spare_source(path: &Path) -> Result<()> {
    let Ok(file) = fs::canonicalize(path) else {
        return Ok(());
    };
    let ending = file.extension().unwrap_or_default();
    let is_source = |source: &&str| ending.eq_ignore_ascii_case(source);
    if !SOURCE_ENDINGS.iter().any(is_source) {
        return Ok(());
    }
    Err(Error::new(format!(
        "`{}` is a rig, a model or a database, which is never overwritten",
        path.display()
    ))
    .with_help("choose another name"))
}
