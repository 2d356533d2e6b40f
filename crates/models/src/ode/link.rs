//! Resolves the names in a model's formulas, checks their units, and joins them in one graph.

use std::collections::HashMap;

use super::{Definitions, Formula, Motions, Operand};
use hardloop_core::{
    dynamics::Input,
    expr::{Graph, Inferred, Term},
    input::{Error, Result},
    signal::{Port, unit::Conversion},
};

/// The most names of a loop that its error lists.
const MAX_LISTED: usize = 8;

/// A model's formulas as terms of one graph.
pub struct Linked {
    pub graph: Graph,
    pub states: Vec<Term>,
    pub motions: Vec<Term>,
    pub inputs: Vec<Term>,
    pub rates: Vec<Term>,
    pub laws: Vec<Term>,
    /// The states, and then the expressions, each after all that it reads.
    pub outputs: Vec<(Port, Term)>,
}

#[derive(Clone, Copy)]
enum Symbol {
    State(usize),
    Input(usize),
    Formula(usize),
}

struct Linker<'a> {
    definitions: &'a Definitions,
    inputs: &'a [Input],
    mechanism: &'a mut dyn Motions,
    symbols: HashMap<&'a str, Symbol>,
    /// The term and the unit of each formula that has been linked.
    values: Vec<Option<(Term, Inferred)>>,
    linked: Linked,
}

pub fn link(
    definitions: &Definitions,
    inputs: &[Input],
    mechanism: &mut dyn Motions,
) -> Result<Linked> {
    let mut graph = Graph::default();
    for table in &definitions.tables {
        graph.add_table(table.clone());
    }
    let mut symbols = HashMap::new();
    let mut linked = Linked {
        states: definitions
            .states
            .iter()
            .map(|_| graph.variable())
            .collect(),
        inputs: inputs.iter().map(|_| graph.variable()).collect(),
        graph,
        motions: Vec::new(),
        rates: Vec::new(),
        laws: Vec::new(),
        outputs: Vec::new(),
    };
    for (index, input) in inputs.iter().enumerate() {
        symbols.insert(&*input.port.name, Symbol::Input(index));
    }
    for (index, state) in definitions.states.iter().enumerate() {
        symbols.insert(&*state.name, Symbol::State(index));
        let port = Port::new(&state.name, &state.unit);
        linked.outputs.push((port, linked.states[index]));
    }
    for (index, formula) in definitions.formulas.iter().enumerate() {
        symbols.extend(
            formula
                .name
                .as_deref()
                .map(|it| (it, Symbol::Formula(index))),
        );
    }
    let mut linker = Linker {
        definitions,
        inputs,
        mechanism,
        symbols,
        values: vec![None; definitions.formulas.len()],
        linked,
    };
    linker.link_in_order()?;
    for state in &definitions.states {
        let mut wanted = Inferred::declared(&state.unit).per_second();
        // A state of charge is seldom given a unit, but its rate cannot be in amperes per ampere-hour.
        let (found, per_second) = (linker.value(state.rate).1, Inferred::declared("1/s"));
        if state.unit.is_empty() && found.is_derived() && found.conversion_to(&per_second).is_some()
        {
            wanted = per_second;
        }
        let what = format!("the rate of `{}`", state.name);
        let rate = linker.in_unit(state.rate, &wanted, &what)?;
        linker.linked.rates.push(rate);
    }
    for law in &definitions.laws {
        let wanted = match (law.si_unit, &linker.value(law.formula).1) {
            (Some(""), Inferred::Known(unit) | Inferred::Scaled(unit, _)) => {
                Inferred::Known(unit.coherent())
            }
            (Some(unit), _) => Inferred::declared(unit),
            (None, _) => Inferred::Unknown,
        };
        let law = linker.in_unit(law.formula, &wanted, "a mechanism's value")?;
        linker.linked.laws.push(law);
    }
    Ok(linker.linked)
}

impl Linker<'_> {
    /// Links each formula after those that it reads. A chain of cells can be too long to recurse.
    fn link_in_order(&mut self) -> Result<()> {
        let formulas = &self.definitions.formulas;
        let mut is_open = vec![false; formulas.len()];
        for first in 0..formulas.len() {
            let mut path = vec![(first, formulas[first].operands.iter())];
            while let Some((index, operands)) = path.last_mut() {
                let index = *index;
                is_open[index] = true;
                let mut reads = operands.filter_map(|operand| self.formula_of(operand));
                match reads.find(|&read| self.values[read].is_none()) {
                    Some(read) if is_open[read] => {
                        let cycle = path.iter().map(|it| it.0).skip_while(|&it| it != read);
                        return Err(algebraic_loop(cycle.map(|it| &formulas[it]).collect()));
                    }
                    Some(read) => path.push((read, formulas[read].operands.iter())),
                    None => {
                        if self.values[index].is_none() {
                            self.link_formula(index)?;
                        }
                        path.pop();
                    }
                }
            }
        }
        Ok(())
    }

    fn formula_of(&self, operand: &Operand) -> Option<usize> {
        match operand {
            Operand::Formula(index) => Some(*index),
            Operand::Name(name) => match self.symbols.get(&**name)? {
                Symbol::Formula(index) => Some(*index),
                _ => None,
            },
            _ => None,
        }
    }

    fn value(&self, formula: usize) -> (Term, Inferred) {
        (self.values[formula].clone()).expect("a formula is linked after those that it reads")
    }

    fn link_formula(&mut self, index: usize) -> Result<()> {
        let formula = &self.definitions.formulas[index];
        let (mut terms, mut units, mut missing) = (Vec::new(), Vec::new(), Vec::new());
        for (operand, written) in formula.operands.iter().zip(formula.expression.variables()) {
            let (term, unit) = self.operand(operand, written, formula)?.unwrap_or_else(|| {
                let placeholder = self.linked.graph.variable();
                missing.push((placeholder, written));
                (placeholder, Inferred::Unknown)
            });
            terms.push(term);
            units.push(unit);
        }
        let mut term = formula.expression.add_to(&mut self.linked.graph, &terms);
        // The end of a chain has no neighbour, as in `if(i > 1, x{i - 1}, 0)`.
        let is_unused = |placeholder, name: &str| {
            name.contains(|c: char| c.is_ascii_digit())
                && !self.linked.graph.depends_on(&[term], placeholder)
        };
        if let Some((_, written)) = missing.iter().find(|it| !is_unused(it.0, it.1)) {
            return Err(self.unknown_name(written, formula));
        }
        let unit = (formula.expression)
            .dimension(&units, &self.definitions.table_units)
            .map_err(|cause| Error::at(&formula.place, cause))?;
        if let Some(value) = self
            .linked
            .graph
            .as_constant(term)
            .filter(|it| !it.is_finite())
        {
            let message = format!("expected a finite number, found {value}");
            return Err(Error::at(&formula.place, message));
        }
        let mut label = match &unit {
            Inferred::Known(unit) => unit.label(),
            _ => String::new(),
        };
        self.values[index] = Some((term, unit));
        if !formula.unit.is_empty() {
            let declared = Inferred::declared(&formula.unit);
            // What is wrong with a part's input is written in the file that includes the part.
            let (what, place) = match (&formula.name, &formula.operands[..]) {
                (Some(name), _) => (format!("`{name}`"), &formula.place),
                (None, [Operand::Formula(source)]) => (
                    "the part's input".to_owned(),
                    &self.definitions.formulas[*source].place,
                ),
                _ => ("the input".to_owned(), &formula.place),
            };
            term = self.in_unit(index, &declared, &what).map_err(|error| {
                Error::at(place, error.message()).with_help(error.help().unwrap_or_default())
            })?;
            (self.values[index], label) = (Some((term, declared)), formula.unit.clone());
        }
        if let Some(name) = &formula.name {
            self.linked.outputs.push((Port::new(name, label), term));
        }
        Ok(())
    }

    fn operand(
        &mut self,
        operand: &Operand,
        written: &str,
        formula: &Formula,
    ) -> Result<Option<(Term, Inferred)>> {
        let symbol = match operand {
            Operand::Constant(value, unit) => {
                return Ok(Some((self.linked.graph.constant(*value), unit.clone())));
            }
            Operand::Input(index) => Symbol::Input(*index),
            Operand::Formula(index) => Symbol::Formula(*index),
            Operand::Name(name) => match self.symbols.get(&**name) {
                Some(symbol) => *symbol,
                None => return self.motion(name, written, formula),
            },
        };
        let (term, unit) = match symbol {
            Symbol::State(k) => (self.linked.states[k], &self.definitions.states[k].unit),
            Symbol::Input(k) => (self.linked.inputs[k], &self.inputs[k].port.unit),
            Symbol::Formula(k) => return Ok(Some(self.value(k))),
        };
        Ok(Some((term, Inferred::declared(unit))))
    }

    fn motion(
        &mut self,
        name: &str,
        written: &str,
        formula: &Formula,
    ) -> Result<Option<(Term, Inferred)>> {
        let found = self
            .mechanism
            .resolve(name, &formula.place.narrowed_to(written))?;
        Ok(found.map(|(index, unit)| {
            while self.linked.motions.len() <= index {
                self.linked.motions.push(self.linked.graph.variable());
            }
            (self.linked.motions[index], Inferred::declared(unit))
        }))
    }

    fn unknown_name(&self, written: &str, formula: &Formula) -> Error {
        let (prefix, params) = &*formula.file;
        let mut known = self.mechanism.names();
        known.extend(self.symbols.keys().map(|&it| it.to_owned()));
        known.sort_unstable_by_key(|name| (name.contains('.'), name.clone()));
        let known = known.iter().filter_map(|it| it.strip_prefix(prefix));
        let known = params.iter().map(String::as_str).chain(known);
        let error = Error::unknown(&formula.place, "name", written, known);
        match written {
            "t" | "time" => error
                .with_help("a model has no clock: add an input, and give it the time in the rig"),
            _ => error,
        }
    }

    /// The term of a linked formula, for a reader that takes the unit `wanted`.
    fn in_unit(&mut self, index: usize, wanted: &Inferred, what: &str) -> Result<Term> {
        let (formula, (term, unit)) = (&self.definitions.formulas[index], self.value(index));
        let mismatch = || {
            let message = format!("{what} must be in `{wanted}`, but this is in `{unit}`");
            Error::at(&formula.place, message)
        };
        match unit.conversion_to(wanted) {
            Some(Conversion::IDENTITY) => Ok(term),
            Some(Conversion { scale, offset }) if formula.expression.as_variable().is_some() => {
                Ok(self.linked.graph.affine(term, scale, offset))
            }
            Some(Conversion { scale, offset: 0.0 }) => {
                let (verb, factor) = if scale < 1.0 {
                    ("divide", scale.recip())
                } else {
                    ("multiply", scale)
                };
                let factor = (factor * 1e6).round() / 1e6;
                Err(mismatch().with_help(format!(
                    "{verb} it by {factor}, or declare the unit that is meant"
                )))
            }
            Some(_) => {
                Err(mismatch().with_help("name it in `[expression]`, and use that name alone"))
            }
            None => Err(mismatch().with_help(
                "correct the formula or a unit; a missing factor can be a parameter, even of 1",
            )),
        }
    }
}

fn algebraic_loop(cycle: Vec<&Formula>) -> Error {
    let named: Vec<&Formula> = cycle
        .iter()
        .copied()
        .filter(|it| it.name.is_some())
        .collect();
    let mut names: Vec<&str> = named.iter().filter_map(|it| it.name.as_deref()).collect();
    if names.len() > MAX_LISTED {
        names.splice(MAX_LISTED - 1..names.len() - 1, ["…"]);
    }
    names.extend(names.first().copied());
    let place = &named.first().unwrap_or(&cycle[0]).place;
    Error::at(
        place,
        format!("an algebraic loop: `{}`", names.join("` reads `")),
    )
    .with_help(
        "solve it for one of them, or make that a state which follows its formula with a short \
         time constant, as in `rate = \"(formula - x) / 1e-6\"`",
    )
}
