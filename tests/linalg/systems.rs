//! Seeded random systems, and the ways of solving them.

use hardloop_numerics::linalg::{Isa, Method, Ordering, Pattern, SolverKind, SymmetricMatrix};
use nalgebra::{DMatrix, DVector};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

/// The mixes of block sizes that select different kernels.
pub const SIZE_MIXES: [&[usize]; 6] = [&[1], &[2], &[3], &[1, 2], &[1, 3], &[1, 2, 3]];

/// Every solver with every ordering and every instruction set of this processor.
pub fn methods() -> Vec<Method> {
    let mut methods = Vec::new();
    for &solver in SolverKind::ALL
        .iter()
        .filter(|solver| solver.check_built().is_ok())
    {
        for &ordering in Ordering::ALL {
            methods.extend(Isa::available().into_iter().map(|isa| Method {
                solver,
                ordering,
                isa,
            }));
        }
    }
    methods
}

/// Whether a solver exchanges rows, and so takes any regular matrix.
pub fn pivots(solver: SolverKind) -> bool {
    use SolverKind::{DenseLu, Klu, SparseLu, Umfpack};
    matches!(solver, DenseLu | SparseLu | Klu | Umfpack)
}

/// A sparse matrix, and the same matrix built without it.
pub struct System {
    pub sparse: SymmetricMatrix,
    pub dense: DMatrix<f64>,
}

impl System {
    pub fn zeros(pattern: &Pattern) -> Self {
        let n = pattern.dimension();
        Self {
            sparse: SymmetricMatrix::new(pattern),
            dense: DMatrix::zeros(n, n),
        }
    }

    /// A mass on every coordinate and a stiff link, as a joint is, on every coupling.
    pub fn positive_definite(pattern: &Pattern, rng: &mut Pcg64) -> Self {
        let mut system = Self::zeros(pattern);
        for coordinate in 0..pattern.dimension() {
            system.add(coordinate, coordinate, rng.random_range(0.5..2.0));
        }
        for a in (0..pattern.blocks()).filter(|&a| !pattern.is_multiplier(a)) {
            let coupled = pattern
                .neighbours(a)
                .iter()
                .filter(|&&b| !pattern.is_multiplier(b));
            for &b in coupled {
                system.add_link(pattern.coordinates(a).chain(pattern.coordinates(b)), rng);
            }
            system.add_link(pattern.coordinates(a), rng);
        }
        system
    }

    /// Adds `g gᵀ` for a random `g` over `coordinates`.
    pub fn add_link(&mut self, coordinates: impl Iterator<Item = usize>, rng: &mut Pcg64) {
        let gradient: Vec<_> = coordinates
            .map(|c| (c, rng.random_range(-5.0..5.0)))
            .collect();
        for (index, &(row, g_row)) in gradient.iter().enumerate() {
            for &(column, g_column) in &gradient[..=index] {
                self.add(row, column, g_row * g_column);
            }
        }
    }

    /// Adds to an entry and to its mirror image.
    pub fn add(&mut self, row: usize, column: usize, term: f64) {
        let value = self.dense[(row, column)] + term;
        for place in [(row, column), (column, row)] {
            self.dense[place] = value;
            let index = self.sparse.index(place.0, place.1).unwrap();
            self.sparse.values_mut()[index] = value;
        }
    }
}

pub fn seeded(seed: u64) -> Pcg64 {
    Pcg64::seed_from_u64(seed)
}

pub fn random_vector(length: usize, rng: &mut Pcg64) -> DVector<f64> {
    DVector::from_fn(length, |_, _| rng.random_range(-1.0..1.0))
}

/// `blocks` blocks with sizes drawn from `sizes`, and about `couplings` couplings.
pub fn random_pattern(
    blocks: usize,
    couplings: usize,
    sizes: &[usize],
    rng: &mut Pcg64,
) -> Pattern {
    let mut pattern = Pattern::new();
    for _ in 0..blocks {
        pattern.add_block(sizes[rng.random_range(0..sizes.len())]);
    }
    for _ in 0..couplings {
        pattern.connect(rng.random_range(0..blocks), rng.random_range(0..blocks));
    }
    pattern
}

/// Blocks of `size` on a square grid, each coupled to its four neighbours.
pub fn grid_pattern(side: usize, size: usize) -> Pattern {
    let mut pattern = Pattern::new();
    for block in 0..side * side {
        pattern.add_block(size);
        if block % side > 0 {
            pattern.connect(block, block - 1);
        }
        if block >= side {
            pattern.connect(block, block - side);
        }
    }
    pattern
}
