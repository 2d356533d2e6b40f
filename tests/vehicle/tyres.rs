//! One tyre on a test trailer, against the formula as the textbooks write it.

use hardloop::input::Result;

use crate::support::{TestRig, assert_near, assert_refused};

const RIG: &str = "
format = 1
params = { speed = 10, slip = 0, drift = 0, grip = 1, load = 4000, from = 0, to = 1e9 }
[plant.m]
model = 'trailer.model.toml'
params = { load = 'load' }
inputs.forward = 'speed'
inputs.sideways = 'drift * (t >= from) * (t < to)'
inputs.spin = '(speed + slip) / (0.3 - load / 2e5 / 3)'
inputs.grip = 'grip'";

const TRAILER: &str = "
format = 1
start = 'equilibrium'
params = { load = 0 }
input = { forward = {}, sideways = {}, spin = {}, grip = { default = 1 } }
points.hub = [0, 0, 0.3]
[body]
trailer = { mass = 1, centre = 'hub', inertia = 1 }
slide = { mass = 1, centre = 'hub', inertia = 1 }
fork = { mass = 'load / 9.81 - 20', centre = 'hub', inertia = 1 }
wheel = { mass = 20, centre = 'hub', inertia = 1 }
[joint]
x = { type = 'prismatic', bodies = ['ground', 'trailer'], axis = [1, 0, 0], drive_rate = 'forward' }
y = { type = 'prismatic', bodies = ['trailer', 'slide'], axis = [0, 1, 0], drive_rate = 'sideways' }
z = { type = 'prismatic', bodies = ['slide', 'fork'], axis = [0, 0, 1] }
axle = { type = 'revolute', bodies = ['fork', 'wheel'], at = 'hub', axis = [0, 1, 0], drive_rate = 'spin' }
[tyre.tyre]
body = 'wheel'
radius = 0.3
stiffness = 2e5
rated_load = 4000
load_sensitivity = 0.2
trail = 0.03
grip = 'grip'
longitudinal = { B = 12, C = 1.65, D = 1.1, E = 0.5, relaxation = 0.2 }
lateral = { B = 9, C = 1.3, D = 0.95, E = -1, relaxation = 0.6 }";

const LONGITUDINAL: [f64; 4] = [12.0, 1.65, 1.1, 0.5];
const LATERAL: [f64; 4] = [9.0, 1.3, 0.95, -1.0];

fn magic_formula([b, c, d, e]: [f64; 4], x: f64) -> f64 {
    d * (c * (b * x - e * (b * x - (b * x).atan())).atan()).sin()
}

fn trailer(model: &str, settings: &str) -> Result<TestRig> {
    let signals = "m.tyre.longitudinal_force m.tyre.lateral_force m.tyre.aligning_torque \
                   m.tyre.slip_ratio m.tyre.slip_angle";
    TestRig::of(
        &[("rig.toml", RIG), ("trailer.model.toml", model)],
        settings,
        signals,
    )
}

fn steady(settings: &str) -> TestRig {
    let mut bench = trailer(TRAILER, settings).unwrap();
    bench.run_until(1.0);
    bench
}

#[test]
fn pure_slip_follows_the_formula_in_both_directions_of_travel() {
    for (speed, slip) in [
        (10.0, 0.01),
        (10.0, -0.1),
        (10.0, -1.0),
        (30.0, 0.4),
        (-10.0, 0.05_f64),
    ] {
        let sliding = slip * f64::abs(speed);
        let along = steady(&format!("speed={speed} slip={sliding}"));
        assert_near(along.get("m.tyre.slip_ratio"), slip, 1e-6);
        assert_near(
            along.get("m.tyre.longitudinal_force"),
            4000.0 * magic_formula(LONGITUDINAL, slip),
            0.1,
        );
        let across = steady(&format!("speed={speed} drift={sliding}"));
        assert_near(across.get("m.tyre.slip_angle"), slip.atan(), 1e-6);
        assert_near(
            across.get("m.tyre.lateral_force"),
            -4000.0 * magic_formula(LATERAL, slip),
            0.1,
        );
    }
}

#[test]
fn a_slippery_road_shrinks_the_curve_and_a_heavy_load_grips_less_than_its_share() {
    let force = |settings| steady(settings).get("m.tyre.longitudinal_force");
    assert_near(
        force("slip=0.3 grip=0.25"),
        1000.0 * magic_formula(LONGITUDINAL, 0.12),
        0.1,
    );
    assert_near(
        force("slip=1 load=8000"),
        8000.0 / 1.2 * magic_formula(LONGITUDINAL, 0.1),
        0.1,
    );
}

#[test]
fn a_locked_wheel_loses_its_cornering_force_and_its_trail() {
    let (rolling, locked) = (steady("drift=0.1"), steady("drift=0.1 slip=-10"));
    let force = rolling.get("m.tyre.lateral_force");
    assert_near(rolling.get("m.tyre.aligning_torque") / force, -0.03, 1e-3);
    assert!((0.0..0.1).contains(&(locked.get("m.tyre.lateral_force") / force)));
    assert_near(locked.get("m.tyre.aligning_torque"), 0.0, 0.01);
}

#[test]
fn a_small_force_builds_over_the_relaxation_length_at_any_speed() {
    for speed in [0.5, 3.0] {
        let mut bench = trailer(
            TRAILER,
            &format!("speed={speed} drift={} from=0.1", speed * 1e-3),
        )
        .unwrap();
        bench.run_until(0.1 + 0.6 / speed);
        let share = bench.get("m.tyre.lateral_force") / (-4000.0 * magic_formula(LATERAL, 1e-3));
        assert_near(share, 1.0 - (-1.0_f64).exp(), 0.005);
    }
}

#[test]
fn a_standing_tyre_is_a_spring_until_it_slides() {
    let stiffness = 9.0 * 1.3 * 0.95 * 4000.0 / 0.6;
    let mut nudged = trailer(TRAILER, "speed=0 drift=1e-3 from=0.1 to=0.2").unwrap();
    nudged.run_until(0.3);
    let [least, most] = nudged.range_until(5.0, "m.tyre.lateral_force");
    assert_near(least, -stiffness * 1e-4, 0.02);
    assert_near(most, least, 1e-9);
    let dragged = steady("speed=0 drift=1");
    assert_near(
        dragged.get("m.tyre.lateral_force"),
        -4000.0 * magic_formula(LATERAL, 1e12),
        0.1,
    );
}

/// A free wheel in a plane, with these further lines.
fn disc(lines: &str) -> TestRig {
    let model = format!(
        "format = 1\nplanar = true\n{lines}
        body.wheel = {{ mass = 20, centre = [0, 'height'], inertia = 0.9 }}
        joint.free = {{ type = 'free', bodies = ['ground', 'wheel'] }}
        [tyre.tyre]
        body = 'wheel'
        radius = 0.3
        stiffness = 2e5
        rated_load = 200
        longitudinal = {{ B = 12, C = 1.65, D = 1, relaxation = 0.1 }}"
    );
    let rig = "format = 1\nstep = '200us'\nplant.m.model = 'disc.model.toml'";
    let signals = "m.wheel.velocity.x m.wheel.position.y m.tyre.force";
    TestRig::of(
        &[("rig.toml", rig), ("disc.model.toml", &model)],
        "",
        signals,
    )
    .unwrap()
}

#[test]
fn a_disc_rolls_down_a_slope_at_two_thirds_of_a_slider_s_acceleration() {
    let mut bench = disc(
        "params.height = 0.3\nstart = 'equilibrium'\nroad.hill = { type = 'slope', grade = -0.1 }",
    );
    bench.run_until(2.0);
    let (sin, cos) = 0.1_f64.atan().sin_cos();
    let expected = 2.0 / 3.0 * 9.81 * sin * cos * 2.0;
    assert_near(bench.get("m.wheel.velocity.x"), expected, 0.005 * expected);
}

#[test]
fn a_dropped_wheel_lifts_off_and_comes_back_to_its_height() {
    let mut bench = disc("params.height = 0.5");
    let [least, most] = bench.range_until(0.3, "m.tyre.force");
    let weight = 20.0 * 9.81;
    assert_eq!(least, 0.0);
    assert_near(
        most,
        weight + f64::sqrt(weight * weight + 2.0 * 2e5 * weight * 0.2),
        5.0,
    );
    assert_near(bench.range_until(0.6, "m.wheel.position.y")[1], 0.5, 1e-3);
}

#[test]
fn an_impossible_tyre_is_refused() {
    for (right, wrong, words) in [
        ("C = 1.65", "C = 2.1", "C must be under 2"),
        ("E = 0.5", "E = 1.5", "E must be at most 1"),
        ("D = 1.1", "D = 4400", "not a force"),
        ("rated_load = 4000", "", "missing key `rated_load`"),
        ("trail = 0.03", "axis = [0, 0, 1]", "axle"),
        ("trail = 0.03", "distance = 1", "takes no `distance`"),
        ("trail = 0.03", "trial = 0.03", "did you mean `trail`?"),
    ] {
        assert_refused(trailer(&TRAILER.replace(right, wrong), ""), words);
    }
}
