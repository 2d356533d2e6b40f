//! A parameter as an unknown: the plant has one value, and the observer starts from another.

use crate::harness::{DC_MOTOR, FILTERS, Files, assert_found, filters_of_equations, record};

/// A resistance is given as the drop at one ampere, in another unit than the pack's.
const CELL: &str = "input.current = { unit = 'A' }
    params.r = { value = 2, unit = 'mV' }
    params.loss = 'r / 1000'
    state.soc = { initial = 0.7, rate = '-current / 3600', min = 0, max = 1 }
    expression.voltage = '3.3 + 0.9 * soc - loss * current'";
const PACK: &str = "input.current = { unit = 'A' }
    params.r = { value = 0.002, unit = 'V' }
    params.aged = { value = '1.5 * r', unit = 'V' }
    include.new = { model = 'cell.toml', params.r = 'r', inputs.current = 'current' }
    include.old = { model = 'cell.toml', params.r = 'aged', inputs.current = 'current' }
    include.spare = { model = 'cell.toml', inputs.current = 'current' }";
const PACK_RIG: &str = "step = '10ms'
    expression.load = '40 * sin(7 * t)'
    plant.p = { model = 'pack.toml', params.r = 0.0026, inputs.current = 'load' }
    sensor.y = { measures = 'p.old.voltage', noise = 0.002 }
    sensor.z = { measures = 'p.spare.voltage', noise = 0.002 }
    [observer.o]
    model = 'pack.toml'
    sensors = ['y', 'z']
    inputs.current = 'load'
    unknown.r.sigma = 0.001";

fn pack(model: &str) -> Files {
    Files::new(&[("cell", CELL), ("pack", model), ("rig", PACK_RIG)])
}

#[test]
fn a_resistance_is_found_through_derived_parameters_parts_and_units() {
    let files = pack(PACK);
    for filter in filters_of_equations() {
        let rig = files.recipe().set("observer.o.filter", filter);
        let [r, sigma, spare, spare_sigma, truth, unmeasured] = record(
            rig.set("observer.o.unknown.spare.r.sigma", 1),
            2.0,
            [
                "o.r",
                "o.r.sigma",
                "o.spare.r",
                "o.spare.r.sigma",
                "p.new.voltage",
                "o.new.voltage",
            ],
        );
        assert_found(filter, [&r, &sigma], 0.0026, 1e-5);
        assert_found(filter, [&spare, &spare_sigma], 2.0, 1e-2);
        assert!((truth[199] - unmeasured[199]).abs() < 1e-3, "{filter}");
    }
}

#[test]
fn a_parameter_is_never_half_estimated() {
    let body = "body.b = { type = 'point', at = [0, 0, 0], mass";
    for (extra, cause) in [
        (
            &*format!("{body} = '500 * r' }}"),
            "an observer estimates `r`",
        ),
        (&format!("{body} = 'aged' }}"), "`aged` follows `r`"),
        (
            "table.k = { at = [0, 1], values = [0, 'r'] }",
            "estimates `r`",
        ),
        ("state.x = { rate = '1', max = 'r' }", "estimates `r`"),
        ("state.x = { rate = '{r}' }", "estimates `r`"),
        ("state.x = { rate = '1', when = 'r > 0' }", "estimates `r`"),
        (
            "expression.x = 'sum(i for i = 1 to ceil(r))'",
            "estimates `r`",
        ),
        ("input.u.default = 'aged'", "`aged` follows `r`"),
        ("params.name = 'a {r}'", "estimates `r`"),
    ] {
        let files = pack(&format!("{PACK}\n{extra}"));
        let rig = files.recipe().set("plant.p.enabled", false);
        let error = rig.load().err().expect(extra);
        assert!(error.message().contains(cause), "{extra}: {error}");
        assert_eq!(error.place().unwrap().line(), 8, "{extra}");
    }
    let files = pack(&format!(
        "{PACK}\nparams.on = true\nstate.x = {{ initial = 'aged', rate = '0' }}"
    ));
    assert_eq!(record(files.recipe(), 0.01, ["o.x"]), [[0.003]]);
    for (name, cause) in [
        ("aged", "`aged` follows `r`, which is an unknown too"),
        ("old.loss", "`old.loss` follows `r`"),
        ("on", "is no number"),
        ("spare.los", "did you mean `spare.loss`?"),
    ] {
        let rig = files
            .recipe()
            .set(&format!("observer.o.unknown.{name}.sigma"), 1);
        let error = rig.load().err().expect(name).to_string();
        assert!(error.contains(cause), "{error}");
    }
}

/// It is released at 90 m/s², far beyond what initialisation expects of a mechanism.
#[test]
fn the_stiffness_of_a_spring_is_found() {
    let files = Files::new(&[
        (
            "mass",
            "planar = true
             params = { k = 800, x = 0.1 }
             body.b = { mass = 1, centre = [0, 0], inertia = 1 }
             joint.slide = { type = 'prismatic', bodies = ['ground', 'b'], axis = [1, 0], initial = 'x' }
             spring.s = { joint = 'slide', stiffness = 'k', rest = 0 }",
        ),
        (
            "rig",
            "plant.p = { model = 'mass.toml', params.k = 900 }
             sensor.y = { measures = 'p.slide.position', noise = 0.001 }
             observer.o = { model = 'mass.toml', sensors = 'y', unknown.k.sigma = 300 }",
        ),
    ]);
    // At rest its stiffness would not show, but the test of observability deflects it.
    let at_rest = files.recipe().set("observer.o.params.x", 0).load().unwrap();
    assert!(at_rest.warnings().is_empty());
    // The plain filter takes no account of the spring.
    for filter in &FILTERS[1..] {
        let rig = files.recipe().set("observer.o.filter", filter);
        let [k, sigma] = record(rig, 0.25, ["o.k", "o.k.sigma"]);
        assert_found(filter, [&k, &sigma], 900.0, 15.0);
    }
}

#[test]
fn cornering_stiffnesses_are_found() {
    let files = Files::new(&[
        (
            "car",
            "params = { front = 70000, rear = 90000 }
             input.steer = {}
             expression.f = 'front * (steer - atan((v + 1.3 * r) / 20))'
             expression.b = 'rear * atan((1.4 * r - v) / 20)'
             expression.ay = '(f + b) / 1400'
             state.v.rate = 'ay - 20 * r'
             state.r.rate = '(1.3 * f - 1.4 * b) / 2200'",
        ),
        (
            "rig",
            "step = '10ms'
             expression.steer = '0.03 * sin(5 * t)'
             plant.p = { model = 'car.toml', params = { front = 58000, rear = 99000 }, inputs.steer = 'steer' }
             sensor.gyro = { measures = 'p.r', noise = 0.002 }
             sensor.accel = { measures = 'p.ay', noise = 0.05 }
             [observer.o]
             model = 'car.toml'
             sensors = ['gyro', 'accel']
             inputs.steer = 'steer'
             unknown = { front.sigma = 15000, rear.sigma = 15000 }",
        ),
    ]);
    for filter in filters_of_equations() {
        let rig = files.recipe().set("observer.o.filter", filter);
        let [front, front_sigma, rear, rear_sigma] = record(
            rig,
            2.0,
            ["o.front", "o.front.sigma", "o.rear", "o.rear.sigma"],
        );
        assert_found(filter, [&front, &front_sigma], 58_000.0, 500.0);
        assert_found(filter, [&rear, &rear_sigma], 99_000.0, 1500.0);
    }
}

/// The default process noise is far more than this plant has, and the accelerometer reads the
/// product of the unknown and a noisy state.
#[test]
fn noise_in_the_state_does_not_bias_a_cornering_stiffness() {
    let files = Files::new(&[
        (
            "car",
            "planar = true
             gravity = [0, 0]
             params.rear = 120000
             input.steer = {}
             body.car = { mass = 982, centre = [0, 0], inertia = 1605, velocity = [20, 0] }
             joint.free = { type = 'free', bodies = ['ground', 'car'] }
             marker.f = { body = 'car', at = [1.33, 0] }
             marker.b = { body = 'car', at = [-1.07, 0] }
             force.front_axle = { body = 'car', at = [1.33, 0], axes = 'body', force = [0, '70000 * (steer - f.side_slip)'] }
             force.rear_axle = { body = 'car', at = [-1.07, 0], axes = 'body', force = [0, '-rear * b.side_slip'] }",
        ),
        (
            "rig",
            "step = '4ms'
             params.amplitude = 0.03
             expression.steer = 'amplitude * sin(3 * t)'
             plant.p = { model = 'car.toml', inputs.steer = 'steer' }
             sensor.gyro = { kind = 'gyroscope', on = 'p.car', axes = 'z', noise = 0.001 }
             sensor.accel = { kind = 'accelerometer', on = 'p.car', axes = 'y', noise = 0.02 }
             sensor.speed = { measures = 'p.car.local_velocity.x', noise = 0.05 }
             [observer.o]
             model = 'car.toml'
             params.rear = 90000
             sensors = ['gyro', 'accel', 'speed']
             inputs.steer = 'steer'
             unknown.rear.sigma = 30000",
        ),
    ]);
    for filter in FILTERS {
        let rig = || files.recipe().set("observer.o.filter", filter);
        let [rear, sigma] = record(rig(), 3.0, ["o.rear", "o.rear.sigma"]);
        assert_found(filter, [&rear, &sigma], 120_000.0, 15_000.0);
        // Straight ahead there is nothing to learn.
        let straight = rig().set("amplitude", 0);
        let [rear, sigma] = record(straight, 2.0, ["o.rear", "o.rear.sigma"]);
        assert_found(filter, [&rear, &sigma], 120_000.0, 30_001.0);
        assert!(sigma[sigma.len() - 1] > 27_000.0, "{filter}");
    }
}

/// Noise in the estimates of the parameters would draw them to a resonance at the force's frequency.
#[test]
fn an_accelerometer_alone_does_not_bias_a_spring_and_a_damper() {
    let files = Files::new(&[
        (
            "mass",
            "params = { k = 1000, c = 20 }
             input.u = {}
             state.x.rate = 'v'
             state.v.rate = 'a'
             expression.a = '(u - k * x - c * v) / 10'",
        ),
        (
            "rig",
            "step = '2ms'
             expression.u = '5 * sin(7 * t)'
             plant.p = { model = 'mass.toml', inputs.u = 'u' }
             sensor.y = { measures = 'p.a', noise = 0.02 }
             [observer.o]
             model = 'mass.toml'
             params = { k = 800, c = 25 }
             sensors = 'y'
             inputs.u = 'u'
             states = { x.drift = 0, v = { sigma = 1, drift = 0.1 } }
             unknown = { k.sigma = 300, c.sigma = 10 }",
        ),
    ]);
    for filter in filters_of_equations() {
        let rig = files.recipe().set("observer.o.filter", filter);
        let [k, k_sigma, c, c_sigma] = record(rig, 6.0, ["o.k", "o.k.sigma", "o.c", "o.c.sigma"]);
        assert_found(filter, [&k, &k_sigma], 1000.0, 150.0);
        assert_found(filter, [&c, &c_sigma], 20.0, 10.0);
    }
}

/// Its currents turn by 3 rad in each step. With a late sensor, they have moved before the observer
/// starts.
#[test]
fn a_transient_as_fast_as_the_step_leaves_no_wrong_resistance() {
    let files = Files::new(&[
        (
            "motor",
            "params = { r = 0.05, flux = 0.02 }
             input.vq = {}
             state.id.rate = '(-20 - r * id) / 2e-4 + 3000 * iq'
             state.iq.rate = '(vq - r * iq - 3000 * flux) / 2e-4 - 3000 * id'",
        ),
        (
            "rig",
            "expression.vq = '70 + 10 * sin(30 * t)'
             plant.p = { model = 'motor.toml', params = { r = 0.06, flux = 0.019 }, inputs.vq = 'vq' }
             sensor.d = { measures = 'p.id', noise = 0.3 }
             sensor.q = { measures = 'p.iq', noise = 0.3 }
             [observer.o]
             model = 'motor.toml'
             sensors = ['d', 'q']
             inputs.vq = 'vq'
             unknown = { r.sigma = 0.02, flux.sigma = 0.002 }",
        ),
    ]);
    for (filter, delay) in [
        ("error-ekf-exact", "0ms"),
        ("error-ekf-exact", "2ms"),
        ("discrete-ekf", "2ms"),
    ] {
        let rig = files.recipe().set("observer.o.filter", filter);
        let [r, sigma] = record(rig.set("sensor.d.delay", delay), 0.1, ["o.r", "o.r.sigma"]);
        assert_found(filter, [&r, &sigma], 0.06, 1e-3);
    }
}

#[test]
fn a_drag_coefficient_is_found_from_a_coast_down() {
    let files = Files::new(&[
        (
            "car",
            "planar = true
             params.drag = 0.3
             body.b = { mass = 100, centre = [0, 0], inertia = 1 }
             joint.slide = { type = 'prismatic', bodies = ['ground', 'b'], axis = [1, 0], initial_rate = 40 }
             actuator.air = { joint = 'slide', force = '-1.2 * drag * slide.rate * abs(slide.rate)' }",
        ),
        (
            "rig",
            "step = '20ms'
             plant.p = { model = 'car.toml', params.drag = 0.38 }
             sensor.v = { measures = 'p.slide.rate', noise = 0.05 }
             observer.o = { model = 'car.toml', sensors = 'v', unknown.drag.sigma = 0.1, ignore = 'slide.position' }",
        ),
    ]);
    for filter in [
        "error-ekf-exact",
        "error-ekf-adaptive",
        "discrete-ekf",
        "unscented",
    ] {
        let rig = files.recipe().set("observer.o.filter", filter);
        let [drag, sigma] = record(rig, 2.0, ["o.drag", "o.drag.sigma"]);
        assert_found(filter, [&drag, &sigma], 0.38, 0.01);
    }
}

#[test]
fn a_stiffness_is_estimated_in_its_own_unit() {
    let files = Files::new(&[
        (
            "mass",
            "planar = true
             params.k = { value = 1, unit = 'N/mm' }
             body.b = { mass = 10, centre = [0, 0], inertia = 1 }
             joint.slide = { type = 'prismatic', bodies = ['ground', 'b'], axis = [1, 0], initial = 0.1 }
             spring.a = { joint = 'slide', stiffness = 'k', rest = 0 }",
        ),
        (
            "rig",
            "step = '2ms'
             plant.p = { model = 'mass.toml', params.k = { value = 1200, unit = 'N/m' } }
             sensor.x = { measures = 'p.slide.position', noise = 1e-4 }
             observer.o = { model = 'mass.toml', sensors = 'x', unknown.k.sigma = 0.3 }",
        ),
    ]);
    let [k, position] = record(files.recipe(), 1.0, ["o.k", "p.slide.position"]);
    assert!((k[499] - 1.2).abs() < 0.03, "{}", k[499]);
    let exact = 0.1 * (120f64.sqrt() * 0.998).cos();
    assert!((position[499] - exact).abs() < 3e-3, "{}", position[499]);
}

/// The current settles in a tenth of a step, and the voltage jumps.
#[test]
fn a_winding_on_a_shaft_shows_its_resistance_to_every_filter() {
    let files = Files::new(&[
        ("motor", DC_MOTOR),
        (
            "rig",
            "expression.u = '12 * sign(sin(100 * t + 1))'
             plant.p = { model = 'motor.toml', params.r = 2.3, inputs.voltage = 'u' }
             sensor.i = { measures = 'p.current', noise = 0.02 }
             sensor.angle = { measures = 'p.shaft.angle', noise = 0.001 }
             observer.o = { model = 'motor.toml', sensors = ['i', 'angle'], inputs.voltage = 'u', unknown.r.sigma = 0.4 }",
        ),
    ]);
    for filter in FILTERS {
        let rig = files.recipe().set("observer.o.filter", filter);
        let [r, sigma, outliers] = record(
            rig,
            0.1,
            ["o.r", "o.r.sigma", "o.i.outlier + o.angle.outlier"],
        );
        assert_found(filter, [&r, &sigma], 2.3, 0.003);
        assert!(outliers.iter().all(|&count| count == 0.0), "{filter}");
    }
}
