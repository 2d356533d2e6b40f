//! The consistency tests that decide `valid`, and the restarts that follow a failure.

use super::{
    channel::Channel, filter::Filter, layout::StateLayout, priors::Priors, settings::Settings,
};
use hardloop_core::signal::{Consistency, RestartCause, StateVisitor};

/// The unknowns and the model's state are tested this often.
const TEST_EVERY_MS: u32 = 20;
/// A filter that has been inconsistent for this long starts again.
const RESTART_AFTER_MS: u32 = 500;
/// It is valid again once it has been consistent for this long.
const RECOVERY_MS: u32 = 1000;
/// A filter that is valid for less than this between two restarts was declared valid too soon, so
/// its recovery time doubles, up to this many times.
const MIN_VALID_MS: u32 = 30_000;
const MAX_DOUBLINGS: u64 = 3;
/// A start where the model does not hold would be wrong too, so it is put off for up to this long.
const MAX_DEFERRAL_MS: u32 = 10_000;

/// Why a filter is not valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InvalidCause {
    ModelFailed,
    Implausible,
    /// The rig's `valid_while` was false.
    Untrusted,
    /// Those of this channel are too large.
    Innovations(usize),
    /// This augmented state sits at an end of its range.
    AtBound(usize),
    /// This one is far outside its prior.
    FarFromPrior(usize),
}

/// The constants above, in steps.
struct Times {
    test_every: u64,
    restart_after: u64,
    recovery: u64,
    min_valid: u64,
    max_deferral: u64,
}

pub struct Validity {
    priors: Priors,
    times: Times,
    /// Counts steps up while a test fails, and down while none does.
    inconsistent: u64,
    /// The consistent steps that must pass before it is valid.
    recovery_left: u64,
    /// The steps for which it has been valid since its last restart.
    valid_for: u64,
    /// One more than the times in a row that this was short.
    early_restarts: u64,
    /// The steps for which `valid_while` has been false since it was last valid, and whether a
    /// test failed in them.
    untrusted: u64,
    is_restart_due: bool,
    steps: u64,
    steps_not_valid: u64,
    step: f64,
    /// Each cause in words, and the restarts that it has caused.
    causes: Vec<(InvalidCause, String, u64)>,
}

impl Validity {
    pub fn new(layout: &StateLayout, channels: &[Channel], settings: &Settings) -> Self {
        let mut causes = vec![
            (InvalidCause::ModelFailed, "its model failed".to_owned()),
            (
                InvalidCause::Implausible,
                "its model had a negative mass or an impossible tyre slip".to_owned(),
            ),
            (
                InvalidCause::Untrusted,
                "`valid_while` was false".to_owned(),
            ),
        ];
        for (index, channel) in channels.iter().enumerate() {
            let words = format!("`{}` disagreed with it", channel.rules.name);
            causes.push((InvalidCause::Innovations(index), words));
        }
        for (index, state) in layout.states[layout.model_states()..].iter().enumerate() {
            let name = &state.name;
            causes.extend([
                (
                    InvalidCause::AtBound(index),
                    format!("`{name}` sat at an end of its range"),
                ),
                (
                    InvalidCause::FarFromPrior(index),
                    format!("`{name}` was far outside its prior"),
                ),
            ]);
        }
        let times = Times {
            test_every: settings.steps(TEST_EVERY_MS),
            restart_after: settings.steps(RESTART_AFTER_MS),
            recovery: settings.steps(RECOVERY_MS),
            min_valid: settings.steps(MIN_VALID_MS),
            max_deferral: settings.steps(MAX_DEFERRAL_MS),
        };
        Self {
            priors: Priors::new(layout, settings, times.test_every),
            times,
            inconsistent: 0,
            recovery_left: 0,
            valid_for: 0,
            early_restarts: 0,
            untrusted: 0,
            is_restart_due: false,
            steps: 0,
            steps_not_valid: 0,
            step: layout.step,
            causes: causes
                .into_iter()
                .map(|(cause, words)| (cause, words, 0))
                .collect(),
        }
    }

    pub fn reset(&mut self) {
        (self.inconsistent, self.recovery_left, self.early_restarts) = (0, 0, 0);
        (self.valid_for, self.untrusted, self.is_restart_due) = (0, 0, false);
        (self.steps, self.steps_not_valid) = (0, 0);
        self.causes.iter_mut().for_each(|(.., count)| *count = 0);
        self.priors.restart();
    }

    /// Tests a filter that has run for `age` steps. Returns a cause once it should start again.
    pub fn test(
        &mut self,
        age: u64,
        channels: &[Channel],
        filter: &mut Filter,
    ) -> Option<InvalidCause> {
        let (every, is_trusted) = (self.times.test_every, filter.model.is_trusted());
        if !is_trusted {
            self.untrusted += 1;
            self.recovery_left = self.recovery_left.max(self.times.recovery);
        }
        if !age.is_multiple_of(every) {
            return None;
        }
        let of_priors = self.priors.test(filter);
        let failure = (!filter.model.is_plausible()).then_some(InvalidCause::Implausible);
        let failure = failure.or(of_priors).or_else(|| test_innovations(channels));
        if !is_trusted {
            self.is_restart_due |= failure.is_some();
            self.inconsistent = 0;
            return (self.untrusted >= self.times.max_deferral).then_some(InvalidCause::Untrusted);
        }
        let failure = self
            .is_restart_due
            .then_some(InvalidCause::Untrusted)
            .or(failure);
        if failure.is_some() {
            self.inconsistent += every;
            self.recovery_left = self.recovery_left.max(self.times.recovery);
            return failure.filter(|_| self.inconsistent >= self.times.restart_after);
        }
        self.inconsistent = self.inconsistent.saturating_sub(every);
        // After a failure, recovery waits until no sensor disagrees.
        let has_large_innovations =
            |channel: &Channel| channel.is_alive() && channel.innovations.are_large();
        if !channels.iter().any(has_large_innovations) {
            self.recovery_left = self.recovery_left.saturating_sub(every);
        }
        if self.is_consistent() {
            self.untrusted = 0;
        }
        None
    }

    pub fn is_consistent(&self) -> bool {
        self.recovery_left == 0
    }

    pub fn note_restart(&mut self, cause: InvalidCause) {
        let counted = self.causes.iter_mut().find(|(known, ..)| *known == cause);
        counted.into_iter().for_each(|(.., count)| *count += 1);
        (self.inconsistent, self.untrusted, self.is_restart_due) = (0, 0, false);
        self.priors.restart();
        // A filter that passes its tests may start again only because one sensor stays wrong.
        if self.is_consistent() && cause != InvalidCause::ModelFailed {
            return;
        }
        self.early_restarts = match std::mem::take(&mut self.valid_for) {
            0 => self.early_restarts.max(1),
            steps if steps < self.times.min_valid => self.early_restarts + 1,
            _ => 1,
        };
        self.recovery_left = self.times.recovery << (self.early_restarts - 1).min(MAX_DOUBLINGS);
    }

    pub fn note_step(&mut self, is_valid: bool) {
        self.steps += 1;
        self.valid_for += u64::from(is_valid);
        self.steps_not_valid += u64::from(!is_valid);
    }

    pub fn report(&self, channels: &[Channel]) -> Consistency {
        let causes = self.causes.iter().filter(|(.., count)| *count > 0);
        let restarts = causes.map(|(_, words, count)| RestartCause {
            cause: words.clone(),
            count: *count,
        });
        let summary = |channel: &Channel| channel.innovations.summary(&channel.rules.name);
        Consistency {
            not_valid_s: self.steps_not_valid as f64 * self.step,
            not_valid_share: self.steps_not_valid as f64 / self.steps.max(1) as f64,
            restarts: restarts.collect(),
            innovations: channels.iter().map(summary).collect(),
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.priors.visit_state(state);
        state.flag(&mut self.is_restart_due);
        let words = [
            &mut self.inconsistent,
            &mut self.recovery_left,
            &mut self.valid_for,
            &mut self.early_restarts,
            &mut self.untrusted,
            &mut self.steps,
            &mut self.steps_not_valid,
        ];
        let counts = self.causes.iter_mut().map(|(.., count)| count);
        words
            .into_iter()
            .chain(counts)
            .for_each(|word| state.word(word));
    }
}

/// Samples outside the gate may be the sensor's fault, so they count only if most channels have them.
fn test_innovations(channels: &[Channel]) -> Option<InvalidCause> {
    let alive = || channels.iter().filter(|channel| channel.is_alive());
    let large = alive().filter(|channel| channel.innovations.are_large());
    let are_most_large = 2 * large.count() > alive().count();
    let is_inconsistent = |channel: &Channel| match are_most_large {
        true => channel.innovations.are_large(),
        false => channel.innovations.are_large_within_gate() && !channel.is_disagreeing(),
    };
    let disagreeing_channel = channels
        .iter()
        .position(|channel| channel.is_alive() && is_inconsistent(channel));
    disagreeing_channel.map(InvalidCause::Innovations)
}
