//! A bus's diagnostic testers.

use super::{Bus, Owner};
use crate::{
    frame::Frame,
    isotp::BURST,
    link::Link,
    uds::{DialogueOutcome, Settings, Tester},
};
use hardloop_core::input::{Error, Result};

/// Stands for the message of a tester's mailbox, which has none.
const NO_MESSAGE: usize = usize::MAX;

impl Bus {
    /// Adds a tester, once all the nodes have joined, and returns its index.
    pub fn add_tester(&mut self, settings: Settings) -> Result<usize> {
        if self.settings.listen_only {
            let text = format!("bus `{}` is listen-only, and a tester sends", self.name);
            return Err(Error::new(text));
        }
        if let Some((id, rival)) =
            (settings.sent_ids()).find_map(|id| Some((id, self.sender_of(id)?)))
        {
            let text = format!(
                "{rival} sends the identifier 0x{id} on bus `{}` already",
                self.name
            );
            return Err(Error::new(text).with_help("a rest-bus leaves a message out with `except`"));
        }
        let transport = settings.transport;
        let mut others = self.testers.iter().map(Tester::settings);
        if let Some(other) = others.find(|other| {
            other.transport.to == transport.to || other.transport.from == transport.from
        }) {
            let text = format!("the tester `{}` has these addresses already", other.name);
            return Err(Error::new(text));
        }
        let template = Frame::zeroed(transport.to.id, transport.format, 8);
        let template = template.unwrap_or(Frame::eight_zeros(transport.to.id));
        self.testers.push(Tester::new(settings, self.owners.len()));
        self.wire.add_message(template, BURST, None);
        (self.owners).extend(std::iter::repeat_n(Owner::new(0, NO_MESSAGE), BURST));
        Ok(self.testers.len() - 1)
    }

    pub fn has_listeners(&self) -> bool {
        self.link.as_ref().is_some_and(Link::has_listeners)
    }

    /// Asks the link which testers must wait. The answer enters a recording as a bus's state does.
    pub(super) fn hold_testers(&mut self) {
        let Some(link) = &self.link else {
            return;
        };
        for tester in &mut self.testers {
            if std::mem::take(&mut tester.has_given_up) {
                link.withdraw(tester.mailboxes());
            }
            tester.is_held = link.is_holding(tester.mailboxes(), tester.separation_ns());
        }
    }

    /// How each dialogue went. What the user should know is added to `notes`.
    pub(super) fn dialogue_outcomes(&self, notes: &mut Vec<String>) -> Vec<DialogueOutcome> {
        let outcomes: Vec<_> = self.testers.iter().flat_map(Tester::outcomes).collect();
        notes.extend(outcomes.iter().filter_map(|outcome| {
            Some(format!("`{}`, {}", outcome.name, outcome.trouble.as_ref()?))
        }));
        outcomes
    }
}
