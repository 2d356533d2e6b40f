//! A second copy of the model, which is evaluated at perturbed states.

use super::{
    instrument::Instrument,
    layout::{AugmentedState, StateLayout, Variable},
    model::AugmentedModel,
};
use hardloop_core::signal::{Fault, Snapshot, StateVisitor};

/// The states of a model, their rates, and its readings.
pub struct Evaluation {
    pub values: Vec<f64>,
    pub rates: Vec<f64>,
    pub readings: Vec<f64>,
}

impl Evaluation {
    pub fn new(layout: &StateLayout) -> Self {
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

pub struct TrialModel {
    model: AugmentedModel,
    operating_point: Snapshot,
    error: Vec<f64>,
    /// Whether the model is as [`Self::differentiate`] left it.
    is_centred: bool,
    /// The way from the operating point to the instrument, and whether trials start from there.
    offset: Vec<f64>,
    is_at_instrument: bool,
}

impl TrialModel {
    pub fn new(mut model: AugmentedModel, layout: &StateLayout) -> Self {
        Self {
            operating_point: Snapshot::of(|state| model.visit_state(state)),
            model,
            error: vec![0.0; layout.states.len()],
            is_centred: false,
            offset: Instrument::new(layout).offset().to_vec(),
            is_at_instrument: false,
        }
    }

    /// Makes the state of `model` the one that trials start from.
    pub fn set_operating_point(&mut self, model: &mut AugmentedModel) {
        self.is_centred = false;
        self.operating_point.save(|state| model.visit_state(state));
    }

    /// Gives the operating point the instrument's parameters, and notes the rest of the way there.
    pub fn set_instrument(
        &mut self,
        instrument: &Instrument,
        layout: &StateLayout,
    ) -> Result<(), Fault> {
        if layout.parameters.is_empty() {
            return Ok(());
        }
        self.offset.copy_from_slice(instrument.offset());
        self.error.fill(0.0);
        for &parameter in &layout.parameters {
            self.error[parameter] = std::mem::take(&mut self.offset[parameter]);
        }
        self.operating_point
            .restore(|state| self.model.visit_state(state));
        self.model.correct(&self.error)?;
        self.operating_point
            .save(|state| self.model.visit_state(state));
        Ok(())
    }

    /// Runs `trials` from the instrument in place of the operating point.
    pub fn at_instrument<T>(&mut self, trials: impl FnOnce(&mut Self) -> T) -> T {
        (self.is_at_instrument, self.is_centred) = (true, false);
        let result = trials(self);
        (self.is_at_instrument, self.is_centred) = (false, false);
        result
    }

    /// The model at the operating point, moved by the error that `error_of` gives each state.
    pub fn moved(&mut self, error_of: impl Fn(usize) -> f64) -> Result<&mut AugmentedModel, Fault> {
        self.is_centred = false;
        for (state, error) in self.error.iter_mut().enumerate() {
            *error = error_of(state);
        }
        if self.is_at_instrument {
            for (error, offset) in self.error.iter_mut().zip(&self.offset) {
                *error += offset;
            }
        }
        self.operating_point
            .restore(|state| self.model.visit_state(state));
        self.model.correct(&self.error)?;
        Ok(&mut self.model)
    }

    /// The model at the operating point, with one state moved.
    pub fn perturb(
        &mut self,
        perturbed: usize,
        perturbation: f64,
    ) -> Result<&mut AugmentedModel, Fault> {
        self.moved(|state| {
            if state == perturbed {
                perturbation
            } else {
                0.0
            }
        })
    }

    /// The exact derivatives by one state at the operating point, and whether all are finite.
    pub fn differentiate(&mut self, column: usize, slopes: &mut Evaluation) -> Result<bool, Fault> {
        if !self.is_centred {
            self.perturb(0, 0.0)?.measure(&mut []);
            self.is_centred = true;
        }
        self.model.differentiate(column, slopes);
        let mut all = slopes.rates.iter().chain(&slopes.readings);
        Ok(all.all(|slope| slope.is_finite()))
    }

    /// Closes the joints at the operating point, which saves each later trial a solve.
    pub fn project_operating_point(&mut self) -> Result<(), Fault> {
        self.perturb(0, 0.0)?;
        self.operating_point
            .save(|state| self.model.visit_state(state));
        Ok(())
    }

    /// How far to move a state for a finite difference. One at the top of its range can only be
    /// moved down.
    pub fn perturbation_for(&self, state: usize, value: f64, layout: &StateLayout) -> f64 {
        let perturbation = layout.states[state].perturbation;
        if let Some(equation) = layout.states[state].equation {
            // A state that has outgrown its size would lose the perturbation in rounding.
            let perturbation = perturbation * (value.abs() / equation.size).max(1.0);
            return perturbation.copysign(equation.max - value - 2.0 * perturbation);
        }
        let augmented = state.checked_sub(layout.model_states());
        match augmented.map(|index| &layout.augmented[index]) {
            Some(&AugmentedState {
                input: Some(input),
                range: Some((_, max)),
                ..
            }) if self.model.value(Variable::Input(input)) + 2.0 * perturbation > max => {
                -perturbation
            }
            _ => perturbation,
        }
    }

    /// The model at the operating point, with a state moved that the rig ignores.
    pub fn perturb_ignored(
        &mut self,
        state: usize,
        perturbation: f64,
    ) -> Result<&mut AugmentedModel, Fault> {
        self.perturb(0, 0.0)?.move_ignored(state, perturbation)?;
        Ok(&mut self.model)
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.is_centred = false;
        self.operating_point
            .restore(|operating_point| self.model.visit_state(operating_point));
        self.model.visit_state(state);
        state.numbers(&mut self.offset);
        self.operating_point
            .save(|operating_point| self.model.visit_state(operating_point));
    }
}
