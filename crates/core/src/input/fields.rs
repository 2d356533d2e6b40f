//! A table whose keys have been checked.

use super::{Entry, Error, Node, Result, Scope};

/// The known keys of a table, from [`Node::fields`].
#[derive(Clone, Copy, Debug)]
pub struct Fields<'a> {
    table: &'a Node,
}

impl Node {
    /// This table, whose keys must all be among `allowed`.
    pub fn fields(&self, allowed: &[&str]) -> Result<Fields<'_>> {
        let mut entries = self.entries()?.iter();
        match entries.find(|entry| !allowed.contains(&entry.key.as_str())) {
            Some(entry) => Err(Error::unknown_key(&entry.place, &entry.key, allowed)),
            None => Ok(Fields { table: self }),
        }
    }
}

impl<'a> Fields<'a> {
    /// The table itself.
    pub fn node(&self) -> &'a Node {
        self.table
    }

    /// The value of `key`, if it is given.
    pub fn get(&self, key: &str) -> Option<&'a Node> {
        self.table.get(key)
    }

    /// The value of `key`, which must be given.
    pub fn require(&self, key: &str) -> Result<&'a Node> {
        let missing = || self.table.error(format!("missing key `{key}`"));
        self.get(key).ok_or_else(missing)
    }

    /// What `read` makes of the value of `key`, if it is given.
    pub fn optional<T>(
        &self,
        key: &str,
        read: impl FnOnce(&'a Node) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// The number at `key`, or `default`.
    pub fn number_or(&self, key: &str, default: f64, scope: &Scope) -> Result<f64> {
        self.get(key).map_or(Ok(default), |node| node.number(scope))
    }

    /// The flag at `key`, or `default`.
    pub fn boolean_or(&self, key: &str, default: bool, scope: &Scope) -> Result<bool> {
        self.get(key)
            .map_or(Ok(default), |node| node.boolean(scope))
    }

    /// [`Node::entries`] of the table at `key`, or none.
    pub fn entries(&self, key: &str) -> Result<&'a [Entry]> {
        self.get(key).map_or(Ok(&[]), Node::entries)
    }

    /// [`Node::named`] of the table at `key`, or none.
    pub fn named(&self, key: &str) -> Result<&'a [Entry]> {
        self.get(key).map_or(Ok(&[]), |node| node.named(key))
    }
}
