//! When `valid` falls, and what the reports say of it, on a slider that is pushed and weighed.

use hardloop::{
    rig::Recipe,
    runtime::{Clock, Report, Run},
};

use crate::harness::{mean, record, rig, rms, write};

/// Two kilograms on a spring, whose other end is on a driven base.
const SLIDER: &str = "format = 1
    gravity = [0, 0, 0]
    input = { push = {}, load = {}, base = {}, belt = {} }
    body.base = { mass = 1, centre = [0, 0, 0], inertia = 1 }
    body.belt = { mass = 1, centre = [0, 0, 0], inertia = 1 }
    body.slider = { mass = 2, centre = [1, 0, 0], inertia = 1 }
    joint.base_rail = { type = 'prismatic', bodies = ['ground', 'base'], axis = [1, 0, 0], drive = '0.5 * base' }
    joint.belt_rail = { type = 'prismatic', bodies = ['ground', 'belt'], axis = [1, 0, 0], drive_rate = 'belt' }
    joint.rail = { type = 'prismatic', bodies = ['ground', 'slider'], axis = [1, 0, 0] }
    spring.coil = { bodies = ['base', 'slider'], points = [[-5, 0, 0], [1, 0, 0]], stiffness = 50, damping = 2 }
    damper.drag = { bodies = ['belt', 'slider'], points = [[-50, 0, 0], [1, 0, 0]], damping = 5 }
    actuator.hand = { joint = 'rail', force = 'push' }
    payload.cargo = { body = 'slider', mass = 'load' }";

/// The slider with these inputs, and an observer with these keys.
struct Bench {
    folder: tempfile::TempDir,
    text: String,
}

impl Bench {
    fn new(inputs: &str, keys: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let model = write(&folder, "slider.model.toml", SLIDER);
        let text = format!(
            "step = '5ms'
            duration = '8s'
            plant.real = {{ model = '{model}', inputs = {{ {inputs} }} }}
            sensor.ruler = {{ measures = 'real.rail.position', noise = 0.001 }}
            [observer.estimate]
            model = '{model}'
            sensors = 'ruler'
            velocities.drift = 0.001
            {keys}"
        );
        Self { folder, text }
    }

    fn rig(&self) -> Recipe {
        rig(&self.text)
    }

    fn valid(&self) -> Vec<f64> {
        let [valid] = record(self.rig(), 8.0, ["estimate.valid"]);
        valid
    }

    fn report(&self) -> Report {
        let mut rig = self.rig().load().unwrap();
        rig.settings.clock = Clock::Free;
        let run = Run::prepare(rig.machine, rig.settings, None).unwrap();
        run.finish().unwrap()
    }

    /// It is valid until 2 s, and is not by `time`, for a cause that the summary gives.
    #[track_caller]
    fn assert_falls(&self, time: f64, cause: &str) {
        let valid = self.valid();
        assert!(!valid[..row(2.0)].contains(&0.0));
        assert!(valid[..row(time)].contains(&0.0));
        let summary = self.report().to_string();
        assert!(summary.contains(&format!("because {cause}")), "{summary}");
    }
}

fn row(t: f64) -> usize {
    (t * 200.0) as usize
}

#[test]
fn a_consistent_filter_stays_valid_and_its_innovations_are_standard_normal() {
    let bench = Bench::new("push = '5 * sin(3 * t)'", "inputs.push = '5 * sin(3 * t)'");
    for seed in 1..=5 {
        let signals = ["estimate.valid", "estimate.ruler.innovation"];
        let [valid, innovations] = record(bench.rig().set("seed", seed), 8.0, signals);
        assert!(!valid.contains(&0.0));
        assert!(
            (rms(&innovations) - 1.0).abs() < 0.15,
            "{}",
            rms(&innovations)
        );
        assert!(mean(&innovations).abs() < 0.1, "{}", mean(&innovations));
    }
}

#[test]
fn the_reports_agree_with_the_signals() {
    let bench = Bench::new("push = '3 * (t > 2)'", "");
    let signals = ["estimate.valid", "estimate.restarts"];
    let ([valid, restarts], report) = (record(bench.rig(), 7.999, signals), bench.report());
    let block = report.blocks.iter().find(|block| block.name == "estimate");
    let consistency = block.unwrap().consistency.as_ref().unwrap();
    assert!((consistency.not_valid_share - (1.0 - mean(&valid))).abs() < 1e-9);
    let counted: u64 = consistency.restarts.iter().map(|cause| cause.count).sum();
    assert!(counted > 0 && counted as f64 == restarts[restarts.len() - 1]);
    assert!(consistency.innovations[0].rms > 3.0 && consistency.innovations[0].mean > 1.0);
    for text in [report.to_string(), report.to_html()] {
        assert!(text.contains("Normalised innovations of estimate") && text.contains("ruler"));
        assert!(
            text.contains(&format!("started again {counted} time(s)")),
            "{text}"
        );
    }
}

#[test]
fn large_innovations_count_however_wide_the_gate_is() {
    for gate in ["6", "1000"] {
        let mut bench = Bench::new("push = '3 * (t > 2)'", "");
        bench.text = bench
            .text
            .replace("noise =", &format!("gate = {gate}, noise ="));
        bench.assert_falls(2.4, "`ruler` disagreed with it");
        assert!(mean(&bench.valid()[row(2.4)..]) < 0.05);
    }
}

#[test]
fn an_unknown_at_its_bound_is_not_valid_unless_it_is_expected_there() {
    let unknown = |range| format!("unknown.push = {{ sigma = 1, drift = 0.1, range = {range} }}");
    let bench = Bench::new(
        "push = 'clamp(0.5 * (t - 2), 0, 1.01)'",
        &unknown("[-1, 1]"),
    );
    bench.assert_falls(5.0, "`push` sat at an end of its range");
    let resting = Bench::new(
        "push = 0",
        "unknown.push = { sigma = 0.1, drift = 0.01, range = [0, 5] }",
    );
    assert!(!resting.valid().contains(&0.0));
}

#[test]
fn an_unknown_far_outside_its_prior_is_not_valid() {
    let unknown = "unknown.push = { sigma = 0.5, drift = 1 }";
    let far = Bench::new("push = '4 * max(t - 2, 0)'", unknown);
    far.assert_falls(6.0, "`push` was far outside its prior");
    assert!(
        !Bench::new("push = 'max(t - 2, 0)'", unknown)
            .valid()
            .contains(&0.0)
    );
}

#[test]
fn a_negative_mass_is_not_valid() {
    let mut bench = Bench::new("push = 0", "inputs.load = '-2.5 * (t > 2)'");
    // A heavy partner keeps the equations regular, so that only the mass itself can tell.
    let geared = format!(
        "{SLIDER}
        body.flywheel = {{ mass = 1, centre = [0, 1, 0], inertia = 5 }}
        joint.axle = {{ type = 'revolute', bodies = ['ground', 'flywheel'], at = [0, 1, 0], axis = [0, 0, 1] }}
        coupling.rack = {{ joints = ['rail', 'axle'], ratio = 1 }}"
    );
    write(&bench.folder, "slider.model.toml", &geared);
    bench.text += "\ncoordinates.sigma = 0.01";
    bench.assert_falls(2.05, "its model had a negative mass");
}

#[test]
fn it_is_not_valid_where_the_rig_does_not_trust_it() {
    let push = "push = '20 * (t > 2 and t < 3)'";
    let bench = Bench::new(
        push,
        &format!("inputs.{push}\nvelocities.sigma = 0.1\nvalid_while = 'push < 10'"),
    );
    let rig = bench.rig().set("observer.estimate.velocities.drift", 0.05);
    let [valid, restarts] = record(rig, 8.0, ["estimate.valid", "estimate.restarts"]);
    assert!(!valid[..row(1.99)].contains(&0.0) && !valid[row(4.1)..].contains(&0.0));
    assert!(!valid[row(2.02)..row(3.9)].contains(&1.0));
    assert_eq!(restarts[row(7.9)], 0.0);
    let error = Bench::new(push, "valid_while = 'rail.positon < 1'")
        .rig()
        .load()
        .err()
        .unwrap();
    assert!(
        error.to_string().contains("did you mean `rail.position`?"),
        "{error}"
    );
}

#[test]
fn the_filters_find_an_input_that_drives_a_joint() {
    for filter in [
        "error-ekf-exact",
        "error-ekf-adaptive",
        "discrete-ekf",
        "unscented",
    ] {
        for input in ["base", "belt"] {
            let keys = format!("filter = '{filter}'\nunknown.{input}.sigma = 0.1");
            let bench = Bench::new(&format!("{input} = 0.08"), &keys);
            let signals = [&format!("estimate.{input}"), "estimate.valid"];
            let [found, valid] = record(bench.rig(), 4.0, signals);
            assert!(
                (found[row(3.9)] - 0.08).abs() < 0.002,
                "{filter}: {input} = {}",
                found[row(3.9)]
            );
            assert!(valid[row(3.9)] == 1.0, "{filter}, {input}");
        }
    }
}
