//! The files of an FMU, in an archive or a folder. None can lie outside it, or be too large.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufReader, Read, Seek, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use sha2::{Digest, Sha256};
use zip::ZipArchive;

use hardloop_core::input::{Error, Loader, Origin, Result, Source};

const MAX_FILES: usize = 65_535;
const MAX_BYTES: u64 = 4 << 30;
/// Anything may expand to `UNCHECKED_EXPANSION_BYTES`, and beyond that by this factor. Code expands by about 5.
const MAX_EXPANSION: u64 = 100;
const UNCHECKED_EXPANSION_BYTES: u64 = 256 << 20;
const MAX_XML_BYTES: u64 = 128 << 20;

pub(super) trait Bytes: Read + Seek {}
impl<T: Read + Seek> Bytes for T {}

enum Storage {
    Archive(Box<ZipArchive<Box<dyn Bytes>>>),
    Folder(PathBuf),
}

#[derive(Clone, Copy)]
struct ArchiveEntry {
    /// Its place in the archive.
    index: usize,
    size: u64,
    is_executable: bool,
}

pub(super) struct Package {
    /// What errors call it.
    pub(super) name: String,
    /// The SHA-256 of the archive, or of a folder's names and files, in hexadecimal.
    pub(super) digest: String,
    store: Storage,
    members: BTreeMap<String, ArchiveEntry>,
}

impl Package {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let kind = fs::metadata(path).map_err(|cause| Loader::new().unreadable(path, &cause))?;
        if kind.is_dir() {
            return Self::of_folder(name, path);
        }
        if !kind.is_file() {
            return Err(Error::new(format!(
                "`{name}` is neither a file nor a folder"
            )));
        }
        let file = File::open(path).map_err(|cause| Loader::new().unreadable(path, &cause))?;
        Self::of_archive(name, Box::new(BufReader::new(file)), kind.len())
    }

    pub(super) fn of_archive(name: String, mut bytes: Box<dyn Bytes>, size: u64) -> Result<Self> {
        let refuse = |cause: String| Error::new(format!("`{name}` {cause}"));
        if size > MAX_BYTES {
            return Err(refuse(format!("is over {} GiB", MAX_BYTES >> 30)));
        }
        let mut hash = Hash::default();
        io::copy(&mut bytes, &mut hash)
            .map_err(|cause| refuse(format!("cannot be read: {cause}")))?;
        let damaged = |cause| refuse(format!("is not an FMU, which is a ZIP archive: {cause}"));
        let mut archive = ZipArchive::new(bytes).map_err(damaged)?;
        if archive.len() > MAX_FILES {
            return Err(refuse(format!("holds over {MAX_FILES} files")));
        }
        let most = MAX_BYTES.min(UNCHECKED_EXPANSION_BYTES.max(size * MAX_EXPANSION));
        let (mut members, mut total) = (BTreeMap::new(), 0_u64);
        for index in 0..archive.len() {
            let file = archive.by_index_raw(index).map_err(damaged)?;
            let written = String::from_utf8_lossy(file.name_raw());
            let inner = inner_path(&written).ok_or_else(|| {
                refuse(format!("holds a path that leads outside it: `{written}`"))
            })?;
            if file.is_symlink() {
                return Err(refuse(format!("holds a symbolic link: `{written}`"))
                    .with_help("pack the file itself in its place"));
            }
            total = total.saturating_add(file.size());
            if total > most {
                return Err(refuse(format!("would expand to over {} MiB", most >> 20)));
            }
            if !written.ends_with(['/', '\\']) && !inner.is_empty() {
                let is_executable = file.unix_mode().is_some_and(|mode| mode & 0o100 != 0);
                let size = file.size();
                members.insert(
                    inner,
                    ArchiveEntry {
                        index,
                        size,
                        is_executable,
                    },
                );
            }
        }
        let (digest, store) = (hash.finish(), Storage::Archive(Box::new(archive)));
        Self {
            name,
            digest,
            store,
            members,
        }
        .checked()
    }

    fn of_folder(name: String, root: &Path) -> Result<Self> {
        let mut package = Self {
            name,
            digest: String::new(),
            store: Storage::Folder(root.to_owned()),
            members: BTreeMap::new(),
        };
        if !root.join("modelDescription.xml").exists() {
            return package.checked();
        }
        let (mut pending, mut count, mut total) = (vec![String::new()], 0, 0_u64);
        while let Some(inner) = pending.pop() {
            let path = root.join(&inner);
            let failure = |cause| Loader::new().unreadable(&path, &cause);
            let kind = fs::metadata(&path).map_err(failure)?;
            if kind.is_dir() {
                for entry in fs::read_dir(&path).map_err(failure)? {
                    let child = Path::new(&inner).join(entry.map_err(failure)?.file_name());
                    pending.push(child.to_string_lossy().into_owned());
                    count += 1;
                }
            } else if kind.is_file() {
                let (size, is_executable) = (kind.len(), kind.mode() & 0o100 != 0);
                package.members.insert(
                    inner,
                    ArchiveEntry {
                        index: 0,
                        size,
                        is_executable,
                    },
                );
                total = total.saturating_add(size);
            }
            if count > MAX_FILES || total > MAX_BYTES {
                let limits = format!("{MAX_FILES} files or {} GiB", MAX_BYTES >> 30);
                return Err(Error::new(format!(
                    "`{}` holds over {limits}",
                    package.name
                )));
            }
        }
        let mut hash = Hash::default();
        for (inner, member) in package.members.clone() {
            hash.0.update(format!("{inner}\0{}\0", member.size));
            package.copy(&inner, u64::MAX, &mut hash)?;
        }
        package.digest = hash.finish();
        Ok(package)
    }

    fn checked(self) -> Result<Self> {
        if self.has("modelDescription.xml") {
            return Ok(self);
        }
        let message = format!(
            "`{}` is not an FMU: it has no `modelDescription.xml`",
            self.name
        );
        let deeper = self
            .files()
            .find(|inner| inner.ends_with("/modelDescription.xml"));
        Err(match deeper {
            Some(inner) => Error::new(message).with_help(format!(
                "it has `{inner}`; pack what is in that folder, and not the folder"
            )),
            None => Error::new(message),
        })
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &str> {
        self.members.keys().map(String::as_str)
    }

    pub(super) fn has(&self, inner: &str) -> bool {
        self.members.contains_key(inner)
    }

    /// The first bytes of a file.
    pub(super) fn head(&mut self, inner: &str, most: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.copy(inner, most, &mut bytes)?;
        Ok(bytes)
    }

    pub(super) fn text(&mut self, inner: &str) -> Result<Arc<Source>> {
        let name = format!("{}/{inner}", self.name);
        if self
            .members
            .get(inner)
            .is_some_and(|it| it.size > MAX_XML_BYTES)
        {
            return Err(Error::new(format!(
                "`{name}` is over {} MiB",
                MAX_XML_BYTES >> 20
            )));
        }
        let origin = Origin::File(name.clone().into());
        Source::decode(name, origin, &self.head(inner, u64::MAX)?)
    }

    /// Writes the files that `is_wanted` under the folder `to`.
    pub(super) fn unpack(
        &mut self,
        to: &Path,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<PathBuf>> {
        let mut written = Vec::new();
        for (inner, member) in self.members.clone() {
            if is_wanted(&inner) {
                let path = to.join(&inner);
                let failure = |cause| Error::unwritable(&path, &cause);
                fs::create_dir_all(path.parent().unwrap_or(to)).map_err(failure)?;
                let mode = if member.is_executable { 0o755 } else { 0o644 };
                let file = File::options()
                    .write(true)
                    .create_new(true)
                    .mode(mode)
                    .open(&path);
                self.copy(&inner, u64::MAX, &mut file.map_err(failure)?)?;
                written.push(path);
            }
        }
        Ok(written)
    }

    fn copy(&mut self, inner: &str, most: u64, to: &mut impl Write) -> Result<()> {
        let mut attempt = || {
            let member = self.members.get(inner).ok_or(io::ErrorKind::NotFound)?;
            let from: Box<dyn Read> = match &mut self.store {
                Storage::Archive(archive) => Box::new(archive.by_index(member.index)?),
                Storage::Folder(root) => Box::new(File::open(root.join(inner))?),
            };
            // One byte more shows whether the size that the limits were checked with is true.
            let copied = io::copy(&mut from.take(most.min(member.size + 1)), to)?;
            if copied != most.min(member.size) {
                return Err(io::Error::other(
                    "it is not of the size that is stated for it",
                ));
            }
            Ok(())
        };
        attempt().map_err(|cause| {
            Error::new(format!(
                "cannot unpack `{inner}` of `{}`: {cause}",
                self.name
            ))
        })
    }
}

/// A relative path in its plain form, or `None` if it could lead outside its folder.
/// Tools on Windows write backslashes.
pub(super) fn inner_path(written: &str) -> Option<String> {
    let is_absolute = written.starts_with(['/', '\\']) || written.get(1..2) == Some(":");
    let parts = written.split(['/', '\\']);
    let parts: Vec<&str> = parts.filter(|part| !matches!(*part, "" | ".")).collect();
    (!is_absolute && !parts.contains(&"..") && !written.contains('\0')).then(|| parts.join("/"))
}

pub(super) fn digest_of(text: &str) -> String {
    Hash(Sha256::new_with_prefix(text)).finish()
}

#[derive(Default)]
struct Hash(Sha256);

impl Hash {
    fn finish(self) -> String {
        self.0
            .finalize()
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect()
    }
}

impl Write for Hash {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
