//! One rig's use of a core: opening it when a mechanism asks, sharing it, and keeping count.

use std::{
    fmt,
    sync::{
        Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use super::{
    Core, Failure, Fallbacks, FpgaReport, OpenError, Options,
    registers::MAX_UNKNOWNS,
    report::{CAUSES, Cause},
    solver::Offloaded,
};
use crate::linalg::{Analyse, AnalyseError, Method, Offload, Solver, SymmetricMatrix};
use hardloop_core::signal::StateVisitor;

/// After this many failures with no good solve among them, the core is not asked again.
const MAX_STRIKES: u64 = 3;

/// What is to stand behind `solver = "fpga"`.
#[derive(Clone, Debug)]
pub enum Choice {
    Core(Options),
    /// The twin alone, for this many unknowns.
    Model(usize),
    /// Nothing, as in the replay of a run that had no core.
    Nothing,
}

impl Choice {
    pub const MODEL: Self = Self::Model(MAX_UNKNOWNS);
}

/// A core, and what its window holds. Solvers are known by a number that is never 0.
pub(super) struct Shared {
    pub core: Core,
    /// The solver whose zeros are in the window.
    pub pattern_of: u64,
    /// The solver whose factors the core keeps.
    pub factors_of: u64,
}

struct Backing {
    /// `None` for the twin alone.
    shared: Option<Arc<Mutex<Shared>>>,
    capacity: usize,
    name: String,
    description: String,
    is_simulated: bool,
}

pub struct Fabric {
    choice: Choice,
    is_required: bool,
    backing: OnceLock<Result<Backing, OpenError>>,
    /// The most unknowns that a mechanism has asked the core to take.
    largest: Mutex<Option<usize>>,
    pub(super) factorisations: AtomicU64,
    solves: AtomicU64,
    cycles: AtomicU64,
    fallbacks: [AtomicU64; CAUSES],
    /// In a replay, the fallbacks of the run that was recorded.
    recorded_fallbacks: AtomicU64,
    strikes: AtomicU64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Fabric {
    /// Opens nothing yet.
    pub fn new(choice: Choice, is_required: bool) -> Arc<Self> {
        Arc::new(Self {
            choice,
            is_required,
            backing: OnceLock::new(),
            largest: Mutex::default(),
            factorisations: 0.into(),
            solves: 0.into(),
            cycles: 0.into(),
            fallbacks: Default::default(),
            recorded_fallbacks: 0.into(),
            strikes: 0.into(),
        })
    }

    fn open(&self) -> &Result<Backing, OpenError> {
        self.backing.get_or_init(|| match &self.choice {
            Choice::Core(options) => share(options),
            &Choice::Model(capacity) => Ok(Backing {
                shared: None,
                capacity,
                name: "model".to_owned(),
                description: format!("the core's model in software, up to {capacity} unknowns"),
                is_simulated: true,
            }),
            Choice::Nothing => Err(OpenError::Absent),
        })
    }

    #[inline]
    fn opened(&self) -> Option<&Backing> {
        self.backing.get()?.as_ref().ok()
    }

    /// Whether there is no core at all, not even one that is unusable.
    pub fn is_absent(&self) -> bool {
        matches!(self.open(), Err(OpenError::Absent))
    }

    /// Keeps a change of parameters from opening a core, which the recording would not know of.
    pub fn open_no_more(&self) {
        let refusal = "the rig was started without the core".to_owned();
        _ = self.backing.set(Err(OpenError::Unusable(refusal)));
    }

    /// The most unknowns of the core that is in use, which is all that a replay must know of it.
    pub fn capacity(&self) -> Option<usize> {
        self.opened().map(|backing| backing.capacity)
    }

    /// One line on why a mechanism was given to software, if any was.
    pub fn notice(&self) -> Option<String> {
        let largest = (*lock(&self.largest))?;
        let obstacle = self.obstacle(largest)?;
        Some(format!(
            "the solver `fpga` falls back to software: {obstacle}"
        ))
    }

    /// What `check` prints.
    pub fn describe(&self) -> Option<String> {
        let backing = self.opened()?;
        let exception = match backing.shared {
            Some(_) => "; a step waits for it, and falls back to software",
            None => "",
        };
        Some(format!("fpga: {}{exception}", backing.description))
    }

    /// `None` if no mechanism asked for the core.
    pub fn report(&self) -> Option<FpgaReport> {
        let counts = self.counts();
        let is_asked_for = lock(&self.largest).is_some();
        is_asked_for.then(|| FpgaReport {
            notice: self.notice(),
            device: self.opened().map(|backing| backing.name.clone()),
            simulated: self.opened().is_some_and(|backing| backing.is_simulated),
            factorisations: self.factorisations.load(Relaxed),
            solves: self.solves.load(Relaxed),
            cycles: self.cycles.load(Relaxed),
            fallbacks: counts.iter().sum(),
            fallback_causes: Fallbacks::new(counts),
            given_up: self.is_given_up(),
        })
    }

    /// Words for the first fallback, and for giving the core up. `told` keeps each to once.
    pub fn news(&self, told: &mut u8) -> Option<String> {
        let counts = self.counts();
        let (stage, words) = match (self.is_given_up(), counts.iter().any(|&count| count > 0)) {
            (true, _) => (2, "the fpga keeps failing, so software solves from now on"),
            (_, true) => (1, "software has solved in place of the fpga"),
            _ => return None,
        };
        (std::mem::replace(told, stage) < stage)
            .then(|| format!("{words} ({})", Fallbacks::new(counts)))
    }

    fn counts(&self) -> [u64; CAUSES] {
        self.fallbacks.each_ref().map(|count| count.load(Relaxed))
    }

    pub fn recorded_fallbacks(&self) -> u64 {
        self.recorded_fallbacks.load(Relaxed)
    }

    /// Shows the journal how many fallbacks there have been. No result depends on that.
    pub fn visit_inputs(&self, state: &mut StateVisitor<'_>) {
        if self.opened().is_some() {
            let mut total = self.counts().iter().sum();
            state.word(&mut total);
            self.recorded_fallbacks.store(total, Relaxed);
        }
    }

    /// The kernels' name in a [`SolverInfo`](crate::linalg::SolverInfo).
    pub(super) fn kernels(&self) -> &'static str {
        match self.opened() {
            Some(Backing { shared: None, .. }) => "model",
            Some(backing) if backing.is_simulated => "simulated",
            _ => "fabric",
        }
    }

    fn is_given_up(&self) -> bool {
        self.strikes.load(Relaxed) >= MAX_STRIKES
    }

    /// Gives `work` the core if it can be had at once. `None` means that there is only the twin.
    pub(super) fn with_core(
        &self,
        work: impl FnOnce(&mut Shared) -> Result<(), Failure>,
    ) -> Option<Result<(), Cause>> {
        let shared = self.opened()?.shared.as_ref()?;
        if self.is_given_up() {
            return Some(Err(Cause::OutOfService));
        }
        let Ok(mut shared) = shared.try_lock() else {
            return Some(Err(Cause::Busy));
        };
        let outcome = shared.core.ready().and_then(|()| work(&mut shared));
        Some(outcome.map_err(|failure| {
            (shared.pattern_of, shared.factors_of) = (0, 0);
            match failure {
                Failure::Timeout | Failure::NoInterrupt => Cause::Timeout,
                Failure::Stale | Failure::NotFactored | Failure::BadRequest => Cause::Stale,
                Failure::Unfinished => Cause::OutOfService,
                Failure::Singular(_) | Failure::Indefinite(_) | Failure::NotFinite => {
                    Cause::Refused
                }
            }
        }))
    }

    pub(super) fn count_cycles(&self, core: &Core) {
        self.cycles.fetch_add(core.cycles().into(), Relaxed);
    }

    pub(super) fn count_solve(&self) {
        self.solves.fetch_add(1, Relaxed);
        self.strikes.store(0, Relaxed);
    }

    /// `twin_succeeded` tells a core at fault from a system that its method cannot solve.
    pub(super) fn count_fallback(&self, cause: Cause, twin_succeeded: bool) {
        self.fallbacks[cause as usize].fetch_add(1, Relaxed);
        let is_strike = match cause {
            Cause::Timeout | Cause::Stale => true,
            Cause::Residual | Cause::Refused => twin_succeeded,
            Cause::Busy | Cause::OutOfService => false,
        };
        self.strikes.fetch_add(is_strike.into(), Relaxed);
    }

    /// Why the core cannot take a system of this size.
    fn obstacle(&self, unknowns: usize) -> Option<String> {
        match self.open() {
            Err(error) => Some(error.to_string()),
            Ok(Backing { capacity, .. }) => (unknowns > *capacity)
                .then(|| format!("a model has {unknowns} unknowns, and the core takes {capacity}")),
        }
    }
}

/// Opens a core, unless another rig of this process has it open in the same way.
fn share(options: &Options) -> Result<Backing, OpenError> {
    static OPEN: Mutex<Vec<(Options, Weak<Mutex<Shared>>)>> = Mutex::new(Vec::new());
    let mut open = lock(&OPEN);
    open.retain(|(_, shared)| shared.strong_count() > 0);
    let known = open.iter().find(|(known, _)| known == options);
    let shared = match known.and_then(|(_, shared)| shared.upgrade()) {
        Some(shared) => shared,
        None => {
            let shared = Arc::new(Mutex::new(Shared {
                core: Core::open(options)?,
                pattern_of: 0,
                factors_of: 0,
            }));
            open.push((options.clone(), Arc::downgrade(&shared)));
            shared
        }
    };
    let core = &lock(&shared).core;
    Ok(Backing {
        shared: Some(Arc::clone(&shared)),
        capacity: core.capacity(),
        name: core.path().display().to_string(),
        description: core.to_string(),
        is_simulated: core.is_simulated(),
    })
}

impl fmt::Debug for Fabric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.choice.fmt(f)
    }
}

impl Offload for Fabric {
    fn backed_by(self: Arc<Self>, software: Method) -> Arc<dyn Analyse> {
        Arc::new(Backed {
            fabric: self,
            software,
        })
    }
}

struct Backed {
    fabric: Arc<Fabric>,
    software: Method,
}

impl Analyse for Backed {
    fn analyse(&self, matrix: &SymmetricMatrix) -> Result<Box<dyn Solver>, AnalyseError> {
        let (fabric, software) = (&self.fabric, self.software.analyse(matrix)?);
        let obstacle = fabric.obstacle(matrix.dimension());
        if let (Some(obstacle), true) = (&obstacle, fabric.is_required) {
            let cause = format!("`fpga.required` is set, and {obstacle}");
            return Err(AnalyseError(cause));
        }
        let largest = &mut *lock(&fabric.largest);
        *largest = Some(matrix.dimension()).max(*largest);
        if obstacle.is_some() || matrix.dimension() == 0 {
            return Ok(software);
        }
        let (fabric, ordering) = (Arc::clone(fabric), self.software.ordering);
        Ok(Offloaded::boxed(fabric, matrix, ordering, software))
    }
}
