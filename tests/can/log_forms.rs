//! Logs as candump, CANoe and their peers write them.

use hardloop_can::{Format, Frame, Id, log::LogReader};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::{
    cli::Workdir,
    support::{Bench, DBC, refusal},
};

const PEDAL: &str = r#"BU_: A B
BO_ 291 Pedal: 2 A
 SG_ Pos : 0|16@1+ (1,0) [0|0] "" B
BO_ 1110 Wide: 12 A
 SG_ First : 0|8@1+ (1,0) [0|0] "" B
 SG_ Last : 88|8@1+ (1,0) [0|0] "" B
"#;
const HEADER: &str = "date Mon Feb 3 09:15:00.000 am 2025\nbase hex  timestamps absolute\n";

/// Each frame as a candump line, and the warnings.
fn read(text: &str) -> (Vec<String>, Vec<String>) {
    let mut lines = Vec::new();
    let read = LogReader::new("a.log", text.as_bytes(), None)
        .unwrap()
        .for_each(|record| {
            lines.push(record.to_string());
            Ok(())
        });
    let warnings = read.expect(text).warning();
    (lines, warnings.iter().map(ToString::to_string).collect())
}

fn decoded(log: &str) -> Vec<String> {
    let dir = Workdir::with(&[("a.dbc", PEDAL), ("a.log", log)]);
    let out = dir.run(0, "dbc decode a.dbc a.log").0;
    out.lines().map(str::to_owned).collect()
}

fn pedal(time: &str, position: u8) -> String {
    format!(r#"{{"t":{time},"message":"Pedal","signals":{{"Pos":{position}}}}}"#)
}

#[test]
fn an_fd_line_may_have_its_identifier_first() {
    let log = "0.010000 1 123 Rx d 2 10 00
        0.020000 CANFD 1 456 Rx 1 0 d 9 12 07 00 00 00 00 00 00 00 00 00 00 09
        0.030000 1 123 Rx d 2 11 00";
    let wide = r#"{"t":0.020000,"message":"Wide","signals":{"First":7,"Last":9}}"#;
    assert_eq!(
        decoded(&format!("{HEADER}{log}")),
        [&pedal("0.010000", 16), wide, &pedal("0.030000", 17)]
    );
}

#[test]
fn a_name_for_an_identifier_and_a_time_before_the_trigger_are_read() {
    for name in ["Pedal", "EC", "4WD"] {
        let log = format!(
            "{HEADER}-0.020000 1  {name}  Rx   d 2 10 00  Length = 120000 BitCount = 64 ID = 291
            0.010000 1  123  Rx   d 2 11 00  Length = 120000 BitCount = 64 ID = 291"
        );
        assert_eq!(
            decoded(&log),
            [pedal("-0.020000", 16), pedal("0.010000", 17)]
        );
    }
}

#[test]
fn candump_may_print_dates_or_no_time() {
    let dated = " (2025-02-03 09:15:00.100000)  can0  123   [2]  10 00
        (2024-02-29 23:59:59.200000)  can0  123   [2]  11 00";
    // As `date -u -d DATE +%s` gives them.
    assert_eq!(
        decoded(dated),
        [
            pedal("1738574100.100000", 16),
            pedal("1709251199.200000", 17)
        ]
    );
    assert_eq!(decoded("  can0  123   [2]  10 00\n"), [pedal("null", 16)]);
}

#[test]
fn each_form_of_a_line_gives_its_frame() {
    let twelve = "01 02 03 04 05 06 07 08 09 0A 0B 0C";
    let (long, switched) = (
        "456##00102030405060708090A0B0C",
        "456##10102030405060708090A0B0C",
    );
    for (line, frame) in [
        ("(1.0)  can0  123   [2]  00010000 11111110", "123#10FE"),
        ("(1.0)  can0  123   [2]  FE`10    `..`", "123#10FE"),
        ("(1.0) \x1b[1m\x1b[31mcan0\x1b[0m  123   [1]  AA", "123#AA"),
        (
            "(1.0)  can0  123   {E}  00 11 22 33 44 55 66 77",
            "123#0011223344556677",
        ),
        ("(1.0)  can0  123   [3]  remote request", "123#R3"),
        ("(1.0)  can0  123   [0]     ''", "123#"),
        (
            &format!("(1.0)  can0  TX B -  456  [12]  {twelve}"),
            switched,
        ),
        ("<0x123> [2] 10 fe", "123#10FE"),
        ("(1.0) 123#AA", "123#AA"),
        ("1.0 1 18FEF100 Rx d 1 AA", "18FEF100#AA"),
        (
            "1.0 1 Cruise Rx d 1 AA Length = 1 BitCount = 1 ID = 18x",
            "00000012#AA",
        ),
        (
            "1.0 1 123 Rx d D 00 11 22 33 44 55 66 77 Length = 1",
            "123#0011223344556677",
        ),
        (&format!("1.0 1 456 Rx d 9 {twelve}"), long),
        (&format!("1.0 1 456 Rx d 12 {twelve}"), long),
        (&format!("1.0 CANFD 1 Rx 456 1 0 d 9 12 {twelve}"), switched),
        (&format!("1.0 CANFD 1 456 Tx Wide 0 0 9 12 {twelve}"), long),
    ] {
        let (lines, warnings) = read(line);
        assert!(
            lines.len() == 1 && lines[0].ends_with(&format!(" {frame}")) && warnings.is_empty(),
            "{line}: {lines:?} {warnings:?}"
        );
    }
}

#[test]
fn a_line_with_no_frame_never_refuses_the_log() {
    for other in [
        "pi@bench:~ $ candump -e any,0:0,#FFFFFFFF",
        "interface = can0, family = 29, type = 3, proto = 1",
        "Date of the drive: 3 May",
        "(a note)",
        "12",
        "^C",
        "read: Network is down",
        "  can0  20000004   [8]  00 04 00 00 00 00 00 00   ERRORFRAME\n\tcontroller-problem{rx-error-warning}",
        "0.5 1 ErrorFrame Tx",
        "0.5 CANFD 1 Rx ErrorFrame Not Acknowledge error, dominant error flag",
        "0.5 CANFD 1 Statistic:",
        "0.5 1 123 TxRq d 1 00",
        "0.5 1 J1939TP FEE3p 6 0 0 - Rx d 9 A0 0F A6 60 3B D1 40 1F DE",
        "0.5 SV: 2 0 1 ::Panel::Key = [1]",
        "0.5 L1 20 Rx 2 00 F0 checksum = 70",
    ] {
        let (lines, warnings) = read(&format!(
            "{other}\n(1.0) can0 123#AA\n{other}\n2.0 1 123 Rx d 0"
        ));
        assert_eq!(
            lines,
            ["(1.000000) can0 123#AA", "(2.000000) 1 123#"],
            "{other}"
        );
        assert!(warnings.is_empty(), "{other}: {warnings:?}");
    }
}

#[test]
fn a_frame_that_is_lost_or_cannot_be_read_is_reported() {
    for (line, warning) in [
        (
            "DROPCOUNT: dropped 7 CAN frames on 'can0' socket (total drops 7)",
            "lost 7 frame(s)",
        ),
        ("(2.0) can0 45123#81:00:12345678#1122", "a.log:2: 1 line(s)"),
        (
            "2.0 CANXL 1 Rx XLFF 0 0 123 e0 1 1 00",
            "a.log:2: 1 line(s)",
        ),
        ("2.0 Front body 123 Rx d 1 00", "a.log:2: 1 line(s)"),
        ("Feb 03 09:15:00 can0 123 [1] AA", "a.log:2: 1 line(s)"),
        ("(2.0) can0 123#AA\0\0\0", "a.log:2: NUL bytes"),
    ] {
        let (lines, warnings) = read(&format!("(1.0) can0 123#AA\n{line}\n(3.0) can0 123#BB"));
        assert_eq!(lines.len(), 2, "{line}");
        assert!(
            warnings.len() == 1 && warnings[0].contains(warning),
            "{line}: {warnings:?}"
        );
    }
}

#[test]
fn the_lines_of_several_channels_say_which_they_are_from() {
    let lines = decoded("(1.0) can0 123#1000\n(2.0) can1 123#1100\n");
    assert!(
        lines[1].starts_with(r#"{"t":2.000000,"channel":"can1","#),
        "{lines:?}"
    );
}

#[test]
fn a_capture_is_played_at_its_true_times() {
    for (log, steps) in [
        // `-t d`, where the error frame has a share of the time, and `-t z`.
        (
            "(000.000000) can0 200#0000\n(000.005000) can0 200#0000\n(000.001000) can0 20000004#\n(000.002000) can0 200#0000",
            [5, 8],
        ),
        (
            "(000.000000) can0 200#0000\n(000.005000) can0 200#0000\n(000.008000) can0 200#0000",
            [5, 8],
        ),
        (
            "-0.004 1 200 Rx d 2 00 00\n0.003 1 200 Rx d 2 00 00\n0.001 1 200 Rx d 2 00 00",
            [5, 7],
        ),
    ] {
        let mut bench = Bench::playing(DBC, log, "receive.Command = {}");
        bench.network.begin_step(|_| ());
        let heard: Vec<_> = (1..20).filter(|_| !bench.step().is_empty()).collect();
        assert_eq!(heard, steps, "{log}");
    }
}

#[test]
fn a_played_log_has_the_error_frames_of_its_own_channel() {
    for log in [
        "(0.001) can0 200#0000\n(0.002) can0 20000004#\n(0.002) can1 20000004#\n(0.003) can0 20000004#",
        "0.001 1 200 Rx d 0\n0.002 1 ErrorFrame\n0.002 2 ErrorFrame\n0.003 CANFD 1 Rx ErrorFrame",
    ] {
        let mut bench = Bench::playing(DBC, log, "receive.Command = {}");
        let counts = [(); 4].map(|()| {
            bench.step();
            bench.output(bench.rig, "error_frames")
        });
        assert_eq!(counts, [0.0, 1.0, 2.0, 2.0], "{log}");
    }
}

#[test]
fn a_capture_with_no_times_or_two_clocks_is_not_played() {
    for (log, cause) in [
        ("can0 200 [2] 00 00", "candump -L"),
        (
            "(0.5) can0 200#\n(9.0) can0 200#\n(0.1) can0 200#",
            "goes back from 9.000000 to 0.100000",
        ),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, log).unwrap();
        let error = refusal(DBC, &format!("interface = 'log:{}'", file.path().display()));
        assert!(error.contains(cause), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(18), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_layout_of_an_fd_frame_gives_that_frame(number in 0..0x2000_0000_u32, code in 0..16_u8, bytes: [u8; 32], small: bool) {
        let length = Frame::length_of_code(code, Format::Fd);
        let data: Vec<u8> = bytes.iter().cycle().take(length).map(|byte| if small { byte % 0x21 } else { *byte }).collect();
        let frame = Frame::new(Id::new(number, true).unwrap(), Format::FdSwitched, &data).unwrap();
        let spaced: String = data.iter().map(|byte| format!(" {byte:02X}")).collect();
        for line in [
            format!("(1.0) 1 RX B - {number:08X} [{length:02}]{spaced}"),
            format!("1.0 CANFD 1 Rx {number:x}x 1 0 {code:x} {length}{spaced} 0 0 3000 0 0 0 0 0"),
            format!("1.0 CANFD 1 {number:X}x Rx 1 0 d {code:X} {length}{spaced}"),
            format!("1.0 CANFD 1 {number:X}x Rx 1 0 d {code} {length}{spaced}"),
        ] {
            prop_assert_eq!(read(&line).0, [format!("(1.000000) 1 {frame}")], "{}", line);
        }
    }
}
