//! `hardloop doctor`.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use super::{Exit, figures::json};
use crate::{
    host::{HostReport, Latency, StepFit, Verdict},
    report::Nanos,
    runtime::report::Distribution,
};
use hardloop_core::{
    input::{Error, Result},
    signal::Span,
    sys::cpu,
};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
    /// The core to judge [default: the one that a rig would take]
    #[arg(long, value_name = "N")]
    cpu: Option<usize>,
    /// How long to measure; 0s only reads the settings
    #[arg(long = "for", value_name = "TIME", default_value = "2s")]
    duration: Span,
    /// Judge this step size too, and find fault unless it holds
    #[arg(long, value_name = "TIME")]
    step: Option<Span>,
}

#[derive(Serialize)]
struct DoctorReport {
    format: u32,
    host: HostReport,
    wake_latency_ns: Option<Distribution>,
    /// Why there is no latency.
    not_measured: Option<&'static str>,
    /// What the measuring thread asked for and did not get.
    refused: Vec<String>,
    steps: Vec<StepFit>,
    required_step: Option<StepFit>,
}

pub(super) fn doctor(arguments: &Arguments) -> Result<Exit> {
    let online = cpu::online();
    if let Some(core) = arguments.cpu.filter(|core| !online.contains(core)) {
        return Err(Error::new(format!("this host has no core {core}"))
            .with_help(format!("its cores are {online:?}")));
    }
    let host = HostReport::of_this_host(arguments.cpu);
    let latency = if arguments.duration.is_zero() {
        Err("no time was given for it")
    } else {
        Latency::measure(host.cpu, arguments.duration)
            .ok_or("a rig is running on that core, and measuring would disturb it")
    };
    let report = DoctorReport::new(host, latency, arguments.step);
    if arguments.json {
        super::print(json(&report)?)?;
    } else {
        super::print(&report)?;
    }
    let holds = arguments.step.is_none() || report.required_step.is_some_and(|fit| fit.holds);
    Ok(Exit::of_check(report.host.tuned && holds))
}

impl DoctorReport {
    fn new(
        host: HostReport,
        latency: std::result::Result<Latency, &'static str>,
        step: Option<Span>,
    ) -> Self {
        let measured = latency.as_ref().ok();
        Self {
            format: 1,
            host,
            wake_latency_ns: measured.map(|latency| Distribution::of(&latency.histogram)),
            not_measured: latency.as_ref().err().copied(),
            refused: measured.map_or(Vec::new(), |latency| latency.refused.clone()),
            steps: measured.map_or(Vec::new(), |latency| latency.common_steps().into()),
            required_step: measured.zip(step).map(|(latency, step)| latency.fit(step)),
        }
    }

    fn write_latency(&self, f: &mut Formatter<'_>, latency: &Distribution) -> fmt::Result {
        let [p50, p99, max] = [latency.p50, latency.p99, latency.max].map(Nanos);
        let (core, count) = (self.host.cpu, latency.count);
        writeln!(
            f,
            "{count} wake-ups on core {core}: median {p50} late, 99% within {p99}, worst {max}"
        )?;
        if !self.refused.is_empty() {
            writeln!(f, "  measured without {}", self.refused.join(", "))?;
        }
        writeln!(f, "{:>10}  more than half a step late", "step")?;
        let required = self.required_step.iter().map(|fit| (fit, " (required)"));
        for (fit, remark) in self.steps.iter().map(|fit| (fit, "")).chain(required) {
            let verdict = if fit.holds { "holds" } else { "fails" };
            writeln!(
                f,
                "{:>10}  {:<7} {verdict}{remark}",
                Nanos(fit.step_ns),
                fit.late
            )?;
        }
        Ok(())
    }
}

impl Display for DoctorReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let host = &self.host;
        writeln!(
            f,
            "Linux {} on {}, judged for core {}\n",
            host.kernel, host.processor, host.cpu
        )?;
        for finding in &host.findings {
            let verdict = match finding.verdict {
                Verdict::Ok => "ok",
                Verdict::Unknown => "unknown",
                Verdict::Warning => "warning",
                Verdict::Fault => "FAULT",
            };
            writeln!(f, "{verdict:<8} {:<16} {}", finding.check, finding.found)?;
            if let Some(remedy) = &finding.remedy {
                writeln!(f, "{:25} remedy: {remedy}", "")?;
            }
        }
        writeln!(f)?;
        if let Some(latency) = &self.wake_latency_ns {
            self.write_latency(f, latency)?;
        }
        if let Some(reason) = self.not_measured {
            writeln!(f, "Wake-up latency was not measured: {reason}.")?;
        }
        writeln!(f, "\nverdict: {}", host.summary())
    }
}
