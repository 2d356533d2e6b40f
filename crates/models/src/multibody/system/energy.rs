//! Corrects the energy drift of a mechanism that rotates fast or for a long time.
//!
//! In each radian, the trapezoidal rule with projections dissipates a fraction of a linkage's
//! energy that grows with the cube of the angle per sub-step. That is negligible in a slow swing,
//! but a crank that makes thousands of turns would run down. So once the loss matters, each
//! sub-step's change in energy is compared with the work of the forces, and the spinning links get
//! the difference.

use super::{SimulationError, System};
use crate::multibody::{
    description::{Description, GROUND},
    drive::Drive,
    rigid::{BodyState, Wrench},
    topology::{Link, Topology},
};
use hardloop_core::signal::StateVisitor;
use hardloop_numerics::geometry::{Mat3, Vec3};

/// Below this many radians in a sub-step, the loss is negligible.
const MIN_ANGLE: f64 = 0.002;
/// A link that rotates this many radians in a sub-step has full weight in the correction.
const FULL_WEIGHT_ANGLE: f64 = 0.01;
/// The relative energy loss in a sub-step, over the fourth power of its angle.
const LOSS_FACTOR: f64 = 5.0;
/// RK4's loss goes with the sixth power, and is tolerated up to this.
const TOLERATED_EXPLICIT_LOSS: f64 = 1e-3;
/// The estimated loss at which correction begins, if a link spins continuously.
const TOLERATED_LOSS: f64 = 2e-4;
/// The same for any motion, within the last `RECENT_ANGLE` radians. A car's suspension stays below
/// it.
const TOLERATED_RECENT_LOSS: f64 = 1e-3;
const RECENT_ANGLE: f64 = 100.0;
/// Each link's spin is sampled once a radian, and summed with this forgetting factor.
const FORGETTING_FACTOR: f64 = 0.9;
/// A link spins continuously if that sum reaches this many radians. No oscillation does.
const CONTINUOUS_SPIN_ANGLE: f64 = 4.0;

#[derive(Clone, Copy)]
struct LinkEnergy {
    mass: f64,
    inertia: Mat3,
    /// A moment of inertia that even a point mass has.
    moment: f64,
    /// Its island: the lowest of the links that it is connected to, other than through the ground.
    island: usize,
    /// The squared weight of its angular velocity.
    weight: f64,
    /// The sum of its sampled spins.
    spin_sum: Vec3,
    /// Its state at the start of the sub-step and at the end, and the sum of its loads at both.
    states: [BodyState; 2],
    load: Wrench,
}

impl LinkEnergy {
    fn kinetic_energy(&self, state: &BodyState) -> f64 {
        let spin = state.rotation.transposed() * state.angular_velocity;
        (self.mass * state.velocity.dot(state.velocity) + spin.dot(self.inertia * spin)) / 2.0
    }
}

/// The sums over one island of links that a correction needs.
#[derive(Clone, Copy, Default)]
struct Island {
    /// The energy that it lacks.
    deficit: f64,
    /// The power of the correcting torques at its velocities, and at those that they would give it.
    power: f64,
    response: f64,
    /// Whether a drive in it moves. The work of that is not known well enough.
    is_driven: bool,
}

pub(in crate::multibody) struct EnergyCorrection {
    links: Vec<LinkEnergy>,
    islands: Vec<Island>,
    /// Each coordinate's island.
    island_of: Vec<usize>,
    /// Each drive's island, and whether some island has no drive.
    drive_islands: Vec<usize>,
    has_undriven_island: bool,
    is_explicit: bool,
    gravity: Vec3,
    /// That of the correcting torques.
    generalised_force: Vec<f64>,
    /// The estimated loss so far and of late, and the radians since the last sample.
    total_loss: f64,
    recent_loss: f64,
    angle_since_sample: f64,
    is_active: bool,
}

fn is_stationary(drive: &Drive) -> bool {
    (drive.rate.abs() + drive.acceleration.abs()) * drive.scale < 1e-9
}

impl EnergyCorrection {
    pub fn new(
        description: &Description,
        topology: &Topology,
        system: &System,
        is_explicit: bool,
    ) -> Self {
        let islands = topology.islands(description);
        let data = |(link, island): (&Link, &usize)| LinkEnergy {
            mass: link.mass,
            inertia: link.inertia,
            moment: link.mass * link.size * link.size,
            island: *island,
            weight: 1.0,
            spin_sum: Vec3::ZERO,
            states: [BodyState::drawn(link.centre); 2],
            load: Wrench::default(),
        };
        let mut links: Vec<_> = topology.links.iter().zip(&islands).map(data).collect();
        for &(link, weight) in &system.equations.rotation_rate.links {
            links[link].weight = weight.min(1.0);
        }
        let coordinates = &system.equations.coordinates;
        let drives = topology
            .connections
            .iter()
            .filter(|connection| connection.driven);
        let drive_islands: Vec<_> = drives
            .map(|it| islands[it.links[0].max(it.links[1])])
            .collect();
        Self {
            has_undriven_island: islands[1..]
                .iter()
                .any(|island| !drive_islands.contains(island)),
            drive_islands,
            is_explicit,
            island_of: (0..system.velocity.len())
                .map(|k| islands[coordinates.link_of(k)])
                .collect(),
            islands: vec![Island::default(); links.len()],
            gravity: topology.gravity,
            generalised_force: vec![0.0; system.velocity.len()],
            links,
            total_loss: 0.0,
            recent_loss: 0.0,
            angle_since_sample: 0.0,
            is_active: false,
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.number(&mut self.total_loss);
        state.number(&mut self.recent_loss);
        state.number(&mut self.angle_since_sample);
        state.flag(&mut self.is_active);
        for data in &mut self.links {
            state.numbers(&mut data.spin_sum.0);
        }
    }

    pub fn restart(&mut self) {
        (
            self.total_loss,
            self.recent_loss,
            self.angle_since_sample,
            self.is_active,
        ) = (0.0, 0.0, 0.0, false);
        self.links
            .iter_mut()
            .for_each(|data| data.spin_sum = Vec3::ZERO);
    }

    /// Starts correcting, for a mechanism that is known to be fast.
    pub(super) fn activate(&mut self) {
        (self.is_active, self.recent_loss) = (true, self.recent_loss.max(TOLERATED_RECENT_LOSS));
    }

    pub(super) fn is_active(&self) -> bool {
        self.is_active
    }

    /// Whether to correct a sub-step in which the fastest link rotates by `angle`.
    #[inline(always)]
    pub(super) fn is_due(&self, system: &System, angle: f64) -> bool {
        self.is_active
            && angle > MIN_ANGLE
            && (self.has_undriven_island || system.equations.drives.iter().any(is_stationary))
    }

    /// Updates the estimated loss after a sub-step in which the fastest link rotated at `rate`.
    #[inline(always)]
    pub(super) fn estimate_loss(&mut self, system: &mut System, rate: f64, step: f64) {
        let angle = rate * step;
        if angle > MIN_ANGLE {
            let loss = LOSS_FACTOR * angle.powi(if self.is_explicit { 6 } else { 4 });
            self.total_loss += loss;
            self.recent_loss += loss - self.recent_loss * angle / RECENT_ANGLE;
            self.angle_since_sample += angle;
            if self.angle_since_sample >= 1.0 {
                self.sample(system, rate);
            }
        }
    }

    #[cold]
    fn sample(&mut self, system: &mut System, rate: f64) {
        system.locate();
        let mut largest = 0.0_f64;
        for (link, data) in self.links.iter_mut().enumerate().skip(1) {
            let spin = system.motion(link).state.angular_velocity;
            // A balanced wheel loses nothing.
            if data.weight > 0.25 {
                data.spin_sum = data.spin_sum * FORGETTING_FACTOR + spin * (1.0 / rate);
                largest = largest.max(data.spin_sum.norm());
            }
        }
        let fraction = if self.is_active { 0.25 } else { 1.0 };
        let spins_continuously =
            largest > fraction * CONTINUOUS_SPIN_ANGLE && self.total_loss > TOLERATED_LOSS;
        (self.angle_since_sample, self.is_active) = (
            0.0,
            if self.is_explicit {
                self.total_loss > TOLERATED_EXPLICIT_LOSS
            } else {
                spins_continuously || self.recent_loss > fraction * TOLERATED_RECENT_LOSS
            },
        );
    }

    /// Records the links' states and the forces last applied, at one `end` of a sub-step.
    fn record_state(&mut self, system: &mut System, end: usize) {
        system.locate();
        let gravity = self.gravity + system.equations.tilt();
        for (link, data) in self.links.iter_mut().enumerate().skip(1) {
            data.states[end] = system.motion(link).state;
            data.load += Wrench::at(Vec3::ZERO, gravity * data.mass);
        }
        for (index, element) in system.equations.elements.iter().enumerate() {
            let wrenches = system.equations.wrenches(index, &system.acceleration);
            for (link, wrench) in element.jacobian.links.into_iter().zip(wrenches) {
                self.links[link].load += wrench;
            }
            let others = element.other_links().into_iter().flatten();
            for (link, wrench) in others.zip(element.load.other_wrenches) {
                self.links[link].load += wrench;
            }
        }
    }

    /// Records the start of a trial.
    pub(super) fn begin_trial(&mut self, system: &mut System) {
        self.links
            .iter_mut()
            .for_each(|data| data.load = Wrench::default());
        system.locate();
        system.equations.apply_forces(0.0);
        self.record_state(system, 0);
    }

    /// Corrects the velocities after a trial of length `step`, with a rotation of `angle`.
    pub(super) fn correct_trial(
        &mut self,
        system: &mut System,
        step: f64,
        angle: f64,
    ) -> Result<(), SimulationError> {
        // An implicit trial has left its forces and its factors.
        if self.is_explicit {
            system.factor()?;
            system.equations.evaluate_law_forces(step)?;
            system.equations.apply_forces(step);
        }
        self.record_state(system, 1);
        self.islands.fill(Island::default());
        for (&island, drive) in self.drive_islands.iter().zip(&system.equations.drives) {
            self.islands[island].is_driven |= !is_stationary(drive);
        }
        self.generalised_force.fill(0.0);
        for (link, data) in self.links.iter().enumerate().filter(|it| it.0 != GROUND) {
            let ([start, end], island) = (&data.states, &mut self.islands[data.island]);
            // Gravity's work is known exactly.
            let weight = Wrench::at(Vec3::ZERO, self.gravity * data.mass);
            let others = data.load + weight * -2.0;
            let work = step / 4.0 * (start.power(others) + end.power(others))
                + weight.force.dot(end.centre - start.centre);
            island.deficit += work + data.kinetic_energy(start) - data.kinetic_energy(end);

            let spin = end.angular_velocity;
            let fraction = data.weight.powi(2)
                * (spin.dot(spin) * (step / FULL_WEIGHT_ANGLE).powi(2)).min(1.0);
            let torque = spin * (fraction * data.moment);
            island.power += torque.dot(spin);
            system
                .equations
                .coordinates
                .add_torque(link, torque, &mut self.generalised_force);
        }
        system
            .workspace
            .velocity_change
            .copy_from_slice(&self.generalised_force);
        system.solver.solve(&mut system.workspace.velocity_change)?;
        for ((&island, force), change) in self
            .island_of
            .iter()
            .zip(&self.generalised_force)
            .zip(&system.workspace.velocity_change)
        {
            self.islands[island].response += force * change;
        }
        for ((&island, velocity), change) in self
            .island_of
            .iter()
            .zip(&mut system.velocity)
            .zip(&system.workspace.velocity_change)
        {
            let Island {
                deficit,
                power,
                response,
                is_driven,
            } = self.islands[island];
            if !is_driven && power > 0.0 && response > 0.0 {
                // The integration error is far below this limit, so a larger deficit has another
                // cause.
                let largest = angle * angle * power / response;
                *velocity += change * (deficit / power).max(-largest).min(largest);
            }
        }
        system.invalidate_state();
        Ok(())
    }
}
