//! `[body]`: mass and inertia.

use nalgebra::{Matrix3, Vector3};

use super::Reader;
use crate::flight::{airframe::MassProperties, binding::BoundModel, keys, units::Quantity};
use hardloop_core::input::Result;

impl Reader<'_> {
    /// A key comes before what a DAVE-ML file says.
    pub(super) fn body(&mut self) -> Result<MassProperties> {
        let (section, scope) = (self.root.require("body")?, self.scope);
        let fields = keys::AIRCRAFT_BODY.fields(section)?;
        let file = BoundModel::open(fields, self.units, scope, self.loader)?;
        let file = file.map(BoundModel::at_rest).transpose()?;
        let in_file = |name: &str, quantity| match &file {
            Some(file) => file.constant(name, quantity),
            None => Ok(None),
        };
        let required = |key, name: &str, quantity| match (fields.get(key), in_file(name, quantity)?)
        {
            (None, Some(value)) => Ok(value),
            _ => fields.require(key)?.positive(scope),
        };
        let moment = |key, axis| {
            required(
                key,
                &format!("bodyMomentOfInertia_{axis}"),
                Quantity::Inertia,
            )
        };
        let product = |key, axes| {
            let own = in_file(&format!("bodyProductOfInertia_{axes}"), Quantity::Inertia)?;
            fields.number_or(key, own.unwrap_or(0.0), scope)
        };
        let offset = |axis| -> Result<f64> {
            Ok(
                in_file(&format!("bodyPositionOfCmWrtMrc_{axis}"), Quantity::Length)?
                    .unwrap_or(0.0),
            )
        };
        let mass = required("mass", "totalMass", Quantity::Mass)?;
        let (xx, yy, zz) = (
            moment("ixx", "Roll")?,
            moment("iyy", "Pitch")?,
            moment("izz", "Yaw")?,
        );
        let (xy, xz, yz) = (
            product("ixy", "XY")?,
            product("ixz", "ZX")?,
            product("iyz", "YZ")?,
        );
        let inertia = Matrix3::new(xx, -xy, -xz, -xy, yy, -yz, -xz, -yz, zz);
        let factor = inertia.cholesky().filter(|_| mass > 0.0);
        let impossible =
            || section.error("no body has this mass and inertia: they are not positive definite");
        Ok(MassProperties {
            mass,
            inertia,
            inverse_inertia: factor.ok_or_else(impossible)?.inverse(),
            centre: match fields.get("centre") {
                Some(node) => self.vector(node)?,
                None => Vector3::new(offset("X")?, offset("Y")?, offset("Z")?),
            },
        })
    }
}
