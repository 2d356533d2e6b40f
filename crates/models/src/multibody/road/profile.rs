//! A track's heights, and the path of a wheel over them.

use std::f64::consts::PI;

/// The samples of an envelope in each radius of its wheel.
const SAMPLES_PER_RADIUS: f64 = 16.0;
/// 64 MB of them, which is 150 km for a car's wheel.
const MAX_SAMPLES: f64 = 8e6;

/// Straight lines through `[x, z]` points.
#[derive(Clone, Debug)]
pub struct Profile {
    /// At least one point. x may not fall.
    pub points: Vec<[f64; 2]>,
    /// Whether it repeats from its last point, or stays level beyond its ends.
    pub repeats: bool,
}

impl Profile {
    /// One wave of a raised cosine, which begins at `x`.
    pub fn cosine(x: f64, length: f64, height: f64) -> Self {
        let fractions = (0..=256).map(|k| f64::from(k) / 256.0);
        let points = fractions.map(|s| [x + s * length, height * (PI * s).sin().powi(2)]);
        Self {
            points: points.collect(),
            repeats: false,
        }
    }

    /// A block with upright faces, which begins at `x`.
    pub fn block(x: f64, length: f64, height: f64) -> Self {
        let points = vec![
            [x, 0.0],
            [x, height],
            [x + length, height],
            [x + length, 0.0],
        ];
        Self {
            points,
            repeats: false,
        }
    }

    /// The points, continued for at least `reach` beyond each end.
    fn continued(&self, reach: f64) -> Vec<[f64; 2]> {
        let (first, last) = (self.points[0], self.points[self.points.len() - 1]);
        if !self.repeats {
            let [before, after] = [[first[0] - reach, first[1]], [last[0] + reach, last[1]]];
            return [&[before], &self.points[..], &[after]].concat();
        }
        let period = last[0] - first[0];
        let laps = (reach / period).ceil() as i32;
        let lap = |k: i32| {
            self.points
                .iter()
                .map(move |&[x, z]| [x + f64::from(k) * period, z])
        };
        (-laps..=laps).flat_map(lap).collect()
    }
}

/// The height of the centre of a wheel that rests on a profile, less its radius, as a uniform cubic
/// B-spline. That rounds the corners where the wheel meets a second point, as a real tread does.
#[derive(Debug)]
pub(super) struct Envelope {
    /// Where the second sample lies.
    start: f64,
    spacing: f64,
    /// Three more than there are intervals.
    samples: Vec<f64>,
    repeats: bool,
}

impl Envelope {
    pub fn new(profile: &Profile, radius: f64) -> Option<Self> {
        // Past this margin the wheel has left the profile, and the spline is level.
        let margin = if profile.repeats { 0.0 } else { 1.25 * radius };
        let start = profile.points.first()?[0] - margin;
        let length = profile.points.last()?[0] + margin - start;
        let intervals = (length * SAMPLES_PER_RADIUS / radius).ceil();
        if !(1.0..=MAX_SAMPLES).contains(&intervals) {
            return None;
        }
        let (spacing, points) = (length / intervals, profile.continued(3.0 * radius));
        let sample = |k| resting_height(&points, start + (f64::from(k) - 1.0) * spacing, radius);
        let samples = (0..intervals as u32 + 3).map(sample).collect();
        Some(Self {
            start,
            spacing,
            samples,
            repeats: profile.repeats,
        })
    }

    /// The height and the slope.
    pub fn at(&self, x: f64) -> (f64, f64) {
        let (along, intervals) = ((x - self.start) / self.spacing, self.samples.len() - 3);
        let along = if self.repeats {
            along.rem_euclid(intervals as f64)
        } else {
            along.clamp(0.0, intervals as f64)
        };
        let index = (along as usize).min(intervals - 1);
        let [a, b, c, d] = [0, 1, 2, 3].map(|k| self.samples[index + k]);
        let s = along - index as f64;
        let (slope, second_difference, third_difference) =
            ((c - a) / 2.0, a - 2.0 * b + c, d - a + 3.0 * (b - c));
        (
            b + second_difference / 6.0
                + s * (slope + s * (second_difference / 2.0 + s * third_difference / 6.0)),
            (slope + s * (second_difference + s * third_difference / 2.0)) / self.spacing,
        )
    }
}

/// The height of the lowest point of a circle about `x` that is lowered onto the lines.
fn resting_height(points: &[[f64; 2]], x: f64, radius: f64) -> f64 {
    let first = points
        .partition_point(|point| point[0] < x - radius)
        .saturating_sub(1);
    let lines = points[first..]
        .array_windows()
        .take_while(|[from, _]| from[0] <= x + radius);
    let resting = lines
        .filter(|[from, to]| to[0] > from[0])
        .map(|&[[x0, z0], [x1, z1]]| {
            let slope = (z1 - z0) / (x1 - x0);
            let touch = (x + radius * slope / slope.hypot(1.0)).clamp(x0, x1);
            z0 + slope * (touch - x0) + (radius * radius - (touch - x).powi(2)).max(0.0).sqrt()
        });
    resting.fold(f64::NEG_INFINITY, f64::max) - radius
}

#[cfg(test)]
mod tests {
    use super::*;

    const RADIUS: f64 = 0.4;

    #[test]
    fn a_wheel_pivots_about_the_edge_of_a_kerb() {
        let kerb = Envelope::new(&Profile::block(5.0, 2.0, 0.1), RADIUS).unwrap();
        for before in [0.05, 0.1, 0.2_f64] {
            let exact = 0.1 + (RADIUS * RADIUS - before * before).sqrt() - RADIUS;
            assert!((kerb.at(5.0 - before).0 - exact).abs() < 5e-4);
            assert!((kerb.at(7.0 + before).0 - exact).abs() < 5e-4);
        }
        for (x, height) in [(-1e9, 0.0), (4.6, 0.0), (6.0, 0.1), (1e9, 0.0)] {
            assert!((kerb.at(x).0 - height).abs() < 1e-12 && kerb.at(x).1.abs() < 1e-12);
        }
    }

    #[test]
    fn a_wheel_bridges_a_narrow_hole() {
        let hole = Envelope::new(&Profile::block(0.0, 0.1, -0.3), RADIUS).unwrap();
        let sag = RADIUS - (RADIUS * RADIUS - 0.05 * 0.05).sqrt();
        assert!((-sag..-sag / 2.0).contains(&hole.at(0.05).0));
    }
}
