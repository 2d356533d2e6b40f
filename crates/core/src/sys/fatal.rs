//! Ends of the process that no thread can decline: a crash, a call of `exit` by foreign code, and
//! a failed allocation. Each is held up until the other threads have sent the safe values.
//!
//! All that runs then is safe in a signal handler: it allocates nothing and takes no lock.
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

/// The signals that a thread gets for its own fault, and so cannot leave to another.
const CRASHES: [Signal; 7] = [
    Signal::SIGSEGV,
    Signal::SIGBUS,
    Signal::SIGILL,
    Signal::SIGFPE,
    Signal::SIGABRT,
    Signal::SIGTRAP,
    Signal::SIGSYS,
];
/// The end is held up for this many milliseconds at most, since the crash may be a sender's.
const MAX_DELAY_MS: u32 = 1000;
const BAD_INPUT: libc::c_int = 2;
const FAULT: libc::c_int = 3;

static IS_DYING: AtomicBool = AtomicBool::new(false);
static HAS_RUN: AtomicBool = AtomicBool::new(false);
static HOLDS: AtomicUsize = AtomicUsize::new(0);
/// The process in which `exit` is foreign code's doing, or 0.
static GUARDED: AtomicU32 = AtomicU32::new(0);
static EARLIER_ACTIONS: [OnceLock<SigAction>; CRASHES.len()] = [const { OnceLock::new() }; _];

/// Whether the process is about to end, and waits only for each [`Hold`].
pub fn is_dying() -> bool {
    IS_DYING.load(SeqCst)
}

/// After this, a lack of memory is a fault at run time, and not bad input.
pub fn note_run() {
    HAS_RUN.store(true, SeqCst);
}

/// Keeps a crash signal that another process sends off the calling thread. A thread that sends the
/// safe values would otherwise wait for itself in the handler.
pub fn spare_this_thread() {
    _ = SigSet::from_iter(CRASHES).thread_block();
}

/// Delays the end of a dying process until it is dropped.
#[derive(Debug)]
pub struct Hold(());

impl Hold {
    pub fn new() -> Self {
        HOLDS.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        HOLDS.fetch_sub(1, SeqCst);
    }
}

fn wait_for_holds() {
    IS_DYING.store(true, SeqCst);
    for _ in (0..MAX_DELAY_MS).take_while(|_| HOLDS.load(SeqCst) > 0) {
        thread::sleep(Duration::from_millis(1));
    }
}

fn exit_with(message: &[u8], status: libc::c_int) -> ! {
    wait_for_holds();
    // SAFETY: `message` is good for its length, and `_exit` takes an integer.
    unsafe {
        libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        libc::_exit(status)
    }
}

/// While this lives, a call of `exit` is a fault.
pub struct Guard(());

impl Guard {
    /// Also catches the crashes. Call it before loading foreign code, whose own handlers, such as
    /// a Java machine's, must come first.
    pub fn new() -> Self {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| {
            // A thread whose stack has overflowed can run a handler only on its spare stack.
            let handler = SigHandler::SigAction(on_crash);
            let action = SigAction::new(handler, SaFlags::SA_ONSTACK, SigSet::empty());
            for (signal, earlier) in CRASHES.into_iter().zip(&EARLIER_ACTIONS) {
                // SAFETY: the handler makes only calls that are safe in one.
                if let Ok(replaced) = unsafe { sigaction(signal, &action) } {
                    _ = earlier.set(replaced);
                }
            }
            // SAFETY: the function is part of this executable.
            unsafe { libc::atexit(on_exit) };
        });
        GUARDED.store(std::process::id(), SeqCst);
        Self(())
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        GUARDED.store(0, SeqCst);
    }
}

extern "C" fn on_exit() {
    if GUARDED.load(SeqCst) == std::process::id() {
        let message = b"error: foreign code, such as an FMU, has ended the process\n";
        exit_with(message, FAULT);
    }
}

extern "C" fn on_crash(number: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    wait_for_holds();
    let Some(index) = CRASHES.iter().position(|&it| it as libc::c_int == number) else {
        return;
    };
    let signal = CRASHES[index];
    // SAFETY: the kernel passes a valid `siginfo_t`.
    let is_from_kernel = unsafe { (*info).si_code } > 0;
    // A bad access happens again on return. Rust's own handler then names a stack overflow.
    let earlier = EARLIER_ACTIONS[index].get();
    let earlier = earlier.filter(|_| is_from_kernel && signal == Signal::SIGSEGV);
    let default = SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty());
    // SAFETY: it is the default action, or one that was in force before.
    _ = unsafe { sigaction(signal, earlier.unwrap_or(&default)) };
    if earlier.is_none() {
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
    let status = if HAS_RUN.load(SeqCst) {
        FAULT
    } else {
        BAD_INPUT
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
