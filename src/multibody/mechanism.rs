//! A mechanism that runs.

use super::description::{Command, Description};
use super::drawing;
use super::forces::Element;
use super::formulation::Formulation;
use super::independent::{self, Independent};
use super::outputs::{self, Outputs};
use super::plan::{Plan, Settings};
use super::plausibility;
use super::system::{Explicit, Precision, System, Trouble};
use crate::dynamics::{Dynamics, ErrorStates, Input, Output};
use crate::input::{self, Error};
use crate::linalg::SolveError;
use crate::signal::{Fault, Port, Snapshot, StateVisitor};
use crate::sketch::Sketch;
use crate::sys::profile::Phase;

/// The longest move of a drive between two assemblies at the start, in link sizes.
const DRIVE_INCREMENT: f64 = 0.1;
const MOST_DRIVE_INCREMENTS: f64 = 200.0;
/// A correction is made in pieces of a radian, up to this many.
const MOST_CORRECTION_PIECES: f64 = 1024.0;

/// A multibody model and its state.
pub struct Mechanism {
    plan: Plan,
    system: System,
    explicit: Option<Explicit>,
    /// The system as loaded.
    loaded: Snapshot,
    outputs: Outputs,
    independent: Option<Independent>,
    /// The error states that force elements hold, each as its element and its index there.
    element_states: Vec<[usize; 2]>,
    /// Room for the velocities while they are set aside.
    spare: Vec<f64>,
    trouble: Option<Trouble>,
    iterations: u32,
    most_iterations: u32,
    clipped_efforts: u64,
}

impl Mechanism {
    /// Checks and assembles `description`, and starts it with its inputs at their defaults.
    pub fn new(description: Description, settings: Settings) -> input::Result<Self> {
        let (plan, mut system) = Plan::new(description, settings)?;
        let mut mechanism = Self {
            loaded: Snapshot::of(|state| system.visit_state(state)),
            spare: system.velocity.clone(),
            explicit: plan.explicit(&system)?,
            element_states: Vec::new(),
            plan,
            system,
            outputs: Outputs::default(),
            independent: None,
            trouble: None,
            iterations: 0,
            most_iterations: 0,
            clipped_efforts: 0,
        };
        if let Err(fault) = mechanism.start(&mechanism.plan.defaults()) {
            let cause = mechanism
                .explain(fault)
                .unwrap_or_else(|| fault.to_string());
            let place = &mechanism.plan.description.place;
            return Err(Error::at(place, format!("the model cannot start: {cause}")));
        }
        Ok(mechanism)
    }

    /// Evaluates the model's expressions, and says whether any changed.
    fn take_inputs(&mut self, inputs: &[f64]) -> Result<bool, Trouble> {
        let mut changed = false;
        let values = &mut self.system.equations.signals;
        for (index, signal) in self.plan.description.signals.iter().enumerate() {
            let new = signal.evaluate(inputs, values);
            if !new.is_finite() {
                return Err(SolveError::NonFinite.into());
            }
            changed |= std::mem::replace(&mut values[index], new) != new;
        }
        Ok(changed)
    }

    fn try_start(&mut self, inputs: &[f64]) -> Result<(), Trouble> {
        self.loaded.restore(|state| self.system.visit_state(state));
        let changed = self.take_inputs(inputs)?;
        self.outputs.restart();
        self.position_drives()?;
        // Inputs such as a driving torque leave no equilibrium. That of the defaults then stands.
        if changed
            && self.plan.description.equilibrium.is_some()
            && self.system.find_equilibrium(&mut self.spare).is_err()
        {
            self.loaded.restore(|state| self.system.visit_state(state));
            self.take_inputs(inputs)?;
            self.outputs.restart();
            self.position_drives()?;
        }
        self.pace_drives()?;
        self.system.locate();
        self.system
            .equations
            .update_elements(0.0, |force, at| force.start(at));
        // The second solve refines the first, which started from nothing.
        self.system.accelerate(2)?;
        self.system.accelerate(2)?;
        self.explicit.iter_mut().for_each(Explicit::restart);
        self.independent.iter_mut().for_each(Independent::restart);
        self.follow();
        self.iterations = 0;
        Ok(())
    }

    /// Takes the driven joints to their commands in small moves, so that no loop changes branch.
    fn position_drives(&mut self) -> Result<(), Trouble> {
        let equations = &self.system.equations;
        let remaining = |drive: &super::drive::Drive, signals: &[f64]| match drive.command {
            Command::Position(target) => target.get(signals) - drive.position,
            Command::Rate(_) => 0.0,
        };
        let distances = equations
            .drives
            .iter()
            .map(|d| remaining(d, &equations.signals).abs() * d.scale);
        let longest = distances.fold(0.0, f64::max) * equations.speed_up();
        let moves = (longest / (DRIVE_INCREMENT * equations.size)).ceil();
        for left in (1..=moves.clamp(1.0, MOST_DRIVE_INCREMENTS) as u32).rev() {
            let equations = &mut self.system.equations;
            for drive in &mut equations.drives {
                drive.position += remaining(drive, &equations.signals) / f64::from(left);
            }
            self.system.moved();
            self.system.close()?;
            if left > 1 {
                count_turns(&mut self.system, &mut self.outputs);
            }
        }
        Ok(())
    }

    /// Gives each driven joint the rate that it is told, or none.
    fn pace_drives(&mut self) -> Result<(), Trouble> {
        let equations = &mut self.system.equations;
        for drive in &mut equations.drives {
            drive.acceleration = 0.0;
            drive.rate = match drive.command {
                Command::Rate(rate) => rate.get(&equations.signals),
                Command::Position(_) => 0.0,
            };
        }
        self.system.project_velocity()
    }

    fn try_place_drives(&mut self, inputs: &[f64]) -> Result<(), Trouble> {
        if self.system.equations.drives.is_empty() {
            return Ok(());
        }
        self.take_inputs(inputs)?;
        self.position_drives()?;
        self.pace_drives()?;
        self.system.locate();
        self.follow();
        self.try_correct(&[], inputs)
    }

    fn try_shift_drives(&mut self, from: &[f64], to: &[f64]) -> Result<(), Trouble> {
        for (inputs, share) in [(from, -1.0), (to, 1.0)] {
            self.take_inputs(inputs)?;
            let equations = &mut self.system.equations;
            for drive in &mut equations.drives {
                drive.shift(&equations.signals, share);
            }
        }
        self.system.replanned();
        Ok(())
    }

    /// Corrects by `error`, if there is any, and steps. Drives follow `inputs`, and forces reach
    /// `end_inputs` by the end of the step.
    fn try_step(
        &mut self,
        error: &[f64],
        inputs: &[f64],
        end_inputs: Option<&[f64]>,
    ) -> Result<(), Trouble> {
        let _phase = Phase::Assembly.enter();
        let h = self.plan.settings.step;
        let mut changed = self.take_inputs(inputs)?;
        if !error.is_empty() {
            // Only the implicit step closes the joints.
            let precision = self
                .explicit
                .as_ref()
                .map_or(Precision::Coarse, |_| Precision::Fine);
            self.move_by(error, precision)?;
            changed = true;
        }
        let equations = &mut self.system.equations;
        if equations
            .drives
            .iter_mut()
            .fold(false, |any, drive| any | drive.plan(&equations.signals, h))
        {
            self.system.replanned();
            changed = true;
        }
        if let Some(explicit) = &mut self.explicit {
            explicit.step(&mut self.system, h, changed)?;
        } else {
            // The rule starts from the acceleration at the start of the step, which inputs change.
            if changed {
                self.system.accelerate(1)?;
            }
            if let Some(inputs) = end_inputs {
                self.take_inputs(inputs)?;
            }
            self.iterations = self.system.step_implicitly(h)?;
        }
        self.most_iterations = self.most_iterations.max(self.iterations);
        self.clipped_efforts += self
            .plan
            .description
            .clipped_efforts(&self.system.equations.signals);
        self.follow();
        if self.outputs.fastest_turn() * h >= std::f64::consts::PI {
            return Err(Trouble::LostCount);
        }
        Ok(())
    }

    fn try_correct(&mut self, error: &[f64], inputs: &[f64]) -> Result<(), Trouble> {
        let _phase = Phase::Assembly.enter();
        self.take_inputs(inputs)?;
        self.move_by(error, Precision::Fine)?;
        self.system.accelerate(2)
    }

    /// Moves the error states, and leaves the accelerations out of date.
    fn move_by(&mut self, error: &[f64], precision: Precision) -> Result<(), Trouble> {
        if !error.iter().all(|error| error.is_finite()) {
            return Err(SolveError::NonFinite.into());
        }
        if let Some(independent) = &mut self.independent {
            // Turns can be counted only over moves of well under half a turn.
            let angles = independent
                .freedoms()
                .iter()
                .zip(error)
                .filter(|(freedom, _)| freedom.ports[0].unit == "rad");
            let pieces = angles
                .fold(1.0, |most, (_, error)| error.abs().max(most))
                .ceil()
                .min(MOST_CORRECTION_PIECES);
            for _ in 1..pieces as u32 {
                independent.correct(&mut self.system, error, 1.0 / pieces, precision)?;
                independent.follow(&mut self.system);
                count_turns(&mut self.system, &mut self.outputs);
            }
            independent.correct(&mut self.system, error, 1.0 / pieces, precision)?;
            let others = error.iter().skip(2 * independent.freedoms().len());
            for (&[element, index], &error) in self.element_states.iter().zip(others) {
                self.system.equations.elements[element]
                    .force
                    .correct(index, error);
            }
        }
        // Elements keep their states' rates, which must suit the corrected state.
        self.system.locate();
        self.system.advance_elements(0.0);
        self.explicit.iter_mut().for_each(Explicit::restart);
        self.outputs.follow(&mut self.system);
        Ok(())
    }

    fn follow(&mut self) {
        self.outputs.follow(&mut self.system);
        if let Some(independent) = &mut self.independent {
            independent.follow(&mut self.system);
        }
    }

    fn report(&mut self, result: Result<(), Trouble>) -> Result<(), Fault> {
        let Err(trouble) = result else { return Ok(()) };
        self.trouble = Some(trouble);
        Err(match trouble {
            Trouble::Solver(SolveError::NonFinite) => Fault::NonFinite,
            Trouble::Solver(SolveError::Singular { .. } | SolveError::Indefinite { .. }) => {
                Fault::Singular
            }
            Trouble::SingularPose => Fault::Singular,
            Trouble::Solver(cause) => Fault::Other(cause.reason()),
            Trouble::NotConverged | Trouble::Drifted | Trouble::NoEquilibrium => {
                Fault::NotConverged
            }
            Trouble::Locked(..) => Fault::Other("the mechanism locked"),
            Trouble::LostCount => Fault::Other("an angle lost count of its turns"),
        })
    }

    /// Builds the system again with room for independent coordinates, in the same state.
    fn make_independent(&mut self) -> Option<Independent> {
        let plan = &self.plan;
        let freedoms = independent::choose(
            &plan.description,
            &plan.skeleton,
            &plan.start,
            &plan.mobility()?,
        );
        let mut system = plan
            .system(
                &freedoms
                    .iter()
                    .map(|freedom| freedom.links)
                    .collect::<Vec<_>>(),
            )
            .ok()?;
        let solver = plan.solver(system.matrix()).ok()?;
        Snapshot::of(|state| self.system.visit_state(state))
            .restore(|state| system.visit_state(state));
        self.explicit = plan.explicit(&system).ok()?;
        self.system = system;
        let mut independent = Independent::new(freedoms, &self.system, solver);
        independent.follow(&mut self.system);
        Some(independent)
    }

    /// Builds the system again with a force on each independent coordinate, and starts it.
    fn add_conjugate_forces(&mut self) -> Option<()> {
        let Plan {
            description,
            skeleton,
            ..
        } = &mut self.plan;
        for freedom in self.independent.as_ref()?.freedoms() {
            let name = format!("{}.effort", freedom.ports[1].name);
            let effort = description.add_input(Input {
                port: Port::new(&name, freedom.gauge.measure.effort_unit()),
                default: 0.0,
            });
            let bodies = freedom.links.map(|link| skeleton.links[link].body);
            description.elements.push(Element {
                name,
                bodies,
                force: freedom.conjugate(effort),
            });
        }
        self.system = self.plan.system(&[]).ok()?;
        self.loaded = Snapshot::of(|state| self.system.visit_state(state));
        self.independent = Some(self.make_independent()?);
        self.start(&self.plan.defaults()).ok()
    }
}

impl Dynamics for Mechanism {
    fn inputs(&self) -> &[Input] {
        &self.plan.description.inputs
    }

    fn output_names(&self) -> Vec<String> {
        outputs::names(&self.plan.description, &self.plan.skeleton)
    }

    fn request_output(&mut self, name: &str) -> Option<Output> {
        let (index, unit) =
            self.outputs
                .request(name, &self.plan.description, &self.plan.skeleton)?;
        Some(Output {
            index,
            unit: unit.to_owned(),
        })
    }

    fn describe(&self) -> Vec<String> {
        let solver = self
            .explicit
            .as_ref()
            .map_or(self.system.solver(), Explicit::solver);
        self.plan.describe(&self.system, solver)
    }

    fn start(&mut self, inputs: &[f64]) -> Result<(), Fault> {
        let result = self.try_start(inputs);
        self.report(result)
    }

    fn step(&mut self, inputs: &[f64]) -> Result<(), Fault> {
        let result = self.try_step(&[], inputs, None);
        self.report(result)
    }

    fn place_drives(&mut self, inputs: &[f64]) -> Result<(), Fault> {
        let result = self.try_place_drives(inputs);
        self.report(result)
    }

    fn drives_with(&self, input: usize) -> bool {
        self.plan.description.drives_with(input)
    }

    fn shift_drives(&mut self, from: &[f64], to: &[f64]) -> Result<(), Fault> {
        let result = self.try_shift_drives(from, to);
        self.report(result)
    }

    fn is_plausible(&mut self) -> bool {
        plausibility::is_plausible(&self.plan, &mut self.system)
    }

    fn correct_and_step(&mut self, error: &[f64], start: &[f64], end: &[f64]) -> Result<(), Fault> {
        // Only the trapezoidal rule looks at the inputs at the two ends of a step alone.
        let result = match self.explicit {
            Some(_) => self.try_step(error, end, None),
            None => self.try_step(error, start, Some(end)),
        };
        self.report(result)
    }

    fn sketch(&self) -> Option<Sketch> {
        drawing::sketch(&self.plan.description)
    }

    fn pose(&mut self, pose: &mut [f64]) {
        let plan = &self.plan;
        drawing::pose(&plan.description, &plan.skeleton, &mut self.system, pose);
    }

    fn measure(&mut self, values: &mut [f64]) {
        self.outputs.measure(
            &mut self.system,
            self.plan.skeleton.gravity,
            self.iterations,
            values,
        );
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.system.visit_state(state);
        self.outputs.visit_state(state);
        self.explicit
            .iter_mut()
            .for_each(|explicit| explicit.visit_state(state));
        self.independent
            .iter_mut()
            .for_each(|independent| independent.visit_state(state));
        let mut iterations = self.iterations as usize;
        state.count(&mut iterations);
        self.iterations = iterations as u32;
    }

    fn error_states(&mut self) -> ErrorStates {
        if self.independent.is_none() {
            self.independent = self.make_independent();
        }
        let freedoms = self
            .independent
            .as_ref()
            .map_or(&[][..], Independent::freedoms);
        let ports = |k: usize| freedoms.iter().map(move |freedom| freedom.ports[k].clone());
        let mut states: Vec<Port> = ports(0).chain(ports(1)).collect();
        self.element_states.clear();
        for (number, element) in self.plan.description.elements.iter().enumerate() {
            for (index, (name, unit)) in element.force.error_states().iter().enumerate() {
                states.push(Port::new(format!("{}.{name}", element.name), *unit));
                self.element_states.push([number, index]);
            }
        }
        ErrorStates {
            coordinates: freedoms.len(),
            states,
        }
    }

    fn add_force_inputs(&mut self) -> bool {
        self.error_states();
        self.add_conjugate_forces().is_some()
    }

    fn correct(&mut self, error: &[f64], inputs: &[f64]) -> Result<(), Fault> {
        let result = self.try_correct(error, inputs);
        self.report(result)
    }

    fn read_states(&mut self, values: &mut [f64], rates: &mut [f64]) {
        if let Some(independent) = &self.independent {
            independent.read(&mut self.system, values, rates);
            let equations = &self.system.equations;
            let others = values
                .iter_mut()
                .zip(rates)
                .skip(2 * independent.freedoms().len());
            for (&[element, index], (value, rate)) in self.element_states.iter().zip(others) {
                [*value, *rate] = equations.elements[element]
                    .force
                    .read_state(index, &equations.instant(element));
            }
        }
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        let mut counters = vec![("most_iterations", self.most_iterations.into())];
        if !self.plan.description.effort_limits.is_empty() {
            counters.push(("clipped_efforts", self.clipped_efforts));
        }
        counters
    }

    fn explain(&self, _: Fault) -> Option<String> {
        let words = self.plan.explain(self.trouble?, &self.system);
        Some(match self.explicit {
            Some(_) => format!(
                "{words}. `index-1` needs a short step and no singular pose: try `penalty` or `semi-recursive`"
            ),
            None if self.trouble == Some(Trouble::NotConverged)
                && self.plan.settings.formulation == Formulation::SemiRecursive =>
            {
                format!(
                    "{words}. `penalty` copes better with singular poses, and with heavy loads on light links"
                )
            }
            None => words,
        })
    }
}

/// Lets the springs and the outputs count their turns, after a move that took no time.
fn count_turns(system: &mut System, outputs: &mut Outputs) {
    system.locate();
    system.advance_elements(0.0);
    outputs.follow(system);
}
