//! The instruction set of the inner loops, chosen at run time.

#![allow(unsafe_code)] // Calling code built for instructions that the processor was found to have.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SimdLevel {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

/// An instruction set that this processor has. Only detection can construct one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(SimdLevel);

impl Isa {
    /// What every processor of the build's target has.
    pub const PORTABLE: Self = Self(SimdLevel::Portable);

    /// The fastest instruction set of this processor.
    pub fn detect() -> Self {
        Self::available().pop().unwrap_or(Self::PORTABLE)
    }

    /// Every instruction set of this processor, slowest first.
    pub fn available() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            let avx512 = is_x86_feature_detected!("avx512f")
                && is_x86_feature_detected!("avx512vl")
                && is_x86_feature_detected!("avx512dq");
            let levels = [SimdLevel::Portable, SimdLevel::Avx2]
                .into_iter()
                .chain(avx512.then_some(SimdLevel::Avx512));
            return levels.map(Self).collect();
        }
        vec![Self::PORTABLE]
    }

    pub(super) fn level(self) -> SimdLevel {
        self.0
    }

    /// The name that reports use. Results are bit-identical only under the same name.
    pub fn name(self) -> &'static str {
        match self.0 {
            SimdLevel::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx2 => "avx2",
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx512 => "avx512",
        }
    }

    /// Runs `work` compiled for this instruction set, or for AVX2 in place of AVX-512.
    ///
    /// Only inlined code is compiled for it, so mark the closure and the hot functions that it
    /// calls `#[inline(always)]`:
    ///
    /// ```
    /// # use hardloop_numerics::linalg::Isa;
    /// let sum = Isa::detect().run(
    ///     #[inline(always)]
    ///     |math| math.mul_add(2.0, 3.0, 1.0),
    /// );
    /// assert_eq!(sum, 7.0);
    /// ```
    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce(Math) -> T) -> T {
        match self.0 {
            SimdLevel::Portable => work(Math::PORTABLE),
            #[cfg(target_arch = "x86_64")]
            // SAFETY: only `available` makes these levels, after detecting AVX2 and FMA.
            SimdLevel::Avx2 | SimdLevel::Avx512 => unsafe { with_avx2(work) },
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
fn with_avx2<T>(work: impl FnOnce(Math) -> T) -> T {
    work(Math::FUSED)
}

/// The arithmetic of the instruction set in use. It is a constant once inlined, and costs nothing.
#[derive(Clone, Copy, Debug)]
pub struct Math {
    fused: bool,
}

impl Math {
    /// The arithmetic of [`Isa::PORTABLE`].
    pub const PORTABLE: Self = Self {
        fused: cfg!(target_arch = "aarch64"),
    };

    #[cfg(target_arch = "x86_64")]
    pub(super) const FUSED: Self = Self { fused: true };

    /// `a * b + c`, in one instruction where there is one. `f64::mul_add` would be a slow library
    /// call where there is none.
    #[inline(always)]
    pub fn mul_add(self, a: f64, b: f64, c: f64) -> f64 {
        if self.fused {
            a.mul_add(b, c)
        } else {
            a * b + c
        }
    }
}
