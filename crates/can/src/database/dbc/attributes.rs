//! Attributes, with their defaults and their enumerations.

use std::{collections::HashMap, sync::Arc};

use super::parser::Literal;
use crate::database::Signal;

/// Attribute values by name.
pub(super) type Attributes = HashMap<String, Literal>;

/// What the file defines for every message and signal.
pub(super) struct Definitions<'a> {
    pub enumerations: HashMap<String, Vec<String>>,
    pub defaults: Attributes,
    pub tables: HashMap<&'a str, Arc<[(i128, String)]>>,
}

impl Definitions<'_> {
    pub fn value<'s>(&'s self, own: &'s Attributes, name: &str) -> Option<&'s Literal> {
        own.get(name).or_else(|| self.defaults.get(name))
    }

    pub fn number(&self, own: &Attributes, name: &str) -> Option<f64> {
        match self.value(own, name)? {
            Literal::Integer(value) => Some(*value as f64),
            Literal::Real(value) => Some(*value),
            Literal::Text(text) => text.trim().parse().ok(),
        }
        .filter(|value| value.is_finite())
    }

    pub fn positive(&self, own: &Attributes, name: &str) -> Option<f64> {
        self.number(own, name).filter(|&value| value > 0.0)
    }

    /// A string, or the name of an enumeration's choice.
    pub fn text<'s>(&'s self, own: &'s Attributes, name: &str) -> Option<&'s str> {
        match self.value(own, name)? {
            Literal::Text(text) => Some(text.as_str()),
            _ => self
                .enumerations
                .get(name)?
                .get(self.number(own, name)? as usize)
                .map(String::as_str),
        }
        .filter(|text| !text.is_empty())
    }
}

impl Signal {
    /// The bits of an attribute that is in raw counts.
    pub(super) fn raw_of_attribute(
        &self,
        own: &Attributes,
        name: &str,
        definitions: &Definitions<'_>,
    ) -> Option<u64> {
        match definitions.value(own, name)? {
            &Literal::Integer(count) => Some(self.raw_of_table_entry(count)),
            Literal::Text(text) if text.starts_with("0x") => {
                Some(self.raw_of_table_entry(i128::from_str_radix(&text[2..], 16).ok()?))
            }
            _ => Some(
                self.codec
                    .raw_of_unscaled(definitions.number(own, name)?)
                    .raw,
            ),
        }
    }
}
