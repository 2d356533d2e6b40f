//! One rig file: finding it, overriding it, and its parameters.

use std::{path::Path, sync::Arc};

use super::{
    Override, Recipe, RigSource,
    extends::{by_short_name, named_rig, parse_chain},
    kinds,
    sweep::{Sweep, SweptKey},
};
use crate::{keys, runtime::BlockInfo};
use hardloop_core::{
    input::{Error, Loader, Node, Origin, Place, Result, Scope, Source, Value, built_in_name},
    signal::Span,
};

const NEWEST_FORMAT: i64 = 1;
const DEFAULT_STEP_MS: u32 = 1;
/// What the loop, and not its blocks, is built from.
const FIXED_KEYS: &[&str] = &[
    "step", "duration", "realtime", "policy", "bus", "fpga", "lockstep", "link", "uds", "diagnose",
];

/// A rig that is embedded in the binary.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BuiltIn {
    /// Its name.
    pub name: &'static str,
    /// Its `description`.
    pub description: String,
}

/// Every built-in rig.
pub fn built_in_rigs() -> Vec<BuiltIn> {
    let rigs = crate::built_in::FILES.iter().filter_map(|&(file, text)| {
        // Parts of rigs have a second extension, as in `.model.toml`.
        let name = file
            .strip_suffix(".toml")
            .filter(|name| !name.contains('.'))?;
        let root = Node::parse(&Source::new(file, Origin::BuiltIn, text)).ok()?;
        let description = root.get("description").map(|node| node.text(&Scope::new()));
        let description = description.and_then(Result::ok).unwrap_or_default();
        Some(BuiltIn { name, description })
    });
    rigs.collect()
}

pub(super) struct Document {
    /// What reports call it.
    pub(super) name: String,
    /// What its signals' names begin with: nothing, or a virtual ECU's name and a dot.
    pub(super) prefix: String,
    pub(super) root: Node,
    pub(super) scope: Scope,
    pub(super) step: Span,
    /// Whether a block or a formula, enabled or not, is called `step`.
    pub(super) has_section_named_step: bool,
    /// The keys that its case of a sweep has changed.
    pub(super) swept: Vec<SweptKey>,
}

impl Document {
    /// The rig that a recipe names, with its overrides.
    pub(super) fn open(recipe: &Recipe, loader: &mut Loader) -> Result<Self> {
        let (mut root, sweep) = Self::overridden(recipe, loader)?;
        let mut swept = Vec::new();
        if let Some(index) = sweep.picked(&root)? {
            for (key, value) in sweep.case(index) {
                let path = path_of(key, &value.place, &root, recipe)?;
                root.set_node(&path, value.clone())?;
                swept.push(SweptKey {
                    key: key.to_owned(),
                    path: path.into_iter().map(str::to_owned).collect(),
                    place: value.place.clone(),
                });
            }
        }
        let params = recipe.peer_spec.as_ref().and_then(|it| it.params());
        Ok(Self {
            swept,
            ..Self::new(root, params, recipe)?
        })
    }

    /// The rig's tree with the recipe's overrides, and what is left of its sweep.
    pub(super) fn overridden(recipe: &Recipe, loader: &mut Loader) -> Result<(Node, Sweep)> {
        let source = match &recipe.rig {
            RigSource::Source(source) => Arc::clone(source),
            RigSource::PathOrBuiltIn(path) => find(path, loader)?,
        };
        let mut root = parse_chain(&source, loader, parse)?;
        for Override { key, value, label } in &recipe.overrides {
            let place = Place::of_argument(label, "");
            root.set(&path_of(key, &place, &root, recipe)?, value, label)?;
        }
        let mut sweep = Sweep::read(&root)?;
        recipe
            .overrides
            .iter()
            .for_each(|change| sweep.fix(&change.key));
        Ok((root, sweep))
    }

    /// A virtual ECU's rig, which `section` of `parent` names.
    pub(super) fn open_ecu(
        name: &str,
        section: &Node,
        parent: &Self,
        recipe: &Recipe,
        loader: &mut Loader,
    ) -> Result<Self> {
        let written = section
            .get("rig")
            .ok_or_else(|| section.error("missing key `rig`"))?;
        let file = written.text(&parent.scope)?;
        let source = named_rig(written, &parent.scope, loader)?;
        let params = section.get("params").map(|params| (params, &parent.scope));
        let mut ecu = Self::new(parse_chain(&source, loader, parse)?, params, recipe)?;
        ecu.prefix = format!("{name}.");
        if let Some(nested) = ecu.root.get("ecu") {
            return Err(nested.error("a virtual ECU cannot have virtual ECUs of its own"));
        }
        if ecu.step.whole_steps(parent.step).is_none() {
            let message = format!(
                "the step of `{file}`, {}, is not a whole multiple of this rig's, {}",
                ecu.step, parent.step
            );
            return Err(written.error(message));
        }
        Ok(ecu)
    }

    fn new(root: Node, params: Option<(&Node, &Scope)>, recipe: &Recipe) -> Result<Self> {
        let keys = keys(recipe);
        let mut io = recipe.kinds.io.iter().map(|(kind, _)| kind);
        if let Some(kind) = io.find(|kind| keys.iter().filter(|key| key == kind).count() > 1) {
            let message =
                format!("the kind `{kind}` exists already, so an `Io` cannot take its name");
            return Err(Error::new(message));
        }
        root.fields(&keys)?;
        let scope = Scope::declare(root.get("params"), params)?;
        let step = match root.get("step") {
            Some(node) => read_step(node, &scope)?,
            None => Span::from_millis(DEFAULT_STEP_MS),
        };
        let source = root.place.source();
        let name = match source.origin() {
            Origin::BuiltIn => source.name().trim_end_matches(".toml"),
            _ => source.name(),
        };
        Ok(Self {
            name: name.to_owned(),
            prefix: String::new(),
            root,
            scope,
            step,
            has_section_named_step: false,
            swept: Vec::new(),
        })
    }

    pub(super) fn description(&self) -> Result<String> {
        let text = self
            .root
            .get("description")
            .map(|node| node.text(&self.scope));
        text.unwrap_or(Ok(String::new()))
    }

    /// The section that one of this rig's own blocks comes from.
    pub(super) fn section_of(&self, block: &BlockInfo) -> Option<&Node> {
        self.root.get(&block.kind)?.get(&block.name)
    }

    /// The value at a key of `[test]`.
    pub(super) fn test_key(&self, key: &str) -> Option<&Node> {
        self.root.get("test")?.get(key)
    }

    /// The `seed` key, or else the parameter of that name, or else 0.
    pub(super) fn seed(&self) -> Result<u64> {
        match (self.root.get("seed"), self.scope.get("seed")) {
            (Some(node), _) => Ok(node.integer(&self.scope, 0..=i64::MAX)? as u64),
            (None, Some(_)) => Ok(self.scope.number("seed", &self.root.place)?.to_bits()),
            (None, None) => Ok(0),
        }
    }

    /// Every value that a running rig cannot change, with its dotted key.
    pub(super) fn fixed_properties(&self, recipe: &Recipe) -> Vec<(String, String)> {
        let mut facts = Vec::new();
        let io = kinds::io_kinds(recipe).map(|(kind, ..)| kind);
        for key in FIXED_KEYS.iter().copied().chain(io) {
            if let Some(node) = self.root.get(key) {
                self.list_facts(&format!("{}{key}", self.prefix), node, &mut facts);
            }
        }
        let ecus = self.root.get("ecu").and_then(|ecus| ecus.entries().ok());
        for ecu in ecus.unwrap_or_default() {
            if let Some(bus) = ecu.node.get("bus") {
                self.list_facts(&format!("ecu.{}.bus", ecu.key), bus, &mut facts);
            }
        }
        facts
    }

    fn list_facts(&self, key: &str, node: &Node, facts: &mut Vec<(String, String)>) {
        match &node.value {
            // The sources of sent signals are formulas like any other.
            Value::Table(_) if key.contains(".send.") && key.ends_with(".signals") => {}
            Value::Table(_) if key.starts_with("link.") && key.ends_with(".send") => {}
            Value::Table(entries) => entries.iter().for_each(|entry| {
                self.list_facts(&format!("{key}.{}", entry.key), &entry.node, facts);
            }),
            Value::List(items) => items
                .iter()
                .for_each(|item| self.list_facts(key, item, facts)),
            Value::Text(text) => {
                let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
                let params = words.filter_map(|word| self.scope.get(word));
                let params: Vec<String> = params.map(ToString::to_string).collect();
                facts.push((key.to_owned(), format!("{text} {params:?}")));
            }
            other => facts.push((key.to_owned(), format!("{other:?}"))),
        }
    }
}

fn keys(recipe: &Recipe) -> Vec<&'static str> {
    let mut names = keys::RIG.names();
    names.extend(recipe.kinds.blocks.iter().map(|(name, _)| name));
    names.extend(recipe.kinds.io.iter().map(|(name, _)| name));
    names
}

fn read_step(node: &Node, scope: &Scope) -> Result<Span> {
    let step = node.span(scope)?;
    if (Span::from_nanos(1)..=Span::from_millis(60_000)).contains(&step) {
        Ok(step)
    } else {
        Err(node.error("the step must be from 1ns to 60s"))
    }
}

fn find(path: &Path, loader: &mut Loader) -> Result<Arc<Source>> {
    let name = path.to_string_lossy();
    if let Some(found) = by_short_name(&name, path, &Origin::Argument, loader) {
        return found;
    }
    if name.ends_with(".fmu") {
        let help = format!("name it in a rig file: `[fmu.model]`, with `file = \"{name}\"`");
        return Err(Error::new(format!("`{name}` is an FMU, and not a rig")).with_help(help));
    }
    if path.is_dir() && path.join("rig.toml").is_file() {
        return loader.read(&path.join("rig.toml"));
    }
    if path.exists() || name.contains(['/', '.']) || built_in_name(&name).is_some() {
        return loader.read(path);
    }
    let error = Error::new(format!("`{name}` is neither a file nor a built-in rig"));
    if path.with_extension("toml").exists() {
        return Err(error.with_help(format!("did you mean `{name}.toml`?")));
    }
    Err(error.suggesting(&name, built_in_rigs().iter().map(|rig| rig.name)))
}

fn parse(source: &Arc<Source>) -> Result<Node> {
    if source.name().ends_with(".model.toml") || source.name().ends_with(".dbc") {
        return Err(Error::new(format!(
            "`{}` is a part of a rig, and not a rig",
            source.name()
        ))
        .with_help("name it in a rig file; `hardloop show quarter-car` prints an example"));
    }
    Node::parse_versioned(source, NEWEST_FORMAT)
}

/// A dotted key's parts. As in TOML, one in quotes can hold dots.
fn parts_of(key: &str) -> Vec<&str> {
    let mut open = None;
    let is_separator = |c| {
        match (open, c) {
            (None, '"' | '\'') => open = Some(c),
            (Some(quote), _) if quote == c => open = None,
            _ => {}
        }
        open.is_none() && c == '.'
    };
    key.split(is_separator)
        .map(|part| part.trim_matches(['"', '\'']))
        .collect()
}

/// The keys that lead to a parameter or a dotted key, which is written at `place`.
fn path_of<'a>(key: &'a str, place: &Place, root: &Node, recipe: &Recipe) -> Result<Vec<&'a str>> {
    let params = root.get("params").map_or(Ok(&[][..]), Node::entries)?;
    let params: Vec<&str> = params.iter().map(|entry| entry.key.as_str()).collect();
    let path = parts_of(key);
    if params.contains(&key) {
        return Ok(vec!["params", key]);
    }
    let keys = keys(recipe);
    if keys.contains(&path[0]) {
        return Ok(path);
    }
    Err(match path[..] {
        [_] => {
            let plain_keys = ["step", "duration", "seed"]
                .into_iter()
                .filter(|key| !params.contains(key));
            Error::unknown(
                place,
                "parameter",
                key,
                params.iter().copied().chain(plain_keys),
            )
        }
        _ => Error::unknown(place, "key", path[0], keys),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_quoted_part_of_a_key_keeps_its_dots() {
        let parts = super::parts_of("link.\"jet.north\".'a.b'.unit");
        assert_eq!(parts, ["link", "jet.north", "a.b", "unit"]);
    }
}
