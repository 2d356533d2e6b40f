//! A model that has equations and no bodies.

use super::{Definitions, Failure, Motions, Ode, Settings};
use hardloop_core::{
    dynamics::{
        Correctable, Direction, Drawable, Dynamics, EquationState, ErrorStates, Input, Output,
    },
    input::{self, Place},
    signal::{Fault, StateVisitor},
};

pub struct OdeModel {
    ode: Ode,
    inputs: Vec<Input>,
    parameter_inputs: Vec<usize>,
    states: Vec<EquationState>,
    step: f64,
    /// The requested outputs, as indices of the equations' own.
    requested: Vec<usize>,
    /// The reverse of that.
    request_indices: Vec<Option<usize>>,
    failure: Option<Failure>,
}

struct NoMechanism;

impl Motions for NoMechanism {
    fn resolve(&mut self, _: &str, _: &Place) -> input::Result<Option<(usize, &'static str)>> {
        Ok(None)
    }

    fn names(&self) -> Vec<String> {
        Vec::new()
    }
}

impl OdeModel {
    pub fn new(
        definitions: &Definitions,
        inputs: Vec<Input>,
        settings: Settings,
        step: f64,
    ) -> input::Result<Self> {
        let mut ode = Ode::new(definitions, &inputs, settings, &mut NoMechanism)?;
        ode.set_inputs(&inputs.iter().map(|input| input.default).collect::<Vec<_>>());
        // The defaults may not suit the formulas. The real start has the rig's inputs, and says so.
        _ = ode.start(&[]);
        Ok(Self {
            request_indices: vec![None; ode.outputs().len()],
            ode,
            inputs,
            parameter_inputs: definitions.parameter_inputs.clone(),
            states: definitions.equation_states(0),
            step,
            requested: Vec::new(),
            failure: None,
        })
    }

    fn report(&mut self, result: Result<(), Failure>) -> Result<(), Fault> {
        self.failure = result.err();
        result.map_err(Failure::fault)
    }
}

impl Dynamics for OdeModel {
    fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    fn output_names(&self) -> Vec<String> {
        self.ode
            .outputs()
            .iter()
            .map(|it| it.name.clone())
            .collect()
    }

    fn request_output(&mut self, name: &str) -> Option<Output> {
        let output = self.ode.output_index(name)?;
        let index = *self.request_indices[output].get_or_insert_with(|| {
            self.requested.push(output);
            self.requested.len() - 1
        });
        let unit = self.ode.outputs()[output].unit.clone();
        Some(Output { index, unit })
    }

    fn describe(&self) -> Vec<String> {
        self.ode.describe()
    }

    fn start(&mut self, inputs: &[f64]) -> Result<(), Fault> {
        self.ode.set_inputs(inputs);
        let result = (self.ode.start(&[]))
            .and_then(|()| self.ode.settle(&[]))
            .and_then(|()| self.ode.check_start(self.step));
        self.report(result)
    }

    fn step(&mut self, inputs: &[f64]) -> Result<(), Fault> {
        self.ode.set_inputs(inputs);
        let result = (self.ode.try_step(self.step, &[])).and_then(|()| self.ode.accept());
        self.report(result)
    }

    fn measure(&mut self, outputs: &mut [f64]) {
        for (value, &output) in outputs.iter_mut().zip(&self.requested) {
            *value = self.ode.output(output);
        }
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.ode.visit_state(state);
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        self.ode.counters("most_substeps")
    }

    fn explain(&self, _: Fault) -> Option<String> {
        Some(self.ode.explain(self.failure?))
    }
}

impl Correctable for OdeModel {
    fn error_states(&mut self) -> ErrorStates {
        ErrorStates {
            coordinates: 0,
            states: self.ode.outputs()[..self.ode.state_count()].to_vec(),
        }
    }

    fn correct(&mut self, error: &[f64], inputs: &[f64]) -> Result<(), Fault> {
        if !error.iter().all(|error| error.is_finite()) {
            return Err(Fault::NonFinite);
        }
        self.ode.set_inputs(inputs);
        self.ode.correct(error);
        Ok(())
    }

    fn has_exact_derivatives(&self) -> bool {
        true
    }

    fn differentiate(&mut self, direction: Direction<'_>, rates: &mut [f64], outputs: &mut [f64]) {
        self.ode
            .differentiate([direction.states, &[], direction.inputs], rates);
        for (change, &output) in outputs.iter_mut().zip(&self.requested) {
            *change = self.ode.output_change(output);
        }
    }

    fn equation_states(&self) -> Vec<EquationState> {
        self.states.clone()
    }

    fn is_parameter(&self, input: usize) -> bool {
        self.parameter_inputs.contains(&input)
    }

    fn read_states(&mut self, values: &mut [f64], rates: &mut [f64]) {
        self.ode.read_states(values, rates);
    }
}

impl Drawable for OdeModel {}
