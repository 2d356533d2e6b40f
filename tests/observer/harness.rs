//! One section of a rig as a block that a test steps itself.

use hardloop::{
    input::{Loader, Node, Result, Scope, Source},
    part::{Context, Part},
    rig::Recipe,
    signal::{Block, Span},
};
use hardloop_core::dynamics::Model;
use hardloop_models::{
    observer::{self, ModelSource},
    sensor,
};

use crate::linear::Oscillator;

pub const STEP: f64 = 1e-3;

pub struct Harness {
    pub block: Box<dyn Block>,
    /// The source of each input.
    pub sources: Vec<String>,
    inputs: Vec<f64>,
    outputs: Vec<f64>,
    wanted: Vec<usize>,
    started: bool,
}

impl Harness {
    /// The `[observer]` section of `rig`, on the oscillator.
    pub fn observer(rig: &str, outputs: &[&str]) -> Result<Self> {
        let load = |_: &Node, _: &Scope, _: &mut Loader, _| {
            Ok(Box::new(Oscillator::new(STEP)) as Box<dyn Model>)
        };
        Self::new(rig, 0, outputs, |root, context| {
            let source = ModelSource {
                kind: "mechanism",
                load,
            };
            observer::load(root.get("observer").unwrap(), context, source)
        })
    }

    pub fn sensor(section: &str, seed: u64, outputs: &[&str]) -> Result<Self> {
        Self::new(section, seed, outputs, sensor::load)
    }

    fn new(
        text: &str,
        seed: u64,
        outputs: &[&str],
        load: impl Fn(&Node, &mut Context<'_>) -> Result<Box<dyn Part>>,
    ) -> Result<Self> {
        let root = Node::parse(&Source::inline("rig.toml", text))?;
        let mut loader = crate::files::loader();
        let mut context = Context {
            name: "tested",
            rig: &root,
            scope: &Scope::new(),
            period: Span::from_millis(1),
            seed,
            loader: &mut loader,
        };
        let mut part = load(&root, &mut context)?;
        let standing = part.default_outputs();
        let mut request = |name: &str| part.request_output(name).expect(name).index;
        let wanted: Vec<_> = outputs.iter().map(|name| request(name)).collect();
        let highest = standing
            .iter()
            .map(|name| request(name))
            .chain(wanted.clone())
            .max();
        let needs = part.needs();
        Ok(Self {
            sources: needs.iter().map(|need| need.source.text.clone()).collect(),
            inputs: needs
                .iter()
                .map(|need| need.source.text.parse().unwrap_or(0.0))
                .collect(),
            outputs: vec![0.0; highest.map_or(0, |index| index + 1)],
            block: part.build(&mut loader)?,
            wanted,
            started: false,
        })
    }

    /// Sets the inputs that are read from `source`.
    pub fn set(&mut self, source: &str, value: f64) -> &mut Self {
        let index = self.sources.iter().position(|known| known == source);
        self.inputs[index.expect(source)] = value;
        self
    }

    /// Starts the block or steps it, and returns the outputs that were asked for.
    pub fn step(&mut self) -> Vec<f64> {
        for (input, source) in self.inputs.iter_mut().zip(&self.sources) {
            *input += f64::from(source.ends_with(".count"));
        }
        if std::mem::replace(&mut self.started, true) {
            self.block.step(&self.inputs, &mut self.outputs).unwrap();
        } else {
            self.block.start(&self.inputs, &mut self.outputs).unwrap();
        }
        self.wanted
            .iter()
            .map(|&index| self.outputs[index])
            .collect()
    }
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn rms(values: &[f64]) -> f64 {
    (values.iter().map(|x| x * x).sum::<f64>() / values.len() as f64).sqrt()
}

pub fn deviation(values: &[f64]) -> f64 {
    (rms(values).powi(2) - mean(values).powi(2)).sqrt()
}

pub fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

/// Runs a rig, and returns the value of each formula after each step.
pub fn record<const N: usize>(rig: Recipe, seconds: f64, formulas: [&str; N]) -> [Vec<f64>; N] {
    let rig = formulas
        .iter()
        .fold(rig, |rig, formula| rig.signal(formula));
    let mut machine = rig.load().unwrap_or_else(|error| panic!("{error}")).machine;
    let slots = formulas.map(|formula| {
        let slot = |name: &str| machine.catalogue().slot(name);
        slot(formula)
            .or_else(|_| slot(&format!("output.{formula}")))
            .unwrap()
    });
    let mut columns = [const { Vec::new() }; N];
    while machine.time() < seconds {
        machine.step().unwrap();
        for (column, &slot) in columns.iter_mut().zip(&slots) {
            column.push(machine.values()[slot]);
        }
    }
    columns
}

/// A rig whose step is 1 ms unless it says otherwise.
pub fn rig(text: &str) -> Recipe {
    Recipe::from_source(Source::inline("rig.toml", &format!("format = 1\n{text}")))
}

/// Writes a file, and returns its path as a rig names it.
pub fn write(folder: &tempfile::TempDir, name: &str, text: &str) -> String {
    let path = folder.path().join(name);
    std::fs::write(&path, text).unwrap();
    path.display().to_string()
}

/// A rig beside its model files, each of which is `NAME.toml`.
pub struct Files(tempfile::TempDir);

impl Files {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            write(
                &folder,
                &format!("{name}.toml"),
                &format!("format = 1\n{text}"),
            );
        }
        Self(folder)
    }

    pub fn path(&self) -> std::path::PathBuf {
        self.0.path().join("rig.toml")
    }

    pub fn recipe(&self) -> Recipe {
        Recipe::new(self.path())
    }
}

pub const DC_MOTOR: &str = "planar = true
    params.r = 2
    input.voltage = {}
    body.rotor = { mass = 1, centre = [0, 0], inertia = 1e-3 }
    joint.shaft = { type = 'revolute', bodies = ['ground', 'rotor'], at = [0, 0] }
    actuator.motor = { joint = 'shaft', torque = '0.1 * current' }
    state.current.rate = '(voltage - r * current - 0.1 * shaft.rate) / 2e-4'";

/// The filters that need no coordinates.
pub fn filters_of_equations() -> impl Iterator<Item = &'static str> {
    FILTERS
        .into_iter()
        .filter(|&name| name != "error-ekf-force")
}

/// Asserts that an estimate ends within 3σ of the truth, and that σ is below `max_sigma`.
#[track_caller]
pub fn assert_found(name: &str, [estimate, sigma]: [&[f64]; 2], truth: f64, max_sigma: f64) {
    let (estimate, sigma) = (estimate[estimate.len() - 1], sigma[sigma.len() - 1]);
    assert!(
        (estimate - truth).abs() < 3.0 * sigma && sigma < max_sigma,
        "{name}: {estimate} ± {sigma} for {truth}"
    );
}

pub const FILTERS: [&str; 6] = [
    "error-ekf",
    "error-ekf-exact",
    "error-ekf-force",
    "error-ekf-adaptive",
    "discrete-ekf",
    "unscented",
];
