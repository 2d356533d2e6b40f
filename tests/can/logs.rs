use std::time::Instant;

use hardloop::{input::Result, rig::Recipe};
use hardloop_can::{ClockMode, log::LogReader};

use crate::{
    slcan::Client,
    support::{Bench, DBC, refusal},
};

/// Each frame of a log as a candump line.
fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    LogReader::new("a.log", bytes.as_ref(), None)?.for_each(|record| {
        lines.push(record.to_string());
        Ok(())
    })?;
    Ok(lines)
}

#[test]
fn a_candump_log_keeps_each_identifier_and_format() {
    let lines = [
        "(1.000000) can0 18FF0001##1AABB",
        "(1.000000) can0 00000012#01",
        "(1700000000.123456) vcan1 012#",
        "(2.000000) can0 7FF#R4",
    ];
    assert_eq!(read(lines.join("\n")).unwrap(), lines);
    let full = "(1.000000) can0 123#0011223344556677";
    assert_eq!(read(format!("{full}_E")).unwrap(), [full]);
    assert_eq!(
        read(" (1.0)  can0  RX - -  123   [1]  AA").unwrap(),
        ["(1.000000) can0 123#AA"]
    );
}

#[test]
fn candump_logs_are_read_as_people_have_them() {
    let text = "# a note\n(0000000001.5) can0 123#aa.bb T\n\n(2.0) can0 20000040#0000000000000000\n (003.000000)  can0  123   [2]  AA BB   '..'\n";
    let wide: Vec<u8> = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [
        text.into(),
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        format!("\u{feff}{text}").into(),
        wide,
    ] {
        assert_eq!(
            read(bytes).unwrap(),
            ["(1.500000) can0 123#AABB", "(3.000000) can0 123#AABB"]
        );
    }
}

#[test]
fn asc_files_are_read_with_their_base_their_times_and_other_events() {
    let text = "date Mit Okt 7 10:00:00.000 am 2020\nbase dec  timestamps relative\nno internal events logged\n// version 9.0.0
        Begin Triggerblock
        0.000000 Start of measurement
        0.500000 CAN 1 Status:chip status error active
        0.500000 1  256             Rx   d 2 170 1  Length = 240015 BitCount = 124 ID = 256
        0.250000 1  Statistic: D 0 R 0 XD 0 XR 0 E 0 O 0 B 0.00%
        0.250000 2  18x             Tx   r
        0.000000 1  ErrorFrame
        0.500000 CANFD   1 Rx        256  Brake  1 0 9 12 1 2 3 4 5 6 7 8 9 10 11 12 102203 133 303000 e0006659 46500250 4b140250 20011736 2001040d
        0.500000 CANFD   1 Rx        256  0 0 1  1 255 0 0 200000 0 0 0 0 0
        End TriggerBlock";
    assert_eq!(
        read(text).unwrap(),
        [
            "(1.000000) 1 100#AA01",
            "(1.500000) 2 00000012#R",
            "(2.000000) 1 100##10102030405060708090A0B0C",
            "(2.500000) 1 100#FF"
        ]
    );
}

#[test]
fn asc_channels_may_have_names() {
    let text = "base hex timestamps absolute
        1.0 CAN 2 100 Rx d 1 AA
        2.0 Chassis 100 Rx d 1 BB
        3.0 CAN 100 Tx r
        4.0 Li 2d Tx 2 00 F0 checksum = 70";
    assert_eq!(
        read(text).unwrap(),
        [
            "(1.000000) 2 100#AA",
            "(2.000000) Chassis 100#BB",
            "(3.000000) CAN 100#R"
        ]
    );
}

#[test]
fn a_bad_line_is_an_error_with_its_number() {
    for (first, bad, cause) in [
        ("(1.0) can0 123#", "(2.0) can0 123#A", "whole bytes"),
        (
            "(1.0) can0 123#",
            "(2.0) can0 123#000000000000000000",
            "up to 8",
        ),
        ("(1.0) can0 123#", "(2.0) can0 123#AA_BB_CC", "whole bytes"),
        ("(1.0) can0 123#", "(2.0) can0 800#", "too large"),
        ("(1.0) can0 123#", "(2.0) can0 12", "expected `#`"),
        ("(1.0) can0 123#", "(2.", "in brackets"),
        ("base hex", "1.0 1 123 Rx d 8 01 02", "cut short"),
        ("base hex", "1.0 1 123 Rx d 1 0", "cut short"),
        ("base hex", "1.0 1 123", "cut short"),
        ("base hex", "1.0 1 Brake Rx d 0", "in place of names"),
        ("", "hello", "not a CAN log"),
    ] {
        let error = read(format!("{first}\r\n{bad}")).unwrap_err().to_string();
        assert!(
            error.starts_with("a.log:2:") && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn endless_binary_input_is_refused_without_being_read() {
    for byte in [0, 0xAA] {
        let reader = LogReader::new(
            "a.log",
            std::io::BufReader::new(std::io::repeat(byte)),
            None,
        )
        .unwrap();
        assert!(
            reader
                .for_each(|_| Ok(()))
                .unwrap_err()
                .message()
                .contains("not text")
        );
    }
}

const SENDER: &str = "send.State = { signals.Speed = 'v', safe.Speed = 0 }\nsend.Large.every = '4ms'\nsend.Pages.every = '3ms'";

#[test]
fn a_written_log_plays_back_each_frame_in_the_step_that_it_first_came() {
    for name in ["out.log", "out.ASC"] {
        let mut bench = Bench::new(&format!("log = '{name}'\nreceive.'*' = {{}}"));
        let ecu = bench.join(SENDER).unwrap();
        bench.network.open(ClockMode::Free, || ()).unwrap();
        let run = |step| {
            bench
                .network
                .sample(ecu, &[f64::from(step) * 0.01])
                .unwrap();
            bench.step()
        };
        let live: Vec<_> = (0..20_000).map(run).collect();
        bench.network.go_safe(0);
        bench.network.close();

        let log = std::fs::read_to_string(bench.folder.path().join(name)).unwrap();
        assert!(
            read(&log)
                .unwrap()
                .last()
                .unwrap()
                .ends_with("100#0000003C00000000")
        );
        let mut again = Bench::playing(DBC, &log, "receive.'*' = {}");
        assert!(live.iter().all(|frames| *frames == again.step()), "{name}");
    }
}

#[test]
fn a_capture_starts_at_its_first_frame_and_leaves_our_own_identifiers_to_us() {
    let log = "(1700000000.500000) can0 100#0000000000000000\n(1700000000.502500) can0 200#7017\n";
    let mut bench = Bench::playing(DBC, log, "send.State = {}\nreceive.Command = {}");
    assert_eq!([(); 4].map(|()| bench.step().len()), [0, 0, 1, 0]);
    assert_eq!(bench.output(bench.rig, "conflicts"), 0.0);
}

#[test]
fn an_outside_bus_is_logged_in_both_directions_while_it_runs() {
    let mut bench = crate::slcan::served(
        ClockMode::RealTime,
        "log = 'out.asc'\nsend.State.every = '1h'",
    );
    Client::open(&bench).send("t7FF1AA");
    let (path, start) = (bench.folder.path().join("out.asc"), Instant::now());
    while !["100             Tx   d 8", "7FF             Rx   d 1 AA"]
        .iter()
        .all(|line| std::fs::read_to_string(&path).unwrap().contains(line))
    {
        bench.step();
        assert!(start.elapsed().as_secs() < 60);
    }
}

#[test]
fn a_full_disk_costs_the_log_and_nothing_else() {
    let mut bench = Bench::new("log = '/dev/full'\nsend.State.every = '1ms'");
    bench.network.open(ClockMode::Free, || ()).unwrap();
    bench.steps(20_000);
    let statistics = bench.network.close();
    assert_eq!(
        (
            statistics.totals.sent,
            statistics.buses[0].events["not_logged"]
        ),
        (20_000, 20_000)
    );
    assert!(statistics.notes()[0].contains("No space left"));
}

#[test]
fn a_log_that_cannot_be_used_is_refused_at_load() {
    let folder = tempfile::tempdir().unwrap();
    let capture = folder.path().join("two.log").display().to_string();
    std::fs::write(&capture, "(1.0) can0 100#\n(1.0) can1 100#\n").unwrap();
    for (section, cause) in [
        ("interface = 'log:absent.log'".to_owned(), "cannot read"),
        ("interface = 'log:bus.dbc'".to_owned(), "not a CAN log"),
        (format!("interface = 'log:{capture}'"), "one of: can0, can1"),
        (
            format!("interface = 'log:{capture}'\nchannel = 'can2'"),
            "no channel `can2`",
        ),
        (
            format!("log = '{capture}'\ninterface = 'log:{capture}'\nchannel = 'can1'"),
            "would overwrite",
        ),
        ("log = './bus.dbc'".to_owned(), "would overwrite"),
    ] {
        let error = refusal(DBC, &section);
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_log_is_no_other_file_of_the_rig_by_any_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    std::fs::write(path("later.dbc"), DBC).unwrap();
    std::fs::hard_link(path("later.dbc"), path("alias")).unwrap();
    std::fs::create_dir(path("inner")).unwrap();
    let load = |log: &str| {
        let buses = format!("bus.a.log = '{log}'\nbus.b = {{ dbc = 'later.dbc', log = 'b.log' }}");
        std::fs::write(
            path("rig.toml"),
            format!("format = 1\nstep = '1ms'\n{buses}"),
        )
        .unwrap();
        Recipe::new(path("rig.toml")).load().map(drop)
    };
    load("a.log").unwrap();
    for (log, cause) in [
        ("later.dbc", "would overwrite"),
        ("alias", "would overwrite"),
        ("inner/../b.log", "use one log file"),
    ] {
        let error = load(log).unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
}

#[test]
fn a_capture_that_fills_the_queue_of_a_log_in_the_first_step_is_logged_whole() {
    let capture = "(0.0) can0 200#7017\n".repeat(10_000);
    let mut bench = Bench::playing(DBC, &capture, "log = 'out.log'\nreceive.Command = {}");
    bench.network.begin_step(|_| ());
    bench.network.close();
    let log = std::fs::read(bench.folder.path().join("out.log")).unwrap();
    assert_eq!(read(log).unwrap().len(), 10_000);
}
