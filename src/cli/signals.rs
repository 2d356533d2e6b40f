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
    sys::stray_signals::{has_default_action, pass_to_main_thread},
};

/// These stop a run even if they were ignored, as a script's shell has it for a background job.
const REQUESTS: [Signal; 3] = [SIGINT, SIGTERM, SIGQUIT];
/// All else that ends a process, but for the crashes and the real-time signals.
const ENDING: [Signal; 10] = [
    SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM, SIGPROF, SIGXCPU, SIGPWR, SIGIO, SIGSTKFLT,
];
/// Ctrl-Z, and a background job's use of its terminal.
const SUSPENDING: [Signal; 3] = [SIGTSTP, SIGTTIN, SIGTTOU];

/// Signals as data, so that no handler ever runs on the loop thread.
pub(super) struct StopSignals {
    arrivals: SignalFd,
    first: OnceLock<i32>,
}

impl StopSignals {
    /// Call it before starting any thread, so that all inherit the mask.
    ///
    /// A process that may drive hardware ends where it would be suspended, since that would leave
    /// its live values in force.
    pub(super) fn catch_for(drives_hardware: bool) -> Result<Self> {
        let suspending = SUSPENDING.into_iter().filter(|_| drives_hardware);
        let named = ENDING.into_iter().chain(suspending).map(|it| it as i32);
        let others = named.chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
        let others = others.filter(|&signal| has_default_action(signal));
        let stops = pass_to_main_thread(others.chain(REQUESTS.map(|it| it as i32)));
        // With this blocked, a file-size limit is a failed write and not a death with no safe values.
        let unread = pass_to_main_thread(std::iter::once(SIGXFSZ as i32));
        let flags = SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC;
        let arrivals = (stops.thread_block())
            .and_then(|()| unread.thread_block())
            .and_then(|()| SignalFd::with_flags(&stops, flags))
            .map_err(|cause| Error::new(format!("cannot catch signals: {cause}")))?;
        Ok(Self {
            arrivals,
            first: OnceLock::new(),
        })
    }

    /// Whether one arrives within this time.
    pub(super) fn arrives_within(&self, time: Duration) -> bool {
        let timeout = PollTimeout::try_from(time).unwrap_or(PollTimeout::MAX);
        _ = poll(
            &mut [PollFd::new(self.arrivals.as_fd(), PollFlags::POLLIN)],
            timeout,
        );
        let Ok(Some(arrival)) = self.arrivals.read_signal() else {
            return false;
        };
        _ = self.first.set(arrival.ssi_signo as i32);
        true
    }

    /// The name of the first that arrived, unless it is one that is sent to stop a program.
    pub(super) fn unusual(&self) -> Option<String> {
        let number = *self.first.get()?;
        match Signal::try_from(number) {
            Ok(signal) if REQUESTS.contains(&signal) => None,
            Ok(signal) => Some(signal.to_string()),
            Err(_) => Some(format!("signal {number}")),
        }
    }

    /// Whether the first was the kernel's, for a limit on CPU time, and nobody's wish.
    pub(super) fn is_out_of_time(&self) -> bool {
        self.first.get() == Some(&(SIGXCPU as i32))
    }
}
