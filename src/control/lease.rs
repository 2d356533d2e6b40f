//! Forces that end with the client that made them.

use std::{
    collections::HashMap,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use crate::{
    input::Result,
    runtime::{Controller, Moment, State},
};

/// A client that says nothing for this long has died, or is stopped.
const TIMEOUT: Duration = Duration::from_secs(3);

/// Which lease holds the force on each slot. A force that is not here stays until it is released.
#[derive(Default)]
pub(super) struct Holders {
    by_slot: Mutex<HashMap<usize, u64>>,
    leases: AtomicU64,
}

impl Holders {
    fn lock(&self) -> MutexGuard<'_, HashMap<usize, u64>> {
        self.by_slot.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Forces a signal, which passes from whoever held it to `lease`, or to nobody.
    pub(super) fn force(
        &self,
        run: &Controller,
        (signal, value): (&str, f64),
        lease: Option<u64>,
    ) -> Result<Moment> {
        let (slot, mut holders) = (run.catalogue().slot(signal)?, self.lock());
        let forced = run.force(signal, value);
        match lease {
            // One that is not answered may still take effect.
            Some(lease) => _ = holders.insert(slot, lease),
            None if forced.is_ok() => _ = holders.remove(&slot),
            None => {}
        }
        forced
    }

    /// Releases one signal, or all.
    pub(super) fn release(&self, run: &Controller, signal: Option<&str>) -> Result<Moment> {
        let mut holders = self.lock();
        let Some(signal) = signal else {
            return run.release_all().inspect(|_| holders.clear());
        };
        let slot = run.catalogue().slot(signal)?;
        run.release(signal).inspect(|_| _ = holders.remove(&slot))
    }
}

/// One client's hold on its forces. Dropping it releases them.
pub(super) struct Lease<'a> {
    run: &'a Controller,
    holders: &'a Holders,
    id: u64,
    renewed: Instant,
}

impl<'a> Lease<'a> {
    pub(super) fn new(run: &'a Controller, holders: &'a Holders) -> Self {
        Self {
            run,
            holders,
            id: holders.leases.fetch_add(1, Relaxed),
            renewed: Instant::now(),
        }
    }

    pub(super) fn force(&self, signal: &str, value: f64) -> Result<Moment> {
        self.holders.force(self.run, (signal, value), Some(self.id))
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

    /// Returns whether all are released. A loop that stands still releases none.
    fn release(&self) -> bool {
        let mut holders = self.holders.lock();
        holders.retain(|&slot, holder| {
            let is_free = |(_, forced): (_, Vec<usize>)| !forced.contains(&slot);
            let name = &self.run.catalogue().signals[slot].name;
            *holder != self.id
                || self.run.release(name).is_err() && !self.run.forced().is_ok_and(is_free)
        });
        holders.values().all(|&holder| holder != self.id)
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        while !self.release() && self.run.status().state != State::Ended {
            std::thread::sleep(TIMEOUT / 30);
        }
    }
}
