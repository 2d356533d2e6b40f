//! From the elements of a rig to its machine.

use std::any::Any;

use super::{
    Recipe,
    dataflow::Dataflow,
    drill,
    element::Body,
    names::{Found, Names, Resolved, Term},
    scenario::{self, Aim, Stage},
    sections::Bench,
    slots::{Inputs, Slots},
    units,
};
use crate::{
    io::{
        can::{CanIo, NodeSlots},
        link::Link,
        lockstep::Lockstep,
    },
    runtime::{AttachedIo, Catalogue, IoList, Machine, Surroundings, program::Plan},
};
use hardloop_can::Network;
use hardloop_core::input::{Error, Loader, Result};

/// A plant that nothing reads shows all its outputs, unless it has more than this.
const MAX_UNASKED_OUTPUTS: usize = 256;

pub(super) fn wire(mut bench: Bench, recipe: &Recipe, loader: &mut Loader) -> Result<Machine> {
    let columns = bench.read_columns(&recipe.signals)?;
    let mut names = Names::new(&mut bench)?;
    let mut inputs = Vec::new();
    // Added columns come last in all things, so that they move no other signal.
    let own = bench.elements.len() - columns.added_elements;
    for id in 0..own {
        inputs.push(resolve_inputs(id, &mut bench, &mut names)?);
    }
    if columns.has_all {
        show_unread_plants(&mut bench, &mut names);
    }
    let mut named = Vec::new();
    let mut estimates = Vec::new();
    for (name, formula) in columns.named {
        if let Resolved::Term(Term::Signal(found)) = names.resolve(&mut bench, 0, &formula)? {
            if recipe.is_for_console && name.ends_with("_est") {
                estimates.push(formula.text);
            }
            named.push((name, found));
        }
    }

    for id in own..bench.elements.len() {
        inputs.push(resolve_inputs(id, &mut bench, &mut names)?);
    }
    for estimate in estimates {
        names.find(&mut bench, 0, &format!("{}.sigma", estimate.trim()));
    }

    let mut slots = Slots::new(&bench, names, recipe.lists_spare_outputs);
    slots.pass_units(&bench.elements, &inputs);
    // In that release an expression had no unit.
    if !loader.emulates_v0_1() {
        units::follow(&mut slots, &bench.elements, &mut inputs)?;
    }
    let mut catalogue = Catalogue::default();
    if columns.has_all {
        catalogue.columns = slots.all_columns(&bench.elements);
        named.retain(|(name, _)| !catalogue.columns.iter().any(|(other, _)| other == name));
    }
    catalogue.columns.extend(
        named
            .into_iter()
            .map(|(name, found)| (name, slots.slot(found))),
    );

    let mut values = vec![0.0; slots.signals.len()];
    let io = attach_io(&mut bench, &slots)?;
    io.all().iter().for_each(|it| it.copy_inputs(&mut values));
    let mut blocks = Vec::new();
    let elements = std::mem::take(&mut bench.elements).into_iter().zip(inputs);
    for ((element, inputs), outputs) in elements.zip(slots.ranges.clone()) {
        if !matches!(element.body, Body::Received(_)) {
            let (info, block) = slots.plan(element, inputs, outputs, loader)?;
            catalogue.blocks.push(info);
            blocks.push(block);
        }
    }
    catalogue.signals = slots.signals;
    drill::arm(bench.root(), &catalogue, &mut blocks, loader)?;
    let (step, frames) = (bench.root().step, io.can().network.targets());
    let flow = Dataflow::new(&catalogue, &blocks);
    let stage = Stage {
        flow: &flow,
        around: Surroundings {
            network: &io.can().network,
            io: &io,
            signals: None,
            now: 0,
        },
    };
    let program = Plan {
        step,
        catalogue,
        blocks,
        values,
    }
    .into_program(|catalogue| {
        scenario::read(
            bench.root(),
            recipe,
            Aim {
                catalogue,
                frames: &frames,
                scope: &bench.root().scope,
                emulates_v0_1: loader.emulates_v0_1(),
            },
            stage,
        )
    })?;
    Ok(Machine::new(program, io))
}

/// Takes the buses and every other `Io` from `bench`, and joins them to their slots.
fn attach_io(bench: &mut Bench, slots: &Slots) -> Result<IoList> {
    let step = bench.root().step;
    let range = |element: usize| slots.ranges[element].clone();
    let nodes = bench.stations.iter().map(|planned| NodeSlots {
        node: planned.node,
        received: range(planned.received),
        sent: planned.sent.map_or(0..0, range),
        sender: planned.sent.map_or(0, |element| slots.block_ids[element]),
    });
    let can = Box::new(CanIo {
        network: std::mem::replace(&mut bench.network, Network::new(step)),
        lockstep: std::mem::replace(&mut bench.lockstep, Lockstep::new(step)),
        nodes: nodes.collect(),
        saves_freshness: false,
    });
    let (inputs, outputs) = (can.nodes.iter())
        .map(|it| (it.received.clone(), (it.sent.clone(), it.sender)))
        .unzip();
    let mut all = vec![AttachedIo::new(can, None, step, inputs, outputs)];
    for mut planned in bench.io.drain(..) {
        let (inputs, outputs) = (range(planned.element), range(planned.element + 1));
        if let Some(link) = (&mut *planned.io as &mut dyn Any).downcast_mut::<Link>() {
            link.set_units(slots.signals[outputs.clone()].iter().map(|it| &*it.unit))?;
        }
        let outputs = vec![(outputs, slots.block_ids[planned.element + 1])];
        let section = Some(planned.section);
        all.push(AttachedIo::new(
            planned.io,
            section,
            step,
            vec![inputs],
            outputs,
        ));
    }
    Ok(IoList::new(all))
}

fn resolve_inputs(id: usize, bench: &mut Bench, names: &mut Names) -> Result<Inputs> {
    let (document, needs) = (bench.elements[id].document, bench.elements[id].needs());
    let mut inputs = Vec::new();
    for need in needs {
        let resolved = names.resolve(bench, document, &need.source)?;
        let terms = match &resolved {
            Resolved::Term(term) => std::slice::from_ref(term),
            Resolved::Expression(_, terms) => terms,
        };
        let is_foreign = |term: &Term| match term {
            Term::Signal(Found::Output { element, .. }) => {
                bench.elements[*element].document != document
            }
            _ => false,
        };
        if bench.elements[id].kind != "output" && terms.iter().any(is_foreign) {
            return Err(Error::at(
                &need.source.place,
                "a virtual ECU shares nothing with the rig but frames",
            )
            .with_help("receive this value from the bus; only `[output]` can look inside an ECU"));
        }
        inputs.push((need, resolved));
    }
    Ok(inputs)
}

fn show_unread_plants(bench: &mut Bench, names: &mut Names) {
    for (id, element) in bench.elements.iter_mut().enumerate() {
        if let Body::Part(part) = &element.body
            && element.document == 0
            && names.outputs[id].is_empty()
            && let all = part.output_names()
            && all.len() <= MAX_UNASKED_OUTPUTS
        {
            for output in all {
                names.request(id, element, &output);
            }
        }
    }
}
