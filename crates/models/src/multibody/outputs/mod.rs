//! Computes the outputs that have been asked of a mechanism.

mod catalogue;

pub(super) use self::catalogue::{angles, names};

use self::catalogue::catalogue;
use super::{
    analysis::Reactions,
    description::{Description, GROUND},
    measure::Gauge,
    rigid::{BodyState, Motion},
    skeleton::Skeleton,
    system::System,
    turns::Turns,
};
use hardloop_core::signal::StateVisitor;
use hardloop_numerics::geometry::{Mat3, Vec3};

/// A vector that a frame has.
#[derive(Clone, Copy, Debug)]
enum Vector {
    Position,
    Velocity,
    Acceleration,
    SpecificForce,
    AngularVelocity,
    AngularAcceleration,
}

/// A point and some axes on a link.
#[derive(Clone, Copy, Debug)]
struct Frame {
    link: usize,
    point: Vec3,
    axes: Mat3,
}

/// How to compute one output.
#[derive(Clone, Copy, Debug)]
enum Probe {
    Component {
        frame: Frame,
        vector: Vector,
        local: bool,
        axis: usize,
    },
    Quaternion(Frame, usize),
    SideSlip(Frame),
    /// A gauge between two links, or its first or second derivative.
    Gauge([usize; 2], Gauge, usize),
    /// A joint's force (0 to 2), its torque (3 to 5) or its effort (6).
    Reaction(usize, usize),
    /// An element's output.
    Element(usize, usize),
    /// The sum of the kinetic and the potential energy with these weights.
    Energy([f64; 2]),
    ConstraintError,
    Iterations,
}

/// The outputs that have been asked for.
#[derive(Default)]
pub(super) struct Outputs {
    requested: Vec<(String, &'static str)>,
    /// Their links are indices of `motions`.
    probes: Vec<Probe>,
    /// Each link that a probe reads, with room for its motion.
    motions: Vec<(usize, Motion)>,
    /// The probes that count turns, each with the angle that it starts near.
    angles: Vec<(usize, f64)>,
    reactions: Option<Reactions>,
    /// Whether locating every link is needed, or is quicker than locating each one that is read.
    needs_all: bool,
}

impl Outputs {
    /// The index and the unit of an output, which is computed from now on.
    pub fn request(
        &mut self,
        name: &str,
        description: &Description,
        skeleton: &Skeleton,
        turns: &Turns,
    ) -> Option<(usize, &'static str)> {
        if let Some(index) = self.requested.iter().position(|known| known.0 == name) {
            return Some((index, self.requested[index].1));
        }
        let mut found = None;
        catalogue(
            description,
            skeleton,
            |part| name.starts_with(part),
            &mut |pieces, unit, probe| {
                if pieces.join(".") == name {
                    found = Some((unit, probe));
                }
            },
        );
        let (unit, mut probe) = found?;
        match &mut probe {
            Probe::Component { frame, .. }
            | Probe::Quaternion(frame, _)
            | Probe::SideSlip(frame) => frame.link = self.watch(frame.link),
            Probe::Gauge(links, gauge, order) => {
                turns.wind(*links, gauge);
                *links = links.map(|link| self.watch(link));
                if *order == 0 && gauge.measure.is_angle() {
                    self.angles.push((self.probes.len(), gauge.last));
                }
            }
            Probe::Reaction(..) if self.reactions.is_none() => {
                self.reactions = Some(Reactions::new(description, skeleton))
            }
            _ => {}
        }
        self.needs_all |= self.motions.len() > 3
            || matches!(
                probe,
                Probe::Element(..) | Probe::Energy(_) | Probe::Reaction(..)
            );
        self.requested.push((name.to_owned(), unit));
        self.probes.push(probe);
        Some((self.probes.len() - 1, unit))
    }

    fn watch(&mut self, link: usize) -> usize {
        self.motions
            .iter()
            .position(|known| known.0 == link)
            .unwrap_or_else(|| {
                self.motions.push((link, Motion::drawn(Vec3::ZERO)));
                self.motions.len() - 1
            })
    }

    /// Forgets the turns counted so far.
    pub fn restart(&mut self) {
        for &(index, start) in &self.angles {
            if let Probe::Gauge(_, gauge, _) = &mut self.probes[index] {
                gauge.last = start;
            }
        }
    }

    fn observe(&mut self, system: &mut System) {
        if self.needs_all {
            system.locate();
        }
        for (link, motion) in self.motions.iter_mut().filter(|known| known.0 != GROUND) {
            *motion = system.motion(*link);
        }
    }

    /// Counts the turns of the angles, whether or not they are measured after this step.
    pub fn follow(&mut self, system: &mut System) {
        if !self.angles.is_empty() {
            self.observe(system);
        }
        for &(index, _) in &self.angles {
            if let Probe::Gauge(links, gauge, _) = &mut self.probes[index] {
                gauge.last = gauge
                    .read(links.map(|link| &self.motions[link].1.state))
                    .value;
            }
        }
    }

    /// The greatest speed at which the two bodies of a counted angle turned, when last followed.
    pub fn fastest_turn(&self) -> f64 {
        let speeds = self.angles.iter().filter_map(|&(index, _)| {
            let Probe::Gauge(links, ..) = &self.probes[index] else {
                return None;
            };
            let [a, b] = links.map(|link| self.motions[link].1.state.angular_velocity);
            Some((a - b).dot(a - b))
        });
        speeds.fold(0.0, f64::max).sqrt()
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        for &(index, _) in &self.angles {
            if let Probe::Gauge(_, gauge, _) = &mut self.probes[index] {
                state.number(&mut gauge.last);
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
        self.observe(system);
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
                Probe::Gauge(links, ref gauge, order) => {
                    let [a, b] = links.map(motion);
                    let reading = gauge.read([&a.state, &b.state]);
                    match order {
                        0 => reading.value,
                        1 => reading.rate([&a.state, &b.state]),
                        _ => {
                            reading.bias
                                + a.along(reading.gradient[0])
                                + b.along(reading.gradient[1])
                        }
                    }
                }
                Probe::Element(element, output) => {
                    let equations = &system.equations;
                    equations.elements[element]
                        .force
                        .output(output, &equations.instant(element))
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
                Probe::ConstraintError => system.constraint_error(),
                Probe::Iterations => f64::from(iterations),
            };
        }
    }
}

/// The angle of a frame's velocity to the left of its x axis. It fades to zero at a standstill.
fn side_slip(body: &BodyState, frame: &Frame) -> f64 {
    const CRAWL: f64 = 0.1;
    let velocity = body.velocity_at(body.arm(frame.point));
    let [ahead, left, _] = frame.axes.0.map(|axis| velocity.dot(body.rotation * axis));
    left.atan2(ahead.abs().max(CRAWL))
}

impl Vector {
    fn of(self, motion: &Motion, point: Vec3, gravity: Vec3) -> Vec3 {
        let arm = motion.state.arm(point);
        match self {
            Self::Position => motion.state.centre + arm,
            Self::Velocity => motion.state.velocity_at(arm),
            Self::Acceleration => motion.acceleration_at(arm),
            Self::SpecificForce => motion.acceleration_at(arm) - gravity,
            Self::AngularVelocity => motion.state.angular_velocity,
            Self::AngularAcceleration => motion.angular_acceleration,
        }
    }
}
