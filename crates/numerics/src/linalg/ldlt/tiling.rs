//! Packs blocks into tiles and tiles into panels, and puts them in order of elimination.

use std::ops::Range;

use crate::linalg::elimination::{
    Graph, block_graph, factor_columns, inverse_permutation, relabel,
};
use crate::linalg::pattern::Pattern;

/// Columns that share fewer rows than this are quickest on their own, unrolled.
const MIN_SHARED_ROWS: usize = 5;

pub(super) struct Tiling {
    /// The coordinates of each tile, in order of elimination.
    pub coordinates: Vec<Vec<usize>>,
    /// The tile rows below the diagonal in each tile column of the factor.
    pub columns: Vec<Vec<usize>>,
    /// Runs of columns that have the same rows below the run.
    pub panels: Vec<Range<usize>>,
}

impl Tiling {
    pub fn new(pattern: &Pattern, order: &[usize], tile_size: usize, panel_width: usize) -> Self {
        let blocks = block_graph(pattern);
        let (coordinates, tiles) = pack(pattern, &blocks, order, tile_size);
        let columns = factor_columns(&tiles);
        let panels = leaves_first(find_panels(&columns, panel_width), &columns);

        let order: Vec<usize> = panels.iter().cloned().flatten().collect();
        let mut end = 0;
        let renumber = |panel: &Range<usize>| {
            end += panel.len();
            end - panel.len()..end
        };
        Self {
            coordinates: order
                .iter()
                .map(|&tile| coordinates[tile].clone())
                .collect(),
            columns: factor_columns(&relabel(&tiles, &inverse_permutation(&order))),
            panels: panels.iter().map(renumber).collect(),
        }
    }

    /// The entries of L and D, leaving out padding.
    pub fn factor_entries(&self) -> usize {
        let size = |tile: usize| self.coordinates[tile].len();
        let entries = |(tile, rows): (usize, &Vec<usize>)| {
            size(tile) * (size(tile) + 1) / 2
                + rows
                    .iter()
                    .map(|&row| size(row) * size(tile))
                    .sum::<usize>()
        };
        self.columns.iter().enumerate().map(entries).sum()
    }
}

/// Each tile's coordinates, and the graph of the tiles. A block shares the tile before it if it
/// fits and is that tile's parent, which adds little fill.
fn pack(
    pattern: &Pattern,
    blocks: &Graph,
    order: &[usize],
    tile_size: usize,
) -> (Vec<Vec<usize>>, Graph) {
    let columns = factor_columns(&relabel(blocks, &inverse_permutation(order)));
    let mut tiles: Vec<Vec<usize>> = Vec::new();
    let mut tile_of_block = vec![0; order.len()];
    for (place, &block) in order.iter().enumerate() {
        let coordinates = pattern.coordinates(block);
        match tiles.last_mut() {
            Some(tile)
                if tile.len() + coordinates.len() <= tile_size
                    && columns[place - 1]
                        .first()
                        .is_none_or(|&parent| parent == place) =>
            {
                tile.extend(coordinates);
            }
            _ => tiles.push(coordinates.collect()),
        }
        tile_of_block[block] = tiles.len() - 1;
    }
    (tiles, relabel(blocks, &tile_of_block))
}

/// Splits the columns into supernodes of at most `width` columns.
fn find_panels(columns: &[Vec<usize>], width: usize) -> Vec<Range<usize>> {
    let mut panels: Vec<Range<usize>> = Vec::new();
    for (column, rows) in columns.iter().enumerate() {
        match panels.last_mut() {
            Some(panel)
                if panel.len() < width
                    && rows.len() >= MIN_SHARED_ROWS
                    && columns[column - 1].len() == rows.len() + 1
                    && columns[column - 1][0] == column =>
            {
                panel.end += 1;
            }
            _ => panels.push(column..column + 1),
        }
    }
    panels
}

/// Sorts panels by their height in the elimination tree, which leaves the fill as it is. Neighbours
/// in that order seldom depend on each other, so the processor overlaps their divisions, and they
/// have similar shapes, so it predicts their loops.
fn leaves_first(mut panels: Vec<Range<usize>>, columns: &[Vec<usize>]) -> Vec<Range<usize>> {
    let mut heights = vec![0; columns.len()];
    for panel in &panels {
        let height = heights[panel.clone()].iter().copied().max().unwrap_or(0);
        heights[panel.start] = height;
        if let Some(&parent) = columns[panel.end - 1].first() {
            heights[parent] = heights[parent].max(height + 1);
        }
    }
    panels.sort_by_key(|panel| {
        (
            heights[panel.start],
            panel.len(),
            columns[panel.start].len(),
        )
    });
    panels
}
