//! The keys of `[observer.NAME]` that say what is estimated, and how uncertain it is.

use super::{
    layout::{AugmentedState, State, StateLayout, Uncertainty},
    names::ModelCopies,
    settings::{FilterMethod, Settings},
};
use crate::keys;
use hardloop_core::{
    dynamics::EquationState,
    input::{Entry, Error, Fields, Node, Result, Scope},
};

const NO_UNCERTAINTY: Uncertainty = Uncertainty {
    sigma: 0.0,
    drift: 0.0,
    adapt: 100.0,
};
const COORDINATES: Uncertainty = Uncertainty {
    sigma: 0.1,
    ..NO_UNCERTAINTY
};
const VELOCITIES: Uncertainty = Uncertainty {
    sigma: 1.0,
    drift: 0.1,
    ..NO_UNCERTAINTY
};
const FORCES: Uncertainty = Uncertainty {
    sigma: 1.0,
    drift: 1.0,
    ..NO_UNCERTAINTY
};
/// Of a state that an equation gives, as parts of its size.
const EQUATIONS: Uncertainty = Uncertainty {
    sigma: 0.1,
    drift: 1e-3,
    ..NO_UNCERTAINTY
};
/// The same where its size is the span of its limits, anywhere between which it may start.
const LIMITED_SIGMA: f64 = 0.3;

/// Finite differences of a model's own states, in SI units or as a part of their size.
const PERTURBATION: f64 = 1e-6;
/// Finite differences of an unknown, as a part of its uncertainty.
const RELATIVE_PERTURBATION: f64 = 1e-4;

/// Lays out the model's states, the forces and the unknown inputs. There are no readings yet.
pub fn read(
    models: &mut ModelCopies,
    fields: Fields<'_>,
    settings: &Settings,
    scope: &Scope,
) -> Result<StateLayout> {
    let [_, own] = models.copies.each_mut().map(|model| model.error_states());
    if own.states.is_empty() {
        return Err(fields
            .require("model")?
            .error("this model has no state to observe"));
    }
    let coordinates = uncertainty_at(fields.get("coordinates"), COORDINATES, scope)?;
    let mut velocities = uncertainty_at(fields.get("velocities"), VELOCITIES, scope)?;
    let forces = uncertainty_at(fields.get("forces"), FORCES, scope)?;
    if settings.method == FilterMethod::Force {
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
        perturbation: PERTURBATION,
        equation: None,
    });
    let inputs = models.copies[0]
        .inputs()
        .iter()
        .map(|input| input.port.name.clone());
    let inputs: Vec<String> = inputs.collect();
    let mut layout = StateLayout {
        step: settings.period.seconds(),
        kept_states: (0..own.states.len()).collect(),
        all_model_states: own.states.len(),
        states: states.collect(),
        known_inputs: inputs.len(),
        ..StateLayout::default()
    };
    add_equations(
        &mut layout,
        &models.copies[0].equation_states(),
        own.coordinates,
        fields,
        scope,
    )?;
    let names: Vec<&str> = own.states.iter().map(|port| &*port.name).collect();
    for (index, entry) in find_each(fields.get("states"), &names, "state")? {
        let state = &mut layout.states[index];
        state.uncertainty = uncertainty_at(Some(&entry.node), state.uncertainty, scope)?;
        if entry.node.get("sigma").is_some() {
            layout.guessed_sigmas.retain(|&state| state != index);
        }
    }
    for item in fields.get("ignore").map_or(&[][..], Node::one_or_more) {
        let options: Vec<_> = names.iter().copied().zip(0..).collect();
        let ignored = item.choice(scope, "state", &options)?;
        layout.kept_states.retain(|&state| state != ignored);
        layout.ignored.push((ignored, names[ignored].to_owned()));
        if layout.kept_states.is_empty() {
            return Err(item.error("this leaves no state to observe"));
        }
    }
    layout.states = layout
        .kept_states
        .iter()
        .map(|&state| layout.states[state].clone())
        .collect();
    let guessed = layout.guessed_sigmas.iter();
    let guessed = guessed.filter_map(|state| layout.kept_states.binary_search(state).ok());
    layout.guessed_sigmas = guessed.collect();
    let kept_before = |state| layout.kept_states.partition_point(|&kept| kept < state);
    layout.coordinates = kept_before(own.coordinates);
    layout.velocities = layout.coordinates..kept_before(2 * own.coordinates);
    if settings.method == FilterMethod::Force {
        if layout.has_equations && layout.velocities.is_empty() {
            return Err(fields
                .require("filter")?
                .error("`error-ekf-force` estimates a force on each coordinate, and this model has none")
                .with_help("use `error-ekf-exact`, and estimate an input or a parameter with `unknown`"));
        }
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
        if models.copies[0].is_parameter(input) {
            layout.parameters.push(state);
        }
    }
    Ok(layout)
}

/// Scales the defaults of the states that equations give to their sizes.
fn add_equations(
    layout: &mut StateLayout,
    equations: &[EquationState],
    coordinates: usize,
    fields: Fields<'_>,
    scope: &Scope,
) -> Result<()> {
    layout.has_equations = !equations.is_empty();
    if let Some(node) = fields.get("velocities")
        && layout.has_equations
        && coordinates == 0
    {
        return Err(node
            .error("this model has no bodies that move, so it has no `velocities`")
            .with_help("give each state its own `states.NAME = { sigma, drift }`"));
    }
    // Metres and radians say nothing of a pressure, so beside a mechanism's this key is not theirs.
    let shared = fields.get("coordinates").filter(|_| coordinates == 0);
    for &equation in equations {
        if shared.and_then(|node| node.get("sigma")).is_none() {
            layout.guessed_sigmas.push(equation.index);
        }
        let is_span = equation.size == equation.max - equation.min;
        let default = Uncertainty {
            sigma: equation.size
                * if is_span {
                    LIMITED_SIGMA
                } else {
                    EQUATIONS.sigma
                },
            drift: EQUATIONS.drift * equation.size,
            ..EQUATIONS
        };
        let state = &mut layout.states[equation.index];
        state.uncertainty = uncertainty_at(shared, default, scope)?;
        state.perturbation = PERTURBATION * equation.size;
        state.equation = Some(equation);
    }
    Ok(())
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

fn add_forces(layout: &mut StateLayout, coordinates: &[&str], uncertainty: Uncertainty) {
    layout.forces = layout.states.len()..layout.states.len() + layout.velocities.len();
    for velocity in layout.velocities.clone() {
        let coordinate = layout.kept_states[velocity] - coordinates.len();
        let name = format!("force on {}", coordinates[coordinate]);
        // Accelerations are linear in forces, so the perturbation need not be small.
        layout.states.push(State {
            name,
            unit: String::new(),
            uncertainty,
            perturbation: 1.0,
            equation: None,
        });
        layout.augmented.push(AugmentedState {
            input: Some(layout.known_inputs + coordinate),
            ..AugmentedState::default()
        });
    }
}

/// Adds the bias of a sensor's channel, and returns its place among the augmented states.
pub fn add_bias(
    layout: &mut StateLayout,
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

/// Adds an augmented state and, if `node` asks for it, its rate. Returns its place among the augmented states.
fn add_unknown(
    layout: &mut StateLayout,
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
    let allowed = [
        &keys::UNCERTAINTY.names(),
        &["time_constant"][..],
        of_inputs,
    ];
    let fields = node.fields(&allowed.concat())?;
    let uncertainty = uncertainty_of(fields, NO_UNCERTAINTY, scope)?;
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
    let index = layout.augmented.len();
    layout.states.push(State {
        name: name.to_owned(),
        unit: String::new(),
        uncertainty,
        perturbation: RELATIVE_PERTURBATION * size,
        equation: None,
    });
    layout.augmented.push(AugmentedState {
        input,
        rate: None,
        decay: decay.unwrap_or(0.0),
        range,
    });
    let add_rate = |node| add_unknown(layout, &format!("{name}.rate"), None, node, scope);
    layout.augmented[index].rate = fields.optional("rate", add_rate)?;
    Ok(index)
}

fn uncertainty_at(node: Option<&Node>, default: Uncertainty, scope: &Scope) -> Result<Uncertainty> {
    node.map_or(Ok(default), |node| {
        uncertainty_of(keys::UNCERTAINTY.fields(node)?, default, scope)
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
