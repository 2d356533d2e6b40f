//! The receiver's side: checking the counter and the checksum of each frame.

use super::Protection;
use crate::{codec::Field, frame::Frame};
use hardloop_core::signal::StateVisitor;

/// The result of the E2E check of a received frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CheckStatus {
    Valid,
    /// The frame is valid, but some before it were lost.
    WrongSequence,
    /// The counter has not moved, so the data are stale.
    Repeated,
    CounterOutOfRange,
    /// The checksum, or a fixed part of the header, is wrong.
    WrongChecksum,
}

/// Checks a message's frames as they arrive.
#[derive(Clone, Debug)]
pub(crate) struct Checker {
    pub protection: Protection,
    last_count: u64,
    has_last: bool,
}

impl Checker {
    pub fn new(protection: Protection) -> Self {
        Self {
            protection,
            last_count: 0,
            has_last: false,
        }
    }

    /// The counter of a corrupt frame means nothing, and is not followed.
    pub fn check(&mut self, frame: &Frame) -> CheckStatus {
        if self.is_intact(frame) {
            self.check_counter(frame)
        } else {
            CheckStatus::WrongChecksum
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
    pub fn repeat_counter(&self, frame: &mut Frame) {
        if self.has_last && self.is_intact(frame) {
            self.protection.write(frame, self.last_count);
        }
    }

    /// Checks only the counter.
    pub fn check_counter(&mut self, frame: &Frame) -> CheckStatus {
        let Some(counter) = self.protection.counter else {
            return CheckStatus::Valid;
        };
        let count = self.protection.count_in(frame);
        if count > counter.max - counter.min {
            return CheckStatus::CounterOutOfRange;
        }
        let last = std::mem::replace(&mut self.last_count, count);
        if !std::mem::replace(&mut self.has_last, true) {
            return CheckStatus::Valid;
        }
        let jump = if count >= last {
            count - last
        } else {
            (counter.max - counter.min) - (last - count) + 1
        };
        match jump {
            0 => CheckStatus::Repeated,
            _ if jump > counter.max_jump => CheckStatus::WrongSequence,
            _ => CheckStatus::Valid,
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.word(&mut self.last_count);
        state.flag(&mut self.has_last);
    }
}
