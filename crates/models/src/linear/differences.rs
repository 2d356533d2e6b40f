//! Slopes from central differences of several widths, and whether they exist at all.

/// The narrowest difference, as a part of the variable's size, and the factor from one to the next.
const NARROWEST: f64 = 1e-6;
const WIDENING: f64 = 8.0;
/// The widest reaches this part of the size. It finds a slope that rounding hides from the others.
const WIDEST: f64 = 2e-3;
/// What rounding may leave in a function, and the least change that is surely more than that, as
/// parts of the function's size.
const ROUNDING: f64 = 1e-16;
const SIGNIFICANT: f64 = 1e-11;
/// Slopes on the two sides that differ by this part make a corner.
const CORNER: f64 = 0.01;

/// Why a function has no slope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Break {
    Corner,
    /// Or the slope is infinite.
    Jump,
}

/// How some functions change with one variable.
pub struct Differences {
    /// Each width, and the slopes below and above. They are NaN where there is no value.
    widths: Vec<(f64, [Vec<f64>; 2])>,
}

impl Differences {
    /// `at` gives the functions for a move of the variable, which is between the two `sizes`.
    pub fn new(
        centre: &[f64],
        sizes: [f64; 2],
        at: &mut dyn FnMut(f64) -> Option<Vec<f64>>,
    ) -> Self {
        let mut slopes = |by: f64| match at(by) {
            Some(moved) => (moved.iter().zip(centre).map(|(a, b)| (a - b) / by)).collect(),
            None => vec![f64::NAN; centre.len()],
        };
        let (mut widths, mut width) = (Vec::new(), NARROWEST * sizes[0]);
        while widths.len() < 2 || width < WIDENING * WIDEST * sizes[1] {
            widths.push((width, [slopes(-width), slopes(width)]));
            width *= WIDENING;
        }
        Self { widths }
    }

    /// A rough magnitude of a function's slope, or 0.
    pub fn magnitude(&self, row: usize) -> f64 {
        let sides = self.sides(1, row).into_iter().filter(|it| it.is_finite());
        sides.fold(0.0, |largest, side| side.abs().max(largest))
    }

    /// The slope of a function whose terms are of this `size`. At a corner it is the mean of both
    /// sides, and it leaves out a jump. It is NaN if the function has no value on either side.
    pub fn slope(&self, row: usize, size: f64) -> (f64, Option<Break>) {
        let (near, far) = (self.sides(0, row), self.sides(1, row));
        let is_significant = |slope: f64| slope.abs() * self.widths[0].0 > SIGNIFICANT * size;
        let jumps = [0, 1].map(|k| is_significant(near[k]) && near[k].abs() > 1.5 * far[k].abs());
        let gap = |[below, above]: [f64; 2]| (above - below).abs();
        let has_corner = is_significant(gap(near))
            && gap(near) > CORNER * near[0].abs().max(near[1].abs())
            && gap(far) < 2.0 * gap(near);
        let used: Vec<usize> = (0..2)
            .filter(|&k| near[k].is_finite() && !jumps[k])
            .collect();
        let found = match (jumps.contains(&true), has_corner) {
            (true, _) if used.is_empty() => return (0.0, Some(Break::Jump)),
            (true, _) => Some(Break::Jump),
            (false, true) => Some(Break::Corner),
            (false, false) => None,
        };
        let mean = |width: usize| {
            let sides = self.sides(width, row);
            used.iter().map(|&k| sides[k]).sum::<f64>() / used.len() as f64
        };
        // The best width is the one that the next agrees with best.
        let estimates = (1..self.widths.len()).map(|next| {
            let rounding = ROUNDING * size / self.widths[next - 1].0;
            (
                mean(next - 1),
                (mean(next) - mean(next - 1)).abs() + rounding,
            )
        });
        let best = estimates
            .filter(|(_, error)| error.is_finite())
            .min_by(|a, b| a.1.total_cmp(&b.1));
        let (slope, error) = best.unwrap_or((mean(0), 0.0));
        (
            if error > 0.5 * slope.abs() {
                0.0
            } else {
                slope
            },
            found,
        )
    }

    fn sides(&self, width: usize, row: usize) -> [f64; 2] {
        self.widths[width].1.each_ref().map(|side| side[row])
    }
}
