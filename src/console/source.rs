//! What a console shows: a run in this process, one behind a control socket, or a recording.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::remote::Remote;
use crate::{
    control::{Client, Lease, Request, RequestHandler, json::items},
    recording::{Playback, PreparedPlayback},
    runtime::Subscription,
};
use hardloop_core::input::{Error, Result};

/// The most numbers taken from a feed at once. A free clock could keep it full for ever.
const MAX_DRAINED: usize = 1 << 19;
const UNCHANGEABLE: &str = "a recording cannot be changed";
const SPEEDS: std::ops::RangeInclusive<f64> = 0.001..=1000.0;

/// The rig behind a console.
pub struct Source(Kind);

enum Kind {
    Run(RequestHandler),
    Socket(Remote),
    Recording(RequestHandler, Playback),
}

/// What moves a recording.
#[derive(Deserialize)]
#[serde(tag = "command", rename_all = "lowercase", deny_unknown_fields)]
enum Move {
    Pause {},
    Resume {},
    Reset {},
    Step { count: Option<u64> },
    Seek { step: u64 },
    Speed { factor: f64 },
}

/// One browser's lease on the signals that it drives.
pub(super) enum Driver<'a> {
    Run(Lease<'a>),
    Socket(Client),
}

impl Driver<'_> {
    pub(super) fn drive(&mut self, values: BTreeMap<String, f64>) -> Result<()> {
        match self {
            Self::Run(lease) => lease.drive(&values),
            Self::Socket(client) => client.ask(&Request::Drive { values }).map(drop),
        }
    }
}

pub(super) fn parse<T: DeserializeOwned>(request: Value) -> Result<T> {
    serde_json::from_value(request)
        .map_err(|cause| Error::new(format!("this is not a request: {cause}")))
}

impl Source {
    /// A run of this process.
    pub fn run(operator: RequestHandler) -> Self {
        Self(Kind::Run(operator))
    }

    /// The run at this control socket. If it goes away, it is looked for again.
    pub fn socket(path: &Path) -> Result<Self> {
        Ok(Self(Kind::Socket(Remote::connect(path)?)))
    }

    /// The recording in this file, paused. It runs no FMU but `fmus`.
    pub fn recording(path: &Path, fmus: &[PathBuf]) -> Result<Self> {
        let player = PreparedPlayback::open(path, fmus)?;
        let (controller, settings, tuning) = player.rig();
        let operator = RequestHandler::new(controller, settings, tuning);
        let own = operator.clone();
        let playback = player.start(move |tuning| own.set_tuning(tuning))?;
        Ok(Self(Kind::Recording(operator, playback)))
    }

    pub(super) fn is_recording(&self) -> bool {
        matches!(self.0, Kind::Recording(..))
    }

    /// Whether this request only moves a recording, which changes nothing.
    pub(super) fn only_plays(&self, request: &Value) -> bool {
        self.is_recording() && Move::deserialize(request).is_ok()
    }

    pub(super) fn driver(&self) -> Result<Driver<'_>> {
        match &self.0 {
            Kind::Run(operator) => Ok(Driver::Run(operator.lease())),
            Kind::Socket(remote) => Client::connect(&remote.path).map(Driver::Socket),
            Kind::Recording(..) => Err(Error::new(UNCHANGEABLE)),
        }
    }

    /// How the run stood at its end, if it has ended in order. A socket says so in its `feed`.
    pub(super) fn final_view(&self, feed: Option<&mut Feed>) -> Option<Value> {
        match &self.0 {
            Kind::Run(operator) => operator.final_view(),
            _ => feed?.final_view.take(),
        }
    }

    /// The hub has its feed, so a recording can begin to fill the plots.
    pub(super) fn begin(&self) {
        if let Kind::Recording(_, playback) = &self.0 {
            playback.state().show_opening();
        }
    }

    pub(super) fn answer(&self, request: Value) -> Result<Value> {
        match &self.0 {
            Kind::Run(operator) => operator.answer(&parse(request)?),
            Kind::Socket(remote) => remote.ask(&parse(request)?),
            Kind::Recording(operator, playback) => ask_recording(operator, playback, request),
        }
    }

    pub(super) fn subscribe(&self, signals: &[String]) -> Result<Feed> {
        match &self.0 {
            Kind::Run(operator) | Kind::Recording(operator, _) => {
                let names: Vec<&str> = signals.iter().map(String::as_str).collect();
                let subscription = operator.run().subscribe(&names, 1)?;
                Ok(Feed {
                    since: subscription.since.step,
                    dropped: 0,
                    final_view: None,
                    end: End::Queue(subscription),
                })
            }
            Kind::Socket(remote) => {
                let mut client = Client::connect(&remote.path)?;
                // Whoever has asked for a survey is sent the last one.
                client.ask(&Request::Survey {})?;
                let reply = client.ask(&Request::Subscribe {
                    signals: signals.to_vec(),
                    every: None,
                })?;
                Ok(Feed {
                    since: reply["step"].as_u64().unwrap_or_default(),
                    dropped: 0,
                    final_view: None,
                    end: End::Socket(client),
                })
            }
        }
    }
}

fn ask_recording(operator: &RequestHandler, playback: &Playback, request: Value) -> Result<Value> {
    if let Ok(movement) = Move::deserialize(&request) {
        let transport = &mut *playback.state();
        let (first, last) = transport.steps;
        let here = transport.goal.unwrap_or(transport.step);
        match movement {
            Move::Pause {} => transport.is_playing = false,
            Move::Resume {} => {
                transport.is_playing = true;
                transport.goal = transport.goal.or((here >= last).then_some(first));
            }
            Move::Reset {} => transport.goal = Some(first),
            Move::Step { count } => {
                transport.is_playing = false;
                transport.goal = Some(here.saturating_add(count.unwrap_or(1)).min(last));
            }
            Move::Seek { step } => transport.goal = Some(step.clamp(first, last)),
            Move::Speed { factor } if SPEEDS.contains(&factor) => transport.speed = factor,
            Move::Speed { .. } => return Err(Error::new("a speed must be from 0.001 to 1000")),
        }
        return Ok(json!({}));
    }
    if request["command"] == "track" {
        let from = request["from"].as_u64().unwrap_or_default();
        return Ok(playback.overview().tracks(from as usize));
    }
    match parse(request)? {
        // A jump can take long, and the views must follow the slider meanwhile.
        Request::Pose {} if let Some((moment, poses)) = playback.poses_at_goal() => {
            Ok(operator.describe_poses(moment, poses))
        }
        request @ (Request::Status {} | Request::Describe {} | Request::Survey {}) => {
            let was_seeking = playback.state().goal.is_some();
            let (mut reply, transport) = (operator.answer(&request)?, playback.state());
            reply["state"] = json!(if transport.is_playing {
                "running"
            } else {
                "paused"
            });
            // These would be the costs of computing it again.
            reply["blocks"] = json!([]);
            reply["recording"] = json!({
                "steps": transport.steps,
                "goal": transport.goal,
                "is_seeking": was_seeking || transport.goal.is_some(),
                "speed": transport.speed,
                "notes": transport.notes,
            });
            Ok(reply)
        }
        request @ (Request::List {}
        | Request::Get { .. }
        | Request::Pose {}
        | Request::Terrain { .. }) => operator.answer(&request),
        _ => Err(Error::new(UNCHANGEABLE)),
    }
}

/// A subscription.
pub(super) struct Feed {
    /// Its rows are those after this step.
    pub(super) since: u64,
    /// The rows that it has lost so far.
    pub(super) dropped: u64,
    final_view: Option<Value>,
    end: End,
}

enum End {
    Queue(Subscription),
    Socket(Client),
}

impl Feed {
    /// Appends the rows that have come: each its step, `t`, and the values.
    pub(super) fn drain(&mut self, numbers: &mut Vec<f64>) -> Result<()> {
        match &mut self.end {
            End::Queue(Subscription { rows, .. }) => {
                while numbers.len() < MAX_DRAINED
                    && let Some((step, row)) = rows.pop()
                {
                    numbers.push(step as f64);
                    numbers.extend(row);
                }
                self.dropped = rows.dropped();
                Ok(())
            }
            End::Socket(client) => {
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
