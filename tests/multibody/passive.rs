//! Seeded random passive mechanisms gain no energy and agree with a far smaller step, or else end
//! in a fault that names a part and a step.

use std::fmt::Write;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::support::{Run, formulations, try_load};
use hardloop_core::dynamics::Dynamics;
use hardloop_models::multibody::Formulation::{self, Auto};
use hardloop_numerics::geometry::{Mat3, Vec3};

const SEEDS: u64 = 24;
const STEP: f64 = 2e-3;
const FINE_STEP: f64 = 4e-5;
const SAMPLES: usize = 25;
const SAMPLE_TIME: f64 = 0.01;
const SAMPLED_BODIES: [&str; 3] = ["coupler", "rocker", "slider"];

/// Writes a model that lies in a plane, which in space is turned and then rounded.
struct Builder {
    random: Pcg64Mcg,
    text: String,
    is_planar: bool,
    turn: Mat3,
    digits: usize,
}

impl Builder {
    fn between(&mut self, low: f64, high: f64) -> f64 {
        self.random.random_range(low..high)
    }

    fn near(&mut self, x: f64, y: f64) -> Vec3 {
        Vec3([
            x + self.between(-0.1, 0.1),
            y + self.between(-0.1, 0.1),
            0.0,
        ])
    }

    fn rounded_text(&self, vector: Vec3) -> String {
        let (components, digits) = ((self.turn * vector).0, self.digits);
        format!(
            "{:.digits$?}",
            &components[..3 - usize::from(self.is_planar)]
        )
    }

    fn line(&mut self, line: String) {
        writeln!(self.text, "{line}").unwrap();
    }

    fn body(&mut self, name: &str, centre: Vec3, radius: f64) {
        let (mass, centre) = (self.between(0.5, 5.0), self.rounded_text(centre));
        let inertia = mass * radius * radius;
        self.line(format!(
            "body.{name} = {{ mass = {mass}, centre = {centre}, inertia = {inertia} }}"
        ));
    }

    /// Each axis has a length of its own, so that each is rounded in its own way.
    fn joint(
        &mut self,
        name: &str,
        kind: &str,
        bodies: [&str; 2],
        [at, axis]: [Vec3; 2],
        extra: &str,
    ) {
        let length = self.between(0.7, 1.3);
        let axis = match self.is_planar && kind == "revolute" {
            true => String::new(),
            false => format!(", axis = {}", self.rounded_text(axis * length)),
        };
        let at = self.rounded_text(at);
        self.line(format!(
            "joint.{name} = {{ type = '{kind}', bodies = {bodies:?}, at = {at}{axis}{extra} }}"
        ));
        if self.random.random_bool(0.35) {
            let effort = if kind == "revolute" {
                "torque"
            } else {
                "force"
            };
            let limit = 10_f64.powf(self.between(-1.5, 1.0));
            self.line(format!(
                "friction.{name}_friction = {{ joint = '{name}', {effort} = {limit} }}"
            ));
        }
    }

    fn stop(&mut self, joint: &str, reach: f64) {
        let [min, max] = [-reach, reach].map(|end| end * self.between(0.3, 1.0));
        let stiffness = 10_f64.powf(self.between(4.0, 10.0));
        let damping = stiffness.sqrt() * self.between(-0.3, 1.0).max(0.0);
        self.line(format!(
            "stop.{joint}_stop = {{ joint = '{joint}', min = {min}, max = {max}, stiffness = {stiffness:e}, damping = {damping:e} }}"
        ));
    }
}

/// A four-bar that swings against stops, and carries a slider between stops and perhaps a rotor.
fn mechanism(seed: u64) -> String {
    let is_planar = seed.is_multiple_of(3);
    let mut it = Builder {
        random: Pcg64Mcg::seed_from_u64(seed),
        text: format!("format = 1\nplanar = {is_planar}\n"),
        is_planar,
        turn: Mat3::IDENTITY,
        digits: [4, 6][(seed / 3 % 2) as usize],
    };
    if !is_planar {
        it.turn = Mat3::exp(Vec3([0; 3].map(|_| it.between(-2.0, 2.0))));
    }
    let corners = [(0.0, 0.0), (0.1, 0.5), (1.0, 0.7), (1.1, 0.0)].map(|(x, y)| it.near(x, y));
    let names = ["ground", "crank", "coupler", "rocker", "ground"];
    for k in 0..4 {
        if k < 3 {
            it.body(names[k + 1], (corners[k] + corners[k + 1]) * 0.5, 0.2);
        }
        let extra = if k == 0 {
            format!(", initial_rate = {}", it.between(-6.0, 6.0))
        } else {
            String::new()
        };
        it.joint(
            &format!("pin{k}"),
            "revolute",
            [names[k], names[k + 1]],
            [corners[k], Vec3::Z],
            &extra,
        );
    }
    let stopped = it.random.random_range(0..4);
    it.stop(&format!("pin{stopped}"), 0.4);

    let (at, along) = (it.near(0.5, 0.7), it.near(0.05, 0.15).unit());
    it.body("slider", at, 0.1);
    it.joint("rail", "prismatic", ["coupler", "slider"], [at, along], "");
    it.stop("rail", 0.1);

    if seed % 2 == 1 {
        let (at, unbalance) = (it.near(0.8, 0.3), it.between(-2e-4, 2e-4).max(0.0));
        let axis = if is_planar {
            Vec3::Z
        } else {
            (Vec3::Z + it.near(0.0, 0.0) * 10.0).unit()
        };
        it.body("rotor", at + axis.normals()[0] * unbalance, 0.03);
        let (carrier, rate) = (
            names[it.random.random_range(0..4)],
            it.between(200.0, 1200.0),
        );
        it.joint(
            "axle",
            "revolute",
            [carrier, "rotor"],
            [at, axis],
            &format!(", initial_rate = {rate}"),
        );
    }
    it.text
}

struct Outcome {
    /// The watched bodies at each sample.
    positions: Vec<Vec3>,
    /// The most that the energy ever rose by, over the largest kinetic energy.
    gain: f64,
    final_energy: f64,
    most_kinetic: f64,
}

fn simulate(model: &str, formulation: Formulation, step: f64) -> Result<Outcome, String> {
    let mut run = Run::of(
        try_load(model, "", formulation, step).map_err(|error| error.to_string())?,
        step,
    );
    let (mut least, mut gain, mut most_kinetic) = (run.get("energy"), 0.0_f64, 0.0_f64);
    let mut positions = Vec::new();
    for _ in 0..SAMPLES {
        for _ in 0..(SAMPLE_TIME / step).round() as u32 {
            run.model
                .step(&[])
                .map_err(|fault| run.model.explain(fault).unwrap())?;
            if step == STEP {
                let energy = run.get("energy");
                (gain, least) = (gain.max(energy - least), least.min(energy));
            }
        }
        most_kinetic = most_kinetic.max(run.get("kinetic_energy"));
        positions.extend(SAMPLED_BODIES.map(|body| run.vector(&format!("{body}.position"))));
    }
    Ok(Outcome {
        positions,
        gain: gain / most_kinetic,
        final_energy: run.get("energy"),
        most_kinetic,
    })
}

#[test]
fn random_passive_mechanisms_are_right_or_say_why_not() {
    let (mut ran, mut worst) = (0, [0.0_f64; 3]);

    for seed in 0..SEEDS {
        let model = mechanism(seed);
        let fine =
            simulate(&model, Auto, FINE_STEP).unwrap_or_else(|words| panic!("{words}\n{model}"));
        for formulation in formulations().chain([Auto]) {
            let outcome = match simulate(&model, formulation, STEP) {
                Ok(outcome) => outcome,
                Err(words) => {
                    println!("seed {seed}, {formulation:?}: {words}");
                    assert!(
                        words.contains(" `") && words.contains("would do"),
                        "{words}\n{model}"
                    );
                    continue;
                }
            };
            let apart = outcome
                .positions
                .iter()
                .zip(&fine.positions)
                .map(|(a, b)| (*a - *b).norm());
            let energy = (outcome.final_energy - fine.final_energy).abs() / fine.most_kinetic;
            let errors = [outcome.gain, apart.fold(0.0, f64::max), energy];
            assert!(
                errors[0] < 1e-4 && errors[1] < 0.01 && errors[2] < 0.02,
                "{formulation:?}: {errors:?}\n{model}"
            );
            worst = [0, 1, 2].map(|k| worst[k].max(errors[k]));
            ran += u64::from(formulation == Auto);
        }
    }
    println!("`auto` ran {ran} of {SEEDS}; the worst gain, distance and energy: {worst:?}");
    assert!(ran * 100 >= 95 * SEEDS);
}
