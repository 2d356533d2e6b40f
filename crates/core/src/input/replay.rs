//! Loading a rig from the files that a recording holds.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Loader, Origin, Scope, Source};

/// A loader that has these files, and reads no others.
pub fn loader(files: Vec<Arc<Source>>) -> Loader {
    let mut loader = Loader::new();
    (loader.files, loader.is_replay) = (files, true);
    loader
}

/// Makes the files mean what they meant to release 0.1, which recorded them.
pub fn emulate_v0_1(loader: &mut Loader) {
    loader.emulates_v0_1 = true;
}

/// Turns off the conversion of units in `scope`'s formulas for release 0.1, which had none.
pub fn configure_scope(loader: &Loader, scope: &mut Scope) {
    scope.ignores_units = loader.emulates_v0_1;
}

/// Names a file of native code that a replay may run.
pub fn trust(loader: &mut Loader, path: PathBuf) {
    loader.trusted.push(path);
}

/// The files given to [`trust`].
pub fn trusted(loader: &Loader) -> &[PathBuf] {
    &loader.trusted
}

/// Has `text`, such as a hash, recorded in place of something that is not a text file.
pub fn add_placeholder(loader: &mut Loader, path: &Path, text: &str) {
    let (name, origin) = (path.display().to_string(), Origin::File(path.to_owned()));
    loader.files.push(Source::new(name, origin, text));
}

/// The text or the placeholder that is recorded for `path`.
pub fn recorded<'a>(loader: &'a Loader, path: &Path) -> Option<&'a Arc<Source>> {
    loader.cached(path)
}
