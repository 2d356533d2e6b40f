//! A mechanism's simulation, as the rest of the program sees it.

mod start;

use super::{
    compiled::{CompiledModel, Settings},
    description::{Description, Signal},
    forces::Element,
    formulation::Formulation,
    independent::{self, IndependentCoordinates},
    outputs::{self, Outputs},
    physical_limits,
    system::{EnergyCorrection, Index1Integrator, Precision, SimulationError, StepCost, System},
    visualisation,
};
use crate::ode::Ode;
use hardloop_core::{
    dynamics::{Correctable, Drawable, Dynamics, EquationState, ErrorStates, Input, Output},
    input::{self, Error},
    scene::Scene,
    signal::{Fault, Port, Snapshot, StateVisitor},
    sys::profile::Phase,
};
use hardloop_numerics::linalg::SolveError;

/// A correction is made in pieces of a radian, up to this many.
const MAX_CORRECTION_INCREMENTS: f64 = 1024.0;

/// A multibody model and its state.
pub struct Mechanism {
    model: CompiledModel,
    system: System,
    explicit: Option<Index1Integrator>,
    /// Only for a plant: an observer's corrections outweigh the energy drift.
    energy_correction: Option<EnergyCorrection>,
    /// The system as loaded.
    loaded: Snapshot,
    outputs: Outputs,
    independent: Option<IndependentCoordinates>,
    /// The error states that force elements hold, each as its element and its index there.
    element_states: Vec<[usize; 2]>,
    /// Holds the velocities during the search for equilibrium.
    saved_velocity: Vec<f64>,
    failure: Option<SimulationError>,
    iterations: u32,
    /// The largest cost of any step.
    max_cost: StepCost,
    clipped_efforts: u64,
}

impl Mechanism {
    /// Checks and assembles `description`, and starts it with its inputs at their defaults.
    pub fn new(description: Description, settings: Settings) -> input::Result<Self> {
        let (model, mut system) = CompiledModel::new(description, settings)?;
        let mut mechanism = Self {
            loaded: Snapshot::of(|state| system.visit_state(state)),
            saved_velocity: system.velocity.clone(),
            explicit: model.explicit(&system)?,
            energy_correction: Some(EnergyCorrection::new(
                &model.description,
                &model.topology,
                &system,
                model.settings.formulation == Formulation::Index1,
            )),
            element_states: Vec::new(),
            model,
            system,
            outputs: Outputs::default(),
            independent: None,
            failure: None,
            iterations: 0,
            max_cost: StepCost::default(),
            clipped_efforts: 0,
        };
        if let Err(fault) = mechanism.start(&mechanism.model.defaults()) {
            let cause = mechanism
                .explain(fault)
                .unwrap_or_else(|| fault.to_string());
            let place = &mechanism.model.description.place;
            return Err(Error::at(place, format!("the model cannot start: {cause}")));
        }
        Ok(mechanism)
    }

    /// Takes the inputs of the present instant, and says whether any signal changed.
    fn take_inputs(&mut self, inputs: &[f64]) -> Result<bool, SimulationError> {
        let mut changed = self.evaluate_signals(inputs)?;
        if let Some(laws) = &mut self.system.equations.laws {
            changed |= laws.set_inputs(inputs);
        }
        if changed {
            self.system.invalidate_contacts();
        }
        Ok(changed)
    }

    /// Evaluates the signals that follow only the inputs, and says whether any changed.
    fn evaluate_signals(&mut self, inputs: &[f64]) -> Result<bool, SimulationError> {
        let mut changed = false;
        let values = &mut self.system.equations.signals;
        for (index, signal) in self.model.description.signals.iter().enumerate() {
            if matches!(signal, Signal::Law(_)) {
                continue;
            }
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
    ) -> Result<(), SimulationError> {
        let _phase = Phase::Assembly.enter();
        let h = self.model.settings.step;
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
        if equations.drives.iter_mut().fold(false, |any, drive| {
            any | drive.choose_acceleration(&equations.signals, h)
        }) {
            self.system.invalidate_constraints();
            changed = true;
        }
        // The trapezoidal rule starts from the acceleration at the start of the step, which inputs
        // change. So does the choice of the friction elements that stick, and the laws' error estimate.
        let equations = &self.system.equations;
        if changed
            && (self.explicit.is_none()
                || !equations.frictions.is_empty()
                || equations.has_law_forces())
        {
            self.system.accelerate(1)?;
            if self.system.update_friction_modes()? {
                self.explicit.iter_mut().for_each(Index1Integrator::restart);
            }
        }
        self.system.synchronise_laws()?;
        if let Some(end_inputs) = end_inputs {
            self.system.begin_ramp();
            self.evaluate_signals(end_inputs)?;
            if let Some(laws) = &mut self.system.equations.laws {
                laws.begin_ramp(inputs, end_inputs, h);
            }
        }
        let cost = self.system.step(
            h,
            self.explicit.as_mut(),
            self.energy_correction.as_mut(),
            changed,
        )?;
        if let (Some(laws), Some(inputs)) = (&mut self.system.equations.laws, end_inputs) {
            laws.set_inputs(inputs);
        }
        self.iterations = cost.iterations;
        self.max_cost.iterations = self.max_cost.iterations.max(cost.iterations);
        self.max_cost.substeps = self.max_cost.substeps.max(cost.substeps);
        self.clipped_efforts += self
            .model
            .description
            .clipped_efforts(&self.system.equations.signals);
        self.unwrap_angles();
        if let Some(element) = self.system.equations.overturned_element() {
            return Err(SimulationError::Overturned(element));
        }
        let rate = self.outputs.max_rotation_rate();
        if rate * h >= std::f64::consts::PI {
            return Err(SimulationError::AngleAliased(rate));
        }
        Ok(())
    }

    fn try_correct(&mut self, error: &[f64], inputs: &[f64]) -> Result<(), SimulationError> {
        let _phase = Phase::Assembly.enter();
        self.take_inputs(inputs)?;
        self.move_by(error, Precision::Fine)?;
        self.system.accelerate(2)?;
        self.system.update_friction_modes()?;
        self.system.synchronise_laws()
    }

    /// Moves the error states, and leaves the accelerations out of date.
    fn move_by(&mut self, error: &[f64], precision: Precision) -> Result<(), SimulationError> {
        if !error.iter().all(|error| error.is_finite()) {
            return Err(SolveError::NonFinite.into());
        }
        self.system.release_friction();
        if let Some(independent) = &mut self.independent {
            // Angles can be unwrapped only over moves of well under half a turn.
            let angles = independent
                .dofs()
                .iter()
                .zip(error)
                .filter(|(dof, _)| dof.ports[0].unit == "rad");
            let increments = angles
                .fold(1.0, |largest, (_, error)| error.abs().max(largest))
                .ceil()
                .min(MAX_CORRECTION_INCREMENTS);
            for _ in 1..increments as u32 {
                independent.correct(&mut self.system, error, 1.0 / increments, precision)?;
                independent.unwrap_angles(&mut self.system);
                unwrap_after_move(&mut self.system, &mut self.outputs);
            }
            independent.correct(&mut self.system, error, 1.0 / increments, precision)?;
            let others = error.iter().skip(2 * independent.dofs().len());
            for (&[element, index], &error) in self.element_states.iter().zip(others) {
                self.system.equations.elements[element]
                    .force
                    .correct(index, error);
            }
            let first = 2 * independent.dofs().len() + self.element_states.len();
            if let Some(laws) = &mut self.system.equations.laws {
                laws.correct(error.get(first..).unwrap_or_default());
            }
        }
        // Elements keep their states' rates, which must suit the corrected state.
        self.system.locate();
        self.system.synchronise_laws()?;
        self.system.advance_elements(0.0);
        self.system.engage_friction(true);
        self.explicit.iter_mut().for_each(Index1Integrator::restart);
        self.outputs.unwrap_angles(&mut self.system);
        Ok(())
    }

    fn unwrap_angles(&mut self) {
        self.outputs.unwrap_angles(&mut self.system);
        if let Some(independent) = &mut self.independent {
            independent.unwrap_angles(&mut self.system);
        }
    }

    fn report(&mut self, result: Result<(), SimulationError>) -> Result<(), Fault> {
        let Err(failure) = result else { return Ok(()) };
        self.failure = Some(failure);
        Err(match failure {
            SimulationError::Solver(SolveError::NonFinite) => Fault::NonFinite,
            SimulationError::Solver(
                SolveError::Singular { .. } | SolveError::Indefinite { .. },
            ) => Fault::Singular,
            SimulationError::SingularPose => Fault::Singular,
            SimulationError::Solver(cause) => Fault::Other(cause.reason()),
            SimulationError::NotConverged
            | SimulationError::LawNotConverged(_)
            | SimulationError::ConstraintDrift
            | SimulationError::NoEquilibrium(_)
            | SimulationError::NoCommonEquilibrium(..) => Fault::NotConverged,
            SimulationError::Equations(failure) => failure.fault(),
            SimulationError::Locked(..) => Fault::Other("the mechanism locked"),
            SimulationError::Overturned(_) => Fault::Other("a bushing tilted too far"),
            SimulationError::AngleAliased(_) => Fault::Other("an angle lost count of its turns"),
            SimulationError::StepTooLong(..) | SimulationError::Unstable(..) => {
                Fault::Other("the step is too long")
            }
        })
    }

    /// Rebuilds the system in the same state, with a pattern that covers the independent
    /// coordinates.
    fn make_independent(&mut self) -> Option<IndependentCoordinates> {
        let model = &self.model;
        let mut dofs = independent::choose(
            &model.description,
            &model.topology,
            &model.start,
            &model.mobility()?,
        );
        for dof in &mut dofs {
            model
                .equilibrium_angles
                .apply(dof.links, &mut dof.coordinate);
        }
        let mut system = model
            .system(&dofs.iter().map(|dof| dof.links).collect::<Vec<_>>())
            .ok()?;
        let solver = model.solver(system.matrix()).ok()?;
        Snapshot::of(|state| self.system.visit_state(state))
            .restore(|state| system.visit_state(state));
        self.explicit = model.explicit(&system).ok()?;
        self.energy_correction = None;
        self.system = system;
        let mut independent = IndependentCoordinates::new(dofs, &self.system, solver);
        independent.unwrap_angles(&mut self.system);
        Some(independent)
    }

    /// Builds the system again with a force on each independent coordinate, and starts it.
    fn add_generalised_forces(&mut self) -> Option<()> {
        let CompiledModel {
            description,
            topology,
            ..
        } = &mut self.model;
        for dof in self.independent.as_ref()?.dofs() {
            let name = format!("{}.effort", dof.ports[1].name);
            let effort = description.add_input(Input {
                port: Port::new(&name, dof.coordinate.measure.effort_unit()),
                default: 0.0,
            });
            let bodies = dof.links.map(|link| topology.links[link].body);
            description.elements.push(Element {
                name,
                bodies,
                force: dof.generalised_force(effort),
            });
        }
        let mut system = self.model.system(&[]).ok()?;
        // The existing elements have unwrapped their angles through the search for equilibrium.
        self.loaded.restore(|state| self.system.visit_state(state));
        system
            .equations
            .swap_element_states(&mut self.system.equations);
        self.system = system;
        self.loaded = Snapshot::of(|state| self.system.visit_state(state));
        self.independent = Some(self.make_independent()?);
        self.start(&self.model.defaults()).ok()
    }
}

impl Dynamics for Mechanism {
    fn inputs(&self) -> &[Input] {
        &self.model.description.inputs
    }

    fn output_names(&self) -> Vec<String> {
        let mut names = outputs::names(&self.model.description, &self.model.topology);
        let own = self.model.ode().into_iter().flat_map(Ode::outputs);
        names.extend(own.map(|port| port.name.clone()));
        names
    }

    fn request_output(&mut self, name: &str) -> Option<Output> {
        let (index, unit) = self.outputs.request(
            name,
            &self.model.description,
            &self.model.topology,
            &self.model.equilibrium_angles,
            self.model.ode(),
        )?;
        Some(Output { index, unit })
    }

    fn describe(&self) -> Vec<String> {
        let solver = self
            .explicit
            .as_ref()
            .map_or(self.system.solver(), Index1Integrator::solver);
        self.model.describe(&self.system, solver)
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
            self.model.topology.gravity,
            self.iterations,
            values,
        );
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.system.visit_state(state);
        self.outputs.visit_state(state);
        if let Some(energy_correction) = &mut self.energy_correction {
            energy_correction.visit_state(state);
        }
        if let Some(explicit) = &mut self.explicit {
            explicit.visit_state(state);
        }
        if let Some(independent) = &mut self.independent {
            independent.visit_state(state);
        }
        let mut iterations = self.iterations as usize;
        state.count(&mut iterations);
        self.iterations = iterations as u32;
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        let mut counters = vec![("most_iterations", self.max_cost.iterations.into())];
        if self.max_cost.substeps > 1 {
            counters.push(("most_substeps", self.max_cost.substeps.into()));
        }
        if !self.model.description.effort_limits.is_empty() {
            counters.push(("clipped_efforts", self.clipped_efforts));
        }
        if let Some(laws) = &self.system.equations.laws {
            counters.extend(laws.ode.counters("most_state_substeps"));
        }
        if self.system.damped_steps() > 0 {
            counters.push(("damped_steps", self.system.damped_steps()));
        }
        counters
    }

    fn explain(&self, _: Fault) -> Option<String> {
        let words = self.model.explain(self.failure?, &self.system);
        Some(match self.explicit {
            _ if matches!(
                self.failure,
                Some(SimulationError::Overturned(_) | SimulationError::Equations(_))
            ) =>
            {
                words
            }
            Some(_) => format!(
                "{words}. `index-1` needs a short step and no singular pose: try `penalty` or `semi-recursive`"
            ),
            None if self.failure == Some(SimulationError::NotConverged)
                && self.model.settings.formulation == Formulation::SemiRecursive =>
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
        self.model.description.drives_with(input)
    }

    fn equation_states(&self) -> Vec<EquationState> {
        let dofs = self.independent.as_ref().map_or(0, |it| it.dofs().len());
        let first = 2 * dofs + self.element_states.len();
        self.model.description.ode.equation_states(first)
    }

    fn is_parameter(&self, input: usize) -> bool {
        self.model.description.ode.parameter_inputs.contains(&input)
    }

    fn shift_drives(&mut self, from: &[f64], to: &[f64]) -> Result<(), Fault> {
        let result = self.try_shift_drives(from, to);
        self.report(result)
    }

    fn is_sticking(&mut self) -> bool {
        self.system.is_sticking()
    }

    fn is_plausible(&mut self) -> bool {
        physical_limits::are_satisfied(&self.model, &mut self.system)
    }

    fn correct_and_step(&mut self, error: &[f64], start: &[f64], end: &[f64]) -> Result<(), Fault> {
        // Only the trapezoidal rule samples the inputs at just the two ends of a step.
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
        let dofs = self
            .independent
            .as_ref()
            .map_or(&[][..], IndependentCoordinates::dofs);
        let ports = |k: usize| dofs.iter().map(move |dof| dof.ports[k].clone());
        let mut states: Vec<Port> = ports(0).chain(ports(1)).collect();
        self.element_states.clear();
        for (number, element) in self.model.description.elements.iter().enumerate() {
            for (index, (name, unit)) in element.force.error_states().iter().enumerate() {
                states.push(Port::new(format!("{}.{name}", element.name), *unit));
                self.element_states.push([number, index]);
            }
        }
        if let Some(ode) = self.model.ode() {
            states.extend_from_slice(&ode.outputs()[..ode.state_count()]);
        }
        ErrorStates {
            coordinates: dofs.len(),
            states,
        }
    }

    fn add_force_inputs(&mut self) -> bool {
        self.error_states();
        self.add_generalised_forces().is_some()
    }

    fn correct(&mut self, error: &[f64], inputs: &[f64]) -> Result<(), Fault> {
        let result = self.try_correct(error, inputs);
        self.report(result)
    }

    fn read_states(&mut self, values: &mut [f64], rates: &mut [f64]) {
        if let Some(independent) = &self.independent {
            independent.read(&mut self.system, values, rates);
            let first = 2 * independent.dofs().len() + self.element_states.len();
            if let Some(laws) = &mut self.system.equations.laws
                && values.len().min(rates.len()) >= first + laws.ode.state_count()
            {
                laws.ode
                    .read_states(&mut values[first..], &mut rates[first..]);
            }
            let equations = &self.system.equations;
            let others = values
                .iter_mut()
                .zip(rates)
                .skip(2 * independent.dofs().len());
            for (&[element, index], (value, rate)) in self.element_states.iter().zip(others) {
                [*value, *rate] = equations.elements[element]
                    .force
                    .read_state(index, &equations.force_context(element));
            }
        }
    }
}

impl Drawable for Mechanism {
    fn scene(&self) -> Option<Scene> {
        visualisation::scene(&self.model.description)
    }

    fn pose(&mut self, pose: &mut [f64]) {
        let model = &self.model;
        visualisation::pose(&model.description, &model.topology, &mut self.system, pose);
    }
}

/// Unwraps the angles of the elements and the outputs, after a move that took no time.
fn unwrap_after_move(system: &mut System, outputs: &mut Outputs) {
    system.locate();
    system.advance_elements(0.0);
    outputs.unwrap_angles(system);
}
