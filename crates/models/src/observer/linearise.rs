//! The model's Jacobians by finite differences, a few columns in each step.
//!
//! A second copy of the model is frozen at one state and nudged from there, so all columns
//! belong to that state, and every step of the observer costs about the same.

use std::sync::Arc;

use super::{
    layout::Layout,
    linear::{Discretiser, Linear},
    model::AugmentedModel,
    probe::{Point, Probe},
    settings::Settings,
};
use hardloop_core::signal::{Fault, StateVisitor};

/// How long a linearisation is kept in place of those in which an unknown height has lost its effect.
const LONGEST_HOLD_MS: u32 = 1000;

pub struct Lineariser {
    layout: Arc<Layout>,
    /// The latest whole linearisation.
    pub current: Linear,
    pub probe: Probe,
    draft: Linear,
    discretiser: Discretiser,
    /// The states whose columns take an evaluation of the model.
    columns: Vec<usize>,
    centre: Point,
    nudged: Point,
    /// The next of the centre, each column, and the discretisation.
    task: usize,
    /// How many drafts in a row have been set aside, and how many may be.
    held: u64,
    most_held: u64,
}

impl Lineariser {
    pub fn new(probe: AugmentedModel, layout: Arc<Layout>, settings: &Settings) -> Self {
        let own = layout.model_states();
        let acts_on_model =
            |&state: &usize| state < own || layout.extras[state - own].input.is_some();
        let linear = Linear::new(&layout);
        Self {
            current: linear.clone(),
            draft: linear,
            probe: Probe::new(probe, &layout),
            discretiser: Discretiser::new(&layout, settings.method),
            columns: (0..layout.states.len()).filter(acts_on_model).collect(),
            centre: Point::new(&layout),
            nudged: Point::new(&layout),
            task: 0,
            held: 0,
            most_held: settings.steps(LONGEST_HOLD_MS) / settings.linearise_every as u64,
            layout,
        }
    }

    /// How many tasks one linearisation takes.
    pub fn tasks(&self) -> usize {
        self.columns.len() + 2
    }

    /// The model where it was last frozen.
    pub fn centre(&self) -> &Point {
        &self.centre
    }

    /// Drops the linearisation in hand. The next begins at the model's state then, and counts
    /// whatever it finds.
    pub fn abandon(&mut self) {
        (self.task, self.held) = (0, self.most_held);
    }

    /// Does up to `tasks` tasks, and returns whether that finished a linearisation.
    pub fn advance(&mut self, model: &mut AugmentedModel, tasks: usize) -> Result<bool, Fault> {
        for _ in 0..tasks {
            let task = self.task;
            self.task = (task + 1) % self.tasks();
            if task == 0 {
                self.probe.freeze(model);
                self.probe.settle()?;
                self.probe.nudge(0, 0.0)?.read(&mut self.centre);
            } else if self.task > 0 {
                self.difference(self.columns[task - 1])?;
            } else {
                self.finish()?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.current.visit_state(state);
        self.draft.visit_state(state);
        self.probe.visit_state(state);
        self.centre.visit_state(state);
        state.count(&mut self.task);
        state.word(&mut self.held);
    }

    fn difference(&mut self, column: usize) -> Result<(), Fault> {
        let nudge = self.probe.nudge_for(column, &self.layout);
        self.probe.nudge(column, nudge)?.read(&mut self.nudged);
        let per_nudge = nudge.recip();
        for (slopes, nudged, centre) in [
            (
                &mut self.draft.rates,
                &self.nudged.rates,
                &self.centre.rates,
            ),
            (
                &mut self.draft.readings,
                &self.nudged.readings,
                &self.centre.readings,
            ),
        ] {
            for (row, (nudged, centre)) in nudged.iter().zip(centre).enumerate() {
                slopes[(row, column)] = (nudged - centre) * per_nudge;
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<(), Fault> {
        // A tyre in the air does not feel the road. A filter that knew only this could never raise
        // its estimate of the road to meet the wheel, so the last linearisation on the ground stays.
        let own = self.layout.model_states();
        let acts = |linear: &Linear, column| (0..own).any(|row| linear.rates[(row, column)] != 0.0);
        let is_lost = |column: usize| {
            self.layout.states[column].unit == "m"
                && acts(&self.current, column)
                && !acts(&self.draft, column)
        };
        if self.held < self.most_held && (own..self.layout.states.len()).any(is_lost) {
            self.held += 1;
            return Ok(());
        }
        self.held = 0;
        self.discretiser.complete(&mut self.draft, &self.layout)?;
        std::mem::swap(&mut self.current, &mut self.draft);
        Ok(())
    }
}
