//! Test outcomes as an HTML page.

use super::{TestOutcome, Verdict, skip_message};
use crate::report::html::Page;

/// A table of all the tests, and the files that were `skipped`; then each test, the worst first,
/// with what its checks judged and the signals around its failures.
pub(crate) fn to_html(outcomes: &[TestOutcome], skipped: &[String]) -> String {
    let mut page = Page::new("hardloop test");
    let rows = outcomes.iter().map(|outcome| {
        let passed = outcome
            .checks
            .iter()
            .filter(|check| check.has_passed)
            .count();
        [
            outcome.name.clone(),
            outcome.verdict.to_string(),
            format!("{passed} of {}", outcome.checks.len()),
            format!("{:.3} s", outcome.simulated_s),
            format!("{:.3} s", outcome.wall_s),
        ]
    });
    page.table(
        ["test", "verdict", "checks passed", "simulated", "took"],
        rows,
    );
    skipped
        .iter()
        .for_each(|file| page.warning(&skip_message(file)));
    let mut worst_first = Vec::from_iter(outcomes);
    worst_first.sort_by_key(|outcome| std::cmp::Reverse(outcome.verdict));
    for outcome in worst_first {
        page.heading(&format!("{}: {}", outcome.verdict, outcome.name));
        outcome
            .reasons
            .iter()
            .for_each(|reason| page.warning(reason));
        for check in outcome.checks.iter().filter(|check| !check.has_passed) {
            page.warning(&format!("`{}` {}", check.name, check.description));
            check.charts.iter().for_each(|chart| page.chart(chart));
        }
        for check in outcome.checks.iter().filter(|check| check.has_passed) {
            page.paragraph(&format!("`{}` {}", check.name, check.description));
        }
        outcome.remarks().for_each(|remark| page.warning(&remark));
        if outcome.verdict != Verdict::Passed && !outcome.output.is_empty() {
            page.paragraph(&outcome.output);
        }
    }
    page.to_string()
}
