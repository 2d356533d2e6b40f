//! Mends the geometry of loops whose numbers were rounded.
//!
//! A loop with redundant constraints, such as a four-bar on hinges in space, moves only if its axes
//! and points are exact. Typed to four digits it is a structure, whose joints would fight each other
//! with forces without bound. So the joints are moved by the least that makes it exact again: that
//! is, until it closes in every one of a number of poses.

use nalgebra::{DMatrix, DVector};

use super::{
    assembly::{close, follow_tree, move_links, starting_conditions, worst_gap},
    cartesian::{Cartesian, visit_rows},
    mobility::Held,
    singular::close_singular_poses,
};
use crate::multibody::{
    description::Description,
    joint::{Geometry, JointKind},
    measure::Reading,
    rigid::BodyState,
    skeleton::{Connection, Shape, Skeleton},
};
use hardloop_core::input::{Error, Result};
use hardloop_numerics::geometry::Vec3;

/// The largest gap that rounding leaves, and the most that a joint is moved, in link sizes and radians.
pub(super) const ROUNDING: f64 = 3e-3;
/// A motion whose squared constraint error is below this is one that the model was meant to allow.
/// A model with long chains, which yield that easily, takes a later one.
const SLACKS: [f64; 3] = [1e-4, 1e-6, 1e-8];
/// Joints' forces that leave less than these shares on the links are nearly redundant, and exactly so.
const NEAR_BALANCE: f64 = 0.025;
const EXACT_BALANCE: f64 = 1e-7;
/// A loop that closes within this many link sizes is exact.
const EXACT: f64 = 1e-12;
/// One that comes no nearer than this is as good.
const NEARLY_EXACT: f64 = 3e-11;
/// The poses are this many link sizes apart, with this many each way from the start.
const STRIDE: f64 = 0.3;
const STRIDES: usize = 6;
const POLISHES: usize = 5;
const MAX_ROUNDS: usize = 40;
/// Beyond these sizes the dense algebra would slow the loading down.
const MAX_LINKS: usize = 300;
const MAX_REDUNDANCIES: usize = 60;
/// A singular pose that is open by over this many times the rounding found elsewhere was meant to be.
const SAME_ROUNDING: f64 = 100.0;
/// The numbers that can change in a joint: two points, two axes and a length.
const NUMBERS: usize = 13;

pub(super) type Pose = Vec<BodyState>;

/// The joint that was moved most, and by how many metres or radians.
#[derive(Clone, Copy, Debug)]
pub(in crate::multibody) struct Mended {
    pub joint: usize,
    pub by: f64,
}

/// Moves the joints so that nearly redundant loops are exactly so, and small gaps close. A model
/// that needs more than rounding explains is left as it is.
pub(in crate::multibody) fn mend_rounding(
    description: &mut Description,
    skeleton: &mut Skeleton,
) -> Result<Option<Mended>> {
    let in_tree = skeleton.tree.iter().flat_map(|branch| branch.connection);
    if in_tree.count() == skeleton.connections.len() || skeleton.links.len() > MAX_LINKS {
        return Ok(None);
    }
    for slack in SLACKS {
        let Some(start) = starting_pose(description, skeleton, slack) else {
            break;
        };
        let found = redundancies(skeleton, &start, slack).unwrap_or_default();
        let imbalance = imbalance(skeleton, &start, &found);
        if found.is_empty() || found.len() > MAX_REDUNDANCIES && imbalance < EXACT_BALANCE {
            break;
        }
        if imbalance > NEAR_BALANCE {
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
        return Ok(mend(description, skeleton, start, slack));
    }
    Ok(None)
}

fn starting_pose(description: &Description, skeleton: &Skeleton, slack: f64) -> Option<Pose> {
    let (mut pose, conditions) = (
        follow_tree(description, skeleton),
        starting_conditions(description, skeleton),
    );
    close(skeleton, &conditions, &mut pose, Some(slack)).ok()?;
    nearly_closed(skeleton, pose, slack)
}

/// The most load that one of these combinations of the joints' forces leaves on the links, over
/// its largest force. Redundant joints leave none, where a long chain only spreads it thinly.
fn imbalance(skeleton: &Skeleton, pose: &[BodyState], combinations: &[Vec<f64>]) -> f64 {
    let (problem, conditions) = (Cartesian::new(skeleton), skeleton.conditions());
    let of_combination = |weights: &Vec<f64>| {
        let (mut load, mut forces) = (problem.zeros(), weights.iter());
        visit_rows(skeleton, &conditions, pose, |_, row, _| {
            problem.spread(&row, forces.next().copied().unwrap_or(0.0), &mut load)
        });
        load.iter().map(|x| x.abs()).sum::<f64>() / largest(weights)
    };
    combinations.iter().map(of_combination).fold(0.0, f64::max)
}

fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |most, x| x.abs().max(most))
}

fn mend(
    description: &mut Description,
    skeleton: &mut Skeleton,
    start: Pose,
    slack: f64,
) -> Option<Mended> {
    let typed = skeleton.connections.clone();
    // Gears count their turns from the start, which these poses leave far behind.
    let gears = std::mem::take(&mut skeleton.gears);
    let mut poses = explore(skeleton, start, slack);
    let is_exact = close_all(skeleton, &mut poses, slack).is_some();
    if let Some((share, _)) = largest_move(&typed, skeleton)
        && is_exact
        && share > 0.0
    {
        let widest = (SAME_ROUNDING * share).min(ROUNDING) * skeleton.size;
        close_singular_poses(skeleton, poses, slack, widest);
    }
    skeleton.gears = gears;
    let (share, mended) = largest_move(&typed, skeleton)?;
    if !is_exact || share > ROUNDING || share == 0.0 {
        skeleton.connections = typed;
        return None;
    }
    for connection in &skeleton.connections {
        description.joints[connection.joint].geometry = connection.geometry;
    }
    Some(mended)
}

/// The joint that is farthest from where it was typed, and that distance in link sizes or radians.
fn largest_move(typed: &[Connection], skeleton: &Skeleton) -> Option<(f64, Mended)> {
    let moves = typed.iter().zip(&skeleton.connections).map(|(typed, now)| {
        let (a, b) = (typed.geometry, now.geometry);
        let length = |geometry: Geometry| match geometry.kind {
            JointKind::Distance(length) => length,
            _ => 0.0,
        };
        let slid = [0, 1].map(|k| (a.points[k] - b.points[k]).norm());
        let slid = slid[0].max(slid[1]).max((length(a) - length(b)).abs());
        let turned = (a.axes[0] - b.axes[0])
            .norm()
            .max((a.axes[1] - b.axes[1]).norm());
        let mended = Mended {
            joint: now.joint,
            by: slid.max(turned),
        };
        ((slid / skeleton.size).max(turned), mended)
    });
    moves.max_by(|a, b| a.0.total_cmp(&b.0))
}

/// The pose closed as far as it can be without moving the mechanism, if rounding explains the rest.
fn nearly_closed(skeleton: &Skeleton, mut pose: Pose, slack: f64) -> Option<Pose> {
    let conditions = skeleton.conditions();
    close(skeleton, &conditions, &mut pose, Some(slack)).ok()?;
    (worst_gap(skeleton, &conditions, &pose).0 <= ROUNDING * skeleton.size).then_some(pose)
}

/// The combinations of the joints' equations that resist almost no motion, up to one too many.
fn redundancies(skeleton: &Skeleton, pose: &[BodyState], slack: f64) -> Option<Vec<Vec<f64>>> {
    let mut held = Held::by(skeleton, &skeleton.conditions(), pose, Vec::new(), slack).ok()?;
    let mut found = Vec::new();
    while found.len() <= MAX_REDUNDANCIES && held.find_redundancy(&mut found).ok()? {
        // The slack is wide, so the search leaves a trace of the other combinations.
        for _ in 0..POLISHES {
            held.balance(found.last_mut()?).ok()?;
        }
    }
    Some(found)
}

/// The start, and poses along the motions that the mechanism was meant to have.
fn explore(skeleton: &Skeleton, start: Pose, slack: f64) -> Vec<Pose> {
    let [ahead, behind] = [1.0, -1.0].map(|sign| walk(skeleton, &start, sign, STRIDES, slack));
    [vec![start], ahead, behind].concat()
}

/// The poses after each of up to so many strides from `start`, one way or the other by `sign`.
pub(super) fn walk(
    skeleton: &Skeleton,
    start: &[BodyState],
    sign: f64,
    strides: usize,
    slack: f64,
) -> Vec<Pose> {
    let (mut poses, mut heading) = (Vec::new(), None);
    for stride in 0..strides {
        let pose = poses.last().map_or(start, Vec::as_slice);
        let Some((next, motion)) =
            stride_from(skeleton, pose, heading.as_deref(), sign, stride, slack)
        else {
            break;
        };
        poses.push(next);
        heading = Some(motion);
    }
    poses
}

/// The next pose, in a direction of its own but not back against `heading`, and the way there.
fn stride_from(
    skeleton: &Skeleton,
    pose: &[BodyState],
    heading: Option<&[f64]>,
    sign: f64,
    seed: usize,
    slack: f64,
) -> Option<(Pose, Vec<f64>)> {
    let mut held = Held::by(skeleton, &skeleton.conditions(), pose, Vec::new(), slack).ok()?;
    let mut motion = held.any_motion(seed as u64).ok()??;
    let onward = heading.map_or(sign, |heading| {
        heading.iter().zip(&motion).map(|(a, b)| a * b).sum()
    });

    let mut factor = (STRIDE * skeleton.size / largest(&motion)).copysign(onward);
    // A mechanism with short links cannot take a whole stride.
    for _ in 0..4 {
        let moved = move_links(held.problem(), pose, &motion, factor);
        let distance = |other: &[BodyState]| {
            let apart = |(a, b): (&BodyState, &BodyState)| {
                let turned = [0, 1, 2].map(|k| (a.rotation.0[k] - b.rotation.0[k]).norm());
                (a.centre - b.centre).norm() + skeleton.size * Vec3(turned).norm()
            };
            pose.iter().zip(other).map(apart).sum::<f64>()
        };
        let wanted = distance(&moved);
        // A structure that is only shaky springs back.
        if let Some(next) =
            nearly_closed(skeleton, moved, slack).filter(|next| distance(next) > wanted / 2.0)
        {
            motion.iter_mut().for_each(|x| *x *= factor);
            return Some((next, motion));
        }
        factor /= 2.0;
    }
    None
}

/// Levenberg-Marquardt on the joints' geometry, until every pose closes.
fn close_all(skeleton: &mut Skeleton, poses: &mut Vec<Pose>, slack: f64) -> Option<()> {
    // Near a singular pose, more equations seem redundant than are.
    let count =
        |pose: &Pose| redundancies(skeleton, pose, slack).map_or(usize::MAX, |found| found.len());
    let counts: Vec<usize> = poses.iter().map(count).collect();
    let (fewest, mut counts) = (*counts.iter().min()?, counts.into_iter());
    poses.retain(|_| counts.next() == Some(fewest));
    let mut last = f64::INFINITY;
    for _ in 0..MAX_ROUNDS {
        let mut gaps = Gaps::default();
        for pose in poses.iter() {
            let combinations = redundancies(skeleton, pose, slack)?;
            gaps.add(skeleton, pose, combinations.iter().map(Vec::as_slice));
        }
        let worst = gaps.worst();
        if gaps.are_exact(skeleton) || worst <= NEARLY_EXACT * skeleton.size && worst > last / 2.0 {
            return Some(());
        }
        last = worst;
        gaps.narrow(skeleton, 1e-13)?;
        for pose in poses.iter_mut() {
            *pose = nearly_closed(skeleton, std::mem::take(pose), slack)?;
        }
    }
    None
}

/// The errors that no motion can close, and their slopes by the joints' numbers.
#[derive(Default)]
pub(super) struct Gaps {
    gaps: Vec<f64>,
    slopes: Vec<f64>,
}

impl Gaps {
    /// Adds these redundant combinations of the equations in one pose.
    pub fn add<'a>(
        &mut self,
        skeleton: &Skeleton,
        pose: &[BodyState],
        combinations: impl Iterator<Item = &'a [f64]>,
    ) {
        let mut errors = Vec::new();
        visit_rows(skeleton, &skeleton.conditions(), pose, |_, _, error| {
            errors.push(error)
        });
        let derivatives = derivatives(skeleton, pose);
        for weights in combinations {
            self.gaps
                .push(weights.iter().zip(&errors).map(|(a, b)| a * b).sum());
            let mut slope = vec![0.0; NUMBERS * skeleton.connections.len()];
            for &(row, number, value) in &derivatives {
                slope[number] += weights[row] * value;
            }
            self.slopes.extend(slope);
        }
    }

    pub fn worst(&self) -> f64 {
        largest(&self.gaps)
    }

    pub fn are_exact(&self, skeleton: &Skeleton) -> bool {
        self.worst() <= (EXACT * skeleton.size).max(skeleton.round_off())
    }

    /// Moves the joints by one step, which is damped by at least this share of the steepest slope's square.
    pub fn narrow(self, skeleton: &mut Skeleton, least_damping: f64) -> Option<()> {
        let Self { gaps, slopes } = self;
        let slopes = DMatrix::from_vec(slopes.len() / gaps.len(), gaps.len(), slopes);
        let gaps = DVector::from_vec(gaps);
        // Damping by the square of the gaps keeps Newton's speed, though the equations are redundant too.
        let mut normal = slopes.tr_mul(&slopes);
        let damping =
            (10.0 * gaps.norm() / skeleton.size).powi(2) + least_damping * normal.diagonal().max();
        normal.set_diagonal(&normal.diagonal().add_scalar(damping));
        let change = -(slopes * normal.cholesky()?.solve(&gaps));
        for (index, change) in change.as_slice().as_chunks().0.iter().enumerate() {
            skeleton.connections[index] = changed(skeleton, index, change);
        }
        Some(())
    }
}

/// Each derivative of an equation by a number of its joint, as its row, its column and its value.
fn derivatives(skeleton: &Skeleton, pose: &[BodyState]) -> Vec<(usize, usize, f64)> {
    let errors = |connection: &Connection| {
        let mut errors = Vec::new();
        for condition in skeleton.conditions_of(connection) {
            let mut readings = [Reading::default(); 3];
            let readings = &mut readings[..condition.equation.rows(skeleton.planar)];
            condition.equation.read(
                condition.links.map(|link| &pose[link]),
                skeleton.size,
                readings,
            );
            errors.extend(readings.iter().map(|reading| reading.value));
        }
        errors
    };
    let (mut entries, mut first_row, nudge) = (Vec::new(), 0, 1e-4 * skeleton.size);
    for (index, connection) in skeleton.connections.iter().enumerate() {
        for number in 0..NUMBERS {
            let [ahead, behind] = [nudge, -nudge].map(|by| {
                let change = std::array::from_fn(|k| if k == number { by } else { 0.0 });
                errors(&changed(skeleton, index, &change))
            });
            for (row, (a, b)) in (first_row..).zip(ahead.iter().zip(behind)) {
                entries.push((row, NUMBERS * index + number, (a - b) / (2.0 * nudge)));
            }
        }
        first_row += errors(connection).len();
    }
    entries
}

/// A connection with its numbers changed by so many metres, as far as its kind and its links allow.
fn changed(skeleton: &Skeleton, index: usize, change: &[f64; NUMBERS]) -> Connection {
    let mut connection = skeleton.connections[index];
    let vector = |k: usize| {
        let vector = Vec3([change[3 * k], change[3 * k + 1], change[3 * k + 2]]);
        if skeleton.planar {
            vector.across(Vec3::Z)
        } else {
            vector
        }
    };
    let Geometry { kind, points, axes } = &mut connection.geometry;
    for (side, point) in points.iter_mut().enumerate() {
        // Off its axis, a joint would turn a link that has no inertia for that.
        *point += match skeleton.links[connection.links[side]].shape {
            Shape::Particle => Vec3::ZERO,
            Shape::Rod(axis) => axis * vector(side).dot(axis),
            Shape::Rigid => vector(side),
        };
    }
    let turned = |k: usize| (axes[k] + vector(2 + k) * (1.0 / skeleton.size)).unit();
    match kind {
        JointKind::Revolute if skeleton.planar => {}
        JointKind::Revolute | JointKind::Prismatic | JointKind::Cylindrical => {
            *axes = [turned(0); 2]
        }
        JointKind::Universal => *axes = [turned(0), turned(1).across(turned(0)).unit()],
        JointKind::Distance(length) if !connection.driven => *length += change[NUMBERS - 1],
        _ => {}
    }
    connection
}
