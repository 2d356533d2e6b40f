//! Finding the signal that a name means, and asking its writer to compute it.

use std::collections::HashMap;

use super::{
    builder::{RigBuilder, STEP},
    element::{Element, ElementBody},
};
use hardloop_core::{
    expr::Expression,
    input::{Error, Formula, Place, Result, expression},
    signal::Port,
};

const MAX_SIGNALS: usize = 200_000;

/// A signal, before the signals have slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SignalRef {
    Time,
    Output { element: usize, index: usize },
}

#[derive(Clone, Copy)]
pub(super) enum Term {
    Constant(f64),
    /// A constant whose name and unit are at this index of [`Names::quantities`].
    Quantity(f64, usize),
    Signal(SignalRef),
}

/// A formula whose names are known.
pub(super) enum Resolved {
    Term(Term),
    Expression(Expression, Vec<Term>),
}

pub(super) struct Names {
    known: HashMap<String, SignalRef>,
    /// The elements that can be asked for more outputs, by name.
    parts: HashMap<String, Vec<usize>>,
    max_part_name_length: usize,
    /// The full name and unit of each element's outputs so far.
    pub(super) outputs: Vec<Vec<Port>>,
    /// `step`, then each parameter with a unit that a formula has read.
    pub(super) quantities: Vec<Port>,
}

impl Names {
    /// Knows the signals that exist whether or not anything reads them.
    pub(super) fn new(builder: &mut RigBuilder) -> Result<Self> {
        let mut names = Self {
            known: HashMap::new(),
            parts: HashMap::new(),
            max_part_name_length: 0,
            outputs: vec![Vec::new(); builder.elements.len()],
            quantities: vec![Port::new(STEP, "s")],
        };
        for (id, element) in builder.elements.iter_mut().enumerate() {
            let ports = match &element.body {
                ElementBody::Part(part) => {
                    names
                        .parts
                        .entry(element.name.clone())
                        .or_default()
                        .push(id);
                    names.max_part_name_length = names.max_part_name_length.max(element.name.len());
                    for output in part.default_outputs() {
                        let name = element.signal_name(&output);
                        if names.known.contains_key(&name) {
                            return Err(two_writers(&element.place, &name));
                        }
                        names.request(id, element, &output);
                    }
                    Vec::new()
                }
                ElementBody::Formulas(needs) => {
                    needs.iter().map(|need| need.port.clone()).collect()
                }
                ElementBody::Received(ports) => ports.clone(),
            };
            for (index, port) in ports.into_iter().enumerate() {
                let name = element.signal_name(&port.name);
                if names.known.contains_key(&name) {
                    return Err(two_writers(&element.place, &name));
                }
                names.add(id, index, Port::new(name, port.unit));
            }
            names.check_count(&element.place)?;
            let document = &builder.documents[element.document];
            let local = &element.name[document.prefix.len()..];
            if names.known.contains_key(&element.name) && document.scope.get(local).is_some() {
                let message = format!("`{local}` names both this signal and a parameter");
                return Err(Error::at(&element.place, message));
            }
        }
        names.check_titles(builder)?;
        Ok(names)
    }

    /// A check's title may hold dots, and must not hide an output that nothing has asked for yet.
    fn check_titles(&mut self, builder: &mut RigBuilder) -> Result<()> {
        for id in 0..builder.elements.len() {
            let element = &builder.elements[id];
            let prefix = builder.documents[element.document].prefix.len();
            let dot = element.name[prefix..].find('.');
            let Some(dot) = dot.filter(|_| element.kind == "check") else {
                continue;
            };
            let (title, place) = (element.name.clone(), element.place.clone());
            let (owner, output) = (&title[..prefix + dot], &title[prefix + dot + 1..]);
            for owner in self.parts.get(owner).cloned().unwrap_or_default() {
                if self
                    .request(owner, &mut builder.elements[owner], output)
                    .is_some()
                {
                    return Err(two_writers(&place, &title));
                }
            }
        }
        Ok(())
    }

    fn check_count(&self, place: &Place) -> Result<()> {
        if self.known.len() <= MAX_SIGNALS {
            return Ok(());
        }
        Err(Error::at(
            place,
            format!("a rig has at most {MAX_SIGNALS} signals"),
        ))
    }

    /// Resolves a formula that is written in `document`, and computed once in `every` base steps.
    pub(super) fn resolve(
        &mut self,
        builder: &mut RigBuilder,
        (document, every): (usize, u64),
        formula: &Formula,
    ) -> Result<Resolved> {
        let Formula { text, place } = formula;
        self.check_count(place)?;
        if let Some(found) = self.find(builder, document, text.trim()) {
            return Ok(Resolved::Term(Term::Signal(found)));
        }
        let expression = expression::compile(text, place)?;
        let terms = expression
            .variables()
            .iter()
            .map(|name| self.term(builder, (document, every), name, place));
        let terms = terms.collect::<Result<Vec<Term>>>()?;
        let constants = terms.iter().map(|term| match term {
            Term::Constant(value) | Term::Quantity(value, _) => Some(*value),
            Term::Signal(_) => None,
        });
        let has_units = terms.iter().any(|term| matches!(term, Term::Quantity(..)));
        match constants
            .collect::<Option<Vec<f64>>>()
            .map(|values| expression.evaluate(&values))
        {
            Some(value) if value.is_finite() && !has_units => {
                Ok(Resolved::Term(Term::Constant(value)))
            }
            Some(value) if !value.is_finite() => Err(Error::at(
                place,
                format!("this is {value}, and not a finite number"),
            )),
            _ if expression.as_variable().is_some() => Ok(Resolved::Term(terms[0])),
            _ => Ok(Resolved::Expression(expression, terms)),
        }
    }

    /// Asks a part for one of its outputs.
    pub(super) fn request(
        &mut self,
        id: usize,
        element: &mut Element,
        output: &str,
    ) -> Option<SignalRef> {
        let ElementBody::Part(part) = &mut element.body else {
            return None;
        };
        let granted = part.request_output(output)?;
        Some(self.add(
            id,
            granted.index,
            Port::new(element.signal_name(output), granted.unit),
        ))
    }

    fn add(&mut self, element: usize, index: usize, port: Port) -> SignalRef {
        let (found, outputs) = (
            SignalRef::Output { element, index },
            &mut self.outputs[element],
        );
        self.known.insert(port.name.clone(), found);
        if outputs.len() <= index {
            outputs.resize(index + 1, Port::new("", ""));
        }
        if outputs[index].name.is_empty() {
            outputs[index] = port;
        }
        found
    }

    fn term(
        &mut self,
        builder: &mut RigBuilder,
        (document, every): (usize, u64),
        name: &str,
        place: &Place,
    ) -> Result<Term> {
        let scope = &builder.documents[document].scope;
        if name != "t" && scope.get(name).is_some() {
            let value = scope.number(name, place)?;
            let Some(unit) = scope.unit(name) else {
                return Ok(Term::Constant(value));
            };
            self.quantities.push(Port::new(name, unit));
            return Ok(Term::Quantity(value, self.quantities.len() - 1));
        }
        if name == STEP && builder.reads_step(document) {
            return Ok(Term::Quantity(builder.root().step.seconds_after(every), 0));
        }
        let found = self.find(builder, document, name);
        found
            .map(Term::Signal)
            .ok_or_else(|| self.unknown(builder, document, name, place))
    }

    pub(super) fn find(
        &mut self,
        builder: &mut RigBuilder,
        document: usize,
        name: &str,
    ) -> Option<SignalRef> {
        if name == "t" {
            return Some(SignalRef::Time);
        }
        let full = format!("{}{name}", builder.documents[document].prefix);
        if let Some(found) = self.known.get(&full) {
            return Some(*found);
        }
        let dots = full.match_indices('.').map(|(at, _)| at);
        let ends = dots
            .chain([full.len()])
            .take_while(|&end| end <= self.max_part_name_length);
        let mut owners: Vec<(usize, usize)> = ends
            .filter_map(|end| Some((self.parts.get(&full[..end])?, end)))
            .flat_map(|(ids, end)| ids.iter().map(move |&id| (id, end)))
            .collect();
        owners.sort_unstable();
        owners.into_iter().find_map(|(id, end)| {
            let output = full.get(end + 1..).unwrap_or_default();
            self.request(id, &mut builder.elements[id], output)
        })
    }

    fn unknown(&self, builder: &RigBuilder, document: usize, name: &str, place: &Place) -> Error {
        let own = &builder.documents[document];
        let mut known: Vec<String> = self.known.keys().cloned().collect();
        for element in &builder.elements {
            if let ElementBody::Part(part) = &element.body {
                known.extend(
                    part.output_names()
                        .iter()
                        .map(|output| element.signal_name(output)),
                );
            }
        }
        known.sort();
        known.dedup();
        let signals = known
            .iter()
            .filter_map(|full| full.strip_prefix(&own.prefix));
        let params = own.scope.iter().map(|(param, _)| param);
        let error = Error::unknown(place, "signal", name, params.chain(signals));
        let owner = format!("{}{}", own.prefix, name.split('.').next().unwrap_or(name));
        let mut owners = builder
            .declared
            .iter()
            .filter(|section| section.name == owner);
        match owners.clone().next() {
            Some(section) if owners.all(|section| !section.is_enabled) => {
                error.with_help(format!("`{owner}` is not enabled, at {}", section.place))
            }
            _ => error,
        }
    }
}

fn two_writers(place: &Place, name: &str) -> Error {
    Error::at(place, format!("the signal `{name}` has two writers"))
}
