//! Everything about a mechanism that is settled at load.

use std::sync::Arc;

use super::{
    analysis::{self, Mended, Mobility},
    coordinates::Part,
    description::Description,
    equations::Equations,
    formulation::Formulation,
    rigid::BodyState,
    rotors,
    skeleton::Skeleton,
    system::{Augmented, Explicit, MAX_ITERATIONS, MAX_SUBSTEPS, System, Trouble},
    turns::Turns,
};
use hardloop_core::input::{Error, Result};
use hardloop_numerics::linalg::{Analyse, Solver, SymmetricMatrix};

/// A balanced wheel's spin counts for at least this much, so that it never loses count of its turns.
const LEAST_SPIN_WEIGHT: f64 = 0.03;

/// How to simulate a description.
#[derive(Clone)]
pub struct Settings {
    /// The step, in seconds.
    pub step: f64,
    /// The coordinates and the method.
    pub formulation: Formulation,
    /// What solves the linear systems.
    pub solver: Arc<dyn Analyse>,
}

/// A description that has been checked and assembled.
pub(super) struct Plan {
    pub description: Description,
    pub skeleton: Skeleton,
    pub settings: Settings,
    /// The links at t = 0, for the inputs' defaults.
    pub start: Vec<BodyState>,
    pub turns: Turns,
    mended: Option<Mended>,
    /// The elements whose contacts the sub-steps follow.
    stiff: Vec<usize>,
}

impl Plan {
    /// The plan, and a system in its starting state.
    pub fn new(mut description: Description, mut settings: Settings) -> Result<(Self, System)> {
        let mut skeleton = Skeleton::welded(&description)?;
        let mended = analysis::mend_rounding(&mut description, &mut skeleton)?;
        let start = analysis::assemble(&description, &skeleton)?;
        analysis::check_inertia(&description, &skeleton, &start)?;
        settings.formulation = settings.formulation.resolve(&description, &skeleton)?;
        let mut plan = Self {
            description,
            skeleton,
            settings,
            start,
            turns: Turns::default(),
            mended,
            stiff: Vec::new(),
        };
        let mut system = plan.system(&[])?;
        if let Some(place) = &plan.description.equilibrium {
            let mut turns = Turns::of_every_angle(&plan.description, &plan.skeleton);
            let mut follow = |system: &mut System| turns.follow(system, plan.start.len());
            let found = system.find_equilibrium(&mut system.velocity.clone(), &mut follow);
            turns.keep_far_ones();
            plan.turns = turns;
            found.map_err(|trouble| Error::at(place, plan.explain(trouble, &system)))?;
            system.locate();
            plan.start = (0..plan.start.len())
                .map(|link| system.motion(link).state)
                .collect();
        }
        analysis::launch(&plan.description, &plan.skeleton, &mut plan.start)?;
        system.place(&plan.start);
        let stiff = system.stiff_elements(plan.settings.step);
        plan.stiff = stiff.map_err(|trouble| {
            let cause = plan.explain(trouble, &system);
            Error::at(
                &plan.description.place,
                format!("the model cannot start: {cause}"),
            )
        })?;
        system.track(&plan.stiff);
        Ok((plan, system))
    }

    /// A system in the starting state, whose matrix also has room for `pairs` of links.
    pub fn system(&self, pairs: &[[usize; 2]]) -> Result<System> {
        let (description, skeleton) = (&self.description, &self.skeleton);
        let pairs = [&Equations::pairs(description, skeleton), pairs].concat();
        let layout = self.settings.formulation.layout(skeleton, &pairs);
        let (mut equations, matrix) = Equations::new(description, skeleton, layout);
        let defaults = self.defaults();
        for (index, signal) in description.signals.iter().enumerate() {
            equations.signals[index] = signal.evaluate(&defaults, &equations.signals);
        }
        let solver = self.solver(&matrix)?;
        let mut system = System::new(equations, matrix, solver, skeleton.constraint_weight());
        system.place(&self.start);
        system.track(&self.stiff);
        if self.settings.formulation == Formulation::SemiRecursive {
            system.equations.turning.links = self.spin_weights(&mut system);
        }
        Ok(system)
    }

    /// The square of how much each link's angular velocity counts in relative coordinates. That of
    /// a balanced wheel counts by how fast it makes its carrier nutate.
    fn spin_weights(&self, system: &mut System) -> Vec<(usize, f64)> {
        let axles = rotors::axles(&self.description, &self.skeleton)
            .into_iter()
            .enumerate();
        let axles: Vec<_> = axles
            .filter_map(|(link, axle)| Some((link, axle?)))
            .collect();
        let mut weights: Vec<_> = (1..self.start.len()).map(|link| (link, 1.0)).collect();
        // A matrix that cannot be factored here fails again, with its own words, at the start.
        let mobilities = system.tilting_mobilities(&axles).unwrap_or_default();
        for (&(link, axle), mobility) in axles.iter().zip(mobilities) {
            let moment = axle.dot(self.skeleton.links[link].inertia * axle);
            weights[link - 1].1 = (moment * mobility).max(LEAST_SPIN_WEIGHT).powi(2);
        }
        weights
    }

    /// What steps `system` in the `index-1` formulation. The others need nothing more.
    pub fn explicit(&self, system: &System) -> Result<Option<Explicit>> {
        if self.settings.formulation != Formulation::Index1 {
            return Ok(None);
        }
        let augmented = Augmented::new(system);
        let solver = self.solver(augmented.matrix())?;
        Ok(Some(Explicit::new(augmented, solver, system)))
    }

    pub fn solver(&self, matrix: &SymmetricMatrix) -> Result<Box<dyn Solver>> {
        self.settings
            .solver
            .analyse(matrix)
            .map_err(|cause| Error::new(cause.0))
    }

    pub fn defaults(&self) -> Vec<f64> {
        self.description
            .inputs
            .iter()
            .map(|input| input.default)
            .collect()
    }

    pub fn mobility(&self) -> Option<Mobility> {
        Mobility::of(&self.skeleton, &self.start).ok()
    }

    fn name(&self, part: Part) -> String {
        match part {
            Part::Link(link) => format!(
                "the body `{}`",
                self.description.bodies[self.skeleton.links[link].body].name
            ),
            Part::Joint(joint) => format!("the joint `{}`", self.description.joints[joint].name),
            Part::Element(element) => format!(
                "the force element `{}`",
                self.description.elements[element].name
            ),
        }
    }

    /// What went wrong, in the model's own names.
    pub fn explain(&self, trouble: Trouble, system: &System) -> String {
        let name = |part: Option<Part>| part.map_or("a part".to_owned(), |part| self.name(part));
        match trouble {
            Trouble::Solver(cause) => match cause.coordinate() {
                Some(coordinate) => {
                    let link = system.equations.coordinates.link_of(coordinate);
                    format!("{} at {}", cause.reason(), self.name(Part::Link(link)))
                }
                None => cause.reason().to_owned(),
            },
            Trouble::NotConverged => format!(
                "{MAX_ITERATIONS} Newton iterations did not converge, however short the sub-steps were made"
            ),
            Trouble::Locked(part, gap) => {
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
            Trouble::SingularPose => "the mechanism reached a singular pose".to_owned(),
            Trouble::Drifted => "the joints drifted open".to_owned(),
            Trouble::LostCount(rate) => format!(
                "a body turned by half a turn or more in one step, so its angle lost count. A step of {} would do",
                rounded_down(2.0 / rate)
            ),
            Trouble::StepTooLong(part, step) => format!(
                "{} moves too fast for {MAX_SUBSTEPS} sub-steps to follow. A step of {} would do",
                name(part),
                rounded_down(step)
            ),
            Trouble::Unstable(element, step) => format!(
                "{} is too stiff for RK4, which would diverge. A step of {} would do",
                self.name(Part::Element(element)),
                rounded_down(step / 2.0)
            ),
            Trouble::NoEquilibrium => {
                "the model has no static equilibrium: something keeps moving".to_owned()
            }
        }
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
        lines.extend(self.mended.map(|Mended { joint, by }| {
            format!("rounded geometry: joints moved so that the loops close, `{}` the most, by {by:.1e} m or rad", description.joints[joint].name)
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
        lines.extend(
            analysis::count_freedoms(&self.skeleton, &self.start)
                .ok()
                .map(|[freedoms, redundant]| {
                    let freedoms = count(freedoms, "degree of freedom", "degrees of freedom");
                    format!(
                        "{freedoms}, {}",
                        count(redundant, "redundant constraint", "redundant constraints")
                    )
                }),
        );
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
