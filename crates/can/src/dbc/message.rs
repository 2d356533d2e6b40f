//! Messages and their signals.

use std::sync::Arc;

use super::{NULL_ADDRESS, SendType, Trigger};
use crate::{
    codec::{Codec, Kind, Value},
    frame::{Filter, Format, Frame, Id, Payload},
};
use hardloop_core::input::{Error, Place, Result};

/// A message: an identifier and the signals that its frames carry.
#[derive(Clone, Debug)]
pub struct Message {
    /// The name; the long one if there are two.
    pub name: String,
    /// The name as cut to 32 characters, if there are two.
    pub short_name: Option<String>,
    /// The identifier.
    pub id: Id,
    /// Whether the file has more than 29 bits for it, so that the real one is unknown.
    pub is_id_truncated: bool,
    /// The length in bytes.
    pub length: usize,
    /// The format of its frames.
    pub format: Format,
    /// Whether the identifier is a J1939 priority, parameter group and source address.
    pub j1939: bool,
    /// Whether an attribute marks it as diagnostic. [`Message::is_diagnostic`] knows more.
    pub is_marked_diagnostic: bool,
    /// The nodes that send it.
    pub senders: Vec<String>,
    /// The signals, in the file's order.
    pub signals: Vec<Signal>,
    /// The name of each signal that cannot be used, and why.
    pub left_out: Vec<(String, String)>,
    /// The cycle time in milliseconds, as written. [`Message::period_ms`] heeds the send type.
    pub cycle_ms: Option<f64>,
    /// The milliseconds between repetitions, and between frames while a signal is active.
    pub fast_cycle_ms: Option<f64>,
    /// How often the frame of an event is repeated.
    pub repetitions: u32,
    /// The time before the first frame, in milliseconds.
    pub start_delay_ms: Option<f64>,
    /// The least time between two frames, in milliseconds.
    pub min_gap_ms: Option<f64>,
    /// When it is sent.
    pub send_type: SendType,
    /// The comment, or nothing.
    pub comment: String,
}

/// The condition under which a multiplexed signal is present.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    /// The index of the signal that selects it.
    pub selector: usize,
    /// The selector's raw values that do, as inclusive ranges.
    pub ranges: Vec<(u64, u64)>,
}

impl Selection {
    /// Whether this raw value of the selector meets the condition.
    #[inline]
    pub fn admits(&self, raw: u64) -> bool {
        self.ranges
            .iter()
            .any(|&(from, to)| (from..=to).contains(&raw))
    }
}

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
    pub is_selector: bool,
    /// When it is present, if not always.
    pub selection: Option<Selection>,
    /// The value table: raw values and their labels.
    pub labels: Arc<[(i128, String)]>,
    /// The bits sent before anything sets the signal, if the file gives them.
    pub start_raw: Option<u64>,
    /// The greatest bits that are a value. J1939 keeps those above for its indicators.
    pub max_valid_raw: u64,
    /// How it makes its message go out between the cycles, if it does.
    pub trigger: Option<Trigger>,
    /// The comment, or nothing.
    pub comment: String,
}

impl Message {
    /// Whether `name` is either of the message's names, or its identifier as in `0x1A0`.
    pub fn goes_by(&self, name: &str) -> bool {
        let number = name
            .strip_prefix("0x")
            .and_then(|digits| u32::from_str_radix(digits, 16).ok());
        self.name == name
            || self.short_name.as_deref() == Some(name)
            || number == Some(self.id.number())
    }

    /// The index of the signal that is named at `place`, by its long or its short name.
    pub fn signal(&self, name: &str, place: &Place) -> Result<usize> {
        let by_long = self.signals.iter().position(|signal| signal.name == name);
        let by_short = || {
            self.signals
                .iter()
                .position(|signal| signal.short_name.as_deref() == Some(name))
        };
        by_long.or_else(by_short).ok_or_else(|| {
            let place = place.narrowed_to(name);
            if let Some((_, cause)) = self.left_out.iter().find(|(known, _)| known == name) {
                return Error::at(&place, format!("signal `{name}` is left out: {cause}"));
            }
            Error::at(
                &place,
                format!("message `{}` has no signal `{name}`", self.name),
            )
            .suggesting(name, self.signals.iter().map(|signal| &signal.name))
        })
    }

    /// The identifiers of this message's frames. A J1939 message may have any priority, and
    /// any source or destination where the file has the null address, 0xFE.
    pub fn filter(&self) -> Filter {
        let mut filter = Filter::exact(self.id);
        if self.j1939 {
            filter.mask &= !0x1C00_0000;
            if self.id.source() == NULL_ADDRESS {
                filter.mask &= !0xFF;
            }
            if self.id.destination() == Some(NULL_ADDRESS) {
                filter.mask &= !0xFF00;
            }
        }
        filter
    }

    /// A frame of this message with every bit zero, or `None` if one frame cannot hold it.
    pub fn blank_frame(&self) -> Option<Frame> {
        Frame::zeroed(self.id, self.format, self.length)
    }

    /// The frame before any signal is written: zeros, or for J1939 ones, which say "not available".
    pub fn unset_frame(&self) -> Option<Frame> {
        let mut frame = self.blank_frame()?;
        let length = frame.length();
        frame.payload_mut()[..length].fill(if self.j1939 { 0xFF } else { 0 });
        Some(frame)
    }

    /// Whether a frame is too short. A multiplexed one needs only the bytes of its own page.
    #[inline]
    pub fn is_cut_short(&self, frame: &Frame) -> bool {
        let is_cut = |signal: &Signal| {
            (frame.length() + 1..=self.length).contains(&signal.codec.field.bytes_needed())
                && self.is_selected(signal, frame.payload())
        };
        frame.length() < self.length
            && (self.signals.iter().all(|signal| signal.selection.is_none())
                || self.signals.iter().any(is_cut))
    }

    /// The conditions that `signal` depends on, from its own outwards.
    pub fn selections<'a>(&'a self, signal: &'a Signal) -> impl Iterator<Item = &'a Selection> {
        std::iter::successors(signal.selection.as_ref(), |inner| {
            self.signals[inner.selector].selection.as_ref()
        })
    }

    /// Whether the selectors in a payload make `signal` present.
    #[inline]
    pub fn is_selected(&self, signal: &Signal, payload: &Payload) -> bool {
        self.selections(signal).all(|selection| {
            selection.admits(self.signals[selection.selector].codec.field.get(payload))
        })
    }

    /// Whether a frame holds `signal`: it is selected, and the frame is long enough.
    #[inline]
    pub fn is_present(&self, signal: &Signal, frame: &Frame) -> bool {
        let fits = |signal: &Signal| signal.codec.field.bytes_needed() <= frame.data().len();
        fits(signal)
            && (signal.selection.is_none()
                || self.is_selected(signal, frame.payload())
                    && self
                        .selections(signal)
                        .all(|selection| fits(&self.signals[selection.selector])))
    }

    /// The frame with each selected signal at its bits in `raw`, or else at its start value.
    /// `None` if one frame cannot hold it.
    pub fn encode(&self, raw: &[Option<u64>]) -> Option<Frame> {
        let mut frame = self.unset_frame()?;
        let mut signals: Vec<_> = self.signals.iter().zip(raw).collect();
        signals.sort_by_key(|(signal, raw)| (self.writing_order(signal), raw.is_some()));
        for (signal, raw) in signals {
            if let Some(raw) = raw
                .or(signal.start_raw)
                .filter(|_| self.is_present(signal, &frame))
            {
                signal.codec.field.put(frame.payload_mut(), raw);
            }
        }
        Some(frame)
    }

    /// A rank that puts each selector before what it selects.
    pub(crate) fn writing_order(&self, signal: &Signal) -> usize {
        if signal.is_selector {
            self.selections(signal).count()
        } else {
            usize::MAX
        }
    }

    /// Each signal that a frame holds, with its exact physical value.
    pub fn decode<'a>(&'a self, frame: &'a Frame) -> impl Iterator<Item = (&'a Signal, Value)> {
        let present = self
            .signals
            .iter()
            .filter(|signal| self.is_present(signal, frame));
        present.map(|signal| {
            (
                signal,
                signal
                    .codec
                    .exact_physical(signal.codec.field.get(frame.payload())),
            )
        })
    }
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
            is_selector: false,
            selection: None,
            labels: Arc::default(),
            start_raw: None,
            max_valid_raw: u64::MAX,
            trigger: None,
            comment: String::new(),
        }
    }

    /// The least and the greatest physical value, if the file gives a real range.
    pub fn range(&self) -> Option<(f64, f64)> {
        let (range, codec) = ((self.minimum, self.maximum), &self.codec);
        let (least, most) = codec.range();
        let is_possible = range.0 < range.1 && range.0 <= most && least <= range.1;
        // Editors give a new signal `[0|1]`, or the range of its bits, and many keep it.
        let is_flag_range = range == (0.0, 1.0) && codec.field.bits() > 8 && codec.factor >= 0.1;
        let is_bit_range = range == (0.0, codec.field.max_raw() as f64) && range.1 > most;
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
            Kind::Unsigned | Kind::Signed if count.unsigned_abs() <= mask.into() => {
                count as u64 & mask
            }
            _ => self.codec.raw_of_count(count).raw,
        }
    }
}
