//! Identifiers and frames, classic and FD.

use std::fmt;

use hardloop_core::signal::StateVisitor;

/// The data bytes of a frame. Those past the frame's length are zero.
pub type Payload = [u8; 64];

/// The payload length that each data length code stands for in an FD frame.
const FD_LENGTHS: [u8; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 20, 24, 32, 48, 64];

/// An 11-bit or 29-bit identifier. The two kinds differ even where their numbers agree.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(u32);

impl Id {
    /// Marks a 29-bit identifier, in DBC files and in SocketCAN alike.
    pub const EXTENDED_FLAG: u32 = 1 << 31;
    /// The largest 11-bit identifier.
    pub const MAX_STANDARD: u32 = 0x7FF;
    /// The largest 29-bit identifier.
    pub const MAX_EXTENDED: u32 = 0x1FFF_FFFF;

    /// The identifier `number`, or `None` if it is too large for its kind.
    pub const fn new(number: u32, extended: bool) -> Option<Self> {
        match extended {
            true if number <= Self::MAX_EXTENDED => Some(Self(number | Self::EXTENDED_FLAG)),
            false if number <= Self::MAX_STANDARD => Some(Self(number)),
            _ => None,
        }
    }

    /// The identifier in the low 11 or 29 bits of `bits`.
    pub const fn truncating(bits: u32, extended: bool) -> Self {
        if extended {
            Self(bits & Self::MAX_EXTENDED | Self::EXTENDED_FLAG)
        } else {
            Self(bits & Self::MAX_STANDARD)
        }
    }

    pub(super) fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        let mut word = u64::from(self.0);
        state.word(&mut word);
        *self = Self::truncating(word as u32, word as u32 & Self::EXTENDED_FLAG != 0);
    }

    /// The number alone.
    pub const fn number(self) -> u32 {
        self.0 & Self::MAX_EXTENDED
    }

    /// Whether this is a 29-bit identifier.
    pub const fn is_extended(self) -> bool {
        self.0 & Self::EXTENDED_FLAG != 0
    }

    /// The number, with [`Id::EXTENDED_FLAG`] set for a 29-bit identifier.
    pub const fn flagged(self) -> u32 {
        self.0
    }
}

/// Three hexadecimal digits for an 11-bit identifier and eight for a 29-bit one, as candump has it.
impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = if self.is_extended() { 8 } else { 3 };
        write!(f, "{:0width$X}", self.number())
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Id({self})")
    }
}

/// The identifiers that agree with `id` in the bits of `mask`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Filter {
    /// The identifier to compare with.
    pub id: Id,
    /// The bits of [`Id::flagged`] that must agree.
    pub mask: u32,
}

impl Filter {
    /// The filter that passes `id` alone.
    pub const fn exact(id: Id) -> Self {
        Self {
            id,
            mask: Id::EXTENDED_FLAG | Id::MAX_EXTENDED,
        }
    }

    /// Whether the filter passes `id`.
    pub const fn passes(self, id: Id) -> bool {
        (self.id.0 ^ id.0) & self.mask == 0
    }
}

/// How a frame is put on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A data frame of up to 8 bytes.
    Classic,
    /// A request for a data frame. It has a length and no data.
    Remote,
    /// A CAN FD frame of up to 64 bytes, all at the nominal bit rate.
    Fd,
    /// A CAN FD frame whose data go at the faster data bit rate.
    FdSwitched,
}

impl Format {
    /// Whether this is either kind of FD frame.
    pub const fn is_fd(self) -> bool {
        matches!(self, Self::Fd | Self::FdSwitched)
    }
}

/// A CAN frame, whose length is always one that its format can carry.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C, align(8))]
pub struct Frame {
    payload: Payload,
    id: Id,
    length: u8,
    format: Format,
}

impl Frame {
    /// A placeholder for an empty slot.
    pub(super) const BLANK: Self = Self::eight_zeros(Id::truncating(0, false));

    /// A frame of `length` zero bytes, rounded up to the next length that FD has a code for.
    /// `None` if the format cannot carry that many.
    pub fn zeroed(id: Id, format: Format, length: usize) -> Option<Self> {
        let lengths = if format.is_fd() {
            &FD_LENGTHS[..]
        } else {
            &FD_LENGTHS[..=8]
        };
        let length = *lengths.iter().find(|&&fits| usize::from(fits) >= length)?;
        Some(Self {
            payload: [0; 64],
            id,
            length,
            format,
        })
    }

    /// A frame holding `data`, padded as by [`Frame::zeroed`].
    pub fn new(id: Id, format: Format, data: &[u8]) -> Option<Self> {
        let mut frame = Self::zeroed(id, format, data.len())?;
        if format != Format::Remote {
            frame.payload[..data.len()].copy_from_slice(data);
        }
        Some(frame)
    }

    pub(super) const fn eight_zeros(id: Id) -> Self {
        Self {
            payload: [0; 64],
            id,
            length: 8,
            format: Format::Classic,
        }
    }

    pub(super) fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        const FORMATS: [Format; 4] = [
            Format::Classic,
            Format::Remote,
            Format::Fd,
            Format::FdSwitched,
        ];
        let mut shape = [self.length, self.format as u8];
        self.id.visit_state(state);
        state.bytes(&mut shape);
        state.bytes(&mut self.payload);
        (self.length, self.format) = (shape[0].min(64), FORMATS[usize::from(shape[1] & 3)]);
    }

    /// The number of bytes that a data length code stands for.
    pub fn length_of_code(code: u8, format: Format) -> usize {
        let length = FD_LENGTHS[usize::from(code & 15)];
        usize::from(if format.is_fd() {
            length
        } else {
            length.min(8)
        })
    }

    /// The identifier.
    pub const fn id(&self) -> Id {
        self.id
    }

    /// The format.
    pub const fn format(&self) -> Format {
        self.format
    }

    /// The number of bytes carried, or for a remote frame asked for.
    pub const fn length(&self) -> usize {
        self.length as usize
    }

    /// The data length code.
    pub fn length_code(&self) -> u8 {
        FD_LENGTHS.partition_point(|&length| length < self.length) as u8
    }

    /// The bytes carried. A remote frame has none.
    pub fn data(&self) -> &[u8] {
        let length = if self.format == Format::Remote {
            0
        } else {
            self.length()
        };
        &self.payload[..length]
    }

    /// The bytes carried, followed by zeros.
    pub const fn payload(&self) -> &Payload {
        &self.payload
    }

    /// For encoding signals in place. The caller leaves the bytes past the length at zero.
    pub const fn payload_mut(&mut self) -> &mut Payload {
        &mut self.payload
    }
}

/// The notation of `cansend` and candump logs: `123#AABB`, `123#R2`, `123##1AABB`.
impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#", self.id)?;
        match self.format {
            Format::Classic => {}
            Format::Remote if self.length == 0 => f.write_str("R")?,
            Format::Remote => write!(f, "R{}", self.length)?,
            Format::Fd => f.write_str("#0")?,
            Format::FdSwitched => f.write_str("#1")?,
        }
        self.data()
            .iter()
            .try_for_each(|byte| write!(f, "{byte:02X}"))
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Frame({self})")
    }
}

/// The number that one to eight hexadecimal digits spell.
pub(super) fn hex_number(digits: &[u8]) -> Option<u32> {
    if digits.is_empty() || digits.len() > 8 {
        return None;
    }
    digits.iter().try_fold(0, |sum, &digit| {
        Some(sum << 4 | char::from(digit).to_digit(16)?)
    })
}

/// The frame whose data are spelt by pairs of hexadecimal digits.
pub(super) fn frame_from_hex(id: Id, format: Format, digits: &[u8]) -> Option<Frame> {
    let (pairs, []) = digits.as_chunks::<2>() else {
        return None;
    };
    let mut frame = Frame::zeroed(id, format, pairs.len())?;
    for (byte, pair) in frame.payload.iter_mut().zip(pairs) {
        *byte = hex_number(pair)? as u8;
    }
    Some(frame)
}
