//! Delayed measurements, by stochastic cloning.
//!
//! Predicted readings are kept for every step. Their errors are kept for a few steps only, as
//! cloned states of the filter, and are interpolated between those. A late sample then corrects the
//! present state through its correlation with the clones.

use std::ops::Range;

use super::filter::Filter;
use hardloop_core::signal::StateVisitor;

/// The clones that span a delay are this many intervals apart at most.
const MAX_INTERVALS: usize = 6;

pub struct DelayedState {
    /// The readings, from the present to the time of a sample.
    readings: Vec<f64>,
    /// How many of them have been made since the start.
    filled: usize,
    /// The clones' states, as a ring.
    clones: Range<usize>,
    /// The steps from one clone to the next.
    spacing: usize,
    /// The steps since the start.
    steps: usize,
}

impl DelayedState {
    /// For samples that are `age` steps old and come `every` so many steps. Its clones are the
    /// states from `first` on.
    pub fn new(age: usize, every: usize, first: usize) -> Self {
        let spacing = age.div_ceil(age.div_ceil(every).min(MAX_INTERVALS));
        Self {
            readings: vec![0.0; age + 1],
            filled: 0,
            clones: first..first + age.div_ceil(spacing) + 1,
            spacing,
            steps: 0,
        }
    }

    pub fn clones(&self) -> usize {
        self.clones.len()
    }

    /// Forgets all but the present.
    pub fn start(&mut self, channel: usize, filter: &mut Filter) {
        (self.readings[0], self.filled, self.steps) = (filter.predicted[channel], 1, 0);
        filter.clone_state(channel, self.clones.start);
    }

    /// Notes the model's reading after a step.
    pub fn push(&mut self, channel: usize, filter: &mut Filter) {
        self.readings.rotate_right(1);
        self.readings[0] = filter.predicted[channel];
        self.filled = self.readings.len().min(self.filled + 1);
        self.steps = (self.steps + 1) % (self.spacing * self.clones());
        if self.steps.is_multiple_of(self.spacing) {
            filter.clone_state(channel, self.clone_state(0));
        }
    }

    /// The predicted reading at the time of a sample. It also points the channel's gradient at that
    /// time. There is none for a sample from before initialisation.
    pub fn delayed_reading(&self, channel: usize, filter: &mut Filter) -> Option<f64> {
        let age = self.readings.len() - 1;
        (self.filled > age).then(|| {
            filter.measure_clones(channel, self.neighbours(age));
            self.readings[age]
        })
    }

    /// Moves the readings along with the correction that `filter` is about to make.
    pub fn apply_correction(&mut self, channel: usize, filter: &Filter) {
        let present = filter.change_of(channel);
        for age in 0..self.filled {
            for (clone_state, weight) in self.neighbours(age) {
                self.readings[age] +=
                    weight * clone_state.map_or(present, |at| filter.error_of(at));
            }
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.numbers(&mut self.readings);
        state.count(&mut self.filled);
        state.count(&mut self.steps);
    }

    /// The state of the clone that has `newer` others after it.
    fn clone_state(&self, newer: usize) -> usize {
        let count = self.clones();
        self.clones.start + (self.steps / self.spacing + count - newer % count) % count
    }

    /// The clones on both sides of an age, and their weights. `None` is the present.
    fn neighbours(&self, age: usize) -> [(Option<usize>, f64); 2] {
        let newest = self.steps % self.spacing;
        let (newer, older, share) = match age.checked_sub(newest) {
            None => (None, 0, age as f64 / newest as f64),
            Some(beyond) => {
                let newer = beyond / self.spacing;
                let share = (beyond % self.spacing) as f64 / self.spacing as f64;
                (Some(self.clone_state(newer)), newer + 1, share)
            }
        };
        [(newer, 1.0 - share), (Some(self.clone_state(older)), share)]
    }
}
