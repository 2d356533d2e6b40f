//! The ways of turning a description into equations.

use super::{
    coordinates::{self, CoordinateLayout},
    description::Description,
    rotors,
    topology::Topology,
};
use hardloop_core::input::{Error, Result};

/// Relative coordinates are quicker in space up to about this many coupled joints for each link.
const MAX_PAIRS_PER_LINK: f64 = 40.0;
/// With more coupled joints than this, their matrix would take gigabytes.
const MAX_JOINT_PAIRS: f64 = 1e7;

/// A choice of coordinates and of the method that integrates them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Formulation {
    /// Chosen from the mechanism's structure.
    #[default]
    Auto,
    /// Natural coordinates, an augmented Lagrangian and the trapezoidal rule.
    Penalty,
    /// Relative coordinates with cut joints, an augmented Lagrangian and the trapezoidal rule.
    SemiRecursive,
    /// Natural coordinates, the augmented system with Baumgarte's stabilisation, and RK4.
    Index1,
}

impl Formulation {
    /// Every choice, with its name in rig files.
    pub const ALL: [(&str, Self); 4] = [
        ("auto", Self::Auto),
        ("penalty", Self::Penalty),
        ("semi-recursive", Self::SemiRecursive),
        ("index-1", Self::Index1),
    ];

    /// The name in rig files.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].0
    }

    /// The formulation that this choice means for `topology`, if it can run it.
    pub(super) fn resolve(self, description: &Description, topology: &Topology) -> Result<Self> {
        let is_shallow = || {
            coordinates::coupled_joint_pairs(topology)
                <= MAX_PAIRS_PER_LINK * topology.tree.len() as f64
        };
        // In a plane natural coordinates are quicker, but only relative ones integrate a steady
        // spin exactly.
        let prefers_relative = || !topology.planar || rotors::has_rotor(description, topology);
        match self {
            Self::Auto if prefers_relative() && is_shallow() => Ok(Self::SemiRecursive),
            Self::Auto => Ok(Self::Penalty),
            Self::SemiRecursive if coordinates::coupled_joint_pairs(topology) > MAX_JOINT_PAIRS => {
                Err(
                    Error::new("this model's chains and loops are too long for `semi-recursive`")
                        .with_help("`penalty` can run it"),
                )
            }
            chosen => Ok(chosen),
        }
    }

    /// Its coordinates. The pattern allows forces and drives between `pairs` of links.
    pub(super) fn layout(self, topology: &Topology, pairs: &[[usize; 2]]) -> CoordinateLayout {
        match self {
            Self::SemiRecursive => coordinates::relative(topology, pairs),
            _ => coordinates::natural(topology, pairs),
        }
    }
}
