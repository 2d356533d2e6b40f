//! ISO-TP (ISO 15765-2): messages of many frames, classic and FD.
//!
//! A [`Channel`] is pure computation. Its caller supplies the frames and the time.

mod channel;
mod pdu;

use std::fmt;

use super::frame::{Format, Id};
pub(super) use channel::BURST;
pub use channel::{Channel, Heard, Road};
pub(super) use pdu::{separation_code, single_capacity};

/// Where the frames of one direction go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    /// Their identifier.
    pub id: Id,
    /// With extended or mixed addressing, their first byte.
    pub byte: Option<u8>,
}

/// One end of a connection.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Of the frames sent.
    pub to: Address,
    /// Of the frames received.
    pub from: Address,
    /// Of the frames sent. Both kinds are received.
    pub format: Format,
    /// The longest frame sent: 8, or a greater length that FD has a code for.
    pub frame_length: usize,
    /// What fills a frame up to 8 bytes. Without it they are as short as they can be.
    pub padding: Option<u8>,
    /// The frames that the peer may send for each flow control, or 0 for all.
    pub block_size: u8,
    /// The least time between the peer's frames, as the code STmin.
    pub separation: u8,
    /// How long a frame may take to leave, or to come.
    pub timeout_ns: u64,
    /// How many times in a row the peer may say "wait".
    pub max_waits: u64,
    /// The longest message received.
    pub max_length: usize,
}

impl Settings {
    /// Classic frames, padded, as fast as the peer can.
    pub fn new(to: Address, from: Address) -> Self {
        Self {
            to,
            from,
            format: Format::Classic,
            frame_length: 8,
            padding: Some(pdu::USUAL_PADDING),
            block_size: 0,
            separation: 0,
            timeout_ns: 1_000_000_000,
            max_waits: 100,
            max_length: 65_535,
        }
    }
}

/// Why a transfer ended early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants' own lines name their fields")]
pub enum Failure {
    /// The bus did not take a frame in time.
    NotSent,
    /// No flow control came after `sent` bytes.
    NoFlowControl { sent: usize },
    /// The peer said "wait" too often.
    TooManyWaits,
    /// The peer has no room for the message.
    Overflow,
    /// The peer announced a message of `length` bytes, which there is no room for.
    TooLong { length: usize },
    /// A consecutive frame had the number `found`, where `due` was.
    Skipped { due: u8, found: u8 },
    /// The frames stopped after `received` of `length` bytes.
    CutOff { received: usize, length: usize },
    /// This kind of frame came twice.
    Repeated(&'static str),
    /// Another message began before this one was whole.
    Interrupted,
    /// A frame broke the protocol in this way.
    Malformed(&'static str),
}

impl Failure {
    /// Every value of [`name`](Self::name).
    pub(super) const NAMES: [&str; 9] = [
        "not-sent",
        "no-flow-control",
        "too-many-waits",
        "overflow",
        "too-long",
        "lost-frame",
        "repeated-frame",
        "interrupted",
        "malformed-frame",
    ];

    /// What rigs and programs know it by.
    pub fn name(self) -> &'static str {
        Self::NAMES[match self {
            Self::NotSent => 0,
            Self::NoFlowControl { .. } => 1,
            Self::TooManyWaits => 2,
            Self::Overflow => 3,
            Self::TooLong { .. } => 4,
            Self::Skipped { .. } | Self::CutOff { .. } => 5,
            Self::Repeated(_) => 6,
            Self::Interrupted => 7,
            Self::Malformed(_) => 8,
        }]
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotSent => f.write_str(
                "the bus did not take a frame within `frame_timeout`; is it up, and is the ECU powered?",
            ),
            Self::NoFlowControl { sent } => write!(
                f,
                "after {sent} bytes no flow control came within `frame_timeout`"
            ),
            Self::TooManyWaits => f.write_str("the ECU said \"wait\" more than `max_waits` times"),
            Self::Overflow => f.write_str("the ECU has no room for a request of this length"),
            Self::TooLong { length } => write!(
                f,
                "the response has {length} bytes, which is more than `max_length`"
            ),
            Self::Skipped { due, found } => {
                write!(f, "consecutive frame {found} came where {due} was due")
            }
            Self::CutOff { received, length } => write!(
                f,
                "after {received} of {length} bytes no frame came within `frame_timeout`"
            ),
            Self::Repeated(kind) => write!(f, "a {kind} came twice"),
            Self::Interrupted => f.write_str("another message began before the response was whole"),
            Self::Malformed(flaw) => f.write_str(flaw),
        }
    }
}
