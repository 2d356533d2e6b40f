//! The Unix signals that ask a run to stop.

use std::{os::fd::AsFd, sync::OnceLock, time::Duration};

use nix::{
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::{
        signal::Signal::{self, *},
        signalfd::{SfdFlags, SignalFd},
    },
};

use hardloop_core::{
    input::{Error, Result},
    sys::signal_forwarding::{forward_to_main_thread, has_default_action},
};

/// These stop a run even if they were ignored, as they are in a script's background job.
const STOP_REQUESTS: [Signal; 3] = [SIGINT, SIGTERM, SIGQUIT];
/// The other signals that terminate a process, except crash signals and real-time signals.
const TERMINATING: [Signal; 10] = [
    SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM, SIGPROF, SIGXCPU, SIGPWR, SIGIO, SIGSTKFLT,
];
/// Ctrl-Z, and a background job's use of its terminal.
const SUSPENDING: [Signal; 3] = [SIGTSTP, SIGTTIN, SIGTTOU];

/// Reads signals from a `signalfd`, so that no handler ever runs on the loop thread.
pub(super) struct StopSignals {
    signal_fd: SignalFd,
    first: OnceLock<i32>,
}

impl StopSignals {
    /// Call it before starting any thread, so that all inherit the mask.
    ///
    /// A process that may drive hardware stops instead of being suspended, because suspension would
    /// leave its outputs at their last values.
    pub(super) fn install(drives_hardware: bool) -> Result<Self> {
        let suspending = SUSPENDING.into_iter().filter(|_| drives_hardware);
        let named = TERMINATING
            .into_iter()
            .chain(suspending)
            .map(|it| it as i32);
        let others = named.chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
        let others = others.filter(|&signal| has_default_action(signal));
        let stops = forward_to_main_thread(others.chain(STOP_REQUESTS.map(|it| it as i32)));
        // With this blocked, a file-size limit fails the write instead of killing the process.
        let blocked = forward_to_main_thread(std::iter::once(SIGXFSZ as i32));
        let flags = SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC;
        let signal_fd = (stops.thread_block())
            .and_then(|()| blocked.thread_block())
            .and_then(|()| SignalFd::with_flags(&stops, flags))
            .map_err(|cause| Error::new(format!("cannot catch signals: {cause}")))?;
        Ok(Self {
            signal_fd,
            first: OnceLock::new(),
        })
    }

    /// Whether one arrives within this time.
    pub(super) fn arrives_within(&self, time: Duration) -> bool {
        let timeout = PollTimeout::try_from(time).unwrap_or(PollTimeout::MAX);
        _ = poll(
            &mut [PollFd::new(self.signal_fd.as_fd(), PollFlags::POLLIN)],
            timeout,
        );
        let Ok(Some(info)) = self.signal_fd.read_signal() else {
            return false;
        };
        _ = self.first.set(info.ssi_signo as i32);
        true
    }

    /// The name of the first that arrived, unless it is one that is sent to stop a program.
    pub(super) fn unexpected_signal(&self) -> Option<String> {
        let number = *self.first.get()?;
        match Signal::try_from(number) {
            Ok(signal) if STOP_REQUESTS.contains(&signal) => None,
            Ok(signal) => Some(signal.to_string()),
            Err(_) => Some(format!("signal {number}")),
        }
    }

    /// Whether the first signal came from the limit on CPU time.
    pub(super) fn hit_cpu_limit(&self) -> bool {
        self.first.get() == Some(&(SIGXCPU as i32))
    }
}
