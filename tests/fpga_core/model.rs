//! The solver core's arithmetic, bit for bit, in the host's `f64`.

/// The most unknowns, and the most rows of a Jacobian.
pub const CAPACITY: usize = 64;

/// A row of one of the core's memories.
pub type Row = [f64; CAPACITY];

/// Why the core gives no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Singular(usize),
    Indefinite(usize),
    NotFinite,
}

/// Only upper triangles are read and written. No size may exceed [`CAPACITY`].
pub struct Model {
    size: usize,
    work: Vec<Row>,
    /// The reciprocals of D on the diagonal, and minus the transpose of L above it.
    factors: Vec<Row>,
    /// The largest exponent that each diagonal entry has had.
    peaks: [u16; CAPACITY],
    finite: bool,
}

impl Model {
    pub fn new() -> Self {
        Self {
            size: 0,
            work: vec![[0.0; CAPACITY]; CAPACITY],
            factors: vec![[0.0; CAPACITY]; CAPACITY],
            peaks: [0; CAPACITY],
            finite: true,
        }
    }

    /// The latest product or inverse, or in its first row the latest solution.
    pub fn result(&self) -> &[Row] {
        &self.work[..self.size]
    }

    /// Starts from `matrix`, plus Jᵀ diag(w) J if there are weights.
    pub fn load(
        &mut self,
        matrix: &[Row],
        jacobian: &[Row],
        weights: &[f64],
    ) -> Result<(), Failure> {
        let n = matrix.len();
        (self.size, self.finite) = (n, true);
        for (i, row) in matrix.iter().enumerate() {
            self.finite &= scale(&mut self.work[i][i..n], 1.0, &row[i..n]);
            self.peaks[i] = exponent(self.work[i][i]);
        }
        for (k, (gradient, &weight)) in jacobian.iter().zip(weights).enumerate() {
            self.finite &= scale(&mut self.factors[k][..n], weight, &gradient[..n]);
            for (i, &scalar) in gradient[..n].iter().enumerate() {
                self.update(i, scalar, k);
            }
        }
        self.check_finite()
    }

    /// Factors what was loaded. The pivots of the last `multipliers` unknowns must be negative.
    pub fn factor(&mut self, multipliers: usize) -> Result<(), Failure> {
        let n = self.size;
        for k in 0..n {
            self.check_finite()?;
            let reciprocal = 1.0 / self.pivot(k, k + multipliers >= n)?;
            self.work[k][k] = -1.0;
            self.finite &= scale(&mut self.factors[k][k..n], -reciprocal, &self.work[k][k..n]);
            for i in k + 1..n {
                self.update(i, self.work[k][i], k);
            }
        }
        self.check_finite()
    }

    /// Solves with the kept factors.
    pub fn solve(&mut self, rhs: &[f64]) -> Result<(), Failure> {
        self.finite = scale(&mut self.work[0][..self.size], 1.0, rhs);
        self.substitute(0);
        self.check_finite()
    }

    /// Inverts with the kept factors.
    pub fn invert(&mut self) -> Result<(), Failure> {
        self.finite = true;
        for i in 0..self.size {
            self.work[i].fill(0.0);
            self.work[i][i] = 1.0;
            self.substitute(i);
        }
        self.check_finite()
    }

    fn update(&mut self, i: usize, scalar: f64, k: usize) {
        let n = self.size;
        self.finite &= add_scaled(&mut self.work[i][i..n], scalar, &self.factors[k][i..n]);
        self.peaks[i] = self.peaks[i].max(exponent(self.work[i][i]));
    }

    fn pivot(&self, k: usize, is_multiplier: bool) -> Result<f64, Failure> {
        let pivot = self.work[k][k];
        let lost_bits = if is_multiplier { 42 } else { 48 };
        match exponent(pivot) {
            // The reciprocal would be flushed to zero.
            2045.. => Err(Failure::NotFinite),
            left if left == 0 || left + lost_bits <= self.peaks[k] => Err(Failure::Singular(k)),
            _ if (pivot < 0.0) != is_multiplier => Err(Failure::Indefinite(k)),
            _ => Ok(pivot),
        }
    }

    /// Solves in place for row `i`, whose entries before the diagonal are zero and are not wanted.
    fn substitute(&mut self, i: usize) {
        let (n, x) = (self.size, &mut self.work[i]);
        for k in i..n {
            let scalar = std::mem::take(&mut x[k]);
            self.finite &= add_scaled(&mut x[k..n], scalar, &self.factors[k][k..n]);
        }
        for k in (i + 1..n).rev() {
            for j in i..k {
                x[j] = lane(x[j], x[k], self.factors[j][k]);
                self.finite &= x[j].is_finite();
            }
        }
    }

    fn check_finite(&self) -> Result<(), Failure> {
        self.finite.then_some(()).ok_or(Failure::NotFinite)
    }
}

fn exponent(value: f64) -> u16 {
    (value.to_bits() >> 52) as u16 & 0x7FF
}

fn flushed(value: f64) -> f64 {
    if value.abs() < f64::MIN_POSITIVE {
        0.0_f64.copysign(value)
    } else {
        value
    }
}

/// The one operation of the core's lanes. It rounds twice, and knows no subnormals.
fn lane(addend: f64, scalar: f64, entry: f64) -> f64 {
    flushed(addend + flushed(flushed(scalar) * flushed(entry)))
}

/// Adds `scalar` times `entries` to `row`, and says whether every result is finite.
fn add_scaled(row: &mut [f64], scalar: f64, entries: &[f64]) -> bool {
    row.iter_mut()
        .zip(entries)
        .fold(true, |finite, (sum, &entry)| {
            *sum = lane(*sum, scalar, entry);
            finite & sum.is_finite()
        })
}

fn scale(row: &mut [f64], scalar: f64, entries: &[f64]) -> bool {
    row.fill(0.0);
    add_scaled(row, scalar, entries)
}
