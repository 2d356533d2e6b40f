//! A message, and the conversion between its frames and its signals.

use super::{
    MuxCondition, Signal,
    j1939::{ADDRESS_CLAIMED, NULL_ADDRESS, REQUEST},
};
use crate::{
    codec::Value,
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
    /// Whether an attribute marks it as diagnostic. [`Message::is_diagnostic`] also uses
    /// heuristics.
    pub is_marked_diagnostic: bool,
    /// The nodes that send it.
    pub senders: Vec<String>,
    /// The signals, in the file's order.
    pub signals: Vec<Signal>,
    /// The name of each signal that cannot be used, and why.
    pub left_out: Vec<(String, String)>,
    /// The cycle time in milliseconds, as written. [`Message::period_ms`] also considers the send
    /// type.
    pub cycle_ms: Option<f64>,
    /// The milliseconds between repetitions, and between frames while a signal is active.
    pub fast_cycle_ms: Option<f64>,
    /// How often the frame of an event is repeated.
    pub repetitions: u32,
    /// The time before the first frame, in milliseconds.
    pub start_delay_ms: Option<f64>,
    /// The minimum time between two frames, in milliseconds.
    pub min_gap_ms: Option<f64>,
    /// When it is sent.
    pub send_type: SendType,
    /// The comment, or nothing.
    pub comment: String,
}

/// When a database says that a message is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendType {
    /// It does not say.
    Unstated,
    /// At the cycle time.
    Cyclic,
    /// When a signal changes.
    OnChange,
    /// Both.
    CyclicAndOnChange,
    /// While a signal is active.
    IfActive,
    /// Only when the send type of one of its signals says so.
    BySignals,
}

impl Message {
    /// The cycle time in milliseconds, unless only events send the message.
    pub fn period_ms(&self) -> Option<f64> {
        self.cycle_ms.filter(|_| !self.is_event_driven())
    }

    /// Whether only events send it.
    pub fn is_event_driven(&self) -> bool {
        matches!(
            self.send_type,
            SendType::OnChange | SendType::IfActive | SendType::BySignals
        )
    }

    /// Whether it lacks a source address. Only the messages that claim one may go out so.
    pub fn lacks_source(&self) -> bool {
        self.j1939
            && self.id.source() == NULL_ADDRESS
            && ![REQUEST, ADDRESS_CLAIMED].contains(&self.id.pgn())
    }

    /// Whether `name` is either of the message's names, or its identifier as in `0x1A0`.
    pub fn has_name(&self, name: &str) -> bool {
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

    /// Whether a frame is too short. A multiplexed one needs only the bytes of its own multiplex
    /// group.
    #[inline]
    pub fn is_truncated(&self, frame: &Frame) -> bool {
        let is_cut = |signal: &Signal| {
            (frame.length() + 1..=self.length).contains(&signal.codec.field.bytes_needed())
                && self.is_selected(signal, frame.payload())
        };
        frame.length() < self.length
            && (self
                .signals
                .iter()
                .all(|signal| signal.mux_condition.is_none())
                || self.signals.iter().any(is_cut))
    }

    /// The conditions that `signal` depends on, from its own outwards.
    pub fn mux_conditions<'a>(
        &'a self,
        signal: &'a Signal,
    ) -> impl Iterator<Item = &'a MuxCondition> {
        std::iter::successors(signal.mux_condition.as_ref(), |inner| {
            self.signals[inner.multiplexer].mux_condition.as_ref()
        })
    }

    /// Whether the multiplexers in a payload make `signal` present.
    #[inline]
    pub fn is_selected(&self, signal: &Signal, payload: &Payload) -> bool {
        self.mux_conditions(signal).all(|mux_condition| {
            mux_condition.contains(
                self.signals[mux_condition.multiplexer]
                    .codec
                    .field
                    .get(payload),
            )
        })
    }

    /// Whether a frame holds `signal`: it is selected, and the frame is long enough.
    #[inline]
    pub fn is_present(&self, signal: &Signal, frame: &Frame) -> bool {
        let fits = |signal: &Signal| signal.codec.field.bytes_needed() <= frame.data().len();
        fits(signal)
            && (signal.mux_condition.is_none()
                || self.is_selected(signal, frame.payload())
                    && self
                        .mux_conditions(signal)
                        .all(|mux_condition| fits(&self.signals[mux_condition.multiplexer])))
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

    /// A sort key that puts each multiplexer before the signals that it selects.
    pub(crate) fn writing_order(&self, signal: &Signal) -> usize {
        if signal.is_multiplexer {
            self.mux_conditions(signal).count()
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
