//! The loop's own engine, driven by a recording in place of the clock, the buses and the operator.

use std::sync::Arc;

use super::{
    catalogue::Catalogue,
    command::Command,
    controller::Controller,
    engine::{Engine, Mode},
    journal::CycleKind,
    lock,
    machine::{FaultReport, Machine},
    run::connect,
    settings::Settings,
};
use crate::io::SafeReason;
use hardloop_can::{Frame, FrameEvent};
use hardloop_core::{
    input::{Error, Result},
    signal::Snapshot,
};

pub(crate) struct ReplayEngine(pub(super) Box<Engine>, pub(super) Controller);

impl ReplayEngine {
    /// Opens no `Io`.
    pub(crate) fn new(mut machine: Machine, settings: Settings) -> Self {
        machine.network_mut().enter_replay();
        // The run did the same before its first step, and a refusal changes nothing.
        _ = machine.latch_outputs();
        let (controller, engine) = connect(machine, settings);
        Self(engine, controller)
    }

    pub(crate) fn catalogue(&self) -> &Arc<Catalogue> {
        self.0.machine.catalogue()
    }

    pub(crate) fn values(&self) -> &[f64] {
        self.0.machine.values()
    }

    /// How often the recorded run had fallen back from the FPGA, by now.
    pub(crate) fn fallbacks(&self) -> u64 {
        self.0.machine.fpga.recorded_fallbacks()
    }

    /// Takes a recorded state, which knows nothing of the signals in `omitted_slots`.
    pub(crate) fn restore(
        &mut self,
        state: &Snapshot,
        omitted_slots: &[usize],
        is_safe: bool,
    ) -> Result<()> {
        let machine = &mut self.0.machine;
        if let Some(name) = machine.unrestorable_block() {
            let message = format!(
                "`{name}` cannot save its state, so a replay cannot begin in the middle of the run, or go on after a gap"
            );
            return Err(Error::new(message).with_help("`hardloop export` still reads it all"));
        }
        machine.program.leave_out_of_state(omitted_slots);
        let fits = Snapshot::of(|state| machine.visit_state(state))
            .words()
            .len()
            == state.words().len();
        if fits {
            state.restore(|state| machine.visit_state(state));
        }
        machine.program.leave_out_of_state(&[]);
        machine.network_mut().enter_replay();
        self.0.mode = if is_safe { Mode::Safe } else { Mode::Running };
        fits.then_some(()).ok_or_else(|| {
            Error::new("its saved state does not fit this rig as it is built here")
                .with_help("replay it with the release that recorded it, and without `--signal` for an observer's outputs")
        })
    }

    /// Queues a frame from outside, for the next cycle.
    pub(crate) fn feed(&mut self, bus: usize, frame: Frame, stamp: u64) {
        self.0.machine.network_mut().replay_frame(bus, frame, stamp);
    }

    /// Queues a frame that a program in lockstep sent, for the next cycle.
    pub(crate) fn resubmit(&mut self, bus: usize, frame: Frame) {
        self.0.machine.network_mut().replay_submit(bus, frame);
    }

    /// Takes the values from outside that are no frames.
    pub(crate) fn take_inputs(&mut self, inputs: &Snapshot) {
        inputs.restore(|state| self.0.machine.visit_inputs(state));
    }

    /// One period, as step `step`. It returns the fault, if the step failed.
    pub(crate) fn cycle(
        &mut self,
        cycle: CycleKind,
        step: u64,
        now: u64,
        mut seen: impl FnMut(FrameEvent),
    ) -> Option<FaultReport> {
        self.0.cycles += 1;
        let (monitor, cycles) = (&mut self.0.monitor, self.0.cycles);
        let seen = |frame_event| {
            monitor.note(&frame_event, cycles);
            seen(frame_event);
        };
        let machine = &mut self.0.machine;
        machine.program.costs.begin(0);
        let done = machine.program.steps;
        let failure = match cycle {
            CycleKind::Idle => machine.cycle(false, now, |_| {}, seen).err()?,
            CycleKind::Step | CycleKind::Fault => machine.advance(now, |_| {}, seen).err()?,
        };
        machine.io.go_safe(SafeReason::Fault, now);
        self.0.mode = Mode::Safe;
        Some(machine.explain(machine.fault_record(failure, step, done)))
    }

    pub(crate) fn execute(&mut self, mut command: Command) -> Result<()> {
        self.0.execute(&mut command).map_err(Error::new)?;
        if let Command::Inject(fault, _, index) = command {
            lock(&self.1.injected).note(index, fault.keys);
        }
        Ok(())
    }
}
