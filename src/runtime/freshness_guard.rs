//! Freshness guards: whether the inputs that a check or a condition reads have really arrived.

use super::{input_source::InputSource, io_list::IoList, signals::Signals};
use crate::{
    blocks::check::{Cause, InputStatus, Validity},
    io::link,
};
use hardloop_can::{Freshness, MessageId, Network};
use hardloop_core::signal::StateVisitor;

/// Where a value from outside the rig comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SignalOrigin {
    /// A message, or its signal of this index.
    Message(MessageId, Option<usize>),
    /// The link that is the `Io` of this index, and the steps that its first sample may take.
    Link(usize, u64),
    /// The `Io` of this index, and one of its inputs.
    Input(usize, usize),
    /// A diagnostic response, which has come once the signal in this slot has reached this count.
    Response(usize, f64),
}

/// How a check reads an origin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum InputUse {
    /// Its value, directly or through formulas.
    Value,
    /// What follows from its values or its frames: a plant, a filter, or a count.
    Derived,
    /// Its `age` or `timed_out`, which are valid while it is silent.
    Silence,
    /// Its intervals, with the steps that the first frame may take at the period that is expected.
    Cycle(u64),
}

/// The rest of the machine, as a guard sees it.
#[derive(Clone, Copy)]
pub(crate) struct IoView<'a> {
    pub(crate) network: &'a Network,
    pub(crate) io: &'a IoList,
    /// `None` while the rig is being wired.
    pub(crate) signals: Option<&'a Signals>,
    /// The step that is about to be computed.
    pub(crate) now: u64,
}

impl SignalOrigin {
    pub(super) fn freshness(self, io_view: IoView<'_>) -> Freshness {
        match self {
            Self::Message(message, signal) => io_view.network.freshness(message, signal),
            Self::Link(io, first_due) => Freshness {
                age: link::is_timed_out(&io_view.io.all()[io].inputs.values).map(u64::from),
                limit: Some(0),
                first_due: Some(first_due),
                ..Freshness::default()
            },
            Self::Input(io, input) => {
                (io_view.io.all()[io].inputs.freshness(input)).unwrap_or_default()
            }
            Self::Response(slot, count) => Freshness {
                age: (io_view.signals).and_then(|it| (it.values[slot] >= count).then_some(0)),
                ..Freshness::default()
            },
        }
    }
}

#[derive(Debug)]
pub(crate) struct Dependency {
    pub(crate) name: String,
    pub(crate) origin: SignalOrigin,
    pub(crate) usage: InputUse,
    /// The slots that its value passes on the way to the check, none of which may be forced.
    pub(crate) path: Vec<usize>,
    /// Whether the check also reads the message's multiplexer, and so handles the pages itself.
    pub(crate) follows_pages: bool,
    /// Its silence is allowed while any of these is true.
    pub(crate) allowed_silences: Vec<InputSource>,
    pub(crate) state: DependencyState,
}

#[derive(Debug, Default)]
pub(crate) struct DependencyState {
    /// The last step in which its silence was allowed, or 0.
    allowed_until: u64,
    /// The last step before it first came.
    missing_until: u64,
    has_arrived: bool,
}

impl Dependency {
    /// `from` is the first step that the check evaluates.
    fn assess(&mut self, from: u64, io_view: IoView<'_>) -> (Validity, Cause) {
        let mut fresh = self.origin.freshness(io_view);
        if let InputUse::Cycle(first_due) = self.usage {
            // The check itself judges a silence.
            (fresh.limit, fresh.first_due) = (None, fresh.first_due.max(Some(first_due)));
        }
        if fresh.is_multiplexed && self.follows_pages {
            (fresh.limit, fresh.first_due) = (None, None);
        }
        if let Some(signals) = io_view.signals {
            if signals.forced().any(|slot| self.path.contains(&slot)) {
                return (Validity::Absent, Cause::Forced);
            }
            let mut allowed_silences = self.allowed_silences.iter();
            if allowed_silences
                .any(|allowed_silence| allowed_silence.read(&signals.values).abs() > 0.0)
            {
                self.state.allowed_until = io_view.now;
            }
        }
        if fresh.is_multi_packet {
            return (Validity::Absent, Cause::MultiPacket);
        }
        // After an allowed silence a sender has as long for its next frame as it had for its first.
        let waited = io_view.now - self.state.allowed_until;
        let is_allowed = self.state.allowed_until > 0 && waited <= fresh.first_due.unwrap_or(0);
        let when_silent = match self.usage {
            InputUse::Value | InputUse::Cycle(_) => Validity::Absent,
            InputUse::Derived | InputUse::Silence => Validity::Valid,
        };
        let Some(age) = fresh.age else {
            if self.state.has_arrived {
                // A time-out has put the safe value back.
                return match is_allowed || fresh.limit.is_none() {
                    true => (when_silent, Cause::None),
                    false => (Validity::Absent, Cause::Stale),
                };
            }
            self.state.missing_until = io_view.now;
            return match fresh.first_due {
                _ if is_allowed && self.is_sender_alive(io_view) => (when_silent, Cause::None),
                Some(due) if waited > due => (Validity::Absent, Cause::Overdue),
                Some(_) if !is_allowed => (when_silent.max(Validity::Early), Cause::NotDue),
                _ => (when_silent, Cause::NotReceived),
            };
        };
        self.state.has_arrived = true;
        // A cycle time that only the frames have shown is known too late to miss the first one.
        let latest =
            (fresh.first_due).map(|due| from.max(self.state.allowed_until.saturating_add(due)));
        // An event is as fresh as its sender's cyclic messages.
        let is_event = fresh.limit.is_none() && !matches!(self.usage, InputUse::Cycle(_));
        let has_sender_stopped = is_event
            && matches!(self.origin, SignalOrigin::Message(it, None) if io_view.network.has_sender_stopped(it));
        let is_stale = has_sender_stopped || !fresh.is_fresh();
        match self.usage {
            _ if latest.is_some_and(|latest| self.state.missing_until > latest) => {
                (Validity::Absent, Cause::Overdue)
            }
            InputUse::Cycle(_) if is_allowed && age >= waited => (Validity::Absent, Cause::None),
            InputUse::Silence => (Validity::Valid, Cause::None),
            _ if is_stale && is_allowed => (when_silent, Cause::None),
            _ if has_sender_stopped => (Validity::Absent, Cause::SenderStopped),
            _ if is_stale => (Validity::Absent, Cause::Stale),
            InputUse::Value if fresh.is_overwritten => (Validity::Valid, Cause::Overwritten),
            _ => (Validity::Valid, Cause::None),
        }
    }

    /// Whether other messages show that the sender is there, though it has never sent this one.
    fn is_sender_alive(&self, io_view: IoView<'_>) -> bool {
        matches!(self.origin, SignalOrigin::Message(it, _) if io_view.network.has_fresh_message_on_bus(it))
    }
}

/// What is guarded.
#[derive(Clone, Copy, Debug)]
pub(crate) enum GuardTarget {
    /// A check's verdict, from this step on.
    Verdict { from: u64 },
    /// The condition that is this input of its block. It is false until its values have come.
    Condition(usize),
}

/// A block, and all from outside that it depends on.
#[derive(Debug)]
pub(crate) struct FreshnessGuard {
    pub(super) block: usize,
    pub(super) target: GuardTarget,
    dependencies: Vec<Dependency>,
    /// What the block is told in this step.
    pub(super) basis: InputStatus,
}

impl FreshnessGuard {
    pub(crate) fn new(
        (block, target): (usize, GuardTarget),
        dependencies: Vec<Dependency>,
        io_view: IoView<'_>,
    ) -> Self {
        let mut guard = Self {
            block,
            target,
            dependencies,
            basis: InputStatus::default(),
        };
        guard.assess(io_view);
        guard
    }

    pub(super) fn assess(&mut self, io_view: IoView<'_>) {
        let from = match self.target {
            GuardTarget::Verdict { from } => from,
            GuardTarget::Condition(_) => u64::MAX,
        };
        self.basis = InputStatus::default();
        for (index, dependency) in self.dependencies.iter_mut().enumerate() {
            let (validity, cause) = dependency.assess(from, io_view);
            // A scenario may well follow a signal that it has forced.
            if cause == Cause::Forced && matches!(self.target, GuardTarget::Condition(_)) {
                continue;
            }
            self.basis.validity = self.basis.validity.max(validity);
            if cause > self.basis.cause.0 {
                self.basis.cause = (cause, index);
            }
            if let InputUse::Cycle(_) = dependency.usage {
                self.basis.intervals = dependency.origin.freshness(io_view).intervals;
            }
        }
    }

    pub(super) fn guards_verdict(&self) -> bool {
        matches!(self.target, GuardTarget::Verdict { .. })
    }

    /// The names of its dependencies, by the index that a cause gives.
    pub(super) fn names(&self) -> Vec<String> {
        self.dependencies.iter().map(|it| it.name.clone()).collect()
    }

    pub(super) fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        for dependency in &mut self.dependencies {
            state.word(&mut dependency.state.allowed_until);
            state.word(&mut dependency.state.missing_until);
            state.flag(&mut dependency.state.has_arrived);
        }
    }
}

/// What must hold before a test's first step.
#[derive(Debug)]
pub(crate) struct ReadyCondition {
    pub(crate) condition: InputSource,
    pub(crate) dependencies: Vec<Dependency>,
}
