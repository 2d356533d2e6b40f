//! Solvers and orderings by name.

use std::{fmt::Debug, sync::Arc};

use super::{
    isa::Isa,
    solver::{Analyse, AnalyseError},
};

/// Declares an enum whose variants have names in rig files. The first is the default.
macro_rules! named {
    ($(#[$doc:meta])* $type:ident { $($(#[$about:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub enum $type {
            #[default]
            $($(#[$about])* $variant,)*
        }

        impl $type {
            /// Every choice.
            pub const ALL: &[Self] = &[$(Self::$variant),*];
            /// The name of every choice.
            pub const NAMES: &[&str] = &[$($name),*];

            /// The choice of this name.
            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|choice| choice.name() == name)
            }

            /// The name in rig files and reports.
            pub fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }
        }
    };
}

named! {
    /// A software solver.
    SolverKind {
        /// Chosen from the pattern alone, so that the same rig gives the same bits.
        Auto = "auto",
        /// Block-sparse LDLᵀ with vector kernels.
        Ldlt = "ldlt",
        /// Dense LU with partial pivoting.
        DenseLu = "dense-lu",
        /// Sparse LU with partial pivoting.
        SparseLu = "sparse-lu",
        /// Cholesky of the mass matrix, then of the Schur complement.
        Schur = "schur",
        /// SuiteSparse's KLU.
        Klu = "klu",
        /// SuiteSparse's UMFPACK.
        Umfpack = "umfpack",
        /// SuiteSparse's CHOLMOD, by way of the Schur complement.
        Cholmod = "cholmod",
    }
}

named! {
    /// The order in which a sparse solver eliminates the blocks.
    Ordering {
        /// Chosen from the pattern alone.
        Auto = "auto",
        /// The order of the model.
        Natural = "natural",
        /// Approximate minimum degree.
        Amd = "amd",
        /// Column approximate minimum degree.
        Colamd = "colamd",
        /// Nested dissection.
        NestedDissection = "nested-dissection",
    }
}

impl SolverKind {
    /// Fails if this build lacks it: SuiteSparse needs the cargo feature `suitesparse`.
    pub fn check_built(self) -> Result<(), AnalyseError> {
        if cfg!(feature = "suitesparse")
            || !matches!(self, Self::Klu | Self::Umfpack | Self::Cholmod)
        {
            return Ok(());
        }
        Err(AnalyseError(format!(
            "the solver `{}` is not in this build; install SuiteSparse (libsuitesparse-dev) and \
             build with `--features suitesparse`",
            self.name()
        )))
    }
}

/// Hardware that solves in place of software.
pub trait Offload: Debug + Send + Sync {
    /// Makes solvers that use it where they can, and `software` where they cannot.
    fn with_fallback(self: Arc<Self>, software: Method) -> Arc<dyn Analyse>;
}

/// A software solver, its ordering and its kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Method {
    /// The factorisation.
    pub solver: SolverKind,
    /// The ordering, which a dense solver has no use for.
    pub ordering: Ordering,
    /// The instruction set of the kernels.
    pub isa: Isa,
}

impl Method {
    /// A solver and an ordering, with the fastest kernels of this processor.
    pub fn new(solver: SolverKind, ordering: Ordering) -> Self {
        Self {
            solver,
            ordering,
            isa: Isa::detect(),
        }
    }
}

impl Default for Method {
    fn default() -> Self {
        Self::new(SolverKind::Auto, Ordering::Auto)
    }
}
