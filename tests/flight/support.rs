//! Ways to run an aircraft.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use hardloop::{input::Source, rig::Recipe, runtime::Machine};
use serde_json::Value;

#[track_caller]
pub fn assert_near(what: &str, found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance,
        "{what} is {found}, and not {expected} ± {tolerance}"
    );
}

/// Within one unit of the last digit that is printed.
#[track_caller]
pub fn assert_digits(what: &str, found: f64, printed: &str) {
    let decimals = printed
        .split_once('.')
        .map_or(0, |(_, digits)| digits.len());
    assert_near(
        what,
        found,
        printed.parse().unwrap(),
        0.1_f64.powi(decimals as i32),
    );
}

/// A folder of files that a test writes.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().to_owned()
    }

    pub fn write(&self, name: &str, text: &str) -> String {
        let path = self.0.path().join(name);
        fs::write(&path, text).unwrap();
        path.display().to_string()
    }

    /// A rig whose plant `jet` has this `model` and these other `keys`.
    pub fn rig(&self, model: &str, keys: &str) -> String {
        self.write(
            "own.model.toml",
            &format!("format = 1\ntype = 'aircraft'\n{model}"),
        );
        self.write(
            "rig.toml",
            &format!("format = 1\n[plant.jet]\nmodel = 'own.model.toml'\n{keys}"),
        )
    }
}

/// A rig whose plant `jet` is the built-in F-16 with these `keys`.
pub fn f16(keys: &str) -> Recipe {
    let text =
        format!("format = 1\nstep = '5ms'\n[plant.jet]\nmodel = 'builtin:f16.model.toml'\n{keys}");
    Recipe::from_source(Source::inline("rig.toml", &text))
}

/// A machine that is stepped from one time to the next.
pub struct Flown(pub Machine);

impl Flown {
    pub fn new(recipe: Recipe) -> Self {
        Self(recipe.load().unwrap().machine)
    }

    pub fn until(&mut self, time: f64) -> &mut Self {
        while self.0.time() < time - 1e-6 {
            self.0.step().unwrap();
        }
        self
    }

    pub fn get(&self, name: &str) -> f64 {
        self.0.values()[self.0.catalogue().slot(name).unwrap()]
    }
}

/// A file of comma-separated numbers under a heading.
pub struct Table {
    names: Vec<String>,
    pub rows: Vec<Vec<f64>>,
}

impl Table {
    pub fn read(path: impl AsRef<Path>) -> Self {
        let text = fs::read_to_string(path).unwrap();
        let mut lines = text.lines().filter(|line| !line.trim().is_empty());
        let cells = |line: &str| -> Vec<String> {
            let cells = line
                .split(',')
                .map(str::trim)
                .filter(|cell| !cell.is_empty());
            cells.map(str::to_owned).collect()
        };
        Self {
            names: cells(lines.next().unwrap()),
            rows: lines
                .map(|line| {
                    cells(line)
                        .iter()
                        .map(|cell| cell.parse().unwrap())
                        .collect()
                })
                .collect(),
        }
    }

    /// The largest difference of each `(signal, column)` over the table's times, which must reach 30 s.
    pub fn errors<const N: usize>(&self, recipe: Recipe, pairs: [(&str, &str); N]) -> [f64; N] {
        let (mut flown, mut errors) = (Flown::new(recipe), [0.0_f64; N]);
        for row in &self.rows {
            flown.until(row[0]);
            for (error, (signal, column)) in errors.iter_mut().zip(pairs) {
                let column = self.names.iter().position(|name| name == column).unwrap();
                *error = error.max((flown.get(signal) - row[column]).abs());
            }
        }
        assert!(flown.0.time() > 29.99);
        eprintln!("{:?}: {errors:?}", pairs.map(|pair| pair.0));
        errors
    }
}

pub struct Outcome {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Outcome {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 0, "{}", self.err);
        serde_json::from_str(&self.out).unwrap()
    }

    /// It ended with this status, and said all of these on standard error.
    #[track_caller]
    pub fn assert(&self, status: i32, parts: &[&str]) {
        assert_eq!(self.status, status, "{}{}", self.out, self.err);
        for part in parts {
            assert!(self.err.contains(part), "no `{part}` in:\n{}", self.err);
        }
    }
}

/// Runs the binary with `words`, which spaces separate, and then the arguments in `rest`.
pub fn hardloop(words: &str, rest: &[&str]) -> Outcome {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hardloop"));
    let output = command
        .args(words.split_whitespace())
        .args(rest)
        .output()
        .unwrap();
    Outcome {
        status: output.status.code().unwrap(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
    }
}
