//! Trying a core on systems whose answers are known.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde::Serialize;

use super::{Core, Failure, offloads::upper_triangle, twin::Twin};
use hardloop_core::sys::clock;

/// The largest error that passes. The systems are well conditioned.
const TOLERANCE: f64 = 1e-11;
/// Large enough for a rounding that differs from the twin's to show.
const FIRST_SIZE: usize = 6;

/// One operation on one system.
#[derive(Clone, Debug, Serialize)]
pub struct Trial {
    pub operation: &'static str,
    pub unknowns: usize,
    /// In the core alone.
    pub cycles: u32,
    /// On this host's clock, with the transfers.
    pub time_ns: u64,
    /// The largest, where it is known.
    pub error: Option<f64>,
    pub failure: Option<String>,
}

/// A random system that is diagonally dominant.
struct Problem {
    size: usize,
    matrix: Vec<f64>,
    solution: Vec<f64>,
    jacobian: Vec<f64>,
}

fn largest(errors: impl Iterator<Item = f64>) -> f64 {
    // Unlike `f64::max`, this keeps a NaN.
    errors.map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0)
}

impl Problem {
    fn new(size: usize, seed: u64) -> Self {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        let mut any =
            |count| -> Vec<f64> { (0..count).map(|_| random.random_range(-1.0..1.0)).collect() };
        let mut matrix = any(size * size);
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
            solution: any(size),
            jacobian: any(size * size),
        }
    }

    fn times(&self, x: &[f64]) -> Vec<f64> {
        let rows = self.matrix.chunks(self.size);
        rows.map(|row| row.iter().zip(x).map(|(a, x)| a * x).sum())
            .collect()
    }

    fn trial(
        &self,
        operation: &'static str,
        core: &mut Core,
        work: impl FnOnce(&mut Core) -> Result<(), Failure>,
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
        let (n, mut x) = (self.size, self.times(&self.solution));
        let (mut twin, mut twins) = (Twin::new(n, 0, upper_triangle(n)), x.clone());
        twin.factor(
            upper_triangle(n).map(|(row, column)| (row, column, self.matrix[row * n + column])),
        );
        twin.solve(&mut twins);
        let trial = self.trial("solve", core, |core| core.solve(&mut x));
        let mut trial = trial.judged(x.iter().zip(&self.solution).map(|(x, known)| x - known));
        if x != twins {
            let words = "it rounds otherwise than the core that this driver was made for";
            trial.failure.get_or_insert(words.to_owned());
        }
        trial
    }

    fn invert(&self, core: &mut Core) -> Trial {
        let (n, mut inverse) = (self.size, self.matrix.clone());
        let trial = self.trial("inverse", core, |core| core.invert(n, &mut inverse));
        let product = inverse.chunks(n).flat_map(|column| self.times(column));
        let identity = (0..n * n).map(|index| f64::from(index / n == index % n));
        trial.judged(product.zip(identity).map(|(found, known)| found - known))
    }

    fn add_product(&self, core: &mut Core) -> Trial {
        let (n, weights, mut sum) = (self.size, &self.solution, self.matrix.clone());
        let trial = self.trial("product", core, |core| {
            core.add_product(n, &mut sum, &self.jacobian, weights)
        });
        trial.judged((0..n * n).map(|index| {
            let rows = self.jacobian.chunks(n).zip(weights);
            let terms = rows.map(|(row, weight)| row[index / n] * weight * row[index % n]);
            sum[index] - self.matrix[index] - terms.sum::<f64>()
        }))
    }
}

impl Trial {
    fn judged(mut self, errors: impl Iterator<Item = f64>) -> Self {
        if self.failure.is_none() {
            let error = *self.error.insert(largest(errors));
            self.failure = (error.is_nan() || error > TOLERANCE)
                .then(|| format!("its answer is wrong by {error:.1e}"));
        }
        self
    }
}

/// One small solve, which every core must pass before it is used.
pub(super) fn try_out(core: &mut Core) -> Result<(), String> {
    let problem = Problem::new(FIRST_SIZE.min(core.capacity()), 0);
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
