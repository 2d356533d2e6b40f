//! The send types of Vector's interaction layer, and what a rest-bus leaves unsent.

use hardloop::signal::Snapshot;

use crate::allocations;
use crate::cli::Workdir;
use crate::support::{Bench, refusal};

const DBC: &str = include_str!("cases/send_types.dbc");

/// The step and the first byte of each frame of a message, whose one input is `value` of the step.
fn frames(more_dbc: &str, section: &str, value: impl Fn(u32) -> u8) -> Vec<(u32, u8)> {
    let mut bench = Bench::with(&format!("{DBC}{more_dbc}\n"), "1ms", "receive.'*' = {}").unwrap();
    let ecu = bench.join(section).unwrap();
    let mut heard = Vec::new();
    for step in 0..1200 {
        bench.network.sample(ecu, &[value(step).into()]).unwrap();
        heard.extend(bench.step().iter().map(|frame| (step, frame.data()[0])));
    }
    heard
}

fn pulse(from: u32, to: u32) -> impl Fn(u32) -> u8 {
    move |step| (from..to).contains(&step).into()
}

#[test]
fn a_signal_that_is_sent_on_change_does_not_wait_for_the_cycle() {
    let section = "send.SigEvt.signals.Door = 'x'";
    assert_eq!(
        frames("", section, pulse(300, 9999)),
        [(0, 0), (300, 1), (1000, 1)]
    );
    assert_eq!(
        frames(
            "",
            &format!("{section}\nsend.SigEvt.every = '1s'"),
            pulse(300, 9999)
        ),
        [(0, 0), (1000, 1)]
    );
}

#[test]
fn a_cyclic_signal_beside_it_does() {
    let more = "BA_ \"GenSigSendType\" SG_ 256 Cnt 3;\nBA_ \"GenMsgCycleTime\" BO_ 256 1000;";
    assert_eq!(
        frames(more, "send.App.signals.A = 'x'", pulse(300, 9999)),
        [(0, 0), (1000, 1)]
    );
}

#[test]
fn a_change_is_repeated_at_the_fast_cycle_and_the_next_starts_the_count_again() {
    assert_eq!(
        frames("", "send.Evt.signals.Btn = 'x'", pulse(100, 130)),
        [
            (0, 0),
            (100, 1),
            (120, 1),
            (130, 0),
            (150, 0),
            (170, 0),
            (190, 0)
        ]
    );
}

#[test]
fn a_change_that_a_cyclic_frame_carries_is_repeated_too() {
    let more = "BA_ \"GenMsgSendType\" BO_ 257 0;\nBA_ \"GenMsgCycleTime\" BO_ 257 1000;";
    assert_eq!(
        frames(more, "send.Evt.signals.Btn = 'x'", pulse(1000, 9999)),
        [(0, 0), (1000, 1), (1020, 1), (1040, 1), (1060, 1)]
    );
}

#[test]
fn a_message_goes_only_while_it_is_active_and_once_as_that_ends() {
    let section = "send.IfAct.signals.Req = 'x'";
    assert_eq!(
        frames("", section, pulse(505, 750)),
        [(505, 1), (605, 1), (705, 1), (750, 0)]
    );
    let inverted = "BA_ \"GenSigInactiveValue\" SG_ 258 Req 1;";
    assert_eq!(
        frames(inverted, section, |step| 1 - pulse(505, 650)(step)),
        [(505, 0), (605, 0), (650, 1)]
    );
}

#[test]
fn an_active_signal_puts_the_fast_cycle_in_the_place_of_the_slow_one() {
    let more = "BA_ \"GenSigSendType\" SG_ 259 Door 6;
        BA_ \"GenMsgCycleTimeFast\" BO_ 259 30;\nBA_ \"GenMsgNrOfRepetition\" BO_ 259 2;";
    assert_eq!(
        frames(more, "send.SigEvt.signals.Door = 'x'", pulse(950, 1020)),
        [
            (0, 0),
            (950, 1),
            (980, 1),
            (1010, 1),
            (1020, 0),
            (1050, 0),
            (1080, 0)
        ]
    );
}

#[test]
fn nothing_goes_before_the_start_delay() {
    let more = "BA_ \"GenSigSendType\" SG_ 260 L 3;\nBA_ \"GenMsgCycleTime\" BO_ 260 400;";
    assert_eq!(
        frames(more, "send.Late.signals.L = 'x'", pulse(10, 9999)),
        [(500, 1), (900, 1)]
    );
}

#[test]
fn a_rest_bus_follows_the_send_types() {
    let rig =
        "format = 1\nduration = '2s'\n[bus.b]\ndbc = 'a.dbc'\nlog = 'out.log'\nrest_bus.ecu = 'ECU'
        send.SigEvt.signals.Door = 't > 0.3'\nsend.IfAct.signals.Req = 't > 1.5'";
    let dir = Workdir::with(&[("a.dbc", DBC), ("rig.toml", rig)]);
    dir.run(0, "run rig.toml --clock free");
    let log = dir.read("out.log");
    let first = |frame: &str| &log.lines().find(|line| line.contains(frame)).expect(frame)[1..6];
    assert_eq!(
        [" 103#01", " 102#", " 104#"].map(first),
        ["0.300", "1.500", "0.500"]
    );
}

#[test]
fn events_allocate_nothing_and_are_part_of_the_state() {
    let mut bench = Bench::with(
        DBC,
        "1ms",
        "send.Evt.signals.Btn = 'x'\nsend.IfAct.signals.Req = 'x'",
    )
    .unwrap();
    let run = |bench: &mut Bench, steps| {
        let before = bench.network.totals().sent;
        for _ in 0..steps {
            bench.network.begin_step(|_| ());
            bench.network.sample(bench.rig, &[1.0, 1.0]).unwrap();
            bench.network.end_step(0);
        }
        bench.network.totals().sent - before
    };
    run(&mut bench, 30);
    let saved = Snapshot::of(|state| bench.network.visit_state(state));
    let calls = allocations::calls();
    // Two repetitions are left, and the active message comes at 100 and 200 ms.
    assert_eq!(run(&mut bench, 200), 4);
    saved.restore(|state| bench.network.visit_state(state));
    assert_eq!((run(&mut bench, 200), allocations::calls()), (4, calls));
}

#[test]
fn no_message_goes_at_another_rate_or_identifier_than_its_own() {
    let dbc =
        "BU_: A\nBO_ 1 Fast: 1 A\nBO_ 1075054137 Odd: 1 A\nBA_ \"GenMsgCycleTime\" BO_ 1 0.5;\n";
    assert!(refusal(dbc, "rest_bus.ecu = []").contains("`send.Fast.every = \"1ms\"`"));
    assert!(refusal(dbc, "send.Odd.every = '1s'").contains("more than 29 bits"));
    Bench::with(dbc, "1ms", "send.Odd = { every = '1s', id = 0x639 }").unwrap();

    let dir = Workdir::with(&[("a.dbc", dbc)]);
    dir.run(0, "new . --dbc a.dbc");
    assert!(
        dir.run(0, "run rig.toml --clock free --for 1s")
            .0
            .contains(" 2000 sent")
    );
}

const DIAGNOSTICS: &str = r#"BU_: Tester Ecu
BO_ 256 Speed: 8 Tester
BO_ 1714 Diagnose_01: 8 Tester
BO_ 1793 Heartbeat: 1 Tester
BO_ 2015 Functional: 8 Tester
BO_ 2016 Physical: 8 Tester
BO_ 1840 ToSteering: 8 Tester
BO_ 1536 Marked: 8 Tester
BO_ 1537 DiagReq_Door: 8 Tester
BO_ 2564428017 Long: 8 Tester
BA_DEF_ BO_ "DiagRequest" ENUM "No","Yes";
BA_ "DiagRequest" BO_ 1536 1;
BA_ "GenMsgCycleTime" BO_ 1793 100;
"#;

#[test]
fn nothing_is_sent_on_a_diagnostic_identifier_unasked() {
    let ids = |dir: &Workdir, rig: &str, log: &str| {
        dir.run(
            0,
            &format!("run {rig} --clock free --for 200ms --set bus.car.log={log}"),
        );
        let log = dir.read(log);
        let ids = log
            .lines()
            .filter_map(|line| line.rsplit(' ').next()?.split('#').next());
        Vec::from_iter(ids.collect::<std::collections::BTreeSet<_>>()).join(" ")
    };
    let own = "format = 1\n[bus.car]\ndbc = 'a.dbc'\nrest_bus = { ecu = 'Ecu', every = '50ms' }\nsend.Physical = {}";
    let dir = Workdir::with(&[("a.dbc", DIAGNOSTICS), ("own.toml", own)]);
    assert!(
        dir.run(0, "new bench --dbc a.dbc --ecu Ecu")
            .0
            .contains("6 look like diagnostics")
    );
    assert_eq!(ids(&dir, "bench/rig.toml", "new.log"), "100 6B2 701");
    assert_eq!(ids(&dir, "own.toml", "own.log"), "100 6B2 701 7E0");
}
