//! The sender's side: writing the counter and the checksum into each frame.

use super::Protection;
use crate::{frame::Frame, outgoing::Outgoing};
use hardloop_core::signal::StateVisitor;

/// Protects a message's frames as they go to one wire.
///
/// The counter moves only when a frame has really left, so that a frame which was delayed or
/// replaced makes it neither repeat nor skip.
#[derive(Clone, Debug)]
struct Protector {
    protection: Protection,
    count: u64,
}

/// The protectors of a bus, by mailbox. The multiplex groups of a message share one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Protectors {
    protectors: Vec<Protector>,
    of_mailbox: Vec<Option<usize>>,
}

impl Protectors {
    /// Adds the next message, which has `mailboxes` of them.
    pub fn add(&mut self, protection: Option<&Protection>, mailboxes: usize) {
        let index = protection.map(|protection| {
            self.protectors.push(Protector {
                protection: protection.clone(),
                count: 0,
            });
            self.protectors.len() - 1
        });
        self.of_mailbox
            .extend(std::iter::repeat_n(index, mailboxes));
    }

    /// The frame as it goes to the wire: with its counter and checksum, and any injected damage.
    #[inline]
    pub fn protect(&self, outgoing: &Outgoing) -> Frame {
        let mut frame = outgoing.frame;
        if let Some(index) = self.of_mailbox[outgoing.mailbox] {
            let Protector { protection, count } = &self.protectors[index];
            let count = match protection
                .counter
                .filter(|_| outgoing.fault.freezes_counter)
            {
                Some(counter) => count.checked_sub(1).unwrap_or(counter.max - counter.min),
                None => *count,
            };
            protection.write(&mut frame, count);
        }
        outgoing.fault.apply(&mut frame);
        frame
    }

    /// The frame as it would go to the wire after `ahead` others of its message.
    pub fn protect_ahead(&self, outgoing: &Outgoing, ahead: u64) -> Frame {
        let mut frame = outgoing.frame;
        if let Some(index) = self.of_mailbox[outgoing.mailbox] {
            let Protector { protection, count } = &self.protectors[index];
            protection.write(&mut frame, protection.count_after(*count, ahead));
        }
        frame
    }

    /// Continues the counter from a frame of this mailbox that another instance has protected.
    pub fn resume_after(&mut self, mailbox: usize, frame: &Frame) {
        if let Some(index) = self.of_mailbox[mailbox] {
            let Protector { protection, count } = &mut self.protectors[index];
            *count = protection.count_after(protection.count_in(frame), 1);
        }
    }

    /// Notes that a protected frame has left. Returns whether `outgoing` still has a copy to send.
    #[inline]
    pub fn advance(&mut self, outgoing: &mut Outgoing) -> bool {
        let fault = &mut outgoing.fault;
        if let Some(index) = self.of_mailbox[outgoing.mailbox].filter(|_| !fault.freezes_counter) {
            let Protector { protection, count } = &mut self.protectors[index];
            *count = protection.count_after(*count, 1);
        }
        let has_copy = fault.copies > 0 && !fault.lost;
        (fault.copies, fault.freezes_counter) = (fault.copies.saturating_sub(1), true);
        has_copy
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.protectors
            .iter_mut()
            .for_each(|sealer| state.word(&mut sealer.count));
    }
}
