//! Computes the outputs that have been asked of a mechanism.

mod catalogue;
mod motions;
mod probe;

pub(super) use self::{
    catalogue::{angles, names},
    motions::compile_laws,
};

use self::{
    catalogue::find,
    probe::{Probe, side_slip},
};
use super::{
    analysis::Reactions,
    description::{Description, GROUND},
    equilibrium_angles::EquilibriumAngles,
    rigid::Motion,
    system::System,
    topology::Topology,
};
use crate::ode::Ode;
use hardloop_core::signal::StateVisitor;
use hardloop_numerics::geometry::Vec3;

/// The outputs that have been asked for.
#[derive(Default)]
pub(super) struct Outputs {
    requested: Vec<(String, String)>,
    /// Their links are indices of `motions`.
    probes: Vec<Probe>,
    /// Each link that a probe reads, with its latest motion.
    motions: Vec<(usize, Motion)>,
    /// The probes whose angles are unwrapped, each with its starting value.
    angles: Vec<(usize, f64)>,
    reactions: Option<Reactions>,
    /// Whether locating every link is needed, or is quicker than locating each one that is read.
    needs_all_links: bool,
}

impl Outputs {
    /// The index and the unit of an output, which is computed from now on.
    pub fn request(
        &mut self,
        name: &str,
        description: &Description,
        topology: &Topology,
        equilibrium_angles: &EquilibriumAngles,
        ode: Option<&Ode>,
    ) -> Option<(usize, String)> {
        if let Some(index) = self.requested.iter().position(|known| known.0 == name) {
            return Some((index, self.requested[index].1.clone()));
        }
        let own = ode.and_then(|ode| {
            let index = ode.output_index(name)?;
            Some((&*ode.outputs()[index].unit, Probe::Equation(index)))
        });
        let (unit, mut probe) = own.or_else(|| find(name, description, topology))?;
        match &mut probe {
            Probe::Component { frame, .. }
            | Probe::Quaternion(frame, _)
            | Probe::SideSlip(frame) => frame.link = self.motion_index(frame.link),
            Probe::UnwrappedCoordinate(links, coordinate, order) => {
                equilibrium_angles.apply(*links, coordinate);
                *links = links.map(|link| self.motion_index(link));
                if *order == 0 && coordinate.measure.is_angle() {
                    self.angles.push((self.probes.len(), coordinate.last));
                }
            }
            Probe::Reaction(..) if self.reactions.is_none() => {
                self.reactions = Some(Reactions::new(description, topology))
            }
            _ => {}
        }
        self.needs_all_links |= self.motions.len() > 3
            || matches!(
                probe,
                Probe::Element(..) | Probe::Energy(_) | Probe::Reaction(..)
            );
        self.requested.push((name.to_owned(), unit.to_owned()));
        self.probes.push(probe);
        Some((self.probes.len() - 1, unit.to_owned()))
    }

    fn motion_index(&mut self, link: usize) -> usize {
        self.motions
            .iter()
            .position(|known| known.0 == link)
            .unwrap_or_else(|| {
                self.motions.push((link, Motion::drawn(Vec3::ZERO)));
                self.motions.len() - 1
            })
    }

    /// Resets the unwrapping of the angles.
    pub fn restart(&mut self) {
        for &(index, start) in &self.angles {
            if let Probe::UnwrappedCoordinate(_, coordinate, _) = &mut self.probes[index] {
                coordinate.last = start;
            }
        }
    }

    fn update_motions(&mut self, system: &mut System) {
        if self.needs_all_links {
            system.locate();
        }
        for (link, motion) in self.motions.iter_mut().filter(|known| known.0 != GROUND) {
            *motion = system.motion(*link);
        }
    }

    /// Unwraps the angles, whether or not they are measured after this step.
    pub fn unwrap_angles(&mut self, system: &mut System) {
        if !self.angles.is_empty() {
            self.update_motions(system);
        }
        for &(index, _) in &self.angles {
            if let Probe::UnwrappedCoordinate(links, coordinate, _) = &mut self.probes[index] {
                coordinate.last = coordinate
                    .read(links.map(|link| &self.motions[link].1.state))
                    .value;
            }
        }
    }

    /// The largest relative angular speed across an unwrapped angle, as of the last unwrapping.
    pub fn max_rotation_rate(&self) -> f64 {
        let speeds = self.angles.iter().filter_map(|&(index, _)| {
            let Probe::UnwrappedCoordinate(links, ..) = &self.probes[index] else {
                return None;
            };
            let [a, b] = links.map(|link| self.motions[link].1.state.angular_velocity);
            Some((a - b).dot(a - b))
        });
        speeds.fold(0.0, f64::max).sqrt()
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        for &(index, _) in &self.angles {
            if let Probe::UnwrappedCoordinate(_, coordinate, _) = &mut self.probes[index] {
                state.number(&mut coordinate.last);
            }
        }
    }

    pub fn measure(
        &mut self,
        system: &mut System,
        gravity: Vec3,
        iterations: u32,
        values: &mut [f64],
    ) {
        let gravity = gravity + system.tilt();
        self.update_motions(system);
        if let Some(reactions) = &mut self.reactions {
            reactions.update(system);
        }
        // The four numbers of a quaternion are four probes.
        let mut quaternion = None;
        for (value, probe) in values.iter_mut().zip(&self.probes) {
            let motion = |link: usize| &self.motions[link].1;
            *value = match *probe {
                Probe::Component {
                    ref frame,
                    vector,
                    local,
                    axis,
                } => {
                    let motion = motion(frame.link);
                    let vector = vector.of(motion, frame.point, gravity);
                    if local {
                        vector.dot(motion.state.rotation * frame.axes.0[axis])
                    } else {
                        vector.0[axis]
                    }
                }
                Probe::Quaternion(ref frame, index) => {
                    let key = (frame.link, &frame.axes);
                    let known = quaternion.filter(|&(of, _)| of == key);
                    let whole = || {
                        (
                            key,
                            (motion(frame.link).state.rotation * frame.axes).quaternion(),
                        )
                    };
                    quaternion.insert(known.unwrap_or_else(whole)).1[index]
                }
                Probe::SideSlip(ref frame) => side_slip(&motion(frame.link).state, frame),
                Probe::UnwrappedCoordinate(links, ref coordinate, order) => {
                    let [a, b] = links.map(motion);
                    let measured = coordinate.read([&a.state, &b.state]);
                    match order {
                        0 => measured.value,
                        1 => measured.rate([&a.state, &b.state]),
                        _ => {
                            measured.bias
                                + a.along(measured.gradient[0])
                                + b.along(measured.gradient[1])
                        }
                    }
                }
                Probe::Element(element, output) => {
                    let equations = &system.equations;
                    equations.elements[element]
                        .force
                        .output(output, &equations.force_context(element))
                }
                Probe::Energy(weights) => {
                    let [kinetic, potential] = system.equations.energy(&system.velocity);
                    weights[0] * kinetic + weights[1] * potential
                }
                Probe::Reaction(joint, component) => {
                    self.reactions.as_ref().map_or(f64::NAN, |reactions| {
                        let (wrench, effort) = (
                            reactions.joints[joint].wrench,
                            reactions.joints[joint].effort,
                        );
                        [wrench.force.0, wrench.torque.0, [effort; 3]].as_flattened()[component]
                    })
                }
                Probe::Equation(index) => {
                    let laws = system.equations.laws.as_mut();
                    laws.map_or(f64::NAN, |laws| laws.ode.output(index))
                }
                Probe::ConstraintError => system.constraint_error(),
                Probe::Iterations => f64::from(iterations),
            };
        }
    }
}
