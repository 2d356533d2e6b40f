//! The benchmark report as text.

use std::fmt::{self, Display, Formatter};

use super::{
    BenchReport, Case, Sweep,
    trial::{FPGA, Measurement},
};
use crate::{cli::figures::table, report::Nanos};
use hardloop_core::sys::profile::Phase;

const AS_WRITTEN: &str = "as written";
const NOT_MEASURED: &str = "-";

impl Display for BenchReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let step = Nanos((self.step_s * 1e9).round() as u64);
        writeln!(
            f,
            "{}: the cost of a step of {step}, on the free clock\n",
            self.rig
        )?;
        match &self.sweep {
            Some(sweep) => self.write_sweep(f, sweep)?,
            None => self.cases.iter().try_for_each(|case| write_case(f, case))?,
        }
        self.write_notes(f)?;
        if let (None, [case]) = (&self.sweep, &self.cases[..]) {
            write_fpga_comparison(f, case)?;
            let smallest = Nanos(case.smallest_step_ns);
            writeln!(f, "smallest step that this machine holds: {smallest}")?;
        }
        writeln!(
            f,
            "The smallest step is the 99.9th percentile of step time plus that of wake-up latency ({}).",
            Nanos(self.wake_latency_p999_ns)
        )?;
        self.realtime_missing
            .iter()
            .try_for_each(|missing| writeln!(f, "  measured without: {missing}"))
    }
}

impl BenchReport {
    fn write_sweep(&self, f: &mut Formatter<'_>, sweep: &Sweep) -> fmt::Result {
        let row = |labels: [&str; 2], cell: &dyn Fn(&Case) -> String| {
            labels
                .map(str::to_owned)
                .into_iter()
                .chain(self.cases.iter().map(cell))
                .collect()
        };
        let median = |measured: Option<&Measurement>| {
            measured.map_or(NOT_MEASURED.to_owned(), |m| {
                Nanos(m.step_time_ns.p50).to_string()
            })
        };
        let keys = sweep.keys.join(", ") + " =";
        let mut rows = vec![
            row(["median step", &keys], &|case| {
                case.value.clone().unwrap_or_default()
            }),
            row([AS_WRITTEN, ""], &|case| median(Some(&case.as_written))),
        ];
        for (index, trial) in self
            .cases
            .iter()
            .take(1)
            .flat_map(|case| &case.trials)
            .enumerate()
        {
            rows.push(row([trial.solver, trial.ordering], &|case| {
                median(
                    case.trials
                        .get(index)
                        .and_then(|trial| trial.measured.as_ref()),
                )
            }));
        }
        rows.push(Vec::new());
        rows.push(row([AS_WRITTEN, "unknowns"], &|case| {
            case.as_written
                .system
                .as_ref()
                .map_or(0, |system| system.unknowns)
                .to_string()
        }));
        rows.extend(
            Phase::ALL.map(|phase| row(["", phase.name()], &|case| share(&case.as_written, phase))),
        );
        rows.push(row(["", "smallest step"], &|case| {
            Nanos(case.smallest_step_ns).to_string()
        }));
        writeln!(f, "{}", table(&rows, 2))
    }

    /// Says which solvers are not real-time, and why a trial has no figures.
    fn write_notes(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut notes = Vec::new();
        for case in &self.cases {
            for trial in &case.trials {
                let at = case
                    .value
                    .as_ref()
                    .map_or(String::new(), |value| format!(", at {value}"));
                notes.extend(
                    trial
                        .failure
                        .iter()
                        .map(|why| format!("{}, {}{at}: {why}", trial.solver, trial.ordering)),
                );
            }
            let all = case
                .trials
                .iter()
                .flat_map(|trial| &trial.measured)
                .chain([&case.as_written]);
            notes.extend(all.clone().flat_map(fpga_notes));
            for system in all
                .flat_map(|measured| &measured.system)
                .filter(|system| !system.real_time)
            {
                notes.push(format!("{} allocates, and is not real-time", system.solver));
            }
        }
        notes.sort();
        notes.dedup();
        notes.iter().try_for_each(|note| writeln!(f, "{note}"))
    }
}

/// Reasons why a measurement does not represent a real FPGA.
fn fpga_notes(measured: &Measurement) -> Vec<String> {
    let Some(fpga) = &measured.fpga else {
        return Vec::new();
    };
    let mut notes = Vec::from_iter(fpga.notice.clone());
    if fpga.simulated {
        notes.push("the fpga is simulated, so its times say nothing about a board".to_owned());
    }
    if fpga.fallbacks > 0 {
        let causes = fpga.fallback_causes;
        notes.push(format!(
            "the fpga's times include fallbacks to software: {causes}"
        ));
    }
    notes
}

/// Says whether the FPGA is faster than software, if both have a valid measurement.
fn write_fpga_comparison(f: &mut Formatter<'_>, case: &Case) -> fmt::Result {
    let all = case
        .trials
        .iter()
        .flat_map(|trial| &trial.measured)
        .chain([&case.as_written]);
    let fastest = |on_fpga: bool| {
        let uses_solver = |it: &&Measurement| {
            it.system
                .as_ref()
                .is_some_and(|it| (it.solver == FPGA) == on_fpga)
        };
        let trusted = all
            .clone()
            .filter(uses_solver)
            .filter(|it| fpga_notes(it).is_empty());
        trusted.map(|it| it.step_time_ns.p50).min()
    };
    let (Some(fpga), Some(software)) = (fastest(true), fastest(false)) else {
        return Ok(());
    };
    writeln!(
        f,
        "the fabric {}: a step takes {} with it, transfers included, and {} without",
        if fpga < software {
            "pays"
        } else {
            "does not pay"
        },
        Nanos(fpga),
        Nanos(software)
    )
}

fn write_case(f: &mut Formatter<'_>, case: &Case) -> fmt::Result {
    if let Some(system) = &case.as_written.system {
        writeln!(
            f,
            "{AS_WRITTEN}: solver {}, {} ordering, {} kernels, {} unknowns\n",
            system.solver, system.ordering, system.kernels, system.unknowns
        )?;
    }
    let headings = ["solver", "ordering", "entries", "median", "p99"]
        .into_iter()
        .chain(Phase::ALL.map(Phase::name));
    let row = |labels: [&str; 2], measured: Option<&Measurement>| {
        let mut cells = labels.map(str::to_owned).to_vec();
        let Some(measured) = measured else {
            return [cells, vec![NOT_MEASURED.to_owned(); 3]].concat();
        };
        cells.push(
            measured
                .system
                .as_ref()
                .map_or(0, |system| system.factor_entries)
                .to_string(),
        );
        cells.extend(
            [measured.step_time_ns.p50, measured.step_time_ns.p99].map(|ns| Nanos(ns).to_string()),
        );
        cells.extend(Phase::ALL.map(|phase| share(measured, phase)));
        cells
    };
    let mut rows = vec![
        headings.map(str::to_owned).collect(),
        row([AS_WRITTEN, ""], Some(&case.as_written)),
    ];
    rows.extend(
        case.trials
            .iter()
            .map(|trial| row([trial.solver, trial.ordering], trial.measured.as_ref())),
    );
    writeln!(f, "{}", table(&rows, 2))
}

fn share(measured: &Measurement, phase: Phase) -> String {
    let share = measured.shares.get(phase.name());
    share.map_or(NOT_MEASURED.to_owned(), |share| {
        format!("{:.0}%", 100.0 * share)
    })
}
