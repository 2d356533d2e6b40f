//! A sequence of requests, from a check or a `[diagnose.NAME]`. It stops at the first failure.

use serde::Serialize;

use super::{
    Request, RequestResult, TesterSettings, client::ResultView, dtc, expectation::Expectation,
};
use crate::keys;
use hardloop_core::{
    expr,
    input::{Node, Result, Scope},
    signal::{Port, StateVisitor},
};

/// The signal that counts the requests which ended as they should.
pub const ANSWERED: &str = "answered";
/// The signal that is 1 once one has not.
pub const FAILED: &str = "failed";
const MAX_REQUESTS: usize = 1024;
/// The most characters of a request that a message repeats.
const MAX_QUOTED_CHARS: usize = 48;

/// How a check's or a scenario's requests had gone when the run ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SequenceOutcome {
    /// Its section's name.
    pub name: String,
    /// The requests that ended as they should.
    pub answered: u64,
    /// Whether one did not.
    pub failed: bool,
    /// Which one and why, or where the run's end cut the requests short.
    #[serde(rename = "trouble")]
    pub problem: Option<String>,
}

struct SequenceStep {
    words: String,
    request: Request,
    expectation: Expectation,
    /// The pause before it.
    after_ns: u64,
    /// The output that keeps its data.
    into: Option<usize>,
}

impl SequenceStep {
    /// How many codes there are, or else the data as a number that a signal holds exactly.
    /// From an ECU that pads, a zero at the end may or may not be part of the number.
    fn value(&self, response: &[u8], has_padded: bool) -> Option<f64> {
        let data = self.request.data(response);
        let data = match self.expectation.length() {
            _ if self.request.lists_dtcs => return Some(dtc::records(data).count() as f64),
            Some(length) => data.get(..length)?,
            None if has_padded && data.len() > 1 && data.ends_with(&[0]) => return None,
            None => data,
        };
        let number = (data.iter()).fold(0.0, |sum, &byte| 256.0 * sum + f64::from(byte));
        (1..=6).contains(&data.len()).then_some(number)
    }
}

pub struct Sequence {
    name: String,
    steps: Vec<SequenceStep>,
    every_ns: Option<u64>,
    pub outputs: Vec<Port>,
    pub published: Vec<f64>,
    /// Whether the rig's timing says that it runs.
    pub is_due: bool,
    has_begun: bool,
    /// The line that is next, or under way. It is past the last between two rounds.
    next: usize,
    /// The time since the last response, and since the round began.
    paused_ns: u64,
    round_ns: u64,
    /// What ended it, and the longest that a request took. No step depends on these, so they are
    /// no part of the state.
    failed_result: RequestResult,
    slowest_ns: u64,
}

impl Sequence {
    pub fn read(
        name: &str,
        section: &Node,
        tester: &TesterSettings,
        scope: &Scope,
    ) -> Result<Self> {
        let list = section.get("requests").unwrap_or(section);
        let items = list.one_or_more();
        if !(1..=MAX_REQUESTS).contains(&items.len()) {
            return Err(list.error(format!("this needs from 1 to {MAX_REQUESTS} requests")));
        }
        let mut outputs = vec![Port::new(ANSWERED, ""), Port::new(FAILED, "")];
        let steps = items
            .iter()
            .map(|item| read_step(item, tester, &mut outputs, scope));
        let steps: Vec<SequenceStep> = steps.collect::<Result<_>>()?;
        let every = section.get("every").map(|node| node.span(scope));
        Ok(Self {
            name: name.to_owned(),
            next: steps.len(),
            steps,
            every_ns: every.transpose()?.map(|span| span.nanos()),
            published: vec![0.0; outputs.len()],
            outputs,
            is_due: false,
            has_begun: false,
            paused_ns: 0,
            round_ns: 0,
            failed_result: RequestResult::with_capacity(tester.transport.max_length),
            slowest_ns: 0,
        })
    }

    fn has_failed(&self) -> bool {
        self.published[1] != 0.0
    }

    pub(super) fn is_running(&self) -> bool {
        self.next < self.steps.len() && !self.has_failed()
    }

    /// Begins a round if it is time for one, and returns whether a request waits to be sent.
    pub(super) fn has_request(&mut self) -> bool {
        let is_time = !self.has_begun || self.every_ns.is_some_and(|every| self.round_ns >= every);
        if self.is_due && is_time && self.next >= self.steps.len() {
            (self.has_begun, self.next, self.paused_ns, self.round_ns) = (true, 0, 0, 0);
        }
        self.is_running() && self.paused_ns >= self.steps[self.next].after_ns
    }

    pub(super) fn next(&self) -> usize {
        self.next
    }

    pub(super) fn request(&self, step: usize) -> Option<&Request> {
        self.steps.get(step).map(|step| &step.request)
    }

    pub(super) fn advance_time(&mut self, step_ns: u64) {
        self.paused_ns = self.paused_ns.saturating_add(step_ns);
        self.round_ns = self.round_ns.saturating_add(step_ns);
    }

    /// Judges the request that was under way.
    pub(super) fn complete(&mut self, outcome: ResultView<'_>, has_padded: bool) {
        let Some(step) = self.steps.get(self.next) else {
            return;
        };
        let value = step.into.map(|_| step.value(outcome.response, has_padded));
        if !step.expectation.is_met(&step.request, outcome) || value == Some(None) {
            self.published[1] = 1.0;
            return self.failed_result.set(outcome);
        }
        if let Some((output, value)) = step.into.zip(value.flatten()) {
            self.published[output] = value;
        }
        self.published[0] += 1.0;
        self.slowest_ns = self.slowest_ns.max(outcome.elapsed_ns);
        (self.next, self.paused_ns) = (self.next + 1, 0);
    }

    pub(super) fn reset(&mut self) {
        (self.is_due, self.has_begun, self.next) = (false, false, self.steps.len());
        self.published.fill(0.0);
    }

    /// `open_ns` is how long its request has been under way, and `p2_ns` how long the ECU may take.
    pub(super) fn outcome(&self, open_ns: u64, p2_ns: u64) -> SequenceOutcome {
        let answered = self.published[0] as u64;
        // The end may cut a repeated round anywhere, but must not hide an ECU that has gone silent.
        let is_overdue = open_ns > self.slowest_ns.saturating_mul(2).max(p2_ns);
        let is_cut_short = answered < self.steps.len() as u64 || is_overdue;
        let step = self.steps.get(self.next);
        let problem = step
            .filter(|_| self.has_failed() || is_cut_short)
            .map(|step| {
                let (number, count, words) = (self.next + 1, self.steps.len(), &step.words);
                format!(
                    "request {number} of {count}, `{words}`: {}",
                    self.problem(step, is_overdue.then_some(open_ns))
                )
            });
        SequenceOutcome {
            name: self.name.clone(),
            answered,
            failed: self.has_failed(),
            problem,
        }
    }

    fn problem(&self, step: &SequenceStep, overdue_ns: Option<u64>) -> String {
        if !self.has_failed() {
            let wait = overdue_ns.map(|ns| format!(", after a wait of {} s", ns as f64 / 1e9));
            return format!("the run ended first{}", wait.unwrap_or_default());
        }
        let got = self.failed_result.describe(&step.request);
        let is_met = (step.expectation).is_met(&step.request, self.failed_result.outcome());
        match (step.expectation.describe(), self.failed_result.failure) {
            _ if is_met => format!(
                "`into` takes a number of 1 to 6 bytes, but read {got}; \
                 if the ECU pads with zeros, give the length, as in `expect = \"?? ??\"`"
            ),
            (Some(wanted), None) => format!("expected {wanted}, but read {got}"),
            (Some(wanted), Some(_)) => format!("expected {wanted}, but got {got}"),
            (None, _) => got,
        }
    }

    pub(super) fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.numbers(&mut self.published);
        state.flag(&mut self.is_due);
        state.flag(&mut self.has_begun);
        state.count(&mut self.next);
        state.word(&mut self.paused_ns);
        state.word(&mut self.round_ns);
    }
}

fn read_step(
    item: &Node,
    tester: &TesterSettings,
    outputs: &mut Vec<Port>,
    scope: &Scope,
) -> Result<SequenceStep> {
    let fields = item
        .entries()
        .ok()
        .map(|_| keys::REQUEST.fields(item))
        .transpose()?;
    let written = fields.map_or(Ok(item), |fields| fields.require("send"))?;
    let is_functional = fields.map_or(Ok(false), |it| it.boolean_or("functional", false, scope))?;
    let words = written.text(scope)?;
    let request =
        (tester.request(&words, is_functional)).map_err(|error| error.or_at(&written.place))?;
    let into = item.get("into").map(|node| {
        let name = node.text(scope)?;
        expr::check_name(&name).map_err(|cause| node.error(cause))?;
        if [ANSWERED, FAILED].contains(&&*name) {
            return Err(node.error(format!("`{name}` is one of this section's own signals")));
        }
        let known = outputs.iter().position(|port| port.name == name);
        outputs.extend(known.is_none().then(|| Port::new(name, "")));
        Ok(known.unwrap_or(outputs.len() - 1))
    });
    let after = item.get("after").map(|node| node.span(scope)).transpose()?;
    Ok(SequenceStep {
        words: match words.char_indices().nth(MAX_QUOTED_CHARS) {
            Some((end, _)) => format!("{}…", &words[..end]),
            None => words,
        },
        expectation: fields.map_or(Ok(Expectation::Positive), |fields| {
            Expectation::read(fields, &request, scope)
        })?,
        request,
        after_ns: after.map_or(0, |span| span.nanos()),
        into: into.transpose()?,
    })
}
