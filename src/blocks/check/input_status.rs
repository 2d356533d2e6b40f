//! Whether a check's inputs are values that the ECU really sent, and if not, why.

/// Whether the values of one step can be judged. Greater is worse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Validity {
    #[default]
    Valid,
    /// A block with memory still runs on the start values of a message that is not yet due.
    Early,
    /// The formulas read a safe value, a start value or a stale one.
    Absent,
}

/// Why a check does not hold, where the requirement alone does not say. Greater is more severe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    #[default]
    None,
    /// Every trigger came before `from`.
    TriggeredEarly,
    /// The one wait began at t = 0, and ended before a first frame was due.
    DueEarly,
    /// The answer was there before every trigger.
    AlreadyTrue,
    /// A trigger came too soon after the one before to start the time to settle again.
    Retriggered,
    /// The run has not reached `until`.
    UntilAhead,
    /// The run has not reached the end of the reference.
    ReferenceAhead,
    /// An answer is due, or was and did not come.
    Unanswered,
    /// A dependency has not been received, and has no deadline.
    NotReceived,
    /// It has not been received, and its deadline is still ahead.
    NotDue,
    /// It missed that deadline.
    Overdue,
    Stale,
    /// It is an event, and the cyclic messages of its sender are stale.
    SenderStopped,
    Forced,
    /// Frames came faster than steps, and no step saw the value of one.
    Overwritten,
    /// It comes in several frames, which the rig cannot join.
    MultiPacket,
}

impl Cause {
    const ALL: [Self; 16] = [
        Self::None,
        Self::TriggeredEarly,
        Self::DueEarly,
        Self::AlreadyTrue,
        Self::Retriggered,
        Self::UntilAhead,
        Self::ReferenceAhead,
        Self::Unanswered,
        Self::NotReceived,
        Self::NotDue,
        Self::Overdue,
        Self::Stale,
        Self::SenderStopped,
        Self::Forced,
        Self::Overwritten,
        Self::MultiPacket,
    ];
    /// Leaves room for more causes, since recordings hold the codes.
    const RADIX: usize = 100;

    /// Whether a dependency still has its start values.
    pub(super) fn is_awaited(self) -> bool {
        matches!(self, Self::NotReceived | Self::NotDue)
    }

    /// Whether the check fails at once.
    pub(crate) fn is_fatal(self) -> bool {
        self >= Self::Overdue
    }

    /// As a signal's value, with the index of the dependency that it concerns.
    pub(crate) fn code(self, dependency: usize) -> f64 {
        (dependency * Self::RADIX + self as usize) as f64
    }

    pub(super) fn of(code: f64) -> (Self, usize) {
        let code = code as usize;
        let cause = Self::ALL.get(code % Self::RADIX).copied();
        (cause.unwrap_or_default(), code / Self::RADIX)
    }
}

/// The runtime writes these after a check's own inputs. They are no signals, so nothing can force them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct InputStatus {
    pub(crate) validity: Validity,
    /// The most severe cause among the dependencies, and that dependency's index.
    pub(crate) cause: (Cause, usize),
    /// Whether the planned end has passed, and the run goes on only for the waits that are open.
    pub(crate) is_past_end: bool,
    /// For `cycle`: the shortest and the longest interval that ended in this step, in seconds.
    pub(crate) intervals: [f64; 2],
}

impl InputStatus {
    pub(crate) const INPUTS: usize = 5;

    pub(crate) fn to_inputs(self) -> [f64; Self::INPUTS] {
        [
            f64::from(self.validity as u8),
            self.cause.0.code(self.cause.1),
            f64::from(self.is_past_end),
            self.intervals[0],
            self.intervals[1],
        ]
    }

    /// From all of a check's inputs.
    pub(super) fn of(inputs: &[f64]) -> Self {
        let [validity, cause, is_past_end, shortest, longest] =
            inputs.last_chunk().copied().unwrap_or_default();
        Self {
            validity: match validity as u8 {
                0 => Validity::Valid,
                1 => Validity::Early,
                _ => Validity::Absent,
            },
            cause: Cause::of(cause),
            is_past_end: is_past_end != 0.0,
            intervals: [shortest, longest],
        }
    }
}
