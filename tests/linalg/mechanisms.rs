//! The solvers inside a mechanism.

use hardloop::rig::Recipe;
use hardloop_models::multibody::Formulation;
use hardloop_numerics::linalg::{Isa, Method, SolverKind};

use crate::systems::methods;

/// The corner of the 3 by 5 lattice at 0.05 s, from its exact equations.
const CORNER: [f64; 2] = [5.494678427, -4.333172555];

#[test]
fn every_solver_and_ordering_runs_the_lattice_in_every_formulation() {
    for (formulation, _) in Formulation::ALL.into_iter().skip(1) {
        for Method {
            solver, ordering, ..
        } in methods()
            .into_iter()
            .filter(|method| method.isa == Isa::PORTABLE && method.solver != SolverKind::Auto)
        {
            let choice = [
                ("formulation", formulation),
                ("solver", solver.name()),
                ("ordering", ordering.name()),
            ];
            let recipe = choice
                .iter()
                .fold(Recipe::new("lattice"), |recipe, (key, name)| {
                    recipe.set(key, name)
                });
            let mut machine = recipe.load().unwrap().machine;
            for _ in 0..50 {
                machine.step().unwrap();
            }
            for ((_, slot), exact) in machine.catalogue().columns.iter().zip(CORNER) {
                let error = machine.values()[*slot] - exact;
                assert!(error.abs() < 1e-6, "{choice:?}: {error:e}");
            }
        }
    }
}
