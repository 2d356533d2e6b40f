//! `hardloop replay`.

use std::{
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

use super::{
    Exit,
    files::{OutputOpener, begin},
};
use crate::{
    recording::{self, Recording, Replay},
    rig::Recipe,
};
use hardloop_core::input::{Error, Result};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A recording, or one segment
    file: PathBuf,
    /// Write the output columns, as computed here
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Replace a file that exists, even if hardloop did not write it
    #[arg(long, requires = "csv")]
    overwrite: bool,
    /// Add a column for a signal or an expression, recorded or not
    #[arg(long = "signal", value_name = "NAME", requires = "csv")]
    signals: Vec<String>,
    /// Allow this difference, relative to 1 plus a value's size [default: none; 1e-6 for another build]
    #[arg(long)]
    tolerance: Option<f64>,
    /// Run this FMU, which is native code, if it is one that was recorded; no other is run
    #[arg(long = "fmu", value_name = "FILE")]
    fmus: Vec<PathBuf>,
}

pub(super) fn replay(arguments: &Arguments) -> Result<Exit> {
    if arguments
        .tolerance
        .is_some_and(|limit| !(limit >= 0.0 && limit.is_finite()))
    {
        return Err(Error::new("`--tolerance` must be a number, 0 or more"));
    }
    let recording = Recording::open(&arguments.file)?;
    let mut outputs = OutputOpener::new(&[], arguments.overwrite);
    outputs.reserve(recording.files());
    outputs.reserve(arguments.fmus.iter().map(PathBuf::as_path));
    let replay = Replay::new(recording, arguments.tolerance, |recipe| {
        let recipe = arguments.fmus.iter().fold(recipe, Recipe::trust_fmu);
        let signals = arguments.signals.iter();
        signals.fold(recipe, |recipe, name| recipe.signal(name))
    })?;
    let path = arguments.csv.as_deref();
    let failure = |cause| Error::unwritable(path.unwrap_or(Path::new("")), &cause);
    let mut csv = begin(outputs.open(path)?)?.map(BufWriter::new);
    let header = recording::csv_header(&replay.columns());
    csv.iter_mut()
        .try_for_each(|csv| csv.write_all(header.as_bytes()))
        .map_err(failure)?;
    let replayed = replay.run(|row| {
        csv.iter_mut()
            .try_for_each(|csv| recording::write_csv_row(csv, row.iter().copied()))
            .map_err(failure)
    })?;
    csv.iter_mut().try_for_each(Write::flush).map_err(failure)?;
    outputs.print(&replayed)?;
    Ok(Exit::of_check(replayed.difference.is_none()))
}
