//! A mechanism's scene, and the pose that moves it.

use std::sync::Arc;

use super::{
    description::{Body, Description, Joint},
    forces::Visual,
    joint::JointKind,
    system::System,
    topology::Topology,
};
use hardloop_core::scene::{BODY_POSE_LENGTH, Connection, InertiaBox, Scene, Terrain, Wheel};
use hardloop_numerics::geometry::Vec3;

/// A larger mechanism has no sketch, as reading its pose would delay a step.
const MAX_BODIES: usize = 5000;
/// The index of `road_height` among the outputs of every tyre.
const ROAD_HEIGHT: usize = 2;

pub(super) fn scene(description: &Description) -> Option<Scene> {
    if description.bodies.len() > MAX_BODIES + 1 {
        return None;
    }
    let mut links: Vec<Connection> = description.joints.iter().filter_map(link).collect();
    let (mut wheels, mut terrain) = (Vec::new(), None);
    for element in &description.elements {
        match element.force.visual() {
            Some(Visual::Line(kind, points)) => links.push(Connection {
                kind,
                bodies: element.bodies,
                points: points.map(|point| point.0),
                axis: [0.0; 3],
            }),
            Some(Visual::Tyre(tyre, axle)) => {
                wheels.push(Wheel {
                    body: element.bodies[1],
                    hub: tyre.hub.0,
                    radius: tyre.radius,
                    axle: axle.map(|axle| axle.0),
                });
                let road = Arc::clone(&tyre.surface);
                terrain = Some(
                    Arc::new(move |x, y| [road.height(x, y).0, road.friction(x, y)]) as Terrain,
                );
            }
            None => {}
        }
    }
    Some(Scene::Mechanism {
        up: if description.planar { Vec3::Y } else { Vec3::Z }.0,
        planar: description.planar,
        bodies: description.bodies.iter().map(solid).collect(),
        links,
        wheels,
        terrain,
    })
}

fn solid(body: &Body) -> InertiaBox {
    let moments = body.inertia.principal();
    let sum: f64 = moments.iter().map(|(moment, _)| moment).sum();
    let edge = |(moment, axis): (f64, Vec3)| {
        let square = 6.0 * (sum - 2.0 * moment) / body.mass;
        // The ground has no mass, and `max` takes its NaN to zero.
        (axis * square.max(0.0).sqrt()).0
    };
    InertiaBox {
        mass: body.mass,
        centre: body.centre.0,
        edges: moments.map(edge),
    }
}

fn link(joint: &Joint) -> Option<Connection> {
    let kind = match joint.geometry.kind {
        JointKind::Fixed => "fixed",
        JointKind::Revolute => "hinge",
        JointKind::Prismatic | JointKind::Cylindrical => "slider",
        JointKind::Universal | JointKind::Spherical => "ball",
        JointKind::Distance(_) => "rod",
        JointKind::PointOnPlane => "plane",
        JointKind::Free => return None,
    };
    Some(Connection {
        kind,
        bodies: joint.bodies,
        points: joint.geometry.points.map(|point| point.0),
        axis: joint.geometry.axes[0].0,
    })
}

pub(super) fn pose(
    description: &Description,
    topology: &Topology,
    system: &mut System,
    pose: &mut [f64],
) {
    system.locate();
    let mut numbers = pose.iter_mut();
    for (body, &link) in description.bodies.iter().zip(&topology.link_of).skip(1) {
        let state = system.motion(link).state;
        let ([x, y, z], [w, i, j, k]) = (state.point(body.centre).0, state.rotation.quaternion());
        let placed: [f64; BODY_POSE_LENGTH] = [x, y, z, w, i, j, k];
        for (value, number) in placed.into_iter().zip(&mut numbers) {
            *number = value;
        }
    }
    let equations = &system.equations;
    let elements = equations.elements.iter().enumerate();
    let tyres = elements.filter(|(_, it)| matches!(it.force.visual(), Some(Visual::Tyre(..))));
    for ((index, tyre), number) in tyres.zip(numbers) {
        *number = tyre
            .force
            .output(ROAD_HEIGHT, &equations.force_context(index));
    }
}
