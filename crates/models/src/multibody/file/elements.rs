//! The sections that hold force elements.

use super::{item::Item, reader::Reader};
use crate::multibody::{
    description::GROUND,
    forces::{Applied, Brake, Coulomb, Force, Incline, Inline, Law, Payload, Quantity},
    measure::{Gauge, Measure},
    rigid::BodyState,
};
use hardloop_core::input::{Fields, Node, Result, Scope};
use hardloop_numerics::{geometry::Vec3, table::Curve};

/// An element's two bodies, and what it does.
pub(super) type Read = Result<([usize; 2], Box<dyn Force>)>;
type Section = (&'static str, fn(&mut Reader, &Item) -> Read);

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

/// Where an inline element acts: between two points, or on a joint's coordinate.
struct Line<'a> {
    fields: Fields<'a>,
    bodies: [usize; 2],
    gauge: Gauge,
}

impl<'a> Line<'a> {
    fn read(reader: &Reader, item: &Item<'a>, keys: &[&str]) -> Result<Self> {
        let fields = item.fields(&[keys, &["bodies", "points", "joint", "coordinate"]].concat())?;
        let Some(node) = fields.get("joint") else {
            let help = "give `bodies` and `points`, or a `joint`";
            fields
                .require("bodies")
                .map_err(|error| error.with_help(help))?;
            item.fields(&[keys, &["bodies", "points"]].concat())?;
            let bodies = reader.pair(fields, item.scope)?;
            let gauge = Gauge::new(Measure::Distance(reader.ends(fields, bodies, item.scope)?));
            return Ok(Self {
                fields,
                bodies,
                gauge,
            });
        };
        if let Some(extra) = fields.get("bodies").or(fields.get("points")) {
            return Err(extra.error("give `bodies` and `points`, or a `joint`, not both"));
        }
        let joint = &reader.model.joints[reader.names.joints.find(node, item.scope)?];
        let names: Vec<_> = (0..2)
            .filter_map(|k| Some((joint.geometry.coordinate(k)?.names[0], k)))
            .collect();
        let index = fields.optional("coordinate", |node| {
            node.choice(item.scope, "coordinate", &names)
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
            gauge: joint.gauge(index.unwrap_or(0)).ok_or_else(none)?,
        })
    }

    fn as_drawn(&self) -> f64 {
        self.gauge
            .measure
            .read([&BodyState::drawn(Vec3::ZERO); 2])
            .value
            + self.gauge.offset
    }

    /// The key that holds a force along this line.
    fn effort(&self) -> Result<&'a Node> {
        let [right, wrong] = if self.gauge.measure.is_angle() {
            ["torque", "force"]
        } else {
            ["force", "torque"]
        };
        match self.fields.get(wrong) {
            Some(node) => Err(node.error(format!("this takes a `{right}`, not a `{wrong}`"))),
            None => self.fields.require(right),
        }
    }

    /// The `curve`, which must be there unless `linear` is.
    fn curve(&self, linear: &str, scope: &Scope) -> Result<Option<Curve>> {
        let Some(node) = self.fields.get("curve") else {
            return self.fields.require(linear).map(|_| None);
        };
        let point = |node: &Node| {
            <[f64; 2]>::try_from(node.numbers(scope)?)
                .map_err(|_| node.error("expected a pair of numbers"))
        };
        let curve = Curve::new(node.list()?.iter().map(point).collect::<Result<_>>()?);
        curve
            .map(Some)
            .ok_or_else(|| node.error("a curve needs two or more points, whose first numbers rise"))
    }

    fn obeying(self, law: Law) -> Read {
        Ok((
            self.bodies,
            Box::new(Inline {
                gauge: self.gauge,
                law,
            }),
        ))
    }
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

fn spring(reader: &mut Reader, item: &Item) -> Read {
    let line = Line::read(
        reader,
        item,
        &["stiffness", "curve", "rest", "preload", "damping"],
    )?;
    let (fields, scope) = (line.fields, item.scope);
    let law = Law::Spring {
        curve: line.curve("stiffness", scope)?,
        rest: reader.quantity_or(fields, "rest", line.as_drawn(), scope)?,
        stiffness: reader.quantity_or(fields, "stiffness", 0.0, scope)?,
        preload: reader.quantity_or(fields, "preload", 0.0, scope)?,
        damping: damping(reader, fields, 0.0, scope)?,
    };
    line.obeying(law)
}

fn damper(reader: &mut Reader, item: &Item) -> Read {
    let line = Line::read(reader, item, &["damping", "curve"])?;
    let curve = line.curve("damping", item.scope)?;
    let damping = damping(reader, line.fields, 1.0, item.scope)?;
    line.obeying(Law::Damper { damping, curve })
}

fn stop(reader: &mut Reader, item: &Item) -> Read {
    let line = Line::read(reader, item, &["min", "max", "stiffness", "damping"])?;
    let (fields, scope) = (line.fields, item.scope);
    let range = [
        fields.number_or("min", f64::NEG_INFINITY, scope)?,
        fields.number_or("max", f64::INFINITY, scope)?,
    ];
    if range[0] > range[1] || range.iter().all(|end| end.is_infinite()) {
        return Err(item.error("a stop needs a `min`, a `max`, or a `min` below a `max`"));
    }
    let stiffness = fields.require("stiffness")?.positive(scope)?;
    let damping = fields
        .optional("damping", |node| node.non_negative(scope))?
        .unwrap_or(0.0);
    line.obeying(Law::Stop {
        range,
        stiffness,
        damping,
    })
}

fn friction(reader: &mut Reader, item: &Item) -> Read {
    let line = Line::read(reader, item, &["force", "torque", "speed"])?;
    let limit = reader.quantity(line.effort()?, item.scope)?;
    let speed = line
        .fields
        .optional("speed", |node| node.positive(item.scope))?;
    line.obeying(match speed {
        Some(speed) => Law::Friction { limit, speed },
        None => Law::Coulomb(Coulomb::new(limit)),
    })
}

fn brake(reader: &mut Reader, item: &Item) -> Read {
    let line = Line::read(reader, item, &["force", "torque", "stiffness", "damping"])?;
    let brake = Brake::new(
        line.gauge.measure,
        reader.quantity(line.effort()?, item.scope)?,
        line.fields.require("stiffness")?.positive(item.scope)?,
        line.fields.require("damping")?.non_negative(item.scope)?,
    );
    Ok((line.bodies, Box::new(brake)))
}

fn actuator(reader: &mut Reader, item: &Item) -> Read {
    let line = Line::read(reader, item, &["force", "torque"])?;
    let effort = reader.quantity(line.effort()?, item.scope)?;
    line.obeying(Law::Actuator(effort))
}

fn applied(reader: &mut Reader, item: &Item) -> Read {
    const ZERO: Quantity = Quantity::Constant(0.0);
    let (fields, scope) = (
        item.fields(&["body", "at", "force", "torque", "axes", "against"])?,
        item.scope,
    );
    let (body, point) = reader.site(fields, scope)?;
    let base = fields
        .optional("against", |node| reader.names.bodies.find(node, scope))?
        .unwrap_or(GROUND);
    let vector = |reader: &mut Reader, node: &Node| {
        reader.components(node, (), |_| Ok(()))?;
        let mut vector = [ZERO; 3];
        for (component, node) in vector.iter_mut().zip(node.list()?) {
            *component = reader.quantity(node, scope)?;
        }
        Ok(vector)
    };
    let torque = fields.optional("torque", |node| {
        if reader.model.planar {
            Ok([ZERO, ZERO, reader.quantity(node, scope)?])
        } else {
            vector(reader, node)
        }
    })?;
    let force = match torque {
        Some(_) if fields.get("force").is_none() => [ZERO; 3],
        _ => vector(reader, fields.require("force")?)?,
    };
    let axes = fields.optional("axes", |node| {
        node.choice(scope, "axes", &[("world", false), ("body", true)])
    })?;
    let applied = Applied {
        point,
        force,
        torque,
        axes: reader.axes,
        follows_body: axes.unwrap_or(false),
    };
    Ok(([base, body], Box::new(applied)))
}

fn payload(reader: &mut Reader, item: &Item) -> Read {
    let fields = item.fields(&["body", "at", "mass"])?;
    let (body, point) = reader.site(fields, item.scope)?;
    let mass = reader.quantity(fields.require("mass")?, item.scope)?;
    Ok((
        [GROUND, body],
        Box::new(Payload {
            point,
            mass,
            gravity: reader.model.gravity,
        }),
    ))
}

fn incline(reader: &mut Reader, item: &Item) -> Read {
    let fields = item.fields(&["body", "grade", "lift", "bank"])?;
    reader.check_in_plane(fields, &["bank"])?;
    let (body, _) = reader.site(fields, item.scope)?;
    let (ahead, gravity) = (reader.axes * Vec3::X, reader.model.gravity);
    if ahead.cross(gravity).norm() <= 0.1 * gravity.norm() {
        return Err(item.error("an incline needs gravity, and an x axis that lies across it"));
    }
    let incline = Incline {
        ahead,
        gravity,
        grade: reader.quantity_or(fields, "grade", 0.0, item.scope)?,
        bank: reader.quantity_or(fields, "bank", 0.0, item.scope)?,
        lift: reader.quantity_or(fields, "lift", 0.0, item.scope)?,
    };
    Ok(([GROUND, body], Box::new(incline)))
}
