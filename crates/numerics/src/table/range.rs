//! The range of an input that a table's data cover.

use super::axis::{Axis, Cell};

/// The values from `low` to `high`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    /// The lower limit, included.
    pub low: f64,
    /// The upper limit, included.
    pub high: f64,
}

impl Range {
    /// Every value.
    pub const ALL: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);

    /// The range between two limits.
    #[inline]
    pub const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    /// The range from an axis's first breakpoint to its last.
    #[inline]
    pub fn of(axis: &Axis) -> Self {
        let points = axis.points();
        Self::new(points[0], points[points.len() - 1])
    }

    /// The nearest value in the range. NaN stays NaN.
    #[inline]
    pub fn clamp(self, value: f64) -> f64 {
        let value = if value < self.low { self.low } else { value };
        if value > self.high { self.high } else { value }
    }

    /// Whether `value` is outside by more than the rounding of a change of unit.
    #[inline]
    pub fn excludes(self, value: f64) -> bool {
        const ROUNDING: f64 = 1e-9;
        (value < self.low - ROUNDING) | (value > self.high + ROUNDING)
    }

    /// The values that are in both ranges.
    #[inline]
    pub fn intersect(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.high.min(other.high))
    }
}

/// Clamps inputs to the range of the data, and records whether any was outside it.
#[derive(Clone, Copy, Debug)]
pub struct RangeLimiter {
    /// Whether inputs pass unclamped.
    pub extrapolates: bool,
    /// Whether any input so far was out of range.
    pub is_exceeded: bool,
}

impl RangeLimiter {
    /// A limiter that has seen no input.
    #[inline]
    pub fn new(extrapolates: bool) -> Self {
        Self {
            extrapolates,
            is_exceeded: false,
        }
    }

    /// `value`, clamped to `range` unless the limiter extrapolates.
    #[inline]
    pub fn limit(&mut self, range: Range, value: f64) -> f64 {
        self.is_exceeded |= range.excludes(value);
        if self.extrapolates {
            value
        } else {
            range.clamp(value)
        }
    }

    /// The cell of `value` on `axis`, after limiting it to the axis's range.
    #[inline]
    pub fn locate(&mut self, axis: &Axis, value: f64) -> Cell {
        axis.locate(self.limit(Range::of(axis), value))
    }
}
