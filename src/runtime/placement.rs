//! Choosing cores, asking the host for real time, and recording what it gave.

use std::fs::File;

use serde::Serialize;

use super::settings::{Affinity, Clock, Settings, ThreadSettings};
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
pub(super) struct ThreadPlacement {
    name: String,
    core: Option<usize>,
    priority: u8,
    /// Where it may run if it is not pinned.
    allowed_cores: Vec<usize>,
}

impl ThreadPlacement {
    /// Applies it to the calling thread. Returns what that got, and what it did not.
    pub(super) fn take(&self) -> (ThreadGrant, Vec<String>) {
        let (mut grant, mut missing) = (ThreadGrant::default(), Vec::new());
        let name = &self.name;
        _ = cpu::set_affinity(&self.allowed_cores);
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
            _ => self.allowed_cores.len() > 1,
        }
    }
}

/// The cores of a run, and what it holds on to.
#[derive(Debug)]
pub(super) struct Placement {
    pub(super) loop_thread: ThreadPlacement,
    pub(super) workers: Vec<ThreadPlacement>,
    /// The cores left for everything else.
    pub(super) others: Vec<usize>,
    _claims: Vec<Reservation>,
    dma_latency_file: Option<File>,
}

impl Placement {
    pub(super) fn choose(settings: &Settings, threads: &[String]) -> Result<Self> {
        let is_real_time = settings.clock == Clock::Realtime;
        let realtime = &settings.realtime;
        let threads_settings = std::iter::once(&realtime.loop_thread).chain(&realtime.threads);
        let mut chooser = CoreChooser::new(threads_settings.clone())?;
        let names = std::iter::once("loop").chain(threads.iter().map(String::as_str));
        let mut placements: Vec<ThreadPlacement> = (threads_settings.zip(names))
            .map(|(thread_settings, name)| ThreadPlacement {
                name: name.to_owned(),
                core: match thread_settings.core {
                    Affinity::Number(core, _) => Some(core),
                    Affinity::Auto if is_real_time => chooser.pick(),
                    Affinity::Auto | Affinity::Any => None,
                },
                priority: if is_real_time {
                    thread_settings.priority
                } else {
                    0
                },
                allowed_cores: chooser.allowed.clone(),
            })
            .collect();
        let mut others = chooser.allowed.clone();
        others.retain(|core| !chooser.taken.contains(core));
        Ok(Self {
            loop_thread: placements.remove(0),
            workers: placements,
            others: if others.is_empty() {
                chooser.allowed
            } else {
                others
            },
            _claims: chooser.claims,
            dma_latency_file: None,
        })
    }

    /// Locks the memory and keeps the cores awake. Call it once all is allocated.
    pub(super) fn lock_memory_and_forbid_idle(&mut self, granted: &mut Granted) {
        match memory::lock() {
            Ok(()) => granted.memory_locked = true,
            Err(cause) => granted.missing.push(format!(
                "locked memory: {cause}; the limit is {} KiB, and it takes `ulimit -l unlimited` \
                 or CAP_IPC_LOCK",
                memory::lock_limit() >> 10
            )),
        }
        match cpu::disable_deep_idle() {
            Ok(file) => (self.dma_latency_file, granted.cpu_dma_latency_held) = (Some(file), true),
            Err(cause) => granted.missing.push(format!(
                "/dev/cpu_dma_latency, which keeps cores out of deep sleep: {cause}; \
                 it takes write access to that device"
            )),
        }
    }
}

struct CoreChooser {
    allowed: Vec<usize>,
    /// The best first.
    candidates: Vec<usize>,
    taken: Vec<usize>,
    claims: Vec<Reservation>,
}

impl CoreChooser {
    fn new<'a>(threads_settings: impl Iterator<Item = &'a ThreadSettings>) -> Result<Self> {
        let (allowed, online) = (cpu::allowed(), cpu::online());
        let mut taken = Vec::new();
        for thread_settings in threads_settings {
            let Affinity::Number(core, place) = &thread_settings.core else {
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
