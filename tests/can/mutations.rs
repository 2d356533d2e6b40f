//! Seeded mutations of valid files. `fuzz/run` searches far wider.

use hardloop_can::{Frame, log::LogReader};
use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};

use crate::support::{Bench, DBC, parse};

const PIECES: &[&str] = &[
    "",
    "\"",
    ";",
    "\n",
    " ",
    "é",
    "\\",
    "-",
    "0",
    "64",
    "511",
    "4294967295",
    "18446744073709551615",
    "1e308",
    "m1M",
    "#",
    "x",
    "SG_",
    "CM_ \"",
    "//",
];
const DETAILS: &str = include_str!("../../fuzz/seeds/dbc/attributes.dbc");
const LOGS: [&str; 2] = [
    include_str!("../../fuzz/seeds/log/candump.log"),
    include_str!("../../fuzz/seeds/log/vector.asc"),
];

/// One of `texts`, with up to three short stretches replaced.
fn damaged(texts: &'static [&'static str]) -> impl Strategy<Value = Vec<u8>> {
    let edits = prop::collection::vec((any::<Index>(), 0..4_usize, select(PIECES)), 1..4);
    (select(texts), edits).prop_map(|(text, edits)| {
        let mut bytes = text.as_bytes().to_vec();
        for (at, length, piece) in edits {
            let start = at.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + length), piece.bytes());
        }
        bytes
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), cases: 4000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_dbc_is_refused_with_a_place_or_can_be_played(bytes in damaged(&[DBC, DETAILS, include_str!("cases/extmux.dbc")])) {
        match parse(&bytes) {
            Err(error) => prop_assert!(error.place().is_some()),
            Ok((database, _)) => {
                for message in database.messages() {
                    let frame = Frame::new(message.id, message.format, &[0xFF; 8]).unwrap();
                    prop_assert!(message.decode(&frame).count() <= message.signals.len());
                }
                let mut bench = Bench::with(&String::from_utf8_lossy(&bytes), "1ms", "rest_bus = { ecu = [], every = '2ms' }");
                bench.iter_mut().for_each(|bench| drop(bench.steps(4)));
            }
        }
    }

    #[test]
    fn a_damaged_log_is_read_or_refused_with_a_line(bytes in damaged(&LOGS)) {
        if let Err(error) = LogReader::new("a.log", &bytes[..], None).unwrap().for_each(|_| Ok(())) {
            prop_assert!(error.message().starts_with("a.log:"));
        }
    }
}
