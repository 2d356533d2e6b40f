//! States that the equations allow and no real mechanism has. Only an observer leads a model there.

use super::plan::Plan;
use super::system::System;

/// At a standstill this is a tread that slides at 5 m/s. A locked wheel has 1.
const MAX_SLIP_RATIO: f64 = 50.0;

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
    let grips = |index: usize| {
        let force = &equations.elements[index].force;
        let slip = force.outputs().iter().position(|it| it.0 == "slip_ratio");
        slip.is_none_or(|slip| force.output(slip, &equations.instant(index)).abs() < MAX_SLIP_RATIO)
    };
    payloads().all(|(link, mass)| mass >= 0.0 || has_mass(link)) && (0..elements.len()).all(grips)
}
