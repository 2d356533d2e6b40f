//! The covariance of the error state, kept as a triangular square root: `P = Sᵀ S`.
//!
//! Each row of `S` is what one independent error does to the states, and row j touches none after
//! state j. Whatever rounding does to it, the product is symmetric and has no negative variance.
//! Unknowns and biases come last and depend on little, so most of the work on them is skipped.

use super::matrix::{LANE, Lane, Matrix, add_lane, add_scaled, dot, zero_lanes};
use hardloop_core::signal::StateVisitor;
use hardloop_numerics::linalg::{Isa, Math};

pub struct Covariance {
    isa: Isa,
    /// `S`, and room below it for the rows of noise.
    root: Matrix,
    next: Matrix,
    /// `S h` for the latest reading `h`.
    projected: Vec<f64>,
    /// `P h` for the latest measurement update.
    cross: Vec<Lane>,
    /// What a Householder reflection adds to each row, per unit of the row's entry.
    reflection: Vec<Lane>,
    /// The rows that a reflection clears, each with the entry to clear.
    reflector: Vec<(usize, f64)>,
}

impl Covariance {
    pub fn new(states: usize, noises: usize) -> Self {
        let root = Matrix::zeros(states + noises, states);
        Self {
            isa: Isa::detect(),
            next: root.clone(),
            projected: vec![0.0; states],
            cross: zero_lanes(states),
            reflection: zero_lanes(states),
            reflector: vec![(0, 0.0); root.rows()],
            root,
        }
    }

    /// Makes the errors independent, with these standard deviations.
    pub fn reset(&mut self, sigmas: impl Iterator<Item = f64>) {
        self.root.clear();
        self.next.clear();
        for (state, sigma) in sigmas.enumerate() {
            self.root[(state, state)] = sigma;
        }
    }

    /// Just after a reset, multiplies the errors of the states from `first` on by `factor`.
    pub fn transform_block(&mut self, first: usize, factor: &Matrix) {
        for error in 0..factor.columns() {
            let sigma = self.root[(first + error, first + error)];
            for state in 0..factor.rows() {
                self.root[(first + error, first + state)] = factor[(state, error)] * sigma;
            }
        }
        self.triangularise(Math::PORTABLE);
    }

    /// `S`.
    pub fn root(&self) -> &Matrix {
        &self.root
    }

    /// The standard deviation of a state.
    pub fn sigma(&self, state: usize) -> f64 {
        let squares = (state..self.root.columns()).map(|row| self.root[(row, state)].powi(2));
        squares.sum::<f64>().sqrt()
    }

    /// Adds to `errors` their likeliest change, given that the error of `state` changes `by` this.
    pub fn regress_on(&self, state: usize, by: f64, errors: &mut [f64]) {
        let weight = by / self.sigma(state).powi(2);
        for row in (state..self.root.columns()).filter(|_| weight.is_finite()) {
            let factor = weight * self.root[(row, state)];
            for (error, entry) in errors.iter_mut().zip(self.root.row(row)) {
                *error += factor * entry;
            }
        }
    }

    /// `P ← F P Fᵀ`, given `Fᵀ`. [`Self::add`] must follow.
    pub fn transform(&mut self, transition: &Matrix) {
        self.isa.run(
            #[inline(always)]
            |math| {
                self.next
                    .set_product(math, &self.root, transition, |row| row + 1)
            },
        );
        std::mem::swap(&mut self.root, &mut self.next);
    }

    /// `P ← P + G Gᵀ`, where the rows of `Gᵀ` are those of `noise` times `scales`.
    pub fn add(&mut self, noise: &Matrix, scales: &[f64]) {
        self.isa.run(
            #[inline(always)]
            |math| {
                let room = self.root.each_row_mut().skip(self.projected.len());
                for ((to, from), scale) in room.zip(noise.each_row()).zip(scales) {
                    for (to, from) in to.iter_mut().zip(from) {
                        *to = from.map(|entry| entry * scale);
                    }
                }
                self.triangularise(math);
            },
        );
    }

    /// Makes the error of `state` that of a reading whose gradient is `h`.
    pub fn assign(&mut self, state: usize, h: &[Lane]) {
        self.variance_along(h);
        for (row, projected) in self.projected.iter().enumerate() {
            self.root[(row, state)] = *projected;
        }
        self.isa.run(
            #[inline(always)]
            |math| self.triangularise(math),
        );
    }

    /// Keeps a copy until the next [`Self::transform`].
    pub fn save(&mut self) {
        self.isa.run(
            #[inline(always)]
            |_| {
                let rows = self.next.each_row_mut().zip(self.root.each_row());
                // The spare root is triangular too, so its zeros are already there.
                for (row, (to, from)) in rows.take(self.projected.len()).enumerate() {
                    for (to, from) in to.iter_mut().zip(from).take(row / LANE + 1) {
                        *to = *from;
                    }
                }
            },
        );
    }

    /// Goes back to that copy.
    pub fn restore(&mut self) {
        std::mem::swap(&mut self.root, &mut self.next);
    }

    /// The variance of a reading whose gradient is `h`.
    pub fn variance_along(&mut self, h: &[Lane]) -> f64 {
        self.isa.run(
            #[inline(always)]
            |math| {
                let mut variance = 0.0;
                let rows = self.root.each_row().zip(&mut self.projected);
                for (row, (lanes, projected)) in rows.enumerate() {
                    *projected = dot(math, &lanes[..=row / LANE], h);
                    variance += *projected * *projected;
                }
                variance
            },
        )
    }

    /// Takes in a measurement of the reading last given to [`Self::variance_along`], by Carlson's
    /// method. Returns `P h` as it was before, which is the gain times the innovation's variance.
    pub fn measurement_update(&mut self, noise_variance: f64) -> &[f64] {
        self.cross.fill([0.0; LANE]);
        self.isa.run(
            #[inline(always)]
            |math| {
                let (mut variance, mut inverse) = (noise_variance, noise_variance.recip());
                let rows = self.root.each_row_mut().zip(&self.projected);
                for (row, (lanes, &projected)) in rows.enumerate() {
                    let (before, inverse_before) = (variance, inverse);
                    variance += projected * projected;
                    inverse = variance.recip();
                    let kept = (before * inverse).sqrt();
                    let taken = -projected * inverse_before * kept;
                    for (lane, cross) in lanes[..=row / LANE].iter_mut().zip(&mut self.cross) {
                        let old = *lane;
                        *lane =
                            std::array::from_fn(|i| math.mul_add(taken, cross[i], kept * old[i]));
                        add_lane(math, cross, projected, &old);
                    }
                }
            },
        );
        &self.cross.as_flattened()[..self.projected.len()]
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        if state.is_restoring() {
            self.reset(std::iter::empty());
        }
        for row in 0..self.projected.len() {
            state.numbers(&mut self.root.row_mut(row)[..=row]);
        }
    }

    /// Makes the root triangular again by Householder reflections, which leave `Sᵀ S` as it is.
    #[inline(always)]
    fn triangularise(&mut self, math: Math) {
        let (root, states) = (&mut self.root, self.projected.len());
        for pivot in (0..states).rev() {
            let count =
                root.find_entries(pivot, [0..pivot, states..root.rows()], &mut self.reflector);
            let (reflector, reflection) = (
                &self.reflector[..count],
                &mut self.reflection[..=pivot / LANE],
            );
            root.combine_rows(math, reflector, reflection);
            let head = root[(pivot, pivot)];
            let length = (head * head + reflection.as_flattened()[pivot])
                .sqrt()
                .copysign(head);
            let weight = -1.0 / (length * (length + head));
            if count == 0 || !weight.is_finite() {
                reflector
                    .iter()
                    .for_each(|&(row, entry)| root[(row, pivot)] -= entry);
                continue;
            }
            add_scaled(math, reflection, head + length, root.lanes(pivot));
            reflection
                .as_flattened_mut()
                .iter_mut()
                .for_each(|x| *x *= weight);
            // It is -1 but for rounding, and exactly that leaves exact zeros.
            reflection.as_flattened_mut()[pivot] = -1.0;
            root.add_to_rows(math, reflector, reflection);
            add_scaled(math, root.lanes_mut(pivot), head + length, reflection);
        }
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn dense(matrix: &Matrix) -> DMatrix<f64> {
        DMatrix::from_fn(matrix.rows(), matrix.columns(), |i, j| matrix[(i, j)])
    }

    fn product(covariance: &Covariance) -> DMatrix<f64> {
        dense(&covariance.root).transpose() * dense(&covariance.root)
    }

    #[test]
    fn agrees_with_the_textbook_equations_on_random_matrices() {
        let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(1);
        let mut random = |rows, columns| {
            let mut matrix = Matrix::zeros(rows, columns);
            (0..rows).for_each(|i| matrix.row_mut(i).fill_with(|| rng.random_range(-1.0..1.0)));
            matrix
        };
        for (states, noises) in [(1, 1), (2, 0), (6, 3), (8, 8), (9, 1), (27, 14), (59, 30)] {
            for isa in Isa::available() {
                let mut covariance = Covariance::new(states, noises);
                covariance.isa = isa;
                covariance.reset((0..states).map(|state| state as f64));
                let mut p = product(&covariance);
                for round in 0..3 {
                    let (mut f, g) = (random(states, states), random(noises, states));
                    // Once, the later states depend only on themselves, as biases do.
                    for (cause, effect) in
                        (0..states).flat_map(|i| (0..states).map(move |j| (i, j)))
                    {
                        if round == 1 && effect > states / 2 && cause != effect {
                            f[(cause, effect)] = 0.0;
                        }
                    }
                    covariance.transform(&f);
                    covariance.add(&g, &vec![0.5; noises]);
                    p = dense(&f).transpose() * p * dense(&f)
                        + dense(&g).transpose() * dense(&g) / 4.0;
                    covariance.save();
                    covariance.variance_along(random(1, states).lanes(0));
                    covariance.measurement_update(1.0);
                    covariance.restore();
                    let h = random(1, states);
                    let variance = covariance.variance_along(h.lanes(0));
                    let cross = &p * dense(&h).transpose();
                    let expected = (dense(&h) * &cross)[0];
                    assert!((variance - expected).abs() < 1e-12 * p.norm());
                    let found =
                        DMatrix::from_column_slice(states, 1, covariance.measurement_update(0.1));
                    assert!((found - &cross).norm() < 1e-12 * p.norm());
                    p -= &cross * cross.transpose() / (expected + 0.1);
                    assert!((product(&covariance) - &p).norm() < 1e-12 * p.norm());
                }
            }
            let mut matrix = random(states, states);
            let original = dense(&matrix);
            let (mut pivots, mut row) = (vec![0; states], zero_lanes(states));
            matrix
                .invert(Math::PORTABLE, &mut pivots, &mut row)
                .unwrap();
            assert!((dense(&matrix) * original).is_identity(1e-10));
        }
    }
}
