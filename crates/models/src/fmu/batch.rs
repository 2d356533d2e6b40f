//! Numbers of one type, laid out as an FMU's functions take them.

use bytemuck::{cast_slice, cast_slice_mut};

use super::variable::ValueType;

#[derive(Clone, Debug)]
pub(super) struct Batch {
    kind: ValueType,
    references: Vec<u32>,
    /// How many values the variables have in all.
    count: usize,
    /// The values, packed. Words, so that every type is aligned.
    words: Vec<u64>,
}

impl Batch {
    /// The one of this kind among `batches`, which is added if need be, and its index.
    pub(super) fn find_or_add(batches: &mut Vec<Self>, kind: ValueType) -> (usize, &mut Self) {
        let found = batches.iter().position(|batch| batch.kind == kind);
        let index = found.unwrap_or_else(|| {
            batches.push(Self {
                kind,
                references: Vec::new(),
                count: 0,
                words: Vec::new(),
            });
            batches.len() - 1
        });
        (index, &mut batches[index])
    }

    pub(super) fn kind(&self) -> ValueType {
        self.kind
    }

    /// Adds a variable, and returns the place of its first value. It allocates only to hold more
    /// than it ever has.
    #[inline]
    pub(super) fn add(&mut self, reference: u32, elements: usize) -> usize {
        let first = self.count;
        self.references.push(reference);
        self.count += elements;
        if self.words.len() < self.count {
            self.words.resize(self.count, 0);
        }
        first
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.references.clear();
        self.count = 0;
    }

    #[inline]
    pub(super) fn put(&mut self, place: usize, bits: u64) {
        match self.kind.bytes() {
            1 => cast_slice_mut::<_, u8>(&mut self.words)[place] = bits as u8,
            2 => cast_slice_mut::<_, u16>(&mut self.words)[place] = bits as u16,
            4 => cast_slice_mut::<_, u32>(&mut self.words)[place] = bits as u32,
            _ => self.words[place] = bits,
        }
    }

    #[inline]
    pub(super) fn value(&self, place: usize) -> f64 {
        self.kind.decode(match self.kind.bytes() {
            1 => cast_slice::<_, u8>(&self.words)[place].into(),
            2 => cast_slice::<_, u16>(&self.words)[place].into(),
            4 => cast_slice::<_, u32>(&self.words)[place].into(),
            _ => self.words[place],
        })
    }

    /// The references, and room for this many values.
    #[inline]
    pub(super) fn parts(&mut self) -> (&[u32], *mut u64, usize) {
        (&self.references, self.words.as_mut_ptr(), self.count)
    }
}
