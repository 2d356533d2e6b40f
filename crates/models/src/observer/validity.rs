//! Whether a running filter can be believed: the tests of its consistency, and what follows when
//! one fails.

use super::{channel::Channel, filter::Filter, layout::Layout, priors::Priors, settings::Settings};
use hardloop_core::signal::{Consistency, RestartCause, StateVisitor};

/// The unknowns and the model's state are tested this often.
const TEST_EVERY_MS: u32 = 20;
/// A filter that has been inconsistent for this long starts again.
const RESTART_AFTER_MS: u32 = 500;
/// It is valid again once it has been consistent for this long.
const PROBATION_MS: u32 = 1000;
/// A filter that is valid for less than this between two restarts was believed too soon, so its
/// probation doubles, up to this many times.
const RELAPSE_MS: u32 = 30_000;
const MAX_DOUBLINGS: u64 = 3;
/// A start where the model does not hold would be wrong too, so it is put off for up to this long.
const MAX_DEFERRAL_MS: u32 = 10_000;

/// Why a filter is not believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    ModelFailed,
    Implausible,
    /// The rig's `valid_while` was false.
    Untrusted,
    /// Those of this channel are too large.
    Innovations(usize),
    /// This extra state sits at an end of its range.
    AtBound(usize),
    /// This one is far outside its prior.
    FarFromPrior(usize),
}

/// The constants above, in steps.
struct Times {
    test_every: u64,
    restart_after: u64,
    probation: u64,
    relapse: u64,
    max_deferral: u64,
}

pub struct Validity {
    priors: Priors,
    times: Times,
    /// Counts steps up while a test fails, and down while none does.
    inconsistent: u64,
    /// The consistent steps that must pass before it is valid.
    probation_left: u64,
    /// The steps for which it has been valid since its last restart.
    valid_for: u64,
    /// One more than the times in a row that this was short.
    streak: u64,
    /// The steps for which `valid_while` has been false since it was last valid, and whether a
    /// test failed in them.
    untrusted: u64,
    is_restart_due: bool,
    steps: u64,
    steps_not_valid: u64,
    step: f64,
    /// Each cause in words, and the restarts that it has caused.
    causes: Vec<(Cause, String, u64)>,
}

impl Validity {
    pub fn new(layout: &Layout, channels: &[Channel], settings: &Settings) -> Self {
        let mut causes = vec![
            (Cause::ModelFailed, "its model failed".to_owned()),
            (
                Cause::Implausible,
                "its model had a negative mass or an impossible tyre slip".to_owned(),
            ),
            (Cause::Untrusted, "`valid_while` was false".to_owned()),
        ];
        for (index, channel) in channels.iter().enumerate() {
            let words = format!("`{}` disagreed with it", channel.rules.name);
            causes.push((Cause::Innovations(index), words));
        }
        for (index, state) in layout.states[layout.model_states()..].iter().enumerate() {
            let name = &state.name;
            causes.extend([
                (
                    Cause::AtBound(index),
                    format!("`{name}` sat at an end of its range"),
                ),
                (
                    Cause::FarFromPrior(index),
                    format!("`{name}` was far outside its prior"),
                ),
            ]);
        }
        let times = Times {
            test_every: settings.steps(TEST_EVERY_MS),
            restart_after: settings.steps(RESTART_AFTER_MS),
            probation: settings.steps(PROBATION_MS),
            relapse: settings.steps(RELAPSE_MS),
            max_deferral: settings.steps(MAX_DEFERRAL_MS),
        };
        Self {
            priors: Priors::new(layout, settings, times.test_every),
            times,
            inconsistent: 0,
            probation_left: 0,
            valid_for: 0,
            streak: 0,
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
        (self.inconsistent, self.probation_left, self.streak) = (0, 0, 0);
        (self.valid_for, self.untrusted, self.is_restart_due) = (0, 0, false);
        (self.steps, self.steps_not_valid) = (0, 0);
        self.causes.iter_mut().for_each(|(.., count)| *count = 0);
        self.priors.restart();
    }

    /// Tests a filter that has run for `age` steps. Returns a cause once it should start again.
    pub fn test(&mut self, age: u64, channels: &[Channel], filter: &mut Filter) -> Option<Cause> {
        let (every, is_trusted) = (self.times.test_every, filter.model.is_trusted());
        if !is_trusted {
            self.untrusted += 1;
            self.probation_left = self.probation_left.max(self.times.probation);
        }
        if !age.is_multiple_of(every) {
            return None;
        }
        let of_priors = self.priors.test(filter);
        let failure = (!filter.model.is_plausible()).then_some(Cause::Implausible);
        let failure = failure.or(of_priors).or_else(|| test_innovations(channels));
        if !is_trusted {
            self.is_restart_due |= failure.is_some();
            self.inconsistent = 0;
            return (self.untrusted >= self.times.max_deferral).then_some(Cause::Untrusted);
        }
        let failure = self.is_restart_due.then_some(Cause::Untrusted).or(failure);
        if failure.is_some() {
            self.inconsistent += every;
            self.probation_left = self.probation_left.max(self.times.probation);
            return failure.filter(|_| self.inconsistent >= self.times.restart_after);
        }
        self.inconsistent = self.inconsistent.saturating_sub(every);
        // A filter that has just been wrong cannot outvote a sensor.
        let objects = |channel: &Channel| channel.is_alive() && channel.innovations.are_large();
        if !channels.iter().any(objects) {
            self.probation_left = self.probation_left.saturating_sub(every);
        }
        if self.is_consistent() {
            self.untrusted = 0;
        }
        None
    }

    pub fn is_consistent(&self) -> bool {
        self.probation_left == 0
    }

    pub fn note_restart(&mut self, cause: Cause) {
        let counted = self.causes.iter_mut().find(|(known, ..)| *known == cause);
        counted.into_iter().for_each(|(.., count)| *count += 1);
        (self.inconsistent, self.untrusted, self.is_restart_due) = (0, 0, false);
        self.priors.restart();
        // A filter that passes its tests may start again only because one sensor stays wrong.
        if self.is_consistent() && cause != Cause::ModelFailed {
            return;
        }
        self.streak = match std::mem::take(&mut self.valid_for) {
            0 => self.streak.max(1),
            steps if steps < self.times.relapse => self.streak + 1,
            _ => 1,
        };
        self.probation_left = self.times.probation << (self.streak - 1).min(MAX_DOUBLINGS);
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
            &mut self.probation_left,
            &mut self.valid_for,
            &mut self.streak,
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
fn test_innovations(channels: &[Channel]) -> Option<Cause> {
    let alive = || channels.iter().filter(|channel| channel.is_alive());
    let large = alive().filter(|channel| channel.innovations.are_large());
    let are_most_large = 2 * large.count() > alive().count();
    let is_to_blame = |channel: &Channel| match are_most_large {
        true => channel.innovations.are_large(),
        false => channel.innovations.are_large_within_gate() && !channel.is_disagreeing(),
    };
    let blamed = channels
        .iter()
        .position(|channel| channel.is_alive() && is_to_blame(channel));
    blamed.map(Cause::Innovations)
}
