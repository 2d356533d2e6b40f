//! The socket to one program. Each blocking call has a short time-out, so that a wait can be cancelled.

use std::{
    io::{self, ErrorKind, Read, Write},
    os::unix::net::UnixStream,
    time::Duration,
};

use super::{
    error::LockstepError,
    protocol::{FRAME_BYTES, MAX_MESSAGE_BYTES},
};
use hardloop_core::{signal::Span, sys::clock};

/// How often a wait looks whether it should end.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Whether the run has been asked to stop.
pub(super) type ShouldStopFn = dyn Fn() -> bool + Send;

/// What is left of a time-out.
pub(super) struct Timeout<'a> {
    left_ns: u64,
    since_ns: u64,
    should_stop: &'a ShouldStopFn,
}

impl<'a> Timeout<'a> {
    pub(super) fn new(limit: Option<Span>, should_stop: &'a ShouldStopFn) -> Self {
        Self {
            left_ns: limit.map_or(u64::MAX, Span::nanos),
            since_ns: clock::now(),
            should_stop,
        }
    }

    /// Counts the time since the last call. If this process was itself held up, as when a whole
    /// container is frozen, most of that is not held against the program.
    pub(super) fn count_wait(&mut self) -> Result<(), LockstepError> {
        let now = clock::now();
        let waited_ns = now - std::mem::replace(&mut self.since_ns, now);
        let counted_ns = waited_ns.min(2 * POLL_INTERVAL.as_nanos() as u64);
        self.left_ns = self.left_ns.saturating_sub(counted_ns);
        match self.left_ns {
            0 => Err(LockstepError::TimedOut),
            _ if waited_ns >= POLL_INTERVAL.as_nanos() as u64 / 2 && (self.should_stop)() => {
                Err(LockstepError::Cancelled)
            }
            _ => Ok(()),
        }
    }

    /// How many bytes a call has moved, which is none if it only has to be made again.
    fn bytes_moved(result: io::Result<usize>) -> Result<usize, LockstepError> {
        match result.map_err(|cause| cause.kind()) {
            Err(ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) => Ok(0),
            Ok(0) | Err(_) => Err(LockstepError::Disconnected),
            Ok(count) => Ok(count),
        }
    }
}

pub(super) struct Connection {
    stream: UnixStream,
    /// The next message to the program.
    pub(super) outgoing: Vec<u8>,
    incoming: Box<[u8]>,
    filled: usize,
}

impl Connection {
    pub(super) fn new(stream: UnixStream) -> io::Result<Self> {
        stream.set_read_timeout(Some(POLL_INTERVAL))?;
        stream.set_write_timeout(Some(POLL_INTERVAL))?;
        Ok(Self {
            stream,
            outgoing: Vec::with_capacity(MAX_MESSAGE_BYTES),
            // With room to detect extra bytes.
            incoming: vec![0; MAX_MESSAGE_BYTES + FRAME_BYTES].into(),
            filled: 0,
        })
    }

    /// Sends `outgoing`, and forgets it and all that has been received.
    pub(super) fn send(&mut self, timeout: &mut Timeout<'_>) -> Result<(), LockstepError> {
        let mut sent = 0;
        loop {
            sent += Timeout::bytes_moved(self.stream.write(&self.outgoing[sent..]))?;
            if sent == self.outgoing.len() {
                self.outgoing.clear();
                self.filled = 0;
                return Ok(());
            }
            timeout.count_wait()?;
        }
    }

    /// All that has been received, once that is at least `length` bytes.
    pub(super) fn receive(
        &mut self,
        length: usize,
        timeout: &mut Timeout<'_>,
    ) -> Result<&[u8], LockstepError> {
        while self.filled < length {
            self.filled +=
                Timeout::bytes_moved(self.stream.read(&mut self.incoming[self.filled..]))?;
            if self.filled < length {
                timeout.count_wait()?;
            }
        }
        Ok(self.received())
    }

    pub(super) fn received(&self) -> &[u8] {
        &self.incoming[..self.filled]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_that_the_rig_itself_was_frozen_is_not_held_against_a_program() {
        let mut timeout = Timeout::new(Some(Span::from_millis(150)), &|| false);
        let mut thaw = || {
            std::thread::sleep(Duration::from_millis(200));
            timeout.count_wait()
        };
        assert_eq!([thaw(), thaw()], [Ok(()), Err(LockstepError::TimedOut)]);
    }
}
