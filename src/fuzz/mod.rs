//! The fuzz targets of `fuzz/run`: each parser and protocol, with its invariants as assertions.

mod files;
mod protocols;
mod rigs;

/// Returns whether the bytes were accepted, and panics if an invariant is broken.
pub type Target = fn(&[u8]) -> bool;

/// Each target, by the name of its folder in `fuzz/seeds`.
pub const TARGETS: &[(&str, Target)] = &[
    ("aircraft", rigs::aircraft),
    ("control", rigs::control),
    ("csv", files::csv),
    ("daveml", files::daveml),
    ("dbc", files::dbc),
    ("expression", files::expression),
    #[cfg(feature = "fmu")]
    ("fmu", files::fmu),
    #[cfg(feature = "console")]
    ("http", protocols::http),
    ("isotp", protocols::isotp),
    ("link", protocols::link),
    ("lockstep", protocols::lockstep),
    ("log", files::log),
    ("model", rigs::model),
    ("recording", rigs::recording),
    ("rig", rigs::rig),
    ("slcan", protocols::slcan),
    ("tables", files::tables),
    ("uds", rigs::uds),
    ("urdf", rigs::model),
];

/// The value, if there is one. An error must have a message and no terminal control codes.
fn accepted<T>(result: hardloop_core::input::Result<T>) -> Option<T> {
    let check = |error: &hardloop_core::input::Error| {
        assert!(!error.message().is_empty());
        assert!(!error.to_string().contains(['\x1b', '\r', '\0']));
    };
    result.inspect_err(check).ok()
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    use super::TARGETS;

    /// A seed that is named `refused-…` is a regression case: an invalid input that the fuzzer found.
    #[test]
    fn each_target_accepts_its_seeds_and_refuses_its_regression_cases() {
        for (name, target) in TARGETS {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds");
            for seed in fs::read_dir(folder.join(name)).unwrap().map(Result::unwrap) {
                let is_valid = !seed.file_name().to_string_lossy().starts_with("refused-");
                let bytes = fs::read(seed.path()).unwrap();
                assert_eq!(target(&bytes), is_valid, "{}", seed.path().display());
            }
        }
    }
}
