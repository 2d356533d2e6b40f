//! Looks up bodies, joints, points and inputs by name.

use std::collections::HashMap;

use super::instance::Instance;
use hardloop_core::input::{Error, Node, Result, Scope};

/// A symbol table for one kind of thing.
pub(super) struct SymbolTable<T> {
    kind: &'static str,
    known: HashMap<String, T>,
}

impl<T: Copy> SymbolTable<T> {
    pub fn new(kind: &'static str) -> Self {
        Self {
            kind,
            known: HashMap::new(),
        }
    }

    pub fn get(&self, name: &str) -> Option<T> {
        self.known.get(name).copied()
    }

    pub fn insert(&mut self, name: String, value: T) {
        self.known.insert(name, value);
    }

    pub fn merge_part(&mut self, part: &str, names: Self) {
        self.known.extend(
            names
                .known
                .into_iter()
                .map(|(name, value)| (format!("{part}.{name}"), value)),
        );
    }

    /// The symbols of a part, without its prefix.
    pub fn within(&self, part: &str) -> Self {
        let inside = |(name, &value): (&String, &T)| {
            Some((
                name.strip_prefix(part)?.strip_prefix('.')?.to_owned(),
                value,
            ))
        };
        Self {
            kind: self.kind,
            known: self.known.iter().filter_map(inside).collect(),
        }
    }

    /// Gives `value` the item's name, which must be new.
    pub fn define(&mut self, instance: &Instance, value: T) -> Result<()> {
        if self.known.insert(instance.name.clone(), value).is_none() {
            return Ok(());
        }
        let error = instance.error(format!(
            "there is already a {} named `{}`",
            self.kind, instance.name
        ));
        Err(match instance.node.get("for") {
            Some(_) => error.with_help("put each index in the name, as in \"bar{i}_{j}\""),
            None => error,
        })
    }

    /// The names in order, so that a suggestion is the same in every run.
    pub fn sorted(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.known.keys().map(String::as_str).collect();
        names.sort_unstable();
        names
    }

    /// The thing that `node` names.
    pub fn find(&self, node: &Node, scope: &Scope) -> Result<T> {
        let name = node.text(scope)?;
        self.get(&name)
            .ok_or_else(|| Error::unknown(&node.place, self.kind, &name, self.sorted()))
    }
}
