//! Force elements. Each acts between two bodies, and serves every formulation.

mod applied;
mod brake;
mod contact;
mod friction;
mod incline;
mod inline;
mod payload;
mod tyre;

pub use applied::Applied;
pub use brake::Brake;
pub use contact::Contact;
pub use friction::Coulomb;
pub use incline::Incline;
pub use inline::{Inline, Law, Response};
pub use payload::Payload;
pub use tyre::{Grip, MagicFormula, RollingTyre, VerticalTyre};

use super::{
    measure::{Measure, Pair},
    rigid::Wrench,
};
use hardloop_core::signal::StateVisitor;
use hardloop_numerics::geometry::Vec3;

/// A number that is fixed or that follows the inputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantity {
    /// A fixed number.
    Constant(f64),
    /// The signal of this index.
    Signal(usize),
}

impl Quantity {
    /// The present value.
    #[inline(always)]
    pub fn get(self, signals: &[f64]) -> f64 {
        match self {
            Self::Constant(value) => value,
            Self::Signal(index) => signals.get(index).copied().unwrap_or(f64::NAN),
        }
    }
}

/// What a force element sees of the mechanism.
#[derive(Clone, Copy, Debug)]
pub struct Instant<'a> {
    /// Its two bodies.
    pub bodies: Pair<'a>,
    /// The values for [`Quantity::get`], which are held through a step.
    pub signals: &'a [f64],
    /// The time since the element's own state was last advanced: zero between steps, and up to
    /// one step within one.
    pub elapsed: f64,
    /// The position and the rate of its [`Contact`] at the start of a trapezoidal step, within one.
    pub before: Option<[f64; 2]>,
}

/// The most directions in which one element can be stiff.
pub const STIFF_DIRECTIONS: usize = 3;

/// What a force element does to its bodies.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    /// The wrench on each body.
    pub wrenches: [Wrench; 2],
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
    pub fn push(&mut self, gradient: &[Wrench; 2], force: f64) {
        self.wrenches[0] += gradient[0] * force;
        self.wrenches[1] += gradient[1] * force;
    }

    /// Tells an implicit integrator that the force along x falls by `stiffness` for each unit of
    /// x, and by `damping` for each unit of its rate. This steers the iteration and not its result,
    /// so an estimate will do, but one that is much too low makes a stiff element diverge.
    /// Negative values, and directions beyond [`STIFF_DIRECTIONS`], are left out.
    #[inline(always)]
    pub fn stiffen(&mut self, gradient: &[Wrench; 2], stiffness: f64, damping: f64) {
        if self.directions < STIFF_DIRECTIONS && (stiffness > 0.0 || damping > 0.0) {
            self.gradients[self.directions] = *gradient;
            self.stiffness[self.directions] = stiffness.max(0.0);
            self.damping[self.directions] = damping.max(0.0);
            self.directions += 1;
        }
    }
}

/// How an element holds a body.
#[derive(Clone, Copy, Debug)]
pub enum Hold {
    /// By this point, whatever the body's orientation.
    Point(Vec3),
    /// In a way that depends on its orientation, or that turns it.
    Whole,
}

impl Hold {
    /// How an element that acts along `measure` holds each body.
    fn along(measure: Measure) -> [Self; 2] {
        match measure {
            Measure::Distance(points) => points.map(Self::Point),
            _ => [Self::Whole; 2],
        }
    }
}

/// How an element is drawn.
#[derive(Clone, Copy, Debug)]
pub enum Outline<'a> {
    /// As a `spring`, a `damper` or an `actuator`, between a point on each body.
    Line(&'static str, [Vec3; 2]),
    /// As a wheel, with its axle if it rolls.
    Tyre(&'a VerticalTyre, Option<Vec3>),
}

/// A force element. Nothing here may allocate or panic.
///
/// An element may keep a state of its own, such as a tyre's relaxed slip. It then integrates that
/// state itself: [`apply`](Self::apply) works out what it would be after [`Instant::elapsed`], and
/// [`advance`](Self::advance) keeps that value when the step is done.
pub trait Force: Send + Duplicate {
    /// Adds the element's wrenches and stiffness to `load`. It is called several times a step.
    fn apply(&self, at: &Instant, load: &mut Load);

    /// How it holds each body.
    fn holds(&self) -> [Hold; 2];

    /// Whether it ties its bodies together, so that neither is loose.
    fn joins(&self) -> bool {
        true
    }

    /// A point of the second body at which it adds a mass, and that mass. `apply` gives its weight.
    fn mass(&self) -> Option<(Vec3, Quantity)> {
        None
    }

    /// How it is drawn, if it is.
    fn outline(&self) -> Option<Outline<'_>> {
        None
    }

    /// How it turns gravity for every body, if it does.
    fn incline(&self) -> Option<Incline> {
        None
    }

    /// Whether its force, or the place of that, turns with a body that it holds whole.
    fn turns_with_body(&self) -> bool {
        false
    }

    /// Its contact, if it has one. It must have one at every instant or at none.
    fn contact(&self, _at: &Instant) -> Option<Contact> {
        None
    }

    /// Whether that contact is only a spring of one fixed stiffness, or a damper that no signal changes.
    fn is_linear(&self) -> bool {
        false
    }

    /// Its friction that sticks, if it has one, and what that acts along.
    fn coulomb(&mut self) -> Option<(Measure, &mut Coulomb)> {
        None
    }

    /// Gives friction that sticks the smooth law instead.
    fn smooth_friction(&mut self) {}

    /// The potential energy that it holds.
    fn energy(&self, _at: &Instant) -> f64 {
        0.0
    }

    /// The name and unit of each output.
    fn outputs(&self) -> &'static [(&'static str, &'static str)];

    /// The output of this index.
    fn output(&self, index: usize, at: &Instant) -> f64;

    /// Whether it keeps a state, without which the methods below are never called.
    fn has_state(&self) -> bool {
        false
    }

    /// Fits the state to the mechanism's at t = 0. It has been put back to what it was at load.
    fn start(&mut self, _at: &Instant) {}

    /// Moves the state to the end of a step.
    fn advance(&mut self, _at: &Instant) {}

    /// Shows `state` the element's state.
    fn visit_state(&mut self, _state: &mut StateVisitor<'_>) {}

    /// The name and unit of each part of the state that an observer may correct.
    fn error_states(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// The value of the error state of this index, and its rate of change.
    fn read_state(&self, _index: usize, _at: &Instant) -> [f64; 2] {
        [0.0; 2]
    }

    /// Adds `error` to the error state of this index.
    fn correct(&mut self, _index: usize, _error: f64) {}
}

/// Lets a description's elements be copied into a mechanism. Deriving `Clone` provides it.
pub trait Duplicate {
    fn duplicate(&self) -> Box<dyn Force>;
}

impl<F: Force + Clone + 'static> Duplicate for F {
    fn duplicate(&self) -> Box<dyn Force> {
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
