//! The sections that hold force elements.

use super::{
    instance::Instance,
    joints::not_both,
    reader::{ElementResult, Reader},
};
use crate::multibody::{
    description::GROUND,
    forces::{
        AppliedForce, Brake, Coulomb, ForceLaw, Incline, OtherJoint, Payload, Quantity,
        ScalarForce, TwoJointForce,
    },
    keys,
    measure::{Measure, UnwrappedCoordinate},
    rigid::BodyState,
};
use hardloop_core::{
    input::{Fields, Node, Result, Scope},
    keys::KeyTable,
};
use hardloop_numerics::{geometry::Vec3, table::Curve};

type Section = (&'static str, fn(&mut Reader, &Instance) -> ElementResult);

/// Each section's name and its reader.
pub(super) const SECTIONS: &[Section] = &[
    ("spring", spring),
    ("damper", damper),
    ("stop", stop),
    ("friction", friction),
    ("brake", brake),
    ("actuator", actuator),
    ("force", applied),
    ("payload", payload),
    ("incline", incline),
    ("tyre", super::tyre::read),
];

/// Where a scalar force acts: between two points, on a joint's coordinate, or between those of two
/// joints.
struct LineOfAction<'a> {
    fields: Fields<'a>,
    bodies: [usize; 2],
    coordinate: UnwrappedCoordinate,
    /// The first of two joints. The fields above are then those of the second.
    other: Option<OtherJoint>,
}

impl<'a> LineOfAction<'a> {
    fn read(reader: &Reader, instance: &Instance<'a>, keys: &KeyTable) -> Result<Self> {
        let fields = keys.fields(instance.node)?;
        if let Some(listed) = fields.get("joints") {
            return Self::between_joints(reader, fields, listed, instance.scope);
        }
        if let Some(node) = fields.get("ratio") {
            return Err(node.error("a `ratio` needs two `joints`"));
        }
        let Some(node) = fields.get("joint") else {
            let help = "give `bodies` and `points`, or a `joint`";
            fields
                .require("bodies")
                .map_err(|error| error.with_help(help))?;
            keys.variant_fields(instance.node, "points")?;
            let bodies = reader.pair(fields, instance.scope)?;
            let coordinate = UnwrappedCoordinate::new(Measure::Distance(reader.ends(
                fields,
                bodies,
                instance.scope,
            )?));
            return Ok(Self {
                fields,
                bodies,
                coordinate,
                other: None,
            });
        };
        if let Some(extra) = fields.get("bodies").or(fields.get("points")) {
            return Err(extra.error("give `bodies` and `points`, or a `joint`, not both"));
        }
        let joint = &reader.model.joints[reader.names.joints.find(node, instance.scope)?];
        let names: Vec<_> = (0..2)
            .filter_map(|k| Some((joint.geometry.coordinate(k)?.names[0], k)))
            .collect();
        let index = fields.optional("coordinate", |node| {
            node.choice(instance.scope, "coordinate", &names)
        })?;
        let none = || {
            node.error(format!(
                "the joint `{}` has no single angle or length to act on",
                joint.name
            ))
        };
        Ok(Self {
            fields,
            bodies: joint.bodies,
            coordinate: joint.coordinate(index.unwrap_or(0)).ok_or_else(none)?,
            other: None,
        })
    }

    fn between_joints(
        reader: &Reader,
        fields: Fields<'a>,
        listed: &Node,
        scope: &Scope,
    ) -> Result<Self> {
        for key in ["joint", "coordinate", "bodies", "points"] {
            not_both(fields, "joints", key)?;
        }
        let joints = reader.two_joints(listed, scope)?;
        let [first, second] = joints.map(|index| &reader.model.joints[index]);
        let [from, to] =
            [first, second].map(|joint| joint.coordinate(0).expect("`two_joints` checks this"));
        if from.measure.is_angle() != to.measure.is_angle() && fields.get("ratio").is_none() {
            return Err(listed
                .error("one of these joints turns and the other slides, so they need a `ratio`")
                .with_help(
                    "it is how far the second moves for each radian or metre of the first",
                ));
        }
        Ok(Self {
            fields,
            bodies: second.bodies,
            coordinate: to,
            other: Some(OtherJoint {
                bodies: first.bodies,
                coordinate: from,
                ratio: fields.number_or("ratio", 1.0, scope)?,
            }),
        })
    }

    fn as_drawn(&self) -> f64 {
        let drawn = |coordinate: &UnwrappedCoordinate| {
            coordinate
                .measure
                .read([&BodyState::drawn(Vec3::ZERO); 2])
                .value
                + coordinate.offset
        };
        let other = self.other.as_ref();
        drawn(&self.coordinate) - other.map_or(0.0, |it| it.ratio * drawn(&it.coordinate))
    }

    /// The force or the torque along this line.
    fn effort(&self, reader: &mut Reader, scope: &Scope) -> Result<Quantity> {
        let [right, wrong, unit] = if self.coordinate.measure.is_angle() {
            ["torque", "force", "N*m"]
        } else {
            ["force", "torque", "N"]
        };
        match self.fields.get(wrong) {
            Some(node) => Err(node.error(format!("this takes a `{right}`, not a `{wrong}`"))),
            None => reader.effort(self.fields.require(right)?, unit, scope),
        }
    }

    /// The `curve`, which must be there unless `linear` is.
    fn curve(&self, linear: &str, scope: &Scope) -> Result<Option<Curve>> {
        let Some(node) = self.fields.get("curve") else {
            return self.fields.require(linear).map(|_| None);
        };
        read_curve(node, scope).map(Some)
    }

    fn with_law(self, law: ForceLaw) -> ElementResult {
        let coordinate = self.coordinate;
        Ok((
            self.bodies,
            match self.other {
                Some(first) => Box::new(TwoJointForce {
                    first,
                    second: coordinate,
                    law,
                }),
                None => Box::new(ScalarForce { coordinate, law }),
            },
        ))
    }
}

pub(super) fn read_curve(node: &Node, scope: &Scope) -> Result<Curve> {
    let point = |node: &Node| {
        <[f64; 2]>::try_from(node.numbers(scope)?)
            .map_err(|_| node.error("expected a pair of numbers"))
    };
    let curve = Curve::new(node.list()?.iter().map(point).collect::<Result<_>>()?);
    curve.ok_or_else(|| node.error("a curve needs two or more points, whose first numbers rise"))
}

/// A damping coefficient. A constant one may not be negative.
fn damping(reader: &mut Reader, fields: Fields, default: f64, scope: &Scope) -> Result<Quantity> {
    match reader.quantity_or(fields, "damping", default, scope)? {
        Quantity::Constant(value) if value < 0.0 => Err(fields
            .require("damping")?
            .error(format!("expected 0 or more, found {value}"))),
        damping => Ok(damping),
    }
}

fn spring(reader: &mut Reader, instance: &Instance) -> ElementResult {
    let line = LineOfAction::read(reader, instance, &keys::SPRING)?;
    let (fields, scope) = (line.fields, instance.scope);
    let law = ForceLaw::Spring {
        curve: line.curve("stiffness", scope)?,
        rest: reader.quantity_or(fields, "rest", line.as_drawn(), scope)?,
        stiffness: reader.quantity_or(fields, "stiffness", 0.0, scope)?,
        preload: reader.quantity_or(fields, "preload", 0.0, scope)?,
        damping: damping(reader, fields, 0.0, scope)?,
    };
    line.with_law(law)
}

fn damper(reader: &mut Reader, instance: &Instance) -> ElementResult {
    let line = LineOfAction::read(reader, instance, &keys::DAMPER)?;
    let curve = line.curve("damping", instance.scope)?;
    let damping = damping(reader, line.fields, 1.0, instance.scope)?;
    line.with_law(ForceLaw::Damper { damping, curve })
}

fn stop(reader: &mut Reader, instance: &Instance) -> ElementResult {
    let line = LineOfAction::read(reader, instance, &keys::STOP)?;
    let (fields, scope) = (line.fields, instance.scope);
    let range = [
        fields.number_or("min", f64::NEG_INFINITY, scope)?,
        fields.number_or("max", f64::INFINITY, scope)?,
    ];
    if range[0] > range[1] || range.iter().all(|end| end.is_infinite()) {
        return Err(instance.error("a stop needs a `min`, a `max`, or a `min` below a `max`"));
    }
    let stiffness = fields.require("stiffness")?.positive(scope)?;
    let damping = fields
        .optional("damping", |node| node.non_negative(scope))?
        .unwrap_or(0.0);
    line.with_law(ForceLaw::Stop {
        range,
        stiffness,
        damping,
    })
}

fn friction(reader: &mut Reader, instance: &Instance) -> ElementResult {
    let line = LineOfAction::read(reader, instance, &keys::FRICTION)?;
    let limit = line.effort(reader, instance.scope)?;
    let speed = line
        .fields
        .optional("speed", |node| node.positive(instance.scope))?;
    line.with_law(match speed {
        Some(speed) => ForceLaw::Friction { limit, speed },
        None => ForceLaw::Coulomb(Coulomb::new(limit)),
    })
}

fn brake(reader: &mut Reader, instance: &Instance) -> ElementResult {
    let line = LineOfAction::read(reader, instance, &keys::BRAKE)?;
    let brake = Brake::new(
        line.coordinate.measure,
        line.effort(reader, instance.scope)?,
        line.fields.require("stiffness")?.positive(instance.scope)?,
        line.fields
            .require("damping")?
            .non_negative(instance.scope)?,
    );
    Ok((line.bodies, Box::new(brake)))
}

fn actuator(reader: &mut Reader, instance: &Instance) -> ElementResult {
    let line = LineOfAction::read(reader, instance, &keys::ACTUATOR)?;
    let effort = line.effort(reader, instance.scope)?;
    line.with_law(ForceLaw::Actuator(effort))
}

fn applied(reader: &mut Reader, instance: &Instance) -> ElementResult {
    const ZERO: Quantity = Quantity::Constant(0.0);
    let (fields, scope) = (keys::FORCE.fields(instance.node)?, instance.scope);
    let (body, point) = reader.body_and_point(fields, scope)?;
    let base = fields
        .optional("against", |node| reader.names.bodies.find(node, scope))?
        .unwrap_or(GROUND);
    let vector = |reader: &mut Reader, node: &Node, unit| {
        reader.components(node, (), |_| Ok(()))?;
        let mut vector = [ZERO; 3];
        for (component, node) in vector.iter_mut().zip(node.list()?) {
            *component = reader.effort(node, unit, scope)?;
        }
        Ok(vector)
    };
    let torque = fields.optional("torque", |node| {
        if reader.model.planar {
            Ok([ZERO, ZERO, reader.effort(node, "N*m", scope)?])
        } else {
            vector(reader, node, "N*m")
        }
    })?;
    let force = match torque {
        Some(_) if fields.get("force").is_none() => [ZERO; 3],
        _ => vector(reader, fields.require("force")?, "N")?,
    };
    let axes = fields.optional("axes", |node| {
        node.choice(scope, "axes", &[("world", false), ("body", true)])
    })?;
    let applied = AppliedForce {
        point,
        force,
        torque,
        axes: reader.axes,
        follows_body: axes.unwrap_or(false),
    };
    Ok(([base, body], Box::new(applied)))
}

fn payload(reader: &mut Reader, instance: &Instance) -> ElementResult {
    let fields = keys::PAYLOAD.fields(instance.node)?;
    let (body, point) = reader.body_and_point(fields, instance.scope)?;
    let mass = reader.quantity(fields.require("mass")?, instance.scope)?;
    Ok((
        [GROUND, body],
        Box::new(Payload {
            point,
            mass,
            gravity: reader.model.gravity,
        }),
    ))
}

fn incline(reader: &mut Reader, instance: &Instance) -> ElementResult {
    let fields = keys::INCLINE.fields(instance.node)?;
    reader.reject_if_planar(fields, &["bank"])?;
    let (body, _) = reader.body_and_point(fields, instance.scope)?;
    let (ahead, gravity) = (reader.axes * Vec3::X, reader.model.gravity);
    if ahead.cross(gravity).norm() <= 0.1 * gravity.norm() {
        return Err(instance.error("an incline needs gravity, and an x axis that lies across it"));
    }
    let incline = Incline {
        ahead,
        gravity,
        grade: reader.quantity_or(fields, "grade", 0.0, instance.scope)?,
        bank: reader.quantity_or(fields, "bank", 0.0, instance.scope)?,
        lift: reader.quantity_or(fields, "lift", 0.0, instance.scope)?,
    };
    Ok(([GROUND, body], Box::new(incline)))
}
