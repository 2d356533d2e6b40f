//! How the force laws enter Newton's tangent.
//!
//! A law may read any motion, so its tangent is neither symmetric nor within the matrix's pattern.
//! The matrix gets only each law's stiffness along its own line of action, which is all that a
//! spring or a damper has. [`Equations::law_remainder`] multiplies by the rest.

use super::{
    ElementData, Equations,
    law_term::{LawTerm, dot},
    laws::{CompiledLaws, LawSignal, Laws},
};
use crate::multibody::{
    coordinates::JacobianBlock,
    description::{Description, GROUND, Signal},
    forces::{ForceContext, Load, Quantity},
    rigid::{BodyState, Wrench},
};
use hardloop_numerics::{geometry::Vec3, linalg::SymmetricMatrix};

/// The most groups. More terms than this on the same bodies have few independent directions, which
/// GMRES finds sooner.
const MAX_GROUPS: usize = 8;
/// The relative change in a signal that shows its effect on an element.
const PERTURBATION: f64 = 1e-6;

fn all_links(element: &ElementData) -> [usize; 4] {
    let ([a, b], [c, d]) = (
        element.jacobian.links,
        element.other_links().unwrap_or([GROUND; 2]),
    );
    [a, b, c, d]
}

/// The change in an element's wrenches for each unit of a signal.
fn sensitivity(
    element: &ElementData,
    states: &[BodyState],
    (signals, signal): (&mut [f64], usize),
    elapsed: f64,
) -> [Wrench; 4] {
    let value = signals[signal];
    let moved = value + PERTURBATION * value.abs().max(1.0);
    let [after, before] = [moved, value].map(|value| {
        signals[signal] = value;
        let context = ForceContext {
            bodies: element.jacobian.links.map(|link| &states[link]),
            other_bodies: element.other_bodies(states),
            signals,
            elapsed,
            before: element.before.filter(|_| elapsed > 0.0),
        };
        let mut load = Load::default();
        element.force.apply(&context, &mut load);
        let ([a, b], [c, d]) = (load.wrenches, load.other_wrenches);
        [a, b, c, d]
    });
    let links = all_links(element);
    std::array::from_fn(|side| match links[side] {
        GROUND => Wrench::default(),
        _ => (after[side] + -before[side]) * (1.0 / (moved - value)),
    })
}

impl Equations {
    /// Adds the model's own equations. The pattern of `matrix` must cover their motions' links.
    pub fn add_laws(
        &mut self,
        compiled: &CompiledLaws,
        description: &Description,
        matrix: &SymmetricMatrix,
    ) {
        let law_of = |signal: usize| match description.signals[signal] {
            Signal::Law(law) => Some(law),
            _ => None,
        };
        let signals = (0..description.signals.len()).filter_map(|index| {
            Some(LawSignal {
                index,
                law: law_of(index)?,
                held: None,
            })
        });
        let mut laws = Laws::new(compiled, signals.collect(), &|links| {
            JacobianBlock::new(links, &self.coordinates.blocks(links), matrix)
        });
        // For each motion, a bit for each group that moves it.
        let mut used = vec![0_u32; compiled.motions.len()];
        for (element, data) in self.elements.iter().enumerate() {
            let links = all_links(data);
            let is_own = |link: &usize| *link == GROUND || links.contains(link);
            let mut quantities = data.force.quantities();
            while let Some(quantity) = quantities.pop() {
                let Quantity::Signal(signal) = quantity else {
                    continue;
                };
                let Some(law) = law_of(signal).filter(|_| !quantities.contains(&quantity)) else {
                    continue;
                };
                let own_motions: Vec<_> = (0..used.len())
                    .filter(|&motion| compiled.motions[motion].0.iter().all(is_own))
                    .collect();
                let taken = own_motions.iter().fold(0, |bits, &it| bits | used[it]);
                let group = Some(taken.trailing_ones() as usize)
                    .filter(|&group| group < MAX_GROUPS && !own_motions.is_empty());
                if let Some(group) = group {
                    own_motions.iter().for_each(|&it| used[it] |= 1 << group);
                    laws.groups = laws.groups.max(group + 1);
                }
                laws.terms.push(LawTerm {
                    element,
                    signal,
                    law,
                    links,
                    gradient: Default::default(),
                    jacobian: data.jacobian.clone(),
                    own_motions,
                    group,
                    weight: 0.0,
                    secant: 0.0,
                    held_damping: 0.0,
                });
            }
        }
        self.laws = Some(Box::new(laws));
    }

    /// Finds each term's line of action at the located state, `elapsed` into a sub-step.
    pub fn fill_law_terms(&mut self, elapsed: f64) {
        for term in self.laws.iter_mut().flat_map(|laws| &mut laws.terms) {
            term.gradient = sensitivity(
                &self.elements[term.element],
                self.coordinates.links(),
                (&mut self.signals, term.signal),
                elapsed,
            );
            self.elements[term.element].fill_wrenches(
                &*self.coordinates,
                term.gradient,
                &mut term.jacobian,
            );
        }
    }

    /// Adds each term's stiffness and damping along its line of action to `values`. The `gains`
    /// are those of the positions and of the velocities.
    pub fn add_law_tangent(&mut self, elapsed: f64, gains: [f64; 2], values: &mut [f64]) {
        self.fill_law_terms(elapsed);
        let Some(laws) = &mut self.laws else { return };
        for motion in &mut laws.motions {
            let gradients = [motion.reading.by_pose, motion.reading.by_velocity];
            self.coordinates.fill(&gradients, &mut motion.jacobian);
        }
        for group in (0..laws.groups).map(Some) {
            laws.motion_change.fill(0.0);
            for term in laws.terms.iter().filter(|term| term.group == group) {
                let scale = 1.0 / term.squared_length(self.size).max(f64::MIN_POSITIVE);
                for &index in &term.own_motions {
                    let motion = &laws.motions[index];
                    for (side, link) in motion.jacobian.links.into_iter().enumerate() {
                        let gradient = motion.reading.by_pose[side] * gains[0]
                            + motion.reading.by_velocity[side] * gains[1];
                        for (_, own) in term
                            .links
                            .into_iter()
                            .zip(term.gradient)
                            .filter(|it| it.0 == link)
                        {
                            laws.motion_change[index] += scale * dot(gradient, own, self.size);
                        }
                    }
                }
            }
            laws.propagate_change();
            for term in laws.terms.iter_mut().filter(|term| term.group == group) {
                term.weight = (-laws.law_change[term.law]).max(0.0);
            }
        }
        for term in &laws.terms {
            let weight = term.weight.max(term.secant);
            if weight > 0.0 {
                term.jacobian.add_normal([weight, 0.0, 0.0], values);
            }
        }
    }

    /// Sets each law's change to what a `change` in the accelerations causes, by these `gains`.
    pub fn law_response(&mut self, change: &[f64], gains: [f64; 2]) {
        let Some(laws) = &mut self.laws else { return };
        for (motion, result) in laws.motions.iter().zip(&mut laws.motion_change) {
            let Vec3([by_pose, by_velocity, _]) = motion.jacobian.multiply(change);
            *result = gains[0] * by_pose + gains[1] * by_velocity;
        }
        laws.propagate_change();
    }

    /// Sets `force` to the part of the laws' response to `change` that the matrix lacks, and says
    /// whether that is more than round-off.
    pub fn law_remainder(&mut self, change: &[f64], gains: [f64; 2], force: &mut [f64]) -> bool {
        self.law_response(change, gains);
        force.fill(0.0);
        let Some(laws) = &self.laws else { return false };
        let mut is_significant = false;
        for term in &laws.terms {
            let exact = laws.law_change[term.law];
            let remainder = exact + term.weight * term.jacobian.multiply(change).0[0];
            if remainder.abs() > 1e-9 * exact.abs() {
                term.jacobian.add_transposed(Vec3::X * remainder, force);
                is_significant = true;
            }
        }
        is_significant
    }
}
