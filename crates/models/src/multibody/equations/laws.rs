//! A model's own states and force laws, which read the mechanism's motions.
//!
//! They act like one element with a state. Each evaluation integrates the states from the last
//! accepted sub-step to the trial, and copies the laws' values into the signals.

use super::{ElementData, Equations, law_term::LawTerm};
use crate::{
    multibody::{
        coordinates::JacobianBlock,
        forces::ForceContext,
        motion::{MotionProbe, MotionValue},
    },
    ode::{Failure, Ode},
};
use hardloop_core::signal::StateVisitor;

/// The compiled equations of a model file, and the motions that they read between pairs of links.
#[derive(Clone)]
pub(in crate::multibody) struct CompiledLaws {
    pub ode: Ode,
    /// The number of inputs that the file declares.
    pub inputs: usize,
    pub motions: Vec<([usize; 2], MotionProbe)>,
}

/// A motion that the equations read.
pub(super) struct MotionData {
    pub probe: MotionProbe,
    pub reading: MotionValue,
    /// Its rows are the gradients by the positions and by the velocities.
    pub jacobian: JacobianBlock,
}

/// A signal that follows the state.
pub(super) struct LawSignal {
    pub index: usize,
    pub law: usize,
    /// Its value between sub-steps while the motion rests on a jump or a very steep part of its
    /// law, where the law itself gives only the value on one side.
    pub held: Option<f64>,
}

/// The inputs within an observer's step, in which they are not held.
struct InputRamp {
    is_active: bool,
    /// Each one's value at the start of the sub-step, and its rate.
    inputs: Vec<[f64; 2]>,
    values: Vec<f64>,
}

impl InputRamp {
    fn after(&mut self, elapsed: f64) -> &[f64] {
        for (value, [start, rate]) in self.values.iter_mut().zip(&self.inputs) {
            *value = start + rate * elapsed;
        }
        &self.values
    }
}

pub(in crate::multibody) struct Laws {
    pub ode: Ode,
    pub(super) motions: Vec<MotionData>,
    pub(super) signals: Vec<LawSignal>,
    pub terms: Vec<LawTerm>,
    /// The number of groups of terms whose stiffness is found together.
    pub(super) groups: usize,
    /// The motions of the last evaluation, and its time into the sub-step if it is still valid.
    values: Vec<f64>,
    evaluated_at: Option<f64>,
    /// The motions at the start of the sub-step.
    start_values: Vec<f64>,
    ramp: InputRamp,
    /// A small change in each motion, and in each law.
    pub(super) motion_change: Vec<f64>,
    pub law_change: Vec<f64>,
}

impl Laws {
    pub(super) fn new(
        compiled: &CompiledLaws,
        signals: Vec<LawSignal>,
        new_block: &dyn Fn([usize; 2]) -> JacobianBlock,
    ) -> Self {
        let motion = |&(links, probe): &([usize; 2], MotionProbe)| MotionData {
            probe,
            reading: MotionValue::default(),
            jacobian: new_block(links),
        };
        let ode = compiled.ode.clone();
        Self {
            motions: compiled.motions.iter().map(motion).collect(),
            signals,
            terms: Vec::new(),
            groups: 0,
            values: vec![0.0; compiled.motions.len()],
            evaluated_at: None,
            start_values: vec![0.0; compiled.motions.len()],
            ramp: InputRamp {
                is_active: false,
                inputs: vec![[0.0; 2]; compiled.inputs],
                values: vec![0.0; compiled.inputs],
            },
            motion_change: vec![0.0; compiled.motions.len()],
            law_change: vec![0.0; ode.laws().len()],
            ode,
        }
    }

    /// Holds the model's inputs from now on, and says whether any changed.
    pub fn set_inputs(&mut self, inputs: &[f64]) -> bool {
        let changed = self.ode.set_inputs(inputs);
        if std::mem::take(&mut self.ramp.is_active) || changed {
            self.evaluated_at = None;
        }
        changed
    }

    /// Makes the inputs go evenly from `start` to `end` in the next `h`.
    pub fn begin_ramp(&mut self, start: &[f64], end: &[f64], h: f64) {
        let ends = start.iter().zip(end);
        for (input, (start, end)) in self.ramp.inputs.iter_mut().zip(ends) {
            *input = [*start, (end - start) / h];
        }
        self.ramp.is_active = self.ramp.inputs.iter().any(|input| input[1] != 0.0);
    }

    /// Adds `errors` to the states.
    pub fn correct(&mut self, errors: &[f64]) {
        self.ode.correct(errors);
        self.release();
        self.evaluated_at = None;
    }

    /// Makes a term's signal keep `value` between sub-steps.
    pub fn hold(&mut self, term: usize, value: f64) {
        let signal = self.terms[term].signal;
        if let Ok(index) = self.signals.binary_search_by_key(&signal, |it| it.index) {
            self.signals[index].held = Some(value);
        }
    }

    /// Lets every law give its own value again, after a jump in the state.
    pub fn release(&mut self) {
        self.signals.iter_mut().for_each(|it| it.held = None);
        self.terms.iter_mut().for_each(|it| it.held_damping = 0.0);
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.ode.visit_state(state);
        for motion in &mut self.motions {
            if let MotionProbe::Coordinate(coordinate) = &mut motion.probe {
                state.number(&mut coordinate.last);
            }
        }
        for signal in &mut self.signals {
            let mut held = signal.held.unwrap_or(f64::NAN);
            state.number(&mut held);
            signal.held = Some(held).filter(|held| !held.is_nan());
        }
        for term in &mut self.terms {
            state.number(&mut term.held_damping);
        }
        if state.is_restoring() {
            (self.evaluated_at, self.ramp.is_active) = (None, false);
        }
    }

    /// Takes a trial of the states over `elapsed`, to the motions in `values`.
    fn integrate(&mut self, elapsed: f64) -> Result<(), Failure> {
        self.evaluated_at = None;
        if self.ramp.is_active {
            self.ode.set_inputs(self.ramp.after(elapsed / 2.0));
        }
        self.ode.try_step(elapsed, &self.values)?;
        if self.ramp.is_active {
            self.ode.set_end_inputs(self.ramp.after(elapsed));
        }
        self.evaluated_at = Some(elapsed);
        Ok(())
    }

    fn write_signals(&self, elapsed: f64, signals: &mut [f64]) {
        for signal in &self.signals {
            let held = signal.held.filter(|_| elapsed == 0.0);
            signals[signal.index] = held.unwrap_or(self.ode.laws()[signal.law]);
        }
    }

    /// Sets `law_change` to what `motion_change` causes, at the last evaluation.
    pub(super) fn propagate_change(&mut self) {
        self.ode
            .law_slopes(&self.motion_change, &mut self.law_change);
        // A root has no slope at zero. Newton's method then starts without one.
        for change in self.law_change.iter_mut().filter(|it| !it.is_finite()) {
            *change = 0.0;
        }
    }
}

impl Equations {
    /// Whether any force reads the state.
    #[inline(always)]
    pub fn has_law_forces(&self) -> bool {
        self.laws.as_ref().is_some_and(|it| !it.terms.is_empty())
    }

    /// Reads the motions at the located state, and says whether any changed.
    fn read_motions(&mut self) -> bool {
        let Some(laws) = &mut self.laws else {
            return false;
        };
        let (states, mut changed) = (self.coordinates.links(), false);
        for (motion, value) in laws.motions.iter_mut().zip(&mut laws.values) {
            let context = ForceContext {
                bodies: motion.jacobian.links.map(|link| &states[link]),
                other_bodies: None,
                signals: &self.signals,
                elapsed: 0.0,
                before: None,
            };
            motion.reading = motion.probe.read(context.bodies, |element, output| {
                let ElementData { force, .. } = &self.elements[element];
                force.motion(output, &context).unwrap_or_default()
            });
            changed |= std::mem::replace(value, motion.reading.value).to_bits() != value.to_bits();
        }
        changed
    }

    /// Brings the signals that follow the state to the located state, `elapsed` into a sub-step.
    #[inline(always)]
    pub fn evaluate_laws(&mut self, elapsed: f64) -> Result<(), Failure> {
        match self.laws {
            Some(_) => self.try_laws(elapsed),
            None => Ok(()),
        }
    }

    /// The same within a trial, where states that no force reads need not be integrated yet.
    #[inline(always)]
    pub fn evaluate_law_forces(&mut self, elapsed: f64) -> Result<(), Failure> {
        match self.has_law_forces() {
            true => self.try_laws(elapsed),
            false => Ok(()),
        }
    }

    #[inline(never)]
    fn try_laws(&mut self, elapsed: f64) -> Result<(), Failure> {
        let has_moved = self.read_motions();
        let Some(laws) = &mut self.laws else {
            return Ok(());
        };
        if has_moved || laws.evaluated_at != Some(elapsed) {
            laws.integrate(elapsed)?;
        }
        laws.write_signals(elapsed, &mut self.signals);
        Ok(())
    }

    /// Brings those signals halfway along the chord from the start of a sub-step of length `step` to
    /// the located state.
    pub fn evaluate_laws_on_chord(&mut self, step: f64) -> Result<(), Failure> {
        self.read_motions();
        if let Some(laws) = &mut self.laws {
            for (value, start) in laws.values.iter_mut().zip(&laws.start_values) {
                *value = (*value + start) / 2.0;
            }
            laws.integrate(step / 2.0)?;
            laws.write_signals(step / 2.0, &mut self.signals);
        }
        Ok(())
    }

    /// Moves the states on by `elapsed` to the located state, from which later trials start.
    pub fn advance_laws(&mut self, elapsed: f64) -> Result<(), Failure> {
        self.evaluate_laws(elapsed)?;
        if let Some(laws) = &mut self.laws {
            laws.ode.accept()?;
            laws.start_values.copy_from_slice(&laws.values);
            for [input, rate] in &mut laws.ramp.inputs {
                *input += *rate * elapsed;
            }
            laws.evaluated_at = Some(0.0);
        }
        Ok(())
    }

    /// Gives the states their starting values, for the located state.
    pub fn start_laws(&mut self) -> Result<(), Failure> {
        self.read_motions();
        if let Some(laws) = &mut self.laws {
            laws.release();
            laws.evaluated_at = None;
            laws.ode.start(&laws.values)?;
            laws.ode.settle(&laws.values)?;
        }
        self.advance_laws(0.0)
    }

    /// Keeps count of the turns of the angles that the equations read.
    pub(super) fn unwrap_motions(&mut self) {
        let states = self.coordinates.links();
        for motion in self.laws.iter_mut().flat_map(|laws| &mut laws.motions) {
            if let MotionProbe::Coordinate(coordinate) = &mut motion.probe {
                let bodies = motion.jacobian.links.map(|link| &states[link]);
                coordinate.last = coordinate.read(bodies).value;
            }
        }
    }
}
