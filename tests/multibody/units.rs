//! Parameters with units in the keys of a mechanism.

use hardloop_models::multibody::Formulation;

use crate::{
    laws::slider,
    support::{Run, assert_near, load_files, try_load},
};

const PARAMS: &str = "params.k = { value = 10, unit = 'N/mm' }
    params.gap = { value = 20, unit = 'mm' }
    params.turn = { value = 30, unit = 'deg' }
    params.load = { value = 2, unit = 'kN' }
    params.light = { value = 500, unit = 'g' }
    params.volts = { value = 12, unit = 'V' }
    params.half = 'k / 2'
    params.si = 'k * 1000'";

#[test]
fn a_parameter_is_converted_to_si_units() {
    for (keys, force) in [
        (
            "spring.a = { joint = 'slide', stiffness = 'k', rest = 0.03 }",
            100.0,
        ),
        (
            "spring.a = { joint = 'slide', stiffness = 'si', rest = '1.5 * gap / 1000' }",
            100.0,
        ),
        (
            "stop.a = { joint = 'slide', stiffness = 'k', min = 0.021 }",
            10.0,
        ),
        (
            "actuator.a = { joint = 'slide', force = 'load', when = 'gap > 10' }",
            2000.0,
        ),
        ("actuator.a = { joint = 'slide', force = 'k * gap' }", 200.0),
        (
            "actuator.a = { joint = 'slide', force = '8 * sin(radians(turn))' }",
            4.0,
        ),
    ] {
        let model = slider("initial = 'gap'", &format!("{PARAMS}\n{keys}"));
        let mut run = Run::new(&model, "", Formulation::SemiRecursive, 1e-4);
        assert_near(run.get("slide.position"), 0.02, 1e-12);
        assert_near(run.get("a.force"), force, 1e-6);
    }
}

#[test]
fn a_part_is_placed_and_fed_in_its_own_units() {
    let part = slider(
        "initial = 1",
        "params.preload = { value = 0, unit = 'N' }
        input.push = { unit = 'N' }
        actuator.a = { joint = 'slide', force = 'push' }
        actuator.b = { joint = 'slide', force = 'preload' }",
    );
    let main = format!(
        "format = 1\nplanar = true\n{PARAMS}
        [include.p]
        model = 'part.model.toml'
        at = ['gap', 0]
        rotation = 'turn'
        params.preload = 'load'
        inputs.push = 'load'"
    );
    let files = [("main.model.toml", &*main), ("part.model.toml", &*part)];
    let mut run = load_files(&files, Formulation::SemiRecursive, 1e-3).unwrap();
    assert_near(run.get("p.block.position.x"), 0.02 + 0.75f64.sqrt(), 1e-9);
    assert_near(run.get("p.block.position.y"), 0.5, 1e-9);
    assert_near(run.get("p.a.force"), 2000.0, 1e-9);
    assert_near(run.get("p.b.force"), 2000.0, 1e-9);
}

#[test]
fn a_unit_that_cannot_be_converted_is_refused() {
    for (keys, cause) in [
        (
            "spring.a = { joint = 'slide', stiffness = '2 * k' }",
            "`k` is in `N/mm`",
        ),
        (
            "spring.a = { joint = 'slide', stiffness = 'half' }",
            "`half` has no unit",
        ),
        ("points.a = ['gap / 2 + 1', 0]", "`gap` is in `mm`"),
        (
            "body.a = { mass = 'light', centre = [0, 0], inertia = 1 }",
            "`light` is in `g`",
        ),
        (
            "input.u = {}\nactuator.a = { joint = 'slide', force = 'load * u' }",
            "`load` is in `kN`",
        ),
        (
            "actuator.a = { joint = 'slide', force = 'volts' }",
            "must be in `N`",
        ),
        (
            "state.i = { rate = 0, unit = 'A' }\nforce.a = { body = 'block', torque = 'i' }",
            "must be in `N*m`, but this is in `A`",
        ),
    ] {
        let model = slider("initial = 0", &format!("{PARAMS}\n{keys}"));
        let error = try_load(&model, "", Formulation::SemiRecursive, 1e-3).err();
        let error = error.unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
