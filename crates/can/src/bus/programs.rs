//! Programs in lockstep, as a bus sees them: nodes that receive every frame and send raw frames.

use std::ops::Range;

use crate::frame::Frame;

/// The most frames that a program in lockstep can receive between two ticks, or send in one.
pub const MAX_PROGRAM_FRAMES: usize = 1024;
/// Programs are numbered as members from here on.
pub(super) const FIRST_MEMBER: usize = 1 << 20;

pub(super) struct Program {
    pub mailboxes: Range<usize>,
    /// How many frames the interface has taken, which chooses the next one's mailbox.
    pub sent: usize,
    /// Each frame with its time stamp. One frame beyond the limit marks an overflow.
    pub received: Vec<(Frame, u64)>,
}

/// Nothing here allocates after the last program has been attached.
#[derive(Default)]
pub(crate) struct Programs {
    pub(super) programs: Vec<Program>,
    /// Frames on their way to the wire, each with its mailbox. They are inputs, not state.
    pub submitted: Vec<(Frame, usize)>,
    /// Frames that found no room on the wire, or a bus that is listen-only.
    pub dropped: u64,
    /// Whether the outside interface is in lockstep, so that the wall clock means nothing on it.
    pub uses_simulated_time: bool,
}

impl Programs {
    pub fn is_empty(&self) -> bool {
        self.programs.is_empty()
    }

    /// `member`, if that is a program.
    pub fn as_program(&self, member: usize) -> Option<usize> {
        (member.wrapping_sub(FIRST_MEMBER) < self.programs.len()).then_some(member)
    }

    /// Gives a frame to every program but its sender.
    #[inline]
    pub fn receive(&mut self, frame: &Frame, sender: Option<usize>, stamp_ns: u64) {
        for (member, program) in (FIRST_MEMBER..).zip(&mut self.programs) {
            if Some(member) != sender && program.received.len() <= MAX_PROGRAM_FRAMES {
                program.received.push((*frame, stamp_ns));
            }
        }
    }

    pub fn stage(&mut self, frame: Frame, mailbox: usize) {
        match self.submitted.len() < MAX_PROGRAM_FRAMES * self.programs.len() {
            true => self.submitted.push((frame, mailbox)),
            false => self.dropped += 1,
        }
    }
}
