//! A bus's diagnostic testers.

use super::{Bus, MailboxOwner};
use crate::{
    diagnostics::{SequenceOutcome, Tester, TesterSettings},
    frame::Frame,
    interface::InterfaceHandle,
    transport::MAX_BURST,
};
use hardloop_core::input::{Error, Result};

/// The message index of a tester's mailbox, which has no message.
const NO_MESSAGE: usize = usize::MAX;

impl Bus {
    /// Adds a tester, once all the nodes have joined, and returns its index.
    pub fn add_tester(&mut self, settings: TesterSettings) -> Result<usize> {
        if self.settings.listen_only {
            let text = format!("bus `{}` is listen-only, and a tester sends", self.name);
            return Err(Error::new(text));
        }
        if let Some((id, other_sender)) =
            (settings.sent_ids()).find_map(|id| Some((id, self.sender_of(id)?)))
        {
            let text = format!(
                "{other_sender} sends the identifier 0x{id} on bus `{}` already",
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
        self.testers
            .push(Tester::new(settings, self.mailbox_owners.len()));
        self.wire.add_message(template, MAX_BURST, None);
        (self.mailbox_owners).extend(std::iter::repeat_n(
            MailboxOwner::new(0, NO_MESSAGE),
            MAX_BURST,
        ));
        Ok(self.testers.len() - 1)
    }

    pub fn has_listeners(&self) -> bool {
        self.handle
            .as_ref()
            .is_some_and(InterfaceHandle::has_listeners)
    }

    /// Blocks each tester whose frames the interface has not yet sent. A recording stores these
    /// flags with the bus's state.
    pub(super) fn update_testers(&mut self) {
        let Some(handle) = &self.handle else {
            return;
        };
        for tester in &mut self.testers {
            if std::mem::take(&mut tester.must_cancel_frames) {
                handle.cancel(tester.mailboxes());
            }
            tester.is_blocked = handle.is_pending(tester.mailboxes(), tester.st_min_ns());
        }
    }

    /// How each sequence went. What the user should know is added to `notes`.
    pub(super) fn sequence_outcomes(&self, notes: &mut Vec<String>) -> Vec<SequenceOutcome> {
        let outcomes: Vec<_> = self.testers.iter().flat_map(Tester::outcomes).collect();
        notes.extend(outcomes.iter().filter_map(|outcome| {
            Some(format!("`{}`, {}", outcome.name, outcome.problem.as_ref()?))
        }));
        outcomes
    }
}
