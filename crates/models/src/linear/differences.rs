//! Slopes from central differences of several widths, and whether they exist at all.

/// The usual narrowest difference, as a part of the variable's size, and the factor from one to the next.
const NARROWEST: f64 = 1e-6;
const WIDENING: f64 = 8.0;
/// The widest reaches this part of the size. It finds a slope that rounding hides from the others.
const WIDEST: f64 = 2e-3;
/// Up to this many narrower ones are added while the slopes of the narrowest two differ by this part.
const NARROWINGS: usize = 3;
const CURVED: f64 = 1e-3;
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
    /// The place of the usual narrowest.
    usual: usize,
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
        let mut found = Self { widths, usual: 0 };
        while found.usual < NARROWINGS
            && (0..centre.len()).any(|row| found.disagreement(0, row, centre[row].abs()) > CURVED)
        {
            let width = found.widths[0].0 / WIDENING;
            found
                .widths
                .insert(0, (width, [slopes(-width), slopes(width)]));
            found.usual += 1;
        }
        found
    }

    /// A rough magnitude of a function's slope, or 0.
    pub fn magnitude(&self, row: usize) -> f64 {
        let sides = self
            .sides(self.usual + 1, row)
            .into_iter()
            .filter(|it| it.is_finite());
        sides.fold(0.0, |largest, side| side.abs().max(largest))
    }

    /// The slope of a function whose terms are of this `size`. At a corner it is the mean of both
    /// sides, and it leaves out a jump. It is NaN if the function has no value on either side.
    pub fn slope(&self, row: usize, size: f64) -> (f64, Option<Break>) {
        let first = self.narrowest(row, size);
        let (near, far) = (self.sides(first, row), self.sides(first + 1, row));
        let is_significant = |slope: f64| slope.abs() * self.widths[first].0 > SIGNIFICANT * size;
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
        // The best width is the one that the next agrees with best. But two that reach across a pole
        // or a bump agree too, so none may contradict a narrower one by more than its error.
        let (mut best, mut allowed) = (None::<(f64, f64)>, [f64::NEG_INFINITY, f64::INFINITY]);
        for width in first..self.widths.len() - 1 {
            let (slope, per_width) = (mean(width), size / self.widths[width].0);
            let change = (mean(width + 1) - slope).abs();
            if !change.is_finite() {
                continue;
            }
            if slope < allowed[0] || slope > allowed[1] {
                break;
            }
            let error = change + ROUNDING * per_width;
            if best.is_none_or(|(_, least)| error < least) {
                best = Some((slope, error));
            }
            let margin = 2.0 * change + SIGNIFICANT * per_width;
            allowed = [
                allowed[0].max(slope - margin),
                allowed[1].min(slope + margin),
            ];
        }
        let (slope, error) = best.unwrap_or((mean(first), 0.0));
        (
            if error > 0.5 * slope.abs() {
                0.0
            } else {
                slope
            },
            found,
        )
    }

    /// The narrowest width that a function needs. A sharp curve straightens out at narrower ones,
    /// which a jump does not.
    fn narrowest(&self, row: usize, size: f64) -> usize {
        let (mut first, mut least) = (self.usual, self.disagreement(self.usual, row, size));
        for width in (0..self.usual).rev() {
            let disagreement = self.disagreement(width, row, size);
            let is_significant = self
                .sides(width, row)
                .iter()
                .any(|slope| slope.abs() * self.widths[width].0 > SIGNIFICANT * size);
            if least > CURVED && is_significant && disagreement < 0.5 * least.min(0.2) {
                (first, least) = (width, disagreement);
            }
        }
        first
    }

    /// The part by which the slopes at a width and at the next differ, on the worse side. It is 0 if
    /// rounding explains it.
    fn disagreement(&self, width: usize, row: usize, size: f64) -> f64 {
        let (near, far) = (self.sides(width, row), self.sides(width + 1, row));
        let parts = near.into_iter().zip(far).map(|(near, far)| {
            let change = (near - far).abs();
            match change * self.widths[width].0 > SIGNIFICANT * size {
                true => change / near.abs().max(far.abs()),
                false => 0.0,
            }
        });
        parts.fold(0.0, f64::max)
    }

    fn sides(&self, width: usize, row: usize) -> [f64; 2] {
        self.widths[width].1.each_ref().map(|side| side[row])
    }
}
