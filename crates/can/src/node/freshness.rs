//! The age of a received message, and the age at which it is stale.

use crate::{database::Message, state::visit_optional};
use hardloop_core::signal::{Span, StateVisitor};

/// A message with no `timeout` is stale after this many cycle times.
const STALE_CYCLES: u64 = 3;
/// This many similar intervals in a row give the cycle time of a message whose database has none.
const MIN_SIMILAR_INTERVALS: u64 = 3;
/// The longest time that a backlog of frames can cover: the lag that a loop makes up by default.
const MAX_BACKLOG_MS: u32 = 100;

/// The most steps between two frames of this cycle time that leave a message fresh.
pub fn stale_after(cycle: Span, step: Span) -> u64 {
    (cycle.times(STALE_CYCLES).steps_to_cover(step)).saturating_add(1)
}

/// The role of one of a received message's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OutputRole {
    /// The signal of this index.
    Signal(usize),
    /// The same, if it selects the message's multiplex group.
    Multiplexer(usize),
    /// An output that stops changing when the message stops, such as `count`.
    Count,
    /// An output that shows that it has stopped: `age`, and `timed_out` if it has a `timeout`.
    Timeout,
}

/// A message or one of its signals, at the start of a step. Times are in steps.
#[derive(Clone, Copy, Debug, Default)]
pub struct Freshness {
    /// Since it last came, if it has.
    pub age: Option<u64>,
    /// The greatest age at which it is fresh, if it is known to be cyclic.
    pub limit: Option<u64>,
    /// How long after its sender starts it must have come.
    pub first_due: Option<u64>,
    /// The age, allowing for a backlog. After a stall the loop takes the queued frames at once, and
    /// then catches up faster than new ones arrive.
    pub age_of_backlog: u64,
    /// Whether it last came, or can only come, in several frames.
    pub is_multi_packet: bool,
    /// Whether the signal is multiplexed, so that the limits hold only if its multiplex groups take
    /// turns.
    pub is_multiplexed: bool,
    /// Whether a frame brought the signal a value that the next replaced, with no step between.
    pub is_overwritten: bool,
    /// The shortest and the longest interval that ended since the last step, in seconds.
    pub intervals: [f64; 2],
}

impl Freshness {
    /// Whether it has come, and is no older than its limit.
    pub fn is_fresh(&self) -> bool {
        (self.age).is_some_and(|age| self.limit.is_none_or(|limit| age <= limit))
    }
}

/// When a message's valid frames came.
#[derive(Clone, Debug)]
pub(super) struct ArrivalHistory {
    now: u64,
    received_at: Option<u64>,
    /// The step that a burst of frames would have lasted until, had they come one cycle apart.
    backlog_until: u64,
    max_backlog: u64,
    limit: Option<u64>,
    /// What the first frame may take beyond that.
    start_delay: u64,
    /// Whether the limit must be learnt from the intervals between frames.
    is_learning: bool,
    /// The last interval in steps, and how many like it came in a row.
    last_gap: u64,
    similar_gaps: u64,
    pub is_multi_packet: bool,
    intervals: [f64; 2],
    /// The step in which those ended.
    intervals_at: Option<u64>,
}

impl ArrivalHistory {
    /// `timeout` is in steps, and `u64::MAX` for none.
    pub fn new(message: &Message, timeout: u64, step: Span) -> Self {
        let span = |ms: f64| Span::from_nanos((ms * 1e6) as u64);
        let cycle = message.period_ms();
        let by_cycle = cycle.map(|ms| stale_after(span(ms), step));
        let limit = (timeout < u64::MAX).then_some(timeout).or(by_cycle);
        // A time-out may be so tight that it leaves a sender no time to start.
        let slack = (by_cycle.zip(limit)).map_or(1, |(cycles, it)| cycles.saturating_sub(it));
        let delay = (message.start_delay_ms).map_or(0, |ms| span(ms).steps_to_cover(step));
        Self {
            now: 0,
            received_at: None,
            backlog_until: 0,
            max_backlog: Span::from_millis(MAX_BACKLOG_MS).steps_to_cover(step),
            limit,
            start_delay: delay.saturating_add(slack),
            is_learning: limit.is_none() && !message.is_event_driven(),
            last_gap: 0,
            similar_gaps: 0,
            is_multi_packet: message.j1939 && message.length > 8 && !message.format.is_fd(),
            intervals: [0.0; 2],
            intervals_at: None,
        }
    }

    pub fn now(&self) -> u64 {
        self.now
    }

    #[inline]
    pub fn tick(&mut self) {
        self.now += 1;
    }

    /// Notes a valid frame, and the seconds since the one before.
    #[inline]
    pub fn note(&mut self, interval: Option<f64>) {
        let before = self.received_at.replace(self.now);
        self.is_multi_packet = false;
        if before == Some(self.now) {
            let until = self.backlog_until.max(self.now) + self.limit.unwrap_or(0) / STALE_CYCLES;
            self.backlog_until = until.min(self.now + self.max_backlog);
        }
        if let Some(interval) = interval {
            let [shortest, longest] = match self.intervals_at.replace(self.now) {
                Some(at) if at == self.now => self.intervals,
                _ => [interval; 2],
            };
            self.intervals = [shortest.min(interval), longest.max(interval)];
        }
        if let Some(before) = before.filter(|&before| self.is_learning && before < self.now) {
            self.learn(self.now - before);
        }
    }

    fn learn(&mut self, gap: u64) {
        let is_similar = gap.abs_diff(self.last_gap) <= gap / 4 + 1;
        self.similar_gaps = if is_similar { self.similar_gaps + 1 } else { 1 };
        if self.similar_gaps >= MIN_SIMILAR_INTERVALS {
            let limit = STALE_CYCLES * gap.max(self.last_gap) + 1;
            self.limit = self.limit.max(Some(limit));
        }
        self.last_gap = gap;
    }

    pub fn freshness(&self) -> Freshness {
        Freshness {
            age: self.received_at.map(|at| self.now.saturating_sub(at)),
            age_of_backlog: self.now.saturating_sub(self.backlog_until),
            limit: self.limit,
            first_due: self.limit.map(|it| it.saturating_add(self.start_delay)),
            is_multi_packet: self.is_multi_packet,
            is_multiplexed: false,
            is_overwritten: false,
            intervals: self.intervals,
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        for word in [
            &mut self.now,
            &mut self.backlog_until,
            &mut self.last_gap,
            &mut self.similar_gaps,
        ] {
            state.word(word);
        }
        for step in [
            &mut self.received_at,
            &mut self.limit,
            &mut self.intervals_at,
        ] {
            visit_optional(step, state);
        }
        state.flag(&mut self.is_multi_packet);
        state.numbers(&mut self.intervals);
    }
}
