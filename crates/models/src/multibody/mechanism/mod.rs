//! A mechanism that runs.

mod start;

use super::{
    description::Description,
    drawing,
    forces::Element,
    formulation::Formulation,
    independent::{self, Independent},
    outputs::{self, Outputs},
    plan::{Plan, Settings},
    plausibility,
    system::{Balance, Effort, Explicit, Precision, System, Trouble},
};
use hardloop_core::{
    dynamics::{Correctable, Drawable, Dynamics, ErrorStates, Input, Output},
    input::{self, Error},
    scene::Scene,
    signal::{Fault, Port, Snapshot, StateVisitor},
    sys::profile::Phase,
};
use hardloop_numerics::linalg::SolveError;

/// A correction is made in pieces of a radian, up to this many.
const MAX_CORRECTION_PIECES: f64 = 1024.0;

/// A multibody model and its state.
pub struct Mechanism {
    plan: Plan,
    system: System,
    explicit: Option<Explicit>,
    /// Only for a plant: an observer's corrections outweigh what this would mend.
    balance: Option<Balance>,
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
    /// The most that any step has taken.
    most: Effort,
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
            balance: Some(Balance::new(
                &plan.description,
                &plan.skeleton,
                &system,
                plan.settings.formulation == Formulation::Index1,
            )),
            element_states: Vec::new(),
            plan,
            system,
            outputs: Outputs::default(),
            independent: None,
            trouble: None,
            iterations: 0,
            most: Effort::default(),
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

    /// Takes the inputs of the present instant, and says whether any signal changed.
    fn take_inputs(&mut self, inputs: &[f64]) -> Result<bool, Trouble> {
        let changed = self.evaluate_signals(inputs)?;
        if changed {
            self.system.signalled();
        }
        Ok(changed)
    }

    /// Evaluates the model's expressions, and says whether any changed.
    fn evaluate_signals(&mut self, inputs: &[f64]) -> Result<bool, Trouble> {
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
        // The trapezoidal rule starts from the acceleration at the start of the step, which inputs
        // change. So does the choice of the frictions that stick.
        if changed && (self.explicit.is_none() || !self.system.equations.frictions.is_empty()) {
            self.system.accelerate(1)?;
            if self.system.settle_friction()? {
                self.explicit.iter_mut().for_each(Explicit::restart);
            }
        }
        if let Some(inputs) = end_inputs {
            self.system.begin_ramp();
            self.evaluate_signals(inputs)?;
        }
        let effort = self
            .system
            .step(h, self.explicit.as_mut(), self.balance.as_mut(), changed)?;
        self.iterations = effort.iterations;
        self.most.iterations = self.most.iterations.max(effort.iterations);
        self.most.substeps = self.most.substeps.max(effort.substeps);
        self.clipped_efforts += self
            .plan
            .description
            .clipped_efforts(&self.system.equations.signals);
        self.follow();
        let rate = self.outputs.fastest_turn();
        if rate * h >= std::f64::consts::PI {
            return Err(Trouble::LostCount(rate));
        }
        Ok(())
    }

    fn try_correct(&mut self, error: &[f64], inputs: &[f64]) -> Result<(), Trouble> {
        let _phase = Phase::Assembly.enter();
        self.take_inputs(inputs)?;
        self.move_by(error, Precision::Fine)?;
        self.system.accelerate(2)?;
        self.system.settle_friction().map(drop)
    }

    /// Moves the error states, and leaves the accelerations out of date.
    fn move_by(&mut self, error: &[f64], precision: Precision) -> Result<(), Trouble> {
        if !error.iter().all(|error| error.is_finite()) {
            return Err(SolveError::NonFinite.into());
        }
        self.system.release_friction();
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
                .min(MAX_CORRECTION_PIECES);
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
        self.system.engage_friction(true);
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
            Trouble::LostCount(_) => Fault::Other("an angle lost count of its turns"),
            Trouble::StepTooLong(..) | Trouble::Unstable(..) => {
                Fault::Other("the step is too long")
            }
        })
    }

    /// Builds the system again with room for independent coordinates, in the same state.
    fn make_independent(&mut self) -> Option<Independent> {
        let plan = &self.plan;
        let mut freedoms = independent::choose(
            &plan.description,
            &plan.skeleton,
            &plan.start,
            &plan.mobility()?,
        );
        for freedom in &mut freedoms {
            plan.turns.wind(freedom.links, &mut freedom.gauge);
        }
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
        self.balance = None;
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
        let mut system = self.plan.system(&[]).ok()?;
        // The elements that were there have counted the turns of the equilibrium.
        self.loaded.restore(|state| self.system.visit_state(state));
        system.equations.take_turns(&mut self.system.equations);
        self.system = system;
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
        let (index, unit) = self.outputs.request(
            name,
            &self.plan.description,
            &self.plan.skeleton,
            &self.plan.turns,
        )?;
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
        self.balance
            .iter_mut()
            .for_each(|balance| balance.visit_state(state));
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

    fn counters(&self) -> Vec<(&'static str, u64)> {
        let mut counters = vec![("most_iterations", self.most.iterations.into())];
        if self.most.substeps > 1 {
            counters.push(("most_substeps", self.most.substeps.into()));
        }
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

impl Correctable for Mechanism {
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
}

impl Drawable for Mechanism {
    fn scene(&self) -> Option<Scene> {
        drawing::scene(&self.plan.description)
    }

    fn pose(&mut self, pose: &mut [f64]) {
        let plan = &self.plan;
        drawing::pose(&plan.description, &plan.skeleton, &mut self.system, pose);
    }
}

/// Lets the springs and the outputs count their turns, after a move that took no time.
fn count_turns(system: &mut System, outputs: &mut Outputs) {
    system.locate();
    system.advance_elements(0.0);
    outputs.follow(system);
}
