//! A device's thread.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
};

use crate::io::{DeviceReport, OpenContext};
use hardloop_core::input::{Error, Result};

pub(super) type Counters = Vec<(&'static str, u64)>;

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
