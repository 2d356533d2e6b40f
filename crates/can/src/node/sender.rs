//! A message that a node sends.

use std::{ops::Range, sync::Arc};

use super::{
    Outgoing,
    events::{EventRules, Events},
    pages::{self, Page},
};
use crate::{
    codec::Codec,
    dbc::{Indicator, Message, Signal},
    frame::Frame,
    protection::Protection,
    statistics::SendStatistics,
};
use hardloop_core::signal::{Span, StateVisitor};

/// Where a signal's value comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Supply {
    /// The start value: the rig does not mention the signal.
    Start,
    /// These bits.
    Constant(u64),
    /// The node's input of this index.
    Input(usize),
}

/// What the rig says of one signal.
#[derive(Clone, Copy, Debug)]
pub(super) struct Binding {
    pub supply: Supply,
    pub safe: Option<u64>,
    /// The least and the greatest physical value, rounded as a sent value is.
    pub range: Option<(f64, f64)>,
}

impl Binding {
    /// A value that the value table or J1939 names, such as "not available", is in any range.
    #[inline]
    pub fn is_out_of_range(&self, signal: &Signal, raw: u64) -> bool {
        self.range.is_some_and(|(least, most)| {
            !(least..=most).contains(&signal.codec.physical(raw))
                && signal.label_of(raw).is_none()
                && signal
                    .indicator(raw)
                    .is_none_or(|code| code == Indicator::Reserved)
        })
    }
}

/// When a message is sent.
#[derive(Clone, Debug)]
pub struct Timing {
    pub period: Option<Span>,
    /// What sends it besides.
    pub events: Option<EventRules>,
}

/// A signal that is written into each frame.
#[derive(Clone, Debug)]
struct Write {
    signal: usize,
    codec: Codec,
    binding: Binding,
    start: u64,
    multiplexed: bool,
    /// Whether this is a selector that some page sets.
    paged: bool,
}

/// How many of a frame's values did not fit their bits, and how many left their range.
#[derive(Default)]
struct Misfits {
    saturated: u64,
    last_saturated: Option<(usize, f64)>,
    out_of_range: u64,
}

#[derive(Clone, Debug)]
pub struct Sender {
    pub message: Arc<Message>,
    pub timing: Timing,
    /// A frame with the signals that never change.
    pub template: Frame,
    pub protection: Option<Protection>,
    pub statistics: SendStatistics,
    /// Whether it sends nothing: the bus is listen-only, or another node has its identifier.
    pub muted: bool,
    /// The last signal that saturated, and the value that did not fit.
    pub last_saturated: Option<(usize, f64)>,
    writes: Vec<Write>,
    /// The pages that take turns, and then those that only the safe state has.
    pages: Vec<Page>,
    live_pages: usize,
    /// The indices of the pages that carry a safe value.
    safe_pages: Vec<usize>,
    next_page: usize,
    first_mailbox: usize,
    events: Events,
}

impl Sender {
    /// `bindings` has an entry for each signal of the message.
    pub(super) fn new(
        message: Arc<Message>,
        mut template: Frame,
        bindings: &[Binding],
        protection: Option<Protection>,
        timing: Timing,
        first_mailbox: usize,
    ) -> Self {
        let mut pages = pages::live(&message, bindings);
        let live_pages = pages.len();
        let mut safe_pages = Vec::new();
        for page in pages::safe(&message, bindings, &pages) {
            // Frames of one identifier leave in the order of their mailboxes.
            let first = safe_pages.last().map_or(0, |last| last + 1);
            let known = (first..pages.len()).find(|&index| pages[index] == page);
            safe_pages.push(known.unwrap_or(pages.len()));
            pages.extend(known.is_none().then_some(page));
        }
        let (mut writes, blank) = (Vec::new(), *template.payload());
        for (index, (signal, &binding)) in message.signals.iter().zip(bindings).enumerate() {
            let filler = signal.codec.field.get(&blank);
            let start = signal.start_raw.unwrap_or(filler);
            let paged = pages
                .iter()
                .flatten()
                .any(|&(selector, _)| selector == index);
            let multiplexed = signal.selection.is_some();
            let unset = binding.supply == Supply::Start && binding.safe.is_none() && !paged;
            // Signals overlap in many files, and a filler must not wipe its neighbour.
            if unset && start == filler || signal.codec.field.bytes_needed() > template.length() {
                continue;
            }
            if unset && !multiplexed {
                signal.codec.field.put(template.payload_mut(), start);
            } else {
                writes.push(Write {
                    signal: index,
                    codec: signal.codec,
                    binding,
                    start,
                    multiplexed,
                    paged,
                });
            }
        }
        // Selectors go before what they select, and what the rig sets goes over start values.
        writes.sort_by_key(|write| {
            (
                message.writing_order(&message.signals[write.signal]),
                write.binding.supply != Supply::Start,
            )
        });
        let has_inputs = bindings
            .iter()
            .any(|binding| matches!(binding.supply, Supply::Input(_)));
        let mut rules = timing.events.clone();
        // A signal that nothing sets is never active, whatever fills its bits.
        rules.iter_mut().for_each(|rules| {
            rules.triggers.retain(|&(index, _)| {
                bindings[index].supply != Supply::Start
                    || message.signals[index].start_raw.is_some()
            });
        });
        let events = Events::new(rules, &message, *template.payload(), live_pages, has_inputs);
        Self {
            statistics: SendStatistics::new(&message.name, template.id()),
            message,
            timing,
            template,
            protection,
            muted: false,
            last_saturated: None,
            writes,
            pages,
            live_pages,
            safe_pages,
            next_page: 0,
            first_mailbox,
            events,
        }
    }

    pub fn mailboxes(&self) -> Range<usize> {
        self.first_mailbox..self.first_mailbox + self.pages.len()
    }

    /// Whether [`Sender::send_events`] can ever have something to do.
    pub fn has_events(&self) -> bool {
        self.events.can_come()
    }

    /// Sends the frame of the ordinary cycle, unless the fast one has taken its place.
    pub fn send_cyclic(&mut self, inputs: &[f64], safe: bool, sink: &mut impl FnMut(Outgoing)) {
        if safe || !self.events.is_fast(&self.message) {
            self.send_in_turn(inputs, safe, sink);
        }
    }

    /// Sends the page whose turn it is. In the safe state only the pages with a safe value have
    /// turns, so that a message with none falls silent.
    fn send_in_turn(&mut self, inputs: &[f64], safe: bool, sink: &mut impl FnMut(Outgoing)) {
        let turns = match safe {
            true => self.safe_pages.len(),
            false => self.live_pages,
        };
        let Some(turn) = self.next_page.checked_rem(turns) else {
            return;
        };
        let page = if safe { self.safe_pages[turn] } else { turn };
        self.send(page, inputs, safe, sink);
        self.next_page = (turn + 1) % turns;
    }

    /// Passes one step, and sends a page that has news, or else a repetition, or else a frame of
    /// the fast cycle. Nothing happens in the safe state.
    pub fn send_events(&mut self, inputs: &[f64], safe: bool, sink: &mut impl FnMut(Outgoing)) {
        if self.events.may_send() && !safe {
            // The search starts after the page last sent, so that a busy page starves no other.
            let first = self.next_page % self.live_pages;
            let mut in_turn = (first..self.live_pages).chain(0..first);
            if let Some(page) = in_turn.find(|&page| {
                let frame = self.encode(page, inputs, safe).0;
                self.events.is_news(&self.message, page, frame.payload())
            }) {
                self.send(page, inputs, safe, sink);
                if self.timing.period.is_none() {
                    self.next_page = (page + 1) % self.live_pages;
                }
            } else if let Some(page) = self.events.take_repetition() {
                self.send(page, inputs, safe, sink);
            } else if self.events.is_fast_frame_due(&self.message) {
                self.send_in_turn(inputs, safe, sink);
                self.events.restart_fast_cycle();
            }
        }
        self.events.tick();
    }

    /// Sends every page that has a safe value.
    pub fn send_safe(&mut self, inputs: &[f64], sink: &mut impl FnMut(Outgoing)) {
        for turn in 0..self.safe_pages.len() {
            self.send(self.safe_pages[turn], inputs, true, sink);
        }
    }

    pub fn has_safe_frames(&self) -> bool {
        !self.muted && !self.safe_pages.is_empty()
    }

    /// What [`Sender::send_safe`] would send.
    pub fn safe_frames(&self, inputs: &[f64]) -> impl Iterator<Item = Outgoing> {
        let pages = self.safe_pages.iter().filter(|_| !self.muted);
        pages.map(|&page| {
            Outgoing::new(self.encode(page, inputs, true).0, self.first_mailbox + page)
        })
    }

    /// Reads back, from a frame that was sent, the inputs that a safe frame repeats.
    pub fn recover_inputs(&self, frame: &Frame, inputs: &mut [f64]) {
        for write in self.writes.iter().filter(|it| it.binding.safe.is_none()) {
            if let Supply::Input(index) = write.binding.supply
                && (self.message).is_present(&self.message.signals[write.signal], frame)
            {
                inputs[index] = write.codec.decode(frame.payload());
            }
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.count(&mut self.next_page);
        self.events.visit_state(state);
    }

    fn send(&mut self, page: usize, inputs: &[f64], safe: bool, sink: &mut impl FnMut(Outgoing)) {
        if self.muted {
            return;
        }
        let (frame, misfits) = self.encode(page, inputs, safe);
        self.events.note_sent(&self.message, page, frame.payload());
        self.statistics.sent += 1;
        self.statistics.saturated += misfits.saturated;
        self.last_saturated = misfits.last_saturated.or(self.last_saturated);
        self.statistics.out_of_range += misfits.out_of_range;
        sink(Outgoing::new(frame, self.first_mailbox + page));
    }

    fn encode(&self, page: usize, inputs: &[f64], safe: bool) -> (Frame, Misfits) {
        let (mut frame, mut misfits) = (self.template, Misfits::default());
        let payload = frame.payload_mut();
        for write in &self.writes {
            let signal = &self.message.signals[write.signal];
            if write.multiplexed && !self.message.is_selected(signal, payload) {
                continue;
            }
            let settings = if write.paged {
                &self.pages[page][..]
            } else {
                &[]
            };
            let setting = settings.iter().find(|(index, _)| *index == write.signal);
            let is_outside = |raw| u64::from(write.binding.is_out_of_range(signal, raw));
            let raw = match (setting, write.binding.safe, write.binding.supply) {
                (Some(&(_, raw)), ..) => raw,
                (_, Some(raw), _) if safe => raw,
                (.., Supply::Input(index)) => {
                    let encoded = signal.valid_raw(inputs[index]);
                    misfits.saturated += u64::from(encoded.saturated);
                    if encoded.saturated {
                        misfits.last_saturated = Some((write.signal, inputs[index]));
                    }
                    misfits.out_of_range += is_outside(encoded.raw);
                    encoded.raw
                }
                (.., Supply::Constant(raw)) => {
                    misfits.out_of_range += is_outside(raw);
                    raw
                }
                (.., Supply::Start) => write.start,
            };
            write.codec.field.put(payload, raw);
        }
        (frame, misfits)
    }
}
