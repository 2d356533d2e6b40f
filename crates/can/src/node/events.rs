//! The frames that a message sends between its cycles: on a change, as repetitions, and while a
//! signal is active.

use crate::{
    database::{Message, Signal, Trigger},
    frame::Payload,
};
use hardloop_core::signal::StateVisitor;

/// What makes a message go out besides its cycle. Times are in steps.
#[derive(Clone, Debug)]
pub(crate) struct EventRules {
    /// Whether a change of any bit sends a frame.
    pub on_any_change: bool,
    /// The signals that send one, by index.
    pub triggers: Vec<(usize, Trigger)>,
    /// The minimum time from one frame to the next.
    pub gap: u64,
    /// The time between repetitions, and between frames while a signal is active.
    pub fast_cycle: Option<u64>,
    pub repetitions: u64,
    /// The time before the first frame.
    pub start_delay: u64,
}

/// Follows what a message has sent, and tells when another frame is due.
#[derive(Clone, Debug, Default)]
pub(super) struct EventScheduler {
    /// `None` if no event can ever come.
    rules: Option<EventRules>,
    /// What each multiplex group last carried.
    last_sent: Vec<Payload>,
    /// Steps until the next frame may go.
    min_gap_left: u64,
    /// Steps until the next frame of the fast cycle.
    fast_wait: u64,
    repetitions_left: u64,
    repeated_group: usize,
}

fn is_active(message: &Message, signal: &Signal, trigger: Trigger, payload: &Payload) -> bool {
    trigger.inactive_raw.is_some_and(|inactive| {
        signal.codec.field.get(payload) != inactive && message.is_selected(signal, payload)
    })
}

impl EventRules {
    /// For each trigger that fires between two frames of a multiplex group, whether it repeats.
    fn fired_triggers(
        &self,
        message: &Message,
        last: &Payload,
        next: &Payload,
    ) -> impl Iterator<Item = bool> {
        self.triggers.iter().filter_map(move |&(index, trigger)| {
            let signal = &message.signals[index];
            let field = signal.codec.field;
            let has_changed = trigger.on_change
                && field.get(last) != field.get(next)
                && message.is_selected(signal, next);
            let [was, is] = [last, next].map(|it| is_active(message, signal, trigger, it));
            (has_changed || was != is).then_some(trigger.repeats && !is)
        })
    }

    fn can_be_active(&self) -> bool {
        self.triggers
            .iter()
            .any(|(_, it)| it.inactive_raw.is_some())
    }
}

impl EventScheduler {
    /// `template` has the signals that the rig leaves alone. With no inputs, nothing can change.
    pub fn new(
        rules: Option<EventRules>,
        message: &Message,
        mut template: Payload,
        groups: usize,
        has_inputs: bool,
    ) -> Self {
        let can_change =
            |rules: &EventRules| has_inputs && (rules.on_any_change || !rules.triggers.is_empty());
        let Some(rules) = rules.filter(|rules| can_change(rules) || rules.can_be_active()) else {
            return Self::default();
        };
        // A signal that starts at its inactive value triggers nothing.
        for &(index, trigger) in &rules.triggers {
            let signal = &message.signals[index];
            if let Some(raw) = trigger.inactive_raw.or(signal.start_raw)
                && signal.mux_condition.is_none()
            {
                signal.codec.field.put(&mut template, raw);
            }
        }
        Self {
            last_sent: vec![template; groups],
            min_gap_left: rules.start_delay,
            rules: Some(rules),
            ..Self::default()
        }
    }

    /// Whether an event can ever come.
    pub fn is_enabled(&self) -> bool {
        self.rules.is_some()
    }

    /// Whether the minimum gap since the last frame has passed.
    pub fn may_send(&self) -> bool {
        self.min_gap_left == 0
    }

    /// Whether a multiplex group must go out because it would now carry `payload`.
    pub fn needs_sending(&self, message: &Message, group: usize, payload: &Payload) -> bool {
        let last = &self.last_sent[group];
        last != payload
            && (self.rules.as_ref()).is_some_and(|rules| {
                rules.on_any_change
                    || rules
                        .fired_triggers(message, last, payload)
                        .next()
                        .is_some()
            })
    }

    /// Whether an active signal has put the fast cycle in the place of the ordinary one.
    pub fn is_fast(&self, message: &Message) -> bool {
        let Some(rules) = self.rules.as_ref().filter(|it| it.fast_cycle.is_some()) else {
            return false;
        };
        rules.triggers.iter().any(|&(index, trigger)| {
            let mut groups = self.last_sent.iter();
            groups.any(|payload| is_active(message, &message.signals[index], trigger, payload))
        })
    }

    /// Whether a frame of the fast cycle is due.
    pub fn is_fast_frame_due(&self, message: &Message) -> bool {
        self.fast_wait == 0 && self.is_fast(message)
    }

    /// The multiplex group to repeat in this step, if any.
    pub fn take_repetition(&mut self) -> Option<usize> {
        let left = self.repetitions_left.checked_sub(1);
        self.repetitions_left = left.filter(|_| self.fast_wait == 0)?;
        self.restart_fast_cycle();
        Some(self.repeated_group)
    }

    pub fn restart_fast_cycle(&mut self) {
        self.fast_wait = (self.rules.as_ref().and_then(|it| it.fast_cycle)).unwrap_or(0);
    }

    /// Notes a frame, whatever made it go out. So a change that a cyclic frame carries is repeated too.
    pub fn note_sent(&mut self, message: &Message, group: usize, payload: &Payload) {
        let Some(rules) = &self.rules else {
            return;
        };
        self.min_gap_left = rules.gap;
        let Some(last) = self.last_sent.get_mut(group) else {
            // A multiplex group that only the safe state has may have overwritten what any other
            // carried.
            return self.last_sent.fill(*payload);
        };
        let repeats = rules.fired_triggers(message, last, payload).max();
        *last = *payload;
        if repeats == Some(true) {
            (self.repetitions_left, self.repeated_group) = (rules.repetitions, group);
        }
        if repeats.is_some() {
            self.restart_fast_cycle();
        }
    }

    /// Advances one step.
    pub fn tick(&mut self) {
        self.min_gap_left = self.min_gap_left.saturating_sub(1);
        self.fast_wait = self.fast_wait.saturating_sub(1);
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.word(&mut self.min_gap_left);
        (self.last_sent.iter_mut()).for_each(|payload| state.bytes(payload));
        if self
            .rules
            .as_ref()
            .is_some_and(|it| !it.triggers.is_empty())
        {
            state.word(&mut self.fast_wait);
            state.word(&mut self.repetitions_left);
            state.count(&mut self.repeated_group);
            self.repeated_group = self.repeated_group.min(self.last_sent.len() - 1);
        }
    }
}
