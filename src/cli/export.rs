//! `hardloop export`.

use std::path::PathBuf;

use super::{
    Exit,
    files::{OutputOpener, begin},
};
use crate::recording::{self, ExportFiles, Recording};
use hardloop_core::input::Result;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("formats").required(true).multiple(true))]
pub(super) struct Arguments {
    /// A recording, or one segment
    file: PathBuf,
    /// Write the output columns as CSV
    #[arg(long, value_name = "FILE", group = "formats")]
    csv: Option<PathBuf>,
    /// Put every signal in the CSV
    #[arg(long, requires = "csv")]
    all: bool,
    /// Write every signal, with its unit, as MDF4
    #[arg(long, value_name = "FILE", group = "formats")]
    mdf: Option<PathBuf>,
    /// Write every frame as a candump log
    #[arg(long, value_name = "FILE", group = "formats")]
    candump: Option<PathBuf>,
    /// Replace files that exist, and not only hardloop's own CSV and MDF files
    #[arg(long)]
    overwrite: bool,
}

pub(super) fn export(arguments: &Arguments) -> Result<Exit> {
    let recording = Recording::open(&arguments.file)?;
    let mut outputs = OutputOpener::new(&[], arguments.overwrite);
    outputs.reserve(recording.files());
    let [csv, mdf, candump] = [&arguments.csv, &arguments.mdf, &arguments.candump]
        .map(|path| outputs.open(path.as_deref()));
    let (csv, mdf, candump) = (csv?, mdf?, candump?);
    let exports = ExportFiles {
        csv: begin(csv)?,
        csv_has_all: arguments.all,
        mdf: begin(mdf)?,
        candump: begin(candump)?,
    };
    recording::export(recording, exports)?
        .iter()
        .for_each(super::warn);
    Ok(Exit::Success)
}
