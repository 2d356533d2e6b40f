//! The two kinds of check that wait after a trigger: `expect` and `settles`.

use super::{Cause, Evaluation, Phase, RuleInput, Validity, rule::Registers};

/// The register in which both kinds keep whether a wait is open.
pub(super) const IS_WAITING: usize = 0;
const TRIGGER: usize = 1;

/// Whether the trigger turns true. It is followed before `from` too, or it would seem to turn there.
fn rises(was_triggered: &mut f64, sample: RuleInput<'_>) -> bool {
    let is_triggered = sample.is_true(TRIGGER);
    std::mem::replace(was_triggered, f64::from(is_triggered)) == 0.0 && is_triggered
}

/// Its inputs are the answer and the trigger.
#[derive(Clone, Copy)]
pub(super) struct Response {
    pub(super) within: u64,
    pub(super) period: f64,
    pub(super) allows_already_true: bool,
}

impl Response {
    /// Measures the longest wait that was answered. A trigger during a wait does not prolong it.
    pub(super) fn judge(self, registers: &mut Registers, sample: RuleInput<'_>) -> Evaluation {
        let [
            is_waiting,
            was_triggered,
            was_true,
            since,
            answered,
            longest,
            ignored,
            may_be_true,
        ] = registers;
        let now = sample.now as f64;
        let is_true = sample.is_true(0) && sample.input_status.validity != Validity::Absent;
        let is_already_true = std::mem::replace(was_true, f64::from(is_true)) != 0.0 && is_true;
        if rises(was_triggered, sample) && *is_waiting == 0.0 {
            match sample.phase {
                Phase::Before => *ignored = f64::from(Cause::TriggeredEarly as u8),
                Phase::Within if is_already_true && !self.allows_already_true => {
                    *ignored = f64::from(Cause::AlreadyTrue as u8);
                }
                Phase::Within => {
                    (*is_waiting, *since) = (1.0, now);
                    // A cyclic message's first frame cannot show that anything has changed.
                    let is_unseen = sample.input_status.validity == Validity::Absent
                        && sample.input_status.cause.0 == Cause::NotDue;
                    *may_be_true = f64::from(is_unseen && now > 0.0 && !self.allows_already_true);
                }
                Phase::After | Phase::PastEnd => {}
            }
        }
        let is_judged = sample.is_valid() && (sample.phase == Phase::Within || *is_waiting != 0.0);
        if sample.is_valid() && std::mem::take(may_be_true) != 0.0 && is_true {
            (*is_waiting, *ignored) = (0.0, f64::from(Cause::AlreadyTrue as u8));
        }
        if *is_waiting != 0.0 && is_true && sample.is_valid() {
            (*is_waiting, *answered) = (0.0, *answered + 1.0);
            *longest = longest.max(now - *since);
        }
        let is_due = *is_waiting != 0.0 && now - *since >= self.within as f64;
        // What is true from the start may fall due before the ECU's first frame does.
        let is_early = !sample.is_valid() && sample.input_status.cause.0 == Cause::NotDue;
        let is_late = is_due && !(is_early && *since == 0.0);
        if is_due {
            (*is_waiting, *ignored) = (0.0, f64::from(Cause::DueEarly as u8));
        }
        Evaluation {
            triggers: *answered + *is_waiting + f64::from(is_late),
            is_judged,
            cause: match () {
                () if is_late => Cause::Unanswered,
                () if *answered == 0.0 => Cause::of(*ignored).0,
                () => Cause::None,
            },
            ..Evaluation::new(is_late, *answered > 0.0, *longest * self.period)
        }
    }
}

/// Its inputs are the value, the trigger and the target.
#[derive(Clone, Copy)]
pub(super) struct Settles {
    pub(super) band: f64,
    pub(super) within: u64,
    /// Without `after`, the start of the span is the one trigger.
    pub(super) has_trigger: bool,
}

impl Settles {
    /// Measures the largest error after the time to settle. A trigger starts that time again,
    /// unless the one before it has not had all of its own: so a stream of them hides nothing.
    pub(super) fn judge(self, registers: &mut Registers, sample: RuleInput<'_>) -> Evaluation {
        let [
            is_waiting,
            was_triggered,
            triggers,
            due,
            last,
            judged,
            largest,
            _,
        ] = registers;
        let (now, within) = (sample.now as f64, self.within as f64);
        let takes_triggers = match sample.phase {
            Phase::Before => self.has_trigger,
            phase => phase == Phase::Within,
        };
        if takes_triggers && rises(was_triggered, sample) {
            if *triggers == 0.0 || now > *last + within {
                *due = now + within;
            }
            (*triggers, *last) = (*triggers + 1.0, now);
        }
        let is_due = *triggers > 0.0 && now >= *due;
        *is_waiting = f64::from(self.has_trigger && *triggers > 0.0 && !is_due);
        let is_judged = is_due && sample.is_valid() && sample.phase != Phase::Before;
        if is_judged {
            let error = (sample.inputs[0] - sample.inputs[2]).abs();
            (*judged, *largest) = (1.0, largest.max(error));
        }
        let is_violated = *largest > self.band;
        Evaluation {
            triggers: *triggers,
            is_judged,
            cause: match is_violated && now < *last + within {
                true => Cause::Retriggered,
                false => Cause::None,
            },
            ..Evaluation::new(is_violated, *judged != 0.0, *largest)
        }
    }
}
