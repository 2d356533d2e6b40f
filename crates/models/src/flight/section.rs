//! The keys of a rig's section that say which aircraft to fly, from where, and by which rule.

use nalgebra::Complex;

use super::{
    Flight,
    aircraft::Aircraft,
    airframe::Airframe,
    control::Response,
    file,
    state::{ALTITUDE, CLASSICAL},
    trim::{self, TrimCondition},
    units::Quantity,
};
use crate::keys;
use hardloop_core::{
    dynamics::Model,
    input::{Error, Loader, Node, Result, Scope},
    signal::Span,
};
use hardloop_numerics::integrate::Rule;

const NEWEST_FORMAT: i64 = 1;
/// A step that is more than this part of the longest stable one rings, and gets a warning too.
const STABILITY_MARGIN: f64 = 0.8;

fn model_file(section: &Node, scope: &Scope, loader: &mut Loader) -> Result<Node> {
    let model = section
        .get("model")
        .ok_or_else(|| section.error("missing key `model`"))?;
    let source = loader.read_referenced(&model.text(scope)?, &scope.place_of(model))?;
    Node::parse_versioned(&source, NEWEST_FORMAT)
}

/// Whether the model file that a section names has a `type`, as only an aircraft's does.
pub fn is_aircraft(section: &Node, scope: &Scope, loader: &mut Loader) -> Result<bool> {
    let Some(model) = section.get("model") else {
        return Ok(false);
    };
    let source = loader.read_referenced(&model.text(scope)?, &scope.place_of(model))?;
    // A mechanism can also be a URDF file.
    let is_xml = source.text().trim_start().starts_with('<');
    Ok(!is_xml && Node::parse(&source)?.get("type").is_some())
}

/// The aircraft of a `[plant.NAME]` or `[observer.NAME]` section. The caller checks its
/// keys. `seed` decides its turbulence.
pub fn load(
    section: &Node,
    scope: &Scope,
    loader: &mut Loader,
    step: Span,
    seed: u64,
) -> Result<Box<dyn Model>> {
    let chosen = section.get("integrator");
    let rule = chosen.map_or(Ok(Rule::default()), |node| {
        node.choice(scope, "integrator", &Rule::ALL)
    })?;
    let mut flight = Flight::read(section, scope, loader)?;
    if let Some((doubt, is_unstable)) = check_step_stability(&mut flight, rule, step) {
        let doubt = doubt.or_at(&chosen.unwrap_or(section).place);
        // A recording of such a run must still open.
        if is_unstable && !loader.is_replay() {
            return Err(doubt);
        }
        loader.warn(doubt);
    }
    Ok(Box::new(Aircraft::new(flight, rule, step.seconds(), seed)))
}

/// What is wrong with the step, and whether a mode would grow at it.
fn check_step_stability(flight: &mut Flight, rule: Rule, step: Span) -> Option<(Error, bool)> {
    // A body at rest has no modes to judge by.
    let modes = flight.linearize(&[], &[]).ok()?.modes;
    let decaying = modes
        .iter()
        .filter(|mode| mode.damping.is_some_and(|ratio| ratio > 1e-6));
    let limits = decaying.map(|mode| {
        (
            rule.max_stable_step(Complex::new(mode.real, mode.imaginary)),
            mode,
        )
    });
    let (limit, mode) = limits.min_by(|a, b| a.0.total_cmp(&b.0))?;
    let verdict = match step.seconds() / limit {
        part if part < STABILITY_MARGIN => return None,
        part if part < 1.0 => "barely stable",
        _ => "unstable",
    };
    let message = format!(
        "a step of {step} is too long for {}: the `{}` mode, at {:.3} rad/s, is {verdict}",
        rule.name(),
        mode.name,
        mode.frequency
    );
    let advice = if rule == Rule::Rk4 {
        ""
    } else {
        ", or use rk4"
    };
    let help = format!(
        "keep the step under {:.2}ms{advice}",
        1e3 * STABILITY_MARGIN * limit
    );
    Some((Error::new(message).with_help(help), step.seconds() >= limit))
}

impl Flight {
    /// Reads the aircraft that a section names, and trims it as the section says.
    pub fn read(section: &Node, scope: &Scope, loader: &mut Loader) -> Result<Self> {
        let params = section.get("params").map(|params| (params, scope));
        let mut airframe = file::read(&model_file(section, scope, loader)?, params, loader)?;
        let (trim, initial) = (section.get("trim"), section.get("initial"));
        let Some(start) = trim.or(initial) else {
            let help = "add `trim = { altitude = 3000, speed = 150 }`, or the states in `initial`";
            return Err(section
                .error("an aircraft needs somewhere to start")
                .with_help(help));
        };
        let (state, commands) = match trim {
            Some(node) => {
                let goal = read_trim_condition(node, &airframe, scope)?;
                trim::solve(&mut airframe, &goal).map_err(|error| error.or_at(&node.place))?
            }
            None => {
                let controls = airframe.controls.iter();
                let commands =
                    controls.map(|control| control.range.clamp(control.fixed.unwrap_or(0.0)));
                (vec![0.0; CLASSICAL.len()], commands.collect())
            }
        };
        let mut flight = Self {
            airframe,
            state,
            commands,
        };
        if let Some(node) = initial {
            flight.apply_initial_values(node, scope, trim.is_some())?;
        }
        let (_, now) = flight
            .airframe
            .classical_rates(&flight.state, &flight.commands);
        if now.is_out_of_range && !flight.airframe.extrapolates {
            loader.warn(start.error(
                "the aircraft starts outside the range of its tables, which hold their last values",
            ));
        }
        Ok(flight)
    }

    /// Takes the states and the commands that `initial` gives. The rest stay as they were trimmed.
    fn apply_initial_values(
        &mut self,
        initial: &Node,
        scope: &Scope,
        is_trimmed: bool,
    ) -> Result<()> {
        let Self {
            airframe,
            state,
            commands,
        } = self;
        let states = airframe.states();
        let inputs = || airframe.controls.iter().map(|control| &*control.command.0);
        let mut keys: Vec<&str> = states.iter().map(|state| state.0).collect();
        keys.extend(inputs().filter(|name| !states.iter().any(|state| state.0 == *name)));
        let fields = initial.fields(&keys)?;
        let given = |name| fields.optional(name, |node| node.number(scope));

        for (value, (name, quantity)) in state.iter_mut().zip(CLASSICAL) {
            let is_angular = matches!(quantity, Quantity::Angle | Quantity::AngularRate);
            *value = given(name)?.map_or(*value, |given| {
                if is_angular {
                    given.to_radians()
                } else {
                    given
                }
            });
        }
        // The standard atmosphere goes on above its last layer, so a flight may start there.
        let (atmosphere, altitude) = (&airframe.environment.atmosphere, state[ALTITUDE]);
        if altitude < atmosphere.altitudes()[0] || atmosphere.at(altitude).density.is_nan() {
            return Err(fields
                .require("altitude")?
                .error(outside_atmosphere(airframe, altitude)));
        }
        for (command, control) in commands.iter_mut().zip(&airframe.controls) {
            if matches!(control.response, Response::Instant)
                && control.position != control.command
                && let Some(node) = fields.get(&control.position.0)
            {
                return Err(node.error(format!(
                    "this follows `{}` at once, so give that",
                    control.command.0
                )));
            }
            *command = given(&control.command.0)?.unwrap_or(*command);
            if control.range.excludes(*command) {
                return Err(fields
                    .require(&control.command.0)?
                    .error("this is outside the control's `range`"));
            }
        }
        let settled = airframe.settled(state, commands);
        let moved = if is_trimmed {
            CLASSICAL.len() + commands.len()
        } else {
            settled.len()
        };
        state.resize(settled.len(), 0.0);
        state[..moved].copy_from_slice(&settled[..moved]);
        for (value, (name, _)) in state.iter_mut().zip(&states).skip(CLASSICAL.len()) {
            *value = given(name)?.unwrap_or(*value);
        }
        Ok(())
    }
}

fn outside_atmosphere(airframe: &Airframe, altitude: f64) -> String {
    let [least, most] = airframe.environment.atmosphere.altitudes();
    let unit = airframe.units.name(Quantity::Length);
    format!(
        "the altitude {altitude} {unit} is outside the atmosphere, which goes from {least} to {most} {unit}"
    )
}

fn read_trim_condition(node: &Node, airframe: &Airframe, scope: &Scope) -> Result<TrimCondition> {
    let fields = keys::TRIM.fields(node)?;
    let written = fields.require("altitude")?;
    let altitude = written.number(scope)?;
    let [least, most] = airframe.environment.atmosphere.altitudes();
    if !(least..=most).contains(&altitude) {
        let cause = outside_atmosphere(airframe, altitude);
        return Err(written.error(format!("there is no trim: {cause}")));
    }
    let speed = match (fields.get("speed"), fields.get("mach")) {
        (Some(_), Some(mach)) => return Err(mach.error("give `speed` or `mach`, but not both")),
        (None, Some(mach)) => {
            mach.positive(scope)? * airframe.environment.atmosphere.at(altitude).sound_speed
        }
        _ => fields.require("speed")?.positive(scope)?,
    };
    let angle = |key| {
        fields.optional(key, |node| match node.number(scope)? {
            angle if angle.abs() < 90.0 => Ok(angle),
            angle => Err(node.error(format!(
                "expected an angle between -90 and 90 degrees, found {angle}"
            ))),
        })
    };
    Ok(TrimCondition {
        altitude,
        speed,
        climb: angle("climb")?.or(airframe.engine.as_ref().map(|_| 0.0)),
        turn_rate: fields.number_or("turn_rate", 0.0, scope)?,
        heading: fields.number_or("heading", 0.0, scope)?,
        beta: angle("beta")?,
        is_exact: fields.boolean_or("exact", true, scope)?,
    })
}
