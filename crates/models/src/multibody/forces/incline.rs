//! A road's grade and bank, modelled by tilting gravity.

use super::{Attachment, Force, ForceContext, Load, Quantity};
use hardloop_numerics::geometry::Vec3;

/// Tilts gravity, as if the whole road were tilted relative to the heading of the second body.
///
/// No contact moves with it, so an observer can estimate it without lifting a wheel off the road.
#[derive(Clone, Copy, Debug)]
pub struct Incline {
    /// The body's forward axis, as drawn.
    pub ahead: Vec3,
    /// The acceleration of gravity on the level.
    pub gravity: Vec3,
    /// The rise for each metre ahead.
    pub grade: Quantity,
    /// The rise for each metre to the left.
    pub bank: Quantity,
    /// The road's upward acceleration, which a dip gives a vehicle that moves.
    pub lift: Quantity,
}

impl Incline {
    /// What it adds to the acceleration of gravity.
    pub fn tilt(&self, context: &ForceContext) -> Vec3 {
        let [grade, bank, lift] = self.values(context);
        if [grade, bank, lift] == [0.0; 3] {
            return Vec3::ZERO;
        }
        let up = -self.gravity.unit();
        let ahead = (context.bodies[1].rotation * self.ahead).across(up).unit();
        let true_up = (up + ahead * grade + up.cross(ahead) * bank).unit();
        (up - true_up) * self.gravity.norm() - up * lift
    }

    fn values(&self, context: &ForceContext) -> [f64; 3] {
        [self.grade, self.bank, self.lift].map(|value| value.get(context.signals))
    }
}

impl Force for Incline {
    fn apply(&self, _: &ForceContext, _: &mut Load) {}

    fn quantities(&self) -> Vec<Quantity> {
        vec![self.grade, self.bank, self.lift]
    }

    fn attachments(&self) -> [Attachment; 2] {
        [Attachment::Body; 2]
    }

    fn connects_bodies(&self) -> bool {
        false
    }

    fn incline(&self) -> Option<Incline> {
        Some(*self)
    }

    fn outputs(&self) -> &'static [(&'static str, &'static str)] {
        &[("grade", ""), ("bank", ""), ("lift", "m/s^2")]
    }

    fn output(&self, index: usize, context: &ForceContext) -> f64 {
        self.values(context)[index % 3]
    }
}
