//! A wheel's camber and toe.

use super::{description::Alignment, joint::JointKind, measure::Measure, topology::Topology};
use hardloop_numerics::geometry::Vec3;

/// A hinge is a wheel's bearing if the cosine of its angle to the axle is at least this,
const MIN_BEARING_COSINE: f64 = 0.8;
/// and if it passes within this many radii of gyration of the wheel's centre of mass.
const MAX_BEARING_OFFSET: f64 = 0.25;

impl Alignment {
    /// Each angle's output name and that of its rate, and what it measures.
    pub(super) fn angles(&self, topology: &Topology) -> Vec<([&'static str; 2], Measure)> {
        let axle = self.bearing_axis(topology).unwrap_or(self.outward);
        let camber = Measure::Elevation([-self.up, axle]);
        let mut angles = vec![(["camber", "camber_rate"], camber)];
        if let Some(forward) = self.forward {
            let left = self.up.cross(forward);
            let side = left * left.dot(axle).signum();
            angles.push((["toe", "toe_rate"], Measure::Angle([side, forward], axle)));
        }
        angles
    }

    /// The outward axis of the hinge that the wheel spins on. Any other direction on the wheel
    /// would wobble as it turns.
    fn bearing_axis(&self, topology: &Topology) -> Option<Vec3> {
        let index = topology.link_of[self.bodies[1]];
        let wheel = &topology.links[index];
        let gyration = (wheel.inertia.trace() / (2.0 * wheel.mass)).sqrt();
        wheel.connections.iter().find_map(|&connection| {
            let connection = &topology.connections[connection];
            let (geometry, side) = (
                connection.geometry,
                usize::from(connection.links[1] == index),
            );
            let (axis, arm) = (geometry.axes[side], wheel.centre - geometry.points[side]);
            let cosine = axis.dot(self.outward);
            let is_bearing = matches!(geometry.kind, JointKind::Revolute | JointKind::Cylindrical)
                && cosine.abs() >= MIN_BEARING_COSINE
                && arm.across(axis).norm() <= MAX_BEARING_OFFSET * gyration;
            is_bearing.then(|| axis * cosine.signum())
        })
    }
}
