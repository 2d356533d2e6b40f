//! What a console shows: a run in this process, one behind a control socket, or a recording.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::Value;

use super::{
    playback::{PlaybackCommand, RECORDING_IS_READ_ONLY, ask_recording},
    remote::Remote,
    request::parse,
};
use crate::{
    control::{Client, Lease, Request, RequestHandler, json::items},
    recording::{Playback, PreparedPlayback},
    runtime::Subscription,
};
use hardloop_core::input::{Error, Result};

/// The most numbers taken from a stream at once. A free clock could keep it full for ever.
const MAX_VALUES_PER_READ: usize = 1 << 19;

/// The rig behind a console.
pub struct Source(SourceKind);

enum SourceKind {
    Run(RequestHandler),
    Socket(Remote),
    Recording(RequestHandler, Playback),
}

/// One browser's lease on the signals that it drives.
pub(super) enum DriveLease<'a> {
    Run(Lease<'a>),
    Socket(Client),
}

impl DriveLease<'_> {
    pub(super) fn drive(&mut self, values: BTreeMap<String, f64>) -> Result<()> {
        match self {
            Self::Run(lease) => lease.drive(&values),
            Self::Socket(client) => client.ask(&Request::Drive { values }).map(drop),
        }
    }
}

impl Source {
    /// A run of this process.
    pub fn run(operator: RequestHandler) -> Self {
        Self(SourceKind::Run(operator))
    }

    /// The run at this control socket. If it goes away, it is looked for again.
    pub fn socket(path: &Path) -> Result<Self> {
        Ok(Self(SourceKind::Socket(Remote::connect(path)?)))
    }

    /// The recording in this file, paused. It runs no FMU but `fmus`.
    pub fn recording(path: &Path, fmus: &[PathBuf]) -> Result<Self> {
        let player = PreparedPlayback::open(path, fmus)?;
        let (controller, settings, tuning) = player.rig();
        let operator = RequestHandler::new(controller, settings, tuning);
        let own = operator.clone();
        let playback = player.start(move |tuning| own.set_tuning(tuning))?;
        Ok(Self(SourceKind::Recording(operator, playback)))
    }

    pub(super) fn is_recording(&self) -> bool {
        matches!(self.0, SourceKind::Recording(..))
    }

    /// Whether this request only moves a recording, which changes nothing.
    pub(super) fn is_playback_command(&self, request: &Value) -> bool {
        self.is_recording() && PlaybackCommand::deserialize(request).is_ok()
    }

    pub(super) fn driver(&self) -> Result<DriveLease<'_>> {
        match &self.0 {
            SourceKind::Run(operator) => Ok(DriveLease::Run(operator.lease())),
            SourceKind::Socket(remote) => Client::connect(&remote.path).map(DriveLease::Socket),
            SourceKind::Recording(..) => Err(Error::new(RECORDING_IS_READ_ONLY)),
        }
    }

    /// How the run stood at its end, if it has ended in order. A socket says so in its `stream`.
    pub(super) fn final_view(&self, stream: Option<&mut SampleStream>) -> Option<Value> {
        match &self.0 {
            SourceKind::Run(operator) => operator.final_view(),
            _ => stream?.final_view.take(),
        }
    }

    /// The broadcaster has its stream, so a recording can begin to fill the plots.
    pub(super) fn begin(&self) {
        if let SourceKind::Recording(_, playback) = &self.0 {
            playback.state().show_opening();
        }
    }

    pub(super) fn answer(&self, request: Value) -> Result<Value> {
        match &self.0 {
            SourceKind::Run(operator) => operator.answer(&parse(request)?),
            SourceKind::Socket(remote) => remote.ask(&parse(request)?),
            SourceKind::Recording(operator, playback) => ask_recording(operator, playback, request),
        }
    }

    pub(super) fn subscribe(&self, signals: &[String]) -> Result<SampleStream> {
        match &self.0 {
            SourceKind::Run(operator) | SourceKind::Recording(operator, _) => {
                let names: Vec<&str> = signals.iter().map(String::as_str).collect();
                let subscription = operator.run().subscribe(&names, 1)?;
                Ok(SampleStream {
                    since: subscription.since.step,
                    dropped: 0,
                    final_view: None,
                    end: StreamSource::Queue(subscription),
                })
            }
            SourceKind::Socket(remote) => {
                let mut client = Client::connect(&remote.path)?;
                // Whoever has asked for a survey is sent the last one.
                client.ask(&Request::Survey {})?;
                let reply = client.ask(&Request::Subscribe {
                    signals: signals.to_vec(),
                    every: None,
                })?;
                Ok(SampleStream {
                    since: reply["step"].as_u64().unwrap_or_default(),
                    dropped: 0,
                    final_view: None,
                    end: StreamSource::Socket(client),
                })
            }
        }
    }
}

/// A subscription to signals, in this process or through a control socket.
pub(super) struct SampleStream {
    /// Its rows are those after this step.
    pub(super) since: u64,
    /// The rows that it has lost so far.
    pub(super) dropped: u64,
    final_view: Option<Value>,
    end: StreamSource,
}

enum StreamSource {
    Queue(Subscription),
    Socket(Client),
}

impl SampleStream {
    /// Appends the rows that have come: each its step, `t`, and the values.
    pub(super) fn drain(&mut self, numbers: &mut Vec<f64>) -> Result<()> {
        match &mut self.end {
            StreamSource::Queue(Subscription { rows, .. }) => {
                while numbers.len() < MAX_VALUES_PER_READ
                    && let Some((step, row)) = rows.pop()
                {
                    numbers.push(step as f64);
                    numbers.extend(row);
                }
                self.dropped = rows.dropped();
                Ok(())
            }
            StreamSource::Socket(client) => {
                // Samples from before a command come before its reply.
                let reply = client.ask(&Request::Status {});
                for event in client.take_events() {
                    let cells = items(&event["rows"]).flat_map(items);
                    numbers.extend(cells.map(|cell| cell.as_f64().unwrap_or(f64::NAN)));
                    self.dropped = event["dropped"].as_u64().unwrap_or(self.dropped);
                    if event["event"] == "ended" {
                        self.final_view = Some(event);
                    }
                }
                reply.map(drop)
            }
        }
    }
}
