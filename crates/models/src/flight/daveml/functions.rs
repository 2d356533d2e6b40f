//! `function` elements: gridded tables and their breakpoints.

use std::collections::BTreeMap;

use super::{
    program::{Interpolation, Operation, Search},
    read::{Compiler, limits},
};
use hardloop_core::input::{Error, Result, xml::Element};
use hardloop_numerics::table::{Axis, Cell, MAX_AXES, Range, Table};

/// Each function has its own copy of a table that several share.
const MAX_VALUES: usize = 5_000_000;

/// The elements that name a function's inputs.
pub fn inputs(function: Element<'_>) -> impl Iterator<Item = Element<'_>> {
    let is_input = |name| matches!(name, "independentVarRef" | "independentVarPts");
    function
        .children()
        .filter(move |child| is_input(child.name()))
}

/// The element that names a function's output.
pub fn output(function: Element<'_>) -> Result<Element<'_>> {
    function.child(&["dependentVarRef", "dependentVarPts"])
}

fn axis(points: Element<'_>) -> Result<Axis> {
    Axis::new(points.numbers()?).map_err(|cause| points.error(cause.to_string()))
}

/// Elements that others refer to by the attribute `key`.
pub struct Definitions<'a> {
    key: &'static str,
    by_id: BTreeMap<&'a str, Vec<Element<'a>>>,
}

impl<'a> Definitions<'a> {
    pub fn new(key: &'static str, elements: impl Iterator<Item = Element<'a>>) -> Self {
        let mut by_id = BTreeMap::<_, Vec<_>>::new();
        for element in elements {
            if let Some(id) = element.attribute(key) {
                by_id.entry(id).or_default().push(element);
            }
        }
        Self { key, by_id }
    }

    /// The one that `reference` names.
    fn find(&self, reference: Element<'_>) -> Result<Element<'a>> {
        let (key, id) = (self.key, reference.require(self.key)?);
        match self.by_id.get(id).map_or(&[][..], Vec::as_slice) {
            [only] => Ok(*only),
            [_, second, ..] => Err(second.error(format!("the {key} `{id}` is defined twice"))),
            [] => Err(Error::unknown(
                &reference.place(),
                key,
                id,
                self.by_id.keys(),
            )),
        }
    }
}

impl<'a> Compiler<'a> {
    /// Compiles a function, and returns the register of its value.
    pub(super) fn function(&mut self, function: Element<'a>) -> Result<usize> {
        function.allow_only(
            "description provenance provenanceRef independentVarRef independentVarPts \
             dependentVarRef dependentVarPts functionDefn",
        )?;
        let (axes, data) = match output(function)? {
            points if points.name() == "dependentVarPts" => {
                (inputs(function).map(axis).collect::<Result<_>>()?, points)
            }
            _ => self.grid(function.child(&["functionDefn"])?)?,
        };
        let given = inputs(function).count();
        if given != axes.len() || !(1..=MAX_AXES).contains(&given) {
            let message = format!(
                "this function has {given} input(s), and its table {} axes",
                axes.len()
            );
            let help = format!("the two must be the same, from 1 to {MAX_AXES}");
            return Err(function.error(message).with_help(help));
        }
        let mut lengths: Vec<usize> = axes.iter().map(|axis| axis.points().len()).collect();
        let expected =
            (lengths.iter()).fold(1_usize, |count, &length| count.saturating_mul(length));
        let values = data.numbers()?;
        if values.len() != expected {
            return Err(data.error(format!(
                "expected {expected} values for a grid of {lengths:?}, found {}",
                values.len()
            )));
        }
        self.values += values.len();
        if self.values > MAX_VALUES {
            let message = format!("a file's functions have at most {MAX_VALUES} values in all");
            return Err(function.error(message));
        }
        let searches = inputs(function)
            .zip(axes)
            .map(|(input, axis)| self.search(input, axis));
        let mut searches = searches.collect::<Result<Vec<_>>>()?;
        // The last axis of a file's table is the fastest.
        lengths.reverse();
        searches.reverse();
        self.program.tables.push(Table::new(&lengths, [&values]));
        let table = self.program.tables.len() - 1;
        Ok(self.program.push(Operation::LookUp(table, searches)))
    }

    /// The axes of the table in a `functionDefn`, and the element that holds its values.
    fn grid(&self, definition: Element<'a>) -> Result<(Vec<Axis>, Element<'a>)> {
        definition.allow_only("griddedTableDef griddedTable griddedTableRef")?;
        let mut table =
            definition.child(&["griddedTableDef", "griddedTable", "griddedTableRef"])?;
        if table.name() == "griddedTableRef" {
            table = self.tables.find(table).map_err(|unknown| {
                let mut ungridded = self.root.all("ungriddedTableDef");
                let meant = ungridded.find(|it| it.attribute("utID") == table.attribute("gtID"));
                meant.map_or(unknown, Element::unsupported)
            })?;
        }
        let references = table.child(&["breakpointRefs"])?.all("bpRef");
        let axes =
            references.map(|reference| axis(self.breakpoints.find(reference)?.child(&["bpVals"])?));
        Ok((axes.collect::<Result<_>>()?, table.child(&["dataTable"])?))
    }

    fn search(&mut self, input: Element<'_>, axis: Axis) -> Result<usize> {
        let unsupported = |key, value| input.error(format!("`{key}=\"{value}\"` is not supported"));
        let ends = Range::of(&axis);
        let reach = match input.attribute("extrapolate").unwrap_or("neither") {
            "neither" => ends,
            "min" => Range::new(f64::NEG_INFINITY, ends.high),
            "max" => Range::new(ends.low, f64::INFINITY),
            "both" => Range::ALL,
            other => return Err(unsupported("extrapolate", other)),
        };
        let interpolation = match input.attribute("interpolate").unwrap_or("linear") {
            "linear" => Interpolation::Linear,
            "discrete" => Interpolation::Nearest,
            "floor" => Interpolation::Floor,
            "ceiling" => Interpolation::Ceiling,
            other => return Err(unsupported("interpolate", other)),
        };
        let limits = limits(input, "min", "max")?;
        let search = Search {
            input: self.variable(input.require("varID")?, input)?,
            range: Range::new(reach.clamp(limits.low), reach.clamp(limits.high)),
            axis,
            interpolation,
            found: Cell::default(),
        };
        let searches = &mut self.program.searches;
        let rivals = self.searches_of.entry(search.input).or_default();
        if let Some(&shared) = rivals
            .iter()
            .find(|&&other| searches[other].is_same_as(&search))
        {
            return Ok(shared);
        }
        let index = searches.len();
        rivals.push(index);
        searches.push(search);
        self.program.push(Operation::Search(index));
        Ok(index)
    }
}
