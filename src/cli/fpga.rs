//! `hardloop fpga`.

use std::{fmt::Write, path::PathBuf, time::Duration};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;

use super::{Exit, arguments::parse_duration, figures::json};
use crate::report::Nanos;
use hardloop_core::input::{Error, Result};
use hardloop_numerics::fpga::{
    Core, Options, Wait,
    self_test::{self, Trial},
};

/// About the size of a full car's system.
const CAR_UNKNOWNS: usize = 26;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Try the product, the inverse and the solve at every size, and time them
    Test(Arguments),
}

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A UIO device, or the file of a simulated one [default: found by its name]
    #[arg(long, value_name = "PATH")]
    device: Option<PathBuf>,
    /// How to wait for the core
    #[arg(long, default_value = "poll", value_parser = wait_parser())]
    wait: Wait,
    /// How long one request may take
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = parse_duration)]
    timeout: Duration,
    /// Try only these numbers of unknowns
    #[arg(long = "size", value_name = "N,...", value_delimiter = ',')]
    sizes: Vec<usize>,
    /// Print every trial, as JSON
    #[arg(long)]
    json: bool,
}

fn wait_parser() -> impl TypedValueParser<Value = Wait> {
    PossibleValuesParser::new(Wait::NAMED.map(|(name, _)| name)).map(|name| {
        let found = Wait::NAMED.iter().find(|(known, _)| *known == name);
        found.map_or(Wait::Poll, |&(_, wait)| wait)
    })
}

#[derive(Serialize)]
struct SelfTestReport {
    format: u32,
    device: String,
    simulated: bool,
    passed: bool,
    trials: Vec<Trial>,
}

pub(super) fn fpga(Command::Test(arguments): &Command) -> Result<Exit> {
    let options = Options {
        device: arguments.device.clone(),
        wait: arguments.wait,
        timeout: Some(arguments.timeout),
        ..Options::default()
    };
    let mut core = Core::open(&options).map_err(|cause| Error::new(cause.to_string()))?;
    let all = 1..=core.capacity();
    if let Some(size) = arguments.sizes.iter().find(|size| !all.contains(size)) {
        let max = core.capacity();
        return Err(Error::new(format!(
            "the core takes from 1 to {max} unknowns, not {size}"
        )));
    }
    let (sizes, shown) = match &arguments.sizes[..] {
        [] => (all.collect(), vec![CAR_UNKNOWNS, core.capacity()]),
        sizes => (sizes.to_vec(), sizes.to_vec()),
    };
    let mut trials = Vec::new();
    for size in sizes {
        trials.extend(self_test::trials(&mut core, size));
        if trials.iter().any(|trial| trial.failure.is_some()) {
            break;
        }
    }
    let report = SelfTestReport {
        format: 1,
        device: core.path().display().to_string(),
        simulated: core.is_simulated(),
        passed: trials.iter().all(|trial| trial.failure.is_none()),
        trials,
    };
    if arguments.json {
        super::print(json(&report)?)?;
    } else {
        super::print(format_args!("{core}\n\n{}", report.table(&shown)))?;
    }
    Ok(Exit::of_check(report.passed))
}

impl SelfTestReport {
    /// The trials of these sizes, and any that failed.
    fn table(&self, sizes: &[usize]) -> String {
        let mut text = "operation  unknowns    cycles  with transfers  error\n".to_owned();
        let is_shown = |trial: &&Trial| sizes.contains(&trial.unknowns) || trial.failure.is_some();
        for trial in self.trials.iter().filter(is_shown) {
            let verdict = match (&trial.failure, trial.error) {
                (Some(failure), _) => format!("FAILED: {failure}"),
                (None, Some(error)) => format!("{error:.1e}"),
                (None, None) => "-".to_owned(),
            };
            let (name, time) = (trial.operation, Nanos(trial.time_ns));
            let (unknowns, cycles) = (trial.unknowns, trial.cycles);
            _ = writeln!(
                text,
                "{name:<9}{unknowns:>10}{cycles:>10}{time:>16}  {verdict}"
            );
        }
        if self.simulated {
            text += "\nThe core is simulated, so only its cycles are those of a board.";
        }
        if self.passed {
            text + &format!("\nAll {} trials passed.\n", self.trials.len())
        } else {
            text + "\nThe core failed.\n"
        }
    }
}
