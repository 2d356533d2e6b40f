//! The distribution of a measured time.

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
    /// The minimum.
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
    /// The maximum.
    pub max: u64,
    #[serde(skip)]
    pub(crate) histogram: Histogram<u64>,
}

impl Distribution {
    /// From a histogram alone, so every figure has the histogram's precision.
    pub(crate) fn of(histogram: &Histogram<u64>) -> Self {
        Self::with_range(
            histogram,
            histogram.min(),
            histogram.mean(),
            histogram.max(),
        )
    }

    pub(super) fn new(durations: &Durations) -> Self {
        let (histogram, max) = (&durations.histogram, durations.max);
        let mean = durations.total as f64 / histogram.len().max(1) as f64;
        Self::with_range(histogram, durations.min.min(max), mean, max)
    }

    fn with_range(histogram: &Histogram<u64>, min: u64, mean: f64, max: u64) -> Self {
        let percentile = |quantile| histogram.value_at_quantile(quantile).min(max);
        Self {
            count: histogram.len(),
            min,
            mean,
            p50: percentile(0.5),
            p90: percentile(0.9),
            p99: percentile(0.99),
            p999: percentile(0.999),
            max,
            histogram: histogram.clone(),
        }
    }

    /// Each time that occurred, to three digits, and how often, in rising order.
    pub(crate) fn samples(&self) -> impl Iterator<Item = (u64, u64)> {
        self.histogram.iter_recorded().map(|bin| {
            let value = self.histogram.lowest_equivalent(bin.value_iterated_to());
            (value, bin.count_at_value())
        })
    }
}
