//! What the core computes.

use nalgebra::{DMatrix, DVector};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::model::{CAPACITY, Model};
use crate::systems::System;
use crate::testbench::Testbench;
use crate::window::*;

fn vector(answer: &Answer) -> DVector<f64> {
    let values = answer.result.iter().map(|&bits| f64::from_bits(bits));
    DVector::from_iterator(answer.result.len(), values)
}

fn symmetric(answer: &Answer, n: usize) -> DMatrix<f64> {
    let upper = vector(answer);
    DMatrix::from_fn(n, n, |i, j| {
        let (i, j) = (i.min(j), i.max(j));
        upper[i * n - i * (i + 1) / 2 + j]
    })
}

/// The residual, against the size of the terms that it is made of.
fn backward_error(matrix: &DMatrix<f64>, answer: &Answer, rhs: &[f64]) -> f64 {
    let x = vector(answer);
    (matrix * &x - DVector::from_row_slice(rhs)).norm() / (matrix.norm() * x.norm())
}

#[test]
fn every_offload_at_every_size_matches_the_model_and_nalgebra_under_stalls() {
    let (mut core, mut model) = (Testbench::new(1), Model::new());
    let mut random = Pcg64Mcg::seed_from_u64(1);
    // In this order each size meets what both a larger and a smaller one left in the memories.
    for n in (0..CAPACITY).map(|i| i * 27 % CAPACITY + 1) {
        core.stall(random.random_range(0..80));
        let rows = if n == CAPACITY {
            n
        } else {
            random.random_range(0..=CAPACITY.min(n + 2))
        };
        let mut system = System::definite(&mut random, n, rows);
        let tangent = system.tangent();

        let product = symmetric(&core.agree(&mut model, PRODUCT, &system), n);
        assert!((product - &tangent).norm() < 1e-15 * tangent.norm(), "{n}");

        let x = core.agree(&mut model, FACTOR | SOLVE, &system);
        assert!(
            backward_error(&system.dense(), &x, &system.rhs) < 1e-15,
            "{n}"
        );

        core.agree(&mut model, PRODUCT | FACTOR, &system);
        let inverse = symmetric(&core.agree(&mut model, INVERT, &system), n);
        assert!(
            (inverse * &tangent - DMatrix::identity(n, n)).amax() < 1e-14,
            "{n}"
        );

        // The factors outlast the inverse and other solves.
        for _ in 0..2 {
            system.rhs.fill_with(|| random.random_range(-1e3..1e3));
            let x = core.agree(&mut model, SOLVE, &system);
            assert!(backward_error(&tangent, &x, &system.rhs) < 1e-15, "{n}");
        }
    }
    assert_eq!(core.error_responses(), 0);
}

#[test]
fn chained_commands_match_the_model() {
    let (mut core, mut model) = (Testbench::new(2), Model::new());
    let mut random = Pcg64Mcg::seed_from_u64(2);
    // Small systems are where one phase treads on the heels of another.
    for n in (1..=13).chain([26]) {
        for rows in [0, 1, 2, 5, CAPACITY] {
            for command in [
                FACTOR | INVERT,
                PRODUCT | FACTOR | SOLVE,
                PRODUCT | FACTOR | INVERT,
            ] {
                let system = System::definite(&mut random, n, rows);
                assert_eq!(core.agree(&mut model, command, &system).status, 0);
            }
        }
    }
}

#[test]
fn saddle_points_and_stiff_penalties_are_solved_to_round_off() {
    let (mut core, mut model) = (Testbench::new(3), Model::new());
    let mut random = Pcg64Mcg::seed_from_u64(3);
    for n in 2..=CAPACITY {
        let multipliers = random.random_range(1..=n / 2);
        let system = System::saddle_point(&mut random, n, multipliers);
        let x = core.agree(&mut model, FACTOR | SOLVE, &system);
        assert!(
            backward_error(&system.dense(), &x, &system.rhs) < 1e-15,
            "{n}"
        );

        let mut system = System::definite(&mut random, n, multipliers);
        system.weights.fill(1e11);
        let x = core.agree(&mut model, PRODUCT | FACTOR | SOLVE, &system);
        assert!(
            backward_error(&system.tangent(), &x, &system.rhs) < 1e-15,
            "{n}"
        );
    }
}

#[test]
fn a_bad_pivot_is_reported_with_its_index_and_leaves_no_factors() {
    let (mut core, mut model) = (Testbench::new(4), Model::new());
    let mut random = Pcg64Mcg::seed_from_u64(4);
    for (n, bad) in [(1, 0), (2, 1), (7, 0), (26, 13), (64, 63)] {
        let good = System::definite(&mut random, n, 0);
        let (mut massless, mut negative) = (good.clone(), good.clone());
        massless.matrix[bad].fill(0.0);
        massless.matrix.iter_mut().for_each(|row| row[bad] = 0.0);
        negative.matrix[bad][bad] *= -1.0;
        let mut positive_multiplier = good.clone();
        positive_multiplier.multipliers = n - bad;

        for (system, code) in [(massless, 1), (negative, 2), (positive_multiplier, 2)] {
            assert_eq!(core.agree(&mut model, FACTOR | SOLVE, &good).status, 0);
            let answer = core.agree(&mut model, FACTOR | SOLVE, &system);
            assert_eq!(answer.status, code | (bad as u32) << 8);
            assert_eq!(core.ask(SOLVE, &good).status, NOT_FACTORED);
        }
    }
}

#[test]
fn a_pivot_that_is_only_round_off_is_singular() {
    let (mut core, mut model) = (Testbench::new(5), Model::new());
    let mut random = Pcg64Mcg::seed_from_u64(5);
    // The second pivot of [[1, 1], [1, 1 + e]] is e.
    for (sign, multipliers, limit) in [(1.0, 0, 48), (-1.0, 2, 42)] {
        for (lost_bits, status) in [(limit - 1, 0), (limit, 0x101)] {
            let mut system = System::definite(&mut random, 2, 0);
            system.matrix[0].fill(sign);
            system.matrix[1][1] = sign * (1.0 + 0.5_f64.powi(lost_bits));
            system.multipliers = multipliers;
            assert_eq!(core.agree(&mut model, FACTOR, &system).status, status);
        }
    }
    // A redundant constraint's diagonal starts at zero, grows, and cancels.
    let mut system = System::saddle_point(&mut random, 20, 4);
    for row in &mut system.matrix[..16] {
        row[19] = 0.3 * row[16] - 0.7 * row[17];
    }
    assert_eq!(core.agree(&mut model, FACTOR, &system).status, 1 | 19 << 8);
}

#[test]
fn extreme_values_anywhere_give_the_models_answer() {
    const EXTREMES: [f64; 10] = [
        f64::NAN,
        f64::INFINITY,
        f64::MAX,
        -1e300,
        1e160,
        1e-160,
        f64::MIN_POSITIVE,
        -1e-310,
        0.0,
        -0.0,
    ];
    let (mut core, mut model) = (Testbench::new(6), Model::new());
    let mut random = Pcg64Mcg::seed_from_u64(6);
    let mut outcomes = [0; 4];
    for _ in 0..1000 {
        let n = random.random_range(1..10);
        let mut system = System::definite(&mut random, n, 2);
        for _ in 0..random.random_range(1..4) {
            let (i, j) = (random.random_range(0..n), random.random_range(0..n));
            *match random.random_range(0..5) {
                0 => &mut system.rhs[i],
                1 => &mut system.weights[i % 2],
                2 => &mut system.jacobian[i % 2][j],
                3 => &mut system.matrix[i][i],
                _ => &mut system.matrix[i.min(j)][i.max(j)],
            } = EXTREMES[random.random_range(0..EXTREMES.len())];
        }
        let command = [1, 6, 7, 10, 11][random.random_range(0..5)];
        let answer = core.agree(&mut model, command, &system);
        assert!(vector(&answer).iter().all(|x| x.is_finite()));
        outcomes[answer.status as usize & 0xFF] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 10), "{outcomes:?}");
}

#[test]
fn a_solve_that_fails_keeps_the_factors() {
    let (mut core, mut model) = (Testbench::new(7), Model::new());
    let system = System::definite(&mut Pcg64Mcg::seed_from_u64(7), 9, 0);
    let first = core.agree(&mut model, FACTOR | SOLVE, &system);
    let mut spoilt = system.clone();
    spoilt.rhs[8] = f64::NAN;
    assert_eq!(core.agree(&mut model, SOLVE, &spoilt).status, NOT_FINITE);
    assert_eq!(core.ask(SOLVE, &system), first);
}

#[test]
fn factoring_and_solving_26_unknowns_takes_at_most_3000_cycles() {
    let mut core = Testbench::new(8);
    core.write(IRQ_ENABLE, 1);
    core.prepare(
        FACTOR | SOLVE,
        &System::definite(&mut Pcg64Mcg::seed_from_u64(8), 26, 0),
    );
    let before = core.clock();
    core.write(REQUEST, 1);
    while !core.interrupt() {
        assert!(core.clock() - before <= 3000);
    }
    let (seen, counted) = (core.clock() - before, core.read(CYCLES));
    assert_eq!(core.read(STATUS), 0);
    assert!((counted..counted + 8).contains(&seen), "{counted} {seen}");
}

#[test]
fn the_manual_gives_the_cycles_that_the_core_takes() {
    let mut core = Testbench::new(9);
    let mut random = Pcg64Mcg::seed_from_u64(9);
    let mut table = String::new();
    for n in [4, 8, 16, 26, 32, 48, 64] {
        let system = System::definite(&mut random, n, n * 5 / 8);
        table += &format!("| {n} |");
        for command in [PRODUCT, FACTOR | INVERT, FACTOR | SOLVE, SOLVE] {
            assert_eq!(core.ask(command, &system).status, 0);
            table += &match core.read(CYCLES) {
                cycles @ ..1000 => format!(" {cycles} |"),
                cycles => format!(" {},{:03} |", cycles / 1000, cycles % 1000),
            };
        }
        table += "\n";
    }
    assert!(
        include_str!("../../docs/fpga-core.md").contains(&table),
        "\n{table}"
    );
}
