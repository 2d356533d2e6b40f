//! Multilinear interpolation. An axis is searched once, and the result serves every table on it.

/// The most axes that a table can have. A look-up reads 2ⁿ corners.
pub const MAX_AXES: usize = 8;

/// Breakpoints in rising order.
#[derive(Clone, Debug)]
pub struct Axis {
    points: Vec<f64>,
    /// The interval found last, which is nearly always the next one too. It changes no result.
    last: std::cell::Cell<usize>,
}

impl PartialEq for Axis {
    fn eq(&self, other: &Self) -> bool {
        self.points == other.points
    }
}

/// Where a value lies on an axis.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cell {
    /// The breakpoint that begins its interval.
    pub index: usize,
    /// How far through the interval it is.
    pub weight: f64,
}

impl Axis {
    /// Fails, with the cause, unless there are points and they rise.
    pub fn new(points: Vec<f64>) -> Result<Self, String> {
        match points.windows(2).find(|pair| pair[0] >= pair[1]) {
            Some(pair) => Err(format!(
                "breakpoints must rise, but {} follows {}",
                pair[1], pair[0]
            )),
            None if points.is_empty() => Err("there are no breakpoints".to_owned()),
            None => Ok(Self {
                points,
                last: 0.into(),
            }),
        }
    }

    pub fn len(&self) -> usize {
        self.points.len()
    }

    pub fn range(&self) -> Range {
        Range {
            low: self.points[0],
            high: self.points[self.points.len() - 1],
        }
    }

    /// The cell of `value`. Beyond an end, the last interval goes on.
    #[inline]
    pub fn locate(&self, value: f64) -> Cell {
        let [_, inner @ .., _] = &self.points[..] else {
            return Cell::default();
        };
        let mut index = self.last.get();
        if !(self.points[index]..self.points[index + 1]).contains(&value) {
            index = inner.partition_point(|&point| point <= value);
            self.last.set(index);
        }
        let (low, high) = (self.points[index], self.points[index + 1]);
        let weight = (value - low) / (high - low);
        Cell { index, weight }
    }
}

/// The values from `low` to `high`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub low: f64,
    pub high: f64,
}

impl Range {
    pub const ALL: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);

    pub const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    /// The nearest value in the range. NaN stays NaN.
    #[inline]
    pub fn clamp(self, value: f64) -> f64 {
        let value = if value < self.low { self.low } else { value };
        if value > self.high { self.high } else { value }
    }

    /// Whether `value` is outside by more than the rounding of a change of unit.
    #[inline]
    pub fn excludes(self, value: f64) -> bool {
        const ROUNDING: f64 = 1e-9;
        (value < self.low - ROUNDING) | (value > self.high + ROUNDING)
    }

    pub fn intersect(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.high.min(other.high))
    }
}

/// Holds values to the range of some data, and notes whether one has left it.
#[derive(Clone, Copy, Debug)]
pub struct Fence {
    /// Whether values pass as they are.
    pub extrapolates: bool,
    pub is_crossed: bool,
}

impl Fence {
    pub fn new(extrapolates: bool) -> Self {
        Self {
            extrapolates,
            is_crossed: false,
        }
    }

    #[inline]
    pub fn admit(&mut self, range: Range, value: f64) -> f64 {
        self.is_crossed |= range.excludes(value);
        if self.extrapolates {
            value
        } else {
            range.clamp(value)
        }
    }

    #[inline]
    pub fn locate(&mut self, axis: &Axis, value: f64) -> Cell {
        axis.locate(self.admit(axis.range(), value))
    }
}

/// `N` tables on one grid, side by side, so that a look-up serves them all.
#[derive(Clone, Debug)]
pub struct Table<const N: usize> {
    nodes: Vec<[f64; N]>,
    /// Zero for an axis of one point, which has no second corner.
    strides: [usize; MAX_AXES],
}

impl<const N: usize> Table<N> {
    /// Each of `tables` has a value for every node of the grid, with the first axis fastest.
    pub fn new(lengths: &[usize], tables: [&[f64]; N]) -> Self {
        let (mut strides, mut count) = ([0; MAX_AXES], 1);
        for (stride, &length) in strides.iter_mut().zip(lengths) {
            *stride = if length > 1 { count } else { 0 };
            count *= length;
        }
        let nodes = (0..count).map(|node| tables.map(|table| table[node]));
        Self {
            nodes: nodes.collect(),
            strides,
        }
    }

    /// Each table's value, given a cell on each axis.
    #[inline(always)]
    pub fn at(&self, cells: &[Cell]) -> [f64; N] {
        let mut sums = [0.0; N];
        for corner in 0..1_usize << cells.len() {
            let (mut node, mut weight) = (0, 1.0);
            for (axis, (cell, stride)) in cells.iter().zip(&self.strides).enumerate() {
                let side = (corner >> axis) & 1;
                node += (cell.index + side) * stride;
                weight *= [1.0 - cell.weight, cell.weight][side];
            }
            for (sum, value) in sums.iter_mut().zip(&self.nodes[node]) {
                *sum += weight * value;
            }
        }
        sums
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_multilinear_function_is_exact_inside_and_outside(x in -9.0..9.0, y in -9.0..9.0) {
            let function = |x: f64, y: f64| 1.0 + 2.0 * x - 3.0 * y + 0.5 * x * y;
            let axis = |points: &[f64]| Axis::new(points.to_vec()).unwrap();
            let (xs, lone, ys) = (axis(&[-4.0, -1.0, 0.5, 6.0]), axis(&[7.0]), axis(&[0.0, 2.0]));
            let rows = ys.points.iter();
            let values = rows.flat_map(|&y| xs.points.iter().map(move |&x| function(x, y)));
            let table = Table::new(&[4, 1, 2], [&values.collect::<Vec<_>>()[..]]);
            for extrapolates in [true, false] {
                let mut fence = Fence::new(extrapolates);
                let cells = [fence.locate(&xs, x), lone.locate(x), fence.locate(&ys, y)];
                let held = (x.clamp(-4.0, 6.0), y.clamp(0.0, 2.0));
                let expected = if extrapolates { function(x, y) } else { function(held.0, held.1) };
                prop_assert!((table.at(&cells)[0] - expected).abs() < 1e-11);
                prop_assert_eq!(fence.is_crossed, held != (x, y));
            }
        }
    }
}
