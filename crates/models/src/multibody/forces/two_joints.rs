//! A spring or a damper between the coordinates of two joints, such as an anti-roll bar.

use super::{Attachment, Contact, Force, ForceContext, ForceLaw, Load, Quantity};
use crate::multibody::{
    measure::{BodyPair, MeasureValue, UnwrappedCoordinate},
    rigid::Wrench,
};
use hardloop_core::signal::StateVisitor;

/// The first of an element's two joints. The element's own bodies are those of the second.
///
/// The element has one stiff direction. Its [`Load`] and its [`Contact`] give the gradient on its
/// own bodies, and [`Self::gradient`] gives the rest.
#[derive(Clone, Debug)]
pub struct OtherJoint {
    pub bodies: [usize; 2],
    pub coordinate: UnwrappedCoordinate,
    pub ratio: f64,
}

impl OtherJoint {
    /// This joint's term in the element's deflection.
    fn term(&self, bodies: BodyPair) -> MeasureValue {
        self.coordinate.read(bodies).scaled(-self.ratio)
    }

    /// The gradient of the element's deflection on this joint's bodies.
    pub fn gradient(&self, bodies: BodyPair) -> [Wrench; 2] {
        self.term(bodies).gradient
    }
}

/// A law acting along `second - ratio * first`.
#[derive(Clone, Debug)]
pub struct TwoJointForce {
    pub first: OtherJoint,
    pub second: UnwrappedCoordinate,
    pub law: ForceLaw,
}

impl TwoJointForce {
    /// The deflection and its rate, and the gradient on each joint's bodies.
    fn read(&self, context: &ForceContext) -> ([f64; 2], [[Wrench; 2]; 2]) {
        let Some(others) = context.other_bodies else {
            return ([f64::NAN; 2], Default::default());
        };
        let (first, second) = (self.first.term(others), self.second.read(context.bodies));
        let rate = first.rate(others) + second.rate(context.bodies);
        (
            [first.value + second.value, rate],
            [first.gradient, second.gradient],
        )
    }
}

impl Force for TwoJointForce {
    fn apply(&self, context: &ForceContext, load: &mut Load) {
        let (motion, [first, second]) = self.read(context);
        let response = self.law.respond(motion, context.before, context.signals);
        load.add_force(&second, response.force);
        load.add_stiffness(&second, response.stiffness, response.damping);
        load.other_wrenches = first.map(|gradient| gradient * response.force);
    }

    fn quantities(&self) -> Vec<Quantity> {
        self.law.quantities()
    }

    fn attachments(&self) -> [Attachment; 2] {
        [Attachment::Body; 2]
    }

    fn other_joint(&self) -> Option<&OtherJoint> {
        Some(&self.first)
    }

    fn contact(&self, context: &ForceContext) -> Option<Contact> {
        let ([position, rate], [_, gradient]) = self.read(context);
        let moving = Contact {
            position,
            rate,
            gradient,
            is_angle: self.second.measure.is_angle(),
            ..Contact::default()
        };
        self.law.contact(moving, context.signals)
    }

    fn compliant_direction(&self) -> Option<usize> {
        Some(0)
    }

    fn constant_damping(&mut self) -> Option<&mut f64> {
        self.law.constant_damping()
    }

    fn energy(&self, context: &ForceContext) -> f64 {
        self.law.energy(self.read(context).0[0], context.signals)
    }

    fn outputs(&self) -> &'static [(&'static str, &'static str)] {
        super::scalar::outputs_along(self.second.measure)
    }

    fn output(&self, index: usize, context: &ForceContext) -> f64 {
        let (motion, _) = self.read(context);
        match motion.get(index) {
            Some(&value) => value,
            None => self.law.respond(motion, None, context.signals).force,
        }
    }

    fn has_state(&self) -> bool {
        self.first.coordinate.measure.is_angle() || self.second.measure.is_angle()
    }

    fn advance(&mut self, context: &ForceContext) {
        self.second.last = self.second.read(context.bodies).value;
        if let Some(others) = context.other_bodies {
            self.first.coordinate.last = self.first.coordinate.read(others).value;
        }
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.number(&mut self.first.coordinate.last);
        state.number(&mut self.second.last);
    }
}
