//! Making a block fail on purpose, to rehearse the fault policy with the real ECU.

use hardloop_core::{
    signal::{Block, Fault, Form, Span, StateVisitor},
    sys::clock,
};

#[derive(Clone, Copy, Debug)]
pub(crate) enum BlockFault {
    Stall(Span),
    NonFinite,
    NotConverged,
    Panic,
}

/// Wraps a block, and makes one of its steps fail.
pub(crate) struct Drill {
    pub(crate) block: Box<dyn Block>,
    pub(crate) fault: BlockFault,
    /// Which of the block's own steps, counted from 1.
    pub(crate) at: u64,
    pub(crate) steps: u64,
}

impl Block for Drill {
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        self.steps = 0;
        self.block.start(inputs, outputs)
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        self.block.step(inputs, outputs)?;
        self.steps += 1;
        match self.fault {
            _ if self.steps != self.at => {}
            BlockFault::Stall(span) => {
                _ = clock::spin_until(clock::now().saturating_add(span.nanos()))
            }
            BlockFault::NonFinite if outputs.is_empty() => return Err(Fault::NonFinite),
            BlockFault::NonFinite => outputs.fill(f64::NAN),
            BlockFault::NotConverged => return Err(Fault::NotConverged),
            BlockFault::Panic => panic!("this panic is a drill"),
        }
        Ok(())
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.word(&mut self.steps);
        self.block.visit_state(state);
    }

    fn starts_from_held_inputs(&self) -> bool {
        self.block.starts_from_held_inputs()
    }

    fn form(&self) -> Form {
        match self.block.form() {
            // The count of steps is a state.
            Form::Static => Form::General,
            form => form,
        }
    }

    fn is_restorable(&self) -> bool {
        self.block.is_restorable()
    }

    fn resources(&mut self) -> Option<&mut dyn std::any::Any> {
        self.block.resources()
    }

    fn take_resources(&mut self, resources: &mut dyn std::any::Any, is_trial: bool) {
        self.block.take_resources(resources, is_trial);
    }

    fn accepts_non_finite(&self) -> bool {
        self.block.accepts_non_finite()
    }

    fn pose(&mut self, pose: &mut [f64]) {
        self.block.pose(pose);
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        self.block.counters()
    }

    fn consistency(&self) -> Option<hardloop_core::signal::Consistency> {
        self.block.consistency()
    }

    fn explain(&self, fault: Fault) -> Option<String> {
        if self.steps == self.at {
            Some("this is a drill".to_owned())
        } else {
            self.block.explain(fault)
        }
    }
}
