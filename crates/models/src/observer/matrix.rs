//! Small dense matrices whose rows are padded to whole vector registers.

use std::ops::{Deref, DerefMut, Index, IndexMut, Range};

use hardloop_core::signal::Fault;
use hardloop_numerics::linalg::Math;

/// How many numbers the kernels handle at once.
pub const LANE: usize = 8;
/// How many rows of a product are kept in registers at once.
const BLOCK_ROWS: usize = 4;
/// How many lanes of one row are.
const BLOCK_LANES: usize = 5;

pub type Lane = [f64; LANE];

/// A row-major matrix. Its padding holds zeros, so kernels need no remainder loops.
#[derive(Clone, Debug)]
pub struct Matrix {
    rows: usize,
    columns: usize,
    stride: usize,
    lanes: Aligned,
}

/// Lanes that each fill one line of the cache. A store across two lines takes twice as long.
#[derive(Debug)]
struct Aligned {
    numbers: Vec<f64>,
    used: Range<usize>,
}

impl Aligned {
    fn zeros(lanes: usize) -> Self {
        let numbers = vec![0.0; (lanes + 1) * LANE];
        let first = numbers.as_ptr().align_offset(size_of::<Lane>()).min(LANE);
        Self {
            numbers,
            used: first..first + lanes * LANE,
        }
    }
}

impl Clone for Aligned {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.len());
        copy.copy_from_slice(self);
        copy
    }
}

impl Deref for Aligned {
    type Target = [Lane];

    #[inline(always)]
    fn deref(&self) -> &[Lane] {
        self.numbers[self.used.clone()].as_chunks().0
    }
}

impl DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Lane] {
        self.numbers[self.used.clone()].as_chunks_mut().0
    }
}

impl Matrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        let stride = columns.div_ceil(LANE).max(1);
        let lanes = Aligned::zeros(rows.next_multiple_of(BLOCK_ROWS) * stride);
        Self {
            rows,
            columns,
            stride,
            lanes,
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    #[inline(always)]
    pub fn lanes(&self, row: usize) -> &[Lane] {
        &self.lanes[row * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub fn lanes_mut(&mut self, row: usize) -> &mut [Lane] {
        &mut self.lanes[row * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.lanes(row).as_flattened()[..self.columns]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f64] {
        let columns = self.columns;
        &mut self.lanes_mut(row).as_flattened_mut()[..columns]
    }

    /// Every number, padding included.
    pub fn numbers_mut(&mut self) -> &mut [f64] {
        self.lanes.as_flattened_mut()
    }

    pub fn clear(&mut self) {
        self.numbers_mut().fill(0.0);
    }

    #[inline(always)]
    fn all_lanes(&self) -> &[Lane] {
        &self.lanes[..self.rows * self.stride]
    }

    #[inline(always)]
    pub fn each_row(&self) -> impl Iterator<Item = &[Lane]> {
        self.all_lanes().chunks_exact(self.stride)
    }

    #[inline(always)]
    pub fn each_row_mut(&mut self) -> impl Iterator<Item = &mut [Lane]> {
        self.lanes.chunks_exact_mut(self.stride).take(self.rows)
    }

    /// Transposes this square matrix.
    pub fn transpose(&mut self) {
        for row in 0..self.rows {
            for column in 0..row {
                let (below, above) = (self[(row, column)], self[(column, row)]);
                (self[(row, column)], self[(column, row)]) = (above, below);
            }
        }
    }

    /// Becomes `left` times `right`, in as many rows as both have. A row of `left` holds zeros
    /// after its `length`, which must not fall from one row to the next.
    #[inline(always)]
    pub fn set_product(
        &mut self,
        math: Math,
        left: &Self,
        right: &Self,
        length: impl Fn(usize) -> usize,
    ) {
        for lane in 0..right.stride {
            let column = &right.all_lanes()[lane..];
            let is_zero = |values: &&Lane| **values == [0.0; LANE];
            let first = column
                .iter()
                .step_by(right.stride)
                .take_while(is_zero)
                .count();
            for top in (0..right.rows.min(left.rows)).step_by(BLOCK_ROWS) {
                let end = length(top + BLOCK_ROWS - 1).min(right.rows);
                let factors: [&[f64]; BLOCK_ROWS] =
                    std::array::from_fn(|i| &left.row(top + i)[..end]);
                let mut sums = [[0.0; LANE]; BLOCK_ROWS];
                for inner in first..end {
                    let values = &column[inner * right.stride];
                    for (sum, factor) in sums.iter_mut().zip(factors) {
                        add_lane(math, sum, factor[inner], values);
                    }
                }
                for (i, sum) in sums.into_iter().enumerate() {
                    self.lanes_mut(top + i)[lane] = sum;
                }
            }
        }
    }

    /// Lists the entries of a column that are not zero, each with its row, and returns how many.
    #[inline(always)]
    pub fn find_entries(
        &self,
        column: usize,
        rows: [Range<usize>; 2],
        found: &mut [(usize, f64)],
    ) -> usize {
        let (numbers, stride) = (&self.lanes.as_flattened()[column..], self.stride * LANE);
        let mut count = 0;
        for rows in rows {
            for row in rows {
                let entry = numbers[row * stride];
                found[count] = (row, entry);
                count += usize::from(entry != 0.0);
            }
        }
        count
    }

    /// Sets `sums` to the sum of some rows, each times its factor.
    #[inline(always)]
    pub fn combine_rows(&self, math: Math, terms: &[(usize, f64)], sums: &mut [Lane]) {
        for (group, sums) in sums.chunks_mut(BLOCK_LANES).enumerate() {
            match sums.len() {
                1 => self.combine::<1>(math, terms, group * BLOCK_LANES, sums),
                2 => self.combine::<2>(math, terms, group * BLOCK_LANES, sums),
                3 => self.combine::<3>(math, terms, group * BLOCK_LANES, sums),
                4 => self.combine::<4>(math, terms, group * BLOCK_LANES, sums),
                _ => self.combine::<BLOCK_LANES>(math, terms, group * BLOCK_LANES, sums),
            }
        }
    }

    /// Adds `values` to some rows, each time times a factor.
    #[inline(always)]
    pub fn add_to_rows(&mut self, math: Math, terms: &[(usize, f64)], values: &[Lane]) {
        for (group, values) in values.chunks(BLOCK_LANES).enumerate() {
            match values.len() {
                1 => self.spread::<1>(math, terms, group * BLOCK_LANES, values),
                2 => self.spread::<2>(math, terms, group * BLOCK_LANES, values),
                3 => self.spread::<3>(math, terms, group * BLOCK_LANES, values),
                4 => self.spread::<4>(math, terms, group * BLOCK_LANES, values),
                _ => self.spread::<BLOCK_LANES>(math, terms, group * BLOCK_LANES, values),
            }
        }
    }

    /// With a fixed number of lanes, the sums stay in registers.
    #[inline(always)]
    fn combine<const N: usize>(
        &self,
        math: Math,
        terms: &[(usize, f64)],
        first: usize,
        into: &mut [Lane],
    ) {
        let (mut sums, lanes, stride) = ([[0.0; LANE]; N], &self.lanes[first..], self.stride);
        for &(row, factor) in terms {
            add_scaled(math, &mut sums, factor, &lanes[row * stride..][..N]);
        }
        into.copy_from_slice(&sums);
    }

    #[inline(always)]
    fn spread<const N: usize>(
        &mut self,
        math: Math,
        terms: &[(usize, f64)],
        first: usize,
        values: &[Lane],
    ) {
        let values: [Lane; N] = std::array::from_fn(|lane| values[lane]);
        let (lanes, stride) = (&mut self.lanes[first..], self.stride);
        for &(row, factor) in terms {
            add_scaled(math, &mut lanes[row * stride..][..N], factor, &values);
        }
    }

    /// Inverts this square matrix in place, by Gauss-Jordan elimination with row exchanges.
    /// `pivots` and `pivot_row` are scratch, of one row's length.
    #[inline(always)]
    pub fn invert(
        &mut self,
        math: Math,
        pivots: &mut [usize],
        pivot_row: &mut [Lane],
    ) -> Result<(), Fault> {
        let (size, stride) = (self.rows, self.stride);
        let pivot_row = &mut pivot_row[..stride];
        for column in 0..size {
            let magnitude = |row: &usize| self[(*row, column)].abs();
            let largest = (column..size).max_by(|a, b| magnitude(a).total_cmp(&magnitude(b)));
            pivots[column] = largest.unwrap_or(column);
            for lane in 0..stride {
                self.lanes
                    .swap(column * stride + lane, pivots[column] * stride + lane);
            }
            let inverse = 1.0 / std::mem::replace(&mut self[(column, column)], 1.0);
            if !inverse.is_normal() {
                return Err(Fault::Singular);
            }
            self.row_mut(column).iter_mut().for_each(|x| *x *= inverse);
            pivot_row.copy_from_slice(self.lanes(column));
            for row in (0..size).filter(|&row| row != column) {
                let factor = std::mem::take(&mut self[(row, column)]);
                if factor != 0.0 {
                    add_scaled(math, self.lanes_mut(row), -factor, pivot_row);
                }
            }
        }
        for column in (0..size).rev().filter(|&column| pivots[column] != column) {
            (0..size).for_each(|row| self.row_mut(row).swap(column, pivots[column]));
        }
        Ok(())
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;

    #[inline(always)]
    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.lanes[row * self.stride + column / LANE][column % LANE]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    #[inline(always)]
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut f64 {
        &mut self.lanes[row * self.stride + column / LANE][column % LANE]
    }
}

/// A padded row of zeros.
pub fn zero_lanes(length: usize) -> Vec<Lane> {
    vec![[0.0; LANE]; length.div_ceil(LANE).max(1)]
}

#[inline(always)]
pub fn add_lane(math: Math, sum: &mut Lane, factor: f64, values: &Lane) {
    *sum = std::array::from_fn(|i| math.mul_add(factor, values[i], sum[i]));
}

/// Adds `factor * values` to `sums`, as far as the shorter one goes.
#[inline(always)]
pub fn add_scaled(math: Math, sums: &mut [Lane], factor: f64, values: &[Lane]) {
    for (sum, values) in sums.iter_mut().zip(values) {
        add_lane(math, sum, factor, values);
    }
}

/// The scalar product, as far as the shorter one goes.
#[inline(always)]
pub fn dot(math: Math, a: &[Lane], b: &[Lane]) -> f64 {
    let mut sum = [0.0; LANE];
    for (a, b) in a.iter().zip(b) {
        sum = std::array::from_fn(|i| math.mul_add(a[i], b[i], sum[i]));
    }
    let half: [f64; 4] = std::array::from_fn(|i| sum[i] + sum[i + 4]);
    (half[0] + half[2]) + (half[1] + half[3])
}
