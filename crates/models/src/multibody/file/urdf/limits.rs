//! A URDF joint's `<limit>`: its range and its greatest effort.

use super::xml::{first, number};
use crate::multibody::forces::ForceLaw;
use hardloop_core::input::{Loader, Result, xml::Element as Tag};

/// A stop's deflection under its joint's full effort, in metres or radians.
const STOP_DEFLECTION: f64 = 1e-3;
/// The range of the natural frequency of a joint's subtree on its stop, in rad/s. It overrides that
/// deflection: a softer stop lets an impact through, and a stiffer one needs too many sub-steps.
const STOP_FREQUENCIES: [f64; 2] = [1000.0, 5000.0];
/// A very light link's stop still deflects by at most this, unless its frequency would pass
/// `MAX_STOP_FREQUENCY`, in rad/s. Only a placeholder effort causes that.
const MAX_STOP_DEFLECTION: f64 = 1e-2;
const MAX_STOP_FREQUENCY: f64 = 2e5;
const STOP_DAMPING_RATIO: f64 = 0.3;
/// In kg or kg·m², for a joint whose only mass is what an including file adds.
const ASSUMED_INERTIA: f64 = 0.1;

#[derive(Clone, Copy, Default)]
pub(super) struct Limits {
    pub range: Option<[f64; 2]>,
    pub effort: Option<f64>,
}

impl Limits {
    /// Exporters write zeros, or an empty effort, for what they do not know, so those are no limit.
    pub fn read(joint: Tag, loader: &mut Loader) -> Result<Self> {
        let Some(limit) = first(joint, "limit") else {
            return Ok(Self::default());
        };
        let effort = match limit.attribute("effort") {
            Some(text) if text.trim().is_empty() => None,
            _ => Some(bound(limit, "effort")?).filter(|&effort| effort > 0.0 && effort.is_finite()),
        };
        if !matches!(joint.require("type")?, "revolute" | "prismatic") {
            return Ok(Self {
                range: None,
                effort,
            });
        }
        let [lower, upper] = [bound(limit, "lower")?, bound(limit, "upper")?];
        if lower > upper {
            loader
                .warn(limit.error("`lower` is above `upper`, so this joint's travel has no limit"));
        }
        let is_real = lower < upper || (lower == upper && lower != 0.0 && lower.is_finite());
        Ok(Self {
            range: is_real.then_some([lower, upper]),
            effort,
        })
    }

    /// The stop at the ends of the range, for a joint that moves this inertia. `given` is a
    /// stiffness and a damping of the user's own.
    pub fn stop(&self, inertia: f64, given: Option<[f64; 2]>) -> Option<ForceLaw> {
        let inertia = if inertia > 0.0 {
            inertia
        } else {
            ASSUMED_INERTIA
        };
        let [softest, stiffest] = STOP_FREQUENCIES.map(|frequency| inertia * frequency * frequency);
        let effort = self.effort.unwrap_or(0.0);
        let stuck_force = (effort / MAX_STOP_DEFLECTION).min(inertia * MAX_STOP_FREQUENCY.powi(2));
        let stiffness = (effort / STOP_DEFLECTION)
            .max(softest)
            .min(stiffest)
            .max(stuck_force);
        let damping = 2.0 * STOP_DAMPING_RATIO * (stiffness * inertia).sqrt();
        let [stiffness, damping] = given.unwrap_or([stiffness, damping]);
        Some(ForceLaw::Stop {
            range: self.range?,
            stiffness,
            damping,
        })
    }
}

/// An attribute of `<limit>`, which may be infinite.
fn bound(limit: Tag, name: &str) -> Result<f64> {
    let written = limit.attribute(name).and_then(|text| text.parse().ok());
    let infinite = written.filter(|value: &f64| value.is_infinite());
    infinite.map_or_else(|| number(limit, name, Some(0.0)), Ok)
}

/// A joint with one coordinate.
pub(super) struct JointAxis<'a> {
    pub tag: Tag<'a>,
    /// Its name in this file, and its index in the model.
    pub name: String,
    pub joint: usize,
    pub limits: Limits,
}
