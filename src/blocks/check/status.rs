//! A check's status, read from its signals and described in words.

use super::{
    CAUSE, Cause, CheckState, FAILED_AT, JUDGED_FROM, JUDGED_UNTIL, MEASURED, NOT_JUDGED, OUTPUTS,
    STATE, TRIGGERS, WAITING, load::RESPONSE_TIME_LABEL,
};

const ALLOW_SILENCE: &str = "if silence is meant, say when in `test.allow_silence`";

/// A check's signals at one moment.
pub(crate) struct CheckStatus<'a> {
    pub(crate) state: CheckState,
    pub(crate) failed_at: Option<f64>,
    /// The requirement in words.
    pub(crate) requirement: &'a str,
    /// What it measures and the value, once there is one.
    pub(crate) measured: Option<(&'a str, f64)>,
    /// The times of the first and the last step that were judged.
    pub(crate) judged: Option<[f64; 2]>,
    pub(crate) triggers: u64,
    cause: Cause,
    /// The message or signal that the cause concerns.
    dependency: &'a str,
}

impl<'a> CheckStatus<'a> {
    /// `facts` are the check's own, and `dependencies` the names that its causes count in.
    pub(crate) fn new(signals: &[f64], facts: &'a [String], dependencies: &'a [String]) -> Self {
        // A check with `requests` has only the first signals, and others after them.
        let own = <&[f64; OUTPUTS.len()]>::try_from(signals).ok();
        let state = CheckState::of(signals[STATE]);
        let (cause, dependency) = own.map_or((Cause::None, 0), |own| Cause::of(own[CAUSE]));
        let judged = own.map(|own| [own[JUDGED_FROM], own[JUDGED_UNTIL]]);
        let triggers = own.map_or(0.0, |own| own[TRIGGERS]);
        let is_measured = |what: &&String| match own {
            Some(own) if *what == RESPONSE_TIME_LABEL => {
                let is_open = own[WAITING] != 0.0 || state == CheckState::Failed;
                triggers > f64::from(is_open)
            }
            _ => state != CheckState::Untried && !cause.is_fatal(),
        };
        Self {
            state,
            failed_at: (state == CheckState::Failed).then_some(signals[FAILED_AT]),
            requirement: facts.first().map_or("", String::as_str),
            measured: (facts.get(1).filter(is_measured)).map(|what| (&**what, signals[MEASURED])),
            judged: judged.filter(|span| span[0] != NOT_JUDGED),
            triggers: triggers as u64,
            cause,
            dependency: dependencies.get(dependency).map_or("", String::as_str),
        }
    }

    /// Whether it would pass if the run were cut off here.
    pub(crate) fn has_passed(&self) -> bool {
        self.state == CheckState::Held && self.cause == Cause::None
    }

    /// `held`, `failed`, `untried`, or `open` if it has held so far but claims more.
    pub(crate) fn verdict(&self) -> &'static str {
        match self.state {
            CheckState::Failed => "failed",
            CheckState::Untried => "untried",
            CheckState::Held if self.has_passed() => "held",
            CheckState::Held => "open",
        }
    }

    /// What happened, what was required, and how much of it was judged.
    pub(crate) fn description(&self) -> String {
        let is_cut_short = (Cause::UntilAhead..=Cause::Unanswered).contains(&self.cause);
        let mut text = match (self.state, self.failed_at) {
            (_, Some(t)) => format!("failed at t = {t} s"),
            _ if self.has_passed() => "held".to_owned(),
            (CheckState::Held, _) if is_cut_short => "was cut short".to_owned(),
            _ => "was never put to the test".to_owned(),
        };
        text += &format!(": {}", self.requirement);
        if let Some([from, until]) = self.judged {
            text += &format!("; judged from {from} s to {until} s");
        }
        if self.triggers > 0 {
            text += &format!("; {} trigger(s)", self.triggers);
        }
        if let Some((what, value)) = self.measured {
            let of_which = match self.cause {
                Cause::None => "",
                _ if what == RESPONSE_TIME_LABEL => "of those answered, the ",
                _ => "",
            };
            text += &format!("; {of_which}{what}: {value:.6}");
        }
        match self.explanation() {
            Some(explanation) => format!("{text}; {explanation}"),
            None => text,
        }
    }

    fn explanation(&self) -> Option<String> {
        let name = self.dependency;
        Some(match self.cause {
            Cause::None
                if self.judged.is_none()
                    && self.state == CheckState::Untried
                    && !name.is_empty() =>
            {
                format!(
                    "it judges no step in which `{name}` is silent: to demand silence, judge its `count`, \
                 `age` or `timed_out`"
                )
            }
            Cause::None => return None,
            Cause::DueEarly => "`within` ran out before the first frame was due: wait for the \
                ECU with `test.ready`"
                .to_owned(),
            Cause::TriggeredEarly => "`after` turned true only before `from`".to_owned(),
            Cause::AlreadyTrue => "`expect` was already true at every trigger: make it false \
                first or, if that is meant, add `allow_already_true = true`"
                .to_owned(),
            Cause::Retriggered => "`after` turned true again within the time to settle, which \
                does not start that time again"
                .to_owned(),
            Cause::UntilAhead => "the run ended before `until`".to_owned(),
            Cause::ReferenceAhead => {
                "the run ended before the reference: to judge a part of it, give `until`".to_owned()
            }
            Cause::Unanswered if self.failed_at.is_some() => {
                "the last trigger had no answer in time".to_owned()
            }
            Cause::Unanswered => "the run was stopped during the wait after a trigger".to_owned(),
            Cause::NotReceived | Cause::NotDue => format!(
                "`{name}` never came, so the check had only its start values: is the ECU on the \
                 bus? If it need not come, say so in `test.allow_silence`"
            ),
            Cause::Overdue => format!(
                "`{name}` never came, or not when it was due: is the ECU on the bus? If it \
                 starts late, wait for it with `test.ready`; {ALLOW_SILENCE}"
            ),
            Cause::Stale => format!(
                "`{name}` went stale, with nothing valid for longer than its `timeout` or else \
                 three cycle times, by the DBC or by its own frames, or with a J1939 code for its \
                 value: if it is slower, or an event, give it a longer `timeout`; {ALLOW_SILENCE}"
            ),
            Cause::SenderStopped => format!(
                "`{name}` went stale, because its sender's cyclic messages all did: {ALLOW_SILENCE}"
            ),
            Cause::Forced => {
                format!(
                    "`{name}` was forced on its way to the check, so it was not what the ECU sent"
                )
            }
            Cause::Overwritten => format!(
                "`{name}` changed twice in one step, so the check missed a value: shorten `step`"
            ),
            Cause::MultiPacket => format!(
                "`{name}` takes J1939's transport protocol, and the rig cannot reassemble it"
            ),
        })
    }
}
