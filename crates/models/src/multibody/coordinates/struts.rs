//! The constraints that keep natural coordinates rigid: lengths and scalar products of vectors.

use std::array::from_fn;

use super::{Coupling, Internal, Part, basis::Form};
use hardloop_numerics::{geometry::Vec3, linalg::SymmetricMatrix};

/// `a · b = value`.
pub(super) struct Product {
    pub forms: [Form; 2],
    pub value: f64,
    /// Makes the error a length.
    pub scale: f64,
    pub owner: Part,
}

impl Product {
    pub fn new(forms: [&Form; 2], value: f64, lengths: [f64; 2], owner: Part) -> Self {
        let scale = 1.0 / (lengths[0] + lengths[1]);
        Self {
            forms: forms.map(Form::clone),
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
struct Strut {
    nodes: [u32; 2],
    /// The block between the nodes, counted in blocks.
    between: u32,
    length: f64,
    inverse: f64,
}

/// A distance between a node and a fixed point.
struct Tether<const D: usize> {
    node: usize,
    anchor: [f64; D],
    length: f64,
    inverse: f64,
}

/// Up to three products on the same nodes.
struct Bundle {
    products: Vec<Product>,
    coupling: Coupling,
    /// For each node of the coupling, its coefficient in each form of each product.
    coefficients: Vec<[[f64; 2]; 3]>,
}

/// The rows are the struts, then the tethers, then three for each bundle.
pub(super) struct Struts<const D: usize> {
    struts: Vec<Strut>,
    tethers: Vec<Tether<D>>,
    /// The gradient of each strut and tether at its first node.
    directions: Vec<[f64; D]>,
    bundles: Vec<Bundle>,
    owners: Vec<Part>,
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

/// The groups of products that share a coupling.
pub(super) fn bundled(products: Vec<Product>) -> (Vec<Product>, Vec<Vec<Product>>) {
    let (simple, general): (Vec<_>, Vec<_>) =
        products.into_iter().partition(|p| p.ends().is_some());
    let mut bundles: Vec<Vec<Product>> = Vec::new();
    for product in general {
        match bundles.last_mut() {
            Some(last) if last.len() < 3 && last[0].owner == product.owner => last.push(product),
            _ => bundles.push(vec![product]),
        }
    }
    (simple, bundles)
}

/// The nodes of some products, each once.
pub(super) fn nodes_of(products: &[Product]) -> Vec<usize> {
    let mut nodes: Vec<usize> = products.iter().flat_map(Product::nodes).collect();
    nodes.sort_unstable();
    nodes.dedup();
    nodes
}

impl<const D: usize> Struts<D> {
    pub fn new(simple: &[Product], bundles: Vec<Vec<Product>>, matrix: &SymmetricMatrix) -> Self {
        let block = |a, b| (matrix.slot(a, b).expect("connected").offset() / (D * D)) as u32;
        let (mut struts, mut tethers) = (Vec::new(), Vec::new());
        let (mut owners, mut tether_owners) = (Vec::new(), Vec::new());
        for product in simple {
            let length = product.value.sqrt();
            let inverse = 1.0 / length;
            match product.ends() {
                Some((a, Ok(b))) => {
                    let nodes = [a as u32, b as u32];
                    struts.push(Strut {
                        nodes,
                        between: block(a, b),
                        length,
                        inverse,
                    });
                    owners.push(product.owner);
                }
                Some((node, Err(anchor))) => {
                    tethers.push(Tether {
                        node,
                        anchor: from_fn(|k| anchor.0[k]),
                        length,
                        inverse,
                    });
                    tether_owners.push(product.owner);
                }
                None => {}
            }
        }
        owners.append(&mut tether_owners);
        let directions = vec![[0.0; D]; owners.len()];
        owners.extend(bundles.iter().flat_map(|products| [products[0].owner; 3]));
        let bundles = bundles.into_iter().map(|products| {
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
            Bundle {
                coupling: Coupling::new([0; 2], &[nodes, Vec::new()], matrix),
                coefficients,
                products,
            }
        });
        let diagonals = (0..matrix.pattern().blocks())
            .map(|node| block(node, node))
            .collect();
        Self {
            struts,
            tethers,
            directions,
            bundles: bundles.collect(),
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
                        inverse: f64| {
            *direction = from_fn(|k| span[k] * inverse);
            *error = 0.5 * (dot(span, *direction) - length);
            *bias = dot(rate, rate) * inverse;
        };
        for (strut, row) in self.struts.iter().zip(&mut rows) {
            let (a, b) = (strut.nodes[0] as usize, strut.nodes[1] as usize);
            distance(
                row,
                [minus(q[a], q[b]), minus(v[a], v[b])],
                strut.length,
                strut.inverse,
            );
        }
        for (tether, row) in self.tethers.iter().zip(rows) {
            let span = minus(q[tether.node], tether.anchor);
            distance(row, [span, v[tether.node]], tether.length, tether.inverse);
        }
        let combine = |form: &Form, x: &[[f64; D]]| {
            form.terms.iter().fold(Vec3::ZERO, |sum, &(node, c)| {
                sum + Vec3::padded(x[node]) * c
            })
        };
        for (index, bundle) in self.bundles.iter_mut().enumerate() {
            for (lane, product) in bundle.products.iter().enumerate() {
                let ([a, b], row) = (&product.forms, self.directions.len() + 3 * index + lane);
                let (first, second) = (combine(a, q) + a.constant, combine(b, q) + b.constant);
                error[row] = (first.dot(second) - product.value) * product.scale;
                bias[row] = 2.0 * combine(a, v).dot(combine(b, v)) * product.scale;
                let columns = bundle.coupling.columns.as_chunks_mut::<D>().0;
                for (columns, coefficients) in columns.iter_mut().zip(&bundle.coefficients) {
                    let [x, y] = coefficients[lane];
                    let gradient = (second * x + first * y) * product.scale;
                    (0..D).for_each(|k| columns[k].0[lane] = gradient.0[k]);
                }
            }
        }
    }
}

impl<const D: usize> Internal for Struts<D> {
    fn rows(&self) -> usize {
        self.owners.len()
    }

    fn multiply(&self, x: &[f64], rows: &mut [f64]) {
        let (simple, bundled) = rows.split_at_mut(self.directions.len());
        let nodes = x.as_chunks::<D>().0;
        let mut simple = simple.iter_mut().zip(&self.directions);
        for (strut, (row, &direction)) in self.struts.iter().zip(&mut simple) {
            *row = dot(
                direction,
                minus(
                    nodes[strut.nodes[0] as usize],
                    nodes[strut.nodes[1] as usize],
                ),
            );
        }
        for (tether, (row, &direction)) in self.tethers.iter().zip(simple) {
            *row = dot(direction, nodes[tether.node]);
        }
        for (bundle, rows) in self.bundles.iter().zip(bundled.as_chunks_mut().0) {
            *rows = bundle.coupling.multiply(x).0;
        }
    }

    fn add_transposed(&self, rows: &[f64], x: &mut [f64]) {
        let (simple, bundled) = rows.split_at(self.directions.len());
        let nodes = x.as_chunks_mut::<D>().0;
        let mut simple = simple.iter().zip(&self.directions);
        for (strut, (&row, &direction)) in self.struts.iter().zip(&mut simple) {
            add(&mut nodes[strut.nodes[0] as usize], direction, row);
            add(&mut nodes[strut.nodes[1] as usize], direction, -row);
        }
        for (tether, (&row, &direction)) in self.tethers.iter().zip(simple) {
            add(&mut nodes[tether.node], direction, row);
        }
        for (bundle, &rows) in self.bundles.iter().zip(bundled.as_chunks().0) {
            bundle.coupling.add_transposed(Vec3(rows), x);
        }
    }

    fn add_normal(&self, weight: f64, values: &mut [f64]) {
        let blocks = values.as_chunks_mut::<D>().0.as_chunks_mut::<D>().0;
        let outer =
            |d: [f64; D]| -> [[f64; D]; D] { from_fn(|i| from_fn(|j| d[i] * d[j] * weight)) };
        let mut put = |block: u32, outer: [[f64; D]; D], sign: f64| {
            let block = &mut blocks[block as usize];
            (0..D).for_each(|i| add(&mut block[i], outer[i], sign));
        };
        let mut directions = self.directions.iter();
        for (strut, &direction) in self.struts.iter().zip(&mut directions) {
            let outer = outer(direction);
            put(self.diagonals[strut.nodes[0] as usize], outer, 1.0);
            put(self.diagonals[strut.nodes[1] as usize], outer, 1.0);
            put(strut.between, outer, -1.0);
        }
        for (tether, &direction) in self.tethers.iter().zip(directions) {
            put(self.diagonals[tether.node], outer(direction), 1.0);
        }
        for bundle in &self.bundles {
            bundle.coupling.add_normal([weight; 3], values);
        }
    }

    fn add_tension(&self, multipliers: &[f64], gain: f64, values: &mut [f64]) {
        let mut put = |block: u32, stiffness: f64| {
            (0..D).for_each(|k| values[D * D * block as usize + (D + 1) * k] += stiffness);
        };
        // Compression is left out, as it could make the matrix indefinite.
        let mut tensions = multipliers
            .iter()
            .map(|multiplier| gain * multiplier.max(0.0));
        for (strut, tension) in self.struts.iter().zip(&mut tensions) {
            let stiffness = tension * strut.inverse;
            put(self.diagonals[strut.nodes[0] as usize], stiffness);
            put(self.diagonals[strut.nodes[1] as usize], stiffness);
            put(strut.between, -stiffness);
        }
        for (tether, tension) in self.tethers.iter().zip(tensions) {
            put(self.diagonals[tether.node], tension * tether.inverse);
        }
    }

    fn visit(&self, entry: &mut dyn FnMut(usize, usize, f64)) {
        for (row, direction) in self.directions.iter().enumerate() {
            for (k, &value) in direction.iter().enumerate() {
                if let Some(strut) = self.struts.get(row) {
                    entry(row, D * strut.nodes[0] as usize + k, value);
                    entry(row, D * strut.nodes[1] as usize + k, -value);
                } else {
                    entry(
                        row,
                        D * self.tethers[row - self.struts.len()].node + k,
                        value,
                    );
                }
            }
        }
        for (index, bundle) in self.bundles.iter().enumerate() {
            bundle.coupling.visit(
                self.directions.len() + 3 * index,
                bundle.products.len(),
                entry,
            );
        }
    }

    fn lengths(&self) -> Vec<Option<f64>> {
        let struts = self.struts.iter().map(|strut| strut.length);
        let simple = struts.chain(self.tethers.iter().map(|tether| tether.length));
        let length = |product: &Product| {
            let [a, b] = &product.forms;
            (a.terms == b.terms && a.constant == b.constant).then(|| product.value.sqrt())
        };
        let bundled = self
            .bundles
            .iter()
            .flat_map(|bundle| [0, 1, 2].map(|lane| bundle.products.get(lane).and_then(length)));
        simple.map(Some).chain(bundled).collect()
    }

    fn owner(&self, row: usize) -> Part {
        self.owners[row]
    }
}
