//! Two rigs and a link, in one process. `tests/system/test_links.py` has them over Zenoh.

use hardloop::{
    rig::Recipe,
    runtime::{Clock, Run},
};
use serde_json::json;

use crate::{
    allocation::load_probe,
    support::{Workdir, eventually, recipe},
};

const PLANT: &str = r#"
format = 1
duration = "200ms"
params = { delay = 0, gain = 3 }
filter.x = { input = "u + sin(40 * t)", frequency = 20, unit = "m" }
delay.u = { input = "wire.command", initial = 7 }
output = { x = "x", u = "u" }

[link.wire]
rig = "law.toml"
params = { delay = "delay", gain = "gain" }
delay = "{delay}ms"
send = ["x"]
receive.command = { safe = 7 }
"#;

const LAW: &str = r#"
format = 1
params = { delay = 0, gain = 3 }
pid.law = { setpoint = 1, measurement = "seen", kp = "gain", ki = 20 }
delay.seen = { input = "wire.x", initial = 0.25 }

[link.wire]
delay = "{delay}ms"
send.command = "law"
receive.x = { unit = "m", safe = 0.25 }
"#;

/// The same loop as one rig, with a delay block in place of each direction of the link.
const WHOLE: &str = r#"
format = 1
duration = "200ms"
params = { delay = 0 }
filter.x = { input = "u + sin(40 * t)", frequency = 20, unit = "m" }
delay.u = { input = "law", by = "{delay + 1}ms", initial = 7 }
pid.law = { setpoint = 1, measurement = "seen", kp = 3, ki = 20 }
delay.seen = { input = "x", by = "{delay + 1}ms", initial = 0.25 }
output = { x = "x", u = "u" }
"#;

fn dir_with(law: &str) -> Workdir {
    let dir = Workdir::with_rig(PLANT);
    dir.write("law.toml", law);
    dir
}

#[test]
fn lockstep_gives_the_bits_of_one_rig_with_delay_blocks() {
    let dir = dir_with(LAW);
    dir.write("whole.toml", WHOLE);
    let mut results = Vec::new();
    for delay in [0, 1, 7, 150] {
        for rig in ["rig", "whole"] {
            dir.hardloop(&format!(
                "run {rig}.toml --clock free --set delay={delay} --csv {rig}.csv"
            ))
            .expect(0, "");
        }
        assert_eq!(dir.read("rig.csv"), dir.read("whole.csv"), "{delay}");
        assert!(!results.contains(&dir.read("rig.csv")));
        results.push(dir.read("rig.csv"));
    }
}

#[test]
fn rigs_with_other_steps_share_a_period_and_units_are_converted() {
    let dir = Workdir::with_rig(
        r#"
        format = 1
        output = { far = "wire.far", age = "wire.age", out = "wire.timed_out", n = "wire.count" }
        [link.wire]
        rig = "peer.toml"
        every = "2ms"
        delay = "2ms"
        receive.far = { unit = "mm", safe = -1 }
        "#,
    );
    dir.write(
        "peer.toml",
        "format = 1\nstep = '250us'\n\
         link.wire = { every = '2ms', send = { unread = 1, far = { value = '1 + 1000 * t', unit = 'm' } } }",
    );
    dir.hardloop("run rig.toml --clock free --for 6ms --csv out.csv")
        .expect(0, "");
    let rows = dir.read("out.csv");
    let rows = rows.lines().skip(2).map(|row| {
        let cells = row.split(',').skip(1).map(|cell| cell.parse().unwrap());
        cells.collect::<Vec<f64>>()
    });
    let expected = [
        [-1.0, 0.0, 1.0, 0.0],
        [-1.0, 0.001, 1.0, 0.0],
        [1000.0, 0.002, 0.0, 1.0],
        [1000.0, 0.003, 0.0, 1.0],
        [3000.0, 0.002, 0.0, 2.0],
        [3000.0, 0.003, 0.0, 2.0],
    ];
    assert_eq!(rows.collect::<Vec<_>>(), expected);
}

#[test]
fn the_flight_computer_flies_the_aircraft_over_its_link() {
    let out = Workdir::new()
        .hardloop("test f16-computer")
        .expect(0, "")
        .out;
    assert!(out.contains("1 passed, 0 failed"), "{out}");
}

#[test]
fn a_real_time_run_goes_on_through_a_pause_and_replays_without_its_peer() {
    let dir = dir_with(LAW);
    let mut rig = dir.start("rig.toml --for forever --record run.mcap --set link.wire.timeout=1h");
    eventually(|| (rig.get("wire.count") > 20.0).then_some(()));
    rig.tell("pause");
    let count = rig.get("wire.count");
    eventually(|| (rig.get("wire.count") > count + 20.0).then_some(()));
    let refusal = rig.refusal(json!({ "command": "param", "values": { "delay": "1" } }));
    assert!(refusal.contains("`link.wire."), "{refusal}");
    rig.tell("reset");
    rig.ask(json!({ "command": "step", "count": 20 }));
    // The main thread prints news only while the run lasts.
    let news = "link wire: its peer has come";
    eventually(|| dir.read("stderr").contains(news).then_some(()));
    rig.stop().expect(0, "");

    let link = &dir.json("report.json")["links"][0];
    assert!(link["received"].as_f64() > Some(40.0) && link["gaps"] == 0);
    std::fs::remove_file(dir.path("law.toml")).unwrap();
    let out = dir.hardloop("replay run.mcap").expect(0, "").out;
    assert!(out.contains("agree in every bit"), "{out}");
}

#[test]
fn a_peer_that_fails_or_ends_early_ends_a_run_in_lockstep() {
    let failing = format!("{LAW}\n[expression]\nroot = 'sqrt(0.0505 - t)'");
    let stopping = format!("{LAW}\n[action.leave]\nat = '50ms'\nstop = true");
    for (law, steps, cause) in [
        (
            &failing,
            51,
            "link `wire`: in its peer, `root` failed in step 51",
        ),
        (&stopping, 50, "its peer ended before this rig's duration"),
    ] {
        let dir = dir_with(law);
        dir.hardloop("run rig.toml --clock free --report report.json")
            .expect(3, cause);
        let report = dir.json("report.json");
        assert_eq!(
            (&report["ending"], &report["steps"]),
            (&json!("link-broken"), &json!(steps))
        );
    }
    dir_with(&stopping)
        .hardloop("run rig.toml --clock free --for forever")
        .expect(0, "");
}

#[test]
fn in_real_time_a_failed_peer_leaves_the_safe_values() {
    let dir = dir_with(&format!(
        "{LAW}\n[expression]\nroot = 'sqrt(100 - wire.count)'"
    ));
    let mut rig = dir.start("rig.toml --for forever --set link.wire.timeout=1h");
    eventually(|| (rig.get("wire.count") > 0.0 && rig.get("wire.timed_out") == 1.0).then_some(()));
    assert_eq!(rig.get("wire.command"), 7.0);
    rig.stop().expect(3, "in its peer, `root` failed");
}

#[test]
fn a_value_that_is_not_finite_is_a_fault_and_is_never_sent() {
    let dir = dir_with(LAW);
    dir.write(
        "rig.toml",
        &PLANT.replace("send = [\"x\"]", "send.x = 'sqrt(0.0105 - t)'"),
    );
    dir.hardloop("run rig.toml --clock free --report report.json")
        .expect(3, "`wire` failed in step 11");
    assert_eq!(dir.json("report.json")["links"][0]["sent"], 11);
}

#[test]
fn ends_that_do_not_fit_are_refused_by_check() {
    for (right, wrong, cause) in [
        (
            "send.command",
            "send.comand",
            "receives `command`, which its peer does not send; it sends `comand`",
        ),
        (
            "unit = \"m\"",
            "unit = \"kg\"",
            "this rig sends `x` in `m`, which does not convert to the `kg`",
        ),
        (
            "delay = \"{delay}ms\"",
            "every = '1s'",
            "its peer sends every 1s, and this rig times out after 100ms",
        ),
        (
            "[link.wire]",
            "[link.wire]\nenabled = false\n[link.cable]",
            "does not say where its peer is",
        ),
    ] {
        dir_with(&LAW.replace(right, wrong))
            .hardloop("check rig.toml")
            .expect(2, cause);
    }
    dir_with("format = 1\nparams = { delay = 0, gain = 0 }")
        .hardloop("check rig.toml")
        .expect(2, "`law.toml` has no `[link.wire]`");
    dir_with(&format!("step = '2ms'\n{LAW}"))
        .hardloop("run rig.toml --clock free")
        .expect(3, "this rig exchanges every 1ms, and its peer every 2ms");
}

#[test]
fn a_mistake_in_the_section_names_its_cause() {
    let many: Vec<String> = (0..1001).map(|index| format!("s{index}")).collect();
    for (keys, cause) in [
        ("listen = '0.0.0.0:7447'", "run `hardloop key link.pem`"),
        ("listen = '[::]:7447'", "needs a `key`"),
        (
            "listen = ['localhost:7447', 'localhost.test:7447']",
            "needs a `key`",
        ),
        ("listen = '192.0.2.1:7447'\nkey = ''", "needs a `key`"),
        ("listen = '7447'", "is not HOST:PORT"),
        ("listen = 'udp/127.0.0.1:7447'", "is not HOST:PORT"),
        ("listen = '127.0.0.1:7447#iface=lo'", "is not HOST:PORT"),
        ("listen = '127.0.0.1:0'", "is not HOST:PORT"),
        ("delay = '1500us'", "0 to 250 whole periods of 1ms"),
        ("delay = '251ms'", "0 to 250 whole periods of 1ms"),
        ("delay = '5ms'\ntimeout = '6ms'", "which come to 6ms"),
        ("patience = '10ms'", "1s or more"),
        ("send.age = 1", "has a signal `age` already"),
        ("send.x = 1\nreceive = ['x']", "has a signal `x` already"),
        ("send = ['nothing']", "unknown signal `nothing`"),
        ("send = 'x'", "a table, or a list of names"),
        ("receive.jet.pitch = {}", "put a name with dots in quotes"),
        ("timout = '1s'", "did you mean `timeout`?"),
        (&format!("receive = {many:?}"), "up to 1000 signals"),
    ] {
        let text = format!("[link.wire]\nconnect = '127.0.0.1:7447'\n{keys}");
        let error = recipe(&text).load().err().unwrap().to_string();
        assert!(
            error.contains(cause) && error.contains("rig.toml:"),
            "{error}"
        );
    }
}

#[cfg(not(feature = "zenoh"))]
#[test]
fn a_build_without_zenoh_says_how_to_get_it() {
    let (dir, rig) = (Workdir::new(), "f16-aircraft --set listen=127.0.0.1:7447");
    let checked = dir.hardloop(&format!("check {rig}")).expect(0, "");
    assert!(checked.out.contains("which this build lacks"));
    dir.hardloop(&format!("run {rig}"))
        .expect(2, "--features zenoh");
    dir.hardloop("key link.pem").expect(2, "--features zenoh");
}

#[test]
fn the_loop_allocates_nothing_for_a_link_on_either_clock() {
    let dir = dir_with(LAW);
    dir.write("rig.toml", &format!("probe.calls = {{}}\n{PLANT}"));
    for clock in [Clock::Realtime, Clock::Free] {
        let recipe = Recipe::new(dir.path("rig.toml")).kind("probe", load_probe);
        let mut rig = recipe.set("duration", "forever").load().unwrap();
        rig.settings.clock = clock;
        let mut run = Run::prepare(rig.machine, rig.settings, None).unwrap();
        run.start_paused();
        let after = |steps| {
            run.controller().step(steps).unwrap();
            run.controller().get(&["calls", "wire.count"]).unwrap().1
        };
        let first = after(1);
        let later = eventually(|| Some(after(100)).filter(|later| later[1] > first[1] + 600.0));
        assert_eq!(later[0], first[0]);
    }
}
