//! The full car, observed through the frames of production sensors.

use hardloop::{
    rig::Recipe,
    runtime::{Clock, Report, Run},
};

use crate::harness::{record, rms, write};

/// The static load on the lightest corner, in newtons.
const STATIC_LOAD: f64 = 5800.0;
const MAX_TYRE_ERROR: f64 = 0.08;

fn run(recipe: Recipe) -> Report {
    let mut rig = recipe.load().unwrap_or_else(|error| panic!("{error}"));
    assert!(rig.warnings().is_empty(), "{}", rig.warnings()[0]);
    rig.settings.clock = Clock::Free;
    Run::prepare(rig.machine, rig.settings, None)
        .unwrap()
        .finish()
        .unwrap()
}

/// The RMS error of an estimate, whose error bar must be honest.
fn error_of(report: &Report, name: &str) -> f64 {
    let estimate = report
        .estimates
        .iter()
        .find(|estimate| estimate.name == name)
        .unwrap();
    assert!(
        estimate.rows > report.rows * 97 / 100,
        "it was valid in {} rows",
        estimate.rows
    );
    assert!(estimate.within_3_sigma.unwrap() >= 0.95, "{report}");
    assert!(
        estimate.rms_error > 0.3 * estimate.mean_sigma.unwrap(),
        "{report}"
    );
    estimate.rms_error
}

#[test]
fn side_slip_and_mass_are_found_in_a_lane_change() {
    let report = run(Recipe::new("full-car-observer"));
    let truth = report
        .outputs
        .iter()
        .find(|output| output.name == "side_slip")
        .unwrap();
    assert!(truth.max.max(-truth.min) > 2_f64.to_radians());
    assert!(
        error_of(&report, "side_slip") < 0.25 * truth.rms,
        "{report}"
    );
    let mass = report
        .estimates
        .iter()
        .find(|estimate| estimate.name == "mass")
        .unwrap();
    assert!(mass.rms_error < 0.03 * 2000.0, "{report}");
    let page = report.to_html();
    assert!(
        page.contains("Estimate of side_slip")
            && page.contains("3σ band")
            && page.contains("within 3σ")
    );
}

#[test]
fn tyre_forces_are_found_over_a_bump() {
    for formulation in ["semi-recursive", "penalty"] {
        let rig = Recipe::new("full-car-observer").set("scenario", "bump");
        let report = run(rig.set("formulation", formulation));
        for corner in ["fl", "fr", "rl", "rr"] {
            assert!(
                error_of(&report, &format!("tyre_force_{corner}")) < MAX_TYRE_ERROR * STATIC_LOAD,
                "{report}"
            );
        }
    }
}

#[test]
fn the_log_of_the_bus_alone_gives_the_same_estimates() {
    let folder = tempfile::tempdir().unwrap();
    let figures = |recipe: Recipe| {
        let outputs = run(recipe.set("duration", "3s")).outputs.into_iter();
        let estimates = outputs.filter(|output| output.name.ends_with("_est"));
        estimates
            .map(|output| [output.min, output.max, output.mean, output.rms])
            .collect::<Vec<_>>()
    };
    for file in ["drive.log", "drive.asc"] {
        let path = folder.path().join(file).display().to_string();
        let live = figures(Recipe::new("full-car-observer").set("bus.chassis.log", &path));
        let alone =
            Recipe::new("car-observer-ecu").set("bus.chassis.interface", format!("log:{path}"));
        assert!(live[0][3] > 0.001, "the car must have turned");
        assert_eq!(figures(alone), live, "{file}");
    }
}

/// The car, with these keys changed in its observer's rig.
fn with_ecu(keys: &str) -> (tempfile::TempDir, Recipe) {
    let folder = tempfile::tempdir().unwrap();
    let ecu = format!("format = 1\nextends = 'car-observer-ecu'\n{keys}");
    let ecu = write(&folder, "ecu.toml", &ecu);
    (
        folder,
        Recipe::new("full-car-observer").set("ecu.observer.rig", ecu),
    )
}

/// The rows from one time to another.
fn rows(from: f64, to: f64) -> std::ops::Range<usize> {
    (from * 250.0) as usize..(to * 250.0) as usize
}

#[test]
fn it_follows_rolling_hills() {
    let wave = std::f64::consts::TAU / 300.0;
    let heights = (0..500).map(|x| format!("{x},{}\n", 4.0 * (1.0 - (wave * f64::from(x)).cos())));
    let folder = tempfile::tempdir().unwrap();
    let hills = write(
        &folder,
        "hills.csv",
        &format!("x,z\n{}", heights.collect::<String>()),
    );
    let rig = Recipe::new("full-car-observer").set("plant.car.params.road_file", hills);
    let signals = [
        &format!(
            "observer.estimate.incline_ahead - {} * sin({wave} * car.chassis.position.x)",
            4.0 * wave
        ),
        "observer.estimate.chassis.side_slip - car.chassis.side_slip",
        "observer.estimate.fl.tyre.force - car.fl.tyre.force",
        "observer.estimate.valid",
    ];
    let ([grade, slip, force, valid], later) = (record(rig, 10.0, signals), rows(1.0, 10.0));
    // The accelerometer's bias alone reads as a gradient of 0.005.
    assert!(rms(&grade[later.clone()]) < 0.012, "{}", rms(&grade));
    assert!(rms(&slip[later.clone()]) < 0.002, "{}", rms(&slip));
    assert!(rms(&force[later.clone()]) < MAX_TYRE_ERROR * STATIC_LOAD);
    assert!(!valid[later].contains(&0.0));
}

#[test]
fn faults_of_its_sensors_are_flagged_and_it_recovers() {
    let within = |from, to| format!("(t >= {from} and t < {to})");
    let faults = [
        (
            "imu.outlier",
            "sensor.imu.source.gyro.z",
            format!(
                "radians(chassis.AngularRate.Z) + if({}, sqrt(-t), 0)",
                within(2.0, 2.003)
            ),
        ),
        (
            "imu.outlier",
            "sensor.imu.source.accel.y",
            format!("chassis.Acceleration.Y + 60 * {}", within(2.0, 2.003)),
        ),
        (
            "travel_fl.stuck",
            "sensor.travel_fl.source",
            format!("if({}, 246, chassis.Travel.FL)", within(2.0, 3.0)),
        ),
        (
            "imu.stuck",
            "sensor.imu.source.gyro.z",
            format!(
                "radians(chassis.AngularRate.Z) * (not {})",
                within(2.0, 3.0)
            ),
        ),
        (
            "wheel_fl.stuck",
            "sensor.wheel_fl.source",
            format!("chassis.WheelRates.FL * (not {})", within(2.0, 3.0)),
        ),
        (
            "imu.silent",
            "sensor.imu.available",
            format!("not {}", within(2.0, 3.0)),
        ),
    ];
    for (flag, key, formula) in faults {
        let (_folder, rig) = with_ecu(&format!("{key} = '{formula}'"));
        let signals = [
            &format!("observer.estimate.{flag}"),
            "observer.estimate.chassis.side_slip - car.chassis.side_slip",
            "observer.estimate.fl.tyre.force - car.fl.tyre.force",
            "observer.estimate.valid",
        ];
        let [flags, slip, force, valid] = record(rig, 5.0, signals);
        assert!(flags[rows(1.99, 3.0)].contains(&1.0), "{formula}");
        let later = rows(4.0, 5.0);
        assert!(
            !flags[later.clone()].contains(&1.0) && !valid[later.clone()].contains(&0.0),
            "{formula}"
        );
        assert!(rms(&slip[later.clone()]) < 0.004, "{formula}");
        assert!(
            rms(&force[later]) < MAX_TYRE_ERROR * STATIC_LOAD,
            "{formula}"
        );
    }
}

#[test]
fn it_stops_while_a_known_input_is_lost() {
    let rig = crate::harness::rig(
        "extends = 'full-car-observer'
         inject.lost = { message = 'chassis.Steering', kind = 'drop', at = '2s', for = '1.5s' }",
    );
    let signals = [
        "observer.estimate.inputs.silent",
        "observer.estimate.valid",
        "observer.estimate.chassis.side_slip - car.chassis.side_slip",
    ];
    let [silent, valid, slip] = record(rig, 8.0, signals);
    assert!(!silent[rows(0.0, 2.0)].contains(&1.0) && !silent[rows(2.3, 3.5)].contains(&0.0));
    assert!(!valid[rows(2.3, 3.5)].contains(&1.0) && !valid[rows(4.0, 8.0)].contains(&0.0));
    assert!(
        rms(&slip[rows(7.0, 8.0)]) < 0.002,
        "{}",
        rms(&slip[rows(7.0, 8.0)])
    );
}

#[test]
fn it_finds_a_heading_opposite_to_its_first_guess() {
    let (_folder, rig) = with_ecu(
        "sensor.fix.source.latitude = '2 * 43.33 - chassis.Fix.Latitude'
         sensor.fix.source.longitude = '-2 * 8.41 - chassis.Fix.Longitude'",
    );
    let signals = [
        "sin((observer.estimate.chassis.yaw - car.chassis.yaw - pi) / 2)",
        "observer.estimate.chassis.position.x + car.chassis.position.x",
    ];
    let [half_yaw, x] = record(rig, 10.0, signals);
    assert!(rms(&half_yaw[rows(8.0, 10.0)]) < 0.02 && rms(&x[rows(8.0, 10.0)]) < 2.0);
}

#[test]
fn one_bad_frame_does_not_spoil_a_start() {
    let [valid] = record(
        Recipe::new("full-car-observer"),
        0.3,
        ["observer.estimate.valid"],
    );
    let first = valid.iter().position(|&valid| valid == 1.0).unwrap() + 1;
    let (_folder, rig) = with_ecu(&format!(
        "sensor.travel_fl.source = 'chassis.Travel.FL + 50 * (round(t * 250) == {first})'"
    ));
    let [mass] = record(rig, 1.0, ["observer.mass - 2000"]);
    assert!(rms(&mass[rows(0.5, 1.0)]) < 60.0, "{}", rms(&mass));
}

#[test]
fn its_error_bars_hold_under_braking_or_it_is_not_valid() {
    let locking = "if(t < 3, 20, 0)";
    for (target, friction, least_valid) in [
        ("clamp(20 - 3 * (t - 3), 0, 20)", "1", 0.95),
        ("clamp(20 - 6.5 * (t - 3), 0, 20)", "1", 0.4),
        (locking, "1", 0.35),
        (locking, "0.2", 0.25),
    ] {
        let rig = Recipe::new("full-car-observer")
            .set("driver.driver.target_speed", target)
            .set("lane_offset", "0")
            .set("plant.car.params.left_friction", friction)
            .set("plant.car.params.right_friction", friction);
        let report = run(rig);
        // A start at rest is too sure of the mass.
        for (name, share) in [
            ("side_slip", 0.95),
            ("speed", 0.95),
            ("tyre_force_fl", 0.95),
            ("mass", 0.8),
        ] {
            let mut estimates = report.estimates.iter();
            let estimate = estimates.find(|it| it.name == name).unwrap();
            assert!(
                estimate.within_3_sigma.unwrap() >= share,
                "{target}: {report}"
            );
            assert!(
                estimate.rows as f64 > least_valid * report.rows as f64,
                "{target}: {report}"
            );
        }
    }
}
