//! `[tyre.NAME]`.

use super::{
    instance::Instance,
    reader::{ElementResult, Reader},
};
use crate::multibody::{
    description::GROUND,
    forces::{GripParameters, MagicFormula, RollingTyre, VerticalTyre},
    keys,
};
use hardloop_core::input::{Fields, Node, Result, Scope};
use hardloop_numerics::geometry::Vec3;

pub(super) fn read(reader: &mut Reader, instance: &Instance) -> ElementResult {
    let (fields, scope) = (keys::TYRE.fields(instance.node)?, instance.scope);
    reader.reject_if_planar(fields, &["lateral", "trail", "axis"])?;
    let (body, hub) = reader.body_and_point(fields, scope)?;
    let radius = fields.require("radius")?.positive(scope)?;
    let too_long = || {
        instance
            .error("the road is too long to hold for a tyre of this radius")
            .with_help("a profile can be 500,000 radii long; check that its x is in metres")
    };
    let vertical = VerticalTyre {
        hub,
        up: if reader.model.planar {
            Vec3::Y
        } else {
            Vec3::Z
        },
        radius,
        stiffness: fields.require("stiffness")?.positive(scope)?,
        damping: zero_or_more(fields, "damping", scope)?,
        surface: reader
            .model
            .road
            .effective_surface(radius)
            .ok_or_else(too_long)?,
        distance: reader.quantity_or(fields, "distance", 0.0, scope)?,
        road: reader.quantity_or(fields, "road", 0.0, scope)?,
        road_rate: reader.quantity_or(fields, "road_rate", 0.0, scope)?,
    };
    if keys::TYRE_GRIP
        .names()
        .iter()
        .all(|key| fields.get(key).is_none())
    {
        return Ok(([GROUND, body], Box::new(vertical)));
    }
    if let Some(node) = fields.get("distance") {
        return Err(node.error("a tyre that grips moves over the road, so it takes no `distance`"));
    }
    let grip = read_grip(reader, fields, vertical.up, scope)?;
    Ok(([GROUND, body], Box::new(RollingTyre::new(vertical, grip))))
}

fn zero_or_more(fields: Fields, key: &str, scope: &Scope) -> Result<f64> {
    Ok(fields
        .optional(key, |node| node.non_negative(scope))?
        .unwrap_or(0.0))
}

fn read_grip(
    reader: &mut Reader,
    fields: Fields,
    up: Vec3,
    scope: &Scope,
) -> Result<GripParameters> {
    let along = read_curve(fields.require("longitudinal")?, scope)?;
    let (across, mut axle) = if reader.model.planar {
        (along, -Vec3::Z)
    } else {
        (
            read_curve(fields.require("lateral")?, scope)?,
            reader.axes * Vec3::Y,
        )
    };
    if let Some(node) = fields.get("axis") {
        axle = reader.vector(node, scope)?.unit();
        if axle.cross(up).norm() < 0.1 {
            return Err(node.error("expected a wheel's axle, which is across the road"));
        }
    }
    let load_sensitivity = zero_or_more(fields, "load_sensitivity", scope)?;
    if load_sensitivity >= 1.0 {
        return Err(fields
            .require("load_sensitivity")?
            .error("expected a share under 1"));
    }
    Ok(GripParameters {
        // An axis of rotation is reversed in a mirror image, so that forward stays forward.
        axle: axle * reader.axes.determinant().signum(),
        curves: [along.0, across.0],
        relaxation: [along.1, across.1],
        rated_load: fields.require("rated_load")?.positive(scope)?,
        load_sensitivity,
        trail: zero_or_more(fields, "trail", scope)?,
        rolling_resistance: zero_or_more(fields, "rolling_resistance", scope)?,
        grip: reader.quantity_or(fields, "grip", 1.0, scope)?,
        road_slope: reader.quantity_or(fields, "road_slope", 0.0, scope)?,
    })
}

/// A curve and its relaxation length.
fn read_curve(node: &Node, scope: &Scope) -> Result<(MagicFormula, f64)> {
    let fields = keys::MAGIC_FORMULA.fields(node)?;
    let positive = |key| fields.require(key)?.positive(scope);
    let curve = MagicFormula {
        stiffness: positive("B")?,
        shape: positive("C")?,
        peak: positive("D")?,
        curvature: fields.number_or("E", 0.0, scope)?,
    };
    let reversal = "beyond that the force reverses in large slip";
    if curve.shape >= 2.0 {
        return Err(fields
            .require("C")?
            .error(format!("C must be under 2: {reversal}")));
    }
    if curve.curvature > 1.0 {
        return Err(fields
            .require("E")?
            .error(format!("E must be at most 1: {reversal}")));
    }
    if curve.peak > 10.0 {
        let error = fields
            .require("D")?
            .error("D is a friction coefficient, not a force");
        return Err(error.with_help("divide the peak force by `rated_load`"));
    }
    Ok((curve, positive("relaxation")?))
}
