//! Traversal of a factor panel by panel, for the factorisation and the substitutions.

// Bounds checks double the time of the passes. Every index comes from the symbolic factor, which
// was made for the storage and never changes, and `Checked` lets in only values and vectors of the
// analysed shape.
#![allow(unsafe_code)]

use super::symbolic::{MAX_SHORT_COLUMN_TILES, PanelRun};

/// The item that lies `offset` `f64`s after `base`.
///
/// # Safety
/// The offset must be within the allocation of `base`.
#[inline(always)]
pub(super) unsafe fn at<T>(base: *mut T, offset: u32) -> *mut T {
    // SAFETY: the caller's promise.
    unsafe { base.cast::<f64>().add(offset as usize).cast() }
}

/// A pass over the panels of a factor, which tracks its own position.
pub(super) trait Pass: Sized {
    /// The widest panel that it can meet.
    const PANEL_WIDTH: usize;

    /// Handles the next panel, and tells whether to go on.
    ///
    /// # Safety
    /// That panel must have `W` columns, and `shared` rows below them.
    unsafe fn panel<const W: usize>(&mut self, shared: usize) -> bool;

    /// The same for a single column with `N` rows below it, whose loops unroll.
    ///
    /// # Safety
    /// As for [`Self::panel`].
    #[inline(always)]
    unsafe fn short_column<const N: usize>(&mut self) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.panel::<1>(N) }
    }

    /// Handles every panel, and tells whether it came to the end.
    ///
    /// # Safety
    /// `runs` must be those of the symbolic factor that the pass follows, in the pass's direction.
    #[inline(always)]
    unsafe fn traverse<'a>(&mut self, runs: impl Iterator<Item = &'a PanelRun>) -> bool {
        for run in runs {
            macro_rules! repeat {
                ($panel:expr) => {{
                    let mut left = run.count.get();
                    while left > 0 {
                        // SAFETY: the pass stands at a panel of the run's shape.
                        if !unsafe { $panel } {
                            return false;
                        }
                        left -= 1;
                    }
                }};
            }
            let shared = run.shared as usize;
            match run.width {
                2 if Self::PANEL_WIDTH >= 2 => repeat!(self.panel::<2>(shared)),
                3 if Self::PANEL_WIDTH >= 3 => repeat!(self.panel::<3>(shared)),
                4 if Self::PANEL_WIDTH >= 4 => repeat!(self.panel::<4>(shared)),
                _ => match shared {
                    0 => repeat!(self.short_column::<0>()),
                    1 => repeat!(self.short_column::<1>()),
                    2 => repeat!(self.short_column::<2>()),
                    3 => repeat!(self.short_column::<3>()),
                    4 => repeat!(self.short_column::<4>()),
                    5 => repeat!(self.short_column::<5>()),
                    MAX_SHORT_COLUMN_TILES => {
                        repeat!(self.short_column::<MAX_SHORT_COLUMN_TILES>())
                    }
                    _ => repeat!(self.panel::<1>(shared)),
                },
            }
        }
        true
    }
}
