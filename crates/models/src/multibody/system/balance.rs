//! Keeps the energy of a mechanism that turns fast, or on and on.
//!
//! The trapezoidal rule with projections takes from a linkage a share of its energy in each radian
//! that is some times the cube of a sub-step's turn. A slow swing never notices that, but a crank
//! that makes thousands of turns would run down. So once that loss matters, each sub-step's
//! change in energy is compared with the work of the forces, and the spinning links get the difference.

use super::{System, Trouble};
use crate::multibody::{
    description::{Description, GROUND},
    drive::Drive,
    rigid::{BodyState, Wrench},
    skeleton::{Link, Skeleton},
};
use hardloop_core::signal::StateVisitor;
use hardloop_numerics::geometry::{Mat3, Vec3};

/// A sub-step that turns less than this many radians loses nothing that matters.
const LEAST_TURN: f64 = 0.002;
/// A link that turns this much in a sub-step takes its full share of a correction.
const FULL_TURN: f64 = 0.01;
/// The share of its energy that a linkage may lose in a sub-step, over the turn to the fourth.
const LOSS: f64 = 5.0;
/// RK4 loses as much over the turn to the sixth, and its loss is tolerated up to this.
const TOLERATED_EXPLICIT_LOSS: f64 = 1e-3;
/// The estimated loss from which the energy is kept, if a link spins on.
const TOLERATED_LOSS: f64 = 2e-4;
/// The same for any motion, within so many radians. A car's suspension stays below it.
const TOLERATED_RECENT_LOSS: f64 = 1e-3;
const RECENT: f64 = 100.0;
/// Each link's spin is sampled once a radian, and the sum keeps this share of itself each time.
const MEMORY: f64 = 0.9;
/// A link spins on if that sum reaches this many radians. No swing does.
const SPINS_ON: f64 = 4.0;

#[derive(Clone, Copy)]
struct Member {
    mass: f64,
    inertia: Mat3,
    /// A moment of inertia that even a point mass has.
    moment: f64,
    /// The first of the links that it is connected to, other than through the ground.
    group: usize,
    /// How much its angular velocity counts, squared.
    weight: f64,
    /// The sum of its sampled spins.
    turned: Vec3,
    /// Its state at the start of the sub-step and at the end, and the sum of its loads at both.
    states: [BodyState; 2],
    load: Wrench,
}

impl Member {
    fn kinetic_energy(&self, state: &BodyState) -> f64 {
        let spin = state.rotation.transposed() * state.angular_velocity;
        (self.mass * state.velocity.dot(state.velocity) + spin.dot(self.inertia * spin)) / 2.0
    }
}

/// What a correction needs of a group of links.
#[derive(Clone, Copy, Default)]
struct Group {
    /// The energy that it lacks.
    deficit: f64,
    /// The power of the correcting torques at its velocities, and at those that they would give it.
    power: f64,
    response: f64,
    /// Whether a drive in it moves. The work of that is not known well enough.
    is_driven: bool,
}

pub(in crate::multibody) struct Balance {
    members: Vec<Member>,
    groups: Vec<Group>,
    /// Each coordinate's group.
    group_of: Vec<usize>,
    /// Each drive's group, and whether some group has no drive.
    driven: Vec<usize>,
    has_free_group: bool,
    is_explicit: bool,
    gravity: Vec3,
    /// The estimated loss so far and of late, and the radians since the last sample.
    lost: f64,
    recent: f64,
    unsampled: f64,
    is_engaged: bool,
}

fn is_still(drive: &Drive) -> bool {
    (drive.rate.abs() + drive.acceleration.abs()) * drive.scale < 1e-9
}

impl Balance {
    pub fn new(
        description: &Description,
        skeleton: &Skeleton,
        system: &System,
        is_explicit: bool,
    ) -> Self {
        let groups = skeleton.groups(description);
        let member = |(link, group): (&Link, &usize)| Member {
            mass: link.mass,
            inertia: link.inertia,
            moment: link.mass * link.size * link.size,
            group: *group,
            weight: 1.0,
            turned: Vec3::ZERO,
            states: [BodyState::drawn(link.centre); 2],
            load: Wrench::default(),
        };
        let mut members: Vec<_> = skeleton.links.iter().zip(&groups).map(member).collect();
        for &(link, weight) in &system.equations.turning.links {
            members[link].weight = weight.min(1.0);
        }
        let coordinates = &system.equations.coordinates;
        let drives = skeleton
            .connections
            .iter()
            .filter(|connection| connection.driven);
        let driven: Vec<_> = drives
            .map(|it| groups[it.links[0].max(it.links[1])])
            .collect();
        Self {
            has_free_group: groups[1..].iter().any(|group| !driven.contains(group)),
            driven,
            is_explicit,
            group_of: (0..system.velocity.len())
                .map(|k| groups[coordinates.link_of(k)])
                .collect(),
            groups: vec![Group::default(); members.len()],
            gravity: skeleton.gravity,
            members,
            lost: 0.0,
            recent: 0.0,
            unsampled: 0.0,
            is_engaged: false,
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.number(&mut self.lost);
        state.number(&mut self.recent);
        state.number(&mut self.unsampled);
        state.flag(&mut self.is_engaged);
        for member in &mut self.members {
            state.numbers(&mut member.turned.0);
        }
    }

    pub fn restart(&mut self) {
        (self.lost, self.recent, self.unsampled, self.is_engaged) = (0.0, 0.0, 0.0, false);
        self.members
            .iter_mut()
            .for_each(|member| member.turned = Vec3::ZERO);
    }

    /// Keeps the energy from now on, for a mechanism that is known to be fast.
    pub(super) fn engage(&mut self) {
        (self.is_engaged, self.recent) = (true, self.recent.max(TOLERATED_RECENT_LOSS));
    }

    pub(super) fn is_engaged(&self) -> bool {
        self.is_engaged
    }

    /// Whether a sub-step in which the fastest link makes this `turn` is to be corrected.
    #[inline(always)]
    pub(super) fn is_due(&self, system: &System, turn: f64) -> bool {
        self.is_engaged
            && turn > LEAST_TURN
            && (self.has_free_group || system.equations.drives.iter().any(is_still))
    }

    /// Notes a sub-step in which the fastest link turned at `rate`.
    #[inline(always)]
    pub(super) fn watch(&mut self, system: &mut System, rate: f64, step: f64) {
        let turn = rate * step;
        if turn > LEAST_TURN {
            let loss = LOSS * turn.powi(if self.is_explicit { 6 } else { 4 });
            self.lost += loss;
            self.recent += loss - self.recent * turn / RECENT;
            self.unsampled += turn;
            if self.unsampled >= 1.0 {
                self.sample(system, rate);
            }
        }
    }

    #[cold]
    fn sample(&mut self, system: &mut System, rate: f64) {
        system.locate();
        let mut most = 0.0_f64;
        for (link, member) in self.members.iter_mut().enumerate().skip(1) {
            let spin = system.motion(link).state.angular_velocity;
            // A balanced wheel loses nothing.
            if member.weight > 0.25 {
                member.turned = member.turned * MEMORY + spin * (1.0 / rate);
                most = most.max(member.turned.norm());
            }
        }
        let share = if self.is_engaged { 0.25 } else { 1.0 };
        let spins_on = most > share * SPINS_ON && self.lost > TOLERATED_LOSS;
        (self.unsampled, self.is_engaged) = (
            0.0,
            if self.is_explicit {
                self.lost > TOLERATED_EXPLICIT_LOSS
            } else {
                spins_on || self.recent > share * TOLERATED_RECENT_LOSS
            },
        );
    }

    /// Notes the links' states and the forces last applied, at one `end` of a sub-step.
    fn note(&mut self, system: &mut System, end: usize) {
        system.locate();
        let gravity = self.gravity + system.equations.tilt();
        for (link, member) in self.members.iter_mut().enumerate().skip(1) {
            member.states[end] = system.motion(link).state;
            member.load += Wrench::at(Vec3::ZERO, gravity * member.mass);
        }
        for (index, element) in system.equations.elements.iter().enumerate() {
            let wrenches = system.equations.wrenches(index, &system.acceleration);
            for (link, wrench) in element.coupling.links.into_iter().zip(wrenches) {
                self.members[link].load += wrench;
            }
        }
    }

    /// Notes the start of a trial.
    pub(super) fn open(&mut self, system: &mut System) {
        self.members
            .iter_mut()
            .for_each(|member| member.load = Wrench::default());
        system.locate();
        system.equations.apply_forces(0.0);
        self.note(system, 0);
    }

    /// Corrects the velocities after a trial of `step` and this `turn`.
    pub(super) fn close(
        &mut self,
        system: &mut System,
        step: f64,
        turn: f64,
    ) -> Result<(), Trouble> {
        // An implicit trial has left its forces and its factors.
        if self.is_explicit {
            system.factor()?;
            system.equations.apply_forces(step);
        }
        self.note(system, 1);
        self.groups.fill(Group::default());
        for (&group, drive) in self.driven.iter().zip(&system.equations.drives) {
            self.groups[group].is_driven |= !is_still(drive);
        }
        system.second.fill(0.0);
        for (link, member) in self.members.iter().enumerate().filter(|it| it.0 != GROUND) {
            let ([start, end], group) = (&member.states, &mut self.groups[member.group]);
            // Gravity's work is known exactly.
            let weight = Wrench::at(Vec3::ZERO, self.gravity * member.mass);
            let others = member.load + weight * -2.0;
            let work = step / 4.0 * (start.power(others) + end.power(others))
                + weight.force.dot(end.centre - start.centre);
            group.deficit += work + member.kinetic_energy(start) - member.kinetic_energy(end);

            let spin = end.angular_velocity;
            let share =
                member.weight.powi(2) * (spin.dot(spin) * (step / FULL_TURN).powi(2)).min(1.0);
            let torque = spin * (share * member.moment);
            group.power += torque.dot(spin);
            system
                .equations
                .coordinates
                .add_torque(link, torque, &mut system.second);
        }
        system.change.copy_from_slice(&system.second);
        system.solver.solve(&mut system.change)?;
        for ((&group, force), change) in
            self.group_of.iter().zip(&system.second).zip(&system.change)
        {
            self.groups[group].response += force * change;
        }
        for ((&group, velocity), change) in self
            .group_of
            .iter()
            .zip(&mut system.velocity)
            .zip(&system.change)
        {
            let Group {
                deficit,
                power,
                response,
                is_driven,
            } = self.groups[group];
            if !is_driven && power > 0.0 && response > 0.0 {
                // The rule's own error is far less than this. Anything more has another cause.
                let most = turn * turn * power / response;
                *velocity += change * (deficit / power).max(-most).min(most);
            }
        }
        system.moved();
        Ok(())
    }
}
