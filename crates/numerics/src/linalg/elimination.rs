//! Graphs, and the fill that eliminating their nodes in some order causes.

use super::pattern::Pattern;

/// An undirected graph: each node's neighbours in ascending order, without the node itself.
pub(super) type Graph = Vec<Vec<usize>>;

/// The graph whose nodes are the pattern's blocks.
pub(super) fn block_graph(pattern: &Pattern) -> Graph {
    (0..pattern.blocks())
        .map(|block| pattern.neighbours(block).to_vec())
        .collect()
}

/// The place of each item in `order`.
pub(super) fn inverse_permutation(order: &[usize]) -> Vec<usize> {
    let mut places = vec![0; order.len()];
    for (place, &item) in order.iter().enumerate() {
        places[item] = place;
    }
    places
}

/// The graph that results when each node `n` becomes, or merges into, node `new_node[n]`.
pub(super) fn relabel(graph: &Graph, new_node: &[usize]) -> Graph {
    let mut merged = vec![Vec::new(); new_node.iter().max().map_or(0, |last| last + 1)];
    for (neighbours, &node) in graph.iter().zip(new_node) {
        merged[node].extend(
            neighbours
                .iter()
                .map(|&n| new_node[n])
                .filter(|&n| n != node),
        );
    }
    for neighbours in &mut merged {
        neighbours.sort_unstable();
        neighbours.dedup();
    }
    merged
}

/// The rows below the diagonal in each column of the Cholesky factor, in ascending order, when the
/// nodes are eliminated in their own order. A column's first row is its parent in the
/// elimination tree.
pub(super) fn factor_columns(graph: &Graph) -> Vec<Vec<usize>> {
    let mut columns: Vec<Vec<usize>> = vec![Vec::new(); graph.len()];
    for_each_factor_entry(graph, |row, column| columns[column].push(row));
    columns
}

/// The lengths of [`factor_columns`], in little memory. Only earlier neighbours need be listed, in
/// any order.
pub(super) fn column_counts(graph: &Graph) -> Vec<u64> {
    let mut counts = vec![0; graph.len()];
    for_each_factor_entry(graph, |_, column| counts[column] += 1);
    counts
}

/// Visits the factor's entries below the diagonal, row by row. A row's entries are the paths in the
/// elimination tree from the matrix's own entries up to the diagonal.
fn for_each_factor_entry(graph: &Graph, mut visit: impl FnMut(usize, usize)) {
    let mut parent = vec![None; graph.len()];
    let mut last_row = vec![usize::MAX; graph.len()];
    for (row, neighbours) in graph.iter().enumerate() {
        last_row[row] = row;
        for &start in neighbours.iter().filter(|&&column| column < row) {
            let mut column = start;
            while last_row[column] != row {
                last_row[column] = row;
                visit(row, column);
                column = *parent[column].get_or_insert(row);
            }
        }
    }
}
