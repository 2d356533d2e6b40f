//! Elements that act along one length or angle: springs, dampers, stops, friction and actuators.

use super::{Contact, Coulomb, Force, Hold, Instant, Load, Outline, Quantity};
use crate::multibody::measure::{Gauge, Measure};
use hardloop_core::signal::StateVisitor;
use hardloop_numerics::table::Curve;

/// How the force along a length or an angle x depends on it. A positive force increases x.
#[derive(Clone, Debug)]
pub enum Law {
    /// `preload - stiffness·(x - rest) - curve(x - rest) - damping·ẋ`.
    Spring {
        /// Where it is relaxed.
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

/// A force, and how fast it falls with x and with ẋ.
#[derive(Clone, Copy, Debug, Default)]
pub struct Response {
    pub force: f64,
    /// `-∂force/∂x`.
    pub stiffness: f64,
    /// `-∂force/∂ẋ`.
    pub damping: f64,
}

impl Law {
    /// `before` is as in [`Instant::before`].
    fn respond(&self, [x, rate]: [f64; 2], before: Option<[f64; 2]>, signals: &[f64]) -> Response {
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
                Response {
                    force,
                    stiffness: stiffness + slope,
                    damping,
                }
            }
            Self::Damper { damping, curve } => {
                let (tension, slope) = curve.as_ref().map_or((rate, 1.0), |curve| curve.at(rate));
                let factor = damping.get(signals);
                Response {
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
                    let pressed = |[x, rate]: [f64; 2]| [sign * (x - end), sign * rate];
                    Response::contact(pressed([x, rate]), before.map(pressed), stiffness, damping)
                };
                let (lower, upper) = (side(low, -1.0), side(high, 1.0));
                Response {
                    force: lower.force - upper.force,
                    stiffness: lower.stiffness + upper.stiffness,
                    damping: lower.damping + upper.damping,
                }
            }
            Self::Coulomb(coulomb) => Response {
                force: coulomb.force(signals),
                ..Response::default()
            },
            Self::Friction { limit, speed } => {
                let (limit, ratio) = (limit.get(signals).abs(), rate / speed);
                let share = ratio.tanh();
                // Newton's method cycles on tanh with the tangent, and converges with the secant.
                let secant = if ratio.abs() > 1e-8 {
                    share / ratio
                } else {
                    1.0
                };
                Response {
                    force: -limit * share,
                    stiffness: 0.0,
                    damping: limit * secant / speed,
                }
            }
            Self::Actuator(force) => Response {
                force: force.get(signals),
                ..Response::default()
            },
        }
    }

    fn energy(&self, x: f64, signals: &[f64]) -> f64 {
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

/// A law acting along a distance or a joint's coordinate.
#[derive(Clone, Debug)]
pub struct Inline {
    /// The length or the angle.
    pub gauge: Gauge,
    /// The force along it.
    pub law: Law,
}

impl Force for Inline {
    fn apply(&self, at: &Instant, load: &mut Load) {
        let reading = self.gauge.read(at.bodies);
        let response = self.law.respond(
            [reading.value, reading.rate(at.bodies)],
            at.before,
            at.signals,
        );
        load.push(&reading.gradient, response.force);
        load.stiffen(&reading.gradient, response.stiffness, response.damping);
    }

    fn outline(&self) -> Option<Outline<'_>> {
        let kind = match self.law {
            Law::Spring { .. } => "spring",
            Law::Damper { .. } => "damper",
            Law::Actuator(_) => "actuator",
            Law::Stop { .. } | Law::Coulomb(_) | Law::Friction { .. } => return None,
        };
        match self.gauge.measure {
            Measure::Distance(points) => Some(Outline::Line(kind, points)),
            _ => None,
        }
    }

    fn holds(&self) -> [Hold; 2] {
        Hold::along(self.gauge.measure)
    }

    fn contact(&self, at: &Instant) -> Option<Contact> {
        let reading = self.gauge.read(at.bodies);
        let moving = Contact {
            position: reading.value,
            rate: reading.rate(at.bodies),
            gradient: reading.gradient,
            is_angle: self.gauge.measure.is_angle(),
            ..Contact::default()
        };
        match &self.law {
            &Law::Stop {
                range,
                stiffness,
                damping,
            } => Some(moving.outside(range, stiffness, damping)),
            Law::Spring {
                rest,
                stiffness,
                curve,
                ..
            } => {
                let still = self.law.respond([reading.value, 0.0], None, at.signals);
                let position = reading.value - rest.get(at.signals);
                Some(Contact {
                    position,
                    segment: curve
                        .as_ref()
                        .map_or(Contact::WHOLE_LINE, |curve| curve.segment(position)),
                    stiffness: still.stiffness.max(0.0),
                    damping: still.damping,
                    deflection: (still.force / still.stiffness).abs(),
                    max_stiffness: (stiffness.get(at.signals)
                        + curve.as_ref().map_or(0.0, Curve::max_slope))
                    .max(0.0),
                    ..moving
                })
            }
            Law::Damper { damping, curve } => Some(Contact {
                segment: Contact::WHOLE_LINE,
                damping: self
                    .law
                    .respond([reading.value, moving.rate], None, at.signals)
                    .damping,
                max_damping: damping.get(at.signals) * curve.as_ref().map_or(1.0, Curve::max_slope),
                ..moving
            }),
            _ => None,
        }
    }

    fn is_linear(&self) -> bool {
        matches!(
            self.law,
            Law::Spring {
                stiffness: Quantity::Constant(_),
                curve: None,
                ..
            } | Law::Damper {
                damping: Quantity::Constant(_),
                ..
            }
        )
    }

    fn smooth_friction(&mut self) {
        if let Law::Coulomb(coulomb) = self.law {
            self.law = coulomb.smoothed();
        }
    }

    fn coulomb(&mut self) -> Option<(Measure, &mut Coulomb)> {
        match &mut self.law {
            Law::Coulomb(coulomb) => Some((self.gauge.measure, coulomb)),
            _ => None,
        }
    }

    fn energy(&self, at: &Instant) -> f64 {
        self.law
            .energy(self.gauge.read(at.bodies).value, at.signals)
    }

    fn outputs(&self) -> &'static [(&'static str, &'static str)] {
        match self.gauge.measure {
            Measure::Distance(_) => &[("length", "m"), ("rate", "m/s"), ("force", "N")],
            Measure::Along(..) => &[("position", "m"), ("rate", "m/s"), ("force", "N")],
            _ => &[("angle", "rad"), ("rate", "rad/s"), ("torque", "N*m")],
        }
    }

    fn output(&self, index: usize, at: &Instant) -> f64 {
        let reading = self.gauge.read(at.bodies);
        match index {
            0 => reading.value,
            1 => reading.rate(at.bodies),
            _ => {
                self.law
                    .respond([reading.value, reading.rate(at.bodies)], None, at.signals)
                    .force
            }
        }
    }

    fn has_state(&self) -> bool {
        self.gauge.measure.is_angle() || matches!(self.law, Law::Coulomb(_))
    }

    fn advance(&mut self, at: &Instant) {
        self.gauge.last = self.gauge.read(at.bodies).value;
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.number(&mut self.gauge.last);
        if let Law::Coulomb(coulomb) = &mut self.law {
            coulomb.visit_state(state);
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
            Law::Spring {
                rest,
                stiffness: Constant(9.0),
                curve: curve.clone(),
                preload,
                damping,
            },
            Law::Damper { damping, curve },
            Law::Stop {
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
                if !matches!(law, Law::Damper { .. }) {
                    assert!((force(x, 0.0) - slope(&|d| law.energy(x + d, &[]))).abs() < 1e-6);
                }
            }
        }
    }
}
