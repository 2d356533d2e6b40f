//! A URDF file's joints, and what acts on them.

use super::{
    UrdfOptions, identifier,
    limits::{JointAxis, Limits},
    mimics::subtree_inertias,
    stops::{Stop, Stops},
    xml::{Pose, first, number, numbers},
};
use crate::multibody::{
    description::{Body, Gear, Joint},
    file::reader::Reader,
    forces::{Coulomb, Element, ForceLaw, Quantity, ScalarForce},
    joint::{Geometry, JointKind},
};
use hardloop_core::input::{Error, Result, xml::Element as Tag};
use hardloop_numerics::geometry::Vec3;

/// A planar joint ends in a revolute one.
const TYPES: [(&str, JointKind); 6] = [
    ("revolute", JointKind::Revolute),
    ("continuous", JointKind::Revolute),
    ("prismatic", JointKind::Prismatic),
    ("fixed", JointKind::Fixed),
    ("floating", JointKind::Free),
    ("planar", JointKind::Revolute),
];

impl Reader<'_> {
    /// Adds a `<joint>`, and lists its coordinates in `axes`.
    pub(super) fn add_joint<'a>(
        &mut self,
        tag: Tag<'a>,
        [mut parent, child]: [usize; 2],
        pose: Pose,
        axes: &mut Vec<JointAxis<'a>>,
    ) -> Result<()> {
        let (name, type_name) = (identifier(tag.require("name")?), tag.require("type")?);
        let Some(&(_, kind)) = TYPES.iter().find(|known| known.0 == type_name) else {
            let known = TYPES.map(|known| known.0);
            return Err(Error::unknown(
                &tag.place_of(type_name),
                "joint type",
                type_name,
                known,
            ));
        };
        if self.names.joints.get(&name).is_some() {
            return Err(tag.error(format!("there is already a joint named `{name}`")));
        }
        let has_axis = matches!(kind, JointKind::Revolute | JointKind::Prismatic);
        let given = first(tag, "axis").filter(|_| has_axis);
        let direction = Vec3(given.map_or(Ok(Vec3::X.0), |axis| numbers(axis, "xyz", None))?);
        if direction == Vec3::ZERO {
            return Err(tag.error(format!("the axis of `{name}` has no direction")));
        }
        let mut add = |reader: &mut Self, name: String, bodies, kind, direction: Vec3| {
            let sense = match kind {
                JointKind::Revolute => pose.axes.determinant(),
                _ => 1.0,
            };
            let geometry = Geometry {
                kind,
                points: [pose.origin; 2],
                axes: [if has_axis {
                    (pose.axes * direction * sense).unit()
                } else {
                    Vec3::Z
                }; 2],
            };
            let (joint, full_name) = (
                reader.model.joints.len(),
                format!("{}{name}", reader.prefix),
            );
            reader
                .model
                .joints
                .push(Joint::new(&full_name, &tag.place(), bodies, geometry));
            reader.names.joints.insert(name.clone(), joint);
            axes.extend(has_axis.then_some(JointAxis {
                tag,
                name,
                joint,
                limits: Limits::default(),
            }));
        };
        if type_name == "planar" {
            for (letter, direction) in ["x", "y"].into_iter().zip(in_plane(direction.unit())) {
                self.quotas.bodies.take(1, &tag.place())?;
                let (name, slider) = (format!("{name}.{letter}"), self.model.bodies.len());
                let mut body =
                    Body::massless(&format!("{}{name}.slider", self.prefix), &tag.place());
                body.centre = pose.origin;
                self.model.bodies.push(body);
                add(
                    self,
                    name,
                    [parent, slider],
                    JointKind::Prismatic,
                    direction,
                );
                parent = slider;
            }
        }
        add(self, name, [parent, child], kind, direction);
        Ok(())
    }

    /// Couples and limits the joints, and gives each its actuator, damping and friction.
    pub(super) fn add_joint_elements(
        &mut self,
        axes: &mut [JointAxis],
        mount: &UrdfOptions,
    ) -> Result<()> {
        let first_gear = self.model.gears.len();
        if self.loader.emulates_v0_1() {
            // A recording of release 0.1 has no mimics, and only the stops that it asked for.
            for axis in axes.iter_mut().filter(|_| mount.stop.is_some()) {
                axis.limits = Limits::read(axis.tag, self.loader)?;
                axis.limits.effort = None;
            }
        } else {
            for axis in axes.iter_mut() {
                self.add_mimic(axis)?;
                if !mount.ignores_limits {
                    axis.limits = Limits::read(axis.tag, self.loader)?;
                }
            }
            self.start_within_limits(axes, first_gear, mount)?;
        }
        self.start_coupled_joints()?;
        let inertias = subtree_inertias(self.model, axes);
        let mut stops = Vec::new();
        for (axis, inertia) in axes.iter().zip(inertias) {
            let joint = self.model.joints[axis.joint].clone();
            let Some(coordinate) = joint.coordinate(0) else {
                continue;
            };
            let unit = coordinate.measure.effort_unit();
            let mut effort = self.declare_input(&format!("{}.effort", axis.name), unit, 0.0);
            if let Some(limit) = axis.limits.effort {
                effort = self.clip_effort(effort, limit, &joint.place);
            }
            let mut laws = vec![("motor", ForceLaw::Actuator(effort))];
            laws.extend(losses(axis.tag)?);
            if let Some(stop) = axis.limits.stop(inertia, mount.stop) {
                stops.push(Stop {
                    element: self.model.elements.len() + laws.len(),
                    joint: axis.joint,
                    limits: axis.limits,
                    inertia,
                });
                laws.push(("limit", stop));
            }
            self.model
                .elements
                .extend(laws.into_iter().map(|(role, law)| Element {
                    name: format!("{}.{role}", joint.name),
                    bodies: joint.bodies,
                    force: Box::new(ScalarForce { coordinate, law }),
                }));
        }
        if !stops.is_empty() && mount.stop.is_none() {
            let joints = axes[0].joint..self.model.joints.len();
            self.names.stops.push(Stops { joints, stops });
        }
        Ok(())
    }

    fn add_mimic(&mut self, axis: &JointAxis) -> Result<()> {
        let Some(mimic) = first(axis.tag, "mimic") else {
            return Ok(());
        };
        let written = mimic.require("joint")?;
        let (name, place) = (identifier(written), mimic.place_of(written));
        let Some(mut leader) = self.names.joints.get(&name) else {
            return Err(Error::unknown(
                &place,
                "joint",
                &name,
                self.names.joints.sorted(),
            ));
        };
        let mut ratio = number(mimic, "multiplier", Some(1.0))?;
        let kind = self.model.joints[leader].geometry.kind;
        let is_planar = |name: &str| {
            name.contains('.') || self.names.joints.get(&format!("{name}.x")).is_some()
        };
        if kind == JointKind::Free || is_planar(&name) || is_planar(&axis.name) {
            return Err(mimic.error("`mimic` needs two joints with one coordinate each"));
        }
        if leader == axis.joint {
            return Err(Error::at(
                &place,
                format!("the joint `{name}` mimics itself"),
            ));
        }
        // A fixed joint stays at zero, which holds the follower at its offset.
        if kind == JointKind::Fixed {
            (leader, ratio) = (axis.joint, 0.0);
        }
        self.model.gears.push(Gear {
            name: format!("{}{}.mimic", self.prefix, axis.name),
            joints: [leader, axis.joint],
            ratio,
            offset: number(mimic, "offset", Some(0.0))?,
        });
        Ok(())
    }
}

/// Two directions that make a right-handed set with `normal`: x and y for z, y and z for x, and
/// z and x for y.
fn in_plane(normal: Vec3) -> [Vec3; 2] {
    let along = |axis: &usize| normal.0[*axis].abs();
    let nearest = (0..3).max_by(|a, b| along(a).total_cmp(&along(b)));
    let first = Vec3::AXES[(nearest.unwrap_or(2) + 1) % 3]
        .across(normal)
        .unit();
    [first, normal.cross(first)]
}

/// A joint's damping and its friction, each with the name of its element.
fn losses(joint: Tag) -> Result<Vec<(&'static str, ForceLaw)>> {
    let Some(dynamics) = first(joint, "dynamics") else {
        return Ok(Vec::new());
    };
    let damping = number(dynamics, "damping", Some(0.0))?;
    let friction = number(dynamics, "friction", Some(0.0))?;
    if damping < 0.0 || friction < 0.0 {
        return Err(dynamics.error("damping and friction cannot be negative"));
    }
    let mut laws = Vec::new();
    if damping > 0.0 {
        let damping = Quantity::Constant(damping);
        laws.push((
            "damper",
            ForceLaw::Damper {
                damping,
                curve: None,
            },
        ));
    }
    if friction > 0.0 {
        let limit = Quantity::Constant(friction);
        laws.push(("friction", ForceLaw::Coulomb(Coulomb::new(limit))));
    }
    Ok(laws)
}
