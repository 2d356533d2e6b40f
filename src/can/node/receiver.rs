//! A message that a node receives.

use std::sync::Arc;

use super::freshness::{Freshness, History, Quantity};
use crate::can::codec::{Codec, Kind};
use crate::can::dbc::Message;
use crate::can::frame::Frame;
use crate::can::protection::{Protection, Verdict, Verifier};
use crate::can::statistics::ReceiveStatistics;
use crate::signal::{Span, StateVisitor};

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

/// A signal that is read from each frame into an output.
#[derive(Clone, Debug)]
struct Read {
    signal: usize,
    codec: Codec,
    /// Whether a frame of the full length can lack the signal.
    optional: bool,
    safe: f64,
    /// The step, as the history counts them, in which a frame last gave it a value.
    heard_at: Option<u64>,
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
pub(in crate::can) struct Receiver {
    pub statistics: ReceiveStatistics,
    pub message: Arc<Message>,
    pub verifier: Option<Verifier>,
    reads: Vec<Read>,
    has_floats: bool,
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
    /// Appends to `outputs` one for each of `signals` (an index and a safe value), then the status.
    pub fn new(
        message: Arc<Message>,
        signals: &[(usize, f64)],
        protection: Option<Protection>,
        timeout: u64,
        step: Span,
        outputs: &mut Vec<f64>,
    ) -> Self {
        let read = |&(index, safe): &(usize, f64)| {
            let signal = &message.signals[index];
            let optional =
                signal.selection.is_some() || signal.codec.field.bytes_needed() > message.length;
            Read {
                signal: index,
                codec: signal.codec,
                optional,
                safe,
                heard_at: None,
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
            history: History::new(&message, timeout, step),
            message,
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
        if frame.length() < self.message.length {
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
        self.verifier
            .iter_mut()
            .for_each(|verifier| verifier.visit_state(state));
    }

    /// What one of the node's outputs is of this message, if it is one of this message's.
    pub(super) fn quantity(&self, output: usize) -> Option<Quantity> {
        let index = output.checked_sub(self.first_output)?;
        match index.checked_sub(self.reads.len()) {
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
        // A page need not have a cycle of its own, so it is as fresh as its message.
        let limit = of_message.limit.filter(|_| !read.optional);
        Freshness {
            age: read
                .heard_at
                .map(|at| self.history.now().saturating_sub(at)),
            first_due: limit.and(of_message.first_due),
            limit,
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
            if self.holds(&self.reads[index], frame) {
                let read = &mut self.reads[index];
                let before = std::mem::replace(value, read.codec.decode(frame.payload()));
                read.note(*value != before, self.history.now());
            }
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
