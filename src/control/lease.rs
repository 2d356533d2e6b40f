//! Forces that end with the client that made them, and the one client that drives.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use crate::runtime::{Controller, Moment, State};
use hardloop_core::input::{Error, Result};

/// A client that says nothing for this long has died, or is stopped.
const TIMEOUT: Duration = Duration::from_secs(3);
/// How often a driver looks whether the scenario has released its signals.
const CHECK_INTERVAL: Duration = Duration::from_millis(500);

struct Force {
    value: f64,
    /// Without one, it stays until it is released.
    lease: Option<u64>,
}

#[derive(Default)]
struct Forces {
    by_slot: HashMap<usize, Force>,
    /// The lease that drives.
    driver: Option<u64>,
    /// The values that it holds, over any force in `by_slot`.
    driven: BTreeMap<usize, f64>,
}

fn name_of(run: &Controller, slot: usize) -> &str {
    &run.catalogue().signals[slot].name
}

/// Returns whether the force is gone. A loop that stands still releases none.
fn unforce(run: &Controller, slot: usize) -> bool {
    run.unforce(name_of(run, slot)).is_ok() || is_answering(run)
}

/// Whether the loop answers. If not, a command that failed may still take effect.
fn is_answering(run: &Controller) -> bool {
    run.forced().is_ok()
}

impl Forces {
    /// Gives the chosen driven signals back to their forces from before, or to their writers.
    fn restore(&mut self, run: &Controller, is_chosen: impl Fn(usize) -> bool) {
        let is_restored = |slot| match self.by_slot.get(&slot) {
            Some(before) => run.force(name_of(run, slot), before.value).is_ok(),
            None => unforce(run, slot),
        };
        (self.driven).retain(|&slot, _| !(is_chosen(slot) && is_restored(slot)));
        self.driver.take_if(|_| self.driven.is_empty());
    }

    /// Ends the drive if it holds this slot, which another client has just forced or released.
    fn take_from_driver(&mut self, run: &Controller, slot: usize) {
        if self.driven.remove(&slot).is_some() {
            self.restore(run, |_| true);
        }
    }
}

/// Which client owns each force.
#[derive(Default)]
pub(super) struct ForceOwners {
    forces: Mutex<Forces>,
    leases: AtomicU64,
}

impl ForceOwners {
    fn lock(&self) -> MutexGuard<'_, Forces> {
        self.forces.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn is_driven(&self) -> bool {
        self.lock().driver.is_some()
    }

    /// Forces a signal, which passes from whoever held it to `lease`, or to nobody.
    pub(super) fn force(
        &self,
        run: &Controller,
        (signal, value): (&str, f64),
        lease: Option<u64>,
    ) -> Result<Moment> {
        let (slot, mut forces) = (run.catalogue().slot(signal)?, self.lock());
        let forced = run.force(signal, value);
        if forced.is_ok() || lease.is_some() && !is_answering(run) {
            forces.by_slot.insert(slot, Force { value, lease });
            forces.take_from_driver(run, slot);
        }
        forced
    }

    /// Releases one signal, or all.
    pub(super) fn release(&self, run: &Controller, signal: Option<&str>) -> Result<Moment> {
        let Some(signal) = signal else {
            let mut forces = self.lock();
            return run.release_all().inspect(|_| *forces = Forces::default());
        };
        self.end_force(run, signal, Controller::release)
    }

    /// Releases a signal, and leaves the injected faults on it.
    pub(super) fn unforce(&self, run: &Controller, signal: &str) -> Result<Moment> {
        self.end_force(run, signal, Controller::unforce)
    }

    fn end_force(
        &self,
        run: &Controller,
        signal: &str,
        end: fn(&Controller, &str) -> Result<Moment>,
    ) -> Result<Moment> {
        let (slot, mut forces) = (run.catalogue().slot(signal)?, self.lock());
        let moment = end(run, signal)?;
        forces.by_slot.remove(&slot);
        forces.take_from_driver(run, slot);
        Ok(moment)
    }
}

/// One client's hold on its forces. Dropping it releases them.
pub(crate) struct Lease<'a> {
    run: &'a Controller,
    owners: &'a ForceOwners,
    id: u64,
    renewed: Instant,
    /// While it drives: when its forces were last verified.
    checked: Option<Instant>,
}

impl<'a> Lease<'a> {
    pub(super) fn new(run: &'a Controller, owners: &'a ForceOwners) -> Self {
        Self {
            run,
            owners,
            id: owners.leases.fetch_add(1, Relaxed),
            renewed: Instant::now(),
            checked: None,
        }
    }

    pub(super) fn force(&self, signal: &str, value: f64) -> Result<Moment> {
        self.owners.force(self.run, (signal, value), Some(self.id))
    }

    /// Holds these signals at their values, and lets go of all others. After a refusal it holds none.
    pub(crate) fn drive(&mut self, values: &BTreeMap<String, f64>) -> Result<()> {
        let mut forces = self.owners.lock();
        let outcome = match values.is_empty() {
            true => Ok(()),
            false => self.apply_drive(&mut forces, values),
        };
        if outcome.is_err() || values.is_empty() {
            self.checked = None;
            if forces.driver == Some(self.id) {
                forces.restore(self.run, |_| true);
            }
        }
        outcome
    }

    fn apply_drive(&mut self, forces: &mut Forces, values: &BTreeMap<String, f64>) -> Result<()> {
        let run = self.run;
        let released = || {
            Error::new(
                "the controls have been released, or forced by another client, or were not heard from for 3 s",
            )
        };
        let slot = |(name, &value): (&String, _)| Ok((run.catalogue().slot(name)?, value));
        let wanted: BTreeMap<usize, f64> = values.iter().map(slot).collect::<Result<_>>()?;
        match (forces.driver, self.checked) {
            (driver, Some(_)) if driver != Some(self.id) => return Err(released()),
            (Some(driver), _) if driver != self.id => {
                return Err(Error::new("someone else has control"));
            }
            _ => {}
        }
        if self.checked.is_none_or(|it| it.elapsed() > CHECK_INTERVAL) {
            let (_, forced) = run.forced()?;
            forces.by_slot.retain(|slot, _| forced.contains(slot));
            if !forces.driven.keys().all(|slot| forced.contains(slot)) {
                return Err(released());
            }
            self.checked = Some(Instant::now());
        }
        forces.restore(run, |slot| !wanted.contains_key(&slot));
        forces.driver = Some(self.id);
        for (slot, value) in wanted {
            // A command that times out may still take effect, so it is noted first.
            if forces.driven.insert(slot, value) != Some(value) {
                run.force(name_of(run, slot), value)?;
            }
        }
        Ok(())
    }

    pub(super) fn renew(&mut self) {
        self.renewed = Instant::now();
    }

    pub(super) fn release_if_expired(&mut self) {
        if self.renewed.elapsed() > TIMEOUT {
            self.release();
            self.renew();
        }
    }

    /// Returns whether all are released.
    fn release(&self) -> bool {
        let forces = &mut *self.owners.lock();
        let is_own = |force: &Force| force.lease == Some(self.id);
        forces.by_slot.retain(|slot, force| {
            !is_own(force) || !forces.driven.contains_key(slot) && !unforce(self.run, *slot)
        });
        if forces.driver == Some(self.id) {
            forces.restore(self.run, |_| true);
        }
        forces.driver != Some(self.id) && !forces.by_slot.values().any(is_own)
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        while !self.release() && self.run.status().state != State::Ended {
            std::thread::sleep(TIMEOUT / 30);
        }
    }
}
