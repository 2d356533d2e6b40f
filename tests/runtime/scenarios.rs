//! Stimuli, actions and faults on signals, exact to the step.

use std::f64::consts::TAU;

use hardloop::rig::Recipe;
use serde_json::json;

use crate::support::{SENDER, Workdir, recipe, trace};

fn seconds(body: &str, steps: usize) -> Vec<f64> {
    let [y] = trace(
        recipe(&format!("step = '1s'\n{body}")).load().unwrap(),
        steps,
        ["y"],
    );
    y
}

#[test]
fn each_shape_is_what_its_keys_say() {
    for (keys, expected) in [
        (
            "shape = 'step', to = 5, at = '2s'",
            [0., 0., 5., 5., 5., 5., 5.],
        ),
        (
            "shape = 'step', from = 1, to = 5, for = '2s'",
            [5., 5., 1., 1., 1., 1., 1.],
        ),
        (
            "shape = 'ramp', from = 2, to = 10, at = '1s', for = '4s'",
            [2., 2., 4., 6., 8., 10., 10.],
        ),
        (
            "shape = 'doublet', offset = 1, amplitude = 2, at = '1s', for = '4s'",
            [1., 3., 3., -1., -1., 1., 1.],
        ),
        (
            "shape = 'step', to = 1, when = 't == 2', after = '1s', for = '2s'",
            [0., 0., 0., 1., 1., 0., 0.],
        ),
        (
            "shape = 'step', to = 1, at = '2s', when = 't % 3 == 1'",
            [0., 0., 0., 0., 1., 1., 1.],
        ),
    ] {
        assert_eq!(
            seconds(&format!("stimulus.y = {{ {keys} }}"), 6),
            expected,
            "{keys}"
        );
    }
}

#[test]
fn a_sine_and_a_chirp_follow_their_closed_forms() {
    let rig = "stimulus.sine = { shape = 'sine', amplitude = 2, frequency = '3Hz' }\n\
               stimulus.chirp = { shape = 'chirp', amplitude = 1, frequency = 1, end_frequency = 9, for = '2s' }";
    let [t, sine, chirp] = trace(recipe(rig).load().unwrap(), 1999, ["t", "sine", "chirp"]);
    for ((t, sine), chirp) in t.into_iter().zip(sine).zip(chirp) {
        assert!((sine - 2.0 * (TAU * 3.0 * t).sin()).abs() < 1e-12);
        assert!((chirp - (TAU * (t + 2.0 * t * t)).sin()).abs() < 1e-12);
    }
}

#[test]
fn a_profile_comes_from_a_spreadsheet_and_its_path_from_the_file_that_names_it() {
    let dir = Workdir::with_rig("format = 1\nextends = 'base/base.toml'\nstimulus.y.at = '1s'");
    std::fs::create_dir(dir.path("base")).unwrap();
    dir.write("base/base.toml", "format = 1\nstep = '1s'\nstimulus.y = { shape = 'profile', file = 'speed.csv', unit = 'm/s' }");
    dir.write(
        "base/speed.csv",
        "\u{feff}time [ms];speed [km/h]\r\n0;3,6\r\n2000;10,8\r\n",
    );
    let [y] = trace(Recipe::new(dir.path("rig.toml")).load().unwrap(), 4, ["y"]);
    assert!(
        y.iter()
            .zip([1.0, 1.0, 2.0, 3.0, 3.0])
            .all(|(y, wanted)| (y - wanted).abs() < 1e-12),
        "{y:?}"
    );
    dir.write("base/base.toml", "format = 1\nextends = '../rig.toml'");
    dir.hardloop("check rig.toml").expect(2, "in a circle");
}

#[test]
fn actions_set_force_and_release() {
    let rig = "expression = { knob = 1, y = 'knob * t' }\n\
               action.turn = { at = '2s', set.knob = 10 }\n\
               action.hold = { when = 'y >= 30', for = '2s', force.y = -1 }\n\
               action.stick = { at = '6s', force.y = -2 }\n\
               action.free = { at = '7s', release = 'y' }";
    assert_eq!(seconds(rig, 8), [0., 1., 2., -1., -1., 50., -2., 70., 80.]);
}

#[test]
fn faults_on_a_signal_begin_end_and_stack() {
    for (keys, expected) in [
        ("kind = 'stuck'", [0., 1., 2., 2., 4.]),
        ("kind = 'stuck', value = 9", [0., 1., 9., 9., 4.]),
        ("kind = 'offset', by = 10", [0., 1., 12., 13., 4.]),
        ("kind = 'gain', by = -2", [0., 1., -4., -6., 4.]),
        ("kind = 'drop-out'", [0., 1., 0., 0., 4.]),
    ] {
        let rig = format!(
            "expression.y = 't'\ninject.a = {{ signal = 'y', at = '2s', for = '2s', {keys} }}"
        );
        assert_eq!(seconds(&rig, 4), expected, "{keys}");
    }
    let both = "expression.y = 't'\n\
                inject.a = { signal = 'y', kind = 'gain', by = 2, at = '1s', for = '2s' }\n\
                inject.b = { signal = 'y', kind = 'offset', by = 10, at = '2s' }";
    assert_eq!(seconds(both, 3), [0., 2., 14., 13.]);
}

#[test]
fn noise_and_drop_outs_have_their_statistics_and_follow_the_seed() {
    let run = |keys: &str, seed| {
        seconds(
            &format!(
                "seed = {seed}\nexpression.y = '1 + 0 * t'\ninject.a = {{ signal = 'y', at = '0s', {keys} }}"
            ),
            19_999,
        )
    };
    let noise = run("kind = 'noise', sigma = 0.5", 1);
    let variance = noise.iter().map(|y| (y - 1.0).powi(2)).sum::<f64>() / 20_000.0;
    assert!((variance.sqrt() - 0.5).abs() < 0.01);
    assert!(
        noise == run("kind = 'noise', sigma = 0.5", 1)
            && noise != run("kind = 'noise', sigma = 0.5", 2)
    );
    let kept: f64 = run("kind = 'drop-out', probability = 0.3", 1).iter().sum();
    assert!((kept / 20_000.0 - 0.7).abs() < 0.01);
}

#[test]
fn an_operator_injects_faults_and_steps_to_a_condition() {
    let dir = Workdir::with_rig(&format!(
        "{SENDER}[inject.lost]\nsignal = 'level'\nkind = 'drop-out'"
    ));
    let mut daemon = dir.start("rig.toml --clock free --paused");
    dir.hardloop("control socket inject signal=level kind=offset by=5 for=3ms")
        .expect(0, "");
    assert!(daemon.get("level") > 104.0);
    let reply = daemon
        .ask(json!({ "command": "step-until", "condition": "level < 101 * gain", "within": "1s" }));
    assert_eq!((&reply["step"], &reply["holds"]), (&json!(3), &json!(true)));
    dir.hardloop("control socket step-until level<0 --within 5ms")
        .expect(1, "did not come true");
    dir.hardloop("control socket inject message=chassis.DamperComand kind=drop")
        .expect(2, "DamperCommand");

    daemon.ask(json!({ "command": "force", "signal": "lost", "value": 1 }));
    assert_eq!(daemon.get("level"), 0.0);
    daemon.tell("release");
    daemon.ask(
        json!({ "command": "inject", "fault": { "signal": "level", "kind": "gain", "by": 2 } }),
    );
    assert!(daemon.get("level") > 199.0);
    daemon.tell("withdraw");
    assert!(daemon.get("level") < 101.0);
}

#[test]
fn a_fault_on_a_constant_is_drawn_in_every_step_as_on_any_signal() {
    for keys in [
        "kind = 'noise', sigma = 1",
        "kind = 'gain', by = 2, probability = 0.5",
    ] {
        let fault = format!("inject.a = {{ signal = 'y', at = '1s', for = '20s', {keys} }}");
        let [constant, written] =
            ["1", "1 + 0 * t"].map(|y| seconds(&format!("expression.y = '{y}'\n{fault}"), 25));
        assert_eq!(constant, written, "{keys}");
    }
}

/// The signal `y` of a rig whose `data.csv` holds `table`.
fn played(body: &str, table: &str, steps: usize) -> Vec<f64> {
    let dir = Workdir::with_rig(&format!("format = 1\n{body}"));
    dir.write("data.csv", table);
    let [y] = trace(
        Recipe::new(dir.path("rig.toml")).load().unwrap(),
        steps,
        ["y"],
    );
    y
}

#[test]
fn neither_a_row_number_nor_a_temperature_is_taken_for_the_time() {
    for body in [
        "stimulus.y = { shape = 'profile', file = 'data.csv', column = 'v', interpolate = false }",
        "measurements.m.file = 'data.csv'\noutput.y = 'm.v'",
    ] {
        for table in [
            ",time,v\n0,0,5\n1,0.002,7\n",
            "Time,T,v\n0,20,5\n0.002,21,7\n",
        ] {
            assert_eq!(played(body, table, 2), [5., 5., 7.], "{body}: {table}");
        }
    }
}

#[test]
fn a_held_profile_changes_in_the_step_of_its_row() {
    let body = "stimulus.y = { shape = 'profile', file = 'data.csv', interpolate = false }";
    // In floating point, 9 * 0.001 is above 0.009.
    assert_eq!(played(body, "t [ms],v\n0,0\n9,1\n", 9)[8..], [0., 1.]);
}
