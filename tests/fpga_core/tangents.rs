//! The matrices of the built-in cars, which decide the number format.

use hardloop::rig::Recipe;
use hardloop_numerics::linalg::CapturedMatrix;
use nalgebra::{DMatrix, DVector};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::{
    model::{CAPACITY, Model},
    systems::System,
    testbench::Testbench,
    window::{FACTOR, SOLVE, Window},
};

/// The first matrix that a rig factors in its first step.
fn tangent(rig: &str, formulation: &str) -> System {
    let recipe = Recipe::new(rig).set("plant.car.formulation", formulation);
    let mut machine = recipe.load().unwrap().machine;
    let matrix = CapturedMatrix::capture(|| machine.step().unwrap())
        .1
        .unwrap()
        .matrix;
    let mut rows = vec![[0.0; CAPACITY]; matrix.dimension()];
    for (i, j, index) in matrix.lower_entries() {
        rows[j][i] = matrix.values()[index];
    }
    System {
        matrix: rows,
        multipliers: 0,
        jacobian: Vec::new(),
        weights: Vec::new(),
        rhs: Vec::new(),
    }
}

/// The core's method with a significand of fewer bits. Gives nothing if a pivot is not positive.
fn solve_with(bits: i32, matrix: &DMatrix<f64>, rhs: &DVector<f64>) -> Option<DVector<f64>> {
    // Veltkamp's splitting rounds to nearest.
    let round = |value: f64| {
        let large = value * (2.0_f64.powi(53 - bits) + 1.0);
        large - (large - value)
    };
    let (n, mut work, mut x) = (rhs.len(), matrix.map(round), rhs.map(round));
    for k in 0..n {
        let reciprocal = Some(round(1.0 / work[(k, k)])).filter(|&r| r > 0.0)?;
        for j in k + 1..n {
            work[(j, k)] = round(reciprocal * work[(k, j)]);
            for i in k + 1..=j {
                work[(i, j)] = round(work[(i, j)] - round(work[(k, i)] * work[(j, k)]));
            }
            x[j] = round(x[j] - round(x[k] * work[(j, k)]));
        }
        x[k] = round(x[k] * reciprocal);
    }
    for k in (1..n).rev() {
        for j in 0..k {
            x[j] = round(x[j] - round(x[k] * work[(k, j)]));
        }
    }
    Some(x)
}

/// Prints the manual's table of errors.
#[test]
fn the_cars_need_more_than_binary32_and_the_core_has_enough() {
    let (mut core, mut model) = (Testbench::new(1), Model::new());
    let mut random = Pcg64Mcg::seed_from_u64(1);
    for (rig, formulation) in [
        ("quarter-car", "penalty"),
        ("quarter-car", "semi-recursive"),
        ("full-car", "semi-recursive"),
        ("car-rig", "semi-recursive"),
    ] {
        let mut system = tangent(rig, formulation);
        let (matrix, n) = (system.dense(), system.size());
        let mut errors = [0.0_f64; 4];
        for _ in 0..20 {
            let exact = DVector::from_fn(n, |_, _| random.random_range(-1.0..1.0));
            let rhs = &matrix * &exact;
            system.rhs = rhs.data.as_vec().clone();
            let answer = core.agree(&mut model, FACTOR | SOLVE, &system);
            let of_core = DVector::from_iterator(n, answer.result.into_iter().map(f64::from_bits));
            let narrower = [24, 32, 40].map(|bits| solve_with(bits, &matrix, &rhs));
            for (worst, x) in errors
                .iter_mut()
                .zip(narrower.into_iter().chain([Some(of_core)]))
            {
                *worst = worst.max(x.map_or(f64::INFINITY, |x| (x - &exact).amax()));
            }
        }
        let spectrum = matrix.symmetric_eigenvalues();
        let condition = spectrum.max() / spectrum.min();
        let cells = errors.map(|error| format!("{error:.0e}")).join(" | ");
        println!("| `{rig}`, `{formulation}` | {n} | {condition:.0e} | {cells} |");
        assert!(errors[0] > 1e-3 && errors[3] < 1e-8, "{rig}");
    }
}
