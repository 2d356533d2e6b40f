//! A file's own check cases.

use super::{Model, unit_size};
use hardloop_core::input::{Error, Place, Result, xml::Element};

/// For an output that gives no `tol`, as a part of its size, or of 1 if it is smaller.
const DEFAULT_TOLERANCE: f64 = 1e-12;

/// The outcome of one `staticShot`.
#[derive(Clone, Debug)]
pub struct Check {
    /// Its name.
    pub name: String,
    /// How many outputs it compares.
    pub outputs: usize,
    /// Those that are out of tolerance.
    pub mismatches: Vec<Mismatch>,
}

/// An output that is not what its check case expects.
#[derive(Clone, Debug)]
pub struct Mismatch {
    /// The variable's name.
    pub name: String,
    /// What the model gives.
    pub found: f64,
    /// What the case expects.
    pub expected: f64,
    /// The difference that the case allows.
    pub tolerance: f64,
    /// Where the case says so.
    pub place: Place,
}

struct Signal {
    variable: usize,
    value: f64,
    /// The size of the signal's unit in the variable's.
    scale: f64,
}

pub fn run(root: Element<'_>, model: &Model) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for data in root.all("checkData") {
        data.allow_only("staticShot provenance provenanceRef")?;
        for shot in data.all("staticShot") {
            checks.push(run_one(shot, model.clone())?);
        }
    }
    Ok(checks)
}

fn run_one(shot: Element<'_>, mut model: Model) -> Result<Check> {
    for element in shot
        .all("checkInputs")
        .flat_map(|inputs| inputs.all("signal"))
    {
        let signal = read_signal(element, &model)?;
        let variable = &model.variables[signal.variable];
        if variable.is_computed {
            return Err(element.error(format!(
                "`{}` is computed, so it is no input",
                variable.name
            )));
        }
        model.set(signal.variable, signal.value * signal.scale);
    }
    model.evaluate(false);
    let mut check = Check {
        name: shot.attribute("name").unwrap_or_default().to_owned(),
        outputs: 0,
        mismatches: Vec::new(),
    };
    for element in shot.child(&["checkOutputs"])?.all("signal") {
        let Signal {
            variable,
            value,
            scale,
        } = read_signal(element, &model)?;
        let tolerance = element
            .optional(&["tol"])?
            .map(Element::number)
            .transpose()?;
        let tolerance = tolerance.unwrap_or(DEFAULT_TOLERANCE * value.abs().max(1.0));
        let found = model.get(variable) / scale;
        check.outputs += 1;
        if found.is_nan() || (found - value).abs() > tolerance {
            check.mismatches.push(Mismatch {
                name: model.variables[variable].name.clone(),
                found,
                expected: value,
                tolerance,
                place: element.place(),
            });
        }
    }
    if check.outputs == 0 {
        return Err(shot.error("this check case has no output to compare"));
    }
    Ok(check)
}

fn read_signal(element: Element<'_>, model: &Model) -> Result<Signal> {
    let by_id = element.optional(&["varID", "signalID"])?;
    let label = by_id.map_or_else(|| element.child(&["signalName"]), Ok)?;
    let name = label.text();
    let variable = match by_id {
        Some(_) => (model.variables.iter()).position(|variable| variable.id == name),
        None => model.find(&name),
    };
    let variable = variable.ok_or_else(|| {
        let known = (model.variables.iter()).flat_map(|variable| [&variable.name, &variable.id]);
        Error::unknown(&label.place(), "variable", &name, known)
    })?;
    let own = &model.variables[variable].units;
    let scale = match element.optional(&["signalUnits"])? {
        Some(units) if !units.text().eq_ignore_ascii_case(own) => {
            match (unit_size(&units.text()), unit_size(own)) {
                (Some((from, given)), Some((to, size))) if from == to => given / size,
                _ => {
                    let message = format!(
                        "`{}` does not convert to the `{own}` of `{name}`",
                        units.text()
                    );
                    return Err(units.error(message));
                }
            }
        }
        _ => 1.0,
    };
    let value = element.child(&["signalValue"])?.number()?;
    Ok(Signal {
        variable,
        value,
        scale,
    })
}
