//! The times in a log.

use std::fmt;

use jiff::{civil::DateTime, tz::Offset};

const SECOND: i64 = 1_000_000_000;

/// A log's time stamp in nanoseconds. It displays as seconds, with every digit.
/// It is negative before the trigger of a measurement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// The time of a clock that counts nanoseconds from zero.
    pub fn after(nanoseconds: u64) -> Self {
        Self(nanoseconds.try_into().unwrap_or(i64::MAX))
    }

    /// The nanoseconds from `earlier` to this time, or zero if it is not earlier.
    pub fn since(self, earlier: Self) -> u64 {
        self.max(earlier).0.abs_diff(earlier.0)
    }

    /// Reads decimal seconds without passing them through `f64`, which has too few digits.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
        let (seconds, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
        if !fraction
            .bytes()
            .chain(seconds.bytes())
            .all(|digit| digit.is_ascii_digit())
        {
            return None;
        }
        let digits = fraction.bytes().chain(std::iter::repeat(b'0')).take(9);
        let nanoseconds = digits.fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'));
        let whole = seconds.parse::<i64>().ok()?.checked_mul(SECOND)?;
        Some(Self(sign * whole.checked_add(nanoseconds)?))
    }

    /// Reads `2025-02-03 09:15:00.100000`. It names no time zone, so it counts as UTC.
    pub(super) fn parse_date(text: &str) -> Option<Self> {
        let (day, seconds) = text.rsplit_once(':')?;
        let mut parts = day.split(['-', ' ', 'T', ':']);
        let mut next = || parts.next()?.parse::<i16>().ok();
        let year = next().filter(|&year| year >= 1970)?;
        let mut next = || i8::try_from(next()?).ok();
        let minute = DateTime::new(year, next()?, next()?, next()?, next()?, 0, 0).ok()?;
        let start = i64::try_from(Offset::UTC.to_timestamp(minute).ok()?.as_nanosecond()).ok()?;
        let rest = Self::parse(seconds).filter(|rest| (0..61 * SECOND).contains(&rest.0))?;
        start.checked_add(rest.0).map(Self)
    }

    /// Rounded up to the microseconds that both formats have, so that no frame comes early.
    pub(super) fn in_microseconds(self) -> Self {
        Self((self.0.saturating_add(999).div_euclid(1000)).saturating_mul(1000))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.0 < 0 { "-" } else { "" };
        match ((self.0 / SECOND).abs(), (self.0 % SECOND).abs()) {
            (seconds, nanoseconds) if nanoseconds % 1000 == 0 => {
                write!(f, "{sign}{seconds}.{:06}", nanoseconds / 1000)
            }
            (seconds, nanoseconds) => write!(f, "{sign}{seconds}.{nanoseconds:09}"),
        }
    }
}
