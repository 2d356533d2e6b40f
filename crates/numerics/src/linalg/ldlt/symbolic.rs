//! The symbolic factorisation: every index that the numeric one will follow.
//!
//! The factor is stored column by column, each diagonal tile followed by the tiles below it.
//! Offsets count `f64`s, so that following one needs no multiplication.

use std::num::NonZeroU32;

use super::kernel::Kernel;
use super::tiling::Tiling;
use crate::linalg::matrix::SymmetricMatrix;
use crate::linalg::pivot_thresholds::PivotThresholds;

/// A column on its own with at most this many tiles below the diagonal has unrolled code.
pub(super) const MAX_SHORT_COLUMN_TILES: usize = 6;

/// Stands for the coordinate of a row that only pads a tile. It lies beyond every vector.
const PADDING: u32 = u32::MAX;

/// Consecutive panels of one shape.
#[derive(Clone, Copy)]
pub(super) struct PanelRun {
    pub count: NonZeroU32,
    /// The columns of each panel.
    pub width: u32,
    /// The rows below each panel.
    pub shared: u32,
}

/// A copy from an offset in the matrix's values to an offset in the factor.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub from: u32,
    pub to: u32,
}

/// How the matrix's values reach the factor's storage.
#[derive(Default)]
pub(super) struct ScatterMap {
    /// Whole tiles that the matrix stores row by row.
    pub by_rows: Vec<Transfer>,
    /// Whole tiles that it stores column by column.
    pub by_columns: Vec<Transfer>,
    /// Single entries of blocks that are smaller than a tile.
    pub entries: Vec<Transfer>,
    /// The offsets of the padding on the diagonal, which is set to one.
    pub ones: Vec<u32>,
}

/// The tiles that the panels update: for each pair of the rows below a panel, the tile in the later
/// row and the earlier row's column.
#[derive(Default)]
pub(super) struct Updates {
    /// For each short column, the offset of each of its targets. For each other panel, two numbers
    /// for each column of targets: where its list starts in `lists`, and what to add to that list.
    pub targets: Vec<u32>,
    /// Columns of one supernode have the same rows, and so share the tail of one list of offsets.
    /// So the lists grow with the size of the factor, not with the number of operations.
    pub lists: Vec<u32>,
}

pub(super) struct SymbolicFactor<const B: usize> {
    pub runs: Vec<PanelRun>,
    /// The number of tiles.
    pub tiles: usize,
    /// The index of each column's diagonal tile.
    pub diagonals: Vec<u32>,
    /// Where each column's `B` entries start in the vector that is solved for.
    pub positions: Vec<u32>,
    /// The rows below each panel, as offsets in an array of the kernel's vectors.
    pub rows: Vec<u32>,
    pub updates: Updates,
    pub scatter: ScatterMap,
    /// The coordinates of each column, or [`PADDING`].
    pub coordinates: Vec<[u32; B]>,
    pub thresholds: PivotThresholds,
    /// Whether every tile is one whole block, so that solves can work in the caller's vector.
    pub in_place: bool,
}

impl<const B: usize> SymbolicFactor<B> {
    pub fn new<K: Kernel<B>>(matrix: &SymmetricMatrix, tiling: &Tiling) -> Self {
        let pattern = matrix.pattern();
        let in_place = pattern.dimension() == B * pattern.blocks();
        let vector_length = size_of::<K::Vector>() / size_of::<f64>();
        let (mut runs, mut rows) = (Vec::<PanelRun>::new(), Vec::new());
        for panel in &tiling.panels {
            let below = &tiling.columns[panel.end - 1];
            rows.extend(below.iter().map(|row| (row * vector_length) as u32));
            let (width, shared) = (panel.len() as u32, below.len() as u32);
            match runs.last_mut() {
                Some(run) if (run.width, run.shared) == (width, shared) => {
                    run.count = run.count.saturating_add(1)
                }
                _ => runs.push(PanelRun {
                    count: NonZeroU32::MIN,
                    width,
                    shared,
                }),
            }
        }
        let (mut diagonals, mut positions, mut tile_count) = (Vec::new(), Vec::new(), 0);
        for (column, below) in tiling.columns.iter().enumerate() {
            diagonals.push(tile_count as u32);
            positions.push(if in_place {
                tiling.coordinates[column][0]
            } else {
                B * column
            } as u32);
            tile_count += 1 + below.len();
        }
        let tile_coordinates =
            |tile: &Vec<usize>| std::array::from_fn(|i| tile.get(i).map_or(PADDING, |&c| c as u32));
        let coordinates: Vec<[u32; B]> = tiling.coordinates.iter().map(tile_coordinates).collect();
        let pivots: Vec<usize> = coordinates
            .as_flattened()
            .iter()
            .map(|&c| c as usize)
            .collect();
        let offsets = Offsets {
            tiling,
            diagonals: &diagonals,
            tile_length: size_of::<K::Tile>() / size_of::<f64>(),
        };
        Self {
            updates: offsets.updates(),
            scatter: offsets.scatter::<K, B>(matrix),
            thresholds: PivotThresholds::new(matrix, &pivots),
            coordinates,
            runs,
            tiles: tile_count,
            diagonals,
            positions,
            rows,
            in_place,
        }
    }
}

/// Finds tiles in the factor's storage.
struct Offsets<'a> {
    tiling: &'a Tiling,
    diagonals: &'a [u32],
    tile_length: usize,
}

impl Offsets<'_> {
    fn tile(&self, row: usize, column: usize) -> usize {
        let place = if row == column {
            0
        } else {
            1 + self.tiling.columns[column]
                .binary_search(&row)
                .expect("the factor has the tile")
        };
        (self.diagonals[column] as usize + place) * self.tile_length
    }

    /// The offsets of the tiles in `rows` of the column `rows[0]`.
    fn column_tiles(&self, rows: &[usize]) -> Vec<u32> {
        let column = rows[0];
        let mut stored = [column]
            .into_iter()
            .chain(self.tiling.columns[column].iter().copied())
            .enumerate();
        let mut place = |&row: &usize| {
            stored
                .find(|entry| entry.1 == row)
                .expect("the factor has the tile")
                .0
        };
        let diagonal = self.diagonals[column] as usize;
        rows.iter()
            .map(|row| ((diagonal + place(row)) * self.tile_length) as u32)
            .collect()
    }

    fn updates(&self) -> Updates {
        let Updates {
            mut targets,
            mut lists,
        } = Updates::default();
        for panel in &self.tiling.panels {
            let rows = &self.tiling.columns[panel.end - 1];
            for first in 0..rows.len() {
                let tiles = self.column_tiles(&rows[first..]);
                if panel.len() == 1 && rows.len() <= MAX_SHORT_COLUMN_TILES {
                    targets.extend(tiles);
                    continue;
                }
                let shift = |tail: &[u32]| {
                    let shift = tiles[0].checked_sub(tail[0])?;
                    tail.iter()
                        .zip(&tiles)
                        .all(|(old, &new)| old + shift == new)
                        .then_some(shift)
                };
                let tail = lists.len().checked_sub(tiles.len());
                match tail.and_then(|start| Some([start as u32, shift(&lists[start..])?])) {
                    Some(shared) => targets.extend(shared),
                    None => {
                        targets.extend([lists.len() as u32, tiles[0]]);
                        lists.extend(tiles.iter().map(|tile| tile - tiles[0]));
                    }
                }
            }
        }
        Updates { targets, lists }
    }

    fn scatter<K: Kernel<B>, const B: usize>(&self, matrix: &SymmetricMatrix) -> ScatterMap {
        let mut scatter = ScatterMap::default();
        let pattern = matrix.pattern();
        // The tile of each coordinate, and its row in that tile.
        let mut tile_rows = vec![(0, 0); pattern.dimension()];
        for (tile, coordinates) in self.tiling.coordinates.iter().enumerate() {
            for (row, &coordinate) in coordinates.iter().enumerate() {
                tile_rows[coordinate] = (tile, row);
            }
            let padding =
                (coordinates.len()..B).map(|i| self.tile(tile, tile) + K::entry_index(i, i));
            scatter.ones.extend(padding.map(|offset| offset as u32));
        }
        let transfer = |from: usize, to: usize| Transfer {
            from: from as u32,
            to: to as u32,
        };
        for a in 0..pattern.blocks() {
            for &b in pattern.neighbours(a).iter().chain([&a]) {
                let (rows, columns) = (pattern.coordinates(a), pattern.coordinates(b));
                let ((row, top), (column, left)) =
                    (tile_rows[rows.start], tile_rows[columns.start]);
                let Some(slot) = matrix.slot(a, b).filter(|_| row >= column) else {
                    continue;
                };
                let tile = self.tile(row, column);
                if rows.len() < B || columns.len() < B {
                    for (r, c) in
                        (0..rows.len()).flat_map(|r| (0..columns.len()).map(move |c| (r, c)))
                    {
                        scatter.entries.push(transfer(
                            slot.index(r, c),
                            tile + K::entry_index(top + r, left + c),
                        ));
                    }
                } else if slot.is_transposed() {
                    scatter.by_columns.push(transfer(slot.offset(), tile));
                } else {
                    scatter.by_rows.push(transfer(slot.offset(), tile));
                }
            }
        }
        for list in [
            &mut scatter.by_rows,
            &mut scatter.by_columns,
            &mut scatter.entries,
        ] {
            list.sort_by_key(|transfer| transfer.to);
        }
        scatter
    }
}
