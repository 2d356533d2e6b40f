//! One client's connection: lines in, replies and samples out.

use std::{
    io::{self, ErrorKind, Read, Write},
    os::unix::net::UnixStream,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{Request, RequestHandler, json::merged, lease::Lease};
use crate::runtime::{Subscription, report::ControlCounts};
use hardloop_core::input::{Error, Result};

const MAX_LINE_BYTES: usize = 1 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// A client that takes longer than this over one line is dropped.
const WRITE_TIMEOUT: Duration = Duration::from_secs(2);
const VALUES_PER_EVENT: usize = 4096;
/// The most events of one subscription between two reads of the socket.
const MAX_EVENTS_PER_POLL: usize = 128;

struct Session<'a> {
    stream: UnixStream,
    handler: &'a RequestHandler,
    unread: Vec<u8>,
    /// False once the client has shut down its sending side. It may still read.
    is_input_open: bool,
    subscriptions: Vec<(u64, Subscription)>,
    last_subscription: u64,
    lease: Option<Lease<'a>>,
    /// Whether it has asked for a survey, and so gets the last one when the run ends.
    has_surveyed: bool,
    counts: ControlCounts,
}

pub(super) fn serve(
    stream: UnixStream,
    handler: &RequestHandler,
    is_closing: &AtomicBool,
) -> ControlCounts {
    let mut session = Session {
        stream,
        handler,
        unread: Vec::new(),
        is_input_open: true,
        subscriptions: Vec::new(),
        last_subscription: 0,
        lease: None,
        has_surveyed: false,
        counts: ControlCounts::default(),
    };
    session.counts.clients = 1;
    let outcome = session.run(is_closing);
    session.lease = None;
    let was_dropped = outcome
        .is_err_and(|cause| matches!(cause.kind(), ErrorKind::TimedOut | ErrorKind::InvalidData));
    session.counts.clients_dropped += u64::from(was_dropped);
    for (_, mut subscription) in session.subscriptions {
        session.counts.samples_dropped += subscription.rows.dropped();
        if was_dropped {
            session.counts.samples_dropped += subscription.rows.discard();
        }
    }
    session.counts
}

pub(super) fn refusal(error: &Error) -> Value {
    json!({ "ok": false, "error": error.to_string() })
}

impl Session<'_> {
    fn run(&mut self, is_closing: &AtomicBool) -> io::Result<()> {
        self.stream.set_read_timeout(Some(POLL_INTERVAL))?;
        self.stream.set_write_timeout(Some(WRITE_TIMEOUT / 4))?;
        while self.is_input_open || !self.subscriptions.is_empty() {
            if is_closing.load(Relaxed) {
                self.send_samples()?;
                let last = self.has_surveyed.then(|| self.handler.final_view());
                let ended = json!({ "event": "ended" });
                return self.send(&merged(ended, last.flatten().unwrap_or_default()));
            }
            self.read()?;
            while let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                let line: Vec<u8> = self.unread.drain(..=end).collect();
                self.handle(&line)?;
                self.lease.iter_mut().for_each(Lease::renew);
            }
            self.lease.iter_mut().for_each(Lease::release_if_expired);
            if self.unread.len() > MAX_LINE_BYTES {
                self.counts.bad_requests += 1;
                self.send(&refusal(&Error::new(
                    "a request must be one line, of at most 1 MiB",
                )))?;
                return Err(ErrorKind::InvalidData.into());
            }
            self.send_samples()?;
        }
        Ok(())
    }

    fn read(&mut self) -> io::Result<()> {
        if !self.is_input_open {
            std::thread::sleep(POLL_INTERVAL);
            // Writing nothing fails only if the client has gone altogether.
            return self.stream.write(&[]).map(drop);
        }
        let mut buffer = [0; 16 << 10];
        match self.stream.read(&mut buffer) {
            Ok(0) => {
                self.is_input_open = false;
                self.unread.push(b'\n');
            }
            Ok(length) => self.unread.extend(&buffer[..length]),
            Err(cause) if is_transient(&cause) => {}
            Err(cause) => return Err(cause),
        }
        Ok(())
    }

    fn handle(&mut self, line: &[u8]) -> io::Result<()> {
        if line.trim_ascii().is_empty() {
            return Ok(());
        }
        let mut parsed = serde_json::from_slice::<Value>(line);
        let id = parsed
            .as_mut()
            .ok()
            .and_then(|request| request.as_object_mut()?.remove("id"));
        let outcome = match parsed.and_then(serde_json::from_value) {
            Ok(request) => {
                // Samples from before a command come before its reply.
                let answer = self.answer(&request);
                self.send_samples()?;
                if let Request::Unsubscribe { subscription } = request {
                    self.unsubscribe(subscription);
                }
                answer
            }
            Err(cause) => {
                self.counts.bad_requests += 1;
                Err(Error::new(format!("this is not a request: {cause}")))
            }
        };
        let reply = outcome.map_or_else(
            |error| refusal(&error),
            |fields| merged(json!({ "ok": true }), fields),
        );
        self.send(&merged(
            reply,
            id.map_or(Value::Null, |id| json!({ "id": id })),
        ))?;
        self.last_subscription = self
            .subscriptions
            .last()
            .map_or(0, |(id, _)| *id)
            .max(self.last_subscription);
        Ok(())
    }

    fn answer(&mut self, request: &Request) -> Result<Value> {
        self.counts.commands += u64::from(!matches!(request, Request::Lease {}));
        self.has_surveyed |= matches!(request, Request::Survey {});
        match request {
            Request::Drive { values } => {
                let lease = self.lease.get_or_insert_with(|| self.handler.lease());
                lease.drive(values).map(|()| self.now())
            }
            Request::Lease {} => {
                self.lease.get_or_insert_with(|| self.handler.lease());
                Ok(self.now())
            }
            Request::Force { signal, value } if let Some(lease) = &self.lease => {
                Ok(json!(lease.force(signal, *value)?))
            }
            Request::Subscribe { signals, every } => {
                let names: Vec<&str> = signals.iter().map(String::as_str).collect();
                let subscription = self.handler.run().subscribe(&names, every.unwrap_or(1))?;
                let id = self.last_subscription + 1;
                let columns = [&["step", "t"], &names[..]].concat();
                let reply = merged(
                    json!(subscription.since),
                    json!({ "subscription": id, "columns": columns }),
                );
                self.subscriptions.push((id, subscription));
                Ok(reply)
            }
            Request::Unsubscribe { subscription } => {
                if !self.subscriptions.iter().any(|(id, _)| id == subscription) {
                    return Err(Error::new(format!(
                        "there is no subscription {subscription}"
                    )));
                }
                Ok(self.now())
            }
            Request::Step { .. } | Request::StepUntil { .. } | Request::Uds { .. }
                if !self.subscriptions.is_empty() =>
            {
                self.answer_while_sending(request)
            }
            other => self.handler.answer(other),
        }
    }

    fn now(&self) -> Value {
        let status = self.handler.run().status();
        json!({ "step": status.step, "t": status.t })
    }

    /// The free clock waits for subscribers, so their samples must flow while it steps.
    fn answer_while_sending(&mut self, request: &Request) -> Result<Value> {
        let handler = self.handler;
        std::thread::scope(|scope| {
            let answer = scope.spawn(|| handler.answer(request));
            while !answer.is_finished() {
                if self.send_samples().is_err() {
                    // Half a line may have gone, so nothing more can be said to this client.
                    self.subscriptions.clear();
                    self.counts.clients_dropped += 1;
                    _ = self.stream.shutdown(std::net::Shutdown::Both);
                }
                std::thread::sleep(POLL_INTERVAL / 50);
            }
            answer
                .join()
                .unwrap_or_else(|_| Err(Error::new("the command failed")))
        })
    }

    fn unsubscribe(&mut self, subscription: u64) {
        for (_, ended) in self
            .subscriptions
            .extract_if(.., |(id, _)| *id == subscription)
        {
            self.counts.samples_dropped += ended.rows.dropped();
        }
    }

    /// Sends what is queued for each subscription that the client has been told of.
    fn send_samples(&mut self) -> io::Result<()> {
        for index in 0..self.subscriptions.len() {
            for _ in 0..MAX_EVENTS_PER_POLL {
                let (id, Subscription { rows, .. }) = &mut self.subscriptions[index];
                let (mut batch, mut values) = (Vec::new(), 0);
                while *id <= self.last_subscription
                    && values < VALUES_PER_EVENT
                    && let Some((step, row)) = rows.pop()
                {
                    values += row.len();
                    batch.push(
                        std::iter::once(json!(step))
                            .chain(row.iter().map(|&x| json!(x)))
                            .collect::<Value>(),
                    );
                }
                if batch.is_empty() {
                    break;
                }
                let count = batch.len() as u64;
                let event = json!({ "event": "samples", "subscription": id, "dropped": rows.dropped(), "rows": batch });
                self.send(&event).inspect_err(|cause| {
                    self.counts.samples_dropped +=
                        count * u64::from(cause.kind() == ErrorKind::TimedOut);
                })?;
            }
        }
        Ok(())
    }

    fn send(&mut self, message: &Value) -> io::Result<()> {
        let line = format!("{message}\n");
        let (mut rest, began) = (line.as_bytes(), Instant::now());
        while !rest.is_empty() {
            match self.stream.write(rest) {
                Ok(length) => rest = &rest[length..],
                Err(cause) if !is_transient(&cause) => return Err(cause),
                Err(_) => {}
            }
            if !rest.is_empty() && began.elapsed() > WRITE_TIMEOUT {
                return Err(ErrorKind::TimedOut.into());
            }
        }
        Ok(())
    }
}

fn is_transient(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
