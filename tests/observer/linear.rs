//! A mass on a spring and a damper, written without the multibody engine.

use hardloop::signal::{Fault, Port, StateVisitor};
use hardloop_core::dynamics::{Correctable, Drawable, Dynamics, ErrorStates, Input, Output};

pub const STIFFNESS: f64 = 40.0;
pub const DAMPING: f64 = 0.8;

const OUTPUTS: [(&str, &str); 3] = [
    ("position", "m"),
    ("velocity", "m/s"),
    ("acceleration", "m/s^2"),
];

/// One kilogram, pushed by the sum of its inputs.
pub struct Oscillator {
    step: f64,
    inputs: Vec<Input>,
    requested: Vec<usize>,
    /// Position, velocity and force.
    state: [f64; 3],
}

impl Oscillator {
    pub fn new(step: f64) -> Self {
        Self {
            step,
            inputs: vec![Input {
                port: Port::new("force", "N"),
                default: 0.0,
            }],
            requested: Vec::new(),
            state: [0.0; 3],
        }
    }

    fn motion(&self) -> [f64; 3] {
        let [x, v, force] = self.state;
        [x, v, force - STIFFNESS * x - DAMPING * v]
    }
}

impl Dynamics for Oscillator {
    fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    fn output_names(&self) -> Vec<String> {
        OUTPUTS.map(|(name, _)| name.to_owned()).into()
    }

    fn request_output(&mut self, name: &str) -> Option<Output> {
        let which = OUTPUTS.iter().position(|(known, _)| *known == name)?;
        if !self.requested.contains(&which) {
            self.requested.push(which);
        }
        let index = self.requested.iter().position(|&known| known == which)?;
        Some(Output {
            index,
            unit: OUTPUTS[which].1.into(),
        })
    }

    fn describe(&self) -> Vec<String> {
        Vec::new()
    }

    fn start(&mut self, inputs: &[f64]) -> Result<(), Fault> {
        self.state = [0.0, 0.0, inputs.iter().sum()];
        Ok(())
    }

    fn step(&mut self, inputs: &[f64]) -> Result<(), Fault> {
        self.state[2] = inputs.iter().sum();
        let ([x, v, a], h) = (self.motion(), self.step);
        let change = h * (a - 0.5 * h * STIFFNESS * v)
            / (1.0 + 0.5 * h * DAMPING + 0.25 * h * h * STIFFNESS);
        self.state[0] = x + h * (v + 0.5 * change);
        self.state[1] = v + change;
        Ok(())
    }

    fn measure(&mut self, outputs: &mut [f64]) {
        for (output, &which) in outputs.iter_mut().zip(&self.requested) {
            *output = self.motion()[which];
        }
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.numbers(&mut self.state);
    }
}

impl Correctable for Oscillator {
    fn error_states(&mut self) -> ErrorStates {
        let states = OUTPUTS[..2]
            .iter()
            .map(|&(name, unit)| Port::new(name, unit));
        ErrorStates {
            coordinates: 1,
            states: states.collect(),
        }
    }

    fn correct(&mut self, error: &[f64], inputs: &[f64]) -> Result<(), Fault> {
        self.state = [
            self.state[0] + error[0],
            self.state[1] + error[1],
            inputs.iter().sum(),
        ];
        Ok(())
    }

    fn read_states(&mut self, values: &mut [f64], rates: &mut [f64]) {
        values.copy_from_slice(&self.motion()[..2]);
        rates.copy_from_slice(&self.motion()[1..]);
    }
}

impl Drawable for Oscillator {}
