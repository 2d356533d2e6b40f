//! Refusing a loop of integrators, formulas and tables that its period makes unstable at t = 0.

use std::collections::BTreeMap;

use super::{
    order::{dependency_order, strong_components},
    task::Task,
};
use crate::runtime::{
    catalogue::{Catalogue, Writer},
    signals::Signals,
};
use hardloop_core::{
    input::{Error, Result},
    signal::{Form, Span},
};
use hardloop_numerics::square::Square;

/// The growth in a step that the method may add, as no explicit one keeps an oscillation level.
const MAX_GROWTH: f64 = 1e-5;
/// The same, where a block that is not analysed may damp the loop.
const MAX_GROWTH_BESIDE_OTHER_BLOCKS: f64 = 0.1;
/// At the very edge of stability an error never decays, so a period must have this to spare.
const MARGIN: f64 = 1.1;
/// These two bound the work. Beyond them, only the integrators' own monitors watch a loop.
const MAX_LOOP_INTEGRATORS: usize = 50;
const MAX_EVALUATIONS: usize = 2_000_000;

/// An integrator, whose rate is linearised.
struct Row {
    task: usize,
    period: f64,
    extrapolation: f64,
    /// The slope of its rate by each integrator's output, which is named by its task.
    slopes: BTreeMap<usize, f64>,
    reads_other_blocks: bool,
}

/// `tasks` have started. `direct` has the tasks that each reads directly, and `writers` gives
/// those that its first held input reads.
pub(super) fn check(
    catalogue: &Catalogue,
    step: Span,
    (tasks, values): (&mut [Task], &[f64]),
    direct: &[Vec<usize>],
    writers: &dyn Fn(&Task) -> Vec<usize>,
) -> Result<()> {
    let form_of = |task: &Task| task.block.as_ref().map_or(Form::Static, |it| it.form());
    let forms: Vec<Form> = tasks.iter().map(form_of).collect();
    if !forms.iter().any(|it| matches!(it, Form::Integrator { .. })) {
        return Ok(());
    }
    let mut needs = direct.to_vec();
    for (needs, _) in (needs.iter_mut().zip(&forms)).filter(|(_, form)| **form != Form::Static) {
        needs.clear();
    }
    let mut signals = Signals::new(values.to_vec());
    let (mut rows, mut evaluations) = (BTreeMap::new(), 0);
    let mut edges = vec![Vec::new(); tasks.len()];
    for (task, &form) in forms.iter().enumerate() {
        let Form::Integrator { extrapolation } = form else {
            continue;
        };
        let sources = dependency_order(&needs, writers(&tasks[task])).unwrap_or_default();
        let mut row = Row {
            task,
            period: step.seconds_after(tasks[task].every),
            extrapolation,
            slopes: BTreeMap::new(),
            reads_other_blocks: false,
        };
        let mut functions = sources.clone();
        functions.retain(|&source| forms[source] == Form::Static);
        for source in sources {
            evaluations += 1;
            if let Form::Integrator { .. } = forms[source] {
                evaluations += 5 * functions.len();
                if evaluations > MAX_EVALUATIONS {
                    return Ok(());
                }
                let slot = tasks[source].outputs.start;
                let slope = slope(
                    &mut |value| rate(tasks, task, &functions, &mut signals, (slot, value)),
                    values[slot],
                );
                if slope != 0.0 {
                    row.slopes.insert(source, slope);
                    edges[task].push(source);
                }
            } else if forms[source] != Form::Static {
                row.reads_other_blocks |= !catalogue.blocks[source]
                    .reads
                    .iter()
                    .all(|&slot| !matches!(catalogue.signals[slot].writer, Writer::Block(_)));
            }
        }
        rows.insert(task, row);
    }
    for component in strong_components(&edges) {
        let members: Vec<&Row> = component.iter().filter_map(|it| rows.get(it)).collect();
        if (1..=MAX_LOOP_INTEGRATORS).contains(&members.len()) && !is_stable(&members, MARGIN) {
            return Err(unstable_error(catalogue, &members));
        }
    }
    Ok(())
}

/// The input of the integrator `task` with a value in a slot, after the `functions` between them.
fn rate(
    tasks: &mut [Task],
    task: usize,
    functions: &[usize],
    signals: &mut Signals,
    (slot, value): (usize, f64),
) -> f64 {
    signals.values[slot] = value;
    if functions.iter().any(|&it| tasks[it].step(signals).is_err()) {
        return f64::NAN;
    }
    tasks[task].held[0].1.read(&signals.values)
}

/// The gentler of the slopes on the two sides of `x`. A jump, as of `sign`, has none.
fn slope(function: &mut dyn FnMut(f64) -> f64, x: f64) -> f64 {
    let offsets = [1e-7, 4e-7, -1e-7, -4e-7].map(|offset| offset * x.abs().max(1.0));
    let values = offsets.map(|offset| function(x + offset));
    // This comes last, to put every signal back.
    let middle = function(x);
    let quotient = |index: usize| (values[index] - middle) / offsets[index];
    let sides = [0, 2].map(|index| (quotient(index), quotient(index + 1)));
    let smooth = sides
        .into_iter()
        .filter(|(near, far)| (near - far).abs() <= 0.1 * far.abs());
    let gentlest = smooth
        .map(|(_, far)| far)
        .min_by(|a, b| a.abs().total_cmp(&b.abs()));
    gentlest.filter(|slope| slope.is_finite()).unwrap_or(0.0)
}

/// Whether the loop grows no faster than its equations do, with each period times `scale`.
fn is_stable(rows: &[&Row], scale: f64) -> bool {
    let size = rows.len();
    // The method's state is the outputs now, then the outputs a period ago.
    let (mut equations, mut method) = (Square::zeros(size), Square::zeros(2 * size));
    for (i, row) in rows.iter().enumerate() {
        for (j, other) in rows.iter().enumerate() {
            let change = scale * row.period * row.slopes.get(&other.task).unwrap_or(&0.0);
            equations[(i, j)] = change;
            method[(i, j)] = f64::from(i == j) + (1.0 + row.extrapolation) * change;
            method[(i, size + j)] = -row.extrapolation * change;
        }
        method[(size + i, i)] = 1.0;
    }
    let Some(mut exact) = equations.exp_minus_identity() else {
        return false;
    };
    (0..size).for_each(|i| exact[(i, i)] += 1.0);
    let allowed = match rows.iter().any(|row| row.reads_other_blocks) {
        true => MAX_GROWTH_BESIDE_OTHER_BLOCKS,
        false => MAX_GROWTH,
    };
    method.log_spectral_radius() <= allowed + 2.0 * exact.log_spectral_radius().max(0.0)
}

fn unstable_error(catalogue: &Catalogue, rows: &[&Row]) -> Error {
    let block = |row: &Row| &catalogue.blocks[row.task];
    let names: Vec<String> = rows
        .iter()
        .map(|it| format!("`{}`", block(it).name))
        .collect();
    let period = rows.iter().map(|row| row.period).fold(0.0, f64::max);
    let span = |seconds: f64| Span::from_nanos((seconds * 1e9).round() as u64);
    let message = format!(
        "the loop through {} is unstable, or nearly, at a period of {}",
        names.join(", "),
        span(period)
    );
    let round = (-9..2)
        .rev()
        .flat_map(|power| [5.0, 2.0, 1.0].map(|it| it * 10_f64.powi(power)));
    let shorter = round
        .filter(|&it| it < period)
        .find(|it| is_stable(rows, MARGIN * it / period));
    let shorten = shorter.map(|it| format!("a period of {} would do; or ", span(it)));
    Error::at(&block(rows[0]).place, message).with_help(format!(
        "{}write the equations as a model's `[state]`s, or as a `[state_space]` block, which are \
         stable at any step",
        shorten.unwrap_or_default()
    ))
}
