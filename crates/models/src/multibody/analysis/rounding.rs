//! Repairs the geometry of overconstrained loops whose numbers were rounded.
//!
//! A loop with redundant constraints, such as a spatial four-bar on hinges, moves only if its axes
//! and points are exact. Typed to four digits it is a rigid structure with unbounded internal
//! forces. So the joints are moved by the least amount that makes the loop close in each of several
//! poses.

use super::{
    assembly::{MAX_ROUNDING, close_loops, pose_tree, starting_constraints},
    cartesian::{CartesianLeastSquares, visit_rows},
    closure::ClosureErrors,
    null_space::NullSpace,
    sampling::{Configuration, max_abs, nearly_closed, sample_poses},
    singular::close_singular_poses,
};
use crate::multibody::{
    description::Description,
    joint::{Geometry, JointKind},
    rigid::BodyState,
    topology::{Connection, Topology},
};
use hardloop_core::input::{Error, Result};

/// A motion whose squared constraint error is below the regularisation counts as intended. Long
/// chains yield that easily, so they need one of the smaller values.
const REGULARISATIONS: [f64; 3] = [1e-4, 1e-6, 1e-8];
/// Constraint forces whose net load on the links is below these fractions are nearly redundant, and
/// exactly redundant.
const NEARLY_REDUNDANT: f64 = 0.025;
const EXACTLY_REDUNDANT: f64 = 1e-7;
/// A loop that closes within this many link sizes is accepted once the iteration stops converging.
const STALLED_TOLERANCE: f64 = 3e-11;
/// The number of sampled poses each way from the start.
const SAMPLES_EACH_WAY: usize = 6;
const REFINEMENTS: usize = 5;
const MAX_ITERATIONS: usize = 40;
/// Beyond these sizes the dense algebra would make loading slow.
const MAX_LINKS: usize = 300;
const MAX_REDUNDANCIES: usize = 60;
/// A gap in a singular pose is not rounding if it is over this many times the rounding found
/// elsewhere.
const MAX_ROUNDING_RATIO: f64 = 100.0;

/// The joint that was moved most, and by how many metres or radians.
#[derive(Clone, Copy, Debug)]
pub(in crate::multibody) struct GeometryRepair {
    pub joint: usize,
    pub distance: f64,
}

/// Moves the joints so that nearly redundant loops are exactly so, and small gaps close. A model
/// that needs more than rounding explains is left as it is.
pub(in crate::multibody) fn repair_rounded_geometry(
    description: &mut Description,
    topology: &mut Topology,
) -> Result<Option<GeometryRepair>> {
    let in_tree = topology.tree.iter().flat_map(|edge| edge.connection);
    if in_tree.count() == topology.connections.len() || topology.links.len() > MAX_LINKS {
        return Ok(None);
    }
    for regularisation in REGULARISATIONS {
        let Some(start) = starting_pose(description, topology, regularisation) else {
            break;
        };
        let found = redundancies(topology, &start, regularisation).unwrap_or_default();
        let imbalance = imbalance(topology, &start, &found);
        if found.is_empty() || found.len() > MAX_REDUNDANCIES && imbalance < EXACTLY_REDUNDANT {
            break;
        }
        if imbalance > NEARLY_REDUNDANT {
            continue;
        }
        if found.len() > MAX_REDUNDANCIES {
            let message = format!(
                "over {MAX_REDUNDANCIES} constraints are nearly redundant, which is too many to mend"
            );
            return Err(Error::at(&description.place, message).with_help(
                "give the axes and points to 12 digits or as formulas, or close the loops with `spherical` and `distance` joints",
            ));
        }
        return Ok(repair(description, topology, start, regularisation));
    }
    Ok(None)
}

fn starting_pose(
    description: &Description,
    topology: &Topology,
    regularisation: f64,
) -> Option<Configuration> {
    let (mut pose, constraints) = (
        pose_tree(description, topology),
        starting_constraints(description, topology),
    );
    close_loops(topology, &constraints, &mut pose, Some(regularisation)).ok()?;
    nearly_closed(topology, pose, regularisation)
}

/// The largest net load on the links from any of these combinations of constraint forces, over its
/// largest force. It is zero for redundant constraints, but not for a long chain.
fn imbalance(topology: &Topology, pose: &[BodyState], combinations: &[Vec<f64>]) -> f64 {
    let (least_squares, constraints) =
        (CartesianLeastSquares::new(topology), topology.constraints());
    let of_combination = |weights: &Vec<f64>| {
        let (mut load, mut forces) = (least_squares.zeros(), weights.iter());
        visit_rows(topology, &constraints, pose, |_, row, _| {
            least_squares.add_transposed(&row, forces.next().copied().unwrap_or(0.0), &mut load)
        });
        load.iter().map(|x| x.abs()).sum::<f64>() / max_abs(weights)
    };
    combinations.iter().map(of_combination).fold(0.0, f64::max)
}

fn repair(
    description: &mut Description,
    topology: &mut Topology,
    start: Configuration,
    regularisation: f64,
) -> Option<GeometryRepair> {
    let typed = topology.connections.clone();
    // Gears unwrap their angles from the start, and these poses are too far from it.
    let gears = std::mem::take(&mut topology.gears);
    let mut poses = sample_both_ways(topology, start, regularisation);
    let is_exact = close_all_poses(topology, &mut poses, regularisation).is_some();
    if let Some((fraction, _)) = largest_move(&typed, topology)
        && is_exact
        && fraction > 0.0
    {
        let max_gap = (MAX_ROUNDING_RATIO * fraction).min(MAX_ROUNDING) * topology.size;
        close_singular_poses(topology, poses, regularisation, max_gap);
    }
    topology.gears = gears;
    let (fraction, repair) = largest_move(&typed, topology)?;
    if !is_exact || fraction > MAX_ROUNDING || fraction == 0.0 {
        topology.connections = typed;
        return None;
    }
    for connection in &topology.connections {
        description.joints[connection.joint].geometry = connection.geometry;
    }
    Some(repair)
}

/// The joint that is farthest from where it was typed, and that distance in link sizes or radians.
fn largest_move(typed: &[Connection], topology: &Topology) -> Option<(f64, GeometryRepair)> {
    let moves = typed.iter().zip(&topology.connections).map(|(typed, now)| {
        let (a, b) = (typed.geometry, now.geometry);
        let length = |geometry: Geometry| match geometry.kind {
            JointKind::Distance(length) => length,
            _ => 0.0,
        };
        let shift = [0, 1].map(|k| (a.points[k] - b.points[k]).norm());
        let shift = shift[0].max(shift[1]).max((length(a) - length(b)).abs());
        let tilt = (a.axes[0] - b.axes[0])
            .norm()
            .max((a.axes[1] - b.axes[1]).norm());
        let repair = GeometryRepair {
            joint: now.joint,
            distance: shift.max(tilt),
        };
        ((shift / topology.size).max(tilt), repair)
    });
    moves.max_by(|a, b| a.0.total_cmp(&b.0))
}

/// The combinations of the joints' equations that resist almost no motion, up to one too many.
fn redundancies(
    topology: &Topology,
    pose: &[BodyState],
    regularisation: f64,
) -> Option<Vec<Vec<f64>>> {
    let mut null_space = NullSpace::with_constraints(
        topology,
        &topology.constraints(),
        pose,
        Vec::new(),
        regularisation,
    )
    .ok()?;
    let mut found = Vec::new();
    while found.len() <= MAX_REDUNDANCIES && null_space.find_redundancy(&mut found).ok()? {
        // The regularisation is large, so the result needs refining.
        for _ in 0..REFINEMENTS {
            null_space.project_onto_redundancy(found.last_mut()?).ok()?;
        }
    }
    Some(found)
}

/// The start, and poses along the motions that the mechanism was meant to have.
fn sample_both_ways(
    topology: &Topology,
    start: Configuration,
    regularisation: f64,
) -> Vec<Configuration> {
    let [ahead, behind] = [1.0, -1.0]
        .map(|sign| sample_poses(topology, &start, sign, SAMPLES_EACH_WAY, regularisation));
    [vec![start], ahead, behind].concat()
}

/// Levenberg-Marquardt on the joints' geometry, until every pose closes.
fn close_all_poses(
    topology: &mut Topology,
    poses: &mut Vec<Configuration>,
    regularisation: f64,
) -> Option<()> {
    // Near a singular pose, more equations seem redundant than are.
    let count = |pose: &Configuration| {
        redundancies(topology, pose, regularisation).map_or(usize::MAX, |found| found.len())
    };
    let counts: Vec<usize> = poses.iter().map(count).collect();
    let (fewest, mut counts) = (*counts.iter().min()?, counts.into_iter());
    poses.retain(|_| counts.next() == Some(fewest));
    let mut last = f64::INFINITY;
    for _ in 0..MAX_ITERATIONS {
        let mut gaps = ClosureErrors::default();
        for pose in poses.iter() {
            let combinations = redundancies(topology, pose, regularisation)?;
            gaps.add(topology, pose, combinations.iter().map(Vec::as_slice));
        }
        let worst = gaps.worst();
        if gaps.are_exact(topology)
            || worst <= STALLED_TOLERANCE * topology.size && worst > last / 2.0
        {
            return Some(());
        }
        last = worst;
        gaps.reduce(topology, 1e-13)?;
        for pose in poses.iter_mut() {
            *pose = nearly_closed(topology, std::mem::take(pose), regularisation)?;
        }
    }
    None
}
