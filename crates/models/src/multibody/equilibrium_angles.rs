//! The unwrapped angles at the static equilibrium that is found at load.

use super::{measure::UnwrappedCoordinate, system::System};

/// Angles between pairs of links. No output has been requested yet, so all are unwrapped.
#[derive(Default)]
pub(super) struct EquilibriumAngles {
    /// Each with the value that it started near.
    angles: Vec<([usize; 2], UnwrappedCoordinate, f64)>,
}

impl EquilibriumAngles {
    pub fn new(angles: Vec<([usize; 2], UnwrappedCoordinate)>) -> Self {
        let angles = angles.into_iter();
        Self {
            angles: angles
                .map(|(links, coordinate)| (links, coordinate, coordinate.last))
                .collect(),
        }
    }

    pub fn unwrap_angles(&mut self, system: &mut System, links: usize) {
        system.locate();
        let states: Vec<_> = (0..links).map(|link| system.motion(link).state).collect();
        for (links, coordinate, _) in &mut self.angles {
            coordinate.last = coordinate.read(links.map(|link| &states[link])).value;
        }
    }

    /// Drops the angles that moved too little to need unwrapping.
    pub fn retain_moved(&mut self) {
        self.angles
            .retain(|(_, coordinate, start)| (coordinate.last - start).abs() > 1.0);
    }

    /// Sets `coordinate` to unwrap from its value at the equilibrium.
    pub fn apply(&self, links: [usize; 2], coordinate: &mut UnwrappedCoordinate) {
        let is_same = |known: &&([usize; 2], UnwrappedCoordinate, f64)| {
            (
                known.0,
                UnwrappedCoordinate {
                    last: known.2,
                    ..known.1
                },
            ) == (links, *coordinate)
        };
        if let Some(known) = self.angles.iter().find(is_same) {
            *coordinate = known.1;
        }
    }
}
