use hardloop_can::{ClockMode, Frame};

use crate::{
    slcan::{Client, step_until_stalled},
    support::{Bench, refusal},
};

const DBC: &str = r#"BU_: Car Ecu
BO_ 740 Steer: 5 Car
 SG_ COUNTER : 6|6@0+ (1,0) [0|0] "" Ecu
 SG_ Torque : 15|16@0- (1,0) [0|0] "" Ecu
 SG_ CHECKSUM : 39|8@0+ (1,0) [0|0] "" Ecu
BO_ 228 Nibbles: 5 Car
 SG_ Torque : 7|16@0- (1,0) [0|0] "" Ecu
 SG_ COUNTER : 37|2@0+ (1,0) [0|0] "" Ecu
 SG_ CHECKSUM : 35|4@0+ (1,0) [0|0] "" Ecu
BO_ 256 Plain: 8 Car
 SG_ Crc : 0|8@1+ (1,0) [0|0] "" Ecu
 SG_ Alive : 8|4@1+ (1,0) [0|0] "" Ecu
 SG_ Value : 16|16@1+ (1,0) [0|0] "" Ecu
BO_ 257 Digits: 20 Car
 SG_ Head : 7|64@0+ (1,0) [0|0] "" Ecu
 SG_ Tail : 71|8@0+ (1,0) [0|0] "" Ecu
 SG_ Crc : 96|64@1+ (1,0) [0|0] "" Ecu
"#;

/// The first frames of a message, which a receiver with the same protection must all accept.
fn frames(message: &str, protection: &str, values: &str, count: usize) -> Vec<Frame> {
    let mut bench = Bench::with(DBC, "1ms", &format!("[receive.{message}]\n{protection}")).unwrap();
    bench
        .join(&format!(
            "[send.{message}]\nevery = '1ms'\nvalues = {{ {values} }}\n{protection}"
        ))
        .unwrap();
    let frames = bench.steps(count);
    let statistics = bench.network.close();
    assert_eq!(
        (statistics.totals.received, statistics.notes()),
        (count as u64, vec![])
    );
    frames
}

#[test]
fn a_crc_by_its_parameters_gives_the_published_check_value() {
    for (parameters, check) in [
        ("width = 4, poly = 0x3, reflect_in = true", 0x7),
        ("width = 8, poly = 0x1D, init = 0xFF, xor_out = 0xFF", 0x4B),
        ("width = 8, poly = 0x2F, init = 0xFF, xor_out = 0xFF", 0xDF),
        ("width = 12, poly = 0x80F, reflect_out = true", 0xDAF),
        ("width = 15, poly = 0x4599", 0x059E),
        (
            "width = 16, poly = 0x8005, init = 0xFFFF, reflect_in = true",
            0x4B37,
        ),
        (
            "width = 32, poly = 0x04C11DB7, init = 0xFFFFFFFF, xor_out = 0xFFFFFFFF, reflect_in = true",
            0xCBF4_3926,
        ),
        (
            "poly = 0x42F0E1EBA9EA3693, init = '0xFFFFFFFFFFFFFFFF', xor_out = '0xFFFFFFFFFFFFFFFF', reflect_in = true",
            0x995D_C9BB_DF19_39FA_u64,
        ),
    ] {
        let protection = format!(
            "checksum = {{ signal = 'Crc', method = 'crc', over = 'data[0-8]', {parameters} }}"
        );
        let frame = frames(
            "Digits",
            &protection,
            "Head = 0x3132333435363738, Tail = 0x39",
            1,
        )[0];
        assert_eq!(
            (&frame.data()[..9], &frame.data()[12..]),
            (&b"123456789"[..], &check.to_le_bytes()[..]),
            "{parameters}"
        );
    }
}

#[test]
fn sums_cover_the_identifier_the_length_nibbles_and_a_table() {
    for (message, checksum, expected) in [
        // 0x02 + 0xE4 + 5 + 0x02 + 0x12 + 0x34 = 0x133
        (
            "Steer",
            "method = 'sum', over = ['id', 'length', 'data']",
            "2E4#0212340033",
        ),
        // 0x55 ^ 0x02 ^ 0x12 ^ 0x34 ^ 0xFF = 0x8E
        (
            "Steer",
            "method = 'xor', over = [0x55, 'data'], xor_out = 0xFF",
            "2E4#021234008E",
        ),
        // 8 - (0xE + 4) - (1 + 2 + 3 + 4) - 1 = -21, which is 0xB in four bits
        (
            "Nibbles",
            "method = 'subtract', init = 8, nibbles = true, over = ['id', 'data']",
            "0E4#123400001B",
        ),
        // (1 + 2 + 3 + 4) + 1 + (2 + 1) = 0xE
        (
            "Nibbles",
            "method = 'sum', nibbles = true, table = [0, 0x21, 0, 0]",
            "0E4#123400001E",
        ),
    ] {
        let protection =
            format!("counter = 'COUNTER'\nchecksum = {{ signal = 'CHECKSUM', {checksum} }}");
        assert_eq!(
            frames(message, &protection, "Torque = 0x1234", 70)[1].to_string(),
            expected
        );
    }
}

/// What PyPI's autosar-e2e gives for data that are all zero.
#[test]
fn the_profiles_agree_with_another_implementation() {
    for (e2e, expected) in [
        ("profile = 1, data_id = 0x123", ["CC00", "9101"]),
        (
            "profile = 1, data_id = 0x123, mode = 'nibble'",
            ["2A10", "7711"],
        ),
        ("profile = 11, data_id = 0x123", ["CC00", "9101"]),
        ("profile = 5, data_id = 0x1234", ["1CCA00", "CF8D01"]),
    ] {
        let found = frames("Plain", &format!("e2e = {{ {e2e} }}"), "", 300);
        assert_eq!(
            [found[0], found[1]].map(|frame| frame.to_string()),
            expected.map(|head| format!("100#{head:0<16}"))
        );
    }
}

#[test]
fn a_counter_wraps_where_it_is_told_to() {
    let counts = |range| -> Vec<u8> {
        frames(
            "Plain",
            &format!("counter = {{ signal = 'Alive', {range} }}"),
            "",
            17,
        )
        .iter()
        .map(|frame| frame.data()[1])
        .collect()
    };
    assert_eq!(counts("max = 14")[13..], [13, 14, 0, 1]);
    assert_eq!(counts("min = 1, max = 3")[..5], [1, 2, 3, 1, 2]);
}

#[test]
fn errors_are_signals_and_a_frozen_counter_times_out() {
    let section = "[receive.Plain]\ntimeout = '3ms'\nsafe.Value = 99\ncounter = { signal = 'Alive', max = 14 }\nchecksum = { signal = 'Crc', method = 'xor' }";
    // Each frame, then the value, the checksum errors and the counter errors after it.
    let script = [
        ("0F0E01", [1.0, 0.0, 0.0]),
        ("020002", [2.0, 0.0, 0.0]),
        ("FF0103", [2.0, 1.0, 0.0]),
        ("060204", [4.0, 1.0, 1.0]),
        ("0A0F05", [4.0, 1.0, 2.0]),
        ("040206", [4.0, 1.0, 3.0]),
        ("040206", [4.0, 1.0, 4.0]),
        ("040206", [99.0, 1.0, 5.0]),
        ("040307", [7.0, 1.0, 5.0]),
    ];
    let log: String = script
        .iter()
        .zip(1..)
        .map(|((data, _), ms)| format!("(0.00{ms}) can0 100#{data:0<16}\n"))
        .collect();
    let mut bench = Bench::playing(DBC, &log, section);
    for (data, expected) in script {
        bench.step();
        let found = ["Value", "checksum_errors", "counter_errors"]
            .map(|name| bench.output(bench.rig, &format!("Plain.{name}")));
        assert_eq!(found, expected, "{data}");
    }
}

#[test]
fn a_counter_neither_repeats_nor_skips_on_an_overloaded_wire() {
    let mut bench = Bench::with(
        DBC,
        "1ms",
        "bitrate = 50000\nreceive.Plain.e2e = { profile = 1, data_id = 7 }",
    )
    .unwrap();
    bench
        .join("send.Plain = { every = '1ms', e2e = { profile = 1, data_id = 7 } }")
        .unwrap();
    bench.steps(270);
    let statistics = bench.network.close();
    assert_eq!(statistics.totals.received, 100);
    assert_eq!(
        statistics.notes(),
        ["bus chassis: in `ecu`, frames dropped before they could leave: Plain 169"]
    );
}

#[test]
fn a_counter_neither_repeats_nor_skips_when_an_interface_stalls() {
    let section = "interface = 'slcan://127.0.0.1:0'\nsend.Digits = { every = '1ms', counter = 'Tail', signals.Head = 'step' }";
    let mut bench = Bench::with(DBC, "1ms", section).unwrap();
    bench.network.open(ClockMode::RealTime, || ()).unwrap();
    let client = Client::open(&bench);
    step_until_stalled(&mut bench);
    let reader = std::thread::spawn(|| client.rest());
    bench.network.sample(bench.rig, &[1.0]).unwrap();
    bench.steps(5000);
    let (totals, lines) = (bench.network.close().totals, reader.join().unwrap());
    assert!(totals.dropped > 0 && lines.len() > 256);
    assert!(
        lines
            .iter()
            .enumerate()
            .all(|(index, line)| line[21..23] == format!("{:02X}", index % 256))
    );
}

#[test]
fn a_pattern_protects_each_message_that_has_the_signals() {
    let protection =
        "counter = 'COUNT*'\nchecksum = { signal = 'CHECKSUM', method = 'sum', nibbles = true }";
    let mut bench = Bench::with(DBC, "1ms", &format!("[receive.'*']\n{protection}")).unwrap();
    bench
        .join(&format!(
            "[send.'*']\nevery = '10ms'\n{protection}\n[send.Nibbles]\nchecksum = false"
        ))
        .unwrap();
    bench.steps(40);
    let received = bench.network.close().buses.remove(0).receive;
    assert_eq!(
        received
            .iter()
            .map(|message| message.checksum_errors)
            .collect::<Vec<_>>(),
        [0, 3, 0, 0]
    );
}

#[test]
fn a_mistake_in_a_protection_gets_its_line_and_its_cause() {
    for (keys, cause) in [
        ("counter = 'Alve'", "did you mean `Alive`?"),
        ("counter = '*l*'", "fits both"),
        ("counter = { signal = 'Alive', max = 16 }", "from 1 to 15"),
        (
            "counter = 'Alive', signals.Alive = 'x'",
            "counter or checksum",
        ),
        (
            "counter = 'Crc', checksum = { signal = 'Crc', method = 'xor' }",
            "share bits",
        ),
        (
            "checksum = { signal = 'Crc', method = 'crc', poly = 0x11D }",
            "leave the top bit out",
        ),
        (
            "checksum = { signal = 'Crc', method = 'sum', poly = 7 }",
            "unknown key `poly`",
        ),
        (
            "checksum = { signal = 'Crc', method = 'sum', over = 'data[1-8]' }",
            "data[0-7]",
        ),
        (
            "checksum = { signal = 'Crc', method = 'sum', over = ['lenght'] }",
            "did you mean `length`?",
        ),
        (
            "checksum = { signal = 'Crc', method = 'sum', table = [1] }",
            "has none",
        ),
        (
            "counter = 'Alive', checksum = { signal = 'Crc', method = 'sum', table = [1] }",
            "expected 16 bytes",
        ),
        (
            "e2e = { profile = 4, data_id = 1 }",
            "does not fit the 8 bytes",
        ),
        (
            "e2e = { profile = 7, data_id = 1 }",
            "choose 1, 2, 4, 5 or 11",
        ),
        (
            "e2e = { profile = 11, data_id = 1, mode = 'low' }",
            "both, nibble",
        ),
        ("e2e = { profile = 5 }", "missing key `data_id`"),
        (
            "e2e = { profile = 1, data_id = 1 }, counter = 'Alive'",
            "of its own",
        ),
    ] {
        let error = refusal(DBC, &format!("send.Plain = {{ every = '1ms', {keys} }}"));
        assert!(error.contains(cause), "{error}");
    }
    assert!(refusal(DBC, "receive.'*'.counter = 'COUNTR'").contains("did you mean `COUNTER`?"));
}
