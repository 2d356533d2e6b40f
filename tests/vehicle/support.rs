//! Running a rig, and reading its signals by name.

use std::fs;

use crate::files::BUILT_IN_FILES;
use hardloop::input::Result;
use hardloop::rig::{Recipe, Rig};

pub const CORNERS: [&str; 4] = ["fl", "fr", "rl", "rr"];

pub struct TestRig(pub Rig);

/// `settings` holds `KEY=VALUE` pairs, and `signals` the names to compute, each split by spaces.
fn load(recipe: Recipe, settings: &str, signals: &str) -> Result<TestRig> {
    let pairs = settings
        .split_whitespace()
        .map(|pair| pair.split_once('=').unwrap());
    let recipe = pairs.fold(recipe, |recipe, (key, value)| recipe.set(key, value));
    signals
        .split_whitespace()
        .fold(recipe, Recipe::signal)
        .load()
        .map(TestRig)
}

pub fn built_in(name: &str) -> String {
    crate::files::loader()
        .built_in(name)
        .unwrap()
        .text()
        .to_owned()
}

impl TestRig {
    pub fn car(settings: &str, signals: &str) -> Self {
        load(Recipe::new("full-car"), settings, signals).unwrap()
    }

    /// The first of these files, each a name and a text, is the rig. They lie among copies of the
    /// built-in ones.
    pub fn of(files: &[(&str, &str)], settings: &str, signals: &str) -> Result<Self> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in BUILT_IN_FILES.iter().chain(files) {
            fs::write(folder.path().join(name), text).unwrap();
        }
        load(
            Recipe::new(folder.path().join(files[0].0)),
            settings,
            signals,
        )
    }

    pub fn get(&self, name: &str) -> f64 {
        let machine = &self.0.machine;
        machine.values()[machine.catalogue().slot(name).unwrap()]
    }

    pub fn time(&self) -> f64 {
        self.0.machine.time()
    }

    /// Runs until `time`, and calls `watch` after each step.
    pub fn watch_until(&mut self, time: f64, mut watch: impl FnMut(&Self)) {
        while self.time() < time - 1e-9 {
            self.0.machine.step().unwrap();
            watch(self);
        }
    }

    pub fn run_until(&mut self, time: f64) {
        self.watch_until(time, |_| {});
    }

    /// The least and the greatest value of a signal from now until `time`.
    pub fn range_until(&mut self, time: f64, name: &str) -> [f64; 2] {
        let mut range = [self.get(name); 2];
        self.watch_until(time, |now| {
            range = [range[0].min(now.get(name)), range[1].max(now.get(name))]
        });
        range
    }
}

#[track_caller]
pub fn assert_near(value: f64, expected: f64, tolerance: f64) {
    assert!(
        (value - expected).abs() <= tolerance,
        "{value} is not within {tolerance:e} of {expected}"
    );
}

/// Loading must fail, with `words` in the error.
#[track_caller]
pub fn assert_refused(loaded: Result<TestRig>, words: &str) {
    let error = loaded.err().expect(words).to_string();
    assert!(error.contains(words), "`{words}` is not in: {error}");
}
