//! When something of a scenario begins and ends, counted in steps so that it is exact.

use crate::keys;
use hardloop_core::{
    input::{self, Fields, Formula, Node},
    part::{Context, Need, Part, Ready},
    signal::{Block, Fault, Port, StateVisitor},
};

/// The counter of a block whose time has not come, although a test needs it to.
pub(crate) const NEVER_BEGAN: &str = "never_began";
/// The input, after the condition and the time, that says when a fault has had all its `frames`.
const IS_EXHAUSTED: usize = 2;
const NEVER: u64 = u64::MAX;

/// Reads the timing of an `[action.NAME]` or an `[inject.NAME]`. Its signal is 1 while it lasts.
/// The other keys are its effects, which the rig checks once the signals have slots.
pub(crate) fn load(section: &Node, context: &mut Context<'_>) -> input::Result<Box<dyn Part>> {
    let keys: Vec<&str> = section
        .entries()?
        .iter()
        .map(|entry| entry.key.as_str())
        .collect();
    let fields = section.fields(&keys)?;
    let (mut trigger, mut needs) = Trigger::read(fields, context)?;
    if fields.get("at").or(fields.get("when")).is_none() {
        if let Some(node) = fields.get("for").or(fields.get("after")) {
            return Err(node.error("this needs an `at` or a `when` to count from"));
        }
        trigger.disarm();
        // It waits for an operator, and so does not read the time.
        needs.pop();
    }
    // A run may well end before the condition that would stop it, or that a check forbids.
    let has_effect = keys.iter().any(|key| !keys::TIMING.names().contains(key));
    trigger.must_fire &= has_effect && !fields.boolean_or("stop", false, context.scope)?;
    Ok(Ready::new(trigger, needs, vec![Port::new("", "")]))
}

/// An input that keeps a block among those that run at the end of a step, where `t` is the
/// time that its own count of steps stands for.
pub(super) fn clock(fields: Fields<'_>) -> Need {
    Need::direct("t", Formula::new("t", &fields.node().place))
}

/// The formula at `key`, or a constant 1.
pub(super) fn condition(
    key: &str,
    fields: Fields<'_>,
    context: &Context<'_>,
) -> input::Result<Need> {
    let always = Formula::new("1", &fields.node().place);
    let formula = fields.optional(key, |node| node.formula(context.scope))?;
    Ok(Need::direct(key, formula.unwrap_or(always)))
}

/// The time at `key` as the fewest of the block's periods that cover it.
pub(super) fn steps(
    key: &str,
    fields: Fields<'_>,
    context: &Context<'_>,
) -> input::Result<Option<u64>> {
    fields.optional(key, |node| {
        Ok(node.span(context.scope)?.steps_to_cover(context.period))
    })
}

pub(super) struct Trigger {
    earliest: u64,
    delay: u64,
    pub(super) length: u64,
    /// Whether a test lacks something if this never begins.
    must_fire: bool,
    now: u64,
    begins: u64,
}

impl Trigger {
    /// The trigger, and its inputs: the condition first.
    pub(super) fn read(
        fields: Fields<'_>,
        context: &Context<'_>,
    ) -> input::Result<(Self, Vec<Need>)> {
        let trigger = Self {
            earliest: steps("at", fields, context)?.unwrap_or(0),
            delay: steps("after", fields, context)?.unwrap_or(0),
            length: steps("for", fields, context)?.unwrap_or(NEVER),
            must_fire: true,
            now: 0,
            begins: NEVER,
        };
        if trigger.length == 0 {
            return Err(fields
                .require("for")?
                .error("this must last longer than no time"));
        }
        Ok((
            trigger,
            vec![condition("when", fields, context)?, clock(fields)],
        ))
    }

    /// Keeps it from ever beginning.
    pub(super) fn disarm(&mut self) {
        (self.earliest, self.must_fire) = (NEVER, false);
    }

    pub(super) fn rewind(&mut self) {
        (self.now, self.begins) = (0, NEVER);
    }

    /// Takes the next instant, and returns the steps since it began, if it has.
    pub(super) fn tick(&mut self, condition: f64) -> Option<u64> {
        if self.begins == NEVER && self.now >= self.earliest && condition != 0.0 {
            self.begins = self.now.saturating_add(self.delay).min(NEVER - 1);
        }
        self.now += 1;
        (self.now - 1).checked_sub(self.begins)
    }
}

impl Block for Trigger {
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        self.rewind();
        self.step(inputs, outputs)
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        let is_exhausted = inputs.get(IS_EXHAUSTED).is_some_and(|&flag| flag != 0.0);
        let since = self.tick(inputs[0]);
        outputs[0] = f64::from(since.is_some_and(|steps| steps < self.length) && !is_exhausted);
        Ok(())
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.word(&mut self.now);
        state.word(&mut self.begins);
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        Vec::from_iter((self.must_fire && self.now <= self.begins).then_some((NEVER_BEGAN, 1)))
    }
}
