//! Observers on the measurements of two real cars, against their reference systems.

use hardloop::rig::Recipe;

use crate::files::public_data;
use crate::harness::{mean, record, rms};

/// A rig of `cars/`, whose name starts with that of its measurements in the public data.
fn car(name: &str) -> Recipe {
    let (vehicle, _) = name.split_once('-').unwrap();
    let measurements = public_data(&format!("vehicles/{vehicle}.csv"));
    let root = env!("CARGO_MANIFEST_DIR");
    Recipe::new(format!("{root}/tests/observer/cars/{name}.toml"))
        .set("measurements.log.file", measurements)
}

/// The Ferrari's drive: whether each row is valid, and its side-slip's error and σ in degrees.
fn race(rig: Recipe) -> [Vec<f64>; 3] {
    let signals = [
        "estimate.valid",
        "(estimate.chassis.side_slip - atan2(log.true_vy, log.true_vx)) * 180 / pi",
        "estimate.chassis.side_slip.sigma * 180 / pi",
    ];
    record(rig, 274.0, signals)
}

#[test]
#[ignore = "needs HARDLOOP_TEST_DATA"]
fn a_model_that_loses_the_race_car_is_not_valid_while_it_is_lost() {
    let rig = car("ferrari-full-car");
    let [valid, error, sigma] = race(rig);
    let misleads =
        |&row: &usize| valid[row] == 1.0 && error[row].abs() > (3.0 * sigma[row]).max(5.0);
    let share = (0..valid.len()).filter(misleads).count() as f64 / valid.len() as f64;
    assert!(share <= 0.005, "{share}");
    assert!(mean(&valid) > 0.4, "{}", mean(&valid));
}

#[test]
#[ignore = "needs HARDLOOP_TEST_DATA"]
fn a_model_that_suits_the_race_car_stays_valid_and_accurate() {
    let rig = car("ferrari-rigid-car");
    let [valid, error, sigma] = race(rig);
    assert!(mean(&valid) >= 0.99, "{}", mean(&valid));
    assert!(rms(&error[200..]) < 0.305, "{}", rms(&error[200..]));
    let within = error
        .iter()
        .zip(&sigma)
        .skip(200)
        .filter(|(error, sigma)| error.abs() <= 3.0 * **sigma);
    assert!(within.count() as f64 > 0.99 * error[200..].len() as f64);
}

#[test]
#[ignore = "needs HARDLOOP_TEST_DATA"]
fn a_steering_offset_is_found_with_no_warning() {
    let rig = car("rav4-steer-offset");
    assert!(rig.clone().load().unwrap().warnings().is_empty());
    let [left] = record(rig, 60.0, ["estimate.steer - log.steering_wheel / 16.88"]);
    assert!(
        left[2000..].iter().all(|left| left.abs() < 0.002),
        "{}",
        rms(&left[2000..])
    );
}

#[test]
#[ignore = "needs HARDLOOP_TEST_DATA"]
fn a_payload_that_keeps_falling_to_its_bound_is_not_valid_there() {
    let rig = car("rav4-full-car");
    let [valid, payload] = record(rig, 60.0, ["estimate.valid", "estimate.payload"]);
    assert!(payload.iter().any(|&payload| payload < -750.0));
    let misleads = valid
        .iter()
        .zip(&payload)
        .filter(|(valid, payload)| **valid == 1.0 && **payload < -850.0);
    assert!(misleads.count() < valid.len() / 100);
    assert!(mean(&valid) < 0.6, "{}", mean(&valid));
}
