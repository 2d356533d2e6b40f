//! The eigenvalues of a linear model, named by the states that take part in them.

use std::collections::BTreeMap;

use nalgebra::{Complex, ComplexField, DMatrix, linalg::Schur};
use serde::Serialize;

use hardloop_core::input::{Error, Result};

const MAX_BALANCING_SWEEPS: usize = 100;
/// An eigenvalue takes about three QR iterations.
const ITERATIONS_PER_STATE: usize = 100;
const ATTEMPTS: u32 = 4;
/// However stiff a model is, the error of its slopes hides no eigenvalue above this, in 1/s.
const MAX_ERROR: f64 = 1e-8;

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
            damping: (frequency > 0.0).then(|| (0.0 - eigenvalue.re) / frequency),
        }
    }
}

/// The modes, each named after the family of states that takes most part in it. A slope up to
/// `noise` counts as none.
pub fn find(a: &DMatrix<f64>, [states, families]: [&[&str]; 2], noise: f64) -> Result<Vec<Mode>> {
    let (mut modes, coupled) = split(a, states, noise);
    let families: Vec<&str> = coupled.iter().map(|&state| families[state]).collect();
    let core = a.select_rows(&coupled).select_columns(&coupled);
    let found = named_eigenvalues(&core, &families)?;
    modes.extend(
        found
            .into_iter()
            .map(|(name, value)| Mode::new(name, value)),
    );
    modes.sort_by(|a, b| b.frequency.total_cmp(&a.frequency));
    Ok(modes)
}

/// The same for states in any units, whose slopes have this relative `accuracy`.
pub fn of_any_scale(a: &DMatrix<f64>, states: &[&str], accuracy: f64) -> Result<Vec<Mode>> {
    let (mut modes, coupled) = split(a, states, 0.0);
    let names: Vec<&str> = coupled.iter().map(|&state| states[state]).collect();
    let mut core = a.select_rows(&coupled).select_columns(&coupled);
    balance(&mut core);
    let norm = core.norm();
    let error = (accuracy * norm).min(MAX_ERROR) + f64::EPSILON * norm;
    let split_error = (accuracy.sqrt() * norm).min(MAX_ERROR.sqrt());
    let found = named_eigenvalues(&core, &names)?;
    // An error must not make an undamped mode look unstable. It splits the double zero of a free
    // body by its square root, into two opposite eigenvalues.
    let is_split_zero = |value: Complex<f64>| {
        let cancels = |other: Complex<f64>| (value + other).modulus() < 0.5 * value.modulus();
        value.modulus() < split_error && found.iter().any(|(_, other)| cancels(other.conj()))
    };
    for &(name, value) in &found {
        if is_split_zero(value) || value.modulus() <= error {
            let count = 1 + usize::from(value.im > 0.0);
            modes.extend(std::iter::repeat_n(Mode::new(name, 0.0.into()), count));
        } else {
            let real = Some(value.re).filter(|real| real.abs() > error + accuracy * value.im);
            modes.push(Mode::new(name, Complex::new(real.unwrap_or(0.0), value.im)));
        }
    }
    modes.sort_by(|a, b| b.frequency.total_cmp(&a.frequency));
    Ok(modes)
}

/// A state that moves no other, or that no other moves, is a mode by itself. Taking those out
/// first tells apart the ones with the same eigenvalue. Returns them, and the other states.
fn split(a: &DMatrix<f64>, states: &[&str], noise: f64) -> (Vec<Mode>, Vec<usize>) {
    let (mut coupled, mut modes): (Vec<usize>, _) = ((0..states.len()).collect(), Vec::new());
    let is_alone = |state: usize, coupled: &[usize]| {
        let others = || coupled.iter().filter(move |&&other| other != state);
        others().all(|&other| a[(other, state)].abs() <= noise)
            || others().all(|&other| a[(state, other)].abs() <= noise)
    };
    while let Some(at) = coupled.iter().position(|&state| is_alone(state, &coupled)) {
        let state = coupled.remove(at);
        let own = Some(a[(state, state)]).filter(|own| own.abs() > noise);
        modes.push(Mode::new(states[state], own.unwrap_or(0.0).into()));
    }
    (modes, coupled)
}

/// Rescales the states by powers of two until each one's row is about as large as its column.
fn balance(a: &mut DMatrix<f64>) {
    for _ in 0..MAX_BALANCING_SWEEPS {
        let mut is_balanced = true;
        for state in 0..a.nrows() {
            let others = || (0..a.nrows()).filter(|&other| other != state);
            let row: f64 = others().map(|other| a[(state, other)].abs()).sum();
            let column: f64 = others().map(|other| a[(other, state)].abs()).sum();
            let factor = (0.5 * (row / column).log2()).trunc().exp2();
            if factor.is_normal() && factor != 1.0 {
                is_balanced = false;
                for other in 0..a.nrows() {
                    a[(other, state)] *= factor;
                    a[(state, other)] /= factor;
                }
            }
        }
        if is_balanced {
            return;
        }
    }
}

/// Each real eigenvalue, and the upper one of each pair.
fn named_eigenvalues<'a>(
    a: &DMatrix<f64>,
    families: &[&'a str],
) -> Result<Vec<(&'a str, Complex<f64>)>> {
    let size = a.nrows();
    if size == 0 {
        return Ok(Vec::new());
    }
    // The iteration can stall on a matrix with symmetries, which a reflection hides, or just short
    // of the tolerance where eigenvalues repeat.
    let attempt = |number: u32| {
        let normal = |state: usize| (f64::from(number) * (1 + state) as f64).sin();
        let square: f64 = (0..size).map(|state| normal(state).powi(2)).sum();
        let mirror = DMatrix::from_fn(size, size, |i, j| {
            f64::from(i == j) - 2.0 * normal(i) * normal(j) / square.max(f64::MIN_POSITIVE)
        });
        let tolerance = f64::EPSILON * 16_f64.powi(number as i32);
        let schur = Schur::try_new(
            &mirror * a * &mirror,
            tolerance,
            ITERATIONS_PER_STATE * size,
        )?;
        let eigenvalues = schur.complex_eigenvalues();
        let (basis, triangle) = schur.unpack();
        let is_finite = eigenvalues.iter().all(|value| value.is_finite());
        is_finite.then(|| (eigenvalues, mirror * basis, triangle))
    };
    let found = (0..ATTEMPTS).find_map(attempt);
    let (eigenvalues, basis, triangle) =
        found.ok_or_else(|| Error::new("the eigenvalues did not converge"))?;
    // The left eigenvectors are the right ones of the transpose, which this order keeps triangular.
    let reversed = DMatrix::from_fn(size, size, |i, j| triangle[(size - 1 - j, size - 1 - i)]);
    let named = |&eigenvalue: &Complex<f64>| {
        let right = eigenvector(&triangle, eigenvalue);
        let mut left = eigenvector(&reversed, eigenvalue);
        left.reverse();
        let component = |vector: &[Complex<f64>], state: usize| {
            let terms = vector
                .iter()
                .enumerate()
                .map(|(k, x)| x * basis[(state, k)]);
            terms.sum::<Complex<f64>>().modulus()
        };
        // The participation factors, which do not depend on units.
        let mut shares: BTreeMap<&str, f64> = BTreeMap::new();
        for (state, family) in families.iter().enumerate() {
            *shares.entry(family).or_default() +=
                component(&left, state) * component(&right, state);
        }
        // A coordinate and its velocity take equal parts, and rounding must not choose.
        let largest = shares
            .values()
            .fold(0.0, |largest, share| share.max(largest));
        let found = families
            .iter()
            .find(|family| shares[*family] >= 0.999_999 * largest);
        (*found.unwrap_or(&families[0]), eigenvalue)
    };
    Ok(eigenvalues
        .iter()
        .filter(|it| it.im >= 0.0)
        .map(named)
        .collect())
}

/// By inverse iteration, for a triangular matrix with blocks of one or two on its diagonal.
fn eigenvector(triangle: &DMatrix<f64>, eigenvalue: Complex<f64>) -> Vec<Complex<f64>> {
    let beside = eigenvalue + 1e-10 * eigenvalue.modulus() + f64::EPSILON * triangle.amax();
    let entry = |i: usize, j: usize| triangle[(i, j)] - beside * f64::from(i == j);
    let mut vector = vec![Complex::from(1.0); triangle.nrows()];
    for _ in 0..2 {
        let mut end = vector.len();
        while let Some(last) = end.checked_sub(1) {
            let is_pair = last > 0 && triangle[(last, last - 1)] != 0.0;
            let first = last - usize::from(is_pair);
            if is_pair {
                let [a, b] = [entry(first, first), entry(first, last)];
                let [c, d] = [entry(last, first), entry(last, last)];
                let (x, y, determinant) = (vector[first], vector[last], a * d - b * c);
                vector[first] = (d * x - b * y) / determinant;
                vector[last] = (a * y - c * x) / determinant;
            } else {
                vector[last] /= entry(last, last);
            }
            for column in first..end {
                let solved = vector[column];
                for (row, rest) in vector[..first].iter_mut().enumerate() {
                    *rest -= solved * triangle[(row, column)];
                }
            }
            end = first;
        }
    }
    vector
}
