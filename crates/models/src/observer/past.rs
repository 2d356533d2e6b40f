//! What the model read some steps ago, for a sensor whose samples are that late.
//!
//! The readings are kept for every step, but their errors only for a few, as states of the filter
//! called anchors. Errors change slowly, so between anchors they are interpolated. A late sample
//! then corrects the present by as much as the present depends on what it measured.

use std::ops::Range;

use super::filter::Filter;
use hardloop_core::signal::StateVisitor;

/// The anchors that span a delay are this many intervals apart at most.
const MAX_INTERVALS: usize = 6;

pub struct Past {
    /// The readings, from the present to the time of a sample.
    readings: Vec<f64>,
    /// How many of them have been made since the start.
    known: usize,
    /// The anchors' states, as a ring.
    anchors: Range<usize>,
    /// The steps from one anchor to the next.
    spacing: usize,
    /// The steps since the start.
    steps: usize,
}

impl Past {
    /// For samples that are `age` steps old and come `every` so many steps. Its anchors are the
    /// states from `first` on.
    pub fn new(age: usize, every: usize, first: usize) -> Self {
        let spacing = age.div_ceil(age.div_ceil(every).min(MAX_INTERVALS));
        Self {
            readings: vec![0.0; age + 1],
            known: 0,
            anchors: first..first + age.div_ceil(spacing) + 1,
            spacing,
            steps: 0,
        }
    }

    pub fn anchors(&self) -> usize {
        self.anchors.len()
    }

    /// Forgets all but the present.
    pub fn start(&mut self, channel: usize, filter: &mut Filter) {
        (self.readings[0], self.known, self.steps) = (filter.predicted[channel], 1, 0);
        filter.anchor(channel, self.anchors.start);
    }

    /// Notes the model's reading after a step.
    pub fn remember(&mut self, channel: usize, filter: &mut Filter) {
        self.readings.rotate_right(1);
        self.readings[0] = filter.predicted[channel];
        self.known = self.readings.len().min(self.known + 1);
        self.steps = (self.steps + 1) % (self.spacing * self.anchors());
        if self.steps.is_multiple_of(self.spacing) {
            filter.anchor(channel, self.anchor(0));
        }
    }

    /// The reading at the time of a sample, to which it turns the channel. There is none for a
    /// sample from before the start.
    pub fn recall(&self, channel: usize, filter: &mut Filter) -> Option<f64> {
        let age = self.readings.len() - 1;
        (self.known > age).then(|| {
            filter.look_back(channel, self.neighbours(age));
            self.readings[age]
        })
    }

    /// Moves the readings along with the correction that `filter` is about to make.
    pub fn follow(&mut self, channel: usize, filter: &Filter) {
        let present = filter.change_of(channel);
        for age in 0..self.known {
            for (anchor, weight) in self.neighbours(age) {
                self.readings[age] += weight * anchor.map_or(present, |at| filter.error_of(at));
            }
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.numbers(&mut self.readings);
        state.count(&mut self.known);
        state.count(&mut self.steps);
    }

    /// The state of the anchor that has `newer` others after it.
    fn anchor(&self, newer: usize) -> usize {
        let count = self.anchors();
        self.anchors.start + (self.steps / self.spacing + count - newer % count) % count
    }

    /// The anchors on both sides of an age, and their weights. `None` is the present.
    fn neighbours(&self, age: usize) -> [(Option<usize>, f64); 2] {
        let newest = self.steps % self.spacing;
        let (newer, older, share) = match age.checked_sub(newest) {
            None => (None, 0, age as f64 / newest as f64),
            Some(beyond) => {
                let newer = beyond / self.spacing;
                let share = (beyond % self.spacing) as f64 / self.spacing as f64;
                (Some(self.anchor(newer)), newer + 1, share)
            }
        };
        [(newer, 1.0 - share), (Some(self.anchor(older)), share)]
    }
}
