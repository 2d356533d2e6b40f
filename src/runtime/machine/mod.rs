//! A program joined to its I/O.

mod checks;
mod coverage;
mod local_peers;
mod scenario;

pub(crate) use local_peers::LocalPeer;
use scenario::ScenarioState;

use std::{fmt, sync::Arc};

use serde::Serialize;

use super::{
    catalogue::Catalogue,
    costs::{IO_READ, IO_WRITE},
    distortion::Distortion,
    failure::Failure,
    io_list::IoList,
    program::Program,
    signals::{OPERATOR, TIME_SLOT},
};
use crate::io::Cycle;
use hardloop_can::{Arrival, FrameEvent, Network};
use hardloop_core::{
    input::{self, Error},
    signal::{Fault, StateVisitor},
    sys::clock,
};
use hardloop_numerics::fpga::{BackendChoice, FpgaBackend};

pub(super) const TOO_MANY_FORCES: &str = "too many signals are forced; release one first";

/// A fault in a block or an [`Io`](crate::io::Io).
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FaultReport {
    /// The step that failed, counted from 1.
    pub step: u64,
    /// The time that the step would have reached.
    pub t: f64,
    /// The block, or the `Io`.
    pub block: String,
    /// `non-finite`, `not-converged`, `singular`, `panic` or `other`.
    pub kind: &'static str,
    /// The cause in words.
    pub cause: String,
}

impl FaultReport {
    pub(super) fn new(
        catalogue: &Catalogue,
        fault_record: FaultRecord,
        detail: Option<String>,
    ) -> Self {
        let FaultRecord { failure, step, t } = fault_record;
        Self {
            step,
            t,
            block: catalogue.blocks[failure.block].name.clone(),
            kind: match failure.fault {
                Fault::NonFinite => "non-finite",
                Fault::NotConverged => "not-converged",
                Fault::Singular => "singular",
                Fault::Panicked => "panic",
                _ => "other",
            },
            cause: catalogue.cause(failure, detail),
        }
    }
}

impl fmt::Display for FaultReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            step,
            t,
            block,
            cause,
            ..
        } = self;
        write!(f, "`{block}` failed in step {step} (t = {t} s): {cause}")
    }
}

impl std::error::Error for FaultReport {}

/// A failure and when it happened.
#[derive(Clone, Copy, Debug)]
pub(super) struct FaultRecord {
    pub(super) failure: Failure,
    pub(super) step: u64,
    pub(super) t: f64,
}

/// A rig that is wired, allocated and at t = 0.
///
/// Give it to a [`Run`](super::Run), or step it yourself: then its buses are all in-process and
/// its worker threads' blocks run on your thread, with the same results. Only a `Run` opens its
/// other I/O, and starts its programs in lockstep.
pub struct Machine {
    pub(super) program: Box<Program>,
    pub(crate) io: IoList,
    pub(super) scenario: ScenarioState,
    pub(crate) local_peers: Vec<LocalPeer>,
    pub(crate) fpga: Arc<FpgaBackend>,
}

impl Machine {
    pub(crate) fn new(program: Program, mut io: IoList) -> Self {
        io.can_mut().saves_freshness = !program.guards.is_empty();
        let mut machine = Self {
            program: Box::new(program),
            io,
            scenario: ScenarioState::default(),
            local_peers: Vec::new(),
            fpga: FpgaBackend::new(BackendChoice::Absent, false),
        };
        machine.update_events();
        machine.note_coverage();
        machine
    }

    /// The names of its signals and blocks.
    pub fn catalogue(&self) -> &Arc<Catalogue> {
        &self.program.catalogue
    }

    /// Lets a run begin at once and end on time, whatever its test waits for.
    pub(crate) fn disable_waits(&mut self) {
        self.program.ready = None;
        self.program.waits.clear();
    }

    #[inline]
    pub(crate) fn network(&self) -> &Network {
        &self.io.can().network
    }

    #[inline]
    pub(super) fn network_mut(&mut self) -> &mut Network {
        &mut self.io.can_mut().network
    }

    /// The value of each signal, by slot.
    pub fn values(&self) -> &[f64] {
        &self.program.signals.values
    }

    /// The simulated time, in seconds.
    pub fn time(&self) -> f64 {
        self.values()[TIME_SLOT]
    }

    /// Holds a signal at a value, whatever writes it, until it is [released](Self::release).
    pub fn force(&mut self, name: &str, value: f64) -> input::Result<()> {
        let slot = self.catalogue().writable_slot(name, value)?;
        let signals = &mut self.program.signals;
        let has_room = signals.force(slot, OPERATOR, Distortion::held_at(value));
        has_room
            .then_some(())
            .ok_or_else(|| Error::new(TOO_MANY_FORCES))
    }

    /// Gives a forced signal back to its writer.
    pub fn release(&mut self, name: &str) -> input::Result<()> {
        self.unforce(self.catalogue().slot(name)?);
        Ok(())
    }

    /// Computes one step. Only a failure allocates.
    pub fn step(&mut self) -> Result<(), FaultReport> {
        let done = self.program.steps;
        self.program.costs.begin(clock::now());
        let now = self.program.step.nanos_after(done);
        self.advance(now, |_| {}, |_| {})
            .map_err(|failure| self.explain(self.fault_record(failure, done + 1, done)))
    }

    /// Shows `state` all that later steps depend on, the buses too.
    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.program.visit_state(state);
        self.program.signals.visit_forces(state);
        self.scenario.visit_state(state);
        self.io.visit_state(state);
    }

    /// Shows `state` what the last cycle took from outside, besides frames.
    pub(super) fn visit_inputs(&mut self, state: &mut StateVisitor<'_>) {
        self.fpga.visit_inputs(state);
        self.io.visit_inputs(state);
    }

    /// One step. If a block fails, none of the step's outputs have been written.
    #[inline]
    pub(super) fn advance(
        &mut self,
        now_ns: u64,
        on_arrival: impl FnMut(&Arrival),
        on_frame: impl FnMut(FrameEvent),
    ) -> Result<(), Failure> {
        if self.io.is_empty {
            return self.compute();
        }
        self.cycle(true, now_ns, on_arrival, on_frame)
    }

    /// Reads the inputs, computes a step if `is_step`, and writes the outputs last latched.
    #[inline]
    pub(super) fn cycle(
        &mut self,
        is_step: bool,
        now_ns: u64,
        mut on_arrival: impl FnMut(&Arrival),
        mut on_frame: impl FnMut(FrameEvent),
    ) -> Result<(), Failure> {
        let mut cycle = Cycle {
            now_ns,
            steps: self.program.steps,
            is_step,
            on_arrival: &mut on_arrival,
            on_frame: &mut on_frame,
        };
        self.program.costs.switch_to(IO_READ);
        self.io.read(&mut cycle, &mut self.program.signals)?;
        if is_step {
            self.compute()?;
            cycle.steps = self.program.steps;
        }
        self.program.costs.switch_to(IO_WRITE);
        if is_step {
            self.latch_outputs()?;
        }
        self.io.write(&cycle)
    }

    #[inline]
    fn compute(&mut self) -> Result<(), Failure> {
        self.prepare_scenario();
        self.program.step().map(|()| self.apply_scenario())
    }

    /// Gives each `Io` the values that it is to write.
    #[inline]
    pub(super) fn latch_outputs(&mut self) -> Result<(), Failure> {
        self.io.latch(&self.program.signals.values)
    }

    /// The name of a block that can be restored to no moment but t = 0, if there is one.
    pub(crate) fn unrestorable_block(&mut self) -> Option<String> {
        let mut found = None;
        self.program.for_each_block(|id, _, block| {
            found = found.or((!block.is_restorable()).then_some(id));
        });
        found.map(|id| self.catalogue().blocks[id].name.clone())
    }

    /// A failure in the run's step `step`, which began `done` steps after t = 0. A step that fails
    /// may or may not have moved the program's own count and time.
    pub(super) fn fault_record(&self, failure: Failure, step: u64, done: u64) -> FaultRecord {
        let t = self.program.step.seconds_after(done + 1);
        FaultRecord { failure, step, t }
    }

    /// The report of a failure, while the blocks are still in the state that failed.
    pub(super) fn explain(&mut self, fault_record: FaultRecord) -> FaultReport {
        let mut detail = self.io.explain(fault_record.failure.block);
        self.program.for_each_block(|id, _, block| {
            if id == fault_record.failure.block {
                detail = block.explain(fault_record.failure.fault);
            }
        });
        FaultReport::new(self.catalogue(), fault_record, detail)
    }
}
