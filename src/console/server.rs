//! Accepting connections, and answering the one request of each.

use std::{
    io,
    net::{TcpListener, TcpStream},
    os::fd::AsFd,
    sync::{Arc, atomic::Ordering::Relaxed},
    thread::{self, JoinHandle},
    time::Duration,
};

use nix::poll::{PollFd, PollFlags, poll};

use super::{
    ConsoleState, assets,
    http::{self, HttpError, RequestHead, TIMEOUT},
    lock, metrics, spawn, websocket,
};

/// Browsers included. Further ones wait in the kernel's queue.
const MAX_CONNECTIONS: usize = 48;
const ACCEPT_POLL_MS: u16 = 50;

pub(super) fn run(listener: &TcpListener, shared: &Arc<ConsoleState>) {
    let mut connections: Vec<JoinHandle<()>> = Vec::new();
    while !shared.is_closing.load(Relaxed) {
        let readable = PollFd::new(listener.as_fd(), PollFlags::POLLIN);
        _ = poll(&mut [readable], ACCEPT_POLL_MS);
        connections.retain(|connection| !connection.is_finished());
        let accepted = match connections.len() {
            MAX_CONNECTIONS.. => Err(io::ErrorKind::ResourceBusy.into()),
            _ => listener.accept(),
        };
        match accepted {
            Ok((stream, _)) => {
                let state = Arc::clone(shared);
                match spawn("console-client", move || _ = answer(stream, &state)) {
                    Ok(connection) => connections.push(connection),
                    Err(_) => lock(&shared.counts).clients_refused += 1,
                }
            }
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {}
            // The listener stays readable, so `poll` would not wait.
            Err(_) => thread::sleep(Duration::from_millis(ACCEPT_POLL_MS.into())),
        }
    }
    for connection in connections {
        _ = connection.join();
    }
}

fn answer(mut stream: TcpStream, shared: &ConsoleState) -> io::Result<()> {
    stream.set_nodelay(true)?;
    stream.set_write_timeout(Some(TIMEOUT))?;
    let head = RequestHead::read(&mut stream)
        .and_then(|head| shared.access_control.authorize(&head).map(|()| head));
    let head = match head {
        Ok(head) => head,
        Err(refusal) => {
            // Browsers open connections that they never use.
            lock(&shared.counts).bad_requests += u64::from(refusal.status() != 408);
            return refusal.send(&mut stream);
        }
    };
    match (head.path.as_str(), assets::find(&head.path)) {
        ("/socket", _) => websocket::serve(stream, &head, shared),
        ("/metrics", _) => {
            let kind = "text/plain; version=0.0.4";
            let text = metrics::render(shared).map_err(io::Error::other)?;
            http::respond(&mut stream, "200 OK", "", kind, &text)
        }
        (_, Some((kind, text))) => http::respond(
            &mut stream,
            "200 OK",
            &shared.access_control.set_cookie_header(&head),
            kind,
            text,
        ),
        _ => HttpError("404 Not Found", "there is no such page").send(&mut stream),
    }
}
