//! `[engine]`.

use super::Reader;
use crate::flight::{
    binding::BoundModel,
    control::{Control, Response},
    engine::{Engine, Thrust},
    keys,
    units::Quantity,
};
use hardloop_core::input::{Fields, Node, Result};
use hardloop_numerics::table::{Axis, Range, Table};

impl Reader<'_> {
    /// Reads the engine, and adds its control to `controls`.
    pub(super) fn engine(&mut self, controls: &mut Vec<Control>) -> Result<Option<Engine>> {
        let Some(fields) = self.table("engine", &keys::ENGINE)? else {
            return Ok(None);
        };
        let commands = [("throttle", true), ("thrust", false)];
        let by_throttle = fields.optional("command", |node| {
            node.choice(self.scope, "command", &commands)
        })?;
        // A parameter may choose the other, so the keys of both are checked.
        fields.optional("throttle", |node| keys::THROTTLE.fields(node))?;
        fields.optional("thrust", |node| keys::SERVO.fields(node))?;
        let (control, thrust) = if by_throttle.unwrap_or(fields.get("throttle").is_some()) {
            let throttle = keys::THROTTLE.fields(fields.require("throttle")?)?;
            (
                self.throttle(throttle)?,
                self.thrust(throttle, controls.len())?,
            )
        } else {
            let actuator = keys::SERVO.fields(fields.require("thrust")?)?;
            (
                self.actuator("thrust", Quantity::Force, actuator)?,
                Thrust::Commanded,
            )
        };
        controls.push(control);
        Ok(Some(Engine {
            control: controls.len() - 1,
            momentum: fields.number_or("momentum", 0.0, self.scope)?,
            thrust,
        }))
    }

    fn throttle(&self, fields: Fields<'_>) -> Result<Control> {
        let response = match (fields.get("response"), self.response(fields)?) {
            (None, response) => response,
            (Some(node), Response::Instant) => {
                node.choice(self.scope, "response", &[("f16", Response::F16Engine)])?
            }
            (Some(node), _) => {
                return Err(node.error("give `response` or `bandwidth`, but not both"));
            }
        };
        Ok(Control {
            command: ("throttle".to_owned(), Quantity::Ratio),
            position: ("power".to_owned(), Quantity::Percent),
            range: Range::new(0.0, 1.0),
            response,
            fixed: None,
        })
    }

    fn thrust(&mut self, fields: Fields<'_>, control: usize) -> Result<Thrust> {
        if let Some(mut file) = BoundModel::open(fields, self.units, self.scope, self.loader)? {
            match fields.get("variable") {
                Some(names) => file.drive(names, self.scope, control, Quantity::Percent)?,
                None => file.drive_one(
                    "powerLeverAngle",
                    &fields.node().place,
                    control,
                    Quantity::Percent,
                )?,
            }
            return Thrust::of_file(file.in_flight()?);
        }
        let axis = |key| {
            let node = fields.require(key)?;
            Axis::new(node.numbers(self.scope)?).map_err(|cause| node.error(cause.to_string()))
        };
        let (altitude, mach) = (axis("altitude")?, axis("mach")?);
        let lengths = [altitude.points().len(), mach.points().len()];
        let table = |key| self.rows(fields.require(key)?, lengths);
        let thrust = Table::new(
            &lengths,
            [&table("idle")?[..], &table("military")?, &table("maximum")?],
        );
        Ok(Thrust::Tables {
            altitude,
            mach,
            thrust,
        })
    }

    fn rows(&self, table: &Node, [columns, rows]: [usize; 2]) -> Result<Vec<f64>> {
        if table.list()?.len() != rows {
            return Err(table.error(format!("expected {rows} rows, one for each `mach`")));
        }
        let mut values = Vec::new();
        for row in table.list()? {
            if row.list()?.len() != columns {
                return Err(row.error(format!(
                    "expected {columns} numbers, one for each `altitude`"
                )));
            }
            values.extend(row.numbers(self.scope)?);
        }
        Ok(values)
    }
}
