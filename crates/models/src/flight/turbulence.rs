//! Dryden turbulence, with the scales of MIL-F-8785C.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use nalgebra::Vector3;
use rand::SeedableRng;
use rand_distr::{Distribution, StandardNormal};
use rand_pcg::Pcg64Mcg;

use super::airframe::Wind;
use hardloop_core::signal::StateVisitor;

/// In feet: the altitudes between which the low model blends into the high, and the high scale.
const LOW_ALTITUDE_FT: f64 = 1000.0;
const HIGH_ALTITUDE_FT: f64 = 2000.0;
const HIGH_SCALE: f64 = 1750.0;
const MIN_ALTITUDE_FT: f64 = 10.0;

/// The filters are kept at unit variance, so that speed and altitude can change under them.
#[derive(Clone, Debug)]
pub struct Turbulence {
    seed: u64,
    span: f64,
    /// A foot, in the aircraft's units.
    foot: f64,
    draws: u64,
    /// First-order noises for u, v, w and p.
    noises: [f64; 4],
    /// The noises of v and w, lagged once more.
    lagged: [f64; 2],
    /// The gusts of v and w, averaged over the aircraft's size.
    averaged: [f64; 2],
}

/// The horizontal and vertical scale lengths in feet, and the ratio of their intensities.
fn scales(feet: f64) -> (f64, f64, f64) {
    let height = feet.clamp(MIN_ALTITUDE_FT, LOW_ALTITUDE_FT);
    let base = 0.177 + 0.000_823 * height;
    let rise = (HIGH_SCALE - LOW_ALTITUDE_FT)
        * ((feet - LOW_ALTITUDE_FT) / (HIGH_ALTITUDE_FT - LOW_ALTITUDE_FT)).clamp(0.0, 1.0);
    (
        height / base.powf(1.2) + rise,
        height + rise,
        base.powf(-0.4),
    )
}

impl Turbulence {
    pub fn new(seed: u64, span: f64, foot: f64) -> Self {
        Self {
            seed,
            span,
            foot,
            draws: 0,
            noises: [0.0; 4],
            lagged: [0.0; 2],
            averaged: [0.0; 2],
        }
    }

    /// Goes back to still air, from which gusts build up over a scale length.
    pub fn reset(&mut self) {
        *self = Self::new(self.seed, self.span, self.foot);
    }

    /// Flies `distance` through the air. `intensity` is the root mean square of the vertical gust.
    pub fn advance(&mut self, intensity: f64, distance: f64, altitude: f64, wind: &mut Wind) {
        let (across, up, ratio) = scales(altitude / self.foot);
        let (across, up) = (across * self.foot, up * self.foot);
        let (yaw_length, pitch_length) = (3.0 * self.span / PI, 4.0 * self.span / PI);
        let kept = |length: f64| (-distance / length).exp();
        self.draws += 1;
        let mut random = Pcg64Mcg::seed_from_u64(self.seed.wrapping_add(self.draws));

        let before = self.noises;
        let decays = [across, across, up, pitch_length].map(kept);
        for (noise, decay) in self.noises.iter_mut().zip(decays) {
            let fresh: f64 = StandardNormal.sample(&mut random);
            *noise = decay * *noise + (1.0 - decay * decay).sqrt() * fresh;
        }
        let mut gust = intensity * Vector3::new(ratio * self.noises[0], ratio, 1.0);
        let mut slopes = [0.0; 2];
        for (at, length) in [yaw_length, pitch_length].into_iter().enumerate() {
            let (noise, lagged) = (self.noises[at + 1], &mut self.lagged[at]);
            *lagged += (1.0 - decays[at + 1]) * (0.5 * (noise + before[at + 1]) - *lagged);
            // Together the two lags have the numerator 1 + √3 L s / V.
            gust[at + 1] *= FRAC_1_SQRT_2 * (3_f64.sqrt() * (noise - *lagged) + *lagged);
            self.averaged[at] += (1.0 - kept(length)) * (gust[at + 1] - self.averaged[at]);
            slopes[at] = (gust[at + 1] - self.averaged[at]) / length;
        }
        let roll_variance = 0.4 * PI * (up / pitch_length).cbrt() / (up * pitch_length);
        let roll = intensity * roll_variance.sqrt() * self.noises[3];
        wind.gust = gust;
        wind.gust_rates = Vector3::new(roll, -slopes[1], slopes[0]);
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.word(&mut self.draws);
        state.numbers(&mut self.noises);
        state.numbers(&mut self.lagged);
        state.numbers(&mut self.averaged);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each gust's covariance with itself, `lag` samples later, over many scale lengths.
    fn covariances(altitude: f64, distance: f64, lag: usize) -> [f64; 4] {
        let (mut turbulence, mut wind) = (Turbulence::new(1, 30.0, 1.0), Wind::default());
        let fly = |_| {
            turbulence.advance(2.0, distance, altitude, &mut wind);
            [wind.gust.x, wind.gust.y, wind.gust.z, wind.gust_rates.x]
        };
        let samples: Vec<[f64; 4]> = (0..200_000).map(fly).collect();
        [0, 1, 2, 3].map(|at| {
            let pairs = samples.iter().zip(&samples[lag..]);
            pairs.map(|(a, b)| a[at] * b[at]).sum::<f64>() / samples.len() as f64
        })
    }

    #[test]
    fn gusts_have_drydens_correlations() {
        for lag in [0, 10, 20] {
            let scales = lag as f64 / 10.0;
            let along = 4.0 * (-scales).exp();
            let across = along * (1.0 - scales / 2.0);
            let found = covariances(10_000.0, HIGH_SCALE / 10.0, lag);
            for (found, expected) in found.into_iter().zip([along, across, across]) {
                assert!(
                    (found - expected).abs() < 0.12,
                    "{found} for {expected} at {lag}"
                );
            }
        }
    }

    #[test]
    fn near_the_ground_horizontal_gusts_are_the_stronger() {
        let [u, v, w, p] = covariances(100.0, 20.0, 0).map(f64::sqrt);
        // The roll gust's closed form is 0.95 σ / ∛(L b²).
        let expected = [3.432, 3.432, 2.0, 1.9 / 90_000_f64.cbrt()];
        for (found, expected) in [u, v, w, p].into_iter().zip(expected) {
            assert!(
                (found / expected - 1.0).abs() < 0.03,
                "{found} for {expected}"
            );
        }
    }
}
