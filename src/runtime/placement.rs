//! Choosing cores, asking the host for real time, and recording what it gave.

use std::fs::File;

use serde::Serialize;

use super::{Clock, Core, Seat, Settings};
use hardloop_core::{
    input::{Error, Result},
    sys::{
        cpu::{self, Reservation},
        memory, thread,
    },
};

/// What one real-time thread got.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ThreadGrant {
    /// The core that it is pinned to.
    pub cpu: Option<usize>,
    /// Whether that core is isolated.
    pub isolated: bool,
    /// Its `SCHED_FIFO` priority.
    pub priority: Option<u8>,
}

/// What the host gave a run.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Granted {
    /// What the loop thread got.
    #[serde(flatten)]
    pub loop_thread: ThreadGrant,
    /// What each worker thread got.
    pub threads: std::collections::BTreeMap<String, ThreadGrant>,
    /// Whether the memory is locked.
    pub memory_locked: bool,
    /// Whether `/dev/cpu_dma_latency` is held at 0.
    pub cpu_dma_latency_held: bool,
    /// How long the loop spins before each step.
    pub spin_ns: u64,
    /// What was asked for and refused, each with its cause and its remedy.
    pub missing: Vec<String>,
}

/// The core and priority that a thread is to take.
#[derive(Clone, Debug)]
pub(super) struct Booking {
    name: String,
    core: Option<usize>,
    priority: u8,
    /// Where it may run if it is not pinned.
    anywhere: Vec<usize>,
}

impl Booking {
    /// Applies it to the calling thread. Returns what that got, and what it did not.
    pub(super) fn take(&self) -> (ThreadGrant, Vec<String>) {
        let (mut grant, mut missing) = (ThreadGrant::default(), Vec::new());
        let name = &self.name;
        _ = cpu::set_affinity(&self.anywhere);
        if let Some(core) = self.core {
            match cpu::set_affinity(&[core]) {
                Ok(()) => {
                    (grant.cpu, grant.isolated) = (Some(core), cpu::isolated().contains(&core))
                }
                Err(cause) => missing.push(format!(
                    "core {core} for the {name} thread: {cause}; add it to this process's cpuset"
                )),
            }
        }
        if let priority @ 1.. = self.priority {
            match thread::set_fifo(priority) {
                Ok(()) => grant.priority = Some(priority),
                Err(cause) => missing.push(format!(
                    "SCHED_FIFO priority {priority} for the {name} thread: {cause}; \
                     it takes `ulimit -r {priority}` or CAP_SYS_NICE"
                )),
            }
        }
        // Only a thread without SCHED_FIFO has any slack, and that is reported already.
        _ = thread::minimise_timer_slack();
        (grant, missing)
    }

    /// Whether the two threads can run at the same time, so that one may spin for the other.
    pub(super) fn is_apart_from(&self, other: &Self) -> bool {
        match (self.core, other.core) {
            (Some(mine), Some(theirs)) => mine != theirs,
            _ => self.anywhere.len() > 1,
        }
    }
}

/// The cores of a run, and what it holds on to.
#[derive(Debug)]
pub(super) struct Placement {
    pub(super) loop_thread: Booking,
    pub(super) workers: Vec<Booking>,
    /// The cores left for everything else.
    pub(super) others: Vec<usize>,
    _claims: Vec<Reservation>,
    idle_veto: Option<File>,
}

impl Placement {
    pub(super) fn choose(settings: &Settings, threads: &[String]) -> Result<Self> {
        let is_real_time = settings.clock == Clock::Realtime;
        let realtime = &settings.realtime;
        let seats = std::iter::once(&realtime.seat).chain(&realtime.threads);
        let mut chooser = Chooser::new(seats.clone())?;
        let names = std::iter::once("loop").chain(threads.iter().map(String::as_str));
        let mut bookings: Vec<Booking> = (seats.zip(names))
            .map(|(seat, name)| Booking {
                name: name.to_owned(),
                core: match seat.core {
                    Core::Number(core, _) => Some(core),
                    Core::Auto if is_real_time => chooser.pick(),
                    Core::Auto | Core::Any => None,
                },
                priority: if is_real_time { seat.priority } else { 0 },
                anywhere: chooser.allowed.clone(),
            })
            .collect();
        let mut others = chooser.allowed.clone();
        others.retain(|core| !chooser.taken.contains(core));
        Ok(Self {
            loop_thread: bookings.remove(0),
            workers: bookings,
            others: if others.is_empty() {
                chooser.allowed
            } else {
                others
            },
            _claims: chooser.claims,
            idle_veto: None,
        })
    }

    /// Locks the memory and keeps the cores awake. Call it once all is allocated.
    pub(super) fn hold_the_host(&mut self, granted: &mut Granted) {
        match memory::lock() {
            Ok(()) => granted.memory_locked = true,
            Err(cause) => granted.missing.push(format!(
                "locked memory: {cause}; the limit is {} KiB, and it takes `ulimit -l unlimited` \
                 or CAP_IPC_LOCK",
                memory::lock_limit() >> 10
            )),
        }
        match cpu::disable_deep_idle() {
            Ok(file) => (self.idle_veto, granted.cpu_dma_latency_held) = (Some(file), true),
            Err(cause) => granted.missing.push(format!(
                "/dev/cpu_dma_latency, which keeps cores out of deep sleep: {cause}; \
                 it takes write access to that device"
            )),
        }
    }
}

struct Chooser {
    allowed: Vec<usize>,
    /// The best first.
    candidates: Vec<usize>,
    taken: Vec<usize>,
    claims: Vec<Reservation>,
}

impl Chooser {
    fn new<'a>(seats: impl Iterator<Item = &'a Seat>) -> Result<Self> {
        let (allowed, online) = (cpu::allowed(), cpu::online());
        let mut taken = Vec::new();
        for seat in seats {
            let Core::Number(core, place) = &seat.core else {
                continue;
            };
            if !online.contains(core) && !allowed.contains(core) {
                let cores = if online.is_empty() { &allowed } else { &online };
                return Err(Error::at(place, format!("this host has no core {core}"))
                    .with_help(format!("its cores are {cores:?}; \"auto\" chooses one")));
            }
            taken.push(*core);
        }
        let mut candidates = cpu::isolated();
        if candidates.is_empty() {
            candidates.extend(allowed.iter().rev());
        }
        let claims = taken
            .iter()
            .filter_map(|&core| Reservation::new(core))
            .collect();
        Ok(Self {
            allowed,
            candidates,
            taken,
            claims,
        })
    }

    /// A core that no rig uses, or else one that only other rigs use. A thread does better
    /// unpinned than on a core of its own run.
    fn pick(&mut self) -> Option<usize> {
        let mut free = self
            .candidates
            .iter()
            .copied()
            .filter(|core| !self.taken.contains(core));
        let shared = free.clone().next();
        let claimed = free.find_map(|core| Some((core, Reservation::new(core)?)));
        let core = claimed.as_ref().map(|(core, _)| *core).or(shared)?;
        self.claims.extend(claimed.map(|(_, claim)| claim));
        self.taken.push(core);
        Some(core)
    }
}
