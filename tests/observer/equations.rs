//! Observers of models that are equations: stiff, limited, and of any size.

use crate::{
    allocations,
    harness::{Files, STEP, assert_found, difference, filters_of_equations, record, rms},
};

fn last(column: &[f64]) -> f64 {
    column[column.len() - 1]
}

/// `ẋ = −λ x + w`, with `w` held through each step, is `x ← f x + g w`. Its Riccati equation is a
/// quadratic. The sensor reads `x² + 3x`, whose slope at zero is 3.
#[test]
fn the_variance_is_the_root_of_the_riccati_equation_however_stiff_the_state() {
    let files = Files::new(&[
        ("lag", "params.speed = 1\nstate.x.rate = '-speed * x'"),
        (
            "rig",
            "sensor.y = { measures = 'x^2 + 3 * x', source = '0', noise = 3e-6, stuck_after = 0 }
             [observer.o]
             model = 'lag.toml'
             sensors = 'y'
             states.x = { sigma = 1e-5, drift = 1e-4 }",
        ),
    ]);
    for filter in filters_of_equations() {
        for speed in [10.0, 1e3, 1e6] {
            let rig = files.recipe().set("observer.o.filter", filter);
            let [sigma] = record(
                rig.set("observer.o.params.speed", speed),
                0.1,
                ["o.x.sigma"],
            );
            let f = (-speed * STEP).exp();
            let (q, r) = ((1e-4 * (1.0 - f) / speed).powi(2) / STEP, 1e-12);
            let half = (q + r * (f * f - 1.0)) / 2.0;
            let predicted = half + (half * half + q * r).sqrt();
            let expected = (predicted * r / (predicted + r)).sqrt();
            let error = last(&sigma) / expected - 1.0;
            assert!(error.abs() < 2e-3, "{filter} at {speed}: {error}");
        }
    }
}

/// The pressure settles in a microsecond, and is all that shows the opening.
const VALVE: &str = "input.command = {}
    params.gain = 4e12
    state.opening = { initial = 2e-6, rate = '5 * (command - opening)' }
    state.pressure = { initial = 8e6, rate = '1e6 * (gain * opening - pressure)' }";

#[test]
fn a_stiff_state_of_ten_million_shows_a_slow_one_of_a_millionth() {
    let files = Files::new(&[
        ("valve", VALVE),
        ("true", &VALVE.replace("2e-6", "2.3e-6")),
        (
            "rig",
            "plant.p = { model = 'true.toml', inputs.command = '2e-6 + 1e-6 * sin(9 * t)' }
             sensor.y = { measures = 'p.pressure', noise = 1e4 }
             [observer.o]
             model = 'valve.toml'
             sensors = 'y'
             inputs.command = '2e-6 + 1e-6 * sin(9 * t)'",
        ),
    ]);
    for filter in filters_of_equations() {
        let rig = files.recipe().set("observer.o.filter", filter);
        let [truth, estimate, sigma, valid] = record(
            rig,
            0.3,
            ["p.opening", "o.opening", "o.opening.sigma", "o.valid"],
        );
        assert_found(filter, [&estimate, &sigma], last(&truth), 1e-9);
        assert!(rms(&difference(&truth, &estimate)[50..]) < 1e-9, "{filter}");
        assert!(valid.iter().all(|&valid| valid == 1.0), "{filter}");
    }
}

const CELL: &str = "input.current = {}
    params.full = 1
    table.ocv = { at = [0, 0.2, 1], values = [3.0, 3.5, 4.2] }
    state.soc = { initial = 'full', min = 0, max = 1, rate = '-current / 1000' }
    expression.voltage = 'ocv(soc) - 0.002 * current'";

/// The observer's cell is at its limit and is being charged, which tells nothing of the real one.
#[test]
fn a_limit_is_no_measurement() {
    let files = Files::new(&[
        ("cell", CELL),
        (
            "rig",
            "step = '10ms'
             plant.p = { model = 'cell.toml', params.full = 0.85, inputs.current = -5 }
             sensor.y = { measures = 'p.voltage', noise = 0.005 }
             sensor.blind = { measures = 'current', source = '-5', noise = 1, stuck_after = 0 }
             sensor.late = { measures = 'p.voltage', noise = 0.005, available = 't > 1' }
             observer.o = { model = 'cell.toml', sensors = 'y', inputs.current = -5 }",
        ),
    ]);
    for filter in filters_of_equations() {
        for sensors in ["['y']", "['blind', 'late']"] {
            let rig = files.recipe().set("observer.o.filter", filter);
            let [truth, estimate, sigma, restarts] = record(
                rig.set("observer.o.sensors", sensors),
                2.0,
                ["p.soc", "o.soc", "o.soc.sigma", "o.restarts"],
            );
            assert_found(filter, [&estimate, &sigma], last(&truth), 2e-3);
            assert_eq!(last(&restarts), 0.0, "{filter}");
            assert!(sensors == "['y']" || sigma[90] > 0.29, "{filter}");
        }
    }
}

/// The voltage shows only the difference of two states, and the limit cuts off one of them.
#[test]
fn a_correction_at_a_limit_still_explains_the_measurement() {
    let files = Files::new(&[
        (
            "cell",
            "state.soc = { initial = 0.9, min = 0, max = 1, rate = '0' }
             state.drop.rate = '0'
             expression.voltage = '3 + soc - drop'",
        ),
        (
            "rig",
            "sensor.y = { measures = 'voltage', source = '4.1', noise = 1e-4, stuck_after = 0 }
             observer.o = { model = 'cell.toml', sensors = 'y' }",
        ),
    ]);
    let [soc, drop] = record(files.recipe(), 0.003, ["o.soc", "o.drop"]);
    assert!(soc.iter().all(|soc| (soc - 1.0).abs() < 1e-3), "{soc:?}");
    assert!(
        drop.iter().all(|drop| (drop + 0.1).abs() < 1e-3),
        "{drop:?}"
    );
}

#[test]
fn keys_for_bodies_are_refused_without_any() {
    let files = Files::new(&[
        ("cell", CELL),
        (
            "rig",
            "sensor.y = { measures = 'voltage', source = '4', noise = 0.005 }
             observer.o = { model = 'cell.toml', sensors = 'y' }",
        ),
    ]);
    for (key, value, expected) in [
        ("filter", "error-ekf-force", "this model has none"),
        ("velocities.drift", "1", "no `velocities`"),
    ] {
        let rig = files.recipe().set(&format!("observer.o.{key}"), value);
        let error = rig.load().err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn only_what_never_shows_is_called_unobservable() {
    let files = Files::new(&[
        (
            "cell",
            "input.current = {}
             params = { r = 0.002, idle = 1 }
             state.soc = { initial = 0.5, rate = '-current / 180000' }
             state.slow = { rate = '(0.001 * current - slow) / 600' }
             state.hours = { rate = '1 / 3600' }
             expression.voltage = '3 + soc - slow - r * current'",
        ),
        (
            "rig",
            "sensor.y = { measures = 'voltage', source = '4', noise = 0.005 }
             [observer.o]
             model = 'cell.toml'
             sensors = 'y'
             inputs.current = 'sin(t)'
             unknown = { r.sigma = 0.001, idle.sigma = 1 }",
        ),
    ]);
    let rig = files.recipe().load().unwrap();
    let warnings: Vec<_> = rig.warnings().iter().map(|it| it.message()).collect();
    assert_eq!(warnings, ["these sensors cannot observe `hours`, `idle`"]);
}

#[test]
fn no_filter_allocates_and_each_repeats_itself_from_a_saved_state() {
    let files = Files::new(&[
        ("valve", VALVE),
        (
            "rig",
            "plant.p = { model = 'valve.toml', inputs.command = '3e-6' }
             sensor.y = { measures = 'sqrt(p.pressure)', noise = 1 }
             [observer.o]
             model = 'valve.toml'
             sensors = 'y'
             inputs.command = '3e-6'
             unknown.gain.sigma = 1e11
             linearise_every = '3ms'",
        ),
    ]);
    for filter in filters_of_equations() {
        let rig = files.recipe().set("observer.o.filter", filter);
        let mut machine = rig.signal("o.gain.sigma").load().unwrap().machine;
        let before = allocations::calls();
        (0..20).for_each(|_| machine.step().unwrap());
        assert_eq!(allocations::calls(), before, "{filter}");
        let saved = hardloop::signal::Snapshot::of(|state| machine.visit_state(state));
        let [first, second] = [(); 2].map(|()| {
            saved.restore(|state| machine.visit_state(state));
            (0..10).for_each(|_| machine.step().unwrap());
            machine.values().to_vec()
        });
        assert_eq!(first, second, "{filter}");
    }
}
