//! From the elements of a rig to its machine.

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
use crate::runtime::{Catalogue, Machine, Station, Surroundings, program::Plan};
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
    if !loader.is_first_edition() {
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
    let stations = bench.stations.iter().map(|planned| {
        let received = slots.ranges[planned.received].clone();
        bench
            .network
            .publish(planned.node, &mut values[received.clone()]);
        Station {
            node: planned.node,
            received,
            sent: slots.ranges[planned.sent].clone(),
            sender: slots.block_ids[planned.sent],
        }
    });
    let stations: Vec<_> = stations.collect();
    let devices = bench.devices.drain(..).map(|planned| {
        let mut device = planned.attachment;
        device.written = slots.ranges[planned.element].clone();
        device.read = slots.ranges[planned.element + 1].clone();
        values[device.written.clone()].copy_from_slice(device.inlet.values());
        device
    });
    let devices = devices.collect();
    let links = bench.links.drain(..).map(|planned| {
        let (mut link, sent) = (planned.link, planned.element + 1);
        let ranges = [planned.element, sent].map(|id| slots.ranges[id].clone());
        let units = slots.signals[ranges[1].clone()].iter().map(|it| &*it.unit);
        link.wire(ranges, slots.block_ids[sent], units)?;
        values[link.written.clone()].copy_from_slice(&link.values);
        Ok(link)
    });
    let links = links.collect::<Result<Vec<_>>>()?;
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
    let (step, frames) = (bench.root().step, bench.network.targets());
    let flow = Dataflow::new(&catalogue, &blocks);
    let stage = Stage {
        flow: &flow,
        stations: &stations,
        around: Surroundings {
            network: &bench.network,
            links: &links,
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
                is_first_edition: loader.is_first_edition(),
            },
            stage,
        )
    })?;
    Ok(Machine::new(
        program,
        bench.network,
        bench.lockstep,
        stations,
        devices,
        links,
    ))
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
