//! Tyres.

mod magic;
mod rolling;

use std::sync::Arc;

use super::{Contact, Force, Hold, Instant, Load, Outline, Quantity, inline::Response};
use crate::multibody::{rigid::Wrench, road::Surface};
use hardloop_numerics::geometry::Vec3;

pub use self::magic::MagicFormula;
pub use self::rolling::{Grip, RollingTyre};

/// A vertical spring and damper between the road and a hub on the second body. It can lift off.
#[derive(Clone, Debug)]
pub struct VerticalTyre {
    /// The wheel's centre.
    pub hub: Vec3,
    /// The vertical.
    pub up: Vec3,
    /// The unloaded radius.
    pub radius: f64,
    /// The vertical stiffness.
    pub stiffness: f64,
    /// The vertical damping.
    pub damping: f64,
    /// The model's road.
    pub surface: Arc<Surface>,
    /// How far that road has been pulled back along x, under a model that stays in place.
    pub distance: Quantity,
    /// A height that adds to the road's.
    pub road: Quantity,
    /// The rate of that height.
    pub road_rate: Quantity,
}

impl VerticalTyre {
    /// The x and y on the road below `point`.
    fn below(&self, point: Vec3, signals: &[f64]) -> (f64, f64) {
        let level = point.across(self.up);
        (level.0[0] + self.distance.get(signals), level.0[1])
    }

    /// The effective road's height below `point`, and its gradient.
    fn ground(&self, point: Vec3, signals: &[f64]) -> (f64, Vec3) {
        let (x, y) = self.below(point, signals);
        let (height, slope) = self.surface.height(x, y);
        (
            height + self.road.get(signals),
            Vec3::padded(slope).across(self.up),
        )
    }

    /// The deflection and its rate, and the direction in which it pushes.
    #[inline(always)]
    fn press(&self, at: &Instant) -> ([f64; 2], Wrench) {
        let (wheel, arm) = (at.bodies[1], at.bodies[1].arm(self.hub));
        let (height, slope) = self.ground(wheel.centre + arm, at.signals);
        let deflection = height + self.radius - (wheel.centre + arm).dot(self.up);
        let rate = self.road_rate.get(at.signals) + wheel.velocity_at(arm).dot(slope - self.up);
        ([deflection, rate], Wrench::at(arm, self.up))
    }

    #[inline(always)]
    fn respond(&self, pressed: [f64; 2], at: &Instant) -> Response {
        Response::contact(pressed, at.before, self.stiffness, self.damping)
    }

    fn contact_at(&self, [position, rate]: [f64; 2], support: Wrench) -> Contact {
        let moving = Contact {
            position,
            rate,
            gradient: [Wrench::default(), support],
            ..Contact::default()
        };
        moving.outside([f64::NEG_INFINITY, 0.0], self.stiffness, self.damping)
    }
}

impl Force for VerticalTyre {
    fn apply(&self, at: &Instant, load: &mut Load) {
        let (pressed, support) = self.press(at);
        let (response, gradient) = (self.respond(pressed, at), [Wrench::default(), support]);
        load.push(&gradient, response.force);
        load.stiffen(&gradient, response.stiffness, response.damping);
    }

    fn outline(&self) -> Option<Outline<'_>> {
        Some(Outline::Tyre(self, None))
    }

    fn holds(&self) -> [Hold; 2] {
        [Hold::Whole, Hold::Point(self.hub)]
    }

    fn contact(&self, at: &Instant) -> Option<Contact> {
        let (pressed, support) = self.press(at);
        Some(self.contact_at(pressed, support))
    }

    fn energy(&self, at: &Instant) -> f64 {
        self.stiffness * self.press(at).0[0].max(0.0).powi(2) / 2.0
    }

    fn outputs(&self) -> &'static [(&'static str, &'static str)] {
        &[("force", "N"), ("deflection", "m"), ("road_height", "m")]
    }

    fn output(&self, index: usize, at: &Instant) -> f64 {
        match index {
            0 => self.respond(self.press(at).0, at).force,
            1 => self.press(at).0[0],
            _ => self.ground(at.bodies[1].point(self.hub), at.signals).0,
        }
    }
}
