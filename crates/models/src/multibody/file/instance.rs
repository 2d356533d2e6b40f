//! The entries of a section, each repeated as its `for` and `when` say.

use super::quota::Quotas;
use hardloop_core::{
    expr::check_name,
    input::{Entry, Error, Fields, Node, Param, Place, Result, Scope},
};

/// The most copies of one entry.
const MAX_COPIES: f64 = 1e5;
const MAX_INDICES: usize = 8;

/// One copy of an entry.
pub(super) struct Instance<'a> {
    /// Its name, with the indices filled in.
    pub name: String,
    pub place: &'a Place,
    pub node: &'a Node,
    /// The file's parameters and the indices.
    pub scope: &'a Scope,
}

impl<'a> Instance<'a> {
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::at(self.place, message)
    }
}

/// The sections of one file.
#[derive(Clone, Copy)]
pub(super) struct Sections<'a> {
    pub file: Fields<'a>,
    pub scope: &'a Scope,
    pub quotas: &'a Quotas,
}

impl Sections<'_> {
    /// Reads every copy of every entry of a section.
    pub fn each(self, section: &str, read: impl FnMut(&Instance) -> Result<()>) -> Result<()> {
        self.each_if(section, |_| true, read)
    }

    /// As [`each`](Self::each), for the entries that are `wanted`.
    pub fn each_if(
        self,
        section: &str,
        wanted: impl Fn(&Node) -> bool,
        mut read: impl FnMut(&Instance) -> Result<()>,
    ) -> Result<()> {
        let entries = self.file.entries(section)?.iter();
        for entry in entries.filter(|entry| wanted(&entry.node)) {
            let indices = entry.node.get("for").map_or(Ok(&[][..]), Node::entries)?;
            if indices.is_empty() {
                self.quotas.copies.take(1, &entry.place)?;
                read_copy(entry, self.scope, &mut read)?;
                continue;
            }
            if let Some(extra) = indices.get(MAX_INDICES) {
                let message = format!("`for` has at most {MAX_INDICES} indices");
                return Err(Error::at(&extra.place, message));
            }
            for index in indices {
                check_name(&index.key).map_err(|cause| Error::at(&index.place, cause))?;
                if self.scope.get(&index.key).is_some() {
                    return Err(Error::at(
                        &index.place,
                        format!("the index `{}` is also a parameter", index.key),
                    ));
                }
            }
            self.repeat(entry, indices, &mut self.scope.clone(), 1.0, &mut read)?;
        }
        Ok(())
    }

    /// `outer` is how many copies the indices before these make.
    fn repeat(
        self,
        entry: &Entry,
        indices: &[Entry],
        scope: &mut Scope,
        outer: f64,
        read: &mut impl FnMut(&Instance) -> Result<()>,
    ) -> Result<()> {
        let Some((index, inner)) = indices.split_first() else {
            return read_copy(entry, scope, read);
        };
        let (first, last) = range(&index.node, scope)?;
        let count = (last - first + 1.0).max(0.0);
        let copies = outer * count;
        if copies > MAX_COPIES {
            return Err(index.node.error(format!(
                "this makes {copies} copies, and the most is {MAX_COPIES}"
            )));
        }
        if count == 0.0 && outer == 1.0 {
            self.quotas
                .note_empty(entry, index.node.place.text(), (first, last));
        }
        self.quotas.copies.take(count as usize, &index.node.place)?;
        for value in first as i32..=last as i32 {
            scope.set(&index.key, Param::Number(value.into()));
            self.repeat(entry, inner, scope, copies, read)?;
        }
        Ok(())
    }
}

fn read_copy(
    entry: &Entry,
    scope: &Scope,
    read: &mut impl FnMut(&Instance) -> Result<()>,
) -> Result<()> {
    let when = entry.node.get("when");
    if !when.map_or(Ok(true), |when| when.boolean(&scope.as_written()))? {
        return Ok(());
    }
    let name = scope.interpolate(&entry.key, &entry.place)?;
    check_name(&name).map_err(|cause| Error::at(&entry.place, cause))?;
    read(&Instance {
        name,
        place: &entry.place,
        node: &entry.node,
        scope,
    })
}

/// The two ends of `"FIRST to LAST"`.
fn range(node: &Node, scope: &Scope) -> Result<(f64, f64)> {
    let expected = || node.error("expected a range such as \"1 to n\"");
    let text = node.text(scope).map_err(|_| expected())?;
    let (first, last) = text.split_once(" to ").ok_or_else(expected)?;
    let end = |text: &str| match scope.evaluate(text, &node.place)? {
        end if end.fract() == 0.0 && end.abs() <= f64::from(i32::MAX) => Ok(end),
        end => Err(node.error(format!(
            "expected a whole number for `{}`, found {end}",
            text.trim()
        ))),
    };
    Ok((end(first)?, end(last)?))
}
