//! `hardloop new`.

mod rest_bus;
mod rig_file;
mod summary;

use std::{
    fs::{self, File},
    io::Write as _,
    path::{Path, PathBuf},
};

use self::rest_bus::RestBus;
use super::{Exit, dbc::argument};
use hardloop_core::input::{Error, Result, built_in_name, printable};

const RIG_FILE: &str = "rig.toml";
#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The folder to write the rig and a copy of the DBC file into
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The DBC file of the bus
    #[arg(long, value_name = "FILE")]
    dbc: PathBuf,
    /// The DBC file's encoding, such as gbk or shift_jis [default: guessed]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The ECU under test; the rig plays every other node [default: the rig plays all of them]
    #[arg(long, value_name = "NODE")]
    ecu: Option<String>,
}

pub(super) fn new(arguments: &Arguments) -> Result<Exit> {
    let encoding = arguments.encoding.as_deref();
    let database = super::dbc::load(&arguments.dbc, encoding)?;
    let ecu = arguments
        .ecu
        .as_deref()
        .filter(|name| *name != "Vector__XXX")
        .map(|name| database.node(name, &argument("--ecu", name)));
    let built_in = arguments.dbc.to_str().and_then(built_in_name);
    let name = built_in
        .map_or(&*arguments.dbc, Path::new)
        .file_name()
        .and_then(|name| name.to_str())
        .filter(|name| *name != RIG_FILE);
    let rest_bus = RestBus::new(
        &database,
        ecu.transpose()?,
        name.unwrap_or("bus.dbc"),
        encoding,
    );

    let bytes = match built_in {
        Some(_) => Ok(crate::built_in::loader()
            .read(&arguments.dbc)?
            .text()
            .into()),
        None => fs::read(&arguments.dbc),
    };
    let bytes = bytes.map_err(|cause| {
        Error::new(format!(
            "cannot copy `{}`: {cause}",
            arguments.dbc.display()
        ))
    })?;
    let (rig, copy) = (
        arguments.folder.join(RIG_FILE),
        arguments.folder.join(rest_bus.dbc),
    );
    let is_copied = fs::read(&copy).is_ok_and(|there| there == bytes);
    if let Some(taken) = [Some(&rig), Some(&copy).filter(|_| !is_copied)]
        .into_iter()
        .flatten()
        .find(|path| path.symlink_metadata().is_ok())
    {
        return Err(Error::new(format!("`{}` exists", taken.display()))
            .with_help("move it, or choose another folder"));
    }
    fs::create_dir_all(&arguments.folder)
        .map_err(|cause| Error::unwritable(&arguments.folder, &cause))?;
    if !is_copied {
        create(&copy, &bytes)?;
    }
    create(&rig, printable(&rest_bus.to_string()).as_bytes())?;
    super::print(rest_bus.summary(&rig))?;
    Ok(Exit::Success)
}

fn create(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = File::create_new(path).map_err(|cause| Error::unwritable(path, &cause))?;
    file.write_all(bytes).map_err(|cause| {
        _ = fs::remove_file(path);
        Error::unwritable(path, &cause)
    })
}
