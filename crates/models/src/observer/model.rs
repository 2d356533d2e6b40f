//! A model together with the states that the observer adds to it.

use std::sync::Arc;

use super::{
    layout::{OutputFormula, StateLayout, Variable},
    reading_slopes::ReadingSlopes,
    trial_model::Evaluation,
};
use hardloop_core::{
    dynamics::{Correctable, Direction},
    signal::{Fault, StateVisitor},
};

pub struct AugmentedModel {
    dynamics: Box<dyn Correctable>,
    layout: Arc<StateLayout>,
    /// The inputs as the rig gives them.
    known: Vec<f64>,
    augmented: Vec<f64>,
    /// The inputs with the augmented states added.
    inputs: Vec<f64>,
    outputs: Vec<f64>,
    /// The inputs at the start of a step.
    start_inputs: Vec<f64>,
    /// One number for each of the model's own states, ignored ones too.
    model_error: Vec<f64>,
    model_values: Vec<f64>,
    model_rates: Vec<f64>,
    /// The changes along the direction of a derivative.
    input_changes: Vec<f64>,
    output_changes: Vec<f64>,
    reading_slopes: ReadingSlopes,
}

impl AugmentedModel {
    pub fn new(dynamics: Box<dyn Correctable>, layout: Arc<StateLayout>) -> Self {
        Self {
            known: vec![0.0; layout.model_inputs],
            augmented: vec![0.0; layout.augmented.len()],
            inputs: vec![0.0; layout.model_inputs],
            outputs: vec![0.0; layout.model_outputs],
            start_inputs: vec![0.0; layout.model_inputs],
            model_error: vec![0.0; layout.all_model_states],
            model_values: vec![0.0; layout.all_model_states],
            model_rates: vec![0.0; layout.all_model_states],
            input_changes: vec![0.0; layout.model_inputs],
            output_changes: vec![0.0; layout.model_outputs],
            reading_slopes: ReadingSlopes::new(&layout.readings),
            dynamics,
            layout,
        }
    }

    pub fn dynamics(&self) -> &dyn Correctable {
        &*self.dynamics
    }

    pub fn is_plausible(&mut self) -> bool {
        self.dynamics.is_plausible()
    }

    /// Whether the rig's `valid_while` holds, as last measured.
    pub fn is_trusted(&self) -> bool {
        let condition = self.layout.valid_while.as_ref();
        condition.is_none_or(|condition| self.evaluate(condition).abs() > 0.0)
    }

    /// An input as the rig gives it.
    pub fn known_input(&self, input: usize) -> f64 {
        self.known[input]
    }

    /// Sets the known inputs for the calls that follow. One that is not finite keeps its value.
    pub fn hold(&mut self, inputs: &[f64]) {
        for (known, input) in self
            .known
            .iter_mut()
            .zip(&inputs[..self.layout.known_inputs])
        {
            if input.is_finite() {
                *known = *input;
            }
        }
    }

    pub fn start(&mut self) -> Result<(), Fault> {
        self.augmented.fill(0.0);
        self.combine_inputs();
        self.dynamics.start(&self.inputs)
    }

    /// Takes up the known inputs without a step.
    pub fn place_drives(&mut self) -> Result<(), Fault> {
        self.combine_inputs();
        self.dynamics.place_drives(&self.inputs)
    }

    /// Returns to zero the augmented states that decay at this rate or faster.
    pub fn reset_decaying(&mut self, decay: f64) {
        for (value, state) in self.augmented.iter_mut().zip(&self.layout.augmented) {
            if state.decay >= decay {
                *value = 0.0;
            }
        }
    }

    /// Moves every state by its value in `error`, which may be empty, and steps.
    pub fn step(&mut self, error: &[f64]) -> Result<(), Fault> {
        self.distribute(error)?;
        self.start_inputs.copy_from_slice(&self.inputs);
        let step = self.layout.step;
        for (index, state) in self.layout.augmented.iter().enumerate() {
            self.augmented[index] +=
                step * self.augmented_rate(index) / (1.0 + 0.5 * step * state.decay);
        }
        self.combine_inputs();
        let own = if error.is_empty() {
            error
        } else {
            &self.model_error
        };
        self.dynamics
            .correct_and_step(own, &self.start_inputs, &self.inputs)
    }

    /// Moves every state by its value in `error`.
    pub fn correct(&mut self, error: &[f64]) -> Result<(), Fault> {
        self.distribute(error)?;
        self.dynamics.correct(&self.model_error, &self.inputs)
    }

    /// Moves a state that the rig ignores. `state` is the model's own number for it.
    pub fn move_ignored(&mut self, state: usize, by: f64) -> Result<(), Fault> {
        self.model_error.fill(0.0);
        self.model_error[state] = by;
        self.dynamics.correct(&self.model_error, &self.inputs)
    }

    /// A trial's step, which must begin within the limits.
    pub fn stepped(&mut self) -> Result<&mut Self, Fault> {
        self.check_limits()?;
        self.step(&[]).map(|()| self)
    }

    pub fn read_within_limits(&mut self, point: &mut Evaluation) -> Result<(), Fault> {
        self.read(point);
        self.check_limits()
    }

    /// The value of each of the model's own states, ignored ones too.
    pub fn model_values(&mut self) -> &[f64] {
        self.dynamics
            .read_states(&mut self.model_values, &mut self.model_rates);
        &self.model_values
    }

    /// Trials that a limit has clipped lie closer together, as if their state had been measured.
    fn check_limits(&mut self) -> Result<(), Fault> {
        if !self.layout.has_equations {
            return Ok(());
        }
        self.model_values();
        let mut equations = self.layout.states.iter().filter_map(|state| state.equation);
        match equations.any(|equation| equation.is_at_limit(self.model_values[equation.index])) {
            true => Err(Fault::Other("a state is at its limit")),
            false => Ok(()),
        }
    }

    pub fn read(&mut self, point: &mut Evaluation) {
        let own = self.layout.model_states();
        let (values, rates) = (&mut self.model_values, &mut self.model_rates);
        self.dynamics.read_states(values, rates);
        for (index, &state) in self.layout.kept_states.iter().enumerate() {
            (point.values[index], point.rates[index]) = (values[state], rates[state]);
        }
        point.values[own..].copy_from_slice(&self.augmented);
        for (index, rate) in point.rates[own..].iter_mut().enumerate() {
            *rate = self.augmented_rate(index);
        }
        self.measure(&mut point.readings);
    }

    /// Writes the exact derivatives of the rates and the readings by one state, where the model
    /// was last corrected and measured.
    pub fn differentiate(&mut self, column: usize, slopes: &mut Evaluation) {
        let own = self.layout.model_states();
        let augmented = column.checked_sub(own);
        self.model_error.fill(0.0);
        self.input_changes.fill(0.0);
        match augmented.map(|index| self.layout.augmented[index].input) {
            None => self.model_error[self.layout.kept_states[column]] = 1.0,
            Some(Some(input)) => self.input_changes[input] = 1.0,
            Some(None) => {}
        }
        let direction = Direction {
            states: &self.model_error,
            inputs: &self.input_changes,
        };
        self.dynamics
            .differentiate(direction, &mut self.model_rates, &mut self.output_changes);
        slopes.rates.fill(0.0);
        for (slope, &state) in slopes.rates.iter_mut().zip(&self.layout.kept_states) {
            *slope = self.model_rates[state];
        }
        if let Some(index) = augmented {
            slopes.rates[column] = -self.layout.augmented[index].decay;
        }
        let variable = |slot: Variable| match slot {
            Variable::Output(index) => [self.outputs[index], self.output_changes[index]],
            Variable::Input(index) => [self.inputs[index], self.input_changes[index]],
            Variable::Augmented(index) => {
                [self.augmented[index], f64::from(Some(index) == augmented)]
            }
            Variable::Constant(value) => [value, 0.0],
        };
        self.reading_slopes
            .evaluate(&self.layout.readings, variable, &mut slopes.readings);
    }

    /// Brings [`Self::value`] up to date, and writes as many readings as `into` holds.
    pub fn measure(&mut self, into: &mut [f64]) {
        self.dynamics.measure(&mut self.outputs);
        for (value, reading) in into.iter_mut().zip(&self.layout.readings) {
            *value = self.evaluate(reading);
        }
    }

    #[inline]
    pub fn value(&self, slot: Variable) -> f64 {
        match slot {
            Variable::Output(index) => self.outputs[index],
            Variable::Input(index) => self.inputs[index],
            Variable::Augmented(index) => self.augmented[index],
            Variable::Constant(value) => value,
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.dynamics.visit_state(state);
        state.numbers(&mut self.known);
        state.numbers(&mut self.augmented);
        state.numbers(&mut self.inputs);
    }

    /// Corrects the augmented states, and lays out the rest of `error` as the model takes it.
    fn distribute(&mut self, error: &[f64]) -> Result<(), Fault> {
        let shifts_drives = self.layout.has_unknown_drive && !error.is_empty();
        if shifts_drives {
            self.combine_inputs();
            self.start_inputs.copy_from_slice(&self.inputs);
        }
        let (own, augmented) = error.split_at(self.layout.model_states().min(error.len()));
        for (value, error) in self.augmented.iter_mut().zip(augmented) {
            *value += error;
        }
        self.model_error.fill(0.0);
        for (&state, &error) in self.layout.kept_states.iter().zip(own) {
            self.model_error[state] = error;
        }
        self.combine_inputs();
        // A drive takes steps to follow its command, but an error in that command was there all along.
        if shifts_drives {
            self.dynamics
                .shift_drives(&self.start_inputs, &self.inputs)?;
        }
        Ok(())
    }

    fn evaluate(&self, reading: &OutputFormula) -> f64 {
        let variable = |index: usize| self.value(reading.variables[index]);
        let value = match &reading.expression {
            Some(expression) => expression.evaluate_with(variable),
            None => variable(0),
        };
        reading.conversion.apply(value) + reading.bias.map_or(0.0, |slot| self.value(slot))
    }

    fn augmented_rate(&self, index: usize) -> f64 {
        let state = &self.layout.augmented[index];
        state.rate.map_or(0.0, |rate| self.augmented[rate]) - state.decay * self.augmented[index]
    }

    fn combine_inputs(&mut self) {
        self.inputs.copy_from_slice(&self.known);
        for (value, state) in self.augmented.iter_mut().zip(&self.layout.augmented) {
            let Some(input) = state.input else { continue };
            if let Some((low, high)) = state.range {
                let known = self.known[input];
                *value = value.max(low - known).min(high - known);
            }
            self.inputs[input] += *value;
        }
    }
}
