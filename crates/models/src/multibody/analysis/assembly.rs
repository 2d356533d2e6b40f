//! From the drawn pose to a starting state that suits the joints.

use super::{
    cartesian::{Cartesian, Row, idle_rows, visit_rows},
    rounding::ROUNDING,
};
use crate::multibody::{
    description::{Description, GROUND},
    drive::Drive,
    joint::{Condition, Equation, JointKind},
    rigid::{BodyState, Wrench},
    skeleton::Skeleton,
};
use hardloop_core::input::{Error, Result};
use hardloop_numerics::{
    geometry::{Mat3, Vec3},
    linalg::SolveError,
};

/// Joints that are open by less than this many link sizes are closed.
const CLOSED: f64 = 1e-10;
/// The longest move of any link, in link sizes, which keeps the branch that was drawn.
const LONGEST_MOVE: f64 = 0.25;
const MAX_MOVES: usize = 500;
/// How much a joint, and a free body, resist a starting velocity that is not asked of them. The
/// second is far less, so that what rides on a free body does not hold it back.
const JOINT_RESISTANCE: f64 = 1e-5;
const FREE_RESISTANCE: f64 = 1e-8;

/// The joints' equations, and then one for each joint whose starting value is given.
pub(super) fn starting_conditions(
    description: &Description,
    skeleton: &Skeleton,
) -> Vec<Condition> {
    let mut conditions = skeleton.conditions();
    for connection in &skeleton.connections {
        let joint = &description.joints[connection.joint];
        if let Some(gauge) = joint
            .gauge(0)
            .filter(|_| joint.initial.is_some() || connection.driven)
        {
            let equation =
                Equation::Equals(gauge.measure, Drive::assembled_at(joint) - gauge.offset);
            conditions.push(Condition {
                joint: connection.joint,
                links: connection.links,
                equation,
            });
        }
    }
    conditions
}

/// The pose nearest the drawn one in which every joint is closed and has its `initial` value.
pub(in crate::multibody) fn assemble(
    description: &Description,
    skeleton: &Skeleton,
) -> Result<Vec<BodyState>> {
    let mut conditions = starting_conditions(description, skeleton);
    let mut links = follow_tree(description, skeleton);
    let tolerance = (CLOSED * skeleton.size).max(skeleton.round_off());
    let gap =
        |conditions: &[Condition], links: &[BodyState]| worst_gap(skeleton, conditions, links).0;
    let unsolvable = |cause| unsolvable(description, cause);
    if gap(&conditions, &links) > tolerance {
        close(skeleton, &conditions, &mut links, None).map_err(unsolvable)?;
    }
    // Rounded `initial` values of several joints in one loop can only nearly agree.
    if (tolerance..ROUNDING * skeleton.size).contains(&gap(&conditions, &links)) {
        let joints = skeleton.conditions();
        let drives = conditions.split_off(joints.len()).into_iter();
        conditions.extend(drives.filter(|it| description.joints[it.joint].drive.is_some()));
        close(skeleton, &conditions, &mut links, None).map_err(unsolvable)?;
    }
    if gap(&conditions, &links) <= tolerance {
        for gear in &skeleton.gears {
            gear.check_turns(description, &links)?;
        }
        return Ok(links);
    }
    Err(open_loop(description, skeleton, &conditions, &links))
}

fn unsolvable(description: &Description, cause: SolveError) -> Error {
    Error::at(
        &description.place,
        format!("the model cannot be assembled: {}", cause.reason()),
    )
}

/// Gives the tree's joints their initial values, each carrying all that hangs from it.
pub(super) fn follow_tree(description: &Description, skeleton: &Skeleton) -> Vec<BodyState> {
    let mut links = skeleton.drawn();
    for branch in &skeleton.tree {
        let Some(connection) = branch.connection.map(|index| skeleton.connections[index]) else {
            continue;
        };
        let (joint, geometry) = (&description.joints[connection.joint], connection.geometry);
        let side = usize::from(connection.links[1] == branch.link);
        let change = joint.starts_near() - joint.as_drawn;
        let change = geometry.axes[0] * if side == 1 { change } else { -change };
        let (slide, turn) = match geometry.kind {
            JointKind::Prismatic => (change, Vec3::ZERO),
            _ => (Vec3::ZERO, change),
        };
        let parent = links[branch.parent];
        let link = &mut links[branch.link];
        link.rotation = parent.rotation * Mat3::exp(turn);
        link.centre =
            parent.point(geometry.points[1 - side] + slide) - link.arm(geometry.points[side]);
    }
    links
}

/// The largest error, and the sum of the squares.
pub(super) fn worst_gap(
    skeleton: &Skeleton,
    conditions: &[Condition],
    links: &[BodyState],
) -> (f64, f64) {
    let (mut worst, mut squares) = (0.0_f64, 0.0);
    visit_rows(skeleton, conditions, links, |_, _, error| {
        worst = worst.max(error.abs());
        squares += error * error;
    });
    (worst, squares)
}

/// The links after `factor` times a `motion` of `problem`.
pub(super) fn move_links(
    problem: &Cartesian,
    links: &[BodyState],
    motion: &[f64],
    factor: f64,
) -> Vec<BodyState> {
    let mut moved = links.to_vec();
    for (index, link) in moved.iter_mut().enumerate().skip(1) {
        let (slide, turn) = problem.twist(index, motion);
        link.centre += slide * factor;
        link.rotation = Mat3::exp(turn * factor) * link.rotation;
    }
    moved
}

/// Levenberg-Marquardt on the joints' errors. With a `slack`, it leaves a gap of rounding size that
/// only a motion with a smaller squared slope could close, as that motion would be a long one.
pub(super) fn close(
    skeleton: &Skeleton,
    conditions: &[Condition],
    links: &mut Vec<BodyState>,
    slack: Option<f64>,
) -> std::result::Result<(), SolveError> {
    let mut problem = Cartesian::new(skeleton);
    let (mut damping, mut squares) = (1e-3, worst_gap(skeleton, conditions, links).1);
    for _ in 0..MAX_MOVES {
        let mut change = problem.zeros();
        problem.reset(damping);
        visit_rows(skeleton, conditions, links, |_, row, error| {
            problem.add(&row, 1.0);
            problem.spread(&row, -error, &mut change);
        });
        let downhill = change.clone();
        problem.factor()?;
        problem.solve(&mut change)?;
        let travel = change.iter().fold(0.0_f64, |most, x| most.max(x.abs()));
        let promised: f64 = change
            .iter()
            .zip(downhill)
            .map(|(x, slope)| x * (slope + damping * x))
            .sum();
        let trial = move_links(&problem, links, &change, 1.0);
        let (gap, left) = worst_gap(skeleton, conditions, &trial);
        let has_stalled = slack.is_some_and(|slack| damping <= 10.0 * slack)
            && gap <= ROUNDING * skeleton.size
            && left > 0.9 * squares;
        if travel <= LONGEST_MOVE * skeleton.size && squares - left > 0.25 * promised {
            (*links, squares, damping) = (trial, left, (damping / 3.0).max(slack.unwrap_or(1e-11)));
        } else {
            damping *= 4.0;
        }
        if has_stalled || travel < (1e-14 * skeleton.size).max(skeleton.round_off() / 8.0) {
            break;
        }
    }
    Ok(())
}

/// Least squares leaves every joint of a loop that cannot close a little open, and no other.
fn open_loop(
    description: &Description,
    skeleton: &Skeleton,
    conditions: &[Condition],
    links: &[BodyState],
) -> Error {
    let mut gaps = vec![0.0_f64; description.joints.len()];
    visit_rows(skeleton, conditions, links, |condition, _, error| {
        gaps[condition.joint] = gaps[condition.joint].hypot(error);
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

/// A rate that the model asks for: the row, its value, and the part that asks.
type Wish<'a> = (Row, f64, (&'a str, &'a hardloop_core::input::Place));

fn wishes<'a>(
    description: &'a Description,
    skeleton: &Skeleton,
    links: &[BodyState],
) -> Vec<Wish<'a>> {
    let mut wishes = Vec::new();
    for (body, &link) in description.bodies.iter().zip(&skeleton.link_of) {
        let (part, arm) = ((&*body.name, &body.place), links[link].arm(body.centre));
        for axis in Vec3::AXES {
            if let Some(velocity) = body.velocity {
                wishes.push((
                    Row::on(link, Wrench::at(arm, axis)),
                    velocity.dot(axis),
                    part,
                ));
            }
            if let Some(spin) = body.angular_velocity {
                let axis = axis * skeleton.size;
                wishes.push((Row::on(link, Wrench::couple(axis)), spin.dot(axis), part));
            }
        }
    }
    for connection in &skeleton.connections {
        let joint = &description.joints[connection.joint];
        let rate = joint.initial_rate.or(connection.driven.then_some(0.0));
        if let Some((rate, gauge)) = rate.zip(joint.gauge(0)) {
            let scale = gauge.measure.scale(skeleton.size);
            let gradient = gauge
                .read(connection.links.map(|link| &links[link]))
                .scaled(scale)
                .gradient;
            wishes.push((
                Row::between(connection.links, gradient),
                rate * scale,
                (&*joint.name, &joint.place),
            ));
        }
    }
    wishes
}

/// Gives the links the velocities that the model asks for. What it leaves open is settled by
/// moving the other joints as little as possible.
pub(in crate::multibody) fn launch(
    description: &Description,
    skeleton: &Skeleton,
    links: &mut [BodyState],
) -> Result<()> {
    let wishes = wishes(description, skeleton, links);
    let fastest = wishes
        .iter()
        .fold(0.0_f64, |most, wish| most.max(wish.1.abs()));
    if fastest == 0.0 {
        return Ok(());
    }
    let mut firm: Vec<(Row, f64)> = wishes.iter().map(|wish| (wish.0, wish.1)).collect();
    visit_rows(skeleton, &skeleton.conditions(), links, |_, row, _| {
        firm.push((row, 0.0))
    });
    let mut problem = Cartesian::new(skeleton);
    problem.reset(0.0);
    firm.iter().for_each(|(row, _)| problem.add(row, 1.0));
    idle_rows(skeleton, links)
        .iter()
        .for_each(|row| problem.add(row, 1e-2));
    let joints = skeleton.connections.iter().map(|connection| {
        let weight = if connection.geometry.kind == JointKind::Free {
            FREE_RESISTANCE
        } else {
            JOINT_RESISTANCE
        };
        (connection.links, connection.geometry.points[1], weight)
    });
    let loose = skeleton
        .tree
        .iter()
        .filter(|branch| branch.connection.is_none());
    let loose = loose.map(|branch| {
        (
            [GROUND, branch.link],
            skeleton.links[branch.link].centre,
            FREE_RESISTANCE,
        )
    });
    for (ends, point, weight) in joints.chain(loose) {
        let [a, b] = ends.map(|link| &links[link]);
        let at = b.point(point);
        for axis in Vec3::AXES {
            let turn = Wrench::couple(axis * skeleton.size);
            let slide = [
                Wrench::at(at - a.centre, -axis),
                Wrench::at(at - b.centre, axis),
            ];
            for gradient in [[-turn, turn], slide] {
                problem.add(&Row::between(ends, gradient), weight);
            }
        }
    }
    problem
        .factor()
        .map_err(|cause| unsolvable(description, cause))?;
    let mut rates = problem.zeros();
    for _ in 0..MAX_MOVES {
        let mut change = problem.zeros();
        firm.iter().for_each(|(row, rate)| {
            problem.spread(row, rate - problem.dot(row, &rates), &mut change)
        });
        problem
            .solve(&mut change)
            .map_err(|cause| unsolvable(description, cause))?;
        rates
            .iter_mut()
            .zip(&change)
            .for_each(|(rate, change)| *rate += change);
        if change.iter().all(|change| change.abs() < 1e-13 * fastest) {
            break;
        }
    }
    let missed = |wish: &&Wish| (problem.dot(&wish.0, &rates) - wish.1).abs() > ROUNDING * fastest;
    if let Some((_, _, (name, place))) = wishes.iter().find(missed) {
        return Err(Error::at(
            place,
            format!("the joints do not allow the starting velocity of `{name}`"),
        )
        .with_help("give only as many velocities as there are degrees of freedom"));
    }
    for (index, link) in links.iter_mut().enumerate().filter(|link| link.0 != GROUND) {
        (link.velocity, link.angular_velocity) = problem.twist(index, &rates);
        for axis in skeleton.links[index].idle_axes(skeleton.planar) {
            link.angular_velocity = link.angular_velocity.across(link.rotation * axis);
        }
    }
    Ok(())
}
