//! A link as an [`Io`].

use std::{
    hash::{BuildHasher, RandomState},
    io,
    sync::{Arc, mpsc},
    thread::{self, JoinHandle},
};

use super::{
    LinkCounts, LinkReport, LinkSection, PeerState,
    handshake::{Handshake, MAX_NAME_BYTES, SignalSpec, is_printable},
    link_thread::{LinkThread, Route},
    loop_end::LoopEnd,
    protocol::LinkProtocol,
    section::{Endpoints, LinkTiming, STATUS},
    shared::{LinkShared, Queues},
    transport::Inbox,
};
use crate::io::{Cycle, Input, Inputs, Io, IoReport, OpenContext, Readiness, SafeReason};
use hardloop_core::{
    input::{Error, Place, Result},
    part::Need,
    signal::Port,
    sys::clock,
};

/// The values of the status signals before the first cycle.
const INITIAL_STATUS: [f64; 4] = [0.0, 1.0, 0.0, 0.0];

/// Whether a link's `inputs` are at their safe values, once a sample has come.
pub(crate) fn is_timed_out(inputs: &[f64]) -> Option<bool> {
    let &[.., timed_out, count, _] = inputs else {
        return None;
    };
    (count > 0.0).then_some(timed_out != 0.0)
}

/// Its inputs are what it receives, and then its status signals.
pub(crate) struct Link {
    name: String,
    needs: Vec<Need>,
    safe: Vec<f64>,
    outgoing: Vec<f64>,
    place: Place,
    timing: LinkTiming,
    handshake: Handshake,
    route: Route,
    inbox: Inbox,
    loop_end: Option<LoopEnd>,
    thread: Option<JoinHandle<Option<LinkReport>>>,
}

impl Link {
    pub(crate) fn new(name: String, place: Place, section: LinkSection) -> Self {
        let safe: Vec<f64> = section.receive.iter().map(|&(_, safe)| safe).collect();
        let received = section.receive.iter().map(|(port, _)| port.into());
        Self {
            name,
            safe,
            outgoing: vec![0.0; section.send.len()],
            place,
            timing: section.timing,
            handshake: Handshake {
                lockstep: false,
                period_ns: section.timing.period().nanos(),
                timeout_ns: section.timing.timeout.nanos(),
                send: section.send.iter().map(|it| (&it.port).into()).collect(),
                receive: received.collect(),
            },
            needs: section.send,
            route: Route::Network(section.endpoints),
            inbox: Inbox::default(),
            loop_end: None,
            thread: None,
        }
    }

    /// Takes the units that wiring has found for what it sends.
    pub(crate) fn set_units<'a>(&mut self, units: impl Iterator<Item = &'a str>) -> Result<()> {
        for (signal, unit) in self.handshake.send.iter_mut().zip(units) {
            unit.clone_into(&mut signal.unit);
        }
        let mut signals = self.handshake.send.iter().chain(&self.handshake.receive);
        match signals.find(|signal| !is_printable(&signal.unit)) {
            Some(SignalSpec { name, .. }) => Err(self.error(format!(
                "the unit of `{name}` must be printable, and at most {MAX_NAME_BYTES} bytes"
            ))),
            None => Ok(()),
        }
    }

    /// Joins it to the other end, in this process. `rigs` are the names of our rig and its.
    pub(crate) fn join(&mut self, other: &mut Self, rigs: [&str; 2]) -> Result<()> {
        // The rest can only be judged once the clock is chosen.
        (self.handshake.negotiate(&other.handshake)).map_err(|cause| self.error(cause))?;
        self.route = Route::InProcess(rigs[1].to_owned(), other.inbox.clone());
        other.route = Route::InProcess(rigs[0].to_owned(), self.inbox.clone());
        Ok(())
    }

    fn error(&self, cause: String) -> Error {
        Error::at(&self.place, format!("link `{}`: {cause}", self.name))
    }

    /// The steps that the first sample may take.
    pub(crate) fn first_due(&self) -> u64 {
        let LinkTiming {
            step,
            every,
            delay,
            timeout,
            ..
        } = self.timing;
        timeout
            .steps_to_cover(step)
            .saturating_add(every.saturating_mul(delay + 1))
    }
}

impl Io for Link {
    fn inputs(&self) -> Vec<Input> {
        let received = self.handshake.receive.iter();
        let received = received.map(|signal| Port::new(&signal.name, &signal.unit));
        let ports = received.chain(STATUS.map(|(name, unit)| Port::new(name, unit)));
        let values = self.safe.iter().copied().chain(INITIAL_STATUS);
        let inputs = ports.zip(values);
        (inputs.map(|(port, value)| Input::unmonitored(port, value))).collect()
    }

    fn outputs(&self) -> Vec<Need> {
        self.needs.clone()
    }

    fn exclusive_resources(&self) -> Vec<String> {
        let Route::Network(Endpoints {
            listen, connect, ..
        }) = &self.route
        else {
            return Vec::new();
        };
        let listen = listen.iter().map(|address| format!("listen {address}"));
        let connect = connect.iter().map(|address| format!("connect {address}"));
        listen.chain(connect).collect()
    }

    fn describe(&self) -> String {
        let route = match &self.route {
            Route::InProcess(rig, _) => format!("to {rig}, in this process"),
            Route::Network(Endpoints {
                listen,
                connect,
                key,
            }) => {
                let ways = [("listens on", listen), ("connects to", connect)];
                let ways = ways.iter().filter(|(_, addresses)| !addresses.is_empty());
                let ways = ways.map(|(verb, addresses)| format!("{verb} {}", addresses.join(", ")));
                let security = match key {
                    _ if !cfg!(feature = "zenoh") => "which this build lacks".to_owned(),
                    Some(key) => format!("with mutual TLS and the key {}", key.display()),
                    None => "on loopback without a key".to_owned(),
                };
                let ways = ways.collect::<Vec<_>>().join(" and ");
                format!("{ways} over Zenoh, {security}")
            }
        };
        let LinkTiming { delay, timeout, .. } = self.timing;
        let (period, name) = (self.timing.period(), &self.name);
        format!(
            "link {name}: {route}; sends {} and receives {} signal(s) every {period}; \
             times out after {timeout} in real time, and waits for samples that are {} old in lockstep",
            self.handshake.send.len(),
            self.handshake.receive.len(),
            period.times(delay)
        )
    }

    fn open(&mut self, context: &OpenContext) -> Result<()> {
        let (is_lockstep, setup) = (!context.is_real_time, context.thread_setup());
        let (own, theirs) = Queues::pair(self.outgoing.len(), self.safe.len());
        let shared = Arc::new(LinkShared::default());
        let link_thread = LinkThread {
            name: self.name.clone(),
            protocol: LinkProtocol::new(
                RandomState::new().hash_one(clock::now()).max(1),
                Handshake {
                    lockstep: is_lockstep,
                    ..self.handshake.clone()
                },
                self.timing.peer_timeout,
                (theirs, Arc::clone(&shared)),
                clock::now(),
            ),
            shared: Arc::clone(&shared),
            inbox: self.inbox.clone(),
            notices: context.notices.clone(),
        };
        let (route, (opened, outcome)) = (self.route.clone(), mpsc::channel());
        let thread = thread::Builder::new()
            .name(self.name.clone())
            .spawn(move || {
                setup();
                let transport = link_thread.open_transport(route);
                _ = opened.send(transport.as_ref().map(drop).map_err(Error::clone));
                transport.ok().map(|transport| link_thread.serve(transport))
            });
        let thread =
            thread.map_err(|cause| self.error(format!("cannot start a thread: {cause}")))?;
        (outcome.recv())
            .unwrap_or_else(|_| Err(self.error("its thread panicked".to_owned())))
            .map_err(|error| error.or_at(&self.place))?;
        let link_thread = thread.thread().clone();
        self.loop_end = Some(LoopEnd::new(
            own,
            shared,
            link_thread,
            self.timing,
            is_lockstep,
        ));
        self.thread = Some(thread);
        Ok(())
    }

    fn read(&mut self, cycle: &mut Cycle<'_>, inputs: &mut Inputs) -> io::Result<()> {
        if let Some(loop_end) = &mut self.loop_end {
            let (values, status) = inputs.values.split_at_mut(self.safe.len());
            status.copy_from_slice(&loop_end.take(cycle.now_ns, values, &self.safe));
        }
        Ok(())
    }

    fn latch(&mut self, outputs: &[f64]) {
        self.outgoing.copy_from_slice(outputs);
        self.loop_end.iter_mut().for_each(LoopEnd::resume);
    }

    fn write(&mut self, cycle: &Cycle<'_>, outputs: &[f64]) -> io::Result<()> {
        if let Some(loop_end) = &mut self.loop_end {
            loop_end.end_cycle(cycle.now_ns, outputs);
        }
        Ok(())
    }

    /// At an ending it is [`stop`](Self::stop) that has the peer take its safe values.
    fn go_safe(&mut self, reason: SafeReason, _: u64) -> io::Result<()> {
        if let (Some(loop_end), SafeReason::Fault) = (&mut self.loop_end, reason) {
            loop_end.go_safe(&self.outgoing);
        }
        Ok(())
    }

    fn close(&mut self, report: &mut IoReport) -> io::Result<()> {
        self.stop(true);
        report.links.extend(self.join_thread(report.has_lost_peer));
        Ok(())
    }

    /// It runs in lockstep on the free clock.
    fn needs_real_time(&self) -> bool {
        false
    }

    fn poll(&mut self) -> Readiness {
        let loop_end = self.loop_end.as_mut();
        loop_end.map_or(Readiness::Ready, |it| {
            it.poll(&self.outgoing, self.safe.len())
        })
    }

    fn stop(&mut self, has_failed: bool) {
        if let Some(loop_end) = &mut self.loop_end {
            loop_end.end(has_failed);
        }
    }
}

impl Link {
    /// `is_cut_short` says that a link ended the run.
    fn join_thread(&mut self, is_cut_short: bool) -> Option<LinkReport> {
        let (loop_end, outcome) = (self.loop_end.take()?, self.thread.take()?.join());
        let Ok(Some(mut report)) = outcome else {
            return Some(LinkReport {
                name: self.name.clone(),
                peer: PeerState::Silent,
                counts: loop_end.counts,
                error: Some("its thread panicked".to_owned()),
            });
        };
        let (own, theirs) = (loop_end.counts, report.counts);
        report.counts = LinkCounts {
            received: own.received,
            gaps: own.gaps,
            longest_gap_s: own.longest_gap_s,
            superseded: own.superseded,
            stale: own.stale + theirs.stale,
            dropped: own.dropped + theirs.dropped,
            ..theirs
        };
        let error = report.error.take();
        report.error = match loop_end.readiness {
            Readiness::Failed if is_cut_short => error.or(Some("its peer has failed".to_owned())),
            Readiness::Ended if is_cut_short => {
                Some("its peer ended before this rig's duration was over".to_owned())
            }
            _ => error.filter(|_| report.peer == PeerState::Refused),
        };
        Some(report)
    }
}
