//! The files of `rigs/`, which the build embeds.

use hardloop_core::input::Loader;

/// The name and text of each.
pub const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

/// A loader that finds them as `builtin:NAME`.
pub fn loader() -> Loader {
    Loader::new().with_built_in(FILES)
}
