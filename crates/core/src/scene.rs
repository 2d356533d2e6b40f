//! The geometry of a plant, for drawing it.
//!
//! A scene is constant. The plant's *pose* places it: a list of numbers that is read between two
//! steps, and only on request.

use std::{fmt, sync::Arc};

use serde::Serialize;

/// A point or a direction, in world axes and in the model file's pose.
pub type Point = [f64; 3];
/// The height and the friction of a road at x and y.
pub type Terrain = Arc<dyn Fn(f64, f64) -> [f64; 2] + Send + Sync>;

/// The numbers of a body in a pose: its centre, and its quaternion with w first.
pub const BODY_POSE_LENGTH: usize = 7;

/// The geometry of a plant.
#[derive(Clone, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Scene {
    /// Its pose has each body but the ground, and then the road's height under each wheel.
    Mechanism {
        /// The direction against gravity.
        up: Point,
        /// Whether it moves only in the xy plane.
        planar: bool,
        /// The bodies, the ground first.
        bodies: Vec<InertiaBox>,
        /// The joints, springs and dampers.
        links: Vec<Connection>,
        /// The tyres.
        wheels: Vec<Wheel>,
        /// The road.
        #[serde(skip)]
        terrain: Option<Terrain>,
    },
    /// Its pose is a list of outputs.
    Aircraft {
        /// The name and unit of each.
        readings: Vec<(String, String)>,
    },
}

/// A body, as the uniform box that has its mass and its inertia.
#[derive(Clone, Serialize)]
pub struct InertiaBox {
    /// The mass.
    pub mass: f64,
    /// The centre of mass.
    pub centre: Point,
    /// The box's edges, the longest first. A bar has only that one, and a point mass has none.
    pub edges: [Point; 3],
}

/// A joint, a spring or a damper.
#[derive(Clone, Serialize)]
pub struct Connection {
    /// Its type, such as `revolute` or `spring`.
    pub kind: &'static str,
    /// The indices of its bodies.
    pub bodies: [usize; 2],
    /// Its point on each body.
    pub points: [Point; 2],
    /// A joint's axis.
    pub axis: Point,
}

/// A tyre.
#[derive(Clone, Serialize)]
pub struct Wheel {
    /// The index of its body.
    pub body: usize,
    /// Its centre.
    pub hub: Point,
    /// Its unloaded radius.
    pub radius: f64,
    /// Its axis of rotation, if it rolls.
    pub axle: Option<Point>,
}

impl Scene {
    /// How many numbers its pose has.
    pub fn pose_length(&self) -> usize {
        match self {
            Self::Mechanism { bodies, wheels, .. } => {
                BODY_POSE_LENGTH * (bodies.len() - 1) + wheels.len()
            }
            Self::Aircraft { readings } => readings.len(),
        }
    }

    /// The road, if there is one.
    pub fn terrain(&self) -> Option<&Terrain> {
        match self {
            Self::Mechanism { terrain, .. } => terrain.as_ref(),
            Self::Aircraft { .. } => None,
        }
    }
}

impl fmt::Debug for Scene {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scene").finish_non_exhaustive()
    }
}
