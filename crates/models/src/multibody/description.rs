//! A mechanism as its file describes it, independent of any formulation.
//!
//! Everything is in world axes and SI units, in one reference configuration, called the drawn pose.
//! That pose need not satisfy the joints.

use std::collections::HashMap;

use super::{
    forces::{Element, Quantity},
    joint::Geometry,
    measure::UnwrappedCoordinate,
    road::Road,
};
use crate::ode;
use hardloop_core::{dynamics::Input, expr::Expression, input::Place};
use hardloop_numerics::geometry::{Mat3, Vec3};

/// The index of the ground among the bodies.
pub const GROUND: usize = 0;
/// In m/s², for a model that gives none.
pub const GRAVITY: f64 = 9.81;

/// A whole mechanism.
pub struct Description {
    pub(super) place: Place,
    /// Whether everything moves in the xy plane.
    pub(super) planar: bool,
    pub(super) gravity: Vec3,
    /// Where `start = "equilibrium"` is written, if it is.
    pub(super) equilibrium: Option<Place>,
    /// The ground, and then the moving bodies.
    pub(super) bodies: Vec<Body>,
    pub(super) joints: Vec<Joint>,
    /// The couplings between joints.
    pub(super) gears: Vec<Gear>,
    /// Frames on bodies whose motion can be asked for.
    pub(super) markers: Vec<Marker>,
    /// Wheels whose camber and toe can be asked for.
    pub(super) alignments: Vec<Alignment>,
    /// Springs, dampers, tyres and applied forces.
    pub(super) elements: Vec<Element>,
    /// What the tyres roll on.
    pub(super) road: Road,
    /// What drives the model from outside.
    pub(super) inputs: Vec<Input>,
    /// What each [`Quantity::Signal`] stands for.
    pub(super) signals: Vec<Signal>,
    /// The states, and the formulas that read the state.
    pub(super) ode: ode::Definitions,
    pub(super) ode_settings: ode::Settings,
    /// The signals that those formulas read, each with the index of its own formula among them.
    pub(super) signal_formulas: HashMap<usize, usize>,
    /// Each limited force or torque before clipping, and its limit.
    pub(super) effort_limits: Vec<(Quantity, f64)>,
    /// Whether to start even if the step is unstable, which recordings of format 1 need in order to
    /// replay.
    pub(super) starts_if_unstable: bool,
}

/// A rigid body. Point masses and slender bars are those whose inertia is singular.
#[derive(Clone, Debug)]
pub struct Body {
    pub name: String,
    pub place: Place,
    pub mass: f64,
    /// Its centre of mass.
    pub centre: Vec3,
    /// Its inertia about the centre of mass.
    pub inertia: Mat3,
    /// The axes of the file that it is written in.
    pub file_axes: Mat3,
    /// The velocity of the centre of mass at the start, if that is given.
    pub velocity: Option<Vec3>,
    /// The angular velocity at the start, if that is given.
    pub angular_velocity: Option<Vec3>,
}

impl Body {
    /// A body with no mass, at the origin.
    pub fn massless(name: &str, place: &Place) -> Self {
        Self {
            name: name.to_owned(),
            place: place.clone(),
            mass: 0.0,
            centre: Vec3::ZERO,
            inertia: Mat3::default(),
            file_axes: Mat3::IDENTITY,
            velocity: None,
            angular_velocity: None,
        }
    }
}

/// A joint. The settings are those of its first coordinate.
#[derive(Clone, Debug)]
pub struct Joint {
    pub name: String,
    pub place: Place,
    /// The bodies that it joins.
    pub bodies: [usize; 2],
    /// What it allows.
    pub geometry: Geometry,
    /// The coordinate's value in the drawn pose.
    pub as_drawn: f64,
    /// Its value at the start, if that is given.
    pub initial: Option<f64>,
    /// Where a gear puts it at the start, unless closing a loop moves that gear.
    pub geared_start: Option<f64>,
    /// Its rate at the start, if that is given.
    pub initial_rate: Option<f64>,
    /// Its prescribed motion, if it is driven.
    pub drive: Option<DriveCommand>,
}

impl Joint {
    /// A passive joint.
    pub fn new(name: &str, place: &Place, bodies: [usize; 2], geometry: Geometry) -> Self {
        Self {
            name: name.to_owned(),
            place: place.clone(),
            bodies,
            geometry,
            as_drawn: 0.0,
            initial: None,
            geared_start: None,
            initial_rate: None,
            drive: None,
        }
    }

    /// The value about which its first coordinate is unwrapped.
    pub fn start_value(&self) -> f64 {
        self.initial.or(self.geared_start).unwrap_or(self.as_drawn)
    }

    /// The joint's coordinate of this index, if it has one.
    pub fn coordinate(&self, index: usize) -> Option<UnwrappedCoordinate> {
        let mut coordinate = UnwrappedCoordinate::new(self.geometry.coordinate(index)?.measure);
        if index == 0 {
            coordinate.offset = self.as_drawn;
            coordinate.last = self.start_value();
        }
        Some(coordinate)
    }
}

/// What a driven joint follows.
#[derive(Clone, Copy, Debug)]
pub enum DriveCommand {
    /// The value of its coordinate.
    Position(Quantity),
    /// The rate of its coordinate.
    Rate(Quantity),
}

/// A frame on a body.
#[derive(Clone, Debug)]
pub struct Marker {
    pub name: String,
    /// The body that carries it.
    pub body: usize,
    /// Its origin.
    pub point: Vec3,
    /// Its axes.
    pub axes: Mat3,
}

/// The directions that a wheel's angles are measured with. All are unit vectors, as drawn.
#[derive(Clone, Debug)]
pub struct Alignment {
    pub name: String,
    /// The chassis and the wheel.
    pub bodies: [usize; 2],
    /// The wheel's axle, pointing outward.
    pub outward: Vec3,
    /// The vehicle's axes, on the chassis. A planar model is a front view, and has no `forward`.
    pub forward: Option<Vec3>,
    pub up: Vec3,
}

/// A value that follows the inputs.
#[derive(Clone, Debug)]
pub enum Signal {
    /// The input of this index.
    Input(usize),
    /// An expression, and what each of its variables stands for: constants and earlier signals.
    Formula(Expression, Vec<Quantity>),
    /// An earlier value, clipped to plus or minus this limit.
    Clipped(Quantity, f64),
    /// The equations' law of this index, which reads the state.
    Law(usize),
}

impl Signal {
    /// The value, given those of the inputs and of the earlier signals.
    pub fn evaluate(&self, inputs: &[f64], signals: &[f64]) -> f64 {
        match self {
            Self::Input(index) => inputs.get(*index).copied().unwrap_or(f64::NAN),
            Self::Formula(expression, operands) => {
                expression.evaluate_with(|index| operands[index].get(signals))
            }
            Self::Clipped(value, limit) => value.get(signals).clamp(-limit, *limit),
            Self::Law(_) => f64::NAN,
        }
    }
}

impl Description {
    /// The ground alone, in three dimensions, under gravity along -z.
    pub(super) fn new(place: &Place) -> Self {
        Self {
            place: place.clone(),
            planar: false,
            gravity: Vec3::Z * -GRAVITY,
            equilibrium: None,
            bodies: vec![Body::massless("ground", place)],
            joints: Vec::new(),
            gears: Vec::new(),
            markers: Vec::new(),
            alignments: Vec::new(),
            elements: Vec::new(),
            road: Road::default(),
            inputs: Vec::new(),
            signals: Vec::new(),
            ode: ode::Definitions::default(),
            ode_settings: ode::Settings::default(),
            signal_formulas: HashMap::new(),
            effort_limits: Vec::new(),
            starts_if_unstable: false,
        }
    }

    pub(super) fn add_signal(&mut self, signal: Signal) -> Quantity {
        self.signals.push(signal);
        Quantity::Signal(self.signals.len() - 1)
    }

    pub(super) fn add_law(&mut self, law: ode::Law) -> Quantity {
        self.ode.laws.push(law);
        self.add_signal(Signal::Law(self.ode.laws.len() - 1))
    }

    pub(super) fn is_law(&self, quantity: Quantity) -> bool {
        matches!(quantity, Quantity::Signal(k) if matches!(self.signals[k], Signal::Law(_)))
    }

    /// How many efforts are beyond their limits.
    pub(super) fn clipped_efforts(&self, signals: &[f64]) -> u64 {
        let limits = self.effort_limits.iter();
        limits
            .filter(|(effort, limit)| effort.get(signals).abs() > *limit)
            .count() as u64
    }

    /// Whether the command of a driven joint depends on an input.
    pub(super) fn drives_with(&self, input: usize) -> bool {
        let depends =
            |on: Quantity, earlier: &[bool]| matches!(on, Quantity::Signal(k) if earlier[k]);
        let mut reached = Vec::new();
        for signal in &self.signals {
            reached.push(match signal {
                Signal::Input(index) => *index == input,
                Signal::Formula(_, operands) => operands.iter().any(|&on| depends(on, &reached)),
                Signal::Clipped(value, _) => depends(*value, &reached),
                Signal::Law(_) => false,
            });
        }
        let mut commands = self.joints.iter().filter_map(|joint| joint.drive);
        commands.any(|(DriveCommand::Position(on) | DriveCommand::Rate(on))| depends(on, &reached))
    }

    pub(super) fn add_input(&mut self, input: Input) -> Quantity {
        self.inputs.push(input);
        self.add_signal(Signal::Input(self.inputs.len() - 1))
    }
}

/// The second joint's first coordinate is `ratio` times the first joint's, plus `offset`.
#[derive(Clone, Debug)]
pub struct Gear {
    pub name: String,
    pub joints: [usize; 2],
    pub ratio: f64,
    pub offset: f64,
}
