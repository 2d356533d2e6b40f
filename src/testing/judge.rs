//! From a run's report to a verdict.

use super::traces::{CheckTrace, Traces};
use crate::{
    report::{
        Nanos,
        suite::{CheckOutcome, TestOutcome, Verdict},
    },
    rig::TestProcedure,
    runtime::{Catalogue, Clock, Report, report::Ending},
};
use hardloop_can::{BusStatistics, diagnostics::SequenceOutcome};

/// The verdict on a run that was loaded with its checks, by `hardloop run`.
pub(crate) fn judge_run(
    report: &Report,
    procedure: &TestProcedure,
    catalogue: &Catalogue,
) -> TestOutcome {
    let mut outcome = TestOutcome::new(&report.rig);
    outcome.wall_s = report.wall_s;
    judge(report, procedure, &Traces::new(catalogue), &mut outcome);
    outcome
}

/// Judges the bench first: the checks of a run that is not valid say nothing of the ECU.
pub(super) fn judge(
    report: &Report,
    procedure: &TestProcedure,
    traces: &Traces<'_>,
    outcome: &mut TestOutcome,
) {
    outcome.simulated_s = report.steps as f64 * report.step_s;
    let is_overrun = matches!(
        report.ending,
        Ending::TooManyOverruns | Ending::TooManyConsecutiveOverruns
    );
    for failure in report.failures() {
        let mut programs = report.lockstep.iter();
        outcome.add_reason(
            if programs.any(|program| program.failure.as_ref() == Some(&failure)) {
                Verdict::Failed
            } else if is_overrun {
                Verdict::Invalid
            } else {
                Verdict::Error
            },
            failure,
        );
    }
    if report.ending == Ending::NeverReady {
        let unheard = report.coverage_gaps.missing_for_ready.as_ref();
        let cause =
            unheard.map(|name| format!(": `{name}` had not come, so is the ECU on the bus?"));
        let reason = format!(
            "the ready condition did not hold within {}{}",
            procedure.ready_timeout,
            cause.unwrap_or_default()
        );
        outcome.add_reason(Verdict::Failed, reason);
    }
    if matches!(report.ending, Ending::Finished | Ending::Stopped) {
        judge_validity(report, procedure, outcome);
    }
    outcome.notes.extend(report.frames.warnings());
    if outcome.verdict == Verdict::Passed {
        outcome.checks = traces
            .checks
            .iter()
            .map(|check| judge_check(check, traces, report))
            .collect();
        if outcome.checks.iter().any(|check| !check.has_passed) {
            outcome.verdict = Verdict::Failed;
        }
        let is_check = |name: &str| traces.checks.iter().any(|it| it.block.name == name);
        for SequenceOutcome {
            name,
            answered,
            problem,
            ..
        } in sequences(report)
        {
            match problem {
                _ if is_check(name) => {}
                Some(problem) => {
                    outcome.add_reason(Verdict::Failed, format!("`{name}`, {problem}"))
                }
                None if *answered > 0 => {}
                None => {
                    let reason = format!("`{name}` never began, so it tested nothing");
                    outcome.add_reason(Verdict::Failed, reason);
                }
            }
        }
        // A request may be meant to go unanswered, but something must show that an ECU is there.
        let is_silent =
            |bus: &&BusStatistics| bus.totals.received == 0 && !bus.diagnostics.is_empty();
        let silent = report.frames.buses.iter().find(is_silent);
        if let Some(bus) = silent.filter(|_| outcome.verdict == Verdict::Passed) {
            let reason = format!(
                "nothing came on `{}`, so no ECU need have heard the requests: add one that is \
                 answered, such as `tester-present`",
                bus.name
            );
            outcome.add_reason(Verdict::Failed, reason);
        }
        for shortfall in &report.coverage_gaps.scenario {
            outcome.add_reason(Verdict::Failed, shortfall);
        }
    }
}

fn sequences(report: &Report) -> impl Iterator<Item = &SequenceOutcome> {
    report.frames.buses.iter().flat_map(|bus| &bus.diagnostics)
}

/// Overruns and dropped frames make the run invalid or, within the test's limits, give a warning.
fn judge_validity(report: &Report, procedure: &TestProcedure, outcome: &mut TestOutcome) {
    let overruns = report.timing.overruns - report.timing.startup_overruns;
    let losses = &report.coverage_gaps.losses;
    let buses: Vec<String> = losses.iter().map(|(bus, _)| format!("`{bus}`")).collect();
    let dropped = format!(
        "dropped frame(s) on {} (is the bus overloaded, or does nothing acknowledge?)",
        buses.join(", ")
    );
    let mut violations = Vec::new();
    for (count, what, key, limit) in [
        (
            overruns,
            "overrun(s)",
            "max_overruns",
            procedure.max_overruns,
        ),
        (
            losses.iter().map(|(_, lost)| lost).sum(),
            &dropped,
            "max_dropped_frames",
            procedure.max_dropped_frames,
        ),
    ] {
        let description = format!("the bench had {count} {what}, and `test.{key}` is {limit}");
        match count {
            0 => {}
            _ if count > limit => violations.push(description),
            _ => outcome.notes.push(description),
        }
    }
    for (times, what, key, limit) in [
        (
            &report.wake_latency_ns,
            "wake-up",
            "max_wake_latency",
            procedure.max_wake_latency,
        ),
        (
            &report.step_time_ns,
            "step",
            "max_step_time",
            procedure.max_step_time,
        ),
    ] {
        if let Some(limit) =
            limit.filter(|limit| report.clock == Clock::Realtime && times.max > limit.nanos())
        {
            violations.push(format!(
                "a {what} took {}, and `test.{key}` is {limit}",
                Nanos(times.max)
            ));
        }
    }
    if !violations.is_empty() && overruns > 0 {
        violations.extend(
            report
                .worst_steps
                .first()
                .map(|worst| format!("the worst was {worst}")),
        );
    }
    for violation in violations {
        outcome.add_reason(Verdict::Invalid, violation);
    }
}

fn judge_check(check: &CheckTrace<'_>, traces: &Traces<'_>, report: &Report) -> CheckOutcome {
    let slots = traces.catalogue.outputs_of(check.id);
    let signals = Vec::from_iter(slots.iter().map(|&slot| report.last_values[slot]));
    let mut status = traces.catalogue.reading(check.id, &signals);
    let sequence = sequences(report).find(|it| it.name == check.block.name);
    let problem = sequence.and_then(|it| it.problem.as_deref());
    status.requirement = problem.unwrap_or(status.requirement);
    let description = match problem {
        Some(problem) if status.has_passed() => format!("failed at the end: {problem}"),
        _ => status.description(),
    };
    let (has_passed, failed_at) = (status.has_passed() && problem.is_none(), status.failed_at);
    CheckOutcome {
        name: check.block.name.clone(),
        charts: if has_passed {
            Vec::new()
        } else {
            traces.charts(check, failed_at)
        },
        has_passed,
        description,
    }
}
