//! A bit-exact software model of the core's factorisation and solve.
//!
//! It skips the entries that the pattern keeps at zero, which changes only signs of zeros.

/// How many bits a pivot may lose to cancellation, for a coordinate and for a multiplier.
const MAX_LOST_BITS: [u16; 2] = [48, 42];
/// From this biased exponent up, a reciprocal would be flushed to zero.
const MAX_PIVOT_EXPONENT: u16 = 2045;

pub(super) struct CoreModel {
    size: usize,
    /// How many pivots are positive. The rest are negative.
    coordinates: usize,
    /// For each row, the columns right of the diagonal that are other than zero in the factor.
    columns: Vec<Vec<usize>>,
    /// Row by row: the reciprocals of D on the diagonal, and minus the transpose of L above it.
    factors: Vec<f64>,
    /// The pivot's row before it is scaled.
    pivot_row: Vec<f64>,
    /// The largest exponent that each diagonal entry has had.
    max_exponents: Vec<u16>,
}

#[inline(always)]
fn exponent(value: f64) -> u16 {
    (value.to_bits() >> 52) as u16 & 0x7ff
}

/// The core has no subnormal numbers.
#[inline(always)]
fn flushed(value: f64) -> f64 {
    if exponent(value) == 0 { 0.0 } else { value }
}

#[inline(always)]
fn add_product(sum: &mut f64, a: f64, b: f64) {
    *sum = flushed(*sum + flushed(a * b));
}

impl CoreModel {
    /// For matrices that have only these entries in their upper triangle.
    pub fn new(
        size: usize,
        multipliers: usize,
        entries: impl Iterator<Item = (usize, usize)>,
    ) -> Self {
        let mut columns = vec![Vec::new(); size];
        for (row, column) in entries.filter(|(row, column)| row != column) {
            columns[row].push(column);
        }
        for row in 0..size {
            columns[row].sort_unstable();
            columns[row].dedup();
            if let Some((&next, fill)) = columns[row].clone().split_first() {
                columns[next].extend(fill);
            }
        }
        Self {
            size,
            coordinates: size - multipliers,
            columns,
            factors: vec![0.0; size * size],
            pivot_row: vec![0.0; size],
            max_exponents: vec![0; size],
        }
    }

    /// Whether the matrix with these upper entries has factors that the core would accept.
    pub fn factor(&mut self, entries: impl Iterator<Item = (usize, usize, f64)>) -> bool {
        let (n, work) = (self.size, &mut self.factors);
        for (row, columns) in self.columns.iter().enumerate() {
            for column in columns.iter().chain([&row]) {
                work[row * n + column] = 0.0;
            }
        }
        entries.for_each(|(row, column, value)| work[row * n + column] = flushed(value));
        for (row, max_exponent) in self.max_exponents.iter_mut().enumerate() {
            *max_exponent = exponent(work[row * n + row]);
        }
        for (k, columns) in self.columns.iter().enumerate() {
            let (above, below) = work.split_at_mut((k + 1) * n);
            let (factors, is_multiplier) = (&mut above[k * n..], k >= self.coordinates);
            let (pivot, max_lost_bits) = (factors[k], MAX_LOST_BITS[usize::from(is_multiplier)]);
            if !(1..MAX_PIVOT_EXPONENT).contains(&exponent(pivot))
                || exponent(pivot) + max_lost_bits <= self.max_exponents[k]
                || pivot.is_sign_negative() != is_multiplier
            {
                return false;
            }
            factors[k] = 1.0 / pivot;
            for &column in columns {
                self.pivot_row[column] = factors[column];
                factors[column] = flushed(-factors[k] * factors[column]);
            }
            // An infinity or a NaN among these reaches a later pivot, and is refused there.
            for (first, &row) in columns.iter().enumerate() {
                let (sums, scalar) = (&mut below[(row - k - 1) * n..][..n], self.pivot_row[row]);
                for &column in &columns[first..] {
                    add_product(&mut sums[column], scalar, factors[column]);
                }
                self.max_exponents[row] = self.max_exponents[row].max(exponent(sums[row]));
            }
        }
        true
    }

    /// Replaces the right-hand side `x` with the solution, after a factorisation that succeeded.
    pub fn solve(&self, x: &mut [f64]) {
        x.iter_mut().for_each(|x| *x = flushed(*x));
        let rows = (self.factors.chunks_exact(self.size).zip(&self.columns)).enumerate();
        for (k, (factors, columns)) in rows.clone() {
            let scalar = x[k];
            x[k] = flushed(scalar * factors[k]);
            for &column in columns {
                add_product(&mut x[column], scalar, factors[column]);
            }
        }
        for (k, (factors, columns)) in rows.rev() {
            let mut sum = x[k];
            for &column in columns.iter().rev() {
                add_product(&mut sum, x[column], factors[column]);
            }
            x[k] = sum;
        }
    }
}
