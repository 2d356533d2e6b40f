//! The operator's page, and the counters for Prometheus. See `docs/console.md`.
//!
//! One thread, the hub, reads the rig for all browsers, so the loop pays for one subscription
//! however many watch. Each browser has a thread that writes to it, and one for its commands.

mod assets;
mod guard;
mod http;
mod hub;
mod levers;
mod metrics;
mod remote;
mod samples;
mod seat;
mod server;
mod source;
mod viewer;

use std::{
    net::{SocketAddr, TcpListener},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::Instant,
};

pub use guard::Access;
use guard::Guard;
use seat::Seat;
pub use source::Source;

use crate::runtime::report::ControlCounts;
use hardloop_core::input::{Error, Result};

/// An address that is held, and at which nothing is served yet.
pub struct Door {
    listener: TcpListener,
    address: SocketAddr,
    guard: Guard,
}

impl Door {
    /// Listens at `address`. It gets a random token, unless `access` has one.
    pub fn open(address: SocketAddr, access: Access) -> Result<Self> {
        let refused = |cause| Error::new(format!("cannot serve the console at {address}: {cause}"));
        let listener = TcpListener::bind(address).map_err(refused)?;
        listener.set_nonblocking(true).map_err(refused)?;
        let address = listener.local_addr().map_err(refused)?;
        Ok(Self {
            guard: Guard::new(address, access)?,
            listener,
            address,
        })
    }

    /// Where a browser is to go. It holds the token only if that was made here.
    pub fn url(&self) -> String {
        self.guard.url(self.address)
    }

    /// The status that the head of an HTTP request would be refused with, if any.
    #[cfg(any(test, feature = "fuzz"))]
    pub fn refusal(&self, head: &[u8]) -> Option<u16> {
        let admitted = http::Head::parse(head).and_then(|head| self.guard.admit(&head));
        admitted.err().map(|refusal| refusal.status())
    }

    /// Starts to serve `source`.
    pub fn serve(self, source: Source) -> Result<Console> {
        let shared = Arc::new(Shared {
            source,
            guard: self.guard,
            seats: Mutex::default(),
            counts: Mutex::default(),
            is_closing: AtomicBool::new(false),
            has_ended: AtomicBool::new(false),
            started: Instant::now(),
        });
        let mut console = Console {
            shared: Arc::clone(&shared),
            threads: Vec::new(),
        };
        let own = Arc::clone(&shared);
        let hub = spawn("console-hub", move || hub::run(&own))?;
        console.threads.push(hub);
        let server = spawn("console", move || server::run(&self.listener, &shared))?;
        console.threads.push(server);
        Ok(console)
    }
}

/// A console that is being served. Dropping it hangs up.
pub struct Console {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

impl Console {
    /// Sends the browsers the last samples, tells them how the run ended if it has, and hangs up.
    pub fn close(mut self) -> ControlCounts {
        self.shared.is_closing.store(true, Relaxed);
        for thread in self.threads.drain(..) {
            _ = thread.join();
        }
        *lock(&self.shared.counts)
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.shared.is_closing.store(true, Relaxed);
    }
}

struct Shared {
    source: Source,
    guard: Guard,
    seats: Mutex<Vec<Arc<Seat>>>,
    counts: Mutex<ControlCounts>,
    is_closing: AtomicBool,
    /// Whether the hub has said all.
    has_ended: AtomicBool,
    started: Instant,
}

impl Shared {
    /// The clock by which a page knows the age of its data.
    fn clock_ms(&self) -> f64 {
        self.started.elapsed().as_secs_f64() * 1e3
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn spawn(name: &str, job: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    // A real-time process locks every stack into memory whole.
    const STACK_BYTES: usize = 256 << 10;
    let thread = thread::Builder::new().name(name.to_owned());
    let spawned = thread.stack_size(STACK_BYTES).spawn(job);
    spawned.map_err(|cause| Error::new(format!("cannot start a thread: {cause}")))
}
