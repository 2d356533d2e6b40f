//! Signals to bits and back. Nothing here allocates or panics.

use std::fmt;

use crate::frame::Payload;

/// The order of a signal's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    /// Intel, `@1` in a DBC file. The start bit is the least significant one.
    Little,
    /// Motorola, `@0` in a DBC file. The start bit is the most significant one.
    Big,
}

/// Where a signal's bits lie in a payload.
///
/// The payload is read as eight 64-bit words in the signal's byte order, so a field is a shift
/// and a mask on one word, or on two where it straddles a boundary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    mask: u64,
    start: u16,
    bits: u8,
    order: ByteOrder,
    shift: u8,
    /// The word with the least significant bit.
    low: u8,
    /// The word with the most significant bit.
    high: u8,
    bytes_needed: u8,
}

impl Field {
    /// The field of 1 to 64 `bits` at a DBC start bit, or `None` if it does not fit 64 bytes.
    pub fn new(start: u32, bits: u32, order: ByteOrder) -> Option<Self> {
        if !(1..=64).contains(&bits) || start >= 512 {
            return None;
        }
        // Counted in the order of transmission within a Motorola signal, bits are consecutive.
        let first = if order == ByteOrder::Big {
            start ^ 7
        } else {
            start
        };
        let last = first + bits - 1;
        let (low, high, shift) = match order {
            ByteOrder::Little => (first / 64, last / 64, first % 64),
            ByteOrder::Big => (last / 64, first / 64, 63 - last % 64),
        };
        (last < 512).then_some(Self {
            mask: u64::MAX >> (64 - bits),
            start: start as u16,
            bits: bits as u8,
            order,
            shift: shift as u8,
            low: low as u8,
            high: high as u8,
            bytes_needed: (last / 8 + 1) as u8,
        })
    }

    /// The start bit, as a DBC file has it.
    pub const fn start(&self) -> u32 {
        self.start as u32
    }

    /// The number of bits.
    pub const fn bits(&self) -> u32 {
        self.bits as u32
    }

    /// The byte order.
    pub const fn order(&self) -> ByteOrder {
        self.order
    }

    /// The largest raw value: all the field's bits set.
    pub const fn max_raw(&self) -> u64 {
        self.mask
    }

    /// The length of the shortest frame that holds the field.
    pub const fn bytes_needed(&self) -> usize {
        self.bytes_needed as usize
    }

    /// A payload with exactly the field's bits set.
    pub fn bit_mask(&self) -> Payload {
        let mut payload = [0; 64];
        self.put(&mut payload, u64::MAX);
        payload
    }

    /// Whether the two fields share a bit.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.get(&other.bit_mask()) != 0
    }

    /// The field's bits.
    #[inline]
    pub fn get(&self, payload: &Payload) -> u64 {
        let mut raw = self.load(payload, self.low) >> self.shift;
        if self.high != self.low {
            raw |= self.load(payload, self.high) << (64 - self.shift);
        }
        raw & self.mask
    }

    /// Replaces the field's bits with the low bits of `raw`.
    #[inline]
    pub fn put(&self, payload: &mut Payload, raw: u64) {
        let raw = raw & self.mask;
        self.merge(
            payload,
            self.low,
            self.mask << self.shift,
            raw << self.shift,
        );
        if self.high != self.low {
            let done = 64 - self.shift;
            self.merge(payload, self.high, self.mask >> done, raw >> done);
        }
    }

    #[inline]
    fn load(&self, payload: &Payload, word: u8) -> u64 {
        let bytes = payload.as_chunks().0[usize::from(word & 7)];
        match self.order {
            ByteOrder::Little => u64::from_le_bytes(bytes),
            ByteOrder::Big => u64::from_be_bytes(bytes),
        }
    }

    #[inline]
    fn merge(&self, payload: &mut Payload, word: u8, mask: u64, bits: u64) {
        let merged = self.load(payload, word) & !mask | bits;
        payload.as_chunks_mut().0[usize::from(word & 7)] = match self.order {
            ByteOrder::Little => merged.to_le_bytes(),
            ByteOrder::Big => merged.to_be_bytes(),
        };
    }
}

/// What a signal's bits stand for, before scaling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    /// An unsigned integer.
    Unsigned,
    /// A two's complement integer.
    Signed,
    /// An IEEE 754 number of 32 bits.
    Float,
    /// An IEEE 754 number of 64 bits.
    Double,
}

/// A physical value that keeps every digit of a 64-bit integer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// The value of an integer signal whose factor and offset are whole numbers.
    Integer(i128),
    /// Any other value.
    Real(f64),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => value.fmt(f),
            Self::Real(value) => value.fmt(f),
        }
    }
}

/// The result of encoding a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoded {
    /// The bits, for [`Field::put`].
    pub raw: u64,
    /// Whether the value did not fit, so that `raw` is the nearest that does.
    pub saturated: bool,
}

/// A signal's place and scaling: physical = raw × factor + offset.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Codec {
    /// Where the bits lie.
    pub field: Field,
    /// What they stand for.
    pub kind: ValueType,
    /// The physical value of one raw count.
    pub factor: f64,
    /// The physical value of raw zero.
    pub offset: f64,
}

impl Codec {
    /// The physical value in a payload.
    #[inline]
    pub fn decode(&self, payload: &Payload) -> f64 {
        self.physical(self.field.get(payload))
    }

    /// Puts a physical value in a payload, and returns whether it saturated.
    #[inline]
    pub fn encode(&self, payload: &mut Payload, value: f64) -> bool {
        let encoded = self.raw(value);
        self.field.put(payload, encoded.raw);
        encoded.saturated
    }

    /// The physical value of a field's bits.
    #[inline]
    pub fn physical(&self, raw: u64) -> f64 {
        let unscaled = match self.kind {
            ValueType::Unsigned => raw as f64,
            ValueType::Signed => self.sign_extended(raw) as f64,
            ValueType::Float => f64::from(f32::from_bits(raw as u32)),
            ValueType::Double => f64::from_bits(raw),
        };
        unscaled * self.factor + self.offset
    }

    /// The bits nearest to a physical value, ties to even. A value out of range saturates.
    /// NaN has no nearest: it gives raw zero and counts as saturated.
    #[inline]
    pub fn raw(&self, value: f64) -> Encoded {
        self.raw_of_unscaled((value - self.offset) / self.factor)
    }

    /// The bits nearest to a number that is already in raw counts.
    #[inline]
    pub fn raw_of_unscaled(&self, unscaled: f64) -> Encoded {
        /// Adding this leaves no fraction bits, which rounds ties to even without a library call.
        const ROUNDING_BIAS: f64 = (3u64 << 51) as f64;
        const ROUNDING_RANGE: f64 = (1u64 << 51) as f64;

        let limited = |limit: f64| (unscaled.clamp(-limit, limit), unscaled.abs() > limit);
        let (raw, saturated) = match self.kind {
            ValueType::Unsigned | ValueType::Signed if unscaled.abs() < ROUNDING_RANGE => {
                let count =
                    (unscaled + ROUNDING_BIAS).to_bits() as i64 - ROUNDING_BIAS.to_bits() as i64;
                let raw = count as u64 & self.field.mask;
                if self.integer(raw) == i128::from(count) {
                    return Encoded {
                        raw,
                        saturated: false,
                    };
                }
                return self.raw_of_count(count.into());
            }
            _ if unscaled.is_nan() => (0, true),
            ValueType::Unsigned | ValueType::Signed => {
                return self.raw_of_count(unscaled.round_ties_even() as i128);
            }
            ValueType::Float => {
                let (value, saturated) = limited(f32::MAX.into());
                ((value as f32).to_bits().into(), saturated)
            }
            ValueType::Double => {
                let (value, saturated) = limited(f64::MAX);
                (value.to_bits(), saturated)
            }
        };
        Encoded { raw, saturated }
    }

    /// As [`Codec::physical`], without passing an integer through `f64`.
    pub fn exact_physical(&self, raw: u64) -> Value {
        match self.integer_scaling() {
            Some((factor, offset)) => Value::Integer(self.integer(raw) * factor + offset),
            None => Value::Real(self.physical(raw)),
        }
    }

    /// As [`Codec::raw`], without passing an integer through `f64`.
    pub fn exact_raw(&self, value: Value) -> Encoded {
        match (value, self.integer_scaling()) {
            (Value::Integer(value), Some((factor, offset))) => {
                let scaled = value.saturating_sub(offset).max(-i128::MAX);
                match scaled.checked_rem(factor) {
                    Some(0) => self.raw_of_count(scaled / factor),
                    _ => self.raw(value as f64),
                }
            }
            (Value::Integer(value), None) => self.raw(value as f64),
            (Value::Real(value), _) => self.raw(value),
        }
    }

    /// The bits nearest to a whole number of raw counts, as value tables and start values give them.
    pub fn raw_of_count(&self, count: i128) -> Encoded {
        let mask = i128::from(self.field.mask);
        let clamped = match self.kind {
            ValueType::Unsigned => count.clamp(0, mask),
            ValueType::Signed => count.clamp(-(mask >> 1) - 1, mask >> 1),
            ValueType::Float | ValueType::Double => return self.raw_of_unscaled(count as f64),
        };
        Encoded {
            raw: clamped as u64 & self.field.mask,
            saturated: clamped != count,
        }
    }

    /// The minimum and the maximum physical value that the bits can hold.
    pub fn range(&self) -> (f64, f64) {
        let [a, b] = [f64::NEG_INFINITY, f64::INFINITY]
            .map(|end| self.physical(self.raw_of_unscaled(end).raw));
        (a.min(b), a.max(b))
    }

    #[inline]
    fn sign_extended(&self, raw: u64) -> i64 {
        let unused = 64 - self.field.bits();
        (raw << unused) as i64 >> unused
    }

    #[inline]
    fn integer(&self, raw: u64) -> i128 {
        match self.kind {
            ValueType::Signed => self.sign_extended(raw).into(),
            _ => raw.into(),
        }
    }

    /// The factor and offset, if all values of the signal are integers that `i128` holds.
    fn integer_scaling(&self) -> Option<(i128, i128)> {
        let whole = |x: f64| (x as i64 as f64 == x && x.abs() < 4e18).then_some(x as i64 as i128);
        match self.kind {
            ValueType::Unsigned | ValueType::Signed => whole(self.factor).zip(whole(self.offset)),
            ValueType::Float | ValueType::Double => None,
        }
    }
}
