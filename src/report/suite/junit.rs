//! Test outcomes as JUnit XML.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{TestOutcome, Verdict, skip_message};
use crate::report::html::xml_char;
use hardloop_core::input::{Error, Result};

/// The name of the test case that stands for a run as a whole.
const WHOLE_RUN: &str = "(run)";
const SKIPPED_SUITE: &str = "(not run)";

/// One suite for each outcome, and one test case for each of its checks. A run whose checks
/// were not judged is one test case: a `failure` if the ECU is at fault, or else an `error`.
/// The `skipped` files are the cases of one more suite.
pub(crate) fn to_junit(outcomes: &[TestOutcome], skipped: &[String]) -> Result<String> {
    let mut report = Report::new("hardloop");
    report.set_time(seconds(outcomes.iter().map(|it| it.wall_s).sum()));
    report.add_test_suites(outcomes.iter().map(|it| suite(it, test_cases(it))));
    if !skipped.is_empty() {
        let cases = skipped.iter().map(|file| {
            let mut status = TestCaseStatus::skipped();
            status.set_message(text(&skip_message(file)));
            TestCase::new(text(file), status)
        });
        report.add_test_suite(suite(&TestOutcome::new(SKIPPED_SUITE), cases.collect()));
    }
    (report.to_string()).map_err(|cause| Error::new(format!("cannot make the JUnit XML: {cause}")))
}

fn seconds(value: f64) -> Duration {
    Duration::try_from_secs_f64(value).unwrap_or_default()
}

/// The library would drop tabs and other control characters without a mark, and keep U+FFFE.
fn text(raw: &str) -> String {
    raw.replace('\t', " ").chars().map(xml_char).collect()
}

fn suite(outcome: &TestOutcome, cases: Vec<TestCase>) -> TestSuite {
    let mut suite = TestSuite::new(text(&outcome.name));
    let case_time = seconds(outcome.wall_s / cases.len() as f64);
    for mut case in cases {
        case.set_classname(text(&outcome.name)).set_time(case_time);
        suite.add_test_case(case);
    }
    suite
        .set_time(seconds(outcome.wall_s))
        .set_system_out(text(&outcome.output))
        .set_system_err(text(&Vec::from_iter(outcome.remarks()).join("\n")));
    suite
}

fn test_cases(outcome: &TestOutcome) -> Vec<TestCase> {
    let checks = outcome.checks.iter().map(|check| {
        if !check.has_passed {
            return unsuccessful(
                &check.name,
                NonSuccessKind::Failure,
                "check",
                &check.description,
            );
        }
        let mut case = TestCase::new(text(&check.name), TestCaseStatus::success());
        case.set_system_out(text(&check.description));
        case
    });
    let (kind, cause) = match outcome.verdict {
        Verdict::Failed => (NonSuccessKind::Failure, "ecu"),
        Verdict::Invalid => (NonSuccessKind::Error, "invalid"),
        _ => (NonSuccessKind::Error, "fault"),
    };
    let whole_run = (!outcome.reasons.is_empty())
        .then(|| unsuccessful(WHOLE_RUN, kind, cause, &outcome.reasons.join("\n")));
    checks.chain(whole_run).collect()
}

fn unsuccessful(name: &str, kind: NonSuccessKind, cause: &str, message: &str) -> TestCase {
    let mut status = TestCaseStatus::non_success(kind);
    status
        .set_type(cause)
        .set_message(text(message))
        .set_description(text(message));
    TestCase::new(text(name), status)
}
