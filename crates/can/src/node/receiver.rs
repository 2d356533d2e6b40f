//! A message that a node receives.

use std::{collections::HashSet, sync::Arc};

use super::freshness::{ArrivalHistory, Freshness, OutputRole};
use crate::{
    codec::{Codec, ValueType},
    database::{Indicator, Message},
    frame::Frame,
    protection::{CheckStatus, Checker, Protection},
    state::visit_optional,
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
pub(crate) enum OutputKind {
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

fn count_mux_groups(message: &Message) -> u64 {
    let mux_conditions = message
        .signals
        .iter()
        .flat_map(|signal| &signal.mux_condition);
    let groups: HashSet<_> = mux_conditions
        .map(|it| (it.multiplexer, &it.ranges))
        .collect();
    groups.len().max(1) as u64
}

/// A signal that is read from each frame into an output.
#[derive(Clone, Debug)]
struct ReceivedSignal {
    signal: usize,
    codec: Codec,
    /// Whether a frame of the full length can lack the signal.
    optional: bool,
    /// Whether the bits can be a J1939 code, and whether the output tells which.
    has_indicators: bool,
    is_status: bool,
    safe: f64,
    /// The step, as the history counts them, in which a frame last gave it a value.
    received_at: Option<u64>,
    /// Whether the last frame had a code in place of its value.
    is_unavailable: bool,
    /// The last step in which its value changed, and the last in which it did so twice.
    changed_at: Option<u64>,
    overwritten_at: Option<u64>,
}

impl ReceivedSignal {
    #[inline]
    fn note(&mut self, has_changed: bool, now: u64) {
        let is_first = self.received_at.replace(now).is_none();
        if (has_changed || is_first) && self.changed_at.replace(now) == Some(now) {
            self.overwritten_at = Some(now);
        }
    }
}

#[derive(Clone, Debug)]
pub struct Receiver {
    pub statistics: ReceiveStatistics,
    pub message: Arc<Message>,
    pub checker: Option<Checker>,
    /// Whether a multiplexed frame may end with its multiplex group.
    pub(super) accepts_short_groups: bool,
    /// Whether only the first J1939 source that appears is accepted, and which that is.
    pub(super) locks_to_first_source: bool,
    source: Option<u64>,
    received_signals: Vec<ReceivedSignal>,
    has_floats: bool,
    /// How many frames it takes to bring every signal.
    groups: u64,
    first_output: usize,
    step: Span,
    /// The most steps without a frame that are no time-out.
    timeout: u64,
    /// Steps since the last frame, or since the start.
    age: u64,
    /// The time stamp of the last valid frame.
    last_ns: u64,
    pub(super) history: ArrivalHistory,
}

impl Receiver {
    /// Appends to `outputs` one for each of `signals` (an index and what to take), then the status.
    pub fn new(
        message: Arc<Message>,
        signals: &[(usize, OutputKind)],
        protection: Option<Protection>,
        timeout: u64,
        step: Span,
        outputs: &mut Vec<f64>,
    ) -> Self {
        let read = |&(index, aspect): &(usize, OutputKind)| {
            let signal = &message.signals[index];
            let optional = signal.mux_condition.is_some()
                || signal.codec.field.bytes_needed() > message.length;
            ReceivedSignal {
                signal: index,
                codec: signal.codec,
                optional,
                has_indicators: signal.has_indicators(),
                is_status: matches!(aspect, OutputKind::Status),
                safe: match aspect {
                    OutputKind::Value(safe) => safe,
                    OutputKind::Status => status_of(Some(Indicator::NotAvailable)),
                },
                received_at: None,
                is_unavailable: false,
                changed_at: None,
                overwritten_at: None,
            }
        };
        let received_signals: Vec<_> = signals.iter().map(read).collect();
        let first_output = outputs.len();
        outputs.extend(received_signals.iter().map(|read| read.safe));
        let receiver = Self {
            checker: protection.map(Checker::new),
            statistics: ReceiveStatistics::new(&message.name, message.id),
            has_floats: received_signals
                .iter()
                .any(|read| matches!(read.codec.kind, ValueType::Float | ValueType::Double)),
            groups: count_mux_groups(&message),
            history: ArrivalHistory::new(&message, timeout, step),
            message,
            accepts_short_groups: true,
            locks_to_first_source: false,
            source: None,
            received_signals,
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
        if self.checker.is_some() {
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
            && (!self.accepts_short_groups || self.message.is_truncated(frame))
        {
            self.statistics.too_short += 1;
            return;
        }
        let status = &mut outputs[self.first_output + self.received_signals.len()..];
        let check_status = self
            .checker
            .as_mut()
            .map_or(CheckStatus::Valid, |checker| checker.check(frame));
        match check_status {
            CheckStatus::Valid => {}
            CheckStatus::WrongChecksum => {
                self.statistics.checksum_errors += 1;
                status[CHECKSUM_ERRORS] += 1.0;
            }
            CheckStatus::WrongSequence | CheckStatus::Repeated | CheckStatus::CounterOutOfRange => {
                self.statistics.counter_errors += 1;
                status[COUNTER_ERRORS] += 1.0;
            }
        }
        if !matches!(
            check_status,
            CheckStatus::Valid | CheckStatus::WrongSequence
        ) {
            return;
        }
        let is_finite = |read: &ReceivedSignal| {
            !self.is_in_frame(read, frame) || read.codec.decode(frame.payload()).is_finite()
        };
        if self.has_floats && !self.received_signals.iter().all(is_finite) {
            self.statistics.not_finite += 1;
        } else {
            self.decode(frame, stamp_ns, outputs);
        }
    }

    #[inline]
    pub fn tick(&mut self, outputs: &mut [f64]) {
        self.age += 1;
        self.history.tick();
        let (values, status) =
            outputs[self.first_output..].split_at_mut(self.received_signals.len());
        status[AGE] = self.step.seconds_after(self.age);
        if self.age > self.timeout && status[TIMED_OUT] == 0.0 {
            status[TIMED_OUT] = 1.0;
            self.statistics.timeouts += 1;
            for (value, read) in values.iter_mut().zip(&mut self.received_signals) {
                (*value, read.received_at) = (read.safe, None);
            }
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.word(&mut self.age);
        state.word(&mut self.last_ns);
        if self.locks_to_first_source {
            visit_optional(&mut self.source, state);
        }
        self.checker
            .iter_mut()
            .for_each(|checker| checker.visit_state(state));
    }

    /// The role of one of the node's outputs, if it belongs to this message.
    pub(super) fn output_role(&self, output: usize) -> Option<OutputRole> {
        let index = output.checked_sub(self.first_output)?;
        match index.checked_sub(self.received_signals.len()) {
            None if self.message.signals[self.received_signals[index].signal].is_multiplexer => {
                Some(OutputRole::Multiplexer(index))
            }
            None => Some(OutputRole::Signal(index)),
            Some(AGE) => Some(OutputRole::Timeout),
            Some(TIMED_OUT) if self.timeout < u64::MAX => Some(OutputRole::Timeout),
            Some(status) => (status < self.status().len()).then_some(OutputRole::Count),
        }
    }

    /// How fresh the message is, or one of its signals.
    pub(super) fn freshness(&self, signal: Option<usize>) -> Freshness {
        let of_message = self.history.freshness();
        let Some(read) = signal.and_then(|index| self.received_signals.get(index)) else {
            return of_message;
        };
        let groups = if read.optional { self.groups } else { 1 };
        let in_turn = |steps: Option<u64>| steps.map(|steps| steps.saturating_mul(groups));
        let age = (read.received_at).map(|at| self.history.now().saturating_sub(at));
        Freshness {
            // The ECU has said that it has no value, so the safe one is stale at once.
            age: age.map(|age| age.max(read.is_unavailable.into())),
            first_due: in_turn(of_message.first_due),
            limit: read
                .is_unavailable
                .then_some(0)
                .or(in_turn(of_message.limit)),
            is_multiplexed: read.optional && !read.is_unavailable,
            is_overwritten: read.overwritten_at == Some(self.history.now()),
            ..of_message
        }
    }

    /// Whether more frames have come than steps have passed.
    pub(super) fn is_faster_than_step(&self) -> bool {
        self.statistics.received > self.history.now()
    }

    /// Only a test depends on this, so it is no part of [`Receiver::visit_state`].
    pub(super) fn visit_freshness(&mut self, state: &mut StateVisitor<'_>) {
        self.history.visit_state(state);
        for read in &mut self.received_signals {
            visit_optional(&mut read.received_at, state);
            state.flag(&mut read.is_unavailable);
        }
    }

    #[inline]
    fn is_in_frame(&self, read: &ReceivedSignal, frame: &Frame) -> bool {
        !read.optional
            || self
                .message
                .is_present(&self.message.signals[read.signal], frame)
    }

    fn decode(&mut self, frame: &Frame, stamp_ns: u64, outputs: &mut [f64]) {
        let (values, status) =
            outputs[self.first_output..].split_at_mut(self.received_signals.len());
        for (index, value) in values.iter_mut().enumerate() {
            if !self.is_in_frame(&self.received_signals[index], frame) {
                continue;
            }
            let read = &mut self.received_signals[index];
            let raw = read.codec.field.get(frame.payload());
            let indicator = (read.has_indicators)
                .then(|| self.message.signals[read.signal].indicator(raw))
                .flatten();
            read.is_unavailable = indicator.is_some() && !read.is_status;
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
        if self.locks_to_first_source {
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
