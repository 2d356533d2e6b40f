//! How well estimates follow the truth: the columns `NAME`, `NAME_est` and `NAME_sigma`.

use serde::Serialize;

use super::{catalogue::Catalogue, signals::TIME_SLOT};

/// The most estimates that get figures.
const MAX_ESTIMATES: usize = 16;
/// The most points of a plot. When they are used up, each stands for twice as many rows.
const MAX_POINTS: usize = 1024;

/// One row of an estimate.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct EstimateSample {
    /// The simulated time.
    pub t: f64,
    /// The true value.
    pub truth: f64,
    /// The estimate.
    pub estimate: f64,
    /// The standard deviation that it claims, or 0.
    pub sigma: f64,
}

impl EstimateSample {
    fn error(&self) -> f64 {
        (self.estimate - self.truth).abs()
    }

    fn worst(self, other: Self) -> Self {
        if other.error() > self.error() {
            other
        } else {
            self
        }
    }
}

/// An estimate over the rows of a run in which the column `valid`, if there is one, is not 0.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The name of the true column.
    pub name: String,
    /// Its unit, if that is known.
    pub unit: String,
    /// How many rows count.
    pub rows: u64,
    /// The root mean square of the error.
    pub rms_error: f64,
    /// The mean of the standard deviation that it claims, if it claims one.
    pub mean_sigma: Option<f64>,
    /// The share of errors that lie within three of those.
    pub within_3_sigma: Option<f64>,
    /// The worst row of each interval of the run.
    #[serde(skip)]
    pub samples: Vec<EstimateSample>,
}

#[derive(Debug)]
struct EstimateTrack {
    name: String,
    truth: usize,
    estimate: usize,
    sigma: Option<usize>,
    error_squares: f64,
    sigmas: f64,
    within: u64,
    samples: Vec<EstimateSample>,
}

#[derive(Debug)]
pub(super) struct Estimates {
    tracks: Vec<EstimateTrack>,
    valid: Option<usize>,
    rows: u64,
    /// A point stands for two to this power of rows.
    shift: u32,
}

impl Estimates {
    pub(super) fn new(columns: &[(String, usize)]) -> Self {
        let slot = |name: &str| Some(columns.iter().find(|(known, _)| known == name)?.1);
        let tracks = columns.iter().filter_map(|(name, estimate)| {
            let name = name.strip_suffix("_est")?;
            Some(EstimateTrack {
                name: name.to_owned(),
                truth: slot(name)?,
                estimate: *estimate,
                sigma: slot(&format!("{name}_sigma")),
                error_squares: 0.0,
                sigmas: 0.0,
                within: 0,
                samples: vec![EstimateSample::default(); MAX_POINTS],
            })
        });
        Self {
            tracks: tracks.take(MAX_ESTIMATES).collect(),
            valid: slot("valid"),
            rows: 0,
            shift: 0,
        }
    }

    #[inline]
    pub(super) fn record(&mut self, values: &[f64]) {
        if self.valid.is_some_and(|slot| values[slot] == 0.0) {
            return;
        }
        if self.rows >> self.shift == MAX_POINTS as u64 {
            self.shift += 1;
            for samples in self.tracks.iter_mut().map(|track| &mut track.samples) {
                for point in 0..MAX_POINTS / 2 {
                    samples[point] = samples[2 * point].worst(samples[2 * point + 1]);
                }
            }
        }
        let point = self.rows >> self.shift;
        let is_new = point << self.shift == self.rows;
        self.rows += 1;
        for track in &mut self.tracks {
            let sample = EstimateSample {
                t: values[TIME_SLOT],
                truth: values[track.truth],
                estimate: values[track.estimate],
                sigma: track.sigma.map_or(0.0, |slot| values[slot]),
            };
            track.error_squares += sample.error().powi(2);
            track.sigmas += sample.sigma;
            track.within += u64::from(sample.error() <= 3.0 * sample.sigma);
            let kept = &mut track.samples[point as usize];
            *kept = if is_new { sample } else { kept.worst(sample) };
        }
    }

    pub(super) fn finish(&self, catalogue: &Catalogue) -> Vec<Estimate> {
        let (rows, points) = (self.rows as f64, self.rows.div_ceil(1 << self.shift));
        let estimates = self
            .tracks
            .iter()
            .filter(|_| self.rows > 0)
            .map(|track| Estimate {
                name: track.name.clone(),
                unit: catalogue.signals[track.truth].unit.clone(),
                rows: self.rows,
                rms_error: (track.error_squares / rows).sqrt(),
                mean_sigma: track.sigma.map(|_| track.sigmas / rows),
                within_3_sigma: track.sigma.map(|_| track.within as f64 / rows),
                samples: track.samples[..points as usize].to_vec(),
            });
        estimates.collect()
    }
}
