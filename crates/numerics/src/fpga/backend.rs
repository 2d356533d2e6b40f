//! A rig's access to the core: opening it on demand, sharing it, and counting its work.

use std::{
    fmt,
    sync::{
        Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use super::{
    Core, Fallbacks, FpgaReport, OpenError, Options, RequestError,
    registers::MAX_UNKNOWNS,
    report::{FALLBACK_CAUSES, FallbackCause},
};
use crate::linalg::AnalyseError;
use hardloop_core::signal::StateVisitor;

/// After this many failures with no good solve between them, the core is disabled.
const MAX_CONSECUTIVE_FAILURES: u64 = 3;

/// What serves `solver = "fpga"`.
#[derive(Clone, Debug)]
pub enum BackendChoice {
    /// A real or simulated device.
    Core(Options),
    /// The software model alone, for this many unknowns.
    Model(usize),
    /// No core, as in the replay of a run that had none.
    Absent,
}

impl BackendChoice {
    /// The software model, for as many unknowns as any core takes.
    pub const MODEL: Self = Self::Model(MAX_UNKNOWNS);
}

/// A core, and which solver last used it. Solver ids start at 1, so 0 means none.
pub(super) struct SharedCore {
    pub core: Core,
    /// The solver whose zeros are in the window.
    pub pattern_owner: u64,
    /// The solver whose factors the core keeps.
    pub factors_owner: u64,
}

struct OpenDevice {
    /// `None` for the software model alone.
    shared: Option<Arc<Mutex<SharedCore>>>,
    capacity: usize,
    name: String,
    description: String,
    is_simulated: bool,
}

/// The core, or its software model, as the mechanisms of one rig share it.
pub struct FpgaBackend {
    choice: BackendChoice,
    is_required: bool,
    opened: OnceLock<Result<OpenDevice, OpenError>>,
    /// The most unknowns that a mechanism has asked the core to take.
    max_unknowns: Mutex<Option<usize>>,
    pub(super) factorisations: AtomicU64,
    solves: AtomicU64,
    cycles: AtomicU64,
    fallbacks: [AtomicU64; FALLBACK_CAUSES],
    /// In a replay, the fallbacks of the run that was recorded.
    recorded_fallbacks: AtomicU64,
    consecutive_failures: AtomicU64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl FpgaBackend {
    /// Opens nothing yet.
    pub fn new(choice: BackendChoice, is_required: bool) -> Arc<Self> {
        Arc::new(Self {
            choice,
            is_required,
            opened: OnceLock::new(),
            max_unknowns: Mutex::default(),
            factorisations: 0.into(),
            solves: 0.into(),
            cycles: 0.into(),
            fallbacks: Default::default(),
            recorded_fallbacks: 0.into(),
            consecutive_failures: 0.into(),
        })
    }

    fn open(&self) -> &Result<OpenDevice, OpenError> {
        self.opened.get_or_init(|| match &self.choice {
            BackendChoice::Core(options) => open_shared(options),
            &BackendChoice::Model(capacity) => Ok(OpenDevice {
                shared: None,
                capacity,
                name: "model".to_owned(),
                description: format!("the core's model in software, up to {capacity} unknowns"),
                is_simulated: true,
            }),
            BackendChoice::Absent => Err(OpenError::Absent),
        })
    }

    #[inline]
    fn opened(&self) -> Option<&OpenDevice> {
        self.opened.get()?.as_ref().ok()
    }

    /// Whether there is no core at all, not even one that is unusable.
    pub fn is_absent(&self) -> bool {
        matches!(self.open(), Err(OpenError::Absent))
    }

    /// Keeps a change of parameters from opening a core, which the recording would not know of.
    pub fn forbid_opening(&self) {
        let refusal = "the rig was started without the core".to_owned();
        _ = self.opened.set(Err(OpenError::Unusable(refusal)));
    }

    /// The most unknowns of the core that is in use, which is all that a replay must know of it.
    pub fn capacity(&self) -> Option<usize> {
        self.opened().map(|opened| opened.capacity)
    }

    /// One line on why a mechanism was given to software, if any was.
    pub fn notice(&self) -> Option<String> {
        let max_unknowns = (*lock(&self.max_unknowns))?;
        let unusable_reason = self.unusable_reason(max_unknowns)?;
        Some(format!(
            "the solver `fpga` falls back to software: {unusable_reason}"
        ))
    }

    /// What `check` prints.
    pub fn describe(&self) -> Option<String> {
        let opened = self.opened()?;
        let exception = match opened.shared {
            Some(_) => "; a step waits for it, and falls back to software",
            None => "",
        };
        Some(format!("fpga: {}{exception}", opened.description))
    }

    /// `None` if no mechanism asked for the core.
    pub fn report(&self) -> Option<FpgaReport> {
        let counts = self.counts();
        let is_requested = lock(&self.max_unknowns).is_some();
        is_requested.then(|| FpgaReport {
            notice: self.notice(),
            device: self.opened().map(|opened| opened.name.clone()),
            simulated: self.opened().is_some_and(|opened| opened.is_simulated),
            factorisations: self.factorisations.load(Relaxed),
            solves: self.solves.load(Relaxed),
            cycles: self.cycles.load(Relaxed),
            fallbacks: counts.iter().sum(),
            fallback_causes: Fallbacks::new(counts),
            given_up: self.is_disabled(),
        })
    }

    /// A warning for the first fallback, and one for disabling the core. `warnings_given` records
    /// which have been given, so that each comes once.
    pub fn next_warning(&self, warnings_given: &mut u8) -> Option<String> {
        let counts = self.counts();
        let (stage, message) = match (self.is_disabled(), counts.iter().any(|&count| count > 0)) {
            (true, _) => (2, "the fpga keeps failing, so software solves from now on"),
            (_, true) => (1, "software has solved in place of the fpga"),
            _ => return None,
        };
        (std::mem::replace(warnings_given, stage) < stage)
            .then(|| format!("{message} ({})", Fallbacks::new(counts)))
    }

    fn counts(&self) -> [u64; FALLBACK_CAUSES] {
        self.fallbacks.each_ref().map(|count| count.load(Relaxed))
    }

    /// In a replay, the number of fallbacks in the recorded run.
    pub fn recorded_fallbacks(&self) -> u64 {
        self.recorded_fallbacks.load(Relaxed)
    }

    /// Records the number of fallbacks in the journal. No result depends on it.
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
            Some(OpenDevice { shared: None, .. }) => "model",
            Some(opened) if opened.is_simulated => "simulated",
            _ => "fabric",
        }
    }

    fn is_disabled(&self) -> bool {
        self.consecutive_failures.load(Relaxed) >= MAX_CONSECUTIVE_FAILURES
    }

    /// Runs `work` on the core if it is free, without blocking. `None` means that there is only the
    /// software model.
    pub(super) fn with_core(
        &self,
        work: impl FnOnce(&mut SharedCore) -> Result<(), RequestError>,
    ) -> Option<Result<(), FallbackCause>> {
        let shared = self.opened()?.shared.as_ref()?;
        if self.is_disabled() {
            return Some(Err(FallbackCause::OutOfService));
        }
        let Ok(mut shared) = shared.try_lock() else {
            return Some(Err(FallbackCause::Busy));
        };
        let outcome = shared.core.check_idle().and_then(|()| work(&mut shared));
        Some(outcome.map_err(|failure| {
            (shared.pattern_owner, shared.factors_owner) = (0, 0);
            match failure {
                RequestError::Timeout | RequestError::NoInterrupt => FallbackCause::Timeout,
                RequestError::Stale | RequestError::NotFactored | RequestError::BadRequest => {
                    FallbackCause::Stale
                }
                RequestError::Unfinished => FallbackCause::OutOfService,
                RequestError::Singular(_)
                | RequestError::Indefinite(_)
                | RequestError::NotFinite => FallbackCause::Refused,
            }
        }))
    }

    pub(super) fn count_cycles(&self, core: &Core) {
        self.cycles.fetch_add(core.cycles().into(), Relaxed);
    }

    pub(super) fn count_solve(&self) {
        self.solves.fetch_add(1, Relaxed);
        self.consecutive_failures.store(0, Relaxed);
    }

    /// `model_succeeded` distinguishes a faulty core from a system that its method cannot solve.
    pub(super) fn count_fallback(&self, cause: FallbackCause, model_succeeded: bool) {
        self.fallbacks[cause as usize].fetch_add(1, Relaxed);
        let is_core_fault = match cause {
            FallbackCause::Timeout | FallbackCause::Stale => true,
            FallbackCause::Residual | FallbackCause::Refused => model_succeeded,
            FallbackCause::Busy | FallbackCause::OutOfService => false,
        };
        self.consecutive_failures
            .fetch_add(is_core_fault.into(), Relaxed);
    }

    /// Notes that a mechanism wants the core for this many unknowns, and says whether it gets it.
    pub(super) fn register(&self, unknowns: usize) -> Result<bool, AnalyseError> {
        let unusable_reason = self.unusable_reason(unknowns);
        if let (Some(unusable_reason), true) = (&unusable_reason, self.is_required) {
            let cause = format!("`fpga.required` is set, and {unusable_reason}");
            return Err(AnalyseError(cause));
        }
        let max_unknowns = &mut *lock(&self.max_unknowns);
        *max_unknowns = Some(unknowns).max(*max_unknowns);
        Ok(unusable_reason.is_none() && unknowns > 0)
    }

    /// Why the core cannot take a system of this size.
    fn unusable_reason(&self, unknowns: usize) -> Option<String> {
        match self.open() {
            Err(error) => Some(error.to_string()),
            Ok(OpenDevice { capacity, .. }) => (unknowns > *capacity)
                .then(|| format!("a model has {unknowns} unknowns, and the core takes {capacity}")),
        }
    }
}

/// Opens a core, unless another rig of this process has it open in the same way.
fn open_shared(options: &Options) -> Result<OpenDevice, OpenError> {
    static OPEN: Mutex<Vec<(Options, Weak<Mutex<SharedCore>>)>> = Mutex::new(Vec::new());
    let mut open = lock(&OPEN);
    open.retain(|(_, shared)| shared.strong_count() > 0);
    let known = open.iter().find(|(known, _)| known == options);
    let shared = match known.and_then(|(_, shared)| shared.upgrade()) {
        Some(shared) => shared,
        None => {
            let shared = Arc::new(Mutex::new(SharedCore {
                core: Core::open(options)?,
                pattern_owner: 0,
                factors_owner: 0,
            }));
            open.push((options.clone(), Arc::downgrade(&shared)));
            shared
        }
    };
    let core = &lock(&shared).core;
    Ok(OpenDevice {
        shared: Some(Arc::clone(&shared)),
        capacity: core.capacity(),
        name: core.path().display().to_string(),
        description: core.to_string(),
        is_simulated: core.is_simulated(),
    })
}

impl fmt::Debug for FpgaBackend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.choice.fmt(f)
    }
}
