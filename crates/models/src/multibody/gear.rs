//! Couplings of two joints' coordinates: gears, racks, screws and URDF's `<mimic>`.

use std::{collections::VecDeque, f64::consts::PI};

use super::{
    coordinates::{Coordinates, Coupling},
    description::Description,
    joint::{Condition, Equation},
    measure::{Gauge, Reading},
    rigid::BodyState,
    skeleton::Skeleton,
};
use hardloop_core::{
    input::{Error, Result},
    signal::StateVisitor,
};
use hardloop_numerics::linalg::SymmetricMatrix;

/// The second joint's first coordinate is `ratio` times the first joint's, plus `offset`.
#[derive(Clone, Debug)]
pub struct Gear {
    pub name: String,
    pub joints: [usize; 2],
    pub ratio: f64,
    pub offset: f64,
}

/// Where the gears put each joint at the start, given the joints that are driven or have an
/// `initial` value. A train with neither keeps its leading joint as drawn.
pub(super) fn starting_values(description: &Description) -> Vec<Option<f64>> {
    let (joints, gears) = (&description.joints, &description.gears);
    let mut neighbours = vec![Vec::new(); joints.len()];
    let mut follows = vec![false; joints.len()];
    for gear in gears {
        let [leader, follower] = gear.joints;
        follows[follower] = true;
        neighbours[leader].push((follower, gear.ratio, gear.offset));
        if gear.ratio != 0.0 {
            neighbours[follower].push((leader, 1.0 / gear.ratio, -gear.offset / gear.ratio));
        }
    }
    let mut roots: Vec<usize> = gears.iter().flat_map(|gear| gear.joints).collect();
    roots.sort_by_key(|&index| {
        let is_given = joints[index].initial.is_some() || joints[index].drive.is_some();
        (!is_given, follows[index])
    });
    let mut values = vec![None; joints.len()];
    for root in roots {
        let start = joints[root].initial.unwrap_or(joints[root].as_drawn);
        let mut pending = VecDeque::from([(root, start)]);
        while let Some((joint, value)) = pending.pop_front() {
            if values[joint].is_none() {
                values[joint] = Some(value);
                let next =
                    |&(other, ratio, offset): &(usize, f64, f64)| (other, ratio * value + offset);
                pending.extend(neighbours[joint].iter().map(next));
            }
        }
    }
    values
}

/// One joint's term in a gear's equation.
#[derive(Clone, Copy, Debug)]
pub(super) struct Term {
    pub joint: usize,
    pub links: [usize; 2],
    gauge: Gauge,
    /// The metres of error in one unit of the coordinate.
    factor: f64,
}

/// A gear as an equation between up to four links: its terms add up to `constant`.
///
/// Only the first term's turns are counted. The second is the angle that turns faster, if there
/// is one, and its turns follow from the equation.
#[derive(Clone, Copy, Debug)]
pub(super) struct GearEquation {
    pub terms: [Term; 2],
    constant: f64,
    /// The joint that follows the other, and the factor of its term.
    pub follower: (usize, f64),
}

impl GearEquation {
    pub fn new(gear: &Gear, description: &Description, skeleton: &Skeleton) -> Option<Self> {
        let joints = gear.joints.map(|joint| &description.joints[joint]);
        let gauges = [joints[0].gauge(0)?, joints[1].gauge(0)?];
        let scales = gauges.map(|gauge| gauge.measure.scale(skeleton.size));
        // The error is the play of the joint that moves less.
        let factor = 1.0 / (gear.ratio.abs() / scales[0]).max(1.0 / scales[1]);
        let factors = [-gear.ratio * factor, factor];
        let mut terms = [0, 1].map(|k| Term {
            joint: gear.joints[k],
            links: joints[k].bodies.map(|body| skeleton.link_of[body]),
            gauge: gauges[k],
            factor: factors[k],
        });
        let [leader_turns, follower_turns] = gauges.map(|gauge| gauge.measure.is_angle());
        if gear.ratio != 0.0 && leader_turns && (!follower_turns || gear.ratio.abs() < 1.0) {
            terms.reverse();
        }
        Some(Self {
            terms,
            constant: gear.offset * factor,
            follower: (gear.joints[1], factor),
        })
    }

    /// What stands for the gear among the joints' equations. It names the joint to blame.
    pub fn condition(&self) -> Condition {
        Condition {
            joint: self.follower.0,
            links: self.terms[1].links,
            equation: Equation::Equals(self.terms[1].gauge.measure, 0.0),
        }
    }

    /// Pairs of links whose coordinates, together, are all that the equation connects.
    pub fn pairs(&self) -> [[usize; 2]; 6] {
        let [[a, b], [c, d]] = self.terms.map(|term| term.links);
        [[a, b], [c, d], [a, c], [a, d], [b, c], [b, d]]
    }

    /// How many radians the faster angle turns for each radian of the slower, or each `size` slid.
    pub fn speed_up(&self, size: f64) -> f64 {
        let [slow, fast] = self.terms;
        let travel = size / slow.gauge.measure.scale(size);
        match fast.gauge.measure.is_angle() {
            true => (travel * slow.factor / fast.factor).abs().max(1.0),
            false => 1.0,
        }
    }

    /// The two coordinates, `elapsed` after the turns were last counted.
    fn coordinates(&self, links: &[BodyState], elapsed: f64) -> [Reading; 2] {
        let [mut slow, mut fast] = self.terms;
        let bodies = slow.links.map(|link| &links[link]);
        if elapsed > 0.0 && slow.gauge.measure.is_angle() {
            slow.gauge.last += elapsed * slow.gauge.read(bodies).rate(bodies);
        }
        let first = slow.gauge.read(bodies);
        fast.gauge.last = (self.constant - slow.factor * first.value) / fast.factor;
        [first, fast.gauge.read(fast.links.map(|link| &links[link]))]
    }

    /// The error in metres, and each term with its derivatives.
    pub fn read(&self, links: &[BodyState], elapsed: f64) -> (f64, [Reading; 2]) {
        let coordinates = self.coordinates(links, elapsed);
        let terms = [0, 1].map(|k| coordinates[k].scaled(self.terms[k].factor));
        (terms[0].value + terms[1].value - self.constant, terms)
    }

    /// Refuses a pose in which a joint is so far from its expected start that it would be
    /// reported with the wrong turns.
    pub fn check_turns(&self, description: &Description, links: &[BodyState]) -> Result<()> {
        let (fast, value) = (self.terms[1], self.coordinates(links, 0.0)[1].value);
        if !fast.gauge.measure.is_angle() || (value - fast.gauge.last).abs() < PI {
            return Ok(());
        }
        let [slow, fast] = self.terms.map(|term| &description.joints[term.joint]);
        let message = format!(
            "its coupling to `{}` starts the joint `{}` at {value:.4} rad, and not near {:.4} rad",
            slow.name,
            fast.name,
            fast.starts_near()
        );
        Err(Error::at(&fast.place, message)
            .with_help("give just one of the two an `initial` value, or draw the loops closed"))
    }
}

/// A gear's row of the Jacobian, in some coordinates.
pub(super) struct GearRow {
    pub equation: GearEquation,
    /// Each term's part of the row.
    parts: [Coupling; 2],
}

impl GearRow {
    /// The gear, and room for its whole row. `matrix` must have room for the equation's pairs.
    pub fn new(
        equation: GearEquation,
        coordinates: &dyn Coordinates,
        matrix: &SymmetricMatrix,
    ) -> (Self, Coupling) {
        let links = equation.terms.map(|term| term.links);
        let blocks = links.map(|links| coordinates.blocks(links));
        let parts = [0, 1].map(|k| Coupling::new(links[k], &blocks[k], matrix));
        let whole = Coupling::new(links[1], &blocks.map(|part| part.concat()), matrix);
        (Self { equation, parts }, whole)
    }

    /// Fills `row` at the located state, and returns the error and its bias.
    pub fn evaluate(
        &mut self,
        coordinates: &dyn Coordinates,
        elapsed: f64,
        row: &mut Coupling,
    ) -> (f64, f64) {
        let (error, terms) = self.equation.read(coordinates.links(), elapsed);
        let (first, second) = row.columns.split_at_mut(row.split);
        let mut bias = 0.0;
        for ((part, term), columns) in self.parts.iter_mut().zip(terms).zip([first, second]) {
            coordinates.fill(&[term.gradient], part);
            columns.copy_from_slice(&part.columns);
            bias += term.bias + coordinates.bias(part.links, &term.gradient);
        }
        (error, bias)
    }

    /// Counts the turns that have been made in `elapsed`.
    pub fn advance(&mut self, links: &[BodyState], elapsed: f64) {
        self.equation.terms[0].gauge.last = self.equation.coordinates(links, elapsed)[0].value;
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.number(&mut self.equation.terms[0].gauge.last);
    }
}
