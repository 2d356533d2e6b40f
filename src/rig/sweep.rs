//! `[test.sweep]`: one rig as many cases.

use hardloop_core::input::{Entry, Node, Place, Result, Scope, Value};

const MAX_CASES: usize = 100_000;

pub(super) struct SweptKey {
    /// As it is written, and the keys that lead to it.
    pub(super) key: String,
    pub(super) path: Vec<String>,
    pub(super) place: Place,
}

/// Keys, and the values that each one takes. The last varies fastest.
#[derive(Default)]
pub(super) struct Sweep(Vec<(String, Vec<Node>)>);

impl Sweep {
    pub(super) fn read(root: &Node) -> Result<Self> {
        let mut sweep = Self::default();
        if let Some(table) = root.get("test").and_then(|test| test.get("sweep")) {
            sweep.gather("", table.entries()?)?;
        }
        Ok(sweep)
    }

    fn gather(&mut self, prefix: &str, entries: &[Entry]) -> Result<()> {
        for Entry { key, node, .. } in entries {
            let values = match &node.value {
                Value::Table(inner)
                    if node.get("first").is_none() && node.get("last").is_none() =>
                {
                    self.gather(&format!("{prefix}{key}."), inner)?;
                    continue;
                }
                Value::Table(_) => read_range(node)?,
                _ => node.one_or_more().to_vec(),
            };
            if !(1..=MAX_CASES).contains(&values.len().saturating_mul(self.cases())) {
                return Err(node.error(format!("a sweep must have from 1 to {MAX_CASES} cases")));
            }
            self.0.push((format!("{prefix}{key}"), values));
        }
        Ok(())
    }

    /// Leaves out a key that is given another way.
    pub(super) fn fix(&mut self, key: &str) {
        let key = key.trim_start_matches("params.");
        self.0
            .retain(|(swept, _)| swept.trim_start_matches("params.") != key);
    }

    pub(super) fn cases(&self) -> usize {
        self.0.iter().map(|(_, values)| values.len()).product()
    }

    /// The case that `test.case` picks, if the rig has that key, counted from 0.
    pub(super) fn picked(&self, root: &Node) -> Result<Option<usize>> {
        let Some(case) = root.get("test").and_then(|test| test.get("case")) else {
            return Ok(None);
        };
        let number = case.integer(&Scope::new(), 1..=self.cases() as i64)?;
        Ok(Some(number as usize - 1))
    }

    /// The keys and values of a case, counted from 0.
    pub(super) fn case(&self, index: usize) -> Vec<(&str, &Node)> {
        let mut stride = self.cases();
        let chosen = self.0.iter().map(|(key, values)| {
            stride /= values.len();
            (key.as_str(), &values[index / stride % values.len()])
        });
        chosen.collect()
    }

    /// A case as `key=value, key=value`.
    pub(super) fn label(&self, index: usize) -> String {
        let parts = self
            .case(index)
            .into_iter()
            .map(|(key, node)| match &node.value {
                Value::Text(text) => format!("{key}={text}"),
                Value::Integer(whole) => format!("{key}={whole}"),
                _ => format!("{key}={}", node.place.text()),
            });
        parts.collect::<Vec<_>>().join(", ")
    }
}

fn read_range(range: &Node) -> Result<Vec<Node>> {
    let (fields, scope) = (range.fields(&["first", "last"])?, Scope::new());
    let first = fields
        .require("first")?
        .integer(&scope, i64::MIN..=i64::MAX)?;
    let last = fields
        .require("last")?
        .integer(&scope, first..=first.saturating_add(MAX_CASES as i64))?;
    let node = |whole| Node {
        value: Value::Integer(whole),
        place: range.place.clone(),
    };
    Ok((first..=last).map(node).collect())
}
