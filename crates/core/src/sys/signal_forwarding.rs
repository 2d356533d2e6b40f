//! Forwarding signals from threads that do not block them, such as one that an FMU has started.
#![allow(unsafe_code)] // A signal handler.

use std::{mem, ptr};

use libc::c_int;
use nix::sys::signal::SigSet;

/// Whether a signal is neither ignored, as `nohup` does with SIGHUP, nor has a handler, as a
/// profiler gives SIGPROF.
pub fn has_default_action(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_DFL
    }
}

/// Makes any such thread forward these signals to the main thread, which must block the set that
/// this returns. They would otherwise end the process with no safe values sent.
///
/// They are numbers because the real-time signals have no names.
pub fn forward_to_main_thread(signals: impl Iterator<Item = c_int>) -> SigSet {
    let mut set = *SigSet::empty().as_ref();
    for signal in signals {
        // SAFETY: the set is initialised, and the handler makes only system calls that are safe in
        // one. A number that is refused is one that cannot arrive.
        unsafe {
            libc::sigaddset(&raw mut set, signal);
            libc::signal(
                signal,
                forward as extern "C" fn(c_int) as libc::sighandler_t,
            );
        }
    }
    // SAFETY: `sigemptyset` has initialised it.
    unsafe { SigSet::from_sigset_t_unchecked(set) }
}

extern "C" fn forward(signal: c_int) {
    // SAFETY: these calls take only integers.
    unsafe {
        let main = libc::getpid();
        // A child that has not yet reached `exec` has no other thread to pass it to.
        if libc::gettid() == main {
            libc::signal(signal, libc::SIG_DFL);
        }
        libc::syscall(libc::SYS_tgkill, main, main, signal);
    }
}
