//! When the `requests` of a check or of a `[diagnose.NAME]` are due, and their result.
//!
//! A block sees no frame, so a tester sends them. It reads `due`, and writes what is judged here.

use super::{
    check::{self, CheckState},
    trigger::Trigger,
};
use crate::keys;
use hardloop_can::diagnostics::{ANSWERED, FAILED};
use hardloop_core::{
    input::{Formula, Node, Result},
    part::{Context, Need, Part, Ready},
    signal::{Block, Fault, Port, StateVisitor},
};

/// Whether a section of this kind can send diagnostic requests.
pub(crate) fn takes_requests(kind: &str) -> bool {
    matches!(kind, "check" | "diagnose")
}

/// Whether a section of this kind sends diagnostic requests.
pub(crate) fn has_requests(kind: &str, section: &Node) -> bool {
    takes_requests(kind) && section.get("requests").is_some()
}

/// Reads the timing. The rig reads the requests once it has its testers.
pub(crate) fn load(section: &Node, context: &mut Context<'_>) -> Result<Box<dyn Part>> {
    read(section, context, false)
}

/// A passive check's requests are never due. Its signals are there for other checks to name.
pub(super) fn read(
    section: &Node,
    context: &mut Context<'_>,
    is_passive: bool,
) -> Result<Box<dyn Part>> {
    let fields = keys::REQUESTS.fields(section)?;
    let requests = fields.require("requests")?;
    if let (Some(node), None) = (fields.get("for"), fields.get("every")) {
        return Err(node.error("`for` says how long requests repeat, so it needs `every`"));
    }
    let (mut trigger, mut needs) = Trigger::read(fields, context)?;
    needs.extend([ANSWERED, FAILED].map(|signal| {
        let text = format!("{}.{signal}", context.name);
        Need::direct(signal, Formula::new(text, &requests.place))
    }));
    let count = requests.one_or_more().len();
    let mut requirement = format!("{count} diagnostic request(s) end as expected");
    if let Some(description) = fields.optional("description", |node| node.text(context.scope))? {
        requirement = format!("{description} ({requirement})");
    }
    if is_passive {
        trigger.disarm();
        requirement += "; only `hardloop test` sends them";
    }
    let sequence = RequestSequence {
        trigger,
        count: count as f64,
        failed_at: 0.0,
    };
    let mut outputs = Vec::from_iter(check::outputs().take(3));
    outputs.push(Port::new("due", ""));
    Ok(Ready::new(sequence, needs, outputs).with_description(vec![requirement]))
}

struct RequestSequence {
    trigger: Trigger,
    count: f64,
    failed_at: f64,
}

impl Block for RequestSequence {
    /// Nothing is due at t = 0, where the buses go on while a test waits to be ready.
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> std::result::Result<(), Fault> {
        self.trigger.rewind();
        self.trigger.tick(inputs[0]);
        self.failed_at = 0.0;
        outputs.fill(0.0);
        Ok(())
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> std::result::Result<(), Fault> {
        let (t, answered, has_failed) = (inputs[1], inputs[2], inputs[3] != 0.0);
        let since = self.trigger.tick(inputs[0]);
        let is_due = since.is_some_and(|steps| steps < self.trigger.length);
        if has_failed && self.failed_at == 0.0 {
            self.failed_at = t;
        }
        let state = match (has_failed, answered >= self.count) {
            (true, _) => CheckState::Failed,
            (false, true) => CheckState::Held,
            (false, false) => CheckState::Untried,
        };
        let state = f64::from(state as i8);
        outputs.copy_from_slice(&[state, self.failed_at, answered, f64::from(is_due)]);
        Ok(())
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.trigger.visit_state(state);
        state.number(&mut self.failed_at);
    }
}
