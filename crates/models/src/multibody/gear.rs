//! Couplings of two joints' coordinates: gears, racks, screws and URDF's `<mimic>`.

use std::f64::consts::PI;

use super::{
    description::{Description, Gear},
    joint::{Equation, JointConstraint},
    measure::{MeasureValue, UnwrappedCoordinate},
    rigid::BodyState,
};
use hardloop_core::input::{Error, Result};

/// One joint's term in a gear's equation.
#[derive(Clone, Copy, Debug)]
pub(super) struct GearTerm {
    pub joint: usize,
    pub links: [usize; 2],
    pub coordinate: UnwrappedCoordinate,
    /// The metres of error in one unit of the coordinate.
    factor: f64,
}

/// A gear as an equation between up to four links: its terms add up to `constant`.
///
/// Only the first term is unwrapped from step to step. The second is the faster angle, if there is
/// one, and its number of turns follows from the equation.
#[derive(Clone, Copy, Debug)]
pub(super) struct GearEquation {
    pub terms: [GearTerm; 2],
    constant: f64,
    /// The joint that follows the other, and the factor of its term.
    pub follower: (usize, f64),
}

impl GearEquation {
    pub fn new(
        gear: &Gear,
        description: &Description,
        link_of: &[usize],
        size: f64,
    ) -> Option<Self> {
        let joints = gear.joints.map(|joint| &description.joints[joint]);
        let unwrapped = [joints[0].coordinate(0)?, joints[1].coordinate(0)?];
        let scales = unwrapped.map(|coordinate| coordinate.measure.scale(size));
        // The error is measured at the joint that moves less.
        let factor = 1.0 / (gear.ratio.abs() / scales[0]).max(1.0 / scales[1]);
        let factors = [-gear.ratio * factor, factor];
        let mut terms = [0, 1].map(|k| GearTerm {
            joint: gear.joints[k],
            links: joints[k].bodies.map(|body| link_of[body]),
            coordinate: unwrapped[k],
            factor: factors[k],
        });
        let [leader_is_angle, follower_is_angle] =
            unwrapped.map(|coordinate| coordinate.measure.is_angle());
        if gear.ratio != 0.0 && leader_is_angle && (!follower_is_angle || gear.ratio.abs() < 1.0) {
            terms.reverse();
        }
        Some(Self {
            terms,
            constant: gear.offset * factor,
            follower: (gear.joints[1], factor),
        })
    }

    /// A placeholder among the joints' constraints, which names the joint for error messages.
    pub fn constraint(&self) -> JointConstraint {
        JointConstraint {
            joint: self.follower.0,
            links: self.terms[1].links,
            equation: Equation::Equals(self.terms[1].coordinate.measure, 0.0),
        }
    }

    /// Pairs of links whose coordinates, together, are all that the equation connects.
    pub fn pairs(&self) -> [[usize; 2]; 6] {
        let [[a, b], [c, d]] = self.terms.map(|term| term.links);
        [[a, b], [c, d], [a, c], [a, d], [b, c], [b, d]]
    }

    /// How many radians the faster angle turns for each radian of the slower, or each `size` slid.
    pub fn max_ratio(&self, size: f64) -> f64 {
        let [slow, fast] = self.terms;
        let travel = size / slow.coordinate.measure.scale(size);
        match fast.coordinate.measure.is_angle() {
            true => (travel * slow.factor / fast.factor).abs().max(1.0),
            false => 1.0,
        }
    }

    /// The two coordinates, `elapsed` after the last unwrapping.
    fn coordinates(&self, links: &[BodyState], elapsed: f64) -> [MeasureValue; 2] {
        let [mut slow, mut fast] = self.terms;
        let bodies = slow.links.map(|link| &links[link]);
        if elapsed > 0.0 && slow.coordinate.measure.is_angle() {
            slow.coordinate.last += elapsed * slow.coordinate.read(bodies).rate(bodies);
        }
        let first = slow.coordinate.read(bodies);
        fast.coordinate.last = (self.constant - slow.factor * first.value) / fast.factor;
        [
            first,
            fast.coordinate.read(fast.links.map(|link| &links[link])),
        ]
    }

    /// Unwraps the first term's angle, `elapsed` after the last time.
    pub fn unwrap_angle(&mut self, links: &[BodyState], elapsed: f64) {
        self.terms[0].coordinate.last = self.coordinates(links, elapsed)[0].value;
    }

    /// The error in metres, and each term with its derivatives.
    pub fn read(&self, links: &[BodyState], elapsed: f64) -> (f64, [MeasureValue; 2]) {
        let coordinates = self.coordinates(links, elapsed);
        let terms = [0, 1].map(|k| coordinates[k].scaled(self.terms[k].factor));
        (terms[0].value + terms[1].value - self.constant, terms)
    }

    /// Refuses a pose in which a joint is so far from its expected start that it would be
    /// reported with the wrong turns.
    pub fn check_unwrapping(&self, description: &Description, links: &[BodyState]) -> Result<()> {
        let (fast, value) = (self.terms[1], self.coordinates(links, 0.0)[1].value);
        if !fast.coordinate.measure.is_angle() || (value - fast.coordinate.last).abs() < PI {
            return Ok(());
        }
        let [slow, fast] = self.terms.map(|term| &description.joints[term.joint]);
        let message = format!(
            "its coupling to `{}` starts the joint `{}` at {value:.4} rad, and not near {:.4} rad",
            slow.name,
            fast.name,
            fast.start_value()
        );
        Err(Error::at(&fast.place, message)
            .with_help("give just one of the two an `initial` value, or draw the loops closed"))
    }
}
