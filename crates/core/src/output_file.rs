//! Opening an output file, so that no data is overwritten by accident and no two runs share it.

use std::{
    ffi::OsStr,
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::MetadataExt,
    path::{self, Path, PathBuf},
};

use crate::input::{Error, Result};

/// The extensions of rigs, models and databases.
const SOURCE_EXTENSIONS: [&str; 6] = ["toml", "dbc", "arxml", "urdf", "fmu", "dml"];

/// A file that is open for writing and not yet truncated. A regular one is locked until this and
/// all clones of its handle are dropped.
#[derive(Debug)]
pub struct LockedFile {
    path: PathBuf,
    file: File,
    is_regular: bool,
    /// It was created here and has not been used, so dropping it removes it.
    is_unused: bool,
}

impl LockedFile {
    /// Opens or creates the file at `path`. It is an error if another run has locked it.
    pub fn open(path: &Path) -> Result<Self> {
        Self::try_open(path)?.ok_or_else(|| {
            Error::new(format!("another run is writing `{}`", path.display()))
                .with_help("give each run its own file")
        })
    }

    /// As [`open`](Self::open), but `None` if another run has locked the file.
    pub fn try_open(path: &Path) -> Result<Option<Self>> {
        let unwritable = |cause| Error::unwritable(path, &cause);
        let is_new = fs::symlink_metadata(path).is_err();
        let mut options = File::options();
        let file = options.write(true).create(true).truncate(false).open(path);
        let file = file.map_err(unwritable)?;
        let opened = file.metadata().map_err(unwritable)?;
        // A run that held it until a moment ago may have removed it.
        let still_exists = || file_id(path) == Some((opened.dev(), opened.ino(), None));
        if opened.is_file() && (is_locked(&file) || !still_exists()) {
            return Ok(None);
        }
        Ok(Some(Self {
            path: path.to_owned(),
            is_regular: opened.is_file(),
            is_unused: is_new && is_empty(&file),
            file,
        }))
    }

    /// Creates the first of `bus.1.log`, `bus.2.log` and so on, for `bus.log`, that does not exist.
    pub fn create_numbered(path: &Path) -> Result<Self> {
        for number in 1..u32::MAX {
            let numbered = match path.extension() {
                Some(extension) => path.with_extension(format!("{number}.{}", extension.display())),
                None => path.with_extension(number.to_string()),
            };
            if fs::symlink_metadata(&numbered).is_err()
                && let Some(locked) = Self::try_open(&numbered)?.filter(|it| !it.has_data())
            {
                return Ok(locked);
            }
        }
        Err(Error::unwritable(path, &io::ErrorKind::StorageFull.into()))
    }

    /// A stream that is open already, such as standard output. Errors call it `path`.
    pub fn from_stream(path: &Path, file: File) -> Self {
        Self {
            path: path.to_owned(),
            file,
            is_regular: false,
            is_unused: false,
        }
    }

    /// The path that it was opened with.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether truncating it would lose data.
    pub fn has_data(&self) -> bool {
        self.is_regular && !is_empty(&self.file)
    }

    /// Keeps the file on drop, even if it is new and empty.
    pub fn keep(&mut self) {
        self.is_unused = false;
    }

    /// Empties the file, and returns a handle for writing.
    pub fn truncate(&mut self) -> io::Result<File> {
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

impl Drop for LockedFile {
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
pub fn is_locked(file: &File) -> bool {
    matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}

/// Whether two paths name one file, which need not exist yet.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    a == b || file_id(a).is_some_and(|a| file_id(b) == Some(a))
}

/// A file's device and inode. One that does not exist yet has its folder's, and its name.
pub fn file_id(path: &Path) -> Option<(u64, u64, Option<&OsStr>)> {
    if let Ok(file) = path.metadata() {
        return Some((file.dev(), file.ino(), None));
    }
    let folder = path::absolute(path).ok()?.parent()?.metadata().ok()?;
    Some((folder.dev(), folder.ino(), path.file_name()))
}

/// Refuses to write to an MCAP file, which is what a recording is.
pub fn refuse_if_recording(path: &Path) -> Result<()> {
    let mut magic = [0; 5];
    let mut read_magic = || io::Read::read_exact(&mut File::open(path)?, &mut magic);
    if !(path.is_file() && read_magic().is_ok() && magic == *b"\x89MCAP") {
        return Ok(());
    }
    let name = path.display();
    Err(Error::new(format!(
        "`{name}` is a recording, which is never overwritten unasked"
    ))
    .with_help("choose another name, or delete it first"))
}

/// Refuses to write to a rig, a model or a database. No output is one, so that is always a mistake.
pub fn refuse_source_file(path: &Path) -> Result<()> {
    let Ok(file) = fs::canonicalize(path) else {
        return Ok(());
    };
    let extension = file.extension().unwrap_or_default();
    let is_source = |source: &&str| extension.eq_ignore_ascii_case(source);
    if !SOURCE_EXTENSIONS.iter().any(is_source) {
        return Ok(());
    }
    Err(Error::new(format!(
        "`{}` is a rig, a model or a database, which is never overwritten",
        path.display()
    ))
    .with_help("choose another name"))
}
