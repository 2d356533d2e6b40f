//! A program joined to its buses and devices.

use std::{fmt, ops::Range, sync::Arc};

use serde::Serialize;

use super::{
    Catalogue, Companion,
    costs::{CAN_RECEIVE, CAN_SEND},
    program::{Culprit, Failure, Program, TIME_SLOT},
    script::Script,
};
use crate::io::{device::Attachment, link::Link, lockstep::Lockstep};
use hardloop_can::{Arrival, FrameEvent, Network, NodeId};
use hardloop_core::{
    signal::{Fault, StateVisitor},
    sys::clock,
};
use hardloop_numerics::fpga::{Choice, Fabric};

/// A CAN node and its signals.
pub(crate) struct Station {
    pub(crate) node: NodeId,
    pub(crate) received: Range<usize>,
    pub(crate) sent: Range<usize>,
    /// The block whose outputs are `sent`.
    pub(crate) sender: usize,
}

/// A fault in a block.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FaultReport {
    /// The step that failed, counted from 1.
    pub step: u64,
    /// The time that the step would have reached.
    pub t: f64,
    /// The block.
    pub block: String,
    /// `non-finite`, `not-converged`, `singular`, `panic` or `other`.
    pub kind: &'static str,
    /// The cause in words.
    pub cause: String,
}

impl FaultReport {
    pub(super) fn new(catalogue: &Catalogue, incident: Incident, detail: Option<String>) -> Self {
        let Incident { failure, step, t } = incident;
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
pub(super) struct Incident {
    pub(super) failure: Failure,
    pub(super) step: u64,
    pub(super) t: f64,
}

/// A rig that is wired, allocated and at t = 0.
///
/// Give it to a [`Run`](super::Run), or step it yourself: then its buses are all in-process and
/// its worker threads' blocks run on your thread, with the same results. Only a `Run` starts its
/// programs in lockstep.
pub struct Machine {
    pub(super) program: Box<Program>,
    pub(super) network: Network,
    pub(crate) lockstep: Lockstep,
    pub(super) script: Script,
    stations: Vec<Station>,
    pub(super) devices: Vec<Attachment>,
    pub(super) links: Vec<Link>,
    pub(super) companions: Vec<Companion>,
    pub(crate) fabric: Arc<Fabric>,
}

impl Machine {
    pub(crate) fn new(
        program: Program,
        network: Network,
        lockstep: Lockstep,
        stations: Vec<Station>,
        devices: Vec<Attachment>,
        links: Vec<Link>,
    ) -> Self {
        let program = Box::new(program);
        let mut machine = Self {
            program,
            network,
            lockstep,
            script: Script::default(),
            stations,
            devices,
            links,
            companions: Vec::new(),
            fabric: Fabric::new(Choice::Nothing, false),
        };
        machine.take_cues();
        machine.note_coverage();
        machine
    }

    /// The names of its signals and blocks.
    pub fn catalogue(&self) -> &Arc<Catalogue> {
        &self.program.catalogue
    }

    /// Lets a run begin at once and end on time, whatever its test waits for.
    pub(crate) fn wait_for_nothing(&mut self) {
        self.program.ready = None;
        self.program.waits.clear();
    }

    /// Its buses.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// Its devices. Only a [`Run`](super::Run) opens them.
    pub fn devices(&self) -> &[Attachment] {
        &self.devices
    }

    /// The same, so that whoever steps the machine can stand in for one.
    pub fn devices_mut(&mut self) -> &mut [Attachment] {
        &mut self.devices
    }

    /// The value of each signal, by slot.
    pub fn values(&self) -> &[f64] {
        &self.program.signals.values
    }

    /// The simulated time, in seconds.
    pub fn time(&self) -> f64 {
        self.values()[TIME_SLOT]
    }

    /// Computes one step. Only a failure allocates.
    pub fn step(&mut self) -> Result<(), FaultReport> {
        let done = self.program.steps;
        self.program.costs.begin(clock::now());
        let now = self.program.step.nanos_after(done);
        self.advance(now, |_| {}, |_| {})
            .map_err(|failure| self.explain(self.incident(failure, done + 1, done)))
    }

    /// Shows `state` all that later steps depend on, the buses too.
    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.program.visit_state(state);
        self.program.signals.visit_forces(state);
        self.script.visit_state(state);
        self.network.visit_state(state);
        if !self.program.guards.is_empty() {
            self.network.visit_freshness(state);
        }
        self.visit_devices_and_links(state);
    }

    /// Shows `state` what the last period took from outside, besides frames.
    pub(super) fn visit_inputs(&mut self, state: &mut StateVisitor<'_>) {
        self.fabric.visit_inputs(state);
        self.network.visit_conditions(state);
        self.visit_devices_and_links(state);
    }

    fn visit_devices_and_links(&mut self, state: &mut StateVisitor<'_>) {
        for device in &mut self.devices {
            state.numbers(device.inlet.values_mut());
        }
        for link in &mut self.links {
            state.numbers(&mut link.values);
        }
    }

    /// One step. After a failure, nothing of the step has reached a bus.
    #[inline]
    pub(super) fn advance(
        &mut self,
        now: u64,
        taken: impl FnMut(&Arrival),
        seen: impl FnMut(FrameEvent),
    ) -> Result<(), Failure> {
        let is_alone = self.devices.is_empty() && self.lockstep.is_empty() && self.links.is_empty();
        if is_alone && self.stations.is_empty() {
            self.lead_script();
            return self.program.step().map(|()| self.follow_script());
        }
        self.network.begin_period(true);
        self.receive(taken, seen);
        self.receive_from_links(now);
        self.lead_script();
        self.program.step()?;
        self.follow_script();
        self.program.costs.switch_to(CAN_SEND);
        self.sample()?;
        self.network.end_step(now);
        self.send_on_links(now);
        for device in &mut self.devices {
            device.offer(self.program.steps, &self.program.signals.values);
        }
        Ok(())
    }

    /// A period in which the buses go on with the values last sampled, and nothing else moves.
    pub(super) fn idle(
        &mut self,
        now: u64,
        taken: impl FnMut(&Arrival),
        seen: impl FnMut(FrameEvent),
    ) {
        self.network.begin_period(self.program.steps > 0);
        self.receive(taken, seen);
        self.receive_from_links(now);
        self.program.costs.switch_to(CAN_SEND);
        self.network.end_step(now);
        self.send_on_links(now);
    }

    /// Gives the buses the values that they are to send.
    pub(super) fn sample(&mut self) -> Result<(), Failure> {
        for station in &self.stations {
            let values = &self.program.signals.values[station.sent.clone()];
            self.network
                .sample(station.node, values)
                .map_err(|bad| Failure {
                    block: station.sender,
                    fault: Fault::NonFinite,
                    culprit: Culprit::Signal(station.sent.start + bad.input),
                })?;
        }
        self.sample_links()
    }

    /// The name of a block that can be restored to no moment but t = 0, if there is one.
    pub(crate) fn unrestorable(&mut self) -> Option<String> {
        let mut found = None;
        self.program.for_each_block(|id, _, block| {
            found = found.or((!block.is_restorable()).then_some(id));
        });
        found.map(|id| self.catalogue().blocks[id].name.clone())
    }

    pub(super) fn has_buses(&self) -> bool {
        !self.stations.is_empty()
    }

    /// A failure in the run's step `step`, which began `done` steps after t = 0. A step that fails
    /// may or may not have moved the program's own count and time.
    pub(super) fn incident(&self, failure: Failure, step: u64, done: u64) -> Incident {
        let t = self.program.step.seconds_after(done + 1);
        Incident { failure, step, t }
    }

    /// Words for the failure that the blocks' present state ended in.
    pub(super) fn explain(&mut self, incident: Incident) -> FaultReport {
        let mut detail = None;
        self.program.for_each_block(|id, _, block| {
            if id == incident.failure.block {
                detail = block.explain(incident.failure.fault);
            }
        });
        FaultReport::new(self.catalogue(), incident, detail)
    }

    fn receive(&mut self, taken: impl FnMut(&Arrival), seen: impl FnMut(FrameEvent)) {
        self.program.costs.switch_to(CAN_RECEIVE);
        self.network.begin_watched_step(taken, seen);
        self.lockstep.tick(&mut self.network);
        for station in &self.stations {
            let signals = &mut self.program.signals;
            self.network
                .publish(station.node, &mut signals.values[station.received.clone()]);
            signals.written(&station.received);
        }
        for device in &mut self.devices {
            let signals = &mut self.program.signals;
            device.inlet.take();
            signals.values[device.written.clone()].copy_from_slice(device.inlet.values());
            signals.written(&device.written);
        }
    }
}
