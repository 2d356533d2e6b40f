//! `[output]` and `--signal`: the columns of a run.

use std::collections::HashSet;

use super::RigBuilder;
use crate::rig::element::{Element, ElementBody};
use hardloop_core::{
    expr,
    input::{Error, Formula, Result},
    part::Need,
};

/// The output columns.
pub(in crate::rig) struct Columns {
    pub(in crate::rig) named: Vec<(String, Formula)>,
    /// Without an `[output]` table, every signal is a column.
    pub(in crate::rig) has_all: bool,
    /// How many of the last elements are for columns that the rig file does not have.
    pub(in crate::rig) added_elements: usize,
}

impl RigBuilder {
    /// Reads `[output]` and the `extra` columns. One that is more than a signal's name becomes
    /// the signal `output.NAME`.
    pub(in crate::rig) fn read_columns(&mut self, extra: &[String]) -> Result<Columns> {
        let mut needs = Vec::new();
        for entry in self.section(0, "output")? {
            let scope = &self.root().scope;
            let name = scope.interpolate(&entry.key, &entry.place)?;
            needs.push((name, Need::read(&entry.node, scope)?));
        }
        for text in extra {
            let formula = Formula::argument(&format!("--signal {text}"), text);
            needs.push((text.clone(), Need::direct("", formula)));
        }
        let mut named: Vec<(String, Formula)> = Vec::new();
        let (own, mut added_elements) = (needs.len() - extra.len(), 0);
        let mut taken = HashSet::from(["t".to_owned()]);
        for (name, need) in needs {
            let mut formula = need.source.clone();
            // Its signal is found by this name, and a formula is trimmed before that.
            let name = name.trim().to_owned();
            if !taken.insert(name.clone()) {
                return Err(Error::at(
                    &formula.place,
                    format!("there is a column `{name}` already"),
                ));
            }
            let is_name = |text: &str| text.split('.').all(|word| expr::check_name(word).is_ok());
            let is_param = self.root().scope.get(&formula.text).is_some()
                || formula.text == super::STEP && self.reads_step(0);
            if !is_name(&formula.text) || is_param || !need.port.unit.is_empty() {
                formula.text = format!("output.{name}");
                added_elements += usize::from(named.len() >= own);
                self.elements.push(Element {
                    document: 0,
                    name: formula.text.clone(),
                    kind: "output".to_owned(),
                    place: formula.place.clone(),
                    every: 1,
                    thread: None,
                    body: ElementBody::Formulas(vec![need]),
                });
            }
            named.push((name, formula));
        }
        let has_all = self.root().root.get("output").is_none();
        Ok(Columns {
            named,
            has_all,
            added_elements,
        })
    }
}
