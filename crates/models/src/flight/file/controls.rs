//! `[control.NAME]` and `[flap]`.

use super::{Reader, new_name};
use crate::flight::{
    control::{Control, Flap, Response, Servo},
    keys,
    units::Quantity,
};
use hardloop_core::input::{Fields, Result};
use hardloop_numerics::table::Range;

const UNITS: [(&str, Quantity); 2] = [("deg", Quantity::Angle), ("", Quantity::Ratio)];

impl Reader<'_> {
    pub(super) fn surfaces(&self) -> Result<Vec<Control>> {
        let surfaces = self.root.named("control")?.iter().map(|entry| {
            let fields = keys::CONTROL.fields(&entry.node)?;
            let unit = fields.optional("unit", |node| node.choice(self.scope, "unit", &UNITS))?;
            self.actuator(&new_name(entry)?, unit.unwrap_or(Quantity::Angle), fields)
        });
        surfaces.collect()
    }

    pub(super) fn actuator(
        &self,
        name: &str,
        quantity: Quantity,
        fields: Fields<'_>,
    ) -> Result<Control> {
        let range = self.range(fields)?;
        let fixed = fields.optional("trim", |node| match node.number(self.scope)? {
            value if range.excludes(value) => {
                Err(node.error("this is outside the control's `range`"))
            }
            value => Ok(value),
        })?;
        Ok(Control {
            command: (name.to_owned(), quantity),
            position: (name.to_owned(), quantity),
            range,
            response: self.response(fields)?,
            fixed,
        })
    }

    pub(super) fn response(&self, fields: Fields<'_>) -> Result<Response> {
        match fields.get("bandwidth").or(fields.get("rate_limit")) {
            Some(_) => self.servo(fields).map(Response::Servo),
            None => Ok(Response::Instant),
        }
    }

    pub(super) fn flap(&self) -> Result<Option<Flap>> {
        let Some(fields) = self.table("flap", &keys::FLAP)? else {
            return Ok(None);
        };
        Ok(Some(Flap {
            range: self.range(fields)?,
            servo: self.servo(fields)?,
            per_alpha: fields.require("per_alpha")?.number(self.scope)?,
            per_pressure_ratio: fields.number_or("per_pressure_ratio", 0.0, self.scope)?,
            offset: fields.number_or("offset", 0.0, self.scope)?,
            lead: fields.require("lead")?.positive(self.scope)?,
        }))
    }

    fn range(&self, fields: Fields<'_>) -> Result<Range> {
        let (low, high) = fields.require("range")?.interval(self.scope)?;
        Ok(Range::new(low, high))
    }

    fn servo(&self, fields: Fields<'_>) -> Result<Servo> {
        let rate_limit = fields.optional("rate_limit", |node| node.positive(self.scope))?;
        Ok(Servo {
            bandwidth: fields.require("bandwidth")?.positive(self.scope)?,
            rate_limit: rate_limit.unwrap_or(f64::INFINITY),
        })
    }
}
