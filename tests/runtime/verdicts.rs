//! Checks, and `hardloop test`.

use std::path::Path;

use crate::support::{Finished, Workdir};

/// A check's line in the output of `hardloop test --verbose`.
pub struct CheckResult {
    pub name: String,
    pub has_passed: bool,
    pub failed_at: Option<f64>,
    pub description: String,
}

/// Runs `hardloop test --verbose` on `path`, with these keys set.
pub fn run_test(
    dir: &Workdir,
    path: &Path,
    changes: &[(&str, String)],
) -> (Finished, Vec<CheckResult>) {
    let changes = changes.iter().map(|(key, it)| format!("--set={key}={it}"));
    let output = dir.command("test -v").arg(path).args(changes).output();
    let ended = Finished::from(output.unwrap());
    assert_ne!(ended.status, 2, "{}", ended.err);
    let checks = ended.out.lines().filter_map(|line| {
        let (name, description) = line.trim().strip_prefix("check `")?.split_once("` ")?;
        let failure = description.strip_prefix("failed at t = ");
        Some(CheckResult {
            name: name.to_owned(),
            has_passed: description.starts_with("held"),
            failed_at: failure.map(|it| it.split(' ').next().unwrap().parse().unwrap()),
            description: description.to_owned(),
        })
    });
    let checks = checks.collect();
    (ended, checks)
}

/// The result of the check `it`, over 10 steps of a second.
fn check(keys: &str) -> CheckResult {
    let dir = Workdir::with_rig(&format!(
        "format = 1\nstep = '1s'\nduration = '10s'\ncheck.it = {{ {keys} }}"
    ));
    dir.write("reference.csv", "t,y\n0,0\n2.5,5\n7.25,14.5\n");
    let (ended, mut checks) = run_test(&dir, Path::new("rig.toml"), &[]);
    assert_eq!(ended.status == 0, checks[0].has_passed);
    checks.remove(0)
}

#[test]
fn each_kind_of_check_passes_and_fails_at_the_right_time() {
    for (template, passing, failing, time) in [
        ("always = 't < X'", "11", "4", 4.0),
        ("always = 't < 4', until = 'Xs'", "3", "4", 4.0),
        ("always = 't > 4', while = 't > X'", "4", "2", 3.0),
        ("never = 't == 4', from = 'Xs'", "5", "4", 4.0),
        ("eventually = 't == X', until = '6s'", "6", "7", 6.0),
        (
            "after = 't % 5 == 1', expect = 't == 2 or t == X', within = '2s'",
            "8",
            "9",
            8.0,
        ),
        (
            "after = 't == 1 or t == 4', expect = 't == 2 or t == X', within = '3s', until = '5s'",
            "7",
            "8",
            7.0,
        ),
        (
            "after = 't == 1', expect = 't == 3', within = 'Xs'",
            "2",
            "1.9",
            2.0,
        ),
        (
            "after = 't == 10', expect = 't == X', within = '1s'",
            "11",
            "12",
            11.0,
        ),
        (
            "settles = '5 + exp(-t)', to = 5, band = 0.05, within = 'Xs'",
            "3",
            "2",
            2.0,
        ),
        (
            "settles = 't == X', to = 0, band = 0.5, after = 't > 2', within = '2s'",
            "4",
            "9",
            9.0,
        ),
        (
            "rms = 't', from = '3s', until = '4s', max = X",
            "3.54",
            "3.53",
            4.0,
        ),
        ("rms = 't', min = X", "5.9", "6", 10.0),
        (
            "rms = '(t == 6) * 4', window = '4s', max = X",
            "2",
            "1.9",
            6.0,
        ),
        (
            "follows = '2 * t + (t > 6) * X', reference = 'reference.csv', tolerance = 0.1",
            "0.09",
            "0.11",
            8.0,
        ),
    ] {
        let (passed, failed) = (
            check(&template.replace('X', passing)),
            check(&template.replace('X', failing)),
        );
        assert!(passed.has_passed, "{template}: {}", passed.description);
        assert_eq!(
            (failed.has_passed, failed.failed_at),
            (false, Some(time)),
            "{template}: {}",
            failed.description
        );
    }
}

#[test]
fn a_check_that_nothing_put_to_the_test_is_no_pass() {
    for keys in [
        "after = 't > 20', expect = 'true', within = '1s'",
        "after = 't == 5', expect = 'true', within = '1s'",
        "always = 'true', while = 't < 0'",
        "always = 'true', from = '11s'",
        "settles = '0', to = 0, band = 1, within = '11s'",
        "rms = '0', window = '12s', max = 1",
        "follows = '0', reference = 'reference.csv', tolerance = 99, from = '8s'",
    ] {
        let outcome = check(keys);
        assert!(
            !outcome.has_passed && outcome.description.contains("never put to the test"),
            "{keys}"
        );
    }
}

#[test]
fn a_cycle_time_is_judged_by_the_frames_own_times() {
    let dir = Workdir::with_rig("format = 1\nextends = 'quarter-car'\nduration = '4s'");
    let send = "--set ecu.skyhook.rig=ecu.toml";
    dir.write(
        "ecu.toml",
        "format = 1\nextends = 'skyhook-ecu'\nbus.chassis.send.DamperCommand.every = '7ms'",
    );
    let out = dir
        .hardloop(&format!("test rig.toml {send}"))
        .expect(1, "")
        .out;
    assert!(
        out.contains("check `cycle_time` failed at t = 0.0"),
        "{out}"
    );
}

#[test]
fn the_built_in_rigs_pass_their_own_checks() {
    let out = Workdir::new()
        .hardloop("test quarter-car full-car f16 motor-drive")
        .expect(0, "")
        .out;
    assert!(out.contains("4 passed, 0 failed"), "{out}");
}

/// Runs a suite of `examples/ecu-tests`, against an ECU with `right` replaced by `wrong`, and
/// returns the first failure of each check that fails.
fn failures(suite: &str, ecu: &str, [right, wrong]: [&str; 2]) -> Vec<(String, f64)> {
    let dir = Workdir::new();
    let text = crate::files::loader()
        .built_in(&format!("{ecu}-ecu.toml"))
        .unwrap()
        .text()
        .to_owned();
    assert!(text.contains(right), "{right}");
    let text = text.replace("dbc = \"", "dbc = \"builtin:");
    dir.write("ecu.toml", &text.replacen(right, wrong, 1));
    let key = format!("ecu.{ecu}.rig");
    let changes = [
        (&*key, dir.path("ecu.toml").display().to_string()),
        ("seed", "1".to_owned()),
    ];
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("examples/ecu-tests")
        .join(suite);
    let (ended, checks) = run_test(&dir, &path, &changes);
    // A reason other than a check would be one more indented line.
    let details = ended.out.lines().filter(|line| line.starts_with(' '));
    let details = details.filter(|line| !line.trim().starts_with("warning:"));
    assert!(
        !checks.is_empty() && details.count() == checks.len(),
        "{}",
        ended.out
    );
    let failed = checks.iter().filter(|check| !check.has_passed);
    failed
        .map(|check| (check.name.clone(), check.failed_at.unwrap_or(f64::NAN)))
        .collect()
}

fn named(failures: &[(&str, f64)]) -> Vec<(String, f64)> {
    failures
        .iter()
        .map(|&(name, t)| (name.to_owned(), t))
        .collect()
}

#[test]
fn the_skyhook_suite_passes_and_catches_each_planted_bug() {
    assert_eq!(failures("skyhook", "skyhook", ["", ""]), []);
    let lost = |bug| failures("skyhook/lost-estimates.toml", "skyhook", bug);
    assert_eq!(
        lost(["timeout = \"50ms\"", ""]),
        named(&[("notices_silence", 3.065), ("notices_staleness", 4.065)])
    );
    assert_eq!(
        lost(["counter = \"Counter\"", ""]),
        named(&[("notices_staleness", 4.065)])
    );
    let wrong_sign = failures(
        "skyhook/comfort.toml",
        "skyhook",
        ["\"sky_damping *", "\"-sky_damping *"],
    );
    let is_on_the_bump =
        |(name, t): &(String, f64)| name == "pushes_against_the_body" && (1.0..1.5).contains(t);
    assert_eq!(
        wrong_sign
            .iter()
            .filter(|failure| is_on_the_bump(failure))
            .count(),
        2,
        "{wrong_sign:?}"
    );
}

#[test]
fn the_abs_suite_passes_and_catches_each_planted_bug() {
    assert_eq!(failures("abs", "abs", ["", ""]), []);
    let lost = |bug| failures("abs/lost-wheel-speeds.toml", "abs", bug);
    assert_eq!(
        lost(["timeout = \"{timeout}\"", ""]),
        named(&[("notices_silence", 1.064), ("notices_staleness", 2.064)])
    );
    assert_eq!(
        lost(["counter = \"Counter\"", ""]),
        named(&[("notices_staleness", 2.064)])
    );
    let wrong_sign = failures(
        "abs/split-braking.toml",
        "abs",
        ["(speed - fr -", "(fr - speed -"],
    );
    let locks =
        |(name, t): &(String, f64)| name == "no_wheel_stays_locked" && (1.3..2.0).contains(t);
    assert!(wrong_sign.iter().any(locks), "{wrong_sign:?}");
}

#[test]
fn the_motor_suite_passes_and_catches_each_planted_bug() {
    assert_eq!(failures("motor", "motor", ["", ""]), []);
    for (test, bug, check) in [
        (
            "hot-winding",
            ["derating * speed", "speed"],
            "winding_stays_cool",
        ),
        (
            "lost-frames",
            ["counter = \"Counter\"", ""],
            "coasts_without_speed",
        ),
        (
            "lost-frames",
            ["timeout = \"100ms\"", ""],
            "coasts_without_request",
        ),
        ("lost-frames", ["ki = 20", "ki = 0"], "brakes"),
    ] {
        let failed = failures(&format!("motor/{test}.toml"), "motor", bug);
        assert!(failed.iter().any(|it| it.0 == check), "{bug:?}: {failed:?}");
    }
}

const PLAIN: &str = "format = 1\nduration = '20ms'\nparams.limit = 1\nfilter.x = { input = 't', frequency = 9 }\ncheck.low.always = 'x < limit'\n";

#[test]
fn a_sweep_in_a_folder_gives_a_verdict_a_plot_and_a_recording_for_each_case() {
    let dir = Workdir::with_rig(&format!(
        "{PLAIN}[test.sweep]\nlimit = [1, 0.001]\nfilter.x.frequency = {{ first = 8, last = 9 }}"
    ));
    dir.write("Cargo.toml", "[[test]]\nname = 'other'");
    let out = dir
        .hardloop("test . --junit junit.xml --html page.html --record kept")
        .expect(1, "")
        .out;
    assert!(
        out.contains("FAIL    ./rig.toml [limit=0.001, filter.x.frequency=9]")
            && out.contains("2 passed, 2 failed"),
        "{out}"
    );
    assert!(
        dir.read("junit.xml").contains(
            r#"<testsuites name="hardloop" tests="4" skipped="0" failures="2" errors="0""#
        )
    );
    assert_eq!(
        dir.read("page.html").matches("the failure</text>").count(),
        2
    );
    let kept: Vec<_> = std::fs::read_dir(dir.path("kept"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert_eq!(kept.len(), 2);
    dir.hardloop(&format!("replay {}", kept[0].display()))
        .expect(0, "");
    assert!(
        dir.hardloop("test rig.toml --set limit=2")
            .expect(0, "")
            .out
            .contains("2 passed")
    );
    dir.hardloop("test pendulum").expect(2, "tests nothing");
}

#[test]
fn a_run_that_lost_its_timing_is_invalid_and_only_that_is_tried_again() {
    let stall = "drill = { block = 'x', at = '5ms', stall = '5ms' }\ntest = { realtime = true, setup = 'echo >> runs' }";
    let dir = Workdir::with_rig(&format!("{PLAIN}{stall}"));
    let out = dir
        .hardloop("test rig.toml --set limit=0 --retries 2 --junit junit.xml")
        .expect(4, "")
        .out;
    assert!(
        out.contains("INVALID") && !out.contains("check `low`"),
        "{out}"
    );
    let junit = dir.read("junit.xml");
    assert!(junit.contains("<error ") && junit.contains(r#" type="invalid">"#));
    assert_eq!(dir.read("runs").len(), 3);
    dir.hardloop("test rig.toml --set limit=0 --retries 2 --set test.max_overruns=99")
        .expect(1, "");
    assert_eq!(dir.read("runs").len(), 4);
    dir.hardloop("test rig.toml --set test.max_overruns=99 --set test.max_step_time=4ms")
        .expect(4, "");
}

#[test]
fn commands_surround_the_run_and_a_crashed_ecu_fails_it() {
    let commands = "[test]\nsetup = 'echo $HARDLOOP_PARAM_LIMIT > log'\nteardown = 'echo down >> log'\necu = 'exec sleep 1000'\nmax_overruns = 1_000_000";
    let dir = Workdir::with_rig(&format!("{PLAIN}{commands}"));
    dir.hardloop("test rig.toml").expect(0, "");
    assert_eq!(dir.read("log"), "1\ndown\n");
    dir.hardloop("test rig.toml --set test.setup='false'")
        .expect(3, "");
    assert_eq!(dir.read("log"), "1\ndown\ndown\n");

    dir.write("crash.sh", "echo 'last <words>'; kill -SEGV $$");
    dir.write(
        "crash.toml",
        "format = 1\nextends = 'rig.toml'\nduration = '1000h'\ntest.ecu = 'exec sh crash.sh'",
    );
    let out = dir
        .hardloop("test crash.toml --junit junit.xml")
        .expect(1, "")
        .out;
    assert!(
        out.contains("SIGSEGV") && out.contains("| last <words>"),
        "{out}"
    );
    assert!(dir.read("junit.xml").contains("last &lt;words&gt;"));
}

#[test]
fn the_scenario_waits_for_the_ready_condition_while_frames_flow() {
    let bus = "bus.chassis = { dbc = 'builtin:suspension.dbc', receive.DamperCommand = {} }\necu.e.rig = 'skyhook-ecu'\n\
               check.began_late.always = 'chassis.DamperCommand.count >= 30 or t == 0'\n\
               test.ready = 'chassis.DamperCommand.count >= 30'";
    let dir = Workdir::with_rig(&format!("{PLAIN}{bus}"));
    dir.hardloop("test rig.toml").expect(0, "");
    let out = dir
        .hardloop("test rig.toml --set test.ready_timeout=100ms")
        .expect(1, "")
        .out;
    assert!(out.contains("did not hold within 100ms"), "{out}");
    dir.hardloop("test rig.toml --set test.ready=x>0")
        .expect(2, "stands still");
}

#[test]
fn inherited_checks_run_in_a_folder_and_a_fault_that_never_began_is_no_pass() {
    let dir = Workdir::with_rig(&format!(
        "{PLAIN}inject.by_hand = {{ signal = 'x', kind = 'stuck' }}"
    ));
    dir.write(
        "late.toml",
        "format = 1\nextends = 'rig.toml'\ninject.by_hand.at = '1s'",
    );
    let out = dir.hardloop("test .").expect(1, "").out;
    assert!(
        out.contains("`by_hand` never began") && out.contains("1 passed, 1 failed"),
        "{out}"
    );
}

#[test]
fn a_stimulus_or_an_action_that_never_began_is_no_pass() {
    for (section, status) in [
        ("stimulus.it = { shape = 'step', to = 1, at = '20ms' }", 0),
        ("stimulus.it = { shape = 'step', to = 1, at = '21ms' }", 1),
        (
            "action.it = { when = 't > 0', after = '1s', force.x = 0 }",
            1,
        ),
        ("action.it = { force.x = 0 }", 0),
        ("action.it = { when = 'x > 5', stop = true }", 0),
        ("action.it.when = 'x > 5'", 0),
        ("bus.b = {}\necu.e = { rig = 'ecu.toml', bus = 'b' }", 0),
    ] {
        let dir = Workdir::with_rig(&format!("{PLAIN}{section}"));
        dir.write(
            "ecu.toml",
            "format = 1\nbus.b = {}\nstimulus.it = { shape = 'step', to = 1, at = '1s' }",
        );
        let out = dir.hardloop("test rig.toml").expect(status, "").out;
        assert_eq!(out.contains("`it` never began"), status == 1, "{out}");
    }
}

#[test]
fn a_check_cannot_be_on_a_thread_that_would_keep_its_last_verdict_back() {
    Workdir::with_rig(PLAIN)
        .hardloop("test rig.toml --set check.low.thread=other")
        .expect(2, "takes no `thread`");
}

#[test]
fn a_checks_title_cannot_hide_another_signal() {
    for (owner, title) in [
        (
            "plant.car.model = 'builtin:full-car.model.toml'",
            "car.chassis.yaw",
        ),
        ("check.a.always = 't'", "a.measured"),
    ] {
        Workdir::with_rig(&format!("{PLAIN}{owner}\ncheck.'{title}'.always = 't'"))
            .hardloop("check rig.toml")
            .expect(2, &format!("`{title}` has two writers"));
    }
}
