//! Formulas as one graph, in which constants are folded and equal parts are one node.

use std::{collections::HashMap, sync::Arc};

use super::{
    Operation, Token,
    program::{Opcode, Table, decode, encode},
};

/// A value in a [`Graph`]. It comes after all that it is computed from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(pub(super) u32);

impl Term {
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// Formulas of some variables.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// Each term's opcode and operands. Operands that it does not take repeat the first.
    pub(super) nodes: Vec<(Opcode, [u32; 3])>,
    terms: HashMap<(Opcode, [u32; 3]), Term>,
    pub(super) tables: Vec<Arc<dyn Table>>,
    variables: u32,
}

impl Graph {
    /// A new variable.
    pub fn variable(&mut self) -> Term {
        self.variables += 1;
        self.node(Opcode::Variable, [self.variables - 1, 0, 0])
    }

    /// A number.
    pub fn constant(&mut self, value: f64) -> Term {
        self.node(Opcode::Constant, encode(value))
    }

    /// The value of `term`, if it depends on no variable.
    pub fn as_constant(&self, term: Term) -> Option<f64> {
        let (opcode, operands) = self.nodes[term.index()];
        (opcode == Opcode::Constant).then(|| decode(operands))
    }

    /// Makes a table available, under the next index.
    pub fn add_table(&mut self, table: Arc<dyn Table>) {
        self.tables.push(table);
    }

    /// `term * scale + offset`.
    pub fn affine(&mut self, term: Term, scale: f64, offset: f64) -> Term {
        let [scale, offset] = [scale, offset].map(|it| self.constant(it));
        let scaled = self.apply(Operation::Multiply, &[term, scale]);
        self.apply(Operation::Add, &[scaled, offset])
    }

    /// The term of one token of a formula.
    pub(super) fn token(&mut self, token: Token, operands: &[Term], variables: &[Term]) -> Term {
        match token {
            Token::Constant(value) => self.constant(value),
            Token::Variable(index) => variables[index],
            Token::Apply(operation) => self.apply(operation, operands),
            Token::LookUp { table, .. } => self.compute(Opcode::LookUp(table, 0), operands),
        }
    }

    /// A power, by products where the exponent is small and whole. They are many times quicker.
    pub(super) fn power(&mut self, base: Term, exponent: Term) -> Term {
        match self.as_constant(exponent) {
            Some(whole @ (1.0 | 2.0 | 3.0 | 4.0)) => (1..whole as u32).fold(base, |product, _| {
                self.apply(Operation::Multiply, &[product, base])
            }),
            _ => self.apply(Operation::Power, &[base, exponent]),
        }
    }

    pub(super) fn apply(&mut self, operation: Operation, operands: &[Term]) -> Term {
        self.compute(Opcode::Apply(operation), operands)
    }

    pub(super) fn compute(&mut self, opcode: Opcode, operands: &[Term]) -> Term {
        let operands: [Term; 3] = std::array::from_fn(|k| *operands.get(k).unwrap_or(&operands[0]));
        match (opcode, operands.map(|it| self.as_constant(it))) {
            (Opcode::Apply(operation), [Some(a), Some(b), Some(c)]) => {
                self.constant(operation.apply(a, b, c))
            }
            (Opcode::LookUp(table, slopes), [Some(a), Some(b), Some(c)]) => {
                self.constant(self.tables[table as usize].at([a, b, c], slopes))
            }
            (Opcode::Apply(Operation::Select), [Some(condition), ..]) if !condition.is_nan() => {
                operands[if condition != 0.0 { 1 } else { 2 }]
            }
            _ => self.node(opcode, operands.map(|it| it.0)),
        }
    }

    fn node(&mut self, opcode: Opcode, operands: [u32; 3]) -> Term {
        *self.terms.entry((opcode, operands)).or_insert_with(|| {
            self.nodes.push((opcode, operands));
            Term(self.nodes.len() as u32 - 1)
        })
    }

    /// What `term` is computed from, unless it is a constant or a variable.
    pub(super) fn operands(&self, term: Term) -> Option<[Term; 3]> {
        let (opcode, operands) = self.nodes[term.index()];
        (!matches!(opcode, Opcode::Constant | Opcode::Variable)).then(|| operands.map(Term))
    }

    /// `roots` and all that they are computed from, in order.
    pub(super) fn reachable(&self, roots: &[Term]) -> Vec<Term> {
        let mut is_reached = vec![false; self.nodes.len()];
        for root in roots {
            is_reached[root.index()] = true;
        }
        let mut reached = Vec::new();
        for term in (0..self.nodes.len() as u32).rev().map(Term) {
            if is_reached[term.index()] {
                reached.push(term);
                for operand in self.operands(term).into_iter().flatten() {
                    is_reached[operand.index()] = true;
                }
            }
        }
        reached.reverse();
        reached
    }

    /// Whether any of `roots` is computed from `variable`.
    pub fn depends_on(&self, roots: &[Term], variable: Term) -> bool {
        self.reachable(roots).binary_search(&variable).is_ok()
    }

    /// The same for each of `variables`.
    pub fn dependencies(&self, roots: &[Term], variables: &[Term]) -> Vec<bool> {
        let reached = self.reachable(roots);
        let is_reached = |variable| reached.binary_search(variable).is_ok();
        variables.iter().map(is_reached).collect()
    }
}
