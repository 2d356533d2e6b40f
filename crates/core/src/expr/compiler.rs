//! From a graph to programs.

use std::collections::HashMap;

use super::{Graph, Program, STACK_DEPTH, Term, Token, program::Opcode};

/// The registers of a single formula's stack. A conversion of units adds a value to it.
const STACK_REGISTERS: usize = STACK_DEPTH + 2;
/// Those, and then some for the parts that it repeats.
pub(super) const FORMULA_REGISTERS: usize = STACK_REGISTERS + 6;

/// Compiles parts of one graph, which may grow meanwhile, to programs on one array of registers.
#[derive(Clone, Debug, Default)]
pub struct Compiler {
    /// The register of each term that has one.
    assigned: HashMap<Term, u32>,
    registers: Vec<f64>,
}

impl Compiler {
    /// The register of a constant or a variable, or of a term that a program computes.
    pub fn register(&mut self, graph: &Graph, term: Term) -> usize {
        *self.assigned.entry(term).or_insert_with(|| {
            self.registers.push(graph.as_constant(term).unwrap_or(0.0));
            self.registers.len() as u32 - 1
        }) as usize
    }

    /// A program for `roots`, and their registers. It relies on the programs of `computed` having run.
    pub fn compile(
        &mut self,
        graph: &Graph,
        roots: &[Term],
        computed: &[Term],
    ) -> (Program, Vec<usize>) {
        let known = graph.reachable(computed);
        let mut depths = vec![0; graph.nodes.len()];
        let mut pending = Vec::new();
        for term in graph.reachable(roots) {
            if let Some(operands) = graph.operands(term)
                && known.binary_search(&term).is_err()
            {
                let depth = operands
                    .iter()
                    .fold(0, |most, it| depths[it.index()].max(most));
                depths[term.index()] = depth + 1;
                pending.push((depth, graph.nodes[term.index()].0, term, operands));
            }
        }
        // Copies of one formula have equal depths, so this order makes long batches of them.
        pending.sort_unstable();
        let code = pending.into_iter().map(|(_, opcode, term, operands)| {
            let operands = operands.map(|operand| self.register(graph, operand) as u32);
            (opcode, self.register(graph, term) as u32, operands)
        });
        let program = Program::new(code, &graph.tables);
        let registers = roots.iter().map(|&root| self.register(graph, root));
        (program, registers.collect())
    }

    /// The registers, with the constants in place.
    pub fn into_registers(self) -> Vec<f64> {
        self.registers
    }
}

/// A program for one formula that leaves its value in the register that is returned, and needs only
/// [`FORMULA_REGISTERS`].
pub(super) fn compile_formula(tokens: &[Token], variables: usize) -> (Program, usize) {
    let mut graph = Graph::default();
    let variables: Vec<Term> = (0..variables).map(|_| graph.variable()).collect();
    let (mut stack, mut terms, mut uses) = (Vec::new(), Vec::new(), HashMap::new());
    for &token in tokens {
        let operands = stack.split_off(stack.len() - token.operands());
        let term = match token {
            // Alone, a formula has no tables.
            Token::LookUp { .. } => graph.constant(f64::NAN),
            _ => graph.token(token, &operands, &variables),
        };
        *uses.entry(term).or_insert(0) += 1;
        stack.push(term);
        terms.push(term);
    }

    // The stack holds each value's register.
    let (mut stack, mut code, mut shared) = (Vec::new(), Vec::new(), Vec::new());
    for (&token, term) in tokens.iter().zip(terms) {
        let operands: Vec<u32> = stack.split_off(stack.len() - token.operands());
        if let Some(index) = shared.iter().position(|&it| it == term) {
            stack.push((STACK_REGISTERS + index) as u32);
            continue;
        }
        let mut target = stack.len() as u32;
        let (opcode, operands) = match token {
            Token::Apply(operation) if graph.operands(term).is_some() => {
                if uses[&term] > 1 && STACK_REGISTERS + shared.len() < FORMULA_REGISTERS {
                    target = (STACK_REGISTERS + shared.len()) as u32;
                    shared.push(term);
                }
                let registers = std::array::from_fn(|k| operands[k % operands.len()]);
                (Opcode::Apply(operation), registers)
            }
            _ => graph.nodes[term.index()],
        };
        code.push((opcode, target, operands));
        stack.push(target);
    }
    let result = stack.last().map_or(0, |&last| last as usize);
    (Program::new(without_dead_code(code, result), &[]), result)
}

/// Folding and sharing leave instructions whose results nothing reads.
fn without_dead_code(
    mut code: Vec<(Opcode, u32, [u32; 3])>,
    result: usize,
) -> Vec<(Opcode, u32, [u32; 3])> {
    let mut is_live = [false; FORMULA_REGISTERS];
    is_live[result] = true;
    code.reverse();
    code.retain(|&(opcode, target, operands)| {
        let is_read = std::mem::take(&mut is_live[target as usize]);
        if is_read && matches!(opcode, Opcode::Apply(_)) {
            operands.iter().for_each(|&it| is_live[it as usize] = true);
        }
        is_read
    });
    code.reverse();
    code
}
