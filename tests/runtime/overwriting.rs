//! No command overwrites what it did not write, and no two runs write one file.

use std::fs;

use crate::support::Workdir;

const RIG: &str = "format = 1\nduration = '20ms'\nexpression.x = '1000 + t'\ncheck.it.always = 'x > 0'\n\
    bus.car = { dbc = 'car.dbc', send.FanState = { every = '5ms', signals.Duty = 1 } }";
const DBC: &str = "BU_: Fan\nBO_ 512 FanState: 1 Fan\n SG_ Duty : 0|8@1+ (1,0) [0|100] \"%\" Fan\n";
const CAPTURE: &str = "(1700000000.000000) can0 200#5A\n";
const RUN: &str = "run rig.toml --clock free";

/// Every way to write a result, each of which is followed by a file's name.
const OUTPUTS: [&str; 11] = [
    "run rig.toml --clock free --csv",
    "run rig.toml --clock free --report",
    "run rig.toml --clock free --html",
    "run rig.toml --clock free --hdr-log",
    "test rig.toml --junit",
    "test rig.toml --html",
    "replay a.mcap --csv",
    "export a.mcap --csv",
    "export a.mcap --mdf",
    "export a.mcap --candump",
    "bench pendulum --time 1ms --solver auto --ordering auto --report",
];

fn dir() -> Workdir {
    let dir = Workdir::with_rig(RIG);
    dir.write("car.dbc", DBC);
    dir.hardloop(&format!("{RUN} --record a.mcap"))
        .expect(0, "");
    dir
}

#[test]
fn no_output_replaces_a_users_file() {
    let dir = dir();
    fs::copy(dir.path("a.mcap"), dir.path("other.mcap")).unwrap();
    dir.write("other.toml", RIG);
    dir.write("OTHER.DBC", DBC);
    dir.write("drive.log", CAPTURE);
    dir.write("drive.csv", "t,speed\n0,12.5\n0.010,12.6\n");
    dir.write("model", "<robot name='arm'/>");
    std::os::unix::fs::symlink("other.toml", dir.path("link.csv")).unwrap();
    let never = [
        "rig.toml",
        "car.dbc",
        "other.toml",
        "OTHER.DBC",
        "link.csv",
        "other.mcap",
    ];
    for output in OUTPUTS {
        let asked = never.map(|name| (name, "--overwrite"));
        let unasked = never.into_iter().chain(["drive.log", "drive.csv", "model"]);
        for (name, option) in unasked.map(|name| (name, "")).chain(asked) {
            let before = fs::read(dir.path(name)).unwrap();
            dir.hardloop(&format!("{output} {name} {option}"))
                .expect(2, name);
            assert_eq!(fs::read(dir.path(name)).unwrap(), before, "{output} {name}");
        }
    }
}

#[test]
fn our_own_results_are_replaced_and_others_when_asked() {
    let dir = dir();
    let plot = "bench pendulum --time 1ms --solver auto --ordering auto --sweep seed=1 --plot";
    let matrix = "bench pendulum --time 1ms --solver auto --ordering auto --matrix";
    for output in OUTPUTS.into_iter().chain([plot, matrix]) {
        dir.write("out", "somebody's notes");
        dir.hardloop(&format!("{output} out --overwrite"))
            .expect(0, "");
        let again = dir.hardloop(&format!("{RUN} --csv out"));
        // An exported capture cannot be told from any other.
        if output.ends_with("--candump") {
            again.expect(2, "add `--overwrite`");
        } else {
            assert_eq!(again.status, 0, "{output}: {}", again.err);
            assert!(dir.read("out").starts_with("t,x,"), "{}", dir.read("out"));
        }
    }
}

#[test]
fn a_second_run_cannot_write_what_a_first_is_writing() {
    let dir = dir();
    let first = "rig.toml --clock free --paused --csv a.csv --record a.mcap --overwrite";
    let mut daemon = dir.start(first);
    daemon.tell("step");
    for second in [
        "run rig.toml --csv a.csv",
        "run rig.toml --html ./a.csv --overwrite",
        "run rig.toml --report report.json",
        "run rig.toml --record a.mcap --overwrite",
        "test rig.toml --junit report.json",
        "export a.mcap --csv a.csv",
    ] {
        dir.hardloop(second).expect(2, "another run is writing");
    }
    daemon.tell("step");
    daemon.stop().expect(0, "");
    assert_eq!(dir.json("report.json")["steps"], 2);
    dir.hardloop("replay a.mcap --csv b.csv").expect(0, "");
    assert_eq!(dir.read("a.csv").lines().count(), 4);
    assert_eq!(dir.read("a.csv"), dir.read("b.csv"));
}

#[test]
fn a_bus_log_that_exists_is_kept_unless_it_is_to_be_overwritten() {
    for command in [RUN, "test rig.toml"] {
        let dir = dir();
        dir.write("drive.log", CAPTURE);
        let logged = format!("{command} --set bus.car.log=drive.log");
        for numbered in ["drive.1.log", "drive.2.log"] {
            let ended = dir.hardloop(&logged).expect(0, "");
            assert!((ended.out + &ended.err).contains(&format!("is `{numbered}`")));
            assert!(dir.read(numbered).contains(" car 200#01\n"));
        }
        assert_eq!(dir.read("drive.log"), CAPTURE);
        dir.hardloop(&format!("{logged} --overwrite")).expect(0, "");
        assert_eq!(dir.read("drive.log"), dir.read("drive.1.log"));
        assert!(!dir.path("drive.3.log").exists());
    }
}

#[test]
fn a_bus_log_is_never_a_rig_or_another_runs() {
    let dir = dir();
    dir.write("other.toml", RIG);
    dir.hardloop(&format!("{RUN} --set bus.car.log=other.toml --overwrite"))
        .expect(2, "never overwritten");
    assert_eq!(dir.read("other.toml"), RIG);
    // The second time, the first run has a numbered file.
    for _ in 0..2 {
        let mut daemon = dir.start("rig.toml --clock free --paused --set bus.car.log=bus.log");
        for option in ["", "--overwrite"] {
            dir.hardloop(&format!("{RUN} --set bus.car.log=bus.log {option}"))
                .expect(2, "another run is writing");
        }
        daemon.tell("step");
        daemon.stop().expect(0, "");
    }
    assert!(dir.read("bus.log").contains("200#01") && dir.read("bus.1.log").contains("200#01"));
    assert!(!dir.path("bus.2.log").exists());
}

#[test]
fn tests_that_share_a_logs_name_each_get_a_file() {
    let dir = dir();
    let sweep = "test rig.toml --jobs 3 --set bus.car.log=a.log \
                 --set test.sweep={'bus.car.send.FanState.signals.Duty'=[1,2,3]}";
    dir.hardloop(&format!("{sweep} --overwrite"))
        .expect(2, "several tests use `a.log`");
    dir.hardloop(sweep).expect(0, "");
    let mut first_frames = ["a.log", "a.1.log", "a.2.log"].map(|name| {
        let log = dir.read(name);
        log.split_whitespace().nth(2).unwrap().to_owned()
    });
    first_frames.sort();
    assert_eq!(first_frames, ["200#01", "200#02", "200#03"]);
}
