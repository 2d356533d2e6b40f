//! Programs in lockstep, as a bus sees them: nodes that hear every frame and send whole ones.

use std::ops::Range;

use super::{Bus, Owner};
use crate::{frame::Frame, node::Outgoing};

/// The most frames that a guest hears between two ticks, or sends in one.
pub const MAX_FRAMES: usize = 1024;
/// Guests are numbered as members from here on.
const FIRST_MEMBER: usize = 1 << 20;

struct Guest {
    mailboxes: Range<usize>,
    /// How many frames the link has taken, which chooses the next one's mailbox.
    sent: usize,
    /// Each frame with its time stamp. One more than the most shows that there were too many.
    heard: Vec<(Frame, u64)>,
}

/// Nothing here allocates after the last guest has its seat.
#[derive(Default)]
pub(crate) struct Guests {
    guests: Vec<Guest>,
    /// Frames on their way to the wire, each with its mailbox. They are inputs, and no state.
    pub submitted: Vec<(Frame, usize)>,
    /// Frames that found no room on the wire, or a bus that is listen-only.
    pub dropped: u64,
    /// Whether the outside interface is in lockstep, so that the wall clock means nothing on it.
    pub keep_time: bool,
}

impl Guests {
    pub fn is_empty(&self) -> bool {
        self.guests.is_empty()
    }

    /// `member`, if that is a guest.
    pub fn among(&self, member: usize) -> Option<usize> {
        (member.wrapping_sub(FIRST_MEMBER) < self.guests.len()).then_some(member)
    }

    /// Gives a frame to every guest but its sender.
    #[inline]
    pub fn hear(&mut self, frame: &Frame, sender: Option<usize>, stamp_ns: u64) {
        for (member, guest) in (FIRST_MEMBER..).zip(&mut self.guests) {
            if Some(member) != sender && guest.heard.len() <= MAX_FRAMES {
                guest.heard.push((*frame, stamp_ns));
            }
        }
    }

    fn stage(&mut self, frame: Frame, mailbox: usize) {
        match self.submitted.len() < MAX_FRAMES * self.guests.len() {
            true => self.submitted.push((frame, mailbox)),
            false => self.dropped += 1,
        }
    }
}

impl Bus {
    /// Adds a guest, and returns its index.
    pub fn seat(&mut self) -> usize {
        let index = self.guests.guests.len();
        let count = match self.settings.interface.is_outside() {
            true => MAX_FRAMES,
            false => 1,
        };
        self.guests.guests.push(Guest {
            mailboxes: self.owners.len()..self.owners.len() + count,
            sent: 0,
            heard: Vec::with_capacity(MAX_FRAMES + 1),
        });
        self.guests.submitted.reserve(MAX_FRAMES * (index + 1));
        self.wire.add_message(Frame::BLANK, count, None);
        self.wire.make_queue(MAX_FRAMES);
        let owner = Owner::new(FIRST_MEMBER + index, 0);
        self.owners.extend(std::iter::repeat_n(owner, count));
        index
    }

    /// Takes what a guest has heard. An outside interface's stamps are of another clock than the
    /// ticks, so there are none.
    pub fn take_heard(&mut self, guest: usize) -> impl Iterator<Item = (Frame, Option<u64>)> {
        let is_simulated = self.link.is_none();
        let heard = self.guests.guests[guest].heard.drain(..);
        heard.map(move |(frame, stamp_ns)| (frame, is_simulated.then_some(stamp_ns)))
    }

    /// Sends a guest's frame. Returns whether the link has been given it.
    pub fn submit(&mut self, guest: usize, frame: Frame) -> bool {
        if self.settings.listen_only {
            self.guests.dropped += 1;
            return false;
        }
        let guest = &mut self.guests.guests[guest];
        let mailbox = guest.mailboxes.start + guest.sent % guest.mailboxes.len();
        let is_taken = self.link.as_mut().map(|link| {
            // A frame that replaced the oldest waiting one would overtake all the others.
            !link.is_holding(mailbox..mailbox + 1, 0) && {
                link.watch(mailbox);
                link.send(Outgoing::new(frame, mailbox))
            }
        });
        guest.sent = guest.sent.wrapping_add(usize::from(is_taken == Some(true)));
        self.guests.dropped += u64::from(is_taken == Some(false));
        self.guests.stage(frame, mailbox);
        is_taken.is_some()
    }

    /// The same in a replay, where it does not matter which guest it was.
    pub fn resubmit(&mut self, frame: Frame) {
        if let Some(first) = self.guests.guests.first() {
            self.guests.stage(frame, first.mailboxes.start);
        }
    }

    /// The guests' frames that never left.
    pub(super) fn guests_losses(&self) -> u64 {
        let mailboxes = self.guests.guests.iter();
        let mailboxes = mailboxes.flat_map(|guest| guest.mailboxes.clone());
        let on_link = |link: &super::Link| mailboxes.map(|index| link.dropped(index)).sum();
        self.guests.dropped + self.link.as_ref().map_or(0, on_link)
    }
}
