//! Executing a browser's commands.

use std::sync::mpsc::{Receiver, RecvTimeoutError};

use serde::Deserialize;
use serde_json::{Value, json};
use tungstenite::Message;

use super::{
    ConsoleState,
    drive::{self, HeldForces},
    lock,
    session::{self, BrowserSession, WatchList},
};
use hardloop_core::input::{Error, Result};

const MAX_WATCHED: usize = 128;

/// The commands that change nothing.
const READ_ONLY_COMMANDS: [&str; 9] = [
    "status", "list", "get", "describe", "survey", "pose", "terrain", "track", "watch",
];

pub(super) fn run(queue: Receiver<Message>, session: &BrowserSession, shared: &ConsoleState) {
    let mut forces = HeldForces::new(&shared.source);
    loop {
        forces.release_if_timed_out();
        let message = match queue.recv_timeout(drive::DRIVE_TIMEOUT / 10) {
            Ok(message) => message,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        let mut request = serde_json::from_slice(&message.into_data()).unwrap_or(Value::Null);
        let id = request.as_object_mut().and_then(|it| it.remove("id"));
        let mut reply = match execute(request, &mut forces, session, shared) {
            Ok(fields) => fields,
            Err(error) => json!({ "ok": false, "error": error.to_string() }),
        };
        if let Some(fields) = reply.as_object_mut() {
            fields.entry("ok").or_insert(true.into());
            fields.extend(id.map(|id| ("id".to_owned(), id)));
        }
        session.send(session::text(&reply));
    }
}

fn execute(
    request: Value,
    forces: &mut HeldForces<'_>,
    session: &BrowserSession,
    shared: &ConsoleState,
) -> Result<Value> {
    let Some(command) = request["command"].as_str() else {
        lock(&shared.counts).bad_requests += 1;
        return Err(Error::new("a request is a JSON object with a `command`"));
    };
    if !READ_ONLY_COMMANDS.contains(&command) {
        if shared.access_control.is_read_only && !shared.source.is_playback_command(&request) {
            return Err(Error::new("this console is read-only"));
        }
        lock(&shared.counts).commands += 1;
    }
    match command {
        "watch" => watch(request, session, shared),
        "drive" => forces.drive(request).map(|()| json!({})),
        "param" => change_parameters(request, shared),
        _ => shared.source.answer(request),
    }
}

/// A dotted key can name any file or FMU on the machine, which is more than operating its rig.
fn change_parameters(request: Value, shared: &ConsoleState) -> Result<Value> {
    let listed = shared.source.answer(json!({ "command": "list" }))?;
    let mut keys = request["values"].as_object().into_iter().flatten();
    if let Some((key, _)) = keys.find(|(key, _)| listed["params"].get(key).is_none()) {
        let message = format!("`{key}` is not one of the rig's `[params]`");
        return Err(Error::new(message).with_help("other keys change through the control socket"));
    }
    shared.source.answer(request)
}

fn watch(request: Value, session: &BrowserSession, shared: &ConsoleState) -> Result<Value> {
    #[derive(Deserialize)]
    struct WatchRequest {
        #[serde(default)]
        watch: u32,
        signals: Vec<String>,
    }
    let WatchRequest { watch: id, signals } = super::request::parse(request)?;
    if signals.len() > MAX_WATCHED {
        let message = format!("a client can watch at most {MAX_WATCHED} signals");
        return Err(Error::new(message));
    }
    let values = json!({ "command": "get", "signals": signals });
    let values = shared.source.answer(values)?;
    lock(&session.state).requested = Some(WatchList { id, signals });
    Ok(values)
}
