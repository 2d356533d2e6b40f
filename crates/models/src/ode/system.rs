//! A model's equations and their state.

use std::{collections::HashMap, sync::Arc};

use super::{
    Definitions, Failure, Motions, Settings, equilibrium::EquilibriumSearch, evaluator::Evaluator,
    explicit::CheckedRule, link::link, problem::Problem, substeps::Substeps,
    switches::remove_idle_ramps,
};
use hardloop_core::{
    dynamics::Input,
    input::{self, Error},
    signal::{Port, StateVisitor},
};

/// The inverse of a time in which every state settles, in 1/s.
const STATIC_SHIFT: f64 = 1e-7;
/// A state that decays below this is zero. Subnormal numbers would make an idle rig slow.
const NEGLIGIBLE: f64 = 1e-100;

/// What copies of an [`Ode`] share.
struct Constants {
    settings: Settings,
    /// The states, and then the expressions.
    outputs: Vec<Port>,
    output_indices: HashMap<String, usize>,
    /// Each state's `initial` and `nominal`.
    start: Vec<[f64; 2]>,
}

#[derive(Clone)]
enum Integrator {
    Rosenbrock(Substeps),
    Explicit(CheckedRule),
}

/// The states, and the motions of a mechanism that the formulas read.
///
/// A step is a trial until it is accepted, so that a mechanism can iterate on it. What is read,
/// such as a law or an output, is of the latest trial.
#[derive(Clone)]
pub struct Ode {
    constants: Arc<Constants>,
    problem: Problem,
    integrator: Integrator,
    equilibrium: Option<EquilibriumSearch>,
    /// The states and then the motions.
    accepted: Vec<f64>,
    trial: Vec<f64>,
    trial_step: f64,
    trials: u32,
    /// The accepted widths of the switches' ramps, and the states' accepted excursions.
    widths: Vec<f64>,
    excursion: Vec<f64>,
    /// Whether the formulas were last evaluated at the trial, with the present inputs.
    is_evaluated: bool,
    /// Whether the problem's factors are those of [`law_slopes`](Self::law_slopes).
    has_slopes: bool,
    laws: Vec<f64>,
    /// The arguments of the laws' sines and cosines, as last accepted.
    law_phases: Vec<f64>,
    /// One number for each row of the Jacobian.
    changes: Vec<f64>,
    most_trials: u32,
    sliding_steps: u64,
}

impl Ode {
    /// Links and compiles `definitions`. It must then be started.
    pub fn new(
        definitions: &Definitions,
        inputs: &[Input],
        settings: Settings,
        mechanism: &mut dyn Motions,
    ) -> input::Result<Self> {
        let mut linked = link(definitions, inputs, mechanism)?;
        let (mut evaluator, pattern) = Evaluator::new(&mut linked);
        let widths = evaluator.widths_mut().to_vec();
        let outputs: Vec<Port> = linked.outputs.drain(..).map(|it| it.0).collect();
        let zeros = vec![0.0; evaluator.unknowns];
        let problem = Problem::new(evaluator, pattern, &definitions.states, outputs.len())
            .map_err(|cause| Error::new(cause.0))?;
        let constants = Constants {
            settings,
            output_indices: outputs.iter().map(|it| it.name.clone()).zip(0..).collect(),
            outputs,
            start: definitions
                .states
                .iter()
                .map(|it| [it.initial, it.nominal])
                .collect(),
        };
        Ok(Self {
            constants: Arc::new(constants),
            integrator: match settings.rule {
                Some(rule) => Integrator::Explicit(CheckedRule::new(&problem, rule)),
                None => Integrator::Rosenbrock(Substeps::new(&problem, settings.tolerance)),
            },
            equilibrium: EquilibriumSearch::new(definitions, &linked, &problem),
            changes: vec![0.0; problem.diagonal.len()],
            law_phases: problem.evaluator.law_phases().map(|it| it.0).collect(),
            widths,
            excursion: problem.excursion.clone(),
            problem,
            accepted: zeros.clone(),
            trial: zeros,
            trial_step: 0.0,
            trials: 0,
            is_evaluated: false,
            has_slopes: false,
            laws: vec![0.0; linked.laws.len()],
            most_trials: 0,
            sliding_steps: 0,
        })
    }

    /// The name and unit of each state, and then of each expression.
    pub fn outputs(&self) -> &[Port] {
        &self.constants.outputs
    }

    pub fn output_index(&self, name: &str) -> Option<usize> {
        self.constants.output_indices.get(name).copied()
    }

    pub fn state_count(&self) -> usize {
        self.problem.evaluator.states
    }

    /// Holds `inputs` from now on, and says whether any has changed.
    pub fn set_inputs(&mut self, inputs: &[f64]) -> bool {
        let mut has_changed = false;
        for (held, input) in self.problem.evaluator.inputs_mut().iter_mut().zip(inputs) {
            has_changed |= std::mem::replace(held, *input).to_bits() != input.to_bits();
        }
        if has_changed {
            self.invalidate();
        }
        has_changed
    }

    /// Gives the states their `initial` values. It fails only if a law is not finite there.
    pub fn start(&mut self, motions: &[f64]) -> Result<(), Failure> {
        for (state, &[initial, nominal]) in self.constants.start.iter().enumerate() {
            (self.accepted[state], self.problem.origin[state]) = (initial, initial);
            self.excursion[state] = nominal;
        }
        self.widths.fill(0.0);
        self.invalidate();
        self.move_to(motions)
    }

    /// Moves the states that start at equilibrium to it, with the mechanism at `motions`.
    pub fn settle(&mut self, motions: &[f64]) -> Result<(), Failure> {
        self.move_to(motions)?;
        if let Some(search) = &mut self.equilibrium {
            self.is_evaluated = false;
            search.settle(&mut self.problem, &mut self.accepted)?;
            let states = self.problem.origin.len();
            self.problem
                .origin
                .copy_from_slice(&self.accepted[..states]);
        }
        self.move_to(motions)
    }

    /// A state that settles together with a mechanism, whose forces read it.
    pub fn acting_state(&self) -> Option<usize> {
        self.equilibrium.as_ref()?.acting
    }

    /// Sets how long a step [`settle`](Self::settle) gives the states whose only feedback is through
    /// the mechanism.
    pub fn set_integral_step(&mut self, seconds: f64) {
        if let Some(search) = &mut self.equilibrium {
            (search.integral_step, self.has_slopes) = (seconds, false);
        }
    }

    /// Keeps that step, if there are such states. Returns the one that is furthest from rest, with
    /// its rate as a multiple of that which counts as rest.
    pub fn advance_integrals(&mut self) -> Option<(usize, f64)> {
        let search = self.equilibrium.as_mut().filter(|it| it.has_integrals())?;
        self.is_evaluated = false;
        Some(search.advance_integrals(&mut self.problem, &self.accepted))
    }

    /// Fails if the rates at the start are not finite, or if an explicit rule is unstable there.
    pub fn check_start(&mut self, h: f64) -> Result<(), Failure> {
        self.evaluate();
        match &mut self.integrator {
            Integrator::Explicit(rule) => rule.start(&mut self.problem, &self.trial, h),
            Integrator::Rosenbrock(_) => self.read_rates(),
        }
    }

    /// Accepts `motions` with no time passing.
    pub fn move_to(&mut self, motions: &[f64]) -> Result<(), Failure> {
        self.try_step(0.0, motions)?;
        self.accept()
    }

    /// Integrates over `h` from the accepted state, while the motions go evenly to `motions`.
    pub fn try_step(&mut self, h: f64, motions: &[f64]) -> Result<(), Failure> {
        let states = self.state_count();
        let is_at_start =
            self.is_evaluated && self.trial_step == 0.0 && self.trial == self.accepted;
        (self.is_evaluated, self.trial_step, self.trials) = (false, h, 0);
        self.undo_trial();
        if h > 0.0 && states > 0 {
            let ends = motions.iter().zip(&self.accepted[states..]);
            for (rate, (end, start)) in self.problem.motion_rates.iter_mut().zip(ends) {
                *rate = (end - start) / h;
            }
            if !is_at_start {
                self.problem.evaluate(&self.accepted);
            }
            let (problem, start, end) = (&mut self.problem, &self.accepted, &mut self.trial);
            match &mut self.integrator {
                Integrator::Rosenbrock(method) => {
                    self.trials = method.step(problem, start, end, h)?
                }
                Integrator::Explicit(rule) => rule.step(problem, start, end, h)?,
            }
            for value in end.iter_mut() {
                *value = if value.abs() < NEGLIGIBLE {
                    0.0
                } else {
                    *value
                };
            }
        } else {
            self.trial.copy_from_slice(&self.accepted);
        }
        for (motion, given) in self.trial[states..].iter_mut().zip(motions) {
            *motion = *given;
        }
        self.evaluate();
        match self.laws.iter().position(|law| !law.is_finite()) {
            None => Ok(()),
            Some(law) => Err(Failure::NonFiniteLaw(
                law,
                self.problem.non_finite_expression(),
            )),
        }
    }

    /// Gives the end of the trial other inputs than those that it was integrated with.
    pub fn set_end_inputs(&mut self, inputs: &[f64]) {
        for (held, input) in self.problem.evaluator.inputs_mut().iter_mut().zip(inputs) {
            *held = *input;
        }
        self.is_evaluated = false;
        self.evaluate();
    }

    /// Keeps the latest trial. It fails if an explicit rule has become unstable.
    pub fn accept(&mut self) -> Result<(), Failure> {
        self.accepted.copy_from_slice(&self.trial);
        self.problem.widen_excursion(&self.trial);
        self.excursion.copy_from_slice(&self.problem.excursion);
        let h = std::mem::take(&mut self.trial_step);
        self.has_slopes = false;
        self.most_trials = self.most_trials.max(self.trials);
        self.evaluate();
        for (accepted, (phase, _)) in self
            .law_phases
            .iter_mut()
            .zip(self.problem.evaluator.law_phases())
        {
            *accepted = phase;
        }
        self.sliding_steps += u64::from(remove_idle_ramps(&mut self.problem.evaluator) && h > 0.0);
        self.widths
            .copy_from_slice(self.problem.evaluator.widths_mut());
        match &mut self.integrator {
            Integrator::Explicit(rule) if h > 0.0 => rule.check(&mut self.problem, &self.trial, h),
            _ => Ok(()),
        }
    }

    /// The value of each of the definitions' laws.
    pub fn laws(&self) -> &[f64] {
        &self.laws
    }

    /// The most that the argument of a sine in a law has moved in the trial, and that law.
    pub fn law_phase_change(&mut self) -> Option<(f64, usize)> {
        self.evaluate();
        let phases = self.problem.evaluator.law_phases().zip(&self.law_phases);
        let changes = phases.map(|((end, law), start)| ((end - start).abs(), law));
        changes.max_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// The change of each law for a change of the motions at the end of the trial. The states
    /// follow as in one implicit step. If no time passes, those that settle at the start follow
    /// their equilibrium.
    pub fn law_slopes(&mut self, motion_changes: &[f64], law_changes: &mut [f64]) {
        self.evaluate();
        let (states, is_static) = (self.state_count(), self.trial_step == 0.0);
        let shift = if is_static {
            STATIC_SHIFT
        } else {
            2.0 / self.trial_step
        };
        let follows = states > 0 && (!is_static || self.equilibrium.is_some());
        if follows && !std::mem::replace(&mut self.has_slopes, true) {
            _ = self.read_rates();
            self.problem.linearise();
            match self.equilibrium.as_ref().filter(|_| is_static) {
                Some(search) => search.factor_for_slopes(&mut self.problem, shift),
                None => _ = self.problem.factor(shift, &[]),
            }
        }
        self.changes.fill(0.0);
        if follows {
            for (scaled, change) in self.changes[states..].iter_mut().zip(motion_changes) {
                *scaled = shift * change;
            }
            self.problem.solve(&mut self.changes);
        }
        let evaluator = &mut self.problem.evaluator;
        let (changes, input_changes) = evaluator.changes_mut();
        changes[..states].copy_from_slice(&self.changes[..states]);
        changes[states..].copy_from_slice(motion_changes);
        input_changes.fill(0.0);
        evaluator.run_rate_changes(&mut []);
        evaluator.run_output_changes();
        for (law, change) in law_changes.iter_mut().enumerate() {
            *change = evaluator.output_change(self.problem.outputs + law);
        }
    }

    /// The value of one of [`outputs`](Self::outputs).
    #[inline]
    pub fn output(&mut self, index: usize) -> f64 {
        self.evaluate();
        self.problem.evaluator.output(index)
    }

    /// Writes each state and its rate, which is zero where a limit holds it.
    pub fn read_states(&mut self, values: &mut [f64], rates: &mut [f64]) {
        _ = self.read_rates();
        let states = self.state_count();
        values[..states].copy_from_slice(&self.trial[..states]);
        rates[..states].copy_from_slice(&self.changes[..states]);
    }

    /// Adds `errors` to the accepted states, as far as their limits allow.
    pub fn correct(&mut self, errors: &[f64]) {
        let states = self.state_count();
        for (value, error) in self.accepted[..states].iter_mut().zip(errors) {
            *value += error;
        }
        self.problem.clamp(&mut self.accepted);
        self.invalidate();
    }

    /// Writes the exact change of the rates for a change of the states, the motions and the inputs.
    /// [`output_change`](Self::output_change) then has that of each output.
    pub fn differentiate(&mut self, [states, motions, inputs]: [&[f64]; 3], rates: &mut [f64]) {
        _ = self.read_rates();
        let (unknown_changes, input_changes) = self.problem.evaluator.changes_mut();
        let changes = unknown_changes.iter_mut().chain(input_changes);
        for (change, given) in changes.zip(states.iter().chain(motions).chain(inputs)) {
            *change = *given;
        }
        self.problem.evaluator.run_rate_changes(rates);
        self.problem.evaluator.run_output_changes();
        self.problem
            .saturated()
            .for_each(|(state, _)| rates[state] = 0.0);
    }

    pub fn output_change(&self, index: usize) -> f64 {
        self.problem.evaluator.output_change(index)
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.numbers(&mut self.accepted);
        state.numbers(&mut self.widths);
        self.equilibrium
            .iter_mut()
            .for_each(|it| it.visit_state(state));
        state.numbers(&mut self.problem.origin);
        state.numbers(&mut self.excursion);
        state.numbers(self.problem.evaluator.inputs_mut());
        if state.is_restoring() {
            // A change of parameters may have moved a limit.
            self.problem.clamp(&mut self.accepted);
            self.invalidate();
        }
        if let Integrator::Explicit(rule) = &mut self.integrator {
            rule.visit_state(state);
        }
    }

    /// What `check` prints.
    pub fn describe(&self) -> Vec<String> {
        let (states, [rates, jacobian]) = (self.state_count(), self.problem.evaluator.operations());
        let expressions = self.outputs().len() - states;
        let mut lines = vec![format!("{states} states, {expressions} expressions")];
        if states > 0 {
            lines.push(format!(
                "integrator {}: {rates} operations for the rates and {jacobian} for the Jacobian, \
                 whose factors have {} entries",
                self.constants.settings.method(),
                self.problem.lu.entries()
            ));
        }
        lines
    }

    /// The counters that are not zero. `substeps` is the name for the most trials in a step.
    pub fn counters(&self, substeps: &'static str) -> Vec<(&'static str, u64)> {
        let most = if self.most_trials > 1 {
            self.most_trials
        } else {
            0
        };
        let mut counters = vec![
            (substeps, most.into()),
            ("sliding_steps", self.sliding_steps),
        ];
        counters.retain(|counter| counter.1 > 0);
        counters
    }

    pub fn explain(&self, failure: Failure) -> String {
        failure.explain(self.outputs(), self.constants.settings.method())
    }

    /// Leaves the rates at the trial in `changes`.
    fn read_rates(&mut self) -> Result<(), Failure> {
        self.evaluate();
        let rates = &mut self.changes[..self.trial.len()];
        self.problem.read_limited_rates(&self.trial, rates)
    }

    /// Takes back what a trial's sub-steps changed in the problem.
    fn undo_trial(&mut self) {
        self.problem
            .evaluator
            .widths_mut()
            .copy_from_slice(&self.widths);
        self.problem.excursion.copy_from_slice(&self.excursion);
    }

    /// To be called when the accepted state or the inputs have jumped. It drops the trial.
    fn invalidate(&mut self) {
        self.trial.copy_from_slice(&self.accepted);
        self.undo_trial();
        (self.is_evaluated, self.trial_step) = (false, 0.0);
    }

    #[inline]
    fn evaluate(&mut self) {
        if std::mem::replace(&mut self.is_evaluated, true) {
            return;
        }
        self.has_slopes = false;
        self.problem.evaluate(&self.trial);
        self.problem.evaluator.run_outputs();
        for (index, law) in (self.problem.outputs..).zip(&mut self.laws) {
            *law = self.problem.evaluator.output(index);
        }
    }
}
