//! One browser's WebSocket: commands in, and replies, events and samples out.

use std::{
    io::{self, ErrorKind, Write},
    net::TcpStream,
    sync::{
        Arc,
        atomic::Ordering::Relaxed,
        mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    },
    thread,
    time::{Duration, Instant},
};

use nix::sys::socket::{setsockopt, sockopt::SndBuf};
use serde::Deserialize;
use serde_json::{Value, json};
use tungstenite::{
    Message, WebSocket,
    handshake::derive_accept_key,
    protocol::{Role, WebSocketConfig},
};

use super::{
    Shared,
    http::{Head, Refusal},
    levers::{self, HeldForces},
    lock,
    seat::{self, Seat, Watch},
};
use hardloop_core::input::{Error, Result};

const MAX_VIEWERS: usize = 16;
const MAX_WATCHED: usize = 128;
const LONGEST_REQUEST: usize = 64 << 10;
const QUEUED_REQUESTS: usize = 64;
/// Left to itself the kernel would hold megabytes for a browser that has stalled.
const SEND_BUFFER: usize = 128 << 10;
const GLANCE: Duration = Duration::from_millis(15);
/// After this silence a browser is told that the connection lives, though the rig may not.
const BEAT: Duration = Duration::from_secs(2);
/// A page that is not ready for this long has hung, or its computer has gone.
const MAX_UNREADY: Duration = Duration::from_secs(60);
/// How long a browser has to read the last messages.
const LINGER: Duration = Duration::from_secs(1);
/// The commands that change nothing.
const LOOKS: [&str; 9] = [
    "status", "list", "get", "describe", "survey", "pose", "terrain", "track", "watch",
];

pub(super) fn serve(mut stream: TcpStream, head: &Head, shared: &Shared) -> io::Result<()> {
    let version = head.only("sec-websocket-version");
    let (Some(key), Some("13")) = (head.only("sec-websocket-key"), version) else {
        return Refusal("400 Bad Request", "this is a WebSocket").send(&mut stream);
    };
    let accept = derive_accept_key(key.as_bytes());
    let reply = format!(
        "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
         Sec-WebSocket-Accept: {accept}\r\n\r\n"
    );
    stream.write_all(reply.as_bytes())?;
    stream.set_read_timeout(Some(GLANCE))?;
    setsockopt(&stream, SndBuf, &SEND_BUFFER)?;
    let limits = WebSocketConfig::default()
        .read_buffer_size(4096)
        .max_message_size(Some(LONGEST_REQUEST))
        .max_frame_size(Some(LONGEST_REQUEST));
    let mut socket = WebSocket::from_raw_socket(stream, Role::Server, Some(limits));

    let Some(seat) = take_a_seat(shared) else {
        // A page cannot read the status of a handshake that failed, so it is told this way.
        let error = format!("the console has {MAX_VIEWERS} clients already");
        _ = socket.send(seat::text(&json!({ "event": "refused", "error": error })));
        _ = socket.close(None);
        return Ok(());
    };
    let (requests, queue) = mpsc::sync_channel(QUEUED_REQUESTS);
    thread::scope(|scope| {
        // A command can take long, and samples must flow meanwhile.
        let clerk = thread::Builder::new().name("console-orders".into());
        let clerk = clerk.spawn_scoped(scope, || obey(queue, &seat, shared));
        let was_dropped = clerk.is_err() || converse(&mut socket, requests, &seat, shared);
        drop(socket);
        lock(&shared.seats).retain(|other| !Arc::ptr_eq(other, &seat));
        lock(&shared.counts).clients_dropped += u64::from(was_dropped);
    });
    Ok(())
}

fn take_a_seat(shared: &Shared) -> Option<Arc<Seat>> {
    let mut seats = lock(&shared.seats);
    let mut counts = lock(&shared.counts);
    if seats.len() == MAX_VIEWERS {
        counts.clients_refused += 1;
        return None;
    }
    counts.clients += 1;
    seats.push(Arc::default());
    seats.last().cloned()
}

fn is_late(cause: &tungstenite::Error) -> bool {
    let kinds = [ErrorKind::WouldBlock, ErrorKind::Interrupted];
    matches!(cause, tungstenite::Error::Io(cause) if kinds.contains(&cause.kind()))
}

/// What a page says once it has begun on a burst of messages. From the first such word on, each
/// burst waits for one, so no queue builds up in a slow browser.
#[derive(Deserialize)]
struct Ready {
    /// The page's clock.
    ready_ms: f64,
}

/// Closing with requests unread would reset the connection, and lose what is still on its way.
fn hang_up(socket: &mut WebSocket<TcpStream>) {
    _ = socket.close(None);
    let began = Instant::now();
    while began.elapsed() < LINGER && socket.read().err().as_ref().is_none_or(is_late) {}
}

/// Returns whether the browser was dropped: for stalling, for flooding, or for too long a message.
fn converse(
    socket: &mut WebSocket<TcpStream>,
    requests: SyncSender<Message>,
    seat: &Seat,
    shared: &Shared,
) -> bool {
    let mut spoke = Instant::now();
    // A paced burst begins with the page's last `ready_ms`, and the time here when that came.
    let (mut is_paced, mut opening) = (false, None);
    while !seat.has_overflowed() {
        let has_ended = shared.has_ended.load(Relaxed);
        if !is_paced || opening.is_some() || has_ended {
            let mut burst = seat.take_messages();
            if burst.is_empty() && spoke.elapsed() > BEAT {
                burst.push(seat::text(&json!({ "event": "beat" })));
            }
            let opening = opening.take_if(|_| !burst.is_empty());
            for message in opening.into_iter().chain(burst) {
                if let Err(cause) = socket.send(message) {
                    return is_late(&cause);
                }
                spoke = Instant::now();
            }
        } else if spoke.elapsed() > MAX_UNREADY {
            return true;
        }
        if has_ended {
            hang_up(socket);
            return false;
        }
        match socket.read() {
            Ok(Message::Text(text)) if let Ok(Ready { ready_ms }) = serde_json::from_str(&text) => {
                let clocks = json!({ "event": "burst", "page_ms": ready_ms, "server_ms": shared.clock_ms() });
                (is_paced, opening) = (true, Some(seat::text(&clocks)));
            }
            Ok(request @ (Message::Text(_) | Message::Binary(_))) => {
                if requests.try_send(request).is_err() {
                    return true;
                }
            }
            Ok(_) => {}
            Err(cause) if is_late(&cause) => {}
            Err(cause) => return matches!(cause, tungstenite::Error::Capacity(_)),
        }
    }
    true
}

fn obey(queue: Receiver<Message>, seat: &Seat, shared: &Shared) {
    let mut levers = HeldForces::new(&shared.source);
    loop {
        levers.let_go_if_abandoned();
        let message = match queue.recv_timeout(levers::GRIP / 10) {
            Ok(message) => message,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        let mut request = serde_json::from_slice(&message.into_data()).unwrap_or(Value::Null);
        let id = request.as_object_mut().and_then(|it| it.remove("id"));
        let mut reply = match answer(request, &mut levers, seat, shared) {
            Ok(fields) => fields,
            Err(error) => json!({ "ok": false, "error": error.to_string() }),
        };
        if let Some(fields) = reply.as_object_mut() {
            fields.entry("ok").or_insert(true.into());
            fields.extend(id.map(|id| ("id".to_owned(), id)));
        }
        seat.send(seat::text(&reply));
    }
}

fn answer(
    request: Value,
    levers: &mut HeldForces<'_>,
    seat: &Seat,
    shared: &Shared,
) -> Result<Value> {
    let Some(command) = request["command"].as_str() else {
        lock(&shared.counts).bad_requests += 1;
        return Err(Error::new("a request is a JSON object with a `command`"));
    };
    if !LOOKS.contains(&command) {
        if shared.guard.is_read_only && !shared.source.only_plays(&request) {
            return Err(Error::new("this console is read-only"));
        }
        lock(&shared.counts).commands += 1;
    }
    match command {
        "watch" => watch(request, seat, shared),
        "drive" => levers.drive(request).map(|()| json!({})),
        "param" => change_parameters(request, shared),
        _ => shared.source.answer(request),
    }
}

/// A dotted key can name any file or FMU on the machine, which is more than operating its rig.
fn change_parameters(request: Value, shared: &Shared) -> Result<Value> {
    let listed = shared.source.answer(json!({ "command": "list" }))?;
    let mut keys = request["values"].as_object().into_iter().flatten();
    if let Some((key, _)) = keys.find(|(key, _)| listed["params"].get(key).is_none()) {
        let message = format!("`{key}` is not one of the rig's `[params]`");
        return Err(Error::new(message).with_help("other keys change through the control socket"));
    }
    shared.source.answer(request)
}

fn watch(request: Value, seat: &Seat, shared: &Shared) -> Result<Value> {
    #[derive(Deserialize)]
    struct Wish {
        #[serde(default)]
        watch: u32,
        signals: Vec<String>,
    }
    let Wish { watch: id, signals } = super::source::parse(request)?;
    if signals.len() > MAX_WATCHED {
        let message = format!("a client can watch at most {MAX_WATCHED} signals");
        return Err(Error::new(message));
    }
    let values = json!({ "command": "get", "signals": signals });
    let values = shared.source.answer(values)?;
    lock(&seat.progress).wish = Some(Watch { id, signals });
    Ok(values)
}
