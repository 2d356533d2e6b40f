//! The parts of an SAE J1939 identifier.

use crate::frame::Id;

/// The source of a node that has no address. A DBC file has it where any address may stand.
pub const NULL_ADDRESS: u8 = 0xFE;
/// The destination that means every node.
pub const GLOBAL_ADDRESS: u8 = 0xFF;
pub(super) const REQUEST: u32 = 0xEA00;
pub(super) const ADDRESS_CLAIMED: u32 = 0xEE00;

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
