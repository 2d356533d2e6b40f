use hardloop_numerics::linalg::{
    Analyse, Method, Ordering, Pattern, SolverInfo, SolverKind, SymmetricMatrix,
};

use crate::systems::grid_pattern;

fn analysed(pattern: &Pattern, ordering: Ordering) -> SolverInfo {
    Method::new(SolverKind::Auto, ordering)
        .analyse(&SymmetricMatrix::new(pattern))
        .unwrap()
        .info()
}

#[test]
fn the_natural_order_of_a_grid_fills_its_band() {
    let side = 20;
    // The first row of the grid is a chain, and each later block reaches back a whole row.
    let below = (side - 1) + side * side * (side - 1);
    let entries = analysed(&grid_pattern(side, 2), Ordering::Natural).factor_entries;
    assert_eq!(entries, 3 * side * side + 4 * below);
}

#[test]
fn a_hub_is_left_for_last() {
    let mut star = Pattern::new();
    let hub = star.add_block(2);
    for _ in 0..40 {
        let spoke = star.add_block(2);
        star.connect(hub, spoke);
    }
    for ordering in [Ordering::Auto, Ordering::Amd, Ordering::NestedDissection] {
        assert_eq!(
            analysed(&star, ordering).factor_entries,
            3 * 41 + 4 * 40,
            "{ordering:?}"
        );
    }
}

#[test]
fn orderings_rank_on_a_large_grid_as_theory_says() {
    let grid = grid_pattern(60, 2);
    let ranked = [
        Ordering::NestedDissection,
        Ordering::Amd,
        Ordering::Colamd,
        Ordering::Natural,
    ];
    let entries = ranked.map(|ordering| analysed(&grid, ordering).factor_entries);
    assert!(entries.is_sorted_by(|a, b| a < b), "{entries:?}");
    assert_eq!(
        analysed(&grid, Ordering::Auto).ordering,
        "nested-dissection"
    );
}

#[test]
fn a_factor_too_large_for_memory_is_refused() {
    // Eliminating the hub first couples all the spokes.
    let mut star = Pattern::new();
    for block in 0..7000 {
        star.add_block(3);
        star.connect(0, block);
    }
    let matrix = SymmetricMatrix::new(&star);
    for solver in [SolverKind::Ldlt, SolverKind::DenseLu] {
        let error = Method::new(solver, Ordering::Natural)
            .analyse(&matrix)
            .err()
            .unwrap();
        assert!(error.0.contains("use `auto`"), "{error}");
    }
}
