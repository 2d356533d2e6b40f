//! The brakes' hydraulics, and the ABS ECU across the bus.

use crate::support::{CORNERS, TestRig, assert_near, built_in};

struct BrakingResult {
    /// The longest time that each wheel turned at under a tenth of the car's speed, above 2 m/s.
    locked: [f64; 4],
    largest_yaw: f64,
    distance: f64,
}

fn stop(mut car: TestRig, time: f64) -> BrakingResult {
    let wheels = CORNERS.map(|corner| format!("wheel_speed_{corner}"));
    let (mut since, mut locked, mut largest_yaw) = ([0.0; 4], [0.0_f64; 4], 0.0_f64);
    car.watch_until(time, |car| {
        let speed = car.get("speed");
        for (k, wheel) in wheels.iter().enumerate() {
            if speed < 2.0 || car.get(wheel) > 0.1 * speed {
                since[k] = car.time();
            }
            locked[k] = locked[k].max(car.time() - since[k]);
        }
        largest_yaw = largest_yaw.max(car.get("yaw").abs());
    });
    assert_near(car.get("speed"), 0.0, 0.05);
    println!(
        "locked for {locked:?} s, yaw {largest_yaw}, x {}",
        car.get("x")
    );
    BrakingResult {
        locked,
        largest_yaw,
        distance: car.get("x") - 20.0,
    }
}

fn braking(settings: &str) -> TestRig {
    TestRig::car(&format!("scenario=split_braking {settings}"), "")
}

#[test]
fn on_split_friction_the_abs_keeps_the_wheels_turning_and_the_car_straight() {
    let (with, without) = (
        stop(braking(""), 10.0),
        stop(braking("virtual_ecu=false"), 10.0),
    );
    assert!(with.locked.iter().all(|&time| time < 0.05) && with.largest_yaw < 0.2);
    assert!(without.locked.iter().all(|&time| time > 1.0) && without.largest_yaw > 3.0);
    assert!(with.distance < without.distance);
}

#[test]
fn on_any_even_road_the_abs_locks_no_wheel_and_uses_most_of_the_friction() {
    for (friction, grade) in [(1.0, 0.0), (0.2, 0.0), (0.5, 0.15), (0.5, -0.1)] {
        let road = format!("left_friction={friction} right_friction={friction} grade={grade}");
        let BrakingResult {
            locked, distance, ..
        } = stop(braking(&road), 17.0);
        let ideal = 20.0 * 20.0 / (2.0 * 9.81 * (friction + grade));
        assert!(locked.iter().all(|&time| time < 0.05), "{road}");
        assert!(
            (0.95 * ideal..1.35 * ideal).contains(&distance),
            "{road}: {distance} m"
        );
    }
}

#[test]
fn an_abs_with_no_sound_wheel_speeds_says_so_and_leaves_the_brakes_to_the_pedal() {
    for fault in ["every=100s", "counter=false", "checksum.init=0"] {
        let mut car = braking(&format!("bus.chassis.send.WheelSpeeds.{fault}"));
        car.run_until(1.8);
        assert_eq!(car.get("abs_state"), 2.0, "{fault}");
        assert_near(car.get("pressure_fr"), 120.0, 0.1);
    }
}

#[test]
fn a_bump_does_not_wake_the_abs() {
    assert_eq!(TestRig::car("", "").range_until(4.0, "abs_state"), [0.0; 2]);
}

#[test]
fn an_ecu_can_brake_by_asking_for_pressure() {
    let ecu = "format = 1\nstep = '4ms'\n[bus.chassis]\ndbc = 'full-car.dbc'
        [bus.chassis.send.BrakeCommand]\nvalues.PressureRequest = 80\ncounter = 'Counter'
        checksum = { signal = 'Checksum', method = 'crc', poly = 0x1D, init = 0xFF, xor_out = 0xFF }";
    let files = [
        ("rig.toml", &*built_in("full-car.toml")),
        ("abs-ecu.toml", ecu),
    ];
    let mut car = TestRig::of(&files, "", "").unwrap();
    car.run_until(1.0);
    assert_near(car.get("pressure_rl"), 80.0, 0.01);
    assert!(car.get("speed") < 5.0);
}

#[test]
fn a_cylinder_builds_holds_and_releases_exponentially() {
    let rig = "format = 1
        [hydraulic.p]
        supply = '100 * (t > 0) * (t < 0.41)'
        inlet = 't < 0.11'
        outlet = 't > 0.21 and t < 0.31'
        lag = '100ms'
        outlet_lag = '50ms'";
    let mut bench = TestRig::of(&[("rig.toml", rig)], "step=20ms", "").unwrap();
    let built = 100.0 * (1.0 - f64::exp(-1.0));
    // The last stretch is the check valve's, with the inlet still closed.
    for (time, lags) in [(0.1, 0.0), (0.2, 0.0), (0.3, 2.0), (0.4, 2.0), (0.5, 3.0)] {
        bench.run_until(time);
        assert_near(bench.get("p"), built * f64::exp(-lags), 1e-9);
    }
}
