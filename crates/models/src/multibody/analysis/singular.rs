//! Makes a mended loop exact in its singular poses, such as the flat pose of parallel cranks.
//!
//! Some errors of the geometry open a loop by only their square in every other pose, so they
//! outlast the mending. In a singular pose they open it in full, and the joints fight each other.

use nalgebra::{DMatrix, DVector};

use super::assembly::move_links;
use super::cartesian::{Cartesian, visit_rows};
use super::rounding::{Gaps, Pose, walk};
use crate::multibody::rigid::BodyState;
use crate::multibody::skeleton::Skeleton;

/// Beyond this many coordinates the dense algebra would slow the loading down.
const MAX_UNKNOWNS: usize = 120;
/// So many strides each way take a crank over half a turn.
const STRIDES: usize = 20;
const NEWTON_ROUNDS: usize = 6;
const MAX_ROUNDS: usize = 12;
/// A longer move than this many link sizes is towards no singular pose nearby.
const LONGEST_MOVE: f64 = 1.0;
/// Keeps round-off out of the directions that no equation depends on.
const DAMPING: f64 = 1e-9;

/// A pose, and the number of independent equations in it.
struct Ranked {
    pose: Pose,
    rank: usize,
    is_singular: bool,
}

/// The joints' Jacobian and their errors.
fn linearise(skeleton: &Skeleton, problem: &Cartesian, pose: &[BodyState]) -> [DMatrix<f64>; 2] {
    let (mut slopes, mut errors) = (Vec::new(), Vec::new());
    visit_rows(skeleton, &skeleton.conditions(), pose, |_, row, error| {
        let mut slope = problem.zeros();
        problem.spread(&row, 1.0, &mut slope);
        slopes.extend(slope);
        errors.push(error);
    });
    [
        DMatrix::from_row_slice(errors.len(), problem.unknowns(), &slopes),
        DMatrix::from_vec(errors.len(), 1, errors),
    ]
}

/// The eigenvalues of `matrixᵀ matrix` from the largest down, and their vectors.
fn modes(matrix: &DMatrix<f64>) -> (Vec<f64>, DMatrix<f64>) {
    let eigen = matrix.tr_mul(matrix).symmetric_eigen();
    let mut order: Vec<usize> = (0..matrix.ncols()).collect();
    order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
    (
        order.iter().map(|&k| eigen.eigenvalues[k]).collect(),
        eigen.eigenvectors.select_columns(&order),
    )
}

/// The vectors that `matrix` of this rank all but cancels.
fn null_space(matrix: &DMatrix<f64>, rank: usize) -> DMatrix<f64> {
    modes(matrix).1.remove_columns(0, rank)
}

impl Ranked {
    /// Closes the independent equations. A singular pose also moves to where the rest have no slope.
    fn settle(&mut self, skeleton: &Skeleton, problem: &Cartesian) -> Option<()> {
        for _ in 0..NEWTON_ROUNDS {
            let [jacobian, errors] = linearise(skeleton, problem, &self.pose);
            let (values, vectors) = modes(&jacobian);
            let mut shares = vectors.tr_mul(&jacobian.tr_mul(&errors));
            for (k, (share, value)) in shares.iter_mut().zip(values).enumerate() {
                *share = if k < self.rank { -*share / value } else { 0.0 };
            }
            let mut motion = &vectors * shares;
            if self.is_singular {
                let free = vectors.remove_columns(0, self.rank);
                let redundant = null_space(&jacobian.transpose(), self.rank);
                let left = redundant.tr_mul(&(jacobian * &free));
                let (mut slopes, nudge) = (Vec::new(), 1e-6 * skeleton.size);
                for direction in free.as_slice().chunks(free.nrows()) {
                    let pose = move_links(problem, &self.pose, direction, nudge);
                    let [nudged, _] = linearise(skeleton, problem, &pose);
                    slopes.extend((redundant.tr_mul(&(nudged * &free)) - &left).as_slice());
                }
                let slopes = DMatrix::from_vec(left.len(), free.ncols(), slopes) / nudge;
                let mut normal = slopes.tr_mul(&slopes);
                let damping = DAMPING * normal.diagonal().max();
                normal.set_diagonal(&normal.diagonal().add_scalar(damping));
                let left = DVector::from_column_slice(left.as_slice());
                motion -= free * normal.cholesky()?.solve(&slopes.tr_mul(&left));
            }
            let travel = motion.norm() / skeleton.size;
            if !travel.is_finite() || travel > LONGEST_MOVE {
                return None;
            }
            self.pose = move_links(problem, &self.pose, motion.as_slice(), 1.0);
            if travel < 1e-8 {
                break;
            }
        }
        Some(())
    }

    fn add_gaps(&self, skeleton: &Skeleton, problem: &Cartesian, gaps: &mut Gaps) {
        let [jacobian, _] = linearise(skeleton, problem, &self.pose);
        let redundant = null_space(&jacobian.transpose(), self.rank);
        let combinations = redundant.as_slice().chunks(redundant.nrows());
        gaps.add(skeleton, &self.pose, combinations);
    }
}

/// Moves the joints so that the loops close to round-off in the `regular` poses, and in each
/// singular pose along the motion that is open by at most `widest`. If they cannot, nothing moves.
pub(super) fn close_singular_poses(
    skeleton: &mut Skeleton,
    regular: Vec<Pose>,
    slack: f64,
    widest: f64,
) {
    let problem = Cartesian::new(skeleton);
    let Some(start) = regular
        .first()
        .filter(|_| problem.unknowns() <= MAX_UNKNOWNS)
    else {
        return;
    };
    let values = |pose: &Pose| modes(&linearise(skeleton, &problem, pose)[0]).0;
    let rank_of = |pose: &Pose| values(pose).partition_point(|&value| value > slack);
    let rank = rank_of(start);
    let Some(lower) = rank.checked_sub(1) else {
        return;
    };
    let mut path = walk(skeleton, start, -1.0, STRIDES, slack);
    path.reverse();
    path.push(start.clone());
    path.extend(walk(skeleton, start, 1.0, STRIDES, slack));
    let weakest: Vec<f64> = path.iter().map(|pose| values(pose)[lower]).collect();
    let singular_near = |pose: &Pose| {
        let mut found = Ranked {
            pose: pose.clone(),
            rank: lower,
            is_singular: true,
        };
        found.settle(skeleton, &problem)?;
        found.rank = rank_of(&found.pose);
        let mut gaps = Gaps::default();
        found.add_gaps(skeleton, &problem, &mut gaps);
        (found.rank < rank && gaps.worst() <= widest).then_some(found)
    };
    let is_dip = |&k: &usize| {
        let around = &weakest[k.saturating_sub(1)..weakest.len().min(k + 2)];
        around.iter().all(|&other| weakest[k] <= other)
    };
    let dips = (0..path.len()).filter(is_dip);
    let mut poses: Vec<_> = dips.filter_map(|k| singular_near(&path[k])).collect();
    if poses.is_empty() {
        return;
    }
    poses.extend(regular.into_iter().map(|pose| Ranked {
        pose,
        rank,
        is_singular: false,
    }));
    let before = skeleton.connections.clone();
    if close_ranked(skeleton, &problem, &mut poses).is_none() {
        skeleton.connections = before;
    }
}

/// Improves the geometry until the gaps are exact and stop falling.
fn close_ranked(skeleton: &mut Skeleton, problem: &Cartesian, poses: &mut [Ranked]) -> Option<()> {
    let mut last = f64::INFINITY;
    for _ in 0..MAX_ROUNDS {
        let mut gaps = Gaps::default();
        for pose in poses.iter_mut() {
            pose.settle(skeleton, problem)?;
            pose.add_gaps(skeleton, problem, &mut gaps);
        }
        let worst = gaps.worst();
        if gaps.are_exact(skeleton) && worst >= last / 2.0 {
            return Some(());
        }
        last = worst;
        gaps.narrow(skeleton, DAMPING)?;
    }
    None
}
