use hardloop_numerics::linalg::{
    Analyse, Ordering, Pattern, SolveError, SolverKind, SymmetricMatrix,
};

use crate::systems::{
    SIZE_MIXES, System, grid_pattern, methods, pivots, random_pattern, random_vector, seeded,
};

/// Factors two matrices of `pattern` in turn with each method, so that stale state would show.
fn assert_matches_dense_cholesky(pattern: &Pattern, seed: u64) {
    let rng = &mut seeded(seed);
    let cases = [(); 2].map(|()| {
        let system = System::positive_definite(pattern, rng);
        let b = random_vector(pattern.dimension(), rng);
        let expected = system.dense.cholesky().unwrap().solve(&b);
        (system.sparse, b, expected)
    });
    for method in methods() {
        let mut solver = method.analyse(&SymmetricMatrix::new(pattern)).unwrap();
        for (matrix, b, expected) in &cases {
            solver.factor(matrix).unwrap();
            let (mut alone, mut first, mut second) = (b.clone(), b.clone(), b * -2.0);
            solver.solve(alone.as_mut_slice()).unwrap();
            solver
                .solve_pair(first.as_mut_slice(), second.as_mut_slice())
                .unwrap();
            for x in [alone, first, second / -2.0] {
                let error = (x - expected).norm();
                assert!(
                    error <= 1e-11 * expected.norm(),
                    "{method:?}, seed {seed}: {error:e}"
                );
            }
        }
    }
}

#[test]
fn random_patterns_match_dense_cholesky() {
    let mut seed = 0;
    for sizes in SIZE_MIXES {
        for blocks in [0, 1, 2, 3, 4, 5, 7, 9, 13, 22, 45] {
            for density in [0, 1, 3, 12] {
                seed += 1;
                let pattern = random_pattern(blocks, density * blocks, sizes, &mut seeded(seed));
                assert_matches_dense_cholesky(&pattern, seed);
            }
        }
    }
}

#[test]
fn grids_match_dense_cholesky() {
    for size in 1..=3 {
        assert_matches_dense_cholesky(&grid_pattern(11, size), 7);
    }
}

#[test]
fn a_value_that_is_not_finite_is_reported_wherever_it_is() {
    let rng = &mut seeded(2);
    for sizes in SIZE_MIXES {
        let system = System::positive_definite(&random_pattern(6, 7, sizes, rng), rng);
        for method in methods() {
            let mut solver = method.analyse(&system.sparse).unwrap();
            for bad in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
                for (row, column, index) in system.sparse.lower_entries() {
                    let mut matrix = system.sparse.clone();
                    let mirror = matrix.index(column, row).unwrap();
                    matrix.values_mut()[index] = bad;
                    matrix.values_mut()[mirror] = bad;
                    assert_eq!(
                        solver.factor(&matrix),
                        Err(SolveError::NonFinite),
                        "{method:?}"
                    );
                }
                solver.factor(&system.sparse).unwrap();
                for place in 0..system.sparse.dimension() {
                    let mut x = vec![1.0; system.sparse.dimension()];
                    x[place] = bad;
                    assert_eq!(
                        solver.solve(&mut x),
                        Err(SolveError::NonFinite),
                        "{method:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_coordinate_without_mass_is_named() {
    let rng = &mut seeded(3);
    for sizes in SIZE_MIXES {
        let pattern = random_pattern(8, 10, sizes, rng);
        for massless in 0..pattern.dimension() {
            let mut system = System::positive_definite(&pattern, rng);
            for other in 0..pattern.dimension() {
                let value = system.dense[(massless, other)];
                if value != 0.0 {
                    system.add(massless, other, -value);
                }
            }
            for method in methods() {
                let result = method
                    .analyse(&system.sparse)
                    .unwrap()
                    .factor(&system.sparse);
                let coordinate = massless as u32;
                assert_eq!(
                    result,
                    Err(SolveError::Singular { coordinate }),
                    "{method:?}"
                );
            }
        }
    }
}

#[test]
fn singularity_is_found_through_round_off() {
    let rng = &mut seeded(4);
    for size in 1..=3 {
        // A network of springs with nothing to hold it can move as a whole.
        let pattern = grid_pattern(3, size);
        let mut system = System::zeros(&pattern);
        for a in 0..pattern.blocks() {
            for &b in pattern.neighbours(a) {
                for (i, j) in pattern.coordinates(a).zip(pattern.coordinates(b)) {
                    let stiffness = 2.0 + random_vector(1, rng)[0];
                    system.add(i, i, stiffness);
                    system.add(j, j, stiffness);
                    system.add(i, j, -stiffness);
                }
            }
        }
        for method in methods() {
            let result = method
                .analyse(&system.sparse)
                .unwrap()
                .factor(&system.sparse);
            assert!(
                matches!(result, Err(SolveError::Singular { .. })),
                "{method:?}: {result:?}"
            );
        }
    }
}

#[test]
fn misuse_is_refused_and_the_solver_recovers() {
    let rng = &mut seeded(5);
    let system = System::positive_definite(&grid_pattern(2, 2), rng);
    let other = System::positive_definite(&random_pattern(4, 0, &[2], rng), rng);
    for method in methods() {
        let mut solver = method.analyse(&system.sparse).unwrap();
        assert_eq!(solver.solve(&mut [1.0; 8]), Err(SolveError::NotFactored));
        solver.factor(&system.sparse).unwrap();
        assert_eq!(solver.solve(&mut [1.0; 7]), Err(SolveError::WrongShape));
        assert_eq!(solver.factor(&other.sparse), Err(SolveError::WrongShape));
        assert_eq!(solver.solve(&mut [1.0; 8]), Err(SolveError::NotFactored));
        solver.factor(&system.sparse).unwrap();
        assert_eq!(solver.solve(&mut [f64::NAN; 8]), Err(SolveError::NonFinite));
        assert_eq!(
            solver.solve_pair(&mut [1.0; 8], &mut [1.0; 9]),
            Err(SolveError::WrongShape)
        );
        assert_eq!(
            solver.solve_pair(&mut [1.0; 8], &mut [f64::NAN; 8]),
            Err(SolveError::NonFinite)
        );
        assert_eq!(solver.solve(&mut [1.0; 8]), Ok(()));
    }
}

#[test]
fn choices_are_found_by_name() {
    assert_eq!(SolverKind::from_name("dense-lu"), Some(SolverKind::DenseLu));
    assert_eq!(Ordering::from_name("amd"), Some(Ordering::Amd));
    assert_eq!(Ordering::from_name("AMD "), None);
}

#[test]
fn solvers_that_do_not_pivot_name_the_coordinate_that_makes_a_matrix_indefinite() {
    let rng = &mut seeded(6);
    for sizes in SIZE_MIXES {
        let pattern = random_pattern(14, 60, sizes, rng);
        for negative in 0..pattern.dimension() {
            let mut system = System::positive_definite(&pattern, rng);
            system.add(
                negative,
                negative,
                -1.5 * system.dense[(negative, negative)],
            );
            for method in methods().into_iter().filter(|m| !pivots(m.solver)) {
                let result = method
                    .analyse(&system.sparse)
                    .unwrap()
                    .factor(&system.sparse);
                let coordinate = negative as u32;
                assert_eq!(
                    result,
                    Err(SolveError::Indefinite { coordinate }),
                    "{method:?}"
                );
            }
        }
    }
}

#[test]
fn a_penalty_of_1e9_costs_no_more_than_its_condition_number() {
    let rng = &mut seeded(8);
    for size in 2..=3 {
        // A chain of rods: each link is stiff along one direction only.
        let pattern = grid_pattern(5, size);
        let mut system = System::zeros(&pattern);
        for a in 0..pattern.blocks() {
            for &b in pattern.neighbours(a).iter().filter(|&&b| b == a + 1) {
                system.add_link(pattern.coordinates(a).chain(pattern.coordinates(b)), rng);
            }
        }
        system.dense *= 1e8;
        system
            .sparse
            .values_mut()
            .iter_mut()
            .for_each(|value| *value *= 1e8);
        (0..pattern.dimension()).for_each(|i| system.add(i, i, 1.0));
        let b = random_vector(pattern.dimension(), rng);
        let expected = system.dense.cholesky().unwrap().solve(&b);
        for method in methods() {
            let mut solver = method.analyse(&system.sparse).unwrap();
            let mut x = b.clone();
            solver.factor(&system.sparse).unwrap();
            solver.solve(x.as_mut_slice()).unwrap();
            let error = (x - &expected).amax();
            assert!(error < 1e-5, "{method:?}: {error:e}");
        }
    }
}
