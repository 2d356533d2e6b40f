//! A device as the loop sees it.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
};

use serde::Serialize;

use super::{Device, Feed, Inlet, Link, feed};
use hardloop_core::{
    input::{Error, Place, Result},
    tap::Tap,
};

/// What a device did in a run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DeviceReport {
    /// The name of its section.
    pub name: String,
    /// Whether its thread panicked, after which its signals had their safe values.
    pub panicked: bool,
    /// Its figures.
    #[serde(flatten)]
    pub counters: BTreeMap<&'static str, u64>,
}

impl std::fmt::Display for DeviceReport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let counters = self
            .counters
            .iter()
            .map(|(name, count)| format!("{count} {name}"));
        let failure = self.panicked.then(|| "its thread panicked".to_owned());
        let facts: Vec<String> = failure.into_iter().chain(counters).collect();
        write!(f, "device {}: {}", self.name, facts.join(", "))
    }
}

/// A device, its queues and its thread. Dropping it closes the device.
pub struct Attachment {
    /// The name of its section.
    pub name: String,
    /// The values of its signals.
    pub inlet: Inlet,
    /// The slots of its signals.
    pub written: Range<usize>,
    /// The slots of what it reads.
    pub read: Range<usize>,
    place: Place,
    every: u64,
    device: Box<dyn Device>,
    feed: Option<Feed>,
    tap: Option<Tap>,
    is_over: Arc<AtomicBool>,
    thread: Option<JoinHandle<Vec<(&'static str, u64)>>>,
}

impl Attachment {
    /// A device that reads after `every` steps. Its slots are for the caller to fill in.
    pub fn new(name: String, place: Place, every: u64, device: Box<dyn Device>) -> Self {
        let safe: Vec<f64> = device.signals().iter().map(|&(_, safe)| safe).collect();
        let (feed, inlet) = feed(&safe);
        Self {
            name,
            inlet,
            written: 0..0,
            read: 0..0,
            place,
            every,
            device,
            feed: Some(feed),
            tap: None,
            is_over: Arc::default(),
            thread: None,
        }
    }

    /// One line about it.
    pub fn describe(&self) -> String {
        format!("device {}: {}", self.name, self.device.describe())
    }

    /// Opens the device and starts its thread, which first calls `on_thread_start`.
    pub fn open(&mut self, on_thread_start: impl FnOnce() + Send + 'static) -> Result<()> {
        let job = self
            .device
            .open()
            .map_err(|error| error.or_at(&self.place))?;
        let Some((job, feed)) = job.and_then(|job| Some((job, self.feed.take()?))) else {
            return Ok(());
        };
        let queue = (!self.read.is_empty())
            .then(|| hardloop_core::tap::tap(self.read.clone().collect(), self.every));
        let (tap, rows) = queue.unzip();
        let is_over = Arc::clone(&self.is_over);
        let thread = thread::Builder::new()
            .name(self.name.clone())
            .spawn(move || {
                on_thread_start();
                job(Link {
                    feed,
                    rows,
                    is_over,
                })
            });
        let no_thread = |cause| Error::at(&self.place, format!("cannot start a thread: {cause}"));
        (self.thread, self.tap) = (Some(thread.map_err(no_thread)?), tap);
        Ok(())
    }

    /// Gives it the signals' `values` after this many `steps`, if it is open and they are due.
    #[inline]
    pub fn offer(&mut self, steps: u64, values: &[f64]) {
        if let Some(tap) = &mut self.tap {
            tap.offer(steps, values);
        }
    }

    /// Ends its thread, if it has one.
    pub fn close(&mut self) -> Option<DeviceReport> {
        self.is_over.store(true, Ordering::Release);
        let outcome = self.thread.take()?.join();
        let mut report = DeviceReport {
            name: self.name.clone(),
            panicked: outcome.is_err(),
            counters: outcome.into_iter().flatten().collect(),
        };
        if !self.written.is_empty() {
            let Inlet {
                taken, superseded, ..
            } = self.inlet;
            report
                .counters
                .extend([("updates", taken), ("superseded", superseded)]);
        }
        Some(report)
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.close();
    }
}
