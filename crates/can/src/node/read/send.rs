//! The messages that a node sends, and when.

use std::{collections::BTreeMap, fmt, sync::Arc};

use super::{NodeBuilder, selection::MessageSpec};
use crate::{
    frame::{Filter, Frame},
    node::{
        Route,
        schedule::stagger,
        sender::{SendTiming, Sender},
    },
    protection::Protection,
    statistics::abbreviated_list,
};
use hardloop_core::{
    input::{Error, Fields, Result},
    signal::Span,
};

/// Why a message that the rig does not name is not sent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SkipReason {
    TooLong,
    NoId,
    Diagnostic,
    Untimed,
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TooLong => "are longer than one frame",
            Self::NoId => "have an identifier of more than 29 bits",
            Self::Diagnostic => "look like diagnostics",
            Self::Untimed => "have no cycle time",
        })
    }
}

impl NodeBuilder<'_> {
    pub(super) fn senders(
        &mut self,
        specs: &[MessageSpec<'_>],
        rest_bus: Option<Fields<'_>>,
    ) -> Result<()> {
        let fallback = rest_bus
            .and_then(|table| table.get("every"))
            .map(|every| self.period(every))
            .transpose()?;
        let (mut starts, mut skipped) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for spec in specs {
            let message = &spec.message;
            let (template, timing) = match self.frame_and_timing(spec, fallback)? {
                Ok(found) => found,
                Err(why) => {
                    skipped.entry(why).or_default().push(spec);
                    continue;
                }
            };
            let protection = Protection::read(|key| spec.setting(key), message, self.scope)?;
            let bindings = self.bindings(spec, protection.as_ref())?;

            let (cycle, start) = self.cycle(spec, &timing)?;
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

        for (why, specs) in skipped {
            let names: Vec<_> = specs.iter().map(|spec| spec.name.clone()).collect();
            let text = format!(
                "these messages {why}, and are not sent: {}",
                abbreviated_list(&names)
            );
            let remedy = match why {
                SkipReason::TooLong => "list them in `rest_bus.except`",
                SkipReason::NoId => "list them in `rest_bus.except`, or give one an `id` in `send`",
                SkipReason::Diagnostic => {
                    "list them in `rest_bus.except`, or name one in `send` to send it"
                }
                SkipReason::Untimed => {
                    "give them one with `rest_bus.every`, or by pattern with `send.\"NAME*\".every`"
                }
            };
            self.loader
                .warn(Error::at(specs[0].place, text).with_help(remedy));
        }
        Ok(())
    }

    /// What a message's frames start from and when they go, or why a rest-bus leaves it out.
    /// For a message with a table of its own, that is an error.
    fn frame_and_timing(
        &self,
        spec: &MessageSpec<'_>,
        fallback: Option<Span>,
    ) -> Result<std::result::Result<(Frame, SendTiming), SkipReason>> {
        let (message, emulates_v0_1) = (&spec.message, self.loader.emulates_v0_1());
        let refuse = |cause: &str| Error::at(spec.place, format!("`{}` {cause}", message.name));
        let leave_out = |why, error| spec.own.map_or(Ok(Err(why)), |_| Err(error));
        let template = match emulates_v0_1 {
            true => message.blank_frame(),
            false => message.unset_frame(),
        };
        let Some(template) = template else {
            let cause = format!("has {} bytes, more than one frame holds", message.length);
            return leave_out(SkipReason::TooLong, refuse(&cause));
        };
        if !emulates_v0_1 && message.is_id_truncated && spec.get("id").is_none() {
            let error = refuse("has an identifier of more than 29 bits in the DBC");
            return leave_out(
                SkipReason::NoId,
                error.with_help("give it the real one with `id`"),
            );
        }
        let is_asked_for = spec.own.is_some() || spec.get("every").is_some();
        if !emulates_v0_1 && message.is_diagnostic() && !is_asked_for {
            return Ok(Err(SkipReason::Diagnostic));
        }
        let Some(timing) = self.timing(spec, fallback)? else {
            let error = refuse("has no cycle time in the DBC")
                .with_help("add one, such as `every = \"10ms\"`, or `on_change = true`");
            return leave_out(SkipReason::Untimed, error);
        };
        if !emulates_v0_1 && !self.is_listen_only {
            self.check_source(spec)?;
            if let Some(period) = timing.period.filter(|&period| period < self.step) {
                let (name, step) = (&spec.name, self.step);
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
