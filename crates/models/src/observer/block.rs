//! The observer as a block: when it waits, starts, runs and starts again.

use std::{f64::consts::PI, ops::Range};

use super::{
    channel::Channel,
    feed::Feed,
    filter::Filter,
    layout::Slot,
    past::Past,
    settings::Settings,
    validity::{Cause, Validity},
};
use hardloop_core::signal::{Block, Consistency, Fault, StateVisitor};

/// How long a start waits for the other sensors, once one has spoken.
const GATHER_MS: u32 = 250;
/// A state that diverges this soon after a start is no use as a first guess.
const SETTLED_MS: u32 = 2000;
/// An unknown whose time constant is this short says nothing of the next start.
const FLEETING_S: f64 = 60.0;
/// A heading that began the wrong way round never comes right by small corrections, so each
/// start that a sensor rejects is followed by one with another.
const TURNS: [f64; 4] = [PI, PI / 2.0, -PI / 2.0, 0.0];

/// A test of a sensor's channels.
pub type Flag = fn(&Channel) -> bool;

/// What an output shows.
#[derive(Clone, Debug)]
pub enum Tap {
    Value(Slot),
    /// The standard deviation of a reading.
    Sigma(usize),
    Valid,
    Restarts,
    /// Whether a known input has stopped coming.
    InputsSilent,
    /// The latest normalised innovation of a channel.
    Innovation(usize),
    /// Whether any of these channels is flagged.
    Flag(Range<usize>, Flag),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Idle,
    Starting,
    Running,
}

pub struct Observer {
    filter: Filter,
    channels: Vec<Channel>,
    feeds: Vec<Feed>,
    validity: Validity,
    taps: Vec<Tap>,
    settings: Settings,
    phase: Phase,
    /// The steps since it began to run, or while it is idle, since the first sample.
    age: u64,
    /// Whether the next start begins from the model's own initial state.
    is_lost: bool,
    /// By how much it then turns the angles that are not known.
    turn: f64,
    restarts: u64,
    idle_steps: u64,
    /// The outputs, which keep their values while it does not run.
    held: Vec<f64>,
}

impl Observer {
    pub fn new(
        filter: Filter,
        channels: Vec<Channel>,
        feeds: Vec<Feed>,
        validity: Validity,
        taps: Vec<Tap>,
        settings: Settings,
    ) -> Self {
        let held = vec![0.0; taps.len()];
        Self {
            filter,
            channels,
            feeds,
            validity,
            taps,
            settings,
            phase: Phase::Idle,
            age: 0,
            is_lost: false,
            turn: 0.0,
            restarts: 0,
            idle_steps: 0,
            held,
        }
    }

    /// Begins a start once the sensors have spoken.
    fn wait(&mut self) -> Result<(), Fault> {
        let alive = self
            .channels
            .iter()
            .filter(|channel| channel.is_alive())
            .count();
        self.age = if alive > 0 { self.age + 1 } else { 0 };
        let is_gathering =
            alive < self.channels.len() && self.age <= self.settings.steps(GATHER_MS);
        if is_gathering || self.lacks_input() {
            self.idle_steps += 1;
            return Ok(());
        }
        if std::mem::take(&mut self.is_lost) {
            self.filter.model.start()?;
            self.filter.turn_guess(std::mem::take(&mut self.turn))?;
        }
        self.filter.model.forget(1.0 / FLEETING_S);
        self.filter.model.place_drives()?;
        self.channels.iter_mut().for_each(Channel::excuse);
        self.filter.begin_start();
        (self.phase, self.age) = (Phase::Starting, 0);
        Ok(())
    }

    fn find_state(&mut self, has_time: bool) -> Result<(), Fault> {
        let step = self.settings.period.seconds();
        let sample = |index: usize, predicted| self.channels[index].sample(predicted, step);
        if self.filter.advance_start(has_time, sample)? {
            self.with_each_past(Past::start);
            self.phase = Phase::Running;
        }
        Ok(())
    }

    fn run(&mut self, inputs: &[f64]) -> Result<(), Fault> {
        self.age += 1;
        // A late sample belongs to the start of this step or before, so it comes first.
        self.update(true);
        self.filter.model.hold(inputs);
        self.filter.predict()?;
        self.with_each_past(Past::remember);
        if self.update(false) {
            self.filter.correct()?;
            self.filter.measure();
        }
        let alive = self.channels.iter().filter(|channel| channel.is_alive());
        let disagreeing = alive
            .clone()
            .filter(|channel| channel.is_disagreeing())
            .count();
        if 2 * disagreeing > alive.count() || self.channels.iter().any(Channel::has_lost_patience) {
            let settled = self.settings.steps(SETTLED_MS);
            let rejection = |channel: &Channel| channel.rejects_start(self.age, settled);
            let rejections = self.channels.iter().find_map(rejection);
            self.turn = rejections.map_or(0.0, |earlier| TURNS[earlier as usize % TURNS.len()]);
            let blamed = self
                .channels
                .iter()
                .position(|channel| channel.is_alive() && channel.is_disagreeing());
            let cause = Cause::Innovations(blamed.unwrap_or(0));
            self.start_again(cause, self.age < settled || rejections.is_some());
        } else if let Some(cause) = self
            .validity
            .test(self.age, &self.channels, &mut self.filter)
        {
            self.start_again(cause, true);
        } else if self.lacks_input()
            || self
                .channels
                .iter()
                .all(|channel| channel.silence > self.settings.idle_after && channel.is_silent())
        {
            (self.phase, self.age) = (Phase::Idle, 0);
        }
        Ok(())
    }

    /// Takes in the late samples or the prompt ones, and returns whether there were any.
    fn update(&mut self, is_late: bool) -> bool {
        let mut is_updated = false;
        for (index, channel) in self.channels.iter_mut().enumerate() {
            is_updated |=
                (channel.rules.delay > 0) == is_late && channel.update(index, &mut self.filter);
        }
        if is_updated {
            self.filter.conclude();
            self.with_each_past(|past, channel, filter| past.follow(channel, filter));
        }
        is_updated
    }

    fn with_each_past(&mut self, act: impl Fn(&mut Past, usize, &mut Filter)) {
        for (index, channel) in self.channels.iter_mut().enumerate() {
            if let Some(past) = &mut channel.past {
                act(past, index, &mut self.filter);
            }
        }
    }

    fn lacks_input(&self) -> bool {
        self.feeds.iter().any(Feed::is_silent)
    }

    fn start_again(&mut self, cause: Cause, is_lost: bool) {
        (self.phase, self.age, self.is_lost) = (Phase::Idle, 0, is_lost);
        self.restarts += 1;
        self.validity.note_restart(cause);
        self.filter.model.forget(0.0);
    }

    fn is_valid(&self) -> bool {
        self.phase == Phase::Running
            && self.validity.is_consistent()
            && self.filter.model.is_trusted()
            && !self.channels.iter().all(Channel::has_failed)
    }

    /// Takes the estimates from the filter, unless one of them is not finite.
    fn estimate(&mut self, outputs: &mut [f64]) -> Result<(), Fault> {
        for (output, tap) in outputs.iter_mut().zip(&self.taps) {
            *output = match *tap {
                Tap::Value(slot) => self.filter.model.value(slot),
                Tap::Sigma(reading) => self.filter.sigma(reading),
                _ => 0.0,
            };
        }
        if !outputs
            .iter()
            .chain(&self.filter.predicted)
            .all(|value| value.is_finite())
        {
            return Err(Fault::NonFinite);
        }
        self.held.copy_from_slice(outputs);
        Ok(())
    }

    /// Whatever goes wrong in the model, the observer starts again and the rig goes on.
    fn publish(&mut self, outcome: Result<(), Fault>, outputs: &mut [f64]) {
        let is_running = self.phase == Phase::Running;
        if outcome
            .and_then(|()| {
                if is_running {
                    self.estimate(outputs)
                } else {
                    Ok(())
                }
            })
            .is_err()
        {
            self.start_again(Cause::ModelFailed, true);
        }
        for ((output, tap), &held) in outputs.iter_mut().zip(&self.taps).zip(&self.held) {
            *output = match tap {
                Tap::Value(_) | Tap::Sigma(_) => held,
                Tap::Valid => f64::from(self.is_valid()),
                Tap::Innovation(channel) => self.channels[*channel].innovations.latest,
                Tap::Restarts => self.restarts as f64,
                Tap::InputsSilent => f64::from(self.lacks_input()),
                Tap::Flag(channels, flag) => {
                    f64::from(self.channels[channels.clone()].iter().any(flag))
                }
            };
        }
    }
}

impl Block for Observer {
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        (self.phase, self.age, self.is_lost) = (Phase::Idle, 0, false);
        (self.restarts, self.idle_steps, self.turn) = (0, 0, 0.0);
        self.filter.model.hold(inputs);
        self.filter.reset()?;
        self.validity.reset();
        self.estimate(outputs)?;
        for channel in &mut self.channels {
            channel.reset();
            channel.receive(inputs);
        }
        self.feeds.iter_mut().for_each(Feed::reset);
        // No deadline runs yet, so the whole start can happen now.
        let mut outcome = self.wait();
        while outcome.is_ok() && self.phase == Phase::Starting {
            outcome = self.find_state(true);
        }
        self.publish(outcome, outputs);
        Ok(())
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        self.channels
            .iter_mut()
            .for_each(|channel| channel.receive(inputs));
        self.feeds.iter_mut().for_each(|feed| feed.receive(inputs));
        if self.phase != Phase::Running {
            self.filter.model.hold(inputs);
        }
        let outcome = match self.phase {
            Phase::Idle => self.wait(),
            Phase::Starting => self.find_state(false),
            Phase::Running => self.run(inputs),
        };
        self.publish(outcome, outputs);
        self.validity.note_step(self.is_valid());
        Ok(())
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.filter.visit_state(state);
        self.channels
            .iter_mut()
            .for_each(|channel| channel.visit_state(state));
        self.feeds
            .iter_mut()
            .for_each(|feed| feed.visit_state(state));
        self.validity.visit_state(state);
        let mut phase = self.phase as usize;
        state.count(&mut phase);
        self.phase = [Phase::Idle, Phase::Starting, Phase::Running][phase.min(2)];
        state.flag(&mut self.is_lost);
        state.number(&mut self.turn);
        for word in [&mut self.age, &mut self.restarts, &mut self.idle_steps] {
            state.word(word);
        }
        state.numbers(&mut self.held);
    }

    fn accepts_non_finite(&self) -> bool {
        true
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        let outliers = self.channels.iter().map(|channel| channel.outliers).sum();
        let mut counters = self.filter.model.dynamics().counters();
        counters.extend([
            ("outliers", outliers),
            ("restarts", self.restarts),
            ("idle_steps", self.idle_steps),
        ]);
        counters
    }

    fn consistency(&self) -> Option<Consistency> {
        Some(self.validity.report(&self.channels))
    }

    fn explain(&self, fault: Fault) -> Option<String> {
        self.filter.model.dynamics().explain(fault)
    }
}
