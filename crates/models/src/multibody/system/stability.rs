//! Whether RK4 is stable on the force elements' stiffness and damping.

use nalgebra::Complex;

use super::{SimulationError, vectors::max_abs};
use crate::multibody::equations::Equations;
use hardloop_core::signal::StateVisitor;
use hardloop_numerics::{geometry::Vec3, integrate::Rule, linalg::Solver};

/// How far RK4's region of stability reaches along the real axis, and along the imaginary one.
const STABILITY_LIMITS: [f64; 2] = [2.785, 2.828];
/// A mode that uses under this fraction of that is stable in every direction between them.
const SAFE_FRACTION: f64 = 0.7;
/// The fraction of a test force in each iteration, from which a mode that has just appeared can
/// grow.
const SEED_FRACTION: f64 = 1e-3;

/// Follows the fastest mode by power iteration, with one iteration in each step.
pub(super) struct FastestMode {
    /// The mode shape, followed by space for the multipliers of a solve.
    shape: Vec<f64>,
    force: Vec<f64>,
    test_force: Vec<f64>,
}

impl FastestMode {
    pub fn new(test_force: Vec<f64>) -> Self {
        Self {
            shape: vec![0.0; test_force.len()],
            force: test_force.clone(),
            test_force,
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.numbers(&mut self.shape);
    }

    pub fn restart(&mut self) {
        self.shape.fill(0.0);
    }

    /// Improves the mode, and fails if it grows at this `step`. The forces must have been applied,
    /// and `solver` must hold the factors of the constrained masses, with this many `unknowns`.
    pub fn check(
        &mut self,
        equations: &mut Equations,
        solver: &mut dyn Solver,
        unknowns: usize,
        step: f64,
    ) -> Result<(), SimulationError> {
        if !equations.fill_tangents() {
            return Ok(());
        }
        let (shape, force) = (&mut self.shape[..unknowns], &mut self.force[..unknowns]);
        let gains = [
            step / STABILITY_LIMITS[0],
            (step / STABILITY_LIMITS[1]).powi(2),
        ];
        let stiff = || {
            equations
                .elements
                .iter()
                .enumerate()
                .filter(|(_, it)| it.load.directions > 0)
        };
        force.fill(0.0);
        for (_, element) in stiff() {
            let (travel, weights) = (
                element.jacobian.multiply(shape),
                element.load.tangent(gains),
            );
            let element_force = Vec3(std::array::from_fn(|k| weights[k] * travel.0[k]));
            element.jacobian.add_transposed(element_force, force);
        }
        let scale = 1.0 / max_abs(force).max(f64::MIN_POSITIVE);
        for (force, test) in force.iter_mut().zip(&self.test_force) {
            *force = *force * scale + SEED_FRACTION * test;
        }
        shape.copy_from_slice(force);
        solver.solve(shape)?;

        // The Rayleigh quotient, which is a lower bound.
        let mass: f64 = shape.iter().zip(&*force).map(|(x, force)| x * force).sum();
        let quotient = |index: usize, gains: [f64; 2]| {
            let element = &equations.elements[index];
            let travel = element.jacobian.multiply(shape).0.map(|x| x * x);
            Vec3(element.load.tangent(gains)).dot(Vec3(travel)) / mass
        };
        let total = |gains| {
            stiff()
                .map(|(index, _)| quotient(index, gains))
                .sum::<f64>()
        };
        if mass <= 0.0 || total(gains) < SAFE_FRACTION {
            return Ok(());
        }
        let (decay, square) = (total([0.5, 0.0]), total([0.0, 1.0]));
        let spread = (decay * decay - square).abs().sqrt();
        let eigenvalue = match decay * decay > square {
            true => Complex::new(-decay - spread, 0.0),
            false => Complex::new(-decay, spread),
        };
        let max_step = Rule::Rk4.max_stable_step(eigenvalue);
        let fractions = stiff().map(|(index, _)| (quotient(index, gains), index));
        match fractions.max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((_, element)) if step > max_step => {
                Err(SimulationError::Unstable(element, max_step))
            }
            _ => Ok(()),
        }
    }
}
