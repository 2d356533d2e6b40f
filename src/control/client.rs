//! The other end of a control socket.

use std::{
    collections::VecDeque,
    io::{self, BufRead, BufReader, Write},
    os::unix::net::UnixStream,
    path::Path,
};

use serde_json::{Value, json};

use super::Request;
use hardloop_core::input::{Error, Result};

/// A connection to a running rig.
#[derive(Debug)]
pub struct Client {
    stream: BufReader<UnixStream>,
    events: VecDeque<Value>,
}

impl Client {
    /// Connects to the socket at `path`.
    pub fn connect(path: &Path) -> Result<Self> {
        let stream = UnixStream::connect(path).map_err(|cause| {
            let help = match cause.kind() {
                io::ErrorKind::PermissionDenied => "only the socket's owner and group can open it",
                _ => "start the rig with `hardloop run RIG --control PATH`",
            };
            Error::new(format!(
                "cannot reach a rig at `{}`: {cause}",
                path.display()
            ))
            .with_help(help)
        })?;
        Ok(Self {
            stream: BufReader::new(stream),
            events: VecDeque::new(),
        })
    }

    /// Sends a request and returns its reply. A refusal is an error.
    pub fn ask(&mut self, request: &Request) -> Result<Value> {
        // If this fails, reading finds out why: the server says so before it hangs up.
        _ = self
            .stream
            .get_mut()
            .write_all(format!("{}\n", json!(request)).as_bytes());
        loop {
            let message = self
                .read()?
                .ok_or_else(|| Error::new("the run has ended"))?;
            match message["ok"].as_bool() {
                Some(true) => return Ok(message),
                Some(false) => {
                    return Err(Error::new(message["error"].as_str().unwrap_or("refused")));
                }
                None => self.events.push_back(message),
            }
        }
    }

    /// Waits for the next event. `None` means that the rig has hung up.
    pub fn next_event(&mut self) -> Result<Option<Value>> {
        self.events
            .pop_front()
            .map_or_else(|| self.read(), |event| Ok(Some(event)))
    }

    /// The events that came before the last reply.
    pub fn take_events(&mut self) -> impl Iterator<Item = Value> {
        self.events.drain(..)
    }

    fn read(&mut self) -> Result<Option<Value>> {
        let mut line = String::new();
        let read = self.stream.read_line(&mut line);
        match read
            .map_err(|cause| Error::new(format!("the connection to the rig failed: {cause}")))?
        {
            0 => Ok(None),
            _ => serde_json::from_str(&line)
                .map_err(|cause| Error::new(format!("the rig's answer is not JSON: {cause}"))),
        }
    }
}
