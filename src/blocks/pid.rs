//! `[pid.NAME]`: a PID controller with output limits and anti-windup.

use super::{direct_input, single_output};
use crate::keys;
use hardloop_core::{
    input::{self, Node},
    part::{Context, Part},
    signal::{Block, Fault, StateVisitor},
};

/// Reads the section.
pub(crate) fn load(section: &Node, context: &mut Context<'_>) -> input::Result<Box<dyn Part>> {
    let (scope, fields) = (context.scope, keys::PID.fields(section)?);
    let lag = fields.optional("derivative_lag", |node| node.span(scope))?;
    let pid = Pid {
        kp: fields.number_or("kp", 0.0, scope)?,
        ki: fields.number_or("ki", 0.0, scope)?,
        kd: fields.number_or("kd", 0.0, scope)?,
        lag: lag.map_or(0.0, |lag| lag.seconds()),
        min: fields.number_or("min", f64::NEG_INFINITY, scope)?,
        max: fields.number_or("max", f64::INFINITY, scope)?,
        period: context.period.seconds(),
        ..Pid::default()
    };
    if pid.min > pid.max {
        return Err(fields.require("min")?.error("`min` is above `max`"));
    }
    let needs = vec![
        direct_input("setpoint", fields, scope)?,
        direct_input("measurement", fields, scope)?,
    ];
    single_output(pid, needs, false, fields, scope)
}

#[derive(Default)]
struct Pid {
    kp: f64,
    ki: f64,
    kd: f64,
    lag: f64,
    min: f64,
    max: f64,
    period: f64,
    /// In the output's unit, so that a change of `ki` does not jolt it.
    integral: f64,
    /// Of the measurement, so that a step in the setpoint gives no kick.
    rate: f64,
    measurement: f64,
}

impl Block for Pid {
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        (self.integral, self.rate, self.measurement) = (0.0, 0.0, inputs[1]);
        outputs[0] = (self.kp * (inputs[0] - inputs[1])).clamp(self.min, self.max);
        Ok(())
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        let error = inputs[0] - inputs[1];
        let change = inputs[1] - self.measurement;
        self.measurement = inputs[1];
        self.rate = (self.lag * self.rate + change) / (self.lag + self.period);
        let pd_term = self.kp * error - self.kd * self.rate;
        // The integral may grow only as far as brings the output to a limit.
        let lowest = (self.min - pd_term).min(self.integral);
        let highest = (self.max - pd_term).max(self.integral);
        let unclamped = self.integral + self.ki * error * self.period;
        self.integral = unclamped.max(lowest).min(highest);
        outputs[0] = (pd_term + self.integral).clamp(self.min, self.max);
        Ok(())
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        for number in [&mut self.integral, &mut self.rate, &mut self.measurement] {
            state.number(number);
        }
    }
}
