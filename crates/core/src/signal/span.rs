//! Exact lengths of time.

use std::{fmt, str::FromStr};

const NANOS_PER_SECOND: u128 = 1_000_000_000;

/// Seconds per unit, as a fraction.
const TIME_UNITS: &[(&str, u128, u128)] = &[
    ("s", 1, 1),
    ("ms", 1, 1_000),
    ("us", 1, 1_000_000),
    ("ns", 1, NANOS_PER_SECOND),
    ("µs", 1, 1_000_000),
    ("μs", 1, 1_000_000),
    ("min", 60, 1),
    ("h", 3_600, 1),
    ("d", 86_400, 1),
];

/// A length of time as a fraction of seconds, so that the period of `600Hz` is exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    numerator: u64,
    denominator: u64,
}

impl Span {
    /// No time.
    pub const ZERO: Self = Self {
        numerator: 0,
        denominator: 1,
    };

    /// This many nanoseconds.
    pub fn from_nanos(nanos: u64) -> Self {
        Self::ratio(nanos.into(), NANOS_PER_SECOND).unwrap_or(Self::ZERO)
    }

    /// This many microseconds.
    pub fn from_micros(micros: u32) -> Self {
        Self::from_nanos(u64::from(micros) * 1_000)
    }

    /// This many milliseconds.
    pub fn from_millis(millis: u32) -> Self {
        Self::from_nanos(u64::from(millis) * 1_000_000)
    }

    /// Whether this is no time.
    #[inline]
    pub fn is_zero(self) -> bool {
        self.numerator == 0
    }

    /// In seconds.
    #[inline]
    pub fn seconds(self) -> f64 {
        self.seconds_after(1)
    }

    /// In whole nanoseconds, rounded down.
    #[inline]
    pub fn nanos(self) -> u64 {
        self.nanos_after(1)
    }

    /// The time in seconds after `steps` of this length. It is rounded once, so it never drifts.
    #[inline]
    pub fn seconds_after(self, steps: u64) -> f64 {
        steps as f64 * self.numerator as f64 / self.denominator as f64
    }

    /// The time in nanoseconds after `steps` of this length, rounded down.
    #[inline]
    pub fn nanos_after(self, steps: u64) -> u64 {
        let total = u128::from(steps) * u128::from(self.numerator);
        let nanos = total.saturating_mul(NANOS_PER_SECOND) / u128::from(self.denominator);
        u64::try_from(nanos).unwrap_or(u64::MAX)
    }

    /// `steps` times as long, or the longest span if that is too long.
    #[must_use]
    pub fn times(self, steps: u64) -> Self {
        let numerator = u128::from(self.numerator) * u128::from(steps);
        Self::ratio(numerator, self.denominator.into()).unwrap_or(Self {
            numerator: u64::MAX,
            denominator: 1,
        })
    }

    /// How many of `step` this is, if that is a whole number.
    pub fn whole_steps(self, step: Self) -> Option<u64> {
        let (numerator, denominator) = self.divided_by(step);
        let is_whole = denominator != 0 && numerator % denominator == 0;
        is_whole.then(|| u64::try_from(numerator / denominator).ok())?
    }

    /// The fewest of `step` that last at least this long.
    pub fn steps_to_cover(self, step: Self) -> u64 {
        match self.divided_by(step) {
            (_, 0) => u64::MAX,
            (numerator, denominator) => {
                u64::try_from(numerator.div_ceil(denominator)).unwrap_or(u64::MAX)
            }
        }
    }

    fn divided_by(self, other: Self) -> (u128, u128) {
        (
            u128::from(self.numerator) * u128::from(other.denominator),
            u128::from(self.denominator) * u128::from(other.numerator),
        )
    }

    fn ratio(numerator: u128, denominator: u128) -> Option<Self> {
        let (mut divisor, mut rest) = (numerator, denominator);
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        (denominator != 0).then_some(())?;
        Some(Self {
            numerator: (numerator / divisor).try_into().ok()?,
            denominator: (denominator / divisor).try_into().ok()?,
        })
    }
}

impl Ord for Span {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        let (left, right) = self.divided_by(*other);
        left.cmp(&right)
    }
}

impl PartialOrd for Span {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

/// A text that is not a time.
#[derive(Clone, Debug)]
pub struct ParseSpanError(String);

impl fmt::Display for ParseSpanError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "`{}` is not a time: write a number and its unit (ns, us, ms, s, min, h, d, Hz or kHz), \
             such as `5ms`",
            self.0
        )
    }
}

impl std::error::Error for ParseSpanError {}

impl FromStr for Span {
    type Err = ParseSpanError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse(text.trim()).ok_or_else(|| ParseSpanError(text.to_owned()))
    }
}

fn parse(text: &str) -> Option<Span> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let (numerator, denominator) = parse_decimal(number.trim())?;
    match &text[number.len()..] {
        "Hz" | "hz" => Span::ratio(denominator, numerator),
        "kHz" | "khz" => Span::ratio(denominator, numerator.checked_mul(1_000)?),
        unit => {
            let (_, seconds, per) = TIME_UNITS.iter().find(|(name, ..)| *name == unit)?;
            Span::ratio(
                numerator.checked_mul(*seconds)?,
                denominator.checked_mul(*per)?,
            )
        }
    }
}

fn parse_decimal(text: &str) -> Option<(u128, u128)> {
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa: u128 = format!("{whole}{fraction}").parse().ok()?;
    let exponent = i32::from(exponent.parse::<i8>().ok()?) - i32::try_from(fraction.len()).ok()?;
    let scale = 10_u128.checked_pow(exponent.unsigned_abs())?;
    if exponent < 0 {
        Some((mantissa, scale))
    } else {
        Some((mantissa.checked_mul(scale)?, 1))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let denominator = u128::from(self.denominator);
        for &(unit, _, per) in &TIME_UNITS[..4] {
            let scaled = u128::from(self.numerator) * per;
            if scaled % denominator == 0 {
                return write!(f, "{}{unit}", scaled / denominator);
            }
        }
        write!(f, "{}Hz", self.denominator as f64 / self.numerator as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(text: &str) -> Span {
        text.parse().unwrap()
    }

    #[test]
    fn six_hundred_hertz_does_not_drift_in_a_year() {
        let seconds = 365 * 86_400;
        assert_eq!(
            span("600Hz").nanos_after(600 * seconds),
            seconds * 1_000_000_000
        );
        assert_eq!(span("30Hz").whole_steps(span("600Hz")), Some(20));
        assert_eq!(span("1ms").whole_steps(span("600Hz")), None);
    }

    #[test]
    fn spellings_of_one_time_are_equal() {
        for text in ["0.5ms", "500 us", "500µs", "2kHz", "5e-4s", ".0005s"] {
            assert_eq!(span(text).to_string(), "500us");
        }
    }

    #[test]
    fn what_is_not_a_time_is_refused() {
        for text in ["", "5", "ms", "-1s", "0Hz", "1e99s", "1m", "1.2.3s"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }
}
