//! A model near one state, in continuous time and over one step.

use super::{
    exponential::Exponential,
    layout::{StateLayout, Variable},
    matrix::{Lane, Matrix, zero_lanes},
    settings::FilterMethod,
};
use hardloop_core::signal::{Fault, StateVisitor};
use hardloop_numerics::linalg::Isa;

/// The error `x` near one state: `ẋ = A x`, the readings change by `H x`, and over one step
/// `x ← F x + G w` for white noise `w` of unit variance.
#[derive(Clone)]
pub struct LinearModel {
    /// `A`.
    pub rates: Matrix,
    /// `H`.
    pub readings: Matrix,
    /// `Fᵀ`: each row is what one state's error becomes.
    pub transition: Matrix,
    /// `Gᵀ`: each row is what one source of noise adds.
    pub noise: Matrix,
    /// What noise that came one step earlier has become.
    pub earlier_noise: Matrix,
    /// The forces that give each coordinate a unit of acceleration, if forces are estimated.
    pub inertia: Matrix,
}

impl LinearModel {
    /// Holds only what is known without the model: how rates and biases act.
    pub fn new(layout: &StateLayout) -> Self {
        let (states, own) = (layout.states.len(), layout.model_states());
        let mut linear = Self {
            rates: Matrix::zeros(states, states),
            readings: Matrix::zeros(layout.readings.len(), states),
            transition: Matrix::zeros(states, states),
            noise: Matrix::zeros(layout.drifting().len(), states),
            earlier_noise: Matrix::zeros(layout.drifting().len(), states),
            inertia: Matrix::zeros(layout.forces.len(), layout.forces.len()),
        };
        for (state, augmented) in (own..).zip(&layout.augmented) {
            linear.rates[(state, state)] = -augmented.decay;
            augmented
                .rate
                .inspect(|rate| linear.rates[(state, own + rate)] = 1.0);
        }
        for (row, reading) in layout.readings.iter().enumerate() {
            for slot in reading.variables.iter().chain(&reading.bias) {
                if let Variable::Augmented(index) = slot {
                    linear.readings[(row, own + index)] = 1.0;
                }
            }
        }
        linear
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        let Self {
            rates,
            readings,
            transition,
            noise,
            earlier_noise,
            inertia,
        } = self;
        for matrix in [rates, readings, transition, noise, earlier_noise, inertia] {
            state.numbers(matrix.numbers_mut());
        }
    }
}

/// Gets `F` and `G` from `A`.
pub struct Discretiser {
    method: FilterMethod,
    drifting: Vec<usize>,
    isa: Isa,
    pivots: Vec<usize>,
    pivot_row: Vec<Lane>,
    /// For a model with equations.
    exponential: Option<Exponential>,
}

impl Discretiser {
    pub fn new(layout: &StateLayout, method: FilterMethod) -> Self {
        Self {
            method,
            drifting: layout.drifting(),
            isa: Isa::detect(),
            pivots: vec![0; layout.states.len()],
            pivot_row: zero_lanes(layout.states.len()),
            exponential: layout
                .has_equations
                .then(|| Exponential::new(layout.states.len())),
        }
    }

    pub fn complete(
        &mut self,
        linear: &mut LinearModel,
        layout: &StateLayout,
    ) -> Result<(), Fault> {
        let forces = layout.forces.clone();
        for (row, velocity) in (0..forces.len()).zip(layout.velocities.clone()) {
            linear
                .inertia
                .row_mut(row)
                .copy_from_slice(&linear.rates.row(velocity)[forces.clone()]);
        }
        self.invert(&mut linear.inertia)?;
        let factor = if layout.has_equations { 1.0 } else { -0.5 };
        self.scale_rates(linear, layout, factor * layout.step);
        let LinearModel {
            transition,
            noise,
            earlier_noise,
            inertia,
            ..
        } = linear;
        let states = transition.rows();
        if let Some(exponential) = &mut self.exponential {
            // Equations are solved so that a fast mode dies within a step, and so must its error.
            // Noise is held through the step, as an input is.
            exponential.apply(transition)?;
            set_noise(noise, &exponential.mean, inertia, &self.drifting, layout);
        } else {
            // The trapezoidal rule, which mechanisms use too, and which is stable however stiff
            // they are: with `W = (I − hA/2)⁻¹`, `F = 2W − I`, and noise enters through `W`.
            (0..states).for_each(|row| transition[(row, row)] += 1.0);
            self.invert(transition)?;
            transition.transpose();
            set_noise(noise, transition, inertia, &self.drifting, layout);
            for row in 0..states {
                let inverse = transition.row_mut(row);
                inverse.iter_mut().for_each(|entry| *entry *= 2.0);
                inverse[row] -= 1.0;
            }
        }
        if self.method == FilterMethod::Adaptive {
            self.isa.run(
                #[inline(always)]
                |math| earlier_noise.set_product(math, noise, transition, |_| states),
            );
        }
        Ok(())
    }

    /// For a model with equations, the transposed map from its rates to their mean over a step, as
    /// last completed.
    pub fn mean_response(&self) -> Option<&Matrix> {
        self.exponential.as_ref().map(|it| &it.mean)
    }

    /// Sets the transition to `factor` times as much of `A` as the method uses.
    fn scale_rates(&self, linear: &mut LinearModel, layout: &StateLayout, factor: f64) {
        for row in 0..linear.rates.rows() {
            let targets = linear.transition.row_mut(row);
            for (target, rate) in targets.iter_mut().zip(linear.rates.row(row)) {
                *target = factor * rate;
            }
            // Without these slopes, an error of the state would be blamed on a parameter.
            let omits_slopes = self.method == FilterMethod::Plain && layout.parameters.is_empty();
            if omits_slopes && layout.velocities.contains(&row) {
                let own = targets
                    .iter_mut()
                    .zip(&layout.states[..layout.model_states()]);
                own.filter(|(_, state)| state.equation.is_none())
                    .for_each(|(target, _)| *target = 0.0);
            }
        }
    }

    fn invert(&mut self, matrix: &mut Matrix) -> Result<(), Fault> {
        self.isa.run(
            #[inline(always)]
            |math| matrix.invert(math, &mut self.pivots, &mut self.pivot_row),
        )
    }
}

/// Each row of `response` is what a step leaves of noise on the rate of that state.
fn set_noise(
    noise: &mut Matrix,
    response: &Matrix,
    inertia: &Matrix,
    drifting: &[usize],
    layout: &StateLayout,
) {
    let (forces, root_step) = (&layout.forces, layout.step.sqrt());
    for (source, &state) in drifting.iter().enumerate() {
        let drift = layout.states[state].uncertainty.drift;
        let own = noise.row_mut(source).iter_mut().zip(response.row(state));
        for (column, (noise, &direct)) in own.enumerate() {
            // The drift of a force is stated as that of the acceleration it causes.
            let through = |force: usize| {
                response[(force, column)] * inertia[(force - forces.start, state - forces.start)]
            };
            let effect = match forces.contains(&state) {
                true => forces.clone().map(through).sum(),
                false => direct,
            };
            *noise = effect * drift * root_step;
        }
    }
}
