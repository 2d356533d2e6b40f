//! Small dense square matrices, for the analysis of a linear model when it is loaded.

use std::ops::{Index, IndexMut};

/// A square matrix.
#[derive(Clone, Debug)]
pub struct Square {
    size: usize,
    /// Row by row.
    entries: Vec<f64>,
}

impl Square {
    /// A matrix of zeros.
    pub fn zeros(size: usize) -> Self {
        let entries = vec![0.0; size * size];
        Self { size, entries }
    }

    /// One row.
    pub fn row(&self, row: usize) -> &[f64] {
        &self.entries[row * self.size..][..self.size]
    }

    /// `exp(A) − I` to rounding, in which a slow mode keeps its digits beside a fast one.
    /// `None` if it overflows.
    pub fn exp_minus_identity(&self) -> Option<Self> {
        // At a norm of 1/4, the next term of the series is below 1e-17 of the first.
        const TERMS: u32 = 13;
        let norm = Some(self.norm()).filter(|norm| norm.is_finite())?;
        let squarings = (norm.log2() + 2.0).ceil().max(0.0) as i32;
        let scaled = self.clone().times(0.5_f64.powi(squarings));
        let mut sum = Self::zeros(self.size);
        for term in (1..=TERMS).rev() {
            sum = (scaled.product(&sum).plus(&scaled)).times(1.0 / f64::from(term));
        }
        for _ in 0..squarings {
            sum = sum.product(&sum).plus(&sum.times(2.0));
        }
        sum.norm().is_finite().then_some(sum)
    }

    /// The logarithm of the largest modulus of an eigenvalue, from the norm of a high power.
    pub fn log_spectral_radius(&self) -> f64 {
        const SQUARINGS: i32 = 30;
        let (mut power, mut logarithm) = (self.clone(), 0.0);
        for squarings in 0..SQUARINGS {
            let norm = power.norm();
            logarithm += norm.ln() * 0.5_f64.powi(squarings);
            if !norm.is_normal() {
                break;
            }
            power = power.times(1.0 / norm);
            power = power.product(&power);
        }
        logarithm
    }

    fn norm(&self) -> f64 {
        self.entries.iter().map(|entry| entry.abs()).sum()
    }

    fn times(mut self, factor: f64) -> Self {
        self.entries.iter_mut().for_each(|entry| *entry *= factor);
        self
    }

    fn plus(mut self, other: &Self) -> Self {
        for (entry, term) in self.entries.iter_mut().zip(&other.entries) {
            *entry += term;
        }
        self
    }

    fn product(&self, other: &Self) -> Self {
        let mut product = Self::zeros(self.size);
        for (row, sums) in product.entries.chunks_mut(self.size.max(1)).enumerate() {
            let factors = self.row(row).iter().enumerate();
            for (inner, factor) in factors.filter(|(_, factor)| **factor != 0.0) {
                for (sum, entry) in sums.iter_mut().zip(other.row(inner)) {
                    *sum += factor * entry;
                }
            }
        }
        product
    }
}

impl Index<(usize, usize)> for Square {
    type Output = f64;

    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.entries[row * self.size + column]
    }
}

impl IndexMut<(usize, usize)> for Square {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut f64 {
        &mut self.entries[row * self.size + column]
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_slow_mode_keeps_its_digits_beside_a_fast_one() {
        let (fast, slow) = (-1e9, -1e-9);
        let entries = vec![fast, 1.0, 0.0, slow];
        let change = Square { size: 2, entries }.exp_minus_identity().unwrap();
        assert!((change[(0, 0)] + 1.0).abs() < 1e-15);
        assert!((change[(1, 1)] / f64::exp_m1(slow) - 1.0).abs() < 1e-14);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            cases: 32,
            ..ProptestConfig::default()
        })]

        #[test]
        fn agrees_with_nalgebra(entries in prop::collection::vec(-3.0..3.0, 16)) {
            let peer = DMatrix::from_row_slice(4, 4, &entries);
            let own = Square { size: 4, entries };
            let change = DMatrix::from_row_slice(4, 4, &own.exp_minus_identity().unwrap().entries);
            let expected = peer.exp() - DMatrix::identity(4, 4);
            prop_assert!((change - &expected).norm() < 1e-12 * expected.norm());
            let eigenvalues = peer.complex_eigenvalues();
            let radius = eigenvalues.iter().map(|it| it.re.hypot(it.im)).fold(0.0, f64::max);
            prop_assert!((own.log_spectral_radius() - radius.ln()).abs() < 1e-7);
        }
    }
}
