//! The model's Jacobians, exact or by finite differences, a few columns in each step.
//!
//! A second copy of the model is held at one operating point and perturbed from there, so all
//! columns belong to that point, and every step of the observer costs about the same.

use std::sync::Arc;

use super::{
    instrument::Instrument,
    layout::StateLayout,
    linear_model::{Discretiser, LinearModel},
    matrix::Matrix,
    model::AugmentedModel,
    settings::Settings,
    trial_model::{Evaluation, TrialModel},
};
use hardloop_core::signal::{Fault, StateVisitor};

/// How long a linearisation is kept in place of those in which an unknown height has lost its effect.
const MAX_HOLD_MS: u32 = 1000;
/// The steps over which [`Lineariser::excursions`] follows the model.
const EXCURSION_STEPS: usize = 16;

pub struct Lineariser {
    layout: Arc<StateLayout>,
    /// The latest whole linearisation.
    pub current: LinearModel,
    pub trial: TrialModel,
    pub instrument: Instrument,
    /// How much the effect of each of `unknowns` on a step differs from the linearisation before.
    pub effect_changes: Matrix,
    pub unknowns: Vec<usize>,
    in_progress: LinearModel,
    discretiser: Discretiser,
    /// The states whose columns take an evaluation of the model.
    columns: Vec<usize>,
    is_exact: bool,
    centre: Evaluation,
    perturbed: Evaluation,
    at_instrument: Evaluation,
    /// The states, their change in a step, and the change in the next.
    trajectory: [Vec<f64>; 3],
    /// The next of the centre, each column, and the discretisation.
    task: usize,
    /// How many linearisations in a row have been rejected, and how many may be.
    held: u64,
    max_held: u64,
}

impl Lineariser {
    pub fn new(trial: AugmentedModel, layout: Arc<StateLayout>, settings: &Settings) -> Self {
        let own = layout.model_states();
        let acts_on_model =
            |&state: &usize| state < own || layout.augmented[state - own].input.is_some();
        let linear = LinearModel::new(&layout);
        let (states, unknowns) = (layout.states.len(), layout.unknowns_of_equations());
        Self {
            effect_changes: Matrix::zeros(unknowns.len(), states),
            unknowns,
            trajectory: std::array::from_fn(|_| vec![0.0; states]),
            current: linear.clone(),
            in_progress: linear,
            is_exact: trial.dynamics().has_exact_derivatives(),
            trial: TrialModel::new(trial, &layout),
            discretiser: Discretiser::new(&layout, settings.method),
            columns: (0..layout.states.len()).filter(acts_on_model).collect(),
            centre: Evaluation::new(&layout),
            perturbed: Evaluation::new(&layout),
            at_instrument: Evaluation::new(&layout),
            instrument: Instrument::new(&layout),
            task: 0,
            held: 0,
            max_held: settings.steps(MAX_HOLD_MS) / settings.linearise_every as u64,
            layout,
        }
    }

    /// How many tasks one linearisation takes.
    pub fn tasks(&self) -> usize {
        self.columns.len() + 2
    }

    /// The model at the operating point.
    pub fn centre(&self) -> &Evaluation {
        &self.centre
    }

    /// Just after a linearisation, raises each of `largest` to the farthest that the linear model
    /// takes that state in a few steps, counted from `start` before the operating point.
    pub fn excursions(&mut self, start: &[f64], largest: &mut [f64]) {
        let Some(mut response) = self.discretiser.mean_response() else {
            return;
        };
        let [position, change, next] = &mut self.trajectory;
        position.copy_from_slice(start);
        for (change, rate) in change.iter_mut().zip(&self.centre.rates) {
            *change = self.layout.step * rate;
        }
        for _ in 0..EXCURSION_STEPS {
            next.fill(0.0);
            for (cause, change) in change.iter().enumerate() {
                for (sum, effect) in next.iter_mut().zip(response.row(cause)) {
                    *sum += effect * change;
                }
            }
            change.copy_from_slice(next);
            response = &self.current.transition;
            for ((position, change), largest) in position.iter_mut().zip(&*next).zip(&mut *largest)
            {
                *position += change;
                *largest = position.abs().max(*largest);
            }
        }
    }

    /// Discards the linearisation in progress. The next one is accepted whatever it finds.
    pub fn discard_in_progress(&mut self) {
        (self.task, self.held) = (0, self.max_held);
        self.instrument.reset();
    }

    /// Does up to `tasks` tasks, and returns whether that finished a linearisation.
    pub fn advance(&mut self, model: &mut AugmentedModel, tasks: usize) -> Result<bool, Fault> {
        for _ in 0..tasks {
            let task = self.task;
            self.task = (task + 1) % self.tasks();
            if task == 0 {
                self.trial.set_operating_point(model);
                self.trial.set_instrument(&self.instrument, &self.layout)?;
                self.trial.project_operating_point()?;
                self.trial.perturb(0, 0.0)?.read(&mut self.centre);
            } else if self.task > 0 {
                let column = self.columns[task - 1];
                if !(self.is_exact && self.differentiate(column)?) {
                    self.difference(column)?;
                }
            } else {
                self.finish()?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.current.visit_state(state);
        self.in_progress.visit_state(state);
        self.trial.visit_state(state);
        self.instrument.visit_state(state);
        self.centre.visit_state(state);
        state.numbers(self.effect_changes.numbers_mut());
        state.count(&mut self.task);
        state.word(&mut self.held);
    }

    /// Returns false if a slope is not finite.
    fn differentiate(&mut self, column: usize) -> Result<bool, Fault> {
        let mut differentiate =
            |trial: &mut TrialModel| trial.differentiate(column, &mut self.perturbed);
        let is_finite = match self.layout.parameters.contains(&column) {
            true => self.trial.at_instrument(differentiate)?,
            false => differentiate(&mut self.trial)?,
        };
        for (matrix, slopes) in [
            (&mut self.in_progress.rates, &self.perturbed.rates),
            (&mut self.in_progress.readings, &self.perturbed.readings),
        ] {
            for (row, slope) in slopes.iter().enumerate() {
                matrix[(row, column)] = *slope;
            }
        }
        Ok(is_finite)
    }

    fn difference(&mut self, column: usize) -> Result<(), Fault> {
        let value = self.centre.values[column];
        let perturbation = self.trial.perturbation_for(column, value, &self.layout);
        let centre = if self.layout.parameters.contains(&column) {
            self.trial.at_instrument(|trial| {
                trial.perturb(0, 0.0)?.read(&mut self.at_instrument);
                trial
                    .perturb(column, perturbation)?
                    .read(&mut self.perturbed);
                Ok::<_, Fault>(())
            })?;
            &self.at_instrument
        } else {
            self.trial
                .perturb(column, perturbation)?
                .read(&mut self.perturbed);
            &self.centre
        };
        let per_perturbation = perturbation.recip();
        for (slopes, perturbed, centre) in [
            (
                &mut self.in_progress.rates,
                &self.perturbed.rates,
                &centre.rates,
            ),
            (
                &mut self.in_progress.readings,
                &self.perturbed.readings,
                &centre.readings,
            ),
        ] {
            for (row, (perturbed, centre)) in perturbed.iter().zip(centre).enumerate() {
                slopes[(row, column)] = (perturbed - centre) * per_perturbation;
            }
        }
        // The rate of a state that is held at a limit jumps as it leaves, which is no slope.
        if self.layout.is_at_limit(column, &self.centre.values) && self.centre.rates[column] == 0.0
        {
            self.in_progress.rates[(column, column)] = 0.0;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<(), Fault> {
        // A tyre in the air does not feel the road. A filter that knew only this could never raise
        // its estimate of the road to meet the wheel, so the last linearisation on the ground stays.
        let own = self.layout.model_states();
        let acts =
            |linear: &LinearModel, column| (0..own).any(|row| linear.rates[(row, column)] != 0.0);
        let has_diverged = |column: usize| {
            self.layout.states[column].unit == "m"
                && !self.is_exact
                && !self.layout.parameters.contains(&column)
                && acts(&self.current, column)
                && !acts(&self.in_progress, column)
        };
        if self.held < self.max_held && (own..self.layout.states.len()).any(has_diverged) {
            self.held += 1;
            return Ok(());
        }
        self.held = 0;
        self.discretiser
            .complete(&mut self.in_progress, &self.layout)?;
        for (row, &unknown) in self.unknowns.iter().enumerate() {
            let [new, old] =
                [&self.in_progress, &self.current].map(|it| it.transition.row(unknown));
            for ((change, new), old) in self
                .effect_changes
                .row_mut(row)
                .iter_mut()
                .zip(new)
                .zip(old)
            {
                *change = new - old;
            }
        }
        std::mem::swap(&mut self.current, &mut self.in_progress);
        Ok(())
    }
}
