//! One participant on a bus: signals in, frames out, and the reverse.

mod events;
mod freshness;
mod pages;
mod read;
mod receiver;
mod schedule;
mod sender;

use super::{
    frame::{Filter, Format, Frame, Id},
    injection::FrameFault,
    link::BusState,
};
pub use freshness::{Freshness, Quantity, stale_after};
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

/// A frame on its way out. It gets its counter and checksum at the moment that it leaves.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outgoing {
    /// The frame.
    pub frame: Frame,
    /// Each message, and each page of a multiplexed one, has a mailbox of its own. A frame
    /// makes an older one that still waits in its mailbox stale.
    pub mailbox: usize,
    pub tamper: FrameFault,
}

impl Outgoing {
    pub fn new(frame: Frame, mailbox: usize) -> Self {
        Self {
            frame,
            mailbox,
            tamper: FrameFault::NONE,
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.frame.visit_state(state);
        state.count(&mut self.mailbox);
        self.tamper.visit_state(state);
    }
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
    held: Vec<f64>,
    published: Vec<f64>,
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
    pub fn freeze(&self, frame: &mut Frame) {
        if let Some(Route::Receiver(index)) = self.route(frame) {
            self.receivers[index]
                .verifier
                .iter()
                .for_each(|verifier| verifier.freeze(frame));
        }
    }

    /// Decodes a frame from the bus. Returns whether it is one that this node receives.
    pub fn accept(&mut self, frame: &Frame, stamp_ns: u64) -> bool {
        self.note_announcement(frame);
        match self.route(frame) {
            Some(Route::Receiver(index)) => {
                self.receivers[index].accept(frame, stamp_ns, &mut self.published);
                true
            }
            // Two senders of one identifier destroy each other's frames, so ours gives way.
            Some(Route::Sender(index)) => {
                let sender = &mut self.senders[index];
                if !sender.muted || sender.statistics.conflicts > 0 {
                    self.published[CONFLICTS] += f64::from(!sender.muted);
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
        self.published[CONFLICTS] as u64
    }

    /// Takes what the bus's interface reports.
    pub fn observe(&mut self, state: BusState, error_frames: u64) {
        self.published[STATE] = f64::from(state as u8);
        self.published[ERROR_FRAMES] = error_frames as f64;
    }

    /// Copies out the received signals and their status.
    pub fn publish(&self, outputs: &mut [f64]) {
        outputs
            .iter_mut()
            .zip(&self.published)
            .for_each(|(output, value)| *output = *value);
    }

    /// Takes the values that frames carry from now on: all of them, or none.
    pub fn sample(&mut self, inputs: &[f64]) -> Result<(), NonFinite> {
        if let Some(input) = inputs.iter().position(|value| !value.is_finite()) {
            return Err(NonFinite { input });
        }
        self.held
            .iter_mut()
            .zip(inputs)
            .for_each(|(held, value)| *held = *value);
        self.is_safe = false;
        Ok(())
    }

    /// Ends a step: sends what is due, with the values last sampled, and ages what was received.
    pub fn transmit(&mut self, mut sink: impl FnMut(Outgoing)) {
        for (cycle, sender) in self.cycles.iter_mut().zip(&mut self.senders) {
            if cycle.tick() {
                sender.send_cyclic(&self.held, self.is_safe, &mut sink);
            }
        }
        for &index in &self.with_events {
            self.senders[index].send_events(&self.held, self.is_safe, &mut sink);
        }
        for receiver in &mut self.receivers {
            receiver.tick(&mut self.published);
        }
    }

    /// The values last sampled.
    pub fn held(&self) -> &[f64] {
        &self.held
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
            sender.send_safe(&self.held, &mut sink);
        }
    }

    /// Shows `state` all that later steps depend on. The statistics are not part of it, nor is
    /// the state of the bus: a message that was stopped stays so.
    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.numbers(&mut self.held);
        state.numbers(&mut self.published[BUS_STATUS.len()..]);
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

    /// The identifiers that this node sends.
    pub fn sent_ids(&self) -> impl Iterator<Item = Id> {
        let heard = self.senders.iter().filter(|sender| !sender.muted);
        heard.map(|sender| sender.message.id)
    }

    /// The identifiers that this node receives, and its own, which it must not hear.
    pub fn filters(&self) -> impl Iterator<Item = Filter> {
        self.exact
            .iter()
            .chain(&self.masked)
            .map(|&(filter, _)| filter)
            .chain(self.announcement_filter())
    }
}
