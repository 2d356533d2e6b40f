//! DAVE-ML (ANSI/AIAA S-119) files, compiled so that they evaluate without allocating.
//!
//! Whatever would change a result and is not supported is refused by name.

mod checks;
mod functions;
mod mathml;
mod program;
mod read;
mod units;

use std::sync::Arc;

pub use checks::{Check, Mismatch};
pub(super) use units::unit_size;

use hardloop_core::input::{Loader, Place, Result, Source, xml};
use hardloop_numerics::table::{Range, RangeLimiter};
use program::Program;

const ROOT: (&str, &str) = ("DAVE-ML", "DAVEfunc");

/// A `variableDef`.
#[derive(Clone, Debug)]
pub struct Variable {
    /// Its `varID`.
    pub id: String,
    /// Its `name`, which is where the standard's names are.
    pub name: String,
    /// Its `units`.
    pub units: String,
    /// Its `initialValue`.
    pub initial: Option<f64>,
    /// Whether a calculation or a function gives its value.
    pub is_computed: bool,
    /// Where it is defined.
    pub place: Place,
}

/// A compiled file. A variable goes by its index in [`variables`](Self::variables).
#[derive(Clone, Debug)]
pub struct Model {
    variables: Vec<Variable>,
    program: Program,
}

impl Model {
    /// Compiles a file. `loader` takes any warnings.
    pub fn compile(source: &Arc<Source>, loader: &mut Loader) -> Result<Self> {
        xml::with_root(source, ROOT, |root| read::compile(root, loader))
    }

    /// Compiles a file, and evaluates its own check cases.
    pub fn check(source: &Arc<Source>, loader: &mut Loader) -> Result<(Self, Vec<Check>)> {
        xml::with_root(source, ROOT, |root| {
            let model = read::compile(root, loader)?;
            let checks = checks::run(root, &model)?;
            Ok((model, checks))
        })
    }

    /// Its variables, in the file's order.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// The first variable of this `name`, or else the one of this `varID`.
    pub fn find(&self, name: &str) -> Option<usize> {
        let all = || self.variables.iter();
        (all().position(|variable| variable.name == name))
            .or_else(|| all().position(|variable| variable.id == name))
    }

    /// Sets a variable that is not computed. One with no value is NaN.
    #[inline]
    pub fn set(&mut self, variable: usize, value: f64) {
        self.program.registers[variable] = value;
    }

    /// A variable's value, as of the last evaluation.
    #[inline]
    pub fn get(&self, variable: usize) -> f64 {
        self.program.registers[variable]
    }

    /// Computes every variable, and returns whether a table's range was left. If `extrapolates`,
    /// every table goes on linearly, whatever the file says.
    pub fn evaluate(&mut self, extrapolates: bool) -> bool {
        let mut limiter = RangeLimiter::new(extrapolates);
        self.program.run(&mut limiter);
        limiter.is_exceeded
    }

    /// The values of a variable for which no table that it indexes is clamped.
    pub(super) fn range_of(&self, variable: usize) -> Range {
        let searches = self.program.searches.iter();
        let own = searches.filter(|search| search.input == variable);
        own.fold(Range::ALL, |range, search| range.intersect(search.range))
    }
}
