//! The null spaces of the constraint Jacobian: allowed motions, and redundant equations.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::cartesian::{CartesianLeastSquares, JacobianRow, idle_rows, visit_rows};
use crate::multibody::{joint::JointConstraint, rigid::BodyState, topology::Topology};
use hardloop_numerics::linalg::SolveError;

/// A motion whose squared constraint error is below this is allowed.
const REGULARISATION: f64 = 1e-11;

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Removes from `x` its parts along the orthonormal `basis`, and returns the length of the rest.
pub(super) fn orthogonalise(x: &mut [f64], basis: &[Vec<f64>]) -> f64 {
    for unit in basis {
        let along = dot(x, unit);
        x.iter_mut()
            .zip(unit)
            .for_each(|(x, unit)| *x -= along * unit);
    }
    dot(x, x).sqrt()
}

pub(super) type SolveResult<T> = std::result::Result<T, SolveError>;

/// Inverse iteration: adds to the orthonormal `known` one more vector that `filter` preserves, if
/// there is one. The filter must preserve the wanted subspace and strongly attenuate the rest.
fn extend_basis(
    known: &mut Vec<Vec<f64>>,
    length: usize,
    seed: u64,
    mut filter: impl FnMut(&mut [f64]) -> SolveResult<()>,
) -> SolveResult<bool> {
    let mut random = Pcg64Mcg::seed_from_u64(seed);
    let mut vector: Vec<f64> = (0..length)
        .map(|_| random.random_range(-1.0..1.0))
        .collect();
    let mut norm = 0.0;
    for _ in 0..3 {
        filter(&mut vector)?;
        norm = orthogonalise(&mut vector, known);
        if norm < 1e-9 {
            return Ok(false);
        }
        vector.iter_mut().for_each(|x| *x /= norm);
    }
    known.extend((norm > 0.5).then_some(vector));
    Ok(norm > 0.5)
}

/// The regularised normal equations of the joints, the drives, the idle rotations and any extra
/// rows, for finding the null spaces of their Jacobian.
pub(super) struct NullSpace {
    pub least_squares: CartesianLeastSquares,
    pub rows: Vec<JacobianRow>,
    regularisation: f64,
}

impl NullSpace {
    pub fn new(
        topology: &Topology,
        links: &[BodyState],
        rows: Vec<JacobianRow>,
    ) -> SolveResult<Self> {
        Self::with_constraints(
            topology,
            &topology.driven_constraints(),
            links,
            rows,
            REGULARISATION,
        )
    }

    /// With the given constraints for the joints and the drives, and the given regularisation.
    pub fn with_constraints(
        topology: &Topology,
        constraints: &[JointConstraint],
        links: &[BodyState],
        mut rows: Vec<JacobianRow>,
        regularisation: f64,
    ) -> SolveResult<Self> {
        visit_rows(topology, constraints, links, |_, row, _| rows.push(row));
        rows.extend(idle_rows(topology, links));
        let mut least_squares = CartesianLeastSquares::new(topology);
        least_squares.reset(regularisation);
        rows.iter().for_each(|row| least_squares.add(row, 1.0));
        least_squares.factor()?;
        Ok(Self {
            least_squares,
            rows,
            regularisation,
        })
    }

    /// A motion that no equation resists, if there is one. Each `seed` gives another.
    pub fn any_motion(&mut self, seed: u64) -> SolveResult<Option<Vec<f64>>> {
        let mut found = Vec::new();
        self.find_seeded_motion(&mut found, seed)?;
        Ok(found.pop())
    }

    /// Finds one more motion that no equation resists.
    pub fn find_motion(&mut self, known: &mut Vec<Vec<f64>>) -> SolveResult<bool> {
        self.find_seeded_motion(known, known.len() as u64)
    }

    fn find_seeded_motion(&mut self, known: &mut Vec<Vec<f64>>, seed: u64) -> SolveResult<bool> {
        extend_basis(known, self.least_squares.unknowns(), seed, |motion| {
            motion.iter_mut().for_each(|x| *x *= self.regularisation);
            self.least_squares.solve(motion)
        })
    }

    /// Finds one more combination of the equations that resists no motion.
    pub fn find_redundancy(&mut self, known: &mut Vec<Vec<f64>>) -> SolveResult<bool> {
        extend_basis(known, self.rows.len(), known.len() as u64, |weights| {
            self.project_onto_redundancy(weights)
        })
    }

    /// Projects a combination of the equations, approximately, onto the left null space of the
    /// Jacobian.
    pub fn project_onto_redundancy(&mut self, weights: &mut [f64]) -> SolveResult<()> {
        let mut motion = self.least_squares.zeros();
        for (row, &weight) in self.rows.iter().zip(&*weights) {
            self.least_squares.add_transposed(row, weight, &mut motion);
        }
        self.least_squares.solve(&mut motion)?;
        for (row, weight) in self.rows.iter().zip(weights) {
            *weight -= self.least_squares.dot(row, &motion);
        }
        Ok(())
    }
}
