//! What SAE J1939 adds to a message: addresses in its identifier, and codes that are no values.

use std::fmt;

use super::{Message, Signal};
use crate::{
    codec::{Encoded, Kind},
    frame::Id,
};

/// The source of a node that has no address. A DBC file has it where any address may stand.
pub const NULL_ADDRESS: u8 = 0xFE;
/// The destination that means every node.
pub const GLOBAL_ADDRESS: u8 = 0xFF;
const REQUEST: u32 = 0xEA00;
const ADDRESS_CLAIMED: u32 = 0xEE00;

/// The parts of a J1939 identifier.
impl Id {
    /// The parameter group number, which leaves out the priority and the addresses.
    pub const fn pgn(self) -> u32 {
        let group = self.number() >> 8 & 0x3_FFFF;
        match self.destination() {
            Some(_) => group & !0xFF,
            None => group,
        }
    }

    /// The source address.
    pub const fn source(self) -> u8 {
        self.number() as u8
    }

    /// The destination address, unless the group is always broadcast.
    pub const fn destination(self) -> Option<u8> {
        match self.number().to_le_bytes() {
            [_, destination, ..0xF0, _] => Some(destination),
            _ => None,
        }
    }

    /// The identifier with this source address.
    #[must_use]
    pub const fn with_source(self, source: u8) -> Self {
        Self::truncating(self.number() & !0xFF | source as u32, true)
    }

    /// The identifier with this destination address, if it has one.
    #[must_use]
    pub const fn with_destination(self, destination: u8) -> Self {
        match self.destination() {
            Some(_) => Self::truncating(self.number() & !0xFF00 | (destination as u32) << 8, true),
            None => self,
        }
    }
}

/// What the bits of a J1939 signal say in place of a value.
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
    /// Whether some of its codes are no values.
    pub fn has_indicators(&self) -> bool {
        self.max_valid_raw < self.codec.field.max_raw()
    }

    /// What these bits indicate, if they are no value. A reserved code that the value table
    /// names is a value, as the gear "park" is.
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

    /// As [`Codec::raw`](crate::codec::Codec::raw), but saturation stops short of the codes.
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

    /// Takes the codes within this physical range for values.
    pub(crate) fn admit_range(&mut self, (least, most): (f64, f64)) {
        let ends = [least, most].map(|end| self.codec.raw(end).raw);
        self.max_valid_raw = ends.into_iter().fold(self.max_valid_raw, u64::max);
    }
}

impl Message {
    /// Whether it lacks a source address. Only the messages that claim one may go out so.
    pub fn lacks_source(&self) -> bool {
        self.j1939
            && self.id.source() == NULL_ADDRESS
            && ![REQUEST, ADDRESS_CLAIMED].contains(&self.id.pgn())
    }

    /// Gives each J1939 signal its indicators. Flags, selectors, counters and checksums need
    /// every code, and so does a signed number, whose -1 is all ones.
    pub(super) fn reserve_indicators(&mut self) {
        if !self.j1939 {
            return;
        }
        let protecting = [self.likely_counter(), self.likely_checksum()]
            .map(|signal| signal.map(|signal| signal.codec.field));
        for signal in &mut self.signals {
            if signal.codec.kind == Kind::Unsigned
                && signal.codec.field.bits() > 1
                && !signal.is_selector
                && !protecting.contains(&Some(signal.codec.field))
            {
                let codes: u64 = if signal.codec.field.bits() < 8 { 2 } else { 5 };
                signal.max_valid_raw =
                    signal.codec.field.max_raw() - (codes << signal.bits_below_code());
                signal.range().inspect(|&range| signal.admit_range(range));
            }
        }
    }
}
