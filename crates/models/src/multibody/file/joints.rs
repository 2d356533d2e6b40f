//! `[joint.NAME]`.

use super::{instance::Instance, reader::Reader};
use crate::multibody::{
    description::{DriveCommand, Joint},
    joint::{Geometry, JointKind},
    keys,
};
use hardloop_core::input::{Fields, Node, Result, Scope};
use hardloop_numerics::geometry::Vec3;

const TYPES: [(&str, JointKind); 9] = [
    ("revolute", JointKind::Revolute),
    ("prismatic", JointKind::Prismatic),
    ("spherical", JointKind::Spherical),
    ("universal", JointKind::Universal),
    ("cylindrical", JointKind::Cylindrical),
    ("distance", JointKind::Distance(0.0)),
    ("point-on-plane", JointKind::PointOnPlane),
    ("fixed", JointKind::Fixed),
    ("free", JointKind::Free),
];

pub(super) fn not_both(fields: Fields, first: &str, second: &str) -> Result<()> {
    match fields.get(first).and(fields.get(second)) {
        Some(node) => Err(node.error(format!("give `{first}` or `{second}`, not both"))),
        None => Ok(()),
    }
}

impl Reader<'_> {
    pub fn read_joint(&mut self, instance: &Instance) -> Result<()> {
        let (scope, planar) = (instance.scope, self.model.planar);
        let Some(node) = instance.node.get("type") else {
            keys::JOINT.fields(instance.node)?;
            return Err(instance
                .error("missing key `type`")
                .suggesting("", TYPES.map(|known| known.0)));
        };
        let kind = node.choice(scope, "joint type", &TYPES)?;
        if planar
            && matches!(
                kind,
                JointKind::Spherical | JointKind::Universal | JointKind::Cylindrical
            )
        {
            let help = "choose from: revolute, prismatic, distance, point-on-plane, fixed, free";
            return Err(node
                .error("a planar model has no joint of this type")
                .with_help(help));
        }
        let variant = match kind {
            JointKind::Revolute if planar => "planar-revolute".to_owned(),
            _ => node.text(scope)?,
        };
        let fields = keys::JOINT.variant_fields(instance.node, &variant)?;
        for (first, second) in [
            ("at", "points"),
            ("axis", "towards"),
            ("drive", "drive_rate"),
            ("drive", "initial_rate"),
            ("drive_rate", "initial_rate"),
        ] {
            not_both(fields, first, second)?;
        }
        let bodies = self.pair(fields, scope)?;
        let geometry = self.geometry(kind, fields, bodies, scope)?;
        let mut joint = Joint::new(
            &self.register_name(instance)?,
            instance.place,
            bodies,
            geometry,
        );
        joint.as_drawn = fields.number_or("as_drawn", 0.0, scope)?;
        joint.initial = fields.optional("initial", |node| node.number(scope))?;
        joint.initial_rate = fields.optional("initial_rate", |node| node.number(scope))?;
        let position = fields.optional("drive", |node| self.quantity(node, scope))?;
        let rate = fields.optional("drive_rate", |node| self.quantity(node, scope))?;
        joint.drive = position
            .map(DriveCommand::Position)
            .or(rate.map(DriveCommand::Rate));
        self.model.joints.push(joint);
        self.names
            .joints
            .define(instance, self.model.joints.len() - 1)
    }

    fn geometry(
        &self,
        mut kind: JointKind,
        fields: Fields,
        bodies: [usize; 2],
        scope: &Scope,
    ) -> Result<Geometry> {
        let points = match (kind, fields.get("at"), fields.get("points")) {
            (JointKind::Distance(_), ..) | (_, _, Some(_)) => self.ends(fields, bodies, scope)?,
            (JointKind::Fixed, Some(at), _) => [self.point(at, scope)?; 2],
            (JointKind::Fixed | JointKind::Free | JointKind::Prismatic, None, _) => {
                [self.model.bodies[bodies[1]].centre; 2]
            }
            _ => {
                let at = self.point(fields.require("at")?, scope)?;
                bodies.map(|body| self.on_body(body, at))
            }
        };
        // An axis of rotation is reversed in a mirror image, so that equal angles give equal poses.
        let sense = if kind == JointKind::Prismatic {
            1.0
        } else {
            self.axes.determinant().signum()
        };
        let axes = match kind {
            JointKind::Revolute if self.model.planar => [Vec3::Z * sense; 2],
            JointKind::Revolute | JointKind::Prismatic | JointKind::Cylindrical => {
                [self.axis(fields, points[0], scope)? * sense; 2]
            }
            JointKind::PointOnPlane => {
                let node = fields.require("normal")?;
                [direction(node, self.vector(node, scope)?)?; 2]
            }
            JointKind::Universal => {
                let (first, node) = (
                    self.axis(fields, points[0], scope)?,
                    fields.require("second_axis")?,
                );
                let second = direction(node, self.vector(node, scope)?)?;
                if first.dot(second).abs() > 1e-3 {
                    return Err(node.error("a universal joint's axes must be square to each other"));
                }
                [first * sense, second.across(first).unit() * sense]
            }
            _ => [Vec3::Z; 2],
        };
        if let JointKind::Distance(length) = &mut kind {
            let drawn = points[1] - points[0];
            direction(fields.require("points")?, drawn)?;
            *length = fields
                .optional("length", |node| node.positive(scope))?
                .unwrap_or(drawn.norm());
        }
        Ok(Geometry { kind, points, axes })
    }

    /// The `axis`, or the direction from `from` `towards` a point.
    pub fn axis(&self, fields: Fields, from: Vec3, scope: &Scope) -> Result<Vec3> {
        if let Some(node) = fields.get("towards") {
            return direction(node, self.point(node, scope)? - from);
        }
        let help = "give `axis = [x, y, z]`, or `towards` a second point on the axis";
        let node = fields
            .require("axis")
            .map_err(|error| error.with_help(help))?;
        direction(node, self.vector(node, scope)?)
    }
}

pub(super) fn direction(node: &Node, vector: Vec3) -> Result<Vec3> {
    if vector.norm() < 1e-12 {
        return Err(node.error("this has no length, so it gives no direction"));
    }
    Ok(vector.unit())
}
