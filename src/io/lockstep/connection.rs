//! The socket to one program. A wait is one blocking call, which returns now and then to look up.

use std::{
    io::{self, ErrorKind, Read, Write},
    os::unix::net::UnixStream,
    time::Duration,
};

use super::{
    outcome::Lapse,
    protocol::{LONGEST, RECORD},
};
use hardloop_core::{signal::Span, sys::clock};

/// How often a wait looks whether it should end.
pub(super) const GLANCE: Duration = Duration::from_millis(50);

/// Whether the run has been asked to stop.
pub(super) type IsStopping = dyn Fn() -> bool + Send;

/// What is left of a time-out.
pub(super) struct Patience<'a> {
    left_ns: u64,
    since_ns: u64,
    is_stopping: &'a IsStopping,
}

impl<'a> Patience<'a> {
    pub(super) fn new(limit: Option<Span>, is_stopping: &'a IsStopping) -> Self {
        Self {
            left_ns: limit.map_or(u64::MAX, Span::nanos),
            since_ns: clock::now(),
            is_stopping,
        }
    }

    /// Counts the time since the last call. If this process was itself held up, as when a whole
    /// container is frozen, most of that is not held against the program.
    pub(super) fn spend(&mut self) -> Result<(), Lapse> {
        let now = clock::now();
        let waited_ns = now - std::mem::replace(&mut self.since_ns, now);
        let fair_ns = waited_ns.min(2 * GLANCE.as_nanos() as u64);
        self.left_ns = self.left_ns.saturating_sub(fair_ns);
        match self.left_ns {
            0 => Err(Lapse::Silent),
            _ if waited_ns >= GLANCE.as_nanos() as u64 / 2 && (self.is_stopping)() => {
                Err(Lapse::Abandoned)
            }
            _ => Ok(()),
        }
    }

    /// How many bytes a call has moved, which is none if it only has to be made again.
    fn judge(result: io::Result<usize>) -> Result<usize, Lapse> {
        match result.map_err(|cause| cause.kind()) {
            Err(ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) => Ok(0),
            Ok(0) | Err(_) => Err(Lapse::HungUp),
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
        stream.set_read_timeout(Some(GLANCE))?;
        stream.set_write_timeout(Some(GLANCE))?;
        Ok(Self {
            stream,
            outgoing: Vec::with_capacity(LONGEST),
            // With room to notice a surplus.
            incoming: vec![0; LONGEST + RECORD].into(),
            filled: 0,
        })
    }

    /// Sends `outgoing`, and forgets it and all that has been received.
    pub(super) fn send(&mut self, patience: &mut Patience<'_>) -> Result<(), Lapse> {
        let mut sent = 0;
        loop {
            sent += Patience::judge(self.stream.write(&self.outgoing[sent..]))?;
            if sent == self.outgoing.len() {
                self.outgoing.clear();
                self.filled = 0;
                return Ok(());
            }
            patience.spend()?;
        }
    }

    /// All that has been received, once that is at least `length` bytes.
    pub(super) fn receive(
        &mut self,
        length: usize,
        patience: &mut Patience<'_>,
    ) -> Result<&[u8], Lapse> {
        while self.filled < length {
            self.filled += Patience::judge(self.stream.read(&mut self.incoming[self.filled..]))?;
            if self.filled < length {
                patience.spend()?;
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
        let mut patience = Patience::new(Some(Span::from_millis(150)), &|| false);
        let mut thaw = || {
            std::thread::sleep(Duration::from_millis(200));
            patience.spend()
        };
        assert_eq!([thaw(), thaw()], [Ok(()), Err(Lapse::Silent)]);
    }
}
