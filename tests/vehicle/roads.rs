//! Roads, pulled back at 1 m/s under a tyre that only carries weight.

use hardloop::input::Result;

use crate::support::{TestRig, assert_near, assert_refused, built_in};

fn roll(road: &str, csv: &str, y: f64) -> Result<TestRig> {
    let rig =
        "format = 1\nstep = '10ms'\nplant.m = { model = 'm.model.toml', inputs.travel = 't' }";
    let model = format!(
        "format = 1\nstart = 'equilibrium'\ninput.travel = {{}}\n{road}
        body.hub = {{ type = 'point', mass = 40, at = [0, {y}, 0.3] }}
        joint.z = {{ type = 'prismatic', bodies = ['ground', 'hub'], axis = [0, 0, 1] }}
        tyre.tyre = {{ body = 'hub', radius = 0.3, stiffness = 2e5, damping = 2000, distance = 'travel' }}"
    );
    let files = [
        ("rig.toml", rig),
        ("m.model.toml", &model),
        ("road.csv", csv),
    ];
    TestRig::of(&files, "", "m.tyre.road_height m.hub.position.z")
}

fn height(road: &str, csv: &str, [x, y]: [f64; 2]) -> f64 {
    let mut bench = roll(road, csv, y).unwrap();
    // The step that ends now has held the distance of the step before.
    bench.run_until(x + 0.01);
    bench.get("m.tyre.road_height")
}

const MEASURED: &str = "road.measured = { type = 'csv', file = 'road.csv' }";

#[test]
fn a_wheel_rises_before_a_kerb_and_rests_on_it() {
    let kerb = "road.kerb = { type = 'bump', shape = 'block', x = 1, length = 5, height = 0.1, y = [0, inf] }";
    assert_near(
        height(kerb, "", [0.9, 1.0]),
        0.1 + f64::sqrt(0.3 * 0.3 - 0.1 * 0.1) - 0.3,
        5e-4,
    );
    assert_eq!(height(kerb, "", [3.0, -1.0]), 0.0);
    let mut bench = roll(kerb, "", 1.0).unwrap();
    bench.run_until(4.0);
    assert_near(bench.get("m.hub.position.z"), 0.4 - 40.0 * 9.81 / 2e5, 1e-6);
}

#[test]
fn a_measured_road_has_two_tracks_and_counts_from_its_first_row() {
    let csv = "\u{feff}North lane;;\r\n\r\nX;Left [mm];Right [mm]\r\n0;350000;350000\r\n1;350020,5;349990\r\n;;\r\n";
    assert_near(height(MEASURED, csv, [2.0, 0.8]), 0.0205, 1e-9);
    assert_near(height(MEASURED, csv, [2.0, -0.8]), -0.01, 1e-9);
    let renamed = MEASURED.replace(" }", ", columns = ['s', 'h'], x = 1 }");
    for (road, csv) in [
        (MEASURED, "1,0\n2,0.05\n"),
        (&renamed, "h,s\n7,5000\n7.05,5001\n"),
    ] {
        assert_near(height(road, csv, [0.5, 0.0]), 0.0, 1e-9);
        assert_near(height(road, csv, [3.0, 0.0]), 0.05, 1e-9);
    }
}

#[test]
fn a_random_road_depends_on_its_seed_and_doubles_with_each_class() {
    let at = |class, seed| {
        let road = format!(
            "road.r = {{ type = 'iso-8608', class = '{class}', seed = {seed}, length = 100 }}"
        );
        height(&road, "", [1.0, 0.8])
    };
    assert_eq!(at("A", 1), at("A", 1));
    assert_ne!(at("A", 1), at("A", 2));
    assert_near(at("B", 1), 2.0 * at("A", 1), 2e-4);
    assert_eq!(at("flat", 1), 0.0);
}

#[test]
fn a_planar_model_rides_on_one_whole_track_of_a_random_road() {
    let road = "road.r = { type = 'iso-8608', class = 'C', length = 100 }";
    let model = format!(
        "format = 1\nplanar = true\n{road}
        body.hub = {{ type = 'point', mass = 40, at = [0, 0.3] }}
        tyre.tyre = {{ body = 'hub', radius = 0.3, stiffness = 2e5 }}"
    );
    let rig = "format = 1\nplant.m.model = 'm.model.toml'";
    let signal = "m.tyre.road_height";
    let planar = TestRig::of(&[("rig.toml", rig), ("m.model.toml", &model)], "", signal).unwrap();
    assert_near(
        planar.get(signal),
        roll(road, "", 1.0).unwrap().get(signal),
        1e-9,
    );
}

#[test]
fn each_tyre_feels_the_friction_where_it_is() {
    let model = built_in("full-car.model.toml").replace(
        "[road]",
        "[road]\nice = { type = 'patch', x = [10, 12], y = [0, 5], friction = 0.1 }
         wet = { type = 'csv', file = 'road.csv', y = [-5, 0] }",
    );
    let rig = built_in("full-car.toml");
    let files = [
        ("rig.toml", &*rig),
        ("full-car.model.toml", &model),
        ("road.csv", "x,z,friction\n5,0,1\n6,0,0.6\n"),
    ];
    let signals = [
        "car.fl.tyre.friction",
        "car.fr.tyre.friction",
        "car.rl.tyre.friction",
    ];
    let mut bench = TestRig::of(&files, "", &signals.join(" ")).unwrap();
    for (time, expected) in [
        (0.1, [1.0, 1.0, 1.0]),
        (0.94, [0.1, 0.6, 1.0]),
        (1.27, [1.0, 0.6, 0.1]),
    ] {
        bench.run_until(time);
        for (signal, expected) in signals.iter().zip(expected) {
            assert_near(bench.get(signal), expected, 1e-9);
        }
    }
}

#[test]
fn a_wrong_road_is_refused_at_its_place() {
    for (road, csv, words) in [
        (
            MEASURED,
            "x,z\n0,0\n2,0\n1,0\n",
            "road.csv:4:1: the column `x` must rise",
        ),
        (MEASURED, "x,left\n0,0\n1,0\n", "there is no column `right`"),
        (
            MEASURED,
            "x,z\n0,0\n",
            "road.csv:2:1: a road needs two or more rows",
        ),
        (MEASURED, "x,z\n0,0\n1e9,0\n", "too long"),
        (
            MEASURED,
            "x,z,friction\n0,0,1\n1,0,-1\n",
            "road.csv:3:5: friction",
        ),
        (
            "road.r = { type = 'iso-8608', class = 'Z' }",
            "",
            "unknown road class `Z`",
        ),
        ("road.r = { type = 'slope', grade = 10 }", "", "0.1 is 10%"),
        (
            "road.r = { type = 'patch', x = [2, 1], friction = 1 }",
            "",
            "the lesser first",
        ),
        ("road.type = 'bump'", "", "each feature has a name"),
    ] {
        assert_refused(roll(road, csv, 0.0), words);
    }
    let far = roll(MEASURED, "x,z\n5000,0\n5001,0\n", 0.0).unwrap();
    assert!(
        far.0.warnings()[0]
            .message()
            .contains("level until x = 5000 m")
    );
}
