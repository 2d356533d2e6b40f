//! What a test asks of the buses: how fresh its messages are, and whether its scenario reached
//! them.

use super::{Network, NodeId, NodeRole};
use crate::{
    node::{Freshness, OutputRole},
    statistics::SendStatistics,
};
use hardloop_core::signal::StateVisitor;

/// A message that a node sends or receives, by its index among those.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MessageId(NodeId, usize);

/// The counts of a sent message, and whose it is.
pub struct SentMessage<'a> {
    /// `BUS.MESSAGE`.
    pub name: String,
    /// Whether the rig sends it, and not a virtual ECU.
    pub is_own: bool,
    /// Its counts so far.
    pub statistics: &'a SendStatistics,
    last_saturated: Option<(&'a str, f64)>,
}

impl SentMessage<'_> {
    /// The last value that saturated, in words that follow the message's name.
    pub fn example(&self) -> String {
        let words = |(signal, value)| format!(", such as {value} for `{signal}`");
        self.last_saturated.map(words).unwrap_or_default()
    }
}

impl Network {
    /// The received message that a node's output belongs to, and the output's role.
    pub fn output_role(&self, id: NodeId, output: usize) -> Option<(MessageId, OutputRole)> {
        let node = (id.role == NodeRole::Member).then(|| self.node(id))?;
        let (message, output_role) = node.output_role(output)?;
        Some((MessageId(id, message), output_role))
    }

    /// `BUS.MESSAGE`, of a received message.
    pub fn received_name(&self, MessageId(id, message): MessageId) -> String {
        let message = &self.node(id).receivers[message].message;
        format!("{}.{}", self.buses[id.bus].name, message.name)
    }

    /// How fresh a received message is, or one of its signals.
    pub fn freshness(&self, message: MessageId, signal: Option<usize>) -> Freshness {
        let (MessageId(id, index), node) = (message, self.node(message.0));
        let mut freshness = node.freshness(index, signal);
        // Outside, jitter alone puts several frames into a step now and then.
        if self.interface(id).is_outside() {
            freshness.is_overwritten &= node.is_faster_than_step(index);
            freshness.age = freshness.age.map(|age| age.min(freshness.age_of_backlog));
        }
        freshness
    }

    /// Whether any message is fresh on the bus of this one.
    pub fn has_fresh_message_on_bus(&self, MessageId(id, _): MessageId) -> bool {
        let mut all = (0..self.node(id).receivers.len()).map(|index| MessageId(id, index));
        all.any(|message| self.freshness(message, None).is_fresh())
    }

    /// Whether the node that sends this message has had cyclic ones, and they are all stale.
    pub fn has_sender_stopped(&self, MessageId(id, index): MessageId) -> bool {
        let receivers = &self.node(id).receivers;
        let senders = &receivers[index].message.senders;
        let is_its =
            |&other: &usize| !senders.is_empty() && receivers[other].message.senders == *senders;
        let others = (0..receivers.len()).filter(is_its);
        let others = others.map(|other| self.freshness(MessageId(id, other), None));
        let mut cyclic = others
            .filter(|it| it.age.and(it.limit).is_some())
            .peekable();
        cyclic.peek().is_some() && cyclic.all(|it| !it.is_fresh())
    }

    /// Saves or restores what [`freshness`](Self::freshness) depends on.
    pub fn visit_freshness(&mut self, state: &mut StateVisitor<'_>) {
        for member in self
            .buses
            .iter_mut()
            .flat_map(|bus| bus.members.first_mut())
        {
            member.node.visit_freshness(state);
        }
    }

    /// The sent message that carries a node's input.
    pub fn message_of_input(&self, id: NodeId, input: usize) -> Option<MessageId> {
        let node = (id.role == NodeRole::Member).then(|| self.node(id))?;
        let (name, _) = node.inputs().get(input)?.name.split_once('.')?;
        let mut senders = node.senders.iter();
        let message = senders.position(|sender| sender.message.has_name(name))?;
        Some(MessageId(id, message))
    }

    /// How many frames of a sent message have been due.
    pub fn frames_sent(&self, MessageId(id, message): MessageId) -> u64 {
        self.node(id).senders[message].statistics.sent
    }

    /// Every message that the rig or a virtual ECU sends.
    pub fn sent_messages(&self) -> impl Iterator<Item = SentMessage<'_>> {
        self.buses.iter().flat_map(|bus| {
            let members = bus.members.iter().enumerate();
            members.flat_map(move |(index, member)| {
                member.node.senders.iter().map(move |sender| SentMessage {
                    name: format!("{}.{}", bus.name, sender.message.name),
                    is_own: index == 0,
                    statistics: &sender.statistics,
                    last_saturated: (sender.last_saturated)
                        .map(|(signal, value)| (&*sender.message.signals[signal].name, value)),
                })
            })
        })
    }

    /// The frames that the fault of `owner` has affected, while that is active.
    pub fn affected_frames(&self, owner: u32) -> Option<u64> {
        let mut buses = self.buses.iter();
        buses.find_map(|bus| bus.injector.affected_frames(owner))
    }

    /// Begins a period of the loop. Before the first step, frames count neither towards a fault's
    /// limit nor as unexplained losses.
    #[inline]
    pub fn begin_period(&mut self, has_started: bool) {
        (self.buses.iter_mut()).for_each(|bus| bus.injector.is_counting = has_started);
    }

    /// Each bus's name, and the frames that any node lost on it and that no fault accounts for.
    pub fn unexplained_losses(&self) -> impl Iterator<Item = (&str, u64)> {
        let buses = self.buses.iter();
        buses.map(|bus| (&*bus.name, bus.unexplained_losses()))
    }
}
