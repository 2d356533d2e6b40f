//! How lately a received message came, and how soon it must come again.

use super::{Node, Route};
use crate::{
    dbc::Message,
    frame::{Filter, Frame, Id},
};
use hardloop_core::signal::{Span, StateVisitor};

/// A message with no `timeout` is stale after this many cycle times.
const STALE_CYCLES: u64 = 3;
/// This many like intervals in a row show the cycle time of a message whose database gives none.
const LIKE_INTERVALS: u64 = 3;
/// The most that frames which have queued up can stand for: the lag that a loop makes up by default.
const LONGEST_BACKLOG_MS: u32 = 100;
/// J1939's TP.CM, and the control bytes with which it announces a message: RTS and BAM.
const CONNECTION_MANAGEMENT: u32 = 0xEC << 16;
const PDU_FORMAT: u32 = 0x3FF << 16;
const ANNOUNCEMENTS: [u8; 2] = [0x10, 0x20];
/// From this PDU format on, a J1939 message has no destination.
const FIRST_BROADCAST_FORMAT: u8 = 0xF0;

/// The most steps between two frames of this cycle time that leave a message fresh.
pub fn stale_after(cycle: Span, step: Span) -> u64 {
    (cycle.times(STALE_CYCLES).steps_to_cover(step)).saturating_add(1)
}

/// What an output says of its message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quantity {
    /// The signal of this index.
    Signal(usize),
    /// The same, if it selects the message's page.
    Selector(usize),
    /// A figure that stands still when the message does, such as `count`.
    Count,
    /// One that tells when it does: `age`, and `timed_out` if it has a `timeout`.
    Silence,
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
    /// Since the step that a backlog of its frames reaches to. After a stall the loop takes them
    /// all at once, and then catches up faster than new ones can come.
    pub age_of_backlog: u64,
    /// Whether it last came, or can only come, in several frames.
    pub is_multi_packet: bool,
    /// Whether the signal is multiplexed, so that the limits hold only if its pages take turns.
    pub is_on_a_page: bool,
    /// Whether a frame brought the signal a value that the next replaced, with no step between.
    pub is_overwritten: bool,
    /// The shortest and the longest interval that ended since the last step, in seconds.
    pub intervals: [f64; 2],
}

impl Freshness {
    pub fn is_fresh(&self) -> bool {
        (self.age).is_some_and(|age| self.limit.is_none_or(|limit| age <= limit))
    }
}

/// When a message's valid frames came.
#[derive(Clone, Debug)]
pub(super) struct History {
    now: u64,
    heard_at: Option<u64>,
    /// The step that frames which came together would have lasted to, had they come a cycle apart.
    backlog_until: u64,
    longest_backlog: u64,
    limit: Option<u64>,
    /// What the first frame may take beyond that.
    start_delay: u64,
    /// Whether the frames themselves must show the limit.
    is_learning: bool,
    /// The last interval in steps, and how many like it came in a row.
    last_gap: u64,
    like_gaps: u64,
    is_multi_packet: bool,
    intervals: [f64; 2],
    /// The step in which those ended.
    intervals_at: Option<u64>,
}

impl History {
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
            heard_at: None,
            backlog_until: 0,
            longest_backlog: Span::from_millis(LONGEST_BACKLOG_MS).steps_to_cover(step),
            limit,
            start_delay: delay.saturating_add(slack),
            is_learning: limit.is_none() && !message.is_event_driven(),
            last_gap: 0,
            like_gaps: 0,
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
        let before = self.heard_at.replace(self.now);
        self.is_multi_packet = false;
        if before == Some(self.now) {
            let until = self.backlog_until.max(self.now) + self.limit.unwrap_or(0) / STALE_CYCLES;
            self.backlog_until = until.min(self.now + self.longest_backlog);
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
        let is_like = gap.abs_diff(self.last_gap) <= gap / 4 + 1;
        self.like_gaps = if is_like { self.like_gaps + 1 } else { 1 };
        if self.like_gaps >= LIKE_INTERVALS {
            let limit = STALE_CYCLES * gap.max(self.last_gap) + 1;
            self.limit = self.limit.max(Some(limit));
        }
        self.last_gap = gap;
    }

    pub fn freshness(&self) -> Freshness {
        Freshness {
            age: self.heard_at.map(|at| self.now.saturating_sub(at)),
            age_of_backlog: self.now.saturating_sub(self.backlog_until),
            limit: self.limit,
            first_due: self.limit.map(|it| it.saturating_add(self.start_delay)),
            is_multi_packet: self.is_multi_packet,
            is_on_a_page: false,
            is_overwritten: false,
            intervals: self.intervals,
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        for word in [
            &mut self.now,
            &mut self.backlog_until,
            &mut self.last_gap,
            &mut self.like_gaps,
        ] {
            state.word(word);
        }
        for step in [&mut self.heard_at, &mut self.limit, &mut self.intervals_at] {
            visit_step(step, state);
        }
        state.flag(&mut self.is_multi_packet);
        state.numbers(&mut self.intervals);
    }
}

pub(super) fn visit_step(step: &mut Option<u64>, state: &mut StateVisitor<'_>) {
    let mut word = step.unwrap_or(u64::MAX);
    state.word(&mut word);
    *step = (word < u64::MAX).then_some(word);
}

impl Node {
    /// The index of the received message that an output is of, and what it says of it.
    pub fn quantity(&self, output: usize) -> Option<(usize, Quantity)> {
        let mut receivers = self.receivers.iter().enumerate();
        receivers.find_map(|(index, receiver)| Some((index, receiver.quantity(output)?)))
    }

    pub fn freshness(&self, message: usize, signal: Option<usize>) -> Freshness {
        let receiver = self.receivers.get(message);
        receiver.map_or_else(Freshness::default, |receiver| receiver.freshness(signal))
    }

    pub fn outpaces_the_step(&self, message: usize) -> bool {
        self.receivers[message].outpaces_the_step()
    }

    pub fn visit_freshness(&mut self, state: &mut StateVisitor<'_>) {
        (self.receivers.iter_mut()).for_each(|receiver| receiver.visit_freshness(state));
    }

    /// Lets through the frames that announce a multi-packet message, if it could be one of ours.
    pub(super) fn announcement_filter(&self) -> Option<Filter> {
        let id = Id::truncating(CONNECTION_MANAGEMENT, true);
        let mask = Filter::exact(id).mask & (PDU_FORMAT | !Id::MAX_EXTENDED);
        let has_j1939 = self.receivers.iter().any(|it| it.message.j1939);
        has_j1939.then_some(Filter { id, mask })
    }

    /// Marks the received message that this frame announces, if it announces one.
    #[inline]
    pub(super) fn note_announcement(&mut self, frame: &Frame) {
        let number = frame.id().number();
        if number & PDU_FORMAT != CONNECTION_MANAGEMENT {
            return;
        }
        let &[control, .., group, format, page] = frame.data() else {
            return;
        };
        let [source, destination, _, priority] = number.to_le_bytes();
        let specific = if format < FIRST_BROADCAST_FORMAT {
            destination
        } else {
            group
        };
        let announced = u32::from_le_bytes([source, specific, format, priority | page & 3]);
        let route = self.route(&Frame::eight_zeros(Id::truncating(announced, true)));
        if let Some(Route::Receiver(index)) = route.filter(|_| ANNOUNCEMENTS.contains(&control)) {
            self.receivers[index].history.is_multi_packet = true;
        }
    }
}
