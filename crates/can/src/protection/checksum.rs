//! A checksum's algorithm, and the bytes that it covers.

use std::{
    fmt,
    ops::Range,
    sync::{Mutex, PoisonError},
};

use crc::{Algorithm, Crc};

use crate::{codec::Field, frame::Frame};

/// A part of the data that a checksum covers.
#[derive(Clone, Debug)]
pub(super) enum CoveredBytes {
    /// Bytes of the frame, with the checksum's own bits read as zero.
    Data(Range<usize>),
    Constant(Vec<u8>),
    /// One byte, chosen by the counter.
    Table(Vec<u8>),
    /// The identifier in two bytes, or four if it is extended.
    Id {
        high_byte_first: bool,
    },
}

impl CoveredBytes {
    /// The first `length` bytes of a frame, but for those that hold nothing but the checksum.
    pub fn data_around(checksum: &Field, length: usize) -> Vec<Self> {
        let own = checksum.bit_mask();
        let mut runs: Vec<Range<usize>> = Vec::new();
        for byte in (0..length).filter(|&byte| own[byte] != 0xFF) {
            match runs.last_mut() {
                Some(run) if run.end == byte => run.end += 1,
                _ => runs.push(byte..byte + 1),
            }
        }
        runs.into_iter().map(Self::Data).collect()
    }
}

/// A CRC's table.
#[derive(Clone, Copy)]
pub(super) struct CrcTable(&'static Crc<u64>);

impl CrcTable {
    /// The `crc` crate wants parameters that live for ever, so each set is made once and kept.
    pub fn of(algorithm: Algorithm<u64>) -> Self {
        static KNOWN: Mutex<Vec<CrcTable>> = Mutex::new(Vec::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&table) = known.iter().find(|table| *table.0.algorithm == algorithm) {
            return table;
        }
        let table = Self(Box::leak(Box::new(Crc::<u64>::new(Box::leak(Box::new(
            algorithm,
        ))))));
        known.push(table);
        table
    }
}

impl fmt::Debug for CrcTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.algorithm.fmt(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    Add,
    Subtract,
    Xor,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Method {
    Crc(CrcTable),
    /// Each byte, or each half of one, is combined in turn with a value that starts at `init`.
    Fold {
        operation: Operation,
        nibbles: bool,
        init: u64,
        xor_out: u64,
    },
}

#[derive(Clone, Debug)]
pub(super) struct Checksum {
    pub field: Field,
    pub method: Method,
    pub parts: Vec<CoveredBytes>,
}

impl Checksum {
    /// The right checksum for a frame whose counter is `count` above its minimum.
    pub fn of(&self, frame: &Frame, count: u64) -> u64 {
        let value = match self.method {
            Method::Crc(CrcTable(crc)) => {
                let mut digest = crc.digest();
                self.feed(frame, count, |bytes| digest.update(bytes));
                digest.finalize()
            }
            Method::Fold {
                operation,
                nibbles,
                init,
                xor_out,
            } => {
                let mut total = init;
                self.feed(frame, count, |bytes| {
                    for byte in bytes.iter().copied().map(u64::from) {
                        let (high, low) = if nibbles {
                            (byte >> 4, byte & 15)
                        } else {
                            (0, byte)
                        };
                        total = match operation {
                            Operation::Add => total.wrapping_add(high + low),
                            Operation::Subtract => total.wrapping_sub(high + low),
                            Operation::Xor => total ^ high ^ low,
                        };
                    }
                });
                total ^ xor_out
            }
        };
        value & self.field.max_raw()
    }

    fn feed(&self, frame: &Frame, count: u64, mut take: impl FnMut(&[u8])) {
        let mut payload = *frame.payload();
        self.field.put(&mut payload, 0);
        let (id, id_bytes) = (
            frame.id().number(),
            if frame.id().is_extended() { 4 } else { 2 },
        );
        for part in &self.parts {
            match part {
                CoveredBytes::Data(range) => take(&payload[range.clone()]),
                CoveredBytes::Constant(bytes) => take(bytes),
                CoveredBytes::Table(table) => take(&[table[(count % table.len() as u64) as usize]]),
                CoveredBytes::Id {
                    high_byte_first: true,
                } => take(&id.to_be_bytes()[4 - id_bytes..]),
                CoveredBytes::Id {
                    high_byte_first: false,
                } => take(&id.to_le_bytes()[..id_bytes]),
            }
        }
    }
}
