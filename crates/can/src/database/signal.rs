//! A signal of a message.

use std::sync::Arc;

use crate::codec::{Codec, ValueType};

/// A signal of a message.
#[derive(Clone, Debug)]
pub struct Signal {
    /// The name; the long one if there are two.
    pub name: String,
    /// The name as cut to 32 characters, if there are two.
    pub short_name: Option<String>,
    /// Its place and scaling.
    pub codec: Codec,
    /// The minimum, as written. [`Signal::range`] tells whether it means anything.
    pub minimum: f64,
    /// The maximum, as written.
    pub maximum: f64,
    /// The unit, as written.
    pub unit: String,
    /// The nodes that receive it.
    pub receivers: Vec<String>,
    /// Whether its value selects other signals.
    pub is_multiplexer: bool,
    /// When it is present, if not always.
    pub mux_condition: Option<MuxCondition>,
    /// The value table: raw values and their labels.
    pub labels: Arc<[(i128, String)]>,
    /// The bits sent before anything sets the signal, if the file gives them.
    pub start_raw: Option<u64>,
    /// The largest valid raw value. J1939 reserves those above it for its indicators.
    pub max_valid_raw: u64,
    /// How it triggers frames between the cyclic ones, if it does.
    pub trigger: Option<Trigger>,
    /// The comment, or nothing.
    pub comment: String,
}

/// The condition under which a multiplexed signal is present.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MuxCondition {
    /// The index of the signal that selects it.
    pub multiplexer: usize,
    /// The multiplexer's raw values that do, as inclusive ranges.
    pub ranges: Vec<(u64, u64)>,
}

impl MuxCondition {
    /// Whether this raw value of the multiplexer meets the condition.
    #[inline]
    pub fn contains(&self, raw: u64) -> bool {
        self.ranges
            .iter()
            .any(|&(from, to)| (from..=to).contains(&raw))
    }
}

/// How a signal triggers frames between the cyclic ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trigger {
    /// Whether each change sends a frame.
    pub on_change: bool,
    /// Its inactive raw value, if any other value keeps the message at its fast cycle.
    pub inactive_raw: Option<u64>,
    /// Whether the frame of a change, or of the return to inactive, is repeated.
    pub repeats: bool,
}

impl Signal {
    pub(super) fn new(name: &str, codec: Codec) -> Self {
        Self {
            name: name.to_owned(),
            short_name: None,
            codec,
            minimum: 0.0,
            maximum: 0.0,
            unit: String::new(),
            receivers: Vec::new(),
            is_multiplexer: false,
            mux_condition: None,
            labels: Arc::default(),
            start_raw: None,
            max_valid_raw: u64::MAX,
            trigger: None,
            comment: String::new(),
        }
    }

    /// The minimum and the maximum physical value, if the file gives a real range.
    pub fn range(&self) -> Option<(f64, f64)> {
        let (range, codec) = ((self.minimum, self.maximum), &self.codec);
        let (min, max) = codec.range();
        let is_possible = range.0 < range.1 && range.0 <= max && min <= range.1;
        // Editors give a new signal `[0|1]`, or the range of its bits, and many keep it.
        let is_flag_range = range == (0.0, 1.0) && codec.field.bits() > 8 && codec.factor >= 0.1;
        let is_bit_range = range == (0.0, codec.field.max_raw() as f64) && range.1 > max;
        (is_possible && !is_flag_range && !is_bit_range).then_some(range)
    }

    /// The bits of the value that has this label in the value table, or of J1939's
    /// `not available` or `error`.
    pub fn raw_of_label(&self, label: &str) -> Option<u64> {
        let entry = self.labels.iter().find(|(_, known)| known == label);
        let raw = entry.map(|&(count, _)| self.raw_of_table_entry(count));
        raw.or_else(|| self.raw_of_indicator(label))
    }

    /// The label of a field's bits in the value table.
    pub fn label_of(&self, raw: u64) -> Option<&str> {
        let (_, label) = self
            .labels
            .iter()
            .find(|(count, _)| self.raw_of_table_entry(*count) == raw)?;
        Some(label)
    }

    /// Files write a signed signal's raw -1 as -1 or as 255, and some do so for unsigned ones.
    pub(super) fn raw_of_table_entry(&self, count: i128) -> u64 {
        let mask = self.codec.field.max_raw();
        match self.codec.kind {
            ValueType::Unsigned | ValueType::Signed if count.unsigned_abs() <= mask.into() => {
                count as u64 & mask
            }
            _ => self.codec.raw_of_count(count).raw,
        }
    }
}
