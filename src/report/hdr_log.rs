//! The report as an HdrHistogram interval log.

use std::time::{Duration, SystemTime};

use hdrhistogram::serialization::{
    V2DeflateSerializer,
    interval_log::{IntervalLogWriterBuilder, Tag},
};

use crate::runtime::report::Report;
use hardloop_core::input::{Error, Result};

/// Readers of these logs take the maximum of each line as milliseconds.
const NANOS_PER_MILLI: f64 = 1e6;

impl Report {
    /// The log that `--hdr-log` writes: one tagged interval for each histogram, in nanoseconds.
    pub fn to_hdr_log(&self) -> Result<Vec<u8>> {
        let failure = |cause: String| Error::new(format!("cannot make the histogram log: {cause}"));
        let seconds = |value| Duration::try_from_secs_f64(value).unwrap_or_default();
        let start = SystemTime::UNIX_EPOCH + seconds(self.started_unix_s);
        let (mut log, mut serializer) = (Vec::new(), V2DeflateSerializer::new());
        let mut writer = IntervalLogWriterBuilder::new()
            .add_comment(&self.headline())
            .add_comment(&self.remarks().join("\n"))
            .with_start_time(start)
            .with_base_time(start)
            .with_max_value_divisor(NANOS_PER_MILLI)
            .begin_log_with(&mut log, &mut serializer)
            .map_err(|cause| failure(cause.to_string()))?;
        for (tag, distribution) in [
            ("wake_latency_ns", &self.wake_latency_ns),
            ("step_time_ns", &self.step_time_ns),
            ("frame_latency_ns", &self.frame_latency_ns),
        ] {
            writer
                .write_histogram(
                    &distribution.histogram,
                    Duration::ZERO,
                    seconds(self.wall_s),
                    Tag::new(tag),
                )
                .map_err(|cause| failure(cause.to_string()))?;
        }
        Ok(log)
    }
}
