//! The numeric factorisation.

#![allow(unsafe_code)] // For the reason given in `pass`.

use super::kernel::Kernel;
use super::pass::{Pass, at};
use super::symbolic::SymbolicFactor;

/// Factors `tiles` in place, or returns the first column with a pivot that is not above its
/// threshold.
///
/// # Safety
/// The slices must have been made for `symbolic`.
#[inline(always)]
pub(super) unsafe fn eliminate<K: Kernel<B>, const B: usize>(
    symbolic: &SymbolicFactor<B>,
    tiles: &mut [K::Tile],
    thresholds: &[[f64; B]],
    undivided: &mut [K::Tile],
) -> Result<(), usize> {
    let tiles = tiles.as_mut_ptr();
    let mut elimination = Elimination::<K, B> {
        tiles,
        undivided: undivided.as_mut_ptr(),
        thresholds: thresholds.as_ptr(),
        target: symbolic.updates.targets.as_ptr(),
        lists: symbolic.updates.lists.as_ptr(),
        diagonal: tiles,
        column: 0,
    };
    // SAFETY: the caller's promise.
    if unsafe { elimination.traverse(symbolic.runs.iter()) } {
        Ok(())
    } else {
        Err(elimination.column)
    }
}

/// A right-looking elimination under way.
struct Elimination<K: Kernel<B>, const B: usize> {
    tiles: *mut K::Tile,
    undivided: *mut K::Tile,
    thresholds: *const [f64; B],
    /// The next of the symbolic factor's targets.
    target: *const u32,
    lists: *const u32,
    /// The next column, and its diagonal tile.
    column: usize,
    diagonal: *mut K::Tile,
}

impl<K: Kernel<B>, const B: usize> Elimination<K, B> {
    /// Factors the next diagonal tile, and moves past its column. Returns the pivot and
    /// the first tile below it.
    ///
    /// # Safety
    /// The next column must have `below` tiles below its diagonal.
    #[inline(always)]
    unsafe fn take_pivot(&mut self, below: usize) -> Option<(K::Pivot, *mut K::Tile)> {
        // SAFETY: the caller's promise.
        unsafe {
            let pivot = K::pivot(&*self.diagonal);
            if !K::exceeds_thresholds(&pivot, &*self.thresholds.add(self.column)) {
                return None;
            }
            *self.diagonal = K::pack(&pivot);
            let first = self.diagonal.add(1);
            self.diagonal = first.add(below);
            self.column += 1;
            Some((pivot, first))
        }
    }

    /// The next column of a panel's targets, from its diagonal tile down.
    ///
    /// # Safety
    /// The symbolic factor must have such a column next, and the result must not be asked for more than it has.
    #[inline(always)]
    unsafe fn take_targets(&mut self) -> impl Fn(usize) -> *mut K::Tile + use<K, B> {
        // SAFETY: the caller's promise.
        unsafe {
            let list = self.lists.add(self.take_target() as usize);
            let base = at(self.tiles, self.take_target());
            move |i| at(base, *list.add(i))
        }
    }

    /// # Safety
    /// The symbolic factor must have a target left.
    #[inline(always)]
    unsafe fn take_target(&mut self) -> u32 {
        // SAFETY: the caller's promise.
        unsafe {
            self.target = self.target.add(1);
            *self.target.sub(1)
        }
    }
}

impl<K: Kernel<B>, const B: usize> Pass for Elimination<K, B> {
    const PANEL_WIDTH: usize = K::PANEL_WIDTH;

    /// Eliminates one column in registers.
    #[inline(always)]
    unsafe fn short_column<const N: usize>(&mut self) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            let Some((pivot, first)) = self.take_pivot(N) else {
                return false;
            };
            let undivided = *first.cast::<[K::Tile; N]>();
            let mut divided = undivided;
            for (i, tile) in divided.iter_mut().enumerate() {
                *tile = K::divide(tile, &pivot);
                *first.add(i) = *tile;
            }
            for (j, &right) in undivided.iter().enumerate() {
                for (i, left) in divided.iter().enumerate() {
                    if i >= j {
                        K::update(&mut *at(self.tiles, self.take_target()), [left], &[right]);
                    }
                }
            }
        }
        true
    }

    /// Eliminates `W` columns, then updates the rest of the matrix for all of them at once.
    #[inline(always)]
    unsafe fn panel<const W: usize>(&mut self, shared: usize) -> bool {
        let below = shared + W - 1;
        // Where the rows below the panel start in each column, after and before division.
        let (mut left, mut right) = ([self.tiles; W], [self.tiles; W]);
        // SAFETY: the caller's promise. `undivided` has room for `W` of the longest column.
        unsafe {
            for w in 0..W {
                let (inside, length) = (W - 1 - w, below - w);
                let Some((pivot, first)) = self.take_pivot(length) else {
                    return false;
                };
                let undivided = self.undivided.add(w * below);
                for i in 0..length {
                    *undivided.add(i) = *first.add(i);
                    *first.add(i) = K::divide(&*first.add(i), &pivot);
                }
                // The panel's later columns follow this one in storage, tile for tile.
                let mut target = self.diagonal;
                for j in 0..inside {
                    let right = [*undivided.add(j)];
                    for i in j..length {
                        K::update(&mut *target, [&*first.add(i)], &right);
                        target = target.add(1);
                    }
                }
                (left[w], right[w]) = (first.add(inside), undivided.add(inside));
            }
            let left = |i: usize| std::array::from_fn::<_, W, _>(|w| &*left[w].add(i));
            let right = |j: usize| std::array::from_fn::<_, W, _>(|w| *right[w].add(j));
            let paired = if K::HAS_PAIRED_UPDATE { shared / 2 } else { 0 };
            for j in (0..paired).map(|pair| 2 * pair) {
                let (first, second) = (self.take_targets(), self.take_targets());
                let right = [right(j), right(j + 1)];
                K::update(&mut *first(0), left(j), &right[0]);
                for i in j + 1..shared {
                    K::update_pair(
                        [&mut *first(i - j), &mut *second(i - j - 1)],
                        left(i),
                        &right,
                    );
                }
            }
            for j in 2 * paired..shared {
                let (target, right) = (self.take_targets(), right(j));
                for i in j..shared {
                    K::update(&mut *target(i - j), left(i), &right);
                }
            }
        }
        true
    }
}
