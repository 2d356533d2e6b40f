//! The messages that a node sends, and when.

use std::sync::Arc;

use super::Reader;
use super::plan::Plan;
use crate::can::frame::Filter;
use crate::can::node::Route;
use crate::can::node::schedule::stagger;
use crate::can::node::sender::Sender;
use crate::can::protection::Protection;
use crate::can::statistics::shortlist;
use crate::input::{Error, Fields, Result};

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
        let (mut too_long, mut untimed, mut slowed) = (Vec::new(), Vec::new(), Vec::new());
        let (mut starts, mut diagnostic) = (Vec::new(), Vec::new());
        let is_first_edition = self.loader.is_first_edition();
        for plan in plans {
            let message = &plan.message;
            let refuse = |flaw: String| Error::at(plan.place, format!("`{}` {flaw}", message.name));
            let is_asked_for = plan.own.is_some() || plan.get("every").is_some();
            if message.is_diagnostic() && !is_asked_for && !is_first_edition {
                diagnostic.push(plan);
                continue;
            }
            let template = if is_first_edition {
                message.blank_frame()
            } else {
                message.unset_frame()
            };
            let (template, timing) = match (template, self.timing(plan, fallback)?) {
                (Some(template), Some(timing)) => (template, timing),
                (None, _) if plan.own.is_some() => {
                    return Err(refuse(format!(
                        "has {} bytes, more than one frame holds",
                        message.length
                    )));
                }
                (_, None) if plan.own.is_some() => {
                    return Err(refuse("has no cycle time in the DBC".into())
                        .with_help("add one, such as `every = \"10ms\"`, or `on_change = true`"));
                }
                (template, _) => {
                    if template.is_none() {
                        &mut too_long
                    } else {
                        &mut untimed
                    }
                    .push(plan);
                    continue;
                }
            };
            self.check_source(plan)?;
            if timing.period.is_some_and(|period| period < self.step) {
                slowed.push(plan);
            }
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

        self.warn_of(
            &too_long,
            "are longer than one frame, and are not sent",
            "list them in `rest_bus.except`",
        );
        self.warn_of(
            &diagnostic,
            "look like diagnostics, and are not sent",
            "list them in `rest_bus.except`, or name one in `send` to send it",
        );
        let remedy =
            "give them one with `rest_bus.every`, or by pattern with `send.\"NAME*\".every`";
        self.warn_of(&untimed, "have no cycle time, and are not sent", remedy);
        self.warn_of(
            &slowed,
            "have a cycle time under the step, and are sent once a step",
            "shorten the step",
        );
        Ok(())
    }

    fn warn_of(&mut self, plans: &[&Plan<'_>], flaw: &str, remedy: &str) {
        if let Some(first) = plans.first() {
            let names: Vec<_> = plans.iter().map(|plan| plan.name.clone()).collect();
            self.loader.warn(
                Error::at(
                    first.place,
                    format!("these messages {flaw}: {}", shortlist(&names)),
                )
                .with_help(remedy),
            );
        }
    }
}
