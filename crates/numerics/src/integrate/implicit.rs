//! The trapezoidal rule and backward Euler, for second-order systems.

/// One step of `v₁ = v₀ + h((1 − θ)a₀ + θa₁)`, `q₁ = q₀ + h((1 − θ)v₀ + θv₁)`.
///
/// The unknown is the change in acceleration. Solving for the change in position instead would
/// divide its round-off by h².
#[derive(Clone, Copy, Debug)]
pub struct Implicit {
    h: f64,
    /// θh.
    gain: f64,
}

impl Implicit {
    /// θ = ½, for a step of `h` seconds. It is of second order, and damps nothing.
    pub fn trapezoidal(h: f64) -> Self {
        Self { h, gain: h / 2.0 }
    }

    /// θ = 1. It is of first order, and damps whatever is fast for the step.
    pub fn backward_euler(h: f64) -> Self {
        Self { h, gain: h }
    }

    /// ∂v₁/∂a₁, which weighs damping in the tangent matrix.
    pub fn velocity_gain(self) -> f64 {
        self.gain
    }

    /// ∂q₁/∂a₁, which weighs stiffness in the tangent matrix.
    pub fn position_gain(self) -> f64 {
        self.gain * self.gain
    }

    /// Advances `velocity` as if the acceleration held, and sets `displacement` to the distance
    /// covered.
    pub fn predict(self, acceleration: &[f64], velocity: &mut [f64], displacement: &mut [f64]) {
        for ((v, a), displacement) in velocity.iter_mut().zip(acceleration).zip(displacement) {
            *displacement = self.h * (*v + self.gain * a);
            *v += self.h * a;
        }
    }

    /// Applies a change in the final acceleration, and returns its largest magnitude. The
    /// positions must move by [`Self::position_gain`] times `change`.
    pub fn correct(self, change: &[f64], acceleration: &mut [f64], velocity: &mut [f64]) -> f64 {
        let mut largest = 0.0;
        for ((v, a), change) in velocity.iter_mut().zip(acceleration).zip(change) {
            *a += change;
            *v += self.velocity_gain() * change;
            if change.abs() > largest {
                largest = change.abs();
            }
        }
        largest
    }
}
