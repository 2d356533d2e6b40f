//! `run`, `check` and `show`, and the files that they touch.

use std::{fs, os::unix::process::CommandExt};

use hardloop::rig::built_in_rigs;

use crate::support::{Finished, Workdir};

#[test]
fn a_copy_of_each_built_in_rig_needs_nothing_built_in_and_runs_the_same() {
    for rig in built_in_rigs() {
        let (dir, name) = (Workdir::new(), rig.name);
        assert!(!rig.description.is_empty(), "{name}");
        dir.hardloop(&format!("show {name} --to copy"))
            .expect(0, "");
        let checked = dir
            .hardloop(&format!("check copy/{name}.toml"))
            .expect(0, "");
        assert_eq!(checked.err, "");
        for (rig, csv) in [
            (name.to_owned(), "a.csv"),
            (format!("copy/{name}.toml"), "b.csv"),
        ] {
            dir.hardloop(&format!("run {rig} --clock free --for 8ms --csv {csv}"))
                .expect(0, "");
        }
        assert_eq!(dir.read("a.csv"), dir.read("b.csv"), "{name}");
    }
}

#[test]
fn the_csv_has_a_row_at_zero_and_after_each_step_at_full_precision() {
    let dir = Workdir::with_rig("format = 1\nstep = '0.1 s'\n[output]\n'a,b' = 't / 3'");
    dir.hardloop("run rig.toml --clock free --for 0.2s --csv out.csv --signal 1e-30*t")
        .expect(0, "");
    let csv = dir.read("out.csv");
    let mut lines = csv.lines();
    assert_eq!(lines.next(), Some("t,\"a,b\",1e-30*t"));
    let rows: Vec<Vec<f64>> = lines
        .map(|line| line.split(',').map(|cell| cell.parse().unwrap()).collect())
        .collect();
    assert_eq!(rows, [0.0, 0.1, 0.2].map(|t| [t, t / 3.0, 1e-30 * t]));
}

#[test]
fn the_free_clock_loses_no_row_however_many() {
    let dir = Workdir::with_rig("format = 1\nexpression.x = 't'");
    dir.hardloop("run rig.toml --clock free --for 400s --csv out.csv")
        .expect(0, "");
    let csv = dir.read("out.csv");
    assert_eq!(
        (csv.lines().count(), csv.lines().last()),
        (400_002, Some("400.0,400.0"))
    );
}

#[test]
fn nothing_of_the_users_is_lost() {
    let dir = Workdir::with_rig("format = 1\nduration = '1ms'");
    const RESULTS: &str = "t,x\n0.0,7.0\n";
    dir.write("earlier.csv", RESULTS);
    dir.write("pendulum.toml", "mine");
    dir.hardloop("run rig.toml --csv rig.toml")
        .expect(2, "already an input");
    dir.hardloop("run rig.toml --csv earlier.csv --report ./earlier.csv")
        .expect(2, "already");
    dir.hardloop("run rig.toml --csv earlier.csv --report new.json --set realtime.cpu=999")
        .expect(2, "core");
    dir.hardloop("run rig.toml --csv new --record new")
        .expect(2, "already");
    dir.hardloop("run quarter-car --set bus.chassis.log=new --record ./new --overwrite")
        .expect(2, "the log and the recording");
    dir.hardloop("run rig.toml --control earlier.csv")
        .expect(2, "not a socket");
    dir.hardloop("show pendulum --to .").expect(2, "exists");
    assert_eq!(
        [dir.read("earlier.csv"), dir.read("pendulum.toml")],
        [RESULTS, "mine"]
    );
    assert_eq!(fs::read_dir(dir.path(".")).unwrap().count(), 3);
}

#[test]
fn without_privileges_a_run_says_what_it_lacks_and_a_strict_one_refuses() {
    let dir = Workdir::new();
    fs::copy(env!("CARGO_BIN_EXE_hardloop"), dir.path("hardloop")).unwrap();
    fs::set_permissions(
        dir.path("."),
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    let run = |options: &str| {
        let mut command = std::process::Command::new("bash");
        let script =
            format!("ulimit -r 0 -l 0 && exec ./hardloop run pendulum --for 5ms {options}");
        command.args(["-c", &script]).current_dir(dir.path("."));
        if nix::unistd::geteuid().is_root() {
            command.uid(65534).gid(65534);
        }
        // Another test's child can hold the new file open for an instant, which makes it busy.
        crate::support::eventually(|| {
            Some(Finished::from(command.output().unwrap()))
                .filter(|ended| !ended.err.contains("busy"))
        })
    };
    let ended = run("")
        .expect(0, "SCHED_FIFO priority 80")
        .expect(0, "ulimit -l");
    assert!(
        ended.out.contains("without SCHED_FIFO, memory not locked"),
        "{}",
        ended.out
    );
    assert_eq!(
        run("--set realtime.strict=true")
            .expect(2, "SCHED_FIFO")
            .out,
        ""
    );
}

#[test]
fn a_bus_log_is_an_output_like_any_other() {
    let dir = Workdir::new();
    dir.write("bus.log", "earlier");
    let run = "run quarter-car --clock free --for 1s --set bus.chassis.log";
    dir.hardloop(&format!("{run}=bus.log --control nowhere/socket"))
        .expect(2, "socket");
    assert_eq!(dir.read("bus.log"), "earlier");
    dir.hardloop(&format!("{run}=/dev/full"))
        .expect(3, "log could not be written");
}

#[test]
fn a_dash_is_standard_output_and_holds_nothing_else() {
    let dir = Workdir::with_rig(
        "format = 1\nduration = '1ms'\nexpression.x = '2 * t'\ncheck.it.always = 'x < 1'",
    );
    let out = |command, summary| dir.hardloop(command).expect(0, summary).out;
    let csv = "t,x\n0.0,0.0\n0.001,0.002\n";
    assert_eq!(out("run rig.toml --csv - --record a.mcap", "1 steps"), csv);
    assert_eq!(out("replay a.mcap --csv -", "agree"), csv);
    let xml = out("test rig.toml --junit -", "1 passed");
    assert!(xml.starts_with("<?xml") && xml.ends_with("</testsuites>\n"));
    let json = out("bench rig.toml --time 1ms --report -", "smallest step");
    serde_json::from_str::<serde_json::Value>(&json).unwrap();
    dir.hardloop("run rig.toml --csv - --report /dev/stdout")
        .expect(2, "already");
}

#[test]
fn a_bus_log_spares_a_recording_and_a_segment_has_a_length() {
    let dir =
        Workdir::with_rig("format = 1\nduration = '1ms'\nbus.a = {}\ncheck.it.always = 't < 1'");
    dir.hardloop("run rig.toml --record a.mcap").expect(0, "");
    dir.hardloop("run rig.toml --set bus.a.log=a.mcap")
        .expect(2, "is a recording");
    dir.hardloop("test rig.toml --set bus.a.log=a.mcap")
        .expect(2, "is a recording");
    dir.hardloop("replay a.mcap").expect(0, "");
    dir.hardloop("test rig.toml rig.toml --set bus.a.log=a.log")
        .expect(0, "several tests write");
    dir.hardloop("run rig.toml --record b --segment 0s")
        .expect(2, "longer than 0s");
}

#[test]
fn the_frames_that_are_counted_as_sent_are_those_in_the_log() {
    let dir = Workdir::with_rig(
        "format = 1\nduration = '10ms'\n[bus.a]\ndbc = 'builtin:suspension.dbc'\nlog = 'a.log'\n\
         send.DamperCommand = { every = '1ms', signals.Damping = 1, safe.Damping = 2 }",
    );
    dir.hardloop("run rig.toml --clock free --report a.json")
        .expect(0, "");
    let bus = &dir.json("a.json")["frames"]["buses"][0];
    assert_eq!(
        bus["send"][0]["sent"],
        dir.read("a.log").lines().count(),
        "{bus}"
    );
}

#[test]
fn what_is_legal_but_probably_a_slip_gets_a_warning() {
    for (change, words) in [
        ("realtime.spin=5s", "never sleep"),
        (
            "drill={block='car',at='1h',fault='panic'}",
            "ends before this drill",
        ),
    ] {
        Workdir::new()
            .hardloop(&format!("check quarter-car --set {change}"))
            .expect(0, words);
    }
}
