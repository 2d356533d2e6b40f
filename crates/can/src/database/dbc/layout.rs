//! From the numbers of an `SG_` statement to a codec, or to the reason that there is none.

use crate::codec::{ByteOrder, Codec, Field, ValueType};

pub(super) fn codec_of(
    [start, bits, order]: [u32; 3],
    kind: ValueType,
    factor: f64,
    offset: f64,
) -> Result<Codec, String> {
    // SavvyCAN writes its floats and its text as further byte orders.
    let (order, kind) = match order {
        0 => (ByteOrder::Big, kind),
        1 => (ByteOrder::Little, kind),
        2 | 3 => (ByteOrder::Big, float_of(bits)?),
        4 => return Err("it is text".into()),
        5 | 6 => (ByteOrder::Little, float_of(bits)?),
        _ => return Err(format!("the byte order {order} is unknown")),
    };
    if !(1..=64).contains(&bits) {
        return Err(format!("it has {bits} bits, and a number has 1 to 64"));
    } else if !factor.is_finite() || !offset.is_finite() {
        return Err("its factor or its offset is too large for a number".into());
    }
    let field = Field::new(start, bits, order).ok_or("it is not within the first 64 bytes")?;
    Ok(Codec {
        field,
        kind,
        factor,
        offset,
    })
}

pub(super) fn float_of(bits: u32) -> Result<ValueType, String> {
    match bits {
        32 => Ok(ValueType::Float),
        64 => Ok(ValueType::Double),
        _ => Err(format!("it has {bits} bits, and a float has 32 or 64")),
    }
}

/// What a signal has in place of a codec until it is left out.
pub(super) fn placeholder() -> Codec {
    Codec {
        field: Field::new(0, 1, ByteOrder::Little).expect("the first bit is in a frame"),
        kind: ValueType::Unsigned,
        factor: 1.0,
        offset: 0.0,
    }
}
