//! The fastest rotation that a mechanism's integrator must resolve.

use super::coordinates::{Coordinates, ModelPart};

/// Natural coordinates must resolve every rotation, and relative ones all but a balanced wheel's
/// spin.
pub(super) struct RotationRate {
    /// For each constraint row, the inverse of its length, or zero if it is not a distance. A
    /// distance's bias is its length times the square of its rotation rate.
    inverse_lengths: Vec<f64>,
    /// The links whose angular velocity counts, each with the square of its weight.
    pub links: Vec<(usize, f64)>,
}

impl RotationRate {
    /// `rods` are the rows of distance joints in rising order, each with its length.
    pub fn new(coordinates: &dyn Coordinates, rods: impl Iterator<Item = (usize, f64)>) -> Self {
        let lengths = coordinates
            .internal()
            .map_or(Vec::new(), |internal| internal.lengths());
        let inverse = |length: Option<f64>| length.map_or(0.0, f64::recip);
        let mut inverse_lengths: Vec<f64> = lengths.into_iter().map(inverse).collect();
        for (row, length) in rods {
            inverse_lengths.resize(row, 0.0);
            inverse_lengths.push(length.recip());
        }
        Self {
            inverse_lengths,
            links: Vec::new(),
        }
    }

    fn of_rows(&self, bias: &[f64]) -> impl Iterator<Item = f64> {
        bias.iter()
            .zip(&self.inverse_lengths)
            .map(|(bias, inverse)| bias * inverse)
    }

    fn of_links(&self, coordinates: &dyn Coordinates) -> impl Iterator<Item = f64> {
        let states = coordinates.links();
        self.links.iter().map(|&(link, weight)| {
            let spin = states[link].angular_velocity;
            weight * spin.dot(spin)
        })
    }

    #[inline(always)]
    pub fn fastest_squared(&self, bias: &[f64], coordinates: &dyn Coordinates) -> f64 {
        let greater = |largest: f64, square: f64| if square > largest { square } else { largest };
        let of_rows = self.of_rows(bias).fold(0.0, greater);
        if self.links.is_empty() {
            return of_rows;
        }
        self.of_links(coordinates).fold(of_rows, greater)
    }

    pub fn fastest_part(
        &self,
        bias: &[f64],
        coordinates: &dyn Coordinates,
        owner: impl Fn(usize) -> Option<ModelPart>,
    ) -> Option<ModelPart> {
        let fastest = self.fastest_squared(bias, coordinates);
        match self
            .of_links(coordinates)
            .position(|square| square == fastest)
        {
            Some(index) => Some(ModelPart::Link(self.links[index].0)),
            None => owner(self.of_rows(bias).position(|square| square == fastest)?),
        }
    }
}
