//! Force laws along one length or angle.

use super::{Contact, Coulomb, ForceResponse, Quantity};
use hardloop_numerics::table::Curve;

/// How the force along a length or an angle x depends on it. A positive force increases x.
#[derive(Clone, Debug)]
pub enum ForceLaw {
    /// `preload - stiffness·(x - rest) - curve(x - rest) - damping·ẋ`.
    Spring {
        /// The free length or angle.
        rest: Quantity,
        /// The linear stiffness.
        stiffness: Quantity,
        /// The tension against the extension.
        curve: Option<Curve>,
        /// The force at `rest`.
        preload: Quantity,
        /// The linear damping.
        damping: Quantity,
    },
    /// `-damping·ẋ`, or with a curve, `-damping·curve(ẋ)`.
    Damper {
        /// The linear damping, or the factor on the curve.
        damping: Quantity,
        /// The tension against the rate.
        curve: Option<Curve>,
    },
    /// A contact at each end of a range.
    Stop {
        /// The range in which there is no force. Either end may be infinite.
        range: [f64; 2],
        /// The stiffness beyond it.
        stiffness: f64,
        /// The damping beyond it.
        damping: f64,
    },
    /// Friction that holds a load below its limit.
    Coulomb(Coulomb),
    /// `-limit·tanh(ẋ / speed)`.
    Friction {
        /// The force when sliding.
        limit: Quantity,
        /// The rate at which 76% of it is reached.
        speed: f64,
    },
    /// A force that is given.
    Actuator(Quantity),
}

impl ForceLaw {
    /// `before` is as in [`ForceContext::before`].
    pub(super) fn respond(
        &self,
        [x, rate]: [f64; 2],
        before: Option<[f64; 2]>,
        signals: &[f64],
    ) -> ForceResponse {
        match self {
            Self::Spring {
                rest,
                stiffness,
                curve,
                preload,
                damping,
            } => {
                let (stretch, damping) = (x - rest.get(signals), damping.get(signals));
                let (tension, slope) = curve.as_ref().map_or((0.0, 0.0), |curve| match before {
                    Some([from, _]) => curve.conserving_at(from, stretch),
                    None => curve.at(stretch),
                });
                let stiffness = stiffness.get(signals);
                let force = preload.get(signals) - stiffness * stretch - tension - damping * rate;
                ForceResponse {
                    force,
                    stiffness: stiffness + slope,
                    damping,
                }
            }
            Self::Damper { damping, curve } => {
                let (tension, slope) = curve.as_ref().map_or((rate, 1.0), |curve| curve.at(rate));
                let factor = damping.get(signals);
                ForceResponse {
                    force: -factor * tension,
                    stiffness: 0.0,
                    damping: factor * slope,
                }
            }
            &Self::Stop {
                range: [low, high],
                stiffness,
                damping,
            } => {
                let side = |end: f64, sign: f64| {
                    let penetration = |[x, rate]: [f64; 2]| [sign * (x - end), sign * rate];
                    ForceResponse::contact(
                        penetration([x, rate]),
                        before.map(penetration),
                        stiffness,
                        damping,
                    )
                };
                let (lower, upper) = (side(low, -1.0), side(high, 1.0));
                ForceResponse {
                    force: lower.force - upper.force,
                    stiffness: lower.stiffness + upper.stiffness,
                    damping: lower.damping + upper.damping,
                }
            }
            Self::Coulomb(coulomb) => ForceResponse {
                force: coulomb.force(signals),
                ..ForceResponse::default()
            },
            Self::Friction { limit, speed } => {
                let (limit, ratio) = (limit.get(signals).abs(), rate / speed);
                let fraction = ratio.tanh();
                // Newton's method cycles on tanh with the tangent, and converges with the secant.
                let secant = if ratio.abs() > 1e-8 {
                    fraction / ratio
                } else {
                    1.0
                };
                ForceResponse {
                    force: -limit * fraction,
                    stiffness: 0.0,
                    damping: limit * secant / speed,
                }
            }
            Self::Actuator(force) => ForceResponse {
                force: force.get(signals),
                ..ForceResponse::default()
            },
        }
    }

    /// A spring's damping, if it is a constant.
    pub(super) fn constant_damping(&mut self) -> Option<&mut f64> {
        match self {
            Self::Spring {
                damping: Quantity::Constant(damping),
                ..
            } => Some(damping),
            _ => None,
        }
    }

    /// The contact of this law, if it has one, at the position and the rate of `moving`.
    #[inline(always)]
    pub(super) fn contact(&self, moving: Contact, signals: &[f64]) -> Option<Contact> {
        match self {
            &Self::Stop {
                range,
                stiffness,
                damping,
            } => Some(moving.outside(range, stiffness, damping)),
            Self::Spring {
                rest,
                stiffness,
                curve,
                ..
            } => {
                let still = self.respond([moving.position, 0.0], None, signals);
                let position = moving.position - rest.get(signals);
                Some(Contact {
                    position,
                    segment: curve
                        .as_ref()
                        .map_or(Contact::UNBOUNDED, |curve| curve.segment(position)),
                    stiffness: still.stiffness.max(0.0),
                    damping: still.damping,
                    deflection: (still.force / still.stiffness).abs(),
                    max_stiffness: (stiffness.get(signals)
                        + curve.as_ref().map_or(0.0, Curve::max_slope))
                    .max(0.0),
                    ..moving
                })
            }
            Self::Damper { damping, curve } => Some(Contact {
                segment: Contact::UNBOUNDED,
                damping: self
                    .respond([moving.position, moving.rate], None, signals)
                    .damping,
                max_damping: damping.get(signals) * curve.as_ref().map_or(1.0, Curve::max_slope),
                ..moving
            }),
            _ => None,
        }
    }

    pub(super) fn quantities(&self) -> Vec<Quantity> {
        match *self {
            Self::Spring {
                rest,
                stiffness,
                preload,
                damping,
                ..
            } => vec![rest, stiffness, preload, damping],
            Self::Damper { damping: only, .. }
            | Self::Coulomb(Coulomb { limit: only, .. })
            | Self::Friction { limit: only, .. }
            | Self::Actuator(only) => vec![only],
            Self::Stop { .. } => Vec::new(),
        }
    }

    pub(super) fn energy(&self, x: f64, signals: &[f64]) -> f64 {
        match self {
            Self::Spring {
                rest,
                stiffness,
                curve,
                preload,
                ..
            } => {
                let stretch = x - rest.get(signals);
                let tabulated = curve.as_ref().map_or(0.0, |curve| curve.integral(stretch));
                (stiffness.get(signals) * stretch / 2.0 - preload.get(signals)) * stretch
                    + tabulated
            }
            &Self::Stop {
                range: [low, high],
                stiffness,
                ..
            } => stiffness * (low - x).max(x - high).max(0.0).powi(2) / 2.0,
            _ => 0.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Quantity::Constant, *};

    #[test]
    fn slopes_and_energies_match_finite_differences() {
        let curve = Curve::new(vec![[-1.0, -3.0], [0.1, 0.5], [0.4, 4.0]]);
        let (rest, preload, damping) = (Constant(0.2), Constant(1.5), Constant(0.7));
        for law in [
            ForceLaw::Spring {
                rest,
                stiffness: Constant(9.0),
                curve: curve.clone(),
                preload,
                damping,
            },
            ForceLaw::Damper { damping, curve },
            ForceLaw::Stop {
                range: [-0.3, 0.25],
                stiffness: 50.0,
                damping: 4.0,
            },
        ] {
            for (x, rate) in [
                (-1.7, 0.3),
                (-0.31, -2.0),
                (0.0, 0.9),
                (0.27, -3.0),
                (0.9, -0.4),
            ] {
                let slope = |f: &dyn Fn(f64) -> f64| (f(-1e-6) - f(1e-6)) / 2e-6;
                let force = |x, rate| law.respond([x, rate], None, &[]).force;
                let response = law.respond([x, rate], None, &[]);
                assert!((response.stiffness - slope(&|d| force(x + d, rate))).abs() < 1e-6);
                assert!((response.damping - slope(&|d| force(x, rate + d))).abs() < 1e-6);
                if !matches!(law, ForceLaw::Damper { .. }) {
                    assert!((force(x, 0.0) - slope(&|d| law.energy(x + d, &[]))).abs() < 1e-6);
                }
            }
        }
    }
}
