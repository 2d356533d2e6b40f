//! The terms of `M a + Jᵀλ = Q`, `Φ = 0`, in any coordinates.

use super::coordinates::{Coordinates, Coupling, Layout, Part};
use super::description::{Description, GROUND};
use super::drive::Drive;
use super::forces::{Force, Incline, Instant, Load};
use super::gear::{GearEquation, GearRow};
use super::joint::{Condition, Equation};
use super::measure::Reading;
use super::rigid::Wrench;
use super::skeleton::Skeleton;
use super::space::Vec3;
use crate::linalg::SymmetricMatrix;
use crate::signal::StateVisitor;
use crate::sys::profile::Phase;

/// A joint's equation. It takes three rows, of which the unused stay zero.
struct Constraint {
    condition: Condition,
    rows: usize,
    coupling: Coupling,
}

/// A force element between two links.
pub(super) struct Acting {
    pub force: Box<dyn Force>,
    pub load: Load,
    coupling: Coupling,
}

/// The inertia of an element that adds a point mass. Its coupling holds the point's Jacobian.
#[derive(Clone, Copy)]
struct Carried {
    element: usize,
    mass: f64,
    arm: Vec3,
    /// The point's acceleration at zero `q̈`, less the tilt of gravity.
    bias: Vec3,
}

/// The rows are those of the coordinates themselves, then the joints', the gears', and last the drives'.
pub(super) struct Equations {
    pub coordinates: Box<dyn Coordinates>,
    pub elements: Vec<Acting>,
    pub drives: Vec<Drive>,
    /// The values of the model's expressions of its inputs.
    pub signals: Vec<f64>,
    /// Φ.
    pub error: Vec<f64>,
    /// The second derivative of Φ at zero acceleration.
    pub bias: Vec<f64>,
    /// The size of a typical link.
    pub size: f64,
    constraints: Vec<Constraint>,
    gears: Vec<GearRow>,
    internal_rows: usize,
    stateful: Vec<usize>,
    payloads: Vec<Carried>,
    /// The elements that turn gravity, and the mass of each link for that to act on.
    inclines: Vec<(usize, Incline)>,
    masses: Vec<f64>,
    loads: Vec<(usize, Wrench)>,
}

impl Equations {
    /// The pairs of links that force elements, drives and gears lie between.
    pub fn pairs(description: &Description, skeleton: &Skeleton) -> Vec<[usize; 2]> {
        let elements = description.elements.iter().map(|element| element.bodies);
        let driven = description
            .joints
            .iter()
            .filter(|joint| joint.drive.is_some());
        let pairs = elements.chain(driven.map(|joint| joint.bodies));
        pairs
            .map(|bodies| bodies.map(|body| skeleton.link_of[body]))
            .chain(skeleton.gears.iter().flat_map(GearEquation::pairs))
            .collect()
    }

    /// The equations, and a matrix of their pattern.
    pub fn new(
        description: &Description,
        skeleton: &Skeleton,
        layout: Layout,
    ) -> (Self, SymmetricMatrix) {
        let Layout {
            coordinates,
            mut conditions,
            matrix,
        } = layout;
        let couple = |links| Coupling::new(links, &coordinates.blocks(links), &matrix);
        let mut drives = Vec::new();
        for connection in &skeleton.connections {
            let joint = &description.joints[connection.joint];
            if let Some((command, gauge)) = joint.drive.zip(joint.gauge(0)) {
                let scale = gauge.measure.scale(skeleton.size);
                drives.push(Drive::new(joint, command, scale));
                let equation = Equation::Equals(gauge.measure, 0.0);
                conditions.push(Condition {
                    joint: connection.joint,
                    links: connection.links,
                    equation,
                });
            }
        }
        let constraints = conditions.into_iter().map(|condition| Constraint {
            condition,
            rows: condition.equation.rows(skeleton.planar),
            coupling: couple(condition.links),
        });
        let mut constraints: Vec<_> = constraints.collect();
        let mut gears = Vec::new();
        for equation in &skeleton.gears {
            let (gear, coupling) = GearRow::new(*equation, &*coordinates, &matrix);
            let constraint = Constraint {
                condition: equation.condition(),
                rows: 1,
                coupling,
            };
            constraints.insert(constraints.len() - drives.len(), constraint);
            gears.push(gear);
        }
        let elements = description.elements.iter().map(|element| Acting {
            force: element.force.duplicate(),
            load: Load::default(),
            coupling: couple(element.bodies.map(|body| skeleton.link_of[body])),
        });
        let elements: Vec<_> = elements.collect();
        let internal_rows = coordinates.internal().map_or(0, |internal| internal.rows());
        let zeros = vec![0.0; internal_rows + 3 * constraints.len()];
        let carried = |element| Carried {
            element,
            mass: 0.0,
            arm: Vec3::ZERO,
            bias: Vec3::ZERO,
        };
        let equations = Self {
            payloads: (0..elements.len())
                .filter(|&k| elements[k].force.mass().is_some())
                .map(carried)
                .collect(),
            stateful: (0..elements.len())
                .filter(|&k| elements[k].force.has_state())
                .collect(),
            inclines: (0..elements.len())
                .filter_map(|k| Some((k, elements[k].force.incline()?)))
                .collect(),
            masses: skeleton.links.iter().map(|link| link.mass).collect(),
            loads: Vec::with_capacity(2 * elements.len() + skeleton.links.len()),
            signals: vec![0.0; description.signals.len()],
            error: zeros.clone(),
            bias: zeros,
            size: skeleton.size,
            coordinates,
            elements,
            drives,
            constraints,
            gears,
            internal_rows,
        };
        (equations, matrix)
    }

    /// Evaluates Φ, J and the bias at the located state, `elapsed` into a step.
    pub fn constrain(&mut self, velocity: &[f64], elapsed: f64) {
        self.coordinates
            .constrain(velocity, &mut self.error, &mut self.bias);
        let first_drive = self.constraints.len() - self.drives.len();
        let mut readings = [Reading::default(); 3];
        let gears = first_drive - self.gears.len()..first_drive;
        for (index, constraint) in self.constraints.iter_mut().enumerate() {
            if gears.contains(&index) {
                let (gear, row) = (
                    &mut self.gears[index - gears.start],
                    self.internal_rows + 3 * index,
                );
                (self.error[row], self.bias[row]) =
                    gear.evaluate(&*self.coordinates, elapsed, &mut constraint.coupling);
                continue;
            }
            let (
                Condition {
                    links, equation, ..
                },
                rows,
            ) = (&mut constraint.condition, constraint.rows);
            let drive = index
                .checked_sub(first_drive)
                .map(|index| &self.drives[index]);
            if let (Some(drive), Equation::Equals(_, target)) = (drive, &mut *equation) {
                *target = drive.position_after(elapsed) - drive.offset;
            }
            let states = self.coordinates.links();
            equation.read(
                [&states[links[0]], &states[links[1]]],
                self.size,
                &mut readings[..rows],
            );
            let first_row = self.internal_rows + 3 * index;
            for (row, reading) in (first_row..).zip(&readings[..rows]) {
                self.error[row] = reading.value;
                self.bias[row] = reading.bias + self.coordinates.bias(*links, &reading.gradient);
            }
            if let Some(drive) = drive {
                self.bias[first_row] -= drive.acceleration * drive.scale;
            }
            let gradients = [
                readings[0].gradient,
                readings[1].gradient,
                readings[2].gradient,
            ];
            self.coordinates
                .fill(&gradients[..rows], &mut constraint.coupling);
        }
    }

    /// Evaluates the force elements at the located state, `elapsed` into a step.
    pub fn apply_forces(&mut self, elapsed: f64) {
        let _phase = Phase::Forces.enter();
        self.loads.clear();
        let tilt = self.tilt();
        if tilt.0 != [0.0; 3] {
            let weight = |(link, &mass)| (link, Wrench::at(Vec3::ZERO, tilt * mass));
            self.loads
                .extend(self.masses.iter().enumerate().skip(1).map(weight));
        }
        let states = self.coordinates.links();
        for element in &mut self.elements {
            let links = element.coupling.links;
            let bodies = [&states[links[0]], &states[links[1]]];
            element.load.clear();
            element.force.apply(
                &Instant {
                    bodies,
                    signals: &self.signals,
                    elapsed,
                },
                &mut element.load,
            );
            for side in (0..2).filter(|&side| links[side] != GROUND) {
                self.loads.push((links[side], element.load.wrenches[side]));
            }
        }
        for payload in &mut self.payloads {
            let Acting {
                force, coupling, ..
            } = &mut self.elements[payload.element];
            let (Some((point, mass)), body) = (force.mass(), &states[coupling.links[1]]) else {
                continue;
            };
            (payload.mass, payload.arm) = (mass.get(&self.signals), body.arm(point));
            let gradients =
                Vec3::AXES.map(|axis| [Wrench::default(), Wrench::at(payload.arm, axis)]);
            let inward = body
                .angular_velocity
                .cross(body.angular_velocity.cross(payload.arm));
            payload.bias = inward - tilt
                + Vec3(gradients.map(|gradient| self.coordinates.bias(coupling.links, &gradient)));
            self.coordinates.fill(&gradients, coupling);
        }
    }

    /// What inclines add to the acceleration of gravity, at the located state.
    pub fn tilt(&self) -> Vec3 {
        self.inclines
            .iter()
            .fold(Vec3::ZERO, |sum, (element, incline)| {
                sum + incline.tilt(&self.instant(*element))
            })
    }

    /// The force with which a payload resists `acceleration`.
    fn resistance(&self, payload: &Carried, acceleration: &[f64]) -> Vec3 {
        (self.elements[payload.element]
            .coupling
            .multiply(acceleration)
            + payload.bias)
            * -payload.mass
    }

    /// What an element does to each of its links, the inertia of its mass included.
    pub fn wrenches(&self, element: usize, acceleration: &[f64]) -> [Wrench; 2] {
        let mut wrenches = self.elements[element].load.wrenches;
        for payload in self
            .payloads
            .iter()
            .filter(|payload| payload.element == element)
        {
            wrenches[1] += Wrench::at(payload.arm, self.resistance(payload, acceleration));
        }
        wrenches
    }

    /// Adds the payloads to the mass matrix in `values`.
    pub fn add_payloads(&self, values: &mut [f64]) {
        for payload in &self.payloads {
            self.elements[payload.element]
                .coupling
                .add_normal([payload.mass; 3], values);
        }
    }

    /// The kinetic and the potential energy at the located state.
    pub fn energy(&self, velocity: &[f64]) -> [f64; 2] {
        let [mut kinetic, mut potential] = self.coordinates.energy(velocity);
        for (index, element) in self.elements.iter().enumerate() {
            let at = self.instant(index);
            potential += element.force.energy(&at);
            if let Some((point, mass)) = element.force.mass() {
                let speed = at.bodies[1].velocity_at(at.bodies[1].arm(point));
                kinetic += 0.5 * mass.get(at.signals) * speed.dot(speed);
            }
        }
        [kinetic, potential]
    }

    /// What an element sees of the located state, between steps.
    pub fn instant(&self, element: usize) -> Instant<'_> {
        let (links, states) = (
            self.elements[element].coupling.links,
            self.coordinates.links(),
        );
        Instant {
            bodies: links.map(|link| &states[link]),
            signals: &self.signals,
            elapsed: 0.0,
        }
    }

    pub fn has_inclines(&self) -> bool {
        !self.inclines.is_empty()
    }

    pub fn has_stateful_elements(&self) -> bool {
        !self.stateful.is_empty() || !self.gears.is_empty()
    }

    /// The most by which the gears can speed up a motion.
    pub fn speed_up(&self) -> f64 {
        let gears = self.gears.iter();
        gears
            .map(|gear| gear.equation.speed_up(self.size))
            .product()
    }

    /// Shows each element that keeps a state the located state, and counts the gears' turns.
    pub fn update_elements(&mut self, elapsed: f64, update: impl Fn(&mut dyn Force, &Instant)) {
        let states = self.coordinates.links();
        for gear in &mut self.gears {
            gear.advance(states, elapsed);
        }
        for &index in &self.stateful {
            let element = &mut self.elements[index];
            let bodies = element.coupling.links.map(|link| &states[link]);
            update(
                &mut *element.force,
                &Instant {
                    bodies,
                    signals: &self.signals,
                    elapsed,
                },
            );
        }
    }

    /// Sets `force` to `Q - M a`.
    pub fn unbalanced(&mut self, acceleration: &[f64], force: &mut [f64]) {
        self.coordinates
            .unbalanced(acceleration, &self.loads, force);
        for payload in &self.payloads {
            self.elements[payload.element]
                .coupling
                .add_transposed(self.resistance(payload, acceleration), force);
        }
    }

    /// Sets `values` to `M + weight JᵀJ`.
    pub fn assemble(&mut self, weight: f64, values: &mut [f64]) {
        self.coordinates.set_mass(values);
        if let Some(internal) = self.coordinates.internal() {
            internal.add_normal(weight, values);
        }
        for constraint in &self.constraints {
            let weights = if constraint.rows == 1 {
                [weight, 0.0, 0.0]
            } else {
                [weight; 3]
            };
            constraint.coupling.add_normal(weights, values);
        }
    }

    /// Adds the elements' damping and stiffness, each times its gain, to `values`.
    pub fn add_tangent(&mut self, damping_gain: f64, stiffness_gain: f64, values: &mut [f64]) {
        for Acting { load, coupling, .. } in
            self.elements.iter_mut().filter(|e| e.load.directions > 0)
        {
            let mut weights = [0.0; 3];
            for (k, weight) in weights.iter_mut().enumerate().take(load.directions) {
                *weight = damping_gain * load.damping[k] + stiffness_gain * load.stiffness[k];
            }
            self.coordinates
                .fill(&load.gradients[..load.directions], coupling);
            coupling.add_normal(weights, values);
        }
    }

    /// Sets `rows` to `J x`.
    pub fn multiply(&self, x: &[f64], rows: &mut [f64]) {
        let (own, joints) = rows.split_at_mut(self.internal_rows);
        if let Some(internal) = self.coordinates.internal() {
            internal.multiply(x, own);
        }
        for (constraint, rows) in self.constraints.iter().zip(joints.as_chunks_mut().0) {
            *rows = constraint.coupling.multiply(x).0;
        }
    }

    /// Sets `rows` to the rate of Φ, `elapsed` into a step.
    pub fn error_rate(&self, velocity: &[f64], elapsed: f64, rows: &mut [f64]) {
        self.multiply(velocity, rows);
        for (drive, rows) in self.drives.iter().rev().zip(rows.rchunks_exact_mut(3)) {
            rows[0] -= drive.rate_after(elapsed) * drive.scale;
        }
    }

    /// Adds `Jᵀ rows` to `x`.
    pub fn add_transposed(&self, rows: &[f64], x: &mut [f64]) {
        let (own, joints) = rows.split_at(self.internal_rows);
        if let Some(internal) = self.coordinates.internal() {
            internal.add_transposed(own, x);
        }
        for (constraint, &rows) in self.constraints.iter().zip(joints.as_chunks().0) {
            constraint.coupling.add_transposed(Vec3(rows), x);
        }
    }

    /// Visits each entry of J as its row, its coordinate and its value, always in the same order.
    pub fn visit_jacobian(&self, entry: &mut dyn FnMut(usize, usize, f64)) {
        if let Some(internal) = self.coordinates.internal() {
            internal.visit(entry);
        }
        for (index, constraint) in self.constraints.iter().enumerate() {
            constraint
                .coupling
                .visit(self.internal_rows + 3 * index, constraint.rows, entry);
        }
    }

    /// What a row holds together.
    pub fn owner(&self, row: usize) -> Option<Part> {
        match row.checked_sub(self.internal_rows) {
            Some(row) => Some(Part::Joint(self.constraints.get(row / 3)?.condition.joint)),
            None => Some(self.coordinates.internal()?.owner(row)),
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.numbers(self.coordinates.positions());
        state.numbers(&mut self.signals);
        self.drives
            .iter_mut()
            .for_each(|drive| drive.visit_state(state));
        for gear in &mut self.gears {
            gear.visit_state(state);
        }
        for &index in &self.stateful {
            self.elements[index].force.visit_state(state);
        }
    }
}
