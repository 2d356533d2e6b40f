//! Which links spin, and whose spin a step must follow closely.

use super::{
    description::{Description, GROUND},
    forces::Hold,
    joint::JointKind,
    skeleton::{Branch, Shape, Skeleton},
};
use hardloop_numerics::geometry::Vec3;

/// An unbalance below this share of a link's size, or of its inertia, is none.
const BALANCED: f64 = 1e-6;

/// A point of the axis about which a branch can spin without end, and its direction.
fn spindle(skeleton: &Skeleton, branch: &Branch) -> Option<(Vec3, Vec3)> {
    let link = &skeleton.links[branch.link];
    let connection = branch.connection.map(|index| &skeleton.connections[index]);
    match connection.filter(|it| it.geometry.kind != JointKind::Free) {
        _ if link.shape == Shape::Particle => None,
        None => skeleton.planar.then_some((link.centre, Vec3::Z)),
        Some(connection) => {
            let (geometry, side) = (
                connection.geometry,
                usize::from(connection.links[1] == branch.link),
            );
            matches!(geometry.kind, JointKind::Revolute | JointKind::Cylindrical)
                .then_some((geometry.points[side], geometry.axes[side]))
        }
    }
}

fn is_on(point: Vec3, (origin, axis): (Vec3, Vec3), size: f64) -> bool {
    (point - origin).across(axis).norm() <= BALANCED * size
}

/// For each link that is a balanced wheel, its axle as drawn. Nothing depends on how far such a
/// link has turned, so relative coordinates follow its spin exactly at any step.
pub(super) fn axles(description: &Description, skeleton: &Skeleton) -> Vec<Option<Vec3>> {
    let mut spindles = vec![None; skeleton.links.len()];
    for branch in &skeleton.tree {
        let link = &skeleton.links[branch.link];
        let is_symmetric = |axis: Vec3| {
            let across = (link.inertia.trace() - axis.dot(link.inertia * axis)) / 2.0;
            let is_even = |normal: Vec3| {
                (link.inertia * normal - normal * across).norm() <= BALANCED * link.inertia.trace()
            };
            skeleton.planar || axis.normals().into_iter().all(is_even)
        };
        // An axle that cannot tilt meets only the moment of inertia about itself.
        let is_fixed = branch.parent == GROUND;
        spindles[branch.link] = spindle(skeleton, branch).filter(|&spindle| {
            link.connections.len() == usize::from(branch.connection.is_some())
                && is_on(link.centre, spindle, link.size)
                && (is_fixed || is_symmetric(spindle.1))
        });
    }
    for element in &description.elements {
        for (body, hold) in element.bodies.into_iter().zip(element.force.holds()) {
            let link = skeleton.link_of[body];
            spindles[link] = spindles[link].filter(|&spindle| match hold {
                Hold::Point(point) => is_on(point, spindle, skeleton.links[link].size),
                Hold::Whole => !element.force.turns_with_body(),
            });
        }
    }
    spindles
        .into_iter()
        .map(|spindle| Some(spindle?.1))
        .collect()
}

/// Whether a link is made to spin: it is a wheel or a flywheel, its hinge is driven or starts
/// turning, or a torque acts on it and no loop holds it back.
pub(super) fn has_rotor(description: &Description, skeleton: &Skeleton) -> bool {
    let mut is_turned = vec![false; skeleton.links.len()];
    for element in &description.elements {
        for (body, hold) in element.bodies.into_iter().zip(element.force.holds()) {
            is_turned[skeleton.link_of[body]] |= matches!(hold, Hold::Whole);
        }
    }
    let mut is_launched = vec![false; skeleton.links.len()];
    for (body, &link) in description.bodies.iter().zip(&skeleton.link_of) {
        is_launched[link] |=
            link != GROUND && body.angular_velocity.is_some_and(|spin| spin != Vec3::ZERO);
    }
    let is_open =
        skeleton.connections.len() <= skeleton.tree.iter().flat_map(|it| it.connection).count();
    skeleton.tree.iter().any(|branch| {
        let link = &skeleton.links[branch.link];
        let joint = branch
            .connection
            .map(|index| &description.joints[skeleton.connections[index].joint]);
        spindle(skeleton, branch).is_some_and(|spindle| {
            is_on(link.centre, spindle, link.size)
                || is_launched[branch.link]
                || joint.is_some_and(|joint| {
                    joint.drive.is_some() || joint.initial_rate.is_some_and(|rate| rate != 0.0)
                })
                || is_turned[branch.link] && (is_open || link.connections.len() == 1)
        })
    })
}
