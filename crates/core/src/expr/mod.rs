//! Arithmetic expressions, compiled once and then evaluated without allocating.
//!
//! A rig's formula is an [`Expression`]. A model's formulas join in one [`Graph`], which also gives
//! their derivatives. Both become [`Program`]s.
//!
//! NaN passes through every operator and function, comparisons too, so that an invalid input
//! can never turn into a plausible result.

mod compiler;
mod derivative;
mod dimension;
mod graph;
mod operation;
mod parser;
mod program;
mod switches;
#[cfg(test)]
mod tests;
mod token;
mod units;

pub use compiler::Compiler;
pub use derivative::Gradient;
pub use dimension::{Dimension, Inferred, TableUnits, compound_conversion};
pub use graph::{Graph, Term};
use operation::Operation;
pub use operation::function_names;
pub use parser::{SyntaxError, TableLookup, check_name};
pub use program::{Instruction, Program, Table};
pub use switches::Switch;
use token::{STACK_DEPTH, Token};
pub use units::{Conflict, Unit, UnitSource};

/// A compiled expression.
#[derive(Clone, Debug)]
pub struct Expression {
    /// In postfix order.
    tokens: Vec<Token>,
    variables: Vec<String>,
    program: Program,
    /// The register in which the program leaves the value.
    result: usize,
}

impl Expression {
    /// Compiles `text`.
    pub fn compile(text: &str) -> Result<Self, SyntaxError> {
        Self::compile_with_tables(text, &|_| None)
    }

    /// Compiles `text`, which may call tables. Only a [`Graph`] that has them can evaluate those.
    pub fn compile_with_tables(text: &str, tables: TableLookup<'_>) -> Result<Self, SyntaxError> {
        let (tokens, variables) = parser::parse(text, tables)?;
        Ok(Self::new(tokens, variables))
    }

    fn new(tokens: Vec<Token>, variables: Vec<String>) -> Self {
        let (program, result) = compiler::compile_formula(&tokens, variables.len());
        Self {
            tokens,
            variables,
            program,
            result,
        }
    }

    /// The expression that is nothing but its one variable.
    pub fn identity() -> Self {
        Self::new(vec![Token::Variable(0)], vec![String::new()])
    }

    /// The same, times `factor`.
    #[must_use]
    pub fn scaled(&self, factor: f64) -> Self {
        let scale = [Token::Constant(factor), Token::Apply(Operation::Scale)];
        Self::new([&self.tokens[..], &scale].concat(), self.variables.clone())
    }

    /// The names that it uses, in the order that [`evaluate`](Self::evaluate) takes them.
    pub fn variables(&self) -> &[String] {
        &self.variables
    }

    /// The name, if the expression is nothing but one.
    pub fn as_variable(&self) -> Option<&str> {
        match self.tokens[..] {
            [Token::Variable(index)] => Some(&self.variables[index]),
            _ => None,
        }
    }

    /// Whether it calls a table.
    pub fn has_table(&self) -> bool {
        (self.tokens.iter()).any(|token| matches!(token, Token::LookUp { .. }))
    }

    /// Adds it to `graph`, given the term of each variable.
    pub fn add_to(&self, graph: &mut Graph, variables: &[Term]) -> Term {
        let mut stack = Vec::new();
        for &token in &self.tokens {
            let operands = stack.split_off(stack.len() - token.operands());
            stack.push(match token {
                Token::Apply(Operation::Power) => graph.power(operands[0], operands[1]),
                _ => graph.token(token, &operands, variables),
            });
        }
        stack[0]
    }

    /// The value, given one for each variable. A missing one counts as NaN.
    #[inline]
    pub fn evaluate(&self, values: &[f64]) -> f64 {
        self.evaluate_with(|index| values.get(index).copied().unwrap_or(f64::NAN))
    }

    /// The value, where `value_of` gives a variable's value from its index.
    #[inline]
    pub fn evaluate_with(&self, value_of: impl Fn(usize) -> f64) -> f64 {
        match self.tokens[..] {
            [Token::Variable(index)] => value_of(index),
            [Token::Constant(value)] => value,
            _ => self.run(&value_of),
        }
    }

    fn run(&self, value_of: &dyn Fn(usize) -> f64) -> f64 {
        let mut registers = [0.0; compiler::FORMULA_REGISTERS];
        self.program.run_with(&mut registers, value_of);
        registers[self.result]
    }
}
