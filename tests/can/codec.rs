use hardloop_can::codec::{ByteOrder, Codec, Field, Value, ValueType};
use proptest::{prelude::*, test_runner::RngSeed};

/// The payload bit of each of a field's bits, least significant first, walked one at a time.
fn walk(field: &Field) -> Vec<usize> {
    let (start, count) = (field.start() as usize, field.bits() as usize);
    if field.order() == ByteOrder::Little {
        return (start..start + count).collect();
    }
    let next = |&bit: &usize| Some(if bit % 8 == 0 { bit + 15 } else { bit - 1 });
    let mut bits: Vec<_> = std::iter::successors(Some(start), next)
        .take(count)
        .collect();
    bits.reverse();
    bits
}

fn every_field() -> impl Iterator<Item = Field> {
    let places = (0..512).flat_map(|start| (1..=64).map(move |bits| (start, bits)));
    places
        .flat_map(|(start, bits)| {
            [ByteOrder::Little, ByteOrder::Big].map(|order| Field::new(start, bits, order))
        })
        .flatten()
}

#[test]
fn every_possible_field_agrees_with_a_walk_over_its_bits() {
    let pattern: [u8; 64] = std::array::from_fn(|index| (index as u8).wrapping_mul(167) ^ 0x5A);
    let mut count = 0;
    for field in every_field() {
        let bits = walk(&field);
        let expected = bits.iter().rev().fold(0, |raw, bit| {
            raw << 1 | u64::from(pattern[bit / 8] >> (bit % 8) & 1)
        });
        assert_eq!(field.get(&pattern), expected, "{field:?}");
        assert_eq!(field.bytes_needed(), bits.iter().max().unwrap() / 8 + 1);

        let (mut written, mut flipped) = (pattern, pattern);
        field.put(&mut written, !expected);
        bits.iter()
            .for_each(|bit| flipped[bit / 8] ^= 1 << (bit % 8));
        assert_eq!(written, flipped, "{field:?}");
        count += 1;
    }
    assert_eq!(count, 2 * (1..=64).map(|bits| 513 - bits).sum::<usize>());
}

fn codec(bits: u32, kind: ValueType, factor: f64, offset: f64) -> Codec {
    Codec {
        field: Field::new(0, bits, ByteOrder::Little).unwrap(),
        kind,
        factor,
        offset,
    }
}

#[test]
fn rounding_goes_to_the_nearest_and_ties_to_even() {
    let tenths = codec(8, ValueType::Unsigned, 0.1, 0.0);
    assert_eq!(
        [0.3, 0.25, 0.05, -0.04].map(|value| tenths.raw(value).raw),
        [3, 2, 0, 0]
    );
    assert!(!tenths.raw(-0.04).saturated);
}

#[test]
fn values_out_of_range_saturate() {
    for (codec, value, expected) in [
        (codec(8, ValueType::Unsigned, 1.0, 0.0), 256.0, 255),
        (codec(8, ValueType::Unsigned, 1.0, 0.0), -1.0, 0),
        (codec(8, ValueType::Signed, 1.0, 0.0), -129.0, 0x80),
        (codec(8, ValueType::Signed, -1.0, 0.0), -128.0, 0x7F),
        (
            codec(64, ValueType::Unsigned, 1.0, 0.0),
            2_f64.powi(64),
            u64::MAX,
        ),
        (codec(64, ValueType::Unsigned, 1.0, 0.0), -1.0, 0),
        (
            codec(64, ValueType::Signed, 1.0, 0.0),
            2_f64.powi(63),
            i64::MAX as u64,
        ),
        (
            codec(32, ValueType::Float, 1.0, 0.0),
            1e39,
            f32::MAX.to_bits().into(),
        ),
        (
            codec(64, ValueType::Double, 1e-300, 0.0),
            1e300,
            f64::MAX.to_bits(),
        ),
        (codec(32, ValueType::Float, 1.0, 0.0), f64::NAN, 0),
    ] {
        let encoded = codec.raw(value);
        assert_eq!(
            (encoded.raw, encoded.saturated),
            (expected, true),
            "{value} in {codec:?}"
        );
    }
}

fn integer_kind() -> impl Strategy<Value = ValueType> {
    prop_oneof![Just(ValueType::Unsigned), Just(ValueType::Signed)]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), cases: 4000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_value_comes_back_as_the_nearest_that_fits(
        bits in 1_u32..=32, kind in integer_kind(), factor in 1e-3..1e2_f64, negative: bool, offset in -1e3..1e3, share in -0.5..1.5,
    ) {
        let codec = codec(bits, kind, if negative { -factor } else { factor }, offset);
        let (least, most) = codec.range();
        let value: f64 = least + share * (most - least);
        let mut payload = [0; 64];
        let saturated = codec.encode(&mut payload, value);
        prop_assert!((codec.decode(&payload) - value.clamp(least, most)).abs() <= 0.5001 * factor);
        prop_assert_eq!(saturated, (value - value.clamp(least, most)).abs() > 0.5 * factor);
    }

    #[test]
    fn integers_of_any_width_come_back_exactly(bits in 1_u32..=64, kind in integer_kind(), raw: u64, factor in 1..1000_i32, offset in -1000..1000_i32) {
        let codec = codec(bits, kind, factor.into(), offset.into());
        let raw = raw & codec.field.max_raw();
        let value = codec.exact_physical(raw);
        prop_assert!(matches!(value, Value::Integer(_)));
        prop_assert_eq!(codec.exact_raw(value).raw, raw);
    }

    #[test]
    fn no_number_encodes_to_one_that_is_not_finite(bits: u64, double: bool) {
        let codec = if double { codec(64, ValueType::Double, 0.5, 0.0) } else { codec(32, ValueType::Float, 0.5, 0.0) };
        prop_assert!(codec.physical(codec.raw(f64::from_bits(bits)).raw).is_finite());
    }
}
