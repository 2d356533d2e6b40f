//! The matrix exponential, by scaling and squaring.

use super::matrix::Matrix;
use hardloop_core::signal::Fault;
use hardloop_numerics::linalg::Isa;

/// The step is halved until the norm of `hA` is at most this. Four terms of the series then give
/// each eigenvalue to 3e-5 of itself, as two terms do below [`SMALL_NORM`].
const MAX_NORM: f64 = 0.25;
const SMALL_NORM: f64 = 0.01;
const MAX_SQUARINGS: i32 = 60;
/// Each of these halves the logarithm of what the states' units add to the norm.
const BALANCING_SWEEPS: usize = 8;

pub struct Exponential {
    /// The transposed mean of `exp(tA)` over the step: what a rate that is held through it leaves.
    pub mean: Matrix,
    isa: Isa,
    /// `hAᵀ`, for the halved step.
    scaled: Matrix,
    product: Matrix,
    weights: Vec<f64>,
    next_weights: Vec<f64>,
}

impl Exponential {
    pub fn new(states: usize) -> Self {
        let matrix = Matrix::zeros(states, states);
        Self {
            mean: matrix.clone(),
            isa: Isa::detect(),
            scaled: matrix.clone(),
            product: matrix,
            weights: vec![0.0; states],
            next_weights: vec![0.0; states],
        }
    }

    /// Replaces `hA` by `exp(hA)ᵀ`, and sets [`Self::mean`].
    ///
    /// It squares `exp(hA) − I`, in which a slow mode keeps its digits beside a fast one.
    pub fn apply(&mut self, matrix: &mut Matrix) -> Result<(), Fault> {
        let norm = self.balanced_norm(matrix);
        let squarings = (0..MAX_SQUARINGS).find(|&count| norm <= MAX_NORM * 2_f64.powi(count));
        let squarings = squarings.ok_or(Fault::NonFinite)?;
        let Self {
            mean,
            isa,
            scaled,
            product,
            ..
        } = self;
        matrix.transpose();
        scaled.clear();
        combine(scaled, 0.0, matrix, 0.5_f64.powi(squarings));

        let terms = if norm <= SMALL_NORM { 2 } else { 4 };
        mean.clear();
        combine(mean, 0.0, scaled, 1.0 / f64::from(terms));
        add_identity(mean);
        for term in (2..terms).rev() {
            multiply(*isa, product, scaled, mean);
            combine(mean, 0.0, product, 1.0 / f64::from(term));
            add_identity(mean);
        }
        multiply(*isa, matrix, scaled, mean);
        for _ in 0..squarings {
            multiply(*isa, product, mean, matrix);
            combine(mean, 1.0, product, 0.5);
            multiply(*isa, product, matrix, matrix);
            combine(matrix, 2.0, product, 1.0);
        }
        add_identity(matrix);
        Ok(())
    }

    /// The largest row sum once the states are rescaled to make it small, so that their units do
    /// not decide the work. It is infinite if an entry is not finite.
    fn balanced_norm(&mut self, matrix: &Matrix) -> f64 {
        let ratio = |weights: &[f64], row: usize| {
            let terms = matrix.row(row).iter().zip(weights);
            terms.map(|(a, weight)| a.abs() * weight).sum::<f64>() / weights[row]
        };
        self.weights.fill(1.0);
        for _ in 0..BALANCING_SWEEPS {
            for (row, next) in self.next_weights.iter_mut().enumerate() {
                *next = self.weights[row] * (1.0 + ratio(&self.weights, row) / SMALL_NORM).sqrt();
            }
            std::mem::swap(&mut self.weights, &mut self.next_weights);
        }
        let ratios = (0..matrix.rows()).map(|row| ratio(&self.weights, row));
        ratios.fold(0.0, |largest, ratio| match ratio.is_nan() {
            true => f64::INFINITY,
            false => ratio.max(largest),
        })
    }
}

fn multiply(isa: Isa, product: &mut Matrix, left: &Matrix, right: &Matrix) {
    isa.run(
        #[inline(always)]
        |math| product.set_product(math, left, right, |_| right.rows()),
    );
}

/// `sum ← kept · sum + factor · term`.
fn combine(sum: &mut Matrix, kept: f64, term: &Matrix, factor: f64) {
    for row in 0..sum.rows() {
        for (sum, term) in sum.row_mut(row).iter_mut().zip(term.row(row)) {
            *sum = kept * *sum + factor * term;
        }
    }
}

fn add_identity(matrix: &mut Matrix) {
    (0..matrix.rows()).for_each(|row| matrix[(row, row)] += 1.0);
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// `A = D V Λ V⁻¹ D⁻¹`, with eigenvalues and units that each span many decades.
    #[test]
    fn agrees_with_the_eigenvalues_however_stiff_and_however_scaled() {
        let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(1);
        for case in 0..100 {
            let states = 1 + case % 11;
            let mut decades = |low: f64, high: f64| {
                DVector::from_fn(states, |_, _| 10_f64.powf(rng.random_range(low..high)))
            };
            let (units, eigenvalues) =
                (decades(-6.0, 7.0), -decades(-6.0, case as f64 / 9.0 - 5.0));
            let vectors = DMatrix::from_fn(states, states, |i, j| {
                rng.random_range(-0.2..0.2) + f64::from(i == j)
            });
            let inverse = vectors.clone().try_inverse().unwrap();
            let of = |f: fn(f64) -> f64| {
                &vectors * DMatrix::from_diagonal(&eigenvalues.map(f)) * &inverse
            };
            let (rates, step, mean) = (of(|z| z), of(f64::exp), of(|z| z.exp_m1() / z));
            let pairs = || (0..states).flat_map(|i| (0..states).map(move |j| (i, j)));
            let mut matrix = Matrix::zeros(states, states);
            pairs().for_each(|(i, j)| matrix[(i, j)] = rates[(i, j)] * units[i] / units[j]);
            let mut exponential = Exponential::new(states);
            assert!(exponential.balanced_norm(&matrix) < 8.0 * eigenvalues.amax().max(SMALL_NORM));
            exponential.apply(&mut matrix).unwrap();
            for (i, j) in pairs() {
                for (found, expected) in [(&matrix, &step), (&exponential.mean, &mean)] {
                    let error = found[(j, i)] * units[j] / units[i] - expected[(i, j)];
                    assert!(error.abs() < 1e-4, "case {case}: {error}");
                }
            }
        }
    }
}
