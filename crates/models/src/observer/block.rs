//! The observer as a block: waiting for sensors, initialising, running and restarting.

use std::{f64::consts::PI, ops::Range};

use super::{
    channel::Channel,
    delayed_state::DelayedState,
    filter::Filter,
    input_timeout::InputTimeout,
    layout::Variable,
    settings::Settings,
    validity::{InvalidCause, Validity},
};
use hardloop_core::signal::{Block, Consistency, Fault, StateVisitor};

/// How long initialisation waits for the other sensors after the first sample.
const SENSOR_WAIT_MS: u32 = 250;
/// A state that diverges this soon after a start is no use as a first guess.
const SETTLED_MS: u32 = 2000;
/// An unknown with a shorter time constant is reset at each initialisation.
const SHORT_TIME_CONSTANT_S: f64 = 60.0;
/// Small corrections cannot mend a heading that began the wrong way round, so after a sensor
/// rejects an initial state, the next of these offsets is tried.
const HEADING_OFFSETS: [f64; 4] = [PI, PI / 2.0, -PI / 2.0, 0.0];

/// A test of a sensor's channels.
pub type ChannelFlag = fn(&Channel) -> bool;

/// What an output shows.
#[derive(Clone, Debug)]
pub enum OutputSource {
    Value(Variable),
    /// The standard deviation of a reading.
    Sigma(usize),
    Valid,
    Restarts,
    /// Whether a known input has stopped coming.
    InputsSilent,
    /// The latest normalised innovation of a channel.
    Innovation(usize),
    /// Whether any of these channels is flagged.
    Flag(Range<usize>, ChannelFlag),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Idle,
    Initialising,
    Running,
}

pub struct Observer {
    filter: Filter,
    channels: Vec<Channel>,
    input_timeouts: Vec<InputTimeout>,
    validity: Validity,
    output_sources: Vec<OutputSource>,
    settings: Settings,
    phase: Phase,
    /// The steps since it began to run, or while it is idle, since the first sample.
    age: u64,
    /// Whether the next initialisation begins from the model's own initial state.
    has_diverged: bool,
    /// What is then added to the angles that no sensor gives.
    heading_offset: f64,
    restarts: u64,
    idle_steps: u64,
    /// The outputs, which keep their values while it does not run.
    held: Vec<f64>,
}

impl Observer {
    pub fn new(
        filter: Filter,
        channels: Vec<Channel>,
        input_timeouts: Vec<InputTimeout>,
        validity: Validity,
        output_sources: Vec<OutputSource>,
        settings: Settings,
    ) -> Self {
        let held = vec![0.0; output_sources.len()];
        Self {
            filter,
            channels,
            input_timeouts,
            validity,
            output_sources,
            settings,
            phase: Phase::Idle,
            age: 0,
            has_diverged: false,
            heading_offset: 0.0,
            restarts: 0,
            idle_steps: 0,
            held,
        }
    }

    /// Begins initialisation once the sensors have delivered samples.
    fn wait_for_sensors(&mut self) -> Result<(), Fault> {
        let alive = self
            .channels
            .iter()
            .filter(|channel| channel.is_alive())
            .count();
        self.age = if alive > 0 { self.age + 1 } else { 0 };
        let awaits_sensors =
            alive < self.channels.len() && self.age <= self.settings.steps(SENSOR_WAIT_MS);
        if awaits_sensors || self.lacks_input() {
            self.idle_steps += 1;
            return Ok(());
        }
        if std::mem::take(&mut self.has_diverged) {
            self.filter.model.start()?;
            self.filter
                .offset_unknown_angles(std::mem::take(&mut self.heading_offset))?;
        }
        self.filter
            .model
            .reset_decaying(1.0 / SHORT_TIME_CONSTANT_S);
        self.filter.model.place_drives()?;
        self.channels.iter_mut().for_each(Channel::note_restart);
        self.filter.begin_initialisation();
        (self.phase, self.age) = (Phase::Initialising, 0);
        Ok(())
    }

    fn initialise(&mut self, has_time: bool) -> Result<(), Fault> {
        let step = self.settings.period.seconds();
        let sample = |index: usize, predicted| self.channels[index].sample(predicted, step);
        if self.filter.advance_initialisation(has_time, sample)? {
            self.with_each_delayed(DelayedState::start);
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
        self.with_each_delayed(DelayedState::push);
        if self.update(false) {
            self.filter.correct()?;
            self.filter.measure();
        }
        let alive = self.channels.iter().filter(|channel| channel.is_alive());
        let disagreeing = alive
            .clone()
            .filter(|channel| channel.is_disagreeing())
            .count();
        if 2 * disagreeing > alive.count() || self.channels.iter().any(Channel::needs_restart) {
            let settled = self.settings.steps(SETTLED_MS);
            let rejection = |channel: &Channel| channel.rejects_initial_state(self.age, settled);
            let rejections = self.channels.iter().find_map(rejection);
            self.heading_offset = rejections.map_or(0.0, |earlier| {
                HEADING_OFFSETS[earlier as usize % HEADING_OFFSETS.len()]
            });
            let disagreeing_channel = self
                .channels
                .iter()
                .position(|channel| channel.is_alive() && channel.is_disagreeing());
            let cause = InvalidCause::Innovations(disagreeing_channel.unwrap_or(0));
            self.restart(cause, self.age < settled || rejections.is_some());
        } else if let Some(cause) = self
            .validity
            .test(self.age, &self.channels, &mut self.filter)
        {
            self.restart(cause, true);
        } else if self.lacks_input()
            || self
                .channels
                .iter()
                .all(|channel| channel.sample_age > self.settings.idle_after && channel.is_silent())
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
            self.filter.finish_updates();
            self.with_each_delayed(|delayed, channel, filter| {
                delayed.apply_correction(channel, filter)
            });
        }
        is_updated
    }

    fn with_each_delayed(&mut self, act: impl Fn(&mut DelayedState, usize, &mut Filter)) {
        for (index, channel) in self.channels.iter_mut().enumerate() {
            if let Some(delayed) = &mut channel.delayed {
                act(delayed, index, &mut self.filter);
            }
        }
    }

    fn lacks_input(&self) -> bool {
        self.input_timeouts.iter().any(InputTimeout::is_silent)
    }

    fn restart(&mut self, cause: InvalidCause, has_diverged: bool) {
        (self.phase, self.age, self.has_diverged) = (Phase::Idle, 0, has_diverged);
        self.restarts += 1;
        self.validity.note_restart(cause);
        self.filter.model.reset_decaying(0.0);
    }

    fn is_valid(&self) -> bool {
        self.phase == Phase::Running
            && self.validity.is_consistent()
            && self.filter.model.is_trusted()
            && !self.channels.iter().all(Channel::has_failed)
    }

    /// Takes the estimates from the filter, unless one of them is not finite.
    fn estimate(&mut self, outputs: &mut [f64]) -> Result<(), Fault> {
        for (output, output_source) in outputs.iter_mut().zip(&self.output_sources) {
            *output = match *output_source {
                OutputSource::Value(slot) => self.filter.model.value(slot),
                OutputSource::Sigma(reading) => self.filter.sigma(reading),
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
            self.restart(InvalidCause::ModelFailed, true);
        }
        for ((output, output_source), &held) in
            outputs.iter_mut().zip(&self.output_sources).zip(&self.held)
        {
            *output = match output_source {
                OutputSource::Value(_) | OutputSource::Sigma(_) => held,
                OutputSource::Valid => f64::from(self.is_valid()),
                OutputSource::Innovation(channel) => self.channels[*channel].innovations.latest,
                OutputSource::Restarts => self.restarts as f64,
                OutputSource::InputsSilent => f64::from(self.lacks_input()),
                OutputSource::Flag(channels, flag) => {
                    f64::from(self.channels[channels.clone()].iter().any(flag))
                }
            };
        }
    }
}

impl Block for Observer {
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        (self.phase, self.age, self.has_diverged) = (Phase::Idle, 0, false);
        (self.restarts, self.idle_steps, self.heading_offset) = (0, 0, 0.0);
        self.filter.model.hold(inputs);
        self.filter.reset()?;
        self.validity.reset();
        self.estimate(outputs)?;
        for channel in &mut self.channels {
            channel.reset();
            channel.receive(inputs);
        }
        self.input_timeouts.iter_mut().for_each(InputTimeout::reset);
        // No deadline applies yet, so initialisation runs to its end.
        let mut outcome = self.wait_for_sensors();
        while outcome.is_ok() && self.phase == Phase::Initialising {
            outcome = self.initialise(true);
        }
        self.publish(outcome, outputs);
        Ok(())
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        self.channels
            .iter_mut()
            .for_each(|channel| channel.receive(inputs));
        self.input_timeouts
            .iter_mut()
            .for_each(|timeout| timeout.receive(inputs));
        if self.phase != Phase::Running {
            self.filter.model.hold(inputs);
        }
        let outcome = match self.phase {
            Phase::Idle => self.wait_for_sensors(),
            Phase::Initialising => self.initialise(false),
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
        self.input_timeouts
            .iter_mut()
            .for_each(|timeout| timeout.visit_state(state));
        self.validity.visit_state(state);
        let mut phase = self.phase as usize;
        state.count(&mut phase);
        self.phase = [Phase::Idle, Phase::Initialising, Phase::Running][phase.min(2)];
        state.flag(&mut self.has_diverged);
        state.number(&mut self.heading_offset);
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
