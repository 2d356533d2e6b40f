//! The names and units of a mechanism's outputs.

use super::probe::{OutputFrame, Probe, VectorQuantity};
use crate::multibody::{
    description::{Description, GROUND},
    measure::{Measure, UnwrappedCoordinate},
    topology::{LinkShape, Topology},
};
use hardloop_numerics::geometry::{Mat3, Vec3};

/// The name, the unit, the vector, and whether it is in the frame's own axes.
const VECTORS: [(&str, &str, VectorQuantity, bool); 10] = [
    ("position", "m", VectorQuantity::Position, false),
    ("velocity", "m/s", VectorQuantity::Velocity, false),
    ("acceleration", "m/s^2", VectorQuantity::Acceleration, false),
    (
        "angular_velocity",
        "rad/s",
        VectorQuantity::AngularVelocity,
        false,
    ),
    (
        "angular_acceleration",
        "rad/s^2",
        VectorQuantity::AngularAcceleration,
        false,
    ),
    ("local_velocity", "m/s", VectorQuantity::Velocity, true),
    (
        "local_acceleration",
        "m/s^2",
        VectorQuantity::Acceleration,
        true,
    ),
    (
        "local_angular_velocity",
        "rad/s",
        VectorQuantity::AngularVelocity,
        true,
    ),
    (
        "local_angular_acceleration",
        "rad/s^2",
        VectorQuantity::AngularAcceleration,
        true,
    ),
    (
        "specific_force",
        "m/s^2",
        VectorQuantity::SpecificForce,
        true,
    ),
];

type OutputVisitor<'a> = &'a mut dyn FnMut(&[&str], &'static str, Probe);

/// Visits each output of the parts whose names are `wanted`, with the segments of its name, its
/// unit and its probe.
fn catalogue(
    description: &Description,
    topology: &Topology,
    wanted: impl Fn(&str) -> bool,
    visit: OutputVisitor,
) {
    visit(&["energy"], "J", Probe::Energy([1.0, 1.0]));
    visit(&["kinetic_energy"], "J", Probe::Energy([1.0, 0.0]));
    visit(&["potential_energy"], "J", Probe::Energy([0.0, 1.0]));
    visit(&["constraint_error"], "m", Probe::ConstraintError);
    visit(&["iterations"], "", Probe::Iterations);
    let bodies = description.bodies.iter().enumerate().skip(1);
    let bodies = bodies.map(|(index, body)| (&body.name, index, body.centre, Mat3::IDENTITY));
    let markers = description
        .markers
        .iter()
        .map(|m| (&m.name, m.body, m.point, m.axes));
    for (name, body, point, axes) in markers.chain(bodies).filter(|frame| wanted(frame.0)) {
        visit_frame(
            name,
            OutputFrame {
                link: topology.link_of[body],
                point,
                axes,
            },
            topology,
            visit,
        );
    }
    for (index, joint) in description
        .joints
        .iter()
        .enumerate()
        .filter(|(_, joint)| wanted(&joint.name))
    {
        for (axis, letter) in ["x", "y", "z"].into_iter().enumerate() {
            visit(
                &[&joint.name, "force", letter],
                "N",
                Probe::Reaction(index, axis),
            );
            visit(
                &[&joint.name, "torque", letter],
                "N*m",
                Probe::Reaction(index, 3 + axis),
            );
        }
        let is_held = joint.geometry.kind.holds_coordinate();
        if let Some(coordinate) = joint
            .coordinate(0)
            .filter(|_| is_held || joint.drive.is_some())
        {
            let unit = coordinate.measure.effort_unit();
            visit(&[&joint.name, "effort"], unit, Probe::Reaction(index, 6));
        }
        let links = joint.bodies.map(|body| topology.link_of[body]);
        let can_rotate = links
            .iter()
            .all(|&link| topology.links[link].shape != LinkShape::Particle);
        for (coordinate, named) in
            (0..2).filter_map(|k| joint.coordinate(k).zip(joint.geometry.coordinate(k)))
        {
            for order in (0..3).filter(|_| can_rotate || !coordinate.measure.is_angle()) {
                let probe = Probe::UnwrappedCoordinate(links, coordinate, order);
                visit(
                    &[&joint.name, named.names[order]],
                    coordinate.measure.units()[order],
                    probe,
                );
            }
        }
    }
    for (index, gear) in (description.joints.len()..).zip(&description.gears) {
        if let Some(coordinate) = description.joints[gear.joints[1]].coordinate(0) {
            let unit = coordinate.measure.effort_unit();
            visit(&[&gear.name, "effort"], unit, Probe::Reaction(index, 6));
        }
    }
    for alignment in description.alignments.iter().filter(|it| wanted(&it.name)) {
        let links = alignment.bodies.map(|body| topology.link_of[body]);
        for (names, measure) in alignment.angles(topology) {
            for (order, name) in names.into_iter().enumerate() {
                let coordinate = UnwrappedCoordinate::new(measure);
                let probe = Probe::UnwrappedCoordinate(links, coordinate, order);
                visit(&[&alignment.name, name], measure.units()[order], probe);
            }
        }
    }
    for (index, element) in description
        .elements
        .iter()
        .enumerate()
        .filter(|(_, e)| wanted(&e.name))
    {
        for (output, &(name, unit)) in element.force.outputs().iter().enumerate() {
            visit(&[&element.name, name], unit, Probe::Element(index, output));
        }
    }
}

fn visit_frame(name: &str, frame: OutputFrame, topology: &Topology, visit: OutputVisitor) {
    for (quantity, unit, vector, local) in VECTORS {
        for (axis, letter) in ["x", "y", "z"].into_iter().enumerate() {
            visit(
                &[name, quantity, letter],
                unit,
                Probe::Component {
                    frame,
                    vector,
                    local,
                    axis,
                },
            );
        }
    }
    for (index, letter) in ["w", "x", "y", "z"].into_iter().enumerate() {
        visit(
            &[name, "quaternion", letter],
            "",
            Probe::Quaternion(frame, index),
        );
    }
    visit(&[name, "side_slip"], "rad", Probe::SideSlip(frame));
    let [x, y, z] = frame.axes.0;
    let angles = [
        ("yaw", "yaw_rate", Measure::Angle([Vec3::X, Vec3::Y], x)),
        ("pitch", "pitch_rate", Measure::Elevation([-Vec3::Z, x])),
        ("roll", "roll_rate", Measure::ReverseAngle([z, y], Vec3::Z)),
    ];
    for (angle, rate, measure) in angles.into_iter().take(if topology.planar { 1 } else { 3 }) {
        let probe = |order| {
            Probe::UnwrappedCoordinate(
                [GROUND, frame.link],
                UnwrappedCoordinate::new(measure),
                order,
            )
        };
        visit(&[name, angle], "rad", probe(0));
        visit(&[name, rate], "rad/s", probe(1));
    }
}

/// Every angle that is an output, with its links.
pub(in crate::multibody) fn angles(
    description: &Description,
    topology: &Topology,
) -> Vec<([usize; 2], UnwrappedCoordinate)> {
    let mut angles = Vec::new();
    catalogue(
        description,
        topology,
        |_| true,
        &mut |_, _, probe| match probe {
            Probe::UnwrappedCoordinate(links, coordinate, 0) if coordinate.measure.is_angle() => {
                angles.push((links, coordinate))
            }
            _ => {}
        },
    );
    angles
}

/// The unit and the probe of the output of this name.
pub(super) fn find(
    name: &str,
    description: &Description,
    topology: &Topology,
) -> Option<(&'static str, Probe)> {
    let mut found = None;
    catalogue(
        description,
        topology,
        |part| name.starts_with(part),
        &mut |segments, unit, probe| {
            if segments.join(".") == name {
                found = Some((unit, probe));
            }
        },
    );
    found
}

/// The name of every output.
pub(in crate::multibody) fn names(description: &Description, topology: &Topology) -> Vec<String> {
    let mut names = Vec::new();
    catalogue(description, topology, |_| true, &mut |segments, _, _| {
        names.push(segments.join("."))
    });
    names
}
