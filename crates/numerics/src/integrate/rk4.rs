//! The classical fourth-order Runge-Kutta rule.

/// Scratch space for integrating `ẏ = f(t, y)`.
#[derive(Clone, Debug)]
pub struct Rk4 {
    trial: Vec<f64>,
    rate: Vec<f64>,
    sum: Vec<f64>,
}

impl Rk4 {
    /// An integrator for states of `dimension` numbers.
    pub fn new(dimension: usize) -> Self {
        let zeros = || vec![0.0; dimension];
        Self {
            trial: zeros(),
            rate: zeros(),
            sum: zeros(),
        }
    }

    /// Advances `state` by `h`. `rate(elapsed, y, ẏ)` is given the time since the step began.
    /// If it fails, `state` is left as it was.
    pub fn step<E>(
        &mut self,
        state: &mut [f64],
        h: f64,
        mut rate: impl FnMut(f64, &[f64], &mut [f64]) -> Result<(), E>,
    ) -> Result<(), E> {
        self.rate.fill(0.0);
        self.sum.fill(0.0);
        for (elapsed, weight) in [(0.0, 1.0), (h / 2.0, 2.0), (h / 2.0, 2.0), (h, 1.0)] {
            for ((trial, start), rate) in self.trial.iter_mut().zip(&*state).zip(&self.rate) {
                *trial = start + elapsed * rate;
            }
            rate(elapsed, &self.trial, &mut self.rate)?;
            for (sum, rate) in self.sum.iter_mut().zip(&self.rate) {
                *sum += weight * rate;
            }
        }
        for (value, sum) in state.iter_mut().zip(&self.sum) {
            *value += h / 6.0 * sum;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The error at t = 1 of ẏ = y cos t, whose solution is exp(sin t).
    fn error(steps: u32) -> f64 {
        let (mut rk4, mut y, h) = (Rk4::new(1), [1.0], 1.0 / f64::from(steps));
        for step in 0..steps {
            let rate = |elapsed: f64, y: &[f64], rate: &mut [f64]| {
                rate[0] = y[0] * (f64::from(step) * h + elapsed).cos();
                Ok::<(), ()>(())
            };
            rk4.step(&mut y, h, rate).unwrap();
        }
        (y[0] - 1f64.sin().exp()).abs()
    }

    #[test]
    fn converges_at_fourth_order() {
        assert!(((error(20) / error(40)).log2() - 4.0).abs() < 0.1);
    }
}
