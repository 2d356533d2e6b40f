//! Frames that the kernel has taken, and that the controller has not yet said it sent.

use std::{collections::BTreeMap, sync::atomic::Ordering::Relaxed};

use crate::{
    frame::{Frame, Id},
    interface::{InterfaceConfig, handle::Counters},
};

/// For each identifier, its first mailbox and how many of its frames are unconfirmed.
pub(super) struct Unconfirmed(BTreeMap<Id, (usize, u64)>);

impl Unconfirmed {
    /// A confirmation passes the receive filters like any frame, so only some can be waited for.
    pub fn new(config: &InterfaceConfig) -> Self {
        let passes_filters = |id| {
            let filters = config.filters.as_ref();
            filters.is_none_or(|filters| filters.iter().any(|filter| filter.passes(id)))
        };
        // A flood and a program send any identifier, so their mailboxes are blank.
        let mailboxes = config.mailboxes.iter().enumerate().rev();
        let mailboxes = mailboxes.filter(|&(_, frame)| *frame != Frame::BLANK);
        let entries = mailboxes.map(|(mailbox, frame)| (frame.id(), (mailbox, 0)));
        Self(entries.filter(|&(id, _)| passes_filters(id)).collect())
    }

    pub fn expect(&mut self, id: Id) {
        if let Some((_, count)) = self.0.get_mut(&id) {
            *count += 1;
        }
    }

    pub fn confirm(&mut self, id: Id) {
        if let Some((_, count)) = self.0.get_mut(&id) {
            *count = count.saturating_sub(1);
        }
    }

    pub fn count(&self) -> u64 {
        self.0.values().map(|(_, count)| count).sum()
    }

    /// Counts them all as dropped.
    pub fn count_as_dropped(&mut self, counters: &Counters) {
        for (mailbox, count) in self.0.values_mut() {
            counters.dropped[*mailbox].fetch_add(std::mem::take(count), Relaxed);
        }
    }
}
