//! Limits on a model's size, since a few lines with `for` can ask for any amount.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
};

use hardloop_core::input::{Entry, Error, Place, Result};

/// A count that must not pass a limit.
pub(super) struct Quota {
    used: Cell<usize>,
    max: usize,
    what: &'static str,
}

impl Quota {
    fn new(max: usize, what: &'static str) -> Self {
        let used = Cell::new(0);
        Self { used, max, what }
    }

    /// Takes `count` more, for what is written at `place`.
    pub fn take(&self, count: usize, place: &Place) -> Result<()> {
        self.used.set(self.used.get().saturating_add(count));
        if self.used.get() <= self.max {
            return Ok(());
        }
        let Self { max, what, .. } = self;
        Err(Error::at(
            place,
            format!("a model has at most {max} {what}"),
        ))
    }
}

pub(super) struct Quotas {
    pub bodies: Quota,
    pub parts: Quota,
    /// Each iteration of each `for`, whether or not `when` keeps it.
    pub copies: Quota,
    pub road_points: Quota,
    /// Why an entry has no copies, by the prefix of its names.
    empty: RefCell<BTreeMap<String, String>>,
}

impl Quotas {
    pub fn new() -> Self {
        Self {
            bodies: Quota::new(50_000, "bodies"),
            parts: Quota::new(5_000, "included parts"),
            copies: Quota::new(500_000, "copies in all"),
            road_points: Quota::new(10_000_000, "points of road"),
            empty: RefCell::default(),
        }
    }

    /// Notes that an entry has no copies, because its range `written` is from `first` to `last`.
    pub fn note_empty(&self, entry: &Entry, written: &str, (first, last): (f64, f64)) {
        let stem = entry.key.split('{').next().unwrap_or_default();
        let why = format!(
            "there is no `{}`, because its range {written} is {first} to {last}",
            entry.key
        );
        self.empty.borrow_mut().insert(stem.to_owned(), why);
    }

    /// An error about an unknown name, with the empty range that explains it, if one does.
    pub fn explain(&self, error: Error) -> Error {
        let unknown = error.message().strip_prefix("unknown ");
        let name = unknown.and_then(|rest| rest.split('`').nth(1));
        let stem = name.and_then(|name| name.split(|c: char| c.is_ascii_digit()).next());
        let why = stem.and_then(|stem| self.empty.borrow().get(stem).cloned());
        why.into_iter().fold(error, Error::with_help)
    }
}
