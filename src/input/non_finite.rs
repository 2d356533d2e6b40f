//! Outputs that turn out to be no numbers only once their block has started.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

/// The names of such signals. A block notes them as it starts, and the rig is then loaded again
/// without those that nothing has asked for. Clones share one list.
#[derive(Clone, Debug, Default)]
pub(crate) struct NonFiniteOutputs(Arc<Mutex<BTreeSet<String>>>);

#[cfg_attr(not(feature = "fmu"), allow(dead_code))]
impl NonFiniteOutputs {
    fn names(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The same names, in a list of its own.
    pub(crate) fn detached(&self) -> Self {
        Self(Arc::new(Mutex::new(self.names().clone())))
    }

    pub(crate) fn insert(&self, name: &str) {
        self.names().insert(name.to_owned());
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        self.names().contains(name)
    }

    pub(crate) fn count(&self) -> usize {
        self.names().len()
    }
}
