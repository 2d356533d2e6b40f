//! A rig's aircraft by itself, to trim or to linearise.

use super::{Recipe, document::Document};
use hardloop_core::input::{Entry, Error, Node, Result, Value};
use hardloop_models::{
    flight::{self, Flight},
    keys,
};

impl Recipe {
    /// The aircraft of the rig's `plant`, or its only one, and the warnings of reading it.
    ///
    /// `trim` has other values for keys of its `trim` table. If there are any, or if
    /// `needs_trim`, the plant's `initial` table is left out.
    pub fn flight(
        mut self,
        plant: Option<&str>,
        trim: &[(&str, f64)],
        needs_trim: bool,
    ) -> Result<(Flight, Vec<Error>)> {
        let mut loader = std::mem::take(&mut self.loader);
        let Document {
            name, root, scope, ..
        } = Document::open(&self, &mut loader)?;
        let mut plants = Vec::new();
        for entry in root
            .get("plant")
            .map_or(Ok(&[][..]), |all| all.named("plant"))?
        {
            if flight::is_aircraft(&entry.node, &scope, &mut loader)? {
                plants.push(entry);
            }
        }
        let names = || plants.iter().map(|entry| &entry.key);
        let chosen = match (plant, &plants[..]) {
            (_, []) => {
                return Err(Error::new(format!(
                    "`{name}` has no plant that is an aircraft"
                )));
            }
            (None, [only]) => only,
            (None, _) => {
                return Err(
                    Error::new("name one of the aircraft with `--plant`").suggesting("", names())
                );
            }
            (Some(wanted), _) => {
                (plants.iter().find(|entry| entry.key == wanted)).ok_or_else(|| {
                    Error::new(format!("unknown aircraft `{wanted}`")).suggesting(wanted, names())
                })?
            }
        };
        let mut section = chosen.node.clone();
        keys::PLANT.variant_fields(&section, "aircraft")?;
        for &(key, value) in trim {
            let label = format!("--{} {value}", key.replace('_', "-"));
            section.set(&["trim", key], &format!("{value:?}"), &label)?;
        }
        if trim.iter().any(|&(key, _)| key == "speed") {
            remove(&mut section, &["trim", "mach"]);
        }
        if needs_trim || !trim.is_empty() {
            let help = "give `--altitude` and `--speed`";
            section
                .get("trim")
                .ok_or_else(|| section.error("this aircraft has no `trim`").with_help(help))?;
            remove(&mut section, &["initial"]);
        }
        let flight = Flight::read(&section, &scope, &mut loader)?;
        Ok((flight, loader.warnings().to_vec()))
    }
}

fn remove(table: &mut Node, path: &[&str]) {
    let (Value::Table(entries), [key, rest @ ..]) = (&mut table.value, path) else {
        return;
    };
    let is_it = |entry: &Entry| entry.key == *key;
    match entries.iter_mut().find(|entry| is_it(entry)) {
        Some(entry) if !rest.is_empty() => remove(&mut entry.node, rest),
        _ => entries.retain(|entry| !is_it(entry)),
    }
}
