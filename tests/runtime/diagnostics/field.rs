//! ECUs as the field has them: with times of their own, and with zeros after their responses.

use super::{Finished, Workdir, assert_says};

/// Runs `requests` through a tester with only these `keys`. The ECU sends each frame at its time, in ms.
fn test(keys: &str, requests: &str, frames: &[(u32, &str)]) -> Finished {
    let dir = Workdir::with_rig(&format!(
        "format = 1\nstep = '5ms'\nduration = '12s'\nbus.a.interface = 'log:ecu.log'
[uds.abs]\nrequest_id = 0x7E0\nresponse_id = 0x7E8\n{keys}\n[check.q]\nrequests = {requests}"
    ));
    let line =
        |&(ms, data): &(u32, &str)| format!("({}.{:03}000) a 7E8#{data}\n", ms / 1000, ms % 1000);
    let lines = String::from_iter(frames.iter().map(line));
    dir.write("ecu.log", &format!("(0.000000) a 001#\n{lines}"));
    dir.hardloop("test rig.toml")
}

/// P2 of 2 s with P2* of 10 s, and 50 ms with 1 s.
const SLOW: (u32, &str) = (20, "06500307D003E8");
const QUICK: (u32, &str) = (20, "06500300320064");
const PENDING: (u32, &str) = (60, "037F2278");
const VALUE: &str = "0462F19001";

#[test]
fn the_tester_waits_what_the_ecu_announces_and_a_margin() {
    let requests = "['session extended', 'read F190']";
    for (keys, frames, status, words) in [
        ("", &[SLOW, (2100, VALUE)][..], 0, ""),
        ("", &[SLOW, (2160, VALUE)], 1, "(P2), which is 2100ms"),
        ("", &[SLOW, PENDING, (10_140, VALUE)], 0, ""),
        (
            "",
            &[SLOW, PENDING, (10_190, VALUE)],
            1,
            "(P2*), which is 10100ms",
        ),
        ("", &[QUICK, (160, VALUE)], 0, ""),
        ("", &[QUICK, (210, VALUE)], 1, "(P2), which is 150ms"),
        (
            "",
            &[QUICK, PENDING, (1190, VALUE)],
            1,
            "(P2*), which is 1100ms",
        ),
        ("timeout = '1s'", &[SLOW, (1100, VALUE)], 1, "which is 1s"),
        ("timeout = '1s'", &[QUICK, (900, VALUE)], 0, ""),
        (
            "pending_timeout = '3s'",
            &[QUICK, PENDING, (3000, VALUE)],
            0,
            "",
        ),
        // These announce nothing.
        ("", &[(20, "025003"), (1000, VALUE)], 0, ""),
        (
            "",
            &[(20, "0750030000000000"), PENDING, (5140, VALUE)],
            0,
            "",
        ),
    ] {
        assert_says(&test(keys, requests, frames), status, words);
    }
}

#[test]
fn a_reset_ends_a_sessions_short_waits_and_keeps_its_long_ones() {
    let requests = "['session extended', 'reset', 'read F190']";
    for (session, answer_ms) in [(QUICK, 900), (SLOW, 2000)] {
        let frames = [session, (50, "025101"), (answer_ms, VALUE)];
        assert_says(&test("", requests, &frames), 0, "");
    }
}

#[test]
fn zeros_after_a_response_are_no_trouble_code_and_no_data() {
    for (request, frame, status, words) in [
        ("send = 'read-dtcs', expect = []", "075902FF00000000", 0, ""),
        ("send = 'read-dtcs', expect = []", "055902FF0000", 0, ""),
        (
            "send = 'read-dtcs', includes = 'P0000'",
            "075902FF00000000",
            1,
            "read no trouble codes",
        ),
        (
            "send = 'read-dtcs', expect = 'P0000'",
            "075902FF00000008",
            0,
            "",
        ),
        ("send = 'read-dtcs'", "055902FF0035", 1, "wrong-response"),
        ("send = 'read-dtcs'", "025902", 1, "wrong-response"),
        (
            "send = 'read F190', expect = '2A'",
            "0762F1902A000000",
            0,
            "",
        ),
        (
            "send = 'read F190', expect = '2A'",
            "0762F1902A000100",
            1,
            "read 2A 00 01 00",
        ),
        (
            "send = 'read F190', expect = '2A 00'",
            "0462F1902A",
            1,
            "but read 2A",
        ),
        (
            "send = 'raw 22 F1 90', expect = '62 F1 90 2A'",
            "0562F1902A00",
            1,
            "2A 00",
        ),
        (
            "send = 'read F190', error = 0x31",
            "077F223100000000",
            0,
            "",
        ),
        (
            "send = 'read F190'",
            "077F227800000000",
            1,
            "pending-timeout",
        ),
    ] {
        let ended = test("", &format!("[{{ {request} }}]"), &[(20, frame)]);
        assert_says(&ended, status, words);
    }
}

#[test]
fn padding_does_not_multiply_a_number() {
    let frames = [(20, "077E000000000000"), (50, "0762014234BC0000")];
    let requests = |length: &str| {
        format!(
            "['tester-present', {{ send = 'read 0142', into = 'mv'{length} }}]
[check.value]\neventually = 'q.mv == 13500'"
        )
    };
    assert_says(&test("", &requests(", expect = '?? ??'"), &frames), 0, "");
    assert_says(&test("", &requests(""), &frames), 1, "give the length");
}
