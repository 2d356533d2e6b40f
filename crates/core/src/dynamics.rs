//! What a plant is to the runtime, and what a model is to an observer.

use crate::{
    scene::Scene,
    signal::{Fault, Port, StateVisitor},
};

/// A value that drives a model from outside.
#[derive(Clone, Debug)]
pub struct Input {
    /// Its name and unit.
    pub port: Port,
    /// Its value when the rig gives it no source.
    pub default: f64,
}

/// An output that a model has agreed to compute.
#[derive(Clone, Debug)]
pub struct Output {
    /// Where [`Dynamics::measure`] writes it. Outputs are numbered in the order first requested.
    pub index: usize,
    /// Its unit.
    pub unit: String,
}

/// A model that advances by a fixed step.
///
/// Methods that return names or take one are for setting up. The others must not allocate,
/// lock or panic, and must be bounded.
pub trait Dynamics: Send {
    /// The inputs, in the order that the other methods take them.
    fn inputs(&self) -> &[Input];

    /// The name of every output that can be requested.
    fn output_names(&self) -> Vec<String>;

    /// Makes [`measure`](Self::measure) compute this output from now on. Asking twice gives
    /// the same index.
    fn request_output(&mut self, name: &str) -> Option<Output>;

    /// What `check` prints about the model, one fact a line.
    fn describe(&self) -> Vec<String>;

    /// Takes the state of t = 0. It can be called again, to start over.
    fn start(&mut self, inputs: &[f64]) -> Result<(), Fault>;

    /// Advances by one step, with `inputs` held through it.
    fn step(&mut self, inputs: &[f64]) -> Result<(), Fault>;

    /// Writes the requested outputs of the present state.
    fn measure(&mut self, outputs: &mut [f64]);

    /// Shows `state` everything that later steps depend on, always in the same order.
    fn visit_state(&mut self, state: &mut StateVisitor<'_>);

    /// Figures for the report, such as the most iterations that a step took.
    fn counters(&self) -> Vec<(&'static str, u64)> {
        Vec::new()
    }

    /// Words for a fault that the model has just returned, such as the part at fault.
    fn explain(&self, _fault: Fault) -> Option<String> {
        None
    }
}

/// A model whose state an observer can read and correct.
pub trait Correctable: Dynamics {
    /// Prepares [`correct`](Self::correct) and [`read_states`](Self::read_states), and returns
    /// the error states: each independent coordinate, then as many velocities, then any others.
    fn error_states(&mut self) -> ErrorStates;

    /// Moves the state by `error`, one value for each error state, and makes everything that
    /// depends on it consistent with that state and with `inputs`.
    ///
    /// A model that cannot [`differentiate`](Self::differentiate) is linearised by finite
    /// differences of this, so it must be smooth in both arguments.
    fn correct(&mut self, error: &[f64], inputs: &[f64]) -> Result<(), Fault>;

    /// Whether [`differentiate`](Self::differentiate) is available.
    fn has_exact_derivatives(&self) -> bool {
        false
    }

    /// Writes the exact changes of the rates and of the requested outputs, per unit of a move of
    /// the error states and the inputs along `_direction`. It follows a [`correct`](Self::correct),
    /// and leaves the state as it is. A slope that does not exist is not finite.
    fn differentiate(&mut self, _direction: Direction<'_>, rates: &mut [f64], outputs: &mut [f64]) {
        rates.fill(f64::NAN);
        outputs.fill(f64::NAN);
    }

    /// Those of the [`error_states`](Self::error_states) whose rates the model's equations give.
    fn equation_states(&self) -> Vec<EquationState> {
        Vec::new()
    }

    /// Whether an input stands for a parameter, which an observer has asked to estimate.
    fn is_parameter(&self, _input: usize) -> bool {
        false
    }

    /// Puts what `inputs` move over a step, such as a steering rack, where they say at once.
    fn place_drives(&mut self, _inputs: &[f64]) -> Result<(), Fault> {
        Ok(())
    }

    /// Whether an input is among those that [`place_drives`](Self::place_drives) acts on.
    fn drives_with(&self, _input: usize) -> bool {
        false
    }

    /// Moves what the inputs drive by as much as its command differs between two sets of them,
    /// with no change in its motion. A correction must follow, which moves the rest to suit.
    fn shift_drives(&mut self, _from: &[f64], _to: &[f64]) -> Result<(), Fault> {
        Ok(())
    }

    /// Whether the real thing could be in the present state. One with a negative mass could not.
    fn is_plausible(&mut self) -> bool {
        true
    }

    /// Whether friction holds something, which then answers to no small force.
    fn is_sticking(&mut self) -> bool {
        false
    }

    /// An observer's whole step: [`correct`](Self::correct) by `error`, unless that is empty, and
    /// then a step in which the inputs go evenly from `start` to `end`. By default it holds `end`.
    fn correct_and_step(&mut self, error: &[f64], start: &[f64], end: &[f64]) -> Result<(), Fault> {
        if !error.is_empty() {
            self.correct(error, start)?;
        }
        self.step(end)
    }

    /// Writes the value of each error state, with angles not wrapped, and its rate of change.
    fn read_states(&mut self, values: &mut [f64], rates: &mut [f64]);

    /// Appends one input for each velocity among the error states: the generalised force whose
    /// product with it is power. The model starts again. Returns false if it has no such forces.
    fn add_force_inputs(&mut self) -> bool {
        false
    }
}

/// A model that the console can draw.
pub trait Drawable {
    /// Its shape, if it has one.
    fn scene(&self) -> Option<Scene> {
        None
    }

    /// Writes the pose that moves its scene. It must not allocate, or change any later result.
    fn pose(&mut self, _pose: &mut [f64]) {}
}

/// What a model file describes: it serves as a plant, and inside an observer.
pub trait Model: Correctable + Drawable {}

impl<T: Correctable + Drawable> Model for T {}

/// The directions in which an observer can correct a model.
#[derive(Clone, Debug)]
pub struct ErrorStates {
    /// How many of them are independent coordinates. As many velocities follow.
    pub coordinates: usize,
    /// The name and unit of each.
    pub states: Vec<Port>,
}

/// A direction in which to differentiate a model.
#[derive(Clone, Copy, Debug)]
pub struct Direction<'a> {
    /// The change of each error state.
    pub states: &'a [f64],
    /// The change of each input.
    pub inputs: &'a [f64],
}

/// An error state of any size and speed, unlike those of a mechanism or an aircraft.
#[derive(Clone, Copy, Debug)]
pub struct EquationState {
    /// Its place among the error states.
    pub index: usize,
    /// Its typical magnitude, which is above zero.
    pub size: f64,
    /// The least that it can be, which may be infinite.
    pub min: f64,
    /// The most that it can be, which may be infinite.
    pub max: f64,
}

impl EquationState {
    /// Whether `value` is at one of its limits.
    pub fn is_at_limit(&self, value: f64) -> bool {
        value <= self.min || value >= self.max
    }
}
