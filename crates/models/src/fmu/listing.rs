//! What an FMU holds, read without unpacking it or running any of it.

use std::{fmt::Write, io::Cursor, path::Path};

use serde_json::json;

use super::{
    build_description::BuildDescription,
    description::{ModelDescription, StateSupport},
    names::{ArrayShape, Names},
    package::Package,
    platform::{self, Binary, Processor},
    variable::{Causality, Variable},
};
use hardloop_core::input::Result;

const MAX_START_CHARS: usize = 40;
const MAX_COLUMN_WIDTH: usize = 60;

/// An FMU's binaries and variables, as `hardloop fmu list` shows them.
pub struct Listing {
    description: ModelDescription,
    digest: String,
    names: Names,
    shapes: Vec<ArrayShape>,
    binaries: Vec<Binary>,
    has_sources: bool,
}

impl Listing {
    /// Reads an FMU, or a folder that holds an unpacked one.
    pub fn open(path: &Path) -> Result<Self> {
        Self::of(Package::open(path)?)
    }

    /// Reads an FMU that is in memory. `name` is what errors call it.
    pub fn from_bytes(name: &str, archive: Vec<u8>) -> Result<Self> {
        let size = archive.len() as u64;
        Self::of(Package::of_archive(
            name.to_owned(),
            Box::new(Cursor::new(archive)),
            size,
        )?)
    }

    fn of(mut package: Package) -> Result<Self> {
        let description = ModelDescription::read(&mut package)?;
        let variables = &description.variables;
        Ok(Self {
            names: Names::new(variables),
            shapes: ArrayShape::of_all(variables, |index| variables[index].start_of(0) as u64)?,
            binaries: platform::binaries(&mut package, &description.identifier)?,
            has_sources: BuildDescription::read(&mut package, &description)
                .is_ok_and(|build_description| !build_description.units.is_empty()),
            digest: package.digest,
            description,
        })
    }

    fn variables(&self) -> impl Iterator<Item = (&String, &Variable, &ArrayShape)> {
        let named = self.names.plain.iter().zip(&self.description.variables);
        named
            .zip(&self.shapes)
            .map(|((name, variable), shape)| (name, variable, shape))
    }

    fn binaries(&self) -> Vec<String> {
        self.binaries.iter().map(ToString::to_string).collect()
    }

    /// As a table for people, which has the internal variables only if `has_all`.
    pub fn to_text(&self, has_all: bool) -> String {
        let mut text = self.heading();
        let is_shown = |variable: &Variable| has_all || variable.causality < Causality::State;
        let shown = self
            .variables()
            .filter(|(_, variable, _)| is_shown(variable));
        let mut rows: Vec<_> = shown
            .map(|(name, variable, shape)| (variable.causality, row(name, variable, shape)))
            .collect();
        rows.sort_by_key(|(causality, _)| *causality);
        let widths: [usize; 5] = std::array::from_fn(|column| {
            let lengths = rows.iter().map(|(_, cells)| cells[column].chars().count());
            lengths.max().unwrap_or(0).min(MAX_COLUMN_WIDTH)
        });
        for group in rows.chunk_by(|a, b| a.0 == b.0) {
            _ = writeln!(text, "\n{}:", group[0].0.name());
            for (_, cells) in group {
                let cells = cells
                    .iter()
                    .zip(widths)
                    .map(|(cell, width)| format!("  {cell:width$}"));
                _ = writeln!(text, "{}", cells.collect::<String>().trim_end());
            }
        }
        if let hidden @ 1.. = self.shapes.len() - rows.len() {
            _ = writeln!(text, "\n`--all` lists {hidden} internal variable(s) too");
        }
        text
    }

    fn heading(&self) -> String {
        let (description, own) = (&self.description, Processor::host());
        let binaries = if self.binaries.is_empty() {
            "none".to_owned()
        } else {
            self.binaries().join(", ")
        };
        let here = match platform::choose(&self.binaries, own) {
            Some(binary) => format!("its binary for {} fits", binary.folder),
            None if self.has_sources => "its sources will be compiled".to_owned(),
            None => "no binary fits, and there are no sources".to_owned(),
        };
        let lines = [
            format!("{}: {}", description.model, description.provenance()),
            description.summary.clone(),
            format!("binaries: {binaries}"),
            format!("on this {own}: {here}"),
            format!("state: {}", self.state_support()),
        ];
        lines
            .iter()
            .filter(|line| !line.is_empty())
            .map(|line| format!("{line}\n"))
            .collect()
    }

    fn state_support(&self) -> &'static str {
        match self.description.state_support {
            StateSupport::None => "not saved",
            StateSupport::InMemory => "saved",
            StateSupport::Bytes => "serialised",
        }
    }

    /// As JSON, with every variable.
    pub fn to_json(&self) -> String {
        let variables = self.variables().map(|(name, variable, shape)| {
            json!({
                "name": name,
                "fmu_name": variable.name,
                "role": variable.causality.name(),
                "type": variable.type_name,
                "dimensions": shape.0,
                "unit": variable.unit,
                "start": variable.start,
                "min": variable.limits.0,
                "max": variable.limits.1,
                "description": variable.description,
            })
        });
        let listing = json!({
            "model": self.description.model,
            "fmi": self.description.version as u8,
            "tool": self.description.tool,
            "sha256": self.digest,
            "binaries": self.binaries.iter().map(|binary| &binary.folder).collect::<Vec<_>>(),
            "sources": self.has_sources,
            "state": self.state_support(),
            "variables": variables.collect::<Vec<_>>(),
        });
        format!("{listing:#}\n")
    }
}

fn row(name: &str, variable: &Variable, shape: &ArrayShape) -> [String; 5] {
    let size = if shape.0.is_empty() {
        String::new()
    } else {
        format!("{:?}", shape.0)
    };
    let mut start = variable.start.join(" ");
    if start.len() > MAX_START_CHARS {
        start = format!("{}…", &start[..start.floor_char_boundary(MAX_START_CHARS)]);
    }
    let mut remarks = vec![variable.description.replace('\n', " ")];
    remarks.extend(
        variable
            .items
            .iter()
            .map(|(item, value)| format!("{value} is {item}")),
    );
    if variable.name != name {
        remarks.push(format!("`{}` in the FMU", variable.name));
    }
    remarks.retain(|remark| !remark.is_empty());
    [
        name.to_owned(),
        format!("{}{size}", variable.type_name),
        start,
        variable.unit.clone(),
        remarks.join("; "),
    ]
}
