//! Makes a repaired loop exact in its singular poses, such as the flat pose of parallel cranks.
//!
//! Some geometric errors open a loop only to second order in regular poses, so they survive the
//! repair. In a singular pose they open it to first order, and cause large internal forces.

use nalgebra::{DMatrix, DVector};

use super::{
    assembly::move_links,
    cartesian::{CartesianLeastSquares, visit_rows},
    closure::ClosureErrors,
    sampling::{Configuration, sample_poses},
};
use crate::multibody::{rigid::BodyState, topology::Topology};

/// Beyond this many coordinates the dense algebra would make loading slow.
const MAX_UNKNOWNS: usize = 120;
/// This many samples each way take a crank through over half a turn.
const SAMPLES_EACH_WAY: usize = 20;
const NEWTON_ITERATIONS: usize = 6;
const MAX_ITERATIONS: usize = 12;
/// A Newton step of over this many link sizes means that no singular pose is near.
const MAX_MOVE: f64 = 1.0;
/// Keeps round-off out of the directions that no equation depends on.
const DAMPING: f64 = 1e-9;

/// A pose, and the number of independent equations in it.
struct RankedPose {
    pose: Configuration,
    rank: usize,
    is_singular: bool,
}

/// The joints' Jacobian and their errors.
fn linearise(
    topology: &Topology,
    least_squares: &CartesianLeastSquares,
    pose: &[BodyState],
) -> [DMatrix<f64>; 2] {
    let (mut slopes, mut errors) = (Vec::new(), Vec::new());
    visit_rows(topology, &topology.constraints(), pose, |_, row, error| {
        let mut slope = least_squares.zeros();
        least_squares.add_transposed(&row, 1.0, &mut slope);
        slopes.extend(slope);
        errors.push(error);
    });
    [
        DMatrix::from_row_slice(errors.len(), least_squares.unknowns(), &slopes),
        DMatrix::from_vec(errors.len(), 1, errors),
    ]
}

/// The eigenvalues of `matrixᵀ matrix` from the largest down, and their vectors.
fn eigen_decomposition(matrix: &DMatrix<f64>) -> (Vec<f64>, DMatrix<f64>) {
    let eigen = matrix.tr_mul(matrix).symmetric_eigen();
    let mut order: Vec<usize> = (0..matrix.ncols()).collect();
    order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
    (
        order.iter().map(|&k| eigen.eigenvalues[k]).collect(),
        eigen.eigenvectors.select_columns(&order),
    )
}

/// A basis of the numerical null space of `matrix`, which has this rank.
fn null_space(matrix: &DMatrix<f64>, rank: usize) -> DMatrix<f64> {
    eigen_decomposition(matrix).1.remove_columns(0, rank)
}

impl RankedPose {
    /// Newton's method on the independent equations. A singular pose also moves to where the
    /// Jacobian loses rank.
    fn refine(&mut self, topology: &Topology, least_squares: &CartesianLeastSquares) -> Option<()> {
        for _ in 0..NEWTON_ITERATIONS {
            let [jacobian, errors] = linearise(topology, least_squares, &self.pose);
            let (values, vectors) = eigen_decomposition(&jacobian);
            let mut components = vectors.tr_mul(&jacobian.tr_mul(&errors));
            for (k, (component, value)) in components.iter_mut().zip(values).enumerate() {
                *component = if k < self.rank {
                    -*component / value
                } else {
                    0.0
                };
            }
            let mut motion = &vectors * components;
            if self.is_singular {
                let free = vectors.remove_columns(0, self.rank);
                let redundant = null_space(&jacobian.transpose(), self.rank);
                let left = redundant.tr_mul(&(jacobian * &free));
                let (mut slopes, increment) = (Vec::new(), 1e-6 * topology.size);
                for direction in free.as_slice().chunks(free.nrows()) {
                    let pose = move_links(least_squares, &self.pose, direction, increment);
                    let [perturbed, _] = linearise(topology, least_squares, &pose);
                    slopes.extend((redundant.tr_mul(&(perturbed * &free)) - &left).as_slice());
                }
                let slopes = DMatrix::from_vec(left.len(), free.ncols(), slopes) / increment;
                let mut normal = slopes.tr_mul(&slopes);
                let damping = DAMPING * normal.diagonal().max();
                normal.set_diagonal(&normal.diagonal().add_scalar(damping));
                let left = DVector::from_column_slice(left.as_slice());
                motion -= free * normal.cholesky()?.solve(&slopes.tr_mul(&left));
            }
            let travel = motion.norm() / topology.size;
            if !travel.is_finite() || travel > MAX_MOVE {
                return None;
            }
            self.pose = move_links(least_squares, &self.pose, motion.as_slice(), 1.0);
            if travel < 1e-8 {
                break;
            }
        }
        Some(())
    }

    fn add_gaps(
        &self,
        topology: &Topology,
        least_squares: &CartesianLeastSquares,
        gaps: &mut ClosureErrors,
    ) {
        let [jacobian, _] = linearise(topology, least_squares, &self.pose);
        let redundant = null_space(&jacobian.transpose(), self.rank);
        let combinations = redundant.as_slice().chunks(redundant.nrows());
        gaps.add(topology, &self.pose, combinations);
    }
}

/// Moves the joints so that the loops close to round-off in the `regular` poses, and in each
/// singular pose along the motion that is open by at most `max_gap`. If they cannot, nothing moves.
pub(super) fn close_singular_poses(
    topology: &mut Topology,
    regular: Vec<Configuration>,
    regularisation: f64,
    max_gap: f64,
) {
    let least_squares = CartesianLeastSquares::new(topology);
    let Some(start) = regular
        .first()
        .filter(|_| least_squares.unknowns() <= MAX_UNKNOWNS)
    else {
        return;
    };
    let values =
        |pose: &Configuration| eigen_decomposition(&linearise(topology, &least_squares, pose)[0]).0;
    let rank_of =
        |pose: &Configuration| values(pose).partition_point(|&value| value > regularisation);
    let rank = rank_of(start);
    let Some(lower) = rank.checked_sub(1) else {
        return;
    };
    let mut path = sample_poses(topology, start, -1.0, SAMPLES_EACH_WAY, regularisation);
    path.reverse();
    path.push(start.clone());
    path.extend(sample_poses(
        topology,
        start,
        1.0,
        SAMPLES_EACH_WAY,
        regularisation,
    ));
    let smallest_eigenvalues: Vec<f64> = path.iter().map(|pose| values(pose)[lower]).collect();
    let singular_near = |pose: &Configuration| {
        let mut found = RankedPose {
            pose: pose.clone(),
            rank: lower,
            is_singular: true,
        };
        found.refine(topology, &least_squares)?;
        found.rank = rank_of(&found.pose);
        let mut gaps = ClosureErrors::default();
        found.add_gaps(topology, &least_squares, &mut gaps);
        (found.rank < rank && gaps.worst() <= max_gap).then_some(found)
    };
    let is_local_minimum = |&k: &usize| {
        let around =
            &smallest_eigenvalues[k.saturating_sub(1)..smallest_eigenvalues.len().min(k + 2)];
        around.iter().all(|&other| smallest_eigenvalues[k] <= other)
    };
    let minima = (0..path.len()).filter(is_local_minimum);
    let mut poses: Vec<_> = minima.filter_map(|k| singular_near(&path[k])).collect();
    if poses.is_empty() {
        return;
    }
    poses.extend(regular.into_iter().map(|pose| RankedPose {
        pose,
        rank,
        is_singular: false,
    }));
    let before = topology.connections.clone();
    if close_ranked(topology, &least_squares, &mut poses).is_none() {
        topology.connections = before;
    }
}

/// Improves the geometry until the gaps are exact and stop falling.
fn close_ranked(
    topology: &mut Topology,
    least_squares: &CartesianLeastSquares,
    poses: &mut [RankedPose],
) -> Option<()> {
    let mut last = f64::INFINITY;
    for _ in 0..MAX_ITERATIONS {
        let mut gaps = ClosureErrors::default();
        for pose in poses.iter_mut() {
            pose.refine(topology, least_squares)?;
            pose.add_gaps(topology, least_squares, &mut gaps);
        }
        let worst = gaps.worst();
        if gaps.are_exact(topology) && worst >= last / 2.0 {
            return Some(());
        }
        last = worst;
        gaps.reduce(topology, DAMPING)?;
    }
    None
}
