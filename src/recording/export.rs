//! A recording as CSV, MDF4 or a candump log, in memory that does not grow with it.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
};

use super::{Recording, reader::Event};
use crate::recording::{self, mdf::MdfWriter};
use hardloop_can::{
    FrameSource,
    log::{Record, Timestamp},
};
use hardloop_core::{
    input::{Error, Result},
    signal::Port,
};

/// The files to write, each of which is empty.
#[derive(Debug, Default)]
pub(crate) struct ExportFiles {
    /// For the output columns, as `run --csv` writes them.
    pub(crate) csv: Option<File>,
    /// Whether the CSV is to have every signal instead.
    pub(crate) csv_has_all: bool,
    /// For every signal, with its unit.
    pub(crate) mdf: Option<File>,
    /// For every frame.
    pub(crate) candump: Option<File>,
}

/// Writes the files, and returns any warnings.
pub(crate) fn export(mut recording: Recording, exports: ExportFiles) -> Result<Vec<String>> {
    let unwritable = |cause: io::Error| Error::new(format!("cannot write the export: {cause}"));
    let manifest = recording.manifest.clone();
    let (names, slots): (Vec<String>, Vec<usize>) = if exports.csv_has_all {
        manifest
            .signals
            .iter()
            .map(|signal| signal.name.clone())
            .zip(0..)
            .unzip()
    } else {
        std::iter::once(("t".to_owned(), 0))
            .chain(manifest.columns.iter().cloned())
            .unzip()
    };
    let (mut csv, mut candump) = (
        exports.csv.map(BufWriter::new),
        exports.candump.map(BufWriter::new),
    );
    csv.iter_mut()
        .try_for_each(|csv| csv.write_all(recording::csv_header(&names).as_bytes()))
        .map_err(unwritable)?;

    // MDF needs unique names and a monotonic master channel. `t` goes back at a reset.
    let (mut master, mut last_time) = ("time".to_owned(), f64::NEG_INFINITY);
    while manifest.signals.iter().any(|signal| signal.name == master) {
        master.push('_');
    }
    let signals = manifest
        .signals
        .iter()
        .map(|signal| Port::new(&signal.name, &signal.unit));
    let channels: Vec<Port> = std::iter::once(Port::new(&master, "s"))
        .chain(signals)
        .collect();
    let mdf = exports
        .mdf
        .map(|file| MdfWriter::new(BufWriter::new(file), &channels, manifest.start_utc_ns));
    let mut mdf = mdf.transpose().map_err(unwritable)?;

    let (mut notes, mut gaps) = (Vec::new(), 0);
    while let Some((time, event)) = recording.next_event()? {
        let written = match event {
            Event::Row { step, values } => {
                let row = slots.iter().map(|&slot| values[slot]);
                last_time = (step as f64 * manifest.step_s).max(last_time.next_up());
                let timed = std::iter::once(last_time).chain(values.iter().copied());
                let in_csv = csv
                    .as_mut()
                    .map_or(Ok(()), |csv| recording::write_csv_row(csv, row));
                in_csv.and(mdf.as_mut().map_or(Ok(()), |mdf| mdf.add_row(timed)))
            }
            Event::Frame {
                sender: FrameSource::Program,
                ..
            } => Ok(()),
            Event::Frame { bus, frame, .. } => candump.as_mut().map_or(Ok(()), |log| {
                let time = Some(Timestamp::after(manifest.start_utc_ns.saturating_add(time)));
                writeln!(
                    log,
                    "{}",
                    Record {
                        time,
                        channel: &manifest.buses[bus],
                        frame
                    }
                )
            }),
            Event::State { follows_gap, .. } => {
                gaps += u64::from(follows_gap);
                Ok(())
            }
            _ => Ok(()),
        };
        written.map_err(unwritable)?;
    }
    csv.iter_mut()
        .chain(&mut candump)
        .try_for_each(Write::flush)
        .map_err(unwritable)?;
    mdf.map_or(Ok(()), MdfWriter::finish).map_err(unwritable)?;
    notes.extend(
        (gaps > 0).then(|| format!("the recording has {gaps} gap(s), where its disk fell behind")),
    );
    notes.extend(
        recording
            .is_cut_off()
            .then(|| "the recording is cut off".to_owned()),
    );
    Ok(notes)
}
