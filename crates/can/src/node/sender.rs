//! A message that a node sends.

use std::{ops::Range, sync::Arc};

use super::{
    binding::{Binding, ValueSource},
    events::{EventRules, EventScheduler},
    mux_groups::{self, MuxGroup},
};
use crate::{
    codec::Codec, database::Message, frame::Frame, outgoing::Outgoing, protection::Protection,
    statistics::SendStatistics,
};
use hardloop_core::signal::{Span, StateVisitor};

/// When a message is sent.
#[derive(Clone, Debug)]
pub struct SendTiming {
    pub period: Option<Span>,
    /// The events that also send it.
    pub events: Option<EventRules>,
}

/// A signal that is written into each frame.
#[derive(Clone, Debug)]
struct SentSignal {
    signal: usize,
    codec: Codec,
    binding: Binding,
    start: u64,
    multiplexed: bool,
    /// Whether this is a multiplexer that some multiplex group sets.
    is_set_by_group: bool,
}

/// How many of a frame's values did not fit their bits, and how many left their range.
#[derive(Default)]
struct RangeViolations {
    saturated: u64,
    last_saturated: Option<(usize, f64)>,
    out_of_range: u64,
}

#[derive(Clone, Debug)]
pub struct Sender {
    pub message: Arc<Message>,
    pub timing: SendTiming,
    /// A frame with the signals that never change.
    pub template: Frame,
    pub protection: Option<Protection>,
    pub statistics: SendStatistics,
    /// Whether it sends nothing: the bus is listen-only, or another node has its identifier.
    pub muted: bool,
    /// The last signal that saturated, and the value that did not fit.
    pub last_saturated: Option<(usize, f64)>,
    sent_signals: Vec<SentSignal>,
    /// The multiplex groups that take turns, and then those that only the safe state has.
    groups: Vec<MuxGroup>,
    cyclic_groups: usize,
    /// The indices of the multiplex groups that carry a safe value.
    safe_groups: Vec<usize>,
    next_group: usize,
    first_mailbox: usize,
    events: EventScheduler,
}

impl Sender {
    /// `bindings` has an entry for each signal of the message.
    pub(super) fn new(
        message: Arc<Message>,
        mut template: Frame,
        bindings: &[Binding],
        protection: Option<Protection>,
        timing: SendTiming,
        first_mailbox: usize,
    ) -> Self {
        let mut groups = mux_groups::cyclic(&message, bindings);
        let cyclic_groups = groups.len();
        let mut safe_groups = Vec::new();
        for group in mux_groups::safe(&message, bindings, &groups) {
            // Frames of one identifier leave in the order of their mailboxes.
            let first = safe_groups.last().map_or(0, |last| last + 1);
            let known = (first..groups.len()).find(|&index| groups[index] == group);
            safe_groups.push(known.unwrap_or(groups.len()));
            groups.extend(known.is_none().then_some(group));
        }
        let (mut sent_signals, blank) = (Vec::new(), *template.payload());
        for (index, (signal, &binding)) in message.signals.iter().zip(bindings).enumerate() {
            let filler = signal.codec.field.get(&blank);
            let start = signal.start_raw.unwrap_or(filler);
            let is_set_by_group = groups
                .iter()
                .flatten()
                .any(|&(multiplexer, _)| multiplexer == index);
            let multiplexed = signal.mux_condition.is_some();
            let unset = binding.source == ValueSource::StartOffset
                && binding.safe.is_none()
                && !is_set_by_group;
            // Signals overlap in many files, and a filler must not wipe its neighbour.
            if unset && start == filler || signal.codec.field.bytes_needed() > template.length() {
                continue;
            }
            if unset && !multiplexed {
                signal.codec.field.put(template.payload_mut(), start);
            } else {
                sent_signals.push(SentSignal {
                    signal: index,
                    codec: signal.codec,
                    binding,
                    start,
                    multiplexed,
                    is_set_by_group,
                });
            }
        }
        // Multiplexers go before what they select, and what the rig sets goes over start values.
        sent_signals.sort_by_key(|sent| {
            (
                message.writing_order(&message.signals[sent.signal]),
                sent.binding.source != ValueSource::StartOffset,
            )
        });
        let has_inputs = bindings
            .iter()
            .any(|binding| matches!(binding.source, ValueSource::Input(_)));
        let mut rules = timing.events.clone();
        // A signal that nothing sets is never active, whatever fills its bits.
        rules.iter_mut().for_each(|rules| {
            rules.triggers.retain(|&(index, _)| {
                bindings[index].source != ValueSource::StartOffset
                    || message.signals[index].start_raw.is_some()
            });
        });
        let events = EventScheduler::new(
            rules,
            &message,
            *template.payload(),
            cyclic_groups,
            has_inputs,
        );
        Self {
            statistics: SendStatistics::new(&message.name, template.id()),
            message,
            timing,
            template,
            protection,
            muted: false,
            last_saturated: None,
            sent_signals,
            groups,
            cyclic_groups,
            safe_groups,
            next_group: 0,
            first_mailbox,
            events,
        }
    }

    pub fn mailboxes(&self) -> Range<usize> {
        self.first_mailbox..self.first_mailbox + self.groups.len()
    }

    /// Whether [`Sender::send_events`] can ever have something to do.
    pub fn has_events(&self) -> bool {
        self.events.is_enabled()
    }

    /// Sends the frame of the ordinary cycle, unless the fast one has taken its place.
    pub fn send_cyclic(&mut self, inputs: &[f64], safe: bool, sink: &mut impl FnMut(Outgoing)) {
        if safe || !self.events.is_fast(&self.message) {
            self.send_next_group(inputs, safe, sink);
        }
    }

    /// Sends the multiplex group whose turn it is. In the safe state only the multiplex groups with
    /// a safe value have turns, so that a message with none falls silent.
    fn send_next_group(&mut self, inputs: &[f64], safe: bool, sink: &mut impl FnMut(Outgoing)) {
        let turns = match safe {
            true => self.safe_groups.len(),
            false => self.cyclic_groups,
        };
        let Some(turn) = self.next_group.checked_rem(turns) else {
            return;
        };
        let group = if safe { self.safe_groups[turn] } else { turn };
        self.send(group, inputs, safe, sink);
        self.next_group = (turn + 1) % turns;
    }

    /// Advances one step, and sends a group that has changed, or else a repetition, or else a frame
    /// of the fast cycle. It sends nothing in the safe state.
    pub fn send_events(&mut self, inputs: &[f64], safe: bool, sink: &mut impl FnMut(Outgoing)) {
        if self.events.may_send() && !safe {
            // The search starts after the multiplex group last sent, so that a busy multiplex group
            // starves no other.
            let first = self.next_group % self.cyclic_groups;
            let mut in_turn = (first..self.cyclic_groups).chain(0..first);
            if let Some(group) = in_turn.find(|&group| {
                let frame = self.encode(group, inputs, safe).0;
                self.events
                    .needs_sending(&self.message, group, frame.payload())
            }) {
                self.send(group, inputs, safe, sink);
                if self.timing.period.is_none() {
                    self.next_group = (group + 1) % self.cyclic_groups;
                }
            } else if let Some(group) = self.events.take_repetition() {
                self.send(group, inputs, safe, sink);
            } else if self.events.is_fast_frame_due(&self.message) {
                self.send_next_group(inputs, safe, sink);
                self.events.restart_fast_cycle();
            }
        }
        self.events.tick();
    }

    /// Sends every multiplex group that has a safe value.
    pub fn send_safe(&mut self, inputs: &[f64], sink: &mut impl FnMut(Outgoing)) {
        for turn in 0..self.safe_groups.len() {
            self.send(self.safe_groups[turn], inputs, true, sink);
        }
    }

    pub fn has_safe_frames(&self) -> bool {
        !self.muted && !self.safe_groups.is_empty()
    }

    /// What [`Sender::send_safe`] would send.
    pub fn safe_frames(&self, inputs: &[f64]) -> impl Iterator<Item = Outgoing> {
        let groups = self.safe_groups.iter().filter(|_| !self.muted);
        groups.map(|&group| {
            Outgoing::new(
                self.encode(group, inputs, true).0,
                self.first_mailbox + group,
            )
        })
    }

    /// Reads back, from a frame that was sent, the inputs that a safe frame repeats.
    pub fn recover_inputs(&self, frame: &Frame, inputs: &mut [f64]) {
        for sent in self
            .sent_signals
            .iter()
            .filter(|it| it.binding.safe.is_none())
        {
            if let ValueSource::Input(index) = sent.binding.source
                && (self.message).is_present(&self.message.signals[sent.signal], frame)
            {
                inputs[index] = sent.codec.decode(frame.payload());
            }
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.count(&mut self.next_group);
        self.events.visit_state(state);
    }

    fn send(&mut self, group: usize, inputs: &[f64], safe: bool, sink: &mut impl FnMut(Outgoing)) {
        if self.muted {
            return;
        }
        let (frame, violations) = self.encode(group, inputs, safe);
        self.events.note_sent(&self.message, group, frame.payload());
        self.statistics.sent += 1;
        self.statistics.saturated += violations.saturated;
        self.last_saturated = violations.last_saturated.or(self.last_saturated);
        self.statistics.out_of_range += violations.out_of_range;
        sink(Outgoing::new(frame, self.first_mailbox + group));
    }

    fn encode(&self, group: usize, inputs: &[f64], safe: bool) -> (Frame, RangeViolations) {
        let (mut frame, mut violations) = (self.template, RangeViolations::default());
        let payload = frame.payload_mut();
        for sent in &self.sent_signals {
            let signal = &self.message.signals[sent.signal];
            if sent.multiplexed && !self.message.is_selected(signal, payload) {
                continue;
            }
            let settings = if sent.is_set_by_group {
                &self.groups[group][..]
            } else {
                &[]
            };
            let setting = settings.iter().find(|(index, _)| *index == sent.signal);
            let is_outside = |raw| u64::from(sent.binding.is_out_of_range(signal, raw));
            let raw = match (setting, sent.binding.safe, sent.binding.source) {
                (Some(&(_, raw)), ..) => raw,
                (_, Some(raw), _) if safe => raw,
                (.., ValueSource::Input(index)) => {
                    let encoded = signal.valid_raw(inputs[index]);
                    violations.saturated += u64::from(encoded.saturated);
                    if encoded.saturated {
                        violations.last_saturated = Some((sent.signal, inputs[index]));
                    }
                    violations.out_of_range += is_outside(encoded.raw);
                    encoded.raw
                }
                (.., ValueSource::Constant(raw)) => {
                    violations.out_of_range += is_outside(raw);
                    raw
                }
                (.., ValueSource::StartOffset) => sent.start,
            };
            sent.codec.field.put(payload, raw);
        }
        (frame, violations)
    }
}
