//! The constant part of a mechanism, which is computed at load.

use std::sync::Arc;

use super::{
    analysis::{self, GeometryRepair, Mobility},
    description::Description,
    equations::{CompiledLaws, Equations},
    equilibrium_angles::EquilibriumAngles,
    formulation::Formulation,
    outputs,
    rigid::BodyState,
    rotors,
    system::{AugmentedSystem, Index1Integrator, SimulationError, System},
    topology::Topology,
};
use crate::ode::Ode;
use hardloop_core::input::{Error, Result};
use hardloop_numerics::{
    geometry::Vec3,
    linalg::{Analyse, Solver, SymmetricMatrix},
};

/// The least weight of a balanced wheel's spin, so that its angle can always be unwrapped.
const MIN_SPIN_WEIGHT: f64 = 0.03;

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
pub(super) struct CompiledModel {
    pub description: Description,
    pub topology: Topology,
    pub settings: Settings,
    /// The links at t = 0, for the inputs' defaults.
    pub start: Vec<BodyState>,
    pub equilibrium_angles: EquilibriumAngles,
    pub repair: Option<GeometryRepair>,
    /// The model's own equations, if it has any.
    pub laws: Option<CompiledLaws>,
    /// The elements whose contacts can need sub-steps.
    stiff: Vec<usize>,
    /// The elements whose damping was raised, each with its new value.
    pub damped: Vec<(usize, f64)>,
}

impl CompiledModel {
    /// The compiled model, and a system in its starting state.
    pub fn new(mut description: Description, mut settings: Settings) -> Result<(Self, System)> {
        let mut topology = Topology::welded(&description)?;
        let repair = analysis::repair_rounded_geometry(&mut description, &mut topology)?;
        let start = analysis::assemble(&description, &topology)?;
        analysis::check_inertia(&description, &topology, &start)?;
        settings.formulation = settings.formulation.resolve(&description, &topology)?;
        let mut model = Self {
            laws: outputs::compile_laws(&description, &topology)?,
            description,
            topology,
            settings,
            start,
            equilibrium_angles: EquilibriumAngles::default(),
            repair,
            stiff: Vec::new(),
            damped: Vec::new(),
        };
        let mut system = model.system(&[])?;
        if let Some(place) = &model.description.equilibrium {
            let mut equilibrium_angles =
                EquilibriumAngles::new(outputs::angles(&model.description, &model.topology));
            let mut unwrap_angles =
                |system: &mut System| equilibrium_angles.unwrap_angles(system, model.start.len());
            let found = system.find_equilibrium(&mut system.velocity.clone(), &mut unwrap_angles);
            equilibrium_angles.retain_moved();
            model.equilibrium_angles = equilibrium_angles;
            found.map_err(|failure| Error::at(place, model.explain(failure, &system)))?;
            // Every later system starts from the states that have settled with this pose.
            if let Some((compiled, settled)) =
                model.laws.as_mut().zip(system.equations.laws.as_ref())
            {
                compiled.ode = settled.ode.clone();
            }
            system.locate();
            model.start = (0..model.start.len())
                .map(|link| system.motion(link).state)
                .collect();
        }
        analysis::set_initial_velocities(&model.description, &model.topology, &mut model.start)?;
        system.set_from_links(&model.start);
        model.prepare_contacts(&mut system).map_err(|failure| {
            let cause = model.explain(failure, &system);
            Error::at(
                &model.description.place,
                format!("the model cannot start: {cause}"),
            )
        })?;
        Ok((model, system))
    }

    /// Finds the elements that can need sub-steps, and damps those that are too stiff for any.
    fn prepare_contacts(
        &mut self,
        system: &mut System,
    ) -> std::result::Result<(), SimulationError> {
        self.stiff = system.stiff_elements(self.settings.step)?;
        system.track_contacts(&self.stiff);
        if self.settings.formulation == Formulation::Index1 {
            return Ok(());
        }
        for (element, least) in system.missing_damping(self.settings.step)? {
            let described = self.description.elements[element].force.constant_damping();
            let running = system.equations.elements[element].force.constant_damping();
            if let Some((described, running)) = described.zip(running) {
                (*described, *running) = (least, least);
                self.damped.push((element, least));
            }
        }
        system.invalidate_contacts();
        Ok(())
    }

    /// A system in the starting state, whose pattern also covers `pairs` of links.
    pub fn system(&self, pairs: &[[usize; 2]]) -> Result<System> {
        let (description, topology) = (&self.description, &self.topology);
        let mut pairs = [&Equations::pairs(description, topology), pairs].concat();
        let motions = self.laws.iter().flat_map(|laws| &laws.motions);
        pairs.extend(motions.map(|motion| motion.0));
        let layout = self.settings.formulation.layout(topology, &pairs);
        let (mut equations, matrix) = Equations::new(description, topology, layout);
        let defaults = self.defaults();
        for (index, signal) in description.signals.iter().enumerate() {
            equations.signals[index] = signal.evaluate(&defaults, &equations.signals);
        }
        if let Some(laws) = &self.laws {
            equations.add_laws(laws, description, &matrix);
        }
        let solver = self.solver(&matrix)?;
        let mut system = System::new(equations, matrix, solver, topology.constraint_weight());
        system.set_from_links(&self.start);
        // A failure here comes again at the start, which reports it.
        _ = system.start_laws();
        system.track_contacts(&self.stiff);
        if self.settings.formulation == Formulation::SemiRecursive {
            system.equations.rotation_rate.links = self.spin_weights(&mut system);
        }
        Ok(system)
    }

    /// The squared weight of each link's angular velocity in the choice of sub-steps, in relative
    /// coordinates. A balanced wheel is weighted by how fast it makes its carrier nutate.
    fn spin_weights(&self, system: &mut System) -> Vec<(usize, f64)> {
        let axles = rotors::axles(&self.description, &self.topology)
            .into_iter()
            .enumerate();
        let axles: Vec<_> = axles
            .filter_map(|(link, axle)| Some((link, axle?)))
            .filter(|&(link, axle)| !self.reads_spin(link, axle))
            .collect();
        let mut weights: Vec<_> = (1..self.start.len()).map(|link| (link, 1.0)).collect();
        // A matrix that cannot be factored here fails again at the start, which reports why.
        let inverse_inertias = system.inverse_tilt_inertias(&axles).unwrap_or_default();
        for (&(link, axle), inverse_inertia) in axles.iter().zip(inverse_inertias) {
            let moment = axle.dot(self.topology.links[link].inertia * axle);
            weights[link - 1].1 = (moment * inverse_inertia).max(MIN_SPIN_WEIGHT).powi(2);
        }
        weights
    }

    /// Whether the model's own equations read something that oscillates as a wheel spins.
    fn reads_spin(&self, link: usize, axle: Vec3) -> bool {
        let centre = self.topology.links[link].centre;
        let mut motions = self.laws.iter().flat_map(|laws| &laws.motions);
        motions.any(|(links, probe)| links[1] == link && probe.varies_with_spin(centre, axle))
    }

    pub fn ode(&self) -> Option<&Ode> {
        self.laws.as_ref().map(|laws| &laws.ode)
    }

    /// The integrator of the `index-1` formulation. The others need none.
    pub fn explicit(&self, system: &System) -> Result<Option<Index1Integrator>> {
        if self.settings.formulation != Formulation::Index1 {
            return Ok(None);
        }
        let augmented = AugmentedSystem::new(system);
        let solver = self.solver(augmented.matrix())?;
        Ok(Some(Index1Integrator::new(augmented, solver, system)))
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
        Mobility::of(&self.topology, &self.start).ok()
    }
}
