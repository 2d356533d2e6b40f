//! Counters and checksums: AUTOSAR's end-to-end profiles, and car makers' own schemes.

mod checksum;
mod e2e;
mod read;

use super::{codec::Field, frame::Frame, node::Outgoing};
use checksum::Checksum;
use hardloop_core::signal::StateVisitor;
pub(super) use read::{Setting, signal_key};

/// A rolling counter that goes from `min` to `max` and starts again.
#[derive(Clone, Copy, Debug)]
struct Counter {
    field: Field,
    min: u64,
    max: u64,
    /// The largest advance between two frames that is no error.
    max_jump: u64,
}

impl Counter {
    fn up_to(field: Field, max: u64) -> Self {
        Self {
            field,
            min: 0,
            max,
            max_jump: 1,
        }
    }
}

/// What protects the frames of one message.
#[derive(Clone, Debug, Default)]
pub(super) struct Protection {
    counter: Option<Counter>,
    checksum: Option<Checksum>,
    /// Parts of a header that never change, such as a data id.
    fixed: Vec<(Field, u64)>,
}

impl Protection {
    pub fn has_counter(&self) -> bool {
        self.counter.is_some()
    }

    pub fn has_checksum(&self) -> bool {
        self.checksum.is_some()
    }

    pub fn checksum_field(&self) -> Option<Field> {
        self.checksum.as_ref().map(|checksum| checksum.field)
    }

    /// Writes the fixed parts, a counter that is `count` above its least value, and the checksum.
    fn stamp(&self, frame: &mut Frame, count: u64) {
        self.fixed
            .iter()
            .for_each(|(field, raw)| field.put(frame.payload_mut(), *raw));
        if let Some(counter) = &self.counter {
            counter
                .field
                .put(frame.payload_mut(), counter.min.wrapping_add(count));
        }
        if let Some(checksum) = &self.checksum {
            let value = checksum.of(frame, count);
            checksum.field.put(frame.payload_mut(), value);
        }
    }

    /// The bits that the protection writes.
    pub fn fields(&self) -> impl Iterator<Item = Field> {
        let counter = self.counter.iter().map(|counter| counter.field);
        let checksum = self.checksum.iter().map(|checksum| checksum.field);
        counter
            .chain(checksum)
            .chain(self.fixed.iter().map(|&(field, _)| field))
    }

    /// The count that is this many frames after `count`.
    #[inline]
    fn count_after(&self, count: u64, frames: u64) -> u64 {
        let last = self.counter.map_or(0, |counter| counter.max - counter.min);
        (0..frames).fold(count, |count, _| if count >= last { 0 } else { count + 1 })
    }

    /// How far a frame's counter is above its least value.
    fn count_in(&self, frame: &Frame) -> u64 {
        self.counter.map_or(0, |counter| {
            counter.field.get(frame.payload()).wrapping_sub(counter.min)
        })
    }
}

/// Protects a message's frames as they go to one wire.
///
/// The counter moves only when a frame has really left, so that a frame which was delayed or
/// replaced makes it neither repeat nor skip.
#[derive(Clone, Debug)]
struct Sealer {
    protection: Protection,
    count: u64,
}

/// The sealers of a bus, by mailbox. The pages of a message share one.
#[derive(Clone, Debug, Default)]
pub(super) struct Sealers {
    sealers: Vec<Sealer>,
    of_mailbox: Vec<Option<usize>>,
}

impl Sealers {
    /// Adds the next message, which has `mailboxes` of them.
    pub fn add(&mut self, protection: Option<&Protection>, mailboxes: usize) {
        let index = protection.map(|protection| {
            self.sealers.push(Sealer {
                protection: protection.clone(),
                count: 0,
            });
            self.sealers.len() - 1
        });
        self.of_mailbox
            .extend(std::iter::repeat_n(index, mailboxes));
    }

    /// The frame as it goes to the wire: with its counter and checksum, and any injected damage.
    #[inline]
    pub fn seal(&self, outgoing: &Outgoing) -> Frame {
        let mut frame = outgoing.frame;
        if let Some(index) = self.of_mailbox[outgoing.mailbox] {
            let Sealer { protection, count } = &self.sealers[index];
            let count = match protection.counter.filter(|_| outgoing.tamper.frozen) {
                Some(counter) => count.checked_sub(1).unwrap_or(counter.max - counter.min),
                None => *count,
            };
            protection.stamp(&mut frame, count);
        }
        outgoing.tamper.damage(&mut frame);
        frame
    }

    /// The frame as it would go to the wire after `ahead` others of its message.
    pub fn seal_ahead(&self, outgoing: &Outgoing, ahead: u64) -> Frame {
        let mut frame = outgoing.frame;
        if let Some(index) = self.of_mailbox[outgoing.mailbox] {
            let Sealer { protection, count } = &self.sealers[index];
            protection.stamp(&mut frame, protection.count_after(*count, ahead));
        }
        frame
    }

    /// Goes on counting from a frame of this mailbox that other sealers have sealed.
    pub fn resume_after(&mut self, mailbox: usize, frame: &Frame) {
        if let Some(index) = self.of_mailbox[mailbox] {
            let Sealer { protection, count } = &mut self.sealers[index];
            *count = protection.count_after(protection.count_in(frame), 1);
        }
    }

    /// Notes that a sealed frame has left. Returns whether `outgoing` still has a copy to send.
    #[inline]
    pub fn advance(&mut self, outgoing: &mut Outgoing) -> bool {
        let tamper = &mut outgoing.tamper;
        if let Some(index) = self.of_mailbox[outgoing.mailbox].filter(|_| !tamper.frozen) {
            let Sealer { protection, count } = &mut self.sealers[index];
            *count = protection.count_after(*count, 1);
        }
        let has_copy = tamper.copies > 0 && !tamper.lost;
        (tamper.copies, tamper.frozen) = (tamper.copies.saturating_sub(1), true);
        has_copy
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.sealers
            .iter_mut()
            .for_each(|sealer| state.word(&mut sealer.count));
    }
}

/// What a received frame's protection says of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Valid,
    /// The frame is sound, but some before it were lost.
    Skipped,
    /// The counter has not moved, so the data are stale.
    Repeated,
    CounterOutOfRange,
    /// The checksum, or a fixed part of the header, is wrong.
    Corrupt,
}

/// Judges a message's frames as they arrive.
#[derive(Clone, Debug)]
pub(super) struct Verifier {
    pub protection: Protection,
    last_count: u64,
    has_last: bool,
}

impl Verifier {
    pub fn new(protection: Protection) -> Self {
        Self {
            protection,
            last_count: 0,
            has_last: false,
        }
    }

    /// The counter of a corrupt frame means nothing, and is not followed.
    pub fn verify(&mut self, frame: &Frame) -> Verdict {
        if self.is_intact(frame) {
            self.follow_counter(frame)
        } else {
            Verdict::Corrupt
        }
    }

    /// Whether the checksum and the fixed parts are right.
    pub fn is_intact(&self, frame: &Frame) -> bool {
        let Protection {
            checksum, fixed, ..
        } = &self.protection;
        let count = self.protection.count_in(frame);
        let holds = |field: &Field, raw| field.get(frame.payload()) == raw;
        fixed.iter().all(|(field, raw)| holds(field, *raw))
            && checksum
                .iter()
                .all(|checksum| holds(&checksum.field, checksum.of(frame, count)))
    }

    /// Gives a frame the counter of the one before, and a checksum to match.
    pub fn freeze(&self, frame: &mut Frame) {
        if self.has_last && self.is_intact(frame) {
            self.protection.stamp(frame, self.last_count);
        }
    }

    /// Judges the counter alone.
    pub fn follow_counter(&mut self, frame: &Frame) -> Verdict {
        let Some(counter) = self.protection.counter else {
            return Verdict::Valid;
        };
        let count = self.protection.count_in(frame);
        if count > counter.max - counter.min {
            return Verdict::CounterOutOfRange;
        }
        let last = std::mem::replace(&mut self.last_count, count);
        if !std::mem::replace(&mut self.has_last, true) {
            return Verdict::Valid;
        }
        let jump = if count >= last {
            count - last
        } else {
            (counter.max - counter.min) - (last - count) + 1
        };
        match jump {
            0 => Verdict::Repeated,
            _ if jump > counter.max_jump => Verdict::Skipped,
            _ => Verdict::Valid,
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.word(&mut self.last_count);
        state.flag(&mut self.has_last);
    }
}
