//! Starting a mechanism, and putting its drives in place.

use super::{Mechanism, count_turns};
use crate::multibody::{
    description::Command,
    drive::Drive,
    independent::Independent,
    system::{Balance, Trouble},
};

/// The longest move of a drive between two assemblies at the start, in link sizes.
const DRIVE_INCREMENT: f64 = 0.1;
const MAX_DRIVE_INCREMENTS: f64 = 200.0;

impl Mechanism {
    pub(super) fn try_start(&mut self, inputs: &[f64]) -> Result<(), Trouble> {
        self.loaded.restore(|state| self.system.visit_state(state));
        let changed = self.take_inputs(inputs)?;
        self.restart_turns();
        self.position_drives()?;
        // Inputs such as a driving torque leave no equilibrium. That of the defaults then stands.
        if changed
            && self.plan.description.equilibrium.is_some()
            && self.find_equilibrium().is_err()
        {
            self.loaded.restore(|state| self.system.visit_state(state));
            self.take_inputs(inputs)?;
            self.restart_turns();
            self.position_drives()?;
        }
        self.pace_drives()?;
        self.system.locate();
        self.system
            .equations
            .update_elements(0.0, |force, at| force.start(at));
        self.system.engage_friction(false);
        // The second solve refines the first, which started from nothing.
        self.system.accelerate(2)?;
        self.system.accelerate(2)?;
        self.system.settle_friction()?;
        self.balance.iter_mut().for_each(Balance::restart);
        let h = self.plan.settings.step;
        let step = self.system.start_substeps(h, self.explicit.is_some())?;
        if let Some(explicit) = &mut self.explicit {
            match explicit.start(&mut self.system, step) {
                Err(Trouble::Unstable(..)) if self.plan.description.starts_if_unstable => {}
                started => started?,
            }
        }
        self.follow();
        self.iterations = 0;
        Ok(())
    }

    fn restart_turns(&mut self) {
        self.outputs.restart();
        self.independent.iter_mut().for_each(Independent::restart);
    }

    fn find_equilibrium(&mut self) -> Result<(), Trouble> {
        self.system
            .find_equilibrium(&mut self.spare, &mut |system| {
                self.outputs.follow(system);
                self.independent
                    .iter_mut()
                    .for_each(|independent| independent.follow(system));
            })
    }

    /// Takes the driven joints to their commands in small moves, so that no loop changes branch.
    fn position_drives(&mut self) -> Result<(), Trouble> {
        let equations = &self.system.equations;
        let remaining = |drive: &Drive, signals: &[f64]| match drive.command {
            Command::Position(target) => target.get(signals) - drive.position,
            Command::Rate(_) => 0.0,
        };
        let distances = equations
            .drives
            .iter()
            .map(|d| remaining(d, &equations.signals).abs() * d.scale);
        let longest = distances.fold(0.0, f64::max) * equations.speed_up();
        let moves = (longest / (DRIVE_INCREMENT * equations.size)).ceil();
        for left in (1..=moves.clamp(1.0, MAX_DRIVE_INCREMENTS) as u32).rev() {
            let equations = &mut self.system.equations;
            for drive in &mut equations.drives {
                drive.position += remaining(drive, &equations.signals) / f64::from(left);
            }
            self.system.moved();
            self.system.close()?;
            if left > 1 {
                count_turns(&mut self.system, &mut self.outputs);
                self.follow();
            }
        }
        Ok(())
    }

    /// Gives each driven joint the rate that it is told, or none.
    fn pace_drives(&mut self) -> Result<(), Trouble> {
        let equations = &mut self.system.equations;
        for drive in &mut equations.drives {
            drive.acceleration = 0.0;
            drive.rate = match drive.command {
                Command::Rate(rate) => rate.get(&equations.signals),
                Command::Position(_) => 0.0,
            };
        }
        self.system.project_velocity()
    }

    pub(super) fn try_place_drives(&mut self, inputs: &[f64]) -> Result<(), Trouble> {
        if self.system.equations.drives.is_empty() {
            return Ok(());
        }
        self.take_inputs(inputs)?;
        self.system.release_friction();
        self.position_drives()?;
        self.pace_drives()?;
        self.system.locate();
        self.follow();
        self.try_correct(&[], inputs)
    }

    pub(super) fn try_shift_drives(&mut self, from: &[f64], to: &[f64]) -> Result<(), Trouble> {
        for (inputs, share) in [(from, -1.0), (to, 1.0)] {
            self.take_inputs(inputs)?;
            let equations = &mut self.system.equations;
            for drive in &mut equations.drives {
                drive.shift(&equations.signals, share);
            }
        }
        self.system.replanned();
        Ok(())
    }
}
