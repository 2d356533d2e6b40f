//! Fatal errors: a crash, a call of `exit` by foreign code, and a failed allocation. Each delays
//! the end of the process until the other threads have sent the safe values.
//!
//! All that runs then is async-signal-safe: it allocates nothing and takes no lock.
#![allow(unsafe_code)] // Signal handlers, and an allocator.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    io::{Cursor, Write},
    sync::{
        Once, OnceLock,
        atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, raise, sigaction};

/// The synchronous signals, which are delivered to the thread that caused them.
const CRASH_SIGNALS: [Signal; 7] = [
    Signal::SIGSEGV,
    Signal::SIGBUS,
    Signal::SIGILL,
    Signal::SIGFPE,
    Signal::SIGABRT,
    Signal::SIGTRAP,
    Signal::SIGSYS,
];
/// The delay is bounded, since the thread that crashed may be one that sends safe values.
const MAX_DELAY_MS: u32 = 1000;
const EXIT_BAD_INPUT: libc::c_int = 2;
const EXIT_FAULT: libc::c_int = 3;

static IS_TERMINATING: AtomicBool = AtomicBool::new(false);
static HAS_RUN_STARTED: AtomicBool = AtomicBool::new(false);
static EXIT_DELAYS: AtomicUsize = AtomicUsize::new(0);
/// The process in which only foreign code would call `exit`, or 0.
static GUARDED_PID: AtomicU32 = AtomicU32::new(0);
static PREVIOUS_ACTIONS: [OnceLock<SigAction>; CRASH_SIGNALS.len()] =
    [const { OnceLock::new() }; _];

/// Whether the process is about to end, and waits only for each [`ExitDelay`].
pub fn is_terminating() -> bool {
    IS_TERMINATING.load(SeqCst)
}

/// After this, a lack of memory is a fault at run time, and not bad input.
pub fn mark_run_started() {
    HAS_RUN_STARTED.store(true, SeqCst);
}

/// Blocks, in the calling thread, crash signals from other processes. A thread that sends the
/// safe values would otherwise wait for itself in the handler.
pub fn block_crash_signals() {
    _ = SigSet::from_iter(CRASH_SIGNALS).thread_block();
}

/// Delays the end of a terminating process until it is dropped.
#[derive(Debug)]
pub struct ExitDelay(());

impl ExitDelay {
    /// Starts a delay.
    #[expect(clippy::new_without_default, reason = "it has a global effect")]
    pub fn new() -> Self {
        EXIT_DELAYS.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for ExitDelay {
    fn drop(&mut self) {
        EXIT_DELAYS.fetch_sub(1, SeqCst);
    }
}

fn wait_for_exit_delays() {
    IS_TERMINATING.store(true, SeqCst);
    for _ in (0..MAX_DELAY_MS).take_while(|_| EXIT_DELAYS.load(SeqCst) > 0) {
        thread::sleep(Duration::from_millis(1));
    }
}

fn exit_with(message: &[u8], status: libc::c_int) -> ! {
    wait_for_exit_delays();
    // SAFETY: `message` is good for its length, and `_exit` takes an integer.
    unsafe {
        libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        libc::_exit(status)
    }
}

/// Handles crashes. While it lives, a call of `exit` is a fault too.
pub struct CrashHandler(());

impl CrashHandler {
    /// Installs the handlers. Call it before loading foreign code, whose own handlers, such as
    /// a JVM's, must come first.
    #[expect(clippy::new_without_default, reason = "it has a global effect")]
    pub fn new() -> Self {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| {
            // A thread whose stack has overflowed can run a handler only on its alternate stack.
            let handler = SigHandler::SigAction(on_crash);
            let action = SigAction::new(handler, SaFlags::SA_ONSTACK, SigSet::empty());
            for (signal, previous) in CRASH_SIGNALS.into_iter().zip(&PREVIOUS_ACTIONS) {
                // SAFETY: the handler makes only calls that are safe in one.
                if let Ok(replaced) = unsafe { sigaction(signal, &action) } {
                    _ = previous.set(replaced);
                }
            }
            // SAFETY: the function is part of this executable.
            unsafe { libc::atexit(on_exit) };
        });
        GUARDED_PID.store(std::process::id(), SeqCst);
        Self(())
    }
}

impl Drop for CrashHandler {
    fn drop(&mut self) {
        GUARDED_PID.store(0, SeqCst);
    }
}

extern "C" fn on_exit() {
    if GUARDED_PID.load(SeqCst) == std::process::id() {
        let message = b"error: foreign code, such as an FMU, has ended the process\n";
        exit_with(message, EXIT_FAULT);
    }
}

extern "C" fn on_crash(number: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    wait_for_exit_delays();
    let Some(index) = CRASH_SIGNALS
        .iter()
        .position(|&it| it as libc::c_int == number)
    else {
        return;
    };
    let signal = CRASH_SIGNALS[index];
    // SAFETY: the kernel passes a valid `siginfo_t`.
    let is_from_kernel = unsafe { (*info).si_code } > 0;
    // A bad access happens again on return. Rust's own handler then names a stack overflow.
    let previous = PREVIOUS_ACTIONS[index].get();
    let previous = previous.filter(|_| is_from_kernel && signal == Signal::SIGSEGV);
    let default = SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty());
    // SAFETY: it is the default action, or one that was in force before.
    _ = unsafe { sigaction(signal, previous.unwrap_or(&default)) };
    if previous.is_none() {
        _ = raise(signal);
    }
}

/// The system's allocator, but a lack of memory is an error with an exit status, and no abort.
///
/// A program that calls `hardloop::cli::main_with` can name it as its
/// `#[global_allocator]`.
#[derive(Debug)]
pub struct Allocator;

#[inline]
fn or_exit(block: *mut u8, bytes: usize) -> *mut u8 {
    if block.is_null() {
        out_of_memory(bytes);
    }
    block
}

#[cold]
fn out_of_memory(bytes: usize) -> ! {
    let mut text = Cursor::new([0; 256]);
    _ = writeln!(
        text,
        "error: this needs more memory than the process can get: {bytes} bytes more were refused\n  \
         help: make the rig or its files smaller, or raise the limit (`ulimit -v`, `ulimit -d`)"
    );
    let status = if HAS_RUN_STARTED.load(SeqCst) {
        EXIT_FAULT
    } else {
        EXIT_BAD_INPUT
    };
    exit_with(&text.get_ref()[..text.position() as usize], status)
}

// SAFETY: the system's allocator does all the work, under the conditions that our callers meet.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { System.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { System.realloc(block, layout, size) }, size)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}
