//! Which blocks of a symmetric matrix may be other than zero.

use std::ops::Range;

/// The most coordinates in one block.
const MAX_BLOCK: usize = 3;

/// The block structure of a symmetric matrix.
///
/// A block is a group of coordinates that are always coupled together: 2 for a planar point, 3 for
/// a spatial point or vector, 1 for an angle or a distance. Coordinates are numbered in the order
/// in which their blocks are added. Every diagonal block is present.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pattern {
    /// One past each block's last coordinate.
    ends: Vec<usize>,
    multipliers: Vec<bool>,
    /// For each block, the other blocks coupled to it, in ascending order.
    neighbours: Vec<Vec<usize>>,
}

impl Pattern {
    /// A pattern with no blocks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a block of `size` coordinates and returns its index.
    ///
    /// # Panics
    /// If `size` is not 1, 2 or 3.
    pub fn add_block(&mut self, size: usize) -> usize {
        self.push(size, false)
    }

    /// Adds a block of Lagrange multipliers, which makes the matrix a saddle-point matrix
    /// `[[M, Jᵀ], [J, -E]]`. The diagonal block `-E` is zero, or negative to regularise redundant
    /// constraints.
    ///
    /// # Panics
    /// If `size` is not 1, 2 or 3.
    pub fn add_multipliers(&mut self, size: usize) -> usize {
        self.push(size, true)
    }

    fn push(&mut self, size: usize, multipliers: bool) -> usize {
        assert!(
            (1..=MAX_BLOCK).contains(&size),
            "a block of {size} coordinates"
        );
        self.ends.push(self.dimension() + size);
        self.multipliers.push(multipliers);
        self.neighbours.push(Vec::new());
        self.ends.len() - 1
    }

    /// Couples two blocks. Repeating a pair, in either order, changes nothing.
    ///
    /// # Panics
    /// If either block does not exist.
    pub fn connect(&mut self, a: usize, b: usize) {
        for (from, to) in [(a, b), (b, a)] {
            let list = &mut self.neighbours[from];
            if let (Err(place), true) = (list.binary_search(&to), from != to) {
                list.insert(place, to);
            }
        }
    }

    /// Couples every pair of `blocks`, as one body, joint or spring does.
    pub fn connect_all(&mut self, blocks: &[usize]) {
        for (index, &a) in blocks.iter().enumerate() {
            for &b in &blocks[..index] {
                self.connect(a, b);
            }
        }
    }

    /// The number of blocks.
    pub fn blocks(&self) -> usize {
        self.ends.len()
    }

    /// The number of coordinates.
    pub fn dimension(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    /// The coordinates of `block`.
    pub fn coordinates(&self, block: usize) -> Range<usize> {
        block.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[block]
    }

    /// The block that holds `coordinate`.
    pub fn block_of(&self, coordinate: usize) -> usize {
        self.ends.partition_point(|&end| end <= coordinate)
    }

    /// The other blocks coupled to `block`, in ascending order.
    pub fn neighbours(&self, block: usize) -> &[usize] {
        &self.neighbours[block]
    }

    /// Whether `block` holds Lagrange multipliers.
    pub fn is_multiplier(&self, block: usize) -> bool {
        self.multipliers[block]
    }

    /// Whether any block holds Lagrange multipliers.
    pub fn is_saddle_point(&self) -> bool {
        self.multipliers.contains(&true)
    }
}
