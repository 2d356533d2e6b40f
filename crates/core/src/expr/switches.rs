//! The discontinuities of formulas, and their regularisation.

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

impl Graph {
    /// Finds the switches among `rates` that depend on `states`, and gives each a ramp. `rates` and
    /// `others` become the terms that use those.
    ///
    /// Within a ramp a condition is a fraction, and `if` blends its branches. That is how equations
    /// slide along a switching surface (Filippov).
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
            let Opcode::Apply(operation) = opcode else {
                continue;
            };
            if let Some(blend) = self.blend(operation, operands, fractions) {
                (new[index], is_fraction[index]) = (blend, operation != Select);
            } else if reads_state[index] && in_rates.binary_search(&term).is_ok() {
                let found = self.switch(operation, operands, &mut new[index]);
                is_fraction[index] = found.is_some_and(|it| it.ramp.is_some()) && operation != Sign;
                switches.extend(found);
            }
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
            _ => {
                let [_, then, otherwise] = operands;
                // One branch may not exist on the other's side, as a root of the argument does not.
                let finite = self.apply(FiniteOrZero, &[otherwise]);
                let parts = [[a, self.apply(FiniteOrZero, &[then])], [not_a, finite]];
                let parts = parts.map(|pair| self.apply(Multiply, &pair));
                let mixed = self.apply(Add, &parts);
                let unless_false = self.apply(Select, &[not_a, mixed, then]);
                self.apply(Select, &[a, unless_false, otherwise])
            }
        })
    }
}
