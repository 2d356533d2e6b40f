//! Ordering a graph by its dependencies.

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    New,
    Open,
    Done,
}

/// Every node that `roots` reach, each after those that it needs, or else a cycle.
pub(super) fn dependency_order(
    needs: &[Vec<usize>],
    roots: impl IntoIterator<Item = usize>,
) -> Result<Vec<usize>, Vec<usize>> {
    let mut marks = vec![Mark::New; needs.len()];
    let mut order = Vec::new();
    for root in roots {
        if marks[root] == Mark::Done {
            continue;
        }
        marks[root] = Mark::Open;
        let mut path = vec![(root, needs[root].iter())];
        while let Some((node, rest)) = path.last_mut() {
            match rest.next().map(|&next| (next, marks[next])) {
                None => {
                    marks[*node] = Mark::Done;
                    order.push(*node);
                    path.pop();
                }
                Some((next, Mark::New)) => {
                    marks[next] = Mark::Open;
                    path.push((next, needs[next].iter()));
                }
                Some((next, Mark::Open)) => {
                    let nodes = path.iter().map(|(node, _)| *node);
                    return Err(nodes.skip_while(|&node| node != next).collect());
                }
                Some((_, Mark::Done)) => {}
            }
        }
    }
    Ok(order)
}

/// Whether `from` needs `target`, directly or not, or is it.
pub(super) fn reaches(needs: &[Vec<usize>], from: usize, target: usize) -> bool {
    let mut seen = vec![false; needs.len()];
    let mut pending = vec![from];
    while let Some(node) = pending.pop() {
        if node == target {
            return true;
        }
        if !std::mem::replace(&mut seen[node], true) {
            pending.extend(&needs[node]);
        }
    }
    false
}

/// The groups of nodes that all reach each other, each in rising order, by Kosaraju's method.
pub(super) fn strong_components(needs: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut readers = vec![Vec::new(); needs.len()];
    for (node, needed) in needs.iter().enumerate() {
        needed.iter().for_each(|&other| readers[other].push(node));
    }
    let mut seen = vec![false; needs.len()];
    let finished = (0..needs.len()).flat_map(|root| post_order(needs, root, &mut seen));
    let finished: Vec<usize> = finished.collect();
    seen.fill(false);
    let mut components = Vec::new();
    for &root in finished.iter().rev() {
        let mut component = post_order(&readers, root, &mut seen);
        component.sort_unstable();
        components.extend((!component.is_empty()).then_some(component));
    }
    components
}

/// The nodes that `root` reaches and that are not `seen` yet, each after those that it led to.
fn post_order(edges: &[Vec<usize>], root: usize, seen: &mut [bool]) -> Vec<usize> {
    let (mut order, mut pending) = (Vec::new(), vec![(root, false)]);
    while let Some((node, is_finished)) = pending.pop() {
        if is_finished {
            order.push(node);
        } else if !std::mem::replace(&mut seen[node], true) {
            pending.push((node, true));
            pending.extend(edges[node].iter().map(|&next| (next, false)));
        }
    }
    order
}
