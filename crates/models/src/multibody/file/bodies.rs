//! `[body.NAME]` and `[marker.NAME]`.

use super::{
    instance::Instance,
    reader::{BarStretch, Reader},
    urdf::Pose,
};
use crate::multibody::{
    description::{Body, Marker},
    keys,
};
use hardloop_core::input::{Error, Fields, Node, Result, Scope};
use hardloop_numerics::geometry::{Mat3, Vec3};

/// Reads a body's centre of mass and its inertia, given its mass.
type BodyReader = fn(&mut Reader, &Instance, Fields, f64) -> Result<(Vec3, Mat3)>;

const TYPES: [(&str, BodyReader); 4] = [
    ("rigid", rigid),
    ("box", cuboid),
    ("bar", bar),
    ("point", point),
];

impl Reader<'_> {
    pub fn read_body(&mut self, instance: &Instance) -> Result<()> {
        self.quotas.bodies.take(1, instance.place)?;
        let scope = instance.scope;
        let kind = instance.node.get("type");
        let shape = kind.map_or(Ok(TYPES[0].1), |node| {
            node.choice(scope, "body type", &TYPES)
        })?;
        let kind = kind.map_or(Ok("rigid".to_owned()), |node| node.text(scope))?;
        let fields = keys::BODY.variant_fields(instance.node, &kind)?;
        let node = fields.require("mass")?;
        let mass = node.number(scope)?;
        if mass <= 0.0 {
            return Err(node
                .error(format!(
                    "the body `{}` needs a mass above 0, not {mass}",
                    self.full_name(instance)
                ))
                .with_help(
                    "a rod with no mass is a joint of type \"distance\", and a frame is a marker",
                ));
        }
        let (centre, inertia) = shape(self, instance, fields, mass)?;
        let spin = fields.optional("angular_velocity", |node| self.rotation_vector(node, scope))?;
        let body = Body {
            name: self.register_name(instance)?,
            place: instance.place.clone(),
            mass,
            centre,
            inertia,
            file_axes: self.axes,
            velocity: fields.optional("velocity", |node| self.vector(node, scope))?,
            angular_velocity: spin.map(|spin| self.axes * spin * self.axes.determinant()),
        };
        self.model.bodies.push(body);
        self.names
            .bodies
            .define(instance, self.model.bodies.len() - 1)
    }

    pub fn read_marker(&mut self, instance: &Instance) -> Result<()> {
        let fields = keys::MARKER.fields(instance.node)?;
        let (body, point) = self.body_and_point(fields, instance.scope)?;
        let axes = self.axes * self.rotation(fields, instance.scope)?;
        let name = self.register_name(instance)?;
        self.add_marker(
            name,
            body,
            Pose {
                origin: point,
                axes,
            },
        );
        Ok(())
    }

    pub fn add_marker(&mut self, name: String, body: usize, pose: Pose) {
        // A mirror image's marker stays right-handed: its y axis is the one that is not mirrored.
        let handedness = Mat3::diagonal(Vec3([1.0, pose.axes.determinant().signum(), 1.0]));
        self.model.markers.push(Marker {
            name,
            body,
            point: pose.origin,
            axes: pose.axes * handedness,
        });
    }

    /// The `centre`, and `inertia` turned by the `rotation` into the whole model's axes.
    fn centre_and_inertia(
        &self,
        fields: Fields,
        inertia: Mat3,
        scope: &Scope,
    ) -> Result<(Vec3, Mat3)> {
        let centre = self.point(fields.require("centre")?, scope)?;
        Ok((
            centre,
            inertia.rotated(self.axes * self.rotation(fields, scope)?),
        ))
    }
}

fn rigid(reader: &mut Reader, instance: &Instance, fields: Fields, _: f64) -> Result<(Vec3, Mat3)> {
    let node = fields.require("inertia")?;
    let inertia = tensor(node, reader.model.planar, instance.scope)?;
    check_physical(&reader.full_name(instance), &inertia)
        .map_err(|error| error.or_at(&node.place))?;
    reader.centre_and_inertia(fields, inertia, instance.scope)
}

fn tensor(node: &Node, planar: bool, scope: &Scope) -> Result<Mat3> {
    if planar || node.list().is_err() {
        return Ok(Mat3::IDENTITY * node.number(scope)?);
    }
    match node.numbers(scope)?[..] {
        [xx, yy, zz] => Ok(Mat3::diagonal(Vec3([xx, yy, zz]))),
        [xx, yy, zz, xy, xz, yz] => Ok(Mat3([
            Vec3([xx, xy, xz]),
            Vec3([xy, yy, yz]),
            Vec3([xz, yz, zz]),
        ])),
        _ => Err(node.error("expected [xx, yy, zz] or [xx, yy, zz, xy, xz, yz]")),
    }
}

/// Fails unless some distribution of mass has this inertia, to within the rounding of a data sheet.
pub(super) fn check_physical(name: &str, inertia: &Mat3) -> Result<()> {
    let [min, middle, max] = inertia.principal().map(|pair| pair.0);
    let cause = if min < -1e-12 * max.abs() {
        "none may be negative"
    } else if (min + middle) * (1.0 + 1e-3) < max {
        "the largest may not exceed the sum of the other two"
    } else {
        return Ok(());
    };
    Err(
        Error::new(format!("the body `{name}` has an impossible inertia")).with_help(format!(
            "its principal moments are {min:.4e}, {middle:.4e} and {max:.4e}, and {cause}"
        )),
    )
}

fn cuboid(
    reader: &mut Reader,
    instance: &Instance,
    fields: Fields,
    mass: f64,
) -> Result<(Vec3, Mat3)> {
    let sides = reader.components(fields.require("size")?, 0.0, |side| {
        side.non_negative(instance.scope)
    })?;
    let [x, y, z] = sides.map(|side| mass * side * side / 12.0);
    reader.centre_and_inertia(
        fields,
        Mat3::diagonal(Vec3([y + z, x + z, x + y])),
        instance.scope,
    )
}

fn bar(
    reader: &mut Reader,
    instance: &Instance,
    fields: Fields,
    mass: f64,
) -> Result<(Vec3, Mat3)> {
    let end = |key| reader.point(fields.require(key)?, instance.scope);
    let (from, to) = (end("from")?, end("to")?);
    let (middle, axis, mut length) = ((from + to) * 0.5, (to - from).unit(), (to - from).norm());
    if length == 0.0 {
        return Err(instance.error(format!(
            "both ends of the bar `{}` are at the same point",
            instance.name
        )));
    }
    if let Some(given) = fields.optional("length", |node| node.positive(instance.scope))? {
        let stretch = BarStretch {
            middle,
            axis,
            strain: given / length - 1.0,
        };
        reader.stretches.insert(reader.model.bodies.len(), stretch);
        length = given;
    }
    Ok((middle, Mat3::point_inertia(axis * length) * (mass / 12.0)))
}

fn point(reader: &mut Reader, instance: &Instance, fields: Fields, _: f64) -> Result<(Vec3, Mat3)> {
    Ok((
        reader.point(fields.require("at")?, instance.scope)?,
        Mat3::default(),
    ))
}
