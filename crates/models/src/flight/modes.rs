//! The eigenvalues of a linear model, named by the states that take part in them.

use nalgebra::{Complex, ComplexField, DMatrix, linalg::Schur};
use serde::Serialize;

use hardloop_core::input::{Error, Result};

/// The states that make each classical mode. Any other state gives its own name.
const FAMILIES: [(&str, &[&str]); 7] = [
    ("short period", &["alpha", "q"]),
    ("phugoid", &["speed", "pitch"]),
    ("dutch roll", &["beta", "r"]),
    ("roll", &["p"]),
    ("spiral", &["roll"]),
    ("height", &["altitude"]),
    ("flap", &["flap", "flap_filter"]),
];
/// A slope this small is the noise of differencing.
const NOISE: f64 = 1e-9;

/// A real eigenvalue, or a conjugate pair.
#[derive(Clone, Debug, Serialize)]
pub struct Mode {
    /// Such as `short period`, or the name of the state that is most of it.
    pub name: String,
    /// In 1/s. The mode grows if it is positive.
    pub real: f64,
    /// In rad/s, and never negative.
    pub imaginary: f64,
    /// The natural frequency, in rad/s.
    pub frequency: f64,
    /// The damping ratio, unless the eigenvalue is zero.
    pub damping: Option<f64>,
}

impl Mode {
    fn new(name: &str, eigenvalue: Complex<f64>) -> Self {
        let frequency = eigenvalue.modulus();
        Self {
            name: name.to_owned(),
            real: eigenvalue.re,
            imaginary: eigenvalue.im,
            frequency,
            damping: (frequency > 0.0).then(|| -eigenvalue.re / frequency),
        }
    }
}

fn family(state: &str) -> &str {
    let found = FAMILIES
        .iter()
        .find(|(_, members)| members.contains(&state));
    found.map_or(state, |&(name, _)| name)
}

pub fn find(a: &DMatrix<f64>, states: &[&str]) -> Result<Vec<Mode>> {
    // A state that moves no other, or that no other moves, is a mode by itself. Taking those out
    // first tells apart the ones with the same eigenvalue.
    let (mut coupled, mut modes): (Vec<usize>, _) = ((0..states.len()).collect(), Vec::new());
    let is_alone = |state: usize, coupled: &[usize]| {
        let others = || coupled.iter().filter(move |&&other| other != state);
        others().all(|&other| a[(other, state)].abs() < NOISE)
            || others().all(|&other| a[(state, other)].abs() < NOISE)
    };
    while let Some(at) = coupled.iter().position(|&state| is_alone(state, &coupled)) {
        let state = coupled.remove(at);
        let own = Some(a[(state, state)]).filter(|own| own.abs() >= NOISE);
        modes.push(Mode::new(states[state], own.unwrap_or(0.0).into()));
    }
    if !coupled.is_empty() {
        let core = a.select_rows(&coupled).select_columns(&coupled);
        let names: Vec<&str> = coupled.iter().map(|&state| family(states[state])).collect();
        let schur = Schur::try_new(core.clone(), f64::EPSILON, 100_000);
        let schur = schur.ok_or_else(|| Error::new("the eigenvalues did not converge"))?;
        for &eigenvalue in schur
            .complex_eigenvalues()
            .iter()
            .filter(|value| value.im >= 0.0)
        {
            modes.push(Mode::new(
                dominant_family(&core, eigenvalue, &names),
                eigenvalue,
            ));
        }
    }
    modes.sort_by(|a, b| b.frequency.total_cmp(&a.frequency));
    Ok(modes)
}

/// The family that takes most part in a mode. Beside an eigenvalue, the resolvent's diagonal is in
/// proportion to the participation factors, which do not depend on units.
fn dominant_family<'a>(
    a: &DMatrix<f64>,
    eigenvalue: Complex<f64>,
    families: &[&'a str],
) -> &'a str {
    let beside = eigenvalue + 1e-8 * (1.0 + eigenvalue.modulus());
    let shifted =
        a.map(Complex::from) - DMatrix::from_diagonal_element(a.nrows(), a.nrows(), beside);
    let resolvent = shifted.clone().lu().try_inverse().unwrap_or(shifted);
    let share = |family: &str| -> f64 {
        let members = (0..families.len()).filter(|&state| families[state] == family);
        members
            .map(|state| resolvent[(state, state)].modulus())
            .sum()
    };
    let found = families.iter().max_by(|a, b| share(a).total_cmp(&share(b)));
    found.copied().unwrap_or_default()
}
