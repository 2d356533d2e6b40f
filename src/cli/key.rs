//! `hardloop key`.

use std::path::PathBuf;

use super::Exit;
use hardloop_core::input::{Error, Result};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The file to make, which must not exist
    file: PathBuf,
}

#[cfg(feature = "zenoh")]
pub(super) fn key(Arguments { file }: &Arguments) -> Result<Exit> {
    use std::{fs::File, io::Write, os::unix::fs::OpenOptionsExt};

    let (key, name) = (crate::io::link::Key::generate()?, file.display());
    let mut options = File::options();
    (options.write(true).create_new(true).mode(0o600).open(file))
        .and_then(|mut made| made.write_all(key.text().as_bytes()))
        .map_err(|cause| Error::new(format!("cannot make `{name}`: {cause}")))?;
    super::print(format_args!(
        "Made {name}. Copy it to the other computer, as with scp, and name it in the link's `key` at both ends.\n"
    ))?;
    Ok(Exit::Success)
}

#[cfg(not(feature = "zenoh"))]
pub(super) fn key(Arguments { file }: &Arguments) -> Result<Exit> {
    let text = format!(
        "`{}` would be for a link over Zenoh, and hardloop was built without it",
        file.display()
    );
    Err(Error::new(text).with_help("build it with `cargo install --path . --features zenoh`"))
}
