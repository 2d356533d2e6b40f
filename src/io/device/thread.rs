//! A device's thread, and the report that it leaves.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
};

use serde::Serialize;

use crate::io::OpenContext;
use hardloop_core::input::{Error, Result};

pub(super) type Counters = Vec<(&'static str, u64)>;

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

impl fmt::Display for DeviceReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counters = self.counters.iter();
        let counters = counters.map(|(name, count)| format!("{count} {name}"));
        let failure = self.panicked.then(|| "its thread panicked".to_owned());
        let facts: Vec<String> = failure.into_iter().chain(counters).collect();
        write!(f, "device {}: {}", self.name, facts.join(", "))
    }
}

pub(super) struct DeviceThread {
    should_stop: Arc<AtomicBool>,
    handle: JoinHandle<Counters>,
}

impl DeviceThread {
    /// Runs `serve`, which must return soon after its argument first returns true.
    pub(super) fn spawn(
        name: &str,
        context: &OpenContext,
        serve: impl FnOnce(&dyn Fn() -> bool) -> Counters + Send + 'static,
    ) -> Result<Self> {
        let should_stop = Arc::new(AtomicBool::new(false));
        let (flag, setup) = (Arc::clone(&should_stop), context.thread_setup());
        let handle = thread::Builder::new().name(name.to_owned()).spawn(move || {
            setup();
            serve(&|| flag.load(Ordering::Acquire))
        });
        Ok(Self {
            should_stop,
            handle: handle
                .map_err(|cause| Error::new(format!("cannot start a thread: {cause}")))?,
        })
    }

    pub(super) fn join(self) -> DeviceReport {
        self.should_stop.store(true, Ordering::Release);
        let name = self.handle.thread().name().unwrap_or_default().to_owned();
        let outcome = self.handle.join();
        DeviceReport {
            name,
            panicked: outcome.is_err(),
            counters: outcome.into_iter().flatten().collect(),
        }
    }
}
