//! A block with its wires.

use std::{
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
};

use crate::blocks::check::Validity;
use crate::runtime::{
    failure::{Failure, FaultSource},
    freshness_guard::{FreshnessGuard, GuardTarget},
    input_source::InputSource,
    signals::Signals,
};
use hardloop_core::signal::{Block, Fault, StateVisitor};

pub(crate) struct Task {
    /// Its index among the program's blocks.
    pub(super) id: usize,
    /// `None` for formulas, whose inputs are their outputs.
    pub(super) block: Option<Box<dyn Block>>,
    pub(super) held: Vec<(usize, InputSource)>,
    pub(super) direct: Vec<(usize, InputSource)>,
    /// Those that have a wire, then any that the runtime writes.
    pub(super) inputs: Vec<f64>,
    /// An input that reads as 0 in this step.
    pub(super) muted: Option<usize>,
    pub(super) outputs: Range<usize>,
    pub(super) every: u64,
    /// Where its time is booked.
    pub(super) account: usize,
}

/// Whether a period of `every` steps begins or ends after `steps`.
#[inline]
pub(super) fn is_boundary(steps: u64, every: u64) -> bool {
    every == 1 || steps.is_multiple_of(every)
}

impl Task {
    /// Passes on what its guard has found of its inputs.
    pub(in crate::runtime) fn apply(&mut self, guard: &FreshnessGuard) {
        match guard.target {
            GuardTarget::Verdict { .. } => self.set_unwired(&guard.basis.to_inputs()),
            GuardTarget::Condition(input) => {
                self.muted = (guard.basis.validity != Validity::Valid).then_some(input);
            }
        }
    }

    /// Writes the inputs that have no wire.
    #[inline]
    pub(in crate::runtime) fn set_unwired(&mut self, values: &[f64]) {
        let first = self.inputs.len() - values.len();
        self.inputs[first..].copy_from_slice(values);
    }

    #[inline]
    pub(super) fn sample_held(&mut self, values: &[f64]) {
        for (index, source) in &self.held {
            self.inputs[*index] = source.read(values);
        }
    }

    #[inline]
    pub(super) fn step(&mut self, signals: &mut Signals) -> Result<(), Failure> {
        self.run(signals, |block, inputs, outputs| {
            block.step(inputs, outputs)
        })
    }

    pub(super) fn start(&mut self, signals: &mut Signals) -> Result<(), Failure> {
        self.run(signals, |block, inputs, outputs| {
            block.start(inputs, outputs)
        })
    }

    pub(super) fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        // A slow block's held inputs were sampled in an earlier step, so they are state too.
        for (index, _) in &self.held {
            state.number(&mut self.inputs[*index]);
        }
        if let Some(block) = &mut self.block {
            block.visit_state(state);
        }
    }

    #[inline]
    fn run(
        &mut self,
        signals: &mut Signals,
        call: impl FnOnce(&mut dyn Block, &[f64], &mut [f64]) -> Result<(), Fault>,
    ) -> Result<(), Failure> {
        let block = self.id;
        let failure = |fault, source| Failure {
            block,
            fault,
            source,
        };
        let first_bad = |values: &[f64]| values.iter().position(|value| !value.is_finite());
        if let Some(block) = &mut self.block {
            for (index, source) in &self.direct {
                self.inputs[*index] = source.read(&signals.values);
            }
            if let Some(index) = self.muted {
                self.inputs[index] = 0.0;
            }
            if let Some(index) = first_bad(&self.inputs)
                && !block.accepts_non_finite()
            {
                return Err(failure(Fault::NonFinite, FaultSource::Input(index)));
            }
            let outputs = &mut signals.values[self.outputs.clone()];
            catch_unwind(AssertUnwindSafe(|| {
                call(&mut **block, &self.inputs, outputs)
            }))
            .unwrap_or(Err(Fault::Panicked))
            .map_err(|fault| failure(fault, FaultSource::Block))?;
        } else {
            for (index, source) in &self.direct {
                signals.values[self.outputs.start + index] = source.read(&signals.values);
            }
        }
        if let Some(index) = first_bad(&signals.values[self.outputs.clone()]) {
            let source = FaultSource::Signal(self.outputs.start + index);
            return Err(failure(Fault::NonFinite, source));
        }
        signals.written(&self.outputs);
        Ok(())
    }
}
