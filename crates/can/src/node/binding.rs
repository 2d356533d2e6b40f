//! Where a sent signal gets its value.

use crate::database::{Indicator, Signal};

/// Where a signal's value comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ValueSource {
    /// The start value: the rig does not mention the signal.
    StartOffset,
    /// These bits.
    Constant(u64),
    /// The node's input of this index.
    Input(usize),
}

/// The rig's settings for one sent signal.
#[derive(Clone, Copy, Debug)]
pub(super) struct Binding {
    pub source: ValueSource,
    pub safe: Option<u64>,
    /// The minimum and the maximum physical value, rounded as a sent value is.
    pub range: Option<(f64, f64)>,
}

impl Binding {
    /// A value that the value table or J1939 names, such as "not available", is in any range.
    #[inline]
    pub fn is_out_of_range(&self, signal: &Signal, raw: u64) -> bool {
        self.range.is_some_and(|(min, max)| {
            !(min..=max).contains(&signal.codec.physical(raw))
                && signal.label_of(raw).is_none()
                && signal
                    .indicator(raw)
                    .is_none_or(|code| code == Indicator::Reserved)
        })
    }
}
