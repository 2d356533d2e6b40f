//! A rig's CAN buses, and the programs that run in lockstep on them, as one [`Io`].

use std::{io, ops::Range};

use super::{
    Cycle, FreezeHandler, Input, Inputs, Io, IoReport, OpenContext, Readiness, SafeReason,
    ShouldStop, lockstep::Lockstep,
};
use hardloop_can::{ClockMode, Network, NodeId};
use hardloop_core::{input::Result, signal::StateVisitor, sys};

/// A CAN node and the slots of its signals.
pub(crate) struct NodeSlots {
    pub(crate) node: NodeId,
    pub(crate) received: Range<usize>,
    pub(crate) sent: Range<usize>,
    /// The block whose outputs are `sent`.
    pub(crate) sender: usize,
}

/// Its inputs and outputs are those of each node in turn.
pub(crate) struct CanIo {
    pub(crate) network: Network,
    pub(crate) lockstep: Lockstep,
    pub(crate) nodes: Vec<NodeSlots>,
    /// Whether a check depends on the ages of messages, which are then part of the state.
    pub(crate) saves_freshness: bool,
}

impl Io for CanIo {
    fn inputs(&self) -> Vec<Input> {
        let mut inputs = Vec::new();
        for &NodeSlots { node, .. } in &self.nodes {
            let ports = self.network.outputs(node).iter().cloned();
            let mut values = vec![0.0; ports.len()];
            self.network.publish(node, &mut values);
            let pairs = ports.zip(values);
            inputs.extend(pairs.map(|(port, value)| Input::unmonitored(port, value)));
        }
        inputs
    }

    fn describe(&self) -> String {
        let mut lines = self.network.describe();
        let testers = self.network.testers();
        lines.extend(testers.map(|tester| format!("uds {}: a diagnostic tester", tester.name)));
        lines.extend(self.lockstep.describe());
        lines.join("\n")
    }

    fn open(&mut self, context: &OpenContext) -> Result<()> {
        let pace = match context.is_real_time {
            true => ClockMode::RealTime,
            false => ClockMode::Free,
        };
        let (setup, priority) = (
            context.thread_setup(),
            context.loop_priority.saturating_sub(1),
        );
        let folder = context.safe_frames_folder.as_deref();
        self.network.keep_safe_frames_in(folder);
        self.network.open(pace, move || {
            setup();
            // The host refuses this only if it refuses the loop too, which is reported.
            if priority > 0 {
                _ = sys::thread::set_fifo(priority);
            }
        })?;
        self.lockstep.open(&mut self.network, pace)
    }

    fn read(&mut self, cycle: &mut Cycle<'_>, inputs: &mut Inputs) -> io::Result<()> {
        let network = &mut self.network;
        network.begin_period(cycle.is_step || cycle.steps > 0);
        network.begin_step_with_events(&mut *cycle.on_arrival, &mut *cycle.on_frame);
        self.lockstep.tick(network);
        let mut rest = &mut inputs.values[..];
        for NodeSlots { node, received, .. } in &self.nodes {
            if let Some(values) = rest.split_off_mut(..received.len()) {
                network.publish(*node, values);
            }
        }
        Ok(())
    }

    fn latch(&mut self, mut outputs: &[f64]) {
        for NodeSlots { node, sent, .. } in &self.nodes {
            if let Some(values) = outputs.split_off(..sent.len()) {
                // It refuses only values that are not finite.
                _ = self.network.sample(*node, values);
            }
        }
    }

    fn write(&mut self, cycle: &Cycle<'_>, _: &[f64]) -> io::Result<()> {
        self.network.end_step(cycle.now_ns);
        Ok(())
    }

    fn go_safe(&mut self, reason: SafeReason, now_ns: u64) -> io::Result<()> {
        match reason {
            // The cyclic frames go on, and carry the safe values.
            SafeReason::Holding => self.network.end_step(now_ns),
            SafeReason::Fault | SafeReason::End => self.network.go_safe(now_ns),
        }
        Ok(())
    }

    fn close(&mut self, report: &mut IoReport) -> io::Result<()> {
        // The programs go first, or they would fail on a bus that has gone.
        report.lockstep = self.lockstep.close();
        report.frames = self.network.close();
        report.bus_faults = self.network.faults();
        Ok(())
    }

    fn freeze_handler(&self) -> Option<FreezeHandler> {
        let alarm = self
            .network
            .has_failsafe()
            .then(|| self.network.failsafe_trigger())?;
        Some(Box::new(move || alarm.raise()))
    }

    fn needs_real_time(&self) -> bool {
        !self.lockstep.covers_outside_interfaces(&self.network)
    }

    fn exclusive_resources(&self) -> Vec<String> {
        // An slcan server on port 0 gets a port of its own.
        let interfaces = self.network.outside_interfaces().filter(
            |it| !matches!(it, hardloop_can::Interface::Slcan(address) if address.port() == 0),
        );
        let sockets = self.lockstep.sockets().filter_map(|it| it.file_name());
        let sockets = sockets.map(|name| name.display().to_string());
        interfaces.map(ToString::to_string).chain(sockets).collect()
    }

    fn start(&mut self, should_stop: ShouldStop) {
        self.lockstep.join(move || should_stop());
    }

    fn synchronise(&mut self) -> Readiness {
        self.lockstep.collect(&mut self.network)
    }

    fn is_simulation(&self) -> bool {
        true
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.network.visit_state(state);
        if self.saves_freshness {
            self.network.visit_freshness(state);
        }
    }

    fn visit_inputs(&mut self, state: &mut StateVisitor<'_>) {
        self.network.visit_interface_states(state);
    }
}
