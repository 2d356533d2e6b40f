//! An FMU as a block: starting it, stepping it, and keeping its state as far as it allows.

use std::{any::Any, mem, sync::Arc};

use super::{
    description::StateSupport,
    install::InstalledFmu,
    instance::{Failure, Instance},
    log,
    ports::{InputWriter, OutputReader, SetReason, StartValues},
    schedule::Schedule,
    stderr::print_line,
};
use hardloop_core::{
    input::NonFiniteOutputs,
    signal::{Block, Fault, StateVisitor},
};

/// A state can grow, so it gets twice the room that it needs at t = 0, and at least this.
const MIN_STATE_BYTES: usize = 4 << 10;
const MAX_STATE_BYTES: usize = 16 << 20;
/// In the saved count of periods, the bit that says that the FMU has ended.
const HAS_ENDED: u64 = 1 << 63;

/// How the FMU is wired and started. It never changes.
#[derive(Default)]
pub(super) struct FmuConfiguration {
    /// Set in configuration mode, before initialisation, and in it.
    pub(super) structure: StartValues,
    pub(super) parameters: StartValues,
    pub(super) text_inputs: StartValues,
    pub(super) tunables: InputWriter,
    pub(super) inputs: InputWriter,
    pub(super) varying: OutputReader,
    /// Read only after initialisation.
    pub(super) constant: OutputReader,
    /// For each element of the inputs and tunable parameters: what errors call it, the FMU's own
    /// start value, and its value unless an input of the block feeds it.
    pub(super) labels: Vec<String>,
    pub(super) defaults: Vec<f64>,
    pub(super) values: Vec<f64>,
    /// For each of the block's inputs, its place among those.
    pub(super) input_indices: Vec<usize>,
    pub(super) tolerance: Option<f64>,
    /// The signal of each output, and where those that start as no number are noted.
    pub(super) output_names: Vec<String>,
    pub(super) non_finite: NonFiniteOutputs,
}

/// Whether the instance holds the state that the block has saved.
#[derive(Clone, Copy, PartialEq, Eq)]
enum InstanceSync {
    InSync,
    /// It has stepped since its state was taken.
    Ahead,
    /// A state has been restored, and the next step sets it. That keeps the call on the FMU's own
    /// thread, where a failure is reported by name.
    Behind,
    /// The FMU cannot copy its state into a trial run, so it holds its outputs.
    Unavailable,
}

#[derive(Clone, Copy)]
enum StepError {
    Call(Failure),
    /// The element at this place had this value.
    OutOfRange(usize, f64),
    NoState,
}

impl From<Failure> for StepError {
    fn from(failure: Failure) -> Self {
        Self::Call(failure)
    }
}

pub(super) struct FmuBlock {
    fmu: Arc<InstalledFmu>,
    configuration: FmuConfiguration,
    schedule: Schedule,
    instance: Instance,
    /// What each element is to be, what it was at t = 0, and what the instance has for it. That is
    /// NaN if it is not known.
    values: Vec<f64>,
    first_values: Vec<f64>,
    sent: Vec<f64>,
    reason: SetReason,
    steps: u64,
    /// Whether the FMU has asked to end the simulation. Its last outputs still have their step.
    has_ended: bool,
    /// Room for the serialised state, and how much of it is used. None of it, if there is none.
    state: Vec<u8>,
    state_size: usize,
    sync: InstanceSync,
    error: Option<StepError>,
}

impl FmuBlock {
    pub(super) fn new(
        fmu: Arc<InstalledFmu>,
        instance: Instance,
        configuration: FmuConfiguration,
        schedule: Schedule,
    ) -> Self {
        Self {
            fmu,
            schedule,
            instance,
            sent: configuration.defaults.clone(),
            values: configuration.values.clone(),
            first_values: configuration.values.clone(),
            reason: SetReason::Step,
            configuration,
            steps: 0,
            has_ended: false,
            state: Vec::new(),
            state_size: 0,
            sync: InstanceSync::InSync,
            error: None,
        }
    }

    #[inline]
    fn take(&mut self, inputs: &[f64]) {
        for (&place, &input) in self.configuration.input_indices.iter().zip(inputs) {
            self.values[place] = input;
        }
    }

    fn initialise(&mut self) -> Result<(), StepError> {
        let Self {
            configuration,
            instance,
            sent,
            first_values: values,
            ..
        } = self;
        sent.copy_from_slice(&configuration.defaults);
        for writer in [&mut configuration.tunables, &mut configuration.inputs] {
            let gathered = writer.gather(values, sent, SetReason::Start);
            gathered.map_err(|place| StepError::OutOfRange(place, values[place]))?;
        }
        instance.reinstantiate(self.fmu.description.is_once_per_process)?;
        if !configuration.structure.is_empty() {
            instance.configure(|instance| configuration.structure.send(instance))?;
        }
        configuration.parameters.send(instance)?;
        configuration.tunables.send(instance)?;
        instance.enter_initialisation(self.schedule.start_time, configuration.tolerance)?;
        configuration.text_inputs.send(instance)?;
        configuration.inputs.send(instance)?;
        instance.exit_initialisation()?;
        configuration.constant.fetch(instance)?;
        Ok(configuration.varying.fetch(instance)?)
    }

    /// Tests whether the FMU can really save its state, whatever its description claims.
    fn probe_state_support(&mut self) -> Result<(), StepError> {
        let mut attempt = || {
            if self.fmu.description.state_support == StateSupport::Bytes
                && let size @ ..=MAX_STATE_BYTES = self.instance.serialise(&mut [])?
            {
                self.state = vec![0; (2 * size).next_power_of_two().max(MIN_STATE_BYTES)];
                self.state_size = self.instance.serialise(&mut self.state)?;
            } else if self.fmu.description.state_support != StateSupport::None {
                self.instance.save_initial_state()?;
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
        print_line(format_args!(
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
        self.sync = InstanceSync::InSync;
    }

    /// Takes the instance to the state that was restored.
    #[cold]
    fn apply_restored_state(&mut self) -> Result<(), StepError> {
        let bytes = self
            .state
            .get(..self.state_size)
            .filter(|bytes| !bytes.is_empty());
        match bytes.map(|bytes| self.instance.deserialise(bytes)) {
            Some(Ok(())) => Ok(()),
            _ if self.steps == 0 && self.instance.restore_initial_state() => Ok(()),
            _ if self.steps == 0 => self.initialise(),
            Some(Err(failure)) => Err(failure.into()),
            None => Err(StepError::NoState),
        }
    }

    #[inline]
    fn advance(&mut self, inputs: &[f64]) -> Result<(), StepError> {
        if self.has_ended {
            return Err(Failure::TerminationRequested.into());
        }
        self.instance.log.t = self.schedule.rig_time(self.steps);
        if self.sync == InstanceSync::Behind {
            self.apply_restored_state()?;
            self.configuration.constant.fetch(&mut self.instance)?;
        }
        self.sync = InstanceSync::Ahead;
        if self.schedule.samples_in(self.steps) {
            self.take(inputs);
        }
        let due = self.schedule.steps_in(self.steps);
        if due.is_empty() {
            self.steps += 1;
            // The values that were fetched last may be from before a restore or a change.
            if self.reason == SetReason::Restored {
                self.configuration.varying.fetch(&mut self.instance)?;
            }
            return Ok(());
        }
        let reason = mem::replace(&mut self.reason, SetReason::Step);
        let Self {
            configuration,
            instance,
            values,
            sent,
            ..
        } = self;
        for writer in [&mut configuration.tunables, &mut configuration.inputs] {
            let gathered = writer.gather(values, sent, reason);
            gathered.map_err(|place| StepError::OutOfRange(place, values[place]))?;
            writer.send(instance)?;
        }
        let mut due = due.map(|index| self.schedule.step(index));
        match due.try_for_each(|(t, length)| instance.step(t, length)) {
            Err(Failure::TerminationRequested) => {
                let last =
                    instance.keeping_last_error(|instance| configuration.varying.fetch(instance));
                last.or(Err(Failure::TerminationRequested))?;
                self.has_ended = true;
            }
            outcome => outcome.and_then(|()| configuration.varying.fetch(instance))?,
        }
        self.steps += 1;
        Ok(())
    }

    #[inline]
    fn finish_call(
        &mut self,
        outcome: Result<(), StepError>,
        outputs: &mut [f64],
    ) -> Result<(), Fault> {
        self.error = outcome.err();
        let Some(error) = self.error else {
            self.configuration.constant.write_outputs(outputs);
            self.configuration.varying.write_outputs(outputs);
            return Ok(());
        };
        Err(Fault::Other(match error {
            StepError::Call(Failure::TerminationRequested) => "the FMU asks to end the simulation",
            StepError::Call(Failure::ReturnedEarly) => "the FMU did not finish its step",
            StepError::Call(Failure::Fatal) => {
                "after a fatal error, the FMU needs a restart of the rig"
            }
            StepError::Call(Failure::Missing(_)) => "the FMU is incomplete",
            StepError::Call(_) => "the FMU reports an error",
            StepError::OutOfRange(..) => "a value does not fit the FMU's type for it",
            StepError::NoState => "the FMU's state at this moment could not be saved",
        }))
    }
}

impl Block for FmuBlock {
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        self.take(inputs);
        self.first_values.copy_from_slice(&self.values);
        let outcome = self.initialise().and_then(|()| self.probe_state_support());
        log::flush();
        self.finish_call(outcome, outputs)?;
        for (name, value) in self.configuration.output_names.iter().zip(outputs) {
            if !value.is_finite() {
                self.configuration.non_finite.insert(name);
            }
        }
        Ok(())
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        if self.sync == InstanceSync::Unavailable {
            return Ok(());
        }
        let outcome = self.advance(inputs);
        self.finish_call(outcome, outputs)
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        if state.is_restoring() {
            (self.sync, self.reason) = (InstanceSync::Behind, SetReason::Restored);
        } else if self.sync == InstanceSync::Ahead {
            self.save();
        }
        let mut word = self.steps | if self.has_ended { HAS_ENDED } else { 0 };
        state.word(&mut word);
        (self.steps, self.has_ended) = (word & !HAS_ENDED, word & HAS_ENDED != 0);
        if self.schedule.fixed_step.is_some() {
            // The inputs are held over several periods.
            for &place in &self.configuration.input_indices {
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
                mem::swap(
                    &mut self.configuration.constant,
                    &mut old.configuration.constant,
                );
                self.sync = old.sync;
                // That is the start with the old parameters.
                self.instance.free_initial_state();
            }
            _ if self.state_size == 0 => self.sync = InstanceSync::Unavailable,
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
        match self.error? {
            StepError::Call(failure) => self.instance.explain(failure),
            StepError::OutOfRange(index, value) => Some(format!(
                "{value:?} for {}",
                self.configuration.labels[index]
            )),
            StepError::NoState => None,
        }
    }
}
