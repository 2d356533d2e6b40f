//! `[integrator.NAME]`: the integral of a signal over time. It can close a loop.

mod bouncing;
mod oscillation;

use super::direct_input;
use crate::keys;
use bouncing::BounceMonitor;
use hardloop_core::{
    input::{self, Formula, Node},
    part::{Context, Need, Part, Ready, Timing},
    signal::{Block, Fault, Form, Port, StateVisitor},
};
use oscillation::OscillationMonitor;

/// Each method, with the share of the input's last change that it adds to the input.
const METHODS: &[(&str, f64)] = &[("ab2", 0.5), ("euler", 0.0)];
const GROWING: Fault = Fault::Other("its input oscillates and grows");
const BOUNCING: Fault = Fault::Other("it bounces off a limit every few steps");

/// Reads the section.
pub(crate) fn load(section: &Node, context: &mut Context<'_>) -> input::Result<Box<dyn Part>> {
    let (scope, fields) = (context.scope, keys::INTEGRATOR.fields(section)?);
    let method = fields.optional("method", |node| node.choice(scope, "method", METHODS))?;
    let integrator = Integrator {
        period: context.period.seconds(),
        extrapolation: method.unwrap_or(METHODS[0].1),
        min: fields.number_or("min", f64::NEG_INFINITY, scope)?,
        max: fields.number_or("max", f64::INFINITY, scope)?,
        ..Integrator::default()
    };
    if integrator.min > integrator.max {
        return Err(fields.require("min")?.error("`min` is above `max`"));
    }
    let unit = fields.optional("unit", |node| node.text(scope))?;
    let unit = unit.unwrap_or_default();
    let or_zero = |key: &str| -> input::Result<Need> {
        let zero = || Formula::new("0", &section.place);
        let formula = fields.optional(key, |node| node.formula(scope))?;
        Ok(Need::direct(key, formula.unwrap_or_else(zero)))
    };
    let mut needs = vec![
        direct_input("input", fields, scope)?,
        or_zero("reset")?,
        or_zero("initial")?,
    ];
    (needs[0].timing, needs[1].timing) = (Timing::Held, Timing::Held);
    needs[2].port.unit.clone_from(&unit);
    Ok(Ready::new(integrator, needs, vec![Port::new("", unit)]))
}

#[derive(Default)]
struct Integrator {
    period: f64,
    extrapolation: f64,
    min: f64,
    max: f64,
    value: f64,
    /// The last input, once there has been one.
    rate: f64,
    has_rate: bool,
    /// Whether a limit stopped the last step.
    is_limited: bool,
    oscillation: OscillationMonitor,
    bounces: BounceMonitor,
}

impl Block for Integrator {
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        self.value = inputs[2];
        (self.rate, self.has_rate, self.is_limited) = (0.0, false, false);
        self.oscillation = OscillationMonitor::default();
        self.bounces = BounceMonitor::starting_at(self.value);
        if !(self.min..=self.max).contains(&self.value) {
            return Err(Fault::Other("`initial` is not between `min` and `max`"));
        }
        outputs[0] = self.value;
        Ok(())
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        let (rate, is_reset, initial) = (inputs[0], inputs[1] != 0.0, inputs[2]);
        let last = if self.has_rate { self.rate } else { rate };
        if self.oscillation.is_growing(rate - last) {
            return Err(GROWING);
        }
        // At a limit the value stood still, so the input that pressed on it must not lift it off.
        let last = if self.is_limited { 0.0 } else { last };
        let free = match is_reset {
            true => initial,
            false => self.value + self.period * (rate + self.extrapolation * (rate - last)),
        };
        let before = std::mem::replace(&mut self.value, free.clamp(self.min, self.max));
        (self.rate, self.has_rate, self.is_limited) = (rate, true, self.value != free);
        if self
            .bounces
            .is_bouncing(before, self.value, self.is_limited && !is_reset)
        {
            return Err(BOUNCING);
        }
        outputs[0] = self.value;
        Ok(())
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.number(&mut self.value);
        state.number(&mut self.rate);
        state.flag(&mut self.has_rate);
        state.flag(&mut self.is_limited);
        self.oscillation.visit_state(state);
        self.bounces.visit_state(state);
    }

    fn starts_from_held_inputs(&self) -> bool {
        false
    }

    fn form(&self) -> Form {
        let extrapolation = self.extrapolation;
        Form::Integrator { extrapolation }
    }

    fn explain(&self, fault: Fault) -> Option<String> {
        let switch = match fault {
            GROWING => "",
            BOUNCING => {
                "; if the input switches at the limit, as `sign` does, leave that to the limit"
            }
            _ => return None,
        };
        Some(format!(
            "its loop is unstable at a period of {} s; shorten the period, or write the \
                 equation as a `[state]` of a model, whose method is stable at any step{switch}",
            self.period
        ))
    }
}
