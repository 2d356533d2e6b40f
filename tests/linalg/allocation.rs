//! A solver that says it is real-time never calls the allocator.

use hardloop_numerics::linalg::Analyse;

use crate::{
    allocations,
    systems::{SIZE_MIXES, System, methods, random_pattern, random_vector, seeded},
};

#[test]
fn factoring_and_solving_allocate_nothing() {
    let rng = &mut seeded(21);
    for sizes in SIZE_MIXES {
        let pattern = random_pattern(40, 60, sizes, rng);
        let definite = System::positive_definite(&pattern, rng).sparse;
        // With no diagonal to speak of, LU pivots as wildly as it can and the others fail.
        let mut wild = definite.clone();
        for (row, column, index) in definite.lower_entries() {
            wild.values_mut()[index] *= if row == column { 1e-9 } else { 1.0 };
        }
        for method in methods() {
            let (mut x, mut y) = (
                random_vector(pattern.dimension(), rng),
                vec![1.0; pattern.dimension()],
            );
            let at_start = allocations::calls();
            let mut solver = method.analyse(&definite).unwrap();
            let analysed = allocations::calls();
            assert!(analysed > at_start, "the counter must count");
            let _ = solver.factor(&wild);
            solver.factor(&definite).unwrap();
            solver.solve(&mut y).unwrap();
            solver.solve_pair(x.as_mut_slice(), &mut y).unwrap();
            assert!(
                allocations::calls() == analysed || !solver.info().real_time,
                "{method:?}"
            );
        }
    }
}
