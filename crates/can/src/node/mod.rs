//! One participant on a bus: signals in, frames out, and the reverse.

mod binding;
mod events;
mod freshness;
mod multi_packet;
mod mux_groups;
mod read;
mod receiver;
mod schedule;
mod sender;

use crate::{
    bus_state::BusState,
    frame::{Filter, Format, Frame, Id},
    outgoing::Outgoing,
};
pub use freshness::{Freshness, OutputRole, stale_after};
use hardloop_core::{
    input::{Formula, Place},
    signal::{Port, StateVisitor},
};
use receiver::Receiver;
use schedule::Cycle;
pub(super) use sender::Sender;

/// The outputs that come before those of any message.
const BUS_STATUS: [&str; 3] = ["state", "error_frames", "conflicts"];
const STATE: usize = 0;
const ERROR_FRAMES: usize = 1;
const CONFLICTS: usize = 2;

/// A value that a node sends, and that the rig must supply.
#[derive(Clone, Debug)]
pub struct Input {
    /// `Message.Signal`.
    pub name: String,
    /// The signal or expression that supplies it, as the user wrote it.
    pub source: String,
    /// Where that is written.
    pub place: Place,
    /// The unit that the node takes it in.
    pub unit: String,
}

impl Input {
    /// The source and its place.
    pub fn formula(&self) -> Formula {
        Formula {
            text: self.source.clone(),
            place: self.place.clone(),
        }
    }
}

/// An input was NaN or infinite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NonFinite {
    /// Its index among the node's inputs.
    pub input: usize,
}

/// A node on a bus. The first is the rig's own, and the others are virtual ECUs.
pub(super) struct Member {
    pub name: String,
    pub node: Node,
    pub first_mailbox: usize,
}

/// What a node does with an identifier.
#[derive(Clone, Copy, Debug)]
enum Route {
    Receiver(usize),
    Sender(usize),
}

/// The messages that one `[bus.NAME]` section sends and receives.
///
/// A node has no clock: each call of [`Node::transmit`] is one step. Only reading one allocates.
#[derive(Clone, Debug, Default)]
pub(super) struct Node {
    pub senders: Vec<Sender>,
    pub receivers: Vec<Receiver>,
    /// Each sender's cycle. They lie together because a step looks at them all.
    cycles: Vec<Cycle>,
    /// The senders that an event can trigger.
    with_events: Vec<usize>,
    /// Routes of one identifier, sorted by it.
    exact: Vec<(Filter, Route)>,
    /// Routes of several identifiers, the most particular first.
    masked: Vec<(Filter, Route)>,
    inputs: Vec<Input>,
    outputs: Vec<Port>,
    input_values: Vec<f64>,
    output_values: Vec<f64>,
    is_safe: bool,
}

impl Node {
    /// What [`Node::sample`] takes, in order.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// What [`Node::publish`] gives, in order.
    pub fn outputs(&self) -> &[Port] {
        &self.outputs
    }

    fn route(&self, frame: &Frame) -> Option<Route> {
        let id = frame.id();
        let exact = self
            .exact
            .binary_search_by_key(&id, |(filter, _)| filter.id)
            .ok();
        let route = exact
            .map(|index| &self.exact[index])
            .or_else(|| self.masked.iter().find(|(filter, _)| filter.passes(id)));
        route
            .filter(|_| frame.format() != Format::Remote)
            .map(|&(_, route)| route)
    }

    /// Gives a received frame the counter of the one before.
    pub fn repeat_counter(&self, frame: &mut Frame) {
        if let Some(Route::Receiver(index)) = self.route(frame) {
            self.receivers[index]
                .checker
                .iter()
                .for_each(|checker| checker.repeat_counter(frame));
        }
    }

    /// Decodes a frame from the bus. Returns whether it is one that this node receives.
    pub fn accept(&mut self, frame: &Frame, stamp_ns: u64) -> bool {
        self.note_announcement(frame);
        match self.route(frame) {
            Some(Route::Receiver(index)) => {
                self.receivers[index].accept(frame, stamp_ns, &mut self.output_values);
                true
            }
            // Two senders of one identifier corrupt each other's frames, so ours stops.
            Some(Route::Sender(index)) => {
                let sender = &mut self.senders[index];
                if !sender.muted || sender.statistics.conflicts > 0 {
                    self.output_values[CONFLICTS] += f64::from(!sender.muted);
                    sender.statistics.conflicts += 1;
                    sender.muted = true;
                }
                false
            }
            None => false,
        }
    }

    /// How many messages have stopped because another node sends them.
    pub fn conflicts(&self) -> u64 {
        self.output_values[CONFLICTS] as u64
    }

    /// Takes what the bus's interface reports.
    pub fn observe(&mut self, state: BusState, error_frames: u64) {
        self.output_values[STATE] = f64::from(state as u8);
        self.output_values[ERROR_FRAMES] = error_frames as f64;
    }

    /// Copies out the received signals and their status.
    pub fn publish(&self, outputs: &mut [f64]) {
        outputs
            .iter_mut()
            .zip(&self.output_values)
            .for_each(|(output, value)| *output = *value);
    }

    /// Takes the values that frames carry from now on: all of them, or none.
    pub fn sample(&mut self, inputs: &[f64]) -> Result<(), NonFinite> {
        if let Some(input) = inputs.iter().position(|value| !value.is_finite()) {
            return Err(NonFinite { input });
        }
        self.input_values
            .iter_mut()
            .zip(inputs)
            .for_each(|(input_values, value)| *input_values = *value);
        self.is_safe = false;
        Ok(())
    }

    /// Ends a step: sends what is due, with the values last sampled, and ages what was received.
    pub fn transmit(&mut self, mut sink: impl FnMut(Outgoing)) {
        for (cycle, sender) in self.cycles.iter_mut().zip(&mut self.senders) {
            if cycle.tick() {
                sender.send_cyclic(&self.input_values, self.is_safe, &mut sink);
            }
        }
        for &index in &self.with_events {
            self.senders[index].send_events(&self.input_values, self.is_safe, &mut sink);
        }
        for receiver in &mut self.receivers {
            receiver.tick(&mut self.output_values);
        }
    }

    /// The values last sampled.
    pub fn input_values(&self) -> &[f64] {
        &self.input_values
    }

    /// Whether it keeps to its safe values.
    pub fn is_safe(&self) -> bool {
        self.is_safe
    }

    /// Sends each message that has safe values at once, and keeps to them until the next sample.
    /// The other messages stop until then.
    pub fn transmit_safe(&mut self, mut sink: impl FnMut(Outgoing)) {
        self.is_safe = true;
        for sender in &mut self.senders {
            sender.send_safe(&self.input_values, &mut sink);
        }
    }

    /// Saves or restores all that later steps depend on. The statistics are not part of it, nor is
    /// the state of the bus: a message that was stopped stays so.
    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.numbers(&mut self.input_values);
        state.numbers(&mut self.output_values[BUS_STATUS.len()..]);
        self.cycles
            .iter_mut()
            .for_each(|cycle| cycle.visit_state(state));
        state.flag(&mut self.is_safe);
        self.senders
            .iter_mut()
            .for_each(|sender| sender.visit_state(state));
        self.receivers
            .iter_mut()
            .for_each(|receiver| receiver.visit_state(state));
    }

    /// The index of the received message that an output belongs to, and the output's role.
    pub fn output_role(&self, output: usize) -> Option<(usize, OutputRole)> {
        let mut receivers = self.receivers.iter().enumerate();
        receivers.find_map(|(index, receiver)| Some((index, receiver.output_role(output)?)))
    }

    pub fn freshness(&self, message: usize, signal: Option<usize>) -> Freshness {
        let receiver = self.receivers.get(message);
        receiver.map_or_else(Freshness::default, |receiver| receiver.freshness(signal))
    }

    pub fn is_faster_than_step(&self, message: usize) -> bool {
        self.receivers[message].is_faster_than_step()
    }

    pub fn visit_freshness(&mut self, state: &mut StateVisitor<'_>) {
        (self.receivers.iter_mut()).for_each(|receiver| receiver.visit_freshness(state));
    }

    /// The identifiers that this node sends.
    pub fn sent_ids(&self) -> impl Iterator<Item = Id> {
        let heard = self.senders.iter().filter(|sender| !sender.muted);
        heard.map(|sender| sender.message.id)
    }

    /// The identifiers that this node receives, and those that it sends, to detect conflicts.
    pub fn filters(&self) -> impl Iterator<Item = Filter> {
        self.exact
            .iter()
            .chain(&self.masked)
            .map(|&(filter, _)| filter)
            .chain(self.announcement_filter())
    }
}
