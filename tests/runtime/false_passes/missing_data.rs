//! Checks on values that the ECU did not send: safe, initial, stale or forced.

use super::{ECU, NO_ECU, NO_SILENCE, SILENCE_ECU, assert_fails_then_passes, bench, test};

#[test]
fn no_kind_of_check_passes_on_safe_values() {
    for check in [
        "never = 'car.FanState.Duty > 50'",
        "eventually = 'car.FanState.Duty < 50'",
        "always = 'car.FanState.count >= 0'",
        "always = 'car.FanState.age < 5'",
        "after = 't >= 0', expect = 'is_low', within = '0.5s'",
        "settles = 'smooth', to = 20, band = 21, within = '0.1s'",
        "rms = 'late', max = 50",
        "never = 'car_plant.rail.position > 1e9'",
    ] {
        let dir = bench(&format!(
            "expression.is_low = 'car.FanState.Duty < 50'\n\
             filter.smooth = {{ input = 'car.FanState.Duty', frequency = 5 }}\n\
             delay.late.input = 'smooth'\n\
             plant.car_plant = {{ model = 'm.model.toml', inputs.push = '1 * late' }}\n\
             check.c = {{ {check} }}"
        ));
        let model = concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/formats/1/mechanism.model.toml"
        );
        std::fs::copy(model, dir.path("m.model.toml")).unwrap();
        assert_fails_then_passes(&dir, NO_ECU, (1, "`car.FanState` never came"), "");
    }
}

#[test]
fn the_steps_before_the_first_frame_are_not_judged_and_the_first_frame_is() {
    let dir = bench("check.c.always = 'car.FanState.Duty == 40'");
    let output =
        assert_fails_then_passes(&dir, "ecu.fan.params.duty=41", (1, "failed at t = 0.0"), "");
    assert!(
        output.contains("judged from 0.0") && output.contains("to 1 s"),
        "{output}"
    );
}

#[test]
fn what_a_filter_remembers_of_the_start_value_is_no_answer() {
    let dir = bench(
        "filter.smooth = { input = 'car.FanState.Duty', frequency = 5 }\n\
         check.c.eventually = 'smooth < 10'",
    );
    assert_fails_then_passes(&dir, "", (1, "failed at t = 1 s"), "ecu.fan.params.duty=5");
}

#[test]
fn a_start_value_triggers_nothing() {
    let dir = bench("action.off.when = 'car.FanState.Duty == 0'\ncheck.c.eventually = 'off'");
    assert_fails_then_passes(&dir, "", (1, "eventually `off`"), "ecu.fan.params.duty=0");
}

#[test]
fn ready_does_not_hold_on_a_safe_value() {
    for ready in ["car.FanState.Duty < 50", "car.FanState.age < 1"] {
        let dir = bench(&format!(
            "test = {{ ready = '{ready}', ready_timeout = '200ms' }}\ncheck.c.always = 't >= 0'"
        ));
        assert_fails_then_passes(&dir, NO_ECU, (1, "`car.FanState` had not come"), "");
    }
}

#[test]
fn a_message_is_stale_after_its_time_out_or_three_cycle_times() {
    let dir = bench(&format!(
        "{SILENCE_ECU}check.c.never = 'car.FanState.Duty > 50'"
    ));
    assert_fails_then_passes(&dir, "", (1, "`car.FanState` went stale"), NO_SILENCE);
    assert_fails_then_passes(
        &dir,
        "inject.dead.for=40ms",
        (1, "went stale"),
        "inject.dead.for=20ms",
    );
    let patient = "inject.dead.for=90ms bus.car.receive.FanState.timeout";
    assert_fails_then_passes(
        &dir,
        &format!("{patient}=80ms"),
        (1, "went stale"),
        &format!("{patient}=110ms"),
    );
    assert_fails_then_passes(
        &dir,
        "check.c.until=300ms",
        (1, "went stale"),
        "check.c.until=200ms",
    );
    // With no time-out, this flag never rises again.
    let dir = bench(&format!(
        "{SILENCE_ECU}check.c.never = 'car.FanState.timed_out'"
    ));
    assert_fails_then_passes(&dir, "", (1, "went stale"), NO_SILENCE);
}

#[test]
fn frames_show_the_cycle_time_that_a_database_lacks() {
    let dir = bench(&format!(
        "{SILENCE_ECU}check.c.always = 'car.Paged.First == 0'"
    ));
    assert_fails_then_passes(&dir, "", (1, "`car.Paged` went stale"), NO_SILENCE);
    assert_fails_then_passes(
        &dir,
        "inject.dead.at=0s inject.dead.for=900ms",
        (1, "when it was due"),
        NO_SILENCE,
    );
}

#[test]
fn a_page_or_an_event_that_never_came_is_no_answer_and_one_that_nothing_reads_is_no_fault() {
    let dir = bench("check.c.always = 'car.Paged.Second == 0'");
    assert_fails_then_passes(
        &dir,
        "",
        (1, "`car.Paged.Second` never came"),
        "ecu.fan.params.page=1",
    );
    let dir = bench("check.c.never = 'car.Event.Code > 0'");
    assert_fails_then_passes(
        &dir,
        "",
        (1, "`car.Event` never came"),
        "check.c.never=car.FanState.Duty>50",
    );
}

#[test]
fn a_test_that_wants_silence_says_when() {
    let dir = bench(
        "inject.dead = { bus = 'car', kind = 'silent-node', node = 'fan', at = '200ms', for = '300ms' }\n\
         bus.car.receive.FanState.timeout = '50ms'\n\
         filter.fan_speed = { input = 'car.FanState.Duty', frequency = 5 }\n\
         action.reset = { at = '200ms', for = '300ms' }\n\
         test.allow_silence.car.FanState = 'reset'\n[check]\n\
         notices = { after = 'reset', expect = 'car.FanState.timed_out', within = '60ms' }\n\
         coasts.eventually = 't > 0.3 and fan_speed < 1'\n\
         steady.always = 'car.FanState.Duty == 40'\n\
         on_time = { cycle = 'car.FanState', period = '10ms', tolerance = '1ms' }",
    );
    let unsaid = "test.allow_silence.car.FanState=false";
    assert_fails_then_passes(&dir, unsaid, (1, "say when in `test.allow_silence`"), "");
    assert_fails_then_passes(&dir, "inject.dead.for=400ms", (1, "went stale"), "");
    let always = "test.allow_silence.car.FanState=true check.on_time.enabled=false";
    assert_fails_then_passes(
        &dir,
        &format!("{always} {NO_ECU} {NO_SILENCE}"),
        (1, "never came"),
        always,
    );

    let dir =
        bench("test.allow_silence.'car.Event' = true\ncheck.c.always = 'car.Event.count == 0'");
    assert_fails_then_passes(&dir, NO_ECU, (1, "`car.Event` never came"), "");
    let (status, output) = test(
        &bench("test.allow_silence.car.Fan = true\ncheck.c.always = 't'"),
        "",
    );
    assert!(
        status == 2 && output.contains("did you mean `car.FanState`?"),
        "{output}"
    );
}

#[test]
fn a_forced_value_and_a_value_that_no_step_saw_are_not_the_ecus_word() {
    let dir = bench(
        "action.cheat = { at = '0s', force.car.FanState.Duty = 40 }\n\
         check.c.always = 'car.FanState.Duty == 40'",
    );
    assert_fails_then_passes(
        &dir,
        "ecu.fan.params.duty=9",
        (1, "was forced"),
        "action.cheat.enabled=false",
    );

    let dir = bench(
        "ecu.fan.enabled = false\nbus.car.interface = 'log:in.log'\ncheck.c.never = 'car.FanState.Duty == 77'",
    );
    let frame = |n: u32| {
        format!(
            "({:.4}) can0 200#{:02X}\n",
            f64::from(n) * 2e-3 + 5e-4,
            40 + 60 * u8::from(n == 102)
        )
    };
    dir.write("in.log", &String::from_iter((0..500).map(frame)));
    assert_fails_then_passes(&dir, "step=10ms", (1, "changed twice in one step"), "");
}

#[test]
fn a_page_that_stops_is_stale_unless_the_check_follows_the_selector() {
    let dir =
        bench("bus.car.receive.Paged.timeout = '50ms'\ncheck.c.always = 'car.Paged.First == 0'");
    dir.write(
        "ecu.toml",
        &ECU.replace("values.Page = 'page'", "signals.Page = 't > 0.3'"),
    );
    assert_fails_then_passes(
        &dir,
        "",
        (1, "`car.Paged.First` went stale"),
        "check.c.while=car.Paged.Page==0",
    );
}

#[test]
fn an_event_is_stale_once_its_senders_cyclic_messages_are() {
    let dir = bench(&format!(
        "{SILENCE_ECU}check.c.always = 'car.Event.Code == 1'"
    ));
    let event = "\nsend.Event = { on_change = true, signals.Code = 't > 0.01' }";
    dir.write("ecu.toml", &format!("{ECU}{event}"));
    assert_fails_then_passes(
        &dir,
        "check.c.from=50ms",
        (1, "its sender's cyclic messages"),
        &format!("check.c.from=50ms {NO_SILENCE}"),
    );
}

#[test]
fn a_forced_formula_on_the_way_to_a_check_is_not_the_ecus_word() {
    let dir = bench(
        "expression = { duty = 'car.FanState.Duty', other = 'duty + 1' }\n\
         action.cheat = { at = '0s', force.duty = 40 }\naction.aside = { at = '0s', force.other = 0 }\n\
         check.c.always = 'duty == 40'",
    );
    assert_fails_then_passes(
        &dir,
        "ecu.fan.params.duty=9",
        (1, "was forced"),
        "action.cheat.enabled=false",
    );
}

#[test]
fn a_request_that_expects_no_response_still_needs_an_ecu() {
    let dir = bench(
        "uds.tester = { request_id = 0x7E0, response_id = 0x7E8, timeout = '20ms' }\ncheck.c.requests = ['raw 3E 80']",
    );
    assert_fails_then_passes(&dir, NO_ECU, (1, "nothing came on `car`"), "");
}
