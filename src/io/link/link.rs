//! A link as a machine holds it.

use std::{
    hash::{BuildHasher, RandomState},
    ops::Range,
    sync::{Arc, mpsc},
    thread::{self, JoinHandle},
};

use super::{
    LinkCounts, LinkReport, PeerState, Readiness, Section,
    carrier::Mailbox,
    conversation::Conversation,
    courier::{LinkThread, Route},
    exchange::Exchange,
    section::{Endpoints, Timing},
    shared::{Queues, Shared},
    terms::{LONGEST_NAME, Signal, Terms, is_printable},
};
use hardloop_core::{
    input::{Error, Place, Result},
    sys::clock,
};

/// Until it is opened, as in a replay, its signals keep the values that they are given.
pub(crate) struct Link {
    pub(crate) name: String,
    /// The slots of what it receives, then of its status signals.
    pub(crate) written: Range<usize>,
    /// The slots of what it sends, and the block whose outputs they are.
    pub(crate) read: Range<usize>,
    pub(crate) sender: usize,
    /// The values of `written` in the present period.
    pub(crate) values: Vec<f64>,
    safe: Vec<f64>,
    outgoing: Vec<f64>,
    place: Place,
    timing: Timing,
    terms: Terms,
    route: Route,
    mailbox: Mailbox,
    exchange: Option<Exchange>,
    thread: Option<JoinHandle<Option<LinkReport>>>,
}

impl Link {
    /// It must be [wired](Self::wire) before it is used.
    pub(crate) fn new(name: String, place: Place, section: Section) -> Self {
        let safe: Vec<f64> = section.receive.iter().map(|&(_, safe)| safe).collect();
        let received = section.receive.iter().map(|(port, _)| port.into());
        Self {
            name,
            written: 0..0,
            read: 0..0,
            sender: 0,
            values: [&safe[..], &[0.0, 1.0, 0.0, 0.0]].concat(),
            safe,
            outgoing: vec![0.0; section.send.len()],
            place,
            timing: section.timing,
            terms: Terms {
                lockstep: false,
                period_ns: section.timing.period().nanos(),
                timeout_ns: section.timing.timeout.nanos(),
                send: section.send.iter().map(|it| (&it.port).into()).collect(),
                receive: received.collect(),
            },
            route: Route::Network(section.endpoints),
            mailbox: Mailbox::default(),
            exchange: None,
            thread: None,
        }
    }

    /// Takes its slots, and the units that wiring has found for what it sends.
    pub(crate) fn wire<'a>(
        &mut self,
        [written, read]: [Range<usize>; 2],
        sender: usize,
        units: impl Iterator<Item = &'a str>,
    ) -> Result<()> {
        (self.written, self.read, self.sender) = (written, read, sender);
        for (signal, unit) in self.terms.send.iter_mut().zip(units) {
            unit.clone_into(&mut signal.unit);
        }
        let mut signals = self.terms.send.iter().chain(&self.terms.receive);
        match signals.find(|signal| !is_printable(&signal.unit)) {
            Some(Signal { name, .. }) => Err(self.error(format!(
                "the unit of `{name}` must be printable, and at most {LONGEST_NAME} bytes"
            ))),
            None => Ok(()),
        }
    }

    /// Joins it to the other end, in this process. `rigs` are the names of our rig and its.
    pub(crate) fn join(&mut self, other: &mut Self, rigs: [&str; 2]) -> Result<()> {
        // The rest can only be judged once the clock is chosen.
        (self.terms.agree(&other.terms)).map_err(|cause| self.error(cause))?;
        self.route = Route::Inside(rigs[1].to_owned(), other.mailbox.clone());
        other.route = Route::Inside(rigs[0].to_owned(), self.mailbox.clone());
        Ok(())
    }

    fn error(&self, cause: String) -> Error {
        Error::at(&self.place, format!("link `{}`: {cause}", self.name))
    }

    /// What two runs on one computer cannot both do.
    pub(crate) fn claims(&self) -> Vec<String> {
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

    /// One line about it.
    pub(crate) fn describe(&self) -> String {
        let route = match &self.route {
            Route::Inside(rig, _) => format!("to {rig}, in this process"),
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
        let Timing { delay, timeout, .. } = self.timing;
        let (period, name) = (self.timing.period(), &self.name);
        format!(
            "link {name}: {route}; sends {} and receives {} signal(s) every {period}; \
             times out after {timeout} in real time, and waits for samples that are {} old in lockstep",
            self.terms.send.len(),
            self.terms.receive.len(),
            period.times(delay)
        )
    }

    /// Opens it and starts its thread, which first calls `on_thread_start`.
    pub(crate) fn open(
        &mut self,
        is_lockstep: bool,
        on_thread_start: impl FnOnce() + Send + 'static,
    ) -> Result<Arc<Shared>> {
        let (own, theirs) = Queues::pair(self.outgoing.len(), self.safe.len());
        let shared = Arc::new(Shared::default());
        let courier = LinkThread {
            name: self.name.clone(),
            conversation: Conversation::new(
                RandomState::new().hash_one(clock::now()).max(1),
                Terms {
                    lockstep: is_lockstep,
                    ..self.terms.clone()
                },
                self.timing.patience,
                (theirs, Arc::clone(&shared)),
                clock::now(),
            ),
            shared: Arc::clone(&shared),
            mailbox: self.mailbox.clone(),
        };
        let (route, (opened, outcome)) = (self.route.clone(), mpsc::channel());
        let thread = thread::Builder::new()
            .name(self.name.clone())
            .spawn(move || {
                on_thread_start();
                let carrier = courier.find_carrier(route);
                _ = opened.send(carrier.as_ref().map(drop).map_err(Error::clone));
                carrier.ok().map(|carrier| courier.serve(carrier))
            });
        let thread =
            thread.map_err(|cause| self.error(format!("cannot start a thread: {cause}")))?;
        (outcome.recv())
            .unwrap_or_else(|_| Err(self.error("its thread panicked".to_owned())))
            .map_err(|error| error.or_at(&self.place))?;
        let (link, courier) = (Arc::clone(&shared), thread.thread().clone());
        self.exchange = Some(Exchange::new(own, link, courier, self.timing, is_lockstep));
        self.thread = Some(thread);
        Ok(shared)
    }

    /// Takes the values that it is to send, which are finite.
    #[inline]
    pub(crate) fn sample(&mut self, values: &[f64]) {
        self.outgoing.copy_from_slice(values);
        self.exchange.iter_mut().for_each(Exchange::resume);
    }

    /// Whether its signals are at their safe values, once a sample has come.
    pub(crate) fn is_timed_out(&self) -> Option<bool> {
        let &[.., timed_out, count, _] = &self.values[..] else {
            return None;
        };
        (count > 0.0).then_some(timed_out != 0.0)
    }

    /// The steps that the first sample may take.
    pub(crate) fn first_due(&self) -> u64 {
        let Timing {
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

    /// On the free clock, whether the next period can begin.
    pub(crate) fn poll(&mut self) -> Readiness {
        let exchange = self.exchange.as_mut();
        exchange.map_or(Readiness::Ready, |it| {
            it.poll(&self.outgoing, self.safe.len())
        })
    }

    /// Begins a period, and updates [`values`](Self::values).
    pub(crate) fn begin_period(&mut self, now: u64) {
        if let Some(exchange) = &mut self.exchange {
            let (values, status) = self.values.split_at_mut(self.safe.len());
            status.copy_from_slice(&exchange.take(now, values, &self.safe));
        }
    }

    /// Ends the period that began at `now`.
    pub(crate) fn end_period(&mut self, now: u64) {
        if let Some(exchange) = &mut self.exchange {
            exchange.give(now, &self.outgoing);
        }
    }

    /// Has the peer take its safe values, until the next [`sample`](Self::sample).
    pub(crate) fn go_safe(&mut self) {
        if let Some(exchange) = &mut self.exchange {
            exchange.go_safe(&self.outgoing);
        }
    }

    /// Tells the peer that the run is over.
    pub(crate) fn end(&mut self, has_failed: bool) {
        if let Some(exchange) = &mut self.exchange {
            exchange.end(has_failed);
        }
    }

    /// Waits for its thread, if it has one. `is_cut_short` says that a link ended the run.
    pub(crate) fn close(&mut self, is_cut_short: bool) -> Option<LinkReport> {
        self.end(true);
        let (exchange, outcome) = (self.exchange.take()?, self.thread.take()?.join());
        let Ok(Some(mut report)) = outcome else {
            return Some(LinkReport {
                name: self.name.clone(),
                peer: PeerState::Silent,
                counts: exchange.counts,
                error: Some("its thread panicked".to_owned()),
            });
        };
        let (own, theirs) = (exchange.counts, report.counts);
        report.counts = LinkCounts {
            received: own.received,
            gaps: own.gaps,
            longest_gap_s: own.longest_gap_s,
            superseded: own.superseded,
            stale: own.stale + theirs.stale,
            dropped: own.dropped + theirs.dropped,
            ..theirs
        };
        let verdict = report.error.take();
        report.error = match exchange.readiness {
            Readiness::Broken if is_cut_short => verdict.or(Some("its peer has failed".to_owned())),
            Readiness::Spent if is_cut_short => {
                Some("its peer ended before this rig's duration was over".to_owned())
            }
            _ => verdict.filter(|_| report.peer == PeerState::Refused),
        };
        Some(report)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.close(false);
    }
}
