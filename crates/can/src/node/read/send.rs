//! The messages that a node sends, and when.

use std::{collections::BTreeMap, fmt, sync::Arc};

use super::{Reader, plan::Plan};
use crate::{
    frame::{Filter, Frame},
    node::{
        Route,
        schedule::stagger,
        sender::{Sender, Timing},
    },
    protection::Protection,
    statistics::shortlist,
};
use hardloop_core::{
    input::{Error, Fields, Result},
    signal::Span,
};

/// Why a message that the rig does not name is not sent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unsent {
    TooLong,
    NoId,
    Diagnostic,
    Untimed,
}

impl fmt::Display for Unsent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TooLong => "are longer than one frame",
            Self::NoId => "have an identifier of more than 29 bits",
            Self::Diagnostic => "look like diagnostics",
            Self::Untimed => "have no cycle time",
        })
    }
}

impl Reader<'_> {
    pub(super) fn senders(
        &mut self,
        plans: &[Plan<'_>],
        rest_bus: Option<Fields<'_>>,
    ) -> Result<()> {
        let fallback = rest_bus
            .and_then(|table| table.get("every"))
            .map(|every| self.period(every))
            .transpose()?;
        let (mut starts, mut unsent) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for plan in plans {
            let message = &plan.message;
            let (template, timing) = match self.frame_and_timing(plan, fallback)? {
                Ok(found) => found,
                Err(why) => {
                    unsent.entry(why).or_default().push(plan);
                    continue;
                }
            };
            let protection = Protection::read(|key| plan.setting(key), message, self.scope)?;
            let bindings = self.bindings(plan, protection.as_ref())?;

            let (cycle, start) = self.cycle(plan, &timing)?;
            starts.push(start);

            let node = &mut self.node;
            let first_mailbox = node.senders.last().map_or(0, |last| last.mailboxes().end);
            let sender = Sender::new(
                Arc::clone(message),
                template,
                &bindings,
                protection,
                timing,
                first_mailbox,
            );
            node.add_route(Filter::exact(message.id), Route::Sender(node.senders.len()));
            node.with_events
                .extend(sender.has_events().then_some(node.senders.len()));
            node.senders.push(sender);
            node.cycles.push(cycle);
        }
        stagger(self.node.cycles.iter_mut().zip(starts).collect());

        for (why, plans) in unsent {
            let names: Vec<_> = plans.iter().map(|plan| plan.name.clone()).collect();
            let text = format!(
                "these messages {why}, and are not sent: {}",
                shortlist(&names)
            );
            let remedy = match why {
                Unsent::TooLong => "list them in `rest_bus.except`",
                Unsent::NoId => "list them in `rest_bus.except`, or give one an `id` in `send`",
                Unsent::Diagnostic => {
                    "list them in `rest_bus.except`, or name one in `send` to send it"
                }
                Unsent::Untimed => {
                    "give them one with `rest_bus.every`, or by pattern with `send.\"NAME*\".every`"
                }
            };
            self.loader
                .warn(Error::at(plans[0].place, text).with_help(remedy));
        }
        Ok(())
    }

    /// What a message's frames start from and when they go, or why a rest-bus leaves it out.
    /// For a message with a table of its own, that is an error.
    fn frame_and_timing(
        &self,
        plan: &Plan<'_>,
        fallback: Option<Span>,
    ) -> Result<std::result::Result<(Frame, Timing), Unsent>> {
        let (message, emulates_v0_1) = (&plan.message, self.loader.emulates_v0_1());
        let refuse = |flaw: &str| Error::at(plan.place, format!("`{}` {flaw}", message.name));
        let leave_out = |why, error| plan.own.map_or(Ok(Err(why)), |_| Err(error));
        let template = match emulates_v0_1 {
            true => message.blank_frame(),
            false => message.unset_frame(),
        };
        let Some(template) = template else {
            let flaw = format!("has {} bytes, more than one frame holds", message.length);
            return leave_out(Unsent::TooLong, refuse(&flaw));
        };
        if !emulates_v0_1 && message.is_id_truncated && plan.get("id").is_none() {
            let error = refuse("has an identifier of more than 29 bits in the DBC");
            return leave_out(
                Unsent::NoId,
                error.with_help("give it the real one with `id`"),
            );
        }
        let is_asked_for = plan.own.is_some() || plan.get("every").is_some();
        if !emulates_v0_1 && message.is_diagnostic() && !is_asked_for {
            return Ok(Err(Unsent::Diagnostic));
        }
        let Some(timing) = self.timing(plan, fallback)? else {
            let error = refuse("has no cycle time in the DBC")
                .with_help("add one, such as `every = \"10ms\"`, or `on_change = true`");
            return leave_out(Unsent::Untimed, error);
        };
        if !emulates_v0_1 && !self.is_listen_only {
            self.check_source(plan)?;
            if let Some(period) = timing.period.filter(|&period| period < self.step) {
                let (name, step) = (&plan.name, self.step);
                return Err(refuse(&format!(
                    "has a cycle time of {period}, under the step of {step}"
                ))
                .with_help(format!(
                    "shorten the step, or send it less often with `send.{name}.every = \"{step}\"`"
                )));
            }
        }
        Ok(Ok((template, timing)))
    }
}
