//! `extends`: a rig that is another one, with changes.

use std::{collections::HashMap, path::Path, sync::Arc};

use hardloop_core::input::{Loader, Node, Origin, Result, Scope, Source, Value};

const MAX_EXTENDS_DEPTH: usize = 16;
/// What describes one file, and would be wrong of a file that extends it.
const OWN_KEYS: [&str; 2] = ["description", "extends"];

/// The rig that is named at `written`: a file, or a built-in one.
pub(super) fn named_rig(written: &Node, scope: &Scope, loader: &mut Loader) -> Result<Arc<Source>> {
    let (name, place) = (written.text(scope)?, scope.place_of(written));
    let origin = place.source().origin();
    if loader.emulates_v0_1() || *origin == Origin::BuiltIn {
        if let Some(source) = loader.built_in(&format!("{name}.toml")) {
            return Ok(source);
        }
    } else if let Some(found) =
        by_short_name(&name, &Loader::path_of(&name, &place), origin, loader)
    {
        return found.map_err(|error| error.or_at(&place));
    }
    loader.read_referenced(&name, &place)
}

/// If a built-in rig is called `name`: the user's own rig of that name, which would be at `path`,
/// or else the built-in one. The file that asks, `referrer`, does not mean itself.
pub(super) fn by_short_name(
    name: &str,
    path: &Path,
    referrer: &Origin,
    loader: &mut Loader,
) -> Option<Result<Arc<Source>>> {
    let file = format!("{name}.toml");
    if name.contains('.')
        || !crate::built_in::FILES
            .iter()
            .any(|(known, _)| *known == file)
    {
        return None;
    }
    for own in [path, &path.with_extension("toml"), &path.join("rig.toml")] {
        if *referrer != Origin::File(own.to_owned()) && loader.exists(own) {
            match loader.read(own) {
                // A file of the bare name that is no text is a program, such as the ECU's.
                Err(_) if own == path => {}
                read => return Some(read),
            }
        }
    }
    loader.built_in(&file).map(Ok)
}

/// Parses a rig and all that it extends, as one document. Each value keeps its own place, so
/// paths stay relative to the file that they are written in.
pub(super) fn parse_chain(
    source: &Arc<Source>,
    loader: &mut Loader,
    parse: fn(&Arc<Source>) -> Result<Node>,
) -> Result<Node> {
    let mut chain = vec![parse(source)?];
    while let Some(written) = chain.last().and_then(|rig| rig.get("extends")) {
        if chain.len() > MAX_EXTENDS_DEPTH {
            let message = format!(
                "these rigs extend each other in a circle, or over {MAX_EXTENDS_DEPTH} deep"
            );
            let help = "where a built-in rig is meant, write `builtin:NAME`";
            return Err(written.error(message).with_help(help));
        }
        let base = named_rig(written, &Scope::new(), loader)?;
        chain.push(parse(&base)?);
    }
    let merged = chain.into_iter().rev().reduce(|mut base, rig| {
        if let Value::Table(entries) = &mut base.value {
            entries.retain(|entry| !OWN_KEYS.contains(&entry.key.as_str()));
        }
        base.place = rig.place.clone();
        merge(&mut base, rig, &[]);
        base
    });
    merged.map_or_else(|| parse(source), Ok)
}

/// Tables merge key by key. Anything else replaces what was there. `path` leads to `base`.
fn merge(base: &mut Node, changes: Node, path: &[&str]) {
    if base.is_parameter(path) {
        return base.set_parameter(changes);
    }
    match (&mut base.value, changes.value) {
        (Value::Table(entries), Value::Table(changes)) => {
            let keys = entries.iter().map(|entry| entry.key.clone());
            let indices: HashMap<String, usize> = keys.zip(0..).collect();
            for change in changes {
                match indices.get(&change.key) {
                    Some(&index) => {
                        let path = [path, &[&change.key]].concat();
                        merge(&mut entries[index].node, change.node, &path);
                    }
                    None => entries.push(change),
                }
            }
        }
        (_, value) => {
            *base = Node {
                value,
                place: changes.place,
            }
        }
    }
}
