//! The in-process bus: frames wait in mailboxes, win arbitration one by one, and take the time
//! that the bit rate gives them.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{
    dbc::Database,
    frame::{Format, Frame, Id},
    injection::visit_list,
    node::Outgoing,
    protection::{Protection, Sealers},
};
use hardloop_core::signal::StateVisitor;

/// The bit rates of a bus, in bit/s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bitrate {
    /// The rate of classic frames, and of arbitration.
    pub nominal: u32,
    /// The rate of the data of an FD frame that switches.
    pub data: u32,
}

impl Bitrate {
    /// The rates that a database gives, or else the usual ones of a car.
    pub fn of(database: &Database) -> Self {
        let sound = |rate: Option<u32>| rate.filter(|rate| *rate >= 5_000);
        Self {
            nominal: sound(database.bitrate).unwrap_or(500_000),
            data: sound(database.data_bitrate).unwrap_or(2_000_000),
        }
    }

    /// The longest that a frame like this holds the bus, in nanoseconds: with as many stuff bits
    /// as it can have, and the pause after it.
    pub fn duration_ns(self, frame: &Frame) -> u64 {
        let (bytes, extended) = (frame.data().len() as u64, frame.id().is_extended());
        // A byte is eight bits and at most two stuff bits. FD has a longer CRC above 16 bytes.
        let (slow, fast) = match frame.format().is_fd() {
            false => (if extended { 80 } else { 55 } + 10 * bytes, 0),
            true => (
                if extended { 57 } else { 34 },
                if bytes > 16 { 38 } else { 33 } + 10 * bytes,
            ),
        };
        let fast_rate = if frame.format() == Format::FdSwitched {
            self.data
        } else {
            self.nominal
        };
        let time = |bits: u64, rate: u32| (bits * 1_000_000_000).div_ceil(rate.max(1).into());
        time(slow, self.nominal) + time(fast, fast_rate)
    }
}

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
    pub sealers: Sealers,
    /// The priority and index of each full mailbox.
    waiting: BinaryHeap<Reverse<(u32, usize)>>,
    /// Whole frames, which no newer one replaces, with their mailboxes. The last wins first.
    queue: Vec<(Frame, usize)>,
    queue_room: usize,
    /// The frame that has won arbitration and is not yet through, as sealed.
    passing: Option<(Frame, usize)>,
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

    /// Adds a message with frames like this one, and a mailbox for each of its pages.
    pub fn add_message(&mut self, frame: Frame, pages: usize, protection: Option<&Protection>) {
        let indices = self.mailboxes.len()..self.mailboxes.len() + pages;
        self.mailboxes.extend(indices.map(|index| Mailbox {
            outgoing: Outgoing::new(frame, index),
            full: false,
        }));
        self.waiting.reserve(self.mailboxes.len());
        self.sealers.add(protection, pages);
    }

    /// For each mailbox, a frame like those sent from it.
    pub fn frames(&self) -> impl Iterator<Item = &Frame> {
        self.mailboxes.iter().map(|mailbox| &mailbox.outgoing.frame)
    }

    /// Queues a frame. Returns whether it took the place of one that was still waiting.
    pub fn offer(&mut self, outgoing: &Outgoing) -> bool {
        let mailbox = &mut self.mailboxes[outgoing.mailbox];
        let was_lost = std::mem::replace(&mut mailbox.outgoing, *outgoing)
            .tamper
            .lost;
        let replaced = std::mem::replace(&mut mailbox.full, true);
        if !replaced {
            self.waiting
                .push(Reverse((priority(outgoing.frame.id()), outgoing.mailbox)));
        }
        replaced && !was_lost
    }

    /// Makes room for this many frames to [`enqueue`](Self::enqueue).
    pub fn make_queue(&mut self, room: usize) {
        self.queue.reserve(room);
        self.queue_room = room;
    }

    /// Queues a frame behind the others of its identifier. Returns whether there was room.
    pub fn enqueue(&mut self, frame: Frame, mailbox: usize) -> bool {
        let has_room = self.queue.len() < self.queue_room;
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
        self.passing = Some((frame, mailbox));
        self.clock_ns += duration_ns;
        self.busy_ns += duration_ns;
    }

    /// How many frames wait in a mailbox, with their copies.
    pub fn backlog(&self, mailbox: usize) -> u16 {
        let Mailbox { outgoing, full } = &self.mailboxes[mailbox];
        if *full {
            outgoing.tamper.copies.saturating_add(1)
        } else {
            0
        }
    }

    /// Runs up to `until_ns`, and gives `deliver` each frame that ends by then, with its mailbox
    /// and that time.
    pub fn run(&mut self, until_ns: u64, mut deliver: impl FnMut(&Frame, usize, u64)) {
        while self.clock_ns <= until_ns {
            if let Some((frame, mailbox)) = self.passing.take() {
                deliver(&frame, mailbox, self.clock_ns);
            }
            // At that instant the next step's frames come to contend too.
            if self.clock_ns == until_ns && self.bitrate.is_some() {
                return;
            }
            let rival = self.waiting.peek().map(|&Reverse(rival)| rival);
            let wins = |(frame, _): &mut (Frame, usize)| {
                rival.is_none_or(|(rank, _)| priority(frame.id()) < rank)
            };
            if let Some((frame, mailbox)) = self.queue.pop_if(wins) {
                self.begin(frame, mailbox);
                continue;
            }
            let Some((_, index)) = rival else {
                self.clock_ns = until_ns;
                return;
            };
            let Mailbox { outgoing, full } = &mut self.mailboxes[index];
            let sealed = (!outgoing.tamper.lost).then(|| self.sealers.seal(outgoing));
            *full = self.sealers.advance(outgoing);
            if !*full {
                self.waiting.pop();
            }
            if let Some(frame) = sealed {
                self.begin(frame, index);
            }
        }
    }

    /// `now_ns` is the bus's time, which goes on through a restore.
    pub fn visit_state(&mut self, now_ns: u64, state: &mut StateVisitor<'_>) {
        let mut ahead_ns = self.clock_ns.wrapping_sub(now_ns);
        state.word(&mut ahead_ns);
        self.clock_ns = now_ns.wrapping_add(ahead_ns);

        let (mut frame, mut index) = self.passing.unwrap_or((Frame::BLANK, self.mailboxes.len()));
        frame.visit_state(state);
        state.count(&mut index);
        self.passing = (index < self.mailboxes.len()).then_some((frame, index));

        if self.queue_room > 0 {
            let last = self.mailboxes.len() - 1;
            let visit = |(frame, mailbox): &mut (Frame, usize), state: &mut StateVisitor<'_>| {
                frame.visit_state(state);
                state.count(mailbox);
                *mailbox = last.min(*mailbox);
            };
            let blank = (Frame::BLANK, 0);
            visit_list(&mut self.queue, self.queue_room, blank, state, visit);
        }
        self.sealers.visit_state(state);
        self.waiting.clear();
        for (index, Mailbox { outgoing, full }) in self.mailboxes.iter_mut().enumerate() {
            outgoing.visit_state(state);
            state.flag(full);
            self.waiting
                .extend(full.then_some(Reverse((priority(outgoing.frame.id()), index))));
        }
    }
}
