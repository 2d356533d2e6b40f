//! The constraints that keep natural coordinates rigid: lengths and scalar products of vectors.

use std::array::from_fn;

use super::{InternalConstraints, JacobianBlock, ModelPart, basis::LinearForm};
use hardloop_numerics::{geometry::Vec3, linalg::SymmetricMatrix};

/// `a · b = value`.
pub(super) struct DotProduct {
    pub forms: [LinearForm; 2],
    pub value: f64,
    /// Makes the error a length.
    pub scale: f64,
    pub owner: ModelPart,
}

impl DotProduct {
    pub fn new(forms: [&LinearForm; 2], value: f64, lengths: [f64; 2], owner: ModelPart) -> Self {
        let scale = 1.0 / (lengths[0] + lengths[1]);
        Self {
            forms: forms.map(LinearForm::clone),
            value,
            scale,
            owner,
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = usize> {
        self.forms
            .iter()
            .flat_map(|form| form.terms.iter().map(|term| term.0))
    }

    /// The two ends, if this is the distance from a node to another or to a fixed point.
    pub fn ends(&self) -> Option<(usize, Result<usize, Vec3>)> {
        let [form, other] = &self.forms;
        let is_unit = |term: &(usize, f64)| (term.1.abs() - 1.0).abs() < 1e-12;
        if form.terms != other.terms
            || form.constant != other.constant
            || !form.terms.iter().all(is_unit)
        {
            return None;
        }
        match form.terms[..] {
            [(node, sign)] => Some((node, Err(form.constant * -sign.signum()))),
            [(a, x), (b, y)] if x * y < 0.0 && form.constant.norm() < 1e-12 => {
                Some((a.max(b), Ok(a.min(b))))
            }
            _ => None,
        }
    }
}

/// A distance between two nodes. Most constraints of a large linkage are these, so they have
/// loops of their own.
struct NodeDistance {
    nodes: [u32; 2],
    /// The block between the nodes, counted in blocks.
    off_diagonal: u32,
    length: f64,
    inverse_length: f64,
}

/// A distance between a node and a fixed point.
struct AnchorDistance<const D: usize> {
    node: usize,
    anchor: [f64; D],
    length: f64,
    inverse_length: f64,
}

/// Up to three products on the same nodes.
struct ProductGroup {
    products: Vec<DotProduct>,
    jacobian: JacobianBlock,
    /// For each node of the Jacobian block, its coefficient in each form of each product.
    coefficients: Vec<[[f64; 2]; 3]>,
}

/// The rows are the distances between nodes, then those to anchors, then three for each group.
pub(super) struct RigidityConstraints<const D: usize> {
    node_distances: Vec<NodeDistance>,
    anchor_distances: Vec<AnchorDistance<D>>,
    /// The gradient of each distance at its first node.
    directions: Vec<[f64; D]>,
    groups: Vec<ProductGroup>,
    owners: Vec<ModelPart>,
    /// Each node's diagonal block, counted in blocks.
    diagonals: Vec<u32>,
}

#[inline(always)]
fn dot<const D: usize>(a: [f64; D], b: [f64; D]) -> f64 {
    (1..D).fold(a[0] * b[0], |sum, k| sum + a[k] * b[k])
}

#[inline(always)]
fn minus<const D: usize>(a: [f64; D], b: [f64; D]) -> [f64; D] {
    from_fn(|k| a[k] - b[k])
}

/// Adds `factor` times `x` to `sum`.
#[inline(always)]
pub(super) fn add<const D: usize>(sum: &mut [f64; D], x: [f64; D], factor: f64) {
    *sum = from_fn(|k| sum[k] + factor * x[k]);
}

/// Splits the products into plain distances, and groups that share a Jacobian block.
pub(super) fn group_products(products: Vec<DotProduct>) -> (Vec<DotProduct>, Vec<Vec<DotProduct>>) {
    let (simple, general): (Vec<_>, Vec<_>) =
        products.into_iter().partition(|p| p.ends().is_some());
    let mut groups: Vec<Vec<DotProduct>> = Vec::new();
    for product in general {
        match groups.last_mut() {
            Some(last) if last.len() < 3 && last[0].owner == product.owner => last.push(product),
            _ => groups.push(vec![product]),
        }
    }
    (simple, groups)
}

/// The nodes of some products, each once.
pub(super) fn nodes_of(products: &[DotProduct]) -> Vec<usize> {
    let mut nodes: Vec<usize> = products.iter().flat_map(DotProduct::nodes).collect();
    nodes.sort_unstable();
    nodes.dedup();
    nodes
}

impl<const D: usize> RigidityConstraints<D> {
    pub fn new(
        simple: &[DotProduct],
        groups: Vec<Vec<DotProduct>>,
        matrix: &SymmetricMatrix,
    ) -> Self {
        let block = |a, b| (matrix.slot(a, b).expect("connected").offset() / (D * D)) as u32;
        let (mut node_distances, mut anchor_distances) = (Vec::new(), Vec::new());
        let (mut owners, mut anchor_owners) = (Vec::new(), Vec::new());
        for product in simple {
            let length = product.value.sqrt();
            let inverse_length = 1.0 / length;
            match product.ends() {
                Some((a, Ok(b))) => {
                    let nodes = [a as u32, b as u32];
                    node_distances.push(NodeDistance {
                        nodes,
                        off_diagonal: block(a, b),
                        length,
                        inverse_length,
                    });
                    owners.push(product.owner);
                }
                Some((node, Err(anchor))) => {
                    anchor_distances.push(AnchorDistance {
                        node,
                        anchor: from_fn(|k| anchor.0[k]),
                        length,
                        inverse_length,
                    });
                    anchor_owners.push(product.owner);
                }
                None => {}
            }
        }
        owners.append(&mut anchor_owners);
        let directions = vec![[0.0; D]; owners.len()];
        owners.extend(groups.iter().flat_map(|products| [products[0].owner; 3]));
        let groups = groups.into_iter().map(|products| {
            let nodes = nodes_of(&products);
            let of = |node, row: usize| {
                products.get(row).map_or([0.0; 2], |p| {
                    p.forms.each_ref().map(|f| f.coefficient(node))
                })
            };
            let coefficients = nodes
                .iter()
                .map(|&node| from_fn(|row| of(node, row)))
                .collect();
            ProductGroup {
                jacobian: JacobianBlock::new([0; 2], &[nodes, Vec::new()], matrix),
                coefficients,
                products,
            }
        });
        let diagonals = (0..matrix.pattern().blocks())
            .map(|node| block(node, node))
            .collect();
        Self {
            node_distances,
            anchor_distances,
            directions,
            groups: groups.collect(),
            owners,
            diagonals,
        }
    }

    pub fn constrain(
        &mut self,
        q: &[[f64; D]],
        v: &[[f64; D]],
        error: &mut [f64],
        bias: &mut [f64],
    ) {
        let mut rows = self
            .directions
            .iter_mut()
            .zip(error.iter_mut().zip(bias.iter_mut()));
        let distance = |(direction, (error, bias)): (&mut [f64; D], (&mut f64, &mut f64)),
                        [span, rate]: [[f64; D]; 2],
                        length: f64,
                        inverse_length: f64| {
            *direction = from_fn(|k| span[k] * inverse_length);
            *error = 0.5 * (dot(span, *direction) - length);
            *bias = dot(rate, rate) * inverse_length;
        };
        for (pair, row) in self.node_distances.iter().zip(&mut rows) {
            let (a, b) = (pair.nodes[0] as usize, pair.nodes[1] as usize);
            distance(
                row,
                [minus(q[a], q[b]), minus(v[a], v[b])],
                pair.length,
                pair.inverse_length,
            );
        }
        for (anchored, row) in self.anchor_distances.iter().zip(rows) {
            let span = minus(q[anchored.node], anchored.anchor);
            distance(
                row,
                [span, v[anchored.node]],
                anchored.length,
                anchored.inverse_length,
            );
        }
        let combine = |form: &LinearForm, x: &[[f64; D]]| {
            form.terms.iter().fold(Vec3::ZERO, |sum, &(node, c)| {
                sum + Vec3::padded(x[node]) * c
            })
        };
        for (index, group) in self.groups.iter_mut().enumerate() {
            for (lane, product) in group.products.iter().enumerate() {
                let ([a, b], row) = (&product.forms, self.directions.len() + 3 * index + lane);
                let (first, second) = (combine(a, q) + a.constant, combine(b, q) + b.constant);
                error[row] = (first.dot(second) - product.value) * product.scale;
                bias[row] = 2.0 * combine(a, v).dot(combine(b, v)) * product.scale;
                let columns = group.jacobian.columns.as_chunks_mut::<D>().0;
                for (columns, coefficients) in columns.iter_mut().zip(&group.coefficients) {
                    let [x, y] = coefficients[lane];
                    let gradient = (second * x + first * y) * product.scale;
                    (0..D).for_each(|k| columns[k].0[lane] = gradient.0[k]);
                }
            }
        }
    }
}

impl<const D: usize> InternalConstraints for RigidityConstraints<D> {
    fn rows(&self) -> usize {
        self.owners.len()
    }

    fn multiply(&self, x: &[f64], rows: &mut [f64]) {
        let (simple, grouped) = rows.split_at_mut(self.directions.len());
        let nodes = x.as_chunks::<D>().0;
        let mut simple = simple.iter_mut().zip(&self.directions);
        for (pair, (row, &direction)) in self.node_distances.iter().zip(&mut simple) {
            *row = dot(
                direction,
                minus(nodes[pair.nodes[0] as usize], nodes[pair.nodes[1] as usize]),
            );
        }
        for (anchored, (row, &direction)) in self.anchor_distances.iter().zip(simple) {
            *row = dot(direction, nodes[anchored.node]);
        }
        for (group, rows) in self.groups.iter().zip(grouped.as_chunks_mut().0) {
            *rows = group.jacobian.multiply(x).0;
        }
    }

    fn add_transposed(&self, rows: &[f64], x: &mut [f64]) {
        let (simple, grouped) = rows.split_at(self.directions.len());
        let nodes = x.as_chunks_mut::<D>().0;
        let mut simple = simple.iter().zip(&self.directions);
        for (pair, (&row, &direction)) in self.node_distances.iter().zip(&mut simple) {
            add(&mut nodes[pair.nodes[0] as usize], direction, row);
            add(&mut nodes[pair.nodes[1] as usize], direction, -row);
        }
        for (anchored, (&row, &direction)) in self.anchor_distances.iter().zip(simple) {
            add(&mut nodes[anchored.node], direction, row);
        }
        for (group, &rows) in self.groups.iter().zip(grouped.as_chunks().0) {
            group.jacobian.add_transposed(Vec3(rows), x);
        }
    }

    fn add_normal(&self, weight: f64, values: &mut [f64]) {
        let blocks = values.as_chunks_mut::<D>().0.as_chunks_mut::<D>().0;
        let outer =
            |d: [f64; D]| -> [[f64; D]; D] { from_fn(|i| from_fn(|j| d[i] * d[j] * weight)) };
        let mut add_to_block = |block: u32, outer: [[f64; D]; D], sign: f64| {
            let block = &mut blocks[block as usize];
            (0..D).for_each(|i| add(&mut block[i], outer[i], sign));
        };
        let mut directions = self.directions.iter();
        for (pair, &direction) in self.node_distances.iter().zip(&mut directions) {
            let outer = outer(direction);
            add_to_block(self.diagonals[pair.nodes[0] as usize], outer, 1.0);
            add_to_block(self.diagonals[pair.nodes[1] as usize], outer, 1.0);
            add_to_block(pair.off_diagonal, outer, -1.0);
        }
        for (anchored, &direction) in self.anchor_distances.iter().zip(directions) {
            add_to_block(self.diagonals[anchored.node], outer(direction), 1.0);
        }
        for group in &self.groups {
            group.jacobian.add_normal([weight; 3], values);
        }
    }

    fn add_tension(&self, multipliers: &[f64], gain: f64, values: &mut [f64]) {
        let mut add_to_block = |block: u32, stiffness: f64| {
            (0..D).for_each(|k| values[D * D * block as usize + (D + 1) * k] += stiffness);
        };
        // Compression is left out, as it could make the matrix indefinite.
        let mut tensions = multipliers
            .iter()
            .map(|multiplier| gain * multiplier.max(0.0));
        for (pair, tension) in self.node_distances.iter().zip(&mut tensions) {
            let stiffness = tension * pair.inverse_length;
            add_to_block(self.diagonals[pair.nodes[0] as usize], stiffness);
            add_to_block(self.diagonals[pair.nodes[1] as usize], stiffness);
            add_to_block(pair.off_diagonal, -stiffness);
        }
        for (anchored, tension) in self.anchor_distances.iter().zip(tensions) {
            add_to_block(
                self.diagonals[anchored.node],
                tension * anchored.inverse_length,
            );
        }
    }

    fn visit(&self, entry: &mut dyn FnMut(usize, usize, f64)) {
        for (row, direction) in self.directions.iter().enumerate() {
            for (k, &value) in direction.iter().enumerate() {
                if let Some(pair) = self.node_distances.get(row) {
                    entry(row, D * pair.nodes[0] as usize + k, value);
                    entry(row, D * pair.nodes[1] as usize + k, -value);
                } else {
                    entry(
                        row,
                        D * self.anchor_distances[row - self.node_distances.len()].node + k,
                        value,
                    );
                }
            }
        }
        for (index, group) in self.groups.iter().enumerate() {
            group.jacobian.visit(
                self.directions.len() + 3 * index,
                group.products.len(),
                entry,
            );
        }
    }

    fn lengths(&self) -> Vec<Option<f64>> {
        let node_distances = self.node_distances.iter().map(|pair| pair.length);
        let simple =
            node_distances.chain(self.anchor_distances.iter().map(|anchored| anchored.length));
        let length = |product: &DotProduct| {
            let [a, b] = &product.forms;
            (a.terms == b.terms && a.constant == b.constant).then(|| product.value.sqrt())
        };
        let grouped = self
            .groups
            .iter()
            .flat_map(|group| [0, 1, 2].map(|lane| group.products.get(lane).and_then(length)));
        simple.map(Some).chain(grouped).collect()
    }

    fn owner(&self, row: usize) -> ModelPart {
        self.owners[row]
    }
}
