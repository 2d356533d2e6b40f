//! `[check.NAME]`: a requirement, judged at every step.
//!
//! Its signals say how it stands, so the verdict is part of the run: a recording holds it, and a
//! client can watch it.

mod basis;
mod read;
mod rule;
mod verdict;
mod wait;

pub(crate) use basis::{Basis, Cause, Validity};
pub use read::{load, load_bystander};
use rule::Rule;
pub(crate) use verdict::Reading;

use hardloop_core::signal::{Block, Fault, Port, StateVisitor};

/// What a check has seen so far. It is the value of the check's signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It has been broken.
    Failed = -1,
    /// Nothing has put it to the test.
    Untried = 0,
    /// It has been put to the test, and has held.
    Held = 1,
}

impl Standing {
    /// The standing that a check's signal stands for.
    pub fn of(value: f64) -> Self {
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
const STANDING: usize = 0;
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

/// Where an instant lies, beside the span that a check claims.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Before,
    Within,
    /// Past `until`, but not past the planned end.
    After,
    Overtime,
}

/// One instant, as a rule sees it.
#[derive(Clone, Copy)]
struct Sample<'a> {
    /// The steps since t = 0.
    now: u64,
    t: f64,
    phase: Phase,
    basis: Basis,
    inputs: &'a [f64],
}

impl Sample<'_> {
    fn is_true(&self, input: usize) -> bool {
        self.inputs[input] != 0.0
    }

    fn is_valid(&self) -> bool {
        self.basis.validity == Validity::Valid
    }
}

/// How a rule stands after an instant.
#[derive(Clone, Copy)]
struct Finding {
    standing: Standing,
    measured: f64,
    triggers: f64,
    /// Whether this instant went into the verdict.
    is_judged: bool,
    /// Whether no later instant can mend a failure.
    is_final: bool,
    cause: Cause,
}

impl Finding {
    /// Broken for good, or else held if it has been tried.
    fn new(is_broken: bool, is_tried: bool, measured: f64) -> Self {
        Self {
            standing: match (is_broken, is_tried) {
                (true, _) => Standing::Failed,
                (false, true) => Standing::Held,
                (false, false) => Standing::Untried,
            },
            measured,
            triggers: 0.0,
            is_judged: true,
            is_final: is_broken,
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
    /// Once a rule is broken for good, the outputs stay.
    is_final: bool,
    outputs: [f64; OUTPUTS.len()],
    /// Whether an input that is not finite fails the check, and not the run.
    is_bystander: bool,
}

impl Check {
    fn phase(&self, basis: Basis) -> Phase {
        let is_past_until = self.until.is_some_and(|until| self.now > until);
        match () {
            () if is_past_until => Phase::After,
            () if basis.is_overtime => Phase::Overtime,
            () if self.now < self.from => Phase::Before,
            () => Phase::Within,
        }
    }

    fn judge(&mut self, inputs: &[f64]) {
        let (t, basis) = (inputs[0], Basis::of(inputs));
        let phase = self.phase(basis);
        let is_due = phase == Phase::Within || self.outputs[WAITING] != 0.0;
        self.has_reached_until |= phase != Phase::Overtime && self.until == Some(self.now);
        let (lapse, dependency) = basis.cause;
        if is_due && lapse.is_fatal() {
            return self.fail(t, lapse.code(dependency));
        }
        if is_due && self.is_bystander && !inputs.iter().all(|input| input.is_finite()) {
            return self.fail(t, Cause::None.code(0));
        }
        if !is_due && phase != Phase::Before {
            return;
        }
        let finding = self.rule.judge(Sample {
            now: self.now,
            t,
            phase,
            basis,
            inputs: &inputs[1..],
        });
        if let Some(finding) = finding {
            self.note(finding, t);
        }
        if is_due && !self.is_final {
            let own = finding.map_or(Cause::None, |finding| finding.cause);
            let is_waiting = self.rule.is_waiting();
            let cause = match () {
                () if lapse != Cause::None => lapse.code(dependency),
                () if is_waiting => Cause::Unanswered.code(0),
                () => own.max(self.outstanding(t)).code(0),
            };
            (self.outputs[WAITING], self.outputs[CAUSE]) = (f64::from(is_waiting), cause);
        }
    }

    /// What it claims beyond this instant.
    fn outstanding(&self, t: f64) -> Cause {
        match self.until {
            _ if self.rule.is_proven() => Cause::None,
            Some(_) if !self.has_reached_until => Cause::UntilAhead,
            None if self.rule.has_rows_after(t) => Cause::ReferenceAhead,
            _ => Cause::None,
        }
    }

    fn note(&mut self, finding: Finding, t: f64) {
        let outputs = &mut self.outputs;
        outputs[STANDING] = f64::from(finding.standing as i8);
        outputs[FAILED_AT] = match finding.standing {
            Standing::Failed => t,
            _ => 0.0,
        };
        // A square that overflows is a failed check, and no fault of the rig.
        outputs[MEASURED] = finding.measured.clamp(f64::MIN, f64::MAX);
        outputs[TRIGGERS] = finding.triggers;
        if finding.is_judged {
            if outputs[JUDGED_FROM] == NOT_JUDGED {
                outputs[JUDGED_FROM] = t;
            }
            outputs[JUDGED_UNTIL] = t;
        }
        if finding.is_final {
            self.fail(t, finding.cause.code(0));
        }
    }

    fn fail(&mut self, t: f64, cause: f64) {
        self.is_final = true;
        let outputs = &mut self.outputs;
        (outputs[STANDING], outputs[FAILED_AT]) = (f64::from(Standing::Failed as i8), t);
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
        self.is_bystander
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.word(&mut self.now);
        state.flag(&mut self.has_reached_until);
        state.flag(&mut self.is_final);
        state.numbers(&mut self.outputs);
        state.numbers(&mut self.rule.memory);
    }
}
