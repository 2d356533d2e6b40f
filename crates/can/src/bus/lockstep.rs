//! Exchanging frames with programs in lockstep.

use super::{
    Bus, MailboxOwner,
    programs::{FIRST_MEMBER, MAX_PROGRAM_FRAMES, Program},
};
use crate::{frame::Frame, outgoing::Outgoing};

impl Bus {
    /// Adds a program, and returns its index.
    pub fn attach_program(&mut self) -> usize {
        let index = self.programs.programs.len();
        let count = match self.settings.interface.is_outside() {
            true => MAX_PROGRAM_FRAMES,
            false => 1,
        };
        self.programs.programs.push(Program {
            mailboxes: self.mailbox_owners.len()..self.mailbox_owners.len() + count,
            sent: 0,
            received: Vec::with_capacity(MAX_PROGRAM_FRAMES + 1),
        });
        self.programs
            .submitted
            .reserve(MAX_PROGRAM_FRAMES * (index + 1));
        self.wire.add_message(Frame::BLANK, count, None);
        self.wire.reserve_queue(MAX_PROGRAM_FRAMES);
        let owner = MailboxOwner::new(FIRST_MEMBER + index, 0);
        self.mailbox_owners
            .extend(std::iter::repeat_n(owner, count));
        index
    }

    /// Takes the frames that a program has received. Those from an outside interface have no time
    /// stamp, because its clock is not the simulated one.
    pub fn take_received(&mut self, program: usize) -> impl Iterator<Item = (Frame, Option<u64>)> {
        let is_simulated = self.handle.is_none();
        let received = self.programs.programs[program].received.drain(..);
        received.map(move |(frame, stamp_ns)| (frame, is_simulated.then_some(stamp_ns)))
    }

    /// Sends a program's frame. Returns whether the interface has been given it.
    pub fn submit(&mut self, program: usize, frame: Frame) -> bool {
        if self.settings.listen_only {
            self.programs.dropped += 1;
            return false;
        }
        let program = &mut self.programs.programs[program];
        let mailbox = program.mailboxes.start + program.sent % program.mailboxes.len();
        let is_taken = self.handle.as_mut().map(|handle| {
            // A frame that replaced the oldest waiting one would overtake all the others.
            !handle.is_pending(mailbox..mailbox + 1, 0) && {
                handle.request_confirmation(mailbox);
                handle.send(Outgoing::new(frame, mailbox))
            }
        });
        program.sent = program
            .sent
            .wrapping_add(usize::from(is_taken == Some(true)));
        self.programs.dropped += u64::from(is_taken == Some(false));
        self.programs.stage(frame, mailbox);
        is_taken.is_some()
    }

    /// [`Bus::submit`] in a replay, where it does not matter which program sent the frame.
    pub fn replay_submit(&mut self, frame: Frame) {
        if let Some(first) = self.programs.programs.first() {
            self.programs.stage(frame, first.mailboxes.start);
        }
    }

    /// The programs' frames that never left.
    pub(super) fn program_losses(&self) -> u64 {
        let mailboxes = self.programs.programs.iter();
        let mailboxes = mailboxes.flat_map(|program| program.mailboxes.clone());
        let on_interface =
            |handle: &super::InterfaceHandle| mailboxes.map(|index| handle.dropped(index)).sum();
        self.programs.dropped + self.handle.as_ref().map_or(0, on_interface)
    }
}
