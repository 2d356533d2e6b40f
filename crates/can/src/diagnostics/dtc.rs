//! Diagnostic trouble codes (DTCs), in the notation of SAE J2012.

use std::fmt;

use crate::frame::hex_number;
use hardloop_core::input::{Error, Result};

const SYSTEMS: [char; 4] = ['P', 'C', 'B', 'U'];
/// The bits of a status, the lowest first.
const STATUS_BITS: [&str; 8] = [
    "failed",
    "failed-this-cycle",
    "pending",
    "confirmed",
    "untested-since-clear",
    "failed-since-clear",
    "untested-this-cycle",
    "warning-lamp",
];

/// A code such as `C0035-1C`. One without a failure type stands for all that have one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Dtc {
    number: u16,
    failure_type: Option<u8>,
}

impl Dtc {
    pub fn parse(text: &str) -> Result<Self> {
        let read = || {
            let (letter, digits) = text.as_bytes().split_first()?;
            let letter = char::from(letter.to_ascii_uppercase());
            let system = SYSTEMS.iter().position(|&known| known == letter)?;
            let (number, rest) = digits.split_at_checked(4)?;
            let failure_type = match rest {
                [] => None,
                [b'-' | b':', high, low] | [high, low] => Some(hex_number(&[*high, *low])? as u8),
                _ => return None,
            };
            let number = hex_number(number).filter(|&number| number < 0x4000)?;
            Some(Self {
                number: (system as u16) << 14 | number as u16,
                failure_type,
            })
        };
        read().ok_or_else(|| {
            Error::new(format!("`{text}` is not a trouble code")).with_help(
                "write P, C, B or U, a digit up to 3 and three hexadecimal ones, as in `C0035` or `C0035-1C`",
            )
        })
    }

    pub fn covers(self, read: Self) -> bool {
        self.number == read.number
            && (self.failure_type.is_none() || self.failure_type == read.failure_type)
    }

    pub fn bytes(self) -> [u8; 3] {
        let [high, low] = self.number.to_be_bytes();
        [high, low, self.failure_type.unwrap_or(0)]
    }
}

impl fmt::Display for Dtc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let system = SYSTEMS[usize::from(self.number >> 14)];
        write!(f, "{system}{:04X}", self.number & 0x3FFF)?;
        self.failure_type
            .map_or(Ok(()), |byte| write!(f, "-{byte:02X}"))
    }
}

/// The code and the status of each record of four bytes. One of zeros is padding.
pub(super) fn records(data: &[u8]) -> impl Iterator<Item = (Dtc, u8)> + Clone {
    let records = data.as_chunks::<4>().0.iter();
    let records = records.filter(|record| **record != [0; 4]);
    records.map(|&[high, low, failure_type, status]| {
        let code = Dtc {
            number: u16::from_be_bytes([high, low]),
            failure_type: Some(failure_type),
        };
        (code, status)
    })
}

/// Whether nothing but zeros follows the last whole record.
pub(super) fn has_whole_records(data: &[u8]) -> bool {
    data.as_chunks::<4>().1.iter().all(|&byte| byte == 0)
}

/// The names of the bits that are set in a status.
pub(super) fn flags(status: u8) -> Vec<&'static str> {
    let set = (0..8).filter(|bit| status >> bit & 1 == 1);
    set.map(|bit| STATUS_BITS[bit]).collect()
}

/// The records, for a message.
pub(super) fn display(data: &[u8]) -> String {
    let each: Vec<_> = records(data)
        .map(|(code, status)| format!("{code} (status {status:02X})"))
        .collect();
    match each.is_empty() {
        true => "no trouble codes".to_owned(),
        false => each.join(", "),
    }
}
