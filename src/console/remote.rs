//! The connections to a run that is behind a control socket.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use serde_json::Value;

use super::{lock, spawn};
use crate::control::{Client, Request};
use hardloop_core::input::{Error, Result};

const LEASE_RENEWAL_PERIOD: Duration = Duration::from_millis(500);

pub(super) struct Remote {
    pub(super) path: PathBuf,
    /// The connections that are not in use.
    idle: Mutex<Vec<Client>>,
    /// The connection that makes every force. The run ends them when it closes or falls silent.
    leased: Arc<Mutex<Option<Client>>>,
}

impl Remote {
    pub(super) fn connect(path: &Path) -> Result<Self> {
        Client::connect(path)?.ask(&Request::Describe {})?;
        let leased = Arc::default();
        let watched = Arc::downgrade(&leased);
        spawn("console-lease", move || {
            while let Some(leased) = watched.upgrade() {
                renew(&mut lock(&leased));
                drop(leased);
                thread::sleep(LEASE_RENEWAL_PERIOD);
            }
        })?;
        Ok(Self {
            path: path.to_owned(),
            idle: Mutex::default(),
            leased,
        })
    }

    pub(super) fn ask(&self, request: &Request) -> Result<Value> {
        match request {
            Request::Subscribe { .. } => Err(Error::new("a console's clients `watch` signals")),
            Request::Force { .. } => self.ask_under_lease(request),
            _ => self.ask_any(request),
        }
    }

    fn ask_under_lease(&self, request: &Request) -> Result<Value> {
        let mut leased = lock(&self.leased);
        renew(&mut leased);
        let client = match &mut *leased {
            Some(client) => client,
            none => {
                let mut client = Client::connect(&self.path)?;
                client.ask(&Request::Lease {})?;
                none.insert(client)
            }
        };
        client.ask(request)
    }

    fn ask_any(&self, request: &Request) -> Result<Value> {
        let kept = lock(&self.idle).pop();
        let mut client = kept.map_or_else(|| Client::connect(&self.path), Ok)?;
        let reply = client.ask(request);
        // After a failure the connection may be dead, and then so are the others.
        match &reply {
            Ok(_) => lock(&self.idle).push(client),
            Err(_) => lock(&self.idle).clear(),
        }
        reply
    }
}

/// Drops the connection if its run has gone.
fn renew(leased: &mut Option<Client>) {
    leased.take_if(|client| client.ask(&Request::Lease {}).is_err());
}
