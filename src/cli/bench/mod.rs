//! `hardloop bench`.

mod plot;
mod table;
mod trial;

use std::{path::PathBuf, time::Duration};

use clap::builder::PossibleValuesParser;
use serde::Serialize;

use self::trial::{FPGA, Measurement, Trial};
use super::{
    Exit,
    arguments::{self, RigArguments, parse_duration},
    figures::json,
    files::OutputOpener,
};
use crate::{
    rig::{Recipe, Rig},
    runtime::{Run, Settings},
};
use hardloop_core::input::{Error, Result, Source};
use hardloop_numerics::linalg::{Ordering, SolverKind};

/// A rig that does nothing, to measure how late the loop wakes.
const IDLE_RIG: &str = "format = 1\nstep = '250us'\nduration = '500ms'";

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    rig: RigArguments,
    /// Compare only these solvers [default: all of this build, and `fpga` if there is one]
    #[arg(long = "solver", value_name = "NAME,...", value_delimiter = ',', value_parser = PossibleValuesParser::new([SolverKind::NAMES, &[FPGA]].concat()))]
    solvers: Vec<String>,
    /// Compare only these orderings [default: all]
    #[arg(long = "ordering", value_name = "NAME,...", value_delimiter = ',', value_parser = PossibleValuesParser::new(Ordering::NAMES))]
    orderings: Vec<String>,
    /// Repeat it all for each value of some parameters, such as nx,ny=1,2,4,8,16,32
    #[arg(long, value_name = "KEY,...=VALUE,...", value_parser = Sweep::parse)]
    sweep: Option<Sweep>,
    /// How long to measure each solver and ordering, on the wall clock
    #[arg(long, value_name = "TIME", default_value = "300ms", value_parser = parse_duration)]
    time: Duration,
    /// Write the figures as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Plot the cost of a step over the sweep, as SVG
    #[arg(long, value_name = "FILE", requires = "sweep")]
    plot: Option<PathBuf>,
    /// Write the first matrix that the rig factors, in the Matrix Market format
    #[arg(long, value_name = "FILE", conflicts_with = "sweep")]
    matrix: Option<PathBuf>,
    /// Replace files that exist, even if hardloop did not write them
    #[arg(long)]
    overwrite: bool,
}

/// Parameter keys, all of which are set to each value in turn.
#[derive(Clone, Serialize)]
struct Sweep {
    keys: Vec<String>,
    values: Vec<String>,
}

impl Sweep {
    fn parse(text: &str) -> std::result::Result<Self, &'static str> {
        let list = |text: &str| {
            let items: Vec<String> = text.split(',').map(|item| item.trim().to_owned()).collect();
            Some(items).filter(|items| !items.contains(&String::new()))
        };
        let lists = text
            .split_once('=')
            .and_then(|(keys, values)| list(keys).zip(list(values)));
        let (keys, values) = lists.ok_or("expected keys and values, such as nx,ny=1,2,4")?;
        Ok(Self { keys, values })
    }

    fn apply(&self, recipe: &Recipe, value: &str) -> Recipe {
        let set = |recipe: Recipe, key: &String| {
            recipe.set_as(key, value, format!("--sweep {key}={value}"))
        };
        self.keys.iter().fold(recipe.clone(), set)
    }
}

/// Everything that the command measured.
#[derive(Serialize)]
struct BenchReport {
    format: u32,
    rig: String,
    step_s: f64,
    sweep: Option<Sweep>,
    wake_latency_p999_ns: u64,
    /// The real-time settings that the host refused during the latency measurement.
    realtime_missing: Vec<String>,
    /// One for each value of the sweep, or else one.
    cases: Vec<Case>,
}

#[derive(Serialize)]
struct Case {
    value: Option<String>,
    /// The rig with the solver and the ordering that it names.
    as_written: Measurement,
    /// The 99.9th percentile of step time plus that of wake-up latency.
    smallest_step_ns: u64,
    trials: Vec<Trial>,
}

impl Arguments {
    /// The pairs of a solver and an ordering to compare.
    fn combinations(&self) -> Result<Vec<(&'static str, Ordering)>> {
        let mut solvers: Vec<_> = self
            .solvers
            .iter()
            .filter_map(|name| SolverKind::from_name(name))
            .collect();
        if let Some(missing) = solvers.iter().find_map(|solver| solver.check_built().err()) {
            return Err(Error::new(missing.0));
        }
        if self.solvers.is_empty() {
            solvers.extend(
                SolverKind::ALL
                    .iter()
                    .filter(|&&s| s != SolverKind::Auto && s.check_built().is_ok()),
            );
        }
        let mut orderings: Vec<_> = self
            .orderings
            .iter()
            .filter_map(|name| Ordering::from_name(name))
            .collect();
        if orderings.is_empty() {
            orderings.extend(
                Ordering::ALL
                    .iter()
                    .filter(|&&ordering| ordering != Ordering::Auto),
            );
        }
        let pairs = solvers.into_iter().flat_map(|solver| {
            let orderings = if solver == SolverKind::DenseLu {
                &[Ordering::Natural]
            } else {
                &orderings[..]
            };
            orderings
                .iter()
                .map(move |&ordering| (solver.name(), ordering))
        });
        Ok(pairs.collect())
    }

    fn wants_fpga(&self, rig: &Rig) -> bool {
        self.solvers.iter().any(|name| name == FPGA)
            || (self.solvers.is_empty() && !rig.machine.fpga.is_absent())
    }

    /// The rig for each value of the sweep. All are loaded first, so that a bad value fails at once.
    fn load(&self) -> Result<Vec<(Option<String>, Recipe, Rig)>> {
        let recipe = self.rig.recipe();
        let Some(sweep) = &self.sweep else {
            return Ok(vec![(None, recipe.clone(), arguments::load(recipe)?)]);
        };
        if let (Some(_), Some(value)) = (
            &self.plot,
            sweep
                .values
                .iter()
                .find(|value| value.parse::<f64>().is_err()),
        ) {
            return Err(Error::new(format!(
                "`--plot` needs a sweep over numbers, and `{value}` is not one"
            )));
        }
        let load = |value: &String| {
            let recipe = sweep.apply(&recipe, value);
            Ok((
                Some(value.clone()),
                recipe.clone(),
                arguments::load(recipe)?,
            ))
        };
        sweep.values.iter().map(load).collect()
    }
}

pub(super) fn bench(arguments: &Arguments) -> Result<Exit> {
    let mut combinations = arguments.combinations()?;
    let rigs = arguments.load()?;
    let (_, _, first) = &rigs[0];
    let settings = first.settings.clone();
    // The FPGA's solver is dense, so the ordering does not affect it.
    combinations.extend(
        arguments
            .wants_fpga(first)
            .then_some((FPGA, Ordering::Auto)),
    );
    let mut outputs = OutputOpener::new(first.files(), arguments.overwrite);
    outputs.reserve(first.machine.network().files());
    let report_file = outputs.open(arguments.report.as_deref())?;
    let plot_file = outputs.open(arguments.plot.as_deref())?;
    let mut matrix_file = outputs.open(arguments.matrix.as_deref())?;
    if cfg!(debug_assertions) {
        super::warn("this is a debug build, many times slower than `cargo build --release`");
    }

    let mut cases = Vec::new();
    for (value, recipe, rig) in rigs {
        if let Some((sweep, value)) = arguments.sweep.as_ref().zip(value.as_ref()) {
            super::print_stderr(format_args!(
                "measuring {} = {value}",
                sweep.keys.join(", ")
            ));
        }
        let mechanisms = trial::mechanisms(&rig);
        let (as_written, captured) = match trial::measure(rig, arguments.time) {
            Ok(measured) => measured,
            Err(fault) => {
                super::print_stderr(format_args!("error: {fault}"));
                return Ok(Exit::Fault);
            }
        };
        if let Some(file) = &mut matrix_file {
            let captured =
                captured.ok_or_else(|| Error::new("`--matrix` needs a rig with a mechanism"))?;
            file.write(captured.to_matrix_market().as_bytes())?;
        }
        let trials = (combinations.iter().filter(|_| !mechanisms.is_empty()))
            .map(|&(solver, ordering)| {
                Trial::run(&recipe, &mechanisms, solver, ordering, arguments.time)
            })
            .collect();
        cases.push(Case {
            value,
            smallest_step_ns: as_written.step_time_ns.p999,
            as_written,
            trials,
        });
    }

    let (latency, realtime_missing) = wake_latency(&settings)?;
    cases
        .iter_mut()
        .for_each(|case| case.smallest_step_ns += latency);
    let report = BenchReport {
        format: 1,
        rig: settings.name,
        step_s: settings.step.seconds(),
        sweep: arguments.sweep.clone(),
        wake_latency_p999_ns: latency,
        realtime_missing,
        cases,
    };
    outputs.print(&report)?;
    if let Some(mut file) = report_file {
        file.write(json(&report)?.as_bytes())?;
    }
    if let Some(mut file) = plot_file {
        file.write(format!("{}\n", plot::chart(&report)).as_bytes())?;
    }
    Ok(Exit::Success)
}

/// The 99.9th percentile of the wake-up latency of an idle loop with the rig's core, priority and
/// spin, and what the host refused that loop. The rig itself is not run, as that would open its buses.
fn wake_latency(settings: &Settings) -> Result<(u64, Vec<String>)> {
    let mut idle = Recipe::from_source(Source::inline("idle", IDLE_RIG)).load()?;
    let realtime = &mut idle.settings.realtime;
    (realtime.loop_thread, realtime.spin) = (
        settings.realtime.loop_thread.clone(),
        settings.realtime.spin,
    );
    let allowed = &mut idle.settings.policy.allowed_overruns;
    (allowed.total, allowed.consecutive) = (u64::MAX, u64::MAX);
    let report = Run::prepare(idle.machine, idle.settings, None)?.finish()?;
    Ok((report.wake_latency_ns.p999, report.realtime.missing))
}
