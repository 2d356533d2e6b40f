//! An FMU as a block: starting it, stepping it, and keeping its state as far as it allows.

use std::{any::Any, mem, sync::Arc};

use super::{
    description::Saving,
    install::Installed,
    instance::{Failure, Instance},
    log,
    ports::{Occasion, Presets, Reader, Writer},
    schedule::Schedule,
};
use hardloop_core::{
    input::NonFiniteOutputs,
    signal::{Block, Fault, StateVisitor},
};

/// A state can grow, so it gets twice the room that it needs at t = 0, and at least this.
const LEAST_STATE_BYTES: usize = 4 << 10;
const MAX_STATE_BYTES: usize = 16 << 20;
/// In the saved count of periods, the bit that says that the FMU has ended.
const HAS_ENDED: u64 = 1 << 63;

/// How the FMU is wired and started. It never changes.
#[derive(Default)]
pub(super) struct Wiring {
    /// Set in configuration mode, before initialisation, and in it.
    pub(super) structure: Presets,
    pub(super) parameters: Presets,
    pub(super) text_inputs: Presets,
    pub(super) tunables: Writer,
    pub(super) inputs: Writer,
    pub(super) varying: Reader,
    /// Read only after initialisation.
    pub(super) constant: Reader,
    /// For each element of the inputs and tunable parameters: what errors call it, the FMU's own
    /// start value, and its value unless an input of the block feeds it.
    pub(super) labels: Vec<String>,
    pub(super) defaults: Vec<f64>,
    pub(super) values: Vec<f64>,
    /// For each of the block's inputs, its place among those.
    pub(super) places: Vec<usize>,
    pub(super) tolerance: Option<f64>,
    /// The signal of each output, and where those that start as no number are noted.
    pub(super) output_names: Vec<String>,
    pub(super) non_finite: NonFiniteOutputs,
}

/// How the instance stands to the state that the block shows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Level,
    /// It has stepped since its state was taken.
    Ahead,
    /// A state has been restored, which the next step takes it to. So the work is done on the
    /// FMU's own thread, and where a failure has a name.
    Behind,
    /// It cannot follow the run into a trial, so it holds its outputs.
    Absent,
}

#[derive(Clone, Copy)]
enum Trouble {
    Call(Failure),
    /// The element at this place had this value.
    OutOfRange(usize, f64),
    NoState,
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        Self::Call(failure)
    }
}

pub(super) struct FmuBlock {
    fmu: Arc<Installed>,
    wiring: Wiring,
    schedule: Schedule,
    instance: Instance,
    /// What each element is to be, what it was at t = 0, and what the instance has for it. That is
    /// NaN if it is not known.
    values: Vec<f64>,
    first_values: Vec<f64>,
    sent: Vec<f64>,
    occasion: Occasion,
    steps: u64,
    /// Whether the FMU has asked to end the simulation. Its last outputs still have their step.
    has_ended: bool,
    /// Room for the serialised state, and how much of it is used. None of it, if there is none.
    state: Vec<u8>,
    state_size: usize,
    standing: Standing,
    trouble: Option<Trouble>,
}

impl FmuBlock {
    pub(super) fn new(
        fmu: Arc<Installed>,
        instance: Instance,
        wiring: Wiring,
        schedule: Schedule,
    ) -> Self {
        Self {
            fmu,
            schedule,
            instance,
            sent: wiring.defaults.clone(),
            values: wiring.values.clone(),
            first_values: wiring.values.clone(),
            occasion: Occasion::Step,
            wiring,
            steps: 0,
            has_ended: false,
            state: Vec::new(),
            state_size: 0,
            standing: Standing::Level,
            trouble: None,
        }
    }

    #[inline]
    fn take(&mut self, inputs: &[f64]) {
        for (&place, &input) in self.wiring.places.iter().zip(inputs) {
            self.values[place] = input;
        }
    }

    fn initialise(&mut self) -> Result<(), Trouble> {
        let Self {
            wiring,
            instance,
            sent,
            first_values: values,
            ..
        } = self;
        sent.copy_from_slice(&wiring.defaults);
        for writer in [&mut wiring.tunables, &mut wiring.inputs] {
            let gathered = writer.gather(values, sent, Occasion::Start);
            gathered.map_err(|place| Trouble::OutOfRange(place, values[place]))?;
        }
        instance.renew(self.fmu.description.is_once_per_process)?;
        if !wiring.structure.is_empty() {
            instance.configure(|instance| wiring.structure.send(instance))?;
        }
        wiring.parameters.send(instance)?;
        wiring.tunables.send(instance)?;
        instance.enter_initialisation(self.schedule.start_time, wiring.tolerance)?;
        wiring.text_inputs.send(instance)?;
        wiring.inputs.send(instance)?;
        instance.exit_initialisation()?;
        wiring.constant.fetch(instance)?;
        Ok(wiring.varying.fetch(instance)?)
    }

    /// Finds out how much of the state can really be had, which can be less than the FMU says.
    fn prepare_saving(&mut self) -> Result<(), Trouble> {
        let mut attempt = || {
            if self.fmu.description.saving == Saving::Bytes
                && let size @ ..=MAX_STATE_BYTES = self.instance.serialise(&mut [])?
            {
                self.state = vec![0; (2 * size).next_power_of_two().max(LEAST_STATE_BYTES)];
                self.state_size = self.instance.serialise(&mut self.state)?;
            } else if self.fmu.description.saving != Saving::None {
                self.instance.keep_origin()?;
            }
            Ok(())
        };
        let Err(failure) = attempt() else {
            return Ok(());
        };
        let (model, cause) = (
            &self.fmu.description.model,
            self.instance.explain(failure).unwrap_or_default(),
        );
        log::flush();
        log::announce(format_args!(
            "warning: the FMU `{model}` says that it can save its state, and cannot: {cause}"
        ));
        (self.state, self.state_size) = (Vec::new(), 0);
        self.initialise()
    }

    fn save(&mut self) {
        let can_save = !self.state.is_empty() && self.instance.is_stepping();
        let size = can_save
            .then(|| self.instance.serialise(&mut self.state).ok())
            .flatten();
        self.state_size = size.filter(|&size| size <= self.state.len()).unwrap_or(0);
        if let Some(unused) = self.state.get_mut(self.state_size..) {
            unused.fill(0);
        }
        self.standing = Standing::Level;
    }

    /// Takes the instance to the state that was restored.
    #[cold]
    fn catch_up(&mut self) -> Result<(), Trouble> {
        let bytes = self
            .state
            .get(..self.state_size)
            .filter(|bytes| !bytes.is_empty());
        match bytes.map(|bytes| self.instance.deserialise(bytes)) {
            Some(Ok(())) => Ok(()),
            _ if self.steps == 0 && self.instance.return_to_origin() => Ok(()),
            _ if self.steps == 0 => self.initialise(),
            Some(Err(failure)) => Err(failure.into()),
            None => Err(Trouble::NoState),
        }
    }

    #[inline]
    fn advance(&mut self, inputs: &[f64]) -> Result<(), Trouble> {
        if self.has_ended {
            return Err(Failure::WantsToEnd.into());
        }
        self.instance.log.t = self.schedule.rig_time(self.steps);
        if self.standing == Standing::Behind {
            self.catch_up()?;
            self.wiring.constant.fetch(&mut self.instance)?;
        }
        self.standing = Standing::Ahead;
        if self.schedule.samples_in(self.steps) {
            self.take(inputs);
        }
        let due = self.schedule.steps_in(self.steps);
        if due.is_empty() {
            self.steps += 1;
            // The values that were fetched last may be from before a restore or a change.
            if self.occasion == Occasion::Restored {
                self.wiring.varying.fetch(&mut self.instance)?;
            }
            return Ok(());
        }
        let occasion = mem::replace(&mut self.occasion, Occasion::Step);
        let Self {
            wiring,
            instance,
            values,
            sent,
            ..
        } = self;
        for writer in [&mut wiring.tunables, &mut wiring.inputs] {
            let gathered = writer.gather(values, sent, occasion);
            gathered.map_err(|place| Trouble::OutOfRange(place, values[place]))?;
            writer.send(instance)?;
        }
        let mut due = due.map(|index| self.schedule.step(index));
        match due.try_for_each(|(t, length)| instance.step(t, length)) {
            Err(Failure::WantsToEnd) => {
                let last = instance.keeping_complaint(|instance| wiring.varying.fetch(instance));
                last.or(Err(Failure::WantsToEnd))?;
                self.has_ended = true;
            }
            outcome => outcome.and_then(|()| wiring.varying.fetch(instance))?,
        }
        self.steps += 1;
        Ok(())
    }

    #[inline]
    fn conclude(&mut self, outcome: Result<(), Trouble>, outputs: &mut [f64]) -> Result<(), Fault> {
        self.trouble = outcome.err();
        let Some(trouble) = self.trouble else {
            self.wiring.constant.spread(outputs);
            self.wiring.varying.spread(outputs);
            return Ok(());
        };
        Err(Fault::Other(match trouble {
            Trouble::Call(Failure::WantsToEnd) => "the FMU asks to end the simulation",
            Trouble::Call(Failure::ReturnedEarly) => "the FMU did not finish its step",
            Trouble::Call(Failure::Ruined) => {
                "after a fatal error, the FMU needs a restart of the rig"
            }
            Trouble::Call(Failure::Missing(_)) => "the FMU is incomplete",
            Trouble::Call(_) => "the FMU reports an error",
            Trouble::OutOfRange(..) => "a value does not fit the FMU's type for it",
            Trouble::NoState => "the FMU's state at this moment could not be saved",
        }))
    }
}

impl Block for FmuBlock {
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        self.take(inputs);
        self.first_values.copy_from_slice(&self.values);
        let outcome = self.initialise().and_then(|()| self.prepare_saving());
        log::flush();
        self.conclude(outcome, outputs)?;
        for (name, value) in self.wiring.output_names.iter().zip(outputs) {
            if !value.is_finite() {
                self.wiring.non_finite.insert(name);
            }
        }
        Ok(())
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        if self.standing == Standing::Absent {
            return Ok(());
        }
        let outcome = self.advance(inputs);
        self.conclude(outcome, outputs)
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        if state.is_restoring() {
            (self.standing, self.occasion) = (Standing::Behind, Occasion::Restored);
        } else if self.standing == Standing::Ahead {
            self.save();
        }
        let mut word = self.steps | if self.has_ended { HAS_ENDED } else { 0 };
        state.word(&mut word);
        (self.steps, self.has_ended) = (word & !HAS_ENDED, word & HAS_ENDED != 0);
        if self.schedule.own_step.is_some() {
            // The inputs are held over several periods.
            for &place in &self.wiring.places {
                state.number(&mut self.values[place]);
            }
        }
        for sent in &mut self.sent {
            let mut saved = *sent;
            state.number(&mut saved);
            // An FMU's state may or may not include its parameters, so one that differs is set anew.
            if saved != *sent {
                *sent = f64::NAN;
            }
        }
        state.count(&mut self.state_size);
        state.bytes(&mut self.state);
    }

    fn is_restorable(&self) -> bool {
        !self.state.is_empty()
    }

    fn resources(&mut self) -> Option<&mut dyn Any> {
        Some(self)
    }

    /// The running instance itself goes on, so a change needs no saved state.
    fn take_resources(&mut self, resources: &mut dyn Any, is_trial: bool) {
        match resources.downcast_mut::<Self>() {
            Some(old) if !is_trial => {
                mem::swap(&mut self.instance, &mut old.instance);
                mem::swap(&mut self.sent, &mut old.sent);
                mem::swap(&mut self.wiring.constant, &mut old.wiring.constant);
                self.standing = old.standing;
                // That is the start with the old parameters.
                self.instance.forget_origin();
            }
            _ if self.state_size == 0 => self.standing = Standing::Absent,
            _ => {}
        }
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        let log = &self.instance.log;
        vec![
            ("warnings", log.warnings.get()),
            ("messages_dropped", log.dropped.get()),
        ]
    }

    fn explain(&self, _: Fault) -> Option<String> {
        log::flush();
        match self.trouble? {
            Trouble::Call(failure) => self.instance.explain(failure),
            Trouble::OutOfRange(index, value) => {
                Some(format!("{value:?} for {}", self.wiring.labels[index]))
            }
            Trouble::NoState => None,
        }
    }
}
