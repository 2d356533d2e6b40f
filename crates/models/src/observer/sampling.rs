//! The filters that step the model from several states: the discrete EKF and the unscented one.

use super::{
    covariance::Covariance,
    layout::StateLayout,
    matrix::Matrix,
    trial_model::{Evaluation, TrialModel},
};
use hardloop_core::signal::{Fault, StateVisitor};

/// Sigma points lie at most this many standard deviations out, which matches a Gaussian's
/// fourth moment.
const MAX_SPREAD: f64 = 1.732_050_807_568_877_2;
/// The unscented transform's β for a Gaussian.
const BETA: f64 = 2.0;
/// A row of the covariance's root that has this small a share of its state's error tells nothing.
const DEGENERATE: f64 = 1e-7;

pub struct StepSampler {
    /// The transposed Jacobian of the step, or half the difference between opposite sigma points.
    pub transition: Matrix,
    /// What the curvature of a step adds to the covariance, as rows of noise.
    pub noise: Matrix,
    /// How far the mean of the sigma points lies from the model's own step.
    pub shift: Vec<f64>,
    /// What the curvature of each reading adds to its mean, and to its variance.
    pub curvature: Vec<[f64; 2]>,
    spread: f64,
    /// The change of each reading along each row of the covariance's root.
    slopes: Matrix,
    points: [Evaluation; 3],
}

impl StepSampler {
    pub fn new(layout: &StateLayout) -> Self {
        let states = layout.states.len();
        Self {
            transition: Matrix::zeros(states, states),
            noise: Matrix::zeros(Self::noise_rows(layout), states),
            shift: vec![0.0; states],
            curvature: vec![[0.0; 2]; layout.readings.len()],
            spread: (states as f64).sqrt().min(MAX_SPREAD),
            slopes: Matrix::zeros(layout.readings.len(), states),
            points: std::array::from_fn(|_| Evaluation::new(layout)),
        }
    }

    /// How many rows [`Self::noise`] has.
    pub fn noise_rows(layout: &StateLayout) -> usize {
        layout.states.len() + 1
    }

    /// Differences one step from the operating point.
    pub fn difference_step(
        &mut self,
        trial: &mut TrialModel,
        layout: &StateLayout,
    ) -> Result<(), Fault> {
        let mut others =
            (0..layout.states.len()).filter(|state| !layout.parameters.contains(state));
        self.difference_columns(trial, layout, &mut others)?;
        if layout.parameters.is_empty() {
            return Ok(());
        }
        let parameters = &mut layout.parameters.iter().copied();
        trial.at_instrument(|trial| self.difference_columns(trial, layout, parameters))
    }

    fn difference_columns(
        &mut self,
        trial: &mut TrialModel,
        layout: &StateLayout,
        columns: &mut dyn Iterator<Item = usize>,
    ) -> Result<(), Fault> {
        let [centre, perturbed, _] = &mut self.points;
        trial
            .perturb(0, 0.0)?
            .stepped()?
            .read_within_limits(centre)?;
        for column in columns {
            let perturbation = trial.perturbation_for(column, centre.values[column], layout);
            trial
                .perturb(column, perturbation)?
                .stepped()?
                .read_within_limits(perturbed)?;
            for (row, (perturbed, centre)) in
                perturbed.values.iter().zip(&centre.values).enumerate()
            {
                self.transition[(column, row)] = (perturbed - centre) / perturbation;
            }
        }
        Ok(())
    }

    /// The scaled unscented transform of one step. About the centre point, its covariance is a sum
    /// of squares: the rows of `transition`, and those of `noise`.
    pub fn step_sigma_points(
        &mut self,
        trial: &mut TrialModel,
        covariance: &Covariance,
    ) -> Result<(), Fault> {
        let (root, states, spread) = (covariance.root(), self.shift.len(), self.spread);
        let weight = self.shift_weight();
        let [centre, above, below] = &mut self.points;
        trial.perturb(0, 0.0)?.stepped()?.read(centre);
        self.shift.fill(0.0);
        for error in 0..states {
            for (point, offset) in [(&mut *above, spread), (&mut *below, -spread)] {
                trial
                    .moved(|state| offset * root[(error, state)])?
                    .stepped()?
                    .read_within_limits(point)?;
            }
            for row in 0..states {
                let [slope, second_difference] = differences(
                    [&*centre, above, below].map(|point| point.values[row]),
                    spread,
                );
                self.transition[(error, row)] = slope;
                self.noise[(error, row)] = second_difference;
                self.shift[row] += second_difference / spread;
            }
        }
        for (row, shift) in self.shift.iter().enumerate() {
            self.noise[(states, row)] = shift * weight.sqrt();
        }
        Ok(())
    }

    /// Replaces the gradients in `readings` by the regression through the sigma points, which
    /// with [`Self::curvature`] makes the usual update that of the unscented filter.
    pub fn regress_readings(
        &mut self,
        trial: &mut TrialModel,
        covariance: &Covariance,
        readings: &mut Matrix,
    ) -> Result<(), Fault> {
        let (root, states, spread) = (covariance.root(), self.shift.len(), self.spread);
        let weight = self.shift_weight();
        let [centre, above, below] = &mut self.points;
        trial.perturb(0, 0.0)?.read(centre);
        self.curvature.fill([0.0; 2]);
        for error in 0..states {
            for (point, offset) in [(&mut *above, spread), (&mut *below, -spread)] {
                trial
                    .moved(|state| offset * root[(error, state)])?
                    .read_within_limits(point)?;
            }
            for (row, [mean, variance]) in self.curvature.iter_mut().enumerate() {
                let [slope, second_difference] = differences(
                    [&*centre, above, below].map(|point| point.readings[row]),
                    spread,
                );
                self.slopes[(row, error)] = slope;
                *mean += second_difference / spread;
                *variance += second_difference * second_difference;
            }
        }
        for [mean, variance] in &mut self.curvature {
            *variance += weight * *mean * *mean;
        }
        // The root is triangular, so `S h = slopes` is solved from the first state on.
        for state in 0..states {
            let pivot = root[(state, state)];
            if pivot.abs() > DEGENERATE * covariance.sigma(state) {
                for row in 0..self.curvature.len() {
                    let gradient = readings.row_mut(row);
                    let earlier: f64 = (0..state).map(|k| gradient[k] * root[(state, k)]).sum();
                    gradient[state] = (self.slopes[(row, state)] - earlier) / pivot;
                }
            }
        }
        Ok(())
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.numbers(self.curvature.as_flattened_mut());
    }

    /// `β − α²`.
    fn shift_weight(&self) -> f64 {
        BETA - self.spread * self.spread / self.shift.len() as f64
    }
}

/// The odd and the even part of a value at two opposite sigma points.
fn differences([centre, above, below]: [f64; 3], spread: f64) -> [f64; 2] {
    [above - below, (above - centre) + (below - centre)].map(|part| part / (2.0 * spread))
}
