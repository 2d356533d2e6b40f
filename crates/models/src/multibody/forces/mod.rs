//! Force elements. Each acts between two bodies, or on two joints, and serves every formulation.

mod applied;
mod brake;
mod bushing;
mod contact;
mod friction;
mod incline;
mod law;
mod payload;
mod quantity;
mod scalar;
mod two_joints;
mod tyre;

pub use applied::AppliedForce;
pub use brake::Brake;
pub use bushing::{BushingSpring, MAX_SWING};
pub use contact::{Contact, ForceResponse};
pub use friction::Coulomb;
pub use incline::Incline;
pub use law::ForceLaw;
pub use payload::Payload;
pub use quantity::Quantity;
pub use scalar::ScalarForce;
pub use two_joints::{OtherJoint, TwoJointForce};
pub use tyre::{GripParameters, MagicFormula, RollingTyre, VerticalTyre};

use super::{
    measure::{BodyPair, Measure},
    motion::MotionValue,
    rigid::Wrench,
};
use hardloop_core::signal::StateVisitor;
use hardloop_numerics::geometry::Vec3;

/// The state that a force element is evaluated at.
#[derive(Clone, Copy, Debug)]
pub struct ForceContext<'a> {
    /// Its two bodies.
    pub bodies: BodyPair<'a>,
    /// The bodies of its [`OtherJoint`], if it has one.
    pub other_bodies: Option<BodyPair<'a>>,
    /// The values for [`Quantity::get`], which are held through a step unless they read the state.
    pub signals: &'a [f64],
    /// The time since the element's own state was last advanced: zero between steps, and up to
    /// one step within one.
    pub elapsed: f64,
    /// The position and the rate of its [`Contact`] at the start of a trapezoidal step, within one.
    pub before: Option<[f64; 2]>,
}

/// The most directions in which one element can be stiff.
pub const STIFF_DIRECTIONS: usize = 3;

/// A force element's wrenches on its bodies, and their stiffness and damping.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    /// The wrench on each body.
    pub wrenches: [Wrench; 2],
    /// The wrench on each body of its [`OtherJoint`], if it has one.
    pub other_wrenches: [Wrench; 2],
    pub(super) gradients: [[Wrench; 2]; STIFF_DIRECTIONS],
    pub(super) stiffness: [f64; STIFF_DIRECTIONS],
    pub(super) damping: [f64; STIFF_DIRECTIONS],
    pub(super) directions: usize,
}

impl Load {
    pub(super) fn clear(&mut self) {
        self.wrenches = Default::default();
        self.directions = 0;
    }

    /// Each direction's damping and stiffness, added up with these gains.
    #[inline(always)]
    pub(super) fn tangent(
        &self,
        [damping_gain, stiffness_gain]: [f64; 2],
    ) -> [f64; STIFF_DIRECTIONS] {
        let mut weights = [0.0; STIFF_DIRECTIONS];
        for (k, weight) in weights.iter_mut().enumerate().take(self.directions) {
            *weight = damping_gain * self.damping[k] + stiffness_gain * self.stiffness[k];
        }
        weights
    }

    /// Adds `force`, acting to increase the quantity x that has this gradient.
    #[inline(always)]
    pub fn add_force(&mut self, gradient: &[Wrench; 2], force: f64) {
        self.wrenches[0] += gradient[0] * force;
        self.wrenches[1] += gradient[1] * force;
    }

    /// Tells an implicit integrator that the force along x falls by `stiffness` for each unit of x,
    /// and by `damping` for each unit of its rate. This affects only the convergence of Newton's
    /// method, so an estimate will do, but one that is much too low makes a stiff element diverge.
    /// Negative values, and directions beyond [`STIFF_DIRECTIONS`], are left out.
    #[inline(always)]
    pub fn add_stiffness(&mut self, gradient: &[Wrench; 2], stiffness: f64, damping: f64) {
        if self.directions < STIFF_DIRECTIONS && (stiffness > 0.0 || damping > 0.0) {
            self.gradients[self.directions] = *gradient;
            self.stiffness[self.directions] = stiffness.max(0.0);
            self.damping[self.directions] = damping.max(0.0);
            self.directions += 1;
        }
    }
}

/// How an element is attached to a body.
#[derive(Clone, Copy, Debug)]
pub enum Attachment {
    /// At this point, whatever the body's orientation.
    Point(Vec3),
    /// In a way that depends on its orientation, or that applies a torque.
    Body,
}

impl Attachment {
    /// How an element that acts along `measure` is attached to each body.
    fn along(measure: Measure) -> [Self; 2] {
        match measure {
            Measure::Distance(points) => points.map(Self::Point),
            _ => [Self::Body; 2],
        }
    }
}

/// How an element is drawn.
#[derive(Clone, Copy, Debug)]
pub enum Visual<'a> {
    /// As a `spring`, a `damper`, an `actuator` or a `bushing`, between a point on each body.
    Line(&'static str, [Vec3; 2]),
    /// As a wheel, with its axle if it rolls.
    Tyre(&'a VerticalTyre, Option<Vec3>),
}

/// A force element. Nothing here may allocate or panic.
///
/// An element may keep a state of its own, such as a tyre's relaxed slip. It then integrates that
/// state itself: [`apply`](Self::apply) works out what it would be after [`ForceContext::elapsed`], and
/// [`advance`](Self::advance) keeps that value when the step is done.
pub trait Force: Send + CloneForce {
    /// Adds the element's wrenches and stiffness to `load`. It is called several times a step.
    fn apply(&self, context: &ForceContext, load: &mut Load);

    /// How it is attached to each body.
    fn attachments(&self) -> [Attachment; 2];

    /// The joint that it acts on as well as on its own two bodies, if there is one.
    fn other_joint(&self) -> Option<&OtherJoint> {
        None
    }

    /// Each of its parameters that may be a signal.
    fn quantities(&self) -> Vec<Quantity>;

    /// Whether it counts as a connection between its bodies, in the check for unconnected bodies.
    fn connects_bodies(&self) -> bool {
        true
    }

    /// A point of the second body at which it adds a mass, and that mass. `apply` gives its weight.
    fn mass(&self) -> Option<(Vec3, Quantity)> {
        None
    }

    /// How it is drawn, if it is.
    fn visual(&self) -> Option<Visual<'_>> {
        None
    }

    /// How it tilts gravity for every body, if it does.
    fn incline(&self) -> Option<Incline> {
        None
    }

    /// Whether its force or its point of application rotates with a body that has
    /// [`Attachment::Body`].
    fn rotates_with_body(&self) -> bool {
        false
    }

    /// The axis whose tilt between its bodies must stay under [`MAX_SWING`], if there is one.
    fn swing_axis(&self) -> Option<Vec3> {
        None
    }

    /// Its contact, if it has one. It must have one at every instant or at none.
    fn contact(&self, _at: &ForceContext) -> Option<Contact> {
        None
    }

    /// Whether that contact is only a spring of one fixed stiffness, or a damper that no signal
    /// changes.
    fn is_linear(&self) -> bool {
        false
    }

    /// If that contact is a direction of a compliant part, such as a bushing, how many elements of
    /// the part come just before it. It must then not be [linear](Self::is_linear).
    fn compliant_direction(&self) -> Option<usize> {
        None
    }

    /// The damping of that direction, if it is a constant.
    fn constant_damping(&mut self) -> Option<&mut f64> {
        None
    }

    /// Its friction that sticks, if it has one, and what that acts along.
    fn coulomb(&mut self) -> Option<(Measure, &mut Coulomb)> {
        None
    }

    /// Replaces sticking friction with the smooth law.
    fn smooth_friction(&mut self) {}

    /// Its potential energy.
    fn energy(&self, _at: &ForceContext) -> f64 {
        0.0
    }

    /// The name and unit of each output.
    fn outputs(&self) -> &'static [(&'static str, &'static str)];

    /// The output of this index.
    fn output(&self, index: usize, context: &ForceContext) -> f64;

    /// The same output with its gradients, if it is a position or a velocity.
    fn motion(&self, _index: usize, _at: &ForceContext) -> Option<MotionValue> {
        None
    }

    /// Whether it keeps a state, without which the methods below are never called.
    fn has_state(&self) -> bool {
        false
    }

    /// Initialises the state at t = 0. It has first been reset to its value at load.
    fn start(&mut self, _at: &ForceContext) {}

    /// Moves the state to the end of a step.
    fn advance(&mut self, _at: &ForceContext) {}

    /// Saves or restores the element's state.
    fn visit_state(&mut self, _state: &mut StateVisitor<'_>) {}

    /// The name and unit of each part of the state that an observer may correct.
    fn error_states(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// The value of the error state of this index, and its rate of change.
    fn read_state(&self, _index: usize, _at: &ForceContext) -> [f64; 2] {
        [0.0; 2]
    }

    /// Adds `error` to the error state of this index.
    fn correct(&mut self, _index: usize, _error: f64) {}
}

/// Lets a description's elements be copied into a mechanism. Deriving `Clone` provides it.
pub trait CloneForce {
    fn clone_box(&self) -> Box<dyn Force>;
}

impl<F: Force + Clone + 'static> CloneForce for F {
    fn clone_box(&self) -> Box<dyn Force> {
        Box::new(self.clone())
    }
}

/// A force element in a model.
pub struct Element {
    pub name: String,
    /// The bodies that it acts between.
    pub bodies: [usize; 2],
    /// What it does.
    pub force: Box<dyn Force>,
}

impl Element {
    /// Each body that it acts on, and how it is attached.
    pub fn attachments(&self) -> impl Iterator<Item = (usize, Attachment)> {
        let others = self
            .force
            .other_joint()
            .into_iter()
            .flat_map(|it| it.bodies);
        let own = self.bodies.into_iter().zip(self.force.attachments());
        own.chain(others.map(|body| (body, Attachment::Body)))
    }

    /// Every pair of the bodies that it acts on.
    pub fn pairs(&self) -> impl Iterator<Item = [usize; 2]> {
        let [a, b] = self.bodies;
        let others = self.force.other_joint().map(|joint| joint.bodies);
        let across = others.map(|[c, d]| [[c, d], [a, c], [a, d], [b, c], [b, d]]);
        std::iter::once(self.bodies).chain(across.into_iter().flatten())
    }
}
