//! Moving values between signals and an instance, with one call for each type.

use std::{collections::HashMap, ops::Range};

use super::{
    batch::Batch,
    instance::{ByteStrings, Instance, Result},
    variable::Variable,
};

/// Values that are set once, before the first step.
#[derive(Default)]
pub(super) struct StartValues {
    pub(super) numbers: Vec<Batch>,
    pub(super) byte_strings: Vec<ByteStrings>,
}

impl StartValues {
    pub(super) fn is_empty(&self) -> bool {
        self.numbers.is_empty() && self.byte_strings.is_empty()
    }

    pub(super) fn send(&mut self, instance: &mut Instance) -> Result {
        self.numbers
            .iter_mut()
            .try_for_each(|batch| instance.set(batch))?;
        self.byte_strings
            .iter()
            .try_for_each(|byte_strings| instance.set_byte_strings(byte_strings))
    }
}

/// When an input or a tunable parameter is set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SetWhen {
    EveryStep,
    /// At the start, and when it changes. Setting a parameter can be costly.
    FirstAndChanges,
    /// The rig gives it no value, so the FMU keeps its own until the rig is changed.
    Changes,
}

/// What may differ from the values that were sent last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SetReason {
    Start,
    /// A state has been restored, or the rig has been changed, so any value may.
    Restored,
    /// Only those that the block's inputs feed.
    Step,
}

struct InputBinding {
    reference: u32,
    batch: usize,
    /// The places of its elements among the values.
    elements: Range<usize>,
    set_when: SetWhen,
}

/// Sets inputs, or tunable parameters.
#[derive(Default)]
pub(super) struct InputWriter {
    /// Those that the block's inputs feed, and those that are constant.
    bindings: Vec<InputBinding>,
    constants: Vec<InputBinding>,
    batches: Vec<Batch>,
}

impl InputWriter {
    pub(super) fn add(
        &mut self,
        variable: &Variable,
        elements: Range<usize>,
        set_when: SetWhen,
        is_wired: bool,
    ) {
        let (batch, entries) = Batch::find_or_add(&mut self.batches, variable.kind);
        entries.add(variable.reference, elements.len());
        let list = if is_wired {
            &mut self.bindings
        } else {
            &mut self.constants
        };
        list.push(InputBinding {
            reference: variable.reference,
            batch,
            elements,
            set_when,
        });
    }

    /// Gathers what is due, given what the instance has been `sent` so far, and updates that.
    /// It fails with the place of a value that its type cannot hold.
    #[inline]
    pub(super) fn gather(
        &mut self,
        values: &[f64],
        sent: &mut [f64],
        reason: SetReason,
    ) -> std::result::Result<(), usize> {
        self.batches.iter_mut().for_each(Batch::clear);
        let constants = if reason == SetReason::Step {
            &[]
        } else {
            &self.constants[..]
        };
        for binding in self.bindings.iter().chain(constants) {
            let (values, sent) = (
                &values[binding.elements.clone()],
                &mut sent[binding.elements.clone()],
            );
            let is_due = binding.set_when == SetWhen::EveryStep
                || reason == SetReason::Start && binding.set_when == SetWhen::FirstAndChanges;
            if is_due || values != sent {
                let batch = &mut self.batches[binding.batch];
                let first = batch.add(binding.reference, values.len());
                for (element, (&value, sent)) in values.iter().zip(sent).enumerate() {
                    let bits = batch
                        .kind()
                        .encode(value)
                        .ok_or(binding.elements.start + element)?;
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
pub(super) struct OutputReader {
    batches: Vec<Batch>,
    /// Where each variable's values begin in its batch, by the variable's index.
    offsets: HashMap<usize, usize>,
    /// Each output, with its batch and its place there.
    outputs: Vec<(usize, usize, usize)>,
}

impl OutputReader {
    /// Makes `output` an element of the variable of this index, which has `elements` in all.
    pub(super) fn add(
        &mut self,
        output: usize,
        (index, variable): (usize, &Variable),
        element: usize,
        elements: usize,
    ) {
        let (batch, entries) = Batch::find_or_add(&mut self.batches, variable.kind);
        let first = self
            .offsets
            .entry(index)
            .or_insert_with(|| entries.add(variable.reference, elements));
        self.outputs.push((output, batch, *first + element));
    }

    #[inline]
    pub(super) fn fetch(&mut self, instance: &mut Instance) -> Result {
        self.batches
            .iter_mut()
            .try_for_each(|batch| instance.get(batch))
    }

    #[inline]
    pub(super) fn write_outputs(&self, outputs: &mut [f64]) {
        for &(output, batch, place) in &self.outputs {
            outputs[output] = self.batches[batch].value(place);
        }
    }
}
