//! Elements that act along one length or angle: springs, dampers, stops, friction and actuators.

use super::{Attachment, Contact, Coulomb, Force, ForceContext, ForceLaw, Load, Quantity, Visual};
use crate::multibody::{
    measure::{Measure, UnwrappedCoordinate},
    motion::MotionValue,
};
use hardloop_core::signal::StateVisitor;

/// The `speed` of the smooth law, where that stands in for sticking friction.
const SMOOTH_SPEED: f64 = 0.01;

/// A law acting along a distance or a joint's coordinate.
#[derive(Clone, Debug)]
pub struct ScalarForce {
    /// The length or the angle.
    pub coordinate: UnwrappedCoordinate,
    /// The force along it.
    pub law: ForceLaw,
}

/// The outputs of an element that acts along `measure`.
pub(super) fn outputs_along(measure: Measure) -> &'static [(&'static str, &'static str)] {
    match measure {
        Measure::Distance(_) => &[("length", "m"), ("rate", "m/s"), ("force", "N")],
        Measure::Along(..) => &[("position", "m"), ("rate", "m/s"), ("force", "N")],
        _ => &[("angle", "rad"), ("rate", "rad/s"), ("torque", "N*m")],
    }
}

impl Force for ScalarForce {
    fn apply(&self, context: &ForceContext, load: &mut Load) {
        let measured = self.coordinate.read(context.bodies);
        let response = self.law.respond(
            [measured.value, measured.rate(context.bodies)],
            context.before,
            context.signals,
        );
        load.add_force(&measured.gradient, response.force);
        load.add_stiffness(&measured.gradient, response.stiffness, response.damping);
    }

    fn visual(&self) -> Option<Visual<'_>> {
        let kind = match self.law {
            ForceLaw::Spring { .. } => "spring",
            ForceLaw::Damper { .. } => "damper",
            ForceLaw::Actuator(_) => "actuator",
            ForceLaw::Stop { .. } | ForceLaw::Coulomb(_) | ForceLaw::Friction { .. } => {
                return None;
            }
        };
        match self.coordinate.measure {
            Measure::Distance(points) => Some(Visual::Line(kind, points)),
            _ => None,
        }
    }

    fn quantities(&self) -> Vec<Quantity> {
        self.law.quantities()
    }

    fn attachments(&self) -> [Attachment; 2] {
        Attachment::along(self.coordinate.measure)
    }

    fn contact(&self, context: &ForceContext) -> Option<Contact> {
        let measured = self.coordinate.read(context.bodies);
        let moving = Contact {
            position: measured.value,
            rate: measured.rate(context.bodies),
            gradient: measured.gradient,
            is_angle: self.coordinate.measure.is_angle(),
            ..Contact::default()
        };
        self.law.contact(moving, context.signals)
    }

    fn is_linear(&self) -> bool {
        matches!(
            self.law,
            ForceLaw::Spring {
                stiffness: Quantity::Constant(_),
                curve: None,
                ..
            } | ForceLaw::Damper {
                damping: Quantity::Constant(_),
                ..
            }
        )
    }

    fn smooth_friction(&mut self) {
        if let ForceLaw::Coulomb(coulomb) = self.law {
            self.law = ForceLaw::Friction {
                limit: coulomb.limit,
                speed: SMOOTH_SPEED,
            };
        }
    }

    fn coulomb(&mut self) -> Option<(Measure, &mut Coulomb)> {
        match &mut self.law {
            ForceLaw::Coulomb(coulomb) => Some((self.coordinate.measure, coulomb)),
            _ => None,
        }
    }

    fn energy(&self, context: &ForceContext) -> f64 {
        self.law
            .energy(self.coordinate.read(context.bodies).value, context.signals)
    }

    fn outputs(&self) -> &'static [(&'static str, &'static str)] {
        outputs_along(self.coordinate.measure)
    }

    fn output(&self, index: usize, context: &ForceContext) -> f64 {
        let measured = self.coordinate.read(context.bodies);
        match index {
            0 => measured.value,
            1 => measured.rate(context.bodies),
            _ => {
                self.law
                    .respond(
                        [measured.value, measured.rate(context.bodies)],
                        None,
                        context.signals,
                    )
                    .force
            }
        }
    }

    fn motion(&self, index: usize, context: &ForceContext) -> Option<MotionValue> {
        let measured = self.coordinate.read(context.bodies);
        match index {
            0 => Some(MotionValue::position(&measured)),
            1 => Some(MotionValue::rate(&measured, context.bodies)),
            _ => None,
        }
    }

    fn has_state(&self) -> bool {
        self.coordinate.measure.is_angle() || matches!(self.law, ForceLaw::Coulomb(_))
    }

    fn advance(&mut self, context: &ForceContext) {
        self.coordinate.last = self.coordinate.read(context.bodies).value;
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.number(&mut self.coordinate.last);
        if let ForceLaw::Coulomb(coulomb) = &mut self.law {
            coulomb.visit_state(state);
        }
    }
}
