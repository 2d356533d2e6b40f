//! Finds the links that spin, and the balanced wheels whose spin needs no sub-steps.

use super::{
    description::{Description, GROUND},
    forces::Attachment,
    joint::JointKind,
    topology::{LinkShape, Topology, TreeEdge},
};
use hardloop_numerics::geometry::Vec3;

/// An unbalance below this fraction of a link's size, or of its inertia, is neglected.
const BALANCE_TOLERANCE: f64 = 1e-6;

/// A point on the axis about which a tree edge allows unlimited rotation, and its direction.
fn spin_axis(topology: &Topology, edge: &TreeEdge) -> Option<(Vec3, Vec3)> {
    let link = &topology.links[edge.link];
    let connection = edge.connection.map(|index| &topology.connections[index]);
    match connection.filter(|it| it.geometry.kind != JointKind::Free) {
        _ if link.shape == LinkShape::Particle => None,
        None => topology.planar.then_some((link.centre, Vec3::Z)),
        Some(connection) => {
            let (geometry, side) = (
                connection.geometry,
                usize::from(connection.links[1] == edge.link),
            );
            matches!(geometry.kind, JointKind::Revolute | JointKind::Cylindrical)
                .then_some((geometry.points[side], geometry.axes[side]))
        }
    }
}

fn is_on_axis(point: Vec3, (origin, axis): (Vec3, Vec3), size: f64) -> bool {
    (point - origin).across(axis).norm() <= BALANCE_TOLERANCE * size
}

/// For each link that is a balanced wheel, its axle as drawn. Nothing depends on how far such a
/// link has turned, so relative coordinates follow its spin exactly at any step.
pub(super) fn axles(description: &Description, topology: &Topology) -> Vec<Option<Vec3>> {
    let mut spin_lines = vec![None; topology.links.len()];
    for edge in &topology.tree {
        let link = &topology.links[edge.link];
        let is_symmetric = |axis: Vec3| {
            let across = (link.inertia.trace() - axis.dot(link.inertia * axis)) / 2.0;
            let is_even = |normal: Vec3| {
                (link.inertia * normal - normal * across).norm()
                    <= BALANCE_TOLERANCE * link.inertia.trace()
            };
            topology.planar || axis.normals().into_iter().all(is_even)
        };
        // About an axle that cannot tilt, only the axial moment of inertia matters.
        let is_fixed = edge.parent == GROUND;
        spin_lines[edge.link] = spin_axis(topology, edge).filter(|&spin_line| {
            link.connections.len() == usize::from(edge.connection.is_some())
                && is_on_axis(link.centre, spin_line, link.size)
                && (is_fixed || is_symmetric(spin_line.1))
        });
    }
    for element in &description.elements {
        for (body, attachment) in element.attachments() {
            let link = topology.link_of[body];
            spin_lines[link] = spin_lines[link].filter(|&spin_line| match attachment {
                Attachment::Point(point) => is_on_axis(point, spin_line, topology.links[link].size),
                Attachment::Body => !element.force.rotates_with_body(),
            });
        }
    }
    spin_lines
        .into_iter()
        .map(|spin_line| Some(spin_line?.1))
        .collect()
}

/// Whether a link is made to spin: it is a wheel or a flywheel, its hinge is driven or starts
/// turning, or a torque acts on it and no loop holds it back.
pub(super) fn has_rotor(description: &Description, topology: &Topology) -> bool {
    let mut has_torque = vec![false; topology.links.len()];
    for element in &description.elements {
        for (body, attachment) in element.attachments() {
            has_torque[topology.link_of[body]] |= matches!(attachment, Attachment::Body);
        }
    }
    let mut starts_spinning = vec![false; topology.links.len()];
    for (body, &link) in description.bodies.iter().zip(&topology.link_of) {
        starts_spinning[link] |=
            link != GROUND && body.angular_velocity.is_some_and(|spin| spin != Vec3::ZERO);
    }
    let is_open =
        topology.connections.len() <= topology.tree.iter().flat_map(|it| it.connection).count();
    topology.tree.iter().any(|edge| {
        let link = &topology.links[edge.link];
        let joint = edge
            .connection
            .map(|index| &description.joints[topology.connections[index].joint]);
        spin_axis(topology, edge).is_some_and(|spin_line| {
            is_on_axis(link.centre, spin_line, link.size)
                || starts_spinning[edge.link]
                || joint.is_some_and(|joint| {
                    joint.drive.is_some() || joint.initial_rate.is_some_and(|rate| rate != 0.0)
                })
                || has_torque[edge.link] && (is_open || link.connections.len() == 1)
        })
    })
}
