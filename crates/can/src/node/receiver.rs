//! A message that a node receives.

use std::{collections::HashSet, sync::Arc};

use super::freshness::{Freshness, History, Quantity};
use crate::{
    codec::{Codec, Kind},
    dbc::{Indicator, Message},
    frame::Frame,
    protection::{Protection, Verdict, Verifier},
    statistics::ReceiveStatistics,
};
use hardloop_core::signal::{Span, StateVisitor};

/// The name and unit of each output that follows a message's signals. Only a protected message
/// has the last two.
const STATUS: [(&str, &str); 6] = [
    ("age", "s"),
    ("timed_out", ""),
    ("count", ""),
    ("interval", "s"),
    ("checksum_errors", ""),
    ("counter_errors", ""),
];
const AGE: usize = 0;
const TIMED_OUT: usize = 1;
const COUNT: usize = 2;
const INTERVAL: usize = 3;
const CHECKSUM_ERRORS: usize = 4;
const COUNTER_ERRORS: usize = 5;

/// What an output takes from a signal.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Aspect {
    /// Its value, or this safe one while it has none.
    Value(f64),
    /// 0 for a value, or else which of J1939's codes came.
    Status,
}

fn status_of(indicator: Option<Indicator>) -> f64 {
    match indicator {
        None => 0.0,
        Some(Indicator::NotAvailable) => 1.0,
        Some(Indicator::Error) => 2.0,
        Some(Indicator::Reserved) => 3.0,
    }
}

fn count_pages(message: &Message) -> u64 {
    let selections = message.signals.iter().flat_map(|signal| &signal.selection);
    let pages: HashSet<_> = selections.map(|it| (it.selector, &it.ranges)).collect();
    pages.len().max(1) as u64
}

/// A signal that is read from each frame into an output.
#[derive(Clone, Debug)]
struct Read {
    signal: usize,
    codec: Codec,
    /// Whether a frame of the full length can lack the signal.
    optional: bool,
    /// Whether the bits can be a J1939 code, and whether the output tells which.
    has_codes: bool,
    is_status: bool,
    safe: f64,
    /// The step, as the history counts them, in which a frame last gave it a value.
    heard_at: Option<u64>,
    /// Whether the last frame had a code in place of its value.
    is_withheld: bool,
    /// The last step in which its value changed, and the last in which it did so twice.
    changed_at: Option<u64>,
    overwritten_at: Option<u64>,
}

impl Read {
    #[inline]
    fn note(&mut self, has_changed: bool, now: u64) {
        let is_first = self.heard_at.replace(now).is_none();
        if (has_changed || is_first) && self.changed_at.replace(now) == Some(now) {
            self.overwritten_at = Some(now);
        }
    }
}

#[derive(Clone, Debug)]
pub struct Receiver {
    pub statistics: ReceiveStatistics,
    pub message: Arc<Message>,
    pub verifier: Option<Verifier>,
    /// Whether a multiplexed frame may end with its page.
    pub(super) takes_short_pages: bool,
    /// Whether the first J1939 source that is heard is the only one taken, and which that is.
    pub(super) keeps_to_one_source: bool,
    source: Option<u64>,
    reads: Vec<Read>,
    has_floats: bool,
    /// How many frames it takes to bring every signal.
    pages: u64,
    first_output: usize,
    step: Span,
    /// The most steps without a frame that are no time-out.
    timeout: u64,
    /// Steps since the last frame, or since the start.
    age: u64,
    /// The time stamp of the last valid frame.
    last_ns: u64,
    pub(super) history: History,
}

impl Receiver {
    /// Appends to `outputs` one for each of `signals` (an index and what to take), then the status.
    pub fn new(
        message: Arc<Message>,
        signals: &[(usize, Aspect)],
        protection: Option<Protection>,
        timeout: u64,
        step: Span,
        outputs: &mut Vec<f64>,
    ) -> Self {
        let read = |&(index, aspect): &(usize, Aspect)| {
            let signal = &message.signals[index];
            let optional =
                signal.selection.is_some() || signal.codec.field.bytes_needed() > message.length;
            Read {
                signal: index,
                codec: signal.codec,
                optional,
                has_codes: signal.has_indicators(),
                is_status: matches!(aspect, Aspect::Status),
                safe: match aspect {
                    Aspect::Value(safe) => safe,
                    Aspect::Status => status_of(Some(Indicator::NotAvailable)),
                },
                heard_at: None,
                is_withheld: false,
                changed_at: None,
                overwritten_at: None,
            }
        };
        let reads: Vec<_> = signals.iter().map(read).collect();
        let first_output = outputs.len();
        outputs.extend(reads.iter().map(|read| read.safe));
        let receiver = Self {
            verifier: protection.map(Verifier::new),
            statistics: ReceiveStatistics::new(&message.name, message.id),
            has_floats: reads
                .iter()
                .any(|read| matches!(read.codec.kind, Kind::Float | Kind::Double)),
            pages: count_pages(&message),
            history: History::new(&message, timeout, step),
            message,
            takes_short_pages: true,
            keeps_to_one_source: false,
            source: None,
            reads,
            first_output,
            step,
            timeout,
            age: 0,
            last_ns: 0,
        };
        outputs.extend((0..receiver.status().len()).map(|status| f64::from(status == TIMED_OUT)));
        receiver
    }

    /// The name and unit of each output after the signals.
    pub fn status(&self) -> &'static [(&'static str, &'static str)] {
        if self.verifier.is_some() {
            &STATUS
        } else {
            &STATUS[..CHECKSUM_ERRORS]
        }
    }

    pub fn accept(&mut self, frame: &Frame, stamp_ns: u64, outputs: &mut [f64]) {
        if self
            .source
            .is_some_and(|source| source != u64::from(frame.id().source()))
        {
            self.statistics.other_sources += 1;
            return;
        }
        if frame.length() < self.message.length
            && (!self.takes_short_pages || self.message.is_cut_short(frame))
        {
            self.statistics.too_short += 1;
            return;
        }
        let status = &mut outputs[self.first_output + self.reads.len()..];
        let verdict = self
            .verifier
            .as_mut()
            .map_or(Verdict::Valid, |verifier| verifier.verify(frame));
        match verdict {
            Verdict::Valid => {}
            Verdict::Corrupt => {
                self.statistics.checksum_errors += 1;
                status[CHECKSUM_ERRORS] += 1.0;
            }
            Verdict::Skipped | Verdict::Repeated | Verdict::CounterOutOfRange => {
                self.statistics.counter_errors += 1;
                status[COUNTER_ERRORS] += 1.0;
            }
        }
        if !matches!(verdict, Verdict::Valid | Verdict::Skipped) {
            return;
        }
        let is_finite = |read: &Read| {
            !self.holds(read, frame) || read.codec.decode(frame.payload()).is_finite()
        };
        if self.has_floats && !self.reads.iter().all(is_finite) {
            self.statistics.not_finite += 1;
        } else {
            self.decode(frame, stamp_ns, outputs);
        }
    }

    #[inline]
    pub fn tick(&mut self, outputs: &mut [f64]) {
        self.age += 1;
        self.history.tick();
        let (values, status) = outputs[self.first_output..].split_at_mut(self.reads.len());
        status[AGE] = self.step.seconds_after(self.age);
        if self.age > self.timeout && status[TIMED_OUT] == 0.0 {
            status[TIMED_OUT] = 1.0;
            self.statistics.timeouts += 1;
            for (value, read) in values.iter_mut().zip(&mut self.reads) {
                (*value, read.heard_at) = (read.safe, None);
            }
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.word(&mut self.age);
        state.word(&mut self.last_ns);
        if self.keeps_to_one_source {
            super::freshness::visit_step(&mut self.source, state);
        }
        self.verifier
            .iter_mut()
            .for_each(|verifier| verifier.visit_state(state));
    }

    /// What one of the node's outputs is of this message, if it is one of this message's.
    pub(super) fn quantity(&self, output: usize) -> Option<Quantity> {
        let index = output.checked_sub(self.first_output)?;
        match index.checked_sub(self.reads.len()) {
            None if self.message.signals[self.reads[index].signal].is_selector => {
                Some(Quantity::Selector(index))
            }
            None => Some(Quantity::Signal(index)),
            Some(AGE) => Some(Quantity::Silence),
            Some(TIMED_OUT) if self.timeout < u64::MAX => Some(Quantity::Silence),
            Some(status) => (status < self.status().len()).then_some(Quantity::Count),
        }
    }

    /// How fresh the message is, or one of its signals.
    pub(super) fn freshness(&self, signal: Option<usize>) -> Freshness {
        let of_message = self.history.freshness();
        let Some(read) = signal.and_then(|index| self.reads.get(index)) else {
            return of_message;
        };
        let pages = if read.optional { self.pages } else { 1 };
        let in_turn = |steps: Option<u64>| steps.map(|steps| steps.saturating_mul(pages));
        let age = (read.heard_at).map(|at| self.history.now().saturating_sub(at));
        Freshness {
            // The ECU has said that it has no value, so the safe one is stale at once.
            age: age.map(|age| age.max(read.is_withheld.into())),
            first_due: in_turn(of_message.first_due),
            limit: read.is_withheld.then_some(0).or(in_turn(of_message.limit)),
            is_on_a_page: read.optional && !read.is_withheld,
            is_overwritten: read.overwritten_at == Some(self.history.now()),
            ..of_message
        }
    }

    /// Whether more frames have come than steps have passed.
    pub(super) fn outpaces_the_step(&self) -> bool {
        self.statistics.received > self.history.now()
    }

    /// Only a test depends on this, so it is no part of [`Receiver::visit_state`].
    pub(super) fn visit_freshness(&mut self, state: &mut StateVisitor<'_>) {
        self.history.visit_state(state);
        for read in &mut self.reads {
            super::freshness::visit_step(&mut read.heard_at, state);
            state.flag(&mut read.is_withheld);
        }
    }

    #[inline]
    fn holds(&self, read: &Read, frame: &Frame) -> bool {
        !read.optional
            || self
                .message
                .is_present(&self.message.signals[read.signal], frame)
    }

    fn decode(&mut self, frame: &Frame, stamp_ns: u64, outputs: &mut [f64]) {
        let (values, status) = outputs[self.first_output..].split_at_mut(self.reads.len());
        for (index, value) in values.iter_mut().enumerate() {
            if !self.holds(&self.reads[index], frame) {
                continue;
            }
            let read = &mut self.reads[index];
            let raw = read.codec.field.get(frame.payload());
            let indicator = (read.has_codes)
                .then(|| self.message.signals[read.signal].indicator(raw))
                .flatten();
            read.is_withheld = indicator.is_some() && !read.is_status;
            let next = match indicator {
                _ if read.is_status => status_of(indicator),
                None => read.codec.physical(raw),
                Some(_) => {
                    *value = read.safe;
                    self.statistics.invalid_values += 1;
                    continue;
                }
            };
            read.note(std::mem::replace(value, next) != next, self.history.now());
        }
        if self.keeps_to_one_source {
            self.source = Some(frame.id().source().into());
        }
        self.age = 0;
        self.statistics.received += 1;
        status[AGE] = 0.0;
        status[TIMED_OUT] = 0.0;
        if status[COUNT] > 0.0 {
            status[INTERVAL] = stamp_ns.saturating_sub(self.last_ns) as f64 / 1e9;
        }
        self.history
            .note((status[COUNT] > 0.0).then_some(status[INTERVAL]));
        self.last_ns = stamp_ns;
        status[COUNT] += 1.0;
    }
}
