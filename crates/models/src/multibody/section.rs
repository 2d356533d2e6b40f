//! The keys of a rig's section that say which mechanism to run, and how.

use std::sync::Arc;

use super::{
    Formulation, Mechanism, Settings,
    file::{self, Unknowns},
};
use crate::ode::{self, OdeModel};
use hardloop_core::{
    dynamics::Model,
    input::{Loader, Node, Result, Scope},
    signal::Span,
};
use hardloop_numerics::linalg::{Analyse, Method, Offload, Ordering, SolverKind};

/// The mechanism of a `[plant.NAME]` or `[observer.NAME]` section. The caller checks its
/// keys.
pub fn load(
    section: &Node,
    scope: &Scope,
    loader: &mut Loader,
    step: Span,
) -> Result<Box<dyn Model>> {
    // Recordings of release 0.1 were made with smooth friction.
    let is_smooth = loader.emulates_v0_1();
    read(section, scope, loader, step, is_smooth)
}

/// The same with smooth friction throughout, so that every coordinate responds to a small force.
pub fn load_smooth(
    section: &Node,
    scope: &Scope,
    loader: &mut Loader,
    step: Span,
) -> Result<Box<dyn Model>> {
    read(section, scope, loader, step, true)
}

fn read(
    section: &Node,
    scope: &Scope,
    loader: &mut Loader,
    step: Span,
    is_smooth: bool,
) -> Result<Box<dyn Model>> {
    let solvers: Vec<_> = SolverKind::ALL
        .iter()
        .map(|&kind| (kind.name(), (kind, false)))
        .chain([("fpga", (SolverKind::Auto, true))])
        .collect();
    let orderings: Vec<_> = Ordering::ALL
        .iter()
        .map(|&kind| (kind.name(), kind))
        .collect();
    let (kind, wants_fpga) = choice(section, "solver", scope, &solvers)?;
    let method = Method::new(kind, choice(section, "ordering", scope, &orderings)?);
    let solver: Arc<dyn Analyse> =
        match (wants_fpga, loader.resource::<Arc<dyn Offload>>().cloned()) {
            (false, _) => Arc::new(method),
            (true, Some(fpga)) => fpga.with_fallback(method),
            (true, None) => return Err(section.error("only a rig can provide the solver `fpga`")),
        };
    let formulation = choice(section, "formulation", scope, &Formulation::ALL)?;

    let model = section
        .get("model")
        .ok_or_else(|| section.error("missing key `model`"))?;
    let source = loader.read_referenced(&model.text(scope)?, &scope.place_of(model))?;
    let mut description = file::read_with_unknowns(
        &source,
        section.get("params").map(|params| (params, scope)),
        &Unknowns::read(section.get("unknown")),
        loader,
    )?;
    description.ode_settings = ode::Settings::read(section, scope)?;
    let refuse = |keys: &[&str], cause: &str| {
        let is_chosen = |node: &&Node| !node.text(scope).is_ok_and(|text| text == "auto");
        let mut given = keys
            .iter()
            .filter_map(|key| Some((key, section.get(key).filter(is_chosen)?)));
        (given.next()).map_or(Ok(()), |(key, node)| {
            Err(node.error(format!("`{key}` is for a model with {cause}")))
        })
    };
    if description.ode.states.is_empty() {
        refuse(
            &["integrator", "tolerance"],
            "a `[state]`, and this has none",
        )?;
    }
    if description.bodies.len() == 1 && !description.ode.is_empty() {
        refuse(
            &["formulation", "solver", "ordering"],
            "bodies, and this has none",
        )?;
        let (inputs, settings) = (description.inputs, description.ode_settings);
        // No element reads what was given to the parts' inputs.
        description.ode.laws.clear();
        let model = OdeModel::new(&description.ode, inputs, settings, step.seconds());
        return Ok(Box::new(
            model.map_err(|error| error.or_at(&section.place))?,
        ));
    }
    description.starts_if_unstable = loader.emulates_v0_1();
    for element in description.elements.iter_mut().filter(|_| is_smooth) {
        element.force.smooth_friction();
    }
    let settings = Settings {
        step: step.seconds(),
        formulation,
        solver,
    };
    let mechanism =
        Mechanism::new(description, settings).map_err(|error| error.or_at(&section.place))?;
    Ok(Box::new(mechanism))
}

fn choice<T: Copy + Default>(
    section: &Node,
    key: &str,
    scope: &Scope,
    options: &[(&str, T)],
) -> Result<T> {
    section
        .get(key)
        .map_or(Ok(T::default()), |node| node.choice(scope, key, options))
}
