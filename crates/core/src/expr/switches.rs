//! The discontinuities of formulas, and their regularisation.

use std::collections::HashMap;

use super::{
    Graph,
    Operation::{self, *},
    Term,
    program::Opcode,
};

/// A discontinuity: a comparison, a `sign`, or the rounding in `floor`, `ceil`, `round` or `%`.
#[derive(Clone, Copy, Debug)]
pub struct Switch {
    /// A whole number, which changes when the switch does. Within a ramp it is a fraction.
    pub position: Term,
    /// For a comparison or a `sign`: how far its argument is from the switching point, and a new
    /// variable. While that is above zero, it is the width of a ramp that replaces the step.
    pub ramp: Option<[Term; 2]>,
}

/// The most switches by whose sides one term is split, which doubles its cost for each.
const MAX_SPLITS: usize = 3;

impl Graph {
    /// The arguments of the sines and cosines among `rates` that depend on `variables`.
    pub fn phases(&self, rates: &[Term], variables: &[Term]) -> Vec<Term> {
        let (mut varies, mut phases) = (vec![false; self.nodes.len()], Vec::new());
        variables.iter().for_each(|it| varies[it.index()] = true);
        for term in self.reachable(rates) {
            if let Some(operands) = self.operands(term) {
                varies[term.index()] = operands.iter().any(|it| varies[it.index()]);
                let is_periodic = matches!(self.nodes[term.index()].0, Opcode::Apply(Sin | Cos));
                phases.extend((is_periodic && varies[term.index()]).then_some(operands[0]));
            }
        }
        phases
    }

    /// Finds the switches among `rates` that depend on `states`, and gives each a ramp. `rates` and
    /// `others` become the terms that use those.
    ///
    /// Within a ramp a condition is a fraction, and each formula is that blend of its values on the
    /// two sides. That is how equations slide along a switching surface (Filippov).
    pub fn regularise(
        &mut self,
        states: &[Term],
        rates: &mut [Term],
        others: &mut [Term],
    ) -> Vec<Switch> {
        let in_rates = self.reachable(rates);
        let mut new: Vec<Term> = (0..self.nodes.len() as u32).map(Term).collect();
        let (mut reads_state, mut is_fraction) = (vec![false; new.len()], vec![false; new.len()]);
        states
            .iter()
            .for_each(|state| reads_state[state.index()] = true);
        // The switches that each term reads, each as its value and its position.
        let mut sources: Vec<Vec<[Term; 2]>> = vec![Vec::new(); new.len()];
        let mut switches = Vec::new();
        for term in self.reachable(&[&*rates, others].concat()) {
            let Some(old) = self.operands(term) else {
                continue;
            };
            let (index, opcode) = (term.index(), self.nodes[term.index()].0);
            let (operands, fractions) = (
                old.map(|it| new[it.index()]),
                old.map(|it| is_fraction[it.index()]),
            );
            reads_state[index] = old.iter().any(|it| reads_state[it.index()]);
            new[index] = self.compute(opcode, &operands);
            let read = old.map(|it| sources[it.index()].clone());
            let mut own = read.concat();
            own.sort_unstable();
            own.dedup();
            own.truncate(MAX_SPLITS);
            if let Opcode::Apply(operation) = opcode {
                if let Some(blend) = self.blend(operation, operands, fractions) {
                    (new[index], is_fraction[index]) = (blend, operation != Select);
                } else if reads_state[index]
                    && in_rates.binary_search(&term).is_ok()
                    && let Some(switch) = self.switch(operation, operands, &mut new[index])
                {
                    is_fraction[index] = switch.ramp.is_some() && operation != Sign;
                    sources[index].extend(switch.ramp.map(|_| [new[index], switch.position]));
                    switches.push(switch);
                    continue;
                }
            }
            for source in &own {
                let reads = read.each_ref().map(|sources| sources.contains(source));
                if !is_affine(opcode, reads, fractions[0]) {
                    new[index] = self.blend_sides(new[index], *source);
                }
            }
            sources[index] = own;
        }
        for term in rates.iter_mut().chain(others) {
            *term = new[term.index()];
        }
        switches
    }

    /// The switch of an operation, if it is one. `value` then takes its ramp into account.
    fn switch(
        &mut self,
        operation: Operation,
        [a, b, _]: [Term; 3],
        value: &mut Term,
    ) -> Option<Switch> {
        let [zero, one] = [0.0, 1.0].map(|it| self.constant(it));
        let distance = match operation {
            Floor | Ceil | Round | Remainder => {
                let quotient = self.apply(Divide, &[a, b]);
                let position = if operation == Remainder {
                    self.apply(Floor, &[quotient])
                } else {
                    *value
                };
                return Some(Switch {
                    position,
                    ramp: None,
                });
            }
            Sign => a,
            Greater | LessOrEqual => self.apply(Subtract, &[a, b]),
            Less | GreaterOrEqual => self.apply(Subtract, &[b, a]),
            _ => return None,
        };
        // Each ramp keeps the value at the switching point itself, where a limit may hold a state.
        let width = self.variable();
        let mut ramp = self.apply(Divide, &[distance, width]);
        if matches!(operation, LessOrEqual | GreaterOrEqual) {
            ramp = self.apply(Subtract, &[one, ramp]);
        }
        let low = if operation == Sign {
            self.constant(-1.0)
        } else {
            zero
        };
        let ramp = self.apply(Clamp, &[ramp, low, one]);
        *value = self.apply(Select, &[width, ramp, *value]);
        let position = if operation == Sign {
            self.affine(*value, 0.5, 0.5)
        } else {
            *value
        };
        Some(Switch {
            position,
            ramp: Some([distance, width]),
        })
    }

    /// A logical operation or a choice, if it has a condition that can be a fraction.
    fn blend(
        &mut self,
        operation: Operation,
        operands: [Term; 3],
        fractions: [bool; 3],
    ) -> Option<Term> {
        match operation {
            Not | And | Or if fractions.contains(&true) => {}
            Select if fractions[0] => {}
            _ => return None,
        }
        let [zero, one] = [0.0, 1.0].map(|it| self.constant(it));
        let [a, b] = [0, 1].map(|k| match fractions[k] {
            true => operands[k],
            false => self.apply(NotEqual, &[operands[k], zero]),
        });
        let not_a = self.apply(Subtract, &[one, a]);
        Some(match operation {
            Not => not_a,
            And => self.apply(Multiply, &[a, b]),
            Or => {
                let only_b = self.apply(Multiply, &[not_a, b]);
                self.apply(Add, &[a, only_b])
            }
            _ => self.mix(a, operands[1], operands[2]),
        })
    }

    /// `then` if `fraction` is 1, `otherwise` if it is 0, and in between their weighted mean.
    fn mix(&mut self, fraction: Term, then: Term, otherwise: Term) -> Term {
        let one = self.constant(1.0);
        let rest = self.apply(Subtract, &[one, fraction]);
        // One branch may not exist on the other's side, as a root of the argument does not.
        let parts = [(fraction, then), (rest, otherwise)].map(|(weight, branch)| {
            let finite = self.apply(FiniteOrZero, &[branch]);
            self.apply(Multiply, &[weight, finite])
        });
        let mean = self.apply(Add, &parts);
        let unless_false = self.apply(Select, &[rest, mean, then]);
        self.apply(Select, &[fraction, unless_false, otherwise])
    }

    /// The blend of `term` on a switch's two sides. The square of a mean current is not its heat.
    fn blend_sides(&mut self, term: Term, [value, position]: [Term; 2]) -> Term {
        let low = if value == position { 0.0 } else { -1.0 };
        let [then, otherwise] = [1.0, low].map(|side| self.substitute(term, value, side));
        self.mix(position, then, otherwise)
    }

    /// `root`, with `number` in the place of `replaced`.
    fn substitute(&mut self, root: Term, replaced: Term, number: f64) -> Term {
        let (mut new, mut pending) = (
            HashMap::from([(replaced, self.constant(number))]),
            vec![root],
        );
        while let Some(&term) = pending.last() {
            // No earlier term can read it.
            let done = |it: Term| new.get(&it).copied().or((it < replaced).then_some(it));
            let value = match self.operands(term).filter(|_| done(term).is_none()) {
                None => done(term).unwrap_or(term),
                Some(operands) => match operands.map(done) {
                    [Some(a), Some(b), Some(c)] => {
                        self.compute(self.nodes[term.index()].0, &[a, b, c])
                    }
                    _ => {
                        pending.extend(operands.into_iter().filter(|&it| done(it).is_none()));
                        continue;
                    }
                },
            };
            new.insert(term, value);
            pending.pop();
        }
        new[&root]
    }
}

/// Whether an operation is affine in a switch that these of its operands read.
fn is_affine(opcode: Opcode, [a, b, c]: [bool; 3], is_first_a_fraction: bool) -> bool {
    match opcode {
        Opcode::Apply(Add | Subtract | Negate | Mean | Radians | Degrees) => true,
        Opcode::Apply(Multiply) => !(a && b),
        Opcode::Apply(Divide) => !b,
        Opcode::Apply(Select) => !a || is_first_a_fraction && !b && !c,
        _ => false,
    }
}
