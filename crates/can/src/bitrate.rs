//! Bit rates, and the time that a frame takes.

use crate::{
    database::Database,
    frame::{Format, Frame},
};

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
        let valid = |rate: Option<u32>| rate.filter(|rate| *rate >= 5_000);
        Self {
            nominal: valid(database.bitrate).unwrap_or(500_000),
            data: valid(database.data_bitrate).unwrap_or(2_000_000),
        }
    }

    /// The longest that a frame like this holds the bus, in nanoseconds: with as many stuff bits
    /// as it can have, and the pause after it.
    pub fn duration_ns(self, frame: &Frame) -> u64 {
        let (bytes, extended) = (frame.data().len() as u64, frame.id().is_extended());
        // A byte is eight bits and at most two stuff bits. FD has a longer CRC above 16 bytes.
        let (nominal_bits, data_bits) = match frame.format().is_fd() {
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
        time(nominal_bits, self.nominal) + time(data_bits, fast_rate)
    }
}
