//! Starting a mechanism, and putting its drives in place.

use super::{Mechanism, unwrap_after_move};
use crate::multibody::{
    description::DriveCommand,
    drive::Drive,
    independent::IndependentCoordinates,
    system::{EnergyCorrection, SimulationError},
};

/// The longest move of a drive between two assemblies at the start, in link sizes.
const DRIVE_INCREMENT: f64 = 0.1;
const MAX_DRIVE_INCREMENTS: f64 = 200.0;

impl Mechanism {
    pub(super) fn try_start(&mut self, inputs: &[f64]) -> Result<(), SimulationError> {
        self.loaded.restore(|state| self.system.visit_state(state));
        let changed = self.take_inputs(inputs)?;
        self.reset_unwrapping();
        self.position_drives()?;
        // Inputs such as a driving torque allow no equilibrium. That of the default inputs is then
        // used, unless states would then settle under other inputs than the bodies that they move.
        if changed
            && self.model.description.equilibrium.is_some()
            && let Err(failure) = self.find_equilibrium()
        {
            let laws = self.system.equations.laws.as_ref();
            if let Some(state) = laws.and_then(|laws| laws.ode.acting_state()) {
                return Err(match failure {
                    SimulationError::Equations(_) => failure,
                    SimulationError::NoEquilibrium(link) => {
                        SimulationError::NoCommonEquilibrium(link, state)
                    }
                    _ => SimulationError::NoCommonEquilibrium(None, state),
                });
            }
            self.loaded.restore(|state| self.system.visit_state(state));
            self.take_inputs(inputs)?;
            self.reset_unwrapping();
            self.position_drives()?;
        }
        self.set_drive_rates()?;
        self.system.start_laws()?;
        self.system.locate();
        self.system
            .equations
            .update_elements(0.0, |force, at| force.start(at));
        self.system.engage_friction(false);
        // The second solve refines the first, which started from nothing.
        self.system.accelerate(2)?;
        self.system.accelerate(2)?;
        self.system.update_friction_modes()?;
        self.energy_correction
            .iter_mut()
            .for_each(EnergyCorrection::restart);
        let h = self.model.settings.step;
        self.system.synchronise_laws()?;
        if let Some(laws) = &mut self.system.equations.laws {
            laws.ode.check_start(h)?;
        }
        let step = self.system.start_substeps(h, self.explicit.is_some())?;
        if let Some(explicit) = &mut self.explicit {
            match explicit.start(&mut self.system, step) {
                Err(SimulationError::Unstable(..)) if self.model.description.starts_if_unstable => {
                }
                started => started?,
            }
        }
        self.unwrap_angles();
        self.iterations = 0;
        Ok(())
    }

    fn reset_unwrapping(&mut self) {
        self.outputs.restart();
        self.independent
            .iter_mut()
            .for_each(IndependentCoordinates::restart);
    }

    fn find_equilibrium(&mut self) -> Result<(), SimulationError> {
        self.system
            .find_equilibrium(&mut self.saved_velocity, &mut |system| {
                self.outputs.unwrap_angles(system);
                if let Some(independent) = &mut self.independent {
                    independent.unwrap_angles(system);
                }
            })
    }

    /// Takes the driven joints to their commands in small moves, so that no loop changes branch.
    fn position_drives(&mut self) -> Result<(), SimulationError> {
        let equations = &self.system.equations;
        let remaining = |drive: &Drive, signals: &[f64]| match drive.command {
            DriveCommand::Position(target) => target.get(signals) - drive.position,
            DriveCommand::Rate(_) => 0.0,
        };
        let distances = equations
            .drives
            .iter()
            .map(|d| remaining(d, &equations.signals).abs() * d.scale);
        let longest = distances.fold(0.0, f64::max) * equations.max_ratio();
        let moves = (longest / (DRIVE_INCREMENT * equations.size)).ceil();
        for left in (1..=moves.clamp(1.0, MAX_DRIVE_INCREMENTS) as u32).rev() {
            let equations = &mut self.system.equations;
            for drive in &mut equations.drives {
                drive.position += remaining(drive, &equations.signals) / f64::from(left);
            }
            self.system.invalidate_state();
            self.system.project_positions()?;
            if left > 1 {
                unwrap_after_move(&mut self.system, &mut self.outputs);
                self.unwrap_angles();
            }
        }
        Ok(())
    }

    /// Gives each driven joint its commanded rate, or zero.
    fn set_drive_rates(&mut self) -> Result<(), SimulationError> {
        let equations = &mut self.system.equations;
        for drive in &mut equations.drives {
            drive.acceleration = 0.0;
            drive.rate = match drive.command {
                DriveCommand::Rate(rate) => rate.get(&equations.signals),
                DriveCommand::Position(_) => 0.0,
            };
        }
        self.system.project_velocity()
    }

    pub(super) fn try_place_drives(&mut self, inputs: &[f64]) -> Result<(), SimulationError> {
        if self.system.equations.drives.is_empty() {
            return Ok(());
        }
        self.take_inputs(inputs)?;
        self.system.release_friction();
        self.position_drives()?;
        self.set_drive_rates()?;
        self.system.locate();
        self.unwrap_angles();
        self.try_correct(&[], inputs)
    }

    pub(super) fn try_shift_drives(
        &mut self,
        from: &[f64],
        to: &[f64],
    ) -> Result<(), SimulationError> {
        for (inputs, fraction) in [(from, -1.0), (to, 1.0)] {
            self.take_inputs(inputs)?;
            let equations = &mut self.system.equations;
            for drive in &mut equations.drives {
                drive.shift(&equations.signals, fraction);
            }
        }
        self.system.invalidate_constraints();
        Ok(())
    }
}
