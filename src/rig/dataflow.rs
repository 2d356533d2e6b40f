//! Which signals each signal is computed from, and which it goes into.

use std::{
    collections::{BTreeSet, HashSet},
    ops::Range,
};

use crate::runtime::{Catalogue, program::PlannedBlock};

struct FlowNode {
    /// The slots that each input reads.
    inputs: Vec<Vec<usize>>,
    outputs: Range<usize>,
    /// Whether each output is one input, as in a table of formulas.
    is_formulas: bool,
    has_memory: bool,
}

pub(super) struct Dataflow {
    nodes: Vec<FlowNode>,
    /// By slot: the block that writes it, and each block and input that reads it.
    writers: Vec<Option<usize>>,
    readers: Vec<Vec<(usize, usize)>>,
}

impl Dataflow {
    pub(super) fn new(catalogue: &Catalogue, blocks: &[PlannedBlock]) -> Self {
        let nodes = blocks
            .iter()
            .zip(&catalogue.blocks)
            .map(|(block, info)| FlowNode {
                inputs: block.wires.iter().map(|wire| wire.source.slots()).collect(),
                outputs: block.outputs.clone(),
                is_formulas: block.block.is_none(),
                has_memory: block.block.is_some() && info.kind != "table",
            });
        let mut flow = Self {
            nodes: nodes.collect(),
            writers: vec![None; catalogue.signals.len()],
            readers: vec![Vec::new(); catalogue.signals.len()],
        };
        for (id, node) in flow.nodes.iter().enumerate() {
            flow.writers[node.outputs.clone()].fill(Some(id));
            for (input, slots) in node.inputs.iter().enumerate() {
                (slots.iter()).for_each(|&slot| flow.readers[slot].push((id, input)));
            }
        }
        flow
    }

    /// The slots that each of a block's inputs reads.
    pub(super) fn inputs(&self, block: usize) -> &[Vec<usize>] {
        &self.nodes[block].inputs
    }

    pub(super) fn outputs(&self, block: usize) -> Range<usize> {
        self.nodes[block].outputs.clone()
    }

    /// These signals and all that they depend on, in order, each with whether it
    /// reaches them through a block with memory. One that does both is listed twice.
    pub(super) fn sources(&self, slots: impl IntoIterator<Item = usize>) -> Vec<(usize, bool)> {
        let mut pending: Vec<_> = slots.into_iter().map(|slot| (slot, false)).collect();
        let (mut seen, mut expanded) = (BTreeSet::new(), HashSet::new());
        while let Some((slot, is_remembered)) = pending.pop() {
            if !seen.insert((slot, is_remembered)) {
                continue;
            }
            let Some(id) = self.writers[slot] else {
                continue;
            };
            let node = &self.nodes[id];
            let is_remembered = is_remembered || node.has_memory;
            let inputs = match node.is_formulas {
                true => std::slice::from_ref(&node.inputs[slot - node.outputs.start]),
                false if expanded.insert((id, is_remembered)) => &node.inputs,
                false => &[],
            };
            pending.extend(inputs.iter().flatten().map(|&slot| (slot, is_remembered)));
        }
        seen.into_iter().collect()
    }

    /// These signals and all that follow from them without memory. `None` if any goes into a
    /// block with memory that `matters`.
    pub(super) fn copies(
        &self,
        slots: &[usize],
        is_relevant: impl Fn(usize) -> bool,
    ) -> Option<Vec<usize>> {
        let (mut found, mut seen) = (slots.to_vec(), HashSet::new());
        let mut next = 0;
        while let Some(&slot) = found.get(next) {
            next += 1;
            for &(id, input) in &self.readers[slot] {
                let node = &self.nodes[id];
                match node.has_memory {
                    true if is_relevant(id) => return None,
                    true => {}
                    false => {
                        let output = node.outputs.start + if node.is_formulas { input } else { 0 };
                        found.extend(seen.insert(output).then_some(output));
                    }
                }
            }
        }
        Some(found)
    }
}
