//! The evaluator: instructions on an array of registers.

use std::{fmt, sync::Arc};

use super::Operation;

/// A look-up table that formulas can call. It is linear along each axis between its breakpoints.
pub trait Table: Send + Sync {
    /// How many arguments it takes, at most three.
    fn axes(&self) -> usize;

    /// The value at `point`, differentiated along each axis whose bit is set in `slopes`.
    fn at(&self, point: [f64; 3], slopes: u8) -> f64;

    /// Writes [`at`](Self::at) to the target of each instruction, whose operands are the point.
    fn at_each(&self, batch: &[Instruction], registers: &mut [f64], slopes: u8) {
        each(batch, registers, |values, point| {
            self.at(point.map(|register| values[register as usize]), slopes)
        });
    }
}

/// The register of a result, and those of its operands.
pub type Instruction = (u32, [u32; 3]);

impl fmt::Debug for dyn Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a table of {} axes", self.axes())
    }
}

/// What an instruction does with its three operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Opcode {
    /// The operands are the low and the high half of a number.
    Constant,
    /// The first operand is a variable's index.
    Variable,
    Apply(Operation),
    /// A table's index, and the axes to differentiate along.
    LookUp(u32, u8),
}

/// The operands of an [`Opcode::Constant`].
pub(super) fn encode(value: f64) -> [u32; 3] {
    [value.to_bits() as u32, (value.to_bits() >> 32) as u32, 0]
}

pub(super) fn decode([low, high, _]: [u32; 3]) -> f64 {
    f64::from_bits(u64::from(high) << 32 | u64::from(low))
}

/// Compiled formulas. Neighbouring instructions of one opcode form a batch, which is one loop.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// Each batch's opcode and length.
    batches: Vec<(Opcode, u32)>,
    instructions: Vec<Instruction>,
    tables: Vec<Arc<dyn Table>>,
}

impl Program {
    pub(super) fn new(
        code: impl IntoIterator<Item = (Opcode, u32, [u32; 3])>,
        tables: &[Arc<dyn Table>],
    ) -> Self {
        let (mut batches, mut instructions) = (Vec::new(), Vec::new());
        for (opcode, target, operands) in code {
            match batches.last_mut() {
                Some((last, length)) if *last == opcode => *length += 1,
                _ => batches.push((opcode, 1)),
            }
            instructions.push((target, operands));
        }
        Self {
            batches,
            instructions,
            tables: tables.to_vec(),
        }
    }

    /// How many operations a run takes.
    pub fn operations(&self) -> usize {
        self.instructions.len()
    }

    /// Runs on the registers of the [`Compiler`](super::Compiler) that made it.
    pub fn run(&self, registers: &mut [f64]) {
        self.run_with(registers, &|_| f64::NAN);
    }

    pub(super) fn run_with(&self, registers: &mut [f64], variable: &dyn Fn(usize) -> f64) {
        use Operation::{Add, Divide, Multiply, Negate, Subtract};
        let mut rest = &self.instructions[..];
        for &(opcode, length) in &self.batches {
            let (batch, later) = rest.split_at(length as usize);
            rest = later;
            match opcode {
                Opcode::Constant => each(batch, registers, |_, bits| decode(bits)),
                Opcode::Variable => each(batch, registers, |_, [index, ..]| variable(index as _)),
                // The common operations have loops of their own, with no branch inside.
                Opcode::Apply(Add) => binary(batch, registers, |a, b| a + b),
                Opcode::Apply(Subtract) => binary(batch, registers, |a, b| a - b),
                Opcode::Apply(Multiply) => binary(batch, registers, |a, b| a * b),
                Opcode::Apply(Divide) => binary(batch, registers, |a, b| a / b),
                Opcode::Apply(Negate) => binary(batch, registers, |a, _| -a),
                Opcode::Apply(operation) => each(batch, registers, |values, [a, b, c]| {
                    operation.apply(values[a as usize], values[b as usize], values[c as usize])
                }),
                Opcode::LookUp(table, slopes) => {
                    self.tables[table as usize].at_each(batch, registers, slopes);
                }
            }
        }
    }
}

#[inline(always)]
fn each(batch: &[Instruction], registers: &mut [f64], value: impl Fn(&[f64], [u32; 3]) -> f64) {
    for &(target, operands) in batch {
        registers[target as usize] = value(registers, operands);
    }
}

#[inline(always)]
fn binary(batch: &[Instruction], registers: &mut [f64], value: impl Fn(f64, f64) -> f64) {
    each(batch, registers, |values, [a, b, _]| {
        value(values[a as usize], values[b as usize])
    });
}
