//! The terms of `M a + Jᵀλ = Q`, `Φ = 0`, in any coordinates.

mod elements;
mod gear;
mod law_tangent;
mod law_term;
mod laws;
mod other_joint;

pub(super) use self::laws::CompiledLaws;

use self::{gear::GearRow, laws::Laws};
use super::{
    coordinates::{CoordinateLayout, Coordinates, JacobianBlock, ModelPart},
    description::Description,
    drive::Drive,
    forces::{Force, Incline, Load},
    gear::GearEquation,
    joint::{Equation, JointConstraint},
    measure::{Measure, MeasureValue},
    rigid::Wrench,
    rotation_rate::RotationRate,
    topology::Topology,
};
use hardloop_core::signal::StateVisitor;
use hardloop_numerics::{geometry::Vec3, linalg::SymmetricMatrix};

/// A joint's equation. It takes three rows, of which the unused stay zero.
struct ConstraintRows {
    definition: JointConstraint,
    /// Zero for a friction element that slides.
    rows: usize,
    jacobian: JacobianBlock,
}

/// A friction element that can stick. Its constraint is active only while it does.
#[derive(Clone, Copy)]
pub(super) struct Friction {
    pub element: usize,
    pub measure: Measure,
}

/// A force element between two links.
pub(super) struct ElementData {
    pub force: Box<dyn Force>,
    pub load: Load,
    pub jacobian: JacobianBlock,
    parts: Option<other_joint::RowParts>,
    /// What [`ForceContext::before`](super::forces::Instant::before) is within this step.
    pub before: Option<[f64; 2]>,
}

/// The inertia of an element that adds a point mass. The element's Jacobian is that of the point.
#[derive(Clone, Copy)]
struct PayloadInertia {
    element: usize,
    mass: f64,
    arm: Vec3,
    /// The point's acceleration at zero `q̈`, less the tilt of gravity.
    bias: Vec3,
}

/// The rows are those of the coordinates themselves, then the friction elements', the joints', the
/// gears', and last the drives'.
pub(super) struct Equations {
    pub coordinates: Box<dyn Coordinates>,
    pub elements: Vec<ElementData>,
    pub drives: Vec<Drive>,
    pub frictions: Vec<Friction>,
    pub rotation_rate: RotationRate,
    /// The values of the model's expressions of its inputs.
    pub signals: Vec<f64>,
    /// The model's own states and force laws, if it has any.
    pub laws: Option<Box<Laws>>,
    /// Φ.
    pub error: Vec<f64>,
    /// The second derivative of Φ at zero acceleration.
    pub bias: Vec<f64>,
    /// The size of a typical link.
    pub size: f64,
    constraints: Vec<ConstraintRows>,
    gears: Vec<GearRow>,
    internal_rows: usize,
    stateful: Vec<usize>,
    /// The elements that limit the tilt of an axis, each with that axis.
    swing_axes: Vec<(usize, Vec3)>,
    payloads: Vec<PayloadInertia>,
    /// The elements that tilt gravity, and the mass of each link for that to act on.
    inclines: Vec<(usize, Incline)>,
    masses: Vec<f64>,
    loads: Vec<(usize, Wrench)>,
}

impl Equations {
    /// The pairs of links that force elements, drives and gears lie between.
    pub fn pairs(description: &Description, topology: &Topology) -> Vec<[usize; 2]> {
        let elements = description
            .elements
            .iter()
            .flat_map(|element| element.pairs());
        let driven = description
            .joints
            .iter()
            .filter(|joint| joint.drive.is_some());
        let pairs = elements.chain(driven.map(|joint| joint.bodies));
        pairs
            .map(|bodies| bodies.map(|body| topology.link_of[body]))
            .chain(topology.gears.iter().flat_map(GearEquation::pairs))
            .collect()
    }

    /// The equations, and a matrix of their pattern.
    pub fn new(
        description: &Description,
        topology: &Topology,
        layout: CoordinateLayout,
    ) -> (Self, SymmetricMatrix) {
        let CoordinateLayout {
            coordinates,
            mut joint_constraints,
            matrix,
        } = layout;
        let new_block = |links| JacobianBlock::new(links, &coordinates.blocks(links), &matrix);
        let mut drives = Vec::new();
        for connection in &topology.connections {
            let joint = &description.joints[connection.joint];
            if let Some((command, coordinate)) = joint.drive.zip(joint.coordinate(0)) {
                let scale = coordinate.measure.scale(topology.size);
                drives.push(Drive::new(joint, command, scale));
                let equation = Equation::Equals(coordinate.measure, 0.0);
                joint_constraints.push(JointConstraint {
                    joint: connection.joint,
                    links: connection.links,
                    equation,
                });
            }
        }
        let constraints = joint_constraints
            .into_iter()
            .map(|definition| ConstraintRows {
                definition,
                rows: definition.equation.rows(topology.planar),
                jacobian: new_block(definition.links),
            });
        let mut constraints: Vec<_> = constraints.collect();
        let mut gears = Vec::new();
        for equation in &topology.gears {
            let (gear, jacobian) = GearRow::new(*equation, &*coordinates, &matrix);
            let constraint = ConstraintRows {
                definition: equation.constraint(),
                rows: 1,
                jacobian,
            };
            constraints.insert(constraints.len() - drives.len(), constraint);
            gears.push(gear);
        }
        let elements = description
            .elements
            .iter()
            .map(|element| ElementData::new(element, topology, &*coordinates, &matrix));
        let mut elements: Vec<_> = elements.collect();
        let frictions = elements
            .iter_mut()
            .enumerate()
            .filter_map(|(element, data)| {
                let (measure, _) = data.force.coulomb()?;
                Some(Friction { element, measure })
            });
        let frictions: Vec<_> = frictions.collect();
        let stuck = frictions.iter().map(|friction| {
            let jacobian = elements[friction.element].jacobian.clone();
            let definition = JointConstraint {
                joint: 0,
                links: jacobian.links,
                equation: Equation::Equals(friction.measure, 0.0),
            };
            ConstraintRows {
                definition,
                rows: 0,
                jacobian,
            }
        });
        constraints.splice(0..0, stuck);
        let internal_rows = coordinates.internal().map_or(0, |internal| internal.rows());
        let zeros = vec![0.0; internal_rows + 3 * constraints.len()];
        let joints = constraints
            .iter()
            .enumerate()
            .take(constraints.len() - drives.len() - gears.len());
        let rods = joints
            .skip(frictions.len())
            .filter_map(|(index, constraint)| match constraint.definition.equation {
                Equation::Equals(Measure::Distance(_), length) => {
                    Some((internal_rows + 3 * index, length))
                }
                _ => None,
            });
        let rotation_rate = RotationRate::new(&*coordinates, rods);
        let payload = |element| PayloadInertia {
            element,
            mass: 0.0,
            arm: Vec3::ZERO,
            bias: Vec3::ZERO,
        };
        let equations = Self {
            payloads: (0..elements.len())
                .filter(|&k| elements[k].force.mass().is_some())
                .map(payload)
                .collect(),
            stateful: (0..elements.len())
                .filter(|&k| elements[k].force.has_state())
                .collect(),
            swing_axes: (0..elements.len())
                .filter_map(|k| Some((k, elements[k].force.swing_axis()?)))
                .collect(),
            inclines: (0..elements.len())
                .filter_map(|k| Some((k, elements[k].force.incline()?)))
                .collect(),
            masses: topology.links.iter().map(|link| link.mass).collect(),
            loads: Vec::with_capacity(4 * elements.len() + topology.links.len()),
            signals: vec![0.0; description.signals.len()],
            laws: None,
            error: zeros.clone(),
            bias: zeros,
            size: topology.size,
            coordinates,
            elements,
            drives,
            frictions,
            rotation_rate,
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
        let mut measured_rows = [MeasureValue::default(); 3];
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
                    gear.evaluate(&*self.coordinates, elapsed, &mut constraint.jacobian);
                continue;
            }
            let (
                JointConstraint {
                    links, equation, ..
                },
                rows,
            ) = (&mut constraint.definition, constraint.rows);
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
                &mut measured_rows[..rows],
            );
            let first_row = self.internal_rows + 3 * index;
            for (row, measured) in (first_row..).zip(&measured_rows[..rows]) {
                self.error[row] = measured.value;
                self.bias[row] = measured.bias + self.coordinates.bias(*links, &measured.gradient);
            }
            if let Some(drive) = drive {
                self.bias[first_row] -= drive.acceleration * drive.scale;
            }
            let gradients = [
                measured_rows[0].gradient,
                measured_rows[1].gradient,
                measured_rows[2].gradient,
            ];
            self.coordinates
                .fill(&gradients[..rows], &mut constraint.jacobian);
        }
    }

    /// Sets `values` to `M + weight JᵀJ`.
    pub fn assemble(&mut self, weight: f64, values: &mut [f64]) {
        self.assemble_without_friction(weight, values);
        for stuck in self.constraints[..self.frictions.len()]
            .iter()
            .filter(|stuck| stuck.rows > 0)
        {
            stuck.jacobian.add_normal([weight, 0.0, 0.0], values);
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
            constraint.jacobian.add_normal(weights, values);
        }
    }

    pub fn friction_row(&self, index: usize) -> usize {
        self.internal_rows + 3 * index
    }

    /// Activates a friction element's constraint at the located state, or deactivates it.
    pub fn set_sticking(&mut self, index: usize, sticks: bool) {
        let (Friction { element, measure }, row) =
            (self.frictions[index], self.friction_row(index));
        let anchor = measure.read(self.force_context(element).bodies).value;
        let stuck = &mut self.constraints[index];
        (stuck.rows, stuck.definition.equation) =
            (usize::from(sticks), Equation::Equals(measure, anchor));
        stuck.jacobian.columns.fill(Vec3::ZERO);
        (self.error[row], self.bias[row]) = (0.0, 0.0);
    }

    /// The square of the fastest rotation rate that a step must resolve, as of the last
    /// `constrain`.
    #[inline(always)]
    pub fn max_rotation_rate_squared(&self) -> f64 {
        self.rotation_rate
            .fastest_squared(&self.bias, &*self.coordinates)
    }

    /// The part that has that rate.
    #[cold]
    pub fn fastest_part(&self) -> Option<ModelPart> {
        self.rotation_rate
            .fastest_part(&self.bias, &*self.coordinates, |row| self.owner(row))
    }

    /// Sets `rows` to `J x`.
    pub fn multiply(&self, x: &[f64], rows: &mut [f64]) {
        let (own, joints) = rows.split_at_mut(self.internal_rows);
        if let Some(internal) = self.coordinates.internal() {
            internal.multiply(x, own);
        }
        for (constraint, rows) in self.constraints.iter().zip(joints.as_chunks_mut().0) {
            *rows = constraint.jacobian.multiply(x).0;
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
            constraint.jacobian.add_transposed(Vec3(rows), x);
        }
    }

    /// Visits each entry of J as its row, its coordinate and its value, always in the same order.
    pub fn visit_jacobian(&self, entry: &mut dyn FnMut(usize, usize, f64)) {
        if let Some(internal) = self.coordinates.internal() {
            internal.visit(entry);
        }
        for (index, constraint) in self.constraints.iter().enumerate() {
            constraint.jacobian.visit(
                self.internal_rows + 3 * index,
                constraint.rows.max(1),
                entry,
            );
        }
    }

    /// The part that a row belongs to.
    pub fn owner(&self, row: usize) -> Option<ModelPart> {
        match row.checked_sub(self.internal_rows) {
            Some(row) if row / 3 < self.frictions.len() => {
                Some(ModelPart::Element(self.frictions[row / 3].element))
            }
            Some(row) => Some(ModelPart::Joint(
                self.constraints.get(row / 3)?.definition.joint,
            )),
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
                self.set_sticking(index, rows > 0);
            }
            if let Equation::Equals(_, anchor) = &mut self.constraints[index].definition.equation {
                state.number(anchor);
            }
        }
        for &index in &self.stateful {
            self.elements[index].force.visit_state(state);
        }
        if let Some(laws) = &mut self.laws {
            laws.visit_state(state);
        }
    }
}
