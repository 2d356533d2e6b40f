//! Kernels for AVX2 with FMA, and for AVX-512.

#![allow(unsafe_code)] // Vector intrinsics.

use std::arch::x86_64::*;

use super::columnwise::Lanes;
use super::kernel::Kernel;
use crate::linalg::isa::Math;

/// Wraps intrinsics that work on registers alone.
macro_rules! simd {
    ($($code:tt)*) => {
        // SAFETY: `ldlt::analyse` picks this module's kernels only for an `Isa` that has their
        // instructions. Those of AVX-512 are reached only through `Planar<true>`.
        unsafe { $($code)* }
    };
}

/// A column of three values. The fourth lane is zero in tiles.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Ymm(__m256d);

impl Lanes<3> for Ymm {
    const MATH: Math = Math::FUSED;
    const PANEL_WIDTH: usize = 1;

    #[inline(always)]
    fn run<T>(work: impl FnOnce() -> T) -> T {
        Planar::<false>::run(work)
    }

    #[inline(always)]
    fn new(values: &[f64; 3]) -> Self {
        Self(simd!(_mm256_setr_pd(values[0], values[1], values[2], 0.0)))
    }

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self(simd!(_mm256_set1_pd(value)))
    }

    #[inline(always)]
    fn values(&self) -> &[f64; 3] {
        // SAFETY: a register's memory is four `f64`s.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }

    #[inline(always)]
    fn values_mut(&mut self) -> &mut [f64; 3] {
        // SAFETY: a register's memory is four `f64`s.
        unsafe { &mut *std::ptr::from_mut(self).cast() }
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(simd!(_mm256_add_pd(self.0, other.0)))
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self(simd!(_mm256_mul_pd(self.0, other.0)))
    }

    #[inline(always)]
    fn sub_product(self, a: Self, b: Self) -> Self {
        Self(simd!(_mm256_fnmadd_pd(a.0, b.0, self.0)))
    }

    #[inline(always)]
    fn totals([Self(a), Self(b), Self(c)]: [Self; 3]) -> Self {
        simd! {
            let zero = _mm256_setzero_pd();
            let ab = _mm256_add_pd(_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b));
            let c0 = _mm256_add_pd(_mm256_unpacklo_pd(c, zero), _mm256_unpackhi_pd(c, zero));
            let crossed = _mm256_permute2f128_pd::<0x21>(ab, c0);
            Self(_mm256_add_pd(_mm256_blend_pd::<0b1100>(ab, c0), crossed))
        }
    }
}

/// The kernel that keeps a whole 2 by 2 tile in one register, as `[a00, a01, a10, a11]`.
///
/// In the forward substitution a vector is `[y0, y1, y0, y1]`, and in the backward one
/// `[x0, x0, x1, x1]`, so that either product with a tile is one instruction. AVX-512 updates
/// two tiles at once, with the same operations and so the same bits.
pub(super) struct Planar<const AVX512: bool>;

/// `[[1, 0], [l, 1]] diag(d0, d1) [[1, l], [0, 1]]`, the same in both halves of each register.
#[derive(Clone, Copy)]
pub(super) struct PlanarPivot {
    /// `[1 / d0, 1 / d1]`
    reciprocals: __m256d,
    /// `[0, l]`
    forward: __m256d,
    /// `[l, 0]`
    backward: __m256d,
}

#[inline(always)]
fn swap_pairs(a: __m256d) -> __m256d {
    simd!(_mm256_permute_pd::<0b0101>(a))
}

#[inline(always)]
fn swap_halves(a: __m256d) -> __m256d {
    simd!(_mm256_permute2f128_pd::<1>(a, a))
}

#[inline(always)]
fn transpose(a: __m256d) -> __m256d {
    simd!(_mm256_permute4x64_pd::<0b11_01_10_00>(a))
}

#[inline(always)]
fn join(low: __m256d, high: __m256d) -> __m512d {
    simd!(_mm512_insertf64x4::<1>(_mm512_castpd256_pd512(low), high))
}

#[inline(always)]
fn broadcast_pair(pair: &[f64; 2]) -> __m256d {
    simd!(_mm256_setr_pd(pair[0], pair[1], pair[0], pair[1]))
}

impl<const AVX512: bool> Kernel<2> for Planar<AVX512> {
    type Tile = __m256d;
    type Pivot = PlanarPivot;
    type Vector = __m256d;
    type Sum = __m256d;

    const PANEL_WIDTH: usize = 4;
    const HAS_PAIRED_UPDATE: bool = AVX512;

    #[inline(always)]
    fn run<T>(work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        #[target_feature(enable = "avx2,fma,avx512f,avx512vl,avx512dq")]
        fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        simd!(if AVX512 {
            with_avx512(work)
        } else {
            with_avx2(work)
        })
    }

    #[inline(always)]
    fn entry_index(row: usize, column: usize) -> usize {
        2 * row + column
    }

    #[inline(always)]
    fn from_rows(&[[a, b], [c, d]]: &[[f64; 2]; 2]) -> __m256d {
        simd!(_mm256_setr_pd(a, b, c, d))
    }

    #[inline(always)]
    fn from_columns(columns: &[[f64; 2]; 2]) -> __m256d {
        transpose(Self::from_rows(columns))
    }

    #[inline(always)]
    fn pivot(&diagonal: &__m256d) -> PlanarPivot {
        // With 1 / d1 = a00 / determinant, neither division waits for the other.
        simd! {
            let a00 = _mm256_permute4x64_pd::<0b00_00_00_00>(diagonal);
            let a10 = _mm256_permute4x64_pd::<0b10_10_10_10>(diagonal);
            let a11 = _mm256_permute4x64_pd::<0b11_11_11_11>(diagonal);
            let l = _mm256_div_pd(a10, a00);
            let determinant = _mm256_fmsub_pd(a00, a11, _mm256_mul_pd(a10, a10));
            PlanarPivot {
                reciprocals: _mm256_div_pd(
                    _mm256_blend_pd::<0b1010>(_mm256_set1_pd(1.0), a00),
                    _mm256_blend_pd::<0b1010>(a00, determinant),
                ),
                forward: _mm256_blend_pd::<0b1010>(_mm256_setzero_pd(), l),
                backward: _mm256_blend_pd::<0b0101>(_mm256_setzero_pd(), l),
            }
        }
    }

    #[inline(always)]
    fn pack(pivot: &PlanarPivot) -> __m256d {
        simd!(_mm256_blend_pd::<0b1100>(pivot.reciprocals, pivot.forward))
    }

    #[inline(always)]
    fn exceeds_thresholds(pivot: &PlanarPivot, thresholds: &[f64; 2]) -> bool {
        simd! {
            let thresholds = _mm_setr_pd(thresholds[0], thresholds[1]);
            let ratios = _mm_mul_pd(_mm256_castpd256_pd128(pivot.reciprocals), thresholds);
            let positive = _mm_cmplt_pd(_mm_setzero_pd(), ratios);
            _mm_movemask_pd(_mm_and_pd(positive, _mm_cmplt_pd(ratios, _mm_set1_pd(1.0)))) == 0b11
        }
    }

    #[inline(always)]
    fn divide(&tile: &__m256d, pivot: &PlanarPivot) -> __m256d {
        simd! {
            let reduced = _mm256_fnmadd_pd(swap_pairs(tile), pivot.forward, tile);
            let scaled = _mm256_mul_pd(reduced, pivot.reciprocals);
            _mm256_fnmadd_pd(swap_pairs(scaled), pivot.backward, scaled)
        }
    }

    #[inline(always)]
    fn update<const W: usize>(target: &mut __m256d, left: [&__m256d; W], right: &[__m256d; W]) {
        // Half of the products land in the neighbouring lane, and one swap puts them all right.
        // The permutations of `right` are the same for a whole column, and leave its loop.
        simd! {
            let (mut straight, mut crossed) = (*target, _mm256_setzero_pd());
            for w in 0..W {
                let diagonal = _mm256_permute4x64_pd::<0b11_00_11_00>(right[w]);
                let others = _mm256_permute4x64_pd::<0b01_10_01_10>(right[w]);
                straight = _mm256_fnmadd_pd(*left[w], diagonal, straight);
                crossed = if w == 0 {
                    _mm256_mul_pd(*left[w], others)
                } else {
                    _mm256_fmadd_pd(*left[w], others, crossed)
                };
            }
            *target = _mm256_sub_pd(straight, swap_pairs(crossed));
        }
    }

    #[inline(always)]
    fn update_pair<const W: usize>(
        [first, second]: [&mut __m256d; 2],
        left: [&__m256d; W],
        right: &[[__m256d; W]; 2],
    ) {
        assert!(AVX512);
        simd! {
            let (mut straight, mut crossed) = (join(*first, *second), _mm512_setzero_pd());
            for w in 0..W {
                let (left, right) = (_mm512_broadcast_f64x4(*left[w]), join(right[0][w], right[1][w]));
                let others = _mm512_permutex_pd::<0b01_10_01_10>(right);
                straight = _mm512_fnmadd_pd(left, _mm512_permutex_pd::<0b11_00_11_00>(right), straight);
                crossed = if w == 0 { _mm512_mul_pd(left, others) } else { _mm512_fmadd_pd(left, others, crossed) };
            }
            let both = _mm512_sub_pd(straight, _mm512_permute_pd::<0b0101_0101>(crossed));
            (*first, *second) = (_mm512_castpd512_pd256(both), _mm512_extractf64x4_pd::<1>(both));
        }
    }

    #[inline(always)]
    fn zero_vector() -> __m256d {
        simd!(_mm256_setzero_pd())
    }

    #[inline(always)]
    fn add_pending(b: &[f64; 2], &pending: &__m256d) -> __m256d {
        simd! {
            let left = _mm256_permute4x64_pd::<0b10_00_10_00>(pending);
            let right = _mm256_permute4x64_pd::<0b11_01_11_01>(pending);
            _mm256_add_pd(_mm256_add_pd(broadcast_pair(b), left), right)
        }
    }

    #[inline(always)]
    fn subtract_product(pending: &mut __m256d, tile: &__m256d, y: &__m256d) {
        *pending = simd!(_mm256_fnmadd_pd(*tile, *y, *pending));
    }

    #[inline(always)]
    fn start_sum(packed: &__m256d, y: &__m256d) -> __m256d {
        // SAFETY: a register's memory is four `f64`s.
        let [reciprocals, forward] =
            unsafe { &*std::ptr::from_ref(packed).cast::<[[f64; 2]; 2]>() };
        let forward = broadcast_pair(forward);
        let pivot = PlanarPivot {
            reciprocals: broadcast_pair(reciprocals),
            forward,
            backward: swap_pairs(forward),
        };
        simd!(_mm256_blend_pd::<0b1100>(
            Self::divide(y, &pivot),
            _mm256_setzero_pd()
        ))
    }

    #[inline(always)]
    fn subtract_transposed(sum: __m256d, tile: &__m256d, x: &__m256d) -> __m256d {
        simd!(_mm256_fnmadd_pd(*tile, *x, sum))
    }

    #[inline(always)]
    fn finish_sum(sum: __m256d, x: &mut [f64; 2]) -> __m256d {
        let total = simd!(_mm256_add_pd(sum, swap_halves(sum)));
        // SAFETY: `x` has room for the two values that are stored.
        unsafe { _mm_storeu_pd(x.as_mut_ptr(), _mm256_castpd256_pd128(total)) };
        simd!(_mm256_permute_pd::<0b1100>(total))
    }

    #[inline(always)]
    fn accumulate_finite_check(finite_check: __m256d, x: &__m256d) -> __m256d {
        simd!(_mm256_or_pd(finite_check, _mm256_sub_pd(*x, *x)))
    }

    #[inline(always)]
    fn is_finite(&finite_check: &__m256d) -> bool {
        simd!(_mm256_movemask_pd(_mm256_cmp_pd::<_CMP_UNORD_Q>(finite_check, finite_check)) == 0)
    }
}
