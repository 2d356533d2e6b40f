//! A sweep as a plot.

use super::{BenchReport, Case};
use crate::report::html::{Chart, SeriesStyle};

/// The median step against the swept value: a line for each solver, with its fastest ordering.
pub(super) fn chart(report: &BenchReport) -> Chart {
    let keys = report
        .sweep
        .as_ref()
        .map_or(String::new(), |sweep| sweep.keys.join(", "));
    let mut chart = Chart::new(&keys, "median step, µs").log_y();
    if report
        .cases
        .iter()
        .all(|case| number(case).is_some_and(|value| value > 0.0))
    {
        chart = chart.log_x();
    }
    let trials = report.cases.iter().take(1).flat_map(|case| &case.trials);
    let mut solvers: Vec<_> = trials.map(|trial| Some(trial.solver)).collect();
    solvers.dedup();
    if solvers.is_empty() {
        solvers.push(None);
    }
    solvers.into_iter().fold(chart, |chart, solver| {
        let point = |case: &Case| Some((number(case)?, fastest(case, solver)? as f64 / 1e3));
        chart.with(
            solver.unwrap_or(&report.rig),
            SeriesStyle::Line,
            report.cases.iter().filter_map(point),
        )
    })
}

fn number(case: &Case) -> Option<f64> {
    case.value.as_ref()?.parse().ok()
}

/// The lowest median of a solver, or else that of the rig as written.
fn fastest(case: &Case, solver: Option<&str>) -> Option<u64> {
    let Some(solver) = solver else {
        return Some(case.as_written.step_time_ns.p50);
    };
    let trials = case.trials.iter().filter(|trial| trial.solver == solver);
    trials
        .flat_map(|trial| &trial.measured)
        .map(|measured| measured.step_time_ns.p50)
        .min()
}
