//! Keeping page faults away from the loop.
#![allow(unsafe_code)]

use std::{fs, io};

use nix::sys::{
    mman::{MlockAllFlags, mlockall},
    resource::{Resource, getrlimit},
};

/// Makes the allocator use one arena and never trim it. Trimming interrupts every
/// core, and an arena per thread would count 64 MiB each against the locked-memory limit.
///
/// Call it before starting any thread.
pub fn use_single_arena() {
    #[cfg(target_env = "gnu")]
    for (option, value) in [(libc::M_TRIM_THRESHOLD, -1), (libc::M_ARENA_MAX, 1)] {
        // SAFETY: `mallopt` takes two integers and changes only the allocator's settings.
        unsafe { libc::mallopt(option, value) };
    }
}

/// Faults in and locks all that is mapped now. Later mappings stay unlocked: the loop makes
/// none, and other threads must not fail to allocate because of a limit.
///
/// Where locking is refused, the pages are still faulted in.
pub fn lock() -> io::Result<()> {
    mlockall(MlockAllFlags::MCL_CURRENT).map_err(|cause| {
        prefault();
        cause.into()
    })
}

/// The most bytes that this process may lock.
pub fn lock_limit() -> u64 {
    // The limit's type is narrower on 32-bit systems.
    #[allow(clippy::useless_conversion)]
    getrlimit(Resource::RLIMIT_MEMLOCK).map_or(0, |(soft, _)| soft.into())
}

fn prefault() {
    let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
    for (start, end, permissions) in maps.lines().filter_map(parse_mapping) {
        let advice = match permissions.as_bytes() {
            [b'r', b'w', _, b'p'] => libc::MADV_POPULATE_WRITE,
            [b'r', _, _, b'p'] => libc::MADV_POPULATE_READ,
            _ => continue,
        };
        // SAFETY: populating changes no byte of memory, and a range that has gone is an error
        // that does no harm.
        unsafe { libc::madvise(start as *mut libc::c_void, end - start, advice) };
    }
}

fn parse_mapping(line: &str) -> Option<(usize, usize, &str)> {
    let mut columns = line.split(' ');
    let (start, end) = columns.next()?.split_once('-')?;
    let address = |text| usize::from_str_radix(text, 16).ok();
    Some((address(start)?, address(end)?, columns.next()?))
}
