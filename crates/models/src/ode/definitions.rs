//! What a model file says of its states and expressions, before their names are resolved.

use std::sync::Arc;

use hardloop_core::{
    dynamics::EquationState,
    expr::{Expression, Inferred, Table, TableUnits},
    input::{Place, Result},
};

/// What a variable of a formula stands for.
#[derive(Clone, Debug)]
pub enum Operand {
    /// A parameter's value and unit.
    Constant(f64, Inferred),
    /// The whole model's input of this index.
    Input(usize),
    /// The formula of this index.
    Formula(usize),
    /// A state, an expression or a motion, which may be defined later, by its name in the whole model.
    Name(String),
}

/// A formula in a model file.
#[derive(Clone, Debug)]
pub struct Formula {
    pub expression: Expression,
    /// One for each of the expression's variables.
    pub operands: Vec<Operand>,
    pub place: Place,
    /// Its name in the whole model, if it is in `[expression]`.
    pub name: Option<String>,
    /// The unit that it is declared to have, which may be empty.
    pub unit: String,
    /// What goes before its file's names in the whole model, and that file's parameters, for
    /// suggestions.
    pub file: Arc<(String, Vec<String>)>,
}

/// A `[state.NAME]`.
#[derive(Clone, Debug)]
pub struct State {
    pub name: String,
    pub unit: String,
    pub initial: f64,
    /// The index of the formula of its rate.
    pub rate: usize,
    /// Its `min` and `max`, which may be infinite.
    pub limits: [f64; 2],
    /// The least size against which its error is judged.
    pub nominal: f64,
    /// Its typical magnitude, which scales an observer's defaults.
    pub size: f64,
    /// Whether it starts at equilibrium, if it says so itself.
    pub settles: Option<bool>,
}

/// A formula whose value a mechanism reads.
#[derive(Clone, Copy, Debug)]
pub struct Law {
    pub formula: usize,
    /// The SI unit in which an element takes it, or "" for any. A part's input has a unit of its own.
    pub si_unit: Option<&'static str>,
}

/// The states, formulas and tables of a whole model.
#[derive(Clone, Default)]
pub struct Definitions {
    pub states: Vec<State>,
    pub formulas: Vec<Formula>,
    pub laws: Vec<Law>,
    pub tables: Vec<Arc<dyn Table>>,
    pub table_units: Vec<TableUnits>,
    /// Whether the file says `start = "equilibrium"`.
    pub starts_at_equilibrium: bool,
    /// The inputs that stand for parameters, which an observer estimates.
    pub parameter_inputs: Vec<usize>,
}

impl Definitions {
    /// Whether the model is a mechanism whose forces read only parameters and inputs.
    pub fn is_empty(&self) -> bool {
        self.formulas.is_empty()
    }

    /// The states, for a model in whose error states they begin at `first`.
    pub fn equation_states(&self, first: usize) -> Vec<EquationState> {
        let states = (first..).zip(&self.states);
        let states = states.map(|(index, state)| EquationState {
            index,
            size: state.size,
            min: state.limits[0],
            max: state.limits[1],
        });
        states.collect()
    }

    /// Returns the formula's index.
    pub fn add(&mut self, formula: Formula) -> usize {
        self.formulas.push(formula);
        self.formulas.len() - 1
    }
}

/// The positions and velocities of a mechanism, which formulas may read.
pub trait Motions {
    /// The index and the unit of a motion, or `None` if the mechanism has no output of this name.
    /// Indices count up from zero, and a name keeps its own.
    fn resolve(&mut self, name: &str, place: &Place) -> Result<Option<(usize, &'static str)>>;

    /// Every name, for suggestions.
    fn names(&self) -> Vec<String>;
}
