//! A symmetric block-sparse matrix with a fixed pattern.

use std::sync::Arc;

use super::pattern::Pattern;

/// Where one block lies among a matrix's values. Look it up once and keep it.
///
/// Only the lower block triangle is stored, so the slots of `(a, b)` and `(b, a)` are two views of
/// the same values: write each coupling through one of them, once. A diagonal block is stored
/// whole and must be kept symmetric.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    offset: u32,
    rows: u8,
    columns: u8,
    transposed: bool,
}

impl Slot {
    /// The index of the block's first value. Its values are contiguous.
    #[inline(always)]
    pub fn offset(self) -> usize {
        self.offset as usize
    }

    /// Whether the values run column by column, as they do above the diagonal, or row by row.
    #[inline(always)]
    pub fn is_transposed(self) -> bool {
        self.transposed
    }

    /// The index among the matrix's values of one entry of the block.
    #[inline(always)]
    pub fn index(self, row: usize, column: usize) -> usize {
        debug_assert!(row < self.rows.into() && column < self.columns.into());
        self.offset()
            + if self.transposed {
                column * usize::from(self.rows) + row
            } else {
                row * usize::from(self.columns) + column
            }
    }
}

/// A stored block and its place in the matrix.
#[derive(Clone, Copy, Debug)]
struct StoredBlock {
    slot: Slot,
    first_row: u32,
    first_column: u32,
}

/// What all clones of a matrix share.
#[derive(Debug)]
struct BlockLayout {
    pattern: Pattern,
    /// The diagonal blocks in order, then those below the diagonal, row by row.
    stored: Vec<StoredBlock>,
    /// For each block row, the index in `stored` of its first block left of the diagonal.
    row_starts: Vec<usize>,
}

/// A symmetric matrix whose pattern is fixed. A clone has the same slots.
#[derive(Clone, Debug)]
pub struct SymmetricMatrix {
    layout: Arc<BlockLayout>,
    values: Vec<f64>,
}

impl SymmetricMatrix {
    /// A matrix of zeros.
    ///
    /// # Panics
    /// If it would have 2³² values or more.
    pub fn new(pattern: &Pattern) -> Self {
        let narrow = |index: usize| u32::try_from(index).expect("fewer than 2^32 values");
        let mut length = 0;
        let mut place = |row: usize, column: usize| {
            let (rows, columns) = (pattern.coordinates(row), pattern.coordinates(column));
            let slot = Slot {
                offset: narrow(length),
                rows: rows.len() as u8,
                columns: columns.len() as u8,
                transposed: false,
            };
            length += rows.len() * columns.len();
            StoredBlock {
                slot,
                first_row: narrow(rows.start),
                first_column: narrow(columns.start),
            }
        };
        let mut stored: Vec<_> = (0..pattern.blocks())
            .map(|block| place(block, block))
            .collect();
        let mut row_starts = Vec::with_capacity(pattern.blocks());
        for row in 0..pattern.blocks() {
            row_starts.push(stored.len());
            let left = pattern
                .neighbours(row)
                .iter()
                .take_while(|&&column| column < row);
            stored.extend(left.map(|&column| place(row, column)));
        }
        let layout = BlockLayout {
            pattern: pattern.clone(),
            stored,
            row_starts,
        };
        Self {
            layout: Arc::new(layout),
            values: vec![0.0; length],
        }
    }

    /// The block structure.
    pub fn pattern(&self) -> &Pattern {
        &self.layout.pattern
    }

    /// The number of rows, and of columns.
    pub fn dimension(&self) -> usize {
        self.layout.pattern.dimension()
    }

    /// Whether `other` has the same pattern, and so the same slots. Immediate for clones.
    #[inline]
    pub fn has_pattern_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.layout, &other.layout) || self.pattern() == other.pattern()
    }

    /// The slot of the block in block row `row` and block column `column`, if the pattern has it.
    pub fn slot(&self, row: usize, column: usize) -> Option<Slot> {
        let layout = &*self.layout;
        let (low, high) = (row.min(column), row.max(column));
        let row_start = *layout.row_starts.get(high)?;
        if row == column {
            return Some(layout.stored[row].slot);
        }
        let place = layout.pattern.neighbours(high).binary_search(&low).ok()?;
        let slot = layout.stored[row_start + place].slot;
        Some(if row > column {
            slot
        } else {
            Slot {
                rows: slot.columns,
                columns: slot.rows,
                transposed: true,
                ..slot
            }
        })
    }

    /// The index among the values of the entry at two coordinates, if the pattern has it.
    pub fn index(&self, row: usize, column: usize) -> Option<usize> {
        let pattern = self.pattern();
        let (block_row, block_column) = (pattern.block_of(row), pattern.block_of(column));
        Some(self.slot(block_row, block_column)?.index(
            row - pattern.coordinates(block_row).start,
            column - pattern.coordinates(block_column).start,
        ))
    }

    /// Each entry on or below the diagonal, as its row, its column and its index among the values.
    pub fn lower_entries(&self) -> impl Iterator<Item = (usize, usize, usize)> + '_ {
        self.layout.stored.iter().flat_map(|block| {
            let columns = usize::from(block.slot.columns);
            (0..usize::from(block.slot.rows) * columns).filter_map(move |entry| {
                let row = block.first_row as usize + entry / columns;
                let column = block.first_column as usize + entry % columns;
                (row >= column).then_some((row, column, block.slot.offset() + entry))
            })
        })
    }

    /// The stored values, which slots index.
    #[inline(always)]
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The stored values, for assembly that writes straight into them.
    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [f64] {
        &mut self.values
    }

    /// Adds `block`, given row by row, to the block at `slot`, which must be `R` by `C`.
    #[inline(always)]
    pub fn add<const R: usize, const C: usize>(&mut self, slot: Slot, block: [[f64; C]; R]) {
        debug_assert_eq!((R, C), (slot.rows.into(), slot.columns.into()));
        let values = &mut self.values[slot.offset()..][..R * C];
        if slot.transposed {
            for (entry, value) in values.iter_mut().enumerate() {
                *value += block[entry % R][entry / R];
            }
        } else {
            for (value, term) in values.iter_mut().zip(block.as_flattened()) {
                *value += term;
            }
        }
    }

    /// Sets `product` to this matrix times `x`.
    ///
    /// # Panics
    /// If either is shorter than the dimension.
    pub fn multiply(&self, x: &[f64], product: &mut [f64]) {
        product.fill(0.0);
        for block in &self.layout.stored {
            match (block.slot.rows, block.slot.columns) {
                (2, 2) => self.multiply_block(block, 2, 2, x, product),
                (3, 3) => self.multiply_block(block, 3, 3, x, product),
                (rows, columns) => {
                    self.multiply_block(block, rows.into(), columns.into(), x, product);
                }
            }
        }
    }

    #[inline(always)]
    fn multiply_block(
        &self,
        block: &StoredBlock,
        rows: usize,
        columns: usize,
        x: &[f64],
        product: &mut [f64],
    ) {
        let values = &self.values[block.slot.offset()..][..rows * columns];
        let (top, left) = (block.first_row as usize, block.first_column as usize);
        let x_columns = &x[left..][..columns];
        for (row, sum) in product[top..][..rows].iter_mut().enumerate() {
            *sum += (0..columns)
                .map(|c| values[row * columns + c] * x_columns[c])
                .sum::<f64>();
        }
        if top != left {
            let x_rows = &x[top..][..rows];
            for (column, sum) in product[left..][..columns].iter_mut().enumerate() {
                *sum += (0..rows)
                    .map(|r| values[r * columns + column] * x_rows[r])
                    .sum::<f64>();
            }
        }
    }
}
