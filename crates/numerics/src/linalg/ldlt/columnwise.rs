//! The kernel that keeps each column of a tile in one register, or in plain scalars.

// Constant bounds and plain indices are what lets these loops unroll into straight code.
#![allow(clippy::needless_range_loop)]

use std::marker::PhantomData;

use super::kernel::Kernel;
use crate::linalg::isa::Math;

/// A column of `B` values.
pub(super) trait Lanes<const B: usize>: Copy + Send + 'static {
    const MATH: Math;
    const PANEL_WIDTH: usize;

    fn run<T>(work: impl FnOnce() -> T) -> T;
    fn new(values: &[f64; B]) -> Self;
    fn splat(value: f64) -> Self;
    fn values(&self) -> &[f64; B];
    fn values_mut(&mut self) -> &mut [f64; B];
    fn add(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    /// `self - a b`, lane by lane.
    fn sub_product(self, a: Self, b: Self) -> Self;
    /// The sum of each column's lanes.
    fn totals(columns: [Self; B]) -> Self;
}

impl<const B: usize> Lanes<B> for [f64; B] {
    const MATH: Math = Math::PORTABLE;
    const PANEL_WIDTH: usize = if B == 2 { 2 } else { 1 };

    #[inline(always)]
    fn run<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(always)]
    fn new(values: &[f64; B]) -> Self {
        *values
    }

    #[inline(always)]
    fn splat(value: f64) -> Self {
        [value; B]
    }

    #[inline(always)]
    fn values(&self) -> &[f64; B] {
        self
    }

    #[inline(always)]
    fn values_mut(&mut self) -> &mut [f64; B] {
        self
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        std::array::from_fn(|i| self[i] + other[i])
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        std::array::from_fn(|i| self[i] * other[i])
    }

    #[inline(always)]
    fn sub_product(self, a: Self, b: Self) -> Self {
        std::array::from_fn(|i| Math::PORTABLE.mul_add(-a[i], b[i], self[i]))
    }

    #[inline(always)]
    fn totals(columns: [Self; B]) -> Self {
        std::array::from_fn(|i| columns[i].iter().sum())
    }
}

/// A diagonal tile as `l d lᵀ`.
#[derive(Clone, Copy)]
pub(super) struct ScalarPivots<const B: usize> {
    lower: [[f64; B]; B],
    pub pivots: [f64; B],
    reciprocals: [f64; B],
}

impl<const B: usize> ScalarPivots<B> {
    /// Factors the tile whose lower triangle `entry(row, column)` gives.
    #[inline(always)]
    pub fn new(math: Math, entry: impl Fn(usize, usize) -> f64) -> Self {
        let mut unscaled = [[0.0; B]; B];
        let mut this = Self {
            lower: unscaled,
            pivots: [0.0; B],
            reciprocals: [0.0; B],
        };
        for c in 0..B {
            for r in c..B {
                unscaled[r][c] = entry(r, c);
                for k in 0..c {
                    unscaled[r][c] =
                        math.mul_add(-this.lower[r][k], unscaled[c][k], unscaled[r][c]);
                }
            }
            this.pivots[c] = unscaled[c][c];
            this.reciprocals[c] = 1.0 / unscaled[c][c];
            for r in c + 1..B {
                this.lower[r][c] = unscaled[r][c] * this.reciprocals[c];
            }
        }
        this
    }
}

pub(super) struct Columnwise<V>(PhantomData<V>);

impl<V: Lanes<B>, const B: usize> Kernel<B> for Columnwise<V> {
    type Tile = [V; B];
    type Pivot = ScalarPivots<B>;
    type Vector = V;
    type Sum = [V; B];

    const PANEL_WIDTH: usize = V::PANEL_WIDTH;

    #[inline(always)]
    fn run<T>(work: impl FnOnce() -> T) -> T {
        V::run(work)
    }

    #[inline(always)]
    fn entry_index(row: usize, column: usize) -> usize {
        column * (size_of::<V>() / size_of::<f64>()) + row
    }

    #[inline(always)]
    fn from_rows(rows: &[[f64; B]; B]) -> [V; B] {
        Self::from_columns(&std::array::from_fn(|c| {
            std::array::from_fn(|r| rows[r][c])
        }))
    }

    #[inline(always)]
    fn from_columns(columns: &[[f64; B]; B]) -> [V; B] {
        let mut tile = [V::splat(0.0); B];
        for c in 0..B {
            tile[c] = V::new(&columns[c]);
        }
        tile
    }

    #[inline(always)]
    fn pivot(diagonal: &[V; B]) -> ScalarPivots<B> {
        ScalarPivots::new(V::MATH, |row, column| diagonal[column].values()[row])
    }

    #[inline(always)]
    fn pack(pivot: &ScalarPivots<B>) -> [V; B] {
        let mut tile = [V::splat(0.0); B];
        for c in 0..B {
            tile[c].values_mut()[c] = pivot.reciprocals[c];
            for r in c + 1..B {
                tile[c].values_mut()[r] = pivot.lower[r][c];
            }
        }
        tile
    }

    #[inline(always)]
    fn exceeds_thresholds(pivot: &ScalarPivots<B>, thresholds: &[f64; B]) -> bool {
        (0..B).all(|i| {
            let ratio = thresholds[i] * pivot.reciprocals[i];
            ratio > 0.0 && ratio < 1.0
        })
    }

    #[inline(always)]
    fn divide(tile: &[V; B], pivot: &ScalarPivots<B>) -> [V; B] {
        let mut x = *tile;
        for c in 0..B {
            for k in 0..c {
                x[c] = x[c].sub_product(x[k], V::splat(pivot.lower[c][k]));
            }
        }
        for c in (0..B).rev() {
            x[c] = x[c].mul(V::splat(pivot.reciprocals[c]));
            for k in (c + 1..B).rev() {
                x[c] = x[c].sub_product(x[k], V::splat(pivot.lower[k][c]));
            }
        }
        x
    }

    #[inline(always)]
    fn update<const W: usize>(target: &mut [V; B], left: [&[V; B]; W], right: &[[V; B]; W]) {
        let mut sum = *target;
        for w in 0..W {
            for k in (0..B).rev() {
                for c in 0..B {
                    sum[c] = sum[c].sub_product(left[w][k], V::splat(right[w][k].values()[c]));
                }
            }
        }
        *target = sum;
    }

    #[inline(always)]
    fn zero_vector() -> V {
        V::splat(0.0)
    }

    #[inline(always)]
    fn add_pending(b: &[f64; B], pending: &V) -> V {
        V::new(b).add(*pending)
    }

    #[inline(always)]
    fn subtract_product(pending: &mut V, tile: &[V; B], y: &V) {
        for c in 0..B {
            *pending = pending.sub_product(tile[c], V::splat(y.values()[c]));
        }
    }

    #[inline(always)]
    fn start_sum(packed: &[V; B], y: &V) -> [V; B] {
        let mut z = *y.values();
        for c in 0..B {
            for k in 0..c {
                z[c] = V::MATH.mul_add(-packed[k].values()[c], z[k], z[c]);
            }
        }
        let mut sum = [V::splat(0.0); B];
        for c in (0..B).rev() {
            z[c] *= packed[c].values()[c];
            for k in c + 1..B {
                z[c] = V::MATH.mul_add(-packed[c].values()[k], z[k], z[c]);
            }
            sum[c].values_mut()[0] = z[c];
        }
        sum
    }

    #[inline(always)]
    fn subtract_transposed(mut sum: [V; B], tile: &[V; B], x: &V) -> [V; B] {
        for c in 0..B {
            sum[c] = sum[c].sub_product(tile[c], *x);
        }
        sum
    }

    #[inline(always)]
    fn finish_sum(sum: [V; B], x: &mut [f64; B]) -> V {
        let total = V::totals(sum);
        *x = *total.values();
        total
    }

    #[inline(always)]
    fn accumulate_finite_check(finite_check: V, x: &V) -> V {
        finite_check.sub_product(*x, V::splat(0.0))
    }

    #[inline(always)]
    fn is_finite(finite_check: &V) -> bool {
        finite_check.values().iter().sum::<f64>() == 0.0
    }
}
