//! GMRES, for the part of Newton's tangent that is not symmetric or lies outside the matrix.

use super::SimulationError;

/// The most iterations. An operator of lower rank is solved exactly.
const MAX_ITERATIONS: usize = 24;
/// The residual at which to stop, relative to the solution.
const TOLERANCE: f64 = 1e-6;
/// A solve that reaches only this is still a useful step of Newton's method.
const USEFUL_TOLERANCE: f64 = 1e-3;

/// Sets its second argument to `K` times its first.
type Operator<'a> = &'a mut dyn FnMut(&[f64], &mut [f64]) -> Result<(), SimulationError>;

pub(super) struct Gmres {
    /// The orthonormal vectors, one after another.
    basis: Vec<f64>,
    /// The columns of the Hessenberg matrix, rotated to be triangular.
    columns: Vec<[f64; MAX_ITERATIONS + 1]>,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add_scaled(sum: &mut [f64], factor: f64, terms: &[f64]) {
    (sum.iter_mut().zip(terms)).for_each(|(sum, term)| *sum += factor * term);
}

impl Gmres {
    pub fn new(dimension: usize) -> Self {
        Self {
            basis: vec![0.0; dimension * (MAX_ITERATIONS + 1)],
            columns: vec![[0.0; MAX_ITERATIONS + 1]; MAX_ITERATIONS],
        }
    }

    /// Replaces `x` with the solution of `(I - K) y = x`, and says whether that was found.
    pub fn solve(&mut self, x: &mut [f64], operator: Operator) -> Result<bool, SimulationError> {
        let (n, scale) = (x.len(), dot(x, x).sqrt());
        operator(x, &mut self.basis[..n])?;
        let mut length = dot(&self.basis[..n], &self.basis[..n]).sqrt();
        let mut residuals = [0.0; MAX_ITERATIONS + 1];
        let mut rotations = [[0.0; 2]; MAX_ITERATIONS];
        let (mut count, mut gain) = (0, 1.0_f64);
        residuals[0] = length;
        while count < MAX_ITERATIONS && residuals[count].abs() * gain > TOLERANCE * scale {
            let (known, next) = self.basis.split_at_mut((count + 1) * n);
            let (last, next) = (&mut known[count * n..], &mut next[..n]);
            last.iter_mut().for_each(|value| *value /= length);
            operator(last, next)?;
            (next.iter_mut().zip(&*last)).for_each(|(next, last)| *next = last - *next);
            // A stiff operator makes the solution that much smaller than `x`.
            gain = gain.max(dot(next, next).sqrt().min(1e6));
            let column = &mut self.columns[count];
            for (entry, vector) in column.iter_mut().zip(known.chunks_exact(n)) {
                *entry = dot(next, vector);
                add_scaled(next, -*entry, vector);
            }
            length = dot(next, next).sqrt();
            for (k, [cos, sin]) in rotations[..count].iter().enumerate() {
                let (a, b) = (column[k], column[k + 1]);
                (column[k], column[k + 1]) = (cos * a + sin * b, cos * b - sin * a);
            }
            let pivot = column[count].hypot(length);
            let [cos, sin] = [column[count] / pivot, length / pivot];
            (rotations[count], column[count]) = ([cos, sin], pivot);
            residuals[count + 1] = -sin * residuals[count];
            residuals[count] *= cos;
            count += 1;
        }
        let is_solved = residuals[count].abs() <= USEFUL_TOLERANCE * scale;
        for k in (0..count).rev() {
            let factor = residuals[k] / self.columns[k][k];
            add_scaled(&mut residuals[..k], -factor, &self.columns[k]);
            add_scaled(x, factor, &self.basis[k * n..]);
        }
        Ok(is_solved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_solves_a_stiff_system_that_is_not_symmetric() {
        let entry = |i: usize, j: usize| 300.0 * ((7 * i + j * j + i * j) as f64).sin();
        let mut multiply = |x: &[f64], y: &mut [f64]| {
            for (i, y) in y.iter_mut().enumerate() {
                *y = x.iter().enumerate().map(|(j, x)| entry(i, j) * x).sum();
            }
            Ok(())
        };
        let (expected, mut x) = ([1.0, -2.0, 0.5, 3.0, 0.0, -1.0], [0.0; 6]);
        multiply(&expected, &mut x).unwrap();
        (x.iter_mut().zip(expected)).for_each(|(x, expected)| *x = expected - *x);
        assert!(Gmres::new(6).solve(&mut x, &mut multiply).unwrap());
        for (x, expected) in x.iter().zip(expected) {
            assert!((x - expected).abs() < 1e-6, "{x} {expected}");
        }
    }
}
