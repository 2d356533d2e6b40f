//! One measurement channel: new samples, their delay, and the detection of outliers and failures.

use super::{
    delayed_state::DelayedState,
    filter::{Filter, Innovation, Sample},
    innovations::Innovations,
    layout::StateLayout,
    settings::Settings,
};
use hardloop_core::signal::StateVisitor;

/// Beyond this many gate widths, a sample's weight falls as its distance grows.
const GROSS_OUTLIER_GATES: f64 = 10.0;
/// A channel has failed once most of its samples, and this many, lay outside the gate for this long.
const MIN_OUTLIERS: u64 = 5;
const DISAGREEMENT_MS: u32 = 500;
/// After a disagreement this long the filter may be at fault, and restarts. The time doubles with
/// each restart, so a sensor that is really wrong causes fewer and fewer.
const RESTART_TIMEOUT_MS: u32 = 2000;
/// Agreement for this long undoes that doubling.
const BACKOFF_RESET_MS: u32 = 30_000;
/// A change this many times the previous change plus the noise is a jump. A wheel-speed sensor cuts
/// out at low speed, so its drop to zero must be greater to count.
const JUMP_RATIO: f64 = 6.0;
const DROP_TO_ZERO_RATIO: f64 = 20.0;

/// What the rig says of a channel. Times are in steps.
#[derive(Clone, Debug)]
pub struct ChannelSettings {
    /// `SENSOR.CHANNEL`.
    pub name: String,
    pub variance: f64,
    pub range: (f64, f64),
    pub wrap: Option<f64>,
    pub delay: usize,
    pub every: usize,
    /// In standard deviations of the innovation.
    pub gate: f64,
    pub timeout: u64,
    /// This many equal samples mean that it is stuck. 0 never does.
    pub stuck_after: u64,
    /// Whether it reads exactly 0 at rest.
    pub rests_at_zero: bool,
    /// The input that holds the reading.
    pub input: usize,
    /// The input that changes with each new sample. Without one, every step brings a sample.
    pub count: Option<usize>,
    /// The input that is 0 while samples mean nothing.
    pub available: usize,
}

pub struct Channel {
    pub rules: ChannelSettings,
    /// The steps since the latest sample, usable or not.
    pub sample_age: u64,
    /// Whether the latest sample was not finite, saturated, or outside the gate.
    pub is_outlier: bool,
    /// The number of outliers.
    pub outliers: u64,
    pub innovations: Innovations,
    reading: f64,
    /// The two readings before that one.
    earlier: [f64; 2],
    count: f64,
    repeats: u64,
    /// Whether it fell to zero faster than anything comes to rest, and is still there.
    has_dropped_to_zero: bool,
    /// Whether the latest sample is an outlier, and the one before was not.
    is_spike: bool,
    /// Counts steps up while samples are outliers, and down while they are not.
    debounce: u64,
    /// The outliers and the steps since `debounce` was last zero.
    outlier_run: u64,
    disagreement: u64,
    agreement: u64,
    /// How many restarts it has caused without agreeing in between.
    restarts_caused: u64,
    /// The steps of [`DISAGREEMENT_MS`], [`RESTART_TIMEOUT_MS`] and [`BACKOFF_RESET_MS`].
    limit_steps: [u64; 3],
    /// Where samples are more than a step late.
    pub delayed: Option<DelayedState>,
}

impl Channel {
    /// Adds to `layout` the states that late samples need.
    pub fn new(rules: ChannelSettings, settings: &Settings, layout: &mut StateLayout) -> Self {
        let limit_steps = [DISAGREEMENT_MS, RESTART_TIMEOUT_MS, BACKOFF_RESET_MS]
            .map(|time| settings.steps(time));
        let delayed = (rules.delay > 1)
            .then(|| DelayedState::new(rules.delay - 1, rules.every, layout.states.len()));
        layout.add_clones(delayed.as_ref().map_or(0, DelayedState::clones));
        Self {
            rules,
            sample_age: u64::MAX,
            is_outlier: false,
            outliers: 0,
            innovations: Innovations::new(settings),
            reading: f64::NAN,
            earlier: [f64::NAN; 2],
            count: 0.0,
            repeats: 0,
            has_dropped_to_zero: false,
            is_spike: false,
            debounce: 0,
            outlier_run: 0,
            disagreement: 0,
            agreement: 0,
            restarts_caused: 0,
            limit_steps,
            delayed,
        }
    }

    /// Forgets every sample.
    pub fn reset(&mut self) {
        (self.sample_age, self.count) = (u64::MAX, 0.0);
        (self.reading, self.earlier) = (f64::NAN, [f64::NAN; 2]);
        (self.is_outlier, self.is_spike, self.has_dropped_to_zero) = (false, false, false);
        (
            self.outliers,
            self.repeats,
            self.agreement,
            self.restarts_caused,
        ) = (0, 0, 0, 0);
        self.innovations.reset();
        self.clear_debounce();
    }

    /// Looks for a new sample among a step's inputs.
    pub fn receive(&mut self, inputs: &[f64]) {
        self.sample_age = self.sample_age.saturating_add(1);
        self.innovations.tick();
        self.update_debounce();
        self.agreement = if self.is_disagreeing() {
            0
        } else {
            self.agreement + 1
        };
        if self.agreement == self.limit_steps[2] {
            self.restarts_caused = 0;
        }
        let is_new = self
            .rules
            .count
            .is_none_or(|input| std::mem::replace(&mut self.count, inputs[input]) != inputs[input]);
        if !is_new || inputs[self.rules.available] == 0.0 {
            return;
        }
        let reading = inputs[self.rules.input];
        self.earlier = [self.reading, self.earlier[0]];
        (self.sample_age, self.reading) = (0, reading);
        self.has_dropped_to_zero = self.rules.rests_at_zero
            && self.rules.stuck_after > 0
            && reading == 0.0
            && (self.has_dropped_to_zero || self.has_jumped(DROP_TO_ZERO_RATIO));
        let is_at_rest = self.rules.rests_at_zero && reading == 0.0;
        let is_repeat = reading == self.earlier[0] && !is_at_rest;
        self.repeats = if is_repeat { self.repeats + 1 } else { 0 };
        if !self.is_in_range() {
            self.note_outlier(true);
        }
    }

    pub fn is_silent(&self) -> bool {
        self.sample_age > self.rules.timeout
    }

    pub fn is_stuck(&self) -> bool {
        self.has_dropped_to_zero || (1..=self.repeats + 1).contains(&self.rules.stuck_after)
    }

    pub fn is_disagreeing(&self) -> bool {
        self.outlier_run >= MIN_OUTLIERS && self.disagreement >= self.limit_steps[0]
    }

    pub fn has_failed(&self) -> bool {
        self.is_silent() || self.is_stuck() || self.is_disagreeing()
    }

    /// Whether it gives readings that could be true.
    pub fn is_alive(&self) -> bool {
        !self.is_silent() && !self.is_stuck() && self.is_in_range()
    }

    /// Whether it has disagreed for so long that the observer may be the one at fault.
    pub fn needs_restart(&self) -> bool {
        self.is_alive()
            && self.is_disagreeing()
            && self.disagreement >> self.restarts_caused.min(32) >= self.limit_steps[1]
    }

    /// How many restarts it has caused, if it is about to cause another and began to disagree
    /// within `settled` steps of a start that was `age` steps ago.
    pub fn rejects_initial_state(&self, age: u64, settled: u64) -> Option<u64> {
        (self.needs_restart() && age < self.disagreement + settled).then_some(self.restarts_caused)
    }

    /// Notes that the observer starts again. A channel that alone disagreed stays failed until it agrees.
    pub fn note_restart(&mut self) {
        self.innovations.restart();
        if self.needs_restart() {
            (self.restarts_caused, self.disagreement) =
                (self.restarts_caused + 1, self.limit_steps[0]);
        } else {
            self.clear_debounce();
        }
    }

    /// The latest sample, for initialisation. No prediction can gate it yet, so after a jump the
    /// previous sample is used.
    pub fn sample(&self, predicted: f64, step: f64) -> Option<Sample> {
        let (reading, steps) = match self.has_jumped(JUMP_RATIO) {
            true => (self.earlier[0], self.rules.delay + self.rules.every),
            false => (self.reading, self.rules.delay),
        };
        self.is_alive().then(|| Sample {
            residual: self.wrapped(reading - predicted),
            variance: self.rules.variance,
            gate: self.is_disagreeing().then_some(self.rules.gate),
            age: (self.sample_age as f64 + steps as f64) * step,
        })
    }

    /// Gives the filter this step's sample, if it is usable. Returns whether it did.
    pub fn update(&mut self, index: usize, filter: &mut Filter) -> bool {
        // A channel that may be stuck is left out until that is known.
        let is_suspect = self.rules.stuck_after > 0 && self.repeats >= 2;
        if self.sample_age > 0 || is_suspect || !self.is_alive() {
            return false;
        }
        let predicted = match &self.delayed {
            Some(delayed) => delayed.delayed_reading(index, filter),
            None => Some(filter.predicted[index]),
        };
        let Some(residual) = predicted.map(|predicted| self.wrapped(self.reading - predicted))
        else {
            return false;
        };
        let innovation = filter.innovation(index, residual, self.rules.variance);
        let normalised = innovation.value / innovation.variance().sqrt();
        let gates = normalised.abs() / self.rules.gate;
        self.innovations.note(normalised, gates <= 1.0);
        self.note_outlier(gates > 1.0);
        // One outlier is a spike. A run of them is more likely something that the model did not
        // expect, so they count, each as if it lay on the gate.
        if self.is_spike || self.is_disagreeing() {
            return false;
        }
        let widening = gates.max(1.0) * (gates / GROSS_OUTLIER_GATES).max(1.0);
        let noise_variance = innovation.noise_variance + (widening - 1.0) * innovation.variance();
        if noise_variance.is_finite() {
            filter.update(
                index,
                Innovation {
                    noise_variance,
                    ..innovation
                },
            );
        }
        true
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        for word in [
            &mut self.sample_age,
            &mut self.outliers,
            &mut self.repeats,
            &mut self.debounce,
            &mut self.outlier_run,
            &mut self.disagreement,
            &mut self.agreement,
            &mut self.restarts_caused,
        ] {
            state.word(word);
        }
        for number in [&mut self.reading, &mut self.count] {
            state.number(number);
        }
        state.numbers(&mut self.earlier);
        self.innovations.visit_state(state);
        for flag in [
            &mut self.is_outlier,
            &mut self.is_spike,
            &mut self.has_dropped_to_zero,
        ] {
            state.flag(flag);
        }
        self.delayed
            .iter_mut()
            .for_each(|delayed| delayed.visit_state(state));
    }

    /// A NaN is not, and a reading at the end of the range could stand for anything beyond it.
    fn is_in_range(&self) -> bool {
        self.reading > self.rules.range.0 && self.reading < self.rules.range.1
    }

    fn has_jumped(&self, times: f64) -> bool {
        let [last, before] = self.earlier;
        let usual = self.wrapped(last - before).abs() + (2.0 * self.rules.variance).sqrt();
        self.wrapped(self.reading - last).abs() > times * usual
    }

    fn note_outlier(&mut self, is_outlier: bool) {
        self.is_spike = is_outlier && !self.is_outlier;
        self.is_outlier = is_outlier;
        self.outliers += u64::from(is_outlier);
        self.outlier_run += u64::from(is_outlier);
    }

    /// An error that swings passes through the gate now and then, which must not clear it.
    fn update_debounce(&mut self) {
        self.debounce = match self.is_outlier {
            true => (self.debounce + 1).min(self.limit_steps[0].div_ceil(2)),
            false => self.debounce.saturating_sub(1),
        };
        self.disagreement += 1;
        if self.debounce == 0 {
            self.clear_debounce();
        }
    }

    fn clear_debounce(&mut self) {
        (self.debounce, self.outlier_run, self.disagreement) = (0, 0, 0);
    }

    fn wrapped(&self, difference: f64) -> f64 {
        self.rules.wrap.map_or(difference, |period| {
            difference - period * (difference / period).round()
        })
    }
}
