//! Outputs that turn out to be NaN or infinite only once their block has started.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use super::Loader;

/// The names of such signals. A block notes them as it starts, and the rig is then loaded again
/// without those that nothing has asked for. Clones share one list.
#[derive(Clone, Debug, Default)]
pub struct NonFiniteOutputs(Arc<Mutex<BTreeSet<String>>>);

impl NonFiniteOutputs {
    fn names(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The list of `loader`.
    pub fn of(loader: &Loader) -> Self {
        loader.resource().cloned().unwrap_or_default()
    }

    /// Gives `loader` a copy of its list that its earlier clones do not share, and returns that.
    pub fn detach(loader: &mut Loader) -> Self {
        let names = Self::of(loader).names().clone();
        loader.provide(Self(Arc::new(Mutex::new(names))));
        Self::of(loader)
    }

    /// Adds a signal.
    pub fn insert(&self, name: &str) {
        self.names().insert(name.to_owned());
    }

    /// Whether a signal is in the list.
    pub fn contains(&self, name: &str) -> bool {
        self.names().contains(name)
    }

    /// The length of the list.
    pub fn count(&self) -> usize {
        self.names().len()
    }
}
