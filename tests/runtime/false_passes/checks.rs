//! Checks whose triggers or timing could hide a failure.

use super::{ECU, NO_ECU, NO_SILENCE, SILENCE_ECU, assert_fails_then_passes, bench, test};

#[test]
fn a_check_sees_every_step_whatever_its_every() {
    let dir = bench(
        "stimulus.x = { shape = 'step', to = 999, at = '510ms', for = '80ms' }\n\
         check.c = { never = 'x > 100', every = '100ms' }",
    );
    assert_fails_then_passes(&dir, "", (1, "failed at t = 0.51 s"), "stimulus.x.to=9");
    let dir = bench(
        "check.c = { after = 't >= 0.501', expect = 't >= 0.699', within = '100ms', every = '100ms' }",
    );
    assert_fails_then_passes(
        &dir,
        "",
        (1, "failed at t = 0.601 s"),
        "check.c.within=198ms",
    );
}

#[test]
fn a_cycle_check_sees_every_interval_and_a_late_beginning() {
    let dir = bench(&format!(
        "{SILENCE_ECU}check.c = {{ cycle = 'car.FanState', period = '10ms', tolerance = '1ms' }}"
    ));
    assert_fails_then_passes(
        &dir,
        "inject.dead.at=0s inject.dead.for=970ms",
        (1, "never came"),
        NO_SILENCE,
    );
    let frames = |skipped| {
        let kept = (0..500).filter(move |&n| n != skipped);
        String::from_iter(
            kept.map(|n| format!("({:.4}) can0 200#28\n", f64::from(n) * 2e-3 + 5e-4)),
        )
    };
    dir.write("whole.log", &frames(-1));
    let coarse = format!(
        "{NO_ECU} {NO_SILENCE} step=10ms check.c.period=2ms check.c.tolerance=200us bus.car.interface=log:"
    );
    for skipped in [1, 6, 101] {
        dir.write("gap.log", &frames(skipped));
        let words = (1, "worst interval, s: 0.004");
        assert_fails_then_passes(
            &dir,
            &format!("{coarse}gap.log"),
            words,
            &format!("{coarse}whole.log"),
        );
    }
}

#[test]
fn a_trigger_counts_only_if_it_is_new_and_its_answer_is_not_there_already() {
    let dir = bench(
        "action.brake.at = '0.5s'\ncheck.c = { after = 'brake', expect = 't >= 0', within = '50ms' }",
    );
    assert_fails_then_passes(
        &dir,
        "",
        (1, "already true at every trigger"),
        "check.c.allow_already_true=true",
    );
    assert_fails_then_passes(
        &dir,
        "",
        (1, "never put to the test"),
        "check.c.expect=t>0.52",
    );
    assert_fails_then_passes(&dir, "", (1, "never put to the test"), "action.brake.at=0s");
    let dir = bench(
        "check.c = { from = '0.5s', after = 't >= 0.2', expect = 't >= 0.21 and t < 0.3', within = '50ms' }",
    );
    assert_fails_then_passes(&dir, "", (1, "never put to the test"), "check.c.from=0.2s");
}

#[test]
fn triggers_that_keep_coming_do_not_hide_a_signal_that_never_settles() {
    let dir = bench(
        "duration = '10s'\nparams.size = 50\nexpression.y = 'if(t < 2, 0, size * sin(20 * t))'\n\
         check.c = { settles = 'y', to = 0, band = 0.1, after = 't < 0.1 or abs(y) > 1', within = '1s' }",
    );
    assert_fails_then_passes(&dir, "", (1, "does not start that time again"), "size=0.05");
}

#[test]
fn an_open_wait_is_waited_out_and_never_shown_as_a_response_time() {
    let dir = bench(
        "params.answer = 9\ncheck.other.always = 't <= 1'\n\
         check.c = { after = 't == 0.1 or t == 0.9', expect = 't == 0.12 or t >= answer', within = '450ms' }",
    );
    let output = test(&dir, "").1;
    assert!(
        output.contains("of those answered, the longest wait, s: 0.020000"),
        "{output}"
    );
    let output = assert_fails_then_passes(&dir, "", (1, "failed at t = 1.35 s"), "answer=1.2");
    assert!(
        output.contains("2 trigger(s); longest wait, s: 0.300000"),
        "{output}"
    );
    assert!(!test(&dir, "check.c.from=0.5s").1.contains("longest wait"));
    // What comes true only in that time is too late.
    let dir = bench(
        "check.late.eventually = 't > 1.1'\ncheck.c = { after = 't > 0.9', expect = 't > 1.2', within = '1s' }",
    );
    assert_fails_then_passes(
        &dir,
        "",
        (1, "check `late` failed at t = 1 s"),
        "duration=1.15s",
    );
}

#[test]
fn what_the_end_cuts_short_is_not_held() {
    for (check, words) in [
        ("always = 't < 2', until = '1s'", "ended before `until`"),
        (
            "follows = '0 * t', reference = 'zero.csv', tolerance = 0.1",
            "ended before the reference",
        ),
        (
            "after = 't == 0 or t == 0.4', expect = 't < 0.1 or t > 0.6', within = '0.3s'",
            "stopped during the wait",
        ),
        (
            "settles = '0', to = 0, band = 1, after = 't == 0 or t == 0.4', within = '0.3s'",
            "stopped during the wait",
        ),
    ] {
        let dir = bench(&format!(
            "action.abort = {{ when = 't >= 0.5', stop = true }}\ncheck.c = {{ {check} }}\n\
             check.whole.always = 't >= 0'\ncheck.soon = {{ eventually = 't > 0.1', until = '1s' }}"
        ));
        dir.write("zero.csv", "t,v\n0,0\n0.5,0\n1,0\n");
        assert_fails_then_passes(&dir, "", (1, words), "action.abort.enabled=false");
        assert_eq!(test(&dir, "").1.matches(" held: ").count(), 2);
        if words.starts_with("ended") {
            assert_fails_then_passes(
                &dir,
                "action.abort.enabled=false duration=999ms",
                (1, words),
                "action.abort.enabled=false",
            );
        }
    }
}

#[test]
fn nothing_can_force_a_checks_signal() {
    for effect in [
        "action.a = { at = '0s', force.c = 1 }",
        "action.a = { at = '0s', force.'c.waiting' = 0 }",
        "inject.a = { at = '0s', signal = 'c', kind = 'offset', by = 2 }",
    ] {
        let (status, output) = test(&bench(&format!("{effect}\ncheck.c.always = 't < 0'")), "");
        assert!(
            status == 2 && output.contains("is the verdict of `c`"),
            "{output}"
        );
    }
    let dir = bench("check.c.always = 't < 0'");
    let mut run = dir.start("rig.toml --checks --paused --clock free");
    let force = serde_json::json!({ "command": "force", "signal": "c", "value": 1 });
    assert!(run.refusal(force).contains("is the verdict of `c`"));
    assert_eq!(run.tell("checks")["checks"][0]["verdict"], "failed");
    run.stop().expect(1, "check `c` failed at t = 0 s");
}

#[test]
fn a_cyclic_messages_first_frame_is_no_response() {
    let dir = bench(
        "check.c = { after = 't >= 0.1', expect = 'car.FanState.Duty == 40', within = '0.8s' }\n\
         bus.car.receive.FanState.timeout = '0.5s'",
    );
    dir.write(
        "ecu.toml",
        &format!("{ECU}\nsend.FanState.every = '400ms'\nsend.FanState.phase = '300ms'"),
    );
    assert_fails_then_passes(
        &dir,
        "",
        (1, "already true"),
        "check.c.allow_already_true=true",
    );
}

#[test]
fn the_time_to_settle_outlasts_until() {
    let dir = bench(
        "check.c = { settles = 't > 0.4 and t < 0.9', to = 0, band = 0.1, after = 't == 0 or t == 0.4', within = '200ms', until = '0.5s' }",
    );
    assert_fails_then_passes(
        &dir,
        "",
        (1, "failed at t = 0.6 s"),
        "check.c.settles=(t>0.4)*(t<0.55)",
    );
}

#[test]
fn a_reset_does_not_wipe_out_a_failure() {
    let dir = bench("check.c.never = 't == 0.01'");
    let mut run = dir.start("rig.toml --checks --paused --clock free");
    run.ask(serde_json::json!({ "command": "step", "count": 20 }));
    run.tell("reset");
    run.stop()
        .expect(1, "check `c` failed at t = 0.01 s, before a reset");
}
