//! Programs that misbehave, and rigs that describe them wrongly.

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::{Peer, RIG, Record, answer, build_echo, damping, ended, spawn};
use crate::support::{Workdir, recipe};

#[test]
fn a_program_that_dies_hangs_or_never_comes_fails_the_run_and_the_test() {
    let dir = Workdir::new();
    build_echo(&dir);
    let cases = [
        ("exec ./echo", "", None),
        (
            "exec ./echo crash",
            "",
            Some("ended in the tick of 0.005 s, with signal: 6"),
        ),
        ("./echo fail", "", Some("exited with exit status: 9")),
        (
            "./absent",
            "",
            Some("ended before it joined, with exit status: 127"),
        ),
        (
            "./echo hang",
            "--set lockstep.one.timeout=200ms",
            Some("hangs in the tick of 0 s: it did not answer within 200ms"),
        ),
        (
            "sleep 600",
            "--set lockstep.one.join_timeout=200ms",
            Some("did not join within 200ms (`lockstep.one.join_timeout`)"),
        ),
    ];
    for (command, options, words) in cases {
        let rig = RIG.replace("socket = \"one\"", &format!("command = '{command}'"));
        dir.write(
            "rig.toml",
            &format!("{rig}[check.runs]\neventually = 't > 0.01'"),
        );
        let run = ended(spawn(&dir, options));
        let test = dir.hardloop(&format!("test rig.toml --junit out.xml {options}"));
        let Some(words) = words else {
            run.expect(0, "joined with 1 bus(es)");
            test.expect(0, "");
            assert!(dir.read("out.xml").contains("joined with 1 bus(es)"));
            continue;
        };
        let words = format!("the program `one` {words}");
        run.expect(3, &words);
        let out = test.expect(1, "").out;
        assert!(out.contains(&words), "{out}");
    }
}

#[test]
fn no_step_is_computed_without_its_answer() {
    let dir = Workdir::with_rig(RIG);
    let run = spawn(&dir, "");
    let (mut one, ..) = Peer::join(&dir.path("one"));
    for _ in 0..3 {
        let (time_ns, _) = one.tick().unwrap();
        // However it is cut up.
        for byte in answer(time_ns, &[Record::damping(100)]) {
            one.write(&[byte]);
        }
    }
    one.tick().unwrap();
    drop(one);
    ended(run).expect(3, "`one` closed its socket in the tick of 0.003 s");
    assert_eq!(damping(&dir), [7.0, 7.0, 100.0, 100.0, 100.0]);
    assert_eq!(dir.json("out.json")["ending"], "program-failed");
}

#[test]
fn another_version_is_told_ours_and_refused() {
    let dir = Workdir::with_rig(RIG);
    let greetings: [(&[u8], _); 2] = [
        (
            b"HARDLOOP\x02\0\0\0 and more",
            "speaks version 2 of the protocol, and this hardloop speaks version 1",
        ),
        (
            b"{\"command\": \"status\"}\n",
            "did not begin with `HARDLOOP`",
        ),
    ];
    for (greeting, words) in greetings {
        let run = spawn(&dir, "");
        // A look at whether the socket is in use does not take the program's place.
        drop(Peer::connect(&dir.path("one")));
        let mut one = Peer::connect(&dir.path("one"));
        one.write(greeting);
        assert_eq!(&one.read::<12>(), b"HARDLOOP\x01\0\0\0");
        ended(run).expect(3, words);
    }
}

#[test]
fn each_breach_of_the_protocol_is_named_and_none_of_its_frames_is_sent() {
    let dir = Workdir::with_rig(RIG);
    let changed = |at: usize, byte: u8| {
        let mut bytes = answer(0, &[Record::damping(1), Record::new(0x300, &[0; 8])]);
        bytes[at] = byte;
        bytes
    };
    let cases = [
        (changed(0, 1), "a message of kind 1"),
        (changed(7, 0xFF), "its answer has 4278190082 frames"),
        (changed(4, 1), "more than it was asked for"),
        (changed(8, 5), "it answered for 0.000000005 s"),
        (changed(96 + 9, 8), "the identifier 0x800"),
        (changed(96 + 12, 1), "on its bus 1, and the ticks carry 1"),
        (changed(96 + 13, 8), "the flags 0x8"),
        (changed(96 + 14, 9), "the length 9"),
    ];
    for (bytes, words) in cases {
        let run = spawn(&dir, "");
        let (mut one, ..) = Peer::join(&dir.path("one"));
        one.tick().unwrap();
        one.write(&bytes);
        ended(run).expect(3, words);
        assert_eq!(dir.json("out.json")["lockstep"][0]["frames_sent"], 0);
    }
}

#[test]
fn a_period_that_gathers_too_many_frames_is_an_error() {
    let dir = Workdir::with_rig(RIG);
    let run = spawn(&dir, "--for 3s --set lockstep.one.every=1025ms");
    let (mut one, ..) = Peer::join(&dir.path("one"));
    one.tick().unwrap();
    one.write(&answer(0, &[]));
    ended(run).expect(3, "would get more than 1024 frames in the tick of 1.025 s");
}

#[test]
fn a_signal_ends_a_wait_that_has_no_time_out() {
    let dir = Workdir::with_rig(RIG);
    let run = spawn(&dir, "--set lockstep.one.timeout=forever");
    let (mut one, ..) = Peer::join(&dir.path("one"));
    one.tick().unwrap();
    kill(Pid::from_raw(run.id() as i32), Signal::SIGTERM).unwrap();
    ended(run).expect(0, "");
    assert_eq!(dir.json("out.json")["ending"], "stopped");
}

#[test]
fn mistakes_in_the_section_are_errors_at_load() {
    let cases = [
        ("socket", "", "nothing says how `one` joins"),
        ("bus", "chasis", "did you mean `chassis`?"),
        ("bus", "['chassis', 'chassis']", "named twice"),
        ("every", "1500us", "whole"),
        (
            "frames",
            "interface",
            "no other process can reach `virtual`",
        ),
        ("timeout", "0s", "longer than zero"),
        ("command", "3", "expected a command"),
        ("timout", "1s", "did you mean `timeout`?"),
    ];
    for (key, value, words) in cases {
        let rig = recipe(&RIG.replace("format = 1", ""));
        let loaded = rig.set(&format!("lockstep.one.{key}"), value).load();
        let error = loaded.err().unwrap().to_string();
        assert!(error.contains(words), "{error}");
    }
}
