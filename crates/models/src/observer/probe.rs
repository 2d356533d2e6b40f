//! A spare copy of the model, on which the filter tries what other states would lead to.

use super::{
    layout::{Extra, Layout, Slot},
    model::AugmentedModel,
};
use hardloop_core::signal::{Fault, Snapshot, StateVisitor};

/// The states of a model, their rates, and its readings.
pub struct Point {
    pub values: Vec<f64>,
    pub rates: Vec<f64>,
    pub readings: Vec<f64>,
}

impl Point {
    pub fn new(layout: &Layout) -> Self {
        Self {
            values: vec![0.0; layout.states.len()],
            rates: vec![0.0; layout.states.len()],
            readings: vec![0.0; layout.readings.len()],
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        for numbers in [&mut self.values, &mut self.rates, &mut self.readings] {
            state.numbers(numbers);
        }
    }
}

pub struct Probe {
    model: AugmentedModel,
    frozen: Snapshot,
    error: Vec<f64>,
}

impl Probe {
    pub fn new(mut model: AugmentedModel, layout: &Layout) -> Self {
        Self {
            frozen: Snapshot::of(|state| model.visit_state(state)),
            model,
            error: vec![0.0; layout.states.len()],
        }
    }

    /// Makes the state of `model` the one that trials start from.
    pub fn freeze(&mut self, model: &mut AugmentedModel) {
        self.frozen.save(|state| model.visit_state(state));
    }

    /// The model at the frozen state, moved by the error that `error_of` gives each state.
    pub fn moved(&mut self, error_of: impl Fn(usize) -> f64) -> Result<&mut AugmentedModel, Fault> {
        for (state, error) in self.error.iter_mut().enumerate() {
            *error = error_of(state);
        }
        self.frozen.restore(|state| self.model.visit_state(state));
        self.model.correct(&self.error)?;
        Ok(&mut self.model)
    }

    /// The model at the frozen state, with one state moved.
    pub fn nudge(&mut self, nudged: usize, nudge: f64) -> Result<&mut AugmentedModel, Fault> {
        self.moved(|state| if state == nudged { nudge } else { 0.0 })
    }

    /// Closes the frozen state's joints once and for all, which saves each later trial a solve.
    pub fn settle(&mut self) -> Result<(), Fault> {
        self.nudge(0, 0.0)?;
        self.frozen.save(|state| self.model.visit_state(state));
        Ok(())
    }

    /// How far to move a state for a finite difference. An unknown at the top of its range can
    /// only be moved down.
    pub fn nudge_for(&self, state: usize, layout: &Layout) -> f64 {
        let nudge = layout.states[state].nudge;
        let extra = state.checked_sub(layout.model_states());
        match extra.map(|extra| &layout.extras[extra]) {
            Some(&Extra {
                input: Some(input),
                range: Some((_, most)),
                ..
            }) if self.model.value(Slot::Input(input)) + 2.0 * nudge > most => -nudge,
            _ => nudge,
        }
    }

    /// The model at the frozen state, with a state moved that the rig ignores.
    pub fn nudge_ignored(
        &mut self,
        state: usize,
        nudge: f64,
    ) -> Result<&mut AugmentedModel, Fault> {
        self.nudge(0, 0.0)?.move_ignored(state, nudge)?;
        Ok(&mut self.model)
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.frozen.restore(|frozen| self.model.visit_state(frozen));
        self.model.visit_state(state);
        self.frozen.save(|frozen| self.model.visit_state(frozen));
    }
}
