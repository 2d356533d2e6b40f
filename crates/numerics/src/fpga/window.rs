//! Device memory, reached only by aligned, volatile, 32-bit accesses.
//!
//! A slice of it is never made: `memcpy` may use wide, unaligned or repeated stores, which fault
//! on a bus or act twice.
#![allow(unsafe_code)]

use std::{fs::File, io};

use memmap2::{MmapOptions, MmapRaw};

use super::registers::WINDOW_BYTES;

const WORDS: usize = WINDOW_BYTES / 4;

pub(super) struct Window {
    mapping: MmapRaw,
    /// Where the window begins in the mapping, in bytes.
    offset: usize,
}

impl Window {
    /// Maps `file` from `position`. The window begins `offset` bytes into that mapping.
    pub fn map(file: &File, position: usize, offset: usize) -> io::Result<Self> {
        let invalid = || io::Error::other(format!("its offset, {offset:#x}, is no word's"));
        let length = (offset.checked_add(WINDOW_BYTES))
            .filter(|_| offset.is_multiple_of(4))
            .ok_or_else(invalid)?;
        // To UIO `position` is the number of a map, so `offset` cannot be added to it.
        let mapping = MmapOptions::new()
            .offset(position as u64)
            .len(length)
            .map_raw(file)?;
        Ok(Self { mapping, offset })
    }

    /// Wrapping keeps any offset aligned and inside, with no branch and no panic.
    #[inline]
    fn word(&self, offset: usize) -> *mut u32 {
        let words = self
            .mapping
            .as_mut_ptr()
            .wrapping_add(self.offset)
            .cast::<u32>();
        words.wrapping_add(offset / 4 % WORDS)
    }

    #[inline]
    pub fn read(&self, offset: usize) -> u32 {
        // SAFETY: the word is mapped and aligned, and Rust holds no reference to it.
        unsafe { self.word(offset).read_volatile() }
    }

    #[inline]
    pub fn write(&mut self, offset: usize, value: u32) {
        // SAFETY: as for `read`.
        unsafe { self.word(offset).write_volatile(value) }
    }

    #[inline]
    pub fn read_number(&self, offset: usize) -> f64 {
        f64::from_bits(u64::from(self.read(offset)) | u64::from(self.read(offset + 4)) << 32)
    }

    #[inline]
    pub fn write_number(&mut self, offset: usize, value: f64) {
        self.write(offset, value.to_bits() as u32);
        self.write(offset + 4, (value.to_bits() >> 32) as u32);
    }

    /// Orders all earlier accesses before all later ones, as the device sees them.
    #[inline]
    pub fn barrier(&self) {
        // Rust's fence is `dmb ish`, which orders only among the processors.
        #[cfg(any(target_arch = "arm", target_arch = "aarch64"))]
        // SAFETY: a barrier changes no memory, register or flag.
        unsafe {
            std::arch::asm!("dmb sy", options(nostack, preserves_flags));
        }
        #[cfg(not(any(target_arch = "arm", target_arch = "aarch64")))]
        std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    }
}
