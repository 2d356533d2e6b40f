//! J1939's addresses, and its "not available" and "error" indicators.

use proptest::{prelude::*, test_runner::RngSeed};

use crate::{
    cli::Workdir,
    support::{Bench, parse, refusal},
};

const DBC: &str = r#"BU_: Engine Cab Tester
BO_ 2364539904 EEC1: 8 Engine
 SG_ Rpm : 24|16@1+ (0.125,0) [0|0] "" Cab
BO_ 2566844158 ET1: 8 Engine
 SG_ Coolant : 0|8@1+ (1,-40) [-40|210] "degC" Cab
 SG_ Switch : 8|2@1+ (1,0) [0|0] "" Cab
 SG_ Mode : 10|2@1+ (1,0) [0|3] "" Cab
 SG_ Flag : 12|1@1+ (1,0) [0|0] "" Cab
 SG_ Started : 16|8@1+ (1,0) [0|0] "" Cab
 SG_ MessageCounter : 56|4@1+ (1,0) [0|0] "" Cab
 SG_ MessageChecksum : 60|4@1+ (1,0) [0|0] "" Cab
BO_ 2348875518 TSC1: 8 Cab
 SG_ Limit : 0|8@1+ (1,0) [0|250] "" Engine
BO_ 2564485397 Reply: 8 Tester
 SG_ Pid : 16|8@1+ (1,0) [0|0] "" Cab
BA_ "ProtocolType" "J1939";
BA_ "GenSigStartValue" SG_ 2566844158 Started 0;
"#;
const ADDRESSES: &str =
    "BA_ \"NmStationAddress\" BU_ Engine 0;\nBA_ \"NmStationAddress\" BU_ Cab 49;\n";

/// The first frame that a section sends, with its inputs at `value`.
fn sent(dbc: &str, section: &str, value: f64) -> String {
    let mut bench = Bench::with(dbc, "1ms", "log = 'out.log'").unwrap();
    let ecu = bench
        .join(&format!(
            "send.'*'.every = '1s'\nrest_bus.ecu = ['Engine', 'Cab', 'Tester']\n{section}"
        ))
        .unwrap();
    bench
        .network
        .open(hardloop_can::ClockMode::Free, || ())
        .unwrap();
    bench.network.sample(ecu, &[value]).unwrap();
    bench.steps(2);
    bench.network.close();
    let log = std::fs::read_to_string(bench.folder.path().join("out.log")).unwrap();
    log.trim().rsplit(' ').next().unwrap().to_owned()
}

#[test]
fn what_the_rig_does_not_set_goes_out_as_ones() {
    for (section, frame) in [
        ("send.EEC1.values.Rpm = 1000", "0CF00400#FFFFFF401FFFFFFF"),
        (
            "send.EEC1 = { values.Rpm = 0, id = 0x0CF00401 }",
            "0CF00401#FFFFFF0000FFFFFF",
        ),
        ("send.EEC1.safe.Rpm = 0", "0CF00400#FFFFFFFFFFFFFFFF"),
        (
            "send.EEC1.values.Rpm = 'error'",
            "0CF00400#FFFFFF00FEFFFFFF",
        ),
        (
            "send.ET1 = { source = 3, values.Switch = 0 }",
            "18FEEE03#FFFC00FFFFFFFFFF",
        ),
    ] {
        assert_eq!(sent(DBC, section, 0.0), frame, "{section}");
    }
}

#[test]
fn saturation_stops_at_the_last_valid_value() {
    assert_eq!(
        sent(DBC, "send.EEC1.signals.Rpm = 'x'", 8150.0),
        "0CF00400#FFFFFFFFFAFFFFFF"
    );
    for (signal, data) in [
        ("Coolant", "FAFF"),
        ("Switch", "FFFD"),
        ("Mode", "FFFF"),
        ("Flag", "FFFF"),
    ] {
        let frame = sent(
            DBC,
            &format!("send.ET1 = {{ source = 0, signals.{signal} = 'x' }}"),
            400.0,
        );
        assert_eq!(frame[9..13], *data, "{signal}");
    }
}

#[test]
fn a_code_is_not_read_as_a_value() {
    let log = "(0.001) can0 18FEEE00#5001000000000000
        (0.002) can0 18FEEE00#FFFEFF00000000FF
        (0.003) can0 18FEEE00#FEFFFC00000000EE";
    let mut bench = Bench::playing(
        DBC,
        log,
        "receive.ET1 = { timeout = '1s', safe.Coolant = 120, ranges.Started = [0, 255] }",
    );
    let names = [
        "Coolant",
        "Coolant.status",
        "Switch",
        "Switch.status",
        "Mode",
        "Flag",
        "Started",
        "MessageCounter",
        "MessageChecksum",
    ];
    for expected in [
        [40, 0, 1, 0, 0, 0, 0, 0, 0],
        [120, 1, 0, 2, 3, 1, 255, 15, 15],
        [120, 2, 0, 1, 3, 1, 252, 14, 14],
    ] {
        bench.step();
        let seen = names.map(|name| bench.output(bench.rig, &format!("ET1.{name}")));
        assert_eq!(seen, expected.map(f64::from));
    }
    assert!(bench.network.close().notes().concat().contains("ET1 4"));
}

#[test]
fn two_sources_are_mixed_only_on_request() {
    let log = "(0.001) can0 18FEEE0F#3200000000000000
        (0.002) can0 18FEEE00#3C00000000000000
        (0.003) can0 14FEEE0F#4600000000000000";
    let addressed = format!("{DBC}{ADDRESSES}");
    for (dbc, key, expected, ignored) in [
        (DBC, "", [10, 10, 30], 1),
        (DBC, "source = 0", [0, 20, 20], 0),
        (&addressed, "", [0, 20, 20], 0),
        (&addressed, "source = 'any'", [10, 20, 30], 0),
    ] {
        let mut bench = Bench::playing(dbc, log, &format!("receive.ET1 = {{ {key} }}"));
        let seen = [(); 3].map(|()| {
            bench.step();
            bench.output(bench.rig, "ET1.Coolant")
        });
        assert_eq!(seen, expected.map(f64::from), "{key}");
        assert_eq!(
            bench.network.close().buses[0].receive[0].other_sources,
            ignored
        );
    }
}

#[test]
fn a_test_passes_neither_on_a_code_nor_on_a_source_that_nobody_chose() {
    let rig = "format = 1\nduration = '30ms'\ncheck.cool.always = 'car.ET1.Coolant < 100'
        bus.car = { dbc = 'a.dbc', interface = 'log:a.log', receive.ET1.timeout = '50ms' }";
    for (second, status, cause) in [
        ("18FEEE00#51", 0, ""),
        ("18FEEE00#FE", 1, "ET1"),
        ("18FEEE01#51", 1, "several J1939 sources"),
    ] {
        let rest = "00".repeat(7);
        let log = format!("(0.001) can0 18FEEE00#50{rest}\n(0.010) can0 {second}{rest}\n");
        let dir = Workdir::with(&[("a.dbc", DBC), ("a.log", &log), ("rig.toml", rig)]);
        let out = dir.run(status, "test rig.toml").0;
        assert!(out.contains(cause), "{out}");
    }
}

#[test]
fn nothing_ordinary_is_sent_from_the_null_address() {
    let addressed = format!("{DBC}{ADDRESSES}");
    for (dbc, section, id) in [
        (&*addressed, "send.ET1 = {}", "18FEEE00"),
        (&addressed, "send.TSC1 = {}", "0C000031"),
        (DBC, "send.TSC1 = {}\nsend.'T*'.source = 0x27", "0C00FF27"),
        (DBC, "send.EEC1 = {}\nsend.'E*'.source = 0x27", "0CF00400"),
    ] {
        assert_eq!(sent(dbc, section, 0.0)[..8], *id, "{section}");
    }
    for section in [
        "send.ET1.every = '1s'",
        "send.EEC1 = { every = '1s', id = 0x0CF004FE }",
        "rest_bus = { ecu = 'Cab', every = '1s' }",
    ] {
        let error = refusal(DBC, section);
        assert!(
            error.contains("null address") && error.contains(".source = 0x00"),
            "{error}"
        );
    }
    Bench::with(DBC, "1ms", "listen_only = true\nsend.ET1.every = '1s'").unwrap();
}

#[test]
fn a_new_rig_leaves_out_what_has_no_source_and_says_so() {
    let dir = Workdir::with(&[("a.dbc", DBC)]);
    let summary = dir.run(0, "new bench --dbc a.dbc --ecu Cab").0;
    assert!(
        summary.contains("1 have no J1939 source address"),
        "{summary}"
    );
    dir.run(
        0,
        "run bench/rig.toml --clock free --for 1s --set bus.car.log=out.log",
    );
    assert!(
        dir.read("out.log")
            .lines()
            .all(|line| line.contains(" 0CF00400#"))
    );
}

#[test]
fn decode_goes_by_the_pgn_gives_the_addresses_and_marks_the_codes() {
    let log = "(1.000000) can0 18DAF115#FFFF05FFFFFFFFFF
(2.000000) can0 18DAF118#FFFF06FFFFFFFFFF
(3.000000) can0 0CF00401#FFFFFF34FEFFFFFF
";
    let lines = r#"{"t":1.000000,"message":"Reply","source":21,"destination":241,"signals":{"Pid":5}}
{"t":2.000000,"message":"Reply","source":24,"destination":241,"signals":{"Pid":6}}
{"t":3.000000,"message":"EEC1","source":1,"signals":{"Rpm":8134.5},"invalid":{"Rpm":"error"}}
"#;
    let dir = Workdir::with(&[("a.dbc", DBC), ("a.log", log), ("a.jsonl", lines)]);
    assert_eq!(dir.run(0, "dbc decode a.dbc a.log").0, lines);
    assert_eq!(dir.run(0, "dbc encode a.dbc a.jsonl").0, log);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(18), failure_persistence: None, ..ProptestConfig::default() })]

    /// The limits are those of the standard's table of signal ranges.
    #[test]
    fn no_number_is_sent_as_a_code(
        (bits, last) in prop::sample::select(&[(2, 1_u32), (8, 0xFA), (10, 0x3FA), (12, 0xFAF), (16, 0xFAFF), (32, 0xFAFF_FFFF)][..]),
        share in 0.9..1.2_f64,
    ) {
        let dbc = format!("BO_ 2364539904 M: 8 A\n SG_ X : 0|{bits}@1+ (1,0) [0|0] \"\" B\nBA_ \"ProtocolType\" \"J1939\";\n");
        let (database, _) = parse(dbc.as_bytes()).unwrap();
        let value = (share * 2_f64.powi(bits)).round();
        let sent = database.messages()[0].signals[0].valid_raw(value);
        prop_assert_eq!((sent.raw as f64, sent.saturated), (value.min(last.into()), value > last.into()));
    }
}
