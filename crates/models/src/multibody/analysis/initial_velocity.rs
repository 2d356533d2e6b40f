//! Initial velocities that satisfy the joints and the model's given rates.

use super::{
    assembly::{MAX_ITERATIONS, MAX_ROUNDING, assembly_error},
    cartesian::{CartesianLeastSquares, JacobianRow, idle_rows, visit_rows},
};
use crate::multibody::{
    description::{Description, GROUND},
    joint::JointKind,
    rigid::{BodyState, Wrench},
    topology::Topology,
};
use hardloop_core::input::{Error, Result};
use hardloop_numerics::geometry::Vec3;

/// The least-squares weights against velocities that the model does not specify, for a joint and
/// for a free body. The second is far less, so that the parts on a free body move with it.
const JOINT_WEIGHT: f64 = 1e-5;

const FREE_BODY_WEIGHT: f64 = 1e-8;

/// An initial rate that the model specifies: its row, its value, and the name and place of its
/// part.
type RateTarget<'a> = (JacobianRow, f64, (&'a str, &'a hardloop_core::input::Place));

fn rate_targets<'a>(
    description: &'a Description,
    topology: &Topology,
    links: &[BodyState],
) -> Vec<RateTarget<'a>> {
    let mut targets = Vec::new();
    for (body, &link) in description.bodies.iter().zip(&topology.link_of) {
        let (part, arm) = ((&*body.name, &body.place), links[link].arm(body.centre));
        for axis in Vec3::AXES {
            if let Some(velocity) = body.velocity {
                targets.push((
                    JacobianRow::on(link, Wrench::at(arm, axis)),
                    velocity.dot(axis),
                    part,
                ));
            }
            if let Some(spin) = body.angular_velocity {
                let axis = axis * topology.size;
                targets.push((
                    JacobianRow::on(link, Wrench::couple(axis)),
                    spin.dot(axis),
                    part,
                ));
            }
        }
    }
    for connection in &topology.connections {
        let joint = &description.joints[connection.joint];
        let rate = joint.initial_rate.or(connection.driven.then_some(0.0));
        if let Some((rate, coordinate)) = rate.zip(joint.coordinate(0)) {
            let scale = coordinate.measure.scale(topology.size);
            let gradient = coordinate
                .read(connection.links.map(|link| &links[link]))
                .scaled(scale)
                .gradient;
            targets.push((
                JacobianRow::between(connection.links, gradient),
                rate * scale,
                (&*joint.name, &joint.place),
            ));
        }
    }
    targets
}

/// Gives the links the velocities that the model specifies. The remaining degrees of freedom move
/// the other joints as little as possible.
pub(in crate::multibody) fn set_initial_velocities(
    description: &Description,
    topology: &Topology,
    links: &mut [BodyState],
) -> Result<()> {
    let targets = rate_targets(description, topology, links);
    let fastest = targets
        .iter()
        .fold(0.0_f64, |largest, target| largest.max(target.1.abs()));
    if fastest == 0.0 {
        return Ok(());
    }
    let mut equations: Vec<(JacobianRow, f64)> =
        targets.iter().map(|target| (target.0, target.1)).collect();
    visit_rows(topology, &topology.constraints(), links, |_, row, _| {
        equations.push((row, 0.0))
    });
    let mut least_squares = CartesianLeastSquares::new(topology);
    least_squares.reset(0.0);
    equations
        .iter()
        .for_each(|(row, _)| least_squares.add(row, 1.0));
    idle_rows(topology, links)
        .iter()
        .for_each(|row| least_squares.add(row, 1e-2));
    let joints = topology.connections.iter().map(|connection| {
        let weight = if matches!(
            connection.geometry.kind,
            JointKind::Free | JointKind::PointOnPlane
        ) {
            FREE_BODY_WEIGHT
        } else {
            JOINT_WEIGHT
        };
        (connection.links, connection.geometry.points[1], weight)
    });
    let floating = topology
        .tree
        .iter()
        .filter(|edge| edge.connection.is_none());
    let floating = floating.map(|edge| {
        (
            [GROUND, edge.link],
            topology.links[edge.link].centre,
            FREE_BODY_WEIGHT,
        )
    });
    for (ends, point, weight) in joints.chain(floating) {
        let [a, b] = ends.map(|link| &links[link]);
        let at = b.point(point);
        for axis in Vec3::AXES {
            let turn = Wrench::couple(axis * topology.size);
            let slide = [
                Wrench::at(at - a.centre, -axis),
                Wrench::at(at - b.centre, axis),
            ];
            for gradient in [[-turn, turn], slide] {
                least_squares.add(&JacobianRow::between(ends, gradient), weight);
            }
        }
    }
    least_squares
        .factor()
        .map_err(|cause| assembly_error(description, cause))?;
    let mut rates = least_squares.zeros();
    for _ in 0..MAX_ITERATIONS {
        let mut change = least_squares.zeros();
        equations.iter().for_each(|(row, rate)| {
            least_squares.add_transposed(row, rate - least_squares.dot(row, &rates), &mut change)
        });
        least_squares
            .solve(&mut change)
            .map_err(|cause| assembly_error(description, cause))?;
        rates
            .iter_mut()
            .zip(&change)
            .for_each(|(rate, change)| *rate += change);
        if change.iter().all(|change| change.abs() < 1e-13 * fastest) {
            break;
        }
    }
    let missed = |target: &&RateTarget| {
        (least_squares.dot(&target.0, &rates) - target.1).abs() > MAX_ROUNDING * fastest
    };
    if let Some((_, _, (name, place))) = targets.iter().find(missed) {
        return Err(Error::at(
            place,
            format!("the joints do not allow the starting velocity of `{name}`"),
        )
        .with_help("give only as many velocities as there are degrees of freedom"));
    }
    for (index, link) in links.iter_mut().enumerate().filter(|link| link.0 != GROUND) {
        (link.velocity, link.angular_velocity) = least_squares.twist(index, &rates);
        for axis in topology.links[index].idle_axes(topology.planar) {
            link.angular_velocity = link.angular_velocity.across(link.rotation * axis);
        }
    }
    Ok(())
}
