//! Loading and running a model in a few words.

use std::sync::Arc;

use hardloop::{
    input::{Node, Result, Scope, Source},
    runtime::Machine,
};
use hardloop_core::dynamics::Dynamics;
use hardloop_models::multibody::{self, Formulation, Mechanism, Settings};
use hardloop_numerics::{geometry::Vec3, linalg::Method};

/// Every formulation but `auto`.
pub fn formulations() -> impl Iterator<Item = Formulation> {
    Formulation::ALL.into_iter().skip(1).map(|choice| choice.1)
}

/// `model` is a built-in model's name or a model's text, and `params` is TOML.
pub fn try_load(
    model: &str,
    params: &str,
    formulation: Formulation,
    step: f64,
) -> Result<Mechanism> {
    let built_in = crate::files::loader().built_in(&format!("{model}.model.toml"));
    let source = built_in.unwrap_or_else(|| Source::inline("test.model.toml", model));
    load_source(&source, params, formulation, step)
}

fn load_source(
    source: &Arc<Source>,
    params: &str,
    formulation: Formulation,
    step: f64,
) -> Result<Mechanism> {
    let params = Node::parse(&Source::inline("rig.toml", params))?;
    let description = multibody::read(
        source,
        Some((&params, &Scope::new())),
        &mut crate::files::loader(),
    )?;
    Mechanism::new(
        description,
        Settings {
            step,
            formulation,
            solver: Arc::new(Method::default()),
        },
    )
}

/// Saves files side by side, and loads the first as a model.
pub fn load_files(files: &[(&str, &str)], formulation: Formulation, step: f64) -> Result<Run> {
    let folder = tempfile::tempdir().unwrap();
    files
        .iter()
        .for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let source = crate::files::loader().read(&folder.path().join(files[0].0))?;
    Ok(Run::of(load_source(&source, "", formulation, step)?, step))
}

/// A running mechanism, with inputs and outputs by name.
pub struct Run {
    pub model: Mechanism,
    pub inputs: Vec<f64>,
    step: f64,
}

impl Run {
    pub fn new(model: &str, params: &str, formulation: Formulation, step: f64) -> Self {
        Self::of(try_load(model, params, formulation, step).unwrap(), step)
    }

    pub fn of(model: Mechanism, step: f64) -> Self {
        Self {
            inputs: model.inputs().iter().map(|input| input.default).collect(),
            model,
            step,
        }
    }

    pub fn set(&mut self, input: &str, value: f64) {
        let index = self
            .model
            .inputs()
            .iter()
            .position(|known| known.port.name == input);
        self.inputs[index.expect(input)] = value;
    }

    pub fn get(&mut self, output: &str) -> f64 {
        let index = self.model.request_output(output).expect(output).index;
        let mut values = vec![0.0; index + 1];
        self.model.measure(&mut values);
        values[index]
    }

    pub fn vector(&mut self, output: &str) -> Vec3 {
        Vec3(["x", "y", "z"].map(|axis| self.get(&format!("{output}.{axis}"))))
    }

    pub fn advance(&mut self, seconds: f64) {
        for _ in 0..(seconds / self.step).round() as u32 {
            if let Err(fault) = self.model.step(&self.inputs) {
                panic!("{fault}: {:?}", self.model.explain(fault));
            }
        }
    }

    /// The largest difference of `outputs` from the columns that follow `t` in `reference`.
    pub fn error_against(&mut self, reference: &str, outputs: &[&str]) -> f64 {
        let (mut now, mut worst) = (0.0, 0.0_f64);
        for line in reference.lines().skip(1) {
            let row: Vec<f64> = line.split(',').map(|cell| cell.parse().unwrap()).collect();
            self.advance(row[0] - now);
            now = row[0];
            for (output, expected) in outputs.iter().zip(&row[1..]) {
                let error = (self.get(output) - expected).abs();
                assert!(error.is_finite(), "{output} at {now}");
                worst = worst.max(error);
            }
        }
        assert!(now > 0.0, "the reference has no rows");
        worst
    }
}

#[track_caller]
pub fn assert_near(value: f64, expected: f64, tolerance: f64) {
    assert!(
        (value - expected).abs() <= tolerance,
        "{value} is not within {tolerance:e} of {expected}"
    );
}

/// The present value in one of a rig's output columns.
pub fn column(machine: &Machine, name: &str) -> f64 {
    let slot = machine
        .catalogue()
        .columns
        .iter()
        .find(|column| column.0 == name);
    machine.values()[slot.expect(name).1]
}
