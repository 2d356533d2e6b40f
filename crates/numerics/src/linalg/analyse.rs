//! Makes the solver that a [`Method`] names.

use super::{
    checked::Checked,
    dense_lu::DenseLu,
    ldlt,
    matrix::SymmetricMatrix,
    method::{Method, SolverKind},
    solver::{Analyse, AnalyseError, Solver},
    sparse_lu::SparseLu,
};

impl Analyse for Method {
    fn analyse(&self, matrix: &SymmetricMatrix) -> Result<Box<dyn Solver>, AnalyseError> {
        let Self {
            solver,
            ordering,
            isa,
        } = *self;
        solver.check_built()?;
        Ok(match solver {
            SolverKind::DenseLu => Checked::boxed(matrix, DenseLu::new(matrix, isa)?),
            SolverKind::SparseLu => Checked::boxed(matrix, SparseLu::new(matrix, ordering)?),
            // The libraries refuse a system with no unknowns.
            #[cfg(feature = "suitesparse")]
            SolverKind::Klu | SolverKind::Umfpack | SolverKind::Cholmod
                if matrix.dimension() > 0 =>
            {
                Checked::boxed(
                    matrix,
                    super::suitesparse::SuiteSparse::new(matrix, solver, ordering)?,
                )
            }
            _ => ldlt::analyse(matrix, self)?,
        })
    }
}
