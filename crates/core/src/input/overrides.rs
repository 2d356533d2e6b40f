//! `KEY=VALUE` overrides of a document.

use toml::de::DeValue;

use super::{Entry, Error, Node, Place, Result, Value, node::convert};

/// As deep as the TOML parser lets a file go.
const MAX_KEY_DEPTH: usize = 80;

impl Node {
    /// Sets the value at a path of keys, and makes the tables on the way.
    ///
    /// `value` is TOML, or else text that needs no quotes. `label` is what errors call the
    /// override. Whoever reads the document later refuses a key that does not belong.
    pub fn set(&mut self, path: &[&str], value: &str, label: &str) -> Result<()> {
        let place = Place::of_argument(label, value);
        let value = match DeValue::parse(place.text()) {
            Ok(parsed) => convert(place.source(), &parsed)?,
            Err(_) => Self {
                value: Value::Text(value.to_owned()),
                place: place.clone(),
            },
        };
        self.set_node(path, value)
    }

    /// As [`set`](Self::set), for a value that is parsed already.
    pub fn set_node(&mut self, path: &[&str], value: Self) -> Result<()> {
        if path.len() > MAX_KEY_DEPTH {
            return Err(value.error(format!("a key has at most {MAX_KEY_DEPTH} parts")));
        }
        let mut node = self;
        for key in path {
            node = node.child(key, &value.place)?;
        }
        if node.is_parameter(path) {
            node.set_parameter(value);
        } else {
            *node = value;
        }
        Ok(())
    }

    /// Whether this node, which is at `path`, settles the unit of a parameter's value.
    pub fn is_parameter(&self, path: &[&str]) -> bool {
        match path {
            ["params", _] => true,
            [.., "params", _] => self.get("unit").is_some() && self.get("value").is_some(),
            _ => false,
        }
    }

    /// Gives the parameter that this node declares another value, and keeps its unit.
    pub fn set_parameter(&mut self, value: Self) {
        if self.get("unit").is_none() && value.get("unit").is_none() {
            *self = value;
            return;
        }
        // A `value` that has a unit of its own is converted when the parameter is read.
        let mut entries = self.entries().unwrap_or_default().to_vec();
        entries.retain(|entry| entry.key != "value");
        entries.push(Entry {
            key: "value".to_owned(),
            place: value.place.clone(),
            node: value,
            added: false,
        });
        self.value = Value::Table(entries);
    }

    fn child(&mut self, key: &str, place: &Place) -> Result<&mut Self> {
        let Value::Table(entries) = &mut self.value else {
            let message = format!("there is no key `{key}`: what comes before it is not a table");
            return Err(Error::at(place, message));
        };
        let found = entries.iter().position(|entry| entry.key == key);
        let index = found.unwrap_or_else(|| {
            entries.push(Entry {
                key: key.to_owned(),
                place: place.clone(),
                node: Self {
                    value: Value::Table(Vec::new()),
                    place: place.clone(),
                },
                added: true,
            });
            entries.len() - 1
        });
        Ok(&mut entries[index].node)
    }
}
