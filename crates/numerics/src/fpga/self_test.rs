//! Tests a core on systems whose answers are known.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde::Serialize;

use super::{Core, RequestError, model::CoreModel, operations::upper_triangle};
use hardloop_core::sys::clock;

/// The largest error that passes. The systems are well conditioned.
const TOLERANCE: f64 = 1e-11;
/// Large enough for a rounding that differs from the software model's to show.
const SMOKE_TEST_SIZE: usize = 6;

/// The result of one operation on one system.
#[derive(Clone, Debug, Serialize)]
pub struct Trial {
    /// `factor`, `solve`, `inverse` or `product`.
    pub operation: &'static str,
    /// The size of the system.
    pub unknowns: usize,
    /// The clock cycles that it took in the core.
    pub cycles: u32,
    /// The time on this host's clock, with the transfers.
    pub time_ns: u64,
    /// The largest error of the answer, if it can be checked.
    pub error: Option<f64>,
    /// Why it failed, if it did.
    pub failure: Option<String>,
}

/// A random system that is diagonally dominant.
struct Problem {
    size: usize,
    matrix: Vec<f64>,
    solution: Vec<f64>,
    jacobian: Vec<f64>,
}

fn max_abs(errors: impl Iterator<Item = f64>) -> f64 {
    // Unlike `f64::max`, this keeps a NaN.
    errors.map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0)
}

impl Problem {
    fn new(size: usize, seed: u64) -> Self {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        let mut random_vector =
            |count| -> Vec<f64> { (0..count).map(|_| random.random_range(-1.0..1.0)).collect() };
        let mut matrix = random_vector(size * size);
        for (row, column) in upper_triangle(size) {
            matrix[row * size + column] += if row == column {
                size as f64 + 1.0
            } else {
                0.0
            };
            matrix[column * size + row] = matrix[row * size + column];
        }
        Self {
            size,
            matrix,
            solution: random_vector(size),
            jacobian: random_vector(size * size),
        }
    }

    fn multiply(&self, x: &[f64]) -> Vec<f64> {
        let rows = self.matrix.chunks(self.size);
        rows.map(|row| row.iter().zip(x).map(|(a, x)| a * x).sum())
            .collect()
    }

    fn trial(
        &self,
        operation: &'static str,
        core: &mut Core,
        work: impl FnOnce(&mut Core) -> Result<(), RequestError>,
    ) -> Trial {
        let began = clock::now();
        let outcome = work(core);
        Trial {
            operation,
            unknowns: self.size,
            time_ns: clock::now() - began,
            cycles: outcome.map_or(0, |()| core.cycles()),
            error: None,
            failure: outcome.err().map(|failure| failure.to_string()),
        }
    }

    fn factor(&self, core: &mut Core) -> Trial {
        self.trial("factor", core, |core| core.factor(self.size, &self.matrix))
    }

    fn solve(&self, core: &mut Core) -> Trial {
        let (n, mut x) = (self.size, self.multiply(&self.solution));
        let (mut model, mut model_solution) = (CoreModel::new(n, 0, upper_triangle(n)), x.clone());
        model.factor(
            upper_triangle(n).map(|(row, column)| (row, column, self.matrix[row * n + column])),
        );
        model.solve(&mut model_solution);
        let trial = self.trial("solve", core, |core| core.solve(&mut x));
        let mut trial = trial.with_errors(x.iter().zip(&self.solution).map(|(x, known)| x - known));
        if x != model_solution {
            let message = "it rounds otherwise than the core that this driver was made for";
            trial.failure.get_or_insert(message.to_owned());
        }
        trial
    }

    fn invert(&self, core: &mut Core) -> Trial {
        let (n, mut inverse) = (self.size, self.matrix.clone());
        let trial = self.trial("inverse", core, |core| core.invert(n, &mut inverse));
        let product = inverse.chunks(n).flat_map(|column| self.multiply(column));
        let identity = (0..n * n).map(|index| f64::from(index / n == index % n));
        trial.with_errors(product.zip(identity).map(|(found, known)| found - known))
    }

    fn add_product(&self, core: &mut Core) -> Trial {
        let (n, weights, mut sum) = (self.size, &self.solution, self.matrix.clone());
        let trial = self.trial("product", core, |core| {
            core.add_product(n, &mut sum, &self.jacobian, weights)
        });
        trial.with_errors((0..n * n).map(|index| {
            let rows = self.jacobian.chunks(n).zip(weights);
            let terms = rows.map(|(row, weight)| row[index / n] * weight * row[index % n]);
            sum[index] - self.matrix[index] - terms.sum::<f64>()
        }))
    }
}

impl Trial {
    fn with_errors(mut self, errors: impl Iterator<Item = f64>) -> Self {
        if self.failure.is_none() {
            let error = *self.error.insert(max_abs(errors));
            self.failure = (error.is_nan() || error > TOLERANCE)
                .then(|| format!("its answer is wrong by {error:.1e}"));
        }
        self
    }
}

/// One small solve, which every core must pass before it is used.
pub(super) fn smoke_test(core: &mut Core) -> Result<(), String> {
    let problem = Problem::new(SMOKE_TEST_SIZE.min(core.capacity()), 0);
    let failure = (problem.factor(core).failure).or_else(|| problem.solve(core).failure);
    failure.map_or(Ok(()), Err)
}

/// Each operation on a system of this size, which is from 1 to the core's capacity.
pub fn trials(core: &mut Core, size: usize) -> [Trial; 4] {
    let problem = Problem::new(size, size as u64);
    [
        problem.factor(core),
        problem.solve(core),
        problem.invert(core),
        problem.add_product(core),
    ]
}
