//! Look-up tables with linear interpolation, in one or more dimensions.
//!
//! An [`Axis`] is searched once, and the result serves every [`Table`] on it:
//!
//! ```
//! use hardloop_numerics::table::{Axis, Table};
//!
//! let (speed, load) = (Axis::new(vec![0.0, 10.0])?, Axis::new(vec![0.0, 1.0, 3.0])?);
//! let torque = Table::new(&[2, 3], [&[0.0, 2.0, 4.0, 6.0, 8.0, 10.0]]);
//! assert_eq!(torque.at(&[speed.locate(5.0), load.locate(2.0)]), [7.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Table::at`], [`Curve::at`] and [`Bracket::interpolate`] round differently. A model that changes
//! from one to another no longer replays its recordings bit for bit.

mod axis;
mod curve;
mod range;

pub use axis::{Axis, AxisError, Bracket, Cell};
pub use curve::Curve;
pub use range::{Range, RangeLimiter};

/// The most axes that a table can have. A look-up reads 2ⁿ corners.
pub const MAX_AXES: usize = 8;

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

    /// Each table's value, given a cell on each axis: the weighted sum of the cell's corners.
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
            let (xs, single, ys) = (axis(&[-4.0, -1.0, 0.5, 6.0]), axis(&[7.0]), axis(&[0.0, 2.0]));
            let rows = ys.points().iter();
            let values = rows.flat_map(|&y| xs.points().iter().map(move |&x| function(x, y)));
            let table = Table::new(&[4, 1, 2], [&values.collect::<Vec<_>>()[..]]);
            for extrapolates in [true, false] {
                let mut limiter = RangeLimiter::new(extrapolates);
                let cells = [limiter.locate(&xs, x), single.locate(x), limiter.locate(&ys, y)];
                let clamped = (x.clamp(-4.0, 6.0), y.clamp(0.0, 2.0));
                let expected = if extrapolates { function(x, y) } else { function(clamped.0, clamped.1) };
                prop_assert!((table.at(&cells)[0] - expected).abs() < 1e-11);
                prop_assert_eq!(limiter.is_exceeded, clamped != (x, y));
            }
        }
    }
}
