//! The variables of a file, and the order in which they are computed.

use std::collections::HashMap;

use super::{
    Model, Variable,
    functions::{self, Definitions},
    program::{Operation, Program},
};
use hardloop_core::input::{Error, Loader, Result, xml::Element};
use hardloop_numerics::table::Range;

pub struct Compiler<'a> {
    pub root: Element<'a>,
    pub tables: Definitions<'a>,
    pub breakpoints: Definitions<'a>,
    /// The program's searches, by their input.
    pub searches_of: HashMap<usize, Vec<usize>>,
    /// How many values its tables hold.
    pub values: usize,
    pub program: Program,
    pub loader: &'a mut Loader,
    variables: Vec<Variable>,
    ids: HashMap<String, usize>,
}

/// The range that two attributes give.
pub fn limits(element: Element<'_>, low: &str, high: &str) -> Result<Range> {
    let range = Range::new(
        element.number_in(low)?.unwrap_or(f64::NEG_INFINITY),
        element.number_in(high)?.unwrap_or(f64::INFINITY),
    );
    if range.low > range.high {
        return Err(element.error(format!("`{low}` is above `{high}`")));
    }
    Ok(range)
}

pub fn compile<'a>(root: Element<'a>, loader: &'a mut Loader) -> Result<Model> {
    root.allow_only(
        "fileHeader variableDef breakpointDef griddedTableDef ungriddedTableDef function checkData",
    )?;
    let mut compiler = Compiler {
        root,
        tables: Definitions::new("gtID", root.descendants("griddedTableDef")),
        breakpoints: Definitions::new("bpID", root.all("breakpointDef")),
        searches_of: HashMap::new(),
        values: 0,
        program: Program::default(),
        loader,
        variables: Vec::new(),
        ids: HashMap::new(),
    };
    let definitions: Vec<_> = root.all("variableDef").collect();
    let rules = definitions
        .iter()
        .map(|&definition| compiler.declare(definition));
    let mut rules = rules.collect::<Result<Vec<_>>>()?;
    for function in root.all("function") {
        let output = functions::output(function)?;
        let id = output.require("varID")?;
        if rules[compiler.variable(id, output)?]
            .replace(function)
            .is_some()
        {
            return Err(output.error(format!("`{id}` is computed twice")));
        }
    }
    for variable in compiler.order(&rules)? {
        let value = match rules[variable] {
            Some(rule) if rule.name() == "function" => compiler.function(rule)?,
            Some(rule) => compiler.expression(rule)?,
            None => variable,
        };
        compiler.variables[variable].is_computed = rules[variable].is_some();
        compiler.assign(
            variable,
            value,
            limits(definitions[variable], "minValue", "maxValue")?,
        );
    }
    Ok(Model {
        variables: compiler.variables,
        program: compiler.program,
    })
}

impl<'a> Compiler<'a> {
    /// The register of the variable that `element` refers to.
    pub fn variable(&self, id: &str, element: Element<'_>) -> Result<usize> {
        self.ids.get(id).copied().ok_or_else(|| {
            let known = self.variables.iter().map(|variable| &variable.id);
            Error::unknown(&element.place(), "variable", id, known)
        })
    }

    /// Takes a `variableDef`, and returns its `math`.
    fn declare(&mut self, definition: Element<'a>) -> Result<Option<Element<'a>>> {
        definition.allow_only(
            "description provenance provenanceRef calculation uncertainty isInput isControl \
             isDisturbance isState isStateDeriv isOutput isStdAIAA",
        )?;
        let id = definition.require("varID")?;
        if self
            .ids
            .insert(id.to_owned(), self.variables.len())
            .is_some()
        {
            return Err(definition.error(format!("the varID `{id}` is defined twice")));
        }
        let initial = definition.number_in("initialValue")?;
        self.program.constant(initial.unwrap_or(f64::NAN));
        self.variables.push(Variable {
            id: id.to_owned(),
            name: definition.attribute("name").unwrap_or(id).to_owned(),
            units: definition.attribute("units").unwrap_or_default().to_owned(),
            initial,
            is_computed: false,
            place: definition.place(),
        });
        let calculation = definition.optional(&["calculation"])?;
        calculation
            .map(|calculation| calculation.child(&["math"]))
            .transpose()
    }

    /// The variables, each after those that its rule reads.
    fn order(&self, rules: &[Option<Element<'a>>]) -> Result<Vec<usize>> {
        let mut readers = vec![Vec::new(); rules.len()];
        let mut reads = vec![Vec::new(); rules.len()];
        for (reader, rule) in rules.iter().enumerate() {
            let Some(rule) = *rule else { continue };
            for element in rule.descendants("ci").chain(functions::inputs(rule)) {
                let read = match element.name() {
                    "ci" => self.variable(&element.text(), element)?,
                    _ => self.variable(element.require("varID")?, element)?,
                };
                readers[read].push(reader);
                reads[reader].push(read);
            }
        }
        let mut waiting: Vec<usize> = reads.iter().map(Vec::len).collect();
        let mut order: Vec<usize> = (0..rules.len()).filter(|&at| waiting[at] == 0).collect();
        let mut done = 0;
        while let Some(&variable) = order.get(done) {
            done += 1;
            for &reader in &readers[variable] {
                waiting[reader] -= 1;
                if waiting[reader] == 0 {
                    order.push(reader);
                }
            }
        }
        let Some(stuck) = waiting.iter().position(|&count| count > 0) else {
            return Ok(order);
        };
        // Following unresolved dependencies for long enough ends inside the cycle.
        let blocker = |at: usize| reads[at].iter().copied().find(|&read| waiting[read] > 0);
        let on_cycle = (0..rules.len()).fold(stuck, |at, _| blocker(at).unwrap_or(at));
        let Variable { id, place, .. } = &self.variables[on_cycle];
        Err(Error::at(place, format!("`{id}` depends on itself")))
    }

    /// Makes `variable` take the register `value`, within `limits`.
    fn assign(&mut self, variable: usize, value: usize, limits: Range) {
        let operations = &mut self.program.operations;
        match operations.last_mut() {
            _ if limits == Range::ALL && value == variable => {}
            Some((result, _))
                if limits == Range::ALL && *result == value && value >= self.variables.len() =>
            {
                *result = variable;
            }
            _ => operations.push((variable, Operation::Clamp(value, limits))),
        }
    }
}
