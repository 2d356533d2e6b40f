//! Exact derivatives of a graph's terms, as more terms of that graph.
//!
//! A step, as of `sign` or a comparison, has no slope. At a kink the slope is that of one side, and
//! an infinite slope, as of a root at zero, counts as none.

use super::{
    Graph,
    Operation::{self, *},
    Term,
    program::Opcode,
};

/// A term becomes an unknown itself if its gradient, copied to each reader, would add more entries.
const MAX_COPIED_ENTRIES: usize = 16;

/// The derivatives that are not zero, each after the index of its unknown, in order.
pub type Gradient = Vec<(usize, Term)>;

impl Graph {
    /// The change of each of `outputs` for a change of some variables, each paired with its change.
    pub fn tangents(&mut self, outputs: &[Term], changes: &[(Term, Term)]) -> Vec<Term> {
        let mut tangents = vec![None; self.nodes.len()];
        for &(variable, change) in changes {
            tangents[variable.index()] = Some(change);
        }
        for term in self.reachable(outputs) {
            if let Some(operands) = self.operands(term) {
                tangents[term.index()] =
                    self.tangent(term, operands.map(|it| tangents[it.index()]));
            }
        }
        let zero = self.constant(0.0);
        let tangent = |output: &Term| tangents[output.index()].unwrap_or(zero);
        outputs.iter().map(tangent).collect()
    }

    /// The gradient of each of `outputs` by `variables`, and then that of each intermediate unknown.
    ///
    /// A sum over a pack's cells, fed back to every cell, would make the Jacobian dense. Such a term
    /// is therefore an intermediate unknown, numbered on from the variables, which keeps it sparse.
    pub fn sparse_jacobian(&mut self, outputs: &[Term], variables: &[Term]) -> Vec<Gradient> {
        let one = self.constant(1.0);
        let mut gradients = vec![Gradient::new(); self.nodes.len()];
        for (index, variable) in variables.iter().enumerate() {
            gradients[variable.index()] = vec![(index, one)];
        }
        let (terms, mut readers) = (self.reachable(outputs), vec![0; self.nodes.len()]);
        let operands = terms.iter().filter_map(|&term| self.operands(term));
        let distinct =
            operands.flat_map(|[a, b, c]| [Some(a), (b != a).then_some(b), (c != a).then_some(c)]);
        for term in distinct.flatten().chain(outputs.iter().copied()) {
            readers[term.index()] += 1;
        }
        let mut intermediates = Vec::new();
        for term in terms {
            let Some(operands) = self.operands(term) else {
                continue;
            };
            let parts = operands.map(|operand| &gradients[operand.index()]);
            let mut unknowns: Vec<usize> = parts.into_iter().flatten().map(|it| it.0).collect();
            unknowns.sort_unstable();
            unknowns.dedup();
            let entries = unknowns.into_iter().filter_map(|unknown| {
                let slopes = parts.map(|part| Some(part.iter().find(|it| it.0 == unknown)?.1));
                Some((unknown, self.tangent(term, slopes)?))
            });
            let mut gradient: Gradient = entries.collect();
            if gradient.len().saturating_sub(1) * readers[term.index()] > MAX_COPIED_ENTRIES {
                let own = vec![(variables.len() + intermediates.len(), one)];
                intermediates.push(std::mem::replace(&mut gradient, own));
            }
            gradients[term.index()] = gradient;
        }
        let rows = outputs.iter().map(|it| gradients[it.index()].clone());
        rows.chain(intermediates).collect()
    }

    /// The change of `term`, given those of its operands. `None` is zero.
    fn tangent(&mut self, term: Term, changes: [Option<Term>; 3]) -> Option<Term> {
        let ([a, b, c], [da, db, dc]) = (self.operands(term)?, changes);
        da.or(db).or(dc)?;
        let operation = match self.nodes[term.index()].0 {
            Opcode::Apply(operation) => operation,
            Opcode::LookUp(table, slopes) => {
                let axes = 0..self.tables[table as usize].axes();
                return (axes.filter(|axis| slopes & 1 << axis == 0)).fold(None, |sum, axis| {
                    let slope = self.compute(Opcode::LookUp(table, slopes | 1 << axis), &[a, b, c]);
                    let part = self.times(slope, changes[axis]);
                    self.plus(sum, part)
                });
            }
            Opcode::Constant | Opcode::Variable => return None,
        };
        match operation {
            Add | Shift => self.plus(da, db),
            Subtract => self.minus(da, db),
            Negate => self.minus(None, da),
            Multiply | Scale => self.weighted([b, a], [da, db]),
            Divide | Mean => {
                let part = self.times(term, db);
                let numerator = self.minus(da, part)?;
                Some(self.apply(Divide, &[numerator, b]))
            }
            Min | Max => {
                let comparison = [GreaterOrEqual, LessOrEqual][usize::from(operation == Min)];
                let takes_first = self.apply(comparison, &[a, b]);
                self.select(takes_first, da, db)
            }
            Clamp => {
                let raised = self.apply(Max, &[a, b]);
                let is_above = self.apply(GreaterOrEqual, &[a, b]);
                let change = self.select(is_above, da, db);
                let is_inside = self.apply(LessOrEqual, &[raised, c]);
                self.select(is_inside, change, dc)
            }
            Select => self.select(a, db, dc),
            Power | Remainder | Atan2 | Hypot => {
                let slopes = self.binary_slopes(operation, term, [a, b]);
                let slopes = slopes.map(|slope| self.apply(FiniteOrZero, &[slope]));
                self.weighted(slopes, [da, db])
            }
            _ => {
                let slope = self.unary_slope(operation, term, a)?;
                self.times(slope, da)
            }
        }
    }

    fn binary_slopes(&mut self, operation: Operation, term: Term, [a, b]: [Term; 2]) -> [Term; 2] {
        let one = self.constant(1.0);
        match operation {
            Power => {
                let exponent = self.apply(Subtract, &[b, one]);
                let lower = self.power(a, exponent);
                let logarithm = self.apply(Ln, &[a]);
                [[b, lower], [term, logarithm]].map(|pair| self.apply(Multiply, &pair))
            }
            Remainder => {
                let multiple = self.apply(Subtract, &[term, a]);
                [one, self.apply(Divide, &[multiple, b])]
            }
            Atan2 => {
                let squares = [a, b].map(|it| self.apply(Multiply, &[it, it]));
                let square = self.apply(Add, &squares);
                [b, self.apply(Negate, &[a])].map(|it| self.apply(Divide, &[it, square]))
            }
            _ => [a, b].map(|it| self.apply(Divide, &[it, term])),
        }
    }

    fn unary_slope(&mut self, operation: Operation, term: Term, a: Term) -> Option<Term> {
        let one = self.constant(1.0);
        let mut one_and_square = |operation, of: Term| {
            let square = self.apply(Multiply, &[of, of]);
            self.apply(operation, &[one, square])
        };
        let (numerator, denominator) = match operation {
            Tan => return Some(one_and_square(Add, term)),
            Tanh => return Some(one_and_square(Subtract, term)),
            Atan => (1.0, one_and_square(Add, a)),
            Asin | Acos => {
                let square = one_and_square(Subtract, a);
                let sign = if operation == Asin { 1.0 } else { -1.0 };
                (sign, self.apply(Sqrt, &[square]))
            }
            Sqrt => (0.5, term),
            Ln => (1.0, a),
            Log10 => (std::f64::consts::LOG10_E, a),
            Abs => return Some(self.apply(Sign, &[a])),
            Exp => return Some(term),
            Sin => return Some(self.apply(Cos, &[a])),
            Cos => {
                let sine = self.apply(Sin, &[a]);
                return Some(self.apply(Negate, &[sine]));
            }
            Radians | Degrees => return Some(self.apply(operation, &[one])),
            FiniteOrZero => return Some(one),
            _ => return None,
        };
        let numerator = self.constant(numerator);
        let slope = self.apply(Divide, &[numerator, denominator]);
        Some(self.apply(FiniteOrZero, &[slope]))
    }

    fn plus(&mut self, a: Option<Term>, b: Option<Term>) -> Option<Term> {
        match (a, b) {
            (Some(a), Some(b)) => Some(self.apply(Add, &[a, b])),
            _ => a.or(b),
        }
    }

    fn minus(&mut self, a: Option<Term>, b: Option<Term>) -> Option<Term> {
        match (a, b) {
            (Some(a), Some(b)) => Some(self.apply(Subtract, &[a, b])),
            (None, Some(b)) => Some(self.apply(Negate, &[b])),
            _ => a,
        }
    }

    fn times(&mut self, slope: Term, change: Option<Term>) -> Option<Term> {
        let change = change?;
        match [slope, change].map(|it| self.as_constant(it)) {
            [Some(0.0), _] | [_, Some(0.0)] => None,
            [Some(1.0), _] => Some(change),
            [_, Some(1.0)] => Some(slope),
            _ => Some(self.apply(Multiply, &[slope, change])),
        }
    }

    fn weighted(&mut self, slopes: [Term; 2], changes: [Option<Term>; 2]) -> Option<Term> {
        let [a, b] = [0, 1].map(|k| self.times(slopes[k], changes[k]));
        self.plus(a, b)
    }

    /// A choice, not a product, so that NaN in the branch that is not taken stays there.
    fn select(&mut self, condition: Term, a: Option<Term>, b: Option<Term>) -> Option<Term> {
        a.or(b)?;
        let zero = self.constant(0.0);
        Some(self.apply(Select, &[condition, a.unwrap_or(zero), b.unwrap_or(zero)]))
    }
}
