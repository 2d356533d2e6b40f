//! `[filter.NAME]`: a linear filter, given in continuous time so that its meaning does not
//! change with the period, and discretised by Tustin's rule.

use std::f64::consts::{FRAC_1_SQRT_2, PI, TAU};

use super::{direct_input, single_output};
use crate::keys;
use hardloop_core::{
    input::{self, Fields, Node},
    part::{Context, Part},
    signal::{Block, Fault, StateVisitor},
};

/// Above this order, rounding ruins a filter in direct form. Chain two instead.
const MAX_ORDER: usize = 4;

#[derive(Clone, Copy)]
enum FilterKind {
    LowPass,
    HighPass,
    BandPass,
    Notch,
    TransferFunction,
}

const KINDS: &[(&str, FilterKind)] = &[
    ("low-pass", FilterKind::LowPass),
    ("high-pass", FilterKind::HighPass),
    ("band-pass", FilterKind::BandPass),
    ("notch", FilterKind::Notch),
    ("transfer-function", FilterKind::TransferFunction),
];

/// Polynomials in `s`, highest power first, and the `k` of `s = k (z - 1) / (z + 1)`.
struct ContinuousFilter {
    numerator: Vec<f64>,
    denominator: Vec<f64>,
    prewarp: f64,
}

/// Reads the section.
pub(crate) fn load(section: &Node, context: &mut Context<'_>) -> input::Result<Box<dyn Part>> {
    let scope = context.scope;
    let written = section.get("kind");
    let kind = written.map_or(Ok(FilterKind::LowPass), |node| {
        node.choice(scope, "filter", KINDS)
    })?;
    let variant = written.map_or(Ok("low-pass".to_owned()), |node| node.text(scope))?;
    let fields = keys::FILTER.variant_fields(section, &variant)?;
    let (continuous, passes_unit) = match kind {
        FilterKind::TransferFunction => (read_polynomials(fields, context)?, false),
        _ => (read_standard_filter(kind, fields, context)?, true),
    };
    let undiscretised = || section.error("this filter cannot be discretised at this period");
    let mut filter = Filter::new(&continuous).ok_or_else(undiscretised)?;
    if let Some(node) = fields.get("initial") {
        if continuous.denominator.len() == 1 {
            return Err(node.error("a filter of order 0 has no state to start from"));
        }
        let initial = InitialOutput::new(node.number(scope)?, &continuous);
        filter.initial = Some(initial.ok_or_else(undiscretised)?);
    }
    let needs = vec![direct_input("input", fields, scope)?];
    single_output(filter, needs, passes_unit, fields, scope)
}

fn read_polynomials(fields: Fields<'_>, context: &Context<'_>) -> input::Result<ContinuousFilter> {
    let (above, below) = (fields.require("numerator")?, fields.require("denominator")?);
    let (numerator, denominator) = (above.numbers(context.scope)?, below.numbers(context.scope)?);
    if denominator.first().is_none_or(|&lead| lead == 0.0) {
        return Err(below.error("the first coefficient, of the highest power, must not be 0"));
    }
    if denominator.len() > MAX_ORDER + 1 {
        let message = format!("the order is above {MAX_ORDER}, where rounding ruins a filter");
        return Err(below.error(message).with_help("chain two filters"));
    }
    if !(1..=denominator.len()).contains(&numerator.len()) {
        return Err(
            above.error("expected at least one coefficient, and no more than the denominator has")
        );
    }
    Ok(ContinuousFilter {
        numerator,
        denominator,
        prewarp: 2.0 / context.period.seconds(),
    })
}

fn read_standard_filter(
    kind: FilterKind,
    fields: Fields<'_>,
    context: &Context<'_>,
) -> input::Result<ContinuousFilter> {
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
        FilterKind::LowPass if is_first_order => (vec![omega], vec![1.0, omega]),
        FilterKind::HighPass if is_first_order => (vec![1.0, 0.0], vec![1.0, omega]),
        FilterKind::HighPass => (vec![1.0, 0.0, 0.0], second_order),
        FilterKind::BandPass => (vec![width, 0.0], second_order),
        FilterKind::Notch => (vec![1.0, 0.0, omega * omega], second_order),
        _ => (vec![omega * omega], second_order),
    };
    Ok(ContinuousFilter {
        numerator,
        denominator,
        // This puts the corner exactly where it was asked for.
        prewarp: omega / (PI * hertz * period).tan(),
    })
}

type Coefficients = [f64; MAX_ORDER + 1];

/// Transposed direct form II. The last `memory` is always zero.
struct Filter {
    feedforward: Coefficients,
    feedback: Coefficients,
    delay_line: Coefficients,
    /// `None` if the filter integrates.
    dc_gain: Option<f64>,
    initial: Option<InitialOutput>,
}

/// A start at a given output: a free motion from rest makes up the difference to the usual start.
struct InitialOutput {
    value: f64,
    /// The gain at infinite frequency.
    feedthrough: f64,
    /// What a free motion of 1 at t = 0 leaves in the delay line.
    free_motion: Coefficients,
}

impl InitialOutput {
    fn new(value: f64, continuous: &ContinuousFilter) -> Option<Self> {
        let (numerator, denominator) = (&continuous.numerator, &continuous.denominator);
        let order = denominator.len() - 1;
        // The free motion is 1 less the step response of the same poles with a gain of 1.
        let mut lag = Filter::new(&ContinuousFilter {
            numerator: vec![denominator[order]],
            denominator: denominator.clone(),
            prewarp: continuous.prewarp,
        })?;
        // Tustin's rule takes the mean of two samples, so 2, 0, 2, 0 is a step at t = 0.
        let motion = [2.0, 0.0, 2.0, 0.0].map(|input| 1.0 - lag.advance(input));
        let mut free_motion = Coefficients::default();
        for (index, stored) in free_motion.iter_mut().enumerate().take(order) {
            *stored = (0..=index)
                .map(|k| lag.feedback[k] * motion[index - k])
                .sum();
        }
        let is_proper = numerator.len() < denominator.len();
        Some(Self {
            value,
            feedthrough: if is_proper {
                0.0
            } else {
                numerator[0] / denominator[0]
            },
            free_motion,
        })
    }
}

impl Filter {
    fn new(continuous: &ContinuousFilter) -> Option<Self> {
        let order = continuous.denominator.len() - 1;
        let feedforward = tustin(&continuous.numerator, order, continuous.prewarp);
        let feedback = tustin(&continuous.denominator, order, continuous.prewarp);
        let dc_gain = continuous.numerator.last()? / continuous.denominator.last()?;
        let filter = Self {
            feedforward: feedforward.map(|value| value / feedback[0]),
            feedback: feedback.map(|value| value / feedback[0]),
            delay_line: Coefficients::default(),
            dc_gain: Some(dc_gain).filter(|gain| gain.is_finite()),
            initial: None,
        };
        let mut all = filter.feedforward.iter().chain(&filter.feedback);
        all.all(|value| value.is_finite()).then_some(filter)
    }

    fn advance(&mut self, input: f64) -> f64 {
        let output = self.feedforward[0] * input + self.delay_line[0];
        for index in 0..MAX_ORDER {
            self.delay_line[index] = self.delay_line[index + 1]
                + self.feedforward[index + 1] * input
                - self.feedback[index + 1] * output;
        }
        output
    }
}

fn tustin(polynomial: &[f64], order: usize, prewarp: f64) -> Coefficients {
    let mut sum = Coefficients::default();
    for (power, coefficient) in polynomial.iter().rev().enumerate() {
        let mut term = Coefficients::default();
        term[0] = coefficient * prewarp.powi(power as i32);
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
        let (input, output) = (inputs[0], inputs[0] * self.dc_gain.unwrap_or(0.0));
        self.delay_line = Coefficients::default();
        for index in (0..MAX_ORDER).rev() {
            self.delay_line[index] = self.delay_line[index + 1]
                + self.feedforward[index + 1] * input
                - self.feedback[index + 1] * output;
        }
        if self.dc_gain.is_none() {
            // From rest, the trapezoidal rule owes the first input half a period only.
            self.delay_line = Coefficients::default();
            self.advance(input / 2.0);
        }
        outputs[0] = output;
        if let Some(initial) = &self.initial {
            let usual = self.dc_gain.unwrap_or(initial.feedthrough) * input;
            for (stored, free) in self.delay_line.iter_mut().zip(initial.free_motion) {
                *stored += (initial.value - usual) * free;
            }
            outputs[0] = initial.value;
        }
        Ok(())
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        outputs[0] = self.advance(inputs[0]);
        Ok(())
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.numbers(&mut self.delay_line);
    }
}
