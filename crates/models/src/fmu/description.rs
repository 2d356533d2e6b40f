//! `modelDescription.xml`, as far as co-simulation needs it.

use std::{collections::HashMap, str::FromStr, sync::Arc};

use super::{
    package::Package,
    variable::{Causality, Dimension, ValueType, Variable, Version},
};
use hardloop_core::{
    input::{
        Result,
        xml::{self, Element},
    },
    signal::unit,
};

const ROOT: (&str, &str) = ("an FMU's description", "fmiModelDescription");

/// How far an FMU supports saving its state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum StateSupport {
    None,
    /// It keeps a copy, which only the same instance can go back to.
    InMemory,
    Bytes,
}

#[derive(Debug)]
pub(super) struct ModelDescription {
    pub(super) version: Version,
    pub(super) model: String,
    pub(super) summary: String,
    pub(super) tool: String,
    /// What the binary checks that it belongs to this description by.
    pub(super) token: String,
    /// The name of the binary.
    pub(super) identifier: String,
    pub(super) state_support: StateSupport,
    pub(super) is_once_per_process: bool,
    pub(super) needs_tool: bool,
    /// In seconds, if its steps must be whole multiples of one.
    pub(super) fixed_step: Option<f64>,
    pub(super) start_time: f64,
    pub(super) tolerance: Option<f64>,
    pub(super) log_categories: Vec<String>,
    /// FMI 2's list of files to compile.
    pub(super) sources: Vec<String>,
    pub(super) variables: Vec<Variable>,
}

impl ModelDescription {
    pub(super) fn read(package: &mut Package) -> Result<Self> {
        xml::with_root(&package.text("modelDescription.xml")?, ROOT, Self::of)
    }

    fn of(root: Element<'_>) -> Result<Self> {
        let version = read_version(root)?;
        let interface = root.optional(&["CoSimulation"])?.ok_or_else(|| {
            root.error("this FMU is not for co-simulation")
                .with_help("export it for co-simulation, so that it brings its own solver")
        })?;
        let identifier = interface.require("modelIdentifier")?;
        if identifier.is_empty() || identifier.contains(['/', '\\']) {
            return Err(interface.error(format!("`{identifier}` cannot be the name of a binary")));
        }
        let has = |flag| is_set(interface.attribute(flag));
        // The versions differ by the case of one letter.
        let state_support = match (
            has("canGetAndSetFMUstate") || has("canGetAndSetFMUState"),
            has("canSerializeFMUstate") || has("canSerializeFMUState"),
        ) {
            (false, _) => StateSupport::None,
            (true, false) => StateSupport::InMemory,
            (true, true) => StateSupport::Bytes,
        };
        let experiment = root.optional(&["DefaultExperiment"])?;
        let default = |name| experiment.and_then(|it| optional_number(it.attribute(name)));
        let is_rigid = !has("canHandleVariableCommunicationStepSize");
        let fixed_step = optional_number(interface.attribute("fixedInternalStepSize"))
            .or(default("stepSize").filter(|_| is_rigid));
        let text = |name| root.attribute(name).unwrap_or_default().to_owned();
        Ok(Self {
            version,
            model: text("modelName"),
            summary: text("description"),
            tool: text("generationTool"),
            token: match version {
                Version::Two => root.require("guid")?.to_owned(),
                Version::Three => root.require("instantiationToken")?.to_owned(),
            },
            identifier: identifier.to_owned(),
            state_support,
            is_once_per_process: has("canBeInstantiatedOnlyOncePerProcess"),
            needs_tool: has("needsExecutionTool"),
            fixed_step: fixed_step.filter(|&step| step > 0.0),
            start_time: default("startTime").unwrap_or(0.0),
            tolerance: default("tolerance").filter(|&tolerance| tolerance > 0.0),
            log_categories: names_in(root.all("LogCategories").flat_map(Element::children))?,
            sources: names_in(interface.all("SourceFiles").flat_map(Element::children))?,
            variables: read_variables(root, version)?,
        })
    }

    /// Such as "FMI 2.0, from OpenModelica".
    pub(super) fn provenance(&self) -> String {
        match (self.version as u8, self.tool.as_str()) {
            (version, "") => format!("FMI {version}.0"),
            (version, tool) => format!("FMI {version}.0, from {tool}"),
        }
    }
}

fn read_version(root: Element<'_>) -> Result<Version> {
    let written = root.require("fmiVersion")?;
    match written.split_once('.') {
        Some(("2", _)) => Ok(Version::Two),
        // Its drafts have functions of the same names with other arguments.
        Some(("3", rest)) if !rest.contains("alpha") && !rest.contains("beta") => {
            Ok(Version::Three)
        }
        _ => Err(root
            .error(format!("FMI {written} is not supported"))
            .with_help("export it for FMI 2.0 or 3.0")),
    }
}

pub(super) fn is_set(flag: Option<&str>) -> bool {
    matches!(flag, Some("true" | "1"))
}

pub(super) fn names_in<'a>(elements: impl Iterator<Item = Element<'a>>) -> Result<Vec<String>> {
    elements
        .map(|element| element.require("name").map(str::to_owned))
        .collect()
}

/// A number that is only advice, so that `INF` or a stray word there stops nothing.
fn optional_number(text: Option<&str>) -> Option<f64> {
    text?.parse().ok().filter(|number: &f64| number.is_finite())
}

fn whole<T: FromStr>(element: Element<'_>, name: &str) -> Result<T> {
    let text = element.require(name)?;
    let wrong = |_| element.error(format!("`{name}` cannot be `{text}`"));
    text.parse().map_err(wrong)
}

/// An entry of `TypeDefinitions`: the element with its attributes, and an enumeration's items.
type Declared<'a> = (Element<'a>, Arc<[(String, i64)]>);

fn read_types(root: Element<'_>, version: Version) -> Result<HashMap<&str, Declared<'_>>> {
    let types = root.all("TypeDefinitions").flat_map(Element::children);
    let types = types.map(|outer| {
        let typed = typed_element(outer, version)?;
        let items = typed
            .all("Item")
            .map(|item| Ok((item.require("name")?.to_owned(), whole(item, "value")?)));
        Ok((
            outer.require("name")?,
            (typed, items.collect::<Result<_>>()?),
        ))
    });
    types.collect()
}

/// FMI 2 has the type in an element of its own.
fn typed_element(outer: Element<'_>, version: Version) -> Result<Element<'_>> {
    match version {
        Version::Two => outer.child(&["Real", "Integer", "Boolean", "String", "Enumeration"]),
        Version::Three => Ok(outer),
    }
}

fn read_variables(root: Element<'_>, version: Version) -> Result<Vec<Variable>> {
    let types = read_types(root, version)?;
    let elements: Vec<Element<'_>> = root.child(&["ModelVariables"])?.children().collect();
    let variables = elements
        .iter()
        .map(|&outer| read_variable(outer, version, &types));
    let mut variables = variables.collect::<Result<Vec<Variable>>>()?;
    let by_reference: HashMap<u32, usize> =
        variables.iter().map(|it| it.reference).zip(0..).collect();
    for (variable, outer) in variables.iter_mut().zip(elements) {
        for dimension in outer.all("Dimension").filter(|_| version == Version::Three) {
            variable
                .dimensions
                .push(match dimension.attribute("start") {
                    Some(_) => Dimension::Fixed(whole(dimension, "start")?),
                    None => Dimension::Of(
                        *by_reference
                            .get(&whole(dimension, "valueReference")?)
                            .ok_or_else(|| {
                                dimension.error("no variable has this `valueReference`")
                            })?,
                    ),
                });
        }
    }
    Ok(variables)
}

fn read_variable(
    outer: Element<'_>,
    version: Version,
    types: &HashMap<&str, Declared<'_>>,
) -> Result<Variable> {
    let typed = typed_element(outer, version)?;
    let kind = version
        .kind(typed.name())
        .ok_or_else(|| typed.unsupported())?;
    let declared = typed
        .attribute("declaredType")
        .and_then(|name| types.get(name));
    let inherited = |name| {
        typed
            .attribute(name)
            .or_else(|| declared?.0.attribute(name))
    };
    let start: Vec<&str> = match (version, kind) {
        (Version::Two, _) => typed.attribute("start").into_iter().collect(),
        (_, ValueType::String | ValueType::Binary) => typed
            .all("Start")
            .filter_map(|it| it.attribute("value"))
            .collect(),
        _ => typed
            .attribute("start")
            .unwrap_or_default()
            .split_whitespace()
            .collect(),
    };
    let variability = outer.attribute("variability").unwrap_or_default();
    let has_own_start =
        matches!(outer.attribute("initial"), Some("exact" | "approx")) && variability != "constant";
    let causality = match outer.attribute("causality").unwrap_or("local") {
        "input" => Causality::Input,
        "output" => Causality::Output,
        "parameter" if variability == "tunable" && kind.is_number() => Causality::Tunable,
        "parameter" => Causality::Parameter,
        "structuralParameter" => Causality::Structural,
        "local" | "calculatedParameter" if has_own_start => Causality::State,
        "local" | "calculatedParameter" | "independent" => Causality::Internal,
        other => return Err(outer.error(format!("`causality` cannot be `{other}`"))),
    };
    let mut unit = inherited("unit").unwrap_or_default().to_owned();
    // A difference of temperatures must not be converted as a temperature is.
    if is_set(inherited("relativeQuantity"))
        && !unit.is_empty()
        && unit::conversion(&unit, "K").is_some()
    {
        unit.insert(0, 'Δ');
    }
    let is_parameter = matches!(
        causality,
        Causality::Tunable | Causality::Parameter | Causality::Structural
    );
    Ok(Variable {
        name: outer.require("name")?.to_owned(),
        aliases: names_in(outer.all("Alias"))?,
        reference: whole(outer, "valueReference")?,
        kind,
        type_name: typed.name().to_owned(),
        causality,
        takes_start: is_parameter || has_own_start && causality != Causality::Input,
        is_constant: matches!(variability, "constant" | "fixed")
            || is_parameter && causality != Causality::Tunable,
        unit,
        description: outer
            .attribute("description")
            .unwrap_or_default()
            .to_owned(),
        start: start.into_iter().map(str::to_owned).collect(),
        limits: (
            optional_number(inherited("min")),
            optional_number(inherited("max")),
        ),
        dimensions: Vec::new(),
        items: declared
            .map(|declared| Arc::clone(&declared.1))
            .unwrap_or_default(),
    })
}
