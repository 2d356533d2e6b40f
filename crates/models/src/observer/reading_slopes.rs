//! The exact derivatives of an observer's readings.

use super::layout::{OutputFormula, Variable};
use hardloop_core::expr::{Compiler, Graph, Program};

pub struct ReadingSlopes {
    program: Program,
    registers: Vec<f64>,
    /// Each variable, with the registers of its value and of its change.
    variables: Vec<(Variable, [usize; 2])>,
    /// The register of each reading's change, before its conversion and its bias.
    results: Vec<usize>,
}

impl ReadingSlopes {
    pub fn new(readings: &[OutputFormula]) -> Self {
        let mut graph = Graph::default();
        let (mut slots, mut pairs, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for reading in readings {
            let term = |&slot: &Variable| match slot {
                Variable::Constant(value) => graph.constant(value),
                _ => {
                    let value = graph.variable();
                    slots.push(slot);
                    pairs.push((value, graph.variable()));
                    value
                }
            };
            let terms: Vec<_> = reading.variables.iter().map(term).collect();
            values.push(match &reading.expression {
                Some(expression) => expression.add_to(&mut graph, &terms),
                None => terms[0],
            });
        }
        let changes = graph.tangents(&values, &pairs);
        let mut compiler = Compiler::default();
        let (program, results) = compiler.compile(&graph, &changes, &[]);
        let registers = pairs
            .into_iter()
            .map(|pair| <[_; 2]>::from(pair).map(|term| compiler.register(&graph, term)));
        Self {
            variables: slots.into_iter().zip(registers).collect(),
            registers: compiler.into_registers(),
            program,
            results,
        }
    }

    /// Writes the change of each reading, given the value and the change of each variable.
    pub fn evaluate(
        &mut self,
        readings: &[OutputFormula],
        variable: impl Fn(Variable) -> [f64; 2],
        changes: &mut [f64],
    ) {
        for &(slot, [value, change]) in &self.variables {
            [self.registers[value], self.registers[change]] = variable(slot);
        }
        self.program.run(&mut self.registers);
        for ((change, reading), &result) in changes.iter_mut().zip(readings).zip(&self.results) {
            *change = reading.conversion.scale * self.registers[result]
                + reading.bias.map_or(0.0, |slot| variable(slot)[1]);
        }
    }
}
