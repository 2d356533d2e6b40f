//! Stimuli and injected faults that do not reach the ECU as written.

use super::{assert_fails_then_passes, bench, test};
use crate::support::Workdir;

#[test]
fn a_flood_may_drop_frames_but_not_hide_the_ecu() {
    let dir = bench(
        "inject.f = { bus = 'car', kind = 'flood', at = '0s' }\n\
         check.c.never = 'car.FanState.Duty > 50'\nbus.car.receive.FanState.timeout = '200ms'",
    );
    assert_fails_then_passes(
        &dir,
        "",
        (1, "never came"),
        "inject.f.at=300ms inject.f.for=100ms",
    );
}

#[test]
fn dropped_frames_make_a_run_on_the_free_clock_invalid() {
    let dir = bench("bus.car.send.Coolant.every = '1ms'\ncheck.c.always = 't >= 0'");
    assert_fails_then_passes(
        &dir,
        "bus.car.bitrate=10000",
        (4, "dropped frame(s) on `car`"),
        "",
    );
    // Here only the ECU's frames lose.
    assert_fails_then_passes(
        &dir,
        "bus.car.bitrate=75000",
        (4, "dropped frame(s) on `car`"),
        "",
    );
    let late = "inject.late = { message = 'car.Coolant', kind = 'delay', by = '5ms', at = '0s', for = '0.5s' }";
    let dir = bench(&format!(
        "bus.car.send.Coolant.every = '1ms'\ncheck.c.always = 't >= 0'\n{late}"
    ));
    assert_fails_then_passes(&dir, "bus.car.bitrate=10000", (4, "dropped frame(s)"), "");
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
    assert_fails_then_passes(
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
    assert_fails_then_passes(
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
        assert_fails_then_passes(&dir, "", (1, &words), &format!("{kind}.{name}.for=100ms"));
        assert_fails_then_passes(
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
        let (status, output) = test(&dir, "");
        assert_eq!(status, 0, "{output}");
        assert_eq!(dir.read("bus.log").matches("100#FF").count(), frames);
        let (status, output) = test(&dir, "inject.bad.frames=20");
        assert!(
            status == 1 && output.contains("of its 20 frame(s)"),
            "{output}"
        );
    }
}

#[test]
fn a_fault_that_counts_its_frames_waits_until_the_test_is_ready() {
    let dir = bench(
        "test.ready = 'car.FanState.count >= 10'\ncheck.c.eventually = 'car.FanState.interval > 0.015 and t > 0'\n\
         inject.gap = { message = 'car.FanState', kind = 'drop', at = '0s', frames = 1 }",
    );
    assert_fails_then_passes(&dir, "inject.gap.enabled=false", (1, "eventually"), "");
}

#[test]
fn a_stimulus_that_saturates_or_never_moves_is_named() {
    let dir = bench(
        "stimulus.heat = { shape = 'step', to = 400, at = '0.5s' }\n\
         bus.car.send.Coolant.signals.Temperature = 'heat'\ncheck.c.always = 't >= 0'",
    );
    let words = "saturated in `car.Coolant`, such as 400 for `Temperature`";
    assert_fails_then_passes(&dir, "", (1, words), "stimulus.heat.to=200");
    assert_fails_then_passes(&dir, "", (1, words), "test.allow_saturation=car.Coolant");
    assert_fails_then_passes(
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
    assert_fails_then_passes(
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
        let (status, output) = test(&dir, "");
        let words = cause.unwrap_or("2 passed");
        assert!(
            status == 2 * i32::from(cause.is_some()) && output.contains(words),
            "{body}: {output}"
        );
    }
}

#[test]
fn a_flood_does_not_excuse_a_bus_that_is_overloaded_without_it() {
    let dir = bench(
        "bus.car.send.Coolant.every = '1ms'\ncheck.c.always = 't >= 0'\n\
         inject.f = { bus = 'car', kind = 'flood', id = 0x7FF, load = 0.01, at = '0s' }",
    );
    assert_fails_then_passes(&dir, "bus.car.bitrate=50000", (4, "dropped frame(s)"), "");
}

#[test]
fn a_value_that_is_set_and_set_back_between_two_frames_is_named() {
    let dir = bench(
        "check.c.always = 't >= 0'\nexpression.knob = 0\n\
         bus.car.send.Coolant = { every = '100ms', phase = '0ms', signals.Temperature = 'knob' }\n\
         action = { up = { at = '510ms', set.knob = 99 }, down = { at = '550ms', set.knob = 0 } }",
    );
    assert_fails_then_passes(
        &dir,
        "",
        (1, "`up` was in no frame"),
        "action.down.at=650ms",
    );
}
