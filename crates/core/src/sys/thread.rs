//! The scheduling of the calling thread, and its page faults and preemptions.

use std::{io, os::unix::thread::RawPthread};

use nix::sys::{
    prctl,
    resource::{UsageWho, getrusage},
};
use thread_priority::{
    NormalThreadSchedulePolicy, RealtimeThreadSchedulePolicy, ThreadPriority, ThreadSchedulePolicy,
    set_thread_priority_and_policy, thread_native_id,
};

/// Puts the calling thread under `SCHED_FIFO` at `priority`, from 1 to 99.
pub fn set_fifo(priority: u8) -> io::Result<()> {
    let priority = ThreadPriority::Crossplatform(priority.try_into().map_err(io::Error::other)?);
    let fifo = ThreadSchedulePolicy::Realtime(RealtimeThreadSchedulePolicy::Fifo);
    schedule(current_id(), priority, fifo)
}

/// Takes a thread, which has not been joined, out of `SCHED_FIFO`.
pub fn set_normal_scheduling(thread: RawPthread) -> io::Result<()> {
    let normal = ThreadSchedulePolicy::Normal(NormalThreadSchedulePolicy::Other);
    schedule(thread, ThreadPriority::Min, normal)
}

/// The calling thread.
pub fn current_id() -> RawPthread {
    thread_native_id() as RawPthread
}

fn schedule(
    thread: RawPthread,
    priority: ThreadPriority,
    policy: ThreadSchedulePolicy,
) -> io::Result<()> {
    set_thread_priority_and_policy(thread as libc::pthread_t, priority, policy).map_err(|cause| {
        match cause {
            thread_priority::Error::OS(code) => io::Error::from_raw_os_error(code),
            other => io::Error::other(other),
        }
    })
}

/// Stops the kernel from delaying this thread's timers, by 50 µs, to group them with others.
pub fn minimise_timer_slack() -> io::Result<()> {
    Ok(prctl::set_timerslack(1)?)
}

/// The page faults and preemptions of a thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Disturbances {
    /// Page faults, minor and major.
    pub page_faults: u64,
    /// Times that another thread took its core.
    pub preemptions: u64,
}

impl Disturbances {
    /// The calling thread's counts since it began. This is one system call.
    pub fn current() -> Self {
        getrusage(UsageWho::RUSAGE_THREAD).map_or(Self::default(), |usage| Self {
            page_faults: (usage.minor_page_faults() + usage.major_page_faults()) as u64,
            preemptions: usage.involuntary_context_switches() as u64,
        })
    }

    /// The counts since `earlier`.
    #[must_use]
    pub fn since(self, earlier: Self) -> Self {
        Self {
            page_faults: self.page_faults.saturating_sub(earlier.page_faults),
            preemptions: self.preemptions.saturating_sub(earlier.preemptions),
        }
    }
}
