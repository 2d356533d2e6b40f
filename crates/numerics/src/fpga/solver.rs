//! A mechanism's solver on the core.
//!
//! If the core fails, its software model computes the same bits. If their method cannot solve the
//! system, the software solver does, or says why not. So a result never depends on the device.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use super::{
    FpgaBackend, RequestError,
    backend::SharedCore,
    core::Request,
    model::CoreModel,
    operations::upper_triangle,
    registers::{FACTOR, MATRIX, entry},
    report::FallbackCause,
};
use crate::linalg::{
    Analyse, AnalyseError, Checked, Factorisation, Method, Offload, Ordering, SolveError, Solver,
    SolverInfo, SymmetricMatrix,
};

/// The largest residual of a row, against the sum of its magnitudes times the largest unknown.
const RESIDUAL_TOLERANCE: f64 = 1e-12;
/// The core flushes subnormal numbers to zero, which leaves no relative accuracy down here.
const UNDERFLOW_TOLERANCE: f64 = 1e-250;

/// An entry of the upper triangle, in the core's order.
#[derive(Clone, Copy)]
struct Entry {
    row: usize,
    column: usize,
    /// Its index among the matrix's values.
    index: usize,
}

/// A matrix in the core's order, and one right-hand side.
struct PermutedSystem {
    matrix: SymmetricMatrix,
    entries: Vec<Entry>,
    /// The caller's coordinate for each of the core's unknowns.
    order: Vec<usize>,
    multipliers: usize,
    /// The sum of the magnitudes in each row.
    scales: Vec<f64>,
    rhs: Vec<f64>,
    solution: Vec<f64>,
    residual: Vec<f64>,
}

impl PermutedSystem {
    fn new(matrix: &SymmetricMatrix, order: Vec<usize>) -> Self {
        let mut places = vec![0; order.len()];
        for (place, &coordinate) in order.iter().enumerate() {
            places[coordinate] = place;
        }
        let entries = matrix.lower_entries().map(|(row, column, index)| Entry {
            row: places[row].min(places[column]),
            column: places[row].max(places[column]),
            index,
        });
        let pattern = matrix.pattern();
        let is_multiplier = |&&it: &&usize| pattern.is_multiplier(pattern.block_of(it));
        let zeros = vec![0.0; order.len()];
        Self {
            matrix: matrix.clone(),
            entries: entries.collect(),
            multipliers: order.iter().filter(is_multiplier).count(),
            order,
            scales: zeros.clone(),
            rhs: zeros.clone(),
            solution: zeros.clone(),
            residual: zeros,
        }
    }

    fn set_matrix(&mut self, values: &[f64]) {
        self.matrix.values_mut().copy_from_slice(values);
        self.scales.fill(0.0);
        for &Entry { row, column, index } in &self.entries {
            self.scales[row] += values[index].abs();
            if row != column {
                self.scales[column] += values[index].abs();
            }
        }
    }

    fn upper_entries(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        let values = self.matrix.values();
        (self.entries.iter()).map(|entry| (entry.row, entry.column, values[entry.index]))
    }

    /// Whether the solution solves the system, as well as round-off allows.
    fn is_solved(&mut self) -> bool {
        let (values, x) = (self.matrix.values(), &self.solution);
        self.residual.copy_from_slice(&self.rhs);
        for &Entry { row, column, index } in &self.entries {
            self.residual[row] -= values[index] * x[column];
            if row != column {
                self.residual[column] -= values[index] * x[row];
            }
        }
        let size = x.iter().fold(0.0, |max: f64, x| max.max(x.abs()));
        let mut rows = self.residual.iter().zip(&self.scales);
        rows.all(|(residual, scale)| {
            residual.is_finite()
                && residual.abs() <= RESIDUAL_TOLERANCE * scale * size + UNDERFLOW_TOLERANCE
        })
    }

    /// Writes only the pattern's entries, once the others are known to be zero.
    fn factor_on(
        &self,
        shared: &mut SharedCore,
        id: u64,
        backend: &FpgaBackend,
    ) -> Result<(), RequestError> {
        let (core, size) = (&mut shared.core, self.order.len());
        if std::mem::replace(&mut shared.pattern_owner, id) != id {
            for (row, column) in upper_triangle(size) {
                core.window.write_number(entry(MATRIX, row, column), 0.0);
            }
        }
        for (row, column, value) in self.upper_entries() {
            core.window.write_number(entry(MATRIX, row, column), value);
        }
        let request = Request {
            multipliers: self.multipliers,
            ..Request::of(FACTOR, size)
        };
        core.run(request, |_| {})?;
        shared.factors_owner = id;
        backend.factorisations.fetch_add(1, Relaxed);
        backend.count_cycles(core);
        Ok(())
    }
}

pub(super) struct FpgaSolver {
    backend: Arc<FpgaBackend>,
    id: u64,
    ordering: Ordering,
    system: PermutedSystem,
    model: CoreModel,
    software: Box<dyn Solver>,
    /// Whether the core has factored the present matrix, and has not failed on it since.
    is_on_core: bool,
    /// Whether the software model could factor the present matrix, once it has tried.
    model_has_factors: Option<bool>,
    software_has_factors: bool,
}

impl FpgaSolver {
    pub fn boxed(
        backend: Arc<FpgaBackend>,
        matrix: &SymmetricMatrix,
        ordering: Ordering,
        software: Box<dyn Solver>,
    ) -> Box<dyn Solver> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        // The ordering makes no difference to the core, but a sparse factor speeds up the model.
        let (order, ordering) = ordering.with_multipliers_last(matrix.pattern());
        let system = PermutedSystem::new(matrix, order);
        let places = system.entries.iter().map(|entry| (entry.row, entry.column));
        let solver = Self {
            backend,
            id: NEXT_ID.fetch_add(1, Relaxed),
            ordering,
            model: CoreModel::new(matrix.dimension(), system.multipliers, places),
            system,
            software,
            is_on_core: false,
            model_has_factors: None,
            software_has_factors: false,
        };
        Checked::boxed(matrix, solver)
    }

    fn factor_on_model(&mut self) -> bool {
        *(self.model_has_factors)
            .get_or_insert_with(|| self.model.factor(self.system.upper_entries()))
    }

    fn factor_in_software(&mut self) -> Result<(), SolveError> {
        if !self.software_has_factors {
            self.software.factor(&self.system.matrix)?;
            self.software_has_factors = true;
        }
        Ok(())
    }

    fn solve_on_core(&mut self) -> Option<Result<(), FallbackCause>> {
        let (system, backend, id) = (&mut self.system, &*self.backend, self.id);
        let is_on_core = std::mem::take(&mut self.is_on_core);
        let outcome = backend.with_core(|shared| {
            // Another mechanism may have had the core since.
            if !is_on_core || shared.factors_owner != id {
                system.factor_on(shared, id, backend)?;
            }
            system.solution.copy_from_slice(&system.rhs);
            shared.core.solve(&mut system.solution)?;
            backend.count_cycles(&shared.core);
            self.is_on_core = system.is_solved();
            if !self.is_on_core {
                // Perhaps the window was overwritten.
                shared.pattern_owner = 0;
            }
            Ok(())
        })?;
        Some(outcome.and(self.is_on_core.then_some(()).ok_or(FallbackCause::Residual)))
    }

    fn solve_on_model(&mut self) -> bool {
        self.factor_on_model() && {
            self.system.solution.copy_from_slice(&self.system.rhs);
            self.model.solve(&mut self.system.solution);
            self.system.is_solved()
        }
    }
}

impl Factorisation for FpgaSolver {
    fn factor(&mut self, values: &[f64]) -> Result<(), SolveError> {
        self.system.set_matrix(values);
        (self.model_has_factors, self.software_has_factors) = (None, false);
        let backend = &*self.backend;
        let outcome = backend.with_core(|shared| self.system.factor_on(shared, self.id, backend));
        self.is_on_core = outcome == Some(Ok(()));
        if self.is_on_core {
            return Ok(());
        }
        let is_factored = self.factor_on_model();
        if let Some(Err(cause)) = outcome {
            self.backend.count_fallback(cause, is_factored);
        }
        if is_factored {
            Ok(())
        } else {
            self.factor_in_software()
        }
    }

    fn solve(&mut self, x: &mut [f64]) -> Result<(), SolveError> {
        for (rhs, &coordinate) in self.system.rhs.iter_mut().zip(&self.system.order) {
            *rhs = x[coordinate];
        }
        let outcome = self.solve_on_core();
        if outcome == Some(Ok(())) {
            self.backend.count_solve();
        } else {
            let is_solved = self.solve_on_model();
            if let Some(Err(cause)) = outcome {
                self.backend.count_fallback(cause, is_solved);
            }
            if !is_solved {
                self.factor_in_software()?;
                return self.software.solve(x);
            }
        }
        for (solution, &coordinate) in self.system.solution.iter().zip(&self.system.order) {
            // The software model skips zeros, so only their sign can differ. This makes it
            // positive.
            x[coordinate] = solution + 0.0;
        }
        Ok(())
    }

    fn info(&self) -> SolverInfo {
        let size = self.system.order.len();
        SolverInfo {
            solver: "fpga",
            ordering: self.ordering.name(),
            kernels: self.backend.kernels(),
            factor_entries: size * (size + 1) / 2,
            real_time: true,
        }
    }
}

impl Offload for FpgaBackend {
    fn with_fallback(self: Arc<Self>, software: Method) -> Arc<dyn Analyse> {
        Arc::new(FpgaAnalyser {
            backend: self,
            software,
        })
    }
}

struct FpgaAnalyser {
    backend: Arc<FpgaBackend>,
    software: Method,
}

impl Analyse for FpgaAnalyser {
    fn analyse(&self, matrix: &SymmetricMatrix) -> Result<Box<dyn Solver>, AnalyseError> {
        let software = self.software.analyse(matrix)?;
        if !self.backend.register(matrix.dimension())? {
            return Ok(software);
        }
        let (backend, ordering) = (Arc::clone(&self.backend), self.software.ordering);
        Ok(FpgaSolver::boxed(backend, matrix, ordering, software))
    }
}
