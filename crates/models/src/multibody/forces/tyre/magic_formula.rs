//! Pacejka's Magic Formula, in a form that never divides by the speed.

/// The force over the load at a slip x: `D sin(C atan(Bx - E (Bx - atan(Bx))))`.
#[derive(Clone, Copy, Debug)]
pub struct MagicFormula {
    /// B, which is above 0.
    pub stiffness: f64,
    /// C, above 0 and under 2.
    pub shape: f64,
    /// D, which is above 0.
    pub peak: f64,
    /// E, which is at most 1.
    pub curvature: f64,
}

impl MagicFormula {
    /// The slope at zero slip.
    pub fn slope(&self) -> f64 {
        self.stiffness * self.shape * self.peak
    }

    /// `sliding` over the fraction of the peak force at a slip of `sliding / speed`. Slip is
    /// normalised so that the initial slope would reach the peak at 1. It tends to `speed` in small
    /// slip.
    fn secant_speed(&self, sliding: f64, speed: f64) -> f64 {
        if sliding <= 1e-9 * speed {
            return speed;
        }
        let (slip, bend) = (sliding / self.shape, self.curvature);
        let bent = (1.0 - bend) * slip + bend * speed * slip.atan2(speed);
        sliding / (self.shape * bent.atan2(speed)).sin()
    }
}

/// The steady state of combined slip.
///
/// Each slip is normalised by its stiffness over the friction, and each curve is read at the length
/// of that vector. So pure slip follows its own curve, no force leaves the friction ellipse, and a
/// slippery road lowers the peak but not the slip stiffness.
pub(super) struct CombinedSlip {
    /// The force over the load is the curve's slope, times the sliding velocity, over this.
    pub secant_speeds: [f64; 2],
    /// The fraction of the contact patch that still grips, roughly.
    pub adhesion: f64,
}

impl CombinedSlip {
    pub fn of(curves: &[MagicFormula; 2], sliding: [f64; 2], speed: f64, friction: f64) -> Self {
        let [x, y] = [0, 1].map(|k| curves[k].stiffness * curves[k].shape * sliding[k] / friction);
        let square = x * x + y * y;
        Self {
            secant_speeds: curves.map(|curve| curve.secant_speed(square.sqrt(), speed)),
            adhesion: speed * speed / (speed * speed + square).max(f64::MIN_POSITIVE),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn curve() -> impl Strategy<Value = MagicFormula> {
        let build = |(stiffness, shape, peak, curvature)| MagicFormula {
            stiffness,
            shape,
            peak,
            curvature,
        };
        (3.0..20.0, 1.0..1.9, 0.5..1.5, -3.0..0.99).prop_map(build)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_force_opposes_sliding_and_stays_within_the_friction_ellipse(
            curves in prop::array::uniform2(curve()),
            sliding in prop::array::uniform2(-3.0..3.0),
            speed in prop_oneof![Just(0.0), 0.0..60.0],
            friction in 0.05..1.2,
        ) {
            let speeds = CombinedSlip::of(&curves, sliding, speed, friction).secant_speeds;
            let [x, y] = [0, 1].map(|k| curves[k].slope() * sliding[k] / speeds[k] / curves[k].peak);
            prop_assert!(x * sliding[0] > 0.0 && y * sliding[1] > 0.0);
            prop_assert!(x.hypot(y) <= friction * (1.0 + 1e-12));
        }
    }
}
