//! Arithmetic expressions, compiled once and then evaluated without allocating.
//!
//! NaN passes through every operator and function, comparisons too, so that an invalid input
//! can never direction into a plausible result.

mod functions;
mod parser;
mod units;

pub(crate) use functions::function_names;
pub use parser::{SyntaxError, check_name};
use units::UnitRule;
pub use units::{Conflict, Unit, UnitSource};

/// The size of the evaluation stack.
const STACK_DEPTH: usize = 16;

/// A compiled expression.
#[derive(Clone, Debug)]
pub struct Expression {
    program: Vec<Op>,
    variables: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
enum Op {
    Constant(f64),
    Variable(usize),
    Add,
    Subtract,
    Multiply,
    Divide,
    /// The two halves of a conversion between units.
    Scale(f64),
    Shift(f64),
    Unary(fn(f64) -> f64, UnitRule),
    Binary(fn(f64, f64) -> f64, UnitRule),
    Ternary(fn(f64, f64, f64) -> f64, UnitRule),
}

impl Op {
    #[inline]
    fn operands(self) -> usize {
        match self {
            Self::Constant(_) | Self::Variable(_) => 0,
            Self::Unary(..) | Self::Scale(_) | Self::Shift(_) => 1,
            Self::Ternary(..) => 3,
            _ => 2,
        }
    }
}

impl Expression {
    /// Compiles `text`.
    pub fn compile(text: &str) -> Result<Self, SyntaxError> {
        parser::parse(text)
    }

    /// The expression that is nothing but its one variable.
    pub fn identity() -> Self {
        Self {
            program: vec![Op::Variable(0)],
            variables: vec![String::new()],
        }
    }

    /// The names that it uses, in the order that [`evaluate`](Self::evaluate) takes them.
    pub fn variables(&self) -> &[String] {
        &self.variables
    }

    /// The name, if the expression is nothing but one.
    pub fn as_variable(&self) -> Option<&str> {
        match self.program[..] {
            [Op::Variable(index)] => Some(&self.variables[index]),
            _ => None,
        }
    }

    /// The value, given one for each variable. A missing one counts as NaN.
    #[inline]
    pub fn evaluate(&self, values: &[f64]) -> f64 {
        self.evaluate_with(|index| values.get(index).copied().unwrap_or(f64::NAN))
    }

    /// The value, where `value_of` gives a variable's value from its index.
    #[inline]
    pub fn evaluate_with(&self, value_of: impl Fn(usize) -> f64) -> f64 {
        // The parser has proved that the stack neither overflows nor underflows.
        let mut below = [0.0; STACK_DEPTH];
        let mut depth = 0_usize;
        let mut top = 0.0;
        for &op in &self.program {
            let operands = op.operands();
            if operands == 0 {
                below[depth % STACK_DEPTH] = top;
            }
            depth = depth + 1 - operands;
            let operand = |index: usize| below[(depth + index) % STACK_DEPTH];
            top = match op {
                Op::Constant(value) => value,
                Op::Variable(index) => value_of(index),
                Op::Add => operand(0) + top,
                Op::Subtract => operand(0) - top,
                Op::Multiply => operand(0) * top,
                Op::Divide => operand(0) / top,
                Op::Scale(factor) => top * factor,
                Op::Shift(offset) => top + offset,
                Op::Unary(function, _) => function(top),
                Op::Binary(function, _) => function(operand(0), top),
                Op::Ternary(function, _) => function(operand(0), operand(1), top),
            };
        }
        top
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn value(text: &str, values: &[f64]) -> f64 {
        Expression::compile(text).unwrap().evaluate(values)
    }

    #[test]
    fn operators_bind_as_in_mathematics() {
        for (text, expected) in [
            ("1 + 2 * 3 - 4 / 8", 6.5),
            ("-2^2", -4.0),
            ("2^3^2", 512.0),
            ("2**-1", 0.5),
            ("10 - 3 - 2", 5.0),
            ("-1 % 4", 3.0),
            ("1 < 2 and not 3 <= 2 or false", 1.0),
            ("if(1 == 2, 5, clamp(7, 0, 6))", 6.0),
            ("max(1, 5, 3) + min(2, .5e1)", 7.0),
            ("degrees(atan2(1, 0)) + cos(pi)", 89.0),
            ("sign(0) + 1_000", 1000.0),
        ] {
            assert_eq!(value(text, &[]), expected, "{text}");
        }
    }

    #[test]
    fn nan_is_never_hidden() {
        for text in [
            "x > 0",
            "min(x, 1)",
            "max(1, x)",
            "if(x, 1, 2)",
            "not x",
            "x^0",
        ] {
            assert!(value(text, &[f64::NAN]).is_nan(), "{text}");
        }
        assert_eq!(value("if(x > 0, 1 / x, 7)", &[0.0]), 7.0);
    }

    #[test]
    fn mistakes_are_refused() {
        let deep = format!("{}1{}", "(".repeat(5000), ")".repeat(5000));
        let wide = format!("{}1{}", "1+(".repeat(20), ")".repeat(20));
        for text in [
            "",
            "1 +",
            "(1",
            "1 2",
            "sin(1, 2)",
            "1 < 2 < 3",
            "a = 1",
            &deep,
            &wide,
        ] {
            assert!(Expression::compile(text).is_err(), "{text}");
        }
    }

    fn tree() -> impl Strategy<Value = (String, f64)> {
        let leaf = (1..100_u8).prop_map(|n| (n.to_string(), f64::from(n)));
        leaf.prop_recursive(5, 32, 2, |inner| {
            (inner.clone(), 0..4, inner).prop_map(|((a, x), op, (b, y))| match op {
                0 => (format!("({a} + {b})"), x + y),
                1 => (format!("({a} - {b})"), x - y),
                2 => (format!("({a} * -{b})"), x * -y),
                _ => (
                    format!("if({a} < 50, {b}, 1)"),
                    if x < 50.0 { y } else { 1.0 },
                ),
            })
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn agrees_with_rust((text, expected) in tree()) {
            prop_assert_eq!(value(&text, &[]), expected);
        }

        #[test]
        fn no_text_panics(text in "[-+*/^(),.<=> a1e²]{0,12}") {
            if let Ok(expression) = Expression::compile(&text) {
                let ones = vec![1.0; expression.variables().len()];
                let by_index = expression.evaluate_with(|_| 1.0);
                prop_assert_eq!(expression.evaluate(&ones).to_bits(), by_index.to_bits());
            }
        }
    }
}
