//! Detects states that the equations allow but no real mechanism has. Only an observer causes them.

use super::{compiled::CompiledModel, forces::Visual, rigid::BodyState, system::System};
use hardloop_numerics::geometry::Vec3;

/// The largest slip speed: this many times the hub's speed, plus this many m/s.
const MAX_WHEELSPIN: [f64; 2] = [2.0, 10.0];
/// A wheel cannot travel one way and roll the other, both faster than this, in m/s.
const MAX_COUNTER_ROTATION: f64 = 3.0;

/// Whether every link has some mass left, and every tyre a slip that a vehicle can have.
pub(super) fn are_satisfied(model: &CompiledModel, system: &mut System) -> bool {
    system.locate();
    let (equations, topology) = (&system.equations, &model.topology);
    let elements = &model.description.elements;
    let payloads = || {
        elements.iter().filter_map(|element| {
            let mass = element.force.mass()?.1.get(&equations.signals);
            Some((topology.link_of[element.bodies[1]], mass))
        })
    };
    let has_mass = |link: usize| {
        let carried = payloads().filter(|payload| payload.0 == link);
        topology.links[link].mass + carried.map(|payload| payload.1).sum::<f64>() > 0.0
    };
    let rolls = |index: usize| match elements[index].force.visual() {
        Some(Visual::Tyre(tyre, Some(axle))) => {
            let wheel = equations.force_context(index).bodies[1];
            has_plausible_slip(wheel, [tyre.hub, axle, tyre.up], tyre.radius)
        }
        _ => true,
    };
    payloads().all(|(link, mass)| mass >= 0.0 || has_mass(link)) && (0..elements.len()).all(rolls)
}

fn has_plausible_slip(wheel: &BodyState, [hub, axle, up]: [Vec3; 3], radius: f64) -> bool {
    let (axle, velocity) = (wheel.rotation * axle, wheel.velocity_at(wheel.arm(hub)));
    let travel = velocity.dot(axle.cross(up));
    let tread = wheel.angular_velocity.dot(axle) * radius;
    let is_reversed = travel * tread < 0.0 && travel.abs().min(tread.abs()) > MAX_COUNTER_ROTATION;
    !is_reversed && (tread - travel).abs() < MAX_WHEELSPIN[0] * velocity.norm() + MAX_WHEELSPIN[1]
}
