//! Orders of elimination that keep a factor sparse.

mod colamd;
mod dissection;
mod separator;

use super::elimination::{Graph, block_graph, column_counts, inverse_permutation, relabel};
use super::method::Ordering;
use super::pattern::Pattern;

/// Where a factorisation needs the multipliers of a saddle-point matrix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Multipliers {
    /// After the coordinates that they constrain, which makes their pivots negative, not zero.
    AfterTheirCoordinates,
    /// After all coordinates, so that what remains to factor is the Schur complement.
    Last,
}

/// An order of elimination.
pub(super) struct Permutation {
    pub nodes: Vec<usize>,
    /// The ordering that made it, never `auto`.
    pub ordering: Ordering,
}

/// Orders the nodes of a graph.
pub(super) fn order(graph: &Graph, ordering: Ordering) -> Permutation {
    let nodes = match ordering {
        Ordering::Natural => (0..graph.len()).collect(),
        Ordering::Amd => minimum_degree(graph),
        Ordering::Colamd => colamd::order(graph),
        Ordering::NestedDissection => dissection::order(graph),
        Ordering::Auto => {
            let [amd, dissected] =
                [Ordering::Amd, Ordering::NestedDissection].map(|ordering| order(graph, ordering));
            return if operation_count(graph, &dissected) < operation_count(graph, &amd) {
                dissected
            } else {
                amd
            };
        }
    };
    Permutation { nodes, ordering }
}

/// Orders the blocks of a pattern for a factorisation that does not pivot.
pub(super) fn order_blocks(
    pattern: &Pattern,
    ordering: Ordering,
    multipliers: Multipliers,
) -> Permutation {
    let constrained = |block: usize| {
        pattern
            .neighbours(block)
            .iter()
            .copied()
            .filter(|&b| !pattern.is_multiplier(b))
    };
    // Eliminating a multiplier couples its coordinates, so order them as if they were coupled.
    let mut coupled = pattern.clone();
    for block in (0..pattern.blocks()).filter(|&block| pattern.is_multiplier(block)) {
        coupled.connect_all(&constrained(block).collect::<Vec<_>>());
    }
    let mut graph = block_graph(&coupled);
    for (block, neighbours) in graph.iter_mut().enumerate() {
        neighbours.retain(|&other| !pattern.is_multiplier(block) && !pattern.is_multiplier(other));
    }
    let mut order = order(&graph, ordering);
    let places = inverse_permutation(&order.nodes);
    order.nodes.sort_by_cached_key(|&block| {
        if pattern.is_multiplier(block) {
            let last = constrained(block).map(|b| places[b]).max();
            (multipliers == Multipliers::Last, last.unwrap_or(0), true)
        } else {
            (false, places[block], false)
        }
    });
    order
}

/// Orders the coordinates of a pattern, block by block.
pub(super) fn expand(pattern: &Pattern, blocks: &Permutation) -> Vec<usize> {
    blocks
        .nodes
        .iter()
        .flat_map(|&block| pattern.coordinates(block))
        .collect()
}

/// The updates of a factorisation, and the entries that one step's solves pass over.
fn operation_count(graph: &Graph, order: &Permutation) -> u64 {
    let counts = column_counts(&relabel(graph, &inverse_permutation(&order.nodes)));
    counts
        .into_iter()
        .map(|below| below * (below + 1) / 2 + 4 * below)
        .sum()
}

fn minimum_degree(graph: &Graph) -> Vec<usize> {
    // The library needs the diagonal.
    let (mut starts, mut rows) = (vec![0], Vec::new());
    for (node, neighbours) in graph.iter().enumerate() {
        let (above, below) = neighbours.split_at(neighbours.partition_point(|&n| n < node));
        rows.extend(above.iter().chain([&node]).chain(below));
        starts.push(rows.len());
    }
    let ordered = amd::order(graph.len(), &starts, &rows, &amd::Control::default());
    ordered.expect("a graph is a valid sparse pattern").0
}

impl Ordering {
    /// The coordinates of `pattern` in this order, and the ordering that `auto` became.
    pub(crate) fn with_multipliers_last(self, pattern: &Pattern) -> (Vec<usize>, Self) {
        let blocks = order_blocks(pattern, self, Multipliers::Last);
        (expand(pattern, &blocks), blocks.ordering)
    }
}
