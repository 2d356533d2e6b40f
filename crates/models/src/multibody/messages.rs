//! A mechanism's summary and its errors, in the model's own names.

use super::{
    analysis::{self, GeometryRepair},
    compiled::CompiledModel,
    coordinates::ModelPart,
    forces::MAX_SWING,
    system::{MAX_ITERATIONS, MAX_SUBSTEPS, SimulationError, System},
};
use crate::ode::Failure;
use crate::ode::Ode;
use hardloop_numerics::linalg::Solver;

impl CompiledModel {
    fn name(&self, part: ModelPart) -> String {
        match part {
            ModelPart::Link(link) => format!(
                "the body `{}`",
                self.description.bodies[self.topology.links[link].body].name
            ),
            ModelPart::Joint(joint) => {
                format!("the joint `{}`", self.description.joints[joint].name)
            }
            ModelPart::Element(element) => format!(
                "the force element `{}`",
                self.description.elements[element].name
            ),
        }
    }

    /// What went wrong, in the model's own names.
    pub fn explain(&self, failure: SimulationError, system: &System) -> String {
        let name =
            |part: Option<ModelPart>| part.map_or("a part".to_owned(), |part| self.name(part));
        match failure {
            SimulationError::Solver(cause) => match cause.coordinate() {
                Some(coordinate) => {
                    let link = system.equations.coordinates.link_of(coordinate);
                    format!("{} at {}", cause.reason(), self.name(ModelPart::Link(link)))
                }
                None => cause.reason().to_owned(),
            },
            SimulationError::NotConverged => format!(
                "{MAX_ITERATIONS} Newton iterations did not converge, however short the sub-steps were made"
            ),
            SimulationError::LawNotConverged(element) => format!(
                "Newton's method did not converge on the formula of {}, however short the sub-steps were made. Smooth any jump in it",
                self.name(ModelPart::Element(element))
            ),
            SimulationError::Locked(part, gap) => {
                let driven = self
                    .description
                    .joints
                    .iter()
                    .filter(|joint| joint.drive.is_some());
                let driven: Vec<_> = driven.map(|joint| format!("`{}`", joint.name)).collect();
                let part = part.map_or("a joint".to_owned(), |part| self.name(part));
                format!(
                    "it cannot follow the drive of {} at this step: {part} is pulled {gap:.1e} m out of true",
                    driven.join(", ")
                )
            }
            SimulationError::SingularPose => "the mechanism reached a singular pose".to_owned(),
            SimulationError::ConstraintDrift => "the joints drifted open".to_owned(),
            SimulationError::AngleAliased(rate) => format!(
                "a body turned by half a turn or more in one step, so its angle lost count. A step of {} would do",
                rounded_down(2.0 / rate)
            ),
            SimulationError::StepTooLong(part, step) => format!(
                "{} moves too fast for {MAX_SUBSTEPS} sub-steps to follow. A step of {} would do",
                name(part),
                rounded_down(step)
            ),
            SimulationError::Unstable(element, step) => format!(
                "{} is too stiff for RK4, which would diverge. A step of {} would do",
                self.name(ModelPart::Element(element)),
                rounded_down(step / 2.0)
            ),
            SimulationError::Overturned(element) => {
                let name = &self.description.elements[element].name;
                format!(
                    "the z axis of the bushing `{}` tilted by over {:.0}°. A bushing turns freely only about z, so give the axis of rotation as its `axis`",
                    name.rsplit_once('.').map_or(&**name, |parts| parts.0),
                    MAX_SWING.to_degrees()
                )
            }
            SimulationError::Equations(failure) => {
                let cause = self.ode().map_or(String::new(), |ode| ode.explain(failure));
                let mut terms = system.equations.laws.iter().flat_map(|it| &it.terms);
                match terms
                    .find(|it| matches!(failure, Failure::NonFiniteLaw(law, _) if law == it.law))
                {
                    Some(term) => format!(
                        "in {}, {cause}",
                        self.name(ModelPart::Element(term.element))
                    ),
                    None => cause,
                }
            }
            SimulationError::NoEquilibrium(link) => {
                format!(
                    "the model has no static equilibrium: {}",
                    self.keeps_moving(link)
                )
            }
            SimulationError::NoCommonEquilibrium(link, state) => format!(
                "the model has no static equilibrium with the inputs at t = 0: {}. Give the state `{}` `start = \"initial\"`, or apply the inputs after the start",
                self.keeps_moving(link),
                self.description.ode.states[state].name
            ),
        }
    }

    fn keeps_moving(&self, link: Option<usize>) -> String {
        let Some(link) = link else {
            return "something keeps moving".to_owned();
        };
        let carries = |bodies: [usize; 2]| {
            let [first, second] = bodies.map(|body| self.topology.link_of[body]);
            first != link && second == link
        };
        let joint = self.description.joints.iter().find(|it| carries(it.bodies));
        let on = joint.map(|it| format!(" on the joint `{}`", it.name));
        let body = self.name(ModelPart::Link(link));
        format!("{body}{} keeps moving", on.unwrap_or_default())
    }

    /// What `check` prints.
    pub fn describe(&self, system: &System, solver: &dyn Solver) -> Vec<String> {
        let count = |count: usize, one: &str, many: &str| {
            format!("{count} {}", if count == 1 { one } else { many })
        };
        let description = &self.description;
        let mut lines = vec![format!(
            "{} mechanism: {}, {}, {}",
            if description.planar {
                "planar"
            } else {
                "spatial"
            },
            count(description.bodies.len() - 1, "body", "bodies"),
            count(description.joints.len(), "joint", "joints"),
            count(
                description.elements.len(),
                "force element",
                "force elements"
            ),
        )];
        lines.extend(self.repair.map(|GeometryRepair { joint, distance }| {
            format!("rounded geometry: joints moved so that the loops close, `{}` the most, by {distance:.1e} m or rad", description.joints[joint].name)
        }));
        lines.extend(self.damped.iter().map(|&(element, damping)| {
            format!(
                "`{}` vibrates too fast for the step, so its damping is raised to {damping:.1e}",
                description.elements[element].name
            )
        }));
        let mut used = vec![false; system.equations.error.len()];
        system
            .equations
            .visit_jacobian(&mut |row, _, _| used[row] = true);
        lines.push(format!(
            "formulation {}: {}, {}",
            self.settings.formulation.name(),
            count(system.velocity.len(), "coordinate", "coordinates"),
            count(
                used.iter().filter(|&&used| used).count() - system.equations.frictions.len(),
                "constraint",
                "constraints"
            ),
        ));
        lines.extend(analysis::count_dofs(&self.topology, &self.start).ok().map(
            |[dofs, redundant]| {
                let dofs = count(dofs, "degree of freedom", "degrees of freedom");
                format!(
                    "{dofs}, {}",
                    count(redundant, "redundant constraint", "redundant constraints")
                )
            },
        ));
        lines.extend(self.ode().into_iter().flat_map(Ode::describe));
        let info = solver.info();
        lines.push(format!(
            "solver {}, {} ordering, {} kernels, {} factor entries{}",
            info.solver,
            info.ordering,
            info.kernels,
            info.factor_entries,
            if info.real_time {
                ""
            } else {
                " (not real-time: it allocates)"
            },
        ));
        lines
    }
}

/// A step as a rig writes it: the next below these seconds that begins with 1, 2 or 5.
fn rounded_down(seconds: f64) -> String {
    let nanoseconds = (seconds * 1e9).clamp(1.0, 1e12) as u64;
    let decade = 10_u64.pow(nanoseconds.ilog10());
    let digit = [5, 2]
        .into_iter()
        .find(|digit| digit * decade <= nanoseconds);
    match digit.unwrap_or(1) * decade {
        long @ 1_000_000.. => format!("{}ms", long / 1_000_000),
        short @ 1_000.. => format!("{}us", short / 1_000),
        shortest => format!("{shortest}ns"),
    }
}
