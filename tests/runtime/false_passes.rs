//! Tests that must not pass, each beside its twin that must.

use crate::support::Workdir;

pub const DBC: &str = r#"BU_: Engine Fan
BO_ 256 Coolant: 2 Engine
 SG_ Temperature : 0|8@1+ (1,-40) [-40|215] "degC" Fan
 SG_ Alive : 8|4@1+ (1,0) [0|15] "" Fan
BO_ 512 FanState: 1 Fan
 SG_ Duty : 0|8@1+ (1,0) [0|255] "%" Engine
BO_ 513 Event: 1 Fan
 SG_ Code : 0|8@1+ (1,0) [0|255] "" Engine
BO_ 514 Paged: 2 Fan
 SG_ Page M : 0|8@1+ (1,0) [0|1] "" Engine
 SG_ First m0 : 8|8@1+ (1,0) [0|255] "" Engine
 SG_ Second m1 : 8|8@1+ (1,0) [0|255] "" Engine
BA_DEF_ BO_ "GenMsgCycleTime" INT 0 10000;
BA_ "GenMsgCycleTime" BO_ 256 20;
BA_ "GenMsgCycleTime" BO_ 512 10;
"#;

const ECU: &str = "format = 1\nparams = { duty = 40, page = 0 }\n[bus.car]\ndbc = 'car.dbc'\n\
    send.FanState.values.Duty = 'duty'\nsend.Paged = { every = '10ms', values.Page = 'page' }";
const BENCH: &str = "format = 1\nduration = '1s'\necu.fan.rig = 'ecu.toml'\n\
    bus.car = { dbc = 'car.dbc', rest_bus.ecu = 'Fan' }";
const NO_ECU: &str = "ecu.fan.enabled=false";
const DIES: &str =
    "inject.dead = { bus = 'car', kind = 'silent-node', node = 'fan', at = '200ms' }\n";
const LIVES: &str = "inject.dead.enabled=false";

/// A test of the fan's bench.
fn bench(body: &str) -> Workdir {
    let dir = Workdir::with_rig(&format!("format = 1\nextends = 'bench.toml'\n{body}"));
    dir.write("bench.toml", BENCH);
    dir.write("car.dbc", DBC);
    dir.write("ecu.toml", ECU);
    dir
}

fn test(dir: &Workdir, changes: &str) -> (i32, String) {
    let changes = changes.split_whitespace().map(|it| format!(" --set {it}"));
    let ended = dir.hardloop(&format!("test rig.toml -v{}", String::from_iter(changes)));
    (ended.status, ended.out + &ended.err)
}

/// With the `wrong` changes it ends with this status and these words. With the `right` ones it passes.
#[track_caller]
fn twins(dir: &Workdir, wrong: &str, (status, words): (i32, &str), right: &str) -> String {
    let (got, said) = test(dir, wrong);
    assert!(got == status && said.contains(words), "{got}: {said}");
    let (got, said) = test(dir, right);
    assert_eq!(got, 0, "{said}");
    said
}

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
        twins(&dir, NO_ECU, (1, "`car.FanState` never came"), "");
    }
}

#[test]
fn the_steps_before_the_first_frame_are_not_judged_and_the_first_frame_is() {
    let dir = bench("check.c.always = 'car.FanState.Duty == 40'");
    let said = twins(&dir, "ecu.fan.params.duty=41", (1, "failed at t = 0.0"), "");
    assert!(
        said.contains("judged from 0.0") && said.contains("to 1 s"),
        "{said}"
    );
}

#[test]
fn what_a_filter_remembers_of_the_start_value_is_no_answer() {
    let dir = bench(
        "filter.smooth = { input = 'car.FanState.Duty', frequency = 5 }\n\
         check.c.eventually = 'smooth < 10'",
    );
    twins(&dir, "", (1, "failed at t = 1 s"), "ecu.fan.params.duty=5");
}

#[test]
fn a_start_value_triggers_nothing() {
    let dir = bench("action.off.when = 'car.FanState.Duty == 0'\ncheck.c.eventually = 'off'");
    twins(&dir, "", (1, "eventually `off`"), "ecu.fan.params.duty=0");
}

#[test]
fn ready_does_not_hold_on_a_safe_value() {
    for ready in ["car.FanState.Duty < 50", "car.FanState.age < 1"] {
        let dir = bench(&format!(
            "test = {{ ready = '{ready}', ready_timeout = '200ms' }}\ncheck.c.always = 't >= 0'"
        ));
        twins(&dir, NO_ECU, (1, "`car.FanState` had not come"), "");
    }
}

#[test]
fn a_message_is_stale_after_its_time_out_or_three_cycle_times() {
    let dir = bench(&format!("{DIES}check.c.never = 'car.FanState.Duty > 50'"));
    twins(&dir, "", (1, "`car.FanState` went stale"), LIVES);
    twins(
        &dir,
        "inject.dead.for=40ms",
        (1, "went stale"),
        "inject.dead.for=20ms",
    );
    let patient = "inject.dead.for=90ms bus.car.receive.FanState.timeout";
    twins(
        &dir,
        &format!("{patient}=80ms"),
        (1, "went stale"),
        &format!("{patient}=110ms"),
    );
    twins(
        &dir,
        "check.c.until=300ms",
        (1, "went stale"),
        "check.c.until=200ms",
    );
    // With no time-out, this flag never rises again.
    let dir = bench(&format!("{DIES}check.c.never = 'car.FanState.timed_out'"));
    twins(&dir, "", (1, "went stale"), LIVES);
}

#[test]
fn frames_show_the_cycle_time_that_a_database_lacks() {
    let dir = bench(&format!("{DIES}check.c.always = 'car.Paged.First == 0'"));
    twins(&dir, "", (1, "`car.Paged` went stale"), LIVES);
    twins(
        &dir,
        "inject.dead.at=0s inject.dead.for=900ms",
        (1, "when it was due"),
        LIVES,
    );
}

#[test]
fn a_page_or_an_event_that_never_came_is_no_answer_and_one_that_nothing_reads_is_no_fault() {
    let dir = bench("check.c.always = 'car.Paged.Second == 0'");
    twins(
        &dir,
        "",
        (1, "`car.Paged.Second` never came"),
        "ecu.fan.params.page=1",
    );
    let dir = bench("check.c.never = 'car.Event.Code > 0'");
    twins(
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
    twins(&dir, unsaid, (1, "say when in `test.allow_silence`"), "");
    twins(&dir, "inject.dead.for=400ms", (1, "went stale"), "");
    let always = "test.allow_silence.car.FanState=true check.on_time.enabled=false";
    twins(
        &dir,
        &format!("{always} {NO_ECU} {LIVES}"),
        (1, "never came"),
        always,
    );

    let dir =
        bench("test.allow_silence.'car.Event' = true\ncheck.c.always = 'car.Event.count == 0'");
    twins(&dir, NO_ECU, (1, "`car.Event` never came"), "");
    let (status, said) = test(
        &bench("test.allow_silence.car.Fan = true\ncheck.c.always = 't'"),
        "",
    );
    assert!(
        status == 2 && said.contains("did you mean `car.FanState`?"),
        "{said}"
    );
}

#[test]
fn a_forced_value_and_a_value_that_no_step_saw_are_not_the_ecus_word() {
    let dir = bench(
        "action.cheat = { at = '0s', force.car.FanState.Duty = 40 }\n\
         check.c.always = 'car.FanState.Duty == 40'",
    );
    twins(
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
    twins(&dir, "step=10ms", (1, "changed twice in one step"), "");
}

#[test]
fn a_flood_may_drop_frames_but_not_hide_the_ecu() {
    let dir = bench(
        "inject.f = { bus = 'car', kind = 'flood', at = '0s' }\n\
         check.c.never = 'car.FanState.Duty > 50'\nbus.car.receive.FanState.timeout = '200ms'",
    );
    twins(
        &dir,
        "",
        (1, "never came"),
        "inject.f.at=300ms inject.f.for=100ms",
    );
}

#[test]
fn dropped_frames_make_a_run_on_the_free_clock_invalid() {
    let dir = bench("bus.car.send.Coolant.every = '1ms'\ncheck.c.always = 't >= 0'");
    twins(
        &dir,
        "bus.car.bitrate=10000",
        (4, "dropped frame(s) on `car`"),
        "",
    );
    // Here only the ECU's frames lose.
    twins(
        &dir,
        "bus.car.bitrate=75000",
        (4, "dropped frame(s) on `car`"),
        "",
    );
    let late = "inject.late = { message = 'car.Coolant', kind = 'delay', by = '5ms', at = '0s', for = '0.5s' }";
    let dir = bench(&format!(
        "bus.car.send.Coolant.every = '1ms'\ncheck.c.always = 't >= 0'\n{late}"
    ));
    twins(&dir, "bus.car.bitrate=10000", (4, "dropped frame(s)"), "");
}

#[test]
fn a_message_that_a_conflict_stopped_is_named() {
    let dir =
        bench("check.c.always = 't >= 0'\nlockstep.rival = { command = './rival', bus = 'car' }");
    dir.write(
        "rival.c",
        "#include \"hardloop.h\"\nint main(void) { static struct hardloop rig; hardloop_join(&rig, NULL);\n\
         struct hardloop_frame frame = {.id = 0x100, .length = 2};\n\
         for (int ms = 0; hardloop_tick(&rig); ms++) if (ms == 50) hardloop_send(&rig, &frame);\n\
         return hardloop_leave(&rig); }",
    );
    let mut cc = std::process::Command::new("cc");
    cc.arg("-I")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/include"));
    cc.arg("-o").arg(dir.path("rival")).arg(dir.path("rival.c"));
    assert!(cc.status().unwrap().success());
    twins(
        &dir,
        "",
        (1, "`car.Coolant` was stopped, because another node"),
        "lockstep.rival.enabled=false",
    );
}

#[test]
fn a_message_that_comes_in_several_frames_is_named() {
    let dir = Workdir::with_rig(
        "format = 1\nduration = '1s'\ncheck.c.always = 'j.DM1.Lamp == 0'\n\
         bus.j = { dbc = 'j.dbc', interface = 'log:bam.log', rest_bus.ecu = 'Engine' }",
    );
    let dbc = |length| {
        format!(
            "BU_: Engine\nBO_ 2566834688 DM1: {length} Engine\n SG_ Lamp : 0|8@1+ (1,0) [0|255] \"\" X\n\
             BA_DEF_ \"ProtocolType\" STRING;\nBA_ \"ProtocolType\" \"J1939\";\n"
        )
    };
    let single = "(0.05) can0 18FECA00#00FF000000000000\n";
    dir.write("single.log", single);
    dir.write(
        "other.log",
        &format!("{single}(0.1) can0 1CECFF00#200E0002FFE3FE00\n"),
    );
    dir.write(
        "bam.log",
        &format!("{single}(0.1) can0 1CECFF00#200E0002FFCAFE00\n"),
    );
    dir.write("j.dbc", &dbc(8));
    twins(
        &dir,
        "",
        (1, "cannot reassemble"),
        "bus.j.interface=log:other.log",
    );
    dir.write("j.dbc", &dbc(14));
    assert!(
        test(&dir, "")
            .1
            .contains("`j.DM1` takes J1939's transport protocol")
    );
}

#[test]
fn a_scenario_that_falls_between_two_frames_is_named() {
    let slow = "check.c.always = 't >= 0'\nexpression.knob = 0\n\
        bus.car.send.Coolant = { every = '100ms', phase = '0ms', signals.Temperature = 'knob + pulse' }\n";
    let no_pulse = "expression.pulse = 0\n";
    for (kind, keys, words) in [
        (
            "inject",
            "message = 'car.Coolant', kind = 'corrupt', byte = 0",
            "touched no frame",
        ),
        (
            "inject",
            "signal = 'car.Coolant.Temperature', kind = 'offset', by = 9",
            "was in no frame",
        ),
        ("action", "force.knob = 9", "was in no frame"),
        ("stimulus", "shape = 'step', to = 9", "was in no frame"),
    ] {
        let (name, rest) = if kind == "stimulus" {
            ("pulse", "")
        } else {
            ("bad", no_pulse)
        };
        let dir = bench(&format!(
            "{slow}{rest}{kind}.{name} = {{ {keys}, at = '510ms', for = '50ms' }}"
        ));
        let words = format!("`{name}` {words}");
        twins(&dir, "", (1, &words), &format!("{kind}.{name}.for=100ms"));
        twins(
            &dir,
            "",
            (1, &words),
            &format!("test.allow_no_effect={name}"),
        );
    }
}

#[test]
fn a_fault_touches_exactly_its_frames_whatever_the_phase() {
    for (at, frames) in [("0ms", 1), ("503ms", 1), ("510ms", 3)] {
        let dir = bench(&format!(
            "bus.car.send.Coolant = {{ every = '100ms', counter = 'Alive' }}\nbus.car.log = 'bus.log'\n\
             inject.bad = {{ message = 'car.Coolant', kind = 'corrupt', byte = 0, at = '{at}', frames = {frames} }}\n\
             check.ends = {{ after = 'bad', expect = 'not bad', within = '{frames}01ms' }}"
        ));
        let (status, said) = test(&dir, "");
        assert_eq!(status, 0, "{said}");
        assert_eq!(dir.read("bus.log").matches("100#FF").count(), frames);
        let (status, said) = test(&dir, "inject.bad.frames=20");
        assert!(status == 1 && said.contains("of its 20 frame(s)"), "{said}");
    }
}

#[test]
fn a_fault_that_counts_its_frames_waits_until_the_test_is_ready() {
    let dir = bench(
        "test.ready = 'car.FanState.count >= 10'\ncheck.c.eventually = 'car.FanState.interval > 0.015 and t > 0'\n\
         inject.gap = { message = 'car.FanState', kind = 'drop', at = '0s', frames = 1 }",
    );
    twins(&dir, "inject.gap.enabled=false", (1, "eventually"), "");
}

#[test]
fn a_stimulus_that_saturates_or_never_moves_is_named() {
    let dir = bench(
        "stimulus.heat = { shape = 'step', to = 400, at = '0.5s' }\n\
         bus.car.send.Coolant.signals.Temperature = 'heat'\ncheck.c.always = 't >= 0'",
    );
    let words = "saturated in `car.Coolant`, such as 400 for `Temperature`";
    twins(&dir, "", (1, words), "stimulus.heat.to=200");
    twins(&dir, "", (1, words), "test.allow_saturation=car.Coolant");
    twins(
        &dir,
        "stimulus.heat.to=0",
        (1, "`heat` never moved"),
        "stimulus.heat.to=9 stimulus.heat.at=0s",
    );
}

#[test]
fn a_profile_that_is_cut_from_a_log_starts_at_its_first_row() {
    let dir = bench(
        "stimulus.temp = { shape = 'profile', file = 'cut.csv' }\nmeasurements.m.file = 'cut.csv'\n\
         check.c.never = 'temp > 100'\ncheck.same = { always = 'abs(temp - m.temp) < 1e-6', while = 't == 0.5' }",
    );
    dir.write("cut.csv", "time,temp\n120.0,80\n120.5,150\n121.0,80\n");
    twins(
        &dir,
        "",
        (1, "failed at t = 0.143 s"),
        "check.c.never=temp>150",
    );
}

#[test]
fn a_swept_key_that_has_no_effect_is_refused() {
    let noisy = "sensor.s = { measures = 't', noise = 1 }\n";
    for (body, key, cause) in [
        (
            &*format!("{noisy}seed = 7\nparams.seed = 1"),
            "seed",
            Some("overrides the parameter"),
        ),
        (&format!("{noisy}params.seed = 1"), "seed", None),
        (&format!("{noisy}seed = 7"), "seed", None),
        ("seed = 7", "seed", Some("nothing in the rig is random")),
        (
            "params = { a = 1, b = 'a' }",
            "a",
            Some("nothing that is enabled reads"),
        ),
        (
            "params = { a = 1, b = 'a' }\nexpression.x = 'b * t'",
            "a",
            None,
        ),
        ("params.a = 1\ntest.setup = 'true'", "a", None),
        (
            "params.a = 1\ndelay.d = { input = 'a', enabled = 'a > 1' }",
            "a",
            None,
        ),
        (
            "params.a = 1\ndelay.d = { input = 'a', enabled = false }",
            "a",
            Some("nothing that is enabled"),
        ),
        (
            "delay.d = { input = 't', enabled = false }",
            "delay.d.initial",
            Some("`delay.d` is not enabled"),
        ),
        ("", "ecu.fan.params.duty", None),
    ] {
        let dir = bench(&format!(
            "{body}\ncheck.c.always = 't >= 0'\ntest.sweep.{key} = [1, 2]"
        ));
        let (status, said) = test(&dir, "");
        let words = cause.unwrap_or("2 passed");
        assert!(
            status == 2 * i32::from(cause.is_some()) && said.contains(words),
            "{body}: {said}"
        );
    }
}

#[test]
fn a_check_sees_every_step_whatever_its_every() {
    let dir = bench(
        "stimulus.x = { shape = 'step', to = 999, at = '510ms', for = '80ms' }\n\
         check.c = { never = 'x > 100', every = '100ms' }",
    );
    twins(&dir, "", (1, "failed at t = 0.51 s"), "stimulus.x.to=9");
    let dir = bench(
        "check.c = { after = 't >= 0.501', expect = 't >= 0.699', within = '100ms', every = '100ms' }",
    );
    twins(
        &dir,
        "",
        (1, "failed at t = 0.601 s"),
        "check.c.within=198ms",
    );
}

#[test]
fn a_cycle_check_sees_every_interval_and_a_late_beginning() {
    let dir = bench(&format!(
        "{DIES}check.c = {{ cycle = 'car.FanState', period = '10ms', tolerance = '1ms' }}"
    ));
    twins(
        &dir,
        "inject.dead.at=0s inject.dead.for=970ms",
        (1, "never came"),
        LIVES,
    );
    let frames = |skipped| {
        let kept = (0..500).filter(move |&n| n != skipped);
        String::from_iter(
            kept.map(|n| format!("({:.4}) can0 200#28\n", f64::from(n) * 2e-3 + 5e-4)),
        )
    };
    dir.write("whole.log", &frames(-1));
    let coarse = format!(
        "{NO_ECU} {LIVES} step=10ms check.c.period=2ms check.c.tolerance=200us bus.car.interface=log:"
    );
    for skipped in [1, 6, 101] {
        dir.write("gap.log", &frames(skipped));
        let words = (1, "worst interval, s: 0.004");
        twins(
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
    twins(
        &dir,
        "",
        (1, "already true at every trigger"),
        "check.c.allow_already_true=true",
    );
    twins(
        &dir,
        "",
        (1, "never put to the test"),
        "check.c.expect=t>0.52",
    );
    twins(&dir, "", (1, "never put to the test"), "action.brake.at=0s");
    let dir = bench(
        "check.c = { from = '0.5s', after = 't >= 0.2', expect = 't >= 0.21 and t < 0.3', within = '50ms' }",
    );
    twins(&dir, "", (1, "never put to the test"), "check.c.from=0.2s");
}

#[test]
fn triggers_that_keep_coming_do_not_hide_a_signal_that_never_settles() {
    let dir = bench(
        "duration = '10s'\nparams.size = 50\nexpression.y = 'if(t < 2, 0, size * sin(20 * t))'\n\
         check.c = { settles = 'y', to = 0, band = 0.1, after = 't < 0.1 or abs(y) > 1', within = '1s' }",
    );
    twins(&dir, "", (1, "does not start that time again"), "size=0.05");
}

#[test]
fn an_open_wait_is_waited_out_and_never_shown_as_a_response_time() {
    let dir = bench(
        "params.answer = 9\ncheck.other.always = 't <= 1'\n\
         check.c = { after = 't == 0.1 or t == 0.9', expect = 't == 0.12 or t >= answer', within = '450ms' }",
    );
    let said = test(&dir, "").1;
    assert!(
        said.contains("of those answered, the longest wait, s: 0.020000"),
        "{said}"
    );
    let said = twins(&dir, "", (1, "failed at t = 1.35 s"), "answer=1.2");
    assert!(
        said.contains("2 trigger(s); longest wait, s: 0.300000"),
        "{said}"
    );
    assert!(!test(&dir, "check.c.from=0.5s").1.contains("longest wait"));
    // What comes true only in that time is too late.
    let dir = bench(
        "check.late.eventually = 't > 1.1'\ncheck.c = { after = 't > 0.9', expect = 't > 1.2', within = '1s' }",
    );
    twins(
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
        twins(&dir, "", (1, words), "action.abort.enabled=false");
        assert_eq!(test(&dir, "").1.matches(" held: ").count(), 2);
        if words.starts_with("ended") {
            twins(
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
        let (status, said) = test(&bench(&format!("{effect}\ncheck.c.always = 't < 0'")), "");
        assert!(
            status == 2 && said.contains("is the verdict of `c`"),
            "{said}"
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
fn in_a_folder_a_file_that_looks_like_a_test_must_load() {
    for text in [
        "format = 1\nextend = 'rig.toml'\nduration = '1s'",
        "format = 1\nduration = '1s'\n[chek.c]\nalways = 't'",
        "fromat = 1\n[checks.c]\nalways = 't'",
        "extends = 'rig.toml'",
        "format = 1\n[bus.car]\ndbc = 'car.dbc'\ncheck.c.always = 't'",
    ] {
        let dir = bench("check.c.always = 't >= 0'");
        dir.write(
            "ruff.toml",
            "extend = '../ruff.toml'\n[format]\nquote-style = 'single'",
        );
        dir.hardloop("test .").expect(0, "");
        dir.write("misspelt.toml", text);
        dir.hardloop("test .").expect(2, "misspelt.toml");
    }
}

#[test]
fn every_report_carries_the_warnings_and_the_files_that_were_left_out() {
    let dir = bench(
        "bus.car.receive.FanState.safe.Duty = 0\ncheck.c.always = 'car.FanState.Duty == 40'\n\
         inject.cut = { message = 'car.FanState', kind = 'wrong-length', length = 0, at = '0.5s', frames = 1 }",
    );
    dir.write(
        "bare.toml",
        "format = 1\naction.a = { at = '1s', stop = true }",
    );
    let ended = dir
        .hardloop("test . --junit junit.xml --html page.html")
        .expect(0, "");
    for report in [
        ended.out + &ended.err,
        dir.read("junit.xml"),
        dir.read("page.html"),
    ] {
        for words in [
            "has no `timeout`",
            "refused as too short",
            "bare.toml` has no check",
        ] {
            assert!(report.contains(words), "{words}: {report}");
        }
    }
    for report in ["junit.xml", "page.html"] {
        assert!(dir.read(report).contains("judged from 0.0"));
    }
}

#[test]
fn a_page_that_stops_is_stale_unless_the_check_follows_the_selector() {
    let dir =
        bench("bus.car.receive.Paged.timeout = '50ms'\ncheck.c.always = 'car.Paged.First == 0'");
    dir.write(
        "ecu.toml",
        &ECU.replace("values.Page = 'page'", "signals.Page = 't > 0.3'"),
    );
    twins(
        &dir,
        "",
        (1, "`car.Paged.First` went stale"),
        "check.c.while=car.Paged.Page==0",
    );
}

#[test]
fn an_event_is_stale_once_its_senders_cyclic_messages_are() {
    let dir = bench(&format!("{DIES}check.c.always = 'car.Event.Code == 1'"));
    let event = "\nsend.Event = { on_change = true, signals.Code = 't > 0.01' }";
    dir.write("ecu.toml", &format!("{ECU}{event}"));
    twins(
        &dir,
        "check.c.from=50ms",
        (1, "its sender's cyclic messages"),
        &format!("check.c.from=50ms {LIVES}"),
    );
}

#[test]
fn a_forced_formula_on_the_way_to_a_check_is_not_the_ecus_word() {
    let dir = bench(
        "expression = { duty = 'car.FanState.Duty', other = 'duty + 1' }\n\
         action.cheat = { at = '0s', force.duty = 40 }\naction.aside = { at = '0s', force.other = 0 }\n\
         check.c.always = 'duty == 40'",
    );
    twins(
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
    twins(&dir, NO_ECU, (1, "nothing came on `car`"), "");
}

#[test]
fn a_flood_does_not_excuse_a_bus_that_is_overloaded_without_it() {
    let dir = bench(
        "bus.car.send.Coolant.every = '1ms'\ncheck.c.always = 't >= 0'\n\
         inject.f = { bus = 'car', kind = 'flood', id = 0x7FF, load = 0.01, at = '0s' }",
    );
    twins(&dir, "bus.car.bitrate=50000", (4, "dropped frame(s)"), "");
}

#[test]
fn a_value_that_is_set_and_set_back_between_two_frames_is_named() {
    let dir = bench(
        "check.c.always = 't >= 0'\nexpression.knob = 0\n\
         bus.car.send.Coolant = { every = '100ms', phase = '0ms', signals.Temperature = 'knob' }\n\
         action = { up = { at = '510ms', set.knob = 99 }, down = { at = '550ms', set.knob = 0 } }",
    );
    twins(
        &dir,
        "",
        (1, "`up` was in no frame"),
        "action.down.at=650ms",
    );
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
    twins(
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
    twins(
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
