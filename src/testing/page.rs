//! Outcomes as an HTML page.

use super::{Outcome, Verdict, discover::no_check};
use crate::report::html::Page;

/// A table of all the tests, and the files that were `left_out`; then each test, the worst first,
/// with what its checks judged and the signals around its failures.
pub fn to_page(outcomes: &[Outcome], left_out: &[String]) -> Page {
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
    left_out
        .iter()
        .for_each(|file| page.warning(&no_check(file)));
    let mut worst_first = Vec::from_iter(outcomes);
    worst_first.sort_by_key(|outcome| std::cmp::Reverse(outcome.verdict));
    for outcome in worst_first {
        page.heading(&format!("{}: {}", outcome.verdict, outcome.name));
        outcome
            .reasons
            .iter()
            .for_each(|reason| page.warning(reason));
        for check in outcome.checks.iter().filter(|check| !check.has_passed) {
            page.warning(&format!("`{}` {}", check.name, check.words));
            check.charts.iter().for_each(|chart| page.chart(chart));
        }
        for check in outcome.checks.iter().filter(|check| check.has_passed) {
            page.paragraph(&format!("`{}` {}", check.name, check.words));
        }
        outcome.remarks().for_each(|remark| page.warning(&remark));
        if outcome.verdict != Verdict::Passed && !outcome.output.is_empty() {
            page.paragraph(&outcome.output);
        }
    }
    page
}
