//! The spread of a time.

use hdrhistogram::Histogram;
use serde::Serialize;

use crate::runtime::statistics::Durations;

/// Times in nanoseconds. The percentiles are good to three digits, and the rest is exact.
/// With no samples, all are 0.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Distribution {
    /// How many samples there are.
    pub count: u64,
    /// The least.
    pub min: u64,
    /// The mean.
    pub mean: f64,
    /// The median.
    pub p50: u64,
    /// The 90th percentile.
    pub p90: u64,
    /// The 99th percentile.
    pub p99: u64,
    /// The 99.9th percentile.
    pub p999: u64,
    /// The greatest.
    pub max: u64,
    #[serde(skip)]
    pub(crate) histogram: Histogram<u64>,
}

impl Distribution {
    pub(super) fn new(durations: &Durations) -> Self {
        let histogram = durations.histogram.clone();
        let percentile = |share| histogram.value_at_quantile(share).min(durations.max);
        Self {
            count: histogram.len(),
            min: durations.min.min(durations.max),
            mean: durations.total as f64 / histogram.len().max(1) as f64,
            p50: percentile(0.5),
            p90: percentile(0.9),
            p99: percentile(0.99),
            p999: percentile(0.999),
            max: durations.max,
            histogram,
        }
    }

    /// Each time that occurred, to three digits, and how often, in rising order.
    pub fn samples(&self) -> impl Iterator<Item = (u64, u64)> {
        self.histogram.iter_recorded().map(|bin| {
            let value = self.histogram.lowest_equivalent(bin.value_iterated_to());
            (value, bin.count_at_value())
        })
    }
}
