//! The options of `run` that record.

use std::{fs, path::PathBuf};

use crate::recording::{Destination, Recording, Rotation};
use hardloop_core::{input::Result, signal::Span};

const MIN_QUOTA_BYTES: u64 = 100_000_000;

#[derive(clap::Args)]
pub(super) struct RecordArguments {
    /// Record the run as MCAP, for `replay` and `export`; with segments, into this folder
    #[arg(long, value_name = "FILE")]
    pub(super) record: Option<PathBuf>,
    /// Begin a new segment this often, such as 10min
    #[arg(long, value_name = "TIME", requires = "record", value_parser = parse_segment_length)]
    segment: Option<Span>,
    /// Record in segments, and delete this rig's oldest to stay under a size, such as 20GB
    #[arg(long, value_name = "SIZE", requires = "record", value_parser = parse_quota)]
    quota: Option<u64>,
}

fn parse_segment_length(text: &str) -> std::result::Result<Span, String> {
    match text.parse::<Span>() {
        Ok(span) if span.is_zero() => Err("a segment must be longer than 0s".to_owned()),
        parsed => parsed.map_err(|cause| cause.to_string()),
    }
}

fn parse_quota(text: &str) -> std::result::Result<u64, &'static str> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let units = [
        ("MB", 1e6),
        ("GB", 1e9),
        ("TB", 1e12),
        ("MiB", 1_048_576.0),
        ("GiB", 1_073_741_824.0),
    ];
    let unit = units
        .iter()
        .find(|(unit, _)| unit.eq_ignore_ascii_case(&text[number.len()..]));
    let bytes = unit
        .zip(number.trim().parse::<f64>().ok())
        .map(|((_, scale), count)| (count * scale) as u64);
    bytes
        .filter(|&bytes| bytes >= MIN_QUOTA_BYTES)
        .ok_or("expected 100MB or more, in MB, GB, TB, MiB or GiB")
}

impl RecordArguments {
    pub(super) fn destination(&self, overwrite: bool) -> Result<Option<Destination>> {
        let Some(path) = self.record.clone() else {
            return Ok(None);
        };
        if self.segment.is_some() || self.quota.is_some() {
            return Ok(Some(Destination::Segments(
                path,
                Rotation {
                    every: self.segment,
                    quota: self.quota,
                },
            )));
        }
        // `--overwrite` replaces only a recording, so that a mistyped path destroys no other file.
        let is_empty = fs::metadata(&path).is_ok_and(|file| file.is_file() && file.len() == 0);
        if overwrite && path.exists() && !is_empty {
            Recording::open(&path)
                .map_err(|error| error.with_help("`--record` replaces only a recording"))?;
        }
        Ok(Some(if overwrite {
            Destination::Replace(path)
        } else {
            Destination::File(path)
        }))
    }
}
