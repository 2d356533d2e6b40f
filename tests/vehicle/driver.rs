//! The driver, in the full car.

use std::f64::consts::TAU;

use hardloop::input::Result;

use crate::support::{TestRig, assert_near, assert_refused, built_in};

fn on_path(csv: &str, settings: &str) -> Result<TestRig> {
    let rig = built_in("full-car.toml");
    let line = rig.lines().find(|line| line.starts_with("path =")).unwrap();
    let rig = rig.replace(line, "path = 'path.csv'");
    TestRig::of(
        &[("rig.toml", &rig), ("path.csv", csv)],
        &format!("bump_height=0 {settings}"),
        "",
    )
}

#[test]
fn a_closed_path_is_driven_lap_after_lap_forwards_or_backwards() {
    let angles = (0..=200).map(|k| f64::from(k) / 200.0 * TAU);
    let rows = angles.map(|a| format!("{},{}\n", 20.0 * a.sin(), 20.0 - 20.0 * a.cos()));
    let csv = format!("x,y\n{}", rows.collect::<String>());
    for speed in [8.0, -4.0] {
        let mut car = on_path(&csv, &format!("speed={speed}")).unwrap();
        car.run_until(10.0);
        let [least, most] = car.range_until(35.0, "driver.path_error");
        assert!(
            least > -0.7 && most < 0.7,
            "{least} to {most} m at {speed} m/s"
        );
        assert_near(car.get("speed"), speed, 0.01);
        assert!(car.get("yaw").abs() > TAU);
    }
}

#[test]
fn the_lane_change_reaches_the_other_lane_and_settles_in_the_first() {
    let mut car = TestRig::car("scenario=lane_change", "");
    assert_near(car.range_until(9.0, "y")[1], 3.5, 0.5);
    assert_near(car.get("y"), 0.0, 0.05);
}

#[test]
fn the_driver_pulls_away_uphill_stops_and_reverses() {
    let target = "driver.driver.target_speed=if(t<12,8,if(t<17,0,-2))";
    let mut car = TestRig::car(&format!("speed=0 bump_height=0 grade=0.1 {target}"), "");
    for (time, speed) in [(11.9, 8.0), (16.9, 0.0), (27.0, -2.0)] {
        car.run_until(time);
        assert_near(car.get("speed"), speed, 0.05);
    }
}

#[test]
fn the_steering_does_not_chatter_at_a_short_step() {
    let [least, most] = TestRig::car("step=250us", "").range_until(0.2, "steering");
    assert!(most - least < 1e-4, "{least} to {most}");
}

#[test]
fn a_wrong_path_is_refused() {
    assert_refused(
        on_path("x,y\n1,1\n1,1\n", ""),
        "two or more different points",
    );
    assert_refused(on_path("x,z\n0,0\n1,1\n", ""), "there is no column `y`");
}
