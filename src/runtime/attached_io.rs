//! One [`Io`] joined to its signals: its input and output images, its faults, and its recording.

use std::{
    io,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use super::{
    failure::{Failure, FaultSource},
    signals::Signals,
};
use crate::io::{
    CustomIoReport, Cycle, FreezeHandler, Inputs, Io, IoReport, OpenContext, Readiness, SafeReason,
};
use hardloop_core::{
    input::{Error, Place, Result},
    signal::{Fault, Span, StateVisitor},
    sys::clock,
};

/// The section of a rig that an `Io` comes from. The CAN buses have many, and so none of these.
pub(crate) struct IoSection {
    pub(crate) kind: &'static str,
    pub(crate) name: String,
    pub(crate) place: Place,
    /// The period of its writes, in steps.
    pub(crate) every: u64,
    /// Whether a user's program has added its kind.
    pub(crate) is_custom: bool,
}

/// How a call failed.
enum CallError {
    Returned(io::Error),
    Panicked,
}

impl CallError {
    fn text(&self) -> String {
        match self {
            Self::Returned(error) => error.to_string(),
            Self::Panicked => "it panicked".to_owned(),
        }
    }
}

/// What failed in a cycle, as one word that is recorded, so that a replay fails in the same way.
mod fault_code {
    pub(super) const NONE: u64 = 0;
    pub(super) const READ_ERROR: u64 = 1;
    pub(super) const READ_PANIC: u64 = 2;
    pub(super) const WRITE_ERROR: u64 = 3;
    pub(super) const WRITE_PANIC: u64 = 4;
    /// Plus the index of the input.
    pub(super) const NON_FINITE: u64 = 5;
}

pub(crate) struct AttachedIo {
    pub(super) io: Box<dyn Io>,
    pub(crate) section: Option<IoSection>,
    /// The slots that `inputs` is copied to, in order.
    pub(crate) input_slots: Vec<Range<usize>>,
    /// The slots that `outputs` is copied from, each with the block that computes them.
    output_slots: Vec<(Range<usize>, usize)>,
    pub(crate) inputs: Inputs,
    outputs: Vec<f64>,
    is_simulation: bool,
    is_open: bool,
    is_safe: bool,
    /// Whether it has failed since the last reset. Further failures of `read` are then ignored.
    has_failed: bool,
    /// Each panic prints a message, so one is not provoked again before a reset.
    has_read_panicked: bool,
    /// Set by the watchdog, so that a loop which thaws cannot undo what the freeze handler did.
    is_frozen: Arc<AtomicBool>,
    idle_cycles: u64,
    /// Of this cycle.
    fault_code: u64,
    cycle_error: Option<io::Error>,
    /// The first failure that is no fault of a cycle: what could not be done, and why.
    other_error: Option<(&'static str, CallError)>,
}

impl AttachedIo {
    pub(crate) fn new(
        io: Box<dyn Io>,
        section: Option<IoSection>,
        step: Span,
        input_slots: Vec<Range<usize>>,
        output_slots: Vec<(Range<usize>, usize)>,
    ) -> Self {
        Self {
            inputs: Inputs::new(&io.inputs(), step),
            outputs: vec![0.0; output_slots.iter().map(|(slots, _)| slots.len()).sum()],
            is_simulation: io.is_simulation(),
            io,
            section,
            input_slots,
            output_slots,
            is_open: false,
            is_safe: false,
            has_failed: false,
            has_read_panicked: false,
            is_frozen: Arc::default(),
            idle_cycles: 0,
            fault_code: fault_code::NONE,
            cycle_error: None,
            other_error: None,
        }
    }

    pub(super) fn describe(&self) -> String {
        match self.section.as_ref().filter(|section| section.is_custom) {
            Some(IoSection { kind, name, .. }) => format!("{kind} {name}: {}", self.io.describe()),
            None => self.io.describe(),
        }
    }

    pub(super) fn open(&mut self, context: &OpenContext) -> Result<()> {
        let opened = catch_unwind(AssertUnwindSafe(|| self.io.open(context)));
        let opened = opened.unwrap_or_else(|_| Err(Error::new("it panicked")));
        self.is_open = opened.is_ok();
        opened.map_err(|error| match &self.section {
            Some(section) if section.is_custom => {
                let message = format!("cannot open `{}`: {}", section.name, error.message());
                let named = Error::at(error.place().unwrap_or(&section.place), message);
                error.help().into_iter().fold(named, Error::with_help)
            }
            Some(section) => error.or_at(&section.place),
            None => error,
        })
    }

    /// Whether the `Io` is called. If not, a replay gives the inputs, or they stand still.
    fn is_live(&self) -> bool {
        self.is_open || self.is_simulation
    }

    fn call(
        &mut self,
        method: impl FnOnce(&mut dyn Io, &mut Inputs, &[f64]) -> io::Result<()>,
    ) -> std::result::Result<(), CallError> {
        let (io, inputs) = (&mut *self.io, &mut self.inputs);
        match catch_unwind(AssertUnwindSafe(|| method(io, inputs, &self.outputs))) {
            Ok(outcome) => outcome.map_err(CallError::Returned),
            // The buses' own threads send the safe frames when the loop thread dies.
            Err(panic) if self.section.is_none() => resume_unwind(panic),
            Err(_) => Err(CallError::Panicked),
        }
    }

    #[cold]
    fn note_fault(&mut self, error: CallError, [returned, panicked]: [u64; 2]) {
        (self.fault_code, self.cycle_error) = match error {
            CallError::Returned(error) => (returned, Some(error)),
            CallError::Panicked => (panicked, None),
        };
    }

    /// Turns this cycle's fault code, be it new or replayed, into a failure.
    #[cold]
    fn fail(&mut self) -> Failure {
        self.has_failed = true;
        let (fault, source) = match self.fault_code {
            fault_code::READ_ERROR => (Fault::Other("reading it failed"), FaultSource::Io),
            fault_code::WRITE_ERROR => (Fault::Other("writing to it failed"), FaultSource::Io),
            fault_code::READ_PANIC | fault_code::WRITE_PANIC => (Fault::Panicked, FaultSource::Io),
            code => {
                let index = (code - fault_code::NON_FINITE) as usize;
                let slot = self.input_slots.iter().cloned().flatten().nth(index);
                (
                    Fault::NonFinite,
                    slot.map_or(FaultSource::Io, FaultSource::Signal),
                )
            }
        };
        Failure {
            block: self.block().unwrap_or_default(),
            fault,
            source,
        }
    }

    /// The block that computes its outputs, which has its name.
    fn block(&self) -> Option<usize> {
        self.output_slots.first().map(|&(_, block)| block)
    }

    fn is_write_fault(&self) -> bool {
        matches!(
            self.fault_code,
            fault_code::WRITE_ERROR | fault_code::WRITE_PANIC
        )
    }

    /// The error behind a failure of this block, if it is this `Io`'s.
    pub(super) fn explain(&self, block: usize) -> Option<String> {
        let error = self.cycle_error.as_ref();
        (error.filter(|_| self.block() == Some(block))).map(ToString::to_string)
    }

    #[inline]
    pub(super) fn read(
        &mut self,
        cycle: &mut Cycle<'_>,
        signals: &mut Signals,
    ) -> std::result::Result<(), Failure> {
        if self.is_live() {
            self.fault_code = fault_code::NONE;
            self.inputs.age();
            // It is read after a failure too, or a reset would find a queue of old input.
            if !self.has_read_panicked
                && let Err(error) = self.call(|io, inputs, _| io.read(cycle, inputs))
            {
                self.has_read_panicked = matches!(error, CallError::Panicked);
                if !self.has_failed {
                    self.note_fault(error, [fault_code::READ_ERROR, fault_code::READ_PANIC]);
                }
            }
            if let Some(index) = self.inputs.non_finite.take().filter(|_| !self.has_failed) {
                self.fault_code = fault_code::NON_FINITE + index as u64;
            }
        }
        self.copy_inputs(&mut signals.values);
        (self.input_slots.iter()).for_each(|slots| signals.written(slots));
        match self.fault_code == fault_code::NONE || self.is_write_fault() {
            true => Ok(()),
            false => Err(self.fail()),
        }
    }

    #[inline]
    pub(crate) fn copy_inputs(&self, values: &mut [f64]) {
        let mut rest = &self.inputs.values[..];
        for slots in &self.input_slots {
            if let Some(own) = rest.split_off(..slots.len()) {
                values[slots.clone()].copy_from_slice(own);
            }
        }
    }

    /// Takes new outputs, and leaves the safe state. If one is not finite it takes none.
    #[inline]
    pub(super) fn latch(&mut self, values: &[f64]) -> std::result::Result<(), Failure> {
        for (slots, block) in &self.output_slots {
            let own = &values[slots.clone()];
            if let Some(index) = own.iter().position(|value| !value.is_finite()) {
                return Err(Failure {
                    block: *block,
                    fault: Fault::NonFinite,
                    source: FaultSource::Signal(slots.start + index),
                });
            }
        }
        let mut rest = &mut self.outputs[..];
        for (slots, _) in &self.output_slots {
            if let Some(own) = rest.split_off_mut(..slots.len()) {
                own.copy_from_slice(&values[slots.clone()]);
            }
        }
        (self.is_safe, self.has_failed, self.has_read_panicked) = (false, false, false);
        if self.is_live() {
            self.io.latch(&self.outputs);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn write(&mut self, cycle: &Cycle<'_>) -> std::result::Result<(), Failure> {
        if self.is_live() && self.is_due(cycle) {
            if self.is_safe {
                self.go_safe(SafeReason::Holding, cycle.now_ns);
            } else if !self.is_frozen.load(Relaxed)
                && let Err(error) = self.call(|io, _, outputs| io.write(cycle, outputs))
            {
                self.note_fault(error, [fault_code::WRITE_ERROR, fault_code::WRITE_PANIC]);
            }
        }
        match self.is_write_fault() {
            true => Err(self.fail()),
            false => Ok(()),
        }
    }

    #[inline]
    fn is_due(&mut self, cycle: &Cycle<'_>) -> bool {
        let every = self.section.as_ref().map_or(1, |section| section.every);
        self.idle_cycles += u64::from(!cycle.is_step);
        let count = match cycle.is_step {
            true => cycle.steps,
            false => self.idle_cycles,
        };
        every == 1 || count.is_multiple_of(every)
    }

    pub(super) fn go_safe(&mut self, reason: SafeReason, now_ns: u64) {
        self.is_safe = true;
        // Each panic prints a message, so one is not provoked again in every cycle.
        let has_panicked = matches!(self.other_error, Some((_, CallError::Panicked)));
        if self.is_live()
            && !(has_panicked && reason == SafeReason::Holding)
            && let Err(error) = self.call(|io, _, _| io.go_safe(reason, now_ns))
        {
            (self.other_error).get_or_insert(("could not be made safe", error));
        }
    }

    /// Its freeze handler. Once that is called, an `Io` that is no simulation gets no more writes.
    pub(super) fn freeze_handler(&self) -> Option<FreezeHandler> {
        let handler = self.io.freeze_handler()?;
        let is_frozen = (!self.is_simulation).then(|| Arc::clone(&self.is_frozen));
        Some(Box::new(move || {
            is_frozen.inspect(|flag| flag.store(true, Relaxed));
            // The other handlers must still run.
            _ = catch_unwind(AssertUnwindSafe(handler));
        }))
    }

    /// Notes an answer of its `synchronise` or `poll`. One that is `fatal` or worse fails the run.
    #[inline]
    pub(super) fn note_readiness(&mut self, readiness: Readiness, fatal: Readiness) {
        if readiness >= fatal && self.section.as_ref().is_some_and(|it| it.is_custom) {
            let error = CallError::Returned(io::ErrorKind::ConnectionAborted.into());
            (self.other_error).get_or_insert(("lost its lockstep", error));
        }
    }

    pub(super) fn close(&mut self, report: &mut IoReport) {
        if !std::mem::take(&mut self.is_open) {
            return;
        }
        if let Err(error) = self.call(|io, _, _| io.close(report)) {
            (self.other_error).get_or_insert(("could not be closed", error));
        }
        let counters = std::mem::take(&mut report.counters);
        let section = self.section.as_ref().filter(|section| section.is_custom);
        report.custom.extend(section.map(|section| CustomIoReport {
            kind: section.kind,
            name: section.name.clone(),
            counters,
            error: (self.other_error.as_ref()).map(|(what, why)| format!("{what}: {}", why.text())),
        }));
    }

    pub(super) fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        match self.is_simulation {
            true => self.io.visit_state(state),
            false => self.inputs.visit_state(state),
        }
    }

    pub(super) fn visit_inputs(&mut self, state: &mut StateVisitor<'_>) {
        match self.is_simulation {
            true => self.io.visit_inputs(state),
            false => self.inputs.visit_state(state),
        }
        // The built-in kinds never fail in a cycle, and their recordings have no such word.
        if !self.is_simulation && self.section.as_ref().is_some_and(|it| it.is_custom) {
            state.word(&mut self.fault_code);
        }
    }
}

/// Covers the endings that reach no report: a run that is dropped or does not start, and a panic.
impl Drop for AttachedIo {
    fn drop(&mut self) {
        if self.is_open && !self.is_simulation {
            if !self.is_safe {
                self.go_safe(SafeReason::End, clock::now());
            }
            self.close(&mut IoReport::default());
        }
    }
}
