//! A dense block of up to three rows of a Jacobian, and where its products go in the matrix.

use hardloop_numerics::{geometry::Vec3, linalg::SymmetricMatrix};

/// The index in the matrix's values of the product of two columns.
#[derive(Clone, Copy, Debug)]
struct Entry {
    columns: [u16; 2],
    index: u32,
}

/// The dense part of up to three sparse rows. Rows that are not used stay zero.
#[derive(Clone, Debug)]
pub(in crate::multibody) struct JacobianBlock {
    /// The two links that the rows lie between.
    pub links: [usize; 2],
    /// The coordinate of each column. One may come twice.
    pub coordinates: Box<[u32]>,
    /// How many columns belong to the first link.
    pub split: usize,
    pub columns: Box<[Vec3]>,
    entries: Box<[Entry]>,
    /// Whole 3 by 3 blocks, each by its first entry.
    blocks: Box<[Entry]>,
}

impl JacobianBlock {
    /// Rows on these blocks, every pair of which `matrix` must have.
    pub fn new(links: [usize; 2], blocks: &[Vec<usize>; 2], matrix: &SymmetricMatrix) -> Self {
        let range = |&block: &usize| matrix.pattern().coordinates(block);
        let mut coordinates = Vec::new();
        let mut starts = Vec::new();
        for block in blocks.iter().flatten() {
            starts.push((*block, coordinates.len()));
            coordinates.extend(range(block).map(|coordinate| coordinate as u32));
        }
        let (mut entries, mut whole) = (Vec::new(), Vec::new());
        for &(row, top) in &starts {
            for &(column, left) in starts.iter().filter(|(column, _)| *column <= row) {
                let slot = matrix.slot(row, column).expect("the blocks were connected");
                if range(&row).len() == 3 && range(&column).len() == 3 {
                    whole.push(Entry {
                        columns: [top as u16, left as u16],
                        index: slot.offset() as u32,
                    });
                    continue;
                }
                for i in 0..range(&row).len() {
                    entries.extend((0..range(&column).len()).map(|j| Entry {
                        columns: [(top + i) as u16, (left + j) as u16],
                        index: slot.index(i, j) as u32,
                    }));
                }
            }
        }
        Self {
            links,
            split: blocks[0].iter().map(|block| range(block).len()).sum(),
            columns: vec![Vec3::ZERO; coordinates.len()].into(),
            coordinates: coordinates.into(),
            entries: entries.into(),
            blocks: whole.into(),
        }
    }

    /// `J x`.
    #[inline(always)]
    pub fn multiply(&self, x: &[f64]) -> Vec3 {
        let terms = self.coordinates.iter().zip(&self.columns);
        terms.fold(Vec3::ZERO, |sum, (&coordinate, &column)| {
            sum + column * x[coordinate as usize]
        })
    }

    /// Adds `Jᵀ rows` to `x`.
    #[inline(always)]
    pub fn add_transposed(&self, rows: Vec3, x: &mut [f64]) {
        for (&coordinate, column) in self.coordinates.iter().zip(&self.columns) {
            x[coordinate as usize] += column.dot(rows);
        }
    }

    /// Adds `Jᵀ diag(weights) J` to the values of the matrix.
    #[inline(always)]
    pub fn add_normal(&self, weights: [f64; 3], values: &mut [f64]) {
        let [first, second, third] = weights;
        if second == 0.0 && third == 0.0 {
            self.add_products(values, |Vec3(a), Vec3(b)| first * (a[0] * b[0]));
        } else {
            self.add_products(values, |Vec3(a), Vec3(b)| {
                Vec3(weights).dot(Vec3([a[0] * b[0], a[1] * b[1], a[2] * b[2]]))
            });
        }
    }

    /// Adds the `product` of each pair of columns to its entry.
    #[inline(always)]
    fn add_products(&self, values: &mut [f64], product: impl Fn(Vec3, Vec3) -> f64) {
        let columns = &*self.columns;
        for &Entry {
            columns: [i, j],
            index,
        } in &self.entries
        {
            values[index as usize] += product(columns[usize::from(i)], columns[usize::from(j)]);
        }
        for &Entry {
            columns: [i, j],
            index,
        } in &self.blocks
        {
            let (left, right) = (
                &columns[usize::from(i)..][..3],
                &columns[usize::from(j)..][..3],
            );
            let rows = values[index as usize..][..9].as_chunks_mut::<3>().0;
            for (row, &a) in rows.iter_mut().zip(left) {
                for (value, &b) in row.iter_mut().zip(right) {
                    *value += product(a, b);
                }
            }
        }
    }

    /// Visits the entries of the first `rows` rows, which are numbered from `first_row`.
    pub fn visit(&self, first_row: usize, rows: usize, entry: &mut dyn FnMut(usize, usize, f64)) {
        for (&coordinate, column) in self.coordinates.iter().zip(&self.columns) {
            for (row, &value) in column.0[..rows].iter().enumerate() {
                entry(first_row + row, coordinate as usize, value);
            }
        }
    }
}
