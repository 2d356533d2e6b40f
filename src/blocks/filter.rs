//! `[filter.NAME]`: a linear filter, given in continuous time so that its meaning does not
//! change with the period, and discretised by Tustin's rule.

use std::f64::consts::{FRAC_1_SQRT_2, PI, TAU};

use super::{direct_input, single_output};
use hardloop_core::{
    input::{self, Fields, Node},
    part::{Context, Part},
    signal::{Block, Fault, StateVisitor},
};

/// Above this order, rounding ruins a filter in direct form. Chain two instead.
const HIGHEST_ORDER: usize = 4;

#[derive(Clone, Copy)]
enum Kind {
    LowPass,
    HighPass,
    BandPass,
    Notch,
    TransferFunction,
}

const KINDS: &[(&str, Kind)] = &[
    ("low-pass", Kind::LowPass),
    ("high-pass", Kind::HighPass),
    ("band-pass", Kind::BandPass),
    ("notch", Kind::Notch),
    ("transfer-function", Kind::TransferFunction),
];

/// Polynomials in `s`, highest power first, and the `k` of `s = k (z - 1) / (z + 1)`.
struct Design {
    numerator: Vec<f64>,
    denominator: Vec<f64>,
    warp: f64,
}

/// Reads the section.
pub fn load(section: &Node, context: &mut Context<'_>) -> input::Result<Box<dyn Part>> {
    let scope = context.scope;
    let kind = section.get("kind");
    let kind = kind.map_or(Ok(Kind::LowPass), |node| {
        node.choice(scope, "filter", KINDS)
    })?;
    let keys: &[&str] = match kind {
        Kind::TransferFunction => &["numerator", "denominator"],
        Kind::LowPass | Kind::HighPass => &["frequency", "order", "damping"],
        Kind::BandPass | Kind::Notch => &["frequency", "damping"],
    };
    let fields = section.fields(&[&["input", "kind", "unit"], keys].concat())?;
    let (design, passes_unit) = match kind {
        Kind::TransferFunction => (read_polynomials(fields, context)?, false),
        _ => (read_corner(kind, fields, context)?, true),
    };
    let filter = Filter::new(&design)
        .ok_or_else(|| section.error("this filter cannot be discretised at this period"))?;
    let needs = vec![direct_input("input", fields, scope)?];
    single_output(filter, needs, passes_unit, fields, scope)
}

fn read_polynomials(fields: Fields<'_>, context: &Context<'_>) -> input::Result<Design> {
    let (above, below) = (fields.require("numerator")?, fields.require("denominator")?);
    let (numerator, denominator) = (above.numbers(context.scope)?, below.numbers(context.scope)?);
    if denominator.first().is_none_or(|&lead| lead == 0.0) {
        return Err(below.error("the first coefficient, of the highest power, must not be 0"));
    }
    if denominator.len() > HIGHEST_ORDER + 1 {
        let message = format!("the order is above {HIGHEST_ORDER}, where rounding ruins a filter");
        return Err(below.error(message).with_help("chain two filters"));
    }
    if !(1..=denominator.len()).contains(&numerator.len()) {
        return Err(
            above.error("expected at least one coefficient, and no more than the denominator has")
        );
    }
    Ok(Design {
        numerator,
        denominator,
        warp: 2.0 / context.period.seconds(),
    })
}

fn read_corner(kind: Kind, fields: Fields<'_>, context: &Context<'_>) -> input::Result<Design> {
    let (scope, period) = (context.scope, context.period.seconds());
    let hertz = super::read_frequency(fields.require("frequency")?, scope, context.period)?;
    let omega = TAU * hertz;
    let damping = fields.optional("damping", |node| node.positive(scope))?;
    let order = fields.optional("order", |node| node.integer(scope, 1..=2))?;
    if order == Some(1) && damping.is_some() {
        return Err(fields
            .require("damping")?
            .error("a first-order filter has no damping"));
    }
    let is_first_order = order != Some(2) && damping.is_none();
    let width = 2.0 * damping.unwrap_or(FRAC_1_SQRT_2) * omega;
    let second_order = vec![1.0, width, omega * omega];
    let (numerator, denominator) = match kind {
        Kind::LowPass if is_first_order => (vec![omega], vec![1.0, omega]),
        Kind::HighPass if is_first_order => (vec![1.0, 0.0], vec![1.0, omega]),
        Kind::HighPass => (vec![1.0, 0.0, 0.0], second_order),
        Kind::BandPass => (vec![width, 0.0], second_order),
        Kind::Notch => (vec![1.0, 0.0, omega * omega], second_order),
        _ => (vec![omega * omega], second_order),
    };
    Ok(Design {
        numerator,
        denominator,
        // This puts the corner exactly where it was asked for.
        warp: omega / (PI * hertz * period).tan(),
    })
}

type Coefficients = [f64; HIGHEST_ORDER + 1];

/// Transposed direct form II. The last `memory` is always zero.
struct Filter {
    forward: Coefficients,
    feedback: Coefficients,
    memory: Coefficients,
    /// `None` if the filter integrates.
    steady_gain: Option<f64>,
}

impl Filter {
    fn new(design: &Design) -> Option<Self> {
        let order = design.denominator.len() - 1;
        let forward = tustin(&design.numerator, order, design.warp);
        let feedback = tustin(&design.denominator, order, design.warp);
        let steady_gain = design.numerator.last()? / design.denominator.last()?;
        let filter = Self {
            forward: forward.map(|value| value / feedback[0]),
            feedback: feedback.map(|value| value / feedback[0]),
            memory: Coefficients::default(),
            steady_gain: Some(steady_gain).filter(|gain| gain.is_finite()),
        };
        let mut all = filter.forward.iter().chain(&filter.feedback);
        all.all(|value| value.is_finite()).then_some(filter)
    }

    fn advance(&mut self, input: f64) -> f64 {
        let output = self.forward[0] * input + self.memory[0];
        for index in 0..HIGHEST_ORDER {
            self.memory[index] = self.memory[index + 1] + self.forward[index + 1] * input
                - self.feedback[index + 1] * output;
        }
        output
    }
}

fn tustin(polynomial: &[f64], order: usize, warp: f64) -> Coefficients {
    let mut sum = Coefficients::default();
    for (power, coefficient) in polynomial.iter().rev().enumerate() {
        let mut term = Coefficients::default();
        term[0] = coefficient * warp.powi(power as i32);
        for factor in 0..order {
            let sign = if factor < power { -1.0 } else { 1.0 };
            for index in (1..=order).rev() {
                term[index] += sign * term[index - 1];
            }
        }
        sum.iter_mut()
            .zip(term)
            .for_each(|(sum, term)| *sum += term);
    }
    sum
}

impl Block for Filter {
    /// Starts as if the first input had always been there, or at zero if the filter integrates.
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        let (input, output) = (inputs[0], inputs[0] * self.steady_gain.unwrap_or(0.0));
        self.memory = Coefficients::default();
        for index in (0..HIGHEST_ORDER).rev() {
            self.memory[index] = self.memory[index + 1] + self.forward[index + 1] * input
                - self.feedback[index + 1] * output;
        }
        if self.steady_gain.is_none() {
            // From rest, the trapezoidal rule owes the first input half a period only.
            self.memory = Coefficients::default();
            self.advance(input / 2.0);
        }
        outputs[0] = output;
        Ok(())
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        outputs[0] = self.advance(inputs[0]);
        Ok(())
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.numbers(&mut self.memory);
    }
}
