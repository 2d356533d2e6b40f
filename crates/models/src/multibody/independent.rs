//! Independent coordinates, through which an observer corrects a mechanism.

use super::{
    analysis::Mobility,
    description::{Description, GROUND},
    forces::{Attachment, Force, ForceContext, Load, Quantity},
    joint::JointKind,
    measure::{Measure, UnwrappedCoordinate},
    rigid::{BodyState, Motion, Wrench},
    system::{CoordinateTarget, KinematicSolver, Precision, SimulationError, System},
    topology::{LinkShape, Topology},
};
use hardloop_core::signal::{Port, StateVisitor};
use hardloop_numerics::{geometry::Vec3, linalg::Solver};

/// The velocity that goes with a coordinate.
#[derive(Clone, Copy, Debug)]
pub(super) enum VelocityKind {
    /// Its own rate.
    Rate,
    /// A free body's velocity along one of its own axes, so that correcting its heading turns its
    /// velocity too.
    Linear(Vec3),
    /// A free body's angular velocity about one of its own axes.
    Angular(Vec3),
}

/// A degree of freedom: a coordinate and its velocity.
#[derive(Clone, Debug)]
pub(super) struct Dof {
    pub ports: [Port; 2],
    pub links: [usize; 2],
    pub coordinate: UnwrappedCoordinate,
    pub speed: VelocityKind,
}

impl Dof {
    /// The generalised force on it: the element whose power is `effort` times its velocity.
    pub fn generalised_force(&self, effort: Quantity) -> Box<dyn Force> {
        Box::new(GeneralisedForce {
            measure: self.coordinate.measure,
            speed: self.speed,
            effort,
        })
    }
}

#[derive(Clone)]
struct GeneralisedForce {
    measure: Measure,
    speed: VelocityKind,
    effort: Quantity,
}

impl Force for GeneralisedForce {
    fn apply(&self, context: &ForceContext, load: &mut Load) {
        let (none, rotation) = (Wrench::default(), context.bodies[1].rotation);
        let gradient = match self.speed {
            VelocityKind::Rate => self.measure.read(context.bodies).gradient,
            VelocityKind::Linear(axis) => [none, Wrench::at(Vec3::ZERO, rotation * axis)],
            VelocityKind::Angular(axis) => [none, Wrench::couple(rotation * axis)],
        };
        load.add_force(&gradient, self.effort.get(context.signals));
    }

    fn quantities(&self) -> Vec<Quantity> {
        vec![self.effort]
    }

    fn attachments(&self) -> [Attachment; 2] {
        [Attachment::Body; 2]
    }

    fn outputs(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    fn output(&self, _: usize, context: &ForceContext) -> f64 {
        self.effort.get(context.signals)
    }
}

/// A link's position and attitude. The velocities of a `free` one are in its own axes.
fn pose_dofs(description: &Description, topology: &Topology, link: usize, free: bool) -> Vec<Dof> {
    let own = &topology.links[link];
    let body = &description.bodies[own.body];
    let dof = |names: [String; 2], measure: Measure, speed| Dof {
        ports: [0, 1].map(|k| Port::new(format!("{}.{}", body.name, names[k]), measure.units()[k])),
        links: [GROUND, link],
        coordinate: UnwrappedCoordinate::new(measure),
        speed: if free { speed } else { VelocityKind::Rate },
    };
    let local = if free { "local_" } else { "" };
    let translations = ["x", "y", "z"]
        .into_iter()
        .zip(Vec3::AXES)
        .map(|(name, axis)| {
            let names = [
                format!("position.{name}"),
                format!("{local}velocity.{name}"),
            ];
            dof(
                names,
                Measure::Along([Vec3::ZERO, own.centre], axis),
                VelocityKind::Linear(axis),
            )
        });
    let (x, y, z) = (Vec3::X, Vec3::Y, Vec3::Z);
    let rotations = [
        ("yaw", "z", Measure::Angle([x, y], x), z),
        ("pitch", "y", Measure::Elevation([-z, x]), y),
        ("roll", "x", Measure::ReverseAngle([z, y], z), x),
    ];
    let rotations = rotations.into_iter().map(|(name, about, measure, axis)| {
        let rate = if free {
            format!("local_angular_velocity.{about}")
        } else {
            format!("{name}_rate")
        };
        dof(
            [name.to_owned(), rate],
            measure,
            VelocityKind::Angular(axis),
        )
    });
    let counts = if topology.planar { (2, 1) } else { (3, 3) };
    let angles = if own.shape == LinkShape::Particle {
        0
    } else {
        counts.1
    };
    translations
        .take(counts.0)
        .chain(rotations.take(angles))
        .collect()
}

/// Chooses coordinates that fix the pose: those of free bodies, then those of joints in the order
/// written, and last any body's.
pub(super) fn choose(
    description: &Description,
    topology: &Topology,
    links: &[BodyState],
    mobility: &Mobility,
) -> Vec<Dof> {
    let is_free = |index: usize| topology.connections[index].geometry.kind == JointKind::Free;
    let roots = topology
        .tree
        .iter()
        .filter(|b| b.parent == GROUND && b.connection.is_none_or(is_free));
    let roots = roots.filter(|edge| topology.links[edge.link].shape == LinkShape::Rigid);
    let mut all: Vec<Dof> = roots
        .flat_map(|b| pose_dofs(description, topology, b.link, true))
        .collect();
    let free_bodies_end = all.len();
    for connection in topology.connections.iter() {
        let joint = &description.joints[connection.joint];
        let can_rotate = |link: &usize| topology.links[*link].shape != LinkShape::Particle;
        for index in 0..2 {
            let Some((coordinate, named)) = joint
                .coordinate(index)
                .zip(joint.geometry.coordinate(index))
            else {
                break;
            };
            if connection.links.iter().all(can_rotate) {
                let port = |k: usize| {
                    Port::new(
                        format!("{}.{}", joint.name, named.names[k]),
                        coordinate.measure.units()[k],
                    )
                };
                all.push(Dof {
                    ports: [port(0), port(1)],
                    links: connection.links,
                    coordinate,
                    speed: VelocityKind::Rate,
                });
            }
        }
    }
    let joints_end = all.len();
    all.extend(
        topology
            .tree
            .iter()
            .flat_map(|b| pose_dofs(description, topology, b.link, false)),
    );
    let gradient = |dof: &Dof| {
        let scale = dof.coordinate.measure.scale(topology.size);
        (
            dof.links,
            dof.coordinate
                .read(dof.links.map(|link| &links[link]))
                .scaled(scale)
                .gradient,
        )
    };
    let selected = mobility.select_independent(
        &all.iter().map(gradient).collect::<Vec<_>>(),
        &[free_bodies_end, joints_end],
    );
    // A body that is partly constrained is not free, and keeps the plain rates of its coordinates.
    let dofs_per_pose = if topology.planar { 3 } else { 6 };
    let is_fully_free = |index: usize| {
        selected
            .iter()
            .filter(|&&k| k / dofs_per_pose == index / dofs_per_pose)
            .count()
            == dofs_per_pose
    };
    let finalise = |&index: &usize| {
        if index >= free_bodies_end || is_fully_free(index) {
            return all[index].clone();
        }
        pose_dofs(description, topology, all[index].links[1], false)
            .swap_remove(index % dofs_per_pose)
    };
    selected.iter().map(finalise).collect()
}

/// Reads and corrects the chosen coordinates of a system.
pub(super) struct IndependentCoordinates {
    dofs: Vec<Dof>,
    kinematics: KinematicSolver,
    /// The velocities that a correction is to reach.
    speeds: Vec<f64>,
}

impl IndependentCoordinates {
    /// The pattern of the system's matrix must cover the links of every degree of freedom.
    pub fn new(dofs: Vec<Dof>, system: &System, solver: Box<dyn Solver>) -> Self {
        let targets = dofs
            .iter()
            .map(|dof| CoordinateTarget::new(dof.coordinate, dof.links, system));
        Self {
            kinematics: KinematicSolver::new(targets.collect(), solver),
            speeds: vec![0.0; dofs.len()],
            dofs,
        }
    }

    pub fn dofs(&self) -> &[Dof] {
        &self.dofs
    }

    /// Resets the unwrapping of the angles.
    pub fn restart(&mut self) {
        for (target, dof) in self.kinematics.targets.iter_mut().zip(&self.dofs) {
            target.coordinate = dof.coordinate;
        }
    }

    /// Unwraps the angles.
    pub fn unwrap_angles(&mut self, system: &mut System) {
        system.locate();
        for target in self
            .kinematics
            .targets
            .iter_mut()
            .filter(|target| target.coordinate.measure.is_angle())
        {
            target.coordinate.last = target.read(system).value;
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.kinematics
            .targets
            .iter_mut()
            .for_each(|target| state.number(&mut target.coordinate.last));
    }

    pub fn read(&self, system: &mut System, values: &mut [f64], rates: &mut [f64]) {
        let count = self.dofs.len();
        system.locate();
        let mut cache: Option<([usize; 2], [Motion; 2])> = None;
        for (index, (target, dof)) in self.kinematics.targets.iter().zip(&self.dofs).enumerate() {
            let known = cache.filter(|(links, _)| *links == dof.links);
            let [a, b] = known.map_or_else(
                || dof.links.map(|link| system.motion(link)),
                |known| known.1,
            );
            cache = Some((dof.links, [a, b]));
            let (measured, body) = (target.coordinate.read([&a.state, &b.state]), &b.state);
            let rate = measured.rate([&a.state, body]);
            let (speed, acceleration) = match dof.speed {
                VelocityKind::Rate => (
                    rate,
                    measured.bias + a.along(measured.gradient[0]) + b.along(measured.gradient[1]),
                ),
                VelocityKind::Linear(axis) => {
                    let relative = b.acceleration - body.angular_velocity.cross(body.velocity);
                    (
                        body.velocity.dot(body.rotation * axis),
                        relative.dot(body.rotation * axis),
                    )
                }
                VelocityKind::Angular(axis) => {
                    let axis = body.rotation * axis;
                    (
                        body.angular_velocity.dot(axis),
                        b.angular_acceleration.dot(axis),
                    )
                }
            };
            for (list, numbers) in [
                (&mut *values, [measured.value, speed]),
                (&mut *rates, [rate, acceleration]),
            ] {
                list.iter_mut()
                    .skip(index)
                    .step_by(count)
                    .zip(numbers)
                    .for_each(|(slot, x)| *slot = x);
            }
        }
    }

    /// Moves the positions and the velocities by `error`.
    pub fn correct(
        &mut self,
        system: &mut System,
        error: &[f64],
        fraction: f64,
        precision: Precision,
    ) -> Result<(), SimulationError> {
        let count = self.dofs.len();
        let error = |index: usize| fraction * error.get(index).copied().unwrap_or(0.0);
        self.kinematics.begin(system);
        let links = system.equations.coordinates.links();
        for (index, (target, dof)) in self
            .kinematics
            .targets
            .iter_mut()
            .zip(&self.dofs)
            .enumerate()
        {
            let body = &links[dof.links[1]];
            let speed = match dof.speed {
                VelocityKind::Rate => target.rate(&system.velocity),
                VelocityKind::Linear(axis) => body.velocity.dot(body.rotation * axis),
                VelocityKind::Angular(axis) => body.angular_velocity.dot(body.rotation * axis),
            };
            target.goal += error(index);
            self.speeds[index] = speed + error(count + index);
        }
        self.kinematics.solve_positions(system, precision)?;
        for (index, dof) in self.dofs.iter().enumerate() {
            self.kinematics.targets[index].goal = match dof.speed {
                VelocityKind::Rate => self.speeds[index],
                _ => self.free_body_rate(index, system),
            };
        }
        self.kinematics.solve_velocities(system, precision)
    }

    /// The rate of a free body's coordinate, if the body had the velocities to be reached.
    fn free_body_rate(&self, index: usize, system: &System) -> f64 {
        let target = &self.kinematics.targets[index];
        let mut body = system.equations.coordinates.links()[target.links()[1]];
        (body.velocity, body.angular_velocity) = Default::default();
        for (dof, &speed) in self
            .dofs
            .iter()
            .zip(&self.speeds)
            .filter(|(f, _)| f.links == target.links())
        {
            match dof.speed {
                VelocityKind::Linear(axis) => body.velocity += body.rotation * axis * speed,
                VelocityKind::Angular(axis) => {
                    body.angular_velocity += body.rotation * axis * speed
                }
                VelocityKind::Rate => {}
            }
        }
        body.power(target.read(system).gradient[1])
    }
}
