//! The raw values that SAE J1939 reserves for "not available" and "error".

use std::fmt;

use super::{Message, Signal};
use crate::codec::{Encoded, ValueType};

/// A J1939 raw value that is not a measurement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indicator {
    /// The sender has no such value.
    NotAvailable,
    /// The sender's source of the value has failed.
    Error,
    /// A code between the valid range and those two.
    Reserved,
}

impl fmt::Display for Indicator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotAvailable => "not available",
            Self::Error => "error",
            Self::Reserved => "reserved",
        })
    }
}

impl Signal {
    /// Whether some of its raw values are reserved for indicators.
    pub fn has_indicators(&self) -> bool {
        self.max_valid_raw < self.codec.field.max_raw()
    }

    /// The indicator that a raw value stands for, if any. A reserved value that the value table
    /// names is valid, as the gear "park" is.
    #[inline]
    pub fn indicator(&self, raw: u64) -> Option<Indicator> {
        if raw <= self.max_valid_raw {
            return None;
        }
        match (self.codec.field.max_raw() - raw) >> self.bits_below_code() {
            0 => Some(Indicator::NotAvailable),
            1 => Some(Indicator::Error),
            _ => self.label_of(raw).is_none().then_some(Indicator::Reserved),
        }
    }

    /// As [`Codec::raw`](crate::codec::Codec::raw), but saturates at the largest valid raw value.
    #[inline]
    pub fn valid_raw(&self, value: f64) -> Encoded {
        match self.codec.raw(value) {
            Encoded { raw, saturated }
                if raw > self.max_valid_raw && (saturated || self.indicator(raw).is_some()) =>
            {
                Encoded {
                    raw: self.max_valid_raw,
                    saturated: true,
                }
            }
            encoded => encoded,
        }
    }

    /// The bits of "not available" or "error", if the signal has that code.
    pub(super) fn raw_of_indicator(&self, name: &str) -> Option<u64> {
        let ones = self.codec.field.max_raw();
        let error = (ones >> self.bits_below_code()).saturating_sub(1) << self.bits_below_code();
        [ones, error]
            .into_iter()
            .find(|&raw| self.indicator(raw).is_some_and(|it| it.to_string() == name))
    }

    /// A signal of whole bytes or half-bytes has its code in the top byte.
    fn bits_below_code(&self) -> u32 {
        match self.codec.field.bits() {
            bits @ 8.. if bits % 4 == 0 => bits - 8,
            _ => 0,
        }
    }

    /// Makes every raw value within this physical range valid.
    pub(crate) fn extend_valid_range(&mut self, (min, max): (f64, f64)) {
        let ends = [min, max].map(|end| self.codec.raw(end).raw);
        self.max_valid_raw = ends.into_iter().fold(self.max_valid_raw, u64::max);
    }
}

impl Message {
    /// Gives each J1939 signal its indicators. Flags, multiplexers, counters and checksums need
    /// every code, and so does a signed number, whose -1 is all ones.
    pub(super) fn reserve_indicators(&mut self) {
        if !self.j1939 {
            return;
        }
        let protecting = [self.likely_counter(), self.likely_checksum()]
            .map(|signal| signal.map(|signal| signal.codec.field));
        for signal in &mut self.signals {
            if signal.codec.kind == ValueType::Unsigned
                && signal.codec.field.bits() > 1
                && !signal.is_multiplexer
                && !protecting.contains(&Some(signal.codec.field))
            {
                let codes: u64 = if signal.codec.field.bits() < 8 { 2 } else { 5 };
                signal.max_valid_raw =
                    signal.codec.field.max_raw() - (codes << signal.bits_below_code());
                signal
                    .range()
                    .inspect(|&range| signal.extend_valid_range(range));
            }
        }
    }
}
