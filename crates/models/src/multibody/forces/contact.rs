//! Forces whose stiffness jumps: stops and tyres. A spring or a damper counts as a contact that
//! never opens.

use crate::multibody::rigid::Wrench;

/// A contact at one instant. Its force is made of straight segments along one length or angle.
#[derive(Clone, Copy, Debug, Default)]
pub struct Contact {
    pub position: f64,
    pub rate: f64,
    pub gradient: [Wrench; 2],
    pub is_angle: bool,
    /// The ends of the segment that the position lies in.
    pub segment: [f64; 2],
    /// The stiffness and the damping of that segment.
    pub stiffness: f64,
    pub damping: f64,
    /// The elastic force over that stiffness.
    pub deflection: f64,
    /// The stiffness of the stiffest segment.
    pub max_stiffness: f64,
    /// For a damper, which has no stiffness, its damping at the steepest. Otherwise zero.
    pub max_damping: f64,
}

impl Contact {
    /// The one segment of a spring that has no curve.
    pub const UNBOUNDED: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

    /// This contact, with no force between `low` and `high`, and this stiffness and damping beyond.
    pub(super) fn outside(self, [low, high]: [f64; 2], stiffness: f64, damping: f64) -> Self {
        let deflection = (low - self.position).max(self.position - high);
        let (segment, fraction) = match deflection > 0.0 {
            false => ([low, high], 0.0),
            true if self.position < low => ([f64::NEG_INFINITY, low], 1.0),
            true => ([high, f64::INFINITY], 1.0),
        };
        Self {
            segment,
            stiffness: fraction * stiffness,
            damping: fraction * damping,
            deflection: deflection.max(0.0),
            max_stiffness: stiffness,
            ..self
        }
    }
}

/// A force, and its tangent stiffness and damping.
#[derive(Clone, Copy, Debug, Default)]
pub struct ForceResponse {
    pub force: f64,
    /// `-∂force/∂x`.
    pub stiffness: f64,
    /// `-∂force/∂ẋ`.
    pub damping: f64,
}

impl ForceResponse {
    /// A unilateral spring and damper. `now` is the penetration depth and its rate.
    ///
    /// `before` is the same at the start of a trapezoidal step. If the contact opens or closes in
    /// that step, the force is adjusted so that the step does no more work than the spring stores.
    #[inline(always)]
    pub fn contact(now: [f64; 2], before: Option<[f64; 2]>, stiffness: f64, damping: f64) -> Self {
        match before {
            Some(before) if (before[0] > 0.0) != (now[0] > 0.0) => {
                Self::crossing(now, before, stiffness, damping)
            }
            _ => Self::closed(now, stiffness, damping),
        }
    }

    /// The damper's force is limited to the spring's, so that the sum neither pulls nor jumps at
    /// first contact.
    #[inline(always)]
    fn closed([depth, rate]: [f64; 2], stiffness: f64, damping: f64) -> Self {
        let (elastic, viscous) = (stiffness * depth, damping * rate);
        if depth <= 0.0 || viscous <= -elastic {
            Self::default()
        } else if viscous >= elastic {
            Self {
                force: 2.0 * elastic,
                stiffness: 2.0 * stiffness,
                damping: 0.0,
            }
        } else {
            Self {
                force: elastic + viscous,
                stiffness,
                damping,
            }
        }
    }

    /// The trapezoidal rule applies the mean of the forces at the two ends of a step over its whole
    /// travel, but the contact is closed for only a fraction of that.
    #[cold]
    fn crossing(now: [f64; 2], before: [f64; 2], stiffness: f64, damping: f64) -> Self {
        let travel = (now[0] - before[0]).abs();
        let fraction = now[0].max(before[0]) / travel;
        if now[0] > 0.0 {
            // Twice the mean force while closing, with the damper's force limited to the spring's.
            let elastic = stiffness * now[0];
            let viscous = (damping * now[1] / elastic).clamp(0.0, 1.0);
            let force = elastic * (1.0 + viscous * (2.0 - viscous));
            return Self {
                force: fraction * force,
                stiffness: fraction * stiffness * (1.0 + viscous * viscous)
                    + (1.0 - fraction) * force / travel,
                damping: if now[1] > 0.0 {
                    2.0 * fraction * damping * (1.0 - viscous)
                } else {
                    0.0
                },
            };
        }
        let (start, elastic) = (
            Self::closed(before, stiffness, damping).force,
            stiffness * before[0],
        );
        let returned = fraction * start.min(elastic).powi(2) / elastic;
        Self {
            force: returned - start,
            stiffness: returned / travel,
            damping: 0.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_across_the_surface_does_no_more_work_than_the_spring_stores() {
        let stored = |depth: f64| 50.0 * depth.max(0.0).powi(2) / 2.0;
        for damping in [0.0, 4.0] {
            for [from, to] in [[-0.3, 0.1], [0.2, -0.5], [0.0, 0.4], [0.4, 0.0]] {
                for [rate, next_rate] in [[1.0, 2.0], [1.0, -2.0], [-3.0, 0.5], [-0.1, -0.2]] {
                    let (before, now) = ([from, rate], [to, next_rate]);
                    let start = ForceResponse::contact(before, None, 50.0, damping).force;
                    let end = ForceResponse::contact(now, Some(before), 50.0, damping).force;
                    let gain = (start + end) / 2.0 * (from - to) + stored(to) - stored(from);
                    assert!(gain < 1e-12 && (damping > 0.0 || gain > -1e-12), "{gain}");
                }
            }
        }
    }
}
