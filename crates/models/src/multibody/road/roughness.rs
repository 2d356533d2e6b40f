//! Random roads with the spectrum of ISO 8608.

use std::f64::consts::{PI, TAU};

use rand::SeedableRng;
use rand_distr::{Distribution, StandardNormal};
use rand_pcg::Pcg64;

use super::Profile;

/// Each class, and its spectral density of height at the reference frequency, in m³.
pub const CLASSES: [(&str, f64); 8] = [
    ("A", 16e-6),
    ("B", 64e-6),
    ("C", 256e-6),
    ("D", 1024e-6),
    ("E", 4096e-6),
    ("F", 16384e-6),
    ("G", 65536e-6),
    ("H", 262_144e-6),
];

/// The frequency, in cycles a metre, from which the density falls with the square.
const REFERENCE_FREQUENCY: f64 = 0.1;
/// The standard's lowest frequency. Below it the density is level, so the road stays near z = 0.
const MIN_FREQUENCY: f64 = 0.011;
/// The frequency below which both tracks rise and fall together.
const COHERENCE_FREQUENCY: f64 = 0.2;
const SPACING: f64 = 0.05;

/// A left and a right track that repeat after about `length`, with this `density` at 0.1 cycles
/// a metre.
pub fn rough_tracks(density: f64, length: f64, seed: u64) -> [Profile; 2] {
    let count = (length / SPACING).ceil().max(1.0) as usize;
    let mut random = Pcg64::seed_from_u64(seed);
    let mut noise = || -> Vec<f64> {
        StandardNormal
            .sample_iter(&mut random)
            .take(count)
            .collect()
    };
    let decay = |frequency: f64| (-TAU * frequency * SPACING).exp();
    let (shared, slow) = (decay(COHERENCE_FREQUENCY), decay(MIN_FREQUENCY));
    let variance = PI / 2.0 * density * REFERENCE_FREQUENCY * REFERENCE_FREQUENCY / MIN_FREQUENCY;
    let gain = (variance * (1.0 + slow) / (1.0 - slow)).sqrt();
    let common = low_pass(&noise(), shared);
    [noise(), noise()].map(|own| {
        // The long waves of one noise and the short waves of another make a white one.
        let long = low_pass(&own, shared);
        let white = (0..count).map(|k| gain * (common[k] + (own[k] - long[k]) / shared.sqrt()));
        let heights = low_pass(&white.collect::<Vec<_>>(), slow);
        let points = (0..=count).map(|k| [k as f64 * SPACING, heights[k % count]]);
        Profile {
            points: points.collect(),
            repeats: true,
        }
    })
}

/// The steady response of a first-order lag to `input` repeated for ever.
fn low_pass(input: &[f64], decay: f64) -> Vec<f64> {
    let next = |state: f64, x: &f64| decay * state + (1.0 - decay) * x;
    let mut state = input.iter().fold(0.0, next) / (1.0 - decay.powf(input.len() as f64));
    let advance = |x| {
        state = next(state, x);
        state
    };
    input.iter().map(advance).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The one-sided cross-spectral density of two tracks, by Hann-windowed stretches of 100 m.
    fn density(tracks: [&Profile; 2], frequency: f64) -> f64 {
        const WINDOW: usize = 2000;
        let transform = |points: &[[f64; 2]]| {
            let terms = points.iter().enumerate().map(|(k, &[x, z])| {
                let windowed = z * (PI * k as f64 / WINDOW as f64).sin().powi(2);
                let (sin, cos) = (TAU * frequency * x).sin_cos();
                [windowed * cos, windowed * sin]
            });
            terms.fold([0.0; 2], |sum, term| [sum[0] + term[0], sum[1] + term[1]])
        };
        let [a, b] = tracks.map(|track| track.points.chunks_exact(WINDOW).map(transform));
        let products: Vec<f64> = a.zip(b).map(|(a, b)| a[0] * b[0] + a[1] * b[1]).collect();
        let mean = products.iter().sum::<f64>() / products.len() as f64;
        2.0 * SPACING * mean / (0.375 * WINDOW as f64)
    }

    #[test]
    fn the_spectrum_is_the_standard_s_and_only_long_waves_span_both_tracks() {
        let [left, right] = rough_tracks(256e-6, 40_000.0, 7);
        for frequency in [0.05, 0.1, 0.5, 2.0_f64] {
            let standard = 256e-6 * (frequency / 0.1).powi(-2);
            for track in [&left, &right] {
                let ratio = density([track, track], frequency) / standard;
                assert!((0.85..1.15).contains(&ratio), "{ratio} at {frequency}");
            }
            let shared = density([&left, &right], frequency) / standard;
            let expected = 1.0 / (1.0 + (frequency / COHERENCE_FREQUENCY).powi(2));
            assert!((shared - expected).abs() < 0.15, "{shared} at {frequency}");
        }
    }
}
