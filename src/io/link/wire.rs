//! The messages of a link, as bytes.

use super::handshake::Handshake;

const MAGIC: &[u8; 4] = b"HLNK";
/// The version of the format. Only the magic and this number keep their places in every version.
pub(crate) const VERSION: u16 = 1;
/// The largest message. A hello with the most signals and the longest names fits.
pub(crate) const MAX_MESSAGE_BYTES: usize = 1 << 20;

const HELLO: u16 = 1;
const SAMPLE: u16 = 2;
const STATUS: u16 = 3;

/// One message of a link.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Message {
    /// The random number that names the sender's run. It is never 0.
    pub(super) from: u64,
    /// That of the run which the sender takes for its peer, or 0.
    pub(super) to: u64,
    /// The sender's monotonic clock, in nanoseconds.
    pub(super) clock: u64,
    pub(super) body: MessageBody,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum MessageBody {
    Hello(Handshake),
    Sample(Sample),
    PeerStatus(PeerStatus),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Sample {
    pub(super) number: u64,
    /// The number of the next sample that the sender expects.
    pub(super) next_expected: u64,
    /// The earliest that it can have been made, on the clock of the receiver.
    pub(super) produced_at: u64,
    pub(super) values: Vec<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct PeerStatus {
    /// How many samples the sender has made.
    pub(super) produced: u64,
    pub(super) next_expected: u64,
    pub(super) has_failed: bool,
    pub(super) has_ended: bool,
    /// The sender knows of the receiver's end, and needs nothing more of it.
    pub(super) acknowledges_end: bool,
}

/// Why some bytes are no message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ParseError {
    /// They are of this other version.
    Version(u16),
    /// They break the format or its limits, or hold a value that is not finite.
    Malformed,
}

impl Message {
    /// Reads a whole message.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, ParseError> {
        let mut rest = bytes.strip_prefix(MAGIC).ok_or(ParseError::Malformed)?;
        match take(&mut rest).map(u16::from_le_bytes) {
            Some(VERSION) if bytes.len() <= MAX_MESSAGE_BYTES => {
                Self::read(rest).ok_or(ParseError::Malformed)
            }
            Some(VERSION) | None => Err(ParseError::Malformed),
            Some(other) => Err(ParseError::Version(other)),
        }
    }

    fn read(mut rest: &[u8]) -> Option<Self> {
        let kind = u16::from_le_bytes(take(&mut rest)?);
        let [from, to, clock] = words(&mut rest)?;
        let body = match kind {
            HELLO => MessageBody::Hello(
                serde_json::from_slice(rest)
                    .ok()
                    .filter(Handshake::is_valid)?,
            ),
            SAMPLE => {
                let [number, next_expected, produced_at] = words(&mut rest)?;
                let (values, []) = rest.as_chunks() else {
                    return None;
                };
                let values: Vec<f64> = values.iter().copied().map(f64::from_le_bytes).collect();
                values.iter().all(|value| value.is_finite()).then_some(())?;
                MessageBody::Sample(Sample {
                    number,
                    next_expected,
                    produced_at,
                    values,
                })
            }
            STATUS => {
                let [produced, next_expected, flags] = words(&mut rest)?;
                (rest.is_empty() && flags < 8).then_some(())?;
                MessageBody::PeerStatus(PeerStatus {
                    produced,
                    next_expected,
                    has_failed: flags & 1 != 0,
                    has_ended: flags & 2 != 0,
                    acknowledges_end: flags & 4 != 0,
                })
            }
            _ => return None,
        };
        (from != 0).then_some(Self {
            from,
            to,
            clock,
            body,
        })
    }

    /// Its bytes.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let begin = |kind: u16, words: &[u64]| {
            let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes(), &kind.to_le_bytes()].concat();
            let header = [self.from, self.to, self.clock];
            bytes.extend(header.iter().chain(words).flat_map(|it| it.to_le_bytes()));
            bytes
        };
        match &self.body {
            MessageBody::Hello(handshake) => {
                let mut bytes = begin(HELLO, &[]);
                // Serialising these types into a vector cannot fail.
                _ = serde_json::to_writer(&mut bytes, handshake);
                bytes
            }
            MessageBody::Sample(sample) => {
                let mut bytes = begin(
                    SAMPLE,
                    &[sample.number, sample.next_expected, sample.produced_at],
                );
                bytes.extend(sample.values.iter().flat_map(|value| value.to_le_bytes()));
                bytes
            }
            MessageBody::PeerStatus(status) => {
                let flags = u64::from(status.has_failed)
                    | u64::from(status.has_ended) << 1
                    | u64::from(status.acknowledges_end) << 2;
                begin(STATUS, &[status.produced, status.next_expected, flags])
            }
        }
    }
}

fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    let (first, others) = rest.split_first_chunk()?;
    *rest = others;
    Some(*first)
}

fn words(rest: &mut &[u8]) -> Option<[u64; 3]> {
    Some([take(rest)?, take(rest)?, take(rest)?].map(u64::from_le_bytes))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn sample(values: Vec<f64>) -> Message {
        Message {
            from: 1,
            to: 2,
            clock: 3,
            body: MessageBody::Sample(Sample {
                number: 4,
                next_expected: 5,
                produced_at: 6,
                values,
            }),
        }
    }

    #[test]
    fn a_sample_has_the_documented_bytes() {
        let mut expected = b"HLNK\x01\x00\x02\x00".to_vec();
        expected.extend((1..=6).flat_map(|word| [word, 0, 0, 0, 0, 0, 0, 0]));
        expected.extend([0, 0, 0, 0, 0, 0, 0xf8, 0x3f]);
        assert_eq!(sample(vec![1.5]).to_bytes(), expected);
        assert_eq!(Message::parse(&expected), Ok(sample(vec![1.5])));
    }

    #[test]
    fn what_is_cut_off_too_long_or_not_finite_is_refused() {
        let bytes = sample(vec![1.5]).to_bytes();
        for length in (0..bytes.len()).filter(|&length| length != bytes.len() - 8) {
            assert_eq!(Message::parse(&bytes[..length]), Err(ParseError::Malformed));
        }
        for values in [vec![f64::NAN], vec![f64::INFINITY], vec![0.0; 1 << 17]] {
            let bytes = sample(values).to_bytes();
            assert_eq!(Message::parse(&bytes), Err(ParseError::Malformed));
        }
        assert_eq!(Message::parse(b"HLNK\x02\x00"), Err(ParseError::Version(2)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn whatever_is_read_is_written_the_same(
            kind in 0..5_u8,
            words in proptest::collection::vec(prop_oneof![0..9_u64, any::<u64>()], 5..9),
        ) {
            let mut bytes = [&b"HLNK\x01\x00"[..], &[kind, 0]].concat();
            bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
            if let Ok(message) = Message::parse(&bytes) {
                prop_assert_eq!(message.to_bytes(), bytes);
            }
        }
    }
}
