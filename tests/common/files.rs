//! The files that tests read: the built-in ones, and public data from outside the repository.

#![allow(dead_code)] // No test program uses all of it.

use std::{env, fs, path::Path};

use hardloop::input::Loader;

/// The name and text of each file of `rigs/`, as `build.rs` lists them.
pub const BUILT_IN_FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

/// A loader that finds them as `builtin:NAME`.
pub fn loader() -> Loader {
    Loader::new().with_built_in(BUILT_IN_FILES)
}

/// The absolute path of a file or folder of the public data.
///
/// A test that calls this is marked `#[ignore = "needs HARDLOOP_TEST_DATA"]`.
#[track_caller]
pub fn public_data(name: &str) -> String {
    const HELP: &str = "see \"Public data\" in docs/testing.md";
    let Some(root) = env::var_os("HARDLOOP_TEST_DATA") else {
        panic!("HARDLOOP_TEST_DATA is not set: {HELP}");
    };
    let path = Path::new(&root).join(name);
    match fs::canonicalize(&path) {
        Ok(found) => found.display().to_string(),
        Err(error) => panic!("{}: {error}: {HELP}", path.display()),
    }
}
