//! Links a model's own equations to the outputs that they read.

use super::{
    catalogue::{find, names},
    probe::{Probe, VectorQuantity},
};
use crate::{
    multibody::{
        description::{Description, DriveCommand, GROUND, Signal},
        equations::CompiledLaws,
        forces::{ForceContext, Visual},
        motion::{Axis, MotionProbe},
        rigid::BodyState,
        topology::Topology,
    },
    ode::{Motions, Ode},
};
use hardloop_core::input::{Error, Place, Result};
use hardloop_numerics::{geometry::Vec3, integrate::Rule};

struct MotionResolver<'a> {
    description: &'a Description,
    topology: &'a Topology,
    names: Vec<(String, &'static str)>,
    /// Each motion that is read, with its links.
    motions: Vec<([usize; 2], MotionProbe)>,
}

/// The links and the probe of an output. If it is no motion, what it is and what to write instead.
type Motion = std::result::Result<([usize; 2], MotionProbe), [&'static str; 2]>;

const ACCELERATION: [&str; 2] = [
    "an acceleration, which depends on the forces",
    "for an added mass, use a `[payload]`. Otherwise filter a velocity with a state, whose rate is \
     `(velocity - state) / time`, and use that rate",
];
const REACTION: [&str; 2] = [
    "a reaction, which depends on the forces",
    "carry the load with a stiff `[spring]`, and read its length",
];
const ELEMENT_FORCE: [&str; 2] = [
    "neither a position nor a velocity",
    "write the element's law as an `[expression]` of its position and rate, and read that",
];
const WHOLE_MODEL: [&str; 2] = [
    "neither a position nor a velocity",
    "compute it from positions and velocities in an `[expression]`",
];
const TWO_JOINTS: [&str; 2] = [
    "an output of an element on two joints",
    "compute it from the coordinates of those joints",
];
const OWN_ROAD: [&str; 2] = [
    "measured from a road that itself reads the state",
    "subtract the hub's height from the road's expression",
];
const THROUGH_THE_RIG: &str = "A rig can also pass it to an input, one step late";

/// Compiles the model's own equations, if it has any.
pub(in crate::multibody) fn compile_laws(
    description: &Description,
    topology: &Topology,
) -> Result<Option<CompiledLaws>> {
    if description.ode.is_empty() {
        return Ok(None);
    }
    check_names(description, topology)?;
    if let Some(rule @ (Rule::Ab2 | Rule::Ab3)) = description.ode_settings.rule {
        let message = format!(
            "`{}` needs equal steps, and a mechanism takes sub-steps",
            rule.name()
        );
        return Err(Error::new(message).with_help("leave `integrator` out, or use `heun` or `rk4`"));
    }
    let mut resolver = MotionResolver::new(description, topology);
    let inputs = &description.inputs;
    let mut ode = Ode::new(
        &description.ode,
        inputs,
        description.ode_settings,
        &mut resolver,
    )?;
    ode.set_inputs(&inputs.iter().map(|input| input.default).collect::<Vec<_>>());
    for joint in &description.joints {
        if let Some(DriveCommand::Position(on) | DriveCommand::Rate(on)) = joint.drive
            && description.is_law(on)
        {
            let message = format!(
                "the drive of `{}` may read only parameters and inputs",
                joint.name
            );
            return Err(Error::at(&joint.place, message).with_help(format!(
                "move the joint with a stiff `[spring]` whose `rest` is the formula. {THROUGH_THE_RIG}"
            )));
        }
    }
    Ok(Some(CompiledLaws {
        ode,
        inputs: inputs.len(),
        motions: resolver.motions,
    }))
}

/// Refuses a state or an expression that has the name of one of the mechanism's outputs.
fn check_names(description: &Description, topology: &Topology) -> Result<()> {
    let formulas = &description.ode.formulas;
    let states = description
        .ode
        .states
        .iter()
        .map(|it| (&it.name, &formulas[it.rate].place));
    let expressions = formulas
        .iter()
        .filter_map(|it| Some((it.name.as_ref()?, &it.place)));
    for (name, place) in states.chain(expressions) {
        if find(name, description, topology).is_some() {
            let message = format!("`{name}` is already an output of the mechanism");
            return Err(Error::at(place, message).with_help("give it another name"));
        }
    }
    Ok(())
}

impl<'a> MotionResolver<'a> {
    fn new(description: &'a Description, topology: &'a Topology) -> Self {
        Self {
            description,
            topology,
            names: Vec::new(),
            motions: Vec::new(),
        }
    }

    fn motion(&self, probe: Probe) -> Motion {
        Ok(match probe {
            Probe::Component {
                frame,
                vector,
                local,
                axis,
            } => {
                let direction = match local {
                    true => Axis::Local(frame.axes.0[axis]),
                    false => Axis::World(Vec3::AXES[axis]),
                };
                let probe = match vector {
                    VectorQuantity::Position => {
                        MotionProbe::Position(frame.point, Vec3::AXES[axis])
                    }
                    VectorQuantity::Velocity => MotionProbe::Velocity(frame.point, direction),
                    VectorQuantity::AngularVelocity => MotionProbe::AngularVelocity(direction),
                    _ => return Err(ACCELERATION),
                };
                ([GROUND, frame.link], probe)
            }
            Probe::Quaternion(frame, index) => (
                [GROUND, frame.link],
                MotionProbe::Quaternion(frame.axes, index),
            ),
            Probe::SideSlip(frame) => (
                [GROUND, frame.link],
                MotionProbe::SideSlip(frame.point, frame.axes),
            ),
            Probe::UnwrappedCoordinate(links, it, 0) => (links, MotionProbe::Coordinate(it)),
            Probe::UnwrappedCoordinate(links, it, 1) => (links, MotionProbe::Rate(it)),
            Probe::UnwrappedCoordinate(..) => return Err(ACCELERATION),
            Probe::Reaction(..) => return Err(REACTION),
            Probe::Element(index, output) => self.of_element(index, output)?,
            _ => return Err(WHOLE_MODEL),
        })
    }

    fn of_element(&self, index: usize, output: usize) -> Motion {
        let element = &self.description.elements[index];
        if element.force.other_joint().is_some() {
            return Err(TWO_JOINTS);
        }
        if let Some(Visual::Tyre(tyre, _)) = element.force.visual()
            && self.description.is_law(tyre.distance)
        {
            return Err(OWN_ROAD);
        }
        // A law has no value yet when the motions are read, so NaN shows whether this needs one.
        let signals = self.description.signals.iter();
        let signals = signals.map(|it| {
            if matches!(it, Signal::Law(_)) {
                f64::NAN
            } else {
                0.0
            }
        });
        let body = BodyState::drawn(Vec3::ZERO);
        let drawn = ForceContext {
            bodies: [&body; 2],
            other_bodies: None,
            signals: &signals.collect::<Vec<_>>(),
            elapsed: 0.0,
            before: None,
        };
        let motion = element.force.motion(output, &drawn).ok_or(ELEMENT_FORCE)?;
        if motion.value.is_nan() && matches!(element.force.visual(), Some(Visual::Tyre(..))) {
            return Err(OWN_ROAD);
        }
        let links = element.bodies.map(|body| self.topology.link_of[body]);
        Ok((links, MotionProbe::Element(index, output)))
    }
}

impl Motions for MotionResolver<'_> {
    fn resolve(&mut self, name: &str, place: &Place) -> Result<Option<(usize, &'static str)>> {
        if let Some(index) = self.names.iter().position(|known| known.0 == name) {
            return Ok(Some((index, self.names[index].1)));
        }
        let Some((unit, probe)) = find(name, self.description, self.topology) else {
            return Ok(None);
        };
        let motion = self.motion(probe).map_err(|[kind, help]| {
            Error::at(place, format!("a model cannot read `{name}`: it is {kind}"))
                .with_help(format!("{help}. {THROUGH_THE_RIG}"))
        })?;
        self.motions.push(motion);
        self.names.push((name.to_owned(), unit));
        Ok(Some((self.motions.len() - 1, unit)))
    }

    fn names(&self) -> Vec<String> {
        names(self.description, self.topology)
    }
}
