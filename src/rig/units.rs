//! Following units through formulas and blocks, and converting them where they are read.

use super::{
    element::{Element, ElementBody},
    names::{Resolved, SignalRef, Term},
    slots::{ResolvedInputs, Slots},
};
use crate::runtime::{SignalInfo, TIME_SLOT};
use hardloop_core::{
    expr::{Expression, Inferred, Unit, UnitSource},
    input::{Error, Result, Scope, expression},
    part::Need,
    signal::{Port, unit::conversion},
};

/// A pass takes units once round every loop that a delay closes.
const MAX_PASSES: usize = 64;

/// The input that a signal with no unit of its own is computed from.
#[derive(Clone, Copy)]
struct DefiningInput<'a> {
    element: &'a Element,
    formula: &'a Resolved,
}

/// What is known of each slot's unit.
struct Units<'a> {
    slots: &'a Slots,
    /// `None` for a signal that states its unit, or has none to inherit.
    inferred: Vec<Option<Unit>>,
}

/// Gives signals the units that their formulas imply, and makes each formula convert to the unit
/// of its reader. Bare signals that state their unit are left to [`Slots::plan`].
pub(super) fn follow(
    slots: &mut Slots,
    elements: &[Element],
    inputs: &mut [ResolvedInputs],
) -> Result<()> {
    let units = Units::infer(slots, elements, inputs);
    for ((element, inputs), range) in elements.iter().zip(inputs).zip(&slots.ranges) {
        if element.kind == "pid" {
            units.match_setpoint(inputs);
        }
        let rate_factor = match inputs.first() {
            Some((need, formula)) if element.kind == "integrator" => {
                units.rate_factor(&slots.signals[range.clone()], need, formula)?
            }
            _ => 1.0,
        };
        for (index, (need, formula)) in inputs.iter_mut().enumerate() {
            if let Some(converted) = units.convert(element, index, need, formula)? {
                *formula = converted;
            }
            if index == 0 && rate_factor != 1.0 {
                let scaled = match &*formula {
                    Resolved::Expression(expression, _) => expression.scaled(rate_factor),
                    Resolved::Term(_) => Expression::identity().scaled(rate_factor),
                };
                *formula = Resolved::Expression(scaled, terms(formula).to_vec());
            }
        }
    }
    let Units { inferred, .. } = units;
    for (signal, unit) in slots.signals.iter_mut().zip(inferred) {
        if let Some(label) = unit.as_ref().and_then(Unit::label) {
            signal.unit = label.to_owned();
        }
    }
    Ok(())
}

impl<'a> Units<'a> {
    fn infer(slots: &'a Slots, elements: &[Element], inputs: &[ResolvedInputs]) -> Self {
        let mut definitions = vec![None; slots.signals.len()];
        for ((element, inputs), range) in elements.iter().zip(inputs).zip(&slots.ranges) {
            for (output, slot) in range.clone().enumerate() {
                let need = element.unit_source(output);
                let need = need.or((element.kind == "filter").then_some(0));
                let input = need.and_then(|need| inputs.get(need));
                definitions[slot] = input
                    .filter(|_| slots.signals[slot].unit.is_empty())
                    .map(|(_, formula)| DefiningInput { element, formula });
            }
        }
        let inferred = definitions
            .iter()
            .map(|definition| definition.map(|_| Unit::Unitless));
        let mut units = Self {
            slots,
            inferred: inferred.collect(),
        };
        let order = units.sources_first(&definitions);
        for _ in 0..MAX_PASSES {
            let mut has_changed = false;
            for &slot in &order {
                let unit = definitions[slot].map(|definition| units.of_output(definition));
                has_changed |= unit != units.inferred[slot];
                units.inferred[slot] = unit;
            }
            if !has_changed {
                break;
            }
        }
        units
    }

    /// The slots that have a defining input, each after those that it reads, as far as loops allow.
    fn sources_first(&self, definitions: &[Option<DefiningInput<'_>>]) -> Vec<usize> {
        let (mut order, mut is_seen) = (Vec::new(), vec![false; definitions.len()]);
        let mut pending = Vec::from_iter((0..definitions.len()).map(|slot| (slot, false)));
        while let Some((slot, has_sources)) = pending.pop() {
            if has_sources {
                order.push(slot);
            } else if let Some(definition) = definitions[slot]
                && !std::mem::replace(&mut is_seen[slot], true)
            {
                pending.push((slot, true));
                pending.extend(
                    terms(definition.formula)
                        .iter()
                        .filter_map(|term| match term {
                            Term::Signal(found) => Some((self.slots.slot(*found), false)),
                            Term::Constant(_) | Term::Quantity(..) => None,
                        }),
                );
            }
        }
        order
    }

    fn of_term(&self, term: Term) -> Unit {
        let slot = match term {
            Term::Constant(number) => return Unit::Number(number),
            Term::Quantity(_, index) => {
                // As with `t`, any signal's unit takes precedence over that of `step`.
                let Port { name, unit } = &self.slots.quantities[index];
                return Unit::declared(unit, (index > 0).then_some(name));
            }
            Term::Signal(found) => self.slots.slot(found),
        };
        self.inferred[slot].clone().unwrap_or_else(|| {
            let signal = &self.slots.signals[slot];
            Unit::declared(&signal.unit, (slot != TIME_SLOT).then_some(&signal.name))
        })
    }

    /// A conflict is reported later, by [`convert`](Self::convert).
    fn of_formula(&self, formula: &Resolved) -> Unit {
        match formula {
            Resolved::Term(term) => self.of_term(*term),
            Resolved::Expression(expression, terms) => expression
                .unit(|index| self.of_term(terms[index]))
                .unwrap_or(Unit::Unitless),
        }
    }

    fn of_output(&self, DefiningInput { element, formula }: DefiningInput<'_>) -> Unit {
        match (self.of_formula(formula), &element.body) {
            (Unit::Number(_), ElementBody::Part(_)) => Unit::Unitless,
            // A transfer function has a gain of its own.
            (unit, ElementBody::Part(part)) if !part.passes_unit() => unit.scaled(None),
            (unit, _) => unit,
        }
    }

    /// A controller subtracts its measurement from its setpoint, so that must be in the same unit.
    fn match_setpoint(&self, inputs: &mut ResolvedInputs) {
        let [(setpoint, wanted), (_, measured)] = &mut inputs[..] else {
            return;
        };
        let (wanted, measured) = (self.of_formula(wanted), self.of_formula(measured));
        if let Some(UnitSource { unit, .. }) = measured.origin()
            && (wanted.conversion_to(unit).is_some() || wanted.ambiguity_for(unit).is_some())
        {
            setpoint.port.unit.clone_from(unit);
        }
    }

    /// What turns an integrator's input into its output's unit per second.
    fn rate_factor(&self, outputs: &[SignalInfo], need: &Need, formula: &Resolved) -> Result<f64> {
        let [SignalInfo { name, unit, .. }] = outputs else {
            return Ok(1.0);
        };
        let (text, place) = (need.source.as_written().trim(), &need.source.place);
        let rate = Inferred::declared(unit).per_second();
        let is_angle = !unit.is_empty() && conversion(unit, "rad").is_some();
        let factor = |origin: &UnitSource| {
            let conversion = Inferred::declared(&origin.unit).conversion_to(&rate);
            // A hertz has the dimension of a radian a second, and is 2π of them.
            let is_cycles = origin.unit.contains("Hz") && is_angle;
            conversion.filter(|_| !is_cycles).map(|it| it.scale)
        };
        let given = self.of_formula(formula);
        if let Some(origin) = given.origin() {
            let is_bare = matches!(formula, Resolved::Term(_));
            return factor(origin).or((!is_bare).then_some(1.0)).ok_or_else(|| {
                let from = &origin.unit;
                let message = format!(
                    "`{text}` is in `{from}`, which is no rate of the `{unit}` of `{name}`"
                );
                Error::at(place, message)
                    .with_help(format!("`1 * {text}` passes the number as it is"))
            });
        }
        let Unit::Ambiguous(scaled) = &given else {
            return Ok(1.0);
        };
        for (origin, applied) in scaled.iter().filter(|(it, _)| it.signal.is_some()) {
            if let Some(needed) = factor(origin).filter(|&it| it != 1.0)
                && !applied.is_some_and(|it| (it.abs() / needed - 1.0).abs() < 1e-3)
            {
                let message = format!(
                    "`{name}` is in `{unit}`, and `{text}` scales {origin}, so its unit is in doubt"
                );
                return Err(Error::at(place, message).with_help(format!(
                    "name the formula in `[expression]` with its unit: `unit = \"{unit}/s\"` if it \
                     is converted already, or `unit = \"{}\"` to have it converted",
                    origin.unit
                )));
            }
        }
        Ok(1.0)
    }

    /// The formula with its conversions, or `None` if it stays as it is.
    fn convert(
        &self,
        element: &Element,
        index: usize,
        need: &Need,
        formula: &Resolved,
    ) -> Result<Option<Resolved>> {
        let (to, place) = (&need.port.unit, &need.source.place);
        let identity = Expression::identity();
        let (expression, is_bare) = match formula {
            Resolved::Expression(expression, _) => (expression, false),
            Resolved::Term(Term::Signal(found)) if self.is_inferred(*found) && !to.is_empty() => {
                (&identity, true)
            }
            Resolved::Term(_) => return Ok(None),
        };
        let terms = terms(formula);
        let unit_of = |index: usize| self.of_term(terms[index]);
        let (converted, unit) =
            expression::convert_units(&Scope::new(), (expression, place), unit_of, to)?;
        if let Some((origin, factor)) = unit.ambiguity_for(to) {
            let is_declared = !is_bare && states_unit(element, index);
            let is_evident = origin.signal.is_none() && origin.is_converted_by(*factor, to);
            if !is_declared && !is_evident {
                return Err(ambiguous_unit_error(element, need, origin, is_bare).or_at(place));
            }
        }
        Ok(Some(Resolved::Expression(converted, terms.to_vec())))
    }

    fn is_inferred(&self, found: SignalRef) -> bool {
        !matches!(
            self.inferred[self.slots.slot(found)],
            None | Some(Unit::Unitless | Unit::Number(_))
        )
    }
}

fn terms(formula: &Resolved) -> &[Term] {
    match formula {
        Resolved::Term(term) => std::slice::from_ref(term),
        Resolved::Expression(_, terms) => terms,
    }
}

/// Whether the unit of this input is written beside its formula, and not in a database or a model.
fn states_unit(element: &Element, input: usize) -> bool {
    element.unit_source(input) == Some(input) && !matches!(&*element.kind, "bus" | "device")
}

fn ambiguous_unit_error(
    element: &Element,
    need: &Need,
    origin: &UnitSource,
    is_bare: bool,
) -> Error {
    let (from, to, text) = (
        &origin.unit,
        &need.port.unit,
        need.source.as_written().trim(),
    );
    let message = format!(
        "`{}` is in `{to}`, and `{text}` scales {origin}, so its unit is in doubt",
        element.signal_name(&need.port.name),
    );
    let (advice, value) = match is_bare {
        true => (format!("state the unit where `{text}` is computed"), "…"),
        false => (
            "name the formula in `[expression]` with its unit".to_owned(),
            text,
        ),
    };
    Error::new(message).with_help(format!(
        "{advice}: `{{ value = \"{value}\", unit = \"{to}\" }}` if it is converted already, \
         or `{{ value = \"{value}\", unit = \"{from}\" }}` to have it converted"
    ))
}
