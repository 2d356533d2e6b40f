//! Vertex separators: small sets of nodes that cut a connected graph into two parts of similar
//! size.
//!
//! Each of several breadth-first searches offers its best level as a cut, which is then improved by
//! moving nodes across it, uphill too, after Fiduccia and Mattheyses. Nothing is random.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::linalg::elimination::Graph;

const SEARCHES: usize = 8;
const MAX_PASSES: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Near,
    Cut,
    Far,
}

/// The side of each node of a connected graph, unless it is a clique.
pub(super) fn find(graph: &Graph) -> Option<Vec<Side>> {
    let mut best: Option<Partition> = None;
    // Each search starts as far as it can from all the starts before it.
    let mut distance_to_roots = distances(graph, 0);
    for search in 0..SEARCHES {
        let root =
            (0..graph.len()).max_by_key(|&n| (distance_to_roots[n], Reverse(graph[n].len())))?;
        let levels = distances(graph, root);
        for (nearest, &level) in distance_to_roots.iter_mut().zip(&levels) {
            *nearest = if search == 0 {
                level
            } else {
                level.min(*nearest)
            };
        }
        let Some(mut partition) = Partition::at_best_level(&levels) else {
            continue;
        };
        partition.refine(graph);
        if best
            .as_ref()
            .is_none_or(|best| cost(partition.sizes) < cost(best.sizes))
        {
            best = Some(partition);
        }
    }
    best.map(|partition| partition.sides)
}

/// Small for a small cut between large sides, and infinite if a side is empty.
fn cost([near, cut, far]: [usize; 3]) -> f64 {
    cut as f64 / (near as f64 * far as f64)
}

fn distances(graph: &Graph, root: usize) -> Vec<usize> {
    let mut distances = vec![usize::MAX; graph.len()];
    distances[root] = 0;
    let (mut queue, mut next) = (vec![root], 0);
    while let Some(&node) = queue.get(next) {
        next += 1;
        for &neighbour in &graph[node] {
            if distances[neighbour] == usize::MAX {
                distances[neighbour] = distances[node] + 1;
                queue.push(neighbour);
            }
        }
    }
    distances
}

struct Partition {
    sides: Vec<Side>,
    /// The number of nodes on each side, in the order of [`Side`].
    sizes: [usize; 3],
}

impl Partition {
    fn at_best_level(levels: &[usize]) -> Option<Self> {
        let mut widths = vec![0; levels.iter().max()? + 1];
        for &level in levels {
            widths[level] += 1;
        }
        let mut near = 0;
        let sizes = widths.iter().map(|&width| {
            near += width;
            [near - width, width, levels.len() - near]
        });
        let (cut, sizes) = (sizes.enumerate())
            .filter(|&(_, sizes)| cost(sizes).is_finite())
            .min_by(|a, b| cost(a.1).total_cmp(&cost(b.1)))?;
        let side = |level: &usize| match level.cmp(&cut) {
            std::cmp::Ordering::Less => Side::Near,
            std::cmp::Ordering::Equal => Side::Cut,
            std::cmp::Ordering::Greater => Side::Far,
        };
        Some(Self {
            sides: levels.iter().map(side).collect(),
            sizes,
        })
    }

    fn refine(&mut self, graph: &Graph) {
        for _ in 0..MAX_PASSES {
            let before = cost(self.sizes);
            self.grow(graph, Side::Far, Side::Near);
            self.grow(graph, Side::Near, Side::Far);
            if cost(self.sizes) >= before {
                break;
            }
        }
    }

    /// Moves nodes from the cut to `growing`, the cheapest first, which pulls their neighbours from
    /// `shrinking` into the cut. Keeps the best split on the way.
    fn grow(&mut self, graph: &Graph, growing: Side, shrinking: Side) {
        let move_cost = |sides: &[Side], node: usize| {
            graph[node]
                .iter()
                .filter(|&&n| sides[n] == shrinking)
                .count()
        };
        let mut queue: BinaryHeap<_> = (0..graph.len())
            .filter(|&node| self.sides[node] == Side::Cut)
            .map(|node| (Reverse(move_cost(&self.sides, node)), 0, node))
            .collect();
        let max_uphill_moves = 50 + 10 * queue.len();
        let (mut best, mut since_best, mut moves) = (cost(self.sizes), Vec::new(), 0_usize);
        while let Some((_, _, node)) = queue.pop() {
            if self.sides[node] != Side::Cut {
                continue;
            }
            moves += 1;
            since_best.push((node, self.assign(node, growing)));
            for &pulled in &graph[node] {
                if self.sides[pulled] == shrinking {
                    since_best.push((pulled, self.assign(pulled, Side::Cut)));
                    for &n in graph[pulled]
                        .iter()
                        .chain([&pulled])
                        .filter(|&&n| self.sides[n] == Side::Cut)
                    {
                        queue.push((Reverse(move_cost(&self.sides, n)), moves, n));
                    }
                }
            }
            if cost(self.sizes) < best {
                best = cost(self.sizes);
                since_best.clear();
            } else if since_best.len() > max_uphill_moves {
                break;
            }
        }
        for (node, side) in since_best.into_iter().rev() {
            self.assign(node, side);
        }
    }

    /// Returns the side that the node was on.
    fn assign(&mut self, node: usize, side: Side) -> Side {
        let old = std::mem::replace(&mut self.sides[node], side);
        self.sizes[old as usize] -= 1;
        self.sizes[side as usize] += 1;
        old
    }
}
