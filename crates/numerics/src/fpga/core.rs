//! Opening a core, and the exchange of one request for its answer.

use std::{
    fmt,
    fs::{File, TryLockError},
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use super::{
    OpenError, Options, Wait,
    registers::*,
    self_test,
    uio::{self, Interrupt, Location},
    window::Window,
};
use hardloop_core::sys::clock;

const TIMEOUT: Duration = Duration::from_millis(1);
const SIMULATED_TIMEOUT: Duration = Duration::from_secs(2);
/// Longer than any factorisation takes in the fabric. Polling naps after that.
const SPIN_NS: u64 = 300_000;
const NAP: Duration = Duration::from_micros(20);
/// How long a core's last user gets to let go of it.
const HAND_OVER_NS: u64 = 100_000_000;

/// Why a request has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// No answer came in time.
    Timeout,
    /// The answer is there, but its interrupt did not come in time.
    NoInterrupt,
    /// The answer is to another request, or the core was reset.
    Stale,
    /// The core has still not answered a request that timed out.
    Unfinished,
    /// This pivot vanished.
    Singular(u8),
    /// This pivot had the wrong sign.
    Indefinite(u8),
    /// The work met an infinity or a NaN.
    NotFinite,
    /// The core holds no factors of this size.
    NotFactored,
    /// The sizes do not suit each other, or the core.
    BadRequest,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Timeout => f.write_str("no answer came in time"),
            Self::NoInterrupt => f.write_str("the answer came without its interrupt"),
            Self::Stale => f.write_str("the answer was to another request"),
            Self::Unfinished => f.write_str("an earlier request is still unanswered"),
            Self::Singular(pivot) => write!(f, "pivot {pivot} vanished"),
            Self::Indefinite(pivot) => write!(f, "pivot {pivot} had the wrong sign"),
            Self::NotFinite => f.write_str("a value was not finite"),
            Self::NotFactored => f.write_str("the core holds no factors of this size"),
            Self::BadRequest => f.write_str("the sizes do not suit the core"),
        }
    }
}

impl std::error::Error for Failure {}

/// The registers that say what to do.
#[derive(Clone, Copy, Default)]
pub(super) struct Request {
    pub command: u32,
    pub size: usize,
    pub multipliers: usize,
    pub rows: usize,
}

/// An open core, which no other process can use meanwhile.
///
/// Its operations allocate nothing, and wait no longer than the time-out.
pub struct Core {
    pub(super) window: Window,
    /// Holds the lock.
    file: File,
    interrupt: Option<Interrupt>,
    path: PathBuf,
    is_simulated: bool,
    version: u32,
    capacity: usize,
    timeout: Duration,
    /// The number of the last request.
    request: u32,
    /// Whether the last request went unanswered, so that the core may still be working on it.
    is_behind: bool,
    cycles: u32,
}

impl Core {
    /// Finds and maps a core, checks its identity, and tries it on a small system.
    pub fn open(options: &Options) -> Result<Self, OpenError> {
        let mut first = None;
        for location in uio::locate(options)? {
            match Self::open_at(location, options) {
                Ok(core) => return Ok(core),
                Err(error) => _ = first.get_or_insert(error),
            }
        }
        Err(first.unwrap_or(OpenError::Absent))
    }

    fn open_at(location: Location, options: &Options) -> Result<Self, OpenError> {
        let path = &location.path;
        let unusable = |cause: String| OpenError::Unusable(format!("`{}` {cause}", path.display()));
        let file = File::options().read(true).write(true).open(path);
        let file = file.map_err(|cause| uio::unopened(path, &cause))?;
        lock(&file).map_err(unusable)?;
        // The bitstream's loader takes that lock too, so the state holds from here on.
        if !location.is_simulated {
            uio::check_programmed(&options.root)?;
        }
        let window = Window::map(&file, location.position, location.offset)
            .map_err(|cause| unusable(format!("cannot be mapped: {cause}")))?;
        let (version, capacity) = identify(&window, location.is_simulated).map_err(unusable)?;
        let mut core = Self {
            request: window.read(REQUEST),
            window,
            file,
            interrupt: None,
            path: path.clone(),
            is_simulated: location.is_simulated,
            version,
            capacity,
            timeout: options.timeout.unwrap_or(if location.is_simulated {
                SIMULATED_TIMEOUT
            } else {
                TIMEOUT
            }),
            is_behind: true,
            cycles: 0,
        };
        // A process that was killed can have left a request running. `ready` judges the outcome.
        _ = core.poll(|window| window.read(DONE) == window.read(REQUEST));
        core.window.write(IRQ_ENABLE, 0);
        if options.wait == Wait::Interrupt {
            if core.is_simulated {
                return Err(unusable("is simulated, and has no interrupt".to_owned()));
            }
            let line = core
                .file
                .try_clone()
                .map_err(|cause| uio::unopened(path, &cause))?;
            (core.wait_on(line.into()))
                .map_err(|cause| unusable(format!("has no interrupt: {cause}")))?;
        }
        self_test::try_out(&mut core)
            .map_err(|cause| unusable(format!("failed its first test: {cause}")))?;
        Ok(core)
    }

    /// Waits from now on for the interrupt of `line`, which must behave as a UIO device does.
    pub fn wait_on(&mut self, line: OwnedFd) -> std::io::Result<()> {
        let mut interrupt = Interrupt(line.into());
        interrupt.arm()?;
        self.interrupt = Some(interrupt);
        Ok(())
    }

    /// The device's file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it is the file of a simulated device.
    pub fn is_simulated(&self) -> bool {
        self.is_simulated
    }

    /// The most unknowns that it takes.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// The clock cycles that the last answered request took in the core.
    pub fn cycles(&self) -> u32 {
        self.cycles
    }

    /// Fails while the core may still be reading the inputs of an earlier request.
    #[inline]
    pub(super) fn ready(&mut self) -> Result<(), Failure> {
        if self.is_behind && self.window.read(DONE) != self.window.read(REQUEST) {
            return Err(Failure::Unfinished);
        }
        self.is_behind = false;
        Ok(())
    }

    /// Has the core work on the inputs in its window, and lets `read` take the result.
    pub(super) fn run(
        &mut self,
        request: Request,
        read: impl FnOnce(&Window),
    ) -> Result<(), Failure> {
        let before = self.window.read(DONE);
        let number = [1, 2, 3]
            .map(|ahead| self.request.wrapping_add(ahead))
            .into_iter()
            .find(|&number| number != 0 && number != before)
            .unwrap_or(1);
        // A reset clears the registers, so every request writes all that it depends on.
        self.window.write(COMMAND, request.command);
        self.window.write(SIZE, request.size as u32);
        self.window.write(MULTIPLIERS, request.multipliers as u32);
        self.window.write(ROWS, request.rows as u32);
        if self.interrupt.is_some() {
            self.window.write(IRQ_ACK, before);
            self.window.write(IRQ_ENABLE, 1);
        }
        self.window.barrier();
        self.window.write(REQUEST, number);
        (self.request, self.is_behind) = (number, true);

        let has_moved = |window: &Window| window.read(DONE) != before;
        match self.interrupt {
            Some(_) => self.sleep(has_moved)?,
            None => self.poll(has_moved)?,
        }
        self.window.barrier();
        let (done, status) = (self.window.read(DONE), self.window.read(STATUS));
        if self.interrupt.is_some() {
            self.window.write(IRQ_ACK, done);
        }
        if done != number {
            return Err(Failure::Stale);
        }
        self.cycles = self.window.read(CYCLES);
        let outcome = outcome(status).map(|()| read(&self.window));
        self.window.barrier();
        if self.window.read(DONE) != number {
            return Err(Failure::Stale);
        }
        self.is_behind = false;
        outcome
    }

    fn deadline(&self, now: u64) -> u64 {
        now.saturating_add(self.timeout.as_nanos().try_into().unwrap_or(u64::MAX))
    }

    fn poll(&self, is_over: impl Fn(&Window) -> bool) -> Result<(), Failure> {
        let began = clock::now();
        let (deadline, mut now) = (self.deadline(began), began);
        // The last look comes after the deadline, so being preempted is never the core's fault.
        while !is_over(&self.window) {
            if now >= deadline {
                return Err(Failure::Timeout);
            }
            if self.is_simulated || now - began > SPIN_NS {
                thread::sleep(NAP);
            }
            now = clock::now();
        }
        Ok(())
    }

    fn sleep(&mut self, is_over: impl Fn(&Window) -> bool) -> Result<(), Failure> {
        let deadline = self.deadline(clock::now());
        while let Some(interrupt) = &mut self.interrupt {
            let left = Duration::from_nanos(deadline.saturating_sub(clock::now()));
            let woke = interrupt.arm().and_then(|()| interrupt.wait(left));
            // Out of time before it slept, it cannot tell that the interrupt is at fault.
            match (woke.unwrap_or(false), is_over(&self.window), left.is_zero()) {
                (true, true, _) | (false, true, true) => return Ok(()),
                (false, true, false) => return Err(Failure::NoInterrupt),
                (true, false, false) => {}
                (_, false, _) => break,
            }
        }
        Err(Failure::Timeout)
    }
}

impl fmt::Display for Core {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{}, version {}.{}, up to {} unknowns, {} for at most {:?}",
            self.path.display(),
            if self.is_simulated {
                " (simulated)"
            } else {
                ""
            },
            self.version >> 16,
            self.version & 0xffff,
            self.capacity,
            match self.interrupt {
                Some(_) => "waiting for its interrupt",
                None => "polled",
            },
            self.timeout,
        )
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        if self.interrupt.is_some() {
            self.window.write(IRQ_ENABLE, 0);
        }
    }
}

fn lock(file: &File) -> Result<(), String> {
    let deadline = clock::now() + HAND_OVER_NS;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::WouldBlock) if clock::now() < deadline => thread::sleep(NAP * 100),
            Err(TryLockError::WouldBlock) => return Err("is in use by another rig".to_owned()),
            Err(TryLockError::Error(cause)) => return Err(format!("cannot be locked: {cause}")),
        }
    }
}

/// The version and the capacity. Nothing is written to a window that fails this.
fn identify(window: &Window, is_simulated: bool) -> Result<(u32, usize), String> {
    match window.read(IDENTITY) {
        OUR_IDENTITY => {}
        0 if is_simulated => return Err("is not being served by `rtl/simulate`".to_owned()),
        other => return Err(format!("is another core: its identity is {other:#010x}")),
    }
    let version = window.read(VERSION);
    if version >> 16 != OUR_MAJOR_VERSION {
        return Err(format!(
            "is version {} of the core, and this driver needs version {OUR_MAJOR_VERSION}",
            version >> 16
        ));
    }
    match window.read(CAPACITY) as usize {
        capacity @ 1..=MAX_UNKNOWNS => Ok((version, capacity)),
        other => Err(format!("claims to take {other} unknowns")),
    }
}

fn outcome(status: u32) -> Result<(), Failure> {
    let [code, pivot, ..] = status.to_le_bytes();
    match code {
        0 => Ok(()),
        1 => Err(Failure::Singular(pivot)),
        2 => Err(Failure::Indefinite(pivot)),
        3 => Err(Failure::NotFinite),
        5 => Err(Failure::NotFactored),
        _ => Err(Failure::BadRequest),
    }
}
