//! UDS in rigs. The ECU is a log of frames, a virtual ECU, or this test on an slcan bus.

mod field;

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    thread,
};

use hardloop::rig::Recipe;
use serde_json::json;

use crate::{
    allocations,
    support::{Finished, Workdir, eventually, recipe},
};

const TESTER: &str = "
[uds.abs]
request_id = 0x7E0
response_id = 0x7E8
functional_id = 0x7DF
timeout = '50ms'
pending_timeout = '100ms'
frame_timeout = '30ms'
max_pending = 2
";

/// Runs `sections` as a test. The ECU sends each frame at its time, in ms.
fn test(sections: &str, frames: &[(u32, &str)]) -> (Finished, Workdir) {
    let bus = "bus.a = { interface = 'log:ecu.log', log = 'all.log' }";
    let dir = Workdir::with_rig(&format!(
        "format = 1\nduration = '400ms'\n{bus}\n{TESTER}\n{sections}"
    ));
    let lines = frames
        .iter()
        .map(|(ms, data)| format!("(0.{ms:03}000) a 7E8#{data}\n"));
    dir.write(
        "ecu.log",
        &format!("(0.000000) a 001#\n{}", String::from_iter(lines)),
    );
    (dir.hardloop("test rig.toml --record kept"), dir)
}

/// The time in µs and the text of each frame that the tester sent.
fn requests(dir: &Workdir) -> Vec<(u64, String)> {
    let log = dir.read("all.log");
    let frames = log
        .lines()
        .filter(|line| !line.contains("7E8#"))
        .map(|line| {
            let words: Vec<_> = line.split(' ').collect();
            let time = words[0]
                .replace(['(', ')', '.'], "")
                .parse::<u64>()
                .unwrap();
            (time, words[2].to_owned())
        });
    frames.collect()
}

#[track_caller]
fn assert_says(ended: &Finished, status: i32, words: &str) {
    let text = format!("{}{}", ended.out, ended.err);
    assert!(ended.status == status && text.contains(words), "{text}");
}

const TWO_CODES: [(u32, &str); 2] = [(10, "100B5902FF40351C"), (15, "2109C1000008")];

#[test]
fn a_trouble_code_is_read_and_cleared() {
    let check = "[check.codes]
requests = [
  { send = 'read-dtcs', expect = ['U0100', 'C0035-1C'], into = 'count' },
  'clear-dtcs',
  { send = 'read-dtcs', expect = [], after = '20ms' },
]
[check.counted]
eventually = 'codes.count == 2'";
    let rest = [(20, "037F1478"), (100, "0154"), (130, "035902FF")];
    let (ended, dir) = test(check, &[&TWO_CODES[..], &rest].concat());
    assert_eq!(ended.status, 0, "{}", ended.out);
    let (times, frames): (Vec<_>, Vec<_>) = requests(&dir).into_iter().unzip();
    let expected = [
        "031902AFCCCCCCCC",
        "300000CCCCCCCCCC",
        "0414FFFFFFCCCCCC",
        "031902AFCCCCCCCC",
    ];
    assert_eq!(frames, expected.map(|data| format!("7E0#{data}")));
    assert_eq!(times[3] - times[2], 85_000 + 20_000);
}

#[test]
fn a_failure_says_what_was_read() {
    let read = "but read C0035-1C (status 09), U0100-00 (status 08)";
    for (keys, wanted) in [
        ("expect = ['C0035']", "C0035"),
        ("expect = []", "no trouble codes"),
        ("includes = 'C0035-1D'", "at least C0035-1D"),
        ("excludes = ['P0001', 'U0100']", "no P0001, U0100"),
        ("error = 0x22", "the negative response 0x22"),
    ] {
        let check = format!("[check.q]\nrequests = [{{ send = 'read-dtcs', {keys} }}, 'reset']");
        let (ended, dir) = test(&check, &TWO_CODES);
        let words = format!("request 1 of 2, `read-dtcs`: expected {wanted}, {read}");
        assert_says(&ended, 1, &words);
        assert_eq!(requests(&dir).len(), 2, "it went on after the failure");
    }
    for (keys, words) in [
        (
            "expect = '41 ?? 44'",
            "expected 41 ?? 44, but read 41 42 43 (\"ABC\")",
        ),
        (
            "expect = 'text:AB'",
            "expected 41 42 (\"AB\"), but read 41 42 43",
        ),
    ] {
        let check = format!("[check.q]\nrequests = [{{ send = 'read F190', {keys} }}]");
        assert_says(&test(&check, &[(5, "0662F190414243")]).0, 1, words);
    }
}

#[test]
fn every_failure_has_a_name_that_a_rig_can_expect() {
    let (first, pending) = ((5, "101B62F190000000"), "037F2278");
    let (one, three) = ((10, "2100000000000000"), (12, "2300000000000000"));
    for (frames, name) in [
        (&[][..], "no-response"),
        (&[(60, "0462F19001")], "no-response"),
        (&[(5, "037F2231")], "request-out-of-range"),
        (&[(5, "037F22F0")], "negative-response"),
        (&[(5, pending)], "pending-timeout"),
        (
            &[(5, pending), (95, pending), (185, pending)],
            "too-many-pending",
        ),
        (&[(5, "0462F19101")], "wrong-response"),
        (&[(5, "025001")], "wrong-response"),
        (&[first, one, three], "lost-frame"),
        (&[first, one], "lost-frame"),
        (&[first, one, one], "repeated-frame"),
        (&[first, first], "repeated-frame"),
        (&[(5, "1000000100000000")], "too-long"),
        (&[(5, "0762")], "malformed-frame"),
    ] {
        let (ended, _) = test(
            "[diagnose.q]\nrequests = 'read F190'\n[check.b]\nalways = 1",
            frames,
        );
        assert_says(
            &ended,
            1,
            &format!("`q`, request 1 of 1, `read F190`: {name}: "),
        );
        let check = format!("[check.q]\nrequests = [{{ send = 'read F190', error = '{name}' }}]");
        // An empty bus meets no expectation.
        let status = i32::from(frames.is_empty());
        assert_eq!(test(&check, frames).0.status, status, "{name}");
    }
}

#[test]
fn requests_that_the_run_cuts_short_or_never_begins_do_not_pass() {
    let (ended, _) = test("[check.q]\nat = '390ms'\nrequests = 'reset'", &[]);
    assert_says(&ended, 1, "request 1 of 1, `reset`: the run ended first");
    let (ended, _) = test("[check.q]\nwhen = 't > 9'\nrequests = 'reset'", &[]);
    assert_says(&ended, 1, "never put to the test");
    let sections = "[diagnose.q]\nwhen = 't > 9'\nrequests = 'reset'\n[check.b]\nalways = 1";
    assert_says(&test(sections, &[]).0, 1, "`q` never began");
}

#[test]
fn the_end_of_a_run_does_not_hide_that_a_polled_ecu_has_gone_silent() {
    let silent = "request 1 of 1, `tester-present`: the run ended first, after a wait of 0.";
    let timed_out = "request 1 of 1, `tester-present`: no-response";
    // The second request leaves at 379 ms, 319 ms and 348 ms. The last times out in the last step.
    for (every, timeout, status, words) in [
        (370, 1000, 0, ""),
        (310, 1000, 1, silent),
        (339, 50, 1, timed_out),
    ] {
        for kind in ["check", "diagnose"] {
            let sections = format!(
                "[{kind}.q]\nat = '10ms'\nevery = '{every}ms'\nrequests = 'tester-present'
[check.b]\nalways = 1"
            );
            let (_, dir) = test(&sections, &[(15, "027E00")]);
            let ended = dir.hardloop(&format!("test rig.toml --set uds.abs.timeout={timeout}ms"));
            assert_says(&ended, status, words);
        }
    }
}

#[test]
fn polling_keeps_its_period_and_silence_brings_a_tester_present() {
    let sections = "tester_present = '100ms'
[diagnose.poll]
at = '10ms'
every = '20ms'
for = '50ms'
requests = { send = 'read 0101', into = 'volts' }
[check.quiet]
when = 'poll.volts == 259'
requests = { send = 'raw 10 83', functional = true }";
    let frames = [
        (15, "056201010101"),
        (35, "056201010102"),
        (55, "056201010103"),
    ];
    let (ended, dir) = test(sections, &frames);
    assert_eq!(ended.status, 0, "{}", ended.out);
    let sent = requests(&dir);
    let sent = sent.iter().map(|(time, frame)| (time / 1000, &frame[..10]));
    let (poll, present) = ("7E0#032201", "7E0#023E80");
    assert_eq!(
        Vec::from_iter(sent),
        [
            (9, poll),
            (29, poll),
            (49, poll),
            (55, "7DF#021083"),
            (206, present),
            (306, present)
        ]
    );
}

#[test]
fn a_request_leaves_the_ecu_time_for_the_tester_present_before_it() {
    let sections = "tester_present = '100ms'
[check.q]\nat = '105ms'\nrequests = { send = 'reset', error = 'no-response' }";
    // An answer shows that the ECU is free again.
    for (frames, gaps_ms) in [(&[][..], 50..53), (&[(120, "037F3E12")], 20..23)] {
        let (_, dir) = test(sections, frames);
        assert_says(
            &dir.hardloop("test rig.toml --set uds.abs.timeout=99ms"),
            i32::from(frames.is_empty()),
            "",
        );
        let sent = requests(&dir);
        assert_eq!([&sent[0].1[4..10], &sent[1].1[4..10]], ["023E80", "021101"]);
        assert!(
            gaps_ms.contains(&((sent[1].0 - sent[0].0) / 1000)),
            "{sent:?}"
        );
    }
}

/// A virtual ECU that takes a write of 100 bytes with this separation time, under a flood.
fn virtual_bench(separation: u8) -> Workdir {
    let dir = Workdir::with_rig(&format!(
        "format = 1\nduration = '200ms'\nbus.a.log = 'all.log'\necu.e.rig = 'ecu.toml'\n{TESTER}
[inject.busy]\nbus = 'a'\nkind = 'flood'\nload = 0.5\nat = '0s'
[diagnose.write]\nat = '5ms'\nrequests = 'write 0000 {}'\n[check.done]\neventually = 'write > 0'",
        "AB".repeat(100)
    ));
    let signal = |byte: u32| format!(" SG_ B{byte} : {}|8@1+ (1,0) [0|0] \"\" X\n", 8 * byte);
    let signals = String::from_iter((0..4).map(signal));
    dir.write(
        "ecu.dbc",
        &format!("BO_ 2016 In: 8 X\n{signals}BO_ 2024 Out: 8 X\n{signals}"),
    );
    dir.write(
        "ecu.toml",
        &format!(
            "format = 1\n[bus.a]\ndbc = 'ecu.dbc'\nreceive.In = {{}}\n[bus.a.send.Out]\non_change = true
signals.B0 = 'if(a.In.count == 15, 3, 48 * (a.In.count > 0))'
signals.B1 = 'if(a.In.count == 15, 110, 0)'
signals.B2 = 'if(a.In.count == 15, 0, {separation})'"
        ),
    );
    dir
}

#[test]
fn on_a_busy_virtual_bus_no_frame_is_replaced_overtaken_or_too_early() {
    for (separation, least_gap_us) in [(0, 0), (0xF5, 500), (3, 3000)] {
        let dir = virtual_bench(separation);
        assert_says(&dir.hardloop("test rig.toml"), 0, "");
        let mut sent = requests(&dir);
        sent.retain(|(_, frame)| frame.starts_with("7E0#2"));
        let numbers = String::from_iter(sent.iter().map(|(_, frame)| &frame[5..6]));
        assert_eq!(numbers, "123456789ABCDE");
        // The log has the end of each frame, and one takes 270 µs.
        let gaps = sent.windows(2).map(|pair| pair[1].0 - pair[0].0 - 270);
        assert!(gaps.clone().min() >= Some(least_gap_us));
        assert!(gaps.max() <= Some(least_gap_us + 2000));
    }
}

#[test]
fn a_dialogue_allocates_nothing() {
    let dir = virtual_bench(0);
    let mut machine = Recipe::new(dir.path("rig.toml")).load().unwrap().machine;
    let before = allocations::calls();
    (0..100).for_each(|_| machine.step().unwrap());
    assert_eq!(allocations::calls(), before);
    let slot = machine.catalogue().slot("write").unwrap();
    assert_eq!(machine.values()[slot], 1.0);
}

#[test]
fn a_request_steps_a_paused_free_clock_and_a_reset_repeats_the_scenario() {
    let dir = virtual_bench(0);
    let mut daemon = dir.start("rig.toml --clock free --paused --for forever --record run.mcap");
    daemon.ask(json!({ "command": "step-until", "condition": "write != 0", "within": "1s" }));
    assert_eq!(daemon.get("write"), 1.0);
    let before = daemon.tell("status")["step"].as_u64().unwrap();
    let reply = daemon.ask(json!({ "command": "uds", "request": "reset", "functional": true }));
    assert_eq!(reply["failure"]["name"], "no-response");
    assert!(
        (50..55).contains(&(reply["step"].as_u64().unwrap() - before)),
        "{reply}"
    );
    assert_eq!(daemon.tell("status")["state"], "paused");
    let refusal = daemon.refusal(json!({ "command": "uds", "tester": "ab", "request": "reset" }));
    assert!(refusal.contains("did you mean `abs`?"), "{refusal}");

    // This ECU counts frames, so it does not answer a second time.
    daemon.tell("reset");
    assert_eq!(daemon.get("write"), 0.0);
    daemon.ask(json!({ "command": "step", "count": 100 }));
    assert_eq!(daemon.get("write"), -1.0);
    assert_says(&daemon.stop(), 0, "`write`, request 1 of 1");
    assert_says(&dir.hardloop("replay run.mcap"), 0, "agree in every bit");
}

/// Joins the slcan server that `log` names, and answers frames until that closes.
fn serve(log: &str) -> thread::JoinHandle<()> {
    let address = log.split_once("slcan://").unwrap().1;
    let address = address
        .split([' ', '\n'])
        .next()
        .unwrap()
        .trim_end_matches(':');
    let mut stream = TcpStream::connect(address).unwrap();
    let lines = BufReader::new(stream.try_clone().unwrap()).split(b'\r');
    stream.write_all(b"O\r").unwrap();
    thread::spawn(move || {
        for line in lines.map_while(Result::ok) {
            let answer = match line.get(5..9) {
                Some(b"0319") => "t7E88100B5902FF40351C\r",
                Some(b"3000") => "t7E862109C1000008\r",
                Some(b"0322") => "t7E84037F2231\r",
                // It takes 100 bytes and the identifier, 2 ms apart.
                Some(b"1067") => "t7E83300002\r",
                Some(b"2EAB") => "t7E84036E0101\r",
                _ => "",
            };
            _ = stream.write_all(answer.as_bytes());
        }
    })
}

const CODES_SHOWN: &str =
    "C0035-1C  status 09  failed, confirmed\nU0100-00  status 08  confirmed\n";

#[test]
fn commands_on_a_running_rig_are_answered_and_replay_from_any_segment() {
    let dir = Workdir::with_rig(
        "format = 1\nbus.a.interface = 'slcan://127.0.0.1:0'
uds.abs = { request_id = 0x7E0, response_id = 0x7E8, timeout = '2min', frame_timeout = '2min' }",
    );
    let daemon = dir.start("rig.toml --record all --segment 15ms");
    let ecu = serve(&eventually(|| {
        Some(dir.read("stderr")).filter(|it| it.contains("kbit/s"))
    }));
    // A request that goes out before the rig has seen the ECU join would be lost.
    let _later_client = daemon.listen();
    assert_eq!(
        dir.hardloop("control socket uds read-dtcs")
            .expect(0, "")
            .out,
        CODES_SHOWN
    );
    dir.hardloop("control socket uds read F190").expect(
        1,
        "request-out-of-range: the ECU refused, with the code 0x31",
    );
    let write = format!("control socket uds write 0101 {}", "AB".repeat(100));
    assert_eq!(dir.hardloop(&write).expect(0, "").out, "done\n");
    assert_says(&daemon.stop(), 0, "18 sent");
    ecu.join().unwrap();
    let mut segments = Vec::from_iter(
        dir.path("all")
            .read_dir()
            .unwrap()
            .map(|it| it.unwrap().path()),
    );
    segments.sort();
    for segment in segments.iter().rev().take(8) {
        let ended = dir.hardloop(&format!("replay {}", segment.display()));
        assert_says(&ended, 0, "agree in every bit");
    }
}

#[test]
fn the_command_line_needs_no_rig() {
    let dir = Workdir::new();
    let ask = |words: &str| {
        let ids = "--request-id 7E0 --response-id 0x7E8";
        let mut command = dir.command(&format!("uds slcan://127.0.0.1:0 {ids} {words}"));
        let mut child = command.spawn().unwrap();
        let (mut err, mut line) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        err.read_line(&mut line).unwrap();
        serve(&line);
        let err = std::io::read_to_string(err).unwrap();
        Finished {
            err,
            ..child.wait_with_output().unwrap().into()
        }
    };
    let patient = "--set timeout=2min --set frame_timeout=2min";
    assert_eq!(
        ask(&format!("{patient} read-dtcs")).expect(0, "").out,
        CODES_SHOWN
    );
    ask("reset --set timeout=10ms --set frame_timeout=2min").expect(3, "no-response");
    dir.hardloop("uds virtual --request-id 7E0 --response-id 7E8 reset")
        .expect(2, "hardloop control SOCKET uds");
}

#[test]
fn mistakes_name_their_place_and_cause() {
    let requests = |text: &str| format!("[diagnose.q]\nrequests = [{text}]");
    for (sections, words) in [
        (requests("'read-dtc'"), "did you mean `read-dtcs`?"),
        (requests("'read F1'"), "the form is read ID"),
        (requests("'write F190 0'"), "`0` is not whole bytes"),
        (
            requests("'session extnded'"),
            "the form is session default|",
        ),
        (requests(""), "from 1 to 1024 requests"),
        (
            requests("{ send = 'reset', expect = 1 }"),
            "write bytes in quotes",
        ),
        (
            requests("{ send = 'reset', includes = 'P0001' }"),
            "only `read-dtcs`",
        ),
        (
            requests("{ send = 'read-dtcs', includes = [] }"),
            "demands nothing",
        ),
        (
            requests("{ send = 'read-dtcs', expect = ['P4000'] }"),
            "not a trouble code",
        ),
        (
            requests("{ send = 'reset', error = 'no-responce' }"),
            "did you mean `no-response`?",
        ),
        (
            requests("{ send = 'reset', into = 'failed' }"),
            "own signals",
        ),
        (
            requests("{ send = 'write 0101 0102030405', functional = true }"),
            "holds 7",
        ),
        (
            requests("'reset'") + "\nuds = 'engine'",
            "unknown tester `engine`",
        ),
        (requests("'reset'") + "\nfor = '1s'", "needs `every`"),
        ("separation = '1500us'".into(), "no code for this time"),
        ("frame_length = 12".into(), "needs `fd = true`"),
        ("fd = true\nframe_length = 13".into(), "8, 12, 16"),
        ("request_address = 1".into(), "needs a `functional_address`"),
        (
            "[uds.b]\nrequest_id = 1\nresponse_id = 0x7E8".into(),
            "`abs` has these addresses",
        ),
        (
            "[bus.a]\ndbc = 'builtin:suspension.dbc'\nsend.DamperCommand = { id = 0x7E0, every = '1s' }"
                .into(),
            "the rig sends the identifier 0x7E0",
        ),
        ("[bus.a]\nlisten_only = true".into(), "listen-only"),
    ] {
        let bus = if sections.contains("[bus.a]") {
            ""
        } else {
            "bus.a = {}"
        };
        let error = recipe(&format!("{bus}\n{TESTER}{sections}")).load().err();
        let error = error.map(|error| error.to_string()).unwrap_or_default();
        assert!(
            error.starts_with("rig.toml:") && error.contains(words),
            "{sections}: {error}"
        );
    }
}

#[test]
fn check_lists_the_testers() {
    let checked = virtual_bench(0).hardloop("check rig.toml");
    assert_says(&checked, 0, "uds abs: a diagnostic tester");
}
