//! `[hydraulic.NAME]`: the pressure in a brake cylinder behind an inlet and an outlet valve.

use super::{direct_input, single_output};
use crate::keys;
use hardloop_core::{
    input::{self, Formula, Node},
    part::{Context, Need, Part},
    signal::{Block, Fault, StateVisitor},
};

/// Reads the section.
pub(crate) fn load(section: &Node, context: &mut Context<'_>) -> input::Result<Box<dyn Part>> {
    let scope = context.scope;
    let fields = keys::HYDRAULIC.fields(section)?;
    let per_period = |node: &Node| match node.span(scope)? {
        lag if lag.is_zero() => Err(node.error("expected a time above 0")),
        lag => Ok(context.period.seconds() / lag.seconds()),
    };
    let inlet = per_period(fields.require("lag")?)?;
    let outlet = fields.optional("outlet_lag", per_period)?.unwrap_or(inlet);
    // With no current, the valves leave the brake to the pedal.
    let valve = |key, at_rest: &str| match fields.get(key) {
        Some(_) => direct_input(key, fields, scope),
        None => Ok(Need::direct(key, Formula::new(at_rest, &section.place))),
    };
    let needs = vec![
        direct_input("supply", fields, scope)?,
        valve("inlet", "1")?,
        valve("outlet", "0")?,
    ];
    single_output(
        Cylinder {
            inlet,
            outlet,
            pressure: 0.0,
        },
        needs,
        true,
        fields,
        scope,
    )
}

struct Cylinder {
    /// The period over each open valve's time constant.
    inlet: f64,
    outlet: f64,
    pressure: f64,
}

impl Block for Cylinder {
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        self.pressure = inputs[0].max(0.0);
        outputs[0] = self.pressure;
        Ok(())
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        let supply = inputs[0].max(0.0);
        // A check valve beside the inlet lets the pedal release the brake, whatever is commanded.
        let opening = if supply < self.pressure {
            1.0
        } else {
            inputs[1].clamp(0.0, 1.0)
        };
        let (filling, draining) = (
            self.inlet * opening,
            self.outlet * inputs[2].clamp(0.0, 1.0),
        );
        if filling + draining > 0.0 {
            let settled = supply * filling / (filling + draining);
            self.pressure = settled + (self.pressure - settled) * (-filling - draining).exp();
        }
        outputs[0] = self.pressure;
        Ok(())
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.number(&mut self.pressure);
    }
}
