//! Block-sparse LDLᵀ without pivoting.
//!
//! The blocks are packed into square tiles of one size, so that the inner loops have no branches.
//! [`symbolic`] lists every tile and every update's destination once. The numeric passes only
//! follow those lists, with the arithmetic of a [`kernel::Kernel`].
//!
//! The solver `schur` is the same factorisation with the multipliers last: eliminating the
//! coordinates factors the mass matrix and leaves the Schur complement, which is factored next.

mod columnwise;
mod eliminate;
mod kernel;
mod numeric;
mod pass;
mod substitute;
mod symbolic;
mod tiling;
#[cfg(target_arch = "x86_64")]
mod x86;

use self::columnwise::Columnwise;
use self::numeric::Ldlt;
use super::isa::SimdLevel;
use super::matrix::SymmetricMatrix;
use super::method::Method;
use super::solver::{AnalyseError, Solver};

pub(super) fn analyse(
    matrix: &SymmetricMatrix,
    method: &Method,
) -> Result<Box<dyn Solver>, AnalyseError> {
    let pattern = matrix.pattern();
    let spatial = (0..pattern.blocks()).any(|block| pattern.coordinates(block).len() == 3);
    match (method.isa.level(), spatial) {
        (SimdLevel::Portable, false) => Ldlt::<Columnwise<[f64; 2]>, 2>::boxed(matrix, method),
        (SimdLevel::Portable, true) => Ldlt::<Columnwise<[f64; 3]>, 3>::boxed(matrix, method),
        #[cfg(target_arch = "x86_64")]
        (SimdLevel::Avx2, false) => Ldlt::<x86::Planar<false>, 2>::boxed(matrix, method),
        #[cfg(target_arch = "x86_64")]
        (SimdLevel::Avx512, false) => Ldlt::<x86::Planar<true>, 2>::boxed(matrix, method),
        #[cfg(target_arch = "x86_64")]
        (SimdLevel::Avx2 | SimdLevel::Avx512, true) => {
            Ldlt::<Columnwise<x86::Ymm>, 3>::boxed(matrix, method)
        }
    }
}
