//! What an observer estimates and what it reads off its model. None of it changes in a run.

use std::ops::Range;

use hardloop_core::{dynamics::EquationState, expr::Expression, signal::unit::Conversion};

/// The error state is the model's coordinates, velocities and other states, and then the augmented states.
#[derive(Clone, Debug, Default)]
pub struct StateLayout {
    /// The observer's step, in seconds.
    pub step: f64,
    /// How many of the states are coordinates, and which are velocities.
    pub coordinates: usize,
    pub velocities: Range<usize>,
    /// The model's own number for each of its states here. The rig may ignore others.
    pub kept_states: Vec<usize>,
    pub all_model_states: usize,
    /// The number and the name of each state that the rig ignores.
    pub ignored: Vec<(usize, String)>,
    pub states: Vec<State>,
    pub augmented: Vec<AugmentedState>,
    /// What the filter needs gradients of. Those of the sensors come first.
    pub readings: Vec<OutputFormula>,
    /// What is 0 where the rig does not trust its model.
    pub valid_while: Option<OutputFormula>,
    /// The states that are generalised forces.
    pub forces: Range<usize>,
    /// How many inputs the rig gives. Those of the forces follow.
    pub known_inputs: usize,
    /// Whether an unknown input drives a joint.
    pub has_unknown_drive: bool,
    /// Whether the model has states that are given by equations, ignored ones too.
    pub has_equations: bool,
    /// Those of them whose `sigma` is the default, which is only a guess.
    pub guessed_sigmas: Vec<usize>,
    /// The states that are parameters of the model.
    pub parameters: Vec<usize>,
    pub model_inputs: usize,
    pub model_outputs: usize,
}

impl StateLayout {
    /// How many of the states are the model's own.
    pub fn model_states(&self) -> usize {
        self.kept_states.len()
    }

    /// Adds cloned states, which hold the errors of past readings for delayed measurements.
    pub fn add_clones(&mut self, count: usize) {
        for _ in 0..count {
            self.states.push(State {
                name: String::new(),
                unit: String::new(),
                uncertainty: Uncertainty::default(),
                perturbation: 1.0,
                equation: None,
            });
            self.augmented.push(AugmentedState::default());
        }
    }

    /// Whether a state is at one of its limits, given the value of each.
    pub fn is_at_limit(&self, state: usize, values: &[f64]) -> bool {
        let equation = self.states[state].equation;
        equation.is_some_and(|equation| equation.is_at_limit(values[state]))
    }

    /// Whether a state is given by an equation or is a parameter, and so can have any size.
    pub fn is_user_defined(&self, state: usize) -> bool {
        self.states[state].equation.is_some() || self.parameters.contains(&state)
    }

    /// The unknowns whose effect on a step may be far from what the Jacobian at its end says.
    pub fn unknowns_of_equations(&self) -> Vec<usize> {
        let unknowns = (self.model_states()..).zip(&self.augmented);
        let unknowns = unknowns.filter(|(state, augmented)| {
            self.parameters.contains(state) || (self.has_equations && augmented.input.is_some())
        });
        unknowns.map(|(state, _)| state).collect()
    }

    /// The states that process noise drives.
    pub fn drifting(&self) -> Vec<usize> {
        let drifts = |state: &usize| self.states[*state].uncertainty.drift > 0.0;
        (0..self.states.len()).filter(drifts).collect()
    }
}

#[derive(Clone, Debug)]
pub struct State {
    pub name: String,
    /// That of a state of the model, or of an unknown input.
    pub unit: String,
    pub uncertainty: Uncertainty,
    /// How far it is moved for a finite difference.
    pub perturbation: f64,
    pub equation: Option<EquationState>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Uncertainty {
    /// The standard deviation at the start.
    pub sigma: f64,
    /// The standard deviation of the change in one second that the model does not explain.
    pub drift: f64,
    /// The most that the adaptive filter multiplies the drift by.
    pub adapt: f64,
}

/// A state that the observer adds to those of its model. It starts at zero.
#[derive(Clone, Debug, Default)]
pub struct AugmentedState {
    /// The input that it is added to.
    pub input: Option<usize>,
    /// The augmented state that is its rate of change.
    pub rate: Option<usize>,
    /// One over the time constant with which it returns to zero.
    pub decay: f64,
    /// The least and the most that its input can be.
    pub range: Option<(f64, f64)>,
}

/// Where a number is found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Variable {
    Output(usize),
    Input(usize),
    Augmented(usize),
    Constant(f64),
}

/// A formula of the model's outputs and inputs.
#[derive(Clone, Debug)]
pub struct OutputFormula {
    /// Absent when the formula is its only variable.
    pub expression: Option<Expression>,
    pub variables: Vec<Variable>,
    pub conversion: Conversion,
    pub bias: Option<Variable>,
}

impl OutputFormula {
    /// One number as it is.
    pub fn of(slot: Variable) -> Self {
        Self {
            expression: None,
            variables: vec![slot],
            conversion: Conversion::IDENTITY,
            bias: None,
        }
    }
}
