//! Sensors that misbehave, on a four-bar linkage with an encoder.

use hardloop::rig::Recipe;

use crate::harness::{difference, record, rig, rms, write};

const STEP: f64 = 5e-3;

/// The observer reads the sensor `read`, which has `keys`. The encoder `raw` is healthy.
fn observed(keys: &str, observer_keys: &str) -> Recipe {
    rig(&format!(
        "step = '5ms'
         plant.linkage.model = 'builtin:four-bar.model.toml'
         sensor.raw = {{ kind = 'encoder', on = 'linkage.pivot', noise = 0.005 }}
         sensor.gyro = {{ kind = 'gyroscope', on = 'linkage.crank', axes = 'z', noise = 0.005, bias = 0.03 }}
         sensor.read = {{ kind = 'encoder', on = 'linkage.pivot', noise = 0.005, {keys} }}
         [observer.estimate]
         model = 'builtin:four-bar.model.toml'
         params.g = 9.7
         velocities = {{ sigma = 5, drift = 0.1 }}
         coordinates.sigma = 3
         {observer_keys}"
    ))
}

/// What the observer did over 8 s.
struct Run {
    error: Vec<f64>,
    sigma: Vec<f64>,
    flag: Vec<f64>,
    valid: Vec<f64>,
    restarts: f64,
}

impl Run {
    fn new(keys: &str, flag: &str) -> Self {
        let flag = format!("estimate.read.{flag}");
        let signals = [
            "estimate.pivot.angle - linkage.pivot.angle",
            "estimate.pivot.angle.sigma",
            &flag,
            "estimate.valid",
            "estimate.restarts",
        ];
        let [error, sigma, flag, valid, restarts] =
            record(observed(keys, "sensors = 'read'"), 8.0, signals);
        assert!(rms(&error[row(7.0)..]) < 0.003, "{keys} did not recover");
        assert_eq!(
            (flag[row(1.9)], flag[row(7.9)], valid[row(7.9)]),
            (0.0, 0.0, 1.0),
            "{keys}"
        );
        Self {
            error,
            sigma,
            flag,
            valid,
            restarts: restarts[row(7.9)],
        }
    }

    fn worst(&self) -> f64 {
        self.error[row(0.5)..]
            .iter()
            .fold(0.0, |worst, error| error.abs().max(worst))
    }
}

fn row(t: f64) -> usize {
    (t / STEP).round() as usize - 1
}

#[test]
fn a_nan_and_a_spike_are_flagged_and_leave_no_mark() {
    for source in [
        "raw + if(t == 2, sqrt(-t), 0)",
        "raw + (t == 2)",
        "raw + 1e300 * (t == 2)",
    ] {
        let run = Run::new(&format!("source = '{source}'"), "outlier");
        assert_eq!(
            (run.flag[row(2.0)], run.flag.iter().sum::<f64>()),
            (1.0, 1.0),
            "{source}"
        );
        assert!(run.worst() < 0.008 && run.restarts == 0.0, "{source}");
    }
}

#[test]
fn a_second_of_nans_fails_the_sensor() {
    let run = Run::new(
        "source = 'raw + if(t > 2 and t < 3, sqrt(-t), 0)'",
        "failed",
    );
    assert_eq!((run.flag[row(2.9)], run.valid[row(2.9)]), (1.0, 0.0));
    assert!(run.worst() < 0.2);
}

#[test]
fn a_stuck_sensor_is_flagged_and_left_out() {
    let run = Run::new("source = 'if(t > 2 and t < 3, 1.5, raw)'", "stuck");
    assert_eq!((run.flag[row(2.2)], run.valid[row(2.9)]), (1.0, 0.0));
}

#[test]
fn it_coasts_through_a_gap_with_an_error_bar_that_grows() {
    let run = Run::new("available = 't < 2 or t > 3'", "silent");
    assert_eq!((run.flag[row(2.9)], run.restarts), (1.0, 0.0));
    assert!(run.sigma[row(2.99)] > 10.0 * run.sigma[row(1.99)]);
    assert!((row(2.0)..row(3.5)).all(|k| run.error[k].abs() < 4.0 * run.sigma[k]));
}

#[test]
fn it_idles_through_a_long_silence_and_then_starts_from_the_measurements() {
    let run = Run::new("available = 't < 2 or t > 5'", "silent");
    assert_eq!(run.sigma[row(4.2)], run.sigma[row(4.9)]);
    assert_eq!(
        (run.valid[row(4.9)], run.valid[row(5.1)], run.restarts),
        (0.0, 1.0, 0.0)
    );
    assert!(run.error[row(5.0)].abs() > 0.5 && run.error[row(5.2)].abs() < 0.01);
}

#[test]
fn it_starts_again_when_it_finds_itself_wrong() {
    // An encoder that is out by five turns at first, and then put right.
    let run = Run::new("source = 'raw + 10 * pi * (t < 0.3)'", "failed");
    assert!(run.restarts >= 1.0 && run.valid[..row(1.5)].contains(&0.0));
}

#[test]
fn a_sensor_that_goes_wrong_is_outvoted() {
    let rig = observed("source = 'raw + 2 * (t > 2)'", "sensors = ['raw', 'read']");
    let signals = [
        "estimate.valid * (estimate.pivot.angle - linkage.pivot.angle)",
        "estimate.read.failed",
        "estimate.raw.failed",
        "estimate.valid",
    ];
    let [error, wrong, right, valid] = record(rig, 20.0, signals);
    assert!(valid.iter().sum::<f64>() > 0.99 * valid.len() as f64);
    assert!(rms(&error[row(3.0)..]) < 0.003);
    assert!(!wrong[row(2.6)..].contains(&0.0));
    assert!(!right.contains(&1.0));
}

#[test]
fn late_slow_and_wrapped_samples_are_each_taken_for_what_they_are() {
    for keys in [
        "delay = '5ms'",
        "delay = '40ms', every = '15ms'",
        "wrap = 2, dropout = 0.3",
    ] {
        let run = Run::new(keys, "failed");
        assert!(run.worst() < 0.015, "{keys}: {}", run.worst());
    }
}

#[test]
fn a_bias_is_found() {
    let rig = observed(
        "gate = 6",
        "sensors = ['read', 'gyro']\nbias.gyro.sigma = 0.1",
    );
    let [bias, sigma] = record(
        rig,
        5.0,
        ["estimate.gyro.z.bias", "estimate.gyro.z.bias.sigma"],
    );
    assert!(sigma[999] < 1e-3 && (bias[999] - 0.03).abs() < 3.0 * sigma[999]);
}

#[test]
fn a_spreadsheet_of_the_measurements_gives_the_same_estimates_with_no_plant() {
    let live = observed("every = '10ms'", "sensors = 'read'");
    let [t, reading, expected] = record(
        live.set("sensor.read.available", "t > 0"),
        2.0,
        ["1 * t", "read", "estimate.pivot.rate"],
    );
    let mut text = "\u{feff}Bench 3;;\r\nTime [ms];Crank angle [deg];Note\r\n".to_owned();
    for k in 0..t.len() {
        let cell = if k % 2 == 1 {
            reading[k].to_degrees().to_string()
        } else {
            String::new()
        };
        text += &format!("{};{};ok\r\n", (t[k] * 1e3).round(), cell.replace('.', ","));
    }
    let folder = tempfile::tempdir().unwrap();
    let offline = rig(&format!(
        "step = '5ms'
         measurements.file.file = '{}'
         sensor.read = {{ kind = 'encoder', on = 'pivot', noise = 0.005, source = 'file.Crank_angle' }}
         [observer.estimate]
         model = 'builtin:four-bar.model.toml'
         params.g = 9.7
         velocities = {{ sigma = 5, drift = 0.1 }}
         coordinates.sigma = 3
         sensors = 'read'",
        write(&folder, "bench.csv", &text)
    ));
    let [estimate] = record(offline, 2.0, ["estimate.pivot.rate"]);
    assert!(rms(&expected) > 0.5 && rms(&difference(&estimate, &expected)) < 1e-6);
}
