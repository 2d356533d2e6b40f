//! The whole turns that angles make while a mechanism sinks to its equilibrium at load.

use super::description::Description;
use super::measure::Gauge;
use super::outputs;
use super::skeleton::Skeleton;
use super::system::System;

/// Angles between pairs of links. Nobody has asked for an output yet, so all are followed.
#[derive(Default)]
pub(super) struct Turns {
    /// Each with the value that it started near.
    angles: Vec<([usize; 2], Gauge, f64)>,
}

impl Turns {
    pub fn of_every_angle(description: &Description, skeleton: &Skeleton) -> Self {
        let angles = outputs::angles(description, skeleton).into_iter();
        Self {
            angles: angles
                .map(|(links, gauge)| (links, gauge, gauge.last))
                .collect(),
        }
    }

    pub fn follow(&mut self, system: &mut System, links: usize) {
        system.locate();
        let states: Vec<_> = (0..links).map(|link| system.motion(link).state).collect();
        for (links, gauge, _) in &mut self.angles {
            gauge.last = gauge.read(links.map(|link| &states[link])).value;
        }
    }

    /// Forgets the angles that ended too near their start to be mistaken.
    pub fn keep_far_ones(&mut self) {
        self.angles
            .retain(|(_, gauge, start)| (gauge.last - start).abs() > 1.0);
    }

    /// Has `gauge` count from where the equilibrium left it.
    pub fn wind(&self, links: [usize; 2], gauge: &mut Gauge) {
        let is_same = |known: &&([usize; 2], Gauge, f64)| {
            (
                known.0,
                Gauge {
                    last: known.2,
                    ..known.1
                },
            ) == (links, *gauge)
        };
        if let Some(known) = self.angles.iter().find(is_same) {
            *gauge = known.1;
        }
    }
}
