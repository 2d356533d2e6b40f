//! Why an ISO-TP transfer fails.

use std::fmt;

/// Why a transfer ended early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants' own lines name their fields")]
pub enum TransportError {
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

impl TransportError {
    /// Every value of [`name`](Self::name).
    pub(crate) const NAMES: [&str; 9] = [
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

    /// Its name in rig files and in the control protocol.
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

impl fmt::Display for TransportError {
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
            Self::Malformed(cause) => f.write_str(cause),
        }
    }
}
