//! A frame on its way to a bus, and the fault that is injected into it.

use crate::frame::{Frame, Payload};
use hardloop_core::signal::StateVisitor;

/// A frame on its way out. It gets its counter and checksum at the moment that it leaves.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outgoing {
    /// The frame.
    pub frame: Frame,
    /// Each message, and each multiplex group of a multiplexed one, has a mailbox of its own. A
    /// frame makes an older one that still waits in its mailbox stale.
    pub mailbox: usize,
    pub fault: FrameFault,
}

impl Outgoing {
    pub fn new(frame: Frame, mailbox: usize) -> Self {
        Self {
            frame,
            mailbox,
            fault: FrameFault::NONE,
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.frame.visit_state(state);
        state.count(&mut self.mailbox);
        self.fault.visit_state(state);
    }
}

/// The combined effect of the injected faults on one frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FrameFault {
    /// The frame advances the counter, but is never sent.
    pub lost: bool,
    /// It carries the counter of the frame before.
    pub freezes_counter: bool,
    /// How many copies follow it.
    pub copies: u16,
    /// The wrong length that it is given.
    pub length: Option<u8>,
    /// The bits to invert.
    pub xor_mask: Payload,
}

impl FrameFault {
    pub const NONE: Self = Self {
        lost: false,
        freezes_counter: false,
        copies: 0,
        length: None,
        xor_mask: [0; 64],
    };

    /// Corrupts a frame that already has its counter and checksum.
    #[inline]
    pub fn apply(&self, frame: &mut Frame) {
        frame
            .payload_mut()
            .iter_mut()
            .zip(&self.xor_mask)
            .for_each(|(byte, xor_mask)| *byte ^= xor_mask);
        if self.length.is_some() || self.xor_mask != [0; 64] {
            let length = self.length.map_or(frame.length(), usize::from);
            *frame = Frame::new(frame.id(), frame.format(), &frame.payload()[..length])
                .unwrap_or(*frame);
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        let [low, high] = self.copies.to_le_bytes();
        let mut bytes = [
            self.lost.into(),
            self.freezes_counter.into(),
            low,
            high,
            self.length.unwrap_or(u8::MAX),
        ];
        state.bytes(&mut bytes);
        let [lost, freezes_counter, low, high, length] = bytes;
        (self.lost, self.freezes_counter, self.copies) = (
            lost != 0,
            freezes_counter != 0,
            u16::from_le_bytes([low, high]),
        );
        self.length = (length <= 64).then_some(length);
        state.bytes(&mut self.xor_mask);
    }
}
