//! A mass on a spring, in the cases where an error bar most easily lies.

use hardloop::rig::Recipe;
use tempfile::TempDir;

use crate::harness::{record, rig, rms, write};

const MODEL: &str = "format = 1
    planar = true
    params = { k = 40 }
    input = { push = {}, gain = { default = 1 } }
    body.block = { type = 'point', mass = 1, at = [1, 0] }
    joint.rail = { type = 'prismatic', bodies = ['ground', 'block'], axis = [1, 0], initial = 0.1 }
    spring.coil = { joint = 'rail', stiffness = 'k' }
    force.hand = { body = 'block', force = ['gain * push', 0] }";

/// The plant `p`, its sensor `x` and the observer `e`, with `keys` added.
fn spring(keys: &str) -> (TempDir, Recipe) {
    let folder = tempfile::tempdir().unwrap();
    let model = write(&folder, "spring.model.toml", MODEL);
    let text = format!(
        "step = '2ms'
         plant.p.model = '{model}'
         sensor.x.measures = 'p.rail.position'
         sensor.x.noise = 0.001
         observer.e.model = '{model}'
         observer.e.sensors = 'x'
         {keys}"
    );
    (folder, rig(&text))
}

fn warnings(keys: &str) -> String {
    let (_folder, rig) = spring(keys);
    let rig = rig.load().unwrap();
    rig.warnings().iter().map(ToString::to_string).collect()
}

#[test]
fn samples_that_are_many_steps_late_keep_the_error_bar_honest() {
    let cases = [
        ("error-ekf-exact", "4ms", "2ms"),
        ("error-ekf-exact", "30ms", "2ms"),
        ("error-ekf-exact", "100ms", "2ms"),
        ("error-ekf-exact", "60ms", "100ms"),
        ("error-ekf-force", "100ms", "10ms"),
        ("error-ekf-adaptive", "100ms", "10ms"),
        ("discrete-ekf", "100ms", "10ms"),
        ("unscented", "100ms", "10ms"),
    ];
    for (filter, delay, every) in cases {
        let (_folder, rig) = spring(&format!(
            "observer.e.filter = '{filter}'
             sensor.x.delay = '{delay}'
             sensor.x.every = '{every}'"
        ));
        let error = "e.valid * (e.rail.position - p.rail.position)";
        let in_sigmas = format!("{error} / e.rail.position.sigma");
        let [error, in_sigmas, restarts] = record(rig, 4.0, [error, &in_sigmas, "e.restarts"]);
        let (error, in_sigmas) = (rms(&error[500..]), rms(&in_sigmas));
        assert!(
            error < 0.004 && (0.2..1.2).contains(&in_sigmas) && !restarts.contains(&1.0),
            "{filter}, {delay} late, every {every}: {error} m, {in_sigmas} σ"
        );
    }
}

#[test]
fn an_error_that_swings_through_the_gate_fails_the_sensor() {
    let (_folder, rig) = spring("plant.p.params.k = 400\nobserver.e.params.k = 100");
    let [restarts] = record(rig, 2.0, ["e.restarts"]);
    assert!(restarts.contains(&1.0));
}

const UNKNOWN_GAIN: &str = "plant.p.inputs = { push = 'push', gain = 0.6 }
    observer.e.inputs.push = 'push'
    observer.e.unknown.gain = { sigma = 0.3, range = [0, 1] }";

#[test]
fn an_unknown_leaves_the_top_of_its_range() {
    for filter in ["error-ekf-exact", "discrete-ekf"] {
        let (_folder, rig) = spring(&format!(
            "{UNKNOWN_GAIN}\nexpression.push = '10 * sin(3 * t)'\nobserver.e.filter = '{filter}'"
        ));
        let [error] = record(rig, 3.0, ["e.gain - 0.6"]);
        assert!(rms(&error[1000..]) < 0.02, "{filter}");
    }
}

#[test]
fn an_unknown_learns_nothing_while_it_has_no_effect() {
    let (_folder, rig) = spring(&format!(
        "{UNKNOWN_GAIN}\nexpression.push = '2 * (t < 0.2)'"
    ));
    let [sigma] = record(rig, 1.5, ["e.gain.sigma"]);
    assert!(sigma[700] > 0.99 * sigma[250]);
}

#[test]
fn warnings_allow_for_inputs_that_vary_and_name_a_state_that_must_not_be_ignored() {
    assert_eq!(
        warnings(&format!("{UNKNOWN_GAIN}\nexpression.push = 'sin(t)'")),
        ""
    );
    let unpushed = warnings("observer.e.unknown.gain.sigma = 0.3");
    assert!(unpushed.contains("cannot observe `gain`"), "{unpushed}");
    let ignored = warnings("observer.e.ignore = 'rail.position'");
    assert!(
        ignored.contains("`rail.position` is ignored, but"),
        "{ignored}"
    );
}

#[test]
fn a_source_is_followed_through_an_expression_to_its_samples() {
    let sigma = |source: &str| {
        let (_folder, rig) = spring(&format!(
            "sensor.x.every = '20ms'
             expression.calibrated = {{ value = '1 * x', unit = 'm' }}
             sensor.y = {{ measures = 'rail.position', noise = 0.001, source = '{source}' }}"
        ));
        let [sigma] = record(
            rig.set("observer.e.sensors", "y"),
            1.0,
            ["e.rail.position.sigma"],
        );
        sigma
    };
    assert_eq!(sigma("calibrated"), sigma("x"));
}

#[test]
fn the_filters_that_need_a_smooth_model_follow_a_block_that_friction_has_held() {
    let folder = tempfile::tempdir().unwrap();
    let rubbing = format!("{MODEL}\nfriction.rub = {{ joint = 'rail', force = 6 }}");
    let model = write(&folder, "rubbing.model.toml", &rubbing);
    for filter in ["error-ekf-force", "discrete-ekf", "unscented"] {
        let text = format!(
            "step = '2ms'
             plant.p = {{ model = '{model}', inputs.push = '4 + 12 * sin(3 * max(t - 1, 0))' }}
             sensor.x = {{ measures = 'p.rail.position', noise = 0.001 }}
             [observer.e]
             model = '{model}'
             sensors = 'x'
             filter = '{filter}'
             unknown.push = {{ sigma = 10, drift = 30 }}"
        );
        let error = "e.rail.position - p.rail.position";
        let [error, valid] = record(rig(&text), 4.0, [error, "e.valid"]);
        assert!(rms(&error[250..]) < 0.002, "{filter}: {}", rms(&error));
        assert!(rms(&valid) > 0.9, "{filter}: {}", rms(&valid));
    }
}
