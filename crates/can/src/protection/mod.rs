//! Counters and checksums: AUTOSAR's end-to-end profiles, and car makers' own schemes.

mod checker;
mod checksum;
mod e2e;
mod protector;
mod read;

use crate::{codec::Field, frame::Frame};
pub(crate) use checker::{CheckStatus, Checker};
use checksum::Checksum;
pub(crate) use protector::Protectors;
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

    /// Writes the fixed parts, a counter that is `count` above its minimum, and the checksum.
    fn write(&self, frame: &mut Frame, count: u64) {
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

    /// How far a frame's counter is above its minimum.
    fn count_in(&self, frame: &Frame) -> u64 {
        self.counter.map_or(0, |counter| {
            counter.field.get(frame.payload()).wrapping_sub(counter.min)
        })
    }
}
