//! The keys of `[observer.NAME]` that say what is estimated, and how uncertain it is.

use super::{
    layout::{Extra, Layout, State, Uncertainty},
    names::Models,
    settings::{Method, Settings},
};
use hardloop_core::input::{Entry, Error, Fields, Node, Result, Scope};

const CERTAIN: Uncertainty = Uncertainty {
    sigma: 0.0,
    drift: 0.0,
    adapt: 100.0,
};
const COORDINATES: Uncertainty = Uncertainty {
    sigma: 0.1,
    ..CERTAIN
};
const VELOCITIES: Uncertainty = Uncertainty {
    sigma: 1.0,
    drift: 0.1,
    ..CERTAIN
};
const FORCES: Uncertainty = Uncertainty {
    sigma: 1.0,
    drift: 1.0,
    ..CERTAIN
};

const UNCERTAINTY_KEYS: [&str; 3] = ["sigma", "drift", "adapt"];

/// Finite differences of a model's own states, in SI units.
const NUDGE: f64 = 1e-6;
/// Finite differences of an unknown, as a part of its uncertainty.
const RELATIVE_NUDGE: f64 = 1e-4;

/// Lays out the model's states, the forces and the unknown inputs. There are no readings yet.
pub fn read(
    models: &mut Models,
    fields: Fields<'_>,
    settings: &Settings,
    scope: &Scope,
) -> Result<Layout> {
    let [_, own] = models.copies.each_mut().map(|model| model.error_states());
    if own.states.is_empty() {
        return Err(fields
            .require("model")?
            .error("this model has no state to observe"));
    }
    let coordinates = uncertainty_at(fields.get("coordinates"), COORDINATES, scope)?;
    let mut velocities = uncertainty_at(fields.get("velocities"), VELOCITIES, scope)?;
    let forces = uncertainty_at(fields.get("forces"), FORCES, scope)?;
    if settings.method == Method::Force {
        velocities.drift = 0.0;
    }
    let states = own.states.iter().enumerate().map(|(index, port)| State {
        name: port.name.clone(),
        unit: port.unit.clone(),
        uncertainty: if index.checked_div(own.coordinates) == Some(1) {
            velocities
        } else {
            coordinates
        },
        nudge: NUDGE,
    });
    let inputs = models.copies[0]
        .inputs()
        .iter()
        .map(|input| input.port.name.clone());
    let inputs: Vec<String> = inputs.collect();
    let mut layout = Layout {
        step: settings.period.seconds(),
        own: (0..own.states.len()).collect(),
        own_count: own.states.len(),
        states: states.collect(),
        known_inputs: inputs.len(),
        ..Layout::default()
    };
    let names: Vec<&str> = own.states.iter().map(|port| &*port.name).collect();
    for (index, entry) in find_each(fields.get("states"), &names, "state")? {
        let state = &mut layout.states[index];
        state.uncertainty = uncertainty_at(Some(&entry.node), state.uncertainty, scope)?;
    }
    for item in fields.get("ignore").map_or(&[][..], Node::one_or_more) {
        let options: Vec<_> = names.iter().copied().zip(0..).collect();
        let ignored = item.choice(scope, "state", &options)?;
        layout.own.retain(|&state| state != ignored);
        layout.ignored.push((ignored, names[ignored].to_owned()));
        if layout.own.is_empty() {
            return Err(item.error("this leaves no state to observe"));
        }
    }
    layout.states = layout
        .own
        .iter()
        .map(|&state| layout.states[state].clone())
        .collect();
    let kept_before = |state| layout.own.partition_point(|&kept| kept < state);
    layout.coordinates = kept_before(own.coordinates);
    layout.velocities = layout.coordinates..kept_before(2 * own.coordinates);
    if settings.method == Method::Force {
        if !models
            .copies
            .iter_mut()
            .all(|model| model.add_force_inputs())
        {
            return Err(fields
                .require("filter")?
                .error("this model takes no generalised forces")
                .with_help(
                    "use `error-ekf-exact`, and estimate one of its inputs with `unknown`",
                ));
        }
        add_forces(&mut layout, &names[..own.coordinates], forces);
    }
    layout.model_inputs = models.copies[0].inputs().len();
    let inputs: Vec<&str> = inputs.iter().map(String::as_str).collect();
    for (input, entry) in find_each(fields.get("unknown"), &inputs, "input")? {
        let state = layout.states.len();
        add_unknown(&mut layout, inputs[input], Some(input), &entry.node, scope)?;
        layout.states[state].unit = models.copies[0].inputs()[input].port.unit.clone();
        layout.has_unknown_drive |= models.copies[0].drives_with(input);
    }
    Ok(layout)
}

/// The entries of `table` that have one of `names`, each with its index there. A name with dots
/// can be one quoted key, or nested tables.
fn find_each<'a>(
    table: Option<&'a Node>,
    names: &[&str],
    kind: &str,
) -> Result<Vec<(usize, &'a Entry)>> {
    let mut found: Vec<(usize, &Entry)> = Vec::new();
    let mut open: Vec<_> = table
        .map(|table| (String::new(), table))
        .into_iter()
        .collect();
    while let Some((prefix, table)) = open.pop() {
        for entry in table.entries()? {
            let name = format!("{prefix}{}", entry.key);
            let group = format!("{name}.");
            match names.iter().position(|known| *known == name) {
                Some(index) if found.iter().any(|(other, _)| *other == index) => {
                    return Err(Error::at(&entry.place, format!("`{name}` is given twice")));
                }
                Some(index) => found.push((index, entry)),
                None if names.iter().any(|known| known.starts_with(&group)) => {
                    open.push((group, &entry.node))
                }
                None => return Err(Error::unknown(&entry.place, kind, &name, names)),
            }
        }
    }
    found.sort_by_key(|(index, _)| *index);
    Ok(found)
}

fn add_forces(layout: &mut Layout, coordinates: &[&str], uncertainty: Uncertainty) {
    layout.forces = layout.states.len()..layout.states.len() + layout.velocities.len();
    for velocity in layout.velocities.clone() {
        let coordinate = layout.own[velocity] - coordinates.len();
        let name = format!("force on {}", coordinates[coordinate]);
        // Accelerations are linear in forces, so the nudge need not be small.
        layout.states.push(State {
            name,
            unit: String::new(),
            uncertainty,
            nudge: 1.0,
        });
        layout.extras.push(Extra {
            input: Some(layout.known_inputs + coordinate),
            ..Extra::default()
        });
    }
}

/// Adds the bias of a sensor's channel, and returns its place among the extras.
pub fn add_bias(
    layout: &mut Layout,
    name: &str,
    node: &Node,
    scale: f64,
    scope: &Scope,
) -> Result<usize> {
    let index = add_unknown(layout, name, None, node, scope)?;
    let state = layout.model_states() + index;
    let uncertainty = &mut layout.states[state].uncertainty;
    uncertainty.sigma *= scale;
    uncertainty.drift *= scale;
    if node.get("adapt").is_none() {
        uncertainty.adapt = 1.0;
    }
    Ok(index)
}

/// Adds an extra state and, if `node` asks for it, its rate. Returns its place among the extras.
fn add_unknown(
    layout: &mut Layout,
    name: &str,
    input: Option<usize>,
    node: &Node,
    scope: &Scope,
) -> Result<usize> {
    let of_inputs: &[&str] = if input.is_some() {
        &["rate", "range"]
    } else {
        &[]
    };
    let fields = node.fields(&[&UNCERTAINTY_KEYS[..], &["time_constant"], of_inputs].concat())?;
    let uncertainty = uncertainty_of(fields, CERTAIN, scope)?;
    let size = uncertainty.sigma.max(uncertainty.drift);
    if size == 0.0 {
        return Err(node
            .error(format!("`{name}` has no uncertainty, so it would never be estimated"))
            .with_help("give `sigma`, how far off it may start, or `drift`, how far it may move in a second"));
    }
    let decay = fields.optional("time_constant", |node| match node.span(scope)? {
        span if span.is_zero() => Err(node.error("a time constant must be longer than 0s")),
        span => Ok(1.0 / span.seconds()),
    })?;
    let range = fields.optional("range", |node| node.interval(scope))?;
    let index = layout.extras.len();
    layout.states.push(State {
        name: name.to_owned(),
        unit: String::new(),
        uncertainty,
        nudge: RELATIVE_NUDGE * size,
    });
    layout.extras.push(Extra {
        input,
        rate: None,
        decay: decay.unwrap_or(0.0),
        range,
    });
    let add_rate = |node| add_unknown(layout, &format!("{name}.rate"), None, node, scope);
    layout.extras[index].rate = fields.optional("rate", add_rate)?;
    Ok(index)
}

fn uncertainty_at(node: Option<&Node>, default: Uncertainty, scope: &Scope) -> Result<Uncertainty> {
    node.map_or(Ok(default), |node| {
        uncertainty_of(node.fields(&UNCERTAINTY_KEYS)?, default, scope)
    })
}

fn uncertainty_of(fields: Fields<'_>, default: Uncertainty, scope: &Scope) -> Result<Uncertainty> {
    let read = |key| fields.optional(key, |node| node.non_negative(scope));
    let adapt = fields.optional("adapt", |node| match node.number(scope)? {
        factor if factor >= 1.0 => Ok(factor),
        _ => Err(node.error("expected a factor of 1 or more")),
    })?;
    Ok(Uncertainty {
        sigma: read("sigma")?.unwrap_or(default.sigma),
        drift: read("drift")?.unwrap_or(default.drift),
        adapt: adapt.unwrap_or(default.adapt),
    })
}
