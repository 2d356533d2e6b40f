//! What a plant looks like, for whoever draws it.
//!
//! A sketch is constant. What moves it is the plant's *pose*, a list of numbers that is read
//! between two steps, and only when someone asks.

use std::{fmt, sync::Arc};

use serde::Serialize;

/// A point or a direction, in world axes and in the drawn pose.
pub type Point = [f64; 3];
/// The height and the friction of a road at x and y.
pub type Terrain = Arc<dyn Fn(f64, f64) -> [f64; 2] + Send + Sync>;

/// The numbers of a body in a pose: its centre, and its quaternion with w first.
pub const BODY_POSE: usize = 7;

/// The shape of a plant.
#[derive(Clone, Serialize)]
#[serde(transparent)]
pub struct Sketch(pub Figure);

#[derive(Clone, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Figure {
    /// Its pose has each body but the ground, and then the road's height under each wheel.
    Mechanism {
        up: Point,
        planar: bool,
        /// The ground first.
        bodies: Vec<Solid>,
        links: Vec<Link>,
        wheels: Vec<Wheel>,
        #[serde(skip)]
        terrain: Option<Terrain>,
    },
    /// Its pose has these outputs, each given by its name and unit.
    Aircraft { readings: Vec<(String, String)> },
}

/// A body, as the uniform block that has its mass and its inertia.
#[derive(Clone, Serialize)]
pub struct Solid {
    pub mass: f64,
    pub centre: Point,
    /// The block's edges, the longest first. A bar has only that one, and a point mass has none.
    pub edges: [Point; 3],
}

/// A joint, a spring or a damper.
#[derive(Clone, Serialize)]
pub struct Link {
    pub kind: &'static str,
    pub bodies: [usize; 2],
    pub points: [Point; 2],
    pub axis: Point,
}

#[derive(Clone, Serialize)]
pub struct Wheel {
    pub body: usize,
    pub hub: Point,
    pub radius: f64,
    /// A wheel that does not roll has none.
    pub axle: Option<Point>,
}

impl Sketch {
    /// How many numbers its pose has.
    pub fn pose_length(&self) -> usize {
        match &self.0 {
            Figure::Mechanism { bodies, wheels, .. } => {
                BODY_POSE * (bodies.len() - 1) + wheels.len()
            }
            Figure::Aircraft { readings } => readings.len(),
        }
    }

    pub fn terrain(&self) -> Option<&Terrain> {
        match &self.0 {
            Figure::Mechanism { terrain, .. } => terrain.as_ref(),
            Figure::Aircraft { .. } => None,
        }
    }
}

impl fmt::Debug for Sketch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sketch").finish_non_exhaustive()
    }
}
