//! What can be asked of a mechanism, by name.

use super::{Frame, Probe, Vector};
use crate::multibody::{
    description::{Description, GROUND},
    joint::JointKind,
    measure::{Gauge, Measure},
    skeleton::{Shape, Skeleton},
};
use hardloop_numerics::geometry::{Mat3, Vec3};

/// The name, the unit, the vector, and whether it is in the frame's own axes.
const VECTORS: [(&str, &str, Vector, bool); 10] = [
    ("position", "m", Vector::Position, false),
    ("velocity", "m/s", Vector::Velocity, false),
    ("acceleration", "m/s^2", Vector::Acceleration, false),
    ("angular_velocity", "rad/s", Vector::AngularVelocity, false),
    (
        "angular_acceleration",
        "rad/s^2",
        Vector::AngularAcceleration,
        false,
    ),
    ("local_velocity", "m/s", Vector::Velocity, true),
    ("local_acceleration", "m/s^2", Vector::Acceleration, true),
    (
        "local_angular_velocity",
        "rad/s",
        Vector::AngularVelocity,
        true,
    ),
    (
        "local_angular_acceleration",
        "rad/s^2",
        Vector::AngularAcceleration,
        true,
    ),
    ("specific_force", "m/s^2", Vector::SpecificForce, true),
];

type Offer<'a> = &'a mut dyn FnMut(&[&str], &'static str, Probe);

/// Offers each output of the parts whose names are `wanted`, as its name's pieces, its unit and
/// its probe.
pub(super) fn catalogue(
    description: &Description,
    skeleton: &Skeleton,
    wanted: impl Fn(&str) -> bool,
    offer: Offer,
) {
    offer(&["energy"], "J", Probe::Energy([1.0, 1.0]));
    offer(&["kinetic_energy"], "J", Probe::Energy([1.0, 0.0]));
    offer(&["potential_energy"], "J", Probe::Energy([0.0, 1.0]));
    offer(&["constraint_error"], "m", Probe::ConstraintError);
    offer(&["iterations"], "", Probe::Iterations);
    let bodies = description.bodies.iter().enumerate().skip(1);
    let bodies = bodies.map(|(index, body)| (&body.name, index, body.centre, Mat3::IDENTITY));
    let markers = description
        .markers
        .iter()
        .map(|m| (&m.name, m.body, m.point, m.axes));
    for (name, body, point, axes) in markers.chain(bodies).filter(|frame| wanted(frame.0)) {
        offer_frame(
            name,
            Frame {
                link: skeleton.link_of[body],
                point,
                axes,
            },
            skeleton,
            offer,
        );
    }
    for (index, joint) in description
        .joints
        .iter()
        .enumerate()
        .filter(|(_, joint)| wanted(&joint.name))
    {
        for (axis, letter) in ["x", "y", "z"].into_iter().enumerate() {
            offer(
                &[&joint.name, "force", letter],
                "N",
                Probe::Reaction(index, axis),
            );
            offer(
                &[&joint.name, "torque", letter],
                "N*m",
                Probe::Reaction(index, 3 + axis),
            );
        }
        let is_link = matches!(joint.geometry.kind, JointKind::Distance(_));
        if let Some(gauge) = joint.gauge(0).filter(|_| is_link || joint.drive.is_some()) {
            let unit = gauge.measure.effort_unit();
            offer(&[&joint.name, "effort"], unit, Probe::Reaction(index, 6));
        }
        let links = joint.bodies.map(|body| skeleton.link_of[body]);
        let turns = links
            .iter()
            .all(|&link| skeleton.links[link].shape != Shape::Particle);
        for (gauge, coordinate) in
            (0..2).filter_map(|k| joint.gauge(k).zip(joint.geometry.coordinate(k)))
        {
            for order in (0..3).filter(|_| turns || !gauge.measure.is_angle()) {
                let probe = Probe::Gauge(links, gauge, order);
                offer(
                    &[&joint.name, coordinate.names[order]],
                    gauge.measure.units()[order],
                    probe,
                );
            }
        }
    }
    for (index, gear) in (description.joints.len()..).zip(&description.gears) {
        if let Some(gauge) = description.joints[gear.joints[1]].gauge(0) {
            let unit = gauge.measure.effort_unit();
            offer(&[&gear.name, "effort"], unit, Probe::Reaction(index, 6));
        }
    }
    for (index, element) in description
        .elements
        .iter()
        .enumerate()
        .filter(|(_, e)| wanted(&e.name))
    {
        for (output, &(name, unit)) in element.force.outputs().iter().enumerate() {
            offer(&[&element.name, name], unit, Probe::Element(index, output));
        }
    }
}

fn offer_frame(name: &str, frame: Frame, skeleton: &Skeleton, offer: Offer) {
    for (quantity, unit, vector, local) in VECTORS {
        for (axis, letter) in ["x", "y", "z"].into_iter().enumerate() {
            offer(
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
        offer(
            &[name, "quaternion", letter],
            "",
            Probe::Quaternion(frame, index),
        );
    }
    offer(&[name, "side_slip"], "rad", Probe::SideSlip(frame));
    let [x, y, z] = frame.axes.0;
    let angles = [
        ("yaw", "yaw_rate", Measure::Angle([Vec3::X, Vec3::Y], x)),
        ("pitch", "pitch_rate", Measure::Elevation([-Vec3::Z, x])),
        ("roll", "roll_rate", Measure::ReverseAngle([z, y], Vec3::Z)),
    ];
    for (angle, rate, measure) in angles.into_iter().take(if skeleton.planar { 1 } else { 3 }) {
        let probe = |order| Probe::Gauge([GROUND, frame.link], Gauge::new(measure), order);
        offer(&[name, angle], "rad", probe(0));
        offer(&[name, rate], "rad/s", probe(1));
    }
}

/// Every angle that is an output, with its links.
pub(in crate::multibody) fn angles(
    description: &Description,
    skeleton: &Skeleton,
) -> Vec<([usize; 2], Gauge)> {
    let mut angles = Vec::new();
    catalogue(
        description,
        skeleton,
        |_| true,
        &mut |_, _, probe| match probe {
            Probe::Gauge(links, gauge, 0) if gauge.measure.is_angle() => {
                angles.push((links, gauge))
            }
            _ => {}
        },
    );
    angles
}

/// The name of every output.
pub(in crate::multibody) fn names(description: &Description, skeleton: &Skeleton) -> Vec<String> {
    let mut names = Vec::new();
    catalogue(description, skeleton, |_| true, &mut |pieces, _, _| {
        names.push(pieces.join("."))
    });
    names
}
