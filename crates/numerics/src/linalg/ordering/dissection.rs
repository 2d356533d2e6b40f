//! Nested dissection: cut the graph in two, order the halves first and the cut last.

use std::collections::{BTreeMap, BTreeSet};

use super::separator::{self, Side};
use crate::linalg::elimination::Graph;

/// Parts of at most this many nodes are not worth cutting.
const MAX_LEAF_NODES: usize = 24;

pub(super) fn order(graph: &Graph) -> Vec<usize> {
    let mut reversed = Vec::with_capacity(graph.len());
    let mut local = vec![None; graph.len()];
    let mut parts = vec![(0..graph.len()).collect::<Vec<_>>()];
    while let Some(part) = parts.pop() {
        let subgraph = induced_subgraph(graph, &part, &mut local);
        let pieces = components(&subgraph);
        if pieces.len() != 1 {
            let global = |piece: Vec<usize>| piece.into_iter().map(|node| part[node]).collect();
            parts.extend(pieces.into_iter().map(global));
        } else if part.len() <= MAX_LEAF_NODES {
            reversed.extend(lowest_degree_first(graph, &part).into_iter().rev());
        } else if let Some(sides) = separator::find(&subgraph) {
            let on = |side| {
                part.iter()
                    .zip(&sides)
                    .filter(move |(_, s)| **s == side)
                    .map(|(&node, _)| node)
            };
            reversed.extend(on(Side::Cut));
            parts.extend([on(Side::Near).collect(), on(Side::Far).collect()]);
        } else {
            // Nothing separates a clique, and its order does not matter.
            reversed.extend(part);
        }
    }
    reversed.reverse();
    reversed
}

/// The graph among the nodes of `part`, numbered by their places in it. `local` is scratch.
fn induced_subgraph(graph: &Graph, part: &[usize], local: &mut [Option<usize>]) -> Graph {
    for (place, &node) in part.iter().enumerate() {
        local[node] = Some(place);
    }
    let inside = |&node: &usize| graph[node].iter().filter_map(|&n| local[n]).collect();
    let subgraph = part.iter().map(inside).collect();
    for &node in part {
        local[node] = None;
    }
    subgraph
}

/// The connected components, each in ascending order.
fn components(graph: &Graph) -> Vec<Vec<usize>> {
    let mut seen = vec![false; graph.len()];
    let mut components = Vec::new();
    for root in 0..graph.len() {
        let (mut found, mut waiting) = (Vec::new(), vec![root]);
        while let Some(node) = waiting.pop() {
            if !std::mem::replace(&mut seen[node], true) {
                found.push(node);
                waiting.extend(&graph[node]);
            }
        }
        if !found.is_empty() {
            found.sort_unstable();
            components.push(found);
        }
    }
    components
}

/// Orders a small part by exact minimum degree, counting its neighbours in the cuts around it.
fn lowest_degree_first(graph: &Graph, part: &[usize]) -> Vec<usize> {
    let mut left: BTreeMap<usize, BTreeSet<usize>> = part
        .iter()
        .map(|&node| (node, graph[node].iter().copied().collect()))
        .collect();
    let mut order = Vec::new();
    while let Some((&node, _)) = left.iter().min_by_key(|(_, neighbours)| neighbours.len()) {
        let clique = left.remove(&node).unwrap_or_default();
        for member in &clique {
            if let Some(neighbours) = left.get_mut(member) {
                neighbours.remove(&node);
                neighbours.extend(clique.iter().filter(|&other| other != member));
            }
        }
        order.push(node);
    }
    order
}
