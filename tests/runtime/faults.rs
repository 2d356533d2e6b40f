//! Each fault is injected, and the bus is watched from outside.

use std::{fs, io::Read, os::unix::fs::OpenOptionsExt};

use nix::{
    sys::{
        signal::{Signal, kill},
        stat::Mode,
    },
    unistd::{Pid, mkfifo},
};
use serde_json::json;

use crate::support::{Finished, SENDER, Workdir, eventually};

#[test]
fn a_failing_block_is_named_and_only_valid_then_safe_values_reach_the_bus() {
    for thread in ["loop", "other"] {
        for kind in ["non-finite", "not-converged", "panic"] {
            let dir = Workdir::with_rig(&format!(
                "{SENDER}[drill]\nblock = 'smooth'\nat = '20ms'\nfault = '{kind}'"
            ));
            let mut daemon = dir.start(&format!(
                "rig.toml --paused --csv out.csv --set filter.smooth.thread={thread}"
            ));
            let listener = daemon.listen();
            daemon.tell("resume");
            let step = if thread == "loop" { 20 } else { 21 };
            daemon
                .wait()
                .expect(3, &format!("`smooth` failed in step {step}"));

            let levels: Vec<u16> = listener.collect();
            assert_eq!(
                levels.split_last(),
                Some((&7, &vec![100; levels.len() - 1][..]))
            );
            let report = dir.json("report.json");
            assert_eq!(
                (&report["ending"], &report["faults"][0]["kind"]),
                (&json!("fault"), &json!(kind))
            );
            assert_eq!(dir.read("out.csv").lines().count(), 1 + step);
        }
    }
}

#[test]
fn a_formula_that_turns_invalid_is_a_fault_too() {
    let dir = Workdir::with_rig("format = 1\nexpression.root = 'sqrt(0.0105 - t)'");
    dir.hardloop("run rig.toml --clock free --for 1s")
        .expect(3, "step 11 (t = 0.011 s): the signal `root` is not finite");
}

#[test]
fn under_the_safe_policy_safe_frames_go_on_until_a_reset() {
    let dir = Workdir::with_rig(&SENDER.replace("gain * smooth", "100 + 0 / (knob - 1)"));
    let mut daemon = dir.start("rig.toml --set policy.on_fault=safe");
    let mut listener = daemon.listen();
    assert_eq!(listener.next(), Some(100));
    daemon.ask(json!({ "command": "set", "signal": "knob", "value": 1 }));
    assert!(
        listener
            .by_ref()
            .skip_while(|&level| level == 100)
            .take(20)
            .eq([7; 20])
    );
    let status = daemon.tell("status");
    assert_eq!(
        (&status["state"], &status["last_fault"]["block"]),
        (&json!("safe"), &json!("level"))
    );
    assert!(
        daemon
            .refusal(json!({ "command": "resume" }))
            .contains("reset it first")
    );

    daemon.tell("reset");
    daemon.tell("resume");
    assert_eq!(listener.find(|&level| level != 7), Some(100));
    daemon.stop().expect(3, "`level` failed");
}

#[test]
fn sigterm_and_sigint_send_the_safe_values_and_finish_the_files() {
    for signal in [Signal::SIGTERM, Signal::SIGINT] {
        let dir = Workdir::with_rig(SENDER);
        let daemon = dir.start("rig.toml --csv out.csv");
        let mut listener = daemon.listen();
        assert_eq!(listener.nth(5), Some(100));
        kill(Pid::from_raw(daemon.id()), signal).unwrap();
        daemon.wait().expect(0, "");
        assert_eq!(listener.last(), Some(7));
        let report = dir.json("report.json");
        assert_eq!(report["ending"], "stopped");
        assert_eq!(report["steps"], dir.read("out.csv").lines().count() - 2);
        assert!(!dir.path("socket").exists());
    }
}

fn stalled(policy: &str, status: i32) -> serde_json::Value {
    let dir = Workdir::with_rig(&format!(
        "{SENDER}[drill]\nblock = 'smooth'\nat = '5ms'\nstall = '30ms'"
    ));
    dir.hardloop(&format!(
        "run rig.toml --for 60ms --report report.json {policy}"
    ))
    .expect(status, "");
    dir.json("report.json")
}

#[test]
fn each_overrun_policy_does_what_it_says() {
    let count = |report: &serde_json::Value, key: &str| report[key].as_u64().unwrap();
    let caught_up = stalled("--set policy.max_catch_up=1h", 0);
    assert_eq!(
        (
            count(&caught_up, "steps"),
            count(&caught_up, "skipped_periods")
        ),
        (60, 0)
    );
    assert!(count(&caught_up, "most_consecutive_overruns") >= 30);

    let skipped = stalled("--set policy.on_overrun=skip", 0);
    assert!(count(&skipped, "steps") == 60 && count(&skipped, "skipped_periods") >= 30);

    let stopped = stalled("--set policy.on_overrun=stop", 3);
    assert!(stopped["ending"] == "too-many-overruns" && count(&stopped, "steps") <= 5);

    let streak = stalled(
        "--set policy.max_catch_up=1h --set policy.allowed_overruns.consecutive=9",
        3,
    );
    assert_eq!(count(&streak, "most_consecutive_overruns"), 10);

    let excused = stalled(
        "--set policy.on_overrun=stop --set policy.allowed_overruns.startup=1h",
        0,
    );
    assert!(count(&excused, "startup_overruns") >= 1);
}

#[test]
fn on_a_full_disk_the_loop_goes_on_or_stops_and_every_row_is_counted() {
    let dir = Workdir::with_rig(SENDER);
    dir.hardloop("run rig.toml --for 50ms --csv /dev/full --report report.json")
        .expect(3, "No space left");
    let report = dir.json("report.json");
    assert_eq!(
        (&report["steps"], &report["csv"]["rows_dropped"]),
        (&json!(50), &json!(51))
    );

    dir.hardloop(
        "run rig.toml --csv /dev/full --report report.json --set policy.on_write_error=stop",
    )
    .expect(3, "No space left");
    assert_eq!(dir.json("report.json")["ending"], "write-error");
    dir.hardloop("run rig.toml --for 1ms --report /dev/full")
        .expect(3, "cannot write `/dev/full`");
}

#[test]
fn a_file_that_fills_up_midway_keeps_whole_rows_only() {
    let dir = Workdir::with_rig("format = 1\nexpression.x = 'sin(t)'");
    let script = "ulimit -f 64 && exec \"$0\" run rig.toml --clock free --for 20s --csv out.csv --report report.json";
    let mut command = std::process::Command::new("bash");
    command
        .args(["-c", script, env!("CARGO_BIN_EXE_hardloop")])
        .current_dir(dir.path("."));
    Finished::from(command.output().unwrap()).expect(3, "File too large");
    let (csv, counts) = (dir.read("out.csv"), &dir.json("report.json")["csv"]);
    let written = csv.lines().count() - 1;
    assert!(csv.ends_with('\n') && written > 1000);
    assert_eq!(
        (&counts["rows_written"], &counts["rows_dropped"]),
        (&json!(written), &json!(20_001 - written))
    );
}

#[test]
fn a_stalled_writer_never_holds_the_loop_and_its_losses_are_counted() {
    let columns: String = (0..500)
        .map(|index| format!("output.c{index} = 't'\n"))
        .collect();
    let dir = Workdir::with_rig(&format!("format = 1\n{columns}"));
    mkfifo(&dir.path("pipe"), Mode::S_IRWXU).unwrap();
    let pipe = fs::OpenOptions::new()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(dir.path("pipe"));
    let mut daemon = dir.start("rig.toml --csv pipe");
    eventually(|| (daemon.tell("status")["step"].as_u64() > Some(1000)).then_some(()));
    daemon.stop().expect(3, "took no data");

    let mut text = String::new();
    pipe.unwrap().read_to_string(&mut text).unwrap();
    let (report, written) = (
        dir.json("report.json"),
        text.matches('\n').count() as u64 - 1,
    );
    assert_eq!(report["csv"]["rows_written"], written);
    assert_eq!(
        report["csv"]["rows_dropped"],
        report["steps"].as_u64().unwrap() + 1 - written
    );
}
