//! What a model's files have made so far. A few lines can ask for any amount.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
};

use hardloop_core::input::{Entry, Error, Place, Result};

/// A count that must not pass a limit.
pub(super) struct Allowance {
    used: Cell<usize>,
    most: usize,
    what: &'static str,
}

impl Allowance {
    fn new(most: usize, what: &'static str) -> Self {
        let used = Cell::new(0);
        Self { used, most, what }
    }

    /// Takes `count` more, for what is written at `place`.
    pub fn take(&self, count: usize, place: &Place) -> Result<()> {
        self.used.set(self.used.get().saturating_add(count));
        if self.used.get() <= self.most {
            return Ok(());
        }
        let Self { most, what, .. } = self;
        Err(Error::at(
            place,
            format!("a model has at most {most} {what}"),
        ))
    }
}

pub(super) struct Tally {
    pub bodies: Allowance,
    pub parts: Allowance,
    /// Each turn of each `for`, whether or not `when` keeps it.
    pub copies: Allowance,
    pub road_points: Allowance,
    /// Why an entry has no copies, by how its names would begin.
    empty: RefCell<BTreeMap<String, String>>,
}

impl Tally {
    pub fn new() -> Self {
        Self {
            bodies: Allowance::new(50_000, "bodies"),
            parts: Allowance::new(5_000, "included parts"),
            copies: Allowance::new(500_000, "copies in all"),
            road_points: Allowance::new(10_000_000, "points of road"),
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
