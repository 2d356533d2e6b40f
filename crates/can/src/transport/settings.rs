//! The addresses and parameters of an ISO-TP channel.

use crate::frame::{Format, Id};

/// The standard's choice, because it needs no stuff bits.
pub(super) const DEFAULT_PADDING: u8 = 0xCC;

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
pub struct ChannelSettings {
    /// Of the frames sent.
    pub to: Address,
    /// Of the frames received.
    pub from: Address,
    /// Of the frames sent. Both kinds are received.
    pub format: Format,
    /// The longest frame sent: 8, or a greater length that FD has a code for.
    pub frame_length: usize,
    /// The byte that pads a frame to 8 bytes. Without it, frames are as short as possible.
    pub padding: Option<u8>,
    /// The block size (BS): consecutive frames for each flow control, or 0 for no limit.
    pub block_size: u8,
    /// The minimum time between the peer's frames, as the code STmin.
    pub separation: u8,
    /// The time-out for sending or receiving a frame (N_As, N_Bs and N_Cr).
    pub timeout_ns: u64,
    /// How many times in a row the peer may say "wait".
    pub max_waits: u64,
    /// The longest message received.
    pub max_length: usize,
}

impl ChannelSettings {
    /// Classic frames, padded, as fast as the peer can.
    pub fn new(to: Address, from: Address) -> Self {
        Self {
            to,
            from,
            format: Format::Classic,
            frame_length: 8,
            padding: Some(DEFAULT_PADDING),
            block_size: 0,
            separation: 0,
            timeout_ns: 1_000_000_000,
            max_waits: 100,
            max_length: 65_535,
        }
    }
}
