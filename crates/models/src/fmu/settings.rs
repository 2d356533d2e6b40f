//! The values that a rig's `params` and `inputs` tables give to an FMU's variables.

use std::collections::BTreeMap;

use super::{
    install::InstalledFmu,
    names::ArrayShape,
    variable::{Causality, ValueType, Variable},
};
use hardloop_core::input::{Entry, Error, Node, Result, Scope, Value};

/// Every whole number up to this is a signal's value too.
const MAX_EXACT_INTEGER: u64 = 1 << 53;

/// What a rig writes for each element of some variables, by the variable's index.
pub(super) type ElementSettings<'a> = BTreeMap<usize, Vec<Option<&'a Node>>>;

/// One key of either table.
struct Assignment<'a> {
    variable: usize,
    indices: Vec<usize>,
    entry: &'a Entry,
}

pub(super) fn read<'a>(
    section: &'a Node,
    fmu: &InstalledFmu,
    scope: &Scope,
) -> Result<(Vec<ArrayShape>, ElementSettings<'a>)> {
    let variables = &fmu.description.variables;
    let mut all = assignments(section, "params", fmu, scope)?;
    all.extend(assignments(section, "inputs", fmu, scope)?);
    // One element goes over the whole array, and `--set` over the file, however they are spelt.
    all.sort_by_key(|it| (it.entry.added, !it.indices.is_empty()));

    let mut sizes = BTreeMap::new();
    for Assignment {
        variable, entry, ..
    } in &all
    {
        let sizer = &variables[*variable];
        if sizer.causality == Causality::Structural
            && sizer.kind.is_whole()
            && sizer.dimensions.is_empty()
        {
            sizes.insert(*variable, bits(sizer, &entry.node, scope)?);
        }
    }
    let size_in = |index| {
        sizes
            .get(&index)
            .copied()
            .unwrap_or(variables[index].start_of(0) as u64)
    };
    let shapes = ArrayShape::of_all(variables, size_in)?;

    let (mut given, mut seen) = (ElementSettings::new(), std::collections::HashSet::new());
    for Assignment {
        variable,
        indices,
        entry,
    } in &all
    {
        let (shape, name) = (&shapes[*variable], &fmu.names.plain[*variable]);
        if !seen.insert((variable, indices, entry.added)) {
            return Err(Error::at(&entry.place, format!("`{name}` is given twice")));
        }
        let nodes = given
            .entry(*variable)
            .or_insert_with(|| vec![None; shape.elements()]);
        match shape.element(indices) {
            Some(element) => nodes[element] = Some(&entry.node),
            None if indices.is_empty() => *nodes = elements(&entry.node, &shape.0)?,
            None => {
                let message = format!("`{name}` has no element {indices:?}");
                return Err(
                    Error::at(&entry.place, message).with_help(match shape.0[..] {
                        [] => "it is no array".to_owned(),
                        _ => format!("its size is {:?}, and indices count from 1", shape.0),
                    }),
                );
            }
        }
    }
    Ok((shapes, given))
}

fn table_of(variable: &Variable) -> Option<&'static str> {
    match variable.causality {
        Causality::Input => Some("inputs"),
        _ => variable.takes_start.then_some("params"),
    }
}

fn assignments<'a>(
    section: &'a Node,
    table: &str,
    fmu: &InstalledFmu,
    scope: &Scope,
) -> Result<Vec<Assignment<'a>>> {
    let variables = &fmu.description.variables;
    let leaves = section.get(table).map_or(Ok(Vec::new()), Node::leaves)?;
    let assignments = leaves.into_iter().map(|(key, entry)| {
        let key = scope.interpolate(&key, &entry.place)?;
        let Some((variable, indices)) = fmu.names.find_key(&key) else {
            let names = fmu.names.plain.iter().zip(variables);
            let known = names
                .filter(|(_, it)| table_of(it) == Some(table))
                .map(|(name, _)| name);
            let kind = if table == "inputs" {
                "input"
            } else {
                "parameter"
            };
            return Err(Error::unknown(&entry.place, kind, &key, known));
        };
        match table_of(&variables[variable]) {
            Some(own) if own == table => Ok(Assignment {
                variable,
                indices,
                entry,
            }),
            Some(own) => Err(Error::at(
                &entry.place,
                format!("`{key}` belongs in `{own}`"),
            )),
            None => Err(Error::at(
                &entry.place,
                format!("the FMU computes `{key}`, so it cannot be given"),
            )),
        }
    });
    assignments.collect()
}

/// Nested lists with these sizes, or one value for all.
fn elements<'a>(node: &'a Node, sizes: &[usize]) -> Result<Vec<Option<&'a Node>>> {
    match (node.list(), sizes) {
        (Ok(items), [size, inner @ ..]) if items.len() == *size => {
            let rows = items.iter().map(|item| elements(item, inner));
            Ok(rows.collect::<Result<Vec<_>>>()?.concat())
        }
        (Ok(items), [size, ..]) => {
            Err(node.error(format!("expected {size} values, found {}", items.len())))
        }
        _ => Ok(vec![Some(node); sizes.iter().product()]),
    }
}

/// The value of an enumeration's item, if `node` names one.
fn item(variable: &Variable, node: &Node, scope: &Scope) -> Option<i64> {
    let name = node.text(scope).ok()?;
    variable
        .items
        .iter()
        .find(|(known, _)| *known == name)
        .map(|item| item.1)
}

/// A constant for a variable that is a number, as the FMU takes it.
pub(super) fn bits(variable: &Variable, node: &Node, scope: &Scope) -> Result<u64> {
    let (kind, name) = (variable.kind, &variable.name);
    if kind.is_boolean() {
        return node.boolean(scope).map(u64::from);
    }
    let exact = match node.value {
        Value::Integer(whole) => Some(whole),
        _ => item(variable, node, scope),
    };
    let items = || variable.items.iter().map(|(name, _)| name);
    let number = match (exact, node.number(scope)) {
        (Some(whole), _) => whole as f64,
        (None, Err(_)) if !variable.items.is_empty() => {
            return Err(Error::unknown(
                &node.place,
                "item",
                &node.text(scope)?,
                items(),
            ));
        }
        (None, number) => number?,
    };
    let refuse =
        |rule: String| Err(node.error(format!("`{name}` {rule}, so it cannot be {number}")));
    match variable.limits {
        (Some(least), _) if number < least => return refuse(format!("is at least {least}")),
        (_, Some(most)) if number > most => return refuse(format!("is at most {most}")),
        _ if !variable.items.is_empty()
            && variable.items.iter().all(|item| item.1 as f64 != number) =>
        {
            return refuse(format!(
                "is one of {}",
                items().cloned().collect::<Vec<_>>().join(", ")
            ));
        }
        _ => {}
    }
    let bits = match exact {
        Some(whole) if kind.is_whole() => kind.encode_whole(whole.into()),
        _ if kind.is_whole() && number.fract() != 0.0 => None,
        _ => kind.encode(number),
    };
    bits.map_or_else(
        || refuse(format!("is of the type {}", variable.type_name)),
        Ok,
    )
}

/// The bits of an element that the rig leaves out of an array which it gives others of.
pub(super) fn start_bits(variable: &Variable, element: usize) -> u64 {
    let written = variable.start.get(element).or(variable.start.first());
    let exact = written.and_then(|text| match variable.kind {
        ValueType::Float64 => text.parse().ok().map(f64::to_bits),
        ValueType::Float32 => text.parse().ok().map(|number: f32| number.to_bits().into()),
        kind => kind.encode_whole(text.parse().ok()?),
    });
    exact
        .or(variable.kind.encode(variable.start_of(element)))
        .unwrap_or(0)
}

/// The checked value of an input or a tunable parameter, or `None` if it follows signals.
pub(super) fn constant(variable: &Variable, node: &Node, scope: &Scope) -> Result<Option<f64>> {
    if variable.kind.is_boolean() {
        return Ok(node.boolean(scope).ok().map(f64::from));
    }
    if item(variable, node, scope).is_none() && node.number(scope).is_err() {
        return Ok(None);
    }
    let value = variable.kind.decode(bits(variable, node, scope)?);
    if matches!(node.value, Value::Integer(whole) if whole.unsigned_abs() > MAX_EXACT_INTEGER && variable.kind.is_whole())
    {
        return Err(
            node.error("this passes through a signal, which holds whole numbers only up to 2^53")
        );
    }
    Ok(Some(value))
}

/// An element of a `String` variable, or of a `Binary` one, which is written in hexadecimal.
pub(super) fn byte_string(
    variable: &Variable,
    element: usize,
    node: Option<&Node>,
    scope: &Scope,
) -> Result<Vec<u8>> {
    let start = variable.start.get(element).or(variable.start.first());
    let text = match node {
        // `--set` needs no quotes, so text can look like a number.
        Some(Node {
            value: Value::Integer(_) | Value::Float(_) | Value::Boolean(_),
            place,
        }) => place.text().to_owned(),
        Some(node) => node.text(scope)?,
        None => start.cloned().unwrap_or_default(),
    };
    let bytes = match variable.kind {
        ValueType::String => (!text.contains('\0'))
            .then(|| text.into_bytes())
            .ok_or("text with no NUL"),
        _ => hexadecimal(&text).ok_or("pairs of hexadecimal digits"),
    };
    bytes.map_err(|wanted| {
        let error = Error::new(format!("`{}` takes {wanted}", variable.name));
        node.iter()
            .fold(error, |error, node| error.or_at(&node.place))
    })
}

fn hexadecimal(text: &str) -> Option<Vec<u8>> {
    let digits = text
        .chars()
        .filter(|c| !c.is_whitespace())
        .map(|c| c.to_digit(16));
    let digits = digits.collect::<Option<Vec<u32>>>()?;
    digits
        .chunks(2)
        .map(|pair| Some((pair[0] * 16 + pair.get(1)?) as u8))
        .collect()
}
