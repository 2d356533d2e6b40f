//! From the elements of a rig to its machine.

use std::any::Any;

use super::{
    Recipe,
    builder::RigBuilder,
    dataflow::Dataflow,
    drill,
    element::ElementBody,
    names::{Names, Resolved, SignalRef, Term},
    scenario::{self, FaultTargets, WiredRig},
    slots::{ResolvedInputs, Slots},
    units,
};
use crate::{
    io::{
        can::{CanIo, NodeSlots},
        link::Link,
        lockstep::Lockstep,
    },
    runtime::{AttachedIo, Catalogue, IoList, IoView, Machine, program::ProgramPlan},
};
use hardloop_can::Network;
use hardloop_core::input::{Error, Loader, Result};

/// A plant that nothing reads shows all its outputs, unless it has more than this.
const MAX_DEFAULT_OUTPUTS: usize = 256;

pub(super) fn wire(
    mut builder: RigBuilder,
    recipe: &Recipe,
    loader: &mut Loader,
) -> Result<Machine> {
    let columns = builder.read_columns(&recipe.signals)?;
    let mut names = Names::new(&mut builder)?;
    let mut inputs = Vec::new();
    // Added columns come last, so that they move no other signal's slot.
    let own = builder.elements.len() - columns.added_elements;
    for id in 0..own {
        inputs.push(resolve_inputs(id, &mut builder, &mut names)?);
    }
    if columns.has_all {
        request_unread_outputs(&mut builder, &mut names);
    }
    let mut named = Vec::new();
    let mut estimates = Vec::new();
    for (name, formula) in columns.named {
        if let Resolved::Term(Term::Signal(found)) =
            names.resolve(&mut builder, (0, 1), &formula)?
        {
            if recipe.is_for_console && name.ends_with("_est") {
                estimates.push(formula.text);
            }
            named.push((name, found));
        }
    }

    for id in own..builder.elements.len() {
        inputs.push(resolve_inputs(id, &mut builder, &mut names)?);
    }
    for estimate in estimates {
        names.find(&mut builder, 0, &format!("{}.sigma", estimate.trim()));
    }

    let mut slots = Slots::new(&builder, names, recipe.lists_unused_outputs);
    slots.pass_units(&builder.elements, &inputs);
    // In release 0.1 an expression had no unit.
    if !loader.emulates_v0_1() {
        units::follow(&mut slots, &builder.elements, &mut inputs)?;
    }
    let mut catalogue = Catalogue {
        step: builder.reads_step(0).then_some(builder.root().step),
        ..Catalogue::default()
    };
    if columns.has_all {
        catalogue.columns = slots.all_columns(&builder.elements);
        named.retain(|(name, _)| !catalogue.columns.iter().any(|(other, _)| other == name));
    }
    catalogue.columns.extend(
        named
            .into_iter()
            .map(|(name, found)| (name, slots.slot(found))),
    );

    let mut values = vec![0.0; slots.signals.len()];
    let io = attach_io(&mut builder, &slots)?;
    io.all().iter().for_each(|it| it.copy_inputs(&mut values));
    let mut blocks = Vec::new();
    let elements = std::mem::take(&mut builder.elements)
        .into_iter()
        .zip(inputs);
    for ((element, inputs), outputs) in elements.zip(slots.ranges.clone()) {
        if !matches!(element.body, ElementBody::Received(_)) {
            let (info, block) = slots.plan(element, inputs, outputs, loader)?;
            catalogue.blocks.push(info);
            blocks.push(block);
        }
    }
    catalogue.signals = slots.signals;
    drill::install(builder.root(), &catalogue, &mut blocks, loader)?;
    let (step, frames) = (builder.root().step, io.can().network.injection_targets());
    let flow = Dataflow::new(&catalogue, &blocks);
    let wired_rig = WiredRig {
        flow: &flow,
        io_view: IoView {
            network: &io.can().network,
            io: &io,
            signals: None,
            now: 0,
        },
    };
    let program = ProgramPlan {
        step,
        catalogue,
        blocks,
        values,
    }
    .into_program(|catalogue| {
        scenario::read(
            builder.root(),
            recipe,
            FaultTargets {
                catalogue,
                frames: &frames,
                scope: &builder.root().scope,
                emulates_v0_1: loader.emulates_v0_1(),
            },
            wired_rig,
        )
    })?;
    Ok(Machine::new(program, io))
}

/// Takes the buses and every other `Io` from `builder`, and joins them to their slots.
fn attach_io(builder: &mut RigBuilder, slots: &Slots) -> Result<IoList> {
    let step = builder.root().step;
    let range = |element: usize| slots.ranges[element].clone();
    let nodes = builder.nodes.iter().map(|planned| NodeSlots {
        node: planned.node,
        received: range(planned.received),
        sent: planned.sent.map_or(0..0, range),
        sender: planned.sent.map_or(0, |element| slots.block_ids[element]),
    });
    let can = Box::new(CanIo {
        network: std::mem::replace(&mut builder.network, Network::new(step)),
        lockstep: std::mem::replace(&mut builder.lockstep, Lockstep::new(step)),
        nodes: nodes.collect(),
        saves_freshness: false,
    });
    let (inputs, outputs) = (can.nodes.iter())
        .map(|it| (it.received.clone(), (it.sent.clone(), it.sender)))
        .unzip();
    let mut all = vec![AttachedIo::new(can, None, step, inputs, outputs)];
    for mut planned in builder.io.drain(..) {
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

fn resolve_inputs(
    id: usize,
    builder: &mut RigBuilder,
    names: &mut Names,
) -> Result<ResolvedInputs> {
    let (document, needs) = (builder.elements[id].document, builder.elements[id].needs());
    let every = builder.elements[id].every;
    let mut inputs = Vec::new();
    for need in needs {
        let resolved = names.resolve(builder, (document, every), &need.source)?;
        let terms = match &resolved {
            Resolved::Term(term) => std::slice::from_ref(term),
            Resolved::Expression(_, terms) => terms,
        };
        let is_foreign = |term: &Term| match term {
            Term::Signal(SignalRef::Output { element, .. }) => {
                builder.elements[*element].document != document
            }
            _ => false,
        };
        if builder.elements[id].kind != "output" && terms.iter().any(is_foreign) {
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

fn request_unread_outputs(builder: &mut RigBuilder, names: &mut Names) {
    for (id, element) in builder.elements.iter_mut().enumerate() {
        if let ElementBody::Part(part) = &element.body
            && element.document == 0
            && names.outputs[id].is_empty()
            && let all = part.output_names()
            && all.len() <= MAX_DEFAULT_OUTPUTS
        {
            for output in all {
                names.request(id, element, &output);
            }
        }
    }
}
