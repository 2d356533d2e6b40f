//! The kernel's text files under a root. What cannot be read is absent.

use std::{
    fs,
    path::{Path, PathBuf},
};

use hardloop_core::sys::cpu::parse_list;

pub(super) struct SystemFiles {
    root: PathBuf,
}

impl SystemFiles {
    pub fn new(root: &Path) -> Self {
        let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
        Self { root }
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    /// Where a symbolic link leads, relative to the root.
    pub fn resolve(&self, link: impl AsRef<Path>) -> Option<PathBuf> {
        let target = self.path(link).canonicalize().ok()?;
        Some(target.strip_prefix(&self.root).ok()?.to_owned())
    }

    /// A file's text, trimmed.
    pub fn text(&self, path: impl AsRef<Path>) -> Option<String> {
        let bytes = fs::read(self.path(path)).ok()?;
        Some(String::from_utf8_lossy(&bytes).trim().to_owned())
    }

    /// What follows the colon on the first `key: value` line.
    pub fn field(&self, path: &str, key: &str) -> Option<String> {
        self.text(path)?.lines().find_map(|line| {
            let (name, value) = line.split_once(':')?;
            (name.trim() == key).then(|| value.trim().to_owned())
        })
    }

    /// The cores in a list file, in order.
    pub fn cores(&self, path: impl AsRef<Path>) -> Vec<usize> {
        parse_list(&self.text(path).unwrap_or_default())
    }

    /// The names in a folder, sorted.
    pub fn names(&self, folder: impl AsRef<Path>) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> = entries
            .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
            .collect();
        names.sort();
        names
    }

    /// The names in a folder that are numbers, in order: processes or interrupts.
    pub fn numbers(&self, folder: impl AsRef<Path>) -> Vec<u32> {
        let names = self.names(folder);
        let mut numbers: Vec<_> = names.iter().filter_map(|name| name.parse().ok()).collect();
        numbers.sort_unstable();
        numbers
    }
}
