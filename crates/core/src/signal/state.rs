//! Saving and restoring a block's state with one visitor method.

use std::slice::{Iter, IterMut};

/// Reads or overwrites each piece of state that is passed to it.
#[derive(Debug)]
pub struct StateVisitor<'a> {
    action: Action<'a>,
    words: usize,
}

#[derive(Debug)]
enum Action<'a> {
    Count,
    Save(IterMut<'a, u64>),
    Restore(Iter<'a, u64>),
}

impl StateVisitor<'_> {
    /// Whether the state is being overwritten, so that what is derived from it is stale.
    #[inline]
    pub fn is_restoring(&self) -> bool {
        matches!(self.action, Action::Restore(_))
    }

    /// Visits 64 bits.
    #[inline]
    pub fn word(&mut self, word: &mut u64) {
        self.words += 1;
        match &mut self.action {
            Action::Count => {}
            Action::Save(slots) => {
                if let Some(slot) = slots.next() {
                    *slot = *word;
                }
            }
            Action::Restore(saved) => *word = saved.next().copied().unwrap_or(*word),
        }
    }

    /// Visits a number.
    #[inline]
    pub fn number(&mut self, number: &mut f64) {
        let mut word = number.to_bits();
        self.word(&mut word);
        *number = f64::from_bits(word);
    }

    /// Visits some numbers.
    #[inline]
    pub fn numbers(&mut self, numbers: &mut [f64]) {
        numbers.iter_mut().for_each(|number| self.number(number));
    }

    /// Visits a count or an index.
    #[inline]
    pub fn count(&mut self, count: &mut usize) {
        let mut word = *count as u64;
        self.word(&mut word);
        *count = word as usize;
    }

    /// Visits a flag.
    #[inline]
    pub fn flag(&mut self, flag: &mut bool) {
        let mut word = u64::from(*flag);
        self.word(&mut word);
        *flag = word != 0;
    }

    /// Visits some bytes.
    #[inline]
    pub fn bytes(&mut self, bytes: &mut [u8]) {
        for chunk in bytes.chunks_mut(8) {
            let mut padded = [0; 8];
            padded[..chunk.len()].copy_from_slice(chunk);
            let mut word = u64::from_le_bytes(padded);
            self.word(&mut word);
            chunk.copy_from_slice(&word.to_le_bytes()[..chunk.len()]);
        }
    }
}

/// A saved state. Only making one allocates.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    words: Vec<u64>,
}

impl Snapshot {
    /// Saves the state that `visit` visits.
    pub fn of(mut visit: impl FnMut(&mut StateVisitor<'_>)) -> Self {
        let mut counter = StateVisitor {
            action: Action::Count,
            words: 0,
        };
        visit(&mut counter);
        let mut snapshot = Self {
            words: vec![0; counter.words],
        };
        snapshot.save(visit);
        snapshot
    }

    /// Saves the same state again, in place.
    pub fn save(&mut self, visit: impl FnOnce(&mut StateVisitor<'_>)) {
        let action = Action::Save(self.words.iter_mut());
        visit(&mut StateVisitor { action, words: 0 });
    }

    /// Puts the saved state back.
    pub fn restore(&self, visit: impl FnOnce(&mut StateVisitor<'_>)) {
        let action = Action::Restore(self.words.iter());
        visit(&mut StateVisitor { action, words: 0 });
    }

    /// The saved bits.
    pub fn words(&self) -> &[u64] {
        &self.words
    }
}

impl From<Vec<u64>> for Snapshot {
    fn from(words: Vec<u64>) -> Self {
        Self { words }
    }
}
