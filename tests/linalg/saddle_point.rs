//! The augmented matrix `[[M, Jᵀ], [J, -E]]`, and other matrices that are not positive definite.

use hardloop_numerics::linalg::{Analyse, Method, Pattern, SolveError};
use nalgebra::DVector;
use rand::RngExt;
use rand_pcg::Pcg64;

use crate::systems::{SIZE_MIXES, System, methods, pivots, random_pattern, random_vector, seeded};

/// Every other block has multipliers of its own, which makes the constraints independent. They also
/// reach two more blocks.
fn constrained(blocks: usize, sizes: &[usize], rng: &mut Pcg64) -> System {
    let mut pattern = random_pattern(blocks, blocks, sizes, rng);
    for owner in (0..blocks).step_by(2) {
        let multipliers =
            pattern.add_multipliers(rng.random_range(1..=pattern.coordinates(owner).len()));
        for block in [
            owner,
            rng.random_range(0..blocks),
            rng.random_range(0..blocks),
        ] {
            pattern.connect(multipliers, block);
        }
    }
    let mut system = System::positive_definite(&pattern, rng);
    for multipliers in blocks..pattern.blocks() {
        for row in pattern.coordinates(multipliers) {
            system.add(row, row, -system.dense[(row, row)]);
            for &block in pattern.neighbours(multipliers) {
                for column in pattern.coordinates(block) {
                    system.add(row, column, rng.random_range(-1.0..1.0));
                }
            }
        }
    }
    system
}

fn solve(method: Method, system: &System, b: &DVector<f64>) -> Result<DVector<f64>, SolveError> {
    let mut solver = method.analyse(&system.sparse).unwrap();
    let mut x = b.clone();
    solver.factor(&system.sparse)?;
    solver.solve(x.as_mut_slice())?;
    Ok(x)
}

fn assert_matches_dense_lu(
    system: &System,
    methods: impl IntoIterator<Item = Method>,
    rng: &mut Pcg64,
) {
    let b = random_vector(system.sparse.dimension(), rng);
    let expected = system.dense.clone().full_piv_lu().solve(&b).unwrap();
    for method in methods {
        let error = (solve(method, system, &b).unwrap() - &expected).norm() / expected.norm();
        assert!(error < 1e-9, "{method:?}: {error:e}");
    }
}

#[test]
fn augmented_matrices_match_dense_lu() {
    let rng = &mut seeded(11);
    for sizes in SIZE_MIXES {
        for blocks in [1, 2, 3, 6, 15, 50] {
            assert_matches_dense_lu(&constrained(blocks, sizes, rng), methods(), rng);
        }
    }
}

#[test]
fn solvers_that_pivot_take_any_regular_symmetric_matrix() {
    let rng = &mut seeded(12);
    for sizes in SIZE_MIXES {
        let mut system = System::zeros(&random_pattern(30, 150, sizes, rng));
        let entries: Vec<_> = system.sparse.lower_entries().collect();
        for (row, column, _) in entries.into_iter().filter(|entry| entry.0 != entry.1) {
            system.add(row, column, rng.random_range(-1.0..1.0));
        }
        assert_matches_dense_lu(
            &system,
            methods().into_iter().filter(|m| pivots(m.solver)),
            rng,
        );
    }
}

#[test]
fn a_redundant_constraint_is_singular_until_it_is_regularised() {
    // A point of 3 kg that is held twice along (0.6, 0.8).
    let mut pattern = Pattern::new();
    let blocks = [
        pattern.add_multipliers(1),
        pattern.add_block(2),
        pattern.add_multipliers(1),
    ];
    pattern.connect_all(&blocks);
    let mut system = System::zeros(&pattern);
    for (column, direction) in [(1, 0.6), (2, 0.8)] {
        system.add(column, column, 3.0);
        system.add(0, column, direction * 0.7);
        system.add(3, column, direction * 1.3);
    }
    let force = DVector::from_vec(vec![0.0, 3.0, 0.0, 0.0]);
    for method in methods() {
        let result = solve(method, &system, &force);
        assert!(
            matches!(result, Err(SolveError::Singular { .. })),
            "{method:?}: {result:?}"
        );
    }
    system.add(0, 0, -1e-11);
    system.add(3, 3, -1e-11);
    for method in methods() {
        let x = solve(method, &system, &force).unwrap();
        assert!(
            (x[1] - 0.64).abs() < 1e-9 && (x[2] + 0.48).abs() < 1e-9,
            "{method:?}: {x}"
        );
    }
}
