//! The equations of motion, against closed forms and against themselves.

use hardloop::{rig::Recipe, signal::Snapshot};

use crate::{
    allocations,
    files::public_data,
    support::{Flown, Folder, assert_near, f16, hardloop},
};

const LEVEL: &str = "trim = { altitude = 15000, speed = 500 }\n";

fn watching(recipe: Recipe, outputs: &str) -> Flown {
    let names = outputs.split(' ').map(|output| format!("jet.{output}"));
    Flown::new(names.fold(recipe, |recipe, name| recipe.signal(&name)))
}

#[test]
fn a_level_turn_closes_its_circle_at_the_load_factor_of_its_bank() {
    let mut flown = Flown::new(f16(
        "trim = { altitude = 15000, speed = 600, turn_rate = 9 }",
    ));
    let turning = 600.0 * 9_f64.to_radians();
    let force = ["x", "y", "z"].map(|axis| flown.get(&format!("jet.specific_force.{axis}")));
    assert_near("side force", force[1], 0.0, 1e-6);
    assert_near(
        "force",
        force[0].hypot(force[2]),
        turning.hypot(32.17),
        1e-6,
    );
    flown.until(40.0);
    for (name, expected) in [
        ("north", 0.0),
        ("east", 0.0),
        ("altitude", 15_000.0),
        ("yaw", 0.0),
        ("yaw.unwrapped", 360.0),
    ] {
        assert_near(name, flown.get(&format!("jet.{name}")), expected, 1e-3);
    }
}

#[test]
fn a_climb_and_a_steady_side_slip_are_steady() {
    let mut flown = Flown::new(f16(
        "trim = { altitude = 5000, mach = 0.5, climb = 10, beta = 3, heading = 90 }",
    ));
    let (speed, alpha) = (flown.get("jet.speed"), flown.get("jet.alpha"));
    assert_near("mach", flown.get("jet.mach"), 0.5, 1e-12);
    assert_near(
        "climb",
        flown.get("jet.climb_rate"),
        speed * 10_f64.to_radians().sin(),
        1e-9,
    );
    assert!(flown.get("jet.roll") > 1.0 && flown.get("jet.velocity.east") > 0.95 * speed);
    flown.until(0.2);
    for (name, expected) in [
        ("speed", speed),
        ("alpha", alpha),
        ("beta", 3.0),
        ("p", 0.0),
    ] {
        assert_near(name, flown.get(&format!("jet.{name}")), expected, 5e-3);
    }
}

#[test]
fn a_loop_goes_through_the_vertical() {
    let keys = "trim = { altitude = 5000, speed = 750 }\ninputs = { elevator = -7, throttle = 1 }";
    let mut flown = watching(f16(keys), "pitch roll velocity.north climb_rate");
    let (mut path, mut steepest, mut was_inverted) = (0.0, 0.0_f64, false);
    while path < 360.0 {
        assert!(
            flown.0.time() < 60.0,
            "the loop reached only {path} degrees"
        );
        flown.0.step().unwrap();
        let angle = flown
            .get("jet.climb_rate")
            .atan2(flown.get("jet.velocity.north"))
            .to_degrees();
        path += (angle - path + 180.0).rem_euclid(360.0) - 180.0;
        steepest = steepest.max(flown.get("jet.pitch"));
        was_inverted |= flown.get("jet.roll").abs() > 170.0;
    }
    assert!(steepest > 89.0 && was_inverted && flown.get("jet.roll").abs() < 10.0);
}

#[test]
fn a_free_body_turns_exactly_and_falls_on_a_parabola() {
    let folder = Folder::new();
    let model = "body = { mass = 2, ixx = 1, iyy = 3, izz = 3 }\npoints.nose = [2, 0, 0]";
    let mut flown = Flown::new(Recipe::new(
        folder.rig(model, "initial = { speed = 10, q = 90 }"),
    ));
    assert_near("pitch", flown.until(1.0).get("jet.pitch"), 90.0, 1e-9);
    assert_near("roll", flown.until(1.5).get("jet.roll").abs(), 180.0, 1e-9);
    assert_near("pitch", flown.get("jet.pitch"), 45.0, 1e-9);
    assert_near("north", flown.get("jet.north"), 15.0, 1e-9);
    assert_near(
        "altitude",
        flown.get("jet.altitude"),
        -0.5 * 9.806_65 * 1.5 * 1.5,
        1e-9,
    );
    let inwards = -2.0 * 90_f64.to_radians().powi(2);
    assert_near(
        "accelerometer",
        flown.get("jet.nose.specific_force.x"),
        inwards,
        1e-9,
    );
}

#[test]
fn a_steady_wind_carries_the_aircraft_and_changes_nothing_else() {
    let keys = format!("{LEVEL}inputs = {{ elevator = -4, rudder = 2");
    let mut still = Flown::new(f16(&format!("{keys} }}")));
    let mut windy = Flown::new(f16(&format!("{keys}, wind_north = -30, wind_east = 40 }}")));
    for (name, drift) in [
        ("north", -150.0),
        ("east", 200.0),
        ("alpha", 0.0),
        ("beta", 0.0),
        ("roll", 0.0),
    ] {
        let [still, windy] =
            [&mut still, &mut windy].map(|flown| flown.until(5.0).get(&format!("jet.{name}")));
        assert_near(name, windy - still, drift, 1e-6);
    }
}

#[test]
fn actuators_and_the_engine_keep_their_limits() {
    let mut flown = watching(
        f16(&format!("{LEVEL}inputs = {{ aileron = 90, throttle = 1 }}")),
        "aileron power",
    );
    // Over 50 points from its aim of 60%, the engine closes a tenth of the gap in a second.
    let spooling = 60.0 - (60.0 - flown.get("jet.power")) * (-0.01_f64).exp();
    assert_near(
        "spooling",
        flown.until(0.1).get("jet.power"),
        spooling,
        1e-9,
    );
    assert_near(
        "at its rate limit",
        flown.until(0.2).get("jet.aileron"),
        16.0,
        1e-6,
    );
    assert_near(
        "at its stop",
        flown.until(1.5).get("jet.aileron"),
        21.5,
        1e-6,
    );
    assert_near("power", flown.until(8.0).get("jet.power"), 100.0, 0.01);
}

#[test]
fn the_linear_model_predicts_a_small_step() {
    let model = hardloop(
        "linearize f16 --json --outputs alpha,pilot.specific_force.z",
        &[],
    )
    .json();
    let matrix =
        |name: &str| -> Vec<Vec<f64>> { serde_json::from_value(model[name].clone()).unwrap() };
    let (a, b, c) = (matrix("a"), matrix("b"), matrix("c"));
    let dot = |row: &[f64], x: &[f64]| row.iter().zip(x).map(|(a, x)| a * x).sum::<f64>();
    let mut x = vec![0.0; a.len()];
    for _ in 0..10_000 {
        x = (0..a.len())
            .map(|row| x[row] + 1e-4 * (dot(&a[row], &x) + 0.01 * b[row][0]))
            .collect();
    }
    let keys = format!("{LEVEL}inputs.elevator = 'jet.trim.elevator + 0.01'");
    let mut flown = watching(f16(&keys), "alpha pilot.specific_force.z");
    for (index, row) in c.iter().enumerate() {
        let output = &model["outputs"][index];
        let name = format!("jet.{}", output["name"].as_str().unwrap());
        let change = flown.until(1.0).get(&name) - output["value"].as_f64().unwrap();
        assert_near(&name, dot(row, &x) / change, 1.0, 2e-3);
    }
}

#[test]
fn a_saved_state_goes_on_bit_for_bit_and_the_seed_decides_the_gusts() {
    let recipe = f16(&format!("{LEVEL}integrator = 'ab3'\ninputs.turbulence = 5"));
    let mut flown = Flown::new(recipe.clone());
    flown.until(1.0);
    let saved = Snapshot::of(|state| flown.0.visit_state(state));
    let first = flown.until(2.0).0.values().to_vec();
    saved.restore(|state| flown.0.visit_state(state));
    assert_eq!(flown.until(2.0).0.values(), first);
    let other = Flown::new(recipe.set("seed", 2))
        .until(2.0)
        .get("jet.gust.w");
    assert!(other != 0.0 && other != flown.get("jet.gust.w"));
}

#[test]
#[ignore = "needs HARDLOOP_TEST_DATA"]
fn no_source_of_aerodynamics_allocates_in_a_step() {
    let tables = public_data("tp1538");
    let files = public_data("daveml/f16");
    let daveml = format!("daveml = '{files}/F16_aero.dml', engine_daveml = '{files}/F16_prop.dml'");
    for params in [String::new(), format!("tables = '{tables}'"), daveml] {
        let inputs = "inputs = { turbulence = 5, rudder = 'floor(t * 10)' }";
        let mut flown = Flown::new(f16(&format!(
            "{LEVEL}{inputs}\nintegrator = 'ab3'\nparams = {{ {params} }}"
        )));
        let before = allocations::calls();
        flown.until(0.5);
        assert!(before > 0 && allocations::calls() == before, "{params}");
    }
}
