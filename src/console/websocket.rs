//! One browser's WebSocket: the handshake, flow control, and closing.

use std::{
    io::{self, ErrorKind, Write},
    net::TcpStream,
    sync::{
        Arc,
        atomic::Ordering::Relaxed,
        mpsc::{self, SyncSender},
    },
    thread,
    time::{Duration, Instant},
};

use nix::sys::socket::{setsockopt, sockopt::SndBuf};
use serde::Deserialize;
use serde_json::json;
use tungstenite::{
    Message, WebSocket,
    handshake::derive_accept_key,
    protocol::{Role, WebSocketConfig},
};

use super::{
    ConsoleState, commands,
    http::{HttpError, RequestHead},
    lock,
    session::{self, BrowserSession},
};

const MAX_BROWSERS: usize = 16;
const MAX_REQUEST_BYTES: usize = 64 << 10;
const QUEUED_REQUESTS: usize = 64;
/// Left to itself the kernel would hold megabytes for a browser that has stalled.
const SEND_BUFFER: usize = 128 << 10;
const READ_POLL_PERIOD: Duration = Duration::from_millis(15);
/// After this idle time a heartbeat tells the browser that the connection is alive.
const HEARTBEAT_PERIOD: Duration = Duration::from_secs(2);
/// A page that is not ready for this long has hung, or its computer has gone.
const READY_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a browser has to read the last messages.
const LINGER: Duration = Duration::from_secs(1);

pub(super) fn serve(
    mut stream: TcpStream,
    head: &RequestHead,
    shared: &ConsoleState,
) -> io::Result<()> {
    let version = head.only("sec-websocket-version");
    let (Some(key), Some("13")) = (head.only("sec-websocket-key"), version) else {
        return HttpError("400 Bad Request", "this is a WebSocket").send(&mut stream);
    };
    let accept = derive_accept_key(key.as_bytes());
    let reply = format!(
        "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
         Sec-WebSocket-Accept: {accept}\r\n\r\n"
    );
    stream.write_all(reply.as_bytes())?;
    stream.set_read_timeout(Some(READ_POLL_PERIOD))?;
    setsockopt(&stream, SndBuf, &SEND_BUFFER)?;
    let limits = WebSocketConfig::default()
        .read_buffer_size(4096)
        .max_message_size(Some(MAX_REQUEST_BYTES))
        .max_frame_size(Some(MAX_REQUEST_BYTES));
    let mut socket = WebSocket::from_raw_socket(stream, Role::Server, Some(limits));

    let Some(session) = open_session(shared) else {
        // A page cannot read the status of a handshake that failed, so it is told this way.
        let error = format!("the console has {MAX_BROWSERS} clients already");
        _ = socket.send(session::text(
            &json!({ "event": "refused", "error": error }),
        ));
        _ = socket.close(None);
        return Ok(());
    };
    let (requests, queue) = mpsc::sync_channel(QUEUED_REQUESTS);
    thread::scope(|scope| {
        // A command can take long, and samples must flow meanwhile.
        let executor = thread::Builder::new().name("console-command".into());
        let executor = executor.spawn_scoped(scope, || commands::run(queue, &session, shared));
        let was_dropped =
            executor.is_err() || exchange_messages(&mut socket, requests, &session, shared);
        drop(socket);
        lock(&shared.sessions).retain(|other| !Arc::ptr_eq(other, &session));
        lock(&shared.counts).clients_dropped += u64::from(was_dropped);
    });
    Ok(())
}

fn open_session(shared: &ConsoleState) -> Option<Arc<BrowserSession>> {
    let mut sessions = lock(&shared.sessions);
    let mut counts = lock(&shared.counts);
    if sessions.len() == MAX_BROWSERS {
        counts.clients_refused += 1;
        return None;
    }
    counts.clients += 1;
    sessions.push(Arc::default());
    sessions.last().cloned()
}

fn is_timeout(cause: &tungstenite::Error) -> bool {
    let kinds = [ErrorKind::WouldBlock, ErrorKind::Interrupted];
    matches!(cause, tungstenite::Error::Io(cause) if kinds.contains(&cause.kind()))
}

/// A page sends this when it starts on a burst of messages. From the first one on, each burst waits
/// for an acknowledgement, so no queue builds up in a slow browser.
#[derive(Deserialize)]
struct BurstAcknowledgement {
    /// The page's clock.
    ready_ms: f64,
}

/// Closing with requests unread would reset the connection, and lose what is still on its way.
fn close(socket: &mut WebSocket<TcpStream>) {
    _ = socket.close(None);
    let began = Instant::now();
    while began.elapsed() < LINGER && socket.read().err().as_ref().is_none_or(is_timeout) {}
}

/// Returns whether the browser was dropped: for stalling, for flooding, or for too long a message.
fn exchange_messages(
    socket: &mut WebSocket<TcpStream>,
    requests: SyncSender<Message>,
    session: &BrowserSession,
    shared: &ConsoleState,
) -> bool {
    let mut last_sent = Instant::now();
    // A paced burst begins with the page's last `ready_ms`, and the time here when that came.
    let (mut is_paced, mut burst_header) = (false, None);
    while !session.has_overflowed() {
        let has_ended = shared.has_ended.load(Relaxed);
        if !is_paced || burst_header.is_some() || has_ended {
            let mut burst = session.take_messages();
            if burst.is_empty() && last_sent.elapsed() > HEARTBEAT_PERIOD {
                burst.push(session::text(&json!({ "event": "beat" })));
            }
            let burst_header = burst_header.take_if(|_| !burst.is_empty());
            for message in burst_header.into_iter().chain(burst) {
                if let Err(cause) = socket.send(message) {
                    return is_timeout(&cause);
                }
                last_sent = Instant::now();
            }
        } else if last_sent.elapsed() > READY_TIMEOUT {
            return true;
        }
        if has_ended {
            close(socket);
            return false;
        }
        match socket.read() {
            Ok(Message::Text(text))
                if let Ok(BurstAcknowledgement { ready_ms }) = serde_json::from_str(&text) =>
            {
                let clocks = json!({ "event": "burst", "page_ms": ready_ms, "server_ms": shared.clock_ms() });
                (is_paced, burst_header) = (true, Some(session::text(&clocks)));
            }
            Ok(request @ (Message::Text(_) | Message::Binary(_))) => {
                if requests.try_send(request).is_err() {
                    return true;
                }
            }
            Ok(_) => {}
            Err(cause) if is_timeout(&cause) => {}
            Err(cause) => return matches!(cause, tungstenite::Error::Capacity(_)),
        }
    }
    true
}
