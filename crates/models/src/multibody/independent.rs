//! Independent coordinates, through which an observer corrects a mechanism.

use super::{
    analysis::Mobility,
    description::{Description, GROUND},
    forces::{Force, Hold, Instant, Load, Quantity},
    joint::JointKind,
    measure::{Gauge, Measure},
    rigid::{BodyState, Motion, Wrench},
    skeleton::{Shape, Skeleton},
    system::{Pin, Pinning, Precision, System, Trouble},
};
use hardloop_core::signal::{Port, StateVisitor};
use hardloop_numerics::{geometry::Vec3, linalg::Solver};

/// The velocity that goes with a coordinate.
#[derive(Clone, Copy, Debug)]
pub(super) enum Speed {
    /// Its own rate.
    Rate,
    /// A free body's velocity along one of its own axes, so that correcting its heading turns its
    /// velocity too.
    Linear(Vec3),
    /// A free body's angular velocity about one of its own axes.
    Angular(Vec3),
}

/// A coordinate and its velocity.
#[derive(Clone, Debug)]
pub(super) struct Freedom {
    pub ports: [Port; 2],
    pub links: [usize; 2],
    pub gauge: Gauge,
    pub speed: Speed,
}

impl Freedom {
    /// The force element whose power is `effort` times this freedom's velocity.
    pub fn conjugate(&self, effort: Quantity) -> Box<dyn Force> {
        Box::new(Conjugate {
            measure: self.gauge.measure,
            speed: self.speed,
            effort,
        })
    }
}

#[derive(Clone)]
struct Conjugate {
    measure: Measure,
    speed: Speed,
    effort: Quantity,
}

impl Force for Conjugate {
    fn apply(&self, at: &Instant, load: &mut Load) {
        let (none, turn) = (Wrench::default(), at.bodies[1].rotation);
        let gradient = match self.speed {
            Speed::Rate => self.measure.read(at.bodies).gradient,
            Speed::Linear(axis) => [none, Wrench::at(Vec3::ZERO, turn * axis)],
            Speed::Angular(axis) => [none, Wrench::couple(turn * axis)],
        };
        load.push(&gradient, self.effort.get(at.signals));
    }

    fn holds(&self) -> [Hold; 2] {
        [Hold::Whole; 2]
    }

    fn outputs(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    fn output(&self, _: usize, at: &Instant) -> f64 {
        self.effort.get(at.signals)
    }
}

/// A link's position and attitude. The velocities of a `free` one are in its own axes.
fn pose_freedoms(
    description: &Description,
    skeleton: &Skeleton,
    link: usize,
    free: bool,
) -> Vec<Freedom> {
    let own = &skeleton.links[link];
    let body = &description.bodies[own.body];
    let freedom = |names: [String; 2], measure: Measure, speed| Freedom {
        ports: [0, 1].map(|k| Port::new(format!("{}.{}", body.name, names[k]), measure.units()[k])),
        links: [GROUND, link],
        gauge: Gauge::new(measure),
        speed: if free { speed } else { Speed::Rate },
    };
    let local = if free { "local_" } else { "" };
    let slides = ["x", "y", "z"]
        .into_iter()
        .zip(Vec3::AXES)
        .map(|(name, axis)| {
            let names = [
                format!("position.{name}"),
                format!("{local}velocity.{name}"),
            ];
            freedom(
                names,
                Measure::Along([Vec3::ZERO, own.centre], axis),
                Speed::Linear(axis),
            )
        });
    let (x, y, z) = (Vec3::X, Vec3::Y, Vec3::Z);
    let turns = [
        ("yaw", "z", Measure::Angle([x, y], x), z),
        ("pitch", "y", Measure::Elevation([-z, x]), y),
        ("roll", "x", Measure::ReverseAngle([z, y], z), x),
    ];
    let turns = turns.into_iter().map(|(name, about, measure, axis)| {
        let rate = if free {
            format!("local_angular_velocity.{about}")
        } else {
            format!("{name}_rate")
        };
        freedom([name.to_owned(), rate], measure, Speed::Angular(axis))
    });
    let counts = if skeleton.planar { (2, 1) } else { (3, 3) };
    let turning = if own.shape == Shape::Particle {
        0
    } else {
        counts.1
    };
    slides.take(counts.0).chain(turns.take(turning)).collect()
}

/// Chooses coordinates that fix the pose: those of free bodies, then those of joints in the order
/// written, and last any body's.
pub(super) fn choose(
    description: &Description,
    skeleton: &Skeleton,
    links: &[BodyState],
    mobility: &Mobility,
) -> Vec<Freedom> {
    let is_free = |index: usize| skeleton.connections[index].geometry.kind == JointKind::Free;
    let roots = skeleton
        .tree
        .iter()
        .filter(|b| b.parent == GROUND && b.connection.is_none_or(is_free));
    let roots = roots.filter(|branch| skeleton.links[branch.link].shape == Shape::Rigid);
    let mut all: Vec<Freedom> = roots
        .flat_map(|b| pose_freedoms(description, skeleton, b.link, true))
        .collect();
    let of_roots = all.len();
    for connection in skeleton.connections.iter() {
        let joint = &description.joints[connection.joint];
        let turns = |link: &usize| skeleton.links[*link].shape != Shape::Particle;
        for index in 0..2 {
            let Some((gauge, coordinate)) =
                joint.gauge(index).zip(joint.geometry.coordinate(index))
            else {
                break;
            };
            if connection.links.iter().all(turns) {
                let port = |k: usize| {
                    Port::new(
                        format!("{}.{}", joint.name, coordinate.names[k]),
                        gauge.measure.units()[k],
                    )
                };
                all.push(Freedom {
                    ports: [port(0), port(1)],
                    links: connection.links,
                    gauge,
                    speed: Speed::Rate,
                });
            }
        }
    }
    let of_joints = all.len();
    all.extend(
        skeleton
            .tree
            .iter()
            .flat_map(|b| pose_freedoms(description, skeleton, b.link, false)),
    );
    let gradient = |freedom: &Freedom| {
        let scale = freedom.gauge.measure.scale(skeleton.size);
        (
            freedom.links,
            freedom
                .gauge
                .read(freedom.links.map(|link| &links[link]))
                .scaled(scale)
                .gradient,
        )
    };
    let picked = mobility.pick(
        &all.iter().map(gradient).collect::<Vec<_>>(),
        &[of_roots, of_joints],
    );
    // A body that something else holds in part is not free, and keeps plain rates.
    let pose = if skeleton.planar { 3 } else { 6 };
    let is_whole =
        |index: usize| picked.iter().filter(|&&k| k / pose == index / pose).count() == pose;
    let settle = |&index: &usize| {
        if index >= of_roots || is_whole(index) {
            return all[index].clone();
        }
        pose_freedoms(description, skeleton, all[index].links[1], false).swap_remove(index % pose)
    };
    picked.iter().map(settle).collect()
}

/// Reads and corrects the chosen coordinates of a system.
pub(super) struct Independent {
    freedoms: Vec<Freedom>,
    pinning: Pinning,
    /// The velocities that a correction is to reach.
    speeds: Vec<f64>,
}

impl Independent {
    /// The system's matrix must have room for every freedom's links.
    pub fn new(freedoms: Vec<Freedom>, system: &System, solver: Box<dyn Solver>) -> Self {
        let pins = freedoms
            .iter()
            .map(|freedom| Pin::new(freedom.gauge, freedom.links, system));
        Self {
            pinning: Pinning::new(pins.collect(), solver),
            speeds: vec![0.0; freedoms.len()],
            freedoms,
        }
    }

    pub fn freedoms(&self) -> &[Freedom] {
        &self.freedoms
    }

    /// Forgets the turns counted so far.
    pub fn restart(&mut self) {
        for (pin, freedom) in self.pinning.pins.iter_mut().zip(&self.freedoms) {
            pin.gauge = freedom.gauge;
        }
    }

    /// Counts the turns of the angles.
    pub fn follow(&mut self, system: &mut System) {
        system.locate();
        for pin in self
            .pinning
            .pins
            .iter_mut()
            .filter(|pin| pin.gauge.measure.is_angle())
        {
            pin.gauge.last = pin.read(system).value;
        }
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.pinning
            .pins
            .iter_mut()
            .for_each(|pin| state.number(&mut pin.gauge.last));
    }

    pub fn read(&self, system: &mut System, values: &mut [f64], rates: &mut [f64]) {
        let count = self.freedoms.len();
        system.locate();
        let mut cache: Option<([usize; 2], [Motion; 2])> = None;
        for (index, (pin, freedom)) in self.pinning.pins.iter().zip(&self.freedoms).enumerate() {
            let known = cache.filter(|(links, _)| *links == freedom.links);
            let [a, b] = known.map_or_else(
                || freedom.links.map(|link| system.motion(link)),
                |known| known.1,
            );
            cache = Some((freedom.links, [a, b]));
            let (reading, body) = (pin.gauge.read([&a.state, &b.state]), &b.state);
            let rate = reading.rate([&a.state, body]);
            let (speed, acceleration) = match freedom.speed {
                Speed::Rate => (
                    rate,
                    reading.bias + a.along(reading.gradient[0]) + b.along(reading.gradient[1]),
                ),
                Speed::Linear(axis) => {
                    let relative = b.acceleration - body.angular_velocity.cross(body.velocity);
                    (
                        body.velocity.dot(body.rotation * axis),
                        relative.dot(body.rotation * axis),
                    )
                }
                Speed::Angular(axis) => {
                    let axis = body.rotation * axis;
                    (
                        body.angular_velocity.dot(axis),
                        b.angular_acceleration.dot(axis),
                    )
                }
            };
            for (list, numbers) in [
                (&mut *values, [reading.value, speed]),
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
        share: f64,
        precision: Precision,
    ) -> Result<(), Trouble> {
        let count = self.freedoms.len();
        let error = |index: usize| share * error.get(index).copied().unwrap_or(0.0);
        self.pinning.hold(system);
        let links = system.equations.coordinates.links();
        for (index, (pin, freedom)) in self.pinning.pins.iter_mut().zip(&self.freedoms).enumerate()
        {
            let body = &links[freedom.links[1]];
            let speed = match freedom.speed {
                Speed::Rate => pin.rate(system),
                Speed::Linear(axis) => body.velocity.dot(body.rotation * axis),
                Speed::Angular(axis) => body.angular_velocity.dot(body.rotation * axis),
            };
            pin.target += error(index);
            self.speeds[index] = speed + error(count + index);
        }
        self.pinning.reach_values(system, precision)?;
        for (index, freedom) in self.freedoms.iter().enumerate() {
            self.pinning.pins[index].target = match freedom.speed {
                Speed::Rate => self.speeds[index],
                _ => self.free_rate(index, system),
            };
        }
        self.pinning.reach_rates(system, precision)
    }

    /// The rate of a free body's coordinate, if the body had the velocities to be reached.
    fn free_rate(&self, index: usize, system: &System) -> f64 {
        let pin = &self.pinning.pins[index];
        let mut body = system.equations.coordinates.links()[pin.links()[1]];
        (body.velocity, body.angular_velocity) = Default::default();
        for (freedom, &speed) in self
            .freedoms
            .iter()
            .zip(&self.speeds)
            .filter(|(f, _)| f.links == pin.links())
        {
            match freedom.speed {
                Speed::Linear(axis) => body.velocity += body.rotation * axis * speed,
                Speed::Angular(axis) => body.angular_velocity += body.rotation * axis * speed,
                Speed::Rate => {}
            }
        }
        body.power(pin.read(system).gradient[1])
    }
}
