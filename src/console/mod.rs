//! The operator's page, and the counters for Prometheus. See `docs/console.md`.
//!
//! One thread, the broadcaster, reads the rig for all browsers, so the loop pays for one
//! subscription however many watch. Each browser has a thread that writes to it, and one for its
//! commands.

mod access;
mod assets;
mod broadcaster;
mod commands;
mod drive;
mod http;
mod metrics;
mod playback;
mod remote;
mod request;
mod samples;
mod server;
mod session;
mod source;
mod state;
mod threads;
mod websocket;

use std::{
    net::{SocketAddr, TcpListener},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::JoinHandle,
    time::Instant,
};

pub use access::Access;
use access::AccessControl;
pub use source::Source;
use state::ConsoleState;
use threads::{lock, spawn};

use crate::runtime::report::ControlCounts;
use hardloop_core::input::{Error, Result};

/// A bound address, at which nothing is served yet.
pub struct Listener {
    listener: TcpListener,
    address: SocketAddr,
    access_control: AccessControl,
}

impl Listener {
    /// Listens at `address`. It gets a random token, unless `access` has one.
    pub fn open(address: SocketAddr, access: Access) -> Result<Self> {
        let refused = |cause| Error::new(format!("cannot serve the console at {address}: {cause}"));
        let listener = TcpListener::bind(address).map_err(refused)?;
        listener.set_nonblocking(true).map_err(refused)?;
        let address = listener.local_addr().map_err(refused)?;
        Ok(Self {
            access_control: AccessControl::new(address, access)?,
            listener,
            address,
        })
    }

    /// Where a browser is to go. It holds the token only if that was made here.
    pub fn url(&self) -> String {
        self.access_control.url(self.address)
    }

    /// The status that the head of an HTTP request would be refused with, if any.
    #[cfg(any(test, feature = "fuzz"))]
    pub fn refusal(&self, head: &[u8]) -> Option<u16> {
        let authorized =
            http::RequestHead::parse(head).and_then(|head| self.access_control.authorize(&head));
        authorized.err().map(|refusal| refusal.status())
    }

    /// Starts to serve `source`.
    pub fn serve(self, source: Source) -> Result<Console> {
        let shared = Arc::new(ConsoleState {
            source,
            access_control: self.access_control,
            sessions: Mutex::default(),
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
        let broadcaster = spawn("console-fanout", move || broadcaster::run(&own))?;
        console.threads.push(broadcaster);
        let server = spawn("console", move || server::run(&self.listener, &shared))?;
        console.threads.push(server);
        Ok(console)
    }
}

/// A console that is being served. Dropping it disconnects.
pub struct Console {
    shared: Arc<ConsoleState>,
    threads: Vec<JoinHandle<()>>,
}

impl Console {
    /// Sends the browsers the last samples, tells them how the run ended if it has, and
    /// disconnects.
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
