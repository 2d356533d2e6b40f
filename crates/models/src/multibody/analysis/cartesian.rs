//! Sparse least squares for a small motion of every link.

use crate::multibody::{
    description::GROUND,
    gear::GearEquation,
    joint::JointConstraint,
    measure::MeasureValue,
    rigid::{BodyState, Wrench},
    topology::Topology,
};
use hardloop_numerics::{
    geometry::Vec3,
    linalg::{Analyse, Method, Pattern, SolveError, Solver, SymmetricMatrix},
};

/// A linear function of the motions of two links, or of four for a gear. Unused entries are the
/// ground.
#[derive(Clone, Copy, Debug)]
pub(in crate::multibody) struct JacobianRow {
    pub links: [usize; 4],
    pub gradient: [Wrench; 4],
}

impl JacobianRow {
    /// A function of one link's motion.
    pub fn on(link: usize, gradient: Wrench) -> Self {
        Self::between([GROUND, link], [Wrench::default(), gradient])
    }

    /// A function of two links' motions.
    pub fn between([a, b]: [usize; 2], [on_a, on_b]: [Wrench; 2]) -> Self {
        Self {
            links: [a, b, GROUND, GROUND],
            gradient: [on_a, on_b, Wrench::default(), Wrench::default()],
        }
    }

    /// A gear's row in this pose, and its error.
    pub fn of_gear(gear: &GearEquation, links: &[BodyState]) -> (Self, f64) {
        let (error, terms) = gear.read(links, 0.0);
        let row = Self {
            links: std::array::from_fn(|k| gear.terms[k / 2].links[k % 2]),
            gradient: std::array::from_fn(|k| terms[k / 2].gradient[k % 2]),
        };
        (row, error)
    }
}

/// Visits each scalar equation of `constraints` and of the gears in this pose, with its error.
pub(super) fn visit_rows(
    topology: &Topology,
    constraints: &[JointConstraint],
    links: &[BodyState],
    mut visit: impl FnMut(&JointConstraint, JacobianRow, f64),
) {
    visit_joint_rows(topology, constraints, links, &mut visit);
    for gear in &topology.gears {
        let (row, error) = JacobianRow::of_gear(gear, links);
        visit(&gear.constraint(), row, error);
    }
}

/// The same, without the gears.
pub(super) fn visit_joint_rows(
    topology: &Topology,
    constraints: &[JointConstraint],
    links: &[BodyState],
    mut visit: impl FnMut(&JointConstraint, JacobianRow, f64),
) {
    let mut measured_rows = [MeasureValue::default(); 3];
    for constraint in constraints {
        let measured_rows = &mut measured_rows[..constraint.equation.rows(topology.planar)];
        constraint.equation.read(
            constraint.links.map(|link| &links[link]),
            topology.size,
            measured_rows,
        );
        for measured in measured_rows {
            visit(
                constraint,
                JacobianRow::between(constraint.links, measured.gradient),
                measured.value,
            );
        }
    }
}

/// The normal equations. The unknowns are each moving link's translation and its rotation as an arc
/// at the topology's size: one block of three in a plane, and two in space.
pub(super) struct CartesianLeastSquares {
    /// Blocks for each link.
    blocks: usize,
    size: f64,
    matrix: SymmetricMatrix,
    solver: Box<dyn Solver>,
}

impl CartesianLeastSquares {
    /// The pattern allows rows on one link, and between the links of any joint or gear.
    pub fn new(topology: &Topology) -> Self {
        let blocks = if topology.planar { 1 } else { 2 };
        let mut pattern = Pattern::new();
        (0..blocks * topology.tree.len()).for_each(|_| _ = pattern.add_block(3));
        let own = (0..topology.links.len()).map(|link| [GROUND, link]);
        let geared = topology.gears.iter().flat_map(GearEquation::pairs);
        for pair in own.chain(geared).chain(
            topology
                .connections
                .iter()
                .map(|connection| connection.links),
        ) {
            let moving = pair.into_iter().filter(|&link| link != GROUND);
            let all: Vec<_> = moving
                .flat_map(|link| blocks * (link - 1)..blocks * link)
                .collect();
            pattern.connect_all(&all);
        }
        let matrix = SymmetricMatrix::new(&pattern);
        let solver = Method::default()
            .analyse(&matrix)
            .expect("the default solver takes any pattern");
        Self {
            blocks,
            size: topology.size,
            matrix,
            solver,
        }
    }

    pub fn unknowns(&self) -> usize {
        self.matrix.dimension()
    }

    pub fn zeros(&self) -> Vec<f64> {
        vec![0.0; self.unknowns()]
    }

    /// The link that an unknown belongs to.
    pub fn link_of(&self, unknown: usize) -> usize {
        1 + unknown / (3 * self.blocks)
    }

    /// A row's blocks, each with its three entries.
    fn parts(&self, row: &JacobianRow) -> impl Iterator<Item = (usize, Vec3)> + use<> {
        let (blocks, size) = (self.blocks, self.size);
        let sides = row
            .links
            .into_iter()
            .zip(row.gradient)
            .filter(|side| side.0 != GROUND);
        sides.flat_map(move |(link, Wrench { force, torque })| {
            let torque = torque * (1.0 / size);
            let first = if blocks == 1 {
                Vec3([force.0[0], force.0[1], torque.0[2]])
            } else {
                force
            };
            (blocks * (link - 1)..blocks * link).zip([first, torque])
        })
    }

    /// Starts a new matrix as `damping` times the identity.
    pub fn reset(&mut self, damping: f64) {
        self.matrix.values_mut().fill(0.0);
        for block in 0..self.matrix.pattern().blocks() {
            self.add_block(block, block, Vec3::AXES.map(|axis| (axis * damping).0));
        }
    }

    fn add_block(&mut self, row: usize, column: usize, block: [[f64; 3]; 3]) {
        if let Some(slot) = self.matrix.slot(row, column) {
            self.matrix.add(slot, block);
        }
    }

    /// Adds `weight rowᵀ row` to the matrix.
    pub fn add(&mut self, row: &JacobianRow, weight: f64) {
        for (i, a) in self.parts(row) {
            for (j, b) in self.parts(row).filter(|part| part.0 <= i) {
                self.add_block(i, j, a.0.map(|a| (b * (a * weight)).0));
            }
        }
    }

    /// Adds `factor` times the row to `x`.
    pub fn add_transposed(&self, row: &JacobianRow, factor: f64, x: &mut [f64]) {
        let x = x.as_chunks_mut::<3>().0;
        self.parts(row)
            .for_each(|(block, part)| x[block] = (Vec3(x[block]) + part * factor).0);
    }

    /// The row times `x`.
    pub fn dot(&self, row: &JacobianRow, x: &[f64]) -> f64 {
        let x = x.as_chunks::<3>().0;
        self.parts(row)
            .map(|(block, part)| part.dot(Vec3(x[block])))
            .sum()
    }

    /// A moving link's translation and rotation in `x`.
    pub fn twist(&self, link: usize, x: &[f64]) -> (Vec3, Vec3) {
        match x[3 * self.blocks * (link - 1)..][..3 * self.blocks] {
            [x, y, z, a, b, c] => (Vec3([x, y, z]), Vec3([a, b, c]) * (1.0 / self.size)),
            [x, y, turn] => (Vec3([x, y, 0.0]), Vec3::Z * (turn / self.size)),
            _ => Default::default(),
        }
    }

    pub fn factor(&mut self) -> Result<(), SolveError> {
        self.solver.factor(&self.matrix)
    }

    pub fn solve(&mut self, x: &mut [f64]) -> Result<(), SolveError> {
        self.solver.solve(x)
    }
}

/// The rows that fix each link's idle rotations: those that have no inertia and move nothing.
pub(super) fn idle_rows(topology: &Topology, links: &[BodyState]) -> Vec<JacobianRow> {
    let mut rows = Vec::new();
    for (index, (link, state)) in topology.links.iter().zip(links).enumerate().skip(1) {
        let row =
            |axis| JacobianRow::on(index, Wrench::couple(state.rotation * axis * topology.size));
        rows.extend(link.idle_axes(topology.planar).into_iter().map(row));
    }
    rows
}
