//! The terms of `M a + Jᵀλ = Q`, `Φ = 0`, in any coordinates.

mod elements;

use super::{
    coordinates::{Coordinates, Coupling, Layout, Part},
    description::Description,
    drive::Drive,
    forces::{Force, Incline, Load},
    gear::{GearEquation, GearRow},
    joint::{Condition, Equation},
    measure::{Measure, Reading},
    rigid::Wrench,
    skeleton::Skeleton,
    turning::Turning,
};
use hardloop_core::signal::StateVisitor;
use hardloop_numerics::{geometry::Vec3, linalg::SymmetricMatrix};

/// A joint's equation. It takes three rows, of which the unused stay zero.
struct Constraint {
    condition: Condition,
    /// None for a friction that slides.
    rows: usize,
    coupling: Coupling,
}

/// A friction that can stick. It has a constraint, which holds only while it does.
#[derive(Clone, Copy)]
pub(super) struct Friction {
    pub element: usize,
    pub measure: Measure,
}

/// A force element between two links.
pub(super) struct Acting {
    pub force: Box<dyn Force>,
    pub load: Load,
    pub coupling: Coupling,
    /// What [`Instant::before`](super::forces::Instant::before) is within this step.
    pub before: Option<[f64; 2]>,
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

/// The rows are those of the coordinates themselves, then the frictions', the joints', the gears',
/// and last the drives'.
pub(super) struct Equations {
    pub coordinates: Box<dyn Coordinates>,
    pub elements: Vec<Acting>,
    pub drives: Vec<Drive>,
    pub frictions: Vec<Friction>,
    pub turning: Turning,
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
            before: None,
            load: Load::default(),
            coupling: couple(element.bodies.map(|body| skeleton.link_of[body])),
        });
        let mut elements: Vec<_> = elements.collect();
        let frictions = elements
            .iter_mut()
            .enumerate()
            .filter_map(|(element, acting)| {
                let (measure, _) = acting.force.coulomb()?;
                Some(Friction { element, measure })
            });
        let frictions: Vec<_> = frictions.collect();
        let held = frictions.iter().map(|friction| {
            let coupling = elements[friction.element].coupling.clone();
            let condition = Condition {
                joint: 0,
                links: coupling.links,
                equation: Equation::Equals(friction.measure, 0.0),
            };
            Constraint {
                condition,
                rows: 0,
                coupling,
            }
        });
        constraints.splice(0..0, held);
        let internal_rows = coordinates.internal().map_or(0, |internal| internal.rows());
        let zeros = vec![0.0; internal_rows + 3 * constraints.len()];
        let joints = constraints
            .iter()
            .enumerate()
            .take(constraints.len() - drives.len() - gears.len());
        let rods = joints
            .skip(frictions.len())
            .filter_map(|(index, constraint)| match constraint.condition.equation {
                Equation::Equals(Measure::Distance(_), length) => {
                    Some((internal_rows + 3 * index, length))
                }
                _ => None,
            });
        let turning = Turning::new(&*coordinates, rods);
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
            frictions,
            turning,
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
            if constraint.rows == 0 {
                continue;
            }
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

    /// Sets `values` to `M + weight JᵀJ`.
    pub fn assemble(&mut self, weight: f64, values: &mut [f64]) {
        self.assemble_without_friction(weight, values);
        for held in self.constraints[..self.frictions.len()]
            .iter()
            .filter(|held| held.rows > 0)
        {
            held.coupling.add_normal([weight, 0.0, 0.0], values);
        }
    }

    /// The same, as if no friction stuck.
    #[inline(always)]
    pub fn assemble_without_friction(&mut self, weight: f64, values: &mut [f64]) {
        self.coordinates.set_mass(values);
        if let Some(internal) = self.coordinates.internal() {
            internal.add_normal(weight, values);
        }
        for constraint in &self.constraints[self.frictions.len()..] {
            let weights = if constraint.rows == 1 {
                [weight, 0.0, 0.0]
            } else {
                [weight; 3]
            };
            constraint.coupling.add_normal(weights, values);
        }
    }

    pub fn friction_row(&self, index: usize) -> usize {
        self.internal_rows + 3 * index
    }

    /// Makes a friction's constraint hold it at the located state, or lets it go.
    pub fn hold_friction(&mut self, index: usize, holds: bool) {
        let (Friction { element, measure }, row) =
            (self.frictions[index], self.friction_row(index));
        let anchor = measure.read(self.instant(element).bodies).value;
        let held = &mut self.constraints[index];
        (held.rows, held.condition.equation) =
            (usize::from(holds), Equation::Equals(measure, anchor));
        held.coupling.columns.fill(Vec3::ZERO);
        (self.error[row], self.bias[row]) = (0.0, 0.0);
    }

    /// The square of the fastest rate of turning that a step must follow, as last constrained.
    #[inline(always)]
    pub fn fastest_turn_squared(&self) -> f64 {
        self.turning.fastest_squared(&self.bias, &*self.coordinates)
    }

    /// The part that turns so fast.
    #[cold]
    pub fn fastest_part(&self) -> Option<Part> {
        self.turning
            .fastest_part(&self.bias, &*self.coordinates, |row| self.owner(row))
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
            constraint.coupling.visit(
                self.internal_rows + 3 * index,
                constraint.rows.max(1),
                entry,
            );
        }
    }

    /// What a row holds together.
    pub fn owner(&self, row: usize) -> Option<Part> {
        match row.checked_sub(self.internal_rows) {
            Some(row) if row / 3 < self.frictions.len() => {
                Some(Part::Element(self.frictions[row / 3].element))
            }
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
        for index in 0..self.frictions.len() {
            let mut rows = self.constraints[index].rows;
            state.count(&mut rows);
            if state.is_restoring() {
                self.hold_friction(index, rows > 0);
            }
            if let Equation::Equals(_, anchor) = &mut self.constraints[index].condition.equation {
                state.number(anchor);
            }
        }
        for &index in &self.stateful {
            self.elements[index].force.visit_state(state);
        }
    }
}
