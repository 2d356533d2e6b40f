//! Content MathML, as far as it describes scalars.

use std::f64::consts::{E, PI};

use super::{
    program::Operation::{self, Add, Binary, Multiply, Select, Unary},
    read::Compiler,
};
use hardloop_core::input::{Result, xml::Element};

type UnaryFunction = fn(f64) -> f64;
type BinaryFunction = fn(f64, f64) -> f64;

const UNARY_FUNCTIONS: &[(&str, UnaryFunction)] = &[
    ("minus", |x| -x),
    ("abs", f64::abs),
    ("floor", f64::floor),
    ("ceiling", f64::ceil),
    ("root", f64::sqrt),
    ("exp", f64::exp),
    ("ln", f64::ln),
    ("log", f64::log10),
    ("sin", f64::sin),
    ("cos", f64::cos),
    ("tan", f64::tan),
    ("sec", |x| x.cos().recip()),
    ("csc", |x| x.sin().recip()),
    ("cot", |x| x.tan().recip()),
    ("arcsin", f64::asin),
    ("arccos", f64::acos),
    ("arctan", f64::atan),
    ("sinh", f64::sinh),
    ("cosh", f64::cosh),
    ("tanh", f64::tanh),
    ("not", |x| if x.is_nan() { x } else { f64::from(x == 0.0) }),
];

const BINARY_FUNCTIONS: &[(&str, BinaryFunction)] = &[
    ("minus", |a, b| a - b),
    ("divide", |a, b| a / b),
    ("quotient", |a, b| a / b),
    ("rem", |a, b| a % b),
    ("power", f64::powf),
    ("atan2", f64::atan2),
    ("eq", |a, b| f64::from(a == b)),
    ("neq", |a, b| f64::from(a != b)),
    ("lt", |a, b| f64::from(a < b)),
    ("leq", |a, b| f64::from(a <= b)),
    ("gt", |a, b| f64::from(a > b)),
    ("geq", |a, b| f64::from(a >= b)),
];

/// Joins two operands of an operator that takes any number.
type Join = fn(usize, usize) -> Operation;

const VARIADIC_OPERATORS: &[(&str, Join)] = &[
    ("plus", Add),
    ("times", Multiply),
    ("min", |a, b| Binary(f64::min, a, b)),
    ("max", |a, b| Binary(f64::max, a, b)),
    ("and", |a, b| {
        Binary(|a, b| f64::from(a != 0.0 && b != 0.0), a, b)
    }),
    ("or", |a, b| {
        Binary(|a, b| f64::from(a != 0.0 || b != 0.0), a, b)
    }),
    ("xor", |a, b| {
        Binary(|a, b| f64::from((a != 0.0) != (b != 0.0)), a, b)
    }),
];

fn find<T: Copy>(operators: &[(&str, T)], name: &str) -> Option<T> {
    let found = operators.iter().find(|(known, _)| *known == name);
    found.map(|&(_, operator)| operator)
}

impl Compiler<'_> {
    /// Compiles an expression, and returns the register of its value.
    pub(super) fn expression(&mut self, element: Element<'_>) -> Result<usize> {
        let constant = match element.name() {
            "ci" => return self.variable(&element.text(), element),
            "apply" => return self.apply(element),
            "piecewise" => return self.piecewise(element),
            "math" | "otherwise" => return self.only_child(element),
            "cn" => match (element.attribute("type"), element.attribute("base")) {
                (None | Some("real" | "integer" | "double"), None | Some("10")) => {
                    element.number()?
                }
                _ => return Err(element.error("a `cn` must be a plain decimal number")),
            },
            "pi" => PI,
            "exponentiale" => E,
            "true" => 1.0,
            "false" => 0.0,
            _ => return Err(element.unsupported()),
        };
        Ok(self.program.constant(constant))
    }

    fn only_child(&mut self, element: Element<'_>) -> Result<usize> {
        match element.children().collect::<Vec<_>>()[..] {
            [child] => self.expression(child),
            _ => Err(element.error(format!("`{}` must hold one expression", element.name()))),
        }
    }

    fn apply(&mut self, element: Element<'_>) -> Result<usize> {
        let children: Vec<_> = element.children().collect();
        let [operator, _, ..] = children[..] else {
            return self.only_child(element);
        };
        let name = match operator.name() {
            "csymbol" => operator.text(),
            name => name.to_owned(),
        };
        let (one, two, many) = (
            find(UNARY_FUNCTIONS, &name),
            find(BINARY_FUNCTIONS, &name),
            find(VARIADIC_OPERATORS, &name),
        );
        if one.is_none() && two.is_none() && many.is_none() {
            return Err(operator.error(format!("the operator `{name}` is not supported")));
        }
        if name == "quotient" {
            let message = "`quotient` is plain division here, as in the standard's examples";
            let help =
                "MathML drops the remainder; write `divide`, inside `floor` if you mean that";
            self.loader.warn(operator.error(message).with_help(help));
        }
        let operands = children[1..].iter().map(|&child| self.expression(child));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        match (&operands[..], one, two, many) {
            (&[a], Some(function), ..) => Ok(self.program.push(Unary(function, a))),
            (&[a, b], _, Some(function), _) => Ok(self.program.push(Binary(function, a, b))),
            (&[first, ref rest @ ..], .., Some(join)) => Ok(
                (rest.iter()).fold(first, |joined, &next| self.program.push(join(joined, next)))
            ),
            _ => Err(operator.error(format!(
                "`{name}` of {} operand(s) is not supported",
                operands.len()
            ))),
        }
    }

    /// Every piece is computed, and the first that holds is chosen. If none does, the value is NaN.
    fn piecewise(&mut self, element: Element<'_>) -> Result<usize> {
        element.allow_only("piece otherwise")?;
        let mut otherwise = match element.optional(&["otherwise"])? {
            Some(last) => self.expression(last)?,
            None => self.program.constant(f64::NAN),
        };
        for piece in element.all("piece").collect::<Vec<_>>().into_iter().rev() {
            let [value, condition] = piece.children().collect::<Vec<_>>()[..] else {
                return Err(piece.error("a `piece` must hold a value and then a condition"));
            };
            let (then, condition) = (self.expression(value)?, self.expression(condition)?);
            otherwise = self.program.push(Select {
                condition,
                then,
                otherwise,
            });
        }
        Ok(otherwise)
    }
}
