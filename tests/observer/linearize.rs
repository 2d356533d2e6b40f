//! `hardloop linearize` on mechanisms and equations, against closed forms.

use std::process::Command;

use serde_json::Value;

use crate::harness::{DC_MOTOR, Files};

/// The JSON, or null after an error, and the messages.
fn linearize(model: &str, plant: &str, options: &str) -> (Value, String) {
    let rig = format!("[plant.p]\nmodel = 'model.toml'\n{plant}");
    let files = Files::new(&[("model", model), ("rig", &rig)]);
    let mut command = Command::new(env!("CARGO_BIN_EXE_hardloop"));
    command.args(["linearize", "--json"]).arg(files.path());
    let output = command.args(options.split_whitespace()).output().unwrap();
    let found: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    assert_eq!(
        output.status.code(),
        Some(if found.is_null() { 2 } else { 0 })
    );
    (found, String::from_utf8(output.stderr).unwrap())
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * b.abs();
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_close),
        "{found:?} for {expected:?}"
    );
}

fn matrix(model: &Value, name: &str) -> Vec<f64> {
    let rows: Vec<Vec<f64>> = serde_json::from_value(model[name].clone()).unwrap();
    rows.concat()
}

/// Each real part, and then its imaginary part.
fn eigenvalues(model: &Value) -> Vec<f64> {
    let modes = model["modes"].as_array().unwrap().iter();
    let parts = modes.flat_map(|mode| [&mode["real"], &mode["imaginary"]]);
    parts.map(|part| part.as_f64().unwrap()).collect()
}

const PENDULUM: &str = "planar = true
    input.torque = { unit = 'N*m' }
    body.arm = { type = 'bar', mass = 3, from = [0, 0], to = [0, -2] }
    joint.pin = { type = 'revolute', bodies = ['ground', 'arm'], at = [0, 0], initial = 0.5 }
    actuator.motor = { joint = 'pin', torque = 'torque' }";

#[test]
fn a_pendulum_has_its_textbook_matrices_in_every_formulation() {
    let (inertia, stiffness) = (4.0, 3.0 * 9.81 * 0.5_f64.cos());
    for formulation in ["penalty", "semi-recursive", "index-1"] {
        let plant = format!("formulation = '{formulation}'");
        let (model, messages) = linearize(
            PENDULUM,
            &plant,
            "--outputs arm.position.x,pin.acceleration",
        );
        assert_eq!(messages, "");
        let square = stiffness / inertia;
        assert_close(&matrix(&model, "a"), &[0.0, 1.0, -square, 0.0], 1e-7);
        assert_close(&matrix(&model, "b"), &[0.0, 1.0 / inertia], 1e-7);
        assert_close(
            &matrix(&model, "c"),
            &[0.5_f64.cos(), 0.0, -square, 0.0],
            1e-7,
        );
        assert_close(&matrix(&model, "d"), &[0.0, 1.0 / inertia], 1e-7);
        assert_close(&eigenvalues(&model), &[0.0, square.sqrt()], 1e-7);
    }
}

#[test]
fn equations_are_exact_about_the_state_and_the_inputs_that_the_rig_reaches() {
    let tank = "input.flow = { unit = 'm' }
        state.level = { initial = 1, rate = '100 * (flow^2 - sqrt(level))' }
        expression.y = 'level * flow'";
    let plant = "inputs.flow = 'given'\n[expression]\ngiven = { value = '1500', unit = 'mm' }";
    let (model, messages) = linearize(tank, plant, "--outputs y");
    assert_eq!(messages, "");
    let all = |model: &Value| {
        ["a", "b", "c", "d"]
            .map(|name| matrix(model, name))
            .concat()
    };
    assert_close(&all(&model), &[-50.0, 300.0, 1.5, 1.0], 1e-15);
    let (model, _) = linearize(tank, plant, "--outputs y --at 1s");
    assert_close(&all(&model), &[-50.0 / 2.25, 300.0, 1.5, 2.25 * 2.25], 1e-7);
}

#[test]
fn a_winding_and_its_shaft_are_one_model() {
    let (model, messages) = linearize(DC_MOTOR, "inputs.voltage = 12", "--at 20ms");
    assert_eq!(messages, "");
    let a = [0.0, 1.0, 0.0, 0.0, 0.0, 100.0, 0.0, -500.0, -1e4];
    assert_close(&matrix(&model, "a"), &a, 1e-7);
    assert_close(&matrix(&model, "b"), &[0.0, 0.0, 5000.0], 1e-7);
    let root = (25e6_f64 - 5e4).sqrt();
    let roots = [-5e3 - root, 0.0, -5e3 + root, 0.0, 0.0, 0.0];
    assert_close(&eigenvalues(&model), &roots, 1e-7);
}

#[test]
fn eigenvalues_do_not_depend_on_the_units_of_the_states() {
    let (model, _) = linearize(
        "state.p = { rate = '-3 * p + 4e13 * q' }
         state.q = { rate = '-4e-13 * p - 3 * q' }",
        "",
        "",
    );
    assert_close(&eigenvalues(&model), &[-3.0, 4.0], 1e-14);
    assert_eq!(model["modes"][0]["name"], "p");
    // The QR iteration makes no progress on a cycle, whose eigenvalues are the roots of one.
    let (model, _) = linearize(
        "state.'x{i}' = { for = { i = '0 to 3' }, rate = 'x{(i + 1) % 4} - 2 * x{i}' }",
        "",
        "",
    );
    assert_close(
        &eigenvalues(&model),
        &[-3.0, 0.0, -2.0, 1.0, -1.0, 0.0],
        1e-12,
    );
}

#[test]
fn where_there_is_no_slope_it_says_so() {
    let friction = format!("{PENDULUM}\nfriction.f = {{ joint = 'pin', torque = 100 }}");
    let driven = PENDULUM.replace("initial = 0.5", "drive = 'torque'");
    for (model, expected) in [
        ("state.x.rate = '-abs(x)'", "the rate of `x` has a corner"),
        (
            "state.x.rate = '-sign(x)'",
            "jumps or has an infinite slope as `x` changes",
        ),
        (
            "state.x.rate = '-sqrt(abs(x))'",
            "infinite slope as `x` changes",
        ),
        (
            "state.x = { rate = '-1 - x', min = 0 }",
            "`x` is at its limit",
        ),
        (&friction, "friction sticks here"),
        (&driven, "`torque` drives a joint"),
    ] {
        let (_, messages) = linearize(model, "", "");
        assert!(messages.contains(expected), "{model}: {messages}");
    }
    assert_eq!(linearize("state.x.rate = '-x * abs(x)'", "", "").1, "");
}

/// The magnet's force has a pole at the end of the gap, and is near 0 on both sides of that.
#[test]
fn an_armature_is_unstable_however_narrow_its_gap() {
    for gap in [1e-3, 1e-4, 2e-5, 1e-6] {
        let (model, messages) = linearize(
            &format!(
                "body.b = {{ mass = 0.01, centre = [0, 0, 0], inertia = 1e-6 }}
                 joint.s = {{ type = 'prismatic', bodies = ['ground', 'b'], axis = [1, 0, 0] }}
                 spring.k = {{ joint = 's', stiffness = 1000, preload = -1 }}
                 actuator.a = {{ joint = 's', force = '({gap} / ({gap} - s.position))^2' }}"
            ),
            "",
            "",
        );
        let slope = (2.0 / gap - 1000.0) / 0.01;
        assert_close(&matrix(&model, "a"), &[0.0, 1.0, slope, 0.0], 1e-4);
        assert_eq!(messages, "", "{gap}");
    }
}

#[test]
fn an_output_may_have_the_name_that_the_rig_gives_it() {
    let model = "state.x.rate = '-x'\nexpression.y = '3 * x'";
    let (model, _) = linearize(model, "", "--outputs p.y,x");
    assert_eq!(matrix(&model, "c"), [3.0, 1.0]);
}

#[test]
fn mistakes_are_explained() {
    for (plant, options, expected) in [
        ("", "--states pin.angel", "did you mean `pin.angle`?"),
        ("", "--outputs pin.rte", "did you mean `pin.rate`?"),
        ("", "--speed 3", "`--speed` is for an aircraft"),
        ("", "--plant q", "unknown plant `q`"),
        ("[plant.q]\nmodel = 'model.toml'", "", "with `--plant`"),
        ("enabled = false", "", "has no plant"),
    ] {
        let (model, messages) = linearize(PENDULUM, plant, options);
        assert!(model.is_null() && messages.contains(expected), "{messages}");
    }
}
