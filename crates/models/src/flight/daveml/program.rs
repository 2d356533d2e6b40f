//! What a file compiles to: straight-line code over numbered registers.

use hardloop_numerics::table::{Axis, Cell, MAX_AXES, Range, RangeLimiter, Table};

#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The variables in the file's order, then constants and intermediate values.
    pub registers: Vec<f64>,
    /// Each operation, and the register that it writes.
    pub operations: Vec<(usize, Operation)>,
    pub searches: Vec<Search>,
    pub tables: Vec<Table<1>>,
}

#[derive(Clone, Debug)]
pub enum Operation {
    Add(usize, usize),
    Multiply(usize, usize),
    Unary(fn(f64) -> f64, usize),
    /// NaN in either operand gives NaN, so that no comparison hides it.
    Binary(fn(f64, f64) -> f64, usize, usize),
    Select {
        condition: usize,
        then: usize,
        otherwise: usize,
    },
    Clamp(usize, Range),
    /// Runs the search of this index, and passes its input on.
    Search(usize),
    /// A table, and a search for each of its axes.
    LookUp(usize, Vec<usize>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpolation {
    Linear,
    Nearest,
    Floor,
    Ceiling,
}

/// One variable on one axis. Every table that has both shares it.
#[derive(Clone, Debug)]
pub struct Search {
    pub input: usize,
    pub axis: Axis,
    pub range: Range,
    pub interpolation: Interpolation,
    pub found: Cell,
}

impl Search {
    pub fn is_same_as(&self, other: &Self) -> bool {
        (self.input, self.range, self.interpolation)
            == (other.input, other.range, other.interpolation)
            && self.axis == other.axis
    }

    fn run(&mut self, value: f64, limiter: &mut RangeLimiter) {
        self.found = self.axis.locate(limiter.limit(self.range, value));
        let weight = self.found.weight;
        self.found.weight = match self.interpolation {
            Interpolation::Linear => weight,
            Interpolation::Nearest => weight.clamp(0.0, 1.0).round(),
            Interpolation::Floor => weight.clamp(0.0, 1.0).floor(),
            Interpolation::Ceiling => weight.clamp(0.0, 1.0).ceil(),
        };
    }
}

impl Program {
    pub fn constant(&mut self, value: f64) -> usize {
        self.registers.push(value);
        self.registers.len() - 1
    }

    /// Appends an operation, and returns the register of its result.
    pub fn push(&mut self, operation: Operation) -> usize {
        let result = self.constant(f64::NAN);
        self.operations.push((result, operation));
        result
    }

    pub fn run(&mut self, limiter: &mut RangeLimiter) {
        let registers = &mut self.registers[..];
        for (result, operation) in &self.operations {
            registers[*result] = match *operation {
                Operation::Add(a, b) => registers[a] + registers[b],
                Operation::Multiply(a, b) => registers[a] * registers[b],
                Operation::Unary(function, a) => function(registers[a]),
                Operation::Binary(function, a, b) => match (registers[a], registers[b]) {
                    (a, b) if a.is_nan() || b.is_nan() => f64::NAN,
                    (a, b) => function(a, b),
                },
                Operation::Select {
                    condition,
                    then,
                    otherwise,
                } => match registers[condition] {
                    0.0 => registers[otherwise],
                    unknown if unknown.is_nan() => unknown,
                    _ => registers[then],
                },
                Operation::Clamp(a, range) => range.clamp(registers[a]),
                Operation::Search(index) => {
                    let search = &mut self.searches[index];
                    search.run(registers[search.input], limiter);
                    registers[search.input]
                }
                Operation::LookUp(table, ref searches) => {
                    let (table, cell) = (&self.tables[table], |index: usize| {
                        self.searches[index].found
                    });
                    match searches[..] {
                        [a] => table.at(&[cell(a)])[0],
                        [a, b] => table.at(&[cell(a), cell(b)])[0],
                        _ => {
                            let mut cells = [Cell::default(); MAX_AXES];
                            for (slot, &search) in cells.iter_mut().zip(searches) {
                                *slot = cell(search);
                            }
                            table.at(&cells[..searches.len()])[0]
                        }
                    }
                }
            };
        }
    }
}
