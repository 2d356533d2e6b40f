//! The bytes on the socket, in version 1. See `docs/lockstep.md`.

use hardloop_can::{Format, Frame, Id, MAX_PROGRAM_FRAMES};

/// The version that this release speaks.
pub(crate) const VERSION: u32 = 1;
const MAGIC: &[u8; 8] = b"HARDLOOP";
/// The magic and the version, with which both sides begin in every version.
pub(super) const GREETING_BYTES: usize = 12;
/// The kind, the number of frames and the time.
pub(super) const HEADER_BYTES: usize = 16;
/// The size of a frame.
pub(crate) const FRAME_BYTES: usize = 80;
pub(super) const MAX_MESSAGE_BYTES: usize = HEADER_BYTES + MAX_PROGRAM_FRAMES * FRAME_BYTES;

pub(super) const TICK: u32 = 1;
const ANSWER: u32 = 2;
pub(super) const END: u32 = 3;

const EXTENDED: u8 = 1;
const REMOTE: u8 = 2;
const FD: u8 = 4;
const SWITCHED: u8 = 8;
const FORMATS: [(u8, Format); 4] = [
    (0, Format::Classic),
    (REMOTE, Format::Remote),
    (FD, Format::Fd),
    (FD | SWITCHED, Format::FdSwitched),
];

/// How a program broke the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProtocolError {
    /// Its first bytes were not the magic.
    NoGreeting,
    /// It speaks this version.
    Version(u32),
    /// It sent a message of this kind.
    Kind(u32),
    /// It announced this many frames.
    Count(u32),
    /// It answered the tick of this time.
    Time(u64),
    /// It sent bytes that nobody had asked for.
    ExtraBytes,
    /// It sent a frame on this bus, which it does not have.
    Bus(u8),
    /// It sent a frame with this identifier, these flags and this length.
    Frame(u32, u8, u8),
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    let field = bytes.get(at..).and_then(<[u8]>::first_chunk);
    field.copied().unwrap_or([0; N])
}

pub(super) fn read_greeting(bytes: &[u8]) -> Result<(), ProtocolError> {
    match u32::from_le_bytes(field(bytes, MAGIC.len())) {
        _ if !bytes.starts_with(MAGIC) => Err(ProtocolError::NoGreeting),
        VERSION => Ok(()),
        other => Err(ProtocolError::Version(other)),
    }
}

pub(super) fn write_welcome(buses: usize, period_ns: u64, bytes: &mut Vec<u8>) {
    bytes.extend(MAGIC);
    bytes.extend(VERSION.to_le_bytes());
    bytes.extend((buses as u32).to_le_bytes());
    bytes.extend(period_ns.to_le_bytes());
}

pub(super) fn header(kind: u32, frames: usize, time_ns: u64) -> [u8; HEADER_BYTES] {
    (u128::from(time_ns) << 64 | (frames as u128) << 32 | u128::from(kind)).to_le_bytes()
}

/// The length of the answer that begins with `header`, which is owed for the tick of `time_ns`.
pub(crate) fn answer_length(header: &[u8], time_ns: u64) -> Result<usize, ProtocolError> {
    let [kind, count] = [0, 4].map(|at| u32::from_le_bytes(field(header, at)));
    match u64::from_le_bytes(field(header, 8)) {
        _ if kind != ANSWER => Err(ProtocolError::Kind(kind)),
        _ if count as usize > MAX_PROGRAM_FRAMES => Err(ProtocolError::Count(count)),
        other if other != time_ns => Err(ProtocolError::Time(other)),
        _ => Ok(HEADER_BYTES + count as usize * FRAME_BYTES),
    }
}

/// A frame as it travels.
pub(crate) fn write_frame(frame: &Frame, bus: u8, time_ns: u64) -> [u8; FRAME_BYTES] {
    let format = FORMATS.iter().find(|(_, format)| *format == frame.format());
    let flags = format.map_or(0, |(flags, _)| *flags) | u8::from(frame.id().is_extended());
    let mut record = [0; FRAME_BYTES];
    record[..8].copy_from_slice(&time_ns.to_le_bytes());
    record[8..12].copy_from_slice(&frame.id().number().to_le_bytes());
    record[12..15].copy_from_slice(&[bus, flags, frame.length() as u8]);
    record[16..].copy_from_slice(frame.payload());
    record
}

/// The bus and the frame in a record. A length that FD has no code for is padded with zeros.
pub(crate) fn read_frame(record: &[u8; FRAME_BYTES]) -> Result<(u8, Frame), ProtocolError> {
    let number = u32::from_le_bytes(field(record, 8));
    let [bus, flags, length] = field(record, 12);
    let frame = || {
        let (_, format) = FORMATS
            .iter()
            .find(|(bits, _)| *bits == flags & !EXTENDED)?;
        let id = Id::new(number, flags & EXTENDED != 0)?;
        Frame::new(id, *format, record[16..].get(..length.into())?)
    };
    let frame = frame().ok_or(ProtocolError::Frame(number, flags, length))?;
    Ok((bus, frame))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4096, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_record_is_a_frame_exactly_if_can_allows_it(
            number in prop_oneof![0..0x1000_u32, any::<u32>()],
            flags in 0..32_u8,
            length in prop_oneof![0..10_u8, 0..80_u8],
        ) {
            let mut record = [0xA5; FRAME_BYTES];
            record[8..12].copy_from_slice(&number.to_le_bytes());
            (record[13], record[14]) = (flags, length);
            let id_fits = number < 1 << if flags & 1 == 1 { 29 } else { 11 };
            let length_fits = match flags >> 1 {
                0 | 1 => length <= 8,
                2 | 6 => length <= 64,
                _ => false,
            };
            let read = read_frame(&record);
            prop_assert_eq!(read.is_ok(), id_fits && length_fits);
            if let Ok((bus, frame)) = read {
                prop_assert!(frame.payload()[length.into()..].iter().all(|&byte| byte == 0));
                prop_assert_eq!(read_frame(&write_frame(&frame, bus, 7)), read);
            }
        }
    }
}
