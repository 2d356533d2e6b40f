//! Finding and reading files.

use std::{
    any::Any,
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use encoding_rs::Encoding;

use super::{Error, Node, Origin, Place, Result, Scope, Source, encoding, nearest};

/// The prefix of the name of a built-in file.
const BUILT_IN_PREFIX: &str = "builtin:";

/// Larger than any real rig, model or DBC file, and small enough to refuse a device at once.
const MAX_FILE_BYTES: u64 = 64 << 20;

/// Reads files, caches each one, and collects the warnings of whoever parses them.
///
/// A file is read once, so a clone of a loader rebuilds a rig from the same texts.
#[derive(Clone, Debug, Default)]
pub struct Loader {
    pub(super) files: Vec<Arc<Source>>,
    warnings: Vec<Error>,
    /// The message, the file and the offset of each warning.
    warned: HashSet<(String, Option<(String, usize)>)>,
    pub(super) is_replay: bool,
    pub(super) emulates_v0_1: bool,
    /// The paths at which [`exists`](Self::exists) found nothing.
    absent: HashSet<PathBuf>,
    /// The encodings that the user has named.
    encodings: HashMap<PathBuf, &'static Encoding>,
    pub(super) trusted: Vec<PathBuf>,
    /// The name and text of each file that `builtin:NAME` can name.
    built_in: &'static [(&'static str, &'static str)],
    resources: Vec<Arc<dyn Any + Send + Sync>>,
}

impl Loader {
    /// A loader that has read nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives it the name and text of each file that `builtin:NAME` can name.
    #[must_use]
    pub fn with_built_in(self, built_in: &'static [(&'static str, &'static str)]) -> Self {
        Self { built_in, ..self }
    }

    /// Offers something that sections may share, such as the FPGA, in place of any of its type.
    pub fn provide<T: Any + Send + Sync>(&mut self, resource: T) {
        self.resources.retain(|known| !known.is::<T>());
        self.resources.push(Arc::new(resource));
    }

    /// What was given to [`provide`](Self::provide) with this type.
    pub fn resource<T: Any>(&self) -> Option<&T> {
        self.resources.iter().find_map(|known| known.downcast_ref())
    }

    /// Whether the rig is being loaded from a recording, so that no file must be touched.
    pub fn is_replay(&self) -> bool {
        self.is_replay
    }

    /// Whether the rig comes from a recording of release 0.1. It must load, and compute what it
    /// computed then, even where such a rig is refused or read differently today.
    pub fn emulates_v0_1(&self) -> bool {
        self.emulates_v0_1
    }

    /// The file at `path`, if it has been read.
    pub(super) fn cached(&self, path: &Path) -> Option<&Arc<Source>> {
        let origin = Origin::File(path.to_owned());
        self.files.iter().find(|file| *file.origin() == origin)
    }

    /// Whether there is a file at `path`, or a broken link. The answer is cached, so a rig
    /// that is built again is made of the same files.
    pub fn exists(&mut self, path: &Path) -> bool {
        if self.cached(path).is_some() {
            return true;
        }
        let may_exist = !self.is_replay && !self.absent.contains(path);
        let exists = may_exist && path.symlink_metadata().is_ok() && !path.is_dir();
        if !exists {
            self.absent.insert(path.to_owned());
        }
        exists
    }

    /// Has the file at `path` read in the encoding that a label such as `gbk` names.
    pub fn set_encoding(&mut self, path: &Path, label: &str) -> Result<()> {
        let encoding = encoding::from_label(label)?;
        let is_new = self.encodings.insert(path.to_owned(), encoding) != Some(encoding);
        if is_new && !self.is_replay && self.cached(path).is_some_and(|it| !it.text().is_ascii()) {
            let text = format!("`{}` has been read without this encoding", path.display());
            return Err(Error::new(text).with_help("give the same one wherever the file is named"));
        }
        Ok(())
    }

    /// Reads the file at `path`, or the built-in one that `builtin:NAME` names.
    pub fn read(&mut self, path: &Path) -> Result<Arc<Source>> {
        if let Some(name) = path.to_str().and_then(built_in_name) {
            return self.require_built_in(name);
        }
        let origin = Origin::File(path.to_owned());
        if let Some(known) = self.cached(path) {
            return Ok(Arc::clone(known));
        }
        if self.is_replay {
            return Err(Error::new(format!(
                "the recording does not hold `{}`",
                path.display()
            )));
        }
        let bytes = File::open(path).and_then(read_bounded);
        let bytes = bytes.map_err(|cause| self.unreadable(path, &cause))?;
        let encoding = self.encodings.get(path).copied();
        let source = Source::decode_as(path.display().to_string(), origin, &bytes, encoding)?;
        self.files.push(Arc::clone(&source));
        Ok(source)
    }

    /// The embedded file of this name.
    pub fn built_in(&mut self, name: &str) -> Option<Arc<Source>> {
        if let Some(known) = self.cached_built_in(name) {
            return Some(known);
        }
        let (_, text) = self.built_in.iter().find(|(known, _)| *known == name)?;
        let source = Source::new(name, Origin::BuiltIn, text);
        self.files.push(Arc::clone(&source));
        Some(source)
    }

    fn cached_built_in(&self, name: &str) -> Option<Arc<Source>> {
        let is_it = |file: &&Arc<Source>| *file.origin() == Origin::BuiltIn && file.name() == name;
        self.files.iter().find(is_it).cloned()
    }

    /// The embedded file of this name, which for a rig needs no `.toml`.
    fn require_built_in(&mut self, name: &str) -> Result<Arc<Source>> {
        let found = self.built_in(name);
        let found = found.or_else(|| self.built_in(&format!("{name}.toml")));
        found.ok_or_else(|| {
            let files = self.built_in.iter().map(|&(file, _)| file);
            Error::new(format!("nothing built in is called `{name}`")).suggesting(name, files)
        })
    }

    /// Reads the file that is named at `place`: the one beside the file that names it, or the
    /// built-in one that `builtin:NAME` names. Built-in files share one folder.
    pub fn read_referenced(&mut self, name: &str, place: &Place) -> Result<Arc<Source>> {
        if let Some(name) = built_in_name(name) {
            return (self.require_built_in(name)).map_err(|error| error.or_at(place));
        }
        if *place.source().origin() == Origin::BuiltIn
            && let Some(source) = self.built_in(name)
        {
            return Ok(source);
        }
        self.read(&Self::path_of(name, place)).or_else(|cause| {
            // Release 0.1 fell back on the built-in file of that name.
            let recorded = self.cached_built_in(name).filter(|_| self.emulates_v0_1);
            recorded.ok_or_else(|| cause.or_at(place))
        })
    }

    /// As [`read_referenced`](Self::read_referenced), for the values of the key that names a file
    /// and of the `encoding` key beside it.
    pub fn read_named(
        &mut self,
        name: &Node,
        encoding: Option<&Node>,
        scope: &Scope,
    ) -> Result<Arc<Source>> {
        let (name, place) = (name.text(scope)?, scope.place_of(name));
        if let Some(label) = encoding {
            let set = self.set_encoding(&Self::path_of(&name, &place), &label.text(scope)?);
            set.map_err(|error| error.or_at(&label.place))?;
        }
        self.read_referenced(&name, &place)
    }

    /// The path that `name` means when it is written at `place`. `\` separates folders too.
    pub fn path_of(name: &str, place: &Place) -> PathBuf {
        let name = name.replace('\\', "/");
        match place.source().origin() {
            Origin::File(file) => file.parent().unwrap_or(Path::new("")).join(name),
            Origin::BuiltIn | Origin::Argument => name.into(),
        }
    }

    /// Notes something that is suspect but harmless. Repeats are dropped.
    pub fn warn(&mut self, warning: Error) {
        let location = |place: &Place| (place.source().name().to_owned(), place.offset());
        let key = (warning.message().to_owned(), warning.place().map(location));
        if self.warned.insert(key) {
            self.warnings.push(warning);
        }
    }

    /// The error for a file that cannot be read, with the likeliest remedy.
    pub fn unreadable(&self, path: &Path, cause: &io::Error) -> Error {
        let error = Error::new(format!("cannot read `{}`: {cause}", path.display()));
        if cause.kind() == io::ErrorKind::IsADirectory {
            return error.with_help("name a file in that folder");
        }
        if cause.kind() != io::ErrorKind::NotFound {
            return error;
        }
        if path.to_string_lossy().contains(char::is_control) {
            return error
                .with_help("in double quotes `\\` starts an escape, so write the path with `/`");
        }
        let folder = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty());
        let entries = fs::read_dir(folder.unwrap_or(Path::new(".")));
        let siblings: Vec<String> = (entries.into_iter().flatten().flatten())
            .map(|entry| entry.file_name().to_string_lossy().into_owned())
            .collect();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let own = nearest(&name, siblings.iter().map(String::as_str));
        let built_in = nearest(&name, self.built_in.iter().map(|&(name, _)| name));
        let question = |near: &str| format!("did you mean `{near}`?");
        let edit = format!("for the built-in file of that name, write `{BUILT_IN_PREFIX}{name}`");
        match (own, built_in) {
            (Some(own), Some(same)) if same == name => {
                error.with_help(format!("did you mean `{own}`? Or, {edit}"))
            }
            (Some(own), _) => error.with_help(question(own)),
            (None, Some(same)) if same == name => error.with_help(edit),
            (None, Some(near)) => error.with_help(question(&format!("{BUILT_IN_PREFIX}{near}"))),
            (None, None) => error,
        }
    }

    /// The warnings so far.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }

    /// Every file read so far.
    pub fn files(&self) -> &[Arc<Source>] {
        &self.files
    }
}

/// All of `input`, unless it is more than a file may hold.
pub fn read_bounded(input: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(io::Error::other(format!("it is over {limit} MiB")));
    }
    Ok(bytes)
}

/// The `NAME` of `builtin:NAME`.
pub fn built_in_name(written: &str) -> Option<&str> {
    written.strip_prefix(BUILT_IN_PREFIX)
}
