//! Initial assembly: from the drawn pose to one that satisfies the joints.

use super::cartesian::{CartesianLeastSquares, visit_rows};
use crate::multibody::{
    description::Description,
    drive::Drive,
    joint::{Equation, JointConstraint, JointKind},
    rigid::BodyState,
    topology::Topology,
};
use hardloop_core::input::{Error, Result};
use hardloop_numerics::{
    geometry::{Mat3, Vec3},
    linalg::SolveError,
};

/// The constraint error at which assembly is done, in link sizes.
const ASSEMBLY_TOLERANCE: f64 = 1e-10;
/// The largest move of any link in one iteration, in link sizes. It keeps the assembly branch that
/// was drawn.
const MAX_MOVE: f64 = 0.25;
/// The largest gap that rounding leaves, and the most that a joint is moved, in link sizes and radians.
pub(super) const MAX_ROUNDING: f64 = 3e-3;
pub(super) const MAX_ITERATIONS: usize = 500;

/// The joints' equations, and then one for each joint whose starting value is given.
pub(super) fn starting_constraints(
    description: &Description,
    topology: &Topology,
) -> Vec<JointConstraint> {
    let mut constraints = topology.constraints();
    for connection in &topology.connections {
        let joint = &description.joints[connection.joint];
        if let Some(coordinate) = joint
            .coordinate(0)
            .filter(|_| joint.initial.is_some() || connection.driven)
        {
            let equation = Equation::Equals(
                coordinate.measure,
                Drive::assembled_at(joint) - coordinate.offset,
            );
            constraints.push(JointConstraint {
                joint: connection.joint,
                links: connection.links,
                equation,
            });
        }
    }
    constraints
}

/// The pose nearest the drawn one in which every joint is closed and has its `initial` value.
pub(in crate::multibody) fn assemble(
    description: &Description,
    topology: &Topology,
) -> Result<Vec<BodyState>> {
    let mut constraints = starting_constraints(description, topology);
    let mut links = pose_tree(description, topology);
    let tolerance = (ASSEMBLY_TOLERANCE * topology.size).max(topology.round_off());
    let gap = |constraints: &[JointConstraint], links: &[BodyState]| {
        constraint_errors(topology, constraints, links).0
    };
    let to_error = |cause| assembly_error(description, cause);
    if gap(&constraints, &links) > tolerance {
        close_loops(topology, &constraints, &mut links, None).map_err(to_error)?;
    }
    // Rounded `initial` values of several joints in one loop can only nearly agree.
    if (tolerance..MAX_ROUNDING * topology.size).contains(&gap(&constraints, &links)) {
        let joints = topology.constraints();
        let drives = constraints.split_off(joints.len()).into_iter();
        constraints.extend(drives.filter(|it| description.joints[it.joint].drive.is_some()));
        close_loops(topology, &constraints, &mut links, None).map_err(to_error)?;
    }
    if gap(&constraints, &links) <= tolerance {
        for gear in &topology.gears {
            gear.check_unwrapping(description, &links)?;
        }
        return Ok(links);
    }
    Err(open_loop_error(description, topology, &constraints, &links))
}

pub(super) fn assembly_error(description: &Description, cause: SolveError) -> Error {
    Error::at(
        &description.place,
        format!("the model cannot be assembled: {}", cause.reason()),
    )
}

/// Sets the tree's joints to their initial values, moving each subtree rigidly.
pub(super) fn pose_tree(description: &Description, topology: &Topology) -> Vec<BodyState> {
    let mut links = topology.drawn();
    for edge in &topology.tree {
        let Some(connection) = edge.connection.map(|index| topology.connections[index]) else {
            continue;
        };
        let (joint, geometry) = (&description.joints[connection.joint], connection.geometry);
        let side = usize::from(connection.links[1] == edge.link);
        let change = joint.start_value() - joint.as_drawn;
        let change = geometry.axes[0] * if side == 1 { change } else { -change };
        let (slide, turn) = match geometry.kind {
            JointKind::Prismatic => (change, Vec3::ZERO),
            _ => (Vec3::ZERO, change),
        };
        let parent = links[edge.parent];
        let link = &mut links[edge.link];
        link.rotation = parent.rotation * Mat3::exp(turn);
        link.centre =
            parent.point(geometry.points[1 - side] + slide) - link.arm(geometry.points[side]);
    }
    links
}

/// The largest error, and the sum of the squares.
pub(super) fn constraint_errors(
    topology: &Topology,
    constraints: &[JointConstraint],
    links: &[BodyState],
) -> (f64, f64) {
    let (mut worst, mut squares) = (0.0_f64, 0.0);
    visit_rows(topology, constraints, links, |_, _, error| {
        worst = worst.max(error.abs());
        squares += error * error;
    });
    (worst, squares)
}

/// The links after `factor` times a `motion` of `least_squares`.
pub(super) fn move_links(
    least_squares: &CartesianLeastSquares,
    links: &[BodyState],
    motion: &[f64],
    factor: f64,
) -> Vec<BodyState> {
    let mut moved = links.to_vec();
    for (index, link) in moved.iter_mut().enumerate().skip(1) {
        let (slide, turn) = least_squares.twist(index, motion);
        link.centre += slide * factor;
        link.rotation = Mat3::exp(turn * factor) * link.rotation;
    }
    moved
}

/// Levenberg-Marquardt on the constraint errors. With `regularisation`, it leaves an error of
/// rounding size that only a long move along a nearly singular direction could remove.
pub(super) fn close_loops(
    topology: &Topology,
    constraints: &[JointConstraint],
    links: &mut Vec<BodyState>,
    regularisation: Option<f64>,
) -> std::result::Result<(), SolveError> {
    let mut least_squares = CartesianLeastSquares::new(topology);
    let (mut damping, mut squares) = (1e-3, constraint_errors(topology, constraints, links).1);
    for _ in 0..MAX_ITERATIONS {
        let mut change = least_squares.zeros();
        least_squares.reset(damping);
        visit_rows(topology, constraints, links, |_, row, error| {
            least_squares.add(&row, 1.0);
            least_squares.add_transposed(&row, -error, &mut change);
        });
        let descent = change.clone();
        least_squares.factor()?;
        least_squares.solve(&mut change)?;
        let travel = change
            .iter()
            .fold(0.0_f64, |largest, x| largest.max(x.abs()));
        let predicted_decrease: f64 = change
            .iter()
            .zip(descent)
            .map(|(x, slope)| x * (slope + damping * x))
            .sum();
        let trial = move_links(&least_squares, links, &change, 1.0);
        let (gap, trial_squares) = constraint_errors(topology, constraints, &trial);
        let has_stalled = regularisation
            .is_some_and(|regularisation| damping <= 10.0 * regularisation)
            && gap <= MAX_ROUNDING * topology.size
            && trial_squares > 0.9 * squares;
        if travel <= MAX_MOVE * topology.size && squares - trial_squares > 0.25 * predicted_decrease
        {
            (*links, squares, damping) = (
                trial,
                trial_squares,
                (damping / 3.0).max(regularisation.unwrap_or(1e-11)),
            );
        } else {
            damping *= 4.0;
        }
        if has_stalled || travel < (1e-14 * topology.size).max(topology.round_off() / 8.0) {
            break;
        }
    }
    Ok(())
}

/// The error for a loop that cannot close. Least squares spreads the gap over just that loop's
/// joints.
fn open_loop_error(
    description: &Description,
    topology: &Topology,
    constraints: &[JointConstraint],
    links: &[BodyState],
) -> Error {
    let mut gaps = vec![0.0_f64; description.joints.len()];
    visit_rows(topology, constraints, links, |constraint, _, error| {
        gaps[constraint.joint] = gaps[constraint.joint].hypot(error);
    });
    let worst = gaps.iter().copied().fold(0.0, f64::max);
    let open = || {
        description
            .joints
            .iter()
            .zip(&gaps)
            .filter(|(_, gap)| **gap > 0.1 * worst)
    };
    let names: Vec<String> = open()
        .take(8)
        .map(|(joint, _)| format!("`{}`", joint.name))
        .collect();
    let total: f64 = open().map(|(_, gap)| gap).sum();
    let place = open()
        .next_back()
        .map_or(&description.place, |(joint, _)| &joint.place);
    let message = format!(
        "the loop through {} cannot close: it stays {total:.3e} m open",
        names.join(", ")
    );
    Error::at(place, message)
        .with_help("check its lengths and `initial` values, and draw it nearer to closed")
}
