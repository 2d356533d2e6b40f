//! Accepting clients. Each gets a thread, so none can hold up another, or the loop.

use std::{
    io::Write,
    os::{fd::AsFd, unix::net::UnixListener},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
};

use nix::poll::{PollFd, PollFlags, poll};

use super::{RequestHandler, session};
use crate::runtime::report::ControlCounts;
use hardloop_core::{
    input::{Error, Result},
    socket::SocketFile,
};

const MAX_CLIENTS: usize = 32;
const POLL_INTERVAL_MS: u16 = 20;

/// The control socket of a run.
pub(crate) struct Server {
    is_closing: Arc<AtomicBool>,
    thread: Option<JoinHandle<ControlCounts>>,
    _file: SocketFile,
}

impl Server {
    /// Listens at `path`, which only this user and group can open.
    pub(crate) fn start(path: &Path, handler: RequestHandler) -> Result<Self> {
        let (file, listener) = SocketFile::listen(path, "control")?;
        let is_closing = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_closing);
        let thread = thread::Builder::new().name("control".into());
        let thread = thread.spawn(move || serve(&listener, &handler, &flag));
        let thread =
            thread.map_err(|cause| Error::new(format!("cannot start a thread: {cause}")))?;
        Ok(Self {
            is_closing,
            thread: Some(thread),
            _file: file,
        })
    }

    /// Sends the clients what is left for them, and hangs up.
    pub(crate) fn close(mut self) -> ControlCounts {
        self.is_closing.store(true, Relaxed);
        self.thread
            .take()
            .and_then(|thread| thread.join().ok())
            .unwrap_or_default()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.is_closing.store(true, Relaxed);
    }
}

fn serve(
    listener: &UnixListener,
    handler: &RequestHandler,
    is_closing: &Arc<AtomicBool>,
) -> ControlCounts {
    let mut counts = ControlCounts::default();
    let mut sessions: Vec<JoinHandle<ControlCounts>> = Vec::new();
    while !is_closing.load(Relaxed) {
        _ = poll(
            &mut [PollFd::new(listener.as_fd(), PollFlags::POLLIN)],
            POLL_INTERVAL_MS,
        );
        for ended in sessions.extract_if(.., |session| session.is_finished()) {
            counts += ended.join().unwrap_or_default();
        }
        let mut stream = match listener.accept() {
            Ok((stream, _)) => stream,
            Err(cause) if cause.kind() == std::io::ErrorKind::WouldBlock => continue,
            // Out of descriptors: the listener stays readable, so `poll` would not wait.
            Err(_) => {
                thread::sleep(std::time::Duration::from_millis(POLL_INTERVAL_MS.into()));
                continue;
            }
        };
        if sessions.len() == MAX_CLIENTS {
            counts.clients_refused += 1;
            let refusal = Error::new(format!("there are {MAX_CLIENTS} clients already"));
            _ = writeln!(stream, "{}", session::refusal(&refusal));
            continue;
        }
        let (handler, is_closing) = (handler.clone(), Arc::clone(is_closing));
        let thread = thread::Builder::new().name("client".into());
        match thread.spawn(move || session::serve(stream, &handler, &is_closing)) {
            Ok(session) => sessions.push(session),
            Err(_) => counts.clients_refused += 1,
        }
    }
    for session in sessions {
        counts += session.join().unwrap_or_default();
    }
    counts
}
