//! A TOML document as a tree whose every value knows its place.

use std::sync::Arc;

use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::{Error, Place, Result, Source, typos};

/// A tree takes up to a hundred times the memory of its text.
const MAX_DOCUMENT_BYTES: usize = 8 << 20;

/// A value and where it is written.
#[derive(Clone, Debug)]
pub struct Node {
    /// The value.
    pub value: Value,
    /// Where it is written.
    pub place: Place,
}

/// What a [`Node`] holds.
#[derive(Clone, Debug)]
pub enum Value {
    /// A string.
    Text(String),
    /// A whole number.
    Integer(i64),
    /// Any other number.
    Float(f64),
    /// `true` or `false`.
    Boolean(bool),
    /// An array.
    List(Vec<Node>),
    /// A table, in the order written.
    Table(Vec<Entry>),
}

/// One key of a table.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The key.
    pub key: String,
    /// Where the key is written.
    pub place: Place,
    /// Its value.
    pub node: Node,
    /// Whether an override added this key, which the file does not have.
    pub added: bool,
}

/// A signal's name, or an expression of signals and parameters, as the user wrote it.
#[derive(Clone, Debug)]
pub struct Formula {
    /// The name or expression.
    pub text: String,
    /// Where it is written.
    pub place: Place,
}

impl Formula {
    /// A formula whose errors are reported at `place`.
    pub fn new(text: impl Into<String>, place: &Place) -> Self {
        let (text, place) = (text.into(), place.clone());
        Self { text, place }
    }

    /// The text to quote in a message, in which a range is not written out.
    pub fn as_written(&self) -> &str {
        super::range_syntax::as_written(&self.text, &self.place)
    }

    /// A formula that is no part of a file. `label` is what errors call it.
    pub fn argument(label: &str, text: &str) -> Self {
        Self::new(text, &Place::of_argument(label, text))
    }
}

impl Node {
    /// Parses a TOML document.
    pub fn parse(source: &Arc<Source>) -> Result<Self> {
        if source.text().len() > MAX_DOCUMENT_BYTES {
            let (name, limit) = (source.name(), MAX_DOCUMENT_BYTES >> 20);
            let message = format!("`{name}` is over {limit} MiB, the most for a rig or a model");
            return Err(Error::new(message).with_help("long series belong in a CSV file"));
        }
        let table = DeTable::parse(source.text()).map_err(|cause| {
            let place = source.place(cause.span().unwrap_or(0..0));
            if cause.message().contains("recurs") {
                return Error::at(&place, "this file is nested over 80 levels deep");
            }
            let error = Error::at(&place, format!("invalid TOML: {}", cause.message()));
            let code = place.line_text().split('#').next().unwrap_or_default();
            typos::with_hint(error, code)
        })?;
        Ok(Self {
            value: convert_table(source, table.get_ref())?,
            place: source.place(0..0),
        })
    }

    /// Parses a document of a versioned format, whose `format` key must be 1 to `newest`.
    pub fn parse_versioned(source: &Arc<Source>, newest: i64) -> Result<Self> {
        let root = Self::parse(source)?;
        if source.text().trim().is_empty() {
            return Err(root.error("this file is empty"));
        }
        let Some(format) = root.get("format") else {
            let help = format!("put `format = {newest}` at the top of the file");
            return Err(root.error("missing key `format`").with_help(help));
        };
        match format.value {
            Value::Integer(version) if (1..=newest).contains(&version) => Ok(root),
            Value::Integer(version) if version > newest => Err(format
                .error(format!("format {version} is newer than this release reads"))
                .with_help(format!("upgrade hardloop; this one reads format {newest}"))),
            _ => Err(format.error(format!("expected `format = {newest}`"))),
        }
    }

    /// An error at this value.
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::at(&self.place, message)
    }

    /// The error for a value of the wrong type.
    pub fn expected(&self, what: &str) -> Error {
        let found = match self.value {
            Value::Text(_) => "text",
            Value::Integer(_) | Value::Float(_) => "a number",
            Value::Boolean(_) => "true or false",
            Value::List(_) => "a list",
            Value::Table(_) => "a table",
        };
        self.error(format!("expected {what}, found {found}"))
    }

    /// The value of `key`, if this is a table that has it.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let entries = self.entries().ok()?;
        let entry = entries.iter().find(|entry| entry.key == key)?;
        Some(&entry.node)
    }

    /// The keys of this table, whatever they are. The caller checks them.
    pub fn entries(&self) -> Result<&[Entry]> {
        match &self.value {
            Value::Table(entries) => Ok(entries),
            _ => Err(self.expected("a table")),
        }
    }

    /// The values in this table and in the tables within it, each with its dotted name.
    pub fn leaves(&self) -> Result<Vec<(String, &Entry)>> {
        let mut leaves = Vec::new();
        for entry in self.entries()? {
            match entry.node.leaves() {
                Ok(inner) => leaves.extend(
                    inner
                        .into_iter()
                        .map(|(name, leaf)| (format!("{}.{name}", entry.key), leaf)),
                ),
                Err(_) => leaves.push((entry.key.clone(), entry)),
            }
        }
        Ok(leaves)
    }

    /// The keys of a table whose names the user chooses. An override can change these but not
    /// add to them, or a misspelt one would go unnoticed.
    pub fn named(&self, kind: &str) -> Result<&[Entry]> {
        let entries = self.entries()?;
        match entries.iter().find(|entry| entry.added) {
            Some(added) => {
                let known = entries.iter().filter(|entry| !entry.added);
                let known = known.map(|entry| &entry.key);
                Err(Error::unknown(&added.place, kind, &added.key, known))
            }
            None => Ok(entries),
        }
    }

    /// The items of this list.
    pub fn list(&self) -> Result<&[Self]> {
        match &self.value {
            Value::List(items) => Ok(items),
            _ => Err(self.expected("a list")),
        }
    }

    /// The items of this list, or this value as the only item.
    pub fn one_or_more(&self) -> &[Self] {
        self.list().unwrap_or(std::slice::from_ref(self))
    }
}

fn convert_table(source: &Arc<Source>, table: &DeTable<'_>) -> Result<Value> {
    let entries = table.iter().map(|(key, value)| {
        Ok(Entry {
            key: key.get_ref().to_string(),
            place: source.place(key.span()),
            node: convert(source, value)?,
            added: false,
        })
    });
    Ok(Value::Table(entries.collect::<Result<_>>()?))
}

pub(super) fn convert(source: &Arc<Source>, value: &Spanned<DeValue<'_>>) -> Result<Node> {
    let place = source.place(value.span());
    let out_of_range = || Error::at(&place, "this number is out of range");
    let value = match value.get_ref() {
        DeValue::String(text) => Value::Text(text.to_string()),
        DeValue::Integer(whole) => {
            let parsed = i64::from_str_radix(whole.as_str(), whole.radix());
            Value::Integer(parsed.map_err(|_| out_of_range())?)
        }
        DeValue::Float(float) => Value::Float(float.as_str().parse().map_err(|_| out_of_range())?),
        DeValue::Boolean(flag) => Value::Boolean(*flag),
        DeValue::Datetime(_) => Value::Text(place.text().to_owned()),
        DeValue::Array(items) => {
            let items = items.iter().map(|item| convert(source, item));
            Value::List(items.collect::<Result<_>>()?)
        }
        DeValue::Table(table) => convert_table(source, table)?,
    };
    Ok(Node { value, place })
}
