//! `[check.NAME]`: a requirement, judged at every step.
//!
//! Its state is a signal, so the verdict is part of the run: a recording holds it, and a
//! client can watch it.

mod input_status;
mod load;
mod rule;
mod status;
mod wait;

pub(crate) use input_status::{Cause, InputStatus, Validity};
pub(crate) use load::{load, load_passive};
use rule::Rule;
pub(crate) use status::CheckStatus;

use hardloop_core::signal::{Block, Fault, Port, StateVisitor};

/// What a check has seen so far. It is the value of the check's signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CheckState {
    /// It has been violated.
    Failed = -1,
    /// It has not been exercised.
    Untried = 0,
    /// It has been exercised, and has held.
    Held = 1,
}

impl CheckState {
    /// The state that a check's signal encodes.
    pub(crate) fn of(value: f64) -> Self {
        match value {
            1.0 => Self::Held,
            0.0 => Self::Untried,
            _ => Self::Failed,
        }
    }
}

/// A check's signals, after its own name, and their units. One with `requests` has the first three.
const OUTPUTS: [(&str, &str); 8] = [
    ("", ""),
    ("failed_at", "s"),
    ("measured", ""),
    ("judged_from", "s"),
    ("judged_until", "s"),
    ("triggers", ""),
    ("waiting", ""),
    ("cause", ""),
];
const STATE: usize = 0;
const FAILED_AT: usize = 1;
const MEASURED: usize = 2;
const JUDGED_FROM: usize = 3;
const JUDGED_UNTIL: usize = 4;
const TRIGGERS: usize = 5;
/// The output that is 1 while a wait is open.
pub(crate) const WAITING: usize = 6;
const CAUSE: usize = 7;
/// Both ends of the judged span, until a step has been judged.
const NOT_JUDGED: f64 = -1.0;

pub(super) fn outputs() -> impl Iterator<Item = Port> {
    OUTPUTS.iter().map(|&(name, unit)| Port::new(name, unit))
}

/// Where a step lies, relative to the check's `from` and `until`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Before,
    Within,
    /// Past `until`, but not past the planned end.
    After,
    /// Past the planned end, while waits are still open.
    PastEnd,
}

/// One step, as a rule sees it.
#[derive(Clone, Copy)]
struct RuleInput<'a> {
    /// The steps since t = 0.
    now: u64,
    t: f64,
    phase: Phase,
    input_status: InputStatus,
    inputs: &'a [f64],
}

impl RuleInput<'_> {
    fn is_true(&self, input: usize) -> bool {
        self.inputs[input] != 0.0
    }

    fn is_valid(&self) -> bool {
        self.input_status.validity == Validity::Valid
    }
}

/// A rule's result after a step.
#[derive(Clone, Copy)]
struct Evaluation {
    state: CheckState,
    measured: f64,
    triggers: f64,
    /// Whether this step counts towards the verdict.
    is_judged: bool,
    /// Whether a failure is final, whatever later steps bring.
    is_final: bool,
    cause: Cause,
}

impl Evaluation {
    /// A final failure, or else held if it has been exercised.
    fn new(is_violated: bool, is_exercised: bool, measured: f64) -> Self {
        Self {
            state: match (is_violated, is_exercised) {
                (true, _) => CheckState::Failed,
                (false, true) => CheckState::Held,
                (false, false) => CheckState::Untried,
            },
            measured,
            triggers: 0.0,
            is_judged: true,
            is_final: is_violated,
            cause: Cause::None,
        }
    }
}

struct Check {
    rule: Rule,
    from: u64,
    until: Option<u64>,
    now: u64,
    /// Whether `until` came before the planned end.
    has_reached_until: bool,
    /// After a final failure, the outputs stay as they are.
    is_final: bool,
    outputs: [f64; OUTPUTS.len()],
    /// Whether an input that is not finite fails the check, and not the run.
    is_passive: bool,
}

impl Check {
    fn phase(&self, input_status: InputStatus) -> Phase {
        let is_past_until = self.until.is_some_and(|until| self.now > until);
        match () {
            () if is_past_until => Phase::After,
            () if input_status.is_past_end => Phase::PastEnd,
            () if self.now < self.from => Phase::Before,
            () => Phase::Within,
        }
    }

    fn judge(&mut self, inputs: &[f64]) {
        let (t, input_status) = (inputs[0], InputStatus::of(inputs));
        let phase = self.phase(input_status);
        let is_due = phase == Phase::Within || self.outputs[WAITING] != 0.0;
        self.has_reached_until |= phase != Phase::PastEnd && self.until == Some(self.now);
        let (input_cause, dependency) = input_status.cause;
        if is_due && input_cause.is_fatal() {
            return self.fail(t, input_cause.code(dependency));
        }
        if is_due && self.is_passive && !inputs.iter().all(|input| input.is_finite()) {
            return self.fail(t, Cause::None.code(0));
        }
        if !is_due && phase != Phase::Before {
            return;
        }
        let evaluation = self.rule.judge(RuleInput {
            now: self.now,
            t,
            phase,
            input_status,
            inputs: &inputs[1..],
        });
        if let Some(evaluation) = evaluation {
            self.note(evaluation, t);
        }
        if is_due && !self.is_final {
            let own = evaluation.map_or(Cause::None, |evaluation| evaluation.cause);
            let is_waiting = self.rule.is_waiting();
            let cause = match () {
                () if input_cause != Cause::None => input_cause.code(dependency),
                () if is_waiting => Cause::Unanswered.code(0),
                () => own.max(self.incomplete_cause(t)).code(0),
            };
            (self.outputs[WAITING], self.outputs[CAUSE]) = (f64::from(is_waiting), cause);
        }
    }

    /// Why the check is not complete at this time, if it is not.
    fn incomplete_cause(&self, t: f64) -> Cause {
        match self.until {
            _ if self.rule.is_proven() => Cause::None,
            Some(_) if !self.has_reached_until => Cause::UntilAhead,
            None if self.rule.has_rows_after(t) => Cause::ReferenceAhead,
            _ => Cause::None,
        }
    }

    fn note(&mut self, evaluation: Evaluation, t: f64) {
        let outputs = &mut self.outputs;
        outputs[STATE] = f64::from(evaluation.state as i8);
        outputs[FAILED_AT] = match evaluation.state {
            CheckState::Failed => t,
            _ => 0.0,
        };
        // A square that overflows is a failed check, and no fault of the rig.
        outputs[MEASURED] = evaluation.measured.clamp(f64::MIN, f64::MAX);
        outputs[TRIGGERS] = evaluation.triggers;
        if evaluation.is_judged {
            if outputs[JUDGED_FROM] == NOT_JUDGED {
                outputs[JUDGED_FROM] = t;
            }
            outputs[JUDGED_UNTIL] = t;
        }
        if evaluation.is_final {
            self.fail(t, evaluation.cause.code(0));
        }
    }

    fn fail(&mut self, t: f64, cause: f64) {
        self.is_final = true;
        let outputs = &mut self.outputs;
        (outputs[STATE], outputs[FAILED_AT]) = (f64::from(CheckState::Failed as i8), t);
        (outputs[WAITING], outputs[CAUSE]) = (0.0, cause);
    }
}

impl Block for Check {
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        (self.now, self.is_final, self.outputs) = (0, false, [0.0; OUTPUTS.len()]);
        self.outputs[JUDGED_FROM..=JUDGED_UNTIL].fill(NOT_JUDGED);
        self.has_reached_until = false;
        self.rule.memory.fill(0.0);
        self.step(inputs, outputs)
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        if !self.is_final {
            self.judge(inputs);
        }
        self.now += 1;
        outputs.copy_from_slice(&self.outputs);
        Ok(())
    }

    fn accepts_non_finite(&self) -> bool {
        self.is_passive
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.word(&mut self.now);
        state.flag(&mut self.has_reached_until);
        state.flag(&mut self.is_final);
        state.numbers(&mut self.outputs);
        state.numbers(&mut self.rule.memory);
    }
}
