//! The four protocol data units of ISO-TP, to and from bytes.

use super::settings::{Address, ChannelSettings, DEFAULT_PADDING};
use crate::frame::Frame;

/// A first frame gives a greater length in four more bytes.
const MAX_12_BIT_LENGTH: usize = 4095;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FlowStatus {
    ContinueToSend = 0,
    Wait = 1,
    Overflow = 2,
}

impl FlowStatus {
    pub const ALL: [Self; 3] = [Self::ContinueToSend, Self::Wait, Self::Overflow];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pdu<'a> {
    Single(&'a [u8]),
    /// The whole message's length, and its first bytes.
    First(usize, &'a [u8]),
    /// Its number, and its bytes with any padding.
    Consecutive(u8, &'a [u8]),
    /// With the block size and the code of the separation time.
    FlowControl(FlowStatus, u8, u8),
}

/// The longest message that one frame of this length holds.
pub(crate) fn single_capacity(frame_length: usize, address: Address) -> usize {
    let header = if frame_length > 8 { 2 } else { 1 };
    frame_length.saturating_sub(header + usize::from(address.byte.is_some()))
}

/// The time that an STmin code stands for. The standard reads a reserved one as the longest.
pub(super) fn st_min_ns(code: u8) -> u64 {
    match code {
        0xF1..=0xF9 => u64::from(code - 0xF0) * 100_000,
        _ => u64::from(code.min(0x7F)) * 1_000_000,
    }
}

/// The STmin code of exactly this time.
pub(crate) fn st_min_code(time_ns: u64) -> Option<u8> {
    (0..=u8::MAX).find(|&code| st_min_ns(code) == time_ns)
}

impl<'a> Pdu<'a> {
    /// Reads a frame that came from `address`, or says what is wrong with it.
    pub fn parse(frame: &'a Frame, address: Address) -> Result<Self, &'static str> {
        let skipped = usize::from(address.byte.is_some());
        let [head, rest @ ..] = frame.data().get(skipped..).unwrap_or_default() else {
            return Err("a frame is empty");
        };
        match (head >> 4, head & 15, rest) {
            (0, length, _) => {
                let (length, data) = match (length, rest, frame.length() > 8) {
                    (0, [length, data @ ..], true) => (*length, data),
                    (_, _, true) => return Err("a single frame of over 8 bytes lacks its escape"),
                    _ => (length, rest),
                };
                let data = data.get(..length.into()).filter(|data| !data.is_empty());
                data.map(Self::Single)
                    .ok_or("a single frame gives a length that it does not hold")
            }
            (1, _, _) if frame.length() < 8 => Err("a first frame has fewer than 8 bytes"),
            (1, 0, [0, a, b, c, d, data @ ..]) => match u32::from_be_bytes([*a, *b, *c, *d]) {
                length if length as usize <= MAX_12_BIT_LENGTH => {
                    Err("a first frame escapes a length that needs no escape")
                }
                length => Ok(Self::First(length as usize, data)),
            },
            (1, high, [low, data @ ..]) => match usize::from(u16::from_be_bytes([high, *low])) {
                length if length <= single_capacity(frame.length(), address) => {
                    Err("a first frame announces what a single frame would hold")
                }
                length => Ok(Self::First(length, data)),
            },
            (2, number, _) => Ok(Self::Consecutive(number, rest)),
            (3, status, [block_size, separation, ..]) => FlowStatus::ALL
                .get(usize::from(status))
                .map(|&flow| Self::FlowControl(flow, *block_size, *separation))
                .ok_or("a flow control has a reserved status"),
            (3, _, _) => Err("a flow control has fewer than 3 bytes"),
            _ => Err("a frame is of no kind that ISO-TP has"),
        }
    }

    /// The frame, and how many of the message's bytes it has room for.
    pub fn write(self, to: Address, settings: &ChannelSettings) -> (Frame, usize) {
        match self {
            Self::Single(data) if data.len() <= single_capacity(8, to) => {
                frame(&[data.len() as u8], data, to, settings)
            }
            Self::Single(data) => frame(&[0, data.len() as u8], data, to, settings),
            Self::First(length, data) => match (length as u32).to_be_bytes() {
                [_, _, high, low] if length <= MAX_12_BIT_LENGTH => {
                    frame(&[0x10 | high, low], data, to, settings)
                }
                [a, b, c, d] => frame(&[0x10, 0, a, b, c, d], data, to, settings),
            },
            Self::Consecutive(number, data) => frame(&[0x20 | number], data, to, settings),
            Self::FlowControl(flow, block_size, separation) => frame(
                &[0x30 | flow as u8, block_size, separation],
                &[],
                to,
                settings,
            ),
        }
    }
}

fn frame(header: &[u8], data: &[u8], to: Address, settings: &ChannelSettings) -> (Frame, usize) {
    let mut bytes = [settings.padding.unwrap_or(DEFAULT_PADDING); 64];
    let before = usize::from(to.byte.is_some()) + header.len();
    let taken = data.len().min(settings.frame_length.clamp(8, 64) - before);
    let content = to.byte.iter().chain(header).chain(&data[..taken]);
    for (place, byte) in bytes.iter_mut().zip(content) {
        *place = *byte;
    }
    let length = (before + taken).max(settings.padding.map_or(0, |_| 8));
    let mut frame =
        Frame::zeroed(to.id, settings.format, length).unwrap_or(Frame::eight_zeros(to.id));
    let length = frame.length();
    frame.payload_mut()[..length].copy_from_slice(&bytes[..length]);
    (frame, taken)
}
