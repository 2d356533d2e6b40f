//! Moving values between signals and an instance, with one call for each type.

use std::{collections::HashMap, ops::Range};

use super::{
    batch::Batch,
    instance::{Blobs, Instance, Result},
    variable::Variable,
};

/// Values that are set once, before the first step.
#[derive(Default)]
pub(super) struct Presets {
    pub(super) numbers: Vec<Batch>,
    pub(super) blobs: Vec<Blobs>,
}

impl Presets {
    pub(super) fn is_empty(&self) -> bool {
        self.numbers.is_empty() && self.blobs.is_empty()
    }

    pub(super) fn send(&mut self, instance: &mut Instance) -> Result {
        self.numbers
            .iter_mut()
            .try_for_each(|batch| instance.set(batch))?;
        self.blobs
            .iter()
            .try_for_each(|blobs| instance.set_blobs(blobs))
    }
}

/// When an input or a tunable parameter is set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cadence {
    EveryStep,
    /// At the start, and when it changes. Setting a parameter can be costly.
    FirstAndChanges,
    /// The rig gives it no value, so the FMU keeps its own until the rig is changed.
    Changes,
}

/// What may differ from the values that were sent last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Occasion {
    Start,
    /// A state has been restored, or the rig has been changed, so any value may.
    Restored,
    /// Only those that the block's inputs feed.
    Step,
}

struct Feed {
    reference: u32,
    batch: usize,
    /// The places of its elements among the values.
    places: Range<usize>,
    cadence: Cadence,
}

/// Sets inputs, or tunable parameters.
#[derive(Default)]
pub(super) struct Writer {
    /// Those that the block's inputs feed, and those that are constant.
    feeds: Vec<Feed>,
    constants: Vec<Feed>,
    batches: Vec<Batch>,
}

impl Writer {
    pub(super) fn add(
        &mut self,
        variable: &Variable,
        places: Range<usize>,
        cadence: Cadence,
        is_fed: bool,
    ) {
        let (batch, room) = Batch::among(&mut self.batches, variable.kind);
        room.add(variable.reference, places.len());
        let list = if is_fed {
            &mut self.feeds
        } else {
            &mut self.constants
        };
        list.push(Feed {
            reference: variable.reference,
            batch,
            places,
            cadence,
        });
    }

    /// Gathers what is due, given what the instance has been `sent` so far, and updates that.
    /// It fails with the place of a value that its type cannot hold.
    #[inline]
    pub(super) fn gather(
        &mut self,
        values: &[f64],
        sent: &mut [f64],
        occasion: Occasion,
    ) -> std::result::Result<(), usize> {
        self.batches.iter_mut().for_each(Batch::clear);
        let constants = if occasion == Occasion::Step {
            &[]
        } else {
            &self.constants[..]
        };
        for feed in self.feeds.iter().chain(constants) {
            let (values, sent) = (&values[feed.places.clone()], &mut sent[feed.places.clone()]);
            let is_due = feed.cadence == Cadence::EveryStep
                || occasion == Occasion::Start && feed.cadence == Cadence::FirstAndChanges;
            if is_due || values != sent {
                let batch = &mut self.batches[feed.batch];
                let first = batch.add(feed.reference, values.len());
                for (element, (&value, sent)) in values.iter().zip(sent).enumerate() {
                    let bits = batch
                        .kind()
                        .encode(value)
                        .ok_or(feed.places.start + element)?;
                    batch.put(first + element, bits);
                    *sent = value;
                }
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn send(&mut self, instance: &mut Instance) -> Result {
        self.batches
            .iter_mut()
            .try_for_each(|batch| instance.set(batch))
    }
}

/// Gets the variables that are the block's outputs.
#[derive(Default)]
pub(super) struct Reader {
    batches: Vec<Batch>,
    /// Where each variable's values begin in its batch, by the variable's index.
    firsts: HashMap<usize, usize>,
    /// Each output, with its batch and its place there.
    outputs: Vec<(usize, usize, usize)>,
}

impl Reader {
    /// Makes `output` an element of the variable of this index, which has `elements` in all.
    pub(super) fn add(
        &mut self,
        output: usize,
        (index, variable): (usize, &Variable),
        element: usize,
        elements: usize,
    ) {
        let (batch, room) = Batch::among(&mut self.batches, variable.kind);
        let first = self
            .firsts
            .entry(index)
            .or_insert_with(|| room.add(variable.reference, elements));
        self.outputs.push((output, batch, *first + element));
    }

    #[inline]
    pub(super) fn fetch(&mut self, instance: &mut Instance) -> Result {
        self.batches
            .iter_mut()
            .try_for_each(|batch| instance.get(batch))
    }

    #[inline]
    pub(super) fn spread(&self, outputs: &mut [f64]) {
        for &(output, batch, place) in &self.outputs {
            outputs[output] = self.batches[batch].value(place);
        }
    }
}
