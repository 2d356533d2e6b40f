//! States that the equations allow and no real mechanism has. Only an observer leads a model there.

use super::{forces::Outline, plan::Plan, rigid::BodyState, system::System};
use hardloop_numerics::geometry::Vec3;

/// A tread may outrun its hub by this many times the hub's speed, and by this many m/s more.
const MAX_WHEELSPIN: [f64; 2] = [2.0, 10.0];
/// A wheel that travels faster than this, in m/s, does not roll that fast the other way.
const MAX_COUNTER_ROTATION: f64 = 3.0;

/// Whether every link has some mass left, and every tyre a slip that a vehicle can have.
pub(super) fn is_plausible(plan: &Plan, system: &mut System) -> bool {
    system.locate();
    let (equations, skeleton) = (&system.equations, &plan.skeleton);
    let elements = &plan.description.elements;
    let payloads = || {
        elements.iter().filter_map(|element| {
            let mass = element.force.mass()?.1.get(&equations.signals);
            Some((skeleton.link_of[element.bodies[1]], mass))
        })
    };
    let has_mass = |link: usize| {
        let carried = payloads().filter(|payload| payload.0 == link);
        skeleton.links[link].mass + carried.map(|payload| payload.1).sum::<f64>() > 0.0
    };
    let rolls = |index: usize| match elements[index].force.outline() {
        Some(Outline::Tyre(tyre, Some(axle))) => {
            let wheel = equations.instant(index).bodies[1];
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
