//! Where a recording goes: one file, or segments in a folder under a quota.

use std::{
    fs::{self, File, OpenOptions},
    io,
    os::{fd::AsRawFd, unix::fs::OpenOptionsExt},
    path::{Path, PathBuf},
};

use nix::{
    fcntl::{AT_FDCWD, AtFlags},
    unistd::linkat,
};

use hardloop_core::{
    input::{Error, Result},
    output_file::{LockedFile, is_locked},
    signal::Span,
};

/// A segment ends at this share of the quota, so that deleting one loses little.
const SEGMENTS_PER_QUOTA: u64 = 8;
const SUFFIX: &str = ".mcap";

/// When a segment ends, and how much is kept.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rotation {
    /// How long a segment lasts.
    pub(crate) every: Option<Span>,
    /// The most bytes that this rig's segments may take in the folder. The oldest go first.
    pub(crate) quota: Option<u64>,
}

/// Where a recording goes.
#[derive(Clone, Debug)]
pub(crate) enum Destination {
    /// One file, which must not exist.
    File(PathBuf),
    /// One file, in place of any that is there.
    Replace(PathBuf),
    /// Segments in this folder, named by the rig, the run's start in UTC, and their number.
    Segments(PathBuf, Rotation),
}

/// Creates the files of one run.
pub(super) struct Segments {
    destination: Destination,
    /// What the names of this rig's segments begin with, and those of this run's.
    rig: String,
    run: String,
    pub(super) count: u64,
    /// The newest segment, while it waits for its name.
    unnamed: Option<File>,
}

impl Segments {
    pub(super) fn new(destination: Destination, rig: &str, utc_ns: u64) -> Self {
        let stem = Path::new(rig)
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        // Two rigs in different folders can have one name.
        let path = fs::canonicalize(rig).unwrap_or_else(|_| rig.into());
        let hash = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC)
            .checksum(path.as_os_str().as_encoded_bytes());
        let rig = format!("{stem}-{hash:08x}-");
        // A board with no battery starts at the same time on every boot, so a nonce tells runs apart.
        let nonce = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), utc_ns) as u32;
        let run = format!("{rig}{}-{nonce:08x}-", utc_stamp(utc_ns / 1_000_000_000));
        Self {
            destination,
            rig,
            run,
            count: 0,
            unnamed: None,
        }
    }

    /// Whether a segment of this age and size is complete.
    pub(super) fn is_due(&self, age_ns: u64, bytes: u64) -> bool {
        matches!(self.destination, Destination::Segments(_, Rotation { every, quota })
            if every.is_some_and(|every| age_ns >= every.nanos())
                || quota.is_some_and(|quota| bytes >= quota / SEGMENTS_PER_QUOTA))
    }

    /// Creates the next file, within the quota. A later segment gets its name only from
    /// [`publish`](Self::publish), so that a kill leaves none that lacks its rig or its state.
    pub(super) fn create(&mut self) -> Result<(PathBuf, File)> {
        self.count += 1;
        let mut _replaced = None;
        let path = match &self.destination {
            Destination::File(path) => path.clone(),
            Destination::Replace(path) => {
                _replaced = path.is_file().then(|| LockedFile::open(path)).transpose()?;
                // If this fails, so does making the file.
                _ = fs::remove_file(path);
                path.clone()
            }
            Destination::Segments(folder, _) => {
                folder.join(format!("{}{:06}{SUFFIX}", self.run, self.count))
            }
        };
        let folder = folder_of(&path);
        let created = self.enforce_quota(folder).and_then(|()| {
            // Some file systems, such as FAT, have no files without a name.
            self.unnamed = (self.count > 1)
                .then(|| create_unnamed(folder).ok())
                .flatten();
            let file = match &self.unnamed {
                Some(file) => file.try_clone()?,
                None => File::create_new(&path)?,
            };
            if is_locked(&file) {
                return Err(io::Error::other("another run is writing it"));
            }
            // Without this, a power cut could keep the data and lose the name.
            File::open(folder)?.sync_all().map(|()| file)
        });
        match created {
            Ok(file) => Ok((path, file)),
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Err(Error::new(format!(
                "`{}` exists, and a recording is never overwritten unasked",
                path.display()
            ))
            .with_help("choose another name, or add `--overwrite`")),
            Err(cause) => Err(Error::unwritable(&path, &cause)),
        }
    }

    pub(super) fn is_unnamed(&self) -> bool {
        self.unnamed.is_some()
    }

    /// Gives the newest file its `path`, unless it has that.
    pub(super) fn publish(&mut self, path: &Path) -> io::Result<()> {
        let Some(file) = self.unnamed.take() else {
            return Ok(());
        };
        let own = format!("/proc/self/fd/{}", file.as_raw_fd());
        linkat(
            AT_FDCWD,
            own.as_str(),
            AT_FDCWD,
            path,
            AtFlags::AT_SYMLINK_FOLLOW,
        )?;
        File::open(folder_of(path))?.sync_all()
    }

    /// Deletes this rig's oldest segments, and no other file, until two more fit the quota. A
    /// segment can outgrow its share before the loop has saved the state for the next.
    fn enforce_quota(&self, folder: &Path) -> io::Result<()> {
        let Destination::Segments(_, rotation) = self.destination else {
            return Ok(());
        };
        fs::create_dir_all(folder)?;
        let Some(quota) = rotation.quota else {
            return Ok(());
        };
        let mut segments = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.strip_prefix(&self.rig).is_some_and(is_segment_name) {
                // This run's come last even if the clock has been set back.
                segments.push((name.starts_with(&self.run), name, entry.metadata()?.len()));
            }
        }
        segments.sort();
        let mut total = segments.iter().map(|(.., bytes)| bytes).sum::<u64>()
            + 2 * (quota / SEGMENTS_PER_QUOTA);
        for (_, name, bytes) in segments {
            let path = folder.join(name);
            // Another run of this rig may be writing it.
            if total > quota && !File::open(&path).is_ok_and(|file| is_locked(&file)) {
                fs::remove_file(path)?;
                total -= bytes;
            }
        }
        Ok(())
    }
}

fn folder_of(path: &Path) -> &Path {
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
    folder.unwrap_or(Path::new("."))
}

fn create_unnamed(folder: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options
        .write(true)
        .custom_flags(libc::O_TMPFILE)
        .open(folder)
}

/// Whether `name` is like `20261225T093000Z-1a2b3c4d-000001.mcap`.
fn is_segment_name(name: &str) -> bool {
    let parts: Vec<&str> = name
        .strip_suffix(SUFFIX)
        .unwrap_or_default()
        .split('-')
        .collect();
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
    matches!(parts[..], [stamp, nonce, number] if stamp.len() == 16 && stamp.ends_with('Z')
        && nonce.len() == 8 && is_digits(nonce) && number.len() >= 6 && is_digits(number))
}

fn utc_stamp(seconds: u64) -> String {
    let utc = jiff::Timestamp::from_second(seconds.cast_signed()).unwrap_or_default();
    utc.strftime("%Y%m%dT%H%M%SZ").to_string()
}

#[cfg(test)]
mod tests {
    #[test]
    fn stamps_agree_with_date() {
        assert_eq!(super::utc_stamp(951_868_799), "20000229T235959Z");
        assert_eq!(super::utc_stamp(4_107_542_400), "21000301T000000Z");
    }
}
