//! Giving every signal a slot and a unit, and every input a source.

use std::{ops::Range, sync::Arc};

use super::{
    builder::RigBuilder,
    element::{Element, ElementBody},
    names::{Names, Resolved, SignalRef, Term},
};
use crate::runtime::{
    BlockInfo, InputSource, Operand, SignalInfo, TIME_SLOT, Writer,
    program::{PlannedBlock, Wire},
};
use hardloop_core::{
    expr::compound_conversion,
    input::{Error, Loader, Result},
    part::Need,
    signal::{
        Port,
        unit::{self, Conversion},
    },
};

pub(super) type ResolvedInputs = Vec<(Need, Resolved)>;

/// The slots: `t`, then each element's outputs in a row.
pub(super) struct Slots {
    pub(super) signals: Vec<SignalInfo>,
    pub(super) ranges: Vec<Range<usize>>,
    /// Each element's index among the blocks, which leave out what buses write.
    pub(super) block_ids: Vec<usize>,
    /// The name and unit of each [`Term::Quantity`].
    pub(super) quantities: Vec<Port>,
    lists_unused_outputs: bool,
}

impl Slots {
    pub(super) fn new(builder: &RigBuilder, names: Names, lists_unused_outputs: bool) -> Self {
        let time = SignalInfo {
            name: "t".to_owned(),
            unit: "s".to_owned(),
            writer: Writer::Clock,
        };
        let mut slots = Self {
            signals: vec![time],
            ranges: Vec::new(),
            block_ids: Vec::new(),
            quantities: names.quantities,
            lists_unused_outputs,
        };
        let mut blocks = 0;
        for (element, ports) in builder.elements.iter().zip(names.outputs) {
            let is_bus = matches!(element.body, ElementBody::Received(_));
            let writer = match is_bus {
                true if matches!(&*element.kind, "device" | "link") => Writer::Device,
                true => Writer::Bus,
                false => Writer::Block(blocks),
            };
            slots.block_ids.push(blocks);
            blocks += usize::from(!is_bus);
            let first = slots.signals.len();
            slots.signals.extend(
                ports
                    .into_iter()
                    .enumerate()
                    .map(|(index, port)| SignalInfo {
                        name: if port.name.is_empty() {
                            element.signal_name(&index.to_string())
                        } else {
                            port.name
                        },
                        unit: port.unit,
                        writer,
                    }),
            );
            slots.ranges.push(first..slots.signals.len());
        }
        slots
    }

    pub(super) fn slot(&self, found: SignalRef) -> usize {
        match found {
            SignalRef::Time => TIME_SLOT,
            SignalRef::Output { element, index } => self.ranges[element].start + index,
        }
    }

    pub(super) fn all_columns(&self, elements: &[Element]) -> Vec<(String, usize)> {
        let own = elements.iter().zip(&self.ranges);
        let own = own.filter(|(element, _)| element.document == 0 && element.kind != "output");
        let slots = own.flat_map(|(_, range)| range.clone());
        slots
            .map(|slot| (self.signals[slot].name.clone(), slot))
            .collect()
    }

    /// Lets units flow through the elements that keep them.
    pub(super) fn pass_units(&mut self, elements: &[Element], inputs: &[ResolvedInputs]) {
        let mut copies = vec![Vec::new(); self.signals.len()];
        for ((element, inputs), range) in elements.iter().zip(inputs).zip(&self.ranges) {
            for (output, slot) in range.clone().enumerate() {
                let unit_source = element
                    .unit_source(output)
                    .and_then(|need| inputs.get(need));
                if let Some((_, Resolved::Term(Term::Signal(found)))) = unit_source {
                    copies[self.slot(*found)].push(slot);
                }
            }
        }
        let mut unit_sources: Vec<usize> = (0..self.signals.len()).collect();
        while let Some(from) = unit_sources.pop() {
            for &to in &copies[from] {
                if self.signals[to].unit.is_empty() && !self.signals[from].unit.is_empty() {
                    self.signals[to].unit = self.signals[from].unit.clone();
                    unit_sources.push(to);
                }
            }
        }
    }

    pub(super) fn plan(
        &self,
        element: Element,
        inputs: ResolvedInputs,
        outputs: Range<usize>,
        loader: &mut Loader,
    ) -> Result<(BlockInfo, PlannedBlock)> {
        let places = inputs
            .iter()
            .map(|(need, _)| (need.port.name.clone(), need.source.place.clone()));
        let places = places.collect();
        let wires = inputs.into_iter().map(|(need, resolved)| {
            Ok(Wire {
                source: self.source(&element, &need, resolved)?,
                timing: need.timing,
                initial: need.initial,
            })
        });
        let wires: Vec<Wire> = wires.collect::<Result<_>>()?;
        let mut unused_outputs = Vec::new();
        if let (ElementBody::Part(part), true) = (&element.body, self.lists_unused_outputs) {
            unused_outputs.extend(
                part.output_names()
                    .iter()
                    .map(|output| element.signal_name(output)),
            );
            unused_outputs.retain(|name| {
                !self.signals[outputs.clone()]
                    .iter()
                    .any(|signal| signal.name == *name)
            });
        }
        let scene = match &element.body {
            ElementBody::Part(part) => part.scene().map(Arc::new),
            _ => None,
        };
        let (facts, block) = match element.body {
            ElementBody::Part(part) => {
                let facts = part.describe();
                (
                    facts,
                    Some(
                        part.build(loader)
                            .map_err(|error| error.or_at(&element.place))?,
                    ),
                )
            }
            _ => (Vec::new(), None),
        };
        let info = BlockInfo {
            name: element.name,
            kind: element.kind,
            place: element.place,
            every: element.every,
            thread: element.thread,
            inputs: places,
            reads: wires.iter().flat_map(|wire| wire.source.slots()).collect(),
            facts,
            unused_outputs,
            dependencies: Vec::new(),
            scene,
        };
        Ok((
            info,
            PlannedBlock {
                block,
                wires,
                outputs,
            },
        ))
    }

    fn source(&self, element: &Element, need: &Need, resolved: Resolved) -> Result<InputSource> {
        let refuse = |name: &str, from: &str, is_received: bool| {
            let (target, to) = (element.signal_name(&need.port.name), &need.port.unit);
            let message = format!(
                "`{name}` is in `{from}`, which does not convert to the `{to}` of `{target}`"
            );
            let mut help = format!("`1 * {name}` passes the number as it is");
            if element.kind == "bus" || is_received {
                help += "; `units.SIGNAL` in the message's table corrects a DBC's unit";
            }
            Error::at(&need.source.place, message).with_help(help)
        };
        let slot = match resolved {
            Resolved::Term(Term::Quantity(value, index)) => {
                let Port { name, unit } = &self.quantities[index];
                let conversion = compound_conversion(unit, &need.port.unit);
                let conversion = conversion.ok_or_else(|| refuse(name, unit, false))?;
                return Ok(InputSource::Constant(conversion.apply(value)));
            }
            Resolved::Term(Term::Constant(value)) => return Ok(InputSource::Constant(value)),
            Resolved::Term(Term::Signal(found)) => self.slot(found),
            Resolved::Expression(expression, terms) => {
                let operands = terms.into_iter().map(|term| match term {
                    Term::Constant(value) | Term::Quantity(value, _) => Operand::Constant(value),
                    Term::Signal(found) => Operand::Signal(self.slot(found)),
                });
                let source = InputSource::Expression(expression, operands.collect());
                // Constants that have units are left until those are converted.
                return Ok(match source.slots().is_empty() {
                    true => InputSource::Constant(source.read(&[])),
                    false => source,
                });
            }
        };
        let SignalInfo {
            name, unit: from, ..
        } = &self.signals[slot];
        match unit::conversion(from, &need.port.unit) {
            Some(Conversion::IDENTITY) => Ok(InputSource::Signal(slot)),
            Some(conversion) => Ok(InputSource::Converted(slot, conversion)),
            None => Err(refuse(name, from, self.signals[slot].writer == Writer::Bus)),
        }
    }
}
