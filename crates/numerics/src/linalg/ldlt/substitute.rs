//! The forward and backward substitutions, for `R` right-hand sides at once.

#![allow(unsafe_code)] // For the reason given in `pass`.
#![allow(clippy::needless_range_loop)] // Constant bounds are what unrolls these loops.

use super::kernel::Kernel;
use super::pass::{Pass, at};
use super::symbolic::SymbolicFactor;

/// The vectors of one right-hand side, with an entry for each column.
pub(super) struct Scratch<V> {
    /// The forward substitution's sums. Zero between solves.
    pending: Vec<V>,
    /// The result of the forward substitution, then of the backward one.
    solution: Vec<V>,
}

impl<V: Copy> Scratch<V> {
    pub fn new(zero: V, columns: usize) -> Self {
        Self {
            pending: vec![zero; columns],
            solution: vec![zero; columns],
        }
    }
}

/// Solves in place, and tells whether every solution is finite.
///
/// # Safety
/// `tiles` and `scratch` must have been made for `symbolic`, and each `x` must hold `B` values at each
/// of the symbolic factor's positions.
#[inline(always)]
pub(super) unsafe fn substitute<K: Kernel<B>, const B: usize, const R: usize>(
    symbolic: &SymbolicFactor<B>,
    tiles: &[K::Tile],
    scratch: &mut [Scratch<K::Vector>; 2],
    x: [*mut f64; R],
) -> bool {
    let mut forward = Forward::<K, B, R>(Cursor {
        tile: tiles.as_ptr(),
        row: symbolic.rows.as_ptr(),
        column: 0,
        positions: symbolic.positions.as_ptr(),
        pending: std::array::from_fn(|r| scratch[r].pending.as_mut_ptr()),
        solution: std::array::from_fn(|r| scratch[r].solution.as_mut_ptr()),
        x,
    });
    // SAFETY: the caller's promise. The backward pass starts where the forward one ends.
    unsafe {
        forward.traverse(symbolic.runs.iter());
        let mut backward = Backward {
            cursor: forward.0,
            finite_check: K::zero_vector(),
        };
        backward.traverse(symbolic.runs.iter().rev());
        K::is_finite(&backward.finite_check)
    }
}

/// A place between two panels.
struct Cursor<K: Kernel<B>, const B: usize, const R: usize> {
    tile: *const K::Tile,
    row: *const u32,
    column: usize,
    positions: *const u32,
    pending: [*mut K::Vector; R],
    solution: [*mut K::Vector; R],
    x: [*mut f64; R],
}

/// The number of tiles in the first `columns` columns of a panel.
#[inline(always)]
fn tiles_before(columns: usize, width: usize, shared: usize) -> usize {
    columns * (width + shared) - columns * columns.saturating_sub(1) / 2
}

struct Forward<K: Kernel<B>, const B: usize, const R: usize>(Cursor<K, B, R>);

impl<K: Kernel<B>, const B: usize, const R: usize> Pass for Forward<K, B, R> {
    const PANEL_WIDTH: usize = K::PANEL_WIDTH;

    #[inline(always)]
    unsafe fn panel<const W: usize>(&mut self, shared: usize) -> bool {
        let cursor = &mut self.0;
        let mut y = [[K::zero_vector(); W]; R];
        // SAFETY: the caller's promise.
        unsafe {
            // Row `i` counts from the panel's first.
            let first = cursor.tile;
            let tile = |i: usize, w: usize| &*first.add(tiles_before(w, W, shared) - w + i);
            for w in 0..W {
                let column = cursor.column + w;
                let position = *cursor.positions.add(column);
                for r in 0..R {
                    let mut pending = cursor.pending[r].add(column).replace(K::zero_vector());
                    for before in 0..w {
                        K::subtract_product(&mut pending, tile(w, before), &y[r][before]);
                    }
                    y[r][w] = K::add_pending(&*at(cursor.x[r], position).cast(), &pending);
                    *cursor.solution[r].add(column) = y[r][w];
                }
            }
            for i in 0..shared {
                let row = *cursor.row.add(i);
                let mut pending = cursor.pending.map(|pending| *at(pending, row));
                for w in 0..W {
                    for r in 0..R {
                        K::subtract_product(&mut pending[r], tile(W + i, w), &y[r][w]);
                    }
                }
                for r in 0..R {
                    *at(cursor.pending[r], row) = pending[r];
                }
            }
            cursor.tile = first.add(tiles_before(W, W, shared));
            cursor.row = cursor.row.add(shared);
        }
        cursor.column += W;
        true
    }
}

struct Backward<K: Kernel<B>, const B: usize, const R: usize> {
    cursor: Cursor<K, B, R>,
    finite_check: K::Vector,
}

impl<K: Kernel<B>, const B: usize, const R: usize> Pass for Backward<K, B, R> {
    const PANEL_WIDTH: usize = K::PANEL_WIDTH;

    #[inline(always)]
    unsafe fn panel<const W: usize>(&mut self, shared: usize) -> bool {
        let cursor = &mut self.cursor;
        cursor.column -= W;
        // SAFETY: the caller's promise.
        unsafe {
            cursor.tile = cursor.tile.sub(tiles_before(W, W, shared));
            cursor.row = cursor.row.sub(shared);
            let first = cursor.tile;
            let tile = |i: usize, w: usize| &*first.add(tiles_before(w, W, shared) - w + i);
            let mut sums = [[K::start_sum(tile(0, 0), &K::zero_vector()); W]; R];
            for w in 0..W {
                for r in 0..R {
                    sums[r][w] =
                        K::start_sum(tile(w, w), &*cursor.solution[r].add(cursor.column + w));
                }
            }
            // The nearest row was solved last, so it is used last.
            for i in (0..shared).rev() {
                let row = *cursor.row.add(i);
                for r in 0..R {
                    let x = &*at(cursor.solution[r], row);
                    for w in 0..W {
                        sums[r][w] = K::subtract_transposed(sums[r][w], tile(W + i, w), x);
                    }
                }
            }
            for w in (0..W).rev() {
                let column = cursor.column + w;
                let position = *cursor.positions.add(column);
                for r in 0..R {
                    let x = K::finish_sum(sums[r][w], &mut *at(cursor.x[r], position).cast());
                    *cursor.solution[r].add(column) = x;
                    self.finite_check = K::accumulate_finite_check(self.finite_check, &x);
                    for before in 0..w {
                        sums[r][before] =
                            K::subtract_transposed(sums[r][before], tile(w, before), &x);
                    }
                }
            }
        }
        true
    }
}
