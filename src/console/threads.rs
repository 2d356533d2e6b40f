//! Starting the console's threads, and locking what they share.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    thread::{self, JoinHandle},
};

use hardloop_core::input::{Error, Result};

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn spawn(name: &str, job: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    // A real-time process locks every stack into memory whole.
    const STACK_BYTES: usize = 256 << 10;
    let thread = thread::Builder::new().name(name.to_owned());
    let spawned = thread.stack_size(STACK_BYTES).spawn(job);
    spawned.map_err(|cause| Error::new(format!("cannot start a thread: {cause}")))
}
