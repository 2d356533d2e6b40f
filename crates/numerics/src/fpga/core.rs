//! An open core, and the exchange of one request for its answer.

use std::{
    fmt,
    fs::{File, TryLockError},
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use super::{
    OpenError, Options, RequestError, Wait,
    registers::*,
    uio::{self, Interrupt, Location},
    window::Window,
};
use hardloop_core::sys::clock;

const TIMEOUT: Duration = Duration::from_millis(1);
const SIMULATED_TIMEOUT: Duration = Duration::from_secs(2);
/// Longer than any factorisation takes in the FPGA. After that, polling sleeps between reads.
const SPIN_NS: u64 = 300_000;
const POLL_INTERVAL: Duration = Duration::from_micros(20);
/// How long to wait for the core's previous user to release its lock.
const LOCK_TIMEOUT_NS: u64 = 100_000_000;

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
    has_pending_request: bool,
    cycles: u32,
}

impl Core {
    /// Maps and locks the core at `location`, and checks its identity.
    pub(super) fn open_at(location: Location, options: &Options) -> Result<Self, OpenError> {
        let path = &location.path;
        let unusable = |cause: String| OpenError::Unusable(format!("`{}` {cause}", path.display()));
        let file = File::options().read(true).write(true).open(path);
        let file = file.map_err(|cause| uio::open_error(path, &cause))?;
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
            has_pending_request: true,
            cycles: 0,
        };
        // A process that was killed can have left a request running. `check_idle` judges the outcome.
        _ = core.poll(|window| window.read(DONE) == window.read(REQUEST));
        core.window.write(IRQ_ENABLE, 0);
        if options.wait == Wait::Interrupt {
            if core.is_simulated {
                return Err(unusable("is simulated, and has no interrupt".to_owned()));
            }
            let line = core
                .file
                .try_clone()
                .map_err(|cause| uio::open_error(path, &cause))?;
            (core.use_interrupt(line.into()))
                .map_err(|cause| unusable(format!("has no interrupt: {cause}")))?;
        }

        Ok(core)
    }

    /// Waits from now on for the interrupt of `line`, which must behave as a UIO device does.
    pub fn use_interrupt(&mut self, line: OwnedFd) -> std::io::Result<()> {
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
    pub(super) fn check_idle(&mut self) -> Result<(), RequestError> {
        if self.has_pending_request && self.window.read(DONE) != self.window.read(REQUEST) {
            return Err(RequestError::Unfinished);
        }
        self.has_pending_request = false;
        Ok(())
    }

    /// Runs a request on the inputs in the window, and calls `read` to fetch the result.
    pub(super) fn run(
        &mut self,
        request: Request,
        read: impl FnOnce(&Window),
    ) -> Result<(), RequestError> {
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
        (self.request, self.has_pending_request) = (number, true);

        let is_answered = |window: &Window| window.read(DONE) != before;
        match self.interrupt {
            Some(_) => self.wait_for_interrupt(is_answered)?,
            None => self.poll(is_answered)?,
        }
        self.window.barrier();
        let (done, status) = (self.window.read(DONE), self.window.read(STATUS));
        if self.interrupt.is_some() {
            self.window.write(IRQ_ACK, done);
        }
        if done != number {
            return Err(RequestError::Stale);
        }
        self.cycles = self.window.read(CYCLES);
        let outcome = outcome(status).map(|()| read(&self.window));
        self.window.barrier();
        if self.window.read(DONE) != number {
            return Err(RequestError::Stale);
        }
        self.has_pending_request = false;
        outcome
    }

    fn deadline(&self, now: u64) -> u64 {
        now.saturating_add(self.timeout.as_nanos().try_into().unwrap_or(u64::MAX))
    }

    fn poll(&self, is_done: impl Fn(&Window) -> bool) -> Result<(), RequestError> {
        let began = clock::now();
        let (deadline, mut now) = (self.deadline(began), began);
        // The last read comes after the deadline, so preemption is never taken for a time-out.
        while !is_done(&self.window) {
            if now >= deadline {
                return Err(RequestError::Timeout);
            }
            if self.is_simulated || now - began > SPIN_NS {
                thread::sleep(POLL_INTERVAL);
            }
            now = clock::now();
        }
        Ok(())
    }

    fn wait_for_interrupt(
        &mut self,
        is_done: impl Fn(&Window) -> bool,
    ) -> Result<(), RequestError> {
        let deadline = self.deadline(clock::now());
        while let Some(interrupt) = &mut self.interrupt {
            let left = Duration::from_nanos(deadline.saturating_sub(clock::now()));
            let woke = interrupt.arm().and_then(|()| interrupt.wait(left));
            // If the time had run out before the wait, a missing interrupt proves nothing.
            match (woke.unwrap_or(false), is_done(&self.window), left.is_zero()) {
                (true, true, _) | (false, true, true) => return Ok(()),
                (false, true, false) => return Err(RequestError::NoInterrupt),
                (true, false, false) => {}
                (_, false, _) => break,
            }
        }
        Err(RequestError::Timeout)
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
    let deadline = clock::now() + LOCK_TIMEOUT_NS;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::WouldBlock) if clock::now() < deadline => {
                thread::sleep(POLL_INTERVAL * 100)
            }
            Err(TryLockError::WouldBlock) => return Err("is in use by another rig".to_owned()),
            Err(TryLockError::Error(cause)) => return Err(format!("cannot be locked: {cause}")),
        }
    }
}

/// The version and the capacity. Nothing is written to a window that fails this.
fn identify(window: &Window, is_simulated: bool) -> Result<(u32, usize), String> {
    match window.read(IDENTITY) {
        CORE_IDENTITY => {}
        0 if is_simulated => return Err("is not being served by `rtl/simulate`".to_owned()),
        other => return Err(format!("is another core: its identity is {other:#010x}")),
    }
    let version = window.read(VERSION);
    if version >> 16 != SUPPORTED_MAJOR_VERSION {
        return Err(format!(
            "is version {} of the core, and this driver needs version {SUPPORTED_MAJOR_VERSION}",
            version >> 16
        ));
    }
    match window.read(CAPACITY) as usize {
        capacity @ 1..=MAX_UNKNOWNS => Ok((version, capacity)),
        other => Err(format!("claims to take {other} unknowns")),
    }
}

fn outcome(status: u32) -> Result<(), RequestError> {
    let [code, pivot, ..] = status.to_le_bytes();
    match code {
        0 => Ok(()),
        1 => Err(RequestError::Singular(pivot)),
        2 => Err(RequestError::Indefinite(pivot)),
        3 => Err(RequestError::NotFinite),
        5 => Err(RequestError::NotFactored),
        _ => Err(RequestError::BadRequest),
    }
}

impl Request {
    pub(super) fn of(command: u32, size: usize) -> Self {
        Self {
            command,
            size,
            ..Self::default()
        }
    }
}
