//! Outputs that turn out to be no numbers only once their block has started.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

/// The names of such signals. A block notes them as it starts, and the rig is then loaded again
/// without those that nothing has asked for. Clones share one list.
#[derive(Clone, Debug, Default)]
pub struct NonFiniteOutputs(Arc<Mutex<BTreeSet<String>>>);

impl NonFiniteOutputs {
    fn names(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The same names, in a list of its own.
    pub fn detached(&self) -> Self {
        Self(Arc::new(Mutex::new(self.names().clone())))
    }

    pub fn insert(&self, name: &str) {
        self.names().insert(name.to_owned());
    }

    pub fn contains(&self, name: &str) -> bool {
        self.names().contains(name)
    }

    pub fn count(&self) -> usize {
        self.names().len()
    }
}
