//! Column approximate minimum degree, after Davis, Gilbert, Larimore and Ng.
//!
//! It orders the graph of AᵀA without forming it: each row of A is a clique of columns, and
//! eliminating a column merges its rows into one.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use crate::linalg::elimination::Graph;

#[derive(Default)]
struct Row {
    columns: Vec<usize>,
    /// The number of the matrix's columns in it. Zero once it is merged into another row.
    size: usize,
}

struct Column {
    rows: Vec<usize>,
    /// The matrix's columns that it stands for. None once it is ordered or merged.
    members: Vec<usize>,
    /// An upper bound on its degree, and the last row made for it, which breaks ties.
    score: (usize, usize),
}

struct Elimination {
    rows: Vec<Row>,
    columns: Vec<Column>,
    queue: BTreeSet<((usize, usize), usize)>,
    order: Vec<usize>,
}

pub(super) fn order(graph: &Graph) -> Vec<usize> {
    let mut elimination = Elimination::new(graph);
    while let Some((_, column)) = elimination.queue.pop_first() {
        elimination.eliminate(column);
    }
    elimination.order
}

impl Elimination {
    fn new(graph: &Graph) -> Self {
        // One dense row would make AᵀA full and every order alike, so it is left out.
        let dense = 10 * graph.len().isqrt().max(2);
        let entries = |node: usize| graph[node].iter().copied().chain([node]);
        let row = |node: usize| match graph[node].len() + 1 {
            size if size > dense => Row::default(),
            size => Row {
                columns: entries(node).collect(),
                size,
            },
        };
        let rows: Vec<Row> = (0..graph.len()).map(row).collect();
        let column = |node: usize| {
            let mut own: Vec<usize> = entries(node).filter(|&row| rows[row].size > 0).collect();
            own.sort_unstable();
            let degree = own.iter().map(|&row| rows[row].size - 1).sum();
            Column {
                rows: own,
                members: vec![node],
                score: (degree, usize::MAX),
            }
        };
        let columns: Vec<Column> = (0..graph.len()).map(column).collect();
        let queue = columns
            .iter()
            .enumerate()
            .map(|(index, column)| (column.score, index))
            .collect();
        Self {
            rows,
            columns,
            queue,
            order: Vec::new(),
        }
    }

    fn eliminate(&mut self, pivot: usize) {
        self.order.append(&mut self.columns[pivot].members);
        let mut merged = Vec::new();
        for row in take(&mut self.columns[pivot].rows) {
            merged.extend(take(&mut self.rows[row]).columns);
        }
        merged.retain(|&column| !self.columns[column].members.is_empty());
        merged.sort_unstable();
        merged.dedup();

        // How much of each row that meets the merged row lies outside it.
        let mut outside = BTreeMap::new();
        for &index in &merged {
            let column = &mut self.columns[index];
            self.queue.remove(&(column.score, index));
            column.rows.retain(|&row| self.rows[row].size > 0);
            for &row in &column.rows {
                *outside.entry(row).or_insert(self.rows[row].size) -= column.members.len();
            }
        }
        for (&row, _) in outside.iter().filter(|&(_, &size)| size == 0) {
            self.rows[row] = Row::default();
        }

        // Columns with the same rows become one, and those with no other row cost nothing now.
        let mut distinct: BTreeMap<Vec<usize>, usize> = BTreeMap::new();
        for index in merged {
            let mut rows = take(&mut self.columns[index].rows);
            rows.retain(|&row| self.rows[row].size > 0);
            let members = take(&mut self.columns[index].members);
            if rows.is_empty() {
                self.order.extend(members);
            } else {
                self.columns[*distinct.entry(rows).or_insert(index)]
                    .members
                    .extend(members);
            }
        }

        let columns: Vec<usize> = distinct.values().copied().collect();
        let size: usize = columns
            .iter()
            .map(|&index| self.columns[index].members.len())
            .sum();
        let (new_row, left) = (self.rows.len(), self.columns.len() - self.order.len());
        self.rows.push(Row { columns, size });
        for (rows, index) in distinct {
            let column = &mut self.columns[index];
            let reach = size + rows.iter().map(|row| outside[row]).sum::<usize>();
            column.score = (reach.min(left) - column.members.len(), usize::MAX - new_row);
            column.rows = rows;
            column.rows.push(new_row);
            self.queue.insert((column.score, index));
        }
    }
}
