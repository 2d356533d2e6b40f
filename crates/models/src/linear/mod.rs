//! Linear models of plants, and their modes. See `docs/linear-models.md`.

mod differences;
pub(crate) mod modes;
mod operating_point;

use nalgebra::DMatrix;
use serde::Serialize;

use hardloop_core::input::{Error, Result};
pub use modes::Mode;
pub use operating_point::OperatingPoint;

/// A named number.
#[derive(Clone, Debug, Serialize)]
pub struct Value {
    /// Its name.
    pub name: String,
    /// Its unit.
    pub unit: String,
    /// The number.
    pub value: f64,
}

/// `ẋ = A x + B u` and `y = C x + D u`, for departures from the values given here.
///
/// An aircraft's angles and rates are in radians among the states, as in the textbooks.
#[derive(Clone, Debug, Serialize)]
pub struct Linear {
    /// `x`.
    pub states: Vec<Value>,
    /// `ẋ` itself, which is zero in an equilibrium.
    pub rates: Vec<f64>,
    /// `u`.
    pub inputs: Vec<Value>,
    /// `y`.
    pub outputs: Vec<Value>,
    /// `A`, by rows.
    pub a: Vec<Vec<f64>>,
    /// `B`, by rows.
    pub b: Vec<Vec<f64>>,
    /// `C`, by rows.
    pub c: Vec<Vec<f64>>,
    /// `D`, by rows.
    pub d: Vec<Vec<f64>>,
    /// The eigenvalues of `A`, the fastest first.
    pub modes: Vec<Mode>,
}

impl Linear {
    /// From `[A B; C D]`.
    pub(crate) fn new(
        [states, inputs, outputs]: [Vec<Value>; 3],
        rates: Vec<f64>,
        slopes: &DMatrix<f64>,
        modes: Vec<Mode>,
    ) -> Self {
        let part = |rows: std::ops::Range<usize>, columns: std::ops::Range<usize>| {
            let row = |row| {
                columns
                    .clone()
                    .map(|column| slopes[(row, column)])
                    .collect()
            };
            rows.map(row).collect()
        };
        let (count, (height, width)) = (states.len(), slopes.shape());
        Self {
            a: part(0..count, 0..count),
            b: part(0..count, count..width),
            c: part(count..height, 0..count),
            d: part(count..height, count..width),
            states,
            rates,
            inputs,
            outputs,
            modes,
        }
    }
}

/// The index of each of `names` among `known`.
pub(crate) fn choose(kind: &str, names: &[&str], known: &[&str]) -> Result<Vec<usize>> {
    let find = |(at, name): (usize, &&str)| match known.iter().position(|known| known == name) {
        Some(_) if names[..at].contains(name) => {
            Err(Error::new(format!("the {kind} `{name}` is named twice")))
        }
        Some(index) => Ok(index),
        None => Err(Error::new(format!("unknown {kind} `{name}`")).suggesting(name, known)),
    };
    names.iter().enumerate().map(find).collect()
}
