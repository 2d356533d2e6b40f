//! Breakpoints, and the search among them.

use std::{
    fmt,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

/// One or more breakpoints, in rising order.
#[derive(Debug)]
pub struct Axis {
    points: Vec<f64>,
    /// The interval found last, which is nearly always the next one too. It changes no result.
    hint: AtomicUsize,
}

impl Clone for Axis {
    fn clone(&self) -> Self {
        Self {
            points: self.points.clone(),
            hint: 0.into(),
        }
    }
}

impl PartialEq for Axis {
    fn eq(&self, other: &Self) -> bool {
        self.points == other.points
    }
}

/// Where a value lies on an axis whose first and last intervals are extrapolated.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cell {
    /// The breakpoint that begins its interval.
    pub index: usize,
    /// How far through the interval it is. It is outside 0 to 1 beyond the ends.
    pub weight: f64,
}

impl Axis {
    /// Fails unless there are points and they rise.
    pub fn new(points: Vec<f64>) -> Result<Self, AxisError> {
        match points.windows(2).position(|pair| pair[0] >= pair[1]) {
            Some(before) => Err(AxisError::NotRising {
                index: before + 1,
                pair: [points[before], points[before + 1]],
            }),
            None if points.is_empty() => Err(AxisError::Empty),
            None => Ok(Self {
                points,
                hint: 0.into(),
            }),
        }
    }

    /// The breakpoints.
    #[inline]
    pub fn points(&self) -> &[f64] {
        &self.points
    }

    /// The breakpoints between the first and the last.
    #[inline]
    pub(super) fn interior(&self) -> &[f64] {
        match &self.points[..] {
            [_, interior @ .., _] => interior,
            _ => &[],
        }
    }

    /// The index of the interval that holds `value`, or of the nearest one.
    #[inline]
    pub(super) fn interval(&self, value: f64) -> usize {
        self.interior().partition_point(|&point| point <= value)
    }

    /// The cell of `value`.
    #[inline]
    pub fn locate(&self, value: f64) -> Cell {
        if self.points.len() < 2 {
            return Cell::default();
        }
        let mut index = self.hint.load(Relaxed);
        if !(self.points[index]..self.points[index + 1]).contains(&value) {
            index = self.interval(value);
            self.hint.store(index, Relaxed);
        }
        let (low, high) = (self.points[index], self.points[index + 1]);
        let weight = (value - low) / (high - low);
        Cell { index, weight }
    }
}

/// The breakpoints on either side of a value, for data that are held beyond their ends.
#[derive(Clone, Copy, Debug)]
pub struct Bracket {
    /// The last breakpoint at or below the value, or else the first.
    pub low: usize,
    /// The next breakpoint. Beyond an end it is `low`.
    pub high: usize,
    weight: f64,
}

impl Bracket {
    /// Searches `points`, which must be sorted and not empty.
    #[inline]
    pub fn find(points: &[f64], value: f64) -> Self {
        let next = points.partition_point(|&point| point <= value);
        let (low, high) = (next.saturating_sub(1), next.min(points.len() - 1));
        let weight = if low == high {
            0.0
        } else {
            (value - points[low]) / (points[high] - points[low])
        };
        Self { low, high, weight }
    }

    /// As [`find`](Self::find), but with no search if `low` is the breakpoint below the value.
    #[inline]
    pub fn find_near(points: &[f64], value: f64, low: usize) -> Self {
        match points.get(low..) {
            Some(&[below, above, ..]) if below <= value && value < above => Self {
                low,
                high: low + 1,
                weight: (value - below) / (above - below),
            },
            _ => Self::find(points, value),
        }
    }

    /// How far the value is from `low` to `high`, from 0 to 1.
    #[inline]
    pub fn weight(self) -> f64 {
        self.weight
    }

    /// Interpolates between the data at the two breakpoints. Nest calls for more dimensions.
    #[inline]
    pub fn interpolate(self, value_at: impl Fn(usize) -> f64) -> f64 {
        let low = value_at(self.low);
        low + self.weight * (value_at(self.high) - low)
    }
}

/// Why a list of numbers is not an axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AxisError {
    /// There are no breakpoints.
    Empty,
    /// A breakpoint is not above the one before.
    NotRising {
        /// Its position in the list.
        index: usize,
        /// The breakpoint before it, and itself.
        pair: [f64; 2],
    },
}

impl fmt::Display for AxisError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("there are no breakpoints"),
            Self::NotRising { pair: [a, b], .. } => {
                write!(f, "breakpoints must rise, but {b} follows {a}")
            }
        }
    }
}

impl std::error::Error for AxisError {}
