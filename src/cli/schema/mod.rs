//! `hardloop schema`. `tests/system/test_schema.py` holds the outlines to what the loader takes.

mod outline;

use super::Exit;
use hardloop_core::input::{Error, Result};

const COMMON: &str = include_str!("common.toml");
const RIG: &[&str] = &[COMMON, include_str!("rig.toml"), include_str!("can.toml")];
const MODEL: &[&str] = &[COMMON, include_str!("model.toml")];
const AIRCRAFT: &[&str] = &[COMMON, include_str!("aircraft.toml")];

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    /// A rig file
    Rig,
    /// The model file of a mechanism
    Model,
    /// The model file of an aircraft
    Aircraft,
}

#[derive(clap::Args)]
#[command(
    after_help = "Save it with `hardloop schema rig > rig.schema.json`, and begin the rig file with \
                  the line `#:schema ./rig.schema.json`."
)]
pub(super) struct Arguments {
    /// The kind of file that it describes
    kind: Kind,
}

pub(super) fn schema(arguments: &Arguments) -> Result<Exit> {
    let schema = match arguments.kind {
        Kind::Rig => outline::schema("rig", RIG),
        Kind::Model => outline::schema("model", MODEL),
        Kind::Aircraft => outline::schema("aircraft", AIRCRAFT),
    };
    super::print(format_args!("{:#}\n", schema.map_err(Error::new)?))?;
    Ok(Exit::Success)
}
