//! `[delay.NAME]`: a signal as it was some time ago. It can close a loop.

use super::{direct_input, single_output};
use crate::keys;
use hardloop_core::{
    input::{self, Node},
    part::{Context, Need, Part, Timing},
    signal::{Block, Fault, StateVisitor},
};

const MAX_DELAY_STEPS: u64 = 1_000_000;

/// Reads the section.
pub(crate) fn load(section: &Node, context: &mut Context<'_>) -> input::Result<Box<dyn Part>> {
    let scope = context.scope;
    let fields = keys::DELAY.fields(section)?;
    let steps = fields.optional("by", |node| node.steps(scope, context.period))?;
    let steps = steps.unwrap_or(1);
    if steps > MAX_DELAY_STEPS {
        let message = format!("a delay can be at most {MAX_DELAY_STEPS} of its own steps");
        let error = fields.require("by")?.error(message);
        return Err(error.with_help("run it less often, with `every`"));
    }
    let delay = Delay {
        initial: fields.optional("initial", |node| node.number(scope))?,
        past: vec![0.0; steps as usize],
        next: 0,
    };
    let need = Need {
        timing: Timing::Held,
        ..direct_input("input", fields, scope)?
    };
    single_output(delay, vec![need], true, fields, scope)
}

struct Delay {
    initial: Option<f64>,
    past: Vec<f64>,
    next: usize,
}

impl Block for Delay {
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        outputs[0] = self.initial.unwrap_or(inputs[0]);
        self.past.fill(outputs[0]);
        self.next = 0;
        Ok(())
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        self.past[self.next] = inputs[0];
        self.next = (self.next + 1) % self.past.len();
        outputs[0] = self.past[self.next];
        Ok(())
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.numbers(&mut self.past);
        state.count(&mut self.next);
    }
}
