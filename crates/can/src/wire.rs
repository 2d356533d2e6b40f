//! The in-process bus: frames wait in mailboxes, win arbitration one by one, and take the time
//! that the bit rate gives them.

use std::{cmp::Reverse, collections::BinaryHeap};

use crate::{
    bitrate::Bitrate,
    frame::{Frame, Id},
    outgoing::Outgoing,
    protection::{Protection, Protectors},
    state::visit_list,
};
use hardloop_core::signal::StateVisitor;

/// The arbitration field as a number: the lower wins. An 11-bit identifier beats a 29-bit one
/// that starts with the same 11 bits.
fn priority(id: Id) -> u32 {
    match id.is_extended() {
        true => (id.number() >> 18) << 19 | 1 << 18 | id.number() & 0x3FFFF,
        false => id.number() << 19,
    }
}

#[derive(Clone, Debug)]
struct Mailbox {
    outgoing: Outgoing,
    full: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Wire {
    /// `None` where an outside interface has the real delays, and this wire adds none.
    bitrate: Option<Bitrate>,
    mailboxes: Vec<Mailbox>,
    pub protectors: Protectors,
    /// The priority and index of each full mailbox.
    waiting: BinaryHeap<Reverse<(u32, usize)>>,
    /// Whole frames, which no newer one replaces, with their mailboxes. The last wins first.
    queue: Vec<(Frame, usize)>,
    queue_capacity: usize,
    /// The frame that has won arbitration and is not yet through, as protected.
    in_flight: Option<(Frame, usize)>,
    /// When that frame ends; or, without one, how far the wire has run.
    clock_ns: u64,
    /// The time that frames have taken.
    pub busy_ns: u64,
}

impl Wire {
    pub fn new(bitrate: Option<Bitrate>) -> Self {
        Self {
            bitrate,
            ..Self::default()
        }
    }

    /// Adds a message with frames like this one, and a mailbox for each of its multiplex groups.
    pub fn add_message(&mut self, frame: Frame, mailboxes: usize, protection: Option<&Protection>) {
        let indices = self.mailboxes.len()..self.mailboxes.len() + mailboxes;
        self.mailboxes.extend(indices.map(|index| Mailbox {
            outgoing: Outgoing::new(frame, index),
            full: false,
        }));
        self.waiting.reserve(self.mailboxes.len());
        self.protectors.add(protection, mailboxes);
    }

    /// For each mailbox, a frame like those sent from it.
    pub fn frames(&self) -> impl Iterator<Item = &Frame> {
        self.mailboxes.iter().map(|mailbox| &mailbox.outgoing.frame)
    }

    /// Queues a frame. Returns whether it took the place of one that was still waiting.
    pub fn offer(&mut self, outgoing: &Outgoing) -> bool {
        let mailbox = &mut self.mailboxes[outgoing.mailbox];
        let was_lost = std::mem::replace(&mut mailbox.outgoing, *outgoing)
            .fault
            .lost;
        let replaced = std::mem::replace(&mut mailbox.full, true);
        if !replaced {
            self.waiting
                .push(Reverse((priority(outgoing.frame.id()), outgoing.mailbox)));
        }
        replaced && !was_lost
    }

    /// Makes room for this many frames to [`enqueue`](Self::enqueue).
    pub fn reserve_queue(&mut self, capacity: usize) {
        self.queue.reserve(capacity);
        self.queue_capacity = capacity;
    }

    /// Queues a frame behind the others of its identifier. Returns whether there was room.
    pub fn enqueue(&mut self, frame: Frame, mailbox: usize) -> bool {
        let has_room = self.queue.len() < self.queue_capacity;
        if has_room {
            let loses = |(other, _): &(Frame, usize)| priority(other.id()) > priority(frame.id());
            self.queue
                .insert(self.queue.partition_point(loses), (frame, mailbox));
        }
        has_room
    }

    fn begin(&mut self, frame: Frame, mailbox: usize) {
        let duration_ns = self
            .bitrate
            .map_or(0, |bitrate| bitrate.duration_ns(&frame));
        self.in_flight = Some((frame, mailbox));
        self.clock_ns += duration_ns;
        self.busy_ns += duration_ns;
    }

    /// How many frames wait in a mailbox, with their copies.
    pub fn backlog(&self, mailbox: usize) -> u16 {
        let Mailbox { outgoing, full } = &self.mailboxes[mailbox];
        if *full {
            outgoing.fault.copies.saturating_add(1)
        } else {
            0
        }
    }

    /// Runs up to `until_ns`, and gives `deliver` each frame that ends by then, with its mailbox
    /// and that time.
    pub fn run(&mut self, until_ns: u64, mut deliver: impl FnMut(&Frame, usize, u64)) {
        while self.clock_ns <= until_ns {
            if let Some((frame, mailbox)) = self.in_flight.take() {
                deliver(&frame, mailbox, self.clock_ns);
            }
            // At that instant the next step's frames come to contend too.
            if self.clock_ns == until_ns && self.bitrate.is_some() {
                return;
            }
            let first_waiting = self
                .waiting
                .peek()
                .map(|&Reverse(first_waiting)| first_waiting);
            let wins = |(frame, _): &mut (Frame, usize)| {
                first_waiting.is_none_or(|(rank, _)| priority(frame.id()) < rank)
            };
            if let Some((frame, mailbox)) = self.queue.pop_if(wins) {
                self.begin(frame, mailbox);
                continue;
            }
            let Some((_, index)) = first_waiting else {
                self.clock_ns = until_ns;
                return;
            };
            let Mailbox { outgoing, full } = &mut self.mailboxes[index];
            let protected = (!outgoing.fault.lost).then(|| self.protectors.protect(outgoing));
            *full = self.protectors.advance(outgoing);
            if !*full {
                self.waiting.pop();
            }
            if let Some(frame) = protected {
                self.begin(frame, index);
            }
        }
    }

    /// `now_ns` is the bus's time, which goes on through a restore.
    pub fn visit_state(&mut self, now_ns: u64, state: &mut StateVisitor<'_>) {
        let mut ahead_ns = self.clock_ns.wrapping_sub(now_ns);
        state.word(&mut ahead_ns);
        self.clock_ns = now_ns.wrapping_add(ahead_ns);

        let (mut frame, mut index) = self
            .in_flight
            .unwrap_or((Frame::BLANK, self.mailboxes.len()));
        frame.visit_state(state);
        state.count(&mut index);
        self.in_flight = (index < self.mailboxes.len()).then_some((frame, index));

        if self.queue_capacity > 0 {
            let last = self.mailboxes.len() - 1;
            let visit = |(frame, mailbox): &mut (Frame, usize), state: &mut StateVisitor<'_>| {
                frame.visit_state(state);
                state.count(mailbox);
                *mailbox = last.min(*mailbox);
            };
            let blank = (Frame::BLANK, 0);
            visit_list(&mut self.queue, self.queue_capacity, blank, state, visit);
        }
        self.protectors.visit_state(state);
        self.waiting.clear();
        for (index, Mailbox { outgoing, full }) in self.mailboxes.iter_mut().enumerate() {
            outgoing.visit_state(state);
            state.flag(full);
            self.waiting
                .extend(full.then_some(Reverse((priority(outgoing.frame.id()), index))));
        }
    }
}
