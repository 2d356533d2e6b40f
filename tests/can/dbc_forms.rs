//! DBC files in other encodings, from other tools, and with signals that cannot be used.

use std::fs;

use hardloop_can::Frame;

use crate::{
    cli::Workdir,
    support::{Bench, DBC, frame, parse, refusal},
};

const GBK_LABELS: &[u8] = include_bytes!("cases/gbk_labels.dbc");

/// The signals of a frame, and the warnings, if `signals` are those of its message.
fn decoded(signals: &str, data: &[u8]) -> (String, Vec<String>) {
    let (database, warnings) =
        parse(format!("BO_ 5 M: 8 A\n{signals}\n").as_bytes()).expect(signals);
    let frame: Frame = frame(5, data);
    let values = database.messages()[0].decode(&frame);
    let values: Vec<_> = values
        .map(|(signal, value)| format!("{}={value}", signal.name))
        .collect();
    (values.join(" "), warnings)
}

fn signal(name: &str, layout: &str) -> String {
    format!(" SG_ {name} : {layout} (1,0) [0|0] \"\" B\n")
}

#[test]
fn savvycan_writes_its_floats_as_byte_orders() {
    for (layout, data) in [
        ("7|32@2-", &1.5_f32.to_be_bytes()[..]),
        ("7|64@3-", &1.5_f64.to_be_bytes()),
        ("0|32@5-", &1.5_f32.to_le_bytes()),
        ("0|64@6+", &1.5_f64.to_le_bytes()),
    ] {
        assert_eq!(
            decoded(&signal("Angle", layout), data),
            ("Angle=1.5".into(), vec![])
        );
    }
}

#[test]
fn a_signal_that_cannot_be_used_costs_only_itself() {
    let rest = [("Page M", "0|8@1+"), ("Rpm m1", "8|16@1+")]
        .map(|(name, at)| signal(name, at))
        .concat();
    for (bad, after, cause) in [
        (signal("X", "24|800@1+"), "", "has 800 bits"),
        (signal("X", "24|0@1+"), "", "has 0 bits"),
        (signal("X", "900|8@1+"), "", "first 64 bytes"),
        (signal("X", "24|32@4+"), "", "is text"),
        (signal("X", "24|8@7+"), "", "byte order 7"),
        (signal("X", "31|16@2+"), "", "32 or 64"),
        (
            signal("X", "24|8@1+").replace("(1,", "(1e999,"),
            "",
            "too large",
        ),
        (signal("X", "24|16@1+"), "SIG_VALTYPE_ 5 X : 1;", "32 or 64"),
        (
            signal("X", "24|32@1+"),
            "SIG_VALTYPE_ 5 X : 3;",
            "value type 3",
        ),
        (
            signal("X m1", "24|8@1+"),
            "SG_MUL_VAL_ 5 X Gone 1-1;",
            "`Gone` is no signal",
        ),
        (
            signal("X m1M", "24|8@1+"),
            "SG_MUL_VAL_ 5 X X 1-1;",
            "in a circle",
        ),
    ] {
        let text = format!("{bad}{rest}{after}\nCM_ SG_ 5 X \"left out\";");
        let (values, warnings) = decoded(&text, &[1, 0xE8, 3, 0, 0, 0, 0, 0]);
        assert_eq!(values, "Page=1 Rpm=1000", "{bad}");
        assert!(
            warnings.len() == 1
                && warnings[0].starts_with("a.dbc:2:")
                && warnings[0].contains(cause),
            "{warnings:?}"
        );
    }
}

#[test]
fn mux_groups_that_no_multiplexer_tells_apart_are_left_out() {
    let pages = [
        ("A m0", "8|8@1+"),
        ("B m1", "8|8@1+"),
        ("Always", "16|8@1+"),
    ];
    let pages = pages.map(|(name, layout)| signal(name, layout)).concat();
    for multiplexer in [String::new(), signal("Page M", "0|80@1+")] {
        assert_eq!(decoded(&(multiplexer + &pages), &[0, 5, 7]).0, "Always=7");
    }
}

#[test]
fn a_rig_that_names_a_signal_that_is_left_out_is_told_why() {
    let dbc = DBC.replacen("0|16@1-", "0|800@1-", 1);
    let error = refusal(&dbc, "send.State.values.Speed = 1");
    assert!(
        error.contains("`Speed` is left out: it has 800 bits"),
        "{error}"
    );
}

#[test]
fn the_encoding_of_a_file_is_guessed_from_its_text() {
    for (encoding, comment) in [
        (
            encoding_rs::GBK,
            "加速踏板的位置，由发动机控制器周期发送，无效时为最大值",
        ),
        (
            encoding_rs::SHIFT_JIS,
            "アクセルペダルの位置をエンジンから周期的に送信します",
        ),
        (encoding_rs::WINDOWS_1252, "µs"),
        (encoding_rs::WINDOWS_1252, "µs\nµs\nµm"),
        (encoding_rs::WINDOWS_1252, "°C, µA, µV"),
        (encoding_rs::WINDOWS_1252, "°C"),
        (encoding_rs::WINDOWS_1252, "m/s²"),
        (encoding_rs::WINDOWS_1252, "Türöffnung, größer"),
    ] {
        let text = format!("{DBC}CM_ BO_ 256 \"{comment}\";\n");
        let (database, _) = parse(&encoding.encode(&text).0).unwrap();
        assert_eq!(database.messages()[0].comment, comment);
    }
    assert!(parse(GBK_LABELS).unwrap().1[0].contains("a guess from a few characters"));
    let (database, _) = parse(include_bytes!("cases/gbk_name.dbc")).unwrap();
    assert_eq!(database.messages()[0].signals[0].name, "踏板位置");
}

#[test]
fn an_option_or_a_key_names_the_encoding() {
    let dir = Workdir::with(&[("a.log", "(1.0) can0 123#0100\n")]);
    fs::write(dir.0.path().join("a.dbc"), GBK_LABELS).unwrap();
    let out = dir
        .run(0, "dbc decode a.dbc a.log --labels --encoding gbk")
        .0;
    assert!(out.contains(r#""Pos":"打开""#), "{out}");
    assert!(
        dir.run(2, "dbc list a.dbc --encoding klingon")
            .1
            .contains("unknown encoding")
    );
    assert!(
        dir.run(2, "dbc list a.dbc --encoding utf-8")
            .1
            .contains("a.dbc:10:")
    );

    dir.run(0, "new bench --dbc a.dbc --encoding gbk");
    let rig = dir.read("bench/rig.toml") + "[bus.car.send.Pedal]\nvalues.Pos = '打开'\n";
    dir.write("bench/rig.toml", &rig);
    dir.run(
        0,
        "run bench/rig.toml --clock free --for 10ms --set bus.car.log=out.log --record a.mcap",
    );
    assert!(dir.read("out.log").contains("123#0100"));
    dir.run(0, "replay a.mcap");
}

#[test]
fn a_multiplexed_frame_needs_only_the_bytes_of_its_mux_group() {
    let signals = [
        ("Page M", "0|8@1+"),
        ("Small m0", "8|8@1+"),
        ("Big m1", "8|56@1+"),
    ];
    let dbc = format!(
        "BO_ 802 Reply: 8 A\n{}",
        signals.map(|(name, at)| signal(name, at)).concat()
    );
    let log =
        "(0.001) can0 322#0018\n(0.001) can0 322#0119\n(0.001) can0 322#00\n(0.001) can0 322#\n";
    let mut bench = Bench::playing(&dbc, log, "receive.Reply = {}");
    bench.steps(2);
    let outputs = ["Reply.Small", "Reply.Big", "Reply.count"];
    assert_eq!(
        outputs.map(|name| bench.output(bench.rig, name)),
        [24.0, 0.0, 1.0]
    );
    assert_eq!(bench.network.close().buses[0].receive[0].too_short, 3);
}

#[test]
fn encode_refuses_a_value_that_does_not_fit() {
    let line = r#"{"message":"State","signals":{"Temperature":400}}"#;
    let (out, error) =
        Workdir::with(&[("a.dbc", DBC), ("a.jsonl", line)]).run(2, "dbc encode a.dbc a.jsonl");
    assert!(
        out.is_empty() && error.contains("holds -40 to 215"),
        "{error}"
    );
}

#[test]
fn utf_16_without_a_mark_is_refused_unless_its_encoding_is_named() {
    let rig = "format = 1\nduration = '2ms'\n[bus.car]\ndbc = 'a.dbc'\ninterface = 'log:a.log'\n\
               receive.State = {}\n[measurements.m]\nfile = 'a.csv'\n";
    let dir = Workdir::with(&[("a.dbc", DBC), ("rig.toml", rig)]);
    for (name, text) in [("a.log", "(1.0) can0 100#01\n"), ("a.csv", "t,x\n0,7\n")] {
        let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        fs::write(dir.0.path().join(name), bytes).unwrap();
    }
    let (log, csv) = (
        "--set bus.car.log_encoding=utf-16le",
        "--set measurements.m.encoding=utf-16le",
    );
    for (command, remedy) in [
        ("dbc decode a.dbc a.log".to_owned(), "`--log-encoding`"),
        (format!("check rig.toml {csv}"), "`log_encoding`"),
        (format!("check rig.toml {log}"), "`encoding`"),
    ] {
        let error = dir.run(2, &command).1;
        assert!(
            error.contains("save it as UTF-8") && error.contains(remedy),
            "{error}"
        );
    }
    let (out, _) = dir.run(0, "dbc decode a.dbc a.log --log-encoding utf-16le");
    assert!(out.contains("State"), "{out}");
    dir.run(0, &format!("check rig.toml {log} {csv}"));
}
