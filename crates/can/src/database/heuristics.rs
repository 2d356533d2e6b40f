//! Which signals look like a counter or a checksum, and which messages like diagnostics.
//! A DBC file seldom says so.

use super::{Message, Signal};
use crate::codec::ValueType;

/// Substrings that are conclusive anywhere in a name, and weaker hints that must be whole words.
struct NameHints {
    substrings: &'static [&'static str],
    words: &'static [&'static str],
    bits: std::ops::RangeInclusive<u32>,
}

const COUNTER: NameHints = NameHints {
    substrings: &[
        "rollingc",
        "rollcnt",
        "rollcount",
        "alive",
        "alvcnt",
        "msgcnt",
        "msgcount",
        "messagecount",
        "sequencecount",
        "livecount",
    ],
    words: &[
        "counter", "xcounter", "cnt", "cntr", "ctr", "bz", "arc", "sqc", "zaehler",
    ],
    bits: 2..=8,
};
const CHECKSUM: NameHints = NameHints {
    substrings: &["checksum", "chksum", "chksm", "cksum", "pruefsum"],
    words: &["crc", "chk", "cks", "chks", "cs", "csum", "sum"],
    bits: 3..=32,
};

/// A name's words in lower case, split at digits, underscores and camel-case boundaries.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (previous, c) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        spaced.extend((previous.is_lowercase() && c.is_uppercase()).then_some(' '));
        spaced.push(if c.is_alphabetic() {
            c.to_ascii_lowercase()
        } else {
            ' '
        });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

impl NameHints {
    /// The signal with the strongest hint. Among equals, the one with the shortest name.
    fn best<'a>(&self, message: &'a Message) -> Option<&'a Signal> {
        let rank = |signal: &'a Signal| {
            let (codec, words) = (&signal.codec, words(&signal.name));
            let is_plain = codec.kind == ValueType::Unsigned
                && codec.factor == 1.0
                && codec.offset == 0.0
                && self.bits.contains(&codec.field.bits());
            let is_always_there = signal.mux_condition.is_none()
                && !signal.is_multiplexer
                && codec.field.bytes_needed() <= message.length;
            let is_certain = self
                .substrings
                .iter()
                .any(|hint| words.concat().contains(hint));
            let is_likely = words
                .last()
                .into_iter()
                .chain(words.first())
                .any(|word| self.words.contains(&word.as_str()));
            (is_plain && is_always_there && (is_certain || is_likely)).then_some((
                !is_certain && words.len() > 1,
                words.len(),
                signal,
            ))
        };
        let ranked = message.signals.iter().filter_map(rank);
        ranked
            .min_by_key(|&(is_doubtful, length, _)| (is_doubtful, length))
            .map(|(.., signal)| signal)
    }
}

impl Message {
    /// Whether it belongs to diagnostics, calibration or a transport protocol, where a frame of
    /// start values would be an unintended request.
    pub fn is_diagnostic(&self) -> bool {
        /// J1939's DM16, DM15, DM14, DM13 and DM7, acknowledgement, request, transport, and address claim.
        const DIAGNOSTIC_PGNS: [u32; 10] = [
            0xD700, 0xD800, 0xD900, 0xDF00, 0xE300, 0xE800, 0xEA00, 0xEB00, 0xEC00, 0xEE00,
        ];
        let (number, extended) = (self.id.number(), self.id.is_extended());
        let is_reserved = match extended {
            false => matches!(number, 0x7DF..=0x7EF),
            // ISO 15765's fixed and mixed addressing.
            true => {
                (self.j1939 || number >> 24 == 0x18)
                    && matches!(self.id.pgn(), 0xCD00 | 0xCE00 | 0xDA00 | 0xDB00)
                    || self.j1939 && DIAGNOSTIC_PGNS.contains(&self.id.pgn())
            }
        };
        let words = words(&self.name);
        let has = |parts: &[&str]| words.iter().any(|word| parts.contains(&word.as_str()));
        let is_exchange = has(&[
            "req", "request", "rq", "res", "resp", "response", "rsp", "rep",
        ]);
        let is_named_so = has(&["uds", "kwp", "isotp", "xcp", "ccp"]) && !has(&["nm"])
            || is_exchange
                && has(&[
                    "diag",
                    "diagnostic",
                    "diagnostics",
                    "tester",
                    "obd",
                    "obdc",
                    "iso",
                ]);
        // Car makers keep the top 11-bit identifiers for diagnostics.
        let is_likely = self.period_ms().is_none() && (is_named_so || !extended && number >= 0x700);
        self.is_marked_diagnostic || is_reserved || is_likely
    }

    /// The signal that by its name and shape is most likely a rolling counter.
    pub fn likely_counter(&self) -> Option<&Signal> {
        let is_free = |counter: &&Signal| {
            self.likely_checksum()
                .is_none_or(|checksum| !checksum.codec.field.overlaps(&counter.codec.field))
        };
        COUNTER.best(self).filter(is_free)
    }

    /// The signal that by its name and shape is most likely a checksum.
    pub fn likely_checksum(&self) -> Option<&Signal> {
        CHECKSUM.best(self)
    }
}
