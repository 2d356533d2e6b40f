use hardloop::input::Source;
use hardloop_can::{
    Format, Id,
    database::{Database, SendType},
};

use crate::support::{DBC, frame, parse, public_dbc_files};

fn case(name: &str) -> (Database, Vec<String>) {
    parse(
        &std::fs::read(format!(
            "{}/tests/can/cases/{name}.dbc",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap(),
    )
    .unwrap()
}

fn decoded(database: &Database, data: &[u8]) -> String {
    let frame = frame(256, data);
    let values = database.message_of(frame.id()).unwrap().decode(&frame);
    values
        .map(|(signal, value)| format!("{}={value}", signal.name))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn a_degree_sign_survives_either_encoding() {
    for name in ["cp1252", "utf8_bom"] {
        assert_eq!(case(name).0.messages()[0].signals[0].unit, "°C");
    }
}

#[test]
fn frames_decode_to_the_values_that_cantools_gives() {
    for (name, data, expected) in [
        ("extmux", [6, 2, 0x2A, 0, 0, 0, 0, 0], "Top=6 Sub=2 V=42"),
        ("extmux", [6, 3, 0x2A, 0, 0, 0, 0, 0], "Top=6 Sub=3"),
        ("extmux", [4, 2, 0x2A, 0, 0, 0, 0, 0], "Top=4"),
        ("motorola", [0x0F, 0xFE, 0, 0, 0, 0, 0, 0], "X=-2"),
        ("float", [0, 0, 0xC0, 0x3F, 0, 0, 0, 0], "X=1.5"),
        ("u64", [1, 0, 0, 0, 0, 0, 0x20, 0], "X=9007199254740993"),
    ] {
        assert_eq!(decoded(&case(name).0, &data), expected);
    }
}

#[test]
fn a_short_frame_gives_only_the_signals_that_it_holds() {
    assert_eq!(decoded(&case("extmux").0, &[6, 2]), "Top=6 Sub=2");
}

#[test]
fn a_tenth_scale_rounds_instead_of_truncating() {
    assert_eq!(
        case("round").0.messages()[0].signals[0].codec.raw(0.3).raw,
        3
    );
}

#[test]
fn the_pseudo_message_is_left_out() {
    let (database, warnings) = case("independent");
    assert_eq!((database.messages().len(), warnings.len()), (1, 0));
}

#[test]
fn a_signal_is_found_by_its_long_and_its_short_name() {
    let (database, place) = (case("longname").0, Source::inline("", "").place(0..0));
    for name in [
        "Front_left_wheel_speed_sens_0000",
        "Front_left_wheel_speed_sensor_filtered",
    ] {
        assert_eq!(database.messages()[0].signal(name, &place).unwrap(), 0);
    }
}

#[test]
fn a_long_identifier_without_its_flag_is_extended_and_warned_of() {
    let (database, warnings) = case("id_noflag");
    assert_eq!(
        database
            .message_of(Id::new(0x10100, true).unwrap())
            .unwrap()
            .name,
        "Big"
    );
    assert_eq!(
        database
            .message_of(Id::new(0x100, false).unwrap())
            .unwrap()
            .name,
        "M"
    );
    assert!(warnings[0].starts_with("a.dbc:9:"), "{warnings:?}");
}

#[test]
fn odd_names_and_comments_load() {
    assert_eq!(case("digit_name").0.messages()[0].name, "4WD");
    assert_eq!(
        case("escaped_quote").0.messages()[0].signals[0].comment,
        "say \"on\";\nsecond line"
    );
}

#[test]
fn a_mistake_in_a_comment_or_table_costs_no_later_statement() {
    for flawed in [
        "CM_ BO_ 256 \"no semicolon\"",
        "CM_ BO_ 256 \"no closing quote;",
        "CM_ BO_ 999 \"no such message\";",
        "CM_ SG_ 256 Sped \"no such signal\";",
        "VAL_ 256 Gear 0 \"Park\" 1;",
        "VAL_ 256 Gear 0 \"Park",
        "BA_ \"GenMsgCycleTime\" BO_ 256 ten;",
    ] {
        let text =
            format!("{DBC}{flawed}\nBO_ 1 Last: 1 Ecu\n SG_ X : 0|8@1+ (1,0) [0|0] \"\" Plant\n");
        let (database, warnings) = parse(text.as_bytes()).unwrap();
        assert_eq!(
            database.messages().last().unwrap().signals[0].name,
            "X",
            "{flawed}"
        );
        assert!(
            warnings.len() == 1 && warnings[0].starts_with("a.dbc:23:"),
            "{flawed}: {warnings:?}"
        );
    }
}

#[test]
fn comments_may_hold_bare_quotes_and_end_in_a_backslash() {
    for comment in ["a 17\" wheel", "say \"on\" twice", "C:\\logs\\"] {
        let (database, warnings) =
            parse(format!("{DBC}CM_ BO_ 256 \"{comment}\";\n").as_bytes()).unwrap();
        assert_eq!(
            (&*database.messages()[0].comment, warnings.len()),
            (comment, 0)
        );
    }
}

#[test]
fn a_mistake_that_would_change_the_bits_is_an_error_with_its_line() {
    for (right, wrong, line, cause) in [
        ("0|16@1-", "0|16@x-", 4, "the byte order"),
        (
            "(0.01,0)",
            "(0.0x1,0)",
            4,
            "between the factor and the offset",
        ),
        ("\"m/s\"", "\"m/s", 4, "no closing quote"),
        (" SG_ Gear", " SG Gear", 5, "did you mean `SG_`?"),
        ("Command: 2", "Command 2", 8, "after the message's name"),
        ("First m1", "First x1", 14, "multiplex mark"),
        ("513 Value :", "513 Valeu :", 22, "did you mean `Value`?"),
        (
            "SIG_VALTYPE_",
            "SIG_VALTYP_",
            22,
            "did you mean `SIG_VALTYPE_`?",
        ),
    ] {
        let error = parse(DBC.replacen(right, wrong, 1).as_bytes())
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with(&format!("a.dbc:{line}:")) && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_file_cut_inside_a_statement_is_refused() {
    let mut refused = 0;
    for end in 0..DBC.len() {
        let last_line = DBC[..end].rsplit('\n').next().unwrap().trim();
        // A cut within a list of nodes leaves a shorter list, which no reader can tell.
        let in_node_list = ["BU_", "BO_", "SG_"]
            .iter()
            .any(|start| last_line.starts_with(start))
            && (last_line.starts_with("BU_")
                || last_line.matches('"').count() == 2
                || last_line.starts_with("BO_") && last_line.split(' ').count() == 5);
        if !last_line.is_empty() && !last_line.ends_with(';') && !in_node_list {
            assert!(parse(&DBC.as_bytes()[..end]).is_err(), "{last_line}");
            refused += 1;
        }
    }
    assert!(refused > 600);
}

#[test]
fn what_is_no_dbc_file_is_refused() {
    for bytes in [
        &b""[..],
        b"\x7fELF\x02\x01\x01\0",
        b"\xff\xd8\xff\xe0",
        b"<?xml version=\"1.0\"?>",
        b"format = 1\n",
    ] {
        assert!(
            parse(bytes)
                .unwrap_err()
                .to_string()
                .starts_with("a.dbc:1:")
        );
    }
}

#[test]
fn attributes_give_the_format_the_timing_and_the_start_values() {
    let attributes = r#"
BA_DEF_ BO_ "VFrameFormat" ENUM "StandardCAN","ExtendedCAN","StandardCAN_FD","J1939PG";
BA_DEF_ BO_ "CANFD_BRS" ENUM "0","1";
BA_DEF_ BO_ "GenMsgSendType" ENUM "FixedPeriodic","Event","EventPeriodic";
BA_DEF_DEF_ "CANFD_BRS" "1";
BA_DEF_DEF_ "GenMsgCycleTime" 100;
BA_ "Baudrate" 250000;
BA_ "VFrameFormat" BO_ 256 2;
BA_ "VFrameFormat" BO_ 512 2;
BA_ "CANFD_BRS" BO_ 512 0;
BA_ "GenMsgSendType" BO_ 512 2;
BA_ "GenSigStartValue" SG_ 256 Speed -2;
BA_ "GenSigStartValue" SG_ 513 Value 1.5;
"#;
    let (database, _) = parse(format!("{DBC}{attributes}").as_bytes()).unwrap();
    let [state, command, gain, _, large] = database.messages() else {
        panic!()
    };
    assert_eq!(
        [state, command, gain, large].map(|message| message.format),
        [
            Format::FdSwitched,
            Format::Fd,
            Format::Classic,
            Format::FdSwitched
        ]
    );
    assert_eq!(
        (state.cycle_ms, command.cycle_ms),
        (Some(10.0), Some(100.0))
    );
    assert_eq!(command.send_type, SendType::CyclicAndOnChange);
    assert_eq!(
        (state.signals[0].start_raw, gain.signals[0].start_raw),
        (Some(0xFFFE), Some(0x3FC0_0000))
    );
    assert_eq!(database.bitrate, Some(250_000));
}

#[test]
fn a_j1939_message_is_found_at_any_priority_and_from_any_source() {
    let text = "BO_ 2364540158 EEC1: 8 Engine\nBO_ 2566844672 CCVS: 8 Engine\nBA_ \"ProtocolType\" \"J1939\";\n";
    let (database, _) = parse(text.as_bytes()).unwrap();
    let name = |id| {
        database
            .message_of(Id::new(id, true).unwrap())
            .map(|message| message.name.as_str())
    };
    assert_eq!(
        [0x18F0_0400, 0x0CFE_F100, 0x18FE_F117, 0x0CF0_0300].map(name),
        [Some("EEC1"), Some("CCVS"), Some("CCVS"), None]
    );
}

#[test]
#[ignore = "needs HARDLOOP_TEST_DATA"]
fn every_real_file_loads_with_all_its_messages() {
    for file in public_dbc_files() {
        let bytes = std::fs::read(&file).unwrap();
        let (database, _) =
            parse(&bytes).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        let text = String::from_utf8_lossy(&bytes);
        let declared = text.lines().filter(|line| {
            line.trim_start().starts_with("BO_ ") && !line.contains("VECTOR__INDEPENDENT")
        });
        assert_eq!(
            database.messages().len(),
            declared.count(),
            "{}",
            file.display()
        );
    }
}
