//! Dense LU with partial pivoting.

use super::{
    checked::{Factorisation, PIVOT_TOLERANCE, check_finite},
    isa::{Isa, Math},
    matrix::SymmetricMatrix,
    solver::{AnalyseError, SolveError, SolverInfo},
};

/// Beyond this a factorisation takes many seconds and its storage passes 150 MB.
const MAX_DIMENSION: usize = 4400;

pub(super) struct DenseLu {
    isa: Isa,
    dimension: usize,
    /// The row, column and value index of each entry of the lower triangle.
    entries: Vec<(usize, usize, usize)>,
    /// L below the diagonal and U from it on, row by row.
    factors: Vec<f64>,
    /// The row that was exchanged with each row.
    exchanges: Vec<usize>,
}

impl DenseLu {
    pub fn new(matrix: &SymmetricMatrix, isa: Isa) -> Result<Self, AnalyseError> {
        let dimension = matrix.dimension();
        if dimension > MAX_DIMENSION {
            return Err(AnalyseError(format!(
                "the solver `dense-lu` takes at most {MAX_DIMENSION} unknowns and this system \
                 has {dimension}; use `auto`"
            )));
        }
        Ok(Self {
            isa,
            dimension,
            entries: matrix.lower_entries().collect(),
            factors: vec![0.0; dimension * dimension],
            exchanges: vec![0; dimension],
        })
    }

    #[inline(always)]
    fn eliminate(&mut self, math: Math) -> Result<(), SolveError> {
        let n = self.dimension;
        let a = &mut self.factors[..];
        for k in 0..n {
            let mut best = k;
            for row in k + 1..n {
                if a[row * n + k].abs() > a[best * n + k].abs() {
                    best = row;
                }
            }
            self.exchanges[k] = best;
            if best != k {
                let (upper, lower) = a.split_at_mut(best * n);
                upper[k * n..][..n].swap_with_slice(&mut lower[..n]);
            }
            let pivot = a[k * n + k];
            let cancelled: f64 = (0..k).map(|j| (a[k * n + j] * a[j * n + k]).abs()).sum();
            if !pivot.is_finite() {
                return Err(SolveError::NonFinite);
            }
            if pivot.abs() <= PIVOT_TOLERANCE * cancelled {
                return Err(SolveError::Singular {
                    coordinate: k as u32,
                });
            }
            let (upper, lower) = a.split_at_mut((k + 1) * n);
            let pivot_row = &upper[k * n + k + 1..];
            for row in lower.chunks_exact_mut(n).filter(|row| row[k] != 0.0) {
                let multiplier = row[k] / pivot;
                row[k] = multiplier;
                for (entry, &above) in row[k + 1..].iter_mut().zip(pivot_row) {
                    *entry = math.mul_add(-multiplier, above, *entry);
                }
            }
        }
        Ok(())
    }
}

impl Factorisation for DenseLu {
    fn factor(&mut self, values: &[f64]) -> Result<(), SolveError> {
        check_finite(values)?;
        self.factors.fill(0.0);
        for &(row, column, index) in &self.entries {
            self.factors[row * self.dimension + column] = values[index];
            self.factors[column * self.dimension + row] = values[index];
        }
        self.isa.run(
            #[inline(always)]
            |math| self.eliminate(math),
        )
    }

    fn solve(&mut self, x: &mut [f64]) -> Result<(), SolveError> {
        let n = self.dimension;
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        for (k, &other) in self.exchanges.iter().enumerate() {
            x.swap(k, other);
            x[k] -= dot(&self.factors[k * n..][..k], x);
        }
        for k in (0..n).rev() {
            let row = &self.factors[k * n..][..n];
            x[k] = (x[k] - dot(&row[k + 1..], &x[k + 1..])) / row[k];
        }
        check_finite(x)
    }

    fn info(&self) -> SolverInfo {
        SolverInfo {
            solver: "dense-lu",
            ordering: "natural",
            kernels: self.isa.name(),
            factor_entries: self.factors.len(),
            real_time: true,
        }
    }
}
